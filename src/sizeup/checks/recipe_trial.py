"""Tries the commands that an agent proposes on the base, and keeps those that work there."""

from sizeup.checks import job_choice, recipes
from sizeup.checks.ci import expressions
from sizeup.checks.context import Context
from sizeup.checks.judging import last_line
from sizeup.checks.recipes import Recipe
from sizeup.checks.results import StepResult
from sizeup.checks.second_workspace import SecondWorkspace
from sizeup.checks.steps import CheckPlan, CiStep


def tried(
    context: Context, second: SecondWorkspace, plan: CheckPlan, proposed: Recipe
) -> tuple[Recipe, list[str]]:
    """The part of a recipe that works on the base, and a note for each other part."""
    recipe, notes = recipes.vetted(proposed, plan)
    with_recipe = second.look_at_base(lambda base: job_choice.for_files(context, base, recipe))
    commands, refused = set(recipe.commands()), set()
    for job in with_recipe.jobs:
        if commands.isdisjoint(step.command for step in job.steps):
            continue
        result = second.base(job)
        for place, step in enumerate(job.steps):
            if step.command in commands and (why := _fault(result.steps.get(place))):
                refused.add(step.command)
                notes.append(f"The proposed `{step.command}` was left out: {why}.")
    # A job may turn out to be one that CI runs only after a merge.
    in_use = {step.command for job in with_recipe.jobs for step in job.steps}
    unused = {one for one in commands if expressions.escaped(one) not in in_use}
    return recipe.without(refused | unused), notes


def working_checks(second: SecondWorkspace, plan: CheckPlan) -> tuple[list[CiStep], list[str]]:
    """The plan's checks that work on the base, and a note for each step that does not."""
    working, notes = [], []
    for job in plan.jobs:
        result = second.base(job)
        notes += [result.missing_service] if result.missing_service else []
        for place, outcome in result.steps.items():
            step = job.steps[place]
            if why := _fault(outcome):
                notes.append(f"{step.quoted} does not work here: {why}.")
            elif step.role == "check":
                working.append(step)
    return working, list(dict.fromkeys(notes))


def _fault(result: StepResult | None) -> str:
    if result is None:
        return ""  # Its job could not begin, which each round will say.
    if result.found_no_tests:
        return "it found no tests"
    # A few failing tests among others that pass are the project's, and no fault of the command.
    if result.passed or (result.failures and (result.passes or result.passes_counted)):
        return ""
    return f"it fails on the present commit ({last_line(result.output)})"
