"""Trees, internal commits and refs. Nothing here runs a hook, signs or touches a checkout."""

import os
import re
import zlib
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sizeup.text import some
from sizeup.workspace.git import GitError, git, git_bytes, git_stream

NAME, EMAIL = "sizeup", "sizeup@localhost"
_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", NAME), ("EMAIL", EMAIL))
}
# Settings that would start the user's programs, or make a copy of the index unusable.
_NO_SIDE_EFFECTS = [
    word
    for setting in (
        f"core.hooksPath={os.devnull}",
        "core.fsmonitor=false",
        "core.ignoreStat=false",
        "core.safecrlf=false",
        "core.splitIndex=false",
        "submodule.recurse=false",
    )
    for word in ("-c", setting)
]
# Past this size git streams a file in place of loading it, and a diff takes it for binary.
_STREAMING = ("-c", "core.bigFileThreshold=16m")


def internal_git(
    cwd: str, *args: str, stdin: str = "", env: Mapping[str, str] | None = None
) -> str:
    """Runs git as sizeup, with none of the user's hooks or monitors."""
    return git(
        cwd, *_NO_SIDE_EFFECTS, *args, stdin=os.fsencode(stdin), env={**_IDENTITY, **(env or {})}
    )


def split_z(output: str) -> list[str]:
    """The items of git's `-z` output."""
    return output.split("\0")[:-1]


def join_z(items: Collection[str]) -> str:
    """Items as git's `-z` input."""
    return "".join(f"{item}\0" for item in items)


def a_few(paths: Collection[str]) -> str:
    """A few of `paths`, for a message."""
    return some(sorted(paths), 5)


def fingerprint(value: object) -> str:
    """Eight hex digits that change when `value` does."""
    return f"{zlib.crc32(os.fsencode(str(value))):08x}"


def safe_name(text: str) -> str:
    """A name that is safe in a ref or a path, and differs where `text` does."""
    word = re.sub(r"[^a-z0-9]+", "-", text.lower())[-40:].strip("-")
    return word if word and word == text else f"{word or 'x'}-{fingerprint(text)}"


def move_refs(cwd: str, targets: Mapping[str, str | None]) -> None:
    """Moves all the refs or none. None deletes one."""
    orders = "".join(
        f"update {ref} {commit}\n" if commit else f"delete {ref}\n"
        for ref, commit in targets.items()
    )
    flags = ("--no-deref", "--create-reflog", "-m", NAME, "--stdin")
    internal_git(cwd, "-c", "core.packedRefsTimeout=10000", "update-ref", *flags, stdin=orders)


def tree_of(cwd: str, commit: str | None) -> str:
    """A commit's tree. None, the tip of a branch with no commits, has the empty one."""
    return git(cwd, "rev-parse", f"{commit}^{{tree}}") if commit else git(cwd, "mktree")


def internal_commit(cwd: str, tree: str, parent: str | None, message: str) -> str:
    """A commit for sizeup's own use, such as a snapshot. It is never signed."""
    parents = ("-p", parent) if parent else ()
    return internal_git(cwd, "commit-tree", "--no-gpg-sign", *parents, "-m", message, tree)


def changed(cwd: str, old: str, new: str, *options: str) -> list[str]:
    """The paths that differ between two commits or trees."""
    if old == new:
        return []
    flags = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none", *options)
    return split_z(git(cwd, "diff-tree", *flags, old, new, "--"))


class Change(NamedTuple):
    """A path in two trees. Where it is absent, its mode and object are all zeros."""

    path: str
    old_mode: str
    new_mode: str
    old: str
    new: str

    @property
    def is_submodule(self) -> bool:
        return "160000" in (self.old_mode, self.new_mode)

    @property
    def is_addition(self) -> bool:
        return not int(self.old_mode)

    @property
    def is_deletion(self) -> bool:
        return not int(self.new_mode)

    @property
    def old_entry(self) -> str:
        return f"{self.old_mode} {self.old}\t{self.path}"

    @property
    def new_entry(self) -> str:
        """As `git update-index --index-info` reads it."""
        return f"{self.new_mode} {self.new}\t{self.path}"


def differences(cwd: str, old: str, new: str) -> list[Change]:
    flags = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
    rows = split_z(git(cwd, "diff-tree", *flags, old, new, "--"))
    pairs = zip(rows[::2], rows[1::2], strict=True)
    return [Change(path, *facts[1:].split()[:4]) for facts, path in pairs]


def commits_between(cwd: str, base: str, tip: str) -> list[str]:
    """The commits after `base` up to `tip`, oldest first."""
    return git(cwd, "rev-list", "--reverse", "--first-parent", f"{base}..{tip}", "--").split()


def message_of(cwd: str, commit: str, form: str = "%B") -> str:
    return git(cwd, "log", "-1", "--no-show-signature", f"--format={form}", commit, "--")


def branch_tips(cwd: str, prefix: str = "", *options: str) -> dict[str, str]:
    """The commit of each branch under `prefix`. `options` are those of `git for-each-ref`."""
    form = "--format=%(refname:lstrip=2) %(objectname)"
    rows = git(cwd, "for-each-ref", form, *options, f"refs/heads/{prefix}").splitlines()
    return dict(row.rsplit(" ", 1) for row in rows)


def is_ancestor(cwd: str, older: str, newer: str) -> bool:
    try:
        git(cwd, "merge-base", "--is-ancestor", older, newer)
    except GitError:
        return False
    return True


def merged(cwd: str, ours: str, theirs: str, base: str | None = None) -> str | None:
    """The tree with both sides' changes since `base`, or None if they conflict.

    Without `base`, the sides are commits and their history supplies it.
    """
    tree, conflicted = merged_with_markers(cwd, ours, theirs, base)
    return None if conflicted is not None else tree


def merged_with_markers(
    cwd: str, ours: str, theirs: str, base: str | None = None
) -> tuple[str, list[str] | None]:
    """The merged tree, with any conflict markers, and the paths in conflict or else None."""
    if base:  # `merge-tree --merge-base` needs git 2.40.
        ours = internal_commit(cwd, f"{ours}^{{tree}}", base, "ours")
        theirs = internal_commit(cwd, f"{theirs}^{{tree}}", base, "theirs")
    flags = ("--write-tree", "--no-messages", "--name-only", "-z")
    output, clean = b"", True
    try:
        for piece in git_stream(cwd, *_NO_SIDE_EFFECTS, "merge-tree", *flags, ours, theirs):
            output += piece
    except GitError:
        if not output:
            raise
        clean = False
    tree, *conflicted = split_z(os.fsdecode(output))
    return tree, None if clean else conflicted


def diff(cwd: str, base: str, tip: str, *options: str, without: Collection[str] = ()) -> str:
    """The changes from `base` to `tip`, to be read. `without` are paths to leave out."""
    changes = patch(cwd, base, tip, *options, without=without)
    return changes.decode(errors="replace").removesuffix("\n")


def patch(cwd: str, base: str, tip: str, *options: str, without: Collection[str] = ()) -> bytes:
    """The changes byte for byte, whatever the user's diff settings are."""
    flags = ("-r", "-p", "--find-renames", "--no-color", "--no-ext-diff", "--no-textconv", *options)
    paths = (f":(top,exclude,literal){path}" for path in without)
    return git_bytes(
        cwd, "-c", "core.quotePath=false", *_STREAMING, "diff-tree", *flags, base, tip, "--", *paths
    )


def files_of(cwd: str, tree: str) -> list[str]:
    return sorted(split_z(git(cwd, "ls-tree", "-r", "-z", "--name-only", "--full-tree", tree)))


def sizes(cwd: str, names: Collection[str]) -> dict[str, int]:
    """The size in bytes of each object. A submodule's commit is not here, and is left out."""
    asked = "".join(f"{name}\n" for name in names).encode()
    rows = (row.split() for row in git(cwd, "cat-file", "--batch-check", stdin=asked).splitlines())
    return {row[0]: int(row[2]) for row in rows if row[1] != "missing"}
