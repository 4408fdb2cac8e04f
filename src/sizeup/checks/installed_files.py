"""Tells whether installed files have changed, and copies them to another place."""

import mmap
import os
import re
import shutil
import stat
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

# What tools cache among the installed packages while they run.
_CACHE = re.compile(
    r"__pycache__|.*\.(?:tsbuildinfo|log)|\.(?:cache|tmp|temp|lock|astro|mf|vite(?:st|-temp)?)"
    r"|\.pnpm-workspace-state.*"
)
# `uv run` installs the project itself again whenever its manifest has a new time. So these files
# are compared by content.
_WRITTEN_AGAIN = re.compile(
    r"\.pth$|\.dist-info/|/site-packages/_+editable[^/]*$|/(?:\.?venv|python)/bin/[^/]+$"
)
_LARGEST_READ = 1_000_000


class CannotMove(OSError):
    """A file would not work in another place."""


def walk(path: str) -> Iterator[tuple[str, os.stat_result]]:
    """Each file and link at or under `path`, but for caches. No link is followed."""
    waiting = [path.rstrip("/")]
    while waiting:
        with suppress(OSError):
            status = os.lstat(path := waiting.pop())
            if stat.S_ISDIR(status.st_mode):
                waiting += [f"{path}/{n}" for n in os.listdir(path) if not _CACHE.fullmatch(n)]
            else:
                yield path, status


def digest(root: str, paths: Collection[str]) -> int:
    """Changes with the name, size or time of any file under `paths`. Few files are opened."""
    return sum(
        zlib.crc32(os.fsencode(f"{file[len(root) :]} {_state(file, status)}"))
        for path in paths
        for file, status in walk(os.path.join(root, path))
    )


def _state(file: str, status: os.stat_result) -> str:
    if file.endswith((".dist-info/RECORD", ".dist-info/uv_cache.json")):
        return ""  # These only tell when and how the package was installed.
    is_small = stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_READ
    if is_small and _WRITTEN_AGAIN.search(file):
        with suppress(OSError), open(file, "rb") as opened:
            return str(zlib.crc32(opened.read()))
    return f"{status.st_size} {status.st_mtime_ns}"


def copy(source: str, target: str, moves: Mapping[str, str], *, exactly: bool = False) -> None:
    """Copies a file or folder. Where a text or a link names a key of `moves`, it gets the value.

    Nothing is shared with the source, so no write to the copy can reach it. A compiled file
    cannot be edited like that: `exactly` raises CannotMove for one, and for a link to nowhere.
    """
    _Copier(moves, exactly).copy(source.rstrip("/"), target.rstrip("/"))


class _Copier:
    def __init__(self, moves: Mapping[str, str], exactly: bool) -> None:
        self._moves = {os.fsencode(old): os.fsencode(new) for old, new in moves.items()}
        longest_first = sorted(self._moves, key=len, reverse=True)
        self._old = re.compile(b"(?:%s)(?![\\w.-])" % b"|".join(map(re.escape, longest_first)))
        self._exactly = exactly

    def copy(self, source: str, target: str) -> None:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        waiting = [(source, target)]
        while waiting:
            source, target = waiting.pop()
            status = os.lstat(source)
            if stat.S_ISDIR(status.st_mode):
                os.makedirs(target, exist_ok=True)
                names = [n for n in os.listdir(source) if n not in (".cache", ".vite", ".git")]
                waiting += [(f"{source}/{name}", f"{target}/{name}") for name in names]
            elif stat.S_ISLNK(status.st_mode):
                self._copy_link(source, target)
            elif stat.S_ISREG(status.st_mode):
                self._copy_file(source, target, status)

    def _copy_link(self, source: str, target: str) -> None:
        destination = os.readlink(os.fsencode(source))
        if self._exactly and os.path.isabs(destination) and not os.path.exists(destination):
            raise CannotMove(f"{source} leads to a file that only its own workspace has.")
        os.symlink(self._moved(destination), target)

    def _copy_file(self, source: str, target: str, status: os.stat_result) -> None:
        text = None
        # Python corrects the path in its bytecode by itself.
        if status.st_size and not source.endswith(".pyc"):
            with (
                open(source, "rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
            ):
                if any(content.find(old) >= 0 for old in self._moves):
                    if content.find(b"\0") < 0:
                        text = self._moved(content[:])
                    elif self._exactly:
                        raise CannotMove(f"{source} is compiled, and names its own place.")
        if text is None:
            shutil.copyfile(source, target)
        else:
            with open(target, "wb") as copied:
                copied.write(text)
        os.chmod(target, stat.S_IMODE(status.st_mode))
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))

    def _moved(self, text: bytes) -> bytes:
        return self._old.sub(lambda old: self._moves[old[0]], text) if self._moves else text
