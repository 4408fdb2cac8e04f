"""The house rules in the history: what corrections taught, and each rule's standing.

A rule lives as a generated skill does. It is held or on probation at first, votes make it curated
or archive it. Together the rules are the generated skill `RULES_SKILL`.
"""

import re
import sqlite3
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from sizeup import atomic
from sizeup.history.learned import State
from sizeup.learning import rule_file, similarity, skill_states
from sizeup.learning.rule_file import Rule
from sizeup.learning.skill_states import Vote
from sizeup.records import RULES_SKILL
from sizeup.text import head
from sizeup.workspace.git import Repo

Source = Literal["revision", "edit", "gap", "check"]

MAX_RULES = 60  # in force; as many again may be held
DROPPED = "you dropped it"
_FROM_THE_USER = ("revision", "edit")
_EVIDENCE_CHARACTERS = 400


class Correction(NamedTuple):
    """Something that was wrong with a run's work, and was put right."""

    source: Source
    words: str  # what the user or the reviewer said, or what the check printed
    diff: str = ""  # the change that put it right


class Evidence(NamedTuple):
    run_id: str
    source: Source
    words: str


class Proposal(NamedTuple):
    """A rule that a model drew from a correction."""

    rule: Rule
    correction: Correction
    repeats: Rule | None = None
    replaces: Rule | None = None


class Lesson(NamedTuple):
    """What became of a proposal that was kept."""

    rule: Rule
    repeated: bool = False
    replaced: Rule | None = None

    def sentence(self) -> str:
        """One line for the report: what was learned, and how to drop it."""
        rule = self.rule
        if rule.state == "held":
            read_it = f"sizeup skills show {RULES_SKILL}"
            return f'"{rule.text}" is held, as it comes from a stranger\'s request: {read_it}'
        said = f'"{rule.text}"'
        if self.replaced:
            said += f' replaces "{self.replaced.text}"'
        elif self.repeated:
            said += " (known already)"
        return f"{said} To drop it: sizeup skills discard {RULES_SKILL} {rule.id}"


def all_rules(db: sqlite3.Connection) -> list[Rule]:
    """In every state, oldest first."""
    query = "SELECT text, paths, stages, id, state, archived_because FROM rules ORDER BY id"
    return [
        Rule(text, tuple(paths.split()), tuple(stages.split()), *standing)
        for text, paths, stages, *standing in db.execute(query)
    ]


def in_force(rules: Iterable[Rule]) -> list[Rule]:
    return [rule for rule in rules if rule.state in ("probation", "curated")]


def evidence(db: sqlite3.Connection, rule: Rule) -> list[Evidence]:
    query = "SELECT run_id, source, words FROM rule_evidence WHERE rule = ? ORDER BY rowid"
    return [Evidence(*row) for row in db.execute(query, (rule.id,))]


def votes(db: sqlite3.Connection, rule: Rule) -> list[Vote | None]:
    """One for each run that had the rule. None is a run that has not voted."""
    return [vote for (vote,) in db.execute("SELECT vote FROM rule_runs WHERE rule = ?", (rule.id,))]


def learn(db: sqlite3.Connection, proposal: Proposal, run_id: str, *, held: bool) -> Lesson | None:
    """Saves a rule, or counts it toward one that says the same. None if it is not kept.

    Only the user overrules the user, and a stranger's run changes no rule that is in force.
    """
    from_user = proposal.correction.source in _FROM_THE_USER and not held
    rules = all_rules(db)
    replaced = None if held else proposal.replaces
    if replaced and not from_user and _stands_on_the_users_word(db, replaced):
        return None
    twin = None if replaced else _twin(proposal, rules, from_user=from_user, held=held)
    if twin and twin.state == "archived":
        if not from_user:
            return None
        twin = None
    if twin and held and twin.state != "held":
        return None
    if held and not twin and sum(rule.state == "held" for rule in rules) >= MAX_RULES:
        return None

    if twin:
        rule = _widen(db, twin, proposal.rule)
    else:
        rule = _insert(db, proposal.rule._replace(state="held" if held else "probation"))
    if _add_evidence(db, rule, run_id, proposal.correction) and twin:
        vote(db, rule, run_id, "keep")
    if replaced:
        archive(db, replaced, f"rule {rule.id} replaced it")
    _make_room(db, rule)
    return Lesson(rule, bool(twin), replaced)


def _twin(proposal: Proposal, rules: Sequence[Rule], *, from_user: bool, held: bool) -> Rule | None:
    """The rule that says the same. One that is in force goes before one that was archived."""
    text = (proposal.repeats or proposal.rule).text
    # A single word can turn a rule around, so the user's words merge only with the very same.
    same = similarity.same_terms if from_user or proposal.repeats else similarity.same_note
    twins = [rule for rule in rules if (held or rule.state != "held") and same(rule.text, text)]
    return min(twins, key=lambda rule: rule.state == "archived", default=proposal.repeats)


def _insert(db: sqlite3.Connection, rule: Rule) -> Rule:
    values = (rule.text, " ".join(rule.paths), " ".join(rule.stages), rule.state)
    insert = "INSERT INTO rules (text, paths, stages, state) VALUES (?, ?, ?, ?)"
    return rule._replace(id=db.execute(insert, values).lastrowid)


def _widen(db: sqlite3.Connection, rule: Rule, repeat: Rule) -> Rule:
    """A rule that had to be repeated also bears on where that happened."""
    paths = (*rule.paths, *repeat.paths) if rule.paths and repeat.paths else ()
    stages = (*rule.stages, *repeat.stages) if rule.stages and repeat.stages else ()
    wider = rule_file.scoped(rule.text, paths, stages)._replace(id=rule.id, state=rule.state)
    if rule.id is None:
        return _insert(db, wider)
    update = "UPDATE rules SET paths = ?, stages = ? WHERE id = ?"
    db.execute(update, (" ".join(wider.paths), " ".join(wider.stages), rule.id))
    return wider


def _add_evidence(db: sqlite3.Connection, rule: Rule, run_id: str, correction: Correction) -> bool:
    """False if the run supports the rule already."""
    changed = (line for line in correction.diff.splitlines() if re.match(r"[+-](?![+-]{2} )", line))
    words = head(correction.words or "\n".join(changed), _EVIDENCE_CHARACTERS)
    insert = "INSERT OR IGNORE INTO rule_evidence VALUES (?, ?, ?, ?)"
    return bool(db.execute(insert, (rule.id, run_id, correction.source, words)).rowcount)


def _stands_on_the_users_word(db: sqlite3.Connection, rule: Rule) -> bool:
    shared = rule.id is None
    return shared or any(one.source in _FROM_THE_USER for one in evidence(db, rule))


def _make_room(db: sqlite3.Connection, newcomer: Rule | None = None) -> None:
    def strength(rule: Rule) -> tuple[bool, bool, bool, int]:
        is_new = bool(newcomer and rule.id == newcomer.id)
        curated = rule.state == "curated"
        return is_new, _stands_on_the_users_word(db, rule), curated, len(votes(db, rule))

    rules = in_force(all_rules(db))
    if len(rules) > MAX_RULES:
        for rule in sorted(rules, key=strength)[:-MAX_RULES]:
            archive(db, rule, f"it was the weakest of more than {MAX_RULES} rules")


def archive(db: sqlite3.Connection, rule: Rule, because: str) -> None:
    """A rule from a shared file gets a row, which hides it until the file is exported again."""
    if rule.state == "held":  # A stranger's words must not reach the outcome call as a known rule.
        db.execute("DELETE FROM rules WHERE id = ?", (rule.id,))
        return
    rule = _insert(db, rule) if rule.id is None else rule
    update = "UPDATE rules SET state = 'archived', archived_because = ? WHERE id = ?"
    db.execute(update, (because, rule.id))


def release(db: sqlite3.Connection) -> int:
    """Puts the held rules on probation, and says how many there were."""
    released = db.execute("UPDATE rules SET state = 'probation' WHERE state = 'held'").rowcount
    _make_room(db)
    return released


def record_given(db: sqlite3.Connection, run_id: str, rules: Iterable[Rule]) -> None:
    insert = "INSERT OR IGNORE INTO rule_runs (rule, run_id) VALUES (?, ?)"
    db.executemany(insert, [(rule.id, run_id) for rule in rules if rule.id])


def given(db: sqlite3.Connection, run_id: str) -> list[Rule]:
    ids = {rule for (rule,) in db.execute("SELECT rule FROM rule_runs WHERE run_id = ?", (run_id,))}
    return [rule for rule in all_rules(db) if rule.id in ids]


def vote(db: sqlite3.Connection, rule: Rule, run_id: str, choice: Vote) -> None:
    """Counts a run's vote on a rule that is on probation, in place of its earlier one."""
    if rule.state != "probation":
        return
    db.execute("INSERT OR REPLACE INTO rule_runs VALUES (?, ?, ?)", (rule.id, run_id, choice))
    cast = votes(db, rule)
    keeps, prunes = cast.count("keep"), cast.count("prune")
    if skill_states.decisive(keeps, prunes):
        db.execute("UPDATE rules SET state = 'curated' WHERE id = ?", (rule.id,))
    elif skill_states.decisive(prunes, keeps):
        archive(db, rule, f"it misled {prunes} runs")


def publish(db: sqlite3.Connection, repo: Repo) -> None:
    """Brings the generated skill up to date with the rules. Call it after any change to them."""
    if not (rules := all_rules(db)) and not skill_states.generated(db, RULES_SKILL):
        return
    present = {rule.state for rule in rules}
    best_first: tuple[State, ...] = ("curated", "probation", "held")
    state = next((state for state in best_first if state in present), best_first[1])
    skill_states.set_standing(db, RULES_SKILL, state, "corrections of earlier work")
    text = rule_file.rendered(in_force(rules))
    atomic.write(rule_file.path_in(repo.state("skills")), text.encode(), parents=True)
