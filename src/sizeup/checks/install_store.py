"""What is installed in one workspace, and by which steps.

Two jobs may install different things in one place, such as `node_modules`. The one that is not
in use is parked outside the files, and is moved back when its job comes round again.
"""

import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal

import msgspec

from sizeup import record_files
from sizeup.checks import installed_files, reads
from sizeup.workspace import artifacts, objects
from sizeup.workspace.files import reaches, remove, within
from sizeup.workspace.pool import Slot
from sizeup.workspace.run_workspace import Workspace

_KEPT_UNUSED_SECONDS = 14 * 24 * 3600
_CLOCK_TICK = 0.02  # A file's time may lag behind the clock by so much.


class Install(msgspec.Struct, frozen=True, kw_only=True):
    """The result of the set-up steps that fill one place."""

    done: tuple[str, ...] = ()  # the steps that have run
    read: tuple[str, ...] = ()  # the files that they opened, and with a slash the folders listed
    all_reads_seen: bool = True
    inputs: str = ""  # a digest of what decided the result; empty if it is not to be trusted
    source: str = ""  # a digest of the source among that, whose change only repeats the steps
    outputs: tuple[str, ...] = ()  # the untracked paths that they made; a folder ends in a slash
    empty_folders: tuple[str, ...] = ()
    contents: int = 0  # a digest of the outputs, and of the folder outside the files
    parked: bool = False
    # Where the user's packages stood in for a download: the run, and what the user is told.
    only_for_run: str | None = None
    note: str | None = None
    used: float = 0


class _Record(msgspec.Struct, frozen=True):
    version: Literal[2]
    root: str
    tools_dir: str
    installs: dict[str, Install]


class Store:
    def __init__(self, workspace: Workspace) -> None:
        assert workspace.slot
        self._workspace, self._slot = workspace, workspace.slot
        self._root, self._tools_dir = workspace.path, workspace.tools_dir
        record = _load(self._slot.folder)
        self.installs = record.installs if record and record.root == self._root else {}
        if not record:  # What an earlier release installed is of no use.
            for name in os.listdir(self._tools_dir):
                remove(f"{self._tools_dir}/{name}")
        self._take_out(set(self._slot.record.outputs) - self._in_place())
        self._save()
        for key, install in list(self.installs.items()):
            if install.used < time.time() - _KEPT_UNUSED_SECONDS:
                self.clear(key)

    def home(self, key: str) -> str:
        """The folder for what an install puts outside the files."""
        return f"{self._tools_dir}/{key}"

    def update(self, key: str, **facts: Any) -> None:
        known = self.installs.get(key, Install(used=time.time()))
        self.installs[key] = msgspec.structs.replace(known, **facts)
        self._save()

    def contents(self, key: str) -> int:
        return _contents(self._root, self._tools_dir, key, self.installs[key])

    def clear(self, key: str) -> None:
        """Removes all that an install made."""
        if install := self.installs.get(key):
            self.update(key, inputs="")
            self._take_out(() if install.parked else install.outputs)
            del self.installs[key]
        remove(self.home(key))
        remove(self._parking(key))
        self._save()

    def put_in_place(self, key: str) -> None:
        """Moves an install back among the files, and parks those that are in its way."""
        if self.installs[key].parked:
            for other in self._in_the_way(key):
                self._park(other)
            self._unpark(key)
        self.update(key, used=time.time())
        for folder in self.installs[key].empty_folders:
            with suppress(OSError):
                if reaches(self._root, folder.rstrip("/")):
                    os.makedirs(f"{self._root}/{folder}", exist_ok=True)

    @contextmanager
    def making(self, key: str, same_job: Collection[str]) -> Iterator[None]:
        """Wraps a step of an install. It sees no other job's, and what it makes is recorded."""
        with self._workspace.installing():
            for other in set(self.installs) - {key, *same_job}:
                self._park(other)
            self.update(key, inputs="")
            before, began = self._untracked(), time.time() + _CLOCK_TICK
            staying = {*self._in_place(), *self._slot.record.copied}
            # An installer would keep what it finds, such as the agent's own node_modules.
            leftovers = {
                path
                for path in before
                if artifacts.is_disposable(self._root, path) and not within(path, staying)
            }
            self._take_out(leftovers)
            yield
            self._record_outputs(key, before - leftovers, began)
            for other, install in list(self.installs.items()):
                if install.parked and not self._in_the_way(other):
                    self._unpark(other)

    def _record_outputs(self, key: str, before: set[str], began: float) -> None:
        install, taken = self.installs[key], self._in_place()
        made = {
            path
            for path in self._untracked() - before
            if not within(path, taken) and "__pycache__" not in path
        }
        made |= self._ignored_and_written(before - taken, began)
        made = {path for path in made if not artifacts.is_cache(self._root, path)}
        empty = {path for path in made if path.endswith("/") and not os.listdir(self._at(path))}
        outputs = {p for p in {*install.outputs, *made} - empty if os.path.lexists(self._at(p))}
        outermost = [p for p in outputs if not within(p.rstrip("/"), outputs - {p})]
        self.update(
            key,
            outputs=tuple(sorted(outermost)),
            empty_folders=tuple(sorted({*install.empty_folders, *empty})),
        )
        self.update(key, contents=self.contents(key))

    def _ignored_and_written(self, paths: set[str], since: float) -> set[str]:
        """A generator may write over what the agent's run of it left."""
        return {
            path
            for path in paths.intersection(self._ignored())
            if not within(path, self._slot.record.copied)
            and not artifacts.is_cache(self._root, path)
            and any(status.st_ctime > since for _, status in installed_files.walk(self._at(path)))
        }

    def _untracked(self) -> set[str]:
        """Ignored folders come whole. Other files come one by one, so that a new file of the
        agent's among them is still its work."""
        files, excluded = self._slot.files, self._excluded()
        folders = [path for path in files.untracked("--directory", *excluded) if path[-1] == "/"]
        empty = [folder for folder in folders if not os.listdir(self._at(folder))]
        return {*self._ignored(), *files.untracked(*excluded), *empty}

    def _ignored(self) -> list[str]:
        return self._slot.files.untracked("--ignored", "--directory", *self._excluded())

    def _excluded(self) -> list[str]:
        return ["--exclude-standard", *artifacts.excluding(artifacts.patterns(self._root))]

    def copy_from_twin(self, key: str, is_current: Callable[[Install], bool]) -> Install | None:
        """Copies the same install from another of the repository's workspaces, if one has it."""
        for twin, install in self._twins(key):
            if not is_current(install) or not _is_intact(twin, key):
                continue
            moves = {twin.root: self._root, twin.tools_dir: self._tools_dir}
            copies = {f"{twin.root}/{path}": self._at(path) for path in install.outputs}
            copies[f"{twin.tools_dir}/{key}"] = self.home(key)
            if not all(reaches(self._root, path.rstrip("/")) for path in install.outputs):
                continue
            with suppress(OSError):
                for source, target in copies.items():
                    remove(target)
                    installed_files.copy(source, target, moves, exactly=True)
                if _is_intact(twin, key):  # Its agent may be at work.
                    return install
            for target in copies.values():
                remove(target)
        return None

    def _twins(self, key: str) -> Iterator[tuple[_Record, Install]]:
        pool = os.path.dirname(self._slot.folder)
        for folder in (f"{pool}/{name}" for name in sorted(os.listdir(pool)) if name.isdecimal()):
            theirs, ours = Slot(self._slot.repo, folder).record, self._slot.record
            # A stranger's code may have changed its install unseen. Nor may it read the user's.
            private = (theirs.confined or ours.confined) and theirs.run != ours.run
            record = None if private or folder == self._slot.folder else _load(folder)
            if record and (install := record.installs.get(key)) and not install.parked:
                yield record, install

    def _in_the_way(self, key: str) -> list[str]:
        wanted = self.installs[key].outputs
        return [
            other
            for other, install in self.installs.items()
            if other != key and not install.parked and _overlap(wanted, install.outputs)
        ]

    def _park(self, key: str) -> None:
        if not self.installs[key].parked:
            self._move(self.installs[key].outputs, self._root, self._parking(key))
            self.update(key, parked=True)

    def _unpark(self, key: str) -> None:
        self.update(key, parked=False)  # first, so that none of it is ever taken for work
        self._move(self.installs[key].outputs, self._parking(key), self._root)

    def _move(self, paths: Collection[str], source: str, target: str) -> None:
        """What cannot be moved is missed by the next comparison of contents."""
        for path in (path.rstrip("/") for path in self._not_tracked(paths)):
            with suppress(OSError):
                if os.path.lexists(f"{source}/{path}") and reaches(self._root, path):
                    os.makedirs(os.path.dirname(f"{target}/{path}"), exist_ok=True)
                    remove(f"{target}/{path}")
                    os.rename(f"{source}/{path}", f"{target}/{path}")
        self._slot.files.forget()

    def _take_out(self, paths: Collection[str]) -> None:
        for path in self._not_tracked(paths):
            self._slot.files.take_out(path)
            self._slot.files.forget()

    def _not_tracked(self, paths: Collection[str]) -> list[str]:
        """A later commit may hold what an install once made."""
        tracked = objects.entries(self._slot.files.git("ls-files", "-z")) if paths else []
        taken = {*tracked, *reads.folders_of(tracked)}
        return [path for path in paths if path.rstrip("/") not in taken]

    def _in_place(self) -> set[str]:
        return {path for one in self.installs.values() if not one.parked for path in one.outputs}

    def _at(self, path: str) -> str:
        return f"{self._root}/{path}"

    def _parking(self, key: str) -> str:
        return f"{self._slot.folder}/parked/{key}"

    def _save(self) -> None:
        record = _Record(2, self._root, self._tools_dir, self.installs)
        record_files.save(f"{self._slot.folder}/installs.json", record)
        if set(self._slot.record.outputs) != self._in_place():
            self._slot.note(outputs=tuple(sorted(self._in_place())))


def _load(slot_folder: str) -> _Record | None:
    return record_files.load(f"{slot_folder}/installs.json", _Record)


def _contents(root: str, tools_dir: str, key: str, install: Install) -> int:
    return installed_files.digest(root, install.outputs) + installed_files.digest(tools_dir, [key])


def _is_intact(record: _Record, key: str) -> bool:
    install = record.installs[key]
    return install.contents == _contents(record.root, record.tools_dir, key, install)


def _overlap(some: Collection[str], others: Collection[str]) -> bool:
    """A link and a folder of the same name overlap too."""
    first, second = ({f"{path.rstrip('/')}/" for path in paths} for paths in (some, others))
    return any(within(path, second) for path in first) or any(within(p, first) for p in second)
