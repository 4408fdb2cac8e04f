"""One reusable worktree: who holds it, and how it is cleared for the next run."""

import os
import shutil
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal, NamedTuple

import msgspec

from sizeup import record_files
from sizeup.environment import data_dir
from sizeup.workspace import (
    agent_history,
    artifacts,
    git_settings,
    objects,
    old_worktrees,
    run_refs,
)
from sizeup.workspace.disk import is_among, is_file, is_inside, remove
from sizeup.workspace.files import Files
from sizeup.workspace.git import Repo, discover, resolve
from sizeup.workspace.git_settings import Config, read_config
from sizeup.workspace.saved_work import SavedWork
from sizeup.workspace.work_files import WorkFiles, keeps_modes

SHELF_BYTES, SHELF_FILES = 50 * 2**20, 1000
_COARSE_CLOCK = 5  # CLOCK_REALTIME_COARSE


class Record(msgspec.Struct, frozen=True):
    """Who holds a slot, and what is in it besides the run's work."""

    version: Literal[1] = 1
    run: str | None = None
    lane: str | None = None  # the name of a side workspace; None for the run's own
    head: str = ""  # empty once a scratch lane is over, whose files count for nothing
    # While "moving", sizeup is rewriting the files, and the run's ref is what counts.
    state: Literal["moving", "open", "closed"] = "moving"
    outputs: tuple[str, ...] = ()  # the untracked paths that set-up made
    copied: tuple[str, ...] = ()  # the user's untracked files that were copied in
    confined: bool = False  # a stranger's request has run here, so no other run may use it


class Origin(msgspec.Struct, frozen=True):
    """Where the repository was when it got its worktrees."""

    path: str


class Submodule(NamedTuple):
    path: str
    pin: str  # the commit that its parent names
    files: Files | None  # None where the user has no copy of it


class Slot:
    """One worktree, with the record of who has it and what is installed in it."""

    def __init__(self, repo: Repo, folder: str, config: Config = ()) -> None:
        self.repo = repo
        self.folder = folder
        # Some projects rely on their folder's name.
        self.path = os.path.join(folder, "tree", os.path.basename(original_path(repo)))
        self.git_folder = f"{folder}/git"  # holds its git directory and those of its submodules
        self.git_dir = f"{self.git_folder}/main"
        known = record_files.load(f"{folder}/record.json", Record)
        self._lacks_record = known is None
        self.record = known or Record()
        agents_index = f"{self.git_dir}/index"
        self.files = WorkFiles(repo, self.path, f"{folder}/index", agents_index, dict(config))
        self.files.set_aside = self.shelve
        self._config = config
        self._apply_record()
        self._unchanged_at: str | None = None  # the commit that the files were just seen to match
        self._commands: list[list[float]] = []  # when each of sizeup's own began and ended

    def update_record(self, **facts: Any) -> None:
        self.record = msgspec.structs.replace(self.record, **facts)
        self._apply_record()
        record_files.save(f"{self.folder}/record.json", self.record)

    def _apply_record(self) -> None:
        self.files.forget_scan()
        self.files.left_out = {*self.record.outputs, *self.record.copied}
        self.files.copied = self.record.copied
        self.files.settings = self._git_options(self.repo, self._config)

    def _git_options(self, repo: Repo, config: Config) -> list[str]:
        options = git_settings.filters_in_checkout(repo, config, for_stranger=self.record.confined)
        # The user's checkout may be on a drive that keeps no modes, while this one is not.
        if dict(config).get("core.filemode") == "false" and keeps_modes(location(self.repo)):
            options += ["-c", "core.fileMode=true"]
        return options

    @contextmanager
    def running(self) -> Iterator[None]:
        """Wraps set-up, a check or a hook. What is written meanwhile is not the agent's."""
        self._commands.append(span := [time.time(), float("inf")])
        # Linux dates files by a clock that ticks every few milliseconds, and so lags behind.
        while sys.platform == "linux" and time.clock_gettime(_COARSE_CLOCK) < span[0]:
            time.sleep(0.001)
        try:
            with self.files.writing():
                yield
        finally:
            span[1] = time.time()

    def was_written_by_agent(self, path: str) -> bool:
        """Whether the file is there, and was last written by none of sizeup's own commands."""
        if not os.path.lexists(file := f"{self.path}/{path}"):
            return False
        written = os.lstat(file).st_ctime
        return not any(began <= written <= ended for began, ended in self._commands)

    def save_leftover_work(self) -> str | None:
        """Ends what the last holder left running and saves its files. Returns the ref, if used."""
        last = self.record
        if last.run and last.state != "closed":
            run_refs.end_leftovers(self.repo, last.run)
        holds_no_work = not self._lacks_record and (last.state == "moving" or not last.head)
        if holds_no_work or not os.path.isdir(self.path):
            return None
        run, root = last.run or f"unknown-{os.urandom(4).hex()}", self.repo.root
        head = last.head or resolve(root)
        head = head or objects.internal_commit(root, objects.tree_of(root, None), None, "Empty")
        if last.state != "closed":  # It may have died between changing the index and the record.
            remove(self.files.index)
            self.files.track(head)
        # After a kill nobody knows where the ref points, so it is always written again.
        saved = None if last.state == "closed" else "unknown"
        work = SavedWork(self.files, head, run, last.lane, saved)
        kept = work.snapshot() != head
        if last.state == "closed" and not kept:
            self._unchanged_at = head
        if last.state == "open":
            self.save_side_work()
            self.shelve(self.sweep(work.last_dirty))
        return work.ref if kept else None

    def save_side_work(self) -> list[str]:
        """Keeps what the agent stashed or left on another branch. Returns the refs."""
        commits = agent_history.side_work(self.repo, self.git_dir, self.record.head)
        refs = {run_refs.ref(self.record.run or "", f"aside/{c[:10]}"): c for c in commits}
        if refs:
            objects.move_refs(self.repo.root, refs)
        return list(refs)

    def hand_over(self, run_id: str, *, for_stranger: bool) -> None:
        """Drops all that the last holder did with git, and the files too if they are in doubt.

        A stranger gets nothing warm: caches and set-up's output may hold the user's secrets.
        """
        if (
            self._lacks_record
            or (for_stranger and not self.record.confined)
            or (self.record.confined and self.record.run != run_id)
            or os.path.islink(self.path)
            or os.path.exists(f"{self.git_dir}/modules")
        ):
            self.discard()
        old_worktrees.unregister(self.repo, self.path)
        remove(self.git_folder)
        if not os.path.isdir(self.path):
            os.makedirs(self.path)
            self.record, self._unchanged_at = Record(), None

    def discard(self) -> None:
        old_worktrees.unregister(self.repo, self.path)
        remove(self.folder)

    def reset(self, head: str) -> None:
        """Checks out `head`, and clears away all else but caches, copies and installs."""
        files = self.files
        files.track(head, check_out=True, since=self._unchanged_at)
        if not self._unchanged_at or any(self._removable(files.all_untracked)):
            for path in list(self._removable(files.untracked("--directory"))):
                files.delete(path)

    def submodules(self, commit: str) -> Iterator[Submodule]:
        """The submodules of `commit`, each before those inside it."""
        return self._submodules(self.files, commit, "")

    def _submodules(self, parent: Files, commit: str, prefix: str) -> Iterator[Submodule]:
        if not os.path.exists(f"{parent.path}/.gitmodules"):
            return
        for row in objects.split_z(parent.git("ls-tree", "-r", "-z", commit)):
            facts, _, name = row.partition("\t")
            if not facts.startswith("160000"):
                continue
            path, pin, source = prefix + name, facts.split()[2], f"{parent.repo.checkout}/{name}"
            target, files = f"{self.path}/{path}", None
            if os.path.exists(f"{source}/.git") and resolve(source, pin):
                index = f"{self.folder}/index-{objects.safe_name(path)}"
                config = read_config(own := discover(source))
                files = WorkFiles(own, target, index, "", dict(config))
                files.settings = self._git_options(own, config)
            if is_inside(target, self.path):
                yield Submodule(path, pin, files)
                if files:
                    yield from self._submodules(files, pin, f"{path}/")

    def sweep(self, dirty: Collection[str]) -> list[str]:
        """Deletes what tools made, and returns the agent's files that no commit will hold.

        `dirty` is the result of a scan of the files that was just made.
        """
        found, dirty, root = [], set(dirty), self.path
        for path in list(self._removable(self.files.all_untracked)):
            if path in dirty:
                continue
            if (
                path.endswith("/")
                or artifacts.is_disposable(root, path)
                or not self.was_written_by_agent(path)
            ):
                self.files.delete(path)
            else:
                found.append(path)
        for path, _, files in self.submodules(self.record.head):
            if files and os.path.exists(files.index) and os.path.isdir(files.path):
                found += [f"{path}/{name}" for name in files.dirty()]
        return [path for path in found if is_file(f"{root}/{path}")]

    def _removable(self, found: list[str]) -> Iterator[str]:
        """`found` as single files and disposable folders, without caches, copies or installs."""
        stay = {*self.record.outputs, *self.record.copied}
        waiting = list(found)
        while waiting:
            path = waiting.pop()
            if is_among(path, stay) or artifacts.is_cache(self.path, path):
                continue
            if path.endswith("/") and not artifacts.is_disposable(self.path, path):
                if not os.access(f"{self.path}/{path}", os.R_OK | os.W_OK | os.X_OK):
                    os.chmod(f"{self.path}/{path}", 0o700)  # as Go leaves its module cache
                with suppress(OSError), os.scandir(f"{self.path}/{path}") as listing:
                    inside = [e.name + "/" * e.is_dir(follow_symlinks=False) for e in listing]
                    if inside and not path.endswith("/.git/"):
                        waiting += [path + name for name in inside]
                        continue
            yield path

    def undo_held_back_edits(self) -> list[str]:
        """Shelves the tracked files that a secret was put into, and gives them their old text."""
        paths = self.files.held_back
        if edited := sorted(set(paths).intersection(self.tracked()) if paths else ()):
            self.shelve(edited)
            with self.files.writing():
                flags = ("-f", "-u", "-z", "--stdin")
                self.files.git("checkout-index", *flags, stdin=objects.join_z(edited))
        return edited

    def tracked(self) -> set[str]:
        return set(objects.split_z(self.files.git("ls-files", "-z")))

    def shelf(self) -> str:
        """The folder in the run's own that keeps the agent's files which no commit holds."""
        lane = "main" if self.record.lane is None else f"lane-{objects.safe_name(self.record.lane)}"
        return os.path.join(run_refs.folder(self.repo, self.record.run or ""), "ignored", lane)

    def shelve(self, paths: Collection[str]) -> list[str]:
        """Moves `paths` to the shelf, builds last. Returns those that could not be kept."""
        sizes = {path: os.lstat(f"{self.path}/{path}").st_size for path in paths}
        order = sorted(sizes, key=lambda p: (bool(artifacts.build_holding(self.path, p)), sizes[p]))
        dropped, room = [], SHELF_BYTES
        for number, path in enumerate(order):
            fits = number < SHELF_FILES and sizes[path] <= room
            if fits and _copy_over(self.path, self.shelf(), path):
                room -= sizes[path]
            else:
                dropped.append(path)
            self.files.delete(path)
        return dropped

    def unshelve(self) -> None:
        """Gives a resumed run its ignored files back. Builds are made again instead."""
        tracked = self.tracked() if os.path.isdir(self.shelf()) else set()
        for folder, _, names in os.walk(self.shelf()):
            for path in (os.path.relpath(f"{folder}/{name}", self.shelf()) for name in names):
                there = path in tracked or os.path.lexists(f"{self.path}/{path}")
                if not there and not artifacts.build_holding(self.path, path):
                    _copy_over(self.shelf(), self.path, path)


def location(repo: Repo) -> str:
    """The folder that holds the repository's workspaces."""
    return os.path.realpath(
        os.path.join(data_dir(), "worktrees", objects.safe_name(original_path(repo)))
    )


def original_path(repo: Repo) -> str:
    """The path that names a repository's worktrees. It keeps them when moved, not when copied."""
    then = record_files.load(repo.state("pool.json"), Origin)
    if then and not any(os.path.exists(f"{then.path}/{sign}") for sign in (".git", "HEAD")):
        return then.path
    return repo.common_dir.removesuffix("/.git")


def _copy_over(source: str, target: str, path: str) -> bool:
    """Copies a file or a link to another folder, over what is in its way, if it is readable."""
    file = f"{source}/{path}"
    if not (os.path.islink(file) or (os.path.isfile(file) and os.access(file, os.R_OK))):
        return False
    folder = path
    while folder := os.path.dirname(folder):
        obstacle = f"{target}/{folder}"
        if is_file(obstacle) and is_inside(os.path.dirname(obstacle), target):
            remove(obstacle)
    os.makedirs(os.path.dirname(f"{target}/{path}"), exist_ok=True)
    remove(f"{target}/{path}")
    shutil.copy2(file, f"{target}/{path}", follow_symlinks=False)
    return True
