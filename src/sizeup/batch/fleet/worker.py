"""Takes a repository's jobs from the queue, one at a time, and those of workers that died.

A job is a DBOS workflow of two steps. The first does the work, and DBOS records its result only
for the worker that still owns the job. The second pushes what was recorded. So a worker that was
given up for dead can waste its effort, but it cannot deliver a second result.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
import sqlalchemy as sa
from dbos import DBOS, DBOSConfig, WorkflowSerializationFormat

from sizeup.batch import item_outcomes, scheduler
from sizeup.batch.fleet import database, shared_remote, wire
from sizeup.batch.fleet.shared_remote import Remote
from sizeup.batch.fleet.wire import Job, Report, Work
from sizeup.batch.limits import Limits
from sizeup.errors import SizeupError
from sizeup.github import receipts
from sizeup.history import backlog_runs, runs, store
from sizeup.pipeline.controls import Event, Options
from sizeup.pipeline.run_folder import Folder
from sizeup.pipeline.state import Ending
from sizeup.workspace import run_refs
from sizeup.workspace.git import Repo, resolve
from sizeup.workspace.start import Start

MAX_TAKEOVERS = 10  # of one job, which may itself be what kills its workers
MAX_BUNDLE = 50 * 2**20
_POLL = 0.25  # seconds


class _LetGo(BaseException):
    """Leaves a job unfinished. DBOS would record an Exception as its result."""


class WorkerSetup(msgspec.Struct, frozen=True, kw_only=True):
    """What a worker works with. None of it comes from the queue."""

    name: str
    repo: Repo
    options: Options
    remote: Remote
    base: str  # the remote's branch that runs start from
    limits: Limits
    on_event: Callable[[Event], None]


class Worker:
    def __init__(
        self,
        setup: WorkerSetup,
        engine: sa.Engine,
        project: str,
        lease: float,
        note: Callable[[str], None],
        on_report: Callable[[Job, Report], None],
    ) -> None:
        self._setup = setup
        self._engine = engine
        self._project = project
        self._lease = lease
        self._note = note
        self._on_report = on_report
        self._leaving = threading.Event()
        self._busy = threading.Lock()
        self._current: tuple[str, threading.Event] | None = None  # a job's id, and what stops it
        self._failure: SizeupError | None = None

    def serve(self, *, until_empty: bool) -> None:
        """Raises if this worker cannot go on. Whatever ends it, its job goes to another."""
        database.renew_lease(self._engine, self._setup.name, self._project, self._lease)
        try:
            self._launch()
            self._watch(until_empty)
        finally:
            self._leaving.set()
            if current := self._current:
                current[1].set()
            DBOS.destroy(destroy_registry=True)
            with self._busy, suppress(sa.exc.SQLAlchemyError):  # or the lease runs out
                database.end_lease(self._engine, self._setup.name)
        if self._failure:
            raise self._failure

    def _launch(self) -> None:
        settings: DBOSConfig = {
            "name": database.APPLICATION,
            "system_database_engine": self._engine,
            "dbos_system_schema": database.SCHEMA,
            "run_migrations": False,
            "serializer": database.SERIALIZER,
            "application_version": wire.VERSION,
            "executor_id": self._setup.name,
            "log_level": "WARNING",
        }
        DBOS(config=settings)

        @DBOS.workflow(
            name=wire.WORKFLOW,
            max_recovery_attempts=MAX_TAKEOVERS,
            serialization_type=WorkflowSerializationFormat.PORTABLE,
        )
        def request(sent: str) -> str:
            job = wire.decode(sent, Job)
            done = DBOS.run_step({"name": "work"}, self._work, str(DBOS.workflow_id), job)
            return DBOS.run_step({"name": "deliver"}, self._deliver, job, done)

        DBOS.listen_queues([self._project])
        DBOS.launch()
        DBOS.register_queue(self._project, worker_concurrency=1, polling_interval_sec=_POLL)

    def _work(self, job_id: str, job: Job) -> str:
        stop = threading.Event()
        with self._busy:
            self._current = job_id, stop
            try:
                if not self._leaving.is_set():
                    self._note(f"Took: {job.request.title}")
                    done = work(self._setup, job, job_id.rpartition(":")[0], stop)
                    if halt := self._setup.limits.halt:
                        raise halt
                    if not stop.is_set():
                        return wire.encode(done)
            except scheduler.UnusableBlockers:
                raise  # the job's own failure, which DBOS records
            except (SizeupError, OSError) as error:
                # A bad key, a lasting rate limit or a full disk would fail every job that we took.
                self._failure = (
                    error if isinstance(error, SizeupError) else SizeupError.of_system(error)
                )
                self._leaving.set()
            finally:
                self._current = None
        if self._leaving.is_set():
            time.sleep(4 * _POLL)  # keeps our place taken until DBOS has stopped taking jobs
        raise _LetGo

    def _deliver(self, job: Job, done: str) -> str:
        with self._busy:
            report = deliver(self._setup, wire.decode(done, Work))
            self._on_report(job, report)
        return wire.encode(report)

    def _watch(self, until_empty: bool) -> None:
        steady_since = 0.0
        while not self._leaving.is_set():
            try:
                database.renew_lease(self._engine, self._setup.name, self._project, self._lease)
                # After an outage every lease has run out, so the others get time to renew theirs.
                self._look_round(take_over=time.monotonic() - steady_since > self._lease)
                if until_empty and not self._in_flight():
                    return
            except sa.exc.SQLAlchemyError:
                steady_since = time.monotonic()
            self._leaving.wait(min(self._lease / 5, 2))

    def _look_round(self, *, take_over: bool) -> None:
        current = self._current
        going = DBOS.list_workflows(
            queue_name=self._project, status="PENDING", load_input=False, load_output=False
        )
        owners = {job.workflow_id: str(job.executor_id) for job in going}
        lost = current and owners.get(current[0]) != self._setup.name
        if current and lost and self._current is current and not current[1].is_set():
            self._note("The job is no longer this worker's, so its run is stopped.")
            current[1].set()
        dead = set(owners.values()) - database.live_workers(self._engine, self._project)
        if take_over and dead and DBOS.recover_workflows(sorted(dead)):
            self._note(f"Put back the jobs of {', '.join(sorted(dead))}, which went silent.")

    def _in_flight(self) -> bool:
        found = DBOS.list_workflows(
            queue_name=self._project,
            status=wire.IN_FLIGHT,
            app_version=wire.VERSION,
            limit=1,
            load_input=False,
            load_output=False,
        )
        return bool(found)


def work(setup: WorkerSetup, job: Job, series: str, stop: threading.Event) -> Work:
    """Runs the request. Jobs of one `series` go on with the same run, if it is in this clone."""
    repo = setup.repo
    point, stack = _starting_point(setup, job)
    options = setup.options
    result = scheduler.carry_out(
        repo,
        job.request,
        msgspec.structs.replace(
            options, force=job.force or options.force, signoff=job.signoff or options.signoff
        ),
        run_id=_run_of(repo, series),
        point=point,
        stack=stack,
        base=setup.base,
        limits=setup.limits,
        stop=stop,
        on_event=setup.on_event,
    )
    folder = Folder(repo, result.id)
    state = wire.account(folder.load(), "", job.request._replace(text=""))
    if result.resumable and state.ending:
        remedy = f"Submit it again, or run `{result.next}` on {setup.name} first."
        state.ending = msgspec.structs.replace(state.ending, remedy=remedy)
    with store.connect(repo) as db:
        record, spans = runs.get(db, result.id), tuple(runs.spans(db, result.id))
    papers = (folder.path / name for name in wire.DOCUMENTS)
    documents = {path.name: path.read_text("utf-8", "replace") for path in papers if path.exists()}
    receipt = receipts.load(folder)
    report = Report(
        stack=receipt.stack if receipt else None,
        worker=setup.name,
        base=setup.base,
        state=state,
        record=record,
        spans=spans,
        documents=documents,
    )
    bundle = shared_remote.bundle(repo, state.start.base, result.branch) if result.branch else b""
    if len(bundle) > MAX_BUNDLE:
        cause = f"Its commits are over the queue's limit of {MAX_BUNDLE >> 20} MB."
        return Work(_undelivered(report, cause), b"")
    return Work(report, bundle)


def _starting_point(setup: WorkerSetup, job: Job) -> tuple[Start, receipts.Stack | None]:
    """The remote's base branch, with the results of the job's blockers on top."""
    root, tip = setup.repo.root, setup.remote.tip(setup.base)
    if absent := [one for one in job.blockers if not resolve(root, f"{one.head}^{{commit}}")]:
        setup.remote.fetch([run_refs.branch(one.run) for one in absent])
    for one in absent:
        if not resolve(root, f"{one.head}^{{commit}}"):
            raise scheduler.UnusableBlockers(
                f"It is built on {run_refs.branch(one.run)}, which {setup.remote.name} lacks.",
                "Push that branch, or mark its task as closed if it is merged.",
            )
    return scheduler.stacked(setup.repo, Start(tip, tip), job.blockers)


def deliver(setup: WorkerSetup, done: Work) -> Report:
    state = done.report.state
    try:
        if state.work.commits:
            setup.remote.push(state.work.head, run_refs.branch(state.id), done.bundle, setup.base)
    except SizeupError as error:
        return _undelivered(done.report, error.cause)
    return done.report


def _run_of(repo: Repo, series: str) -> str:
    with store.connect(repo) as db:
        run_id = backlog_runs.run_of(db, series)
        folder = Folder(repo, run_id)
        taken = folder.exists() and folder.is_live()  # by a stalled worker in the same clone
        last = item_outcomes.concluded(repo, run_id)
        if taken or (last and last.status == "failed" and not last.resumable):
            return backlog_runs.assign(db, series, runs.new_id())
    return run_id


def _undelivered(report: Report, cause: str) -> Report:
    state, base = report.state, report.state.start.base
    ending = Ending(
        "failed", cause, f"The work is on {run_refs.branch(state.id)} in {report.worker}'s clone."
    )
    work = msgspec.structs.replace(state.work, commits=[], head=base, snapshot=base)
    bare = msgspec.structs.replace(state, ending=ending, work=work)
    return msgspec.structs.replace(report, state=bare)
