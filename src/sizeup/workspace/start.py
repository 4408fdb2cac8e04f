"""The commit that a run starts from, and the user's files that it gets besides."""

import os
from collections.abc import Sequence

import msgspec

from sizeup.errors import UsageError
from sizeup.text import count
from sizeup.workspace import artifacts, objects, replacing, run_refs
from sizeup.workspace.files import Files, users_files
from sizeup.workspace.git import STATUS, Repo, git, parse_status, resolve

# What an agent's hooks and guards need, where the user keeps it out of git.
_AGENT_GUARDS = (
    ".claude/hooks", ".claude/scripts", ".codex/hooks", ".gemini/hooks", ".gemini/settings.json",
    ".geminiignore",
)  # fmt: skip
_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class Start(msgspec.Struct, frozen=True):
    base: str  # HEAD, or a snapshot of the checkout on top of it
    head: str | None  # the user's HEAD; None in a repository with no commits
    dirty: bool = False  # `base` holds uncommitted work of the user's
    notes: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()  # untracked paths that the snapshot does not hold


class Status(msgspec.Struct, frozen=True):
    head: str | None
    branch: str | None
    pending: frozenset[str]  # staged, edited or untracked; a new folder ends in a slash
    ignored: frozenset[str]


def operation_under_way(repo: Repo) -> str | None:
    """The merge or the like that is half done. With reftable, MERGE_HEAD is a ref and no file."""
    has_reftable = os.path.isdir(f"{repo.common_dir}/reftable")
    for sign, name in _OPERATIONS.items():
        if os.path.exists(f"{repo.git_dir}/{sign}"):
            return name
        if has_reftable and sign.endswith("_HEAD") and resolve(repo.root, sign):
            return name
    return None


def status(repo: Repo, *options: str) -> Status:
    """The state of the user's checkout. One with a merge or the like half done is refused."""
    if name := operation_under_way(repo):
        raise UsageError(
            f"The checkout is in the middle of a git {name}.",
            f"Finish it with `git {name} --continue` or drop it with `git {name} --abort`.",
        )
    head, branch, paths = parse_status(
        objects.internal_git(repo.root, *STATUS, "-unormal", *options)
    )
    if conflict := next((path for kind, path in paths if kind == "u"), None):
        raise UsageError(
            f"{conflict} has an unresolved conflict.", "Resolve it and `git add` the file."
        )
    pending = frozenset(path for kind, path in paths if kind != "!")
    return Status(head, branch, pending, frozenset(path for kind, path in paths if kind == "!"))


def unfit_for_snapshot(files: Files) -> list[str]:
    """The untracked paths that are other repositories, huge files or unreadable ones."""
    skip = artifacts.excluding(artifacts.patterns(files.path))
    return [
        path
        for path in files.untracked("--exclude-standard", *skip)
        if path.endswith("/")
        or artifacts.is_huge(full := f"{files.path}/{path}")
        or not (os.path.islink(full) or os.access(full, os.R_OK))
    ]


def files_to_copy(repo: Repo, patterns: Sequence[str]) -> list[str]:
    """The checkout's untracked files that match. git lists them, so no link is followed."""
    wanted = []
    for pattern in patterns:
        path = os.path.normpath(pattern)
        if os.path.isabs(path) or path.split("/")[0] in ("..", "~", ".git", "."):
            raise UsageError(
                f"The `copy` setting names {pattern!r}, which is not inside the repository.",
                "Name files or folders from the repository's top, such as .env.",
            )
        wanted += [f":(glob){path}", f":(glob){path}/**"]
    return _untracked_files(repo, "--", *wanted) if wanted else []


def included_files(repo: Repo) -> list[str]:
    """The untracked files that .worktreeinclude names, in the syntax of a .gitignore."""
    if not os.path.isfile(listing := f"{repo.root}/.worktreeinclude"):
        return []
    return _untracked_files(repo, "--ignored", f"--exclude-from={listing}")


def agent_guards(repo: Repo) -> list[str]:
    """The untracked scripts and settings of the agents' hooks, which must work in a run too."""
    return files_to_copy(repo, [p for p in _AGENT_GUARDS if os.path.exists(f"{repo.root}/{p}")])


def _untracked_files(repo: Repo, *options: str) -> list[str]:
    found = objects.split_z(git(repo.root, "ls-files", "-z", "--others", *options))
    return [path for path in found if not path.endswith("/")]


def starting_point(repo: Repo, run_id: str, copy: Sequence[str] = ()) -> Start:
    """HEAD, or a snapshot if there is uncommitted work. Secrets and `copy` stay out of it."""
    replacing.recover(repo)
    now = status(repo)
    if now.head and not now.pending:
        return Start(now.head, now.head)
    files = users_files(repo, files_to_copy(repo, copy))
    notes = []
    if skipped := unfit_for_snapshot(files):
        files.left_out.update(skipped)
        notes.append(
            f"The run does not see {objects.a_few(skipped)}: untracked repositories, "
            f"unreadable files and files over {artifacts.LARGEST_NEW_FILE >> 20} MB are left out."
        )
    tree = files.tree()
    paths = objects.changed(repo.root, now.head or objects.tree_of(repo.root, None), tree)
    base = now.head
    if paths or not base:
        message = "Uncommitted work at the start of the run" if paths else "Empty starting point"
        base = objects.internal_commit(repo.root, tree, now.head, message)
        objects.move_refs(repo.root, {run_refs.ref(run_id, "base"): base})
    if paths:
        size = count(len(paths), "file")
        notes.append(f"The run starts from a snapshot of your uncommitted work ({size}).")
    if files.held_back:
        notes.append(f"Kept out of every commit, as secret: {objects.a_few(files.held_back)}.")
    return Start(base, now.head, bool(paths), tuple(notes), (*skipped, *files.held_back))
