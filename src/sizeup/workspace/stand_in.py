"""A copy of a checkout whose git directory is read-only, as in an agent's sandbox.

Codex always protects .git, and Claude Code does when it was started in a subfolder.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sizeup import locks
from sizeup.environment import data_dir
from sizeup.errors import UsageError
from sizeup.workspace import objects
from sizeup.workspace.disk import is_file, remove
from sizeup.workspace.files import users_files
from sizeup.workspace.git import Repo, discover, resolve
from sizeup.workspace.git_directory import isolated_clone
from sizeup.workspace.start import files_to_copy, included_files, unfit_for_snapshot


@contextmanager
def writable(repo: Repo, copy: Sequence[str]) -> Iterator[Repo]:
    """`repo` itself if it can be written, or else a clone with the same commits and files."""
    if os.access(repo.common_dir, os.W_OK):
        yield repo
        return
    if not (head := resolve(repo.root)):
        raise UsageError(
            f"{repo.common_dir} is read-only here, and has no commit to make a copy from.",
            "Make the first commit, or run this outside the sandbox.",
        )
    folder = os.path.join(data_dir(), "stand-ins", objects.safe_name(repo.root))
    root = os.path.join(folder, os.path.basename(repo.root))
    with locks.hold(f"{folder}.lock"):
        remove(folder)  # The last one was kept for its logs.
        isolated_clone(repo, head, root)
        for path in _uncommitted(repo, head, copy):
            remove(f"{root}/{path}")
            if is_file(f"{repo.root}/{path}"):
                os.makedirs(os.path.dirname(f"{root}/{path}"), exist_ok=True)
                shutil.copy2(f"{repo.root}/{path}", f"{root}/{path}", follow_symlinks=False)
        yield discover(root)._replace(stands_for=repo.root)


def _uncommitted(repo: Repo, head: str, copy: Sequence[str]) -> list[str]:
    """The paths in which a run's view of the checkout differs from `head`, parents first."""
    files = users_files(repo)
    files.left_out.update(unfit_for_snapshot(files))
    paths = {*files.dirty(), *files.staged(files.index, head), *files.held_back}
    return sorted(paths.union(files_to_copy(repo, copy), included_files(repo)))
