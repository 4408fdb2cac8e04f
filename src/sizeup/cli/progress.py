"""A run's progress on stderr: plain lines in a pipe, and live ones on a terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sizeup.cli import terminal
from sizeup.cli.terminal import Piece
from sizeup.text import duration, money, one_line

if TYPE_CHECKING:
    from sizeup.pipeline.controls import Event

NAME_WIDTH = 9
PASSING = ("intake", "set-up")  # These never say that they have finished; what comes next does.


def name(stage: str) -> str:
    return stage.removeprefix("compound_").ljust(NAME_WIDTH)


def note(text: str) -> None:
    terminal.note((name("note"), "yellow"), text)


def about(event: Event, limit: int = 60) -> str:
    return one_line(": ".join(filter(None, (event.label, event.text))), limit)


class Lines:
    """Prints what has happened, a line each."""

    _typed_width = 0

    def show(self, event: Event) -> None:
        match event.kind:
            case "decided":
                self.print((name(event.stage), "bold"), event.text)
            case "note":
                self.print((name("note"), "yellow"), event.text)
            case "planned":
                for number, line in enumerate(event.text.splitlines()):
                    self.print((name("" if number else "steps"), "bold"), line)
            case "started":
                self.print((name(event.stage), "dim"), about(event) or "started")
            case "activity" if event.stage not in PASSING:
                self.print(name(""), (f"  {about(event, 100)}", "dim"))
            case "finished":
                cost = f"  {money(event.cost_usd)}" if event.cost_usd is not None else ""
                self.print(
                    (name(event.stage), "green" if event.ok else "red"),
                    f"{'ok' if event.ok else 'stopped' if event.stopped else 'failed'}  ",
                    (f"{duration(event.seconds)}{cost}  ", "dim"),
                    about(event),
                )

    def print(self, *pieces: Piece) -> None:
        terminal.note(*pieces)

    def hint(self, text: str) -> None:
        if text:
            self.print(name(""), (text, "dim"))

    def typing(self, line: str) -> None:
        """Shows the line that the user is typing, over what it showed of that before."""
        text = f"> {line}" if line else ""
        if self._typed_width or text:
            sys.stderr.write(f"\r{'':{self._typed_width}}\r{text}")
            sys.stderr.flush()
        self._typed_width = len(text)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leaves the terminal to a question, or to another program."""
        yield
