"""Everything that reaches the terminal: results on stdout, progress on stderr.

Text is made printable here, so an issue or an agent cannot send escape sequences.
"""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

from sizeup.errors import SizeupError, UsageError
from sizeup.records import to_data
from sizeup.text import printable

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}

Piece = str | tuple[str, str]  # text, or text and a style


def out(*pieces: Piece) -> None:
    _write(sys.stdout, pieces)


def note(*pieces: Piece) -> None:
    _write(sys.stderr, pieces)


def error(failure: SizeupError) -> None:
    note(("error: ", "red"), failure.cause)
    if failure.remedy:
        note(("  fix: ", "cyan"), failure.remedy)


def out_json(value: object) -> None:
    """One line of JSON."""
    import json

    _send(sys.stdout, json.dumps(to_data(value)), flush=True)


def table(rows: Sequence[Sequence[Piece]], indent: str = "") -> None:
    """Prints rows with their columns aligned."""
    widths = [max(len(_plain(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        pieces: list[Piece] = [indent]
        for cell, width in zip(row[:-1], widths, strict=False):
            pieces += [cell, " " * (width + 2 - len(_plain(cell)))]
        out(*pieces, row[-1])


def interactive() -> bool:
    """Whether a person can see a question and answer it."""
    return sys.stdin.isatty() and sys.stderr.isatty()


def ask(question: str) -> str:
    import termios

    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed before it is no answer to it.
    note((question, "bold"))
    while True:
        print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            raise KeyboardInterrupt  # Ctrl-D
        if line.strip():
            return line.strip()


def ring(text: str) -> None:
    """A desktop notification where the terminal has them (OSC 9), and the bell everywhere."""
    if sys.stderr.isatty():
        notice = f"\x1b]9;sizeup: {printable(text)}\x07" if coloured(sys.stderr) else ""
        with suppress(OSError):
            print(f"{notice}\a", end="", file=sys.stderr, flush=True)


def coloured(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _plain(piece: Piece) -> str:
    return printable(piece if isinstance(piece, str) else piece[0])


def _write(stream: TextIO, pieces: Sequence[Piece]) -> None:
    colour = coloured(stream)
    line = "".join(
        f"\x1b[{_STYLES[piece[1]]}m{_plain(piece)}\x1b[0m"
        if colour and isinstance(piece, tuple)
        else _plain(piece)
        for piece in pieces
    )
    encoding = stream.encoding or "utf-8"
    _send(stream, line.encode(encoding, "replace").decode(encoding))


def _send(stream: TextIO, line: str, *, flush: bool = False) -> None:
    try:
        print(line, file=stream, flush=flush)
    except BrokenPipeError:
        # The reader has gone. The work and its exit code do not depend on one.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def save(path: str, page: str) -> None:
    try:
        with open(path, "w", encoding="utf-8") as file:
            file.write(page)
    except OSError as error:
        remedy = "Name a file in a folder that exists, is writable and has room."
        raise UsageError(f"Cannot write {path!r}: {error.strerror}.", remedy) from error
    note("Wrote ", (os.path.abspath(path), "cyan"))
