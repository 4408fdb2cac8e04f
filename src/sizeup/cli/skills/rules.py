"""What `sizeup skills` shows and does for the house rules, which together are one skill."""

import sqlite3

from sizeup.cli import terminal
from sizeup.errors import UsageError
from sizeup.history import store
from sizeup.learning import house_rules, rule_file
from sizeup.learning.house_rules import Evidence
from sizeup.learning.rule_file import Rule
from sizeup.records import RULES_SKILL
from sizeup.skills.skill import Skill
from sizeup.text import count, one_line
from sizeup.workspace.git import Repo

_SOURCES = {
    "revision": "you said",
    "edit": "you edited",
    "gap": "the review found",
    "check": "a check failed",
}
STATE_STYLES = {"curated": "green", "probation": "cyan", "held": "yellow", "archived": "dim"}

Supported = list[tuple[Rule, list[Evidence]]]


def with_evidence(db: sqlite3.Connection) -> Supported:
    return [(rule, house_rules.evidence(db, rule)) for rule in house_rules.all_rules(db)]


def as_data(rules: Supported) -> list[dict[str, object]]:
    return [rule._asdict() | {"evidence": evidence} for rule, evidence in rules]


def show(rules: Supported) -> None:
    for rule, evidence in rules:
        standing = ": ".join(filter(None, (rule.state, rule.archived_because)))
        terminal.out("\n", (f"{rule.id}  {rule.text}", "bold"))
        rows: list[list[terminal.Piece]] = [
            [("state", "dim"), (standing, STATE_STYLES[rule.state])],
            [("paths", "dim"), ", ".join(rule.paths) or "all"],
            [("stages", "dim"), ", ".join(rule.stages) or "all"],
        ]
        for one in evidence:
            words = one_line(" ".join(one.words.split()), 240)
            rows.append([(one.run_id, "dim"), f"{_SOURCES[one.source]}: {words}"])
        terminal.table(rows, indent="   ")


def approve(repo: Repo) -> str:
    with store.connect(repo) as db, store.transaction(db):
        released = house_rules.release(db)
        house_rules.publish(db, repo)
    if not released:
        return f"Nothing of {RULES_SKILL} was held."
    return f"Approved {count(released, 'rule')}, now on probation."


def discard(repo: Repo, skill: Skill, number: int) -> str:
    with store.connect(repo) as db, store.transaction(db):
        rule = next((rule for rule in house_rules.all_rules(db) if rule.id == number), None)
        if not rule:
            remedy = f"`sizeup skills show {RULES_SKILL}` gives their numbers."
            raise UsageError(f"There is no house rule {number}.", remedy)
        if rule.state == "archived":
            return f"Rule {number} is not in force: {rule.archived_because}."
        house_rules.archive(db, rule, house_rules.DROPPED)
        house_rules.publish(db, repo)
    message = f'Dropped rule {number}: "{rule.text}"'
    if skill.origin != "generated" and rule.text in skill.body:
        message += f"\nTo drop it for the team too: sizeup skills export {RULES_SKILL}"
    return message


def to_share(repo: Repo, skill: Skill) -> Skill:
    """The skill with this clone's rules merged in. What the team wrote in its file is kept."""
    with store.connect(repo) as db:
        rules = house_rules.all_rules(db)
    in_force = house_rules.in_force(rules)
    archived = {rule.text for rule in rules if rule.state == "archived"}
    archived -= {rule.text for rule in in_force}
    if skill.origin == "generated" and not in_force:
        raise UsageError("No house rule is in force.", f"See `sizeup skills show {RULES_SKILL}`.")
    return skill._replace(body=rule_file.merged(skill.body, in_force, archived))
