"""Git LFS in a workspace: it has the large files that the user has, and downloads none.

git-lfs would run outside any sandbox, and call whatever address a .lfsconfig in the work names.
So files are checked out as pointers, and then filled in from the user's own store.
"""

import os
import re

from sizeup.workspace.disk import has_no_link_above, remove
from sizeup.workspace.files import Files
from sizeup.workspace.objects import join_z, split_z

AS_POINTERS = {"GIT_LFS_SKIP_SMUDGE": "1"}
# git's options under which a file that is not in the store stays a pointer.
NO_DOWNLOAD = ("-c", "lfs.url=file:///nowhere", "-c", "lfs.skipdownloaderrors=true")
_MAX_POINTER = 1024  # bytes, by its specification
_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\noid sha256:([0-9a-f]{64})\nsize (\d+)\n"
)


def store_of(files: Files, config: dict[str, str]) -> str:
    return os.path.join(files.repo.common_dir, config.get("lfs.storage", "lfs"), "objects")


def managed(files: Files, index: str) -> list[str]:
    """The paths in `index` that Git LFS keeps."""
    return split_z(files.git("ls-files", "-z", "--", ":(attr:filter=lfs)", index=index))


def fill_in(files: Files, store: str, index: str) -> None:
    """Gives pointers their content, except where the user's own copy is a pointer too."""
    wanted = [
        path
        for path in (managed(files, index) if os.path.isdir(store) else ())
        if has_no_link_above(files.path, path)
        and _is_stored(_pointer(f"{files.path}/{path}"), store)
        and not _pointer(f"{files.repo.checkout}/{path}")
    ]
    for path in wanted:
        remove(f"{files.path}/{path}")
    if wanted:
        command = ("checkout-index", "-f", "-u", "-z", "--stdin")
        env = dict.fromkeys(AS_POINTERS, "0")
        files.git(*NO_DOWNLOAD, *command, index=index, stdin=join_z(wanted), env=env)


def _pointer(file: str) -> re.Match[bytes] | None:
    if os.path.islink(file) or not os.path.isfile(file):
        return None
    with open(file, "rb") as opened:
        return _POINTER.fullmatch(opened.read(_MAX_POINTER))


def _is_stored(pointer: re.Match[bytes] | None, store: str) -> bool:
    """git-lfs deletes a stored object whose size is not what a pointer says."""
    if not pointer:
        return False
    name = pointer[1].decode()
    stored = os.path.join(store, name[:2], name[2:4], name)
    return os.path.isfile(stored) and os.path.getsize(stored) == int(pointer[2])
