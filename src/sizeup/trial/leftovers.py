"""Where a trial keeps its clones, and the removal of those that a stopped trial left."""

import os
from glob import escape, glob

from sizeup import locks, process
from sizeup.environment import data_dir
from sizeup.workspace import objects, pool
from sizeup.workspace.disk import remove
from sizeup.workspace.git import Repo


def home(repo: Repo) -> str:
    """Holds a folder for each attempt, with a clone of the project in it."""
    return os.path.join(data_dir(), "trials", objects.fingerprint(repo.common_dir))


def lock_file(repo: Repo) -> str:
    return repo.state("trials", "lock")


def clones(repo: Repo) -> list[Repo]:
    git_dirs = glob(f"{escape(home(repo))}/*/*/.git", include_hidden=True)
    return [Repo(os.path.dirname(git_dir), git_dir, git_dir) for git_dir in git_dirs]


def remove_unfinished_attempts(repo: Repo) -> list[str]:
    """Ends their agents and removes their clones, unless a trial is going. Returns the clones."""
    if not os.path.isdir(home(repo)) or not (lock := locks.try_hold(lock_file(repo))):
        return []
    with lock:
        found = clones(repo)
        for clone in found:
            for folder in glob(f"{escape(clone.state('runs'))}/*/processes"):
                process.reap(folder)
            pool.remove_all(clone)
        remove(home(repo))
    return [clone.root for clone in found]
