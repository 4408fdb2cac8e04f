"""Asks about files and removes them, with care for links. Nothing here uses git."""

import os
import shutil
import stat
from collections.abc import Collection
from contextlib import suppress
from itertools import islice

from sizeup import process
from sizeup.environment import data_dir

_FEW_FILES = 100  # These are deleted faster than a process starts.


def is_among(path: str, places: Collection[str]) -> bool:
    """Whether `path` is one of `places`, or under one that ends in a slash."""
    end = 0
    while places and (end := path.find("/", end) + 1):
        if path[:end] in places:
            return True
    return path in places


def is_file(path: str) -> bool:
    """Whether there is something other than a real folder at `path`."""
    return os.path.islink(path) or (os.path.exists(path) and not os.path.isdir(path))


def is_inside(path: str, root: str) -> bool:
    """Whether `path` is in `root`, once links are followed."""
    root = os.path.realpath(root)
    return os.path.commonpath([os.path.realpath(path), root]) == root


def has_no_link_above(root: str, path: str) -> bool:
    """Whether none of the folders from `root` down to `path` is a link."""
    folder = os.path.dirname(f"{os.path.realpath(root)}/{path}")
    return os.path.realpath(folder) == folder


def has_exact_case(root: str, path: str) -> bool:
    """Whether the existing `path` has just this case, which some file systems ignore."""
    for name in path.split("/"):
        ignores_case = name != name.swapcase() and os.path.lexists(f"{root}/{name.swapcase()}")
        if ignores_case and name.isascii() and name not in os.listdir(root):
            return False
        root = f"{root}/{name}"
    return True


def size_and_time(file: str) -> str:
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


def unshare(folder: str) -> None:
    """Gives each hard-linked file under `folder` contents of its own."""
    for parent, _, names in os.walk(folder):
        for path in (f"{parent}/{name}" for name in names):
            with suppress(FileNotFoundError):
                facts = os.lstat(path)
                if facts.st_nlink > 1 and stat.S_ISREG(facts.st_mode):
                    os.replace(shutil.copy2(path, f"{path}.{os.urandom(6).hex()}"), path)
