"""Asks a model how a run's skills did and what its corrections teach, and stores the answer."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import astuple

from sizeup.agents import metered
from sizeup.agents.answers import BadAnswer
from sizeup.config import Settings
from sizeup.file_kinds import any_matches
from sizeup.history import runs, store
from sizeup.history.learned import Learned
from sizeup.learning import (
    house_rules,
    outcome_answer,
    refinements,
    rule_file,
    rule_guidance,
    skill_records,
    skill_states,
)
from sizeup.learning.house_rules import Lesson, Proposal, Source
from sizeup.learning.outcome_answer import Analysis
from sizeup.learning.rule_file import Rule
from sizeup.learning.run_facts import RunFacts
from sizeup.records import RULES_SKILL
from sizeup.skills.plan import load
from sizeup.text import head, one_line, template
from sizeup.workspace.git import Repo

NOTES_PER_RUN = 2  # for each skill, so that one run cannot push out what others taught
RULES_PER_RUN = 6
_ARCHIVED_SHOWN = 20

_wording = partial(template, "learning/prompts")
_SOURCES: dict[Source, str] = {
    "revision": "The user corrected the work, and said:",
    "edit": "The user edited the work by hand.",
    "gap": "A reviewer found this gap, and reproduced it:",
    "check": "A check of the project failed on the work:",
}


class Taught(NamedTuple):
    lessons: tuple[Lesson, ...] = ()
    problem: str = ""  # why the call gave no answer


def analyse(
    repo: Repo,
    settings: Settings,
    facts: RunFacts,
    process_dir: str | None = None,
    stop: threading.Event | None = None,
    gate: metered.Gate | None = None,
) -> Taught:
    """If the call fails, its span says why, and the plain result stands."""
    with store.connect(repo) as db:
        skills = skills_to_judge(db, facts.run_id)
        questions = [_about_skills(db, facts, skills)] if skills else []
    known = _known_rules(repo, settings) if facts.corrections else {}
    if facts.corrections:
        questions.append(_about_corrections(facts, known))
    spent: list[metered.Spent] = []
    reply = metered.side_call(
        settings,
        "outcome",
        _prompt(facts, questions),
        outcome_answer.schema(skills=bool(skills), corrections=bool(facts.corrections)),
        metered.Meter(spent.append, gate),
        checkout=repo.root,
        trusted=facts.trusted,
        timeout=3 * settings.intake_timeout,  # the run's work is finished and safe by now
        process_dir=process_dir,
        stop=stop,
    )
    analysis, problem = Analysis(), reply.failure.cause if reply.failure else ""
    if not reply.failure:
        try:
            analysis = outcome_answer.read(reply.text)
        except BadAnswer as error:
            problem = error.cause
    label = one_line(f"outcome: {problem}", 160) if problem else "outcome"
    with store.connect(repo) as db, store.transaction(db):
        for call in spent:
            span = runs.Span(facts.run_id, *astuple(call))
            runs.add_span(db, span._replace(label=label, ok=not problem))
        runs.add_cost(db, facts.run_id, reply.cost_usd or 0)
        _store_verdicts(db, facts, analysis)
        lessons = _store_rules(db, facts, analysis, known)
        house_rules.publish(db, repo)
    return Taught(lessons, problem)


def skills_to_judge(db: sqlite3.Connection, run_id: str) -> dict[str, list[str]]:
    """The skills that were in a prompt, with their stages. House rules are judged one by one."""
    given = skill_records.given(db, run_id)
    return {name: stages for name, stages in given.items() if name != RULES_SKILL}


def is_on_probation(db: sqlite3.Connection, name: str) -> bool:
    skill = skill_states.generated(db, name)
    return bool(skill and skill.state in ("probation", "held"))


def _known_rules(repo: Repo, settings: Settings) -> dict[str, Rule]:
    """By their number in the prompt. Archived rules are shown so that they are not relearned."""
    with Learned(repo) as learned:
        rules = rule_guidance.known(repo, settings, learned)
    archived = [rule for rule in rules if rule.state == "archived"][-_ARCHIVED_SHOWN:]
    shown = [*house_rules.in_force(rules)[: 2 * house_rules.MAX_RULES], *archived]
    return {str(number): rule for number, rule in enumerate(shown, 1)}


def _prompt(facts: RunFacts, questions: Sequence[str]) -> str:
    return _wording(
        "outcome",
        request=facts.request,
        status=facts.status,
        checks="The checks passed." if facts.checks_passed else "It was not shown to work.",
        stages="\n".join(facts.stages),
        diff=facts.diff or "(none)",
        guidance=facts.guidance or "(none)",
        review="\n".join(facts.review) or "(none)",
        errors="\n\n".join(facts.errors) or "(none)",
        questions="\n\n".join(questions),
    )


def _about_skills(
    db: sqlite3.Connection, facts: RunFacts, skills: Mapping[str, Sequence[str]]
) -> str:
    plan = load(facts.plan_path)
    shown = plan and {"issue_type": plan.issue_type, "skill_rationale": plan.skill_rationale}
    lines = [
        f"{name} (given to {', '.join(stages)}{'; on probation' * is_on_probation(db, name)})"
        for name, stages in skills.items()
    ]
    plan_text = json.dumps(shown, ensure_ascii=False) if shown else "(none)"
    return _wording("outcome-skills", plan=plan_text, skills="\n".join(lines))


def _about_corrections(facts: RunFacts, known: Mapping[str, Rule]) -> str:
    corrections = []
    for number, one in enumerate(facts.corrections, 1):
        change = one.diff and f"This change put it right:\n{one.diff}"
        body = "\n".join(filter(None, (_SOURCES[one.source], one.words, change)))
        corrections.append(f'<correction number="{number}">\n{body}\n</correction>')
    rules = [
        f"{number}. {head(rule.text, rule_file.MAX_CHARACTERS)}"
        + (" (no longer in force)" if rule.state == "archived" else "")
        for number, rule in known.items()
    ]
    known_text = "\n".join(rules) or "(none)"
    return _wording("outcome-corrections", corrections="\n\n".join(corrections), known=known_text)


def _store_verdicts(db: sqlite3.Connection, facts: RunFacts, analysis: Analysis) -> None:
    """What the answer says of a skill that was in no prompt is ignored."""
    run_id, held = facts.run_id, not facts.trusted
    for skill in skills_to_judge(db, run_id):
        key = skill.lower()
        if said := analysis.judgements.get(key):
            skill_records.record_verdict(
                db, run_id, skill, said.verdict, said.evidence, said.learning, held=held
            )
        for note in [text for name, text in analysis.notes if name == key][:NOTES_PER_RUN]:
            refinements.add(db, skill, note, run_id, held=held)
        vote = analysis.votes.get(key)
        if vote and not held and (vote == "prune" or facts.passed):
            skill_states.vote(db, skill, run_id, vote)


def _store_rules(
    db: sqlite3.Connection, facts: RunFacts, analysis: Analysis, known: Mapping[str, Rule]
) -> tuple[Lesson, ...]:
    misleading = {known[number].id for number in analysis.misleading_rules if number in known}
    for rule in house_rules.given(db, facts.run_id):
        if facts.trusted and rule.id in misleading:
            house_rules.vote(db, rule, facts.run_id, "prune")
    lessons: dict[int | None, Lesson] = {}
    for proposal in list(_proposals(facts, analysis, known))[:RULES_PER_RUN]:
        if lesson := house_rules.learn(db, proposal, facts.run_id, held=not facts.trusted):
            lessons.setdefault(lesson.rule.id, lesson)
    return tuple(lessons.values())


def _proposals(
    facts: RunFacts, analysis: Analysis, known: Mapping[str, Rule]
) -> Iterator[Proposal]:
    """A rule counts only if it names a correction that really happened."""
    corrections = {str(number): one for number, one in enumerate(facts.corrections, 1)}
    for said in analysis.conventions:
        repeats, replaces = known.get(said.repeats), known.get(said.replaces)
        rule = said.rule._replace(text=said.rule.text or (repeats.text if repeats else ""))
        if rule.paths and not any_matches(rule.paths, facts.files):
            rule = rule._replace(paths=())  # They miss even this run, so they are a bad guess.
        if replaces and replaces.state == "archived":
            replaces = None
        if rule.text and said.correction in corrections:
            yield Proposal(rule, corrections[said.correction], repeats, replaces)
