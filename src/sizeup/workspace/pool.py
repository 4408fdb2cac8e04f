"""Hands a repository's worktrees to runs, and removes the idle ones."""

import itertools
import os
from contextlib import ExitStack
from typing import BinaryIO

import msgspec

from sizeup import locks, record_files
from sizeup.errors import SizeupError, UsageError
from sizeup.workspace import (
    old_worktrees,
    run_refs,
)
from sizeup.workspace.disk import remove
from sizeup.workspace.git import GitError, Repo
from sizeup.workspace.git_settings import Config, read_config
from sizeup.workspace.slot import Origin, Slot, location, original_path


class Cleaned(msgspec.Struct, frozen=True):
    removed: tuple[str, ...]  # worktrees
    busy: tuple[str, ...]  # runs whose worktrees were left alone
    saved: tuple[str, ...]  # refs that hold the unfinished work that was found
    notes: tuple[str, ...]
    freed: tuple[str, ...] = ()  # runs whose branches and refs were removed


def _lock(repo: Repo) -> BinaryIO:
    """Held while a worktree is being claimed or removed."""
    return locks.hold(repo.state("locks", ".pool"))


def claim(
    repo: Repo,
    config: Config,
    run_id: str,
    lane: str | None,
    head: str,
    held: ExitStack,
    *,
    for_stranger: bool,
) -> Slot:
    """A worktree for this run and lane, whose locks go in `held`."""
    home = location(repo)
    try:
        os.makedirs(home, mode=0o700, exist_ok=True)
        if home.startswith(f"{repo.root}/"):  # The home directory is the repository.
            with open(f"{home}/.gitignore", "w") as file:
                file.write("*\n")
    except OSError as error:
        raise SizeupError(
            f"Cannot keep worktrees in {home}: {error.strerror}.",
            "Point XDG_DATA_HOME at a writable folder.",
        ) from error
    with _lock(repo):
        record_files.save(repo.state("pool.json"), Origin(original_path(repo)))
        own = [s.folder for s in _slots(repo) if (s.record.run, s.record.lane) == (run_id, lane)]
        folders = itertools.chain(own, (f"{home}/{number}" for number in itertools.count()))
        while True:
            folder = next(folders)
            if not (lock := locks.try_hold(f"{folder}.lock")):
                if folder in own:
                    raise UsageError(
                        f"Run {run_id} is still going.", "Wait for it, or stop it first."
                    )
                continue
            with ExitStack() as attempt:
                attempt.enter_context(lock)
                slot = Slot(repo, folder, config)
                if _is_locked_by_user(slot) and folder not in own:
                    continue
                try:
                    slot.save_leftover_work()
                except (GitError, OSError):
                    if folder in own:
                        raise
                    continue  # Files that cannot be saved stay where they are.
                slot.hand_over(run_id, for_stranger=for_stranger)
                held.enter_context(run_refs.mark_in_use(repo, run_id))
                confined = for_stranger or slot.record.confined
                slot.update_record(
                    run=run_id, lane=lane, head=head, state="moving", confined=confined
                )
                held.enter_context(attempt.pop_all())
                return slot


def clean(repo: Repo) -> Cleaned:
    """Removes our idle worktrees, after saving what is in them. Branches and refs stay."""
    removed, busy, notes = [], set(), []
    saved: list[str] = []
    config = read_config(repo)
    with _lock(repo):
        for folder in [slot.folder for slot in _slots(repo)]:
            lock = locks.try_hold(f"{folder}.lock")
            slot = Slot(repo, folder, config)
            if not lock:
                busy.add(slot.record.run or "")
                continue
            with lock:
                if _is_locked_by_user(slot):
                    notes.append(f"Kept {slot.path}: it is locked with `git worktree lock`.")
                    continue
                try:
                    saved += filter(None, [slot.save_leftover_work()])
                except (GitError, OSError) as error:
                    notes.append(f"Kept {slot.path}: its files could not be saved ({error}).")
                    continue
                slot.discard()
                removed.append(slot.path)
        removed += old_worktrees.unregister_missing(repo, location(repo))
    return Cleaned(tuple(removed), tuple(sorted(busy)), tuple(saved), tuple(notes))


def remove_all(repo: Repo) -> None:
    """For a repository that is itself about to be removed: nothing is saved."""
    for slot in _slots(repo):
        slot.discard()
    remove(location(repo))


def _slots(repo: Repo) -> list[Slot]:
    home = location(repo)
    names = os.listdir(home) if os.path.isdir(home) else []
    return [Slot(repo, f"{home}/{n}") for n in sorted(filter(str.isdecimal, names), key=int)]


def _is_locked_by_user(slot: Slot) -> bool:
    """Whether the user has claimed it with `git worktree lock`."""
    return bool(slot.record.run) and old_worktrees.is_locked(slot.repo, slot.path)
