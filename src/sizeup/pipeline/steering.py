"""Lets the user steer a run that is going: both the run's side of that, and the user's."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from sizeup.errors import Paused
from sizeup.pipeline.controls import Controls, Event, Options
from sizeup.pipeline.inbox import Inbox
from sizeup.pipeline.requirements import Requirement
from sizeup.pipeline.run import Run
from sizeup.pipeline.run_folder import Folder
from sizeup.pipeline.state import State
from sizeup.request import Request

_POLL_SECONDS = 0.05


class Superseded(Exception):
    """The user has asked for something that makes the present stage pointless."""


def take_corrections(run: Run, inbox: Inbox) -> None:
    state = run.state
    for correction in inbox.read()[len(state.corrections) :]:
        state.corrections.append(correction)
        if state.requirements:
            state.requirements.append(Requirement(correction))


def paused_for_revision() -> Paused:
    return Paused("revised", "It was stopped so that a revision could go on from its work.")


@contextmanager
def until_user_steps_in(run: Run, inbox: Inbox) -> Iterator[None]:
    """Wraps a stage that only judges the work. News in the inbox ends it with Superseded."""
    controls = run.controls
    stop = _StopOnNews(controls.stop, inbox, len(run.state.corrections))
    run.controls = replace(controls, stop=stop)
    try:
        yield
    except Paused as pause:
        if pause.why != "interrupt" or controls.stop.is_set() or not stop.has_news():
            raise
        run.workspace.restore(run.state.work.snapshot)  # A check may have left files half written.
        raise Superseded from None
    finally:
        stop.inbox, run.controls = None, controls


class _StopOnNews(threading.Event):
    """Is set when the run's own stop event is, and also while there is news in the inbox."""

    def __init__(self, outer: threading.Event, inbox: Inbox, known: int) -> None:
        super().__init__()
        self._outer, self._known = outer, known
        self.inbox: Inbox | None = inbox

    def has_news(self) -> bool:
        inbox = self.inbox
        return bool(inbox and (inbox.is_asked_to_stop() or len(inbox.read()) > self._known))

    def is_set(self) -> bool:
        return self._outer.is_set() or self.has_news()

    def set(self) -> None:
        self._outer.set()

    def wait(self, timeout: float | None = None) -> bool:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while not self.is_set() and (left := deadline - time.monotonic()) > 0:
            self._outer.wait(min(left, _POLL_SECONDS))
        return self.is_set()


def correct(folder: Folder, request: Request, options: Options, controls: Controls) -> bool:
    """Sends `request` to a run that is going, and follows that run until it stops.

    False if the run cannot take it. It has then stopped, and can be revised as usual.
    """
    inbox = Inbox(folder.path)
    if not (folder.is_live() and _is_only_words(folder.load(), request, options)):
        take_over(folder, controls)
        return False
    while not inbox.send(request.text):
        if not folder.is_live():
            return False
        time.sleep(_POLL_SECONDS)  # It is just starting, or just ending.
    said = f"Run {folder.id} is still going. Its agent gets this at its next turn."
    controls.tell(Event(kind="note", text=said))
    if controls.on_start:
        controls.on_start(inbox.send)
    for event in folder.follow(from_start=False):
        controls.tell(event)
    return True


def take_over(folder: Folder, controls: Controls) -> bool:
    """Waits for a run's agent to finish, and stops its checks. False if it was not going."""
    if not folder.is_live():
        return False
    inbox = Inbox(folder.path)
    said = f"Run {folder.id} is still going. It stops as soon as its agent has finished."
    controls.tell(Event(kind="note", text=said))
    try:
        inbox.ask_to_stop()
        while folder.is_live():
            time.sleep(_POLL_SECONDS)
    finally:
        inbox.withdraw_stop_request()
    return True


def _is_only_words(state: State, request: Request, options: Options) -> bool:
    """Whether the revision asks for nothing but its words, which are all that an inbox carries."""
    own = state.options
    same_settings = all(_same(own.flags.get(name), value) for name, value in options.flags.items())
    wishes = ("here", "guided", "pr", "signoff")
    same_wishes = all(getattr(own, name) or not getattr(options, name) for name in wishes)
    wants_a_plan = "full" in (options.force, request.prefix)
    extras = options.attach or options.message not in (None, own.message) or wants_a_plan
    return request.trusted and not request.url and same_settings and same_wishes and not extras


def _same(stored: object, given: object) -> bool:
    """JSON has turned the stored tuples into lists."""
    return stored == (list(given) if isinstance(given, tuple) else given)
