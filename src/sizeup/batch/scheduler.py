"""Works through a backlog on this machine, and takes each request as far as the limits allow.

The history names each request's run before it starts, and a lock guards each request. So a
second batch, now or later, finds the same run and never makes another.
"""

import os
import queue
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import msgspec

from sizeup import config, locks
from sizeup.agents import choose
from sizeup.batch import backlog, item_outcomes
from sizeup.batch.backlog import Item
from sizeup.batch.item_outcomes import Outcome, Schedule, Watcher
from sizeup.batch.limits import Limits, Ticket
from sizeup.errors import SizeupError
from sizeup.github import delivery, receipts
from sizeup.github.receipts import Stack
from sizeup.history import backlog_runs, runs, store
from sizeup.pipeline import strangers
from sizeup.pipeline.controls import Controls, Event, Options
from sizeup.pipeline.result import RunResult
from sizeup.pipeline.run_folder import Folder
from sizeup.request import Request
from sizeup.routing.decide import decide
from sizeup.routing.decision import Decision
from sizeup.text import some
from sizeup.workspace import applying, objects, run_refs
from sizeup.workspace.git import Repo, current_branch
from sizeup.workspace.start import Start, starting_point

MAX_RESUMES = 12  # of one run, after a rate limit or the end of its share of the money
_LOOK_AGAIN = 0.1  # seconds between looks at a request that another process has


class Blocker(msgspec.Struct, frozen=True):
    """A finished run that another is built on. Its own commits are those after `base`."""

    run: str
    base: str
    head: str

    @classmethod
    def of(cls, repo: Repo, run_id: str) -> "Blocker":
        state = Folder(repo, run_id).load()
        return cls(run_id, state.start.base, state.work.head)


class UnusableBlockers(SizeupError):
    """The results of a request's blockers cannot be put together."""


def stacked(repo: Repo, point: Start, blockers: Sequence[Blocker]) -> tuple[Start, Stack | None]:
    """`point` with the commits of `blockers` on top, in one line of history."""
    tip, under = point.base, list[str]()
    for one in blockers:
        if objects.is_ancestor(repo.root, one.head, point.base):
            continue
        # One that was itself built on just this code is taken as it is, with its own commits.
        if objects.tree_of(repo.root, one.base) == objects.tree_of(repo.root, tip) and (
            objects.is_ancestor(repo.root, point.base, one.base)
        ):
            tip = one.head
        elif (commits := applying.replay(repo, one.base, one.head, tip)) is None:
            rivals = f"run {some(under, 5)}" if under else "the code that the batch starts from"
            raise UnusableBlockers(
                f"It is built on run {one.run}, which conflicts with {rivals}.",
                "Apply those runs, and have `sizeup revise` resolve the conflict. If a task is in "
                "the code already, mark it as closed.",
            )
        elif commits:
            tip = commits[-1]
        else:
            continue
        under.append(one.run)
    if not under:
        return point, None
    notes = (*point.notes, f"It is built on the work of run {some(under, 5)}.")
    return msgspec.structs.replace(point, base=tip, head=tip, notes=notes), Stack(point, (*under,))


def carry_out(
    repo: Repo,
    request: Request,
    options: Options,
    *,
    run_id: str,
    point: Start,
    base: str,
    limits: Limits,
    stop: threading.Event,
    on_event: Callable[[Event], None],
    decision: Decision | None = None,
    stack: Stack | None = None,
) -> RunResult:
    """Starts the run, or resumes it, and resumes it again when a shared limit has paused it."""
    for _ in range(MAX_RESUMES + 1):
        with Ticket(limits, stop) as ticket:
            controls = Controls(on_event=on_event, gate=ticket, stop=stop)
            if Folder(repo, run_id).exists():
                result = delivery.resume(repo, run_id, controls, flags=options.flags)
            else:
                result = delivery.start(
                    repo,
                    request,
                    options,
                    controls,
                    run_id=run_id,
                    decision=decision,
                    point=point,
                    base=base,
                    stack=stack,
                )
        if not (ticket.held_back and result.paused_for in ("rate_limit", "cost")):
            break
    return with_pull_request(repo, result, options, limits, stop)


def with_pull_request(
    repo: Repo, result: RunResult, options: Options, limits: Limits, stop: threading.Event
) -> RunResult:
    """Opens one for a run that was begun without --pr: by an earlier batch, or by a worker."""
    if not options.pr or result.pull_request or not receipts.is_due(result):
        return result
    folder = Folder(repo, result.id)
    with folder.held():
        state = folder.load()
        state.options = msgspec.structs.replace(state.options, pr=True, flags=options.flags)
        folder.save(state)
    with Ticket(limits, stop) as ticket:
        return delivery.resume(repo, result.id, Controls(gate=ticket, stop=stop))


class _Turn(msgspec.Struct):
    """A request that waits for a free job."""

    item: Item
    run_id: str
    decision: Decision
    consulted: bool  # there is no model left to ask
    busy: bool = False
    blockers: Sequence[str] = ()  # their runs


class Batch:
    def __init__(
        self, repo: Repo, options: Options, jobs: int, limits: Limits, watcher: Watcher
    ) -> None:
        self._repo = repo
        self._options = options
        self._jobs = jobs
        self._limits = limits
        self._watcher = watcher
        self._settings = config.load(repo.root, **options.flags)
        self._stop = threading.Event()
        self._began = time.time()

    def work_through(self, items: Sequence[Item], *, again: bool = False) -> None:
        """Tells the watcher of one outcome for each item, even after Ctrl-C."""
        choose.require_all(self._settings)
        self._schedule = Schedule(items, self._watcher)
        left = item_outcomes.unfinished(
            self._repo, items, self._schedule, again=again, pr=self._options.pr
        )
        if again:
            item_outcomes.Redo(self._repo, items).open()
        if not left:
            return
        if not all(item.request.trusted for item in left):
            strangers.require_sandbox(self._settings)
        with run_refs.temporary_job(self._repo, "batch") as job:
            self._point = starting_point(self._repo, job, self._settings.copy)
            self._work_on(left)

    def _work_on(self, left: dict[Item, str]) -> None:
        settings, note = self._settings, self._watcher.note
        self._base = current_branch(self._repo)
        sized = backlog.in_order(self._repo, settings, [*left], self._options.force, note)
        turns = [_Turn(item, left[item], decision, settings.offline) for item, decision in sized]
        # Runs that a dead batch left go first, since their agents may still be at work.
        turns.sort(key=lambda turn: not os.path.isdir(Folder(self._repo, turn.run_id).process_dir))
        # Ctrl-C lands in this thread, which has nothing half done to lose.
        with ThreadPoolExecutor(1) as drainer:
            try:
                draining = drainer.submit(self._drain, turns)
                draining.result()
            except KeyboardInterrupt:
                self._stop.set()
                note("Stopping, and saving the work.")
                draining.result()

    def _drain(self, turns: list[_Turn]) -> None:
        ended: queue.SimpleQueue[Future[Outcome | _Turn]] = queue.SimpleQueue()
        places = {turn.item.key: place for place, turn in enumerate(turns)}

        def unblocked() -> Iterator[_Turn]:
            for place in sorted(places[item.key] for item in self._schedule.ready()):
                under = self._schedule.blockers(turns[place].item)
                turns[place].blockers = [one.result.id for one in under if one.fate != "applied"]
                yield turns[place]

        with ThreadPoolExecutor(self._jobs) as pool:
            try:
                going = 0
                while True:
                    for turn in unblocked():
                        pool.submit(self._take, turn).add_done_callback(ended.put)
                        going += 1
                    if not going:
                        return
                    while isinstance(result := ended.get().result(), _Turn):
                        self._watcher.idle(result.item)
                        pool.submit(self._take, result).add_done_callback(ended.put)
                    going -= 1
                    self._schedule.end(result)
            finally:
                self._stop.set()

    def _take(self, turn: _Turn) -> Outcome | _Turn:
        """The request's outcome, or its turn again if it must go to the back."""
        try:
            self._wait_for_room()
            if lock := locks.try_hold(self._repo.state("backlog", turn.item.key)):
                with lock:
                    return self._carry_out(turn)
            return self._later(turn)
        except OSError as error:
            failure = SizeupError.of_system(error)
        except SizeupError as error:
            failure = error
        except Exception as error:  # a bug that one request meets must not end the others
            where = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"sizeup hit a bug: {error!r:.300} at {where.filename}:{where.lineno}."
            failure = SizeupError(cause, "Please report it.")
        return Outcome(turn.item, item_outcomes.unstarted(turn.item.request, turn.run_id, failure))

    def _carry_out(self, turn: _Turn) -> Outcome | _Turn:
        repo, item = self._repo, turn.item
        with store.connect(repo) as db:
            turn.run_id = backlog_runs.run_of(db, item.key)
            folder = Folder(repo, turn.run_id)
            if folder.exists() and folder.is_live():
                return self._later(turn)
            if last := item_outcomes.earlier(repo, item, turn.run_id):
                meanwhile = (folder.path / "state.json").stat().st_mtime > self._began
                if last.fate == "applied" and meanwhile:  # too late to be in the starting point
                    last = msgspec.structs.replace(last, fate="open")
                failed = last.result.status == "failed" and last.fate != "discarded"
                if last.is_final(self._options.pr) or (failed and meanwhile):
                    return last
                if last.fate == "discarded" or not (last.result.resumable or last.has_work):
                    turn.run_id = backlog_runs.assign(db, item.key, runs.new_id())
        begun = Folder(repo, turn.run_id).exists()
        blockers = [] if begun else [Blocker.of(repo, run_id) for run_id in turn.blockers]
        point, stack = stacked(repo, self._point, blockers)
        if not (turn.consulted or begun):
            expected = turn.decision.route
            self._consult(turn)
            if (expected, turn.decision.route) == ("quick", "full"):
                return turn
        result = carry_out(
            repo,
            item.request,
            self._options,
            run_id=turn.run_id,
            point=point,
            base=self._base,
            limits=self._limits,
            stop=self._stop,
            on_event=lambda event: self._watcher.working(item, event),
            decision=turn.decision,
            stack=stack,
        )
        if last and last.has_work:
            return msgspec.structs.replace(last, result=result)
        return Outcome(item, result)

    def _consult(self, turn: _Turn) -> None:
        self._watcher.working(turn.item, Event(kind="activity", stage="intake"))
        process_dir = Folder(self._repo, turn.run_id).process_dir
        force = self._options.force
        turn.decision = decide(
            self._repo, turn.item.request, self._settings, force, process_dir=process_dir
        )
        turn.consulted = True
        self._limits.charge(turn.decision.cost_usd)

    def _wait_for_room(self) -> None:
        """No run begins while its first call could not."""
        with Ticket(self._limits, self._stop) as ticket:
            ticket.admit()

    def _later(self, turn: _Turn) -> _Turn:
        if turn.busy:
            self._stop.wait(_LOOK_AGAIN)
        turn.busy = True
        return turn
