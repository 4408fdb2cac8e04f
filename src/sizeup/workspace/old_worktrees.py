"""Removes the registrations of 0.1.0, whose workspaces were linked worktrees of the repository.

`git worktree prune` would take the user's own missing worktrees too.
"""

import os
from contextlib import suppress

from sizeup.workspace.disk import remove
from sizeup.workspace.git import Repo, read


def is_locked(repo: Repo, path: str) -> bool:
    return any(os.path.exists(f"{git_dir}/locked") for git_dir in _git_dirs_of(repo, path))


def unregister(repo: Repo, path: str) -> None:
    for git_dir in _git_dirs_of(repo, path):
        remove(git_dir)


def unregister_missing(repo: Repo, folder: str) -> list[str]:
    """Unregisters the worktrees under `folder` that no longer exist, and returns their paths."""
    ours = (path for path in _registered(repo).values() if path.startswith(f"{folder}/"))
    missing = [path for path in ours if not os.path.exists(path)]
    for path in missing:
        unregister(repo, path)
    return missing


def _git_dirs_of(repo: Repo, path: str) -> list[str]:
    return [git_dir for git_dir, registered in _registered(repo).items() if registered == path]


def _registered(repo: Repo) -> dict[str, str]:
    """Each linked worktree's git directory, with the path that it is registered at."""
    folder, found = f"{repo.common_dir}/worktrees", {}
    for name in os.listdir(folder) if os.path.isdir(folder) else []:
        with suppress(OSError):
            pointer = os.path.join(folder, name, read(f"{folder}/{name}/gitdir"))
            found[f"{folder}/{name}"] = os.path.dirname(os.path.normpath(pointer))
    return found
