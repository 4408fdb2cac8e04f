"""Copies into a run's folder the user's files that its workspace would not have."""

import os
import re
import shutil
from collections.abc import Sequence

from sizeup.errors import UsageError
from sizeup.workspace.artifacts import is_secret
from sizeup.workspace.git import Repo, git

MAX_BYTES = 50 * 2**20
MAX_ATTACHED = 50
MAX_NAMED = 10

_CHARACTERS_SEARCHED = 20_000  # of a request, for paths
# A path in quotes or backticks, or a word in which a backslash may keep a space.
_PATH = r"""(?<!\w)(["'`])([^"'`\n]{3,300})\1|((?:\\ |[^\s"'`()<>\[\],;]){3,300})"""
_SYSTEM_OR_PACKAGE_FILE = (
    r"^/(?:proc|sys|dev|etc|usr|s?bin|lib\w*)/|/(?:site-packages|node_modules|lib/python[\d.]+)/"
)


def validated(paths: Sequence[str]) -> tuple[str, ...]:
    """The absolute paths of the --attach files. Raises if one cannot be attached."""
    if len(paths) > MAX_ATTACHED:
        raise UsageError(f"Over {MAX_ATTACHED} files are attached.", "Attach those that matter.")
    for path in paths:
        if not (os.path.isfile(path) and os.access(path, os.R_OK)):
            raise UsageError(f"Cannot attach {path}: it is not a readable file.", "Check the path.")
        if os.path.getsize(path) > MAX_BYTES:
            raise UsageError(
                f"Cannot attach {path}: it is over {MAX_BYTES >> 20} MB.",
                "Attach the part that matters.",
            )
    return tuple(map(os.path.abspath, paths))


def named_in_request(repo: Repo, folder: str, text: str) -> list[str]:
    """The files that a request names and that no workspace has: ignored ones, and outside ones."""
    outside: dict[str, str] = {}
    inside: dict[str, str] = {}
    for _, quoted, bare in re.findall(_PATH, text[:_CHARACTERS_SEARCHED]):
        word = quoted or re.sub(r"(:\d+)*[.:!?]*$", "", bare.lstrip("@")).replace("\\ ", " ")
        if not re.search(r"[/.]", word) or "\0" in word:
            continue
        path = os.path.normpath(os.path.join(repo.root, folder, os.path.expanduser(word)))
        if _may_attach(path):
            relative = os.path.relpath(path, repo.root)
            (outside if relative.startswith("../") else inside)[path] = relative
    if not inside:
        return list(outside)[:MAX_NAMED]
    literal = [f":(literal){relative}" for relative in inside.values()]
    flags = ("-z", "--others", "--ignored", "--exclude-standard")
    ignored = git(repo.root, "ls-files", *flags, "--", *literal).split("\0")
    return [*outside, *(path for path in inside if inside[path] in ignored)][:MAX_NAMED]


def _may_attach(path: str) -> bool:
    """Leaves out secrets, and the programs and packages that a pasted traceback names."""
    real = os.path.realpath(path)
    private = real.startswith(os.path.expanduser("~/."))  # keys and tokens live there
    return (
        os.path.isfile(real)
        and os.access(real, os.R_OK)
        and os.path.getsize(real) <= MAX_BYTES
        and not (re.search(_SYSTEM_OR_PACKAGE_FILE, real) or private or is_secret(real))
    )


def copy(paths: Sequence[str], folder: str) -> tuple[str, ...]:
    """Returns the names of the copies."""
    names: list[str] = []
    for number, path in enumerate(dict.fromkeys(paths), 1):
        name = os.path.basename(path)
        names.append(f"{number}-{name}" if name in names else name)
        os.makedirs(folder, mode=0o700, exist_ok=True)
        shutil.copyfile(path, os.path.join(folder, names[-1]))
    return tuple(names)
