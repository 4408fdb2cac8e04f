"""What a run was built on, and what became of its pull request. It is kept in the run's folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import msgspec
from msgspec.structs import replace

from sizeup import record_files
from sizeup.pipeline.result import RunResult
from sizeup.pipeline.run_folder import Folder
from sizeup.pipeline.state import State
from sizeup.workspace.git import Repo
from sizeup.workspace.start import Start

_FILE = "pull-request.json"


class Stack(msgspec.Struct, frozen=True):
    """The runs whose commits lie between the user's code and a run's start."""

    origin: Start  # where the run would have started without them
    runs: tuple[str, ...]  # lowest first


class Receipt(msgspec.Struct, kw_only=True):
    format: Literal[1] = 1
    started_on: str = ""  # the branch that the run began on
    stack: Stack | None = None
    wanted: bool = True  # False until a later batch asks for the pull request
    title: str = ""  # this and `text` are kept, so that a retry does not pay for them again
    text: str = ""
    url: str | None = None
    own: bool = False  # it holds this run's work, and is not just for the same request
    branch: str = ""  # the pull request's, if it is not named after this run
    pushed: str = ""  # the commit that a revision put on that branch, or was about to
    body: str = ""  # as we wrote it, so that a revision can tell it from what people add
    notes: list[str] = []
    cause: str = ""  # why the last try failed; empty if it was cut short
    remedy: str = ""


def load(folder: Folder) -> Receipt | None:
    return record_files.load(str(folder.path / _FILE), Receipt)


def save(folder: Folder, receipt: Receipt) -> None:
    record_files.save(folder.file(_FILE), receipt)


def revisions(repo: Repo, state: State) -> list[tuple[State, Receipt | None]]:
    """A run and those that it revises, newest first."""
    found = [(state, load(Folder(repo, state.id)))]
    while state.parent and (folder := Folder(repo, state.parent.id)).exists():
        state = folder.load()
        found.append((state, load(folder)))
    return found


def stack_of(repo: Repo, state: State) -> Stack | None:
    """What lies under a run. A revision that began afresh from the checkout has nothing there."""
    chain = revisions(repo, state)
    receipt = chain[0][1]
    return receipt.stack if receipt and state.start.base == chain[-1][0].start.base else None


@contextmanager
def expected(folder: Folder, receipt: Receipt) -> Iterator[None]:
    """Surrounds the start of a run that is to end, now or later, in a pull request."""
    if not folder.exists():
        save(folder, receipt)
    try:
        yield
    finally:
        if not folder.exists() and not folder.is_live():
            shutil.rmtree(folder.path)


def is_due(result: RunResult) -> bool:
    return result.status in ("done", "unverified")


def added(folder: Folder, result: RunResult) -> RunResult:
    """A run that was to open a pull request is not done until there is one."""
    receipt = load(folder)
    if not (receipt and receipt.wanted):
        return result
    if not is_due(result):
        why = "nothing had to change" if result.status == "answered" else "the run failed"
        unsent = () if result.resumable else (f"Nothing was pushed, since {why}.",)
        return replace(result, notes=(*result.notes, *unsent))
    result = replace(result, notes=(*result.notes, *receipt.notes))
    if receipt.url:
        return replace(result, pull_request=receipt.url, next=None if receipt.own else result.next)
    verb = "updated" if receipt.branch else "opened"
    retry = f"sizeup resume {result.id}"
    kept = f"The work is committed, and `{retry}` tries the pull request again."
    return replace(
        result,
        status="failed" if receipt.cause else "paused",
        paused_for=None if receipt.cause else "interrupt",
        message=f"The pull request was not {verb}. {receipt.cause}".strip(),
        remedy=f"{receipt.remedy} {kept}".strip(),
        next=retry,
        resumable=True,
    )
