"""Takes in a program's output with bounded memory and disk."""

import os
from collections.abc import Callable
from contextlib import suppress

MAX_BYTES = 1 << 30
MAX_LINES = 2_000_000  # counted only where each line costs a callback
MAX_LINE = 16 << 20  # an agent's event can carry a whole picture
MAX_LOG = 16 << 20
TAIL = 256 << 10


class Stop(Exception):
    """Raised by a callback to end the program, whose later lines are not wanted."""


class Lines:
    """Cuts chunks at line ends, for the callbacks. A line over the limit loses its end."""

    def __init__(
        self, on_line: Callable[[str], object] | None, on_text: Callable[[str], object] | None
    ) -> None:
        self.count = 0  # of the lines given to `on_line`
        self.stopped = False
        self._on_line = on_line
        self._on_text = on_text
        self._partial = bytearray()

    def add(self, chunk: bytes) -> None:
        first, line_end, later = chunk.partition(b"\n")
        self._partial += first[: MAX_LINE - len(self._partial)]
        if line_end:
            cut = later.rfind(b"\n") + 1
            block, self._partial = self._partial + line_end + later[:cut], bytearray(later[cut:])
            self._deliver(block)

    def finish(self) -> None:
        if self._partial:
            self._deliver(self._partial + b"\n")

    def _deliver(self, block: bytearray) -> None:
        if self.stopped or self.count > MAX_LINES:
            return
        text = block.decode(errors="replace")
        if "\r" in text:  # This test is far quicker than a replacement that finds nothing.
            text = text.replace("\r\n", "\n")
        try:
            if self._on_text:
                self._on_text(text)
            if self._on_line:
                for line in text[:-1].split("\n"):
                    self.count += 1
                    self._on_line(line)
        except Stop:
            self.stopped = True


class Tail:
    """The last bytes of a stream."""

    def __init__(self) -> None:
        self._kept = bytearray()

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        del self._kept[:-TAIL]

    def __bytes__(self) -> bytes:
        return bytes(self._kept)


class Log:
    """Appends the start and the end of a stream to a file. A full disk only shortens it."""

    def __init__(self, path: str) -> None:
        self._room = MAX_LOG
        self._rest = Tail()
        self._fd: int | None = None
        with suppress(OSError):
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            self._fd = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

    def add(self, chunk: bytes) -> None:
        if self._room > 0:
            self._write(chunk)
        else:
            self._rest.add(chunk)
        self._room -= len(chunk)

    def close(self) -> None:
        if rest := bytes(self._rest):
            self._write(b"\n[The log is full. The end of the output follows.]\n" + rest)
        if self._fd is not None:
            os.close(self._fd)

    def _write(self, data: bytes) -> None:
        if self._fd is not None:
            with suppress(OSError):
                os.write(self._fd, data)
