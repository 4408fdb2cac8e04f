"""Reads the lines that the user types while a run is going."""

import codecs
import fcntl
import os
import re
import select
import sys
import termios
import threading
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sizeup.cli import terminal

_KEY_PAUSE = 1.5  # seconds after which a lone letter is a key press, and not the start of a line
_ESCAPE_SEQUENCE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|O.|.)?"  # arrow keys and the like


def is_ours() -> bool:
    """Whether typing is meant for us: not in the background, and with no command typed ahead."""
    if not terminal.interactive():
        return False
    waiting = fcntl.ioctl(sys.stdin, termios.FIONREAD, bytes(4))
    if int.from_bytes(waiting, sys.byteorder) > len("\n"):
        return False
    return _in_foreground()


def _in_foreground() -> bool:
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return True  # It is not our controlling terminal, so job control cannot stop us.


def edited(line: str, typed: str) -> tuple[list[str], str]:
    """The lines that `typed` finishes, and the line that is then being written."""
    finished = []
    for key in re.sub(_ESCAPE_SEQUENCE, "", typed):
        if key in "\r\n":
            finished += [line.strip()] if line.strip() else []
            line = ""
        elif key in "\x7f\b":
            line = line[:-1]
        elif key == "\x15":  # Ctrl-U
            line = ""
        elif key == "\x17":  # Ctrl-W
            line = re.sub(r"\S*\s*$", "", line, count=1)
        elif key.isprintable() or key.isspace():
            line += key
    return finished, line


@contextmanager
def listening(
    show: Callable[[str], None], on_line: Callable[[str], None], on_key: Callable[[str], bool]
) -> Iterator[None]:
    """`show` draws the unfinished line. `on_key` is offered a lone letter, and may take it."""
    keyboard = sys.stdin.fileno()
    over, end = os.pipe()

    def listen() -> None:
        line, decoder = "", codecs.getincrementaldecoder("utf-8")("replace")
        while True:
            ready = select.select([keyboard, over], [], [], _KEY_PAUSE if line else None)[0]
            if over in ready:
                return
            if not ready or not _in_foreground():  # To read in the background would stop the run.
                if len(line) == 1 and on_key(line):
                    show(line := "")
                select.select([over], [], [], 0.2 if ready else 0)
                continue
            typed = b""
            with suppress(OSError):  # as when the terminal is closed
                typed = os.read(keyboard, 65536)
            if not typed:
                return
            finished, line = edited(line, decoder.decode(typed))
            show(line)
            text = "\n".join(finished)  # Lines that were pasted together are one correction.
            if text and not (len(text) == 1 and on_key(text)):
                on_line(text)

    mode = termios.tcgetattr(keyboard)
    tty.setcbreak(keyboard, termios.TCSANOW)
    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    try:
        yield
    finally:
        os.close(end)
        listener.join()
        os.close(over)
        if _in_foreground():
            with suppress(termios.error):  # The terminal may have been closed.
                termios.tcsetattr(keyboard, termios.TCSANOW, mode)
