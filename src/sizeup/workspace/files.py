"""A folder's files, seen through an index of our own.

Nothing that the agent or the user does to the real index or HEAD changes what is seen here,
and nothing here changes those.
"""

import os
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from sizeup.workspace import artifacts, objects
from sizeup.workspace.disk import (
    has_exact_case,
    has_no_link_above,
    is_among,
    is_file,
    remove,
    throw_away,
)
from sizeup.workspace.git import GitError, Repo
from sizeup.workspace.objects import changed, internal_git, join_z, split_z

_MOST_PATHSPECS = 200


def copy_index(source: str, target: str) -> None:
    """Copies an index with its time, which tells git which entries it cannot trust."""
    with suppress(FileNotFoundError), open(source, "rb") as old:
        with open(target, "wb") as new:
            shutil.copyfileobj(old, new)
        status = os.fstat(old.fileno())
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _is_device(path: str) -> bool:
    return os.path.lexists(path) and stat.S_ISCHR(os.lstat(path).st_mode)


@dataclass
class _Scan:
    """What has been seen of the files since they were last written."""

    dirty: list[str] | None = None
    tree: str | None = None


class Files:
    """`path` as the git directory of `repo` sees it. No git directory inside `path` is used."""

    def __init__(
        self,
        repo: Repo,
        path: str,
        index: str,
        left_out: Iterable[str] = (),
    ) -> None:
        self.repo = repo
        self.path = path
        self.index = index
        self.left_out = set(left_out)  # untracked paths that are not the run's work
        self.settings: list[str] = []  # options for every call of git
        self.env: Mapping[str, str] = {}  # variables for every call of git
        # These two are filled in by `dirty`. A folder ends in a slash.
        self.held_back: list[str] = []  # changed files that no commit may hold, such as secrets
        self.all_untracked: list[str] = []  # every untracked path
        self._writers: list[None] = []  # an item for each open `writing`, in any thread
        self._scan: _Scan | None = None  # None outside `remembering`

    def git(
        self, *args: str, index: str | None = None, stdin: str = "", env: Mapping[str, str] = {}
    ) -> str:
        place = (f"--git-dir={self.repo.git_dir}", f"--work-tree={self.path}")
        env = {**self.env, **env, "GIT_INDEX_FILE": index or self.index}
        return internal_git(self.path, *self.settings, *place, *args, stdin=stdin, env=env)

    def untracked(self, *options: str) -> list[str]:
        return split_z(self.git("ls-files", "-z", "--others", *options))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Wraps whatever may change the files, so that no earlier scan is trusted."""
        self._writers.append(None)
        try:
            yield
        finally:
            self.forget_scan()
            self._writers.pop()

    @contextmanager
    def remembering(self) -> Iterator[None]:
        """Meanwhile the files are scanned again only after `writing` or `forget_scan`."""
        was_remembering, self._scan = self._scan is not None, self._scan or _Scan()
        try:
            yield
        finally:
            if not was_remembering:
                self._scan = None

    def forget_scan(self) -> None:
        if self._scan:
            self._scan = _Scan()

    def _last_scan(self) -> _Scan:
        return _Scan() if self._writers or not self._scan else self._scan

    @property
    def is_being_written(self) -> bool:
        return bool(self._writers)

    def holds_back_new(self, path: str) -> bool:
        """Whether a new file stays out of every commit, though git does not ignore it."""
        return artifacts.is_secret(path)

    def holds_back_edit(self, path: str) -> bool:
        return False

    def dirty(self) -> list[str]:
        """The paths that differ from the index, and that a commit would hold."""
        scan = self._last_scan()
        if scan.dirty is None:
            scan.dirty = self._find_dirty()
        return list(scan.dirty)

    def _find_dirty(self) -> list[str]:
        rows = split_z(self.git("ls-files", "-z", "-t", "--modified", "--others", "--directory"))
        paths, new = [row[2:] for row in rows if row[0] != "?"], []
        # An agent's sandbox hides a file by mounting /dev/null over it, which is no edit.
        paths = [path for path in paths if not _is_device(f"{self.path}/{path}")]
        self.all_untracked = [row[2:] for row in rows if row[0] == "?"]
        places = [path for path in self.all_untracked if not is_among(path, self.left_out)]
        places += [path for path in paths if os.path.isdir(f"{self.path}/{path}")]
        skip = ("--exclude-standard", *artifacts.excluding(artifacts.patterns(self.path)))
        only = [f":(literal){path}" for path in places] if len(places) <= _MOST_PATHSPECS else []
        for path in self.untracked(*skip, "--", *only) if places else ():
            if is_among(path, self.left_out):
                continue
            if path.endswith("/"):  # Project generators run `git init` in what they make.
                inner = Files(self.repo, f"{self.path}/{path}", f"{self.index}.none")
                new += [path + name for name in inner.untracked(*skip) if not name.endswith("/")]
            elif not artifacts.is_placeholder(self.path, path):
                new.append(path)
        self.held_back = [*filter(self.holds_back_new, new), *filter(self.holds_back_edit, paths)]
        return sorted({*paths, *new}.difference(self.held_back))

    def staged(self, index: str, commit: str) -> list[str]:
        """The paths in which `index` differs from `commit`."""
        return split_z(self.git("diff-index", "--cached", "--name-only", "-z", commit, index=index))

    def set_entries(self, index: str, rows: Collection[str]) -> None:
        """Sets entries of `index`, whatever the files hold."""
        self.git("update-index", "-z", "--index-info", index=index, stdin=join_z(rows))

    @contextmanager
    def scratch(self) -> Iterator[str]:
        """A copy of the index to work on, so that a killed git leaves no lock in our way."""
        os.makedirs(self.repo.state("scratch"), exist_ok=True)
        copy = self.repo.state("scratch", os.urandom(8).hex())
        try:
            copy_index(self.index, copy)
            yield copy
        finally:
            remove(copy)

    def stage(self, index: str, paths: Collection[str]) -> str:
        """Puts the present state of `paths` in `index`, and gives its tree."""
        if paths:
            flags = ("--add", "--remove", "--replace", "-z", "--stdin")
            # git will not look behind a link that has taken a folder's place.
            links = {f"{path}/" for path in paths if self._is_link(path)}
            reachable = [path for path in paths if not is_among(path, links)]
            self.git("update-index", *flags, index=index, stdin=join_z(reachable))
        return self.git("write-tree", index=index)

    def tree(self, dirty: Collection[str] | None = None) -> str:
        """The index's tree with the present state of `dirty`, or of all that is."""
        paths, scan = sorted(self.dirty() if dirty is None else dirty), self._last_scan()
        if paths != scan.dirty:
            scan = _Scan()
        if scan.tree is None:
            with self.scratch() as index:
                scan.tree = self.stage(index, paths)
        return scan.tree

    def track(self, commit: str, *, check_out: bool = False, since: str | None = None) -> None:
        """Makes `commit` what the files are compared with.

        If the index is known to hold `since`, git need only look at what differs from that.
        """
        if commit == since:
            return
        with self.writing(), self.scratch() as index:
            if not (since and self._move_index(index, since, commit, check_out)):
                flags = ("--reset", "-u") if check_out else ("--reset",)
                self.git("read-tree", *flags, commit, index=index)
            self.replace_index(index)

    def _move_index(self, index: str, old: str, new: str, check_out: bool) -> bool:
        """Does what `git read-tree` would, but only for what differs. False if it cannot."""
        try:
            changes = objects.differences(self.repo.root, old, new)
        except GitError:  # `old` has been pruned.
            return False
        if check_out and (
            os.path.exists(f"{self.repo.git_dir}/info/sparse-checkout")
            or any(c.is_submodule or c.path.endswith(".gitattributes") for c in changes)
        ):
            return False
        self.set_entries(index, [change.new_entry for change in changes])
        if check_out:
            for change in changes:
                if change.is_deletion:
                    self.delete(change.path)
            coming = join_z([change.path for change in changes if not change.is_deletion])
            self.git("checkout-index", "-f", "-u", "-z", "--stdin", index=index, stdin=coming)
        return True

    def delete(self, path: str) -> None:
        """Removes `path`, and the folders that held nothing else. No link is followed."""
        self.forget_scan()
        if has_no_link_above(self.path, path := path.rstrip("/")):
            throw_away(f"{self.path}/{path}")
            with suppress(OSError):
                while path := os.path.dirname(path):
                    os.rmdir(f"{self.path}/{path}")

    def replace_index(self, index: str) -> None:
        """Puts a copy of `index` in place at once, so that a reader never sees half of it."""
        self.forget_scan()
        copy_index(index, f"{self.index}.new")
        os.replace(f"{self.index}.new", self.index)

    def become(self, tree: str) -> None:
        """Makes the files those of `tree`. Files that no commit would hold stay."""
        dirty = self.dirty()
        with self.writing(), self.scratch() as index:
            present = self.stage(index, dirty)
            if not self._move_index(index, present, tree, check_out=True):
                self.git("read-tree", "-u", "--reset", tree, index=index)

    def obstacles(self, present: str, wanted: str) -> list[str]:
        """Files outside the tree `present`, such as ignored ones, that `wanted` would replace."""
        leaving = set(changed(self.path, present, wanted, "--diff-filter=D"))
        found: set[str] = set()
        for path in changed(self.path, present, wanted, "--diff-filter=A"):
            for folder, folders, names in os.walk(f"{self.path}/{path}"):
                inside = (os.path.relpath(f"{folder}/{n}", self.path) for n in names + folders)
                found.update(filter(self._is_file, inside))
            while path:
                if self._is_file(path):
                    found.add(path)
                path = os.path.dirname(path)
        return sorted(path for path in found - leaving if not self._is_alias(path, leaving))

    def _is_alias(self, path: str, others: set[str]) -> bool:
        """Whether `path` only seems to exist, as one of `others` in another case."""
        return not has_exact_case(self.path, path) and path.casefold() in map(str.casefold, others)

    def _is_link(self, path: str) -> bool:
        return os.path.islink(f"{self.path}/{path}")

    def _is_file(self, path: str) -> bool:
        return is_file(f"{self.path}/{path}")


def users_files(repo: Repo, left_out: Iterable[str] = ()) -> Files:
    """The user's checkout against their own index, which is only ever read and copied."""
    return Files(repo, repo.root, os.path.join(repo.git_dir, "index"), left_out)
