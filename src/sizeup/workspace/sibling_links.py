"""Makes the folders beside the checkout that its files name, such as `../lib`, readable there."""

import os
import re

import msgspec

from sizeup import record_files
from sizeup.workspace import objects
from sizeup.workspace.git import GitError, Repo, git

_NAME = "[A-Za-z0-9_][A-Za-z0-9_.@-]*"
# Both ../lib and os.path.join("..", "lib").
_MENTION = rf"""\.\.["']?[/,][ "']*{_NAME}"""
_MOST_PATHS = 500  # that git is given by name


class _Mentions(msgspec.Struct, frozen=True):
    commit: str = ""
    names: tuple[str, ...] = ()


def link(repo: Repo, commit: str, root: str) -> list[str]:
    """Puts links beside the workspace `root` to those that `commit` names. Returns the targets.

    The commit is the user's own, so the agent cannot bring a folder into view by naming it.
    """
    above = os.path.dirname(repo.checkout)
    try:
        beside = {entry.name for entry in os.scandir(above) if entry.is_dir()}
    except OSError:
        return []
    beside -= {os.path.basename(repo.checkout), os.path.basename(root)}
    targets = []
    for name in sorted(beside and beside.intersection(_mentioned(repo, commit))):
        if os.access(target := f"{above}/{name}", os.R_OK | os.X_OK):
            if not os.path.lexists(place := f"{os.path.dirname(root)}/{name}"):
                os.symlink(target, place)
            targets.append(target)
    return targets


def _mentioned(repo: Repo, commit: str) -> tuple[str, ...]:
    """Each name that follows `..`, or the path above the checkout, in a file.

    Only the files that have changed are read again.
    """
    record = repo.state("sibling-names.json")
    known = record_files.load(record, _Mentions) or _Mentions()
    if known.commit == commit:
        return known.names
    try:
        changed = objects.changed(repo.root, known.commit, commit) if known.commit else []
    except GitError:  # That commit has been pruned.
        changed = []
    only = [f":(literal){path}" for path in changed] if len(changed) <= _MOST_PATHS else []
    above = re.sub(r"[][\\.*+?(){}|^$]", r"\\\g<0>", os.path.dirname(repo.checkout).rstrip("/"))
    patterns = ("-e", _MENTION, "-e", f"{above}/{_NAME}") if above else ("-e", _MENTION)
    try:
        found = git(repo.root, "grep", "-IohE", "--no-color", *patterns, commit, "--", *only)
    except GitError:  # Nothing matches.
        found = ""
    names = {name.rstrip(".") for name in re.findall(r"(?m)[\w.@-]+$", found)}
    names.update(known.names if only else ())
    record_files.save(record, _Mentions(commit, tuple(sorted(names))))
    return tuple(names)
