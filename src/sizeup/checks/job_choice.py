"""Chooses the jobs that judge a change: the base's, which no edit can remove, and its own."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sizeup.checks import choosing
from sizeup.checks.context import Context
from sizeup.checks.manifests import Tree, join
from sizeup.checks.recipes import Recipe
from sizeup.checks.second_workspace import SecondWorkspace
from sizeup.checks.steps import CheckPlan, CiStep, Job, NotRun
from sizeup.workspace import objects
from sizeup.workspace.run_workspace import Workspace

_NEEDS_SANDBOX = "It may publish or use a secret, and there is no sandbox to hold it."
_FILTERED = "CI's path filters leave it out for this change."


class Choice(NamedTuple):
    plan: CheckPlan
    new_steps: frozenset[str] = frozenset()  # the change adds them
    removed_steps: frozenset[str] = frozenset()  # the change removes them, and they still run

    @property
    def files(self) -> set[str]:
        """The files that say what the checks are, and the scripts that their commands start."""
        steps = [step for job in self.plan.jobs for step in job.steps if step.role == "check"]
        lines = [(step.folder, line.split()) for step in steps for line in step.command.split("\n")]
        started = [
            (folder, words[words[0] in ("sh", "bash") :]) for folder, words in lines if words
        ]
        return {*self.plan.sources, *(join(folder, words[0]) for folder, words in started if words)}


def for_files(context: Context, workspace: Workspace, recipe: Recipe | None) -> CheckPlan:
    """The plan that the workspace's files give, as it can be run here."""
    settings = context.settings if context.trusted else context.settings._replace(allow=())
    plan = choosing.plan(Tree(workspace.path, workspace.files), settings, recipe)
    plan = replace(plan, jobs=_with_needed_steps(plan.jobs))
    return plan if workspace.confined else _without_reaching_out(plan)


def for_change(
    context: Context,
    workspace: Workspace,
    second: SecondWorkspace,
    recipe: Recipe | None,
    work: str,
) -> Choice:
    root = workspace.repo.root
    changes = objects.differences(root, context.base, work)
    changed = [change.path for change in changes]
    plan = for_files(context, workspace, recipe)
    removes_a_file = any(not int(change.new_mode) for change in changes)
    choice = Choice(plan)
    if context.settings.checks is None and (removes_a_file or set(changed) & set(plan.sources)):
        original = second.look_at_base(lambda base: for_files(context, base, recipe))
        choice = _with_original(plan, original, workspace.path)
    wanted = [job for job in choice.plan.jobs if choosing.wanted_by_ci(job, changed)]
    filtered = [step for job in choice.plan.jobs if job not in wanted for step in job.steps]
    not_run = (*choice.plan.not_run, *left_out(filtered, _FILTERED))
    return choice._replace(plan=replace(choice.plan, jobs=tuple(wanted), not_run=not_run))


def left_out(steps: Sequence[CiStep], reason: str) -> list[NotRun]:
    return [NotRun(str(step), step.source, reason) for step in steps if step.role == "check"]


def _with_original(plan: CheckPlan, original: CheckPlan, root: str) -> Choice:
    now, before = _checks(plan.jobs), _checks(original.jobs)
    # A part of the project that is gone takes its checks with it.
    kept = [
        replace(job, name=f"{job.name}, as it was")
        for job in original.jobs
        if not _terms([job]) <= _terms(plan.jobs)
        if all(os.path.isdir(f"{root}/{step.folder}") for step in job.steps)
    ]
    sources = tuple(dict.fromkeys((*plan.sources, *original.sources)))
    both = replace(plan, jobs=(*plan.jobs, *kept), sources=sources)
    return Choice(both, new_steps=now - before, removed_steps=before - now)


def _checks(jobs: Sequence[Job]) -> frozenset[str]:
    return frozenset(str(step) for job in jobs for step in job.steps if step.role == "check")


def _terms(jobs: Sequence[Job]) -> set[tuple[object, ...]]:
    """Each check, with all that decides whether it runs and whether its failure counts."""
    return {
        (str(step), step.may_fail, step.condition, job.paths, job.paths_ignore, job.condition)
        for job in jobs
        for step in job.steps
        if step.role == "check"
    }


def _with_needed_steps(jobs: Sequence[Job]) -> tuple[Job, ...]:
    """Each job starts on a fresh checkout, so one that uses another's files takes its steps too."""
    whole: dict[str, Job] = {}
    for job in jobs:
        earlier = [whole[name] for name in job.needs if name in whole]
        # Two of them may need the same third job, whose steps still run once.
        borrowed: list[CiStep] = []
        for other in earlier:
            steps = (replace(step, env=other.env | step.env) for step in other.steps)
            done = [(step.source, str(step), step.env) for step in borrowed]
            borrowed += [step for step in steps if (step.source, str(step), step.env) not in done]
        whole[job.name] = replace(
            job,
            steps=(*borrowed, *job.steps),
            services=(*(one for other in earlier for one in other.services), *job.services),
        )
    # A job need not also run by itself, unless a filter can leave out the one that took its steps.
    unfiltered = (job for job in jobs if not (job.paths or job.paths_ignore or job.condition))
    needed = {name for job in unfiltered for name in job.needs}
    return tuple(job for job in whole.values() if job.name not in needed)


def _without_reaching_out(plan: CheckPlan) -> CheckPlan:
    risky = [step for job in plan.jobs for step in job.steps if step.reaches_out]
    jobs = [replace(job, steps=tuple(s for s in job.steps if s not in risky)) for job in plan.jobs]
    named = [NotRun(str(step), step.source, _NEEDS_SANDBOX) for step in risky]
    return replace(plan, jobs=tuple(jobs), not_run=(*plan.not_run, *named))
