"""Which files changed during a turn: by any tool, committed or not, and not before it."""

import os
import stat
import threading
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from sizeup.errors import SizeupError
from sizeup.workspace.git import STATUS, Repo, git, parse_status, read, without_side_effects

# Files that were already edited are told apart by content, up to this much reading a turn.
# The rest are told apart by their times, which a stash and its return would also change.
_READ_BYTES = 2_000_000
_READ_FILES = 200

_MAX_WAIT = 1  # seconds; a slower `git status` would also hold up every edit


class Baseline(NamedTuple):
    """A checkout at the start of a turn."""

    repo: Sequence[str]  # a Repo, or its fields after a trip through JSON
    head: str | None
    taken: float
    edited: dict[str, str]  # a fingerprint of each file that already differed from `head`


def baseline(repo: Repo) -> Baseline | None:
    """Returns the checkout's present state, or None where git is slow or fails."""
    taken: list[Baseline] = []

    def take() -> None:
        with suppress(SizeupError, OSError):
            taken.append(_baseline(repo))

    thread = threading.Thread(target=take, daemon=True)
    thread.start()
    thread.join(_MAX_WAIT)
    return taken[0] if taken else None


def _baseline(repo: Repo) -> Baseline:
    taken = time.time()
    head, paths = _status(repo)
    edited: dict[str, str] = {}
    allowance = _READ_BYTES
    for path in paths:
        edited[path], spent = _fingerprint(
            repo, path, allowance if len(edited) < _READ_FILES else -1
        )
        allowance -= spent
    return Baseline(repo, head, taken, edited)


def changed_since(start: Baseline) -> set[str]:
    repo = Repo(*start.repo)
    head, paths = _status(repo)
    changed = set(paths)
    if head and head != start.head:
        changed |= _committed(repo.root, start, head)
    for path, before in start.edited.items():
        if _fingerprint(repo, path, _READ_BYTES if before.startswith("crc") else -1)[0] == before:
            changed.discard(path)
        else:
            changed.add(path)
    return changed


def _status(repo: Repo) -> tuple[str | None, list[str]]:
    """HEAD, and every path that differs from it and is not ignored."""
    report = git(
        repo.root, *STATUS, "--untracked-files=all", env=without_side_effects(*_filters(repo))
    )
    head, _, paths = parse_status(report)
    return head, [path for _, path in paths]


def _committed(root: str, start: Baseline, head: str) -> set[str]:
    """The files of the commits made since `start`. A pull or a switch brings older ones."""
    new = ("--no-merges", "--no-show-signature", f"--since=@{int(start.taken)} +0000")
    span = f"{start.head}..{head}" if start.head else head
    paths = set(_git(root, "log", "--name-only", "--format=", "--root", *new, span, "--"))
    if paths and start.head:
        # An amended or rebased commit is new, but most of what it holds is not.
        paths &= set(_git(root, "diff-tree", "-r", "--name-only", start.head, head))
    return paths


def _filters(repo: Repo) -> list[str]:
    """The settings with which the repository could make `git status` start its own commands."""
    own = read(f"{repo.common_dir}/config").lower()
    if not any(word in own for word in ("filter", "include", "worktreeconfig")):
        return []
    fields = git(repo.root, "config", "--list", "--name-only", "--show-scope", "-z").split("\0")
    keys = zip(fields[::2], fields[1::2], strict=False)
    ours = [k for scope, k in keys if scope in ("local", "worktree") and k.startswith("filter.")]
    return [f"{k.rpartition('.')[0]}.{p}" for k in ours for p in ("clean", "process", "required")]


def _git(root: str, command: str, *args: str) -> list[str]:
    output = git(root, command, "-z", "--no-renames", *args, env=without_side_effects())
    return [record for record in output.split("\0") if record]


def _fingerprint(repo: Repo, path: str, allowance: int) -> tuple[str, int]:
    """Something that changes when the file does, and how many bytes were read for it."""
    path = os.path.join(repo.root, path)
    try:
        facts = os.lstat(path)
        if not stat.S_ISREG(facts.st_mode) or facts.st_size > allowance:
            return f"time {facts.st_size} {facts.st_mtime_ns}", 0
        with open(path, "rb") as file:
            return f"crc {facts.st_size} {zlib.crc32(file.read())}", facts.st_size
    except OSError:
        return "absent", 0
