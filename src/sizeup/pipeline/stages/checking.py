"""The stages that run the project's checks, and that ask the agent for those we cannot read."""

from contextlib import suppress
from pathlib import Path

from sizeup.agents import answers
from sizeup.checks import job_choice, preparing, recipe_trial, recipes, verification
from sizeup.checks.judging import last_line
from sizeup.checks.preparing import Briefing
from sizeup.checks.recipes import Recipe
from sizeup.checks.steps import quoted
from sizeup.checks.verification import Verdict
from sizeup.errors import Paused, SizeupError
from sizeup.pipeline import calls, turn_guidance
from sizeup.pipeline.prompt_text import Section, wording
from sizeup.pipeline.run import Run
from sizeup.pipeline.stage_results import Outcome, Result
from sizeup.pipeline.state import Thread
from sizeup.text import some


def briefing(run: Run) -> Briefing:
    """What the agent is told of the checks. Asking for it starts them on the base."""
    with run.lock:
        if not run.briefing:
            state = run.state
            run.briefing = preparing.start_base(
                run.checks_context(),
                run.workspace,
                state.verification.memory,
                run.second_workspace,
                state.decided.likely_files,
            )
            state.verification.commands = run.briefing.commands
        return run.briefing


def sections(run: Run) -> list[Section]:
    """The parts of the builder's prompt that name the checks, and what already fails."""
    told = briefing(run)
    pending = [wording("old-failures", path=told.failures_file)] if told.failures_file else []
    for command, output in run.workspace.failed_setup.items():
        pending.append(wording("failed-setup", command=quoted(command), error=last_line(output)))
    return [
        Section("The project's checks", [f"`{line}`" for line in told.commands], listed=True),
        Section("Failures older than your change", [*told.old_failures, *pending], listed=True),
    ]


def check(run: Run) -> Result:
    state, record = run.state, run.state.verification
    if state.work.snapshot == state.own_base:
        record.checks = []
        return Outcome.NO_CHANGE
    record.checked = record.proof = None
    if unresolved := _conflict_markers(run):
        record.checks = [Verdict("no conflict markers", "failed", "\n".join(unresolved))]
    else:
        record.checked = verification.run_checks(
            run.checks_context(), run.workspace, record.memory, run.second_workspace
        )
        record.checks, state.work.conflicts = list(record.checked.verdicts), ()
        run.save_work(record.checked.work)
        run.note(*record.checked.notes)
    record.snapshot = state.work.snapshot
    if record.failing:
        return Outcome.FAILED
    if state.work.snapshot == state.own_base:
        return Outcome.NO_CHANGE
    if record.checked and record.checked.wants_recipe and not run.settings.offline:
        return Outcome.NEEDS_RECIPE
    return Outcome.PASSED


def recipe(run: Run) -> Result:
    """Asks the agent, once, for the commands that a plain reading of the project cannot find."""
    state, record, context = run.state, run.state.verification, run.checks_context()
    second = run.second_workspace
    plan = job_choice.for_files(context, run.workspace, None)
    uncovered = record.checked.proof.uncovered if record.checked else ()
    try:
        proposed = _ask_for_recipe(run, recipes.prompt(plan, uncovered))
    except Paused:
        raise
    except SizeupError as error:
        record.memory.recipe = Recipe()
        run.note(f"The agent proposed no checks. {error.cause}")
        return Outcome.NO_CHANGE
    with run.workspace.round_of_checks(context.stop), second.serving(context):
        found, notes = recipe_trial.tried(context, second, plan, proposed)
    record.memory.recipe = found
    run.note(*notes)
    if state.trusted:
        recipes.remember(run.repo, context.base, found, plan.sources)
    if not found.commands():
        return Outcome.NO_CHANGE
    commands = some([f"`{command}`" for command in found.commands()], 5)
    run.note(f"From the project's files, the agent added {commands} to the checks.")
    return Outcome.DONE


def prove(run: Run) -> Result:
    """Accepts the checks' proof, now that the work which they saw is committed."""
    record = run.state.verification
    assert record.checked
    record.proof = record.checked.proof
    run.note(*record.proof.notes)
    run.state.review.missed_rules = turn_guidance.rules_the_builder_missed(run)
    return Outcome.DONE


def _ask_for_recipe(run: Run, prompt: str) -> Recipe:
    builder = run.state.builder
    with run.read_only("recipe") as workspace:
        turn = calls.Turn(
            stage="recipe",
            thread=builder if builder.conversation else Thread(),
            sections=[Section(None, [prompt], "always")],
            gets_guidance=False,
            shape=Recipe,
            workspace=workspace,
        )
        return answers.parse(calls.call(run, turn).text, Recipe)


def _conflict_markers(run: Run) -> list[str]:
    found = []
    for path in run.state.work.conflicts:
        with (
            suppress(FileNotFoundError, IsADirectoryError),
            Path(run.workspace.path, path).open("rb") as lines,
        ):
            if any(line.startswith((b"<<<<<<< ", b">>>>>>> ")) for line in lines):
                found.append(f"{path} still has conflict markers.")
    return found
