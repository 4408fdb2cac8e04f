"""`sizeup skills show`: a skill with everything that is known about it."""

from typing import NamedTuple

from sizeup.cli import terminal
from sizeup.cli.skills import rules
from sizeup.history import store
from sizeup.history.learned import Record, all_records
from sizeup.learning import house_rules, refinements, skill_records, skill_states
from sizeup.learning.refinements import Refinement
from sizeup.records import RULES_SKILL
from sizeup.skills.library import Library
from sizeup.skills.skill import Skill

_ALL = -1  # as a limit; approval releases every held lesson, so each must be shown
_RECENT = 5


class _Past(NamedTuple):
    generated: skill_states.Generated | None = None
    refinements: tuple[Refinement, ...] = ()
    record: tuple[Record, ...] = ()
    lessons: tuple[skill_records.Lesson, ...] = ()
    trials: tuple[skill_states.Trial, ...] = ()


def show(library: Library, skill: Skill, as_json: bool) -> None:
    past = _past(library, skill.name)
    supported = _rules(library) if skill.name == RULES_SKILL else []
    if as_json:
        terminal.out_json(skill._asdict() | past._asdict() | {"rules": rules.as_data(supported)})
        return
    terminal.out((skill.name, "bold"), "  ", skill.description, "\n")
    terminal.table([[(label, "dim"), text] for label, text in _facts(skill, past)])
    if not (supported and skill.origin == "generated"):  # That body only lists the rules below.
        terminal.out("\n", skill.body)
    rules.show(supported)
    _section("Refinements", [[str(n.id), _held(n.held), n.text] for n in past.refinements])
    parts = sorted(past.record, key=lambda record: (record.issue_type, record.stage))
    _section("Record", [[r.issue_type or "all", r.stage or "all", r.summary()] for r in parts])
    lessons = [
        [
            each.run_id,
            each.stage,
            each.verdict,
            _held(each.held),
            f"{each.evidence} {each.learning}",
        ]
        for each in past.lessons
    ]
    _section("Verdicts", lessons)
    held = [note.held for note in past.refinements] + [lesson.held for lesson in past.lessons]
    held += [rule.state == "held" for rule, _ in supported]
    if skill.state == "held" or any(held):
        terminal.out("\nHeld text comes from a stranger's issue. If all of it is sound:")
        terminal.out((f"  sizeup skills approve {skill.name}", "cyan"))


def with_held_text(library: Library) -> set[str]:
    """The names of the skills whose refinements or rules await approval."""
    if not library.repo or not store.exists(library.repo):
        return set()
    with store.connect(library.repo) as db:
        held_rules = any(rule.state == "held" for rule in house_rules.all_rules(db))
        return {*refinements.held_counts(db), *([RULES_SKILL] if held_rules else [])}


def _rules(library: Library) -> rules.Supported:
    if not library.repo or not store.exists(library.repo):
        return []
    with store.connect(library.repo) as db:
        return rules.with_evidence(db)


def _past(library: Library, name: str) -> _Past:
    if not library.repo or not store.exists(library.repo):
        return _Past()
    with store.connect(library.repo) as db:
        lessons = skill_records.lessons(db, name, _ALL)
        return _Past(
            skill_states.generated(db, name),
            tuple(note._replace(held=bool(note.held)) for note in refinements.of_skill(db, name)),
            tuple(all_records(db, name)),
            tuple(
                lesson._replace(held=bool(lesson.held))
                for at, lesson in enumerate(lessons)
                if at < _RECENT or lesson.held
            ),
            tuple(skill_states.trials(db, name)),
        )


def _facts(skill: Skill, past: _Past) -> list[tuple[str, str]]:
    limits = {
        "switched off in your settings": skill.disabled,
        "given only when you name it": skill.manual,
        "needs a person, so a run gets it only when you name it": skill.attended,
        f"only for files that match {', '.join(skill.paths)}": bool(skill.paths),
    }
    reach = "any request of these types" if skill.broad else "requests on its subject"
    facts = [
        ("origin", skill.origin),
        ("state", "; ".join([skill.state, *filter(limits.get, limits)])),
        ("path", skill.path),
    ]
    if skill.name != RULES_SKILL:  # Each rule has its own reach and its own votes.
        facts.append(("issue types", ", ".join(skill.issue_types) or "none"))
        facts.append(("stages", ", ".join(skill.stages)))
        facts.append(("offered for", reach))
        if made := past.generated:
            facts.append(("written for", made.source))
            facts.append(("votes", f"{made.keeps} to keep, {made.prunes} to prune"))
    facts += [("trial", trial.summary()) for trial in past.trials[:_RECENT]]
    if not past.record:
        facts.append(("record", "no runs yet"))
    return facts


def _held(held: bool) -> terminal.Piece:
    return ("held", "yellow") if held else ""


def _section(title: str, rows: list[list[terminal.Piece]]) -> None:
    if rows:
        terminal.out("\n", (title, "bold"))
        terminal.table(rows, indent="  ")
