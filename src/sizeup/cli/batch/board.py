"""A batch's progress: a line for each request that ends, above a live table on a terminal."""

import threading
import time
from collections.abc import Callable

from rich.console import Group
from rich.table import Table
from rich.text import Text

from sizeup.batch.backlog import Item
from sizeup.batch.item_outcomes import Outcome
from sizeup.cli import terminal
from sizeup.cli.batch import report
from sizeup.cli.live import LiveLines
from sizeup.cli.progress import about, name
from sizeup.cli.terminal import Piece
from sizeup.pipeline.controls import Event
from sizeup.text import duration, money


class Board:
    def __init__(self, total: int, as_json: bool) -> None:
        self.total = total
        self.outcomes: list[Outcome] = []
        self.spent = 0.0
        self.at_work: dict[str, tuple[Item, float, Event]] = {}  # since when, and at what
        self._as_json = as_json
        self._began = time.monotonic()
        self._said: set[str] = set()
        self._lock = threading.RLock()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def note(self, text: str) -> None:
        with self._lock:
            self.print((name("note"), "yellow"), text)

    def working(self, item: Item, event: Event) -> None:
        with self._lock:
            if event.kind == "note" and event.text not in self._said:
                self._said.add(event.text)  # most are the same for every run
                self.note(f"{item.source}: {event.text}")
            elif event.kind == "finished":
                self.spent += event.cost_usd or 0
            elif event.kind in ("started", "activity"):
                since = self.at_work[item.key][1] if item.key in self.at_work else time.monotonic()
                self.at_work[item.key] = item, since, event

    def idle(self, item: Item) -> None:
        with self._lock:
            self.at_work.pop(item.key, None)

    def finished(self, outcome: Outcome) -> None:
        with self._lock:
            self.idle(outcome.item)
            self.outcomes.append(outcome)
            if outcome.worker and not outcome.skipped:
                self.spent += outcome.result.cost_usd or 0
            if outcome.started and not outcome.skipped:
                done = f"{len(self.outcomes):>{len(str(self.total))}}/{self.total}  "
                self.print(report.status(outcome), (done, "dim"), outcome.result.title)
                for line in outcome.result.learned:
                    self.print((name("learned"), "dim"), line)
            if self._as_json:
                terminal.out_json(report.as_data(outcome))

    def print(self, *pieces: Piece) -> None:
        terminal.note(*pieces)


class _Lines(LiveLines):
    def __init__(self, render: Callable[[], Group]) -> None:
        self._table = render
        super().__init__()

    def _render(self) -> Group:
        return self._table()


class LiveBoard(Board):
    def __init__(self, total: int, as_json: bool) -> None:
        super().__init__(total, as_json)
        self._lines = _Lines(self._render)
        self.live = self._lines.live

    def print(self, *pieces: Piece) -> None:
        self._lines.print(*pieces)

    def _render(self) -> Group:
        table = Table.grid(padding=(0, 2, 0, 0), expand=True)
        for ratio in (None, None, 3, 2):
            table.add_column(no_wrap=True, overflow="ellipsis", ratio=ratio)
        at_work = list(self.at_work.values())
        for item, since, event in at_work:
            table.add_row(
                Text(name(event.stage).rstrip().ljust(7), "cyan"),
                Text(duration(time.monotonic() - since), "dim"),
                Text(item.request.title),
                Text(about(event), "dim"),
            )
        waiting = self.total - len(self.outcomes) - len(at_work)
        facts = [f"{len(self.outcomes)}/{self.total} ended", f"{len(at_work)} at work"]
        facts += [f"{waiting} waiting", duration(self.seconds)]
        facts += [money(self.spent)] if self.spent else []
        return Group(table, Text(", ".join(facts), "bold"))
