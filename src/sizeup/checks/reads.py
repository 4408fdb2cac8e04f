"""Sees which files a command opens, through Linux's inotify.

Only the given folders are watched, and not those inside them. A tool that trusts a file's time
does not open it again, so have the files `touched` where every read must be seen.
"""

import os
import selectors
import stat
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

LARGEST_TOUCHED = 1_000_000  # bytes. Git reads each touched file again.


@dataclass
class Seen:
    """Paths are spelled as their folders were given. The top folder is ""."""

    opened: set[str] = field(default_factory=set)
    listed: set[str] = field(default_factory=set)
    complete: bool = False  # False if anything may have been missed


def folders_of(paths: Iterable[str]) -> set[str]:
    """Every folder that holds one of `paths`, at any depth."""
    found = {""}
    for path in paths:
        while (path := path.rpartition("/")[0]) not in found:
            found.add(path)
    return found


@contextmanager
def touched(root: str, paths: Iterable[str]) -> Iterator[None]:
    """Meanwhile the files have the present time, as in a fresh checkout.

    They get their own back afterwards, or an agent would take them for files that it has not read.
    """
    times = {}
    for path in (os.path.join(root, path) for path in paths):
        with suppress(FileNotFoundError, NotADirectoryError):
            before = os.lstat(path)
            if stat.S_ISREG(before.st_mode) and before.st_size <= LARGEST_TOUCHED:
                os.utime(path, follow_symlinks=False)
                times[path] = (before.st_mtime_ns, os.lstat(path).st_mtime_ns)
    try:
        yield
    finally:
        for path, (own, given) in times.items():
            with suppress(FileNotFoundError, NotADirectoryError):
                if os.lstat(path).st_mtime_ns == given:
                    os.utime(path, ns=(own, own), follow_symlinks=False)


@contextmanager
def watch(root: str, folders: Iterable[str]) -> Iterator[Seen]:
    """What was opened meanwhile in `folders`. The result is filled in when the block ends."""
    seen = Seen()
    with ExitStack() as stack:
        if sys.platform == "linux":
            with suppress(OSError):  # The user's allowance of watches is used up.
                stack.enter_context(_watching(root, folders, seen))
        yield seen


@contextmanager
def _watching(root: str, folders: Iterable[str], seen: Seen) -> Iterator[None]:
    from inotify_simple import INotify, flags

    with INotify() as events, ExitStack() as stack:
        watched: dict[int, str] = {}
        for folder in folders:
            with suppress(FileNotFoundError, NotADirectoryError):
                watched[events.add_watch(os.path.join(root, folder), flags.OPEN)] = folder
        seen.complete = _reports_reads(events, root, watched.values())

        def take_events() -> None:
            for event in events.read(timeout=0):
                if event.mask & (flags.Q_OVERFLOW | flags.UNMOUNT):
                    seen.complete = False
                elif event.mask & flags.OPEN:
                    path = os.path.join(watched[event.wd], event.name).rstrip("/")
                    (seen.listed if event.mask & flags.ISDIR else seen.opened).add(path)

        finished, finish = os.pipe()
        stack.callback(os.close, finished)

        def listen() -> None:  # The kernel keeps only so many events.
            with selectors.PollSelector() as selector:
                selector.register(events, selectors.EVENT_READ)
                selector.register(finished, selectors.EVENT_READ)
                while all(key.fd != finished for key, _ in selector.select()):
                    take_events()

        listener = threading.Thread(target=listen, daemon=True)
        listener.start()
        try:
            yield
        finally:
            os.write(finish, b".")
            os.close(finish)
            listener.join()
            take_events()


def _reports_reads(events: Any, root: str, folders: Iterable[str]) -> bool:
    """Some file systems accept a watch and then say nothing, so one folder is opened as a test."""
    for folder in folders:
        os.listdir(os.path.join(root, folder))
        return bool(events.read(timeout=0))
    return False
