"""The stages that run the project's checks, and find out what they prove."""

import re
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from sizeup import errors
from sizeup.agents import answers
from sizeup.checks import verification
from sizeup.checks.verification import Context, Verdict
from sizeup.pipeline import calls, turn_guidance
from sizeup.pipeline.prompt_text import Section
from sizeup.pipeline.run import Run
from sizeup.pipeline.stage_results import Outcome, Result
from sizeup.pipeline.state import Thread

T = TypeVar("T")


def commands(run: Run) -> tuple[str, ...]:
    """The checks that the agent is told of."""
    state = run.state
    if not state.verification.commands:
        state.verification.commands = verification.commands_for_agent(
            _context(run), run.workspace, state.verification.memory, state.decided.likely_files
        )
    return state.verification.commands


def check(run: Run) -> Result:
    state = run.state
    if state.work.snapshot == state.own_base:
        state.verification.checks = []
        return Outcome.NO_CHANGE
    state.verification.checked = state.verification.proof = None
    if unresolved := _conflict_markers(run):
        state.verification.checks = [
            Verdict("no conflict markers", "failed", "\n".join(unresolved))
        ]
    else:
        checked = verification.run_checks(_context(run), run.workspace, state.verification.memory)
        _unless_stopped(run)
        state.verification.checked, state.verification.checks, state.work.conflicts = (
            checked,
            list(checked.verdicts),
            (),
        )
        run.keep(checked.work)
        run.note(*checked.notes)
    state.verification.snapshot = state.work.snapshot
    if state.verification.failing:
        return Outcome.FAILED
    return Outcome.PASSED if state.work.snapshot != state.own_base else Outcome.NO_CHANGE


def prove(run: Run) -> Result:
    """Finds out what the checks that passed say about the change."""
    state = run.state
    assert state.verification.checked
    state.verification.proof = verification.prove(
        _context(run), run.workspace, state.verification.memory, state.verification.checked
    )
    _unless_stopped(run)
    run.note(*state.verification.proof.notes)
    state.review.missed_rules = turn_guidance.rules_the_builder_missed(run)
    return Outcome.DONE


def _context(run: Run) -> Context:
    state = run.state

    def propose(prompt: str, shape: type[T]) -> T:
        with run.read_only("recipe") as workspace:
            turn = calls.Turn(
                stage="recipe",
                thread=state.builder if state.builder.conversation else Thread(),
                sections=[Section(None, [prompt], "always")],
                guided=False,
                shape=shape,
                workspace=workspace,
            )
            return answers.parse(calls.call(run, turn).text, shape)

    return Context(
        settings=run.settings,
        request=state.request._replace(trusted=state.trusted),
        base=state.unproven_since,
        given=bool(state.options.flags.get("checks")) and not state.options.inherits_checks,
        here=False,
        scratch=lambda name, commit: run.lane(name, commit, scratch=True),
        log_dir=run.folder.file("logs/checks"),
        process_dir=run.folder.process_dir,
        stop=run.controls.stop,
        step=lambda label, about: run.timed("check", label, about),
        propose=None if run.settings.offline else propose,
    )


def _conflict_markers(run: Run) -> list[str]:
    found = []
    for path in run.state.work.conflicts:
        with suppress(FileNotFoundError, IsADirectoryError):
            if re.search(rb"(?m)^(?:<{7}|>{7}) ", Path(run.workspace.path, path).read_bytes()):
                found.append(f"{path} still has conflict markers.")
    return found


def _unless_stopped(run: Run) -> None:
    if run.controls.stop.is_set():
        raise errors.interrupted()
