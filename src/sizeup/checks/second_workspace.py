"""A workspace beside the agent's, in which jobs run on the base and on variants of the change.

It works in a thread of its own. With a sandbox it can work ahead, while the agent or a round of
checks is busy. Without one the two would share ports and databases, so it works only when asked.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeVar

import msgspec

from sizeup import errors, locks
from sizeup.checks import known_results, mends
from sizeup.checks.context import Context
from sizeup.checks.installing import NO_INDEX
from sizeup.checks.job_runner import JobRunner
from sizeup.checks.known_results import KnownResults
from sizeup.checks.results import JobResult, StepResult
from sizeup.checks.steps import Job, on_one_line
from sizeup.process import EitherEvent
from sizeup.workspace import objects
from sizeup.workspace.run_workspace import Workspace

T = TypeVar("T")
WORTH_FINISHING_SECONDS = 10  # A job on the base that has run this long is not thrown away.
_POLL_SECONDS = 0.05


class Experiment(NamedTuple):
    """Some steps of a job, on a tree that is neither the base nor quite the change."""

    job: str
    tree: str
    places: tuple[int, ...]
    reports: bool = True


@dataclass
class _Task:
    job: Job
    stop: threading.Event
    future: Future[JobResult] = field(init=False)
    began: float | None = None
    settled: dict[int, StepResult] = field(default_factory=dict)  # the results that are final

    def note(self, place: int, result: StepResult) -> None:
        """A failure is not final while a mend of ours might end it. None mends a lost index."""
        if result.passed or (
            self.job.steps[place].role == "setup" and NO_INDEX.search(result.output)
        ):
            self.settled[place] = result


class SecondWorkspace:
    def __init__(self, context: Context, first: Workspace) -> None:
        self._closing = threading.Event()
        self._context = replace(context, stop=self._closing)
        self._caller = context  # whoever is waiting for results
        self._first = first
        self._thread = ThreadPoolExecutor(1)
        self._opened = ExitStack()
        self._workspace: Workspace | None = None
        self._on_base: dict[str, _Task] = {}
        self._experiments: dict[Experiment, _Task] = {}
        self.known = KnownResults(context, first)
        self.base_tree = objects.tree_of(first.repo.root, context.base)
        self.works_ahead = first.has_own_ports
        self.notes: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.set()
        self._thread.shutdown(cancel_futures=True)
        self._opened.close()

    @contextmanager
    def serving(self, caller: Context) -> Iterator[None]:
        """Wraps a round of checks. Its experiments end with it, and work on the base goes on."""
        self._caller = caller
        try:
            yield
        finally:
            self.drop_experiments()

    def look_at_base(self, look: Callable[[Workspace], T]) -> T:
        """Calls `look` with a workspace that holds the base."""
        return self._result(self._thread.submit(lambda: look(self._holding(self._context.base))))

    def known_base(self, job: Job) -> JobResult | None:
        return self.known.get(self.base_tree, job)

    def start_base(
        self, job: Job, *, delay: float = 0, then: Callable[[], None] = lambda: None
    ) -> bool:
        """Starts the job on the base, unless its result is known. Returns whether it started."""
        known = self.known_base(job)
        if not self.works_ahead or (known and (known.passed or known_results.is_fresh(known))):
            return False
        self._base_task(job, time.monotonic() + delay).future.add_done_callback(lambda _: then())
        return True

    def has_base_at_hand(self, job: Job) -> bool:
        """Whether `base` would not have to start the job."""
        known, task = self.known_base(job), self._on_base.get(job.name)
        running = task is not None and not (task.stop.is_set() or task.future.done())
        return running or bool(known and known_results.is_fresh(known))

    def base(self, job: Job) -> JobResult:
        """The job's result on the base, recent enough to blame or excuse a change."""
        known = self.known_base(job)
        if known and known_results.is_fresh(known):
            return known
        with self._caller.step("before the change", job.name) as progress:
            result = self._result(self._base_task(job).future)
            progress.ok = result.passed
        return result

    def base_step(self, job: Job, place: int) -> StepResult | None:
        """One step's result on the base, as soon as it is final."""
        task = self._on_base.get(job.name)
        if task and task.job == job and place in task.settled:
            return task.settled[place]
        known = self.known_base(job)
        if not self.works_ahead or (known and known_results.is_fresh(known)):
            return self.base(job).steps.get(place)
        with self._caller.step("before the change", on_one_line(str(job.steps[place]))) as progress:
            task = self._base_task(job)
            self._wait(task.future, unless=lambda: place in task.settled)
            result = task.settled.get(place) or task.future.result().steps.get(place)
            progress.ok = bool(result and result.passed)
        return result

    def drop_base(self) -> None:
        """Frees the machine of work on the base that may never be needed."""
        for task in self._on_base.values():
            under_way = task.began and time.monotonic() - task.began > WORTH_FINISHING_SECONDS
            if not (task.future.done() or under_way):
                task.stop.set()

    def result_of(self, job: Job, experiment: Experiment, timeout: float | None) -> JobResult:
        """Each experiment is made once in a round."""
        task = self._experiments.get(experiment) or self._submit(
            job, lambda task: self._run_experiment(job, experiment, timeout, task.stop)
        )
        self._experiments[experiment] = task
        return self._result(task.future)

    def drop_experiments(self) -> None:
        for task in self._experiments.values():
            task.stop.set()
        self._experiments = {}

    def _wait(self, future: Future[T], unless: Callable[[], bool] = lambda: False) -> None:
        while not (unless() or wait([future], _POLL_SECONDS).done):
            if self._caller.stop.is_set():
                raise errors.interrupted()

    def _result(self, future: Future[T]) -> T:
        self._wait(future)
        return future.result()

    def _base_task(self, job: Job, not_before: float = 0) -> _Task:
        task = self._on_base.get(job.name)
        if not task or task.job != job or task.stop.is_set() or task.future.done():
            task = self._submit(job, lambda task: self._run_base(job, task, not_before))
            self._on_base[job.name] = task
        return task

    def _submit(self, job: Job, work: Callable[[_Task], JobResult]) -> _Task:
        task = _Task(job, EitherEvent(self._closing))
        task.future = self._thread.submit(
            lambda: JobResult(interrupted=True) if task.stop.is_set() else work(task)
        )
        return task

    def _holding(self, commit: str) -> Workspace:
        if not self._workspace:
            self._workspace = self._opened.enter_context(self._context.scratch("checks", commit))
            self._opened.enter_context(self._workspace.left_alone())
        else:
            self._workspace.switch_to(commit)
        if self._context.trusted:
            self._workspace.bring(self._first.copied)
        return self._workspace

    def _run_experiment(
        self, job: Job, experiment: Experiment, timeout: float | None, stop: threading.Event
    ) -> JobResult:
        context, repo = self._context, self._first.repo
        commit = objects.internal_commit(repo.root, experiment.tree, context.base, "Variant")
        log = context.log("proof")
        runner = JobRunner(
            context, self._holding(commit), commit, log, stop, timeout=timeout, fresh_files=False
        )
        reports = experiment.reports and mends.load(repo).allows_reports(job)
        return runner.run(job, excuse=lambda *_: True, reports=reports, only=experiment.places)

    def _run_base(self, job: Job, task: _Task, not_before: float) -> JobResult:
        """The runs of a batch share a base, so one runs the job and the others wait for it."""
        lock = None
        while not (lock or task.stop.is_set()):
            if time.monotonic() < not_before:
                task.stop.wait(_POLL_SECONDS)
            else:
                path = f"{self.known.path(self.base_tree, job)}.lock"
                lock = locks.try_hold(path, timeout=_POLL_SECONDS)
        if not lock:
            return JobResult(interrupted=True)
        with lock:
            known = self.known_base(job)
            if known and known_results.is_fresh(known):
                return known
            task.began = time.monotonic()
            result = self._run_and_mend(job, task)
            with suppress(OSError):  # On a full disk, the result is still of use to this run.
                self.known.put(self.base_tree, job, result)
            return result

    def _run_and_mend(self, job: Job, task: _Task) -> JobResult:
        """Runs the job on the base. Where it fails, finds out whether sizeup is the cause."""
        context, repo = self._context, self._first.repo

        def run(reports: bool, **watcher: Any) -> JobResult:
            workspace = self._holding(context.base)
            log = context.log("base")
            runner = JobRunner(context, workspace, context.base, log, task.stop, **watcher)
            result = runner.run(job, excuse=lambda *_: True, reports=reports)
            return msgspec.structs.replace(result, written=tuple(workspace.changes(context.base)))

        reports = mends.load(repo).allows_reports(job)
        result = run(reports, on_result=task.note)
        if missing := self._bring_missing_files(result):
            without, result = result, run(reports)
            if mends.improved_steps(without, result):
                mends.remember(repo, needed_files=missing)
                self.notes.append(
                    f"The checks need {objects.a_few(missing)}, which git ignores, so workspaces "
                    "get a copy from now on."
                )
        if mends.may_be_hurt_by_reports(result):
            as_written = run(reports=False)
            if mends.improved_steps(result, as_written):
                # A third run tells a failure that the report causes from one of chance.
                places = mends.improved_steps(run(reports=True), as_written)
                mends.remember(repo, without_reports=[str(job.steps[place]) for place in places])
                return as_written
            if as_written.interrupted:
                return as_written
        return result

    def _bring_missing_files(self, result: JobResult) -> list[str]:
        """A local file may point at the user's own database, which only a sandbox keeps safe."""
        workspace = self._workspace
        output = "\n".join(step.output for step in result.steps.values() if not step.passed)
        if not (workspace and output and workspace.has_own_ports and self._context.trusted):
            return []
        missing = mends.missing_files(workspace, output)
        return missing if missing and workspace.bring(missing) else []
