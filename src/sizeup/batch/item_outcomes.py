"""What becomes of a backlog's requests: which are done, and which may start now."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Protocol

import msgspec

from sizeup.batch import last_batch
from sizeup.batch.backlog import Item
from sizeup.errors import Paused, SizeupError
from sizeup.github import delivery, receipts
from sizeup.history import backlog_runs, runs, store
from sizeup.pipeline.controls import Event
from sizeup.pipeline.lines import Fates
from sizeup.pipeline.result import RunResult
from sizeup.pipeline.run_folder import Folder
from sizeup.records import Fate
from sizeup.request import Request
from sizeup.workspace.git import Repo


class Outcome(msgspec.Struct, frozen=True):
    item: Item
    result: RunResult
    skipped: bool = False  # an earlier batch, or one beside this, did the work
    worker: str | None = None
    fate: Fate = "open"
    waits_for: str | None = None  # the source of the blocker that kept it from starting

    @property
    def started(self) -> bool:
        return bool(self.result.dir)

    @property
    def succeeded(self) -> bool:
        """To apply a run is to accept it, whatever its status."""
        return self.fate == "applied" or (self.fate != "discarded" and not self.result.exit_code)

    @property
    def has_work(self) -> bool:
        """Whether it is finished, so that another run would pay for the same again."""
        return self.succeeded or (self.fate != "discarded" and self.result.status == "unverified")

    def is_final(self, pr: bool) -> bool:
        """Whether a batch, with or without --pr, has nothing to add to it."""
        lacks_pr = pr and receipts.is_due(self.result) and not self.result.pull_request
        return self.has_work and not lacks_pr


class Watcher(Protocol):
    """Called from any thread."""

    def note(self, text: str) -> None: ...

    def working(self, item: Item, event: Event) -> None: ...

    def idle(self, item: Item) -> None:
        """The request has gone back to wait for its turn."""

    def finished(self, outcome: Outcome) -> None: ...


class Schedule:
    """Hands out each request once its blockers have succeeded, and reports every outcome."""

    def __init__(self, items: Sequence[Item], watcher: Watcher) -> None:
        self._items = {item.key: item for item in items}
        self._watcher = watcher
        self._sorter = TopologicalSorter({item.key: item.after for item in items})
        self._sorter.prepare()
        self._given: set[str] = set()
        self._ended: dict[str, Outcome] = {}
        self._obstacles: dict[str, Outcome] = {}  # what keeps others from building on a request
        self._places: dict[str, int] = {}  # blockers come first

    def ready(self) -> Iterator[Item]:
        """The requests that may start now. Those that never can are reported as waiting."""
        while keys := self._sorter.get_ready():
            for item in (self._items[key] for key in keys):
                found = (self._obstacles[key] for key in item.after if key in self._obstacles)
                if obstacle := next(found, None):
                    self._obstacles[item.key] = obstacle
                self._given.add(item.key)
                if item.key in self._ended:
                    self._release(item.key)
                elif obstacle:
                    self.end(_waiting(item, obstacle))
                else:
                    yield item

    def end(self, outcome: Outcome) -> None:
        self._ended[outcome.item.key] = outcome
        self._watcher.finished(outcome)
        if outcome.item.key in self._given:
            self._release(outcome.item.key)

    def blockers(self, item: Item) -> list[Outcome]:
        """The runs with commits that `item` is built on, directly or not, in the order of work."""
        found, left = set(), list(item.after)
        while left:
            if (key := left.pop()) not in found:
                found.add(key)
                left += self._items[key].after
        ordered = (self._ended[key] for key in sorted(found, key=self._places.__getitem__))
        return [one for one in ordered if one.result.commits]

    def _release(self, key: str) -> None:
        outcome = self._ended[key]
        self._places[key] = len(self._places)
        if not (outcome.succeeded and outcome.started):
            self._obstacles.setdefault(key, outcome)
        self._sorter.done(key)


def _waiting(item: Item, blocker: Outcome) -> Outcome:
    result, remedy = blocker.result, ""
    if blocker.succeeded:
        why = "has a pull request, but no run in this clone"
        remedy = "Merge and pull that, then mark the task as closed in the list."
    elif result.status == "unverified":
        why, remedy = "is unverified", f"If it is right, `sizeup apply {result.id}` accepts it."
    else:
        why = "failed" if result.status == "failed" else "has not finished"
    told = msgspec.structs.replace(
        delivery.without_run(item.request, ""),
        status="paused",
        message=f"Waiting for {blocker.item.source}, which {why}.",
        remedy=remedy,
    )
    return Outcome(item, told, waits_for=blocker.item.source)


def concluded(repo: Repo, run_id: str | None) -> RunResult | None:
    """The result of a run, unless it never began, is going or was killed."""
    if run_id and (folder := Folder(repo, run_id)).exists() and folder.load().concluded:
        return delivery.look_up(repo, run_id)
    return None


def earlier(
    repo: Repo, item: Item, run_id: str | None, fates: Fates | None = None
) -> Outcome | None:
    """What an earlier batch made of a request, and what the user has done with it since."""
    if not (run_id and (folder := Folder(repo, run_id)).exists()):
        return None
    state = folder.load()
    if not (state.concluded or state.fate):
        return None
    fate = (fates or Fates(repo)).of(state)
    return Outcome(item, delivery.look_up(repo, run_id), skipped=True, fate=fate)


def unstarted(request: Request, run_id: str, error: SizeupError) -> RunResult:
    """The result for a request that `error` kept from running."""
    pause = error if isinstance(error, Paused) else None
    return msgspec.structs.replace(
        delivery.without_run(request, run_id),
        status="paused" if pause else "failed",
        message=error.cause,
        remedy=error.remedy,
        paused_for=pause.why if pause else None,
        retry_after=pause.retry_after if pause else None,
    )


def exit_code(outcomes: Iterable[Outcome]) -> int:
    """An interruption outranks a failure, a failure a pause, and a pause unverified work."""
    ended = list(outcomes)
    codes = {one.result.exit_code for one in ended if not (one.succeeded or one.waits_for)}
    if not codes and any(one.waits_for for one in ended):
        return Paused.exit_code
    return 130 if 130 in codes else min(codes, default=0)


def unfinished(
    repo: Repo, items: Sequence[Item], schedule: Schedule, *, again: bool, pr: bool
) -> dict[Item, str]:
    """The requests that need work, each with its run. The others end in `schedule`."""
    last_batch.remember(repo, [item.key for item in items])
    with store.connect(repo) as db, store.transaction(db):
        if again:
            for item in items:
                backlog_runs.assign(db, item.key, runs.new_id())
        claimed = {item: backlog_runs.run_of(db, item.key) for item in items}
    left, fates = {}, Fates(repo)
    for item, run_id in claimed.items():
        if (last := _readable(repo, item, run_id, fates)) and last.is_final(pr):
            schedule.end(last)
        else:
            left[item] = run_id
    unbegun = [item for item in left if pr and not Folder(repo, left[item]).exists()]
    offered = delivery.check(repo, [item.request for item in unbegun]) if unbegun else {}
    for item in unbegun:
        if url := offered.get(item.request):
            result = delivery.without_run(item.request, left.pop(item), url)
            schedule.end(Outcome(item, result, skipped=True))
    return left


class Redo:
    """A backlog's --again, from its start to its end. Meanwhile --again goes on with it."""

    def __init__(self, repo: Repo, items: Sequence[Item]) -> None:
        name = hashlib.sha256("".join(sorted(item.key for item in items)).encode()).hexdigest()
        self._mark = Path(repo.state("backlog", f"again-{name[:32]}"))

    def is_open(self) -> bool:
        return self._mark.exists()

    def open(self) -> None:
        self._mark.parent.mkdir(parents=True, exist_ok=True)
        self._mark.touch()

    def close_after(self, ended: Sequence[Outcome]) -> None:
        """A failure or a question may last for good, so neither keeps it open."""
        if all(one.result.paused_for in (None, "question") for one in ended):
            self._mark.unlink(missing_ok=True)


def done_before(repo: Repo, items: Sequence[Item]) -> dict[str, Outcome]:
    """The requests that a batch would skip, by key. Nothing is claimed."""
    fates = Fates(repo)
    with suppress(store.StoreError), store.connect(repo, timeout=2) as db:
        found = (_readable(repo, one, backlog_runs.known_run(db, one.key), fates) for one in items)
        return {last.item.key: last for last in found if last and last.has_work}
    return {}


def _readable(repo: Repo, item: Item, run_id: str | None, fates: Fates) -> Outcome | None:
    try:
        return earlier(repo, item, run_id, fates)
    except SizeupError:
        return None  # a damaged run fails its own request, when its turn comes
