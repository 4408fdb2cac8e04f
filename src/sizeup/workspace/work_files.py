"""A workspace's files, as the agent means them to be committed.

The files as it leaves them are the result. Its own index adds what files cannot show: a mode, an
ignored file that belongs in git or no longer does, a new spelling. What nobody means to commit is
held back.
"""

import os
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from sizeup.workspace import artifacts, lfs, objects, staged
from sizeup.workspace.disk import (
    has_exact_case,
    has_no_link_above,
    is_among,
    is_file,
    size_and_time,
)
from sizeup.workspace.files import Files, copy_index
from sizeup.workspace.git import GitError, Repo
from sizeup.workspace.objects import join_z, split_z
from sizeup.workspace.secret_copies import UsersSecrets


class WorkFiles(Files):
    """`agents_index` is in the workspace's own git directory."""

    def __init__(
        self, repo: Repo, path: str, index: str, agents_index: str, config: dict[str, str]
    ) -> None:
        super().__init__(repo, path, index)
        self.env = lfs.AS_POINTERS
        self.copied: Collection[str] = ()  # the user's untracked files that it was given
        self.still_tracked: set[str] = set()  # taken out of the agent's index, but not ignored
        self.set_aside: Callable[[list[str]], object] = lambda paths: None
        self._lfs_store = lfs.store_of(self, config)
        self._agents_index = agents_index
        self._last_seen = f"{index}-agent"  # a copy of that index, as it was when last looked at
        self._forced: set[str] = set()  # new files that count, though they would be left out
        self._modes: dict[str, str] = {}  # that the file system could not take
        self._case_renames: dict[str, str] = {}  # that it cannot tell from no change
        self._secrets: tuple[Collection[str], UsersSecrets] | None = None

    def note_agents_index(self) -> None:
        """Takes the agent's index as it is now for one that asks for nothing."""
        copy_index(self._agents_index, self._last_seen)

    def dirty(self) -> list[str]:
        if not self.is_being_written:
            self._follow_agents_index()
        paths = super().dirty()
        untracked = set(self.all_untracked)
        forced = [
            path
            for path in self._forced.difference(paths, self.copied)
            if is_among(path, untracked) and self._has(path) and not self.holds_back_new(path)
        ]
        renamed = [path for pair in self._case_renames.items() for path in pair]
        return sorted({*paths, *forced, *renamed, *self._modes})

    def holds_back_new(self, path: str) -> bool:
        file = f"{self.path}/{path}"
        if path not in self._forced and artifacts.is_leftover(self.path, path):
            return True
        if artifacts.is_huge(file) and not self._is_for_lfs(path):
            return True
        secrets = self._users_secrets()
        return artifacts.is_local_setting(path) or secrets.is_copy(file) or secrets.appear_in(file)

    def holds_back_edit(self, path: str) -> bool:
        return self._users_secrets().appear_in(f"{self.path}/{path}")

    def _users_secrets(self) -> UsersSecrets:
        if not self._secrets or self._secrets[0] != self.copied:
            self._secrets = (self.copied, UsersSecrets(self, self.copied))
        return self._secrets[1]

    def _is_for_lfs(self, path: str) -> bool:
        return self.git("check-attr", "filter", "--", path).endswith(": lfs")

    def _has(self, path: str) -> bool:
        return has_no_link_above(self.path, path) and is_file(f"{self.path}/{path}")

    def _follow_agents_index(self) -> None:
        """Acts once on each thing that the agent has staged since the last look."""
        theirs, seen = self._agents_index, self._last_seen
        usable = os.path.isfile(theirs) and not os.path.islink(theirs) and os.path.exists(seen)
        if not usable or size_and_time(theirs) == size_and_time(seen):
            return
        before = self._modes_in(seen)
        self.note_agents_index()
        try:
            asked = staged.between(before, self._modes_in(seen))
        except GitError:  # The agent has spoiled its index. The files alone count, then.
            os.unlink(seen)
            return
        self._forced.difference_update(asked.removed)
        added = [path for path in asked.added if not artifacts.is_installed_or_cached(path)]
        self._force(added)
        self._respell(asked.case_renames)
        for path, mode in asked.modes.items():
            self._set_mode(path, mode)
        self._untrack([p for p in asked.removed if p not in asked.case_renames and self._has(p)])
        self.still_tracked.difference_update(asked.added)

    def _modes_in(self, index: str) -> dict[str, str]:
        rows = (row.partition("\t") for row in split_z(self.git("ls-files", "-sz", index=index)))
        return {
            path: facts.partition(" ")[0]
            for facts, _, path in rows
            if {"..", ".git"}.isdisjoint(path.lower().split("/"))
        }

    def _force(self, added: list[str]) -> None:
        """The agent's git ignores leftovers too, so only `git add -f` can have added these."""
        self._forced.update(self._ignored(added))
        self._forced.update(path for path in added if artifacts.is_leftover(self.path, path))

    def _ignored(self, paths: Iterable[str]) -> list[str]:
        if present := [f"./{path}" for path in paths if self._has(path)]:
            with suppress(GitError):  # which is how it says that there are none
                flags = ("--no-index", "-z", "--stdin")
                found = self.git("check-ignore", *flags, stdin=join_z(present))
                return [path.removeprefix("./") for path in split_z(found)]
        return []

    def _respell(self, renames: dict[str, str]) -> None:
        for old, new in renames.items():
            if self._case_renames.get(new) == old:
                del self._case_renames[new]
            elif self._has(old) and self._has(new) and not self._has_both(old, new):
                self._case_renames[old] = new

    def _has_both(self, one: str, other: str) -> bool:
        return has_exact_case(self.path, one) and has_exact_case(self.path, other)

    def _set_mode(self, path: str, mode: str) -> None:
        """The file gets the mode too, so that checks see it as it will be committed."""
        file = f"{self.path}/{path}"
        if not self._has(path) or os.path.islink(file):
            return
        now = os.stat(file).st_mode
        os.chmod(file, now | 0o111 if mode == staged.EXECUTABLE else now & ~0o111)
        if not keeps_modes(os.path.dirname(self.index)):
            self._modes[path] = mode

    def _untrack(self, paths: list[str]) -> None:
        """After `git rm --cached`, an ignored file leaves the workspace, as it does a new clone.

        One that is not ignored stays: the agent may have removed it and then written it anew.
        """
        tracked = self._modes_in(self.index).keys() & paths if paths else set()
        ignored = self._ignored(tracked)
        modified = split_z(self.git("ls-files", "-z", "--modified")) if tracked else []
        self.still_tracked.update(tracked.difference(ignored, modified))
        self.set_aside(ignored)

    def stage(self, index: str, paths: Collection[str]) -> str:
        old_spellings = self._case_renames.keys() & paths
        if old_spellings:
            flags = ("--force-remove", "-z", "--stdin")
            self.git("update-index", *flags, index=index, stdin=join_z(old_spellings))
        tree = super().stage(index, [path for path in paths if path not in old_spellings])
        with_modes = [path for path in self._modes.keys() & paths if self._has(path)]
        for path in with_modes:
            sign = "+" if self._modes[path] == staged.EXECUTABLE else "-"
            self.git("update-index", f"--chmod={sign}x", "--", path, index=index)
        return self.git("write-tree", index=index) if with_modes else tree

    def track(self, commit: str, *, check_out: bool = False, since: str | None = None) -> None:
        super().track(commit, check_out=check_out, since=since)
        if commit != since:
            self._case_renames.clear()
            self._modes.clear()
        if check_out:
            with self.writing():
                lfs.fill_in(self, self._lfs_store, self.index)

    def become(self, tree: str) -> None:
        """What `tree` holds was meant, so it must still count when the files are next scanned."""
        changes = objects.differences(self.repo.root, self.tree(), tree)
        super().become(tree)
        added = [change.path for change in changes if change.is_addition]
        removed = [change.path for change in changes if change.is_deletion]
        with self.writing():
            self._force(added)
            self._respell(staged.case_renames(removed, added))
            if os.path.isdir(self._lfs_store):
                with self.scratch() as index:
                    self.git("read-tree", "--reset", tree, index=index)
                    lfs.fill_in(self, self._lfs_store, index)


def keeps_modes(folder: str) -> bool:
    """Whether files there can be made executable and plain again."""
    probe = f"{folder}/mode-{os.urandom(4).hex()}"
    try:
        os.close(os.open(probe, os.O_CREAT | os.O_EXCL, 0o600))
        plain = os.stat(probe).st_mode
        os.chmod(probe, 0o700)
        return not plain & 0o100 and bool(os.stat(probe).st_mode & 0o100)
    except OSError:
        return False
    finally:
        with suppress(OSError):
            os.unlink(probe)
