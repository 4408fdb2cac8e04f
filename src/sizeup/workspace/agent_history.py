"""What an agent, or the user, has committed or stashed in a workspace's own git directory.

sizeup never runs git in that directory, whose settings and hooks are the agent's to write. So its
refs are read as plain files, and its objects through the user's repository.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from sizeup import process
from sizeup.environment import child_env
from sizeup.workspace import objects, run_refs
from sizeup.workspace.git import GitError, Repo, git
from sizeup.workspace.git_directory import borrowing_from

_MAX_CHARS = 16 * 2**20  # of any one file there
_TIMEOUT = 300
# Through a pipe, as a stash can hold a file of any size.
_COPY_OBJECTS = (
    "git pack-objects -q --revs --stdout"
    " | env -u GIT_ALTERNATE_OBJECT_DIRECTORIES git unpack-objects -q --strict"
)


def side_work(repo: Repo, path: str, head: str) -> list[str]:
    """Copies into `repo` the stashes and other branches in the git directory `path`.

    They hold work that the files do not. Returns their commits.
    """
    found: list[str] = []
    with suppress(OSError):
        found += re.findall(r"(?m)^\w+ ([0-9a-f]{40,64}) ", _text(Path(path, "logs/refs/stash")))
    with suppress(OSError):
        current = Path(path, _text(Path(path, "HEAD")).removeprefix("ref: ").strip())
        for file in Path(path, "refs/heads").rglob("*"):  # Ours are all in packed-refs.
            if file != current:
                found += re.findall(r"^[0-9a-f]{40,64}$", _text(file))
    taken = []
    env = child_env(borrowing_from(path))
    for commit in dict.fromkeys(found):
        wanted = f"{commit}\n^{head}\n"
        copied = process.run(_COPY_OBJECTS, cwd=repo.root, env=env, timeout=_TIMEOUT, stdin=wanted)
        if not copied.code and not objects.is_ancestor(repo.root, commit, head):
            taken.append(commit)
    return taken


def other_history(repo: Repo, path: str, branch: str, base: str) -> list[str]:
    """What HEAD in the git directory `path` stands on besides `base`, or in its place.

    That is the user's branches which it holds and `base` does not, or else an unrelated commit.
    """
    if not (tip := _moved_head(path, branch)):
        return []
    borrowing = borrowing_from(path)
    with suppress(GitError):
        held = ("--format=%(refname:short)", f"--merged={tip}", f"--no-merged={base}")
        names = git(repo.root, "for-each-ref", *held, "refs/heads/", "refs/remotes/", env=borrowing)
        if others := [name for name in names.split() if not name.startswith(run_refs.branch(""))]:
            return others
        if git(repo.root, "rev-list", "-1", base, f"^{tip}", "--", env=borrowing):
            return [f"commit {tip[:10]}"]
    return []


def messages_since(repo: Repo, path: str, branch: str, head: str) -> str:
    """The messages of the commits that were made after `head` in the git directory `path`."""
    with suppress(GitError):
        if tip := _moved_head(path, branch):
            flags = ("--reverse", "--first-parent", "--no-commit-header", "--format=%B")
            return git(
                repo.root, "rev-list", *flags, f"{head}..{tip}", env=borrowing_from(path)
            ).strip()
    return ""


def _moved_head(path: str, branch: str) -> str | None:
    """The commit at HEAD in the git directory `path`. None if it is still where we put it."""
    tip = _text(Path(path, "HEAD")).strip()
    if tip.startswith("ref: "):
        ref = tip.removeprefix("ref: ")
        if not (tip := _text(Path(path, ref)).strip()) and ref != f"refs/heads/{branch}":
            rows = (row.partition(" ") for row in _text(Path(path, "packed-refs")).splitlines())
            tip = next((commit for commit, _, name in rows if name == ref), "")
    return tip if re.fullmatch(r"[0-9a-f]{40,64}", tip) else None


def _text(file: Path) -> str:
    """An agent may have put anything there, such as a pipe that never ends."""
    if os.path.isfile(file):
        with suppress(OSError), open(file, errors="replace") as opened:
            return opened.read(_MAX_CHARS)
    return ""
