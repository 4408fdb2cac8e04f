"""A run and its revisions are one line of work: which checkout it belongs to, and what has landed.

Nothing here trusts a stored "applied". The user may have reset, cherry-picked or switched branch
since, so the answer comes from git each time.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property

from msgspec.structs import replace

from sizeup.errors import SizeupError, UsageError
from sizeup.pipeline.run_folder import Folder
from sizeup.pipeline.state import State
from sizeup.records import Fate
from sizeup.workspace import applying, landings, objects, replacing, run_refs
from sizeup.workspace.git import GitError, Repo, current_branch, discover, git, resolve
from sizeup.workspace.landings import Landing
from sizeup.workspace.versions import Versions


class Line:
    """A run with the runs that it revises."""

    def __init__(self, repo: Repo, state: State) -> None:
        self.repo = repo
        self.runs = [state]  # newest first, as far back as their folders exist
        while state.parent and (folder := Folder(repo, state.parent.id)).exists():
            self.runs.append(state := folder.load())
        self.id = state.parent.id if state.parent else state.id

    @cached_property
    def landings(self) -> tuple[Landing, ...]:
        return landings.load(self.repo, self.id)

    def record(self, landing: Landing) -> None:
        landings.add(self.repo, self.id, replace(landing, run=self.runs[0].id))

    def versions(self, state: State, tip: str) -> Versions:
        """The versions that led to `tip`. Another revision of the same run is not among them."""
        earlier = [one for one in self.runs if one.id == state.id or one.ended <= state.started]
        ids = {one.id for one in earlier}
        known = [landing for landing in self.landings if landing.run in ids]
        return Versions(self.repo.root, state.start.base, tip, known)

    def foundations(self) -> list[State]:
        """The earlier runs whose work the newest one took from the checkout, oldest first.

        Its own commits do not hold that work, so a checkout that has lost it needs it again.
        """
        pairs = zip(self.runs, self.runs[1:], strict=False)
        return [
            parent
            for revision, parent in reversed(list(pairs))
            if not revision.holds_parents_work
            and parent.ended <= revision.started
            and parent.fate != "discarded"
            and still_in_git(self.repo, parent)
        ]

    def with_foundations(self) -> Versions | None:
        """The newest run's work on top of its foundations', without the user's own changes.

        None if it has no foundations, or if it does not fit on them alone.
        """
        if not (foundations := self.foundations()):
            return None
        root, first = self.repo.root, foundations[0]
        tip = saved_tip(self.repo, first)
        for state in (*foundations[1:], self.runs[0]):
            tree = objects.merged(root, tip, saved_tip(self.repo, state), state.start.base)
            if not tree:
                return None
            tip = objects.internal_commit(root, tree, tip, "A revision on its foundations")
        return self.versions(first, tip)

    def is_in(self, checkout: applying.Application) -> bool:
        """Whether the checkout has all the work of the newest run, and of those under it."""
        state = self.runs[0]
        if not checkout.has(self.versions(state, saved_tip(self.repo, state))):
            return False
        # A revision that only takes things out seems to be in any checkout that never had them.
        foundations = self.foundations()
        if not foundations or Line(self.repo, foundations[-1]).is_in(checkout):
            return True
        whole = self.with_foundations()
        return not whole or checkout.has(whole)


def states(repo: Repo, since: float = 0) -> Iterator[State]:
    """The runs that were saved at the time `since` or later, the last saved first."""
    for folder in Folder.all(repo, since):
        with suppress(SizeupError, FileNotFoundError):  # One damaged run must not hide the others.
            yield folder.load()


def checkout_of(repo: Repo, state: State) -> Repo:
    """The checkout that a run belongs to. It is `repo` if its own was moved, copied or removed."""
    if state.root != repo.root:
        with suppress(UsageError):
            own = discover(state.root)
            if (own.root, own.common_dir) == (state.root, repo.common_dir):
                return own
    return repo


def saved_tip(repo: Repo, state: State) -> str:
    """A run's newest work in git. That of a finished run includes what the user has committed."""
    work = state.work
    if state.phase != "end":
        return (work.saved_ref and resolve(repo.root, work.saved_ref)) or work.snapshot
    theirs = resolve(repo.root, f"refs/heads/{run_refs.branch(state.id)}")
    if not theirs or theirs == work.head or objects.is_ancestor(repo.root, theirs, work.head):
        return work.head
    return theirs if objects.is_ancestor(repo.root, state.start.base, theirs) else work.head


def still_in_git(repo: Repo, state: State) -> bool:
    """False once `clean` has freed a run and git has collected its commits."""
    ends = {state.start.base, state.work.head, state.work.snapshot}
    return not state.freed or all(resolve(repo.root, commit) for commit in ends)


def is_users_branch(name: str | None) -> bool:
    """False for a detached HEAD and for a run's branch, where the user is only looking."""
    return bool(name) and not str(name).startswith(run_refs.branch(""))


class Fates:
    """Tells whether runs are open, applied or discarded.

    It remembers git's answers, so make a new one after any change.
    """

    def __init__(self, repo: Repo) -> None:
        replacing.recover(repo)
        self._repo, self._root = repo, repo.root
        self._paths_touched = cache(self._read_paths_touched)
        self._checkouts = cache(applying.Application)

    def of(self, state: State) -> Fate:
        if state.fate and (state.freed or state.fate == "discarded"):
            return state.fate
        return "applied" if self.is_committed(state) or self._is_in_files(state) else "open"

    def is_committed(self, state: State) -> bool:
        """Whether a branch of the user's has all of the run's work, or of a revision of it."""
        if not state.fate and (state.phase != "end" or not state.has_own_commits):
            return False
        if self._merged.get(run_refs.branch(state.id)) == state.work.head and state.phase == "end":
            return True
        if not (state.fate or self._may_have_landed(state)):
            return False
        if state.freed:
            return state.fate == "applied"
        with suppress(SizeupError):  # If its commits or an earlier run are damaged, it stays open.
            work = Line(self._repo, state).versions(state, saved_tip(self._repo, state))
            if self._is_on_a_branch(state, work):
                return True
        return self._has_committed_revision(state)

    def _has_committed_revision(self, state: State) -> bool:
        for revision in self._later_revisions(state):
            if revision.holds_parents_work:
                if self.is_committed(revision):
                    return True
                continue
            if revision.fate == "applied" and still_in_git(self._repo, revision):
                with suppress(SizeupError):
                    whole = Line(self._repo, revision).with_foundations()
                    if whole and self._is_on_a_branch(revision, whole):
                        return True
            if self._has_committed_revision(revision):
                return True
        return False

    def _is_on_a_branch(self, state: State, work: Versions) -> bool:
        heads = self._branch_tips_to_search(state, work) if work.last else ()
        return any(work.in_history(head) == work.last for head in heads)

    def is_in(self, checkout: applying.Application, state: State) -> bool:
        """Whether the checkout has the run's work, or that of an applied revision of it."""
        return Line(self._repo, state).is_in(checkout) or self._has_revision_in(checkout, state)

    def _has_revision_in(self, checkout: applying.Application, state: State) -> bool:
        for revision in self._later_revisions(state):
            was_applied = revision.fate == "applied" and still_in_git(self._repo, revision)
            if was_applied and revision.work.files and Line(self._repo, revision).is_in(checkout):
                return True
            if self._has_revision_in(checkout, revision):
                return True
        return False

    def _later_revisions(self, state: State) -> list[State]:
        """The revisions of a run that began after the last of its work."""
        revisions = self._revisions[state.id]
        later = [one for one in revisions if one.started >= state.ended and not one.account.answer]
        if not later or state.phase != "end":
            return later
        if (tip := saved_tip(self._repo, state)) != state.work.head:
            # The user has committed on the run's branch, perhaps after it was revised.
            return [one for one in later if objects.is_ancestor(self._root, tip, one.work.head)]
        return later

    def _is_in_files(self, state: State) -> bool:
        """Whether it was applied, and its checkout still has it, though on no branch."""
        with suppress(SizeupError):
            if state.fate == "applied":
                checkout = self._checkouts(checkout_of(self._repo, state))
                is_on_run_branch = checkout.branch and not is_users_branch(checkout.branch)
                return not is_on_run_branch and self.is_in(checkout, state)
        return False

    def _branch_tips_to_search(self, state: State, work: Versions) -> list[str]:
        """The user's present branch, and any other that an `apply` of the work has reached."""
        names = [self._branch]
        if state.fate:
            names += [one.branch for one in work.landings]
            copies = [one.commit for one in work.landings if one.commit]
            asked = [f"--contains={c}" for c in (work.tip, *copies) if resolve(self._root, c)]
            names += objects.branch_tips(self._root, "", *asked)
        own = filter(is_users_branch, dict.fromkeys(names))
        return list(filter(None, (resolve(self._root, f"refs/heads/{name}") for name in own)))

    def _may_have_landed(self, state: State) -> bool:
        """A quick test, shared by the runs of a batch: has a commit touched one of its files?"""
        if not self._head or self._head == state.start.head:
            return False
        return not self._paths_touched(state.start.base).isdisjoint(state.work.files)

    def _read_paths_touched(self, since: str) -> set[str]:
        try:
            flags = ("--format=", "--name-only", "--no-renames", "--no-show-signature", "-z")
            return set(git(self._root, "log", *flags, f"{since}..{self._head}", "--").split("\0"))
        except GitError:
            return set()

    @cached_property
    def _branch(self) -> str | None:
        name = current_branch(self._repo)
        return name if is_users_branch(name) else None

    @cached_property
    def _head(self) -> str | None:
        return resolve(self._root) if self._branch else None

    @cached_property
    def _merged(self) -> dict[str, str]:
        """The commit of each run's branch that the user's branch has taken in as it is."""
        if not self._head:
            return {}
        return objects.branch_tips(self._root, run_refs.branch(""), "--merged=HEAD")

    @cached_property
    def _revisions(self) -> defaultdict[str, list[State]]:
        found = defaultdict(list)
        for state in states(self._repo):
            if state.parent:
                found[state.parent.id].append(state)
        return found
