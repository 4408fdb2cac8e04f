"""A round of checks: every job that bears on the change, up to the first new failure."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from sizeup.checks import job_choice, languages, mends, skipping, variants
from sizeup.checks.ci import purposes
from sizeup.checks.context import Context, Memory
from sizeup.checks.installing import NO_INDEX, Installer, place_of
from sizeup.checks.job_choice import Choice
from sizeup.checks.job_runner import JobRunner
from sizeup.checks.judging import Judge, JudgedStep, Standing
from sizeup.checks.manifests import Tree
from sizeup.checks.results import JobResult, StepResult
from sizeup.checks.second_workspace import SecondWorkspace
from sizeup.checks.steps import CiStep, Job, NotRun
from sizeup.file_kinds import is_test
from sizeup.workspace import objects
from sizeup.workspace.run_workspace import Workspace

MOST_REWRITES = 4  # past this, the steps are undoing each other's work
MOST_TESTS_RETRIED = 3  # more failures than this are not put down to chance
_UNAFFECTED = "It passed on the base, and was seen to read none of the changed files."


@dataclass
class RoundResult:
    work: str  # the snapshot that was checked
    steps: list[JudgedStep] = field(default_factory=list)
    not_run: list[NotRun] = field(default_factory=list)
    missing_services: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    was_cut_short: bool = False

    @property
    def failed(self) -> bool:
        return any(one.standing is Standing.FAILED for one in self.steps)

    @property
    def ran_tests(self) -> bool:
        return any(one.is_evidence and one.result.ran_tests for one in self.steps)


class Round:
    def __init__(
        self,
        context: Context,
        workspace: Workspace,
        second: SecondWorkspace,
        memory: Memory,
        choice: Choice,
        stop: threading.Event,
    ) -> None:
        """`stop` ends the round early. The result then says nothing."""
        self._context, self._workspace, self._second = context, workspace, second
        self._memory, self._choice, self._stop = memory, choice, stop
        self._root = workspace.repo.root
        self._rewrites_left = MOST_REWRITES if context.may_format else 0
        self._notes: list[str] = []
        # The trees on which a job's pass may still hold.
        self._earlier = [memory.tree] if memory.tree else []
        if workspace.head != context.base and context.request:
            self._earlier.append(objects.tree_of(self._root, workspace.head))

    def run(self, work: str) -> RoundResult:
        """Once a step's writes join the change, the jobs that read those files run again."""
        self._first_work = work
        while True:
            self._work, self._tree = work, objects.tree_of(self._root, work)
            self._changed = objects.changed(self._root, self._context.base, work)
            self._judge = Judge(
                self._context, self._workspace, self._second, self._choice.new_steps, work
            )
            if self._memory.tree != self._tree:
                self._memory.tree, self._memory.failed_once = self._tree, {}
            result = RoundResult(work, not_run=list(self._choice.plan.not_run), notes=self._notes)
            rewritten = self._run_jobs(self._choice.plan.jobs, result)
            if not rewritten and (others := self._stand_ins(result)):
                for job in others:  # Nobody knew of these while the agent worked.
                    self._second.start_base(job)
                rewritten = self._run_jobs(others, result)
            if not rewritten:
                self._name_regenerated_files()
                return result
            self._earlier.insert(0, self._tree)
            work = rewritten

    def _run_jobs(self, jobs: Sequence[Job], found: RoundResult) -> str | None:
        """Adds to `found`. Returns a new snapshot if a step's writes joined the change."""
        for job in jobs:
            if found.failed or found.was_cut_short:
                break
            if self._carry_over(job, found):
                continue
            result, steps = self._run(job, reports=self._allows_reports(job))
            if self._bring_needed_files():
                result, steps = self._run(job, reports=self._allows_reports(job))
            written = self._written()
            if rewritten := self._settle_writes(job, steps):
                return rewritten
            result, steps = self._confirm(job, result, steps)
            self._add(job, result, steps, found)
            found.was_cut_short = self._stop.is_set() and not found.failed
            if not found.failed:
                self._second.known.put(self._tree, job, replace(result, written=written))
        return None

    def _carry_over(self, job: Job, found: RoundResult) -> bool:
        """Takes an earlier pass of the job, if the job cannot tell that tree from this one."""
        known, base = self._second.known, self._second.base_tree
        if self._context.given:  # The user asked for these very commands.
            return False
        for tree in (*self._earlier, base):
            result = known.get(tree, job)
            if result and skipping.still_holds(result, self._root, tree, self._tree):
                if tree == base:
                    found.not_run += job_choice.left_out(job.steps, _UNAFFECTED)
                else:
                    self._add(job, result, self._judged(job, result), found)
                known.put(self._tree, job, result)
                return True
        return False

    def _run(
        self, job: Job, *, reports: bool, label: str = ""
    ) -> tuple[JobResult, list[JudgedStep]]:
        def excuse(place: int, result: StepResult) -> bool:
            return self._judge.judge(job, place, result).standing is not Standing.FAILED

        self._undo_writes()
        log = self._context.log(f"{self._memory.rounds:02}-check")
        runner = JobRunner(self._context, self._workspace, self._work, log, self._stop, label)
        result = runner.run(job, excuse=excuse, reports=reports)
        return result, self._judged(job, result)

    def _judged(self, job: Job, result: JobResult) -> list[JudgedStep]:
        return [self._judge.judge(job, place, step) for place, step in result.steps.items()]

    def _confirm(
        self, job: Job, result: JobResult, steps: list[JudgedStep]
    ) -> tuple[JobResult, list[JudgedStep]]:
        """Runs a failed job again just as it is written, without the request for a report.

        The failure may have been one of chance, or caused by that request.
        """
        failed = _first_failed(steps)
        if not failed or failed.result.timed_out:
            return result, steps
        name, first = str(failed.step), failed.result
        seen_before = name in self._memory.failed_once
        self._memory.failed_once[name] = first.failures
        few = 0 < len(first.failures) <= MOST_TESTS_RETRIED
        if not (first.asked_for_report or (few and not seen_before)):
            return result, steps
        again, steps_again = self._run(job, reports=False, label="once more")
        self._undo_writes()
        still = _first_failed(steps_again)
        if failed.place not in again.steps or (still and still.place <= failed.place):
            return result, steps
        if first.asked_for_report and self._report_is_to_blame(job, failed.place):
            del self._memory.failed_once[name]
        return again, steps_again

    def _report_is_to_blame(self, job: Job, place: int) -> bool:
        if self._allows_reports(job):
            failed = _first_failed(self._run(job, reports=True, label="once more")[1])
            self._undo_writes()
            if not (failed and failed.place == place):
                return False
            mends.remember(self._workspace.repo, without_reports=[str(job.steps[place])])
        return True

    def _add(
        self, job: Job, result: JobResult, steps: list[JudgedStep], found: RoundResult
    ) -> None:
        if result.missing_service:
            found.missing_services.append(result.missing_service)
            found.not_run += job_choice.left_out(job.steps, result.missing_service)
            return
        for one in steps:
            name = str(one.step)
            if one.standing is Standing.PASSED and name in self._memory.failed_once:
                tests = self._memory.failed_once[name]
                one = one._replace(standing=Standing.FLAKY, failed_once=tests)
            elif one.standing is Standing.CANNOT_RUN:
                found.not_run.append(NotRun(name, one.step.source, one.cause))
            elif one.standing is Standing.MAY_FAIL:
                self._notes.append(f"{one.step.quoted} fails, but its job may pass without it.")
            elif one.standing is Standing.FAILED and one.cause:
                self._notes.append(f"{one.step.quoted}: {one.cause}")
            elif one.standing is Standing.FAILED and name in self._choice.removed_steps:
                self._notes.append(
                    f"The change removes {one.step.quoted}, but the checks that judge it are "
                    "those from before. If that is meant, name the new ones with --check."
                )
            found.steps.append(one)
        if not found.failed:
            passed_over = [step for at, step in enumerate(job.steps) if at not in result.steps]
            found.not_run += job_choice.left_out(
                passed_over, "Its `if:` condition is false for this change."
            )

    def _stand_ins(self, found: RoundResult) -> list[Job]:
        """Where CI's test runner cannot run here, the ecosystem's usual one is tried."""
        missing = [one for one in found.steps if one.standing is Standing.CANNOT_RUN]
        if found.failed or found.ran_tests or not (missing and self._choice.plan.from_ci):
            return []
        tried = {str(one.step) for one in found.steps}
        tree = Tree(self._workspace.path, self._workspace.files)
        usual = [job for job in languages.usual_jobs(tree) if str(job.steps[-1]) not in tried]
        offline = [one.step for one in missing if NO_INDEX.search(one.result.output)]
        return [self._without_failed_installs(job, offline, tree) for job in usual]

    def _without_failed_installs(self, job: Job, failed: Sequence[CiStep], tree: Tree) -> Job:
        """With no index, the user's own packages are used, unless the change asks for others."""
        places = {
            place
            for place in filter(None, map(place_of, failed))
            if set(self._changed).isdisjoint(
                languages.dependency_files(tree, languages.LANGUAGES[place[0]])
            )
        }
        return replace(job, steps=tuple(s for s in job.steps if place_of(s) not in places))

    def _allows_reports(self, job: Job) -> bool:
        return mends.load(self._workspace.repo).allows_reports(job)

    def _bring_needed_files(self) -> bool:
        """The base may just have shown that the checks need an ignored file."""
        return bool(mends.bring_needed_files(self._workspace, trusted=self._context.trusted))

    def _settle_writes(self, job: Job, steps: list[JudgedStep]) -> str | None:
        """Makes what a formatter or a generator wrote part of the change, or undoes it."""
        workspace, failed = self._workspace, _first_failed(steps)
        formatted = bool(failed and self._rewrites_left and self._format(failed))
        written = self._written()
        if self._rewrites_left:
            adopted = written if formatted else self._due_to_change(job, written)
            if adopted and not self._stop.is_set():
                self._rewrites_left -= 1
                workspace.restore(self._with_files_of(workspace.snapshot(), adopted))
                return workspace.snapshot()
        elif written and (endless := set(written).intersection(self._rewritten())):
            # Each run changes these again, as a test does that appends to a file.
            workspace.restore(self._with_files_of(self._first_work, endless))
            return workspace.snapshot()
        if written:
            self._notes.append(
                f"The job {job.name} rewrites {objects.a_few(written)}. That is not in the commit."
            )
        self._undo_writes()
        return None

    def _due_to_change(self, job: Job, written: Sequence[str]) -> Sequence[str]:
        """A file that the job rewrites on the base too has nothing to do with the change.

        CI may copy settings of its own over a file, which must not undo an edit to that file.
        """
        if not written:
            return ()
        base = self._second.base(job)
        anyway = set(base.written)
        failed = (job.steps[place] for place, result in base.steps.items() if not result.passed)
        if any(purposes.looks_static(step.command) for step in failed):
            # A formatter that fails as it rewrites, as in pre-commit, may mend the changed files.
            anyway.difference_update(self._changed)
        # A test that records its own output would turn a fault into the expected result.
        formats = any(purposes.looks_static(step.command) for step in job.steps)
        expected = {p for p in written if is_test(p) and not (formats and p in self._changed)}
        return [path for path in written if path not in anyway and path not in expected]

    def _rewritten(self) -> list[str]:
        """The files in which what steps wrote has joined the change."""
        return list(objects.changed(self._root, self._first_work, self._work))

    def _name_regenerated_files(self) -> None:
        if self._work == self._first_work:
            return
        own = objects.changed(self._root, self._context.base, self._first_work)
        if others := set(self._rewritten()).difference(own):
            self._notes.append(f"The checks regenerated {objects.a_few(others)} for the commit.")

    def _format(self, failed: JudgedStep) -> bool:
        """Runs the formatter behind a failed check, and keeps its edits to the change."""
        step, context, workspace = failed.step, self._context, self._workspace
        tree = Tree(workspace.path, workspace.files)
        if not (formatter := languages.formatter_for(step.command, tree, step.folder)):
            return False
        self._undo_writes()
        limits = context.limits(context.log("format"))
        env = Installer(workspace, context.settings, limits).variables(failed.job)
        workspace.run(formatter, env, step.folder, **limits)
        workspace.restore(self._with_files_of(workspace.snapshot(), self._changed))
        return True

    def _written(self) -> tuple[str, ...]:
        """The files of the work that have been rewritten since it was saved."""
        if not self._workspace.changes(self._work):
            return ()
        now = self._workspace.snapshot()
        return tuple(objects.changed(self._root, self._work, now, "--diff-filter=MT"))

    def _with_files_of(self, snapshot: str, paths: Collection[str]) -> str:
        """A commit of the work, with `paths` as they are in `snapshot`."""
        tree = variants.with_paths_from(self._root, self._tree, snapshot, paths)
        return objects.internal_commit(self._root, tree, self._work, "Rewritten by a check")

    def _undo_writes(self) -> None:
        if self._workspace.changes(self._work):
            self._workspace.restore(self._work)


def _first_failed(steps: Sequence[JudgedStep]) -> JudgedStep | None:
    return next((one for one in steps if one.standing is Standing.FAILED), None)
