"""One live line for each stage at work, under the lines of those that have finished."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from sizeup.cli.progress import PASSING, Lines, about, name
from sizeup.cli.terminal import Piece
from sizeup.pipeline.controls import Event
from sizeup.text import duration, one_line, printable


class LiveLines(Lines):
    def __init__(self) -> None:
        self._working: dict[tuple[str, str], tuple[float, str]] = {}
        self._hint = self._typed = ""
        self.live = Live(
            console=Console(stderr=True, highlight=False),
            get_renderable=self._render,
            refresh_per_second=8,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def show(self, event: Event) -> None:
        key = (event.stage, event.label)
        if event.kind != "note":
            for passing in {(stage, "") for stage in PASSING} - {key}:
                self._working.pop(passing, None)
        if event.kind in ("started", "activity"):
            began, _ = self._working.get(key, (time.monotonic(), ""))
            self._working[key] = (began, about(event))
        else:
            self._working.pop(key, None)
        if event.kind != "started":
            super().show(event)

    def print(self, *pieces: Piece) -> None:
        styled = ((piece, "") if isinstance(piece, str) else piece for piece in pieces)
        line = Text.assemble(*((printable(text), style) for text, style in styled))
        self.live.console.print(line, soft_wrap=True)

    def hint(self, text: str) -> None:
        self._hint = text

    def typing(self, line: str) -> None:
        self._typed = line

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._working.clear()
        self.live.stop()
        try:
            yield
        finally:
            self.live.start()

    def _render(self) -> Group:
        lines = [
            Text.assemble(
                (name(stage), "cyan"),
                (f"{duration(time.monotonic() - began)}  ", "dim"),
                one_line(text),
                no_wrap=True,
                overflow="ellipsis",
            )
            for (stage, _), (began, text) in list(self._working.items())
        ]
        if self._typed:
            lines.append(Text(f"> {printable(self._typed)}"))
        elif self._hint:
            lines.append(Text(name("") + self._hint, "dim"))
        return Group(*lines)
