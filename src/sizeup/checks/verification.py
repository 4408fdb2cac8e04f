"""Runs a project's checks on a change, and says what their passing is worth."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import msgspec

from sizeup import errors
from sizeup.checks import code_changes, coverage, job_choice, mends
from sizeup.checks.context import Context, Memory
from sizeup.checks.experiments import Experiments
from sizeup.checks.job_choice import Choice
from sizeup.checks.judging import Standing, Verdict
from sizeup.checks.pinning import Pinning
from sizeup.checks.proof import Proof, Prover
from sizeup.checks.rounds import Round, RoundResult
from sizeup.checks.second_workspace import SecondWorkspace
from sizeup.checks.steps import NotRun
from sizeup.process import EitherEvent
from sizeup.workspace.run_workspace import Workspace

__all__ = ["Checked", "Context", "Memory", "Proof", "Verdict", "run_checks"]

# Unless the base has been run, a round gets this long to end before work begins beside it.
WORK_AHEAD_AFTER_SECONDS = 1.5
END_EARLY_AFTER_SECONDS = 10


class Checked(msgspec.Struct, frozen=True):
    work: str  # the snapshot that was checked
    verdicts: tuple[Verdict, ...] = ()
    ignored: tuple[str, ...] = ()  # new files that no commit holds
    notes: tuple[str, ...] = ()
    not_run: tuple[NotRun, ...] = ()
    old_failures: tuple[str, ...] = ()  # the tests or checks that fail on the base too
    proof: Proof = Proof()  # empty if a check failed
    wants_recipe: bool = False  # the agent may be able to find more checks

    @property
    def failed(self) -> list[Verdict]:
        return [one for one in self.verdicts if one.verdict == "failed"]


def run_checks(
    context: Context, workspace: Workspace, memory: Memory, second: SecondWorkspace | None = None
) -> Checked:
    """Checks a snapshot of the workspace. `second` is given if it has been working on the base."""
    with workspace.left_alone():
        return _run_checks(context, workspace, memory, second)


def _run_checks(
    context: Context, workspace: Workspace, memory: Memory, second: SecondWorkspace | None
) -> Checked:
    memory.rounds += 1
    ignored = tuple(workspace.put_aside_ignored())
    work = workspace.snapshot()
    if not workspace.changes(context.base, work):
        return Checked(work, ignored=ignored)
    memory.recall_recipe(context, workspace.repo)
    mends.bring_needed_files(workspace, trusted=context.trusted)
    with ExitStack() as held:
        held.enter_context(workspace.round_of_checks(context.stop))
        second = second or held.enter_context(SecondWorkspace(context, workspace))
        held.enter_context(second.serving(context))
        held.callback(setattr, workspace, "env", workspace.env)
        workspace.env = {}  # That is the agent's. Each job has variables of its own.
        choice = job_choice.for_change(context, workspace, second, memory.recipe, work)
        checked = _Verification(context, workspace, second, memory, choice).run(work)
    if context.stop.is_set():
        raise errors.interrupted()
    return msgspec.structs.replace(checked, ignored=ignored)


class _Verification:
    """A round in the workspace and, in the second workspace, the proof of what it shows."""

    def __init__(
        self,
        context: Context,
        workspace: Workspace,
        second: SecondWorkspace,
        memory: Memory,
        choice: Choice,
    ) -> None:
        self._context, self._workspace, self._second = context, workspace, second
        self._memory, self._choice = memory, choice

    def run(self, work: str) -> Checked:
        context, memory, second = self._context, self._memory, self._second
        experiments, pinning = self._prepare_proof(work)
        ended_early = threading.Event()
        stop = EitherEvent(context.stop, ended_early)
        with self._working_ahead(experiments, pinning, ended_early) as round_is_over:
            result = Round(context, self._workspace, second, memory, self._choice, stop).run(work)
            round_is_over.set()
            if result.failed:
                second.drop_experiments()
        memory.ended_early = ended_early.is_set() and result.was_cut_short
        if memory.ended_early and pinning.early_failure:
            job, place, failure = pinning.early_failure
            verdict = Verdict(str(job.steps[place]), "failed", failure.output, failure.failures)
            return Checked(result.work, (verdict,), notes=tuple(result.notes))
        proof = Proof()
        if not (result.failed or context.stop.is_set()):
            if result.work != work:
                experiments, pinning = self._prepare_proof(result.work)
            proof = Prover(context, self._choice, result, experiments, pinning).prove()
        return self._checked(result, proof)

    def _prepare_proof(self, work: str) -> tuple[Experiments, Pinning]:
        context, root = self._context, self._workspace.repo.root
        files = code_changes.read(root, context.base, work, closely=not context.given)
        experiments = Experiments(root, work, files, self._second)
        return experiments, Pinning(experiments)

    @contextmanager
    def _working_ahead(
        self, experiments: Experiments, pinning: Pinning, end_early: threading.Event
    ) -> Iterator[threading.Event]:
        """Meanwhile the second workspace does what the proof is most likely to need."""
        context, second, jobs = self._context, self._second, self._choice.plan.jobs
        may_end_early = context.may_repair and not self._memory.ended_early
        round_is_over, began = threading.Event(), time.monotonic()

        def work_ahead() -> None:
            knows_base = any(map(second.known_base, jobs))
            if round_is_over.wait(0 if knows_base else WORK_AHEAD_AFTER_SECONDS):
                return
            is_pinned = pinning.work_ahead(jobs, round_is_over)
            source = [file for file in experiments.files if file.is_source]
            if pinning.early_failure:
                patience = END_EARLY_AFTER_SECONDS - (time.monotonic() - began)
                if may_end_early and not round_is_over.wait(max(0, patience)):
                    end_early.set()
            elif coverage.is_in_question(source, is_pinned=is_pinned) and not context.given:
                coverage.work_ahead(experiments, jobs, round_is_over)

        second.drop_base()
        if not (context.wants_proof and second.works_ahead):
            yield round_is_over
            return
        with ThreadPoolExecutor(1) as thread:
            ahead = thread.submit(work_ahead)
            try:
                yield round_is_over
            except BaseException:
                round_is_over.set()
                second.drop_experiments()
                raise
        ahead.result()

    def _checked(self, result: RoundResult, proof: Proof) -> Checked:
        old: list[str] = []
        for one in result.steps:
            old += one.older
            if one.standing is Standing.OLD_FAILURE and not one.older:
                old.append(str(one.step))
        # A job that is left to CI may repeat a command that has just passed in another.
        passed = {str(one.step) for one in result.steps if one.standing is Standing.PASSED}
        may_ask = self._context.settings.checks is None and self._memory.recipe is None
        is_open = bool(self._choice.plan.unsettled or proof.uncovered)
        return Checked(
            work=result.work,
            verdicts=tuple(filter(None, (one.verdict() for one in result.steps))),
            notes=tuple(dict.fromkeys([*self._second.notes, *result.notes])),
            not_run=tuple(dict.fromkeys(one for one in result.not_run if one.step not in passed)),
            old_failures=tuple(dict.fromkeys(old)),
            proof=proof,
            wants_recipe=may_ask and is_open and not result.failed and proof.change != "prose",
        )
