"""Checks a plan, and decides which of its steps run together."""

import posixpath
from collections.abc import Sequence
from fnmatch import fnmatch
from graphlib import CycleError, TopologicalSorter

from sizeup.pipeline.schemas import PlanAnswer
from sizeup.pipeline.state import PlanStep

MAX_STEPS = 40
# Each fork pays again for the planner's reading, and its result must be merged. Three in four
# large steps touch only 6 to 10 files, which one conversation builds more cheaply.
FORK_FROM_FILES = 20

# Trivial, simple, medium, complex and massive work: the top score of each, and its agents.
_AGENTS_BY_SCORE = ((2, 1), (4, 2), (6, 3), (8, 5), (10, 10))
# The most files that a plan may name, and the score that it then gets.
_SCORE_BY_FILES = ((1, 2), (3, 4), (6, 6), (30, 8))


def steps_of(plan: PlanAnswer) -> list[PlanStep]:
    return [
        PlanStep(
            id=str(step.id),
            objective=step.objective.strip(),
            files=tuple(posixpath.normpath(path) for path in step.files),
            depends_on=tuple(map(str, step.depends_on)),
            done_when=(step.done_when,) if isinstance(step.done_when, str) else step.done_when,
        )
        for step in plan.steps
    ]


def fault(plan: PlanAnswer) -> str | None:
    """Why the plan cannot be carried out, in words for the planner."""
    if len(plan.steps) > MAX_STEPS:
        return f"it has {len(plan.steps)} steps, and the limit is {MAX_STEPS}"
    steps = steps_of(plan)
    ids = [step.id for step in steps]
    for step in steps:
        if ids.count(step.id) > 1:
            return f"two steps have the id {step.id!r}"
        if not step.objective:
            return f"step {step.id!r} has no objective"
        for other in step.depends_on:
            if other not in ids:
                return f"step {step.id!r} depends on the unknown id {other!r}"
    try:
        TopologicalSorter({step.id: step.depends_on for step in steps}).prepare()
    except CycleError as error:
        return f"its steps form a cycle: {' -> '.join(error.args[1])}"
    return None


def score_of(steps: Sequence[PlanStep]) -> int:
    """The complexity that a plan's own size shows, from 1 to 10."""
    files = len({path for step in steps for path in step.files})
    return next((score for most, score in _SCORE_BY_FILES if files <= most), 10)


def is_worth_forking(steps: Sequence[PlanStep]) -> bool:
    """Whether the plan is large enough to be worth building in several conversations."""
    return len({path for step in steps for path in step.files}) >= FORK_FROM_FILES


def agents_for(score: int) -> int:
    """How many agents may work side by side on a task of this complexity."""
    return next(agents for top, agents in _AGENTS_BY_SCORE if min(score, 10) <= top)


def next_wave(steps: Sequence[PlanStep], width: int) -> list[PlanStep]:
    """Up to `width` steps whose dependencies have landed and that share no file."""
    landed = {step.id for step in steps if step.status == "landed"}
    ready = [t for t in steps if t.status == "waiting" and landed.issuperset(t.depends_on)]
    wave: list[PlanStep] = []
    for step in ready:
        if len(wave) < width and all(_share_no_file(step, other) for other in wave):
            wave.append(step)
    return wave


def _share_no_file(one: PlanStep, other: PlanStep) -> bool:
    # A step that names no files could touch any.
    if one.alone or other.alone or not one.files or not other.files:
        return False
    return not any(_covers(a, b) or _covers(b, a) for a in one.files for b in other.files)


def _covers(pattern: str, path: str) -> bool:
    return pattern in (path, ".") or path.startswith(f"{pattern}/") or fnmatch(path, pattern)
