"""What each stage was given, how the run went, and the sums of both."""

import sqlite3
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sizeup.learning import skill_weights
from sizeup.learning.skill_weights import Use, UserVerdict, Verdict

_RESULTS = {True: ("runs", "passed"), False: ("runs", "failed"), None: ("runs",)}
_VERDICTS: dict[Verdict, tuple[str, ...]] = {
    "effective": ("helped",),
    "partially_effective": ("helped",),
    "neutral": (),
    "ineffective": ("unhelpful",),
    "harmful": ("harmed",),
}
_COMPARED_RUNS = 100
_USER_VERDICT = "iif(revised AND fate IS NOT 'discarded', 'revised', fate)"


class Lesson(NamedTuple):
    run_id: str
    stage: str
    verdict: Verdict
    evidence: str
    learning: str
    held: bool  # the words derive from a stranger's text


def record_given(
    db: sqlite3.Connection, run_id: str, stage: str, names: Iterable[str], issue_type: str
) -> None:
    """Notes the skills that were in a prompt. No other skill gets credit or blame for the run."""
    for name in names:
        db.execute(
            "INSERT OR IGNORE INTO skill_uses (run_id, skill, stage, issue_type, given)"
            " VALUES (?, ?, ?, ?, ?)",
            (run_id, name, stage, issue_type or "general", time.time()),
        )
        db.execute("UPDATE skill_states SET lapses = NULL WHERE name = ?", (name,))


def given(db: sqlite3.Connection, run_id: str) -> dict[str, list[str]]:
    """Each skill that the run had, with the stages that had it."""
    found: dict[str, list[str]] = {}
    query = "SELECT skill, stage FROM skill_uses WHERE run_id = ? ORDER BY rowid"
    for skill, stage in db.execute(query, (run_id,)):
        found.setdefault(skill, []).append(stage)
    return found


def record_result(db: sqlite3.Connection, run_id: str, passed: bool | None) -> bool:
    """Records plain success or failure; None is unverified. False if that was known.

    A failed run that is resumed can end another way, which then replaces all that it taught.
    """
    if known := db.execute("SELECT passed FROM skill_runs WHERE run_id = ?", (run_id,)).fetchone():
        if known[0] == passed:
            return False
        _withdraw(db, run_id, known[0])
    db.execute("INSERT OR REPLACE INTO skill_runs VALUES (?, ?)", (run_id, passed))
    for skill in given(db, run_id):
        db.execute(
            "UPDATE skill_uses SET reward = ?, mass = ?, verdict = NULL, evidence = NULL,"
            " learning = NULL, held = 0 WHERE run_id = ? AND skill = ?",
            (*skill_weights.plain(passed, _results_without(db, skill)), run_id, skill),
        )
        _tally(db, run_id, skill, _RESULTS[passed])
    return True


def record_verdict(
    db: sqlite3.Connection,
    run_id: str,
    skill: str,
    verdict: Verdict,
    evidence: str = "",
    learning: str = "",
    *,
    held: bool = False,
) -> None:
    """Stores a verdict for each stage that had the skill. A held one moves no weight yet."""
    new = db.execute(
        "UPDATE skill_uses SET verdict = ?, evidence = ?, learning = ?, held = ?"
        " WHERE run_id = ? AND skill = ? AND mass IS NOT NULL AND verdict IS NULL",
        (verdict, evidence, learning, held, run_id, skill),
    ).rowcount
    if new and not held:
        _count_verdict(db, run_id, skill, verdict)


def record_user_verdict(db: sqlite3.Connection, run_id: str, **facts: object) -> UserVerdict | None:
    """Sets columns of `user_verdicts`, and weighs the run's skills again. Returns the verdict."""
    before = _user_verdict(db, run_id)
    db.execute("INSERT OR IGNORE INTO user_verdicts (run_id) VALUES (?)", (run_id,))
    for column, value in facts.items():
        db.execute(f"UPDATE user_verdicts SET {column} = ? WHERE run_id = ?", (value, run_id))
    verdict = _user_verdict(db, run_id)
    for skill in given(db, run_id) if verdict != before else ():
        query = (
            f"SELECT {_USER_VERDICT} AS said FROM user_verdicts AS other WHERE said IS NOT NULL AND"
            " NOT EXISTS (SELECT 1 FROM skill_uses WHERE run_id = other.run_id AND skill = ?)"
            " ORDER BY rowid DESC LIMIT ?"
        )
        without = [said for (said,) in db.execute(query, (skill, _COMPARED_RUNS))]
        db.execute(
            "UPDATE skill_uses SET user_reward = ? WHERE run_id = ? AND skill = ?",
            (skill_weights.from_user(verdict, without) if verdict else None, run_id, skill),
        )
        _tally(db, run_id, skill, [before] if before else [], step=-1)
        _tally(db, run_id, skill, [verdict] if verdict else [])
    return verdict


def verdict_count(db: sqlite3.Connection, skill: str) -> int:
    """In how many runs a model has judged the skill."""
    query = "SELECT count(DISTINCT run_id) FROM skill_uses WHERE skill = ? AND verdict IS NOT NULL"
    return int(db.execute(query, (skill,)).fetchone()[0])


def release(db: sqlite3.Connection, skill: str) -> int:
    """Lets a skill's held verdicts count, and says how many there were."""
    query = "SELECT DISTINCT run_id, verdict FROM skill_uses WHERE skill = ? AND held"
    held = db.execute(query, (skill,)).fetchall()
    db.execute("UPDATE skill_uses SET held = 0 WHERE skill = ? AND held", (skill,))
    for run_id, verdict in held:
        _count_verdict(db, run_id, skill, verdict)
    return len(held)


def lessons(db: sqlite3.Connection, name: str, limit: int = 5) -> list[Lesson]:
    """The newest verdicts on a skill."""
    query = (
        "SELECT run_id, stage, verdict, evidence, learning, held FROM skill_uses"
        " WHERE skill = ? AND verdict IS NOT NULL ORDER BY given DESC LIMIT ?"
    )
    return [Lesson(*row) for row in db.execute(query, (name, limit))]


def _user_verdict(db: sqlite3.Connection, run_id: str) -> UserVerdict | None:
    query = f"SELECT {_USER_VERDICT} FROM user_verdicts WHERE run_id = ?"
    return next((verdict for (verdict,) in db.execute(query, (run_id,))), None)


def _count_verdict(db: sqlite3.Connection, run_id: str, skill: str, verdict: Verdict) -> None:
    """The verdict takes the place of the run's plain result."""
    (passed,) = db.execute("SELECT passed FROM skill_runs WHERE run_id = ?", (run_id,)).fetchone()
    db.execute(
        "UPDATE skill_uses SET reward = ?, mass = ? WHERE run_id = ? AND skill = ? AND verdict = ?",
        (*skill_weights.judged(verdict, passed), run_id, skill, verdict),
    )
    _tally(db, run_id, skill, _VERDICTS[verdict])


def _withdraw(db: sqlite3.Connection, run_id: str, passed: bool | None) -> None:
    query = (
        "SELECT DISTINCT skill, iif(held, NULL, verdict) FROM skill_uses"
        " WHERE run_id = ? AND mass IS NOT NULL"
    )
    for skill, verdict in db.execute(query, (run_id,)).fetchall():
        _tally(db, run_id, skill, (*_RESULTS[passed], *_VERDICTS.get(verdict, ())), step=-1)
    db.execute("DELETE FROM skill_votes WHERE run_id = ?", (run_id,))


def _results_without(db: sqlite3.Connection, skill: str) -> list[bool]:
    query = (
        "SELECT passed FROM (SELECT * FROM skill_runs ORDER BY rowid DESC LIMIT ?) AS recent"
        " WHERE passed IS NOT NULL AND NOT EXISTS"
        " (SELECT 1 FROM skill_uses WHERE run_id = recent.run_id AND skill = ?)"
    )
    return [passed for (passed,) in db.execute(query, (_COMPARED_RUNS, skill))]


def _tally(
    db: sqlite3.Connection, run_id: str, skill: str, columns: Sequence[str], step: int = 1
) -> None:
    """Adds `step` to `columns` wherever the run counts, and weighs the skill again."""
    where = "WHERE skill = ? AND issue_type = ? AND stage = ?"
    places = db.execute(
        "SELECT issue_type, stage FROM skill_uses"
        " WHERE run_id = ? AND skill = ? AND mass IS NOT NULL",
        (run_id, skill),
    ).fetchall()
    for scope in {scope for place in places for scope in skill_weights.scopes(*place)}:
        key = (skill, *scope)
        db.execute(
            "INSERT OR IGNORE INTO skill_tallies (skill, issue_type, stage) VALUES (?, ?, ?)", key
        )
        for column in columns:
            db.execute(f"UPDATE skill_tallies SET {column} = {column} + ? {where}", (step, *key))
    rows = db.execute(
        "SELECT run_id, issue_type, stage, reward, mass, user_reward FROM skill_uses"
        " WHERE skill = ? AND mass IS NOT NULL ORDER BY given DESC LIMIT ?",
        (skill, skill_weights.WINDOW),
    )
    uses = [Use(row[0], row[1], row[2], *skill_weights.joined(*row[3:])) for row in rows]
    for scope, weight in skill_weights.weights(uses).items():
        update = f"UPDATE skill_tallies SET weight = ?, weighed = ? {where}"
        db.execute(update, (weight, time.time(), skill, *scope))
