"""Replaces files in the user's checkout, all of them or none, even if the process is killed."""

import filecmp
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from sizeup import locks, record_files
from sizeup.errors import SizeupError
from sizeup.workspace import lfs, objects
from sizeup.workspace.disk import has_exact_case, has_no_link_above, is_file, remove, size_and_time
from sizeup.workspace.files import Files, users_files
from sizeup.workspace.git import GitError, Repo, git_bytes, resolve

_FILE_MODES = ("100644", "100755")
_OUR_LOCK = "held by sizeup apply"


class Journal(msgspec.Struct, frozen=True):
    """What it takes to undo or finish a replacement of files that was killed."""

    marks: dict[str, str]  # each path's size and time once it has been replaced
    head: str | None = None
    commit: str | None = None  # Once HEAD is here, recovery finishes instead of undoing.


def recover(repo: Repo) -> None:
    """Finishes or undoes an apply that was killed in this checkout, if there is one."""
    if os.path.exists(_journal_folder(users_files(repo))):
        with turn(repo):
            pass


@contextmanager
def turn(repo: Repo) -> Iterator[None]:
    """One apply at a time has the repository. It first clears up after one that was killed."""
    with locks.hold(repo.state("locks", ".apply")):
        _recover(users_files(repo))
        yield


@contextmanager
def replacing(
    files: Files, present: str, wanted: str, head: str | None, commit: str | None = None
) -> Iterator[None]:
    """Takes the user's files from the tree `present` to `wanted`, and back if anything fails.

    The new files are all written aside first, then renamed into place. Hard links keep the old
    ones, so going back needs no disk space. After a kill, `recover` goes back.
    """
    folder = _journal_folder(files)
    changes = objects.differences(files.repo.root, present, wanted)
    changes = [change for change in changes if not change.is_submodule]
    try:
        os.makedirs(folder)
        _draft(files, present, changes, folder)
        for path in (change.path for change in changes):
            if _has_file(files.path, path):
                _link(f"{files.path}/{path}", f"{folder}/old/{path}")
        marks = {change.path: _mark(f"{folder}/new", change.path) for change in changes}
        record_files.save(f"{folder}/journal.json", Journal(marks, head, commit))
        _install(files, f"{folder}/new", list(marks))
        yield
    except BaseException:
        _recover(files)
        raise
    _forget(folder)


def keep_newly_ignored(files: Files, present: str, wanted: str) -> list[str]:
    """Inside `replacing`, puts back the files that leave git and are ignored, such as a .env."""
    leaving = objects.changed(files.path, present, wanted, "--diff-filter=D")
    old = f"{_journal_folder(files)}/old"
    leaving = [p for p in leaving if _has_file(old, p) and not os.path.lexists(f"{files.path}/{p}")]
    if not leaving:
        return []
    try:
        flags = ("--no-index", "-z", "--stdin")
        ignored = objects.split_z(files.git("check-ignore", *flags, stdin=objects.join_z(leaving)))
    except GitError:  # It exits with 1 if none is ignored.
        return []
    _install(files, old, ignored)
    return ignored


def _journal_folder(files: Files) -> str:
    return files.repo.state("applying", objects.safe_name(files.path))


def _draft(files: Files, present: str, changes: list[objects.Change], folder: str) -> None:
    """Writes the new files under `folder`. They keep the old ones' modes and filtered content."""
    old = [c for c in changes if int(c.old_mode) and _has_file(files.path, c.path)]
    with files.scratch() as index:
        files.git("read-tree", "--reset", present, index=index)
        files.set_entries(
            index, [change.old_entry for change in old]
        )  # This drops assume-unchanged.
        seen = files.stage(index, [change.path for change in old])
        if hidden := objects.changed(files.repo.root, present, seen):
            raise SizeupError(
                f"Nothing was applied: {objects.a_few(hidden)} has edits that git does not see.",
                "Undo `git update-index --assume-unchanged` and commit them, then apply again.",
            )
        names = objects.join_z([change.path for change in old if change.old_mode in _FILE_MODES])
        asked = objects.split_z(files.git("check-attr", "-z", "--stdin", "filter", stdin=names))
        pairs = zip(asked[::3], asked[2::3], strict=True)
        filtered = [path for path, value in pairs if value not in ("unspecified", "unset")]
        _check_out(files, index, filtered, f"{folder}/base")
        files.set_entries(index, [change.new_entry for change in changes])
        _check_out(files, index, [c.path for c in changes if int(c.new_mode)], f"{folder}/new")
    for path in filtered:
        _keep_stripped(files, path, folder)
    for change in old:
        if change.old_mode in _FILE_MODES and change.new_mode in _FILE_MODES:
            mode = stat.S_IMODE(os.stat(f"{files.path}/{change.path}").st_mode)
            if change.new_mode != change.old_mode:
                mode = mode | (mode & 0o444) >> 2 if change.new_mode == "100755" else mode & ~0o111
            os.chmod(f"{folder}/new/{change.path}", mode)


def _check_out(files: Files, index: str, paths: list[str], folder: str) -> None:
    if paths:
        flags = ("-z", "--stdin", "--ignore-skip-worktree-bits", f"--prefix={folder}/")
        files.git(
            *lfs.NO_DOWNLOAD, "checkout-index", *flags, index=index, stdin=objects.join_z(paths)
        )


def _keep_stripped(files: Files, path: str, folder: str) -> None:
    """Merges into the new file what a clean filter hides from git, such as a notebook's outputs."""
    theirs, base, new = f"{files.path}/{path}", f"{folder}/base/{path}", f"{folder}/new/{path}"
    if filecmp.cmp(theirs, base, shallow=False):
        return
    try:
        Path(new).write_bytes(git_bytes(files.path, "merge-file", "-p", theirs, base, new))
    except GitError:
        raise SizeupError(
            f"Nothing was applied: your {path} holds content that its git filter strips, and that "
            "cannot be merged with the run's change.",
            "Keep a copy of the file, clear that content from it, then apply again.",
        ) from None


def _has_file(root: str, path: str) -> bool:
    """Whether there is a file or link at `path` that is not reached through a link."""
    return (
        is_file(f"{root}/{path}") and has_no_link_above(root, path) and has_exact_case(root, path)
    )


def _mark(root: str, path: str) -> str:
    return size_and_time(f"{root}/{path}") if _has_file(root, path) else "absent"


def _link(file: str, link: str) -> None:
    os.makedirs(os.path.dirname(link), exist_ok=True)
    try:
        os.link(file, link, follow_symlinks=False)
    except OSError:  # The git directory is on another file system.
        shutil.copy2(file, link, follow_symlinks=False)


def _install(files: Files, source: str, paths: list[str]) -> None:
    """Makes `paths` as they are under `source`, each in one step. Doing it twice does no harm."""
    coming = {path for path in paths if _has_file(source, path)}
    for path in paths:
        if path not in coming and _has_file(files.path, path):
            files.delete(path)
    for path in sorted(coming):
        target = f"{files.path}/{path}"
        if not is_file(target):
            for folder, _, _ in os.walk(target, topdown=False):
                os.rmdir(folder)
        _link(f"{source}/{path}", draft := _draft_name(target))
        os.replace(draft, target)
        remove(draft)  # Renaming one link onto another of the same file does nothing.


def _draft_name(target: str) -> str:
    return f"{os.path.dirname(target)}/.sizeup-apply"


def move_branch(files: Files, head: str | None, commit: str) -> None:
    """Moves HEAD and the index. Our index.lock is a link, so recovery can tell it from git's."""
    lock = f"{files.index}.lock"
    try:
        os.symlink(_OUR_LOCK, lock)
    except FileExistsError:
        raise GitError(f"{lock} exists, so another git command is at work.") from None
    try:
        with files.scratch() as index:
            changes = objects.differences(
                files.path, head or objects.tree_of(files.path, None), commit
            )
            files.set_entries(index, [change.new_entry for change in changes])
            files.git(
                "update-index", "-q", "--ignore-missing", "--unmerged", "--refresh", index=index
            )
            if resolve(files.path) != commit:
                objects.internal_git(
                    files.path, "update-ref", "-m", "sizeup apply", "HEAD", commit, head or ""
                )
            files.replace_index(index)
    finally:
        os.unlink(lock)


def _recover(files: Files) -> None:
    """Finishes or undoes a replacement that was cut short. Files edited since then stay."""
    folder, lock = _journal_folder(files), f"{files.index}.lock"
    if journal := record_files.load(f"{folder}/journal.json", Journal):
        if os.path.islink(lock) and os.readlink(lock) == _OUR_LOCK:
            os.unlink(lock)
        now = resolve(files.path)
        if journal.commit and now == journal.commit:
            move_branch(files, journal.head, journal.commit)
        elif now == journal.head:
            for path in journal.marks:
                remove(_draft_name(f"{files.path}/{path}"))
            ours = [p for p, was in journal.marks.items() if _mark(files.path, p) == was]
            _install(files, f"{folder}/old", ours)
    _forget(folder)


def _forget(folder: str) -> None:
    remove(f"{folder}/journal.json")  # First, so that no recovery restores half of the old files.
    remove(folder)
