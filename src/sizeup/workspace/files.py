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
from itertools import islice

from sizeup import process
from sizeup.environment import data_dir
from sizeup.workspace import artifacts, objects, run_refs
from sizeup.workspace.git import GitError, Repo
from sizeup.workspace.objects import changed, entries, listing, plumb

_MOST_PATHSPECS = 200
_FEW_FILES = 100  # These are deleted faster than a process starts.


def within(path: str, places: Collection[str]) -> bool:
    """Whether `path` is one of `places`, or under one that ends in a slash."""
    end = 0
    while places and (end := path.find("/", end) + 1):
        if path[:end] in places:
            return True
    return path in places


def copy_index(source: str, target: str) -> None:
    """Copies an index with its time, which tells git which entries it cannot trust."""
    with suppress(FileNotFoundError), open(source, "rb") as old:
        with open(target, "wb") as new:
            shutil.copyfileobj(old, new)
        status = os.fstat(old.fileno())
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def is_file(path: str) -> bool:
    """Whether there is something other than a real folder at `path`."""
    return os.path.islink(path) or (os.path.exists(path) and not os.path.isdir(path))


def _is_device(path: str) -> bool:
    return os.path.lexists(path) and stat.S_ISCHR(os.lstat(path).st_mode)


def is_inside(path: str, root: str) -> bool:
    """Whether `path` is in `root`, once links are followed."""
    return f"{os.path.realpath(path)}/".startswith(f"{os.path.realpath(root)}/")


def reaches(root: str, path: str) -> bool:
    """Whether none of the folders from `root` down to `path` is a link."""
    folder = os.path.dirname(f"{os.path.realpath(root)}/{path}")
    return os.path.realpath(folder) == folder


def is_spelled_so(root: str, path: str) -> bool:
    """Whether the existing `path` has just this case, which some file systems ignore."""
    for name in path.split("/"):
        ignores_case = name != name.swapcase() and os.path.lexists(f"{root}/{name.swapcase()}")
        if ignores_case and name.isascii() and name not in os.listdir(root):
            return False
        root = f"{root}/{name}"
    return True


def mark(file: str) -> str:
    """The file's size and time, which change whenever it is written."""
    with suppress(OSError):
        status = os.lstat(file)
        return f"{status.st_size} {status.st_mtime_ns}"
    return "absent"


def remove(path: str) -> None:
    path = path.rstrip("/")
    if os.path.islink(path) or not os.path.isdir(path):
        with suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(path)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:  # Go's module cache and some tests leave read-only folders.
        os.chmod(path, 0o700)
        for folder, folders, _ in os.walk(path):
            for inner in (f"{folder}/{name}" for name in folders):
                if not os.path.islink(inner):
                    os.chmod(inner, 0o700)
        shutil.rmtree(path)


def throw_away(path: str) -> None:
    """As `remove`, but a large folder is only moved, and another process deletes it.

    Deleting an install or a database takes seconds on many disks, which no verdict should wait for.
    """
    path, trash = path.rstrip("/"), os.path.join(data_dir(), "trash")
    names = (name for _, folders, files in os.walk(path) for name in (*folders, *files))
    if not os.path.islink(path) and any(islice(names, _FEW_FILES, None)):
        with suppress(OSError):  # The trash may be read-only, or on another disk.
            os.makedirs(trash, mode=0o700, exist_ok=True)
            os.rename(path, os.path.join(trash, os.urandom(8).hex()))
            process.detach("sizeup.workspace.empty_trash", trash)
    remove(path)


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
        self.settings: list[str] = []  # git's options, for every call
        self.env: Mapping[str, str] = {}  # and its variables
        self._writers: list[None] = []
        self._scan: _Scan | None = None  # None outside `remembering`
        self.held_back: list[str] = []  # what the last `dirty` found, but kept out
        self.others: list[str] = []  # all that it found untracked; a folder ends in a slash
        self.repo = repo
        self.path = path
        self.index = index
        self.left_out = set(left_out)  # untracked paths that are not the run's work

    def git(
        self, *args: str, index: str | None = None, stdin: str = "", env: Mapping[str, str] = {}
    ) -> str:
        place = (f"--git-dir={self.repo.git_dir}", f"--work-tree={self.path}")
        env = {**self.env, **env, "GIT_INDEX_FILE": index or self.index}
        return plumb(self.path, *self.settings, *place, *args, stdin=stdin, env=env)

    def untracked(self, *options: str) -> list[str]:
        return entries(self.git("ls-files", "-z", "--others", *options))

    @contextmanager
    def writing(self) -> Iterator[None]:
        self._writers.append(None)
        try:
            yield
        finally:
            self.forget()
            self._writers.pop()

    @contextmanager
    def remembering(self) -> Iterator[None]:
        """Meanwhile the files are scanned again only after `writing` or `forget`."""
        was_remembering, self._scan = self._scan is not None, self._scan or _Scan()
        try:
            yield
        finally:
            if not was_remembering:
                self._scan = None

    def forget(self) -> None:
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
        rows = entries(self.git("ls-files", "-z", "-t", "--modified", "--others", "--directory"))
        paths, new = [row[2:] for row in rows if row[0] != "?"], []
        # An agent's sandbox hides a file by mounting /dev/null over it, which is no edit.
        paths = [path for path in paths if not _is_device(f"{self.path}/{path}")]
        self.others = [row[2:] for row in rows if row[0] == "?"]
        places = [path for path in self.others if not within(path, self.left_out)]
        places += [path for path in paths if os.path.isdir(f"{self.path}/{path}")]
        skip = ("--exclude-standard", *artifacts.excluding(artifacts.patterns(self.path)))
        only = [f":(literal){path}" for path in places] if len(places) <= _MOST_PATHSPECS else []
        for path in self.untracked(*skip, "--", *only) if places else ():
            if within(path, self.left_out):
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
        return entries(self.git("diff-index", "--cached", "--name-only", "-z", commit, index=index))

    def enter(self, index: str, rows: Collection[str]) -> None:
        """Sets entries of `index`, whatever the files hold."""
        self.git("update-index", "-z", "--index-info", index=index, stdin=listing(rows))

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
            reachable = [path for path in paths if not within(path, links)]
            self.git("update-index", *flags, index=index, stdin=listing(reachable))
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
            self.adopt(index)

    def _move_index(self, index: str, old: str, new: str, check_out: bool) -> bool:
        """Does what `git read-tree` would, without reading every tree. False if it cannot."""
        try:
            changes = objects.differences(self.repo.root, old, new)
        except GitError:  # `old` has been pruned.
            return False
        if check_out and (
            os.path.exists(f"{self.repo.git_dir}/info/sparse-checkout")
            or any(c.is_submodule or c.path.endswith(".gitattributes") for c in changes)
        ):
            return False
        self.enter(index, [change.new_entry for change in changes])
        if check_out:
            for change in changes:
                if not int(change.new_mode):
                    self.take_out(change.path)
            coming = listing([change.path for change in changes if int(change.new_mode)])
            self.git("checkout-index", "-f", "-u", "-z", "--stdin", index=index, stdin=coming)
        return True

    def take_out(self, path: str) -> None:
        """Removes `path`, and the folders that held nothing else. No link is followed."""
        self.forget()
        if reaches(self.path, path := path.rstrip("/")):
            throw_away(f"{self.path}/{path}")
            with suppress(OSError):
                while path := os.path.dirname(path):
                    os.rmdir(f"{self.path}/{path}")

    def adopt(self, index: str) -> None:
        """Puts a copy of `index` in place at once, so that a reader never sees half of it."""
        self.forget()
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
        return not is_spelled_so(self.path, path) and path.casefold() in map(str.casefold, others)

    def _is_link(self, path: str) -> bool:
        return os.path.islink(f"{self.path}/{path}")

    def _is_file(self, path: str) -> bool:
        return is_file(f"{self.path}/{path}")


class Work:
    """A run's files on top of its last commit, and the ref that keeps them, if `lasting`."""

    def __init__(
        self,
        files: Files,
        head: str,
        run_id: str,
        lane: str | None,
        saved: str | None,
        *,
        lasting: bool = True,
    ) -> None:
        self.files = files  # whose index holds `head`
        self.head = head
        self.ref = run_refs.work_ref(run_id, lane)
        self.saved = saved  # what `ref` points to
        self._run_id = run_id
        self.lasting = lasting
        self.last_dirty: list[str] = []  # the paths in which the last snapshot differs from `head`
        self._snapshots: dict[tuple[str, str], str] = {}

    def snapshot(self) -> str:
        """A commit of the present files, kept under the ref: `head` itself if they match it."""
        commit = self.head
        self.last_dirty = self.files.dirty()
        if self.last_dirty:
            commit = self.commit_of(self.files.tree(self.last_dirty))
        self.keep(commit)
        return commit

    def commit_of(self, tree: str) -> str:
        key = (self.head, tree)
        if key not in self._snapshots:
            self._snapshots[key] = objects.internal_commit(
                self.files.repo.root, tree, self.head, "Unfinished work"
            )
        return self._snapshots[key]

    def keep(self, commit: str) -> None:
        if commit != (self.saved or self.head):
            self._move({}, commit, commit)

    def advance(self, commit: str, moves: Mapping[str, str | None], saved: str | None) -> None:
        """Makes `commit` the head, and `moves` with it.

        After a rewrite, the ref stays at `saved`: a kill may leave the old head on record.
        """
        self._move(moves, saved or commit, commit)
        self.files.track(commit, since=self.head)
        self.head = commit

    def _move(self, moves: Mapping[str, str | None], saved: str, kept: str) -> None:
        if self.lasting:
            keeping = run_refs.keeping(self._run_id, kept)
            objects.move_refs(self.files.repo.root, {**moves, **keeping, self.ref: saved})
        self.saved = saved


def users_files(repo: Repo, left_out: Iterable[str] = ()) -> Files:
    """The user's checkout against their own index, which is only ever read and copied."""
    return Files(repo, repo.root, os.path.join(repo.git_dir, "index"), left_out)


def unshare(folder: str) -> None:
    """Gives each hard-linked file under `folder` contents of its own."""
    for parent, _, names in os.walk(folder):
        for path in (f"{parent}/{name}" for name in names):
            with suppress(FileNotFoundError):
                facts = os.lstat(path)
                if facts.st_nlink > 1 and stat.S_ISREG(facts.st_mode):
                    os.replace(shutil.copy2(path, f"{path}.{os.urandom(6).hex()}"), path)
