"""Connects a run to the terminal: progress, typed corrections, notifications and Ctrl-C."""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from sizeup.cli import keyboard, progress, terminal
from sizeup.pipeline.controls import Controls, Correct, Event

LONG_SECONDS = 15  # After this the user may have looked away, so the terminal rings.

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_CORRECT = "type a line to correct the agent"
_CORRECT_OR_FULL = f"{_CORRECT}, or press f to switch to full"


@contextmanager
def watching(*, offer_full: bool) -> Iterator[Controls]:
    with interruptible(), _display() as display, ExitStack() as typing:
        watcher = _Watcher(display, typing, offer_full)
        yield Controls(
            on_event=watcher.on_event,
            ask=watcher.ask if terminal.interactive() else None,
            on_start=watcher.on_start,
            lend_terminal=watcher.lend_terminal,
            go_full=watcher.go_full,
        )
    watcher.ring_if_long("The run has stopped.")


class _Watcher:
    def __init__(self, display: progress.Lines, typing: ExitStack, offer_full: bool) -> None:
        self._display, self._typing, self._may_offer_full = display, typing, offer_full
        self._correct: Correct | None = None
        self._is_listening = self._offers_full = False
        self._line = ""
        self._last_attended = time.monotonic()
        self.go_full = threading.Event()

    def on_event(self, event: Event) -> None:
        self._display.show(event)
        if event.kind == "decided" and self._is_listening:
            self._offers_full = self._may_offer_full and event.stage == "quick"
            self._display.hint(_CORRECT_OR_FULL if self._offers_full else _CORRECT)
        elif event.kind == "started" and event.stage in ("plan", "review") and self._offers_full:
            self._offers_full = False
            self._display.hint(_CORRECT)
        elif event.kind == "started" and event.stage == "learn":
            self._typing.close()  # The work is over, so what is typed now is for the shell.
            self._display.hint("")

    def on_start(self, correct: Correct) -> None:
        self._correct = correct
        self._listen()

    def ask(self, question: str) -> str:
        self.ring_if_long("The run needs your answer.")
        with self._without_terminal():
            return terminal.ask(question)

    @contextmanager
    def lend_terminal(self) -> Iterator[None]:
        """For the user's own program, to which Ctrl-C then belongs."""
        # Unlike "ignore", a handler is not inherited.
        before = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            with self._without_terminal():
                yield
        finally:
            signal.signal(signal.SIGINT, before)

    def ring_if_long(self, text: str) -> None:
        if time.monotonic() - self._last_attended >= LONG_SECONDS:
            terminal.ring(text)

    @contextmanager
    def _without_terminal(self) -> Iterator[None]:
        self._typing.close()
        self._is_listening = False
        with self._display.paused():
            yield
        self._last_attended = time.monotonic()
        self._listen()

    def _listen(self) -> None:
        if self._correct and not self._is_listening and keyboard.is_ours():
            self._is_listening = True
            self._typing.callback(self._tell_of_unsent_line)
            self._typing.enter_context(keyboard.listening(self._show, self._send, self._press))

    def _show(self, line: str) -> None:
        self._line = line
        self._display.typing(line)

    def _send(self, line: str) -> None:
        if self._correct and self._correct(line):
            self._display.print((progress.name("you"), "bold"), line)
        else:
            self._tell_not_sent(line)

    def _press(self, key: str) -> bool:
        if taken := self._offers_full and key.lower() == "f":
            self.go_full.set()
        return taken

    def _tell_of_unsent_line(self) -> None:
        line, self._line = self._line, ""
        self._display.typing("")
        if line:
            self._tell_not_sent(line)

    def _tell_not_sent(self, line: str) -> None:
        text = f"This was not sent, so give it to `sizeup revise` if you still want it: {line}"
        self._display.show(Event(kind="note", text=text))


@contextmanager
def interruptible() -> Iterator[None]:
    """The first signal interrupts the work. Later ones cannot interrupt the saving of it."""

    def interrupt(*_: object) -> None:
        for number in _ENDINGS:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    before = {number: signal.getsignal(number) for number in _ENDINGS}
    for number, handler in before.items():
        if number != signal.SIGHUP or handler != signal.SIG_IGN:  # nohup is the user's word
            signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number, handler in before.items():
            if signal.getsignal(number) is interrupt:
                signal.signal(number, handler)


@contextmanager
def _display() -> Iterator[progress.Lines]:
    if not terminal.coloured(sys.stderr):
        yield progress.Lines()
        return
    from sizeup.cli.live import LiveLines

    display = LiveLines()
    with display.live:
        yield display
