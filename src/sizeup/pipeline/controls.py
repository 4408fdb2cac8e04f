"""What a caller gives a run: its options, and the ways to watch and steer it."""

import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Literal

import msgspec

from sizeup.agents.metered import Gate
from sizeup.records import Route
from sizeup.workspace.git import Repo


class Options(msgspec.Struct, frozen=True, kw_only=True):
    """Saved with the run, so that `resume` goes on in the same way."""

    flags: dict[str, Any] = {}  # settings given as arguments
    force: Route | None = None
    here: bool = False  # apply the work as soon as it is finished
    guided: bool = False
    pr: bool = False
    message: str | None = None  # the run then makes one commit, with this message
    signoff: bool = False
    inherits_checks: bool = False  # a --check from the revised run, which is no proof of this one
    attach: tuple[str, ...] = ()
    folder: str = ""  # where the user stood, from the top of the checkout


def folder_in(repo: Repo, place: "str | os.PathLike[str]") -> str:
    """`place` from the top of the checkout, and "" for the top itself."""
    folder = os.path.relpath(os.path.realpath(place), os.path.realpath(repo.root))
    return "" if folder.split("/")[0] in (".", "..") else folder


class Event(msgspec.Struct, frozen=True, kw_only=True):
    """One piece of progress. Stages that work side by side report from their own threads."""

    kind: Literal["decided", "started", "activity", "finished", "note", "planned"]
    stage: str = ""  # for "decided", the route
    label: str = ""  # tells apart the calls of one stage
    text: str = ""
    ok: bool = True
    stopped: bool = False  # it was cut short, so it neither passed nor failed
    seconds: float = 0
    cost_usd: float | None = None


# Sends a correction to a run that is going. It returns False once the run takes no more.
Correct = Callable[[str], bool]


class Controls(msgspec.Struct, frozen=True, kw_only=True):
    on_event: Callable[[Event], None] | None = None
    ask: Callable[[str], str] | None = None  # puts a question to a person
    on_start: Callable[[Correct], None] | None = None  # is given the way to send corrections
    lend_terminal: Callable[[], AbstractContextManager[None]] | None = None
    edit_by_hand: Callable[[Any], None] | None = None  # is given the Run, under `sizeup open`
    gate: Gate | None = None  # limits that it shares with other runs
    stop: threading.Event = msgspec.field(default_factory=threading.Event)  # pauses the run
    # Switches a quick run to the full route.
    go_full: threading.Event = msgspec.field(default_factory=threading.Event)

    def tell(self, event: Event) -> None:
        if self.on_event:
            self.on_event(event)
