"""Brings what has not landed yet of some runs into the user's checkout: all of it, or none."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import msgspec

from sizeup.errors import SizeupError
from sizeup.text import count
from sizeup.workspace import objects, replacing
from sizeup.workspace.commits import Committer
from sizeup.workspace.files import users_files
from sizeup.workspace.git import GitError, Repo, resolve
from sizeup.workspace.landings import Landing
from sizeup.workspace.start import Start, status, unfit_for_snapshot
from sizeup.workspace.versions import Versions


class Applied(msgspec.Struct, frozen=True):
    how: Literal["commits", "edits", "already", "nothing"]
    message: str
    files: tuple[str, ...] = ()
    commits: tuple[str, ...] = ()
    run: str = ""
    status: str = ""  # the run's
    moved: bool = False  # the user's branch has moved since the run began
    runs: tuple[str, ...] = ()  # every run that was taken, in order
    left_out: dict[str, str] = {}  # each run that was asked for and not taken, with the reason


class Conflict(SizeupError):
    """The work and the checkout have changed the same lines."""


@contextmanager
def planning(repo: Repo) -> Iterator["Application"]:
    """No other apply can change the checkout until this is left."""
    with replacing.turn(repo):
        yield Application(repo)


class Application:
    """What the checkout is to become. Nothing in it changes before `carry_out`."""

    def __init__(self, repo: Repo) -> None:
        self._repo, self._root = repo, repo.root
        now = status(repo)
        self._files = users_files(repo)
        self._files.left_out.update(unfit_for_snapshot(self._files) if now.pending else ())
        self.head, self.branch = now.head, now.branch
        self.present = self._files.tree()
        committed = self.head or objects.tree_of(self._root, None)
        self._unsaved = set(objects.changed(self._root, committed, self.present))
        self._uncommitted = self._unsaved.union(self._files.staged(self._files.index, committed))
        self.wanted = self.present  # the files, with all that has been added
        self._commit = self.head  # where the branch is to go

    def has(self, work: Versions) -> bool:
        """Whether the checkout has all of `work`, even if the user has changed it since."""
        try:
            found, wanted = self._merge(work, self.wanted)
        except Conflict:
            return work.reworked(self.wanted, 0) == work.last
        return found == work.last or wanted == self.wanted

    def with_work(self, work: Versions, tree: str) -> str:
        """`tree` with the rest of `work` in it. Raises if the checkout could not take that."""
        return self._fitting(work, tree)[1]

    def conflicts(self, work: Versions) -> bool:
        try:
            self._merge(work, self.wanted)
        except Conflict:
            return True
        return False

    def add(self, work: Versions) -> tuple[Applied, Landing | None]:
        """Plans commits, or uncommitted edits where the work builds on uncommitted work."""
        found, wanted = self._fitting(work, self.wanted)
        if wanted == self.wanted and not work.paths_after(0):
            return Applied("nothing", "The run changed nothing, so nothing was applied."), None
        touched = tuple(objects.changed(self._root, self.wanted, wanted))
        if not touched:
            said = "The run's changes are already in this checkout."
            return Applied("already", said, tuple(sorted(work.paths_after(0)))), None
        shared = self._uncommitted.intersection([*touched, *work.paths_after(0)])
        commits = None if shared else self._commits(work, found)
        size = count(len(touched), "file")
        if commits:
            self._commit = commits[-1]
            said = f"Applied {count(len(commits), 'commit')} ({size})."
            applied = Applied("commits", said, touched, tuple(commits))
        else:
            under = objects.a_few(shared or self._uncommitted)
            said = f"Changed {size} and left them uncommitted"
            said += f": they build on your uncommitted work in {under}." if under else "."
            applied = Applied("edits", said, touched)
            self._uncommitted.update(touched)
        self.wanted = wanted
        commit = commits[-1] if commits else None
        return applied, Landing(work.base, work.tip, self._root, self.branch, commit)

    def carry_out(self) -> None:
        if self.wanted == self.present and self._commit == self.head:
            return
        commit = self._commit if self._commit != self.head else None
        try:
            with replacing.replacing(self._files, self.present, self.wanted, self.head, commit):
                untracked = replacing.keep_newly_ignored(self._files, self.present, self.wanted)
                if commit:
                    replacing.move_branch(self._files, self.head, commit)
                if untracked:  # They may have been part of the uncommitted edits.
                    flags = ("--force-remove", "-z", "--stdin")
                    self._files.git("update-index", *flags, stdin=objects.join_z(untracked))
        except GitError as error:
            raise SizeupError(
                f"Nothing was applied: {error.cause}\n", "Deal with that, then apply again."
            ) from error

    def _merge(self, work: Versions, tree: str) -> tuple[int, str]:
        """The version of `work` that `tree` has, and `tree` with the rest."""
        found = work.in_checkout(self._commit, tree)
        if wanted := work.brought_to(tree, found):
            return found, wanted
        edited = work.reworked(tree, found)
        if edited and edited != work.last and (wanted := work.brought_to(tree, edited)):
            return edited, wanted
        landed = work.all[found]
        paths = objects.merged_with_markers(self._root, tree, work.tip, landed)[1]
        raise Conflict(
            "Nothing was applied: the run's changes conflict with later ones in "
            f"{objects.a_few(paths or work.paths_after(found))}.",
            f"Resolve that by hand with `git cherry-pick {landed[:12]}..{work.tip[:12]}`.",
        )

    def _fitting(self, work: Versions, tree: str) -> tuple[int, str]:
        """As `_merge`, if that overwrites nothing of which git has no copy."""
        found, wanted = self._merge(work, tree)
        touched = objects.changed(self._root, tree, wanted)
        # The run started from a snapshot, so it knows the uncommitted work that was there then.
        newer = objects.changed(self._root, work.all[found], self.present)
        if at_risk := self._unsaved.intersection(touched, newer):
            raise SizeupError(
                f"Nothing was applied: you have changed {objects.a_few(at_risk)} since the run "
                "began.",
                "Commit or stash those changes, then apply again.",
            )
        if blocked := self._files.obstacles(self.present, wanted):
            raise SizeupError(
                f"Nothing was applied: it would overwrite {objects.a_few(blocked)}, "
                "which git does not track.",
                "Move that out of the way, then apply again.",
            )
        return found, wanted

    def _commits(self, work: Versions, found: int) -> list[str] | None:
        """The commits that take the branch from version `found` of `work` to its tip."""
        root, onto, landed = self._root, self._commit, work.all[found]
        wanted = work.brought_to(objects.tree_of(root, onto), found)
        if not wanted:
            return None
        if landed == work.base or landed in work.commits:
            commits = replay(self._repo, landed, work.tip, onto)
            if commits and objects.tree_of(root, commits[-1]) == wanted:
                return commits
        return [Committer(self._repo).copy(work.tip, wanted, onto)]


def replay(repo: Repo, base: str, tip: str, onto: str | None) -> list[str] | None:
    """The commits after `base`, made again on `onto`. None if they do not fit there."""
    root = repo.root
    commits = objects.commits_between(root, base, tip)
    if onto == base:
        return commits
    first = objects.tree_of(root, onto)
    steps, tree = [], first
    for commit in commits:
        after = objects.merged(root, tree, commit, f"{commit}^")
        if after is None:  # The whole may fit where one step does not.
            whole = objects.merged(root, first, tip, base)
            if whole is None:
                return None
            steps = [(tip, whole)]
            break
        if after != tree:
            steps.append((commit, after))
        tree = after
    committer, made = Committer(repo), []
    for commit, tree in steps:
        onto = committer.copy(commit, tree, onto)
        made.append(onto)
    return made


def without_snapshot(repo: Repo, start: Start, tip: str) -> str:
    """The tip of the run's commits on `start.head` alone, free of the user's uncommitted work."""
    if start.base == start.head:
        return tip
    # The result is kept under a ref, so that a second push sends the same commits.
    ref = f"refs/sizeup/pushed/{tip}"
    if known := resolve(repo.root, ref):
        return known
    mine = objects.changed(repo.root, start.head or objects.tree_of(repo.root, None), start.base)
    commits = replay(repo, start.base, tip, start.head)
    if not commits:
        shared = set(mine).intersection(objects.changed(repo.root, start.base, tip))
        raise SizeupError(
            f"The run's changes cannot be parted from your uncommitted work in "
            f"{objects.a_few(shared or mine)}.",
            "Bring them in with `sizeup apply`, then commit and push both yourself.",
        )
    objects.move_refs(repo.root, {ref: commits[-1]})
    return commits[-1]
