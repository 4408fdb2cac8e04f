"""Works out from git how much of a line of work a checkout already has.

A line of work has versions: its base, then each commit of the run and of its revisions. A checkout
may have any of them, by `apply`, a merge, a cherry-pick, a squash or as uncommitted edits. What is
left to land is the change from that version to the last one.
"""

import tempfile
from collections.abc import Callable, Sequence
from functools import cache, partial

from sizeup.workspace import objects
from sizeup.workspace.git import git, resolve
from sizeup.workspace.landings import Landing

# A commit that was squashed and reworded is looked for among the first few that touch its files.
_COMMITS_SEARCHED = 10
_PATHS_SEARCHED = 100


class Versions:
    """The versions from `base` to `tip`. Version 0 is the base."""

    def __init__(self, root: str, base: str, tip: str, landings: Sequence[Landing] = ()) -> None:
        self.root, self.base, self.tip = root, base, tip
        self.landings = [one for one in landings if one.base == base]
        self.commits = objects.commits_between(root, base, tip)
        self._changed: Callable[[str, str], frozenset[str]] = cache(
            lambda old, new: frozenset(objects.changed(root, old, new))
        )
        self._merged = cache(partial(objects.merged, root))
        self.all = self._with_rewritten_versions()
        self.last = len(self.all) - 1

    def _with_rewritten_versions(self) -> list[str]:
        """Work may be applied and then rewritten, as when a paused run goes on."""
        versions = [self.base, *self.commits]
        for landed in (one.version for one in reversed(self.landings)):
            if landed in versions or not resolve(self.root, landed):
                continue
            history = objects.commits_between(self.root, self.base, landed)
            shared = [commit for commit in history if commit in self.commits]
            if self.tip not in shared:  # Otherwise it is later than the tip.
                versions.insert(versions.index(shared[-1] if shared else self.base) + 1, landed)
        return versions

    def in_history(self, head: str) -> int:
        """The last version that some commit of the branch at `head` has."""
        log = ("rev-list", "--reverse", "--no-commit-header", "--format=%H %s")
        since = _subjects(git(self.root, *log, f"{self.base}..{head}", "--"))
        copies = {one.version for one in self.landings if one.commit in since}
        found = max(
            number
            for number, version in enumerate(self.all)
            if not number or version in since or version in copies
        )
        if found == self.last or not since:
            return found
        ours = _subjects(git(self.root, *log, f"{self.base}..{self.tip}", "--")).values()
        paths = sorted(self._changed(self.base, self.tip))[:_PATHS_SEARCHED]
        touching = git(
            self.root, "--literal-pathspecs", "rev-list", "--reverse", f"{self.all[found]}..{head}",
            "--", *paths,
        ).split()  # fmt: skip
        namesakes = [commit for commit in touching if since.get(commit) in ours]
        for commit in dict.fromkeys([*namesakes, *touching[:_COMMITS_SEARCHED], *touching[-1:]]):
            found = self._in_tree(commit, found)
        return found

    def in_checkout(self, head: str | None, tree: str) -> int:
        """The version that the files of `tree` have, in a checkout that is at `head`."""
        found = self.in_history(head) if head else 0
        landed = self.all[found]
        reverted_to = (
            number
            for number, earlier in enumerate(self.all[:found])
            if self._changed(landed, earlier) and self._has_change(tree, landed, earlier)
        )
        return self._in_tree(tree, next(reverted_to, found))

    def _in_tree(self, tree: str, found: int) -> int:
        """The last version that `tree` has, given that it has version `found`."""
        known = self.all[found]
        for number in range(found + 1, self.last + 1):
            version = self.all[number]
            if self._has_change(tree, known, version) and not self._has_leftovers(tree, number):
                found = number
        return found

    def _has_leftovers(self, tree: str, number: int) -> bool:
        """Whether `tree` has something of an earlier version that this version took out again."""
        version = self.all[number]
        differing = self._changed(version, tree) & self._changed(self.base, tree)
        return bool(differing) and any(
            self._changed(tree, self._merged_where_clean(tree, version, earlier))
            for earlier in self.all[1:number]
            if differing & self._changed(earlier, version)
        )

    def _has_change(self, tree: str, old: str, new: str) -> bool:
        paths = self._changed(old, new)
        if paths.isdisjoint(self._changed(new, tree)):
            return True
        if not paths <= self._changed(old, tree):
            return False
        merged = self._merged(tree, new, old)
        return merged is not None and not self._changed(tree, merged)

    def reworked(self, tree: str, found: int) -> int | None:
        """A later version that was applied as edits, if the user has since edited its lines.

        git cannot show that, so it counts only while none of its files is back as it was.
        """
        edits = {one.version for one in self.landings if not one.commit}
        for number in range(self.last, found, -1):
            version, before = self.all[number], self.all[found]
            if version in edits and self._changed(before, version) <= self._changed(before, tree):
                return number
        return None

    def brought_to(self, tree: str, found: int) -> str | None:
        """`tree`, which has version `found`, with the rest of the work. None on a conflict."""
        wanted = self._merged(tree, self.tip, self.all[found])
        touched = self._changed(self.all[found], tree)
        # The user may have taken just a part of a later version. What a revision removed goes too.
        for version in self.all[found + 1 : -1]:
            if wanted and touched & self._changed(version, self.tip):
                wanted = self._merged_where_clean(wanted, self.tip, version)
        return wanted

    def _merged_where_clean(self, tree: str, new: str, old: str) -> str:
        """`tree` with the change from `old` to `new`, but for the files in which that conflicts."""
        merged, conflicted = objects.merged_with_markers(self.root, tree, new, old)
        if not conflicted:
            return tree if conflicted is not None else merged
        changes = objects.differences(self.root, tree, merged)
        ours = objects.join_z([one.old_entry for one in changes if one.path in conflicted])
        with tempfile.TemporaryDirectory() as folder:
            in_index = partial(
                objects.internal_git, self.root, env={"GIT_INDEX_FILE": f"{folder}/index"}
            )
            in_index("read-tree", merged)
            in_index("update-index", "-z", "--index-info", stdin=ours)
            return in_index("write-tree")

    def paths_after(self, found: int) -> frozenset[str]:
        return self._changed(self.all[found], self.tip)


def _subjects(log: str) -> dict[str, str]:
    rows = (line.partition(" ") for line in log.split("\n") if line)
    return {commit: subject for commit, _, subject in rows}
