"""A skill's standing: held, on probation, curated or archived. No verdict ever deletes one."""

import sqlite3
import time
from typing import Literal, NamedTuple

from sizeup.history.learned import STATE, State
from sizeup.history.store import transaction
from sizeup.learning import refinements, skill_records

Vote = Literal["keep", "prune"]
Effect = Literal["helps", "harms", "unclear"]

# By the verdict on the arm that went without the skill.
EFFECTS: dict[str, Effect] = {"worse": "helps", "better": "harms", "unclear": "unclear"}
VOTES_NEEDED = 3
UNUSED_SECONDS = 7 * 86400

_GENERATED = f"""
    SELECT name, {STATE}, reason, source, created,
        (SELECT count(*) FROM skill_votes WHERE skill = name AND vote = 'keep'),
        (SELECT count(*) FROM skill_votes WHERE skill = name AND vote = 'prune'),
        lapses IS NOT NULL
    FROM skill_states WHERE generated
"""


class Generated(NamedTuple):
    name: str
    state: State
    reason: str
    source: str  # the request that it was written for
    created: float
    keeps: int
    prunes: int
    unused: bool  # no run has had it, and no person has vouched for it


class Trial(NamedTuple):
    effect: Effect
    tasks: int
    given: int  # in how many of them it was chosen
    solved_with: int
    solved_without: int

    def summary(self) -> str:
        return (
            f"{self.effect} in a trial; {self.solved_with} of {self.tasks} tasks were solved with"
            f" it and {self.solved_without} without, and it was given in {self.given}"
        )


class Approved(NamedTuple):
    skill: bool  # the skill itself was held
    notes: int  # refinements and lessons that were held


def add(db: sqlite3.Connection, name: str, reason: str, source: str, *, held: bool) -> None:
    """Enters a generated skill. On probation it lapses unless a run uses it; held, it waits."""
    now = time.time()
    state, lapses = ("held", None) if held else ("probation", now + UNUSED_SECONDS)
    db.execute(
        "INSERT OR REPLACE INTO skill_states VALUES (?, ?, 0, 1, ?, ?, ?, ?)",
        (name, state, reason, source, now, lapses),
    )


def set_standing(db: sqlite3.Connection, name: str, state: State, source: str) -> None:
    """Enters or updates a generated skill that never lapses. If it was archived, it stays so."""
    db.execute(
        "INSERT INTO skill_states (name, state, generated, source, created) VALUES (?, ?, 1, ?, ?)"
        " ON CONFLICT (name) DO UPDATE SET state = excluded.state, generated = 1",
        (name, state, source, time.time()),
    )


def generated(db: sqlite3.Connection, name: str) -> Generated | None:
    row = db.execute(
        f"{_GENERATED} AND name = :name", {"now": time.time(), "name": name}
    ).fetchone()
    return Generated(*row) if row else None


def all_generated(db: sqlite3.Connection) -> list[Generated]:
    rows = db.execute(f"{_GENERATED} ORDER BY created", {"now": time.time()})
    return [Generated(*row) for row in rows]


def is_held(db: sqlite3.Connection, name: str) -> bool:
    """Whether a skill is a stranger's and unapproved, be it archived or not."""
    query = "SELECT 1 FROM skill_states WHERE name = ? AND state = 'held'"
    return bool(db.execute(query, (name,)).fetchone())


def lapsed(db: sqlite3.Connection) -> list[str]:
    rows = db.execute("SELECT name FROM skill_states WHERE lapses < ?", (time.time(),))
    return [name for (name,) in rows]


def forget(db: sqlite3.Connection, name: str) -> None:
    db.execute("DELETE FROM skill_states WHERE name = ?", (name,))


def vote(db: sqlite3.Connection, name: str, run_id: str, choice: Vote) -> None:
    """Counts a run's vote on a generated skill that is on probation."""
    db.execute(
        "INSERT OR IGNORE INTO skill_votes SELECT name, ?, ? FROM skill_states"
        " WHERE name = ? AND state = 'probation'",
        (run_id, choice, name),
    )
    skill = generated(db, name)
    if skill and skill.state == "probation":
        if decisive(skill.keeps, skill.prunes):
            db.execute("UPDATE skill_states SET state = 'curated' WHERE name = ?", (name,))
        elif decisive(skill.prunes, skill.keeps):
            archive(db, name)


def record_trial(db: sqlite3.Connection, name: str, trial: Trial) -> None:
    """A clear result outweighs all opinions: the skill graduates, or is archived."""
    with transaction(db):
        if trials(db, name)[:1] != [trial]:
            insert = "INSERT INTO skill_trials VALUES (?, ?, ?, ?, ?, ?, ?)"
            db.execute(insert, (name, time.time(), *trial))
        if trial.effect == "helps":
            db.execute(
                "UPDATE skill_states SET state = 'curated', archived = 0, lapses = NULL"
                " WHERE name = ? AND state != 'held'",
                (name,),
            )
        elif trial.effect == "harms":
            archive(db, name)


def trials(db: sqlite3.Connection, name: str) -> list[Trial]:
    """Newest first."""
    query = f"SELECT {', '.join(Trial._fields)} FROM skill_trials WHERE skill = ? ORDER BY at DESC"
    return [Trial(*row) for row in db.execute(query, (name,))]


def withdraw_votes(db: sqlite3.Connection, run_id: str) -> None:
    db.execute("DELETE FROM skill_votes WHERE run_id = ?", (run_id,))


def approve(db: sqlite3.Connection, name: str) -> Approved:
    """A person has read the skill and its held notes, so later runs may see them."""
    with transaction(db):
        update = "UPDATE skill_states SET state = 'probation' WHERE name = ? AND state = 'held'"
        skill = db.execute(update, (name,)).rowcount
        db.execute("UPDATE skill_states SET lapses = NULL WHERE name = ?", (name,))
        return Approved(
            bool(skill), skill_records.release(db, name) + refinements.release(db, name)
        )


def archive(db: sqlite3.Connection, name: str) -> None:
    db.execute(
        "INSERT INTO skill_states (name, state, archived) VALUES (?, 'curated', 1)"
        " ON CONFLICT (name) DO UPDATE SET archived = 1, lapses = NULL",
        (name,),
    )


def restore(db: sqlite3.Connection, name: str) -> State:
    """Undoes archiving, and forgives the votes and outcomes that spoke against the skill."""
    with transaction(db):
        db.execute("DELETE FROM skill_states WHERE name = ? AND NOT generated", (name,))
        db.execute("UPDATE skill_states SET archived = 0, lapses = NULL WHERE name = ?", (name,))
        db.execute("DELETE FROM skill_votes WHERE skill = ? AND vote = 'prune'", (name,))
        db.execute("UPDATE skill_uses SET mass = 0 WHERE skill = ? AND reward < 0", (name,))
        forgive = "UPDATE skill_uses SET user_reward = NULL WHERE skill = ? AND user_reward < 0"
        db.execute(forgive, (name,))
        db.execute("UPDATE skill_tallies SET weight = 0 WHERE skill = ? AND weight < 0", (name,))
        skill = generated(db, name)
    return skill.state if skill else "curated"


def decisive(votes: int, against: int) -> bool:
    """Three votes of a kind decide, unless the other kind has half as many."""
    return votes >= VOTES_NEEDED and votes > 2 * against
