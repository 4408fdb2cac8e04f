"""What is installed in one workspace, and by which steps.

A job must not rest on what another job installed. So the installs that are not in use are parked
outside the files, and are moved back when their job comes round again.
"""

import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal

import msgspec

from sizeup import record_files
from sizeup.checks import installed_files, reads
from sizeup.workspace import artifacts, objects
from sizeup.workspace.disk import has_no_link_above, is_among, remove, throw_away
from sizeup.workspace.run_workspace import Workspace
from sizeup.workspace.slot import Slot

_KEPT_UNUSED_SECONDS = 14 * 24 * 3600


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
    for_agent: bool = False  # it is in place whenever no job is running
    # Where the user's packages stood in for a download: when to try it again, and what to say.
    expires: float | None = None
    note: str | None = None
    used: float = 0  # when a job last began or ended with it


class _Record(msgspec.Struct, frozen=True):
    version: Literal[2]
    root: str
    tools_dir: str
    parking: str
    installs: dict[str, Install]


class Store:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._slot = workspace, workspace.slot
        self._root, self._tools_dir = workspace.path, workspace.tools_dir
        self._parking = f"{self._slot.folder}/parked"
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

    def was_written_since(self, key: str, moment: float) -> bool:
        places = [self.home(key), *map(self._at, self.installs[key].outputs)]
        files = (status for place in places for _, status in installed_files.walk(place))
        return any(status.st_mtime > moment for status in files)

    def clear(self, key: str) -> None:
        """Removes all that an install made."""
        if install := self.installs.get(key):
            self.update(key, inputs="")
            self._take_out(() if install.parked else install.outputs)
            self.remove_empty_folders(key)
            del self.installs[key]
        throw_away(self.home(key))
        throw_away(f"{self._parking}/{key}")
        self._save()

    def park_all_but(self, keys: Collection[str]) -> None:
        for key, install in list(self.installs.items()):
            if key not in keys and not install.parked and install.outputs:
                self._move(install.outputs, self._root, f"{self._parking}/{key}")
                self.update(key, parked=True)

    def keep_for_agent(self, keys: Collection[str]) -> None:
        for key in list(self.installs):
            self.update(key, for_agent=key in keys)
        self.put_back_for_agent()

    def put_back_for_agent(self) -> None:
        keys = [key for key, install in self.installs.items() if install.for_agent]
        if keys:
            self.park_all_but(keys)
        for key in keys:
            self.put_in_place(key)

    def put_in_place(self, key: str) -> None:
        install = self.installs[key]
        self.update(key, parked=False, used=time.time())  # first, so that none is taken for work
        if install.parked:
            self._move(install.outputs, f"{self._parking}/{key}", self._root)
        for folder in self._empty_folders(key):
            with suppress(OSError):
                os.makedirs(folder, exist_ok=True)

    def remove_empty_folders(self, key: str) -> None:
        """A plain `mkdir` fails if it is run again."""
        for folder in self._empty_folders(key):
            with suppress(OSError):
                os.rmdir(folder)

    def _empty_folders(self, key: str) -> list[str]:
        paths = (folder.rstrip("/") for folder in self.installs[key].empty_folders)
        return [self._at(path) for path in paths if has_no_link_above(self._root, path)]

    @contextmanager
    def making(self, key: str) -> Iterator[None]:
        """Wraps a step of an install, and records what it makes."""
        with self._workspace.installing():
            self.update(key, inputs="")
            ignored = self._loose(self._ignored())
            # An installer would keep what it finds, such as the agent's own node_modules.
            self._take_out([path for path in ignored if artifacts.is_disposable(self._root, path)])
            before = self._unignored()
            # A generator may write over what the agent's run of it left.
            digests = {path: installed_files.digest(self._root, [path]) for path in ignored}
            yield
            made = self._loose(self._unignored() - before)
            made += [
                path
                for path in self._loose(self._ignored())
                if digests.get(path) != installed_files.digest(self._root, [path])
                or artifacts.is_disposable(self._root, path)
            ]
            self._record_outputs(key, {path for path in made if "__pycache__" not in path})

    def _loose(self, paths: Iterable[str]) -> list[str]:
        """Those that are no install's, no copy of the user's, and no tool's cache."""
        known = {*self._in_place(), *self._slot.record.copied}
        return [
            p for p in paths if not is_among(p, known) and not artifacts.is_cache(self._root, p)
        ]

    def _record_outputs(self, key: str, made: set[str]) -> None:
        install = self.installs[key]
        empty = {path for path in made if path.endswith("/") and not os.listdir(self._at(path))}
        outputs = {p for p in {*install.outputs, *made} - empty if os.path.lexists(self._at(p))}
        self.update(
            key,
            outputs=tuple(sorted(outputs)),
            empty_folders=tuple(sorted({*install.empty_folders, *empty})),
        )
        self.update(key, contents=self.contents(key))

    def _unignored(self) -> set[str]:
        """Empty folders, and files one by one: a new file of the agent's among them is its work."""
        files, excluded = self._slot.files, self._excluded()
        folders = [path for path in files.untracked("--directory", *excluded) if path[-1] == "/"]
        empty = [folder for folder in folders if not os.listdir(self._at(folder))]
        return {*files.untracked(*excluded), *empty}

    def _ignored(self) -> list[str]:
        """git also lists a new folder in which all is ignored so far. That is not taken whole."""
        paths = self._slot.files.untracked("--ignored", "--directory", *self._excluded())
        outer = reads.folders_of(path.rstrip("/") for path in paths)
        return [path for path in paths if path.rstrip("/") not in outer]

    def _excluded(self) -> list[str]:
        return ["--exclude-standard", *artifacts.excluding(artifacts.patterns(self._root))]

    def copy_from_twin(self, key: str, is_current: Callable[[Install], bool]) -> Install | None:
        """Copies the same install from another of the repository's workspaces, if one has it."""
        for twin, install in self._twins(key):
            if not is_current(install) or not _is_intact(twin, key):
                continue
            moves = {twin.root: self._root, twin.tools_dir: self._tools_dir}
            copies = {f"{_top(twin, key)}/{path}": self._at(path) for path in install.outputs}
            copies[f"{twin.tools_dir}/{key}"] = self.home(key)
            if not all(has_no_link_above(self._root, path.rstrip("/")) for path in install.outputs):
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
            if record and (install := record.installs.get(key)):
                yield record, install

    def _move(self, paths: Collection[str], source: str, target: str) -> None:
        """What cannot be moved is missed by the next comparison of contents."""
        for path in (path.rstrip("/") for path in self._not_tracked(paths)):
            with suppress(OSError):
                if os.path.lexists(f"{source}/{path}") and has_no_link_above(self._root, path):
                    os.makedirs(os.path.dirname(f"{target}/{path}"), exist_ok=True)
                    remove(f"{target}/{path}")
                    os.rename(f"{source}/{path}", f"{target}/{path}")

    def _take_out(self, paths: Collection[str]) -> None:
        for path in self._not_tracked(paths):
            self._slot.files.delete(path)

    def _not_tracked(self, paths: Collection[str]) -> list[str]:
        """A later commit may hold what an install once made."""
        tracked = objects.split_z(self._slot.files.git("ls-files", "-z")) if paths else []
        taken = {*tracked, *reads.folders_of(tracked)}
        return [path for path in paths if path.rstrip("/") not in taken]

    def _in_place(self) -> set[str]:
        return {path for one in self.installs.values() if not one.parked for path in one.outputs}

    def _at(self, path: str) -> str:
        return f"{self._root}/{path}"

    def _save(self) -> None:
        record = _Record(2, self._root, self._tools_dir, self._parking, self.installs)
        record_files.save(f"{self._slot.folder}/installs.json", record)
        if set(self._slot.record.outputs) != self._in_place():
            self._slot.update_record(outputs=tuple(sorted(self._in_place())))


def _load(slot_folder: str) -> _Record | None:
    return record_files.load(f"{slot_folder}/installs.json", _Record)


def _contents(root: str, tools_dir: str, key: str, install: Install) -> int:
    return installed_files.digest(root, install.outputs) + installed_files.digest(tools_dir, [key])


def _top(record: _Record, key: str) -> str:
    """The folder under which an install's outputs are now."""
    return f"{record.parking}/{key}" if record.installs[key].parked else record.root


def _is_intact(record: _Record, key: str) -> bool:
    install = record.installs[key]
    return install.contents == _contents(_top(record, key), record.tools_dir, key, install)
