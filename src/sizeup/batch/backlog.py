"""A backlog's requests: how each is known again the next time, and the order of the work."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, TypeVar

import msgspec
from msgspec.structs import replace

from sizeup.config import Settings
from sizeup.errors import UsageError
from sizeup.records import Route
from sizeup.request import Request, key_of
from sizeup.routing.decide import ChoiceNeeded, Sizer, decide
from sizeup.routing.decision import Decision
from sizeup.text import count, one_line, some
from sizeup.workspace.git import Repo

if TYPE_CHECKING:
    from sizeup.batch.limits import Limits

MAX_REQUESTS = 50_000
_NAMED = 10
_NOT_STARTED = "Nothing was started."

T = TypeVar("T")


class LeftOut(Enum):
    """Why a row is no request: its noun, and what follows the noun in a message."""

    CLOSED = "closed row", ""
    TOTAL = "total", ""
    REPEAT = "repeat", ""
    EPIC = "epic", ""
    PARENT = "parent", " of open subtasks"
    DEFERRED = "row", " on hold (deferred, blocked, claimed, in review or a draft)"
    NOT_WORK = "record", " of another kind than a task"
    WAITING = "task", " waiting for a row that is left out"
    NO_CHECKBOX = "item", " without a checkbox"
    OUTSIDE_TASKS = "open item", " under no task's heading"
    PROSE = "paragraph", " of prose"
    TABLE = "table", ""


class Task(msgspec.Struct, frozen=True):
    """One row, as its list gives it."""

    source: str  # "line 12", "issue 34" or "task US-2"
    request: Request | LeftOut
    id: str = ""
    after: tuple[str, ...] = ()  # the ids of its blockers
    parent: str = ""
    blocked: bool = False  # its status says so, which a blocker in the list may explain
    parts: tuple[str, ...] = ()  # further ids: its other names, and the subtasks in its request


class Item(msgspec.Struct, frozen=True):
    source: str
    request: Request
    key: str
    number: int = 0  # its place in the list
    after: tuple[str, ...] = ()  # the keys of the open requests that it is built on


class Backlog(msgspec.Struct, frozen=True):
    items: tuple[Item, ...]
    notes: tuple[str, ...]


Sized = tuple[Item, Decision]


def collect(found: Iterable[Task], notes: Sequence[str] = ()) -> Backlog:
    """The backlog of these rows, each request once. Raises if their dependencies cannot hold."""
    tasks = _told_apart(found)
    blockers = _Links(tasks).resolve()
    left_out: dict[LeftOut, list[str]] = {why: [] for why in LeftOut}
    keys = {n: key_of(t.request) for n, t in enumerate(tasks) if isinstance(t.request, Request)}
    items: dict[str, Item] = {}
    for number, task in enumerate(tasks):
        if isinstance(request := task.request, LeftOut):
            left_out[request].append(task.source)
            continue
        key, after = keys[number], [keys[one] for one in blockers.get(number, ())]
        if first := items.get(key):
            left_out[LeftOut.REPEAT].append(f"{task.source} repeats {first.source}")
            request = first.request._replace(trusted=first.request.trusted and request.trusted)
        first = first or Item(task.source, request, key, number)
        after = [one for one in dict.fromkeys((*first.after, *after)) if one != key]
        items[key] = replace(first, request=request, after=tuple(after))
    for key in _sorted({key: item.after for key, item in items.items()}, lambda k: items[k].source):
        # It runs the code that a stranger's text led to.
        if not all(items[one].request.trusted for one in items[key].after):
            items[key] = replace(items[key], request=items[key].request._replace(trusted=False))
    said = (
        f"Left out {count(len(rows), why.value[0])}{why.value[1]}: {some(rows, _NAMED)}."
        for why, rows in left_out.items()
        if rows
    )
    return Backlog(tuple(items.values()), (*notes, *said))


def labelled(repo: Repo, label: str) -> Backlog:
    from sizeup.github import issues  # It loads an HTTP client, which a file does not need.

    return collect(Task(f"issue {one.number}", one.request) for one in issues.labelled(repo, label))


def _told_apart(found: Iterable[Task]) -> list[Task]:
    """The rows, with different requests wherever they ask for different work.

    Rows with different words under one link are parts of that issue. Steps with the same words at
    different places in a chain of dependencies are different steps.
    """
    tasks = []
    wordings: defaultdict[str, set[str]] = defaultdict(set)
    steps: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)
    wanted = 0
    for task in found:
        tasks.append(task)
        if isinstance(request := task.request, Request):
            key, words = key_of(request), key_of(request._replace(url=None))
            wanted += words not in wordings[key]
            wordings[key].add(words)
            steps[words].add((task.parent, *task.after))
        if wanted > MAX_REQUESTS:
            raise UsageError(
                f"The backlog is over the limit of {MAX_REQUESTS:,} requests.", "Split it."
            )
    for number, task in enumerate(tasks):
        if isinstance(request := task.request, Request):
            more = [f"Part of {request.url}"] if len(wordings[key_of(request)]) > 1 else []
            if task.id and len(steps[key_of(request._replace(url=None))]) > 1:
                more.append(f"Task {task.id}")
            if more:
                text = "\n\n".join([request.text, *more])
                tasks[number] = replace(task, request=request._replace(text=text, url=None))
    return tasks


class _Links:
    """The dependencies between rows, which are known here by their places in `tasks`.

    A subtask waits for its parents' blockers too, and to wait for a parent is to wait for its
    subtasks. A closed blocker counts as being in the code already.
    """

    def __init__(self, tasks: list[Task]) -> None:
        self._tasks = tasks
        self._ids: defaultdict[str, list[int]] = defaultdict(list)
        for number, task in enumerate(tasks):
            for name in filter(None, dict.fromkeys((task.id, *task.parts))):
                self._ids[name.casefold()].append(number)
        self._parent: dict[int, int] = {}
        self._children: defaultdict[int, list[int]] = defaultdict(list)
        for number, task in enumerate(tasks):
            if found := [n for n in self._ids.get(task.parent.casefold(), ()) if n != number]:
                self._parent[number] = found[0]
                self._children[found[0]].append(number)

    def resolve(self) -> dict[int, list[int]]:
        """Returns the open blockers of each open row. Rows that cannot run are left out."""
        tasks, inherited, on_hold = self._tasks, dict[int, list[int]](), set()
        family = {child: [parent] for child, parent in self._parent.items()}
        for number in self._sorted({n: family.get(n, []) for n in range(len(tasks))}):
            parent, why = self._parent.get(number, -1), tasks[number].request
            if why is LeftOut.CLOSED:
                continue
            if why is LeftOut.DEFERRED or parent in on_hold:
                on_hold.add(number)
                self._leave_out(number, LeftOut.DEFERRED)
            elif why is not LeftOut.NOT_WORK:
                own = [self._row(number, name) for name in tasks[number].after]
                # A link between an epic and its own task says no more than that they are such.
                own = [one for one in own if one != parent and self._parent.get(one) != number]
                inherited[number] = [n for n in (*inherited.get(parent, ()), *own) if n != number]
        graph = {n: [*after, *self._children.get(n, ())] for n, after in inherited.items()}
        stands_for: dict[int, list[int] | None] = {}  # None: nothing can be built on the row
        blockers = {}
        for number in self._sorted(graph):
            task = tasks[number]
            if task.request is LeftOut.CLOSED:
                stands_for[number] = []
                continue
            if number not in inherited:
                stands_for[number] = None
                continue
            children = [stands_for[one] for one in self._children.get(number, ())]
            if task.request is LeftOut.EPIC or any(one != [] for one in children):
                self._leave_out(number, LeftOut.PARENT)
                stands_for[number] = _joined(children) if children else None
            elif (after := _joined([stands_for[one] for one in inherited[number]])) is None:
                self._leave_out(number, LeftOut.WAITING)
                stands_for[number] = None
            elif isinstance(task.request, LeftOut) or (task.blocked and not after):
                self._leave_out(number, LeftOut.DEFERRED)
                stands_for[number] = None
            else:
                stands_for[number], blockers[number] = [number], after
        return blockers

    def _leave_out(self, number: int, why: LeftOut) -> None:
        if isinstance(self._tasks[number].request, Request):
            self._tasks[number] = replace(self._tasks[number], request=why)

    def _row(self, asker: int, name: str) -> int:
        found = self._ids.get(name.casefold(), [])
        live = [n for n in found if self._tasks[n].request is not LeftOut.CLOSED]
        said = f"{self._tasks[asker].source}: It depends on {one_line(name)}"
        if not found:
            remedy = "Correct the id, or add that task, marked as closed if it is done."
            raise UsageError(f"{said}, which is not in the list.", f"{remedy} {_NOT_STARTED}")
        if len({self._tasks[n].request for n in live}) > 1:
            cause = f"{said}, and {len(live)} open rows have that id."
            raise UsageError(cause, f"Give each its own. {_NOT_STARTED}")
        return (live or found)[0]

    def _sorted(self, graph: dict[int, list[int]]) -> list[int]:
        return _sorted(graph, lambda number: self._tasks[number].source)


def _joined(groups: Sequence[list[int] | None]) -> list[int] | None:
    return None if None in groups else list({one: 0 for group in groups for one in group or ()})


def _sorted(graph: Mapping[T, Iterable[T]], name: Callable[[T], str]) -> list[T]:
    """The keys of `graph`, each after those that it lists."""
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        circle = [name(one) for one in reversed(error.args[1])]
        shown = circle if len(circle) <= _NAMED else [*circle[: _NAMED - 1], "...", circle[-1]]
        raise UsageError(
            f"These tasks wait for each other in a circle: {' -> '.join(shown)}.",
            f"Remove one of those dependencies. {_NOT_STARTED}",
        ) from None


def in_order(
    repo: Repo,
    settings: Settings,
    items: Sequence[Item],
    force: Route | None,
    progress: Callable[[str], None],
) -> list[Sized]:
    """Each request with its offline decision: the quick ones first, and else as they stand."""
    sized = []
    with Sizer(repo, settings._replace(offline=True), progress=progress) as sizer:
        for number, item in enumerate(items):
            if number and not number % 1000:
                progress(f"Sized {number:,} of {len(items):,} requests.")
            try:
                sized.append((item, sizer.decide(item.request, force)))
            except ChoiceNeeded as error:
                raise UsageError(f"{item.source}: {error.cause}", error.remedy) from error
    return _quick_first(sized)


def consulted(
    repo: Repo,
    settings: Settings,
    sized: list[Sized],
    force: Route | None,
    jobs: int,
    limits: "Limits",
) -> list[Sized]:
    """The same as the model decides them, for as long as the cost limit allows."""
    from concurrent.futures import ThreadPoolExecutor  # slow to load

    def consult(pair: Sized) -> Sized:
        if limits.halt:
            return pair
        decision = decide(repo, pair[0].request, settings, force)
        limits.charge(decision.cost_usd)
        return pair[0], decision

    with ThreadPoolExecutor(jobs) as pool:
        return _quick_first(pool.map(consult, sized))


def blockers_first(sized: Sequence[Sized]) -> list[Sized]:
    """The same requests in an order in which they can start."""
    items = {item.key: item for item, _ in sized}
    depth: dict[str, int] = {}
    for key in _sorted({key: item.after for key, item in items.items()}, str):
        depth[key] = max((depth[one] + 1 for one in items[key].after), default=0)
    return sorted(sized, key=lambda pair: depth[pair[0].key])


def _quick_first(sized: Iterable[Sized]) -> list[Sized]:
    return sorted(sized, key=lambda pair: pair[1].route != "quick")
