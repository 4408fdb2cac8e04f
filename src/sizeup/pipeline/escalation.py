"""Notices when a quick run is not small after all."""

import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sizeup.errors import SizeupError
from sizeup.file_kinds import is_schema, is_source
from sizeup.pipeline.run import Run
from sizeup.pipeline.state import Escalation
from sizeup.records import FILE_LIMIT
from sizeup.text import one_line

_POLL_SECONDS = 0.25

_ASKS_FOR_A_LOOK = (
    r"(?:please |just |now |you can )*(?:refresh|reload|open|look|take a look|view|visually|eyeball"
    r"|(?:check|verify|confirm) (?:it )?(?:visually|in (?:the|your) browser))\b"
)
_NEEDS_A_PERSON = (
    r"\?|\b(?:deploy\w*|staging|production|approv\w+|credentials?|secrets?|api key|tokens?|2fa"
    r"|log in|sign in|team|decide|choose|whether|tell me|let me know|before|cannot|can't|until"
    r"|blocked|account|ticket|pull request|i need|so (?:that )?i can)\b"
)
_LONGEST_REQUEST_FOR_A_LOOK = 200


def overrun(paths: Sequence[str]) -> Escalation | None:
    """Why these changed paths are too much for a quick run, if they are."""
    sources = [path for path in paths if is_source(path)]
    if len(sources) > FILE_LIMIT:
        found = f"{len(sources)} source files changed, and a quick run's limit is {FILE_LIMIT}"
        return Escalation("files", found)
    if schemas := [path for path in paths if is_schema(path)]:
        return Escalation("architecture", f"a schema or migration changed: {one_line(schemas[0])}")
    return None


def outgrown(run: Run) -> Escalation | None:
    """Why a quick run must now hand over to the planner, if it must."""
    state = run.state
    if not state.quick:
        return None
    if run.controls.go_full.is_set():
        return Escalation("user", "you switched to the full route")
    return None if state.decided.pinned else overrun(state.own_files)


def only_asks_for_a_look(checkpoint: str) -> bool:
    """Whether a checkpoint only asks for a look at finished work."""
    text = checkpoint.lower()
    brief = len(text) <= _LONGEST_REQUEST_FOR_A_LOOK and not re.search(_NEEDS_A_PERSON, text)
    return brief and any(re.match(_ASKS_FOR_A_LOOK, part) for part in re.split(r"[.!;:]\s+", text))


@contextmanager
def watching(run: Run) -> Iterator[threading.Event]:
    """Yields an event that is set when the agent at work should be stopped."""
    stop, call_ended = threading.Event(), threading.Event()
    workspace, state, controls = run.workspace, run.state, run.controls

    earlier = set(state.parent.files if state.parent else ())

    def too_large() -> bool:
        try:
            return bool(overrun(sorted(set(workspace.changes(state.start.base)) - earlier)))
        except (SizeupError, OSError):
            return False  # The agent moved a file while git was reading. Look again later.

    def watch() -> None:
        next_look, was_large = 0.0, False
        while not (call_ended.wait(_POLL_SECONDS) or stop.is_set()):
            if controls.stop.is_set() or controls.go_full.is_set():
                stop.set()
            elif not state.decided.pinned and (began := time.monotonic()) >= next_look:
                # Two looks must agree, since a command may make files and remove them again.
                if (large := too_large()) and was_large:
                    stop.set()
                was_large = large
                # Wait ten times as long as the look took, so that a huge checkout costs little.
                next_look = began + 10 * (time.monotonic() - began)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield stop
    finally:
        call_ended.set()
        watcher.join()
