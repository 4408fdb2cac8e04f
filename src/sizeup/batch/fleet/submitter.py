"""Puts a backlog on the queue, and enters what the workers make of it in this clone's history."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec
import sqlalchemy as sa
from dbos import DBOSClient, EnqueueOptions, WorkflowSerializationFormat, WorkflowStatus

from sizeup import config
from sizeup.batch import backlog, item_outcomes, scheduler
from sizeup.batch.backlog import Item
from sizeup.batch.fleet import database, wire
from sizeup.batch.fleet.shared_remote import Remote
from sizeup.batch.fleet.wire import Job, JobId, Report
from sizeup.batch.item_outcomes import Outcome, Schedule, Watcher
from sizeup.batch.limits import Limits
from sizeup.batch.scheduler import Blocker
from sizeup.config import Settings
from sizeup.errors import Paused, SizeupError
from sizeup.github import receipts
from sizeup.history import backlog_runs, runs, store
from sizeup.history.thresholds import DEFAULT_CUTS
from sizeup.learning import tuning
from sizeup.pipeline import finished_runs
from sizeup.pipeline.controls import Event, Options
from sizeup.pipeline.result import RunResult, result
from sizeup.pipeline.run_folder import Folder
from sizeup.text import count, one_line
from sizeup.workspace import run_refs
from sizeup.workspace.git import Repo, resolve

_POLL = 0.3  # seconds
_AT_ONCE = 100  # reports held in memory
_COLLECT = "Run the same command again to collect the results."


class Submitter:
    def __init__(
        self,
        repo: Repo,
        engine: sa.Engine,
        project: str,
        remote: Remote,
        watcher: Watcher,
        limits: Limits,
        options: Options,
    ) -> None:
        self._repo = repo
        self._settings = config.load(repo.root, **options.flags)
        self._engine = engine
        self._project = project
        self._remote = remote
        self._watcher = watcher
        self._limits = limits
        self._options = options
        self._open: dict[str, Item] = {}  # by job id
        self._client = DBOSClient(
            system_database_engine=engine,
            dbos_system_schema=database.SCHEMA,
            serializer=database.SERIALIZER,
            application_name=database.APPLICATION,
        )

    def submit(self, items: Sequence[Item], *, again: bool) -> None:
        """Enqueues each request that is not done or queued. `collect` adds those with blockers."""
        self._schedule = Schedule(items, self._watcher)
        self._left = item_outcomes.unfinished(
            self._repo, items, self._schedule, again=again, pr=self._options.pr
        )
        if again:  # Kept, since a request with blockers may be queued only by a later command.
            latest = self._latest()
            with store.connect(self._repo) as db, store.transaction(db):
                for last, status in (latest[item.key] for item in items if item.key in latest):
                    if status not in wire.IN_FLIGHT:
                        backlog_runs.mark_reported(db, f"obsolete {last}")
        self._submit_ready()
        if again:
            item_outcomes.Redo(self._repo, items).open()
        if self._open and not database.live_workers(self._engine, self._project):
            self._watcher.note("No worker has this repository yet. Start one with `sizeup worker`.")

    def _submit_ready(self) -> None:
        while ready := sorted(self._schedule.ready(), key=lambda item: item.number):
            self._submit(ready)

    def _submit(self, items: list[Item]) -> None:
        latest = self._latest()
        new: dict[str, JobId] = {}
        ended = {}
        for item in items:
            here = self._earlier(item)
            last, status = latest.get(item.key, (None, ""))
            if here and here.has_work:  # only its pull request is missing
                self._finish(here)
            elif not last:
                new[item.key] = JobId(self._project, item.key, 0, 0)
            elif status in wire.IN_FLIGHT:
                self._open[str(last)] = item
            elif self._was_reported(f"obsolete {last}") or (here and here.fate == "discarded"):
                new[item.key] = last._replace(round=last.round + 1, attempt=0)
            else:
                ended[str(last)] = item
        for name, outcome, collected in self._receive(ended):
            if outcome.has_work:
                self._finish(msgspec.structs.replace(outcome, skipped=True))
            elif not (collected and self._was_reported(name)):
                self._report(name, outcome, collected)
            else:
                last = latest[outcome.item.key][0]
                new[last.key] = last._replace(attempt=last.attempt + 1)
        wanted = [item for item in items if item.key in new]
        if halt := self._limits.halt:
            for item in wanted:
                self._schedule.end(Outcome(item, item_outcomes.unstarted(item.request, "", halt)))
        elif wanted:
            self._enqueue(wanted, new)

    def collect(self) -> None:
        """Waits for every job. At the cost limit, those that have not begun are taken back."""
        shown: dict[str, str | None] = {}
        while self._open:
            began = time.monotonic()
            flying = {job.workflow_id: job for job in self._list(wire.IN_FLIGHT)}
            for name, item in self._open.items():
                job = flying.get(name)
                worker = job.executor_id if job and job.status == "PENDING" else None
                if job and worker != shown.get(name):
                    shown[name] = worker
                    self._show(item, worker)
            ended = {name: item for name, item in self._open.items() if name not in flying}
            for name, outcome, collected in self._receive(ended, awaited=True):
                self._report(name, outcome, collected)
                del self._open[name]
            self._submit_ready()
            if self._limits.halt:
                unbegun = (job.workflow_id for job in self._list(["ENQUEUED"]))
                self._client.cancel_workflows([name for name in unbegun if name in self._open])
            if self._open:  # a long queue is slow to list, and is listed less often
                time.sleep(min(max(_POLL, 2 * (time.monotonic() - began)), 10))

    def leave(self, *, interrupted: bool) -> None:
        """Accounts for the requests that stay on the queue."""
        why = Paused("interrupt" if interrupted else "time", "It is on the queue.", _COLLECT)
        for name, item in self._open.items():
            self._schedule.end(Outcome(item, item_outcomes.unstarted(item.request, name, why)))
        for item in self._schedule.ready():
            later = Paused(why.why, "It is not queued yet.", "Run the same command again.")
            self._schedule.end(Outcome(item, item_outcomes.unstarted(item.request, "", later)))

    def _enqueue(self, items: list[Item], ids: dict[str, JobId]) -> None:
        force = self._options.force
        sized = backlog.in_order(self._repo, self._settings, items, force, self._watcher.note)
        # Two submitters with the same requests in another order would deadlock.
        with database.alone(self._engine, "enqueue") as connection:
            for item, decision in sized:
                options: EnqueueOptions = {
                    "workflow_name": wire.WORKFLOW,
                    "queue_name": self._project,
                    "workflow_id": str(ids[item.key]),
                    "app_version": wire.VERSION,
                    "priority": 1 if decision.route == "quick" else 2,
                    "serialization_type": WorkflowSerializationFormat.PORTABLE,
                }
                under = (one.result for one in self._schedule.blockers(item))
                blockers = tuple(
                    Blocker.of(self._repo, one.id) for one in under if receipts.is_due(one)
                )
                signoff = self._options.signoff
                job = Job(**item.request._asdict(), force=force, signoff=signoff, blockers=blockers)
                self._client.enqueue_in_transaction(connection, options, wire.encode(job))
        with store.connect(self._repo) as db, store.transaction(db):
            for item in items:  # so that a discarded run does not ask for a new job every time
                if (here := self._earlier(item)) and here.fate == "discarded":
                    backlog_runs.assign(db, item.key, runs.new_id())
        self._open |= {str(ids[item.key]): item for item in items}
        self._watcher.note(f"Queued {count(len(items), 'request')}.")

    def _receive(
        self, ended: dict[str, Item], *, awaited: bool = False
    ) -> Iterator[tuple[str, Outcome, bool]]:
        """Each job's outcome, and whether all that it made is here. Awaited jobs are charged."""
        halt = self._limits.halt if awaited else None
        names = list(ended)
        for first in range(0, len(names), _AT_ONCE):
            asked = names[first : first + _AT_ONCE]
            listed = self._client.list_workflows(workflow_ids=asked, load_input=False)
            jobs, reports = {job.workflow_id: job for job in listed}, {}
            for name in asked:
                try:
                    reports[name] = _decoded(jobs.get(name), halt)
                except SizeupError as error:
                    item = ended[name]
                    yield (
                        name,
                        Outcome(item, item_outcomes.unstarted(item.request, name, error)),
                        True,
                    )
            missing = _fetch_branches(self._repo, self._remote, [*reports.values()])
            for name, report in reports.items():
                item, state = ended[name], report.state
                if awaited:
                    self._limits.charge(state.usage.known_cost + runs.outcome_cost(report.spans))
                if fault := missing.get(state.id):
                    result = item_outcomes.unstarted(item.request, state.id, fault)
                else:
                    result = _enter(self._repo, self._settings, item, report)
                yield name, Outcome(item, result, worker=report.worker), not fault

    def _earlier(self, item: Item) -> Outcome | None:
        """The request's run in this clone, as it is apart from its pull request."""
        with suppress(SizeupError):  # a damaged run is replaced by the queue's copy
            if last := item_outcomes.earlier(self._repo, item, self._left[item]):
                result = finished_runs.look_up(self._repo, last.result.id)
                return msgspec.structs.replace(last, result=result)
        return None

    def _report(self, name: str, outcome: Outcome, collected: bool) -> None:
        self._finish(outcome)
        if collected and not outcome.has_work:
            with store.connect(self._repo) as db:
                backlog_runs.mark_reported(db, name)

    def _was_reported(self, name: str) -> bool:
        with store.connect(self._repo) as db:
            return backlog_runs.was_reported(db, name)

    def _finish(self, outcome: Outcome) -> None:
        result = scheduler.with_pull_request(
            self._repo, outcome.result, self._options, self._limits, threading.Event()
        )
        self._schedule.end(msgspec.structs.replace(outcome, result=result))

    def _show(self, item: Item, worker: str | None) -> None:
        if worker:
            self._watcher.working(item, Event(kind="started", stage="worker", text=worker))
        else:
            self._watcher.idle(item)

    def _latest(self) -> dict[str, tuple[JobId, str]]:
        """Each request's newest job, and its status."""
        named = ((JobId.parse(job.workflow_id), job.status) for job in self._list(None))
        ordered = sorted((name, status) for name, status in named if name)
        return {name.key: (name, status) for name, status in ordered}

    def _list(self, statuses: list[str] | None) -> list[WorkflowStatus]:
        return self._client.list_workflows(
            workflow_id_prefix=f"{self._project}:",
            status=statuses,
            load_input=False,
            load_output=False,
        )


def _decoded(job: WorkflowStatus | None, halt: SizeupError | None) -> Report:
    again = "Submit it again to try it afresh."
    if job and job.status == "SUCCESS":
        return wire.decode(job.output, Report)
    if job and job.status == "ERROR":
        raise SizeupError(f"Its worker failed: {one_line(str(job.error), 300)}", again)
    if job and job.status == "MAX_RECOVERY_ATTEMPTS_EXCEEDED":
        raise SizeupError("One worker after another died or stopped while it had this.", again)
    raise halt or SizeupError("It was taken off the queue.", again)


def _enter(repo: Repo, settings: Settings, item: Item, report: Report) -> RunResult:
    state = wire.account(report.state, repo.root, item.request)
    folder = Folder(repo, state.id)
    told = result(state, str(folder.path))
    # A worker in this very clone has left the run itself, which must stay resumable.
    own = folder.exists() and not (folder.path / "worker").exists()
    with store.connect(repo) as db, store.transaction(db):
        backlog_runs.assign(db, item.key, state.id)
        if own:
            return told
        folder.write("worker", report.worker)
        for name in report.documents.keys() & wire.DOCUMENTS:
            folder.write(name, report.documents[name])
        folder.save(state)
        if not receipts.load(folder):
            receipts.save(
                folder, receipts.Receipt(started_on=report.base, stack=report.stack, wanted=False)
            )
        known = {span.started for span in runs.spans(db, state.id)}
        for span in report.spans:
            if span.started not in known:
                runs.add_span(db, span._replace(run_id=state.id))
        if record := report.record:
            runs.save(db, record._replace(id=state.id, status=told.status, branch=told.branch))
    folder.mark_latest()
    with store.connect(repo) as db:
        tuning.auto_tune(db, DEFAULT_CUTS, settings)
    return told


def _fetch_branches(
    repo: Repo, remote: Remote, reports: Sequence[Report]
) -> dict[str, SizeupError]:
    """Brings the result branches into this clone. Gives the runs whose branches are missing."""
    heads = {
        report.state.id: report.state.work.head for report in reports if report.state.work.commits
    }
    wanted = [
        run for run, head in heads.items() if resolve(repo.root, run_refs.branch(run)) != head
    ]
    why = f"{remote.name} does not have it."
    try:
        if wanted:
            remote.fetch([run_refs.branch(run) for run in wanted])
    except SizeupError as error:
        why = error.cause
    remedy = "Check that --remote is where the workers push. If the branch is gone, use --again."
    return {
        run: SizeupError(
            f"The work is on {run_refs.branch(run)}, which was not fetched. {why}", remedy
        )
        for run in wanted
        if not resolve(repo.root, run_refs.branch(run))
    }
