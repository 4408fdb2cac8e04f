"""What the hook remembers: each conversation in one small file, and each task in the history.

The files are kept apart from the history, so that most events need no database and a locked one
loses nothing. A file that is damaged, or of another format, reads as a new conversation.
"""

import json
import os
import time
from contextlib import ExitStack, suppress
from typing import Any, Self, TypedDict

from sizeup import atomic, config, locks
from sizeup.history import runs, store
from sizeup.history.thresholds import DEFAULT_CUTS
from sizeup.learning import tuning
from sizeup.workspace.git import Repo

FORMAT = 1
KEEP_DAYS = 30
_HISTORY_WAIT = 0.1  # seconds
_UNSAVED = "unsaved-1"  # the folder for records that the history could not take


class Task(TypedDict):
    record: dict[str, Any]  # the fields of its RunRecord
    baseline: list[Any]  # the Baseline of its latest turn
    clock: float  # its time has been counted up to here
    earlier: list[str]  # paths that its finished turns changed
    changed: list[str]  # those, and the paths that this turn has changed so far
    warned: bool


class Conversation:
    """Locked while entered, since agents run hooks side by side. Saved on leaving."""

    def __init__(self, repo: Repo, name: str) -> None:
        plain = name.isascii() and name.replace("-", "").isalnum()
        stem = name if plain else name.encode(errors="replace").hex()
        self._path = repo.state("conversations", f"{stem[-200:]}.json") if name else None
        self._lock = ExitStack()
        self._saved = b""
        self.advised = False  # whether any prompt has been taken for a task
        self.last_prompt = ""  # its turn and checksum
        self.skills: list[str] = []  # keys of the guidance that the model has been given
        self.task: Task | None = None

    def exists(self) -> bool:
        return bool(self._path and os.path.exists(self._path))

    def __enter__(self) -> Self:
        # Where nothing can be written, the hook still advises, without a memory.
        with suppress(OSError, ValueError, KeyError, TypeError):
            if self._path:
                self._lock.enter_context(locks.hold(self._path))
                with open(self._path, "rb") as file:
                    self._saved = file.read()
                saved = json.loads(self._saved)
                if saved["format"] == FORMAT:
                    self.advised, self.last_prompt, self.skills, self.task = saved["state"]
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self.save()

    def save(self) -> None:
        state = (self.advised, self.last_prompt, self.skills, self.task)
        data = json.dumps({"format": FORMAT, "state": state}).encode()
        if self._path and data != self._saved:
            # Written in place, because the lock belongs to this very file.
            with suppress(OSError), open(self._path, "r+b") as file:
                file.truncate(file.write(data))
                self._saved = data


def forget_old(repo: Repo) -> None:
    oldest = time.time() - KEEP_DAYS * 86_400
    with suppress(OSError), os.scandir(repo.state("conversations")) as entries:
        for entry in entries:
            if entry.stat().st_mtime < oldest:
                os.unlink(entry)


def save_task(task: Task, repo: Repo) -> None:
    """Saves the task in the history, and tunes the threshold if it has an outcome.

    If the history is busy or damaged, the record waits in a file and goes in with the next one.
    """
    fields, folder, saved = task["record"], repo.state(_UNSAVED), False
    with suppress(store.StoreError), store.connect(repo, timeout=_HISTORY_WAIT) as db:
        # Exclusive from the start, so that no reader can make the commit fail later.
        db.execute("BEGIN EXCLUSIVE")
        with db:
            waiting = _json_files(folder)
            for path in waiting:
                with suppress(OSError, ValueError, TypeError), open(path, "rb") as file:
                    runs.save(db, runs.RunRecord(**json.load(file)))
            runs.save(db, runs.RunRecord(**fields))
            # Under the lock, so that no other hook can replay an older row over this one.
            for path in waiting:
                with suppress(OSError):
                    os.unlink(path)
        saved = True
        if fields["status"]:
            tuning.auto_tune(db, DEFAULT_CUTS, config.load(repo.root))
    if not saved:
        with suppress(OSError):
            path = f"{folder}/{time.time_ns()}-{fields['id']}.json"
            atomic.write(path, json.dumps(fields).encode(), parents=True)


def _json_files(folder: str) -> list[str]:
    with suppress(OSError):
        return sorted(f"{folder}/{name}" for name in os.listdir(folder) if name.endswith(".json"))
    return []
