"""A run's folder: its state, its lock, its prompts and its logs."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from sizeup import atomic, locks
from sizeup.errors import SizeupError, UsageError
from sizeup.pipeline.controls import Event
from sizeup.pipeline.old_states import upgraded
from sizeup.pipeline.state import FORMAT, State
from sizeup.workspace import run_refs
from sizeup.workspace.git import Repo

_LIST = "List them with `sizeup runs`."


class _Versioned(msgspec.Struct):
    format: int


class Folder:
    def __init__(self, repo: Repo, run_id: str) -> None:
        self.id = run_id
        self.path = Path(run_refs.folder(repo, run_id))
        self.process_dir = run_refs.process_dir(repo, run_id)
        self.skill_plan = str(self.path / "skill-plan.json")
        self.attachments = str(self.path / "attachments")
        self._lock = run_refs.owner_lock(repo, run_id)
        self._events = self.path / "events.jsonl"
        self._state = self.path / "state.json"

    @classmethod
    def latest(cls, repo: Repo) -> "Folder | None":
        """The run that was started last, in any of the repository's checkouts."""
        with suppress(FileNotFoundError, UsageError):
            return cls.find(
                repo, Path(run_refs.folders(repo), "latest").read_text(errors="replace")
            )
        return None

    @classmethod
    def find(cls, repo: Repo, name: str) -> "Folder":
        """The run with this id, or with this unique part of one."""
        runs = Path(run_refs.folders(repo))
        name = run_refs.id_of(name)
        found = []
        if re.fullmatch(r"[\w-]{1,100}", name):
            exact = (runs / name / "state.json").exists()
            found = [name] if exact else [p.parent.name for p in runs.glob(f"*{name}*/state.json")]
        if len(found) != 1:
            many = "More than one run matches" if found else "No run matches"
            raise UsageError(f"{many} {name!r:.60}.", _LIST)
        return cls(repo, found[0])

    @classmethod
    def all(cls, repo: Repo, since: float = 0) -> list["Folder"]:
        """The runs whose state was saved at the time `since` or later, the latest saved first."""
        states = Path(run_refs.folders(repo)).glob("*/state.json")
        saved = sorted(((path.stat().st_mtime, path.parent.name) for path in states), reverse=True)
        return [cls(repo, name) for when, name in saved if when >= since]

    def exists(self) -> bool:
        return self._state.exists()

    def mark_latest(self) -> None:
        atomic.write(self.path.parent / "latest", self.id.encode())

    def load(self) -> State:
        try:
            data = json.loads(self._state.read_bytes())
            if msgspec.convert(data, _Versioned).format > FORMAT:
                raise SizeupError(f"Run {self.id} was made by a newer sizeup.", "Upgrade sizeup.")
            return msgspec.convert(upgraded(data), State)
        except (ValueError, msgspec.ValidationError) as error:
            raise SizeupError(
                f"{self._state} is damaged ({error}).",
                f"List the run's work with `git for-each-ref | grep {self.id}`.",
            ) from error

    def save(self, state: State) -> None:
        # Unlike msgspec's JSON, the standard library's carries file names that are not UTF-8.
        self.write("state.json", json.dumps(msgspec.to_builtins(state)))

    def write(self, name: str, content: str | bytes) -> None:
        data = content.encode(errors="replace") if isinstance(content, str) else content
        atomic.write(self.path / name, data, parents=True)

    def file(self, name: str) -> str:
        """The path for a file in this folder, ready to be written."""
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        return str(self.path / name)

    def attached(self, state: State) -> list[str]:
        return [f"{self.attachments}/{name}" for name in state.attachments]

    def add_event(self, event: Event) -> None:
        """The log is only for watching, so a full disk does not stop the run here."""
        with suppress(OSError), open(self._events, "a") as log:
            log.write(json.dumps(msgspec.to_builtins(event)) + "\n")

    def follow(self, *, from_start: bool = True) -> Iterator[Event]:
        """The run's events, as they come, until the run stops."""
        self._events.touch()
        with open(self._events) as log:
            log.seek(0, os.SEEK_SET if from_start else os.SEEK_END)
            line, live = "", True
            while (more := log.readline()) or live:
                line += more
                if line.endswith("\n"):
                    with suppress(ValueError, msgspec.ValidationError):  # cut short by a kill
                        yield msgspec.convert(json.loads(line), Event)
                    line = ""
                elif live := self.is_live():
                    time.sleep(0.1)

    def held(self) -> BinaryIO:
        """Owns the run until it is closed, or until its holder dies."""
        # `is_live` takes the lock for a moment.
        if lock := locks.try_hold(self._lock, timeout=0.1):
            return lock
        raise UsageError(f"Run {self.id} is still going.", "Wait for it, or stop it with Ctrl-C.")

    def is_live(self) -> bool:
        return locks.is_held(self._lock)
