"""The skills and house rules that go into a turn's prompt, and the record of what was given."""

import sqlite3
from collections.abc import Collection
from typing import NamedTuple

from sizeup.history.learned import Learned
from sizeup.learning import house_rules, rule_guidance, skill_records
from sizeup.learning.rule_guidance import RuleGuidance
from sizeup.pipeline.run import Run
from sizeup.pipeline.run_folder import Folder
from sizeup.records import RULES_SKILL
from sizeup.request.reading import read
from sizeup.skills import guidance
from sizeup.skills.guidance import Guidance
from sizeup.skills.library import Library

# The work that each stage does, in the words that rules are scoped by.
_WORK_OF: dict[str, tuple[str, ...]] = {
    "plan": ("plan",),
    "design": ("plan",),
    "build": ("build",),
    "review": ("review",),
    "compound_quality": ("review",),
}


class TurnGuidance(NamedTuple):
    skills: Guidance = Guidance("", ())
    rules: RuleGuidance = RuleGuidance()

    @property
    def text(self) -> str:
        return "\n".join(filter(None, (self.skills.text, self.rules.text)))

    @property
    def keys(self) -> tuple[str, ...]:
        return (*self.skills.keys, *self.rules.keys)


def choose(run: Run, stage: str, given: Collection[str], joined_stage: str = "") -> TurnGuidance:
    """The guidance for `stage`, less what its conversation was `given` before."""
    if not run.settings.skills:
        return TurnGuidance()
    request, budget = run.state.request, run.settings.skill_budget
    plan = run.skills
    if plan and joined_stage:
        names = (*plan.skill_plan.get(stage, ()), *plan.skill_plan.get(joined_stage, ()))
        plan = plan._replace(skill_plan={**plan.skill_plan, stage: tuple(dict.fromkeys(names))})
    with Library(run.repo, run.settings) as library:
        skills = guidance.for_stage(library, plan, stage, request, budget, given)
    return TurnGuidance(skills, rules_for(run, stage, given))


def rules_for(run: Run, stage: str, given: Collection[str] = ()) -> RuleGuidance:
    """The review goes by the files that changed. Earlier stages add those that are likely to."""
    state, work, files = run.state, _WORK_OF.get(stage), list(run.state.work.files)
    if not work:
        return RuleGuidance()
    if "review" not in work:
        files += [*state.decided.likely_files, *read(state.whole_request).paths]
        files += [path for step in state.plan.steps for path in step.files]
        work = ("plan", "build") if state.quick else work  # a quick builder makes its own plan
    with Learned(run.repo) as learned:
        rules = rule_guidance.in_force(run.repo, run.settings, learned)
    return rule_guidance.for_task(rules, work, state.whole_request, files, given)


def rules_the_builder_missed(run: Run) -> tuple[str, ...]:
    """The rules that turned out to bear on the change, and that the builder was never given."""
    state = run.state
    if state.parent and (state.parent.by_hand or state.parent.reworded):
        return ()  # The user wrote it, and no builder had a turn.
    missed = rules_for(run, "review", state.builder.seen)
    return tuple(rule.text for rule in missed.rules)


def record(run: Run, stage: str, call_name: str, given: TurnGuidance) -> None:
    """Notes what a prompt held. Nothing else gets credit or blame for the run."""
    names = [*given.skills.names, *([RULES_SKILL] if given.rules.rules else [])]
    issue_type = run.skills.issue_type if run.skills else ""

    def write(db: sqlite3.Connection) -> None:
        skill_records.record_given(db, run.state.id, stage, names, issue_type)
        house_rules.record_given(db, run.state.id, given.rules.rules)

    if names:
        run.folder.write(f"guidance/{call_name}.md", given.text)
        run.record(write)


def as_given(folder: Folder) -> str:
    """All the guidance that a run's prompts held, each piece once."""
    paths = sorted(folder.path.glob("guidance/*.md"))
    return "\n\n".join(dict.fromkeys(path.read_text(encoding="utf-8").strip() for path in paths))
