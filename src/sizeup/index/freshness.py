"""Tells whether a checkout has changed, from file times alone.

`git status` would take longer, and would run the repository's own filter commands.
"""

import marshal
import os
import sqlite3

from sizeup.index.tables import fact, remember

# Files show edits. Folders and git's own files show additions, removals and commits.
GROUPS = ("contents", "layout", "history")
ABSENT = -1
UNSETTLED = 0  # the stamp of a file so new that another write could leave its time the same


def stamps(root: str, paths: list[bytes]) -> list[int]:
    """When each file last changed. Unlike an mtime, no tool can set a ctime back."""
    found: list[int] = []
    folder, stat, add = os.open(root, os.O_RDONLY), os.stat, found.append
    try:
        for path in paths:
            try:
                add(stat(path, dir_fd=folder).st_ctime_ns)
            except OSError:
                add(ABSENT)
    finally:
        os.close(folder)
    return found


def settled(root: str, paths: list[bytes], since: int) -> list[int]:
    """Stamps to store for files that were read no earlier than the time `since`."""
    return settle(stamps(root, paths), since)


def settle(seen: list[int], since: int) -> list[int]:
    """`seen`, with UNSETTLED for each stamp that a write after `since` might not have moved."""
    # File times move in ticks: some milliseconds, or up to two seconds on old file systems.
    fine, coarse = since - 12_000_000, since - 2_000_000_000
    future = since + 600_000_000_000  # The clock was set back, and a write would show.
    return [
        UNSETTLED if (fine if stamp % 1_000_000_000 else coarse) < stamp < future else stamp
        for stamp in seen
    ]


def save(db: sqlite3.Connection, group: str, paths: list[bytes], seen: list[int]) -> None:
    remember(db, **{f"{group}_paths": b"\0".join(paths), f"{group}_stamps": _packed(seen)})


def watched(db: sqlite3.Connection, group: str) -> list[bytes]:
    paths = fact(db, f"{group}_paths")
    return paths.split(b"\0") if paths else []


def moved(db: sqlite3.Connection, root: str, *, contents: bool = True) -> list[str]:
    """The groups that changed. Every update looks at the contents, so they are tried last."""

    def among(*groups: str) -> list[str]:
        now = {group: _packed(stamps(root, watched(db, group))) for group in groups}
        return [group for group in groups if now[group] != fact(db, f"{group}_stamps")]

    return among("layout", "history") or (among("contents") if contents else [])


def _packed(seen: list[int]) -> bytes:
    return marshal.dumps(seen, 2)  # Later versions' bytes depend on which objects are shared.
