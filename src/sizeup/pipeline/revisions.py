"""Where a revision starts: on top of the earlier work, or on the checkout that has it."""

from collections.abc import Sequence
from enum import Enum, auto

from msgspec.structs import replace

from sizeup.errors import UsageError
from sizeup.pipeline import finished_runs, lines
from sizeup.pipeline.inbox import Inbox
from sizeup.pipeline.lines import Line
from sizeup.pipeline.result import result
from sizeup.pipeline.run_folder import Folder
from sizeup.pipeline.state import Commit, Exchange, Parent, State, Work
from sizeup.text import count
from sizeup.workspace import objects, run_refs
from sizeup.workspace.applying import Application
from sizeup.workspace.git import Repo, git
from sizeup.workspace.start import Start, starting_point


class _StartsFrom(Enum):
    CHECKOUT = auto()  # it has the earlier work, or there is none
    EARLIER_WORK = auto()
    CARRIED = auto()  # the earlier work conflicts with the checkout, and is merged onto it


class Revised:
    """The run that is being revised."""

    def __init__(self, repo: Repo, latest: State, *, keep_base: bool = False) -> None:
        """With `keep_base`, work that has not landed stays on its base even if that is old."""
        self._repo, self._keep_base = repo, keep_base
        self.latest = latest  # the newest run, which may only have answered a question
        state = latest
        while state.account.answer and state.parent:
            state = Folder.find(repo, state.parent.id).load()
        self.folder = Folder(repo, state.id)
        with self.folder.held():
            self.state = state = self.folder.load()  # the newest run that made changes
            if state.fate == "discarded" and state.freed:
                cause = f"Run {state.id} was discarded and cleaned away."
                raise UsageError(cause, "Start a new run.")
            self._has_work = lines.still_in_git(repo, state) and not state.account.answer
            self._tip = finished_runs.tip(repo, state) if self._has_work else state.start.base
        self._starts_from, self._landed = self._choose_start()

    def _choose_start(self) -> tuple[_StartsFrom, str]:
        """Where the revision starts, and the last version of the work that the checkout has."""
        state = self.state
        if self._tip == state.start.base:
            return _StartsFrom.CHECKOUT, self._tip
        line, checkout = Line(self._repo, state), Application(self._repo)
        work = line.versions(state, self._tip)
        is_on_run_branch = checkout.head in work.commits and not lines.is_users_branch(
            checkout.branch
        )
        if is_on_run_branch and not state.fate:
            return _StartsFrom.EARLIER_WORK, state.start.base
        if work.paths_after(0) and line.is_in(checkout):
            return _StartsFrom.CHECKOUT, self._tip
        if self._keep_base or not checkout.conflicts(work):
            return _StartsFrom.EARLIER_WORK, state.start.base
        return _StartsFrom.CARRIED, work.all[work.in_checkout(checkout.head, checkout.present)]

    def start(self, run_id: str, copy: Sequence[str]) -> Start:
        if self._starts_from is _StartsFrom.EARLIER_WORK:
            return replace(self.state.start, notes=())
        return starting_point(self._repo, run_id, copy)

    def pass_on(self, revision: State) -> None:
        """Gives a new run the earlier work, what was said about it, and the conversation."""
        earlier, latest = self.state, self.latest
        if self._starts_from is _StartsFrom.EARLIER_WORK:
            revision.work = self._work(revision.notes)
        elif self._starts_from is _StartsFrom.CARRIED:
            revision.work.carry = (self._landed, self._tip)
            revision.notes.append(
                f"The work of run {earlier.id} is carried onto your current code."
            )
        elif not (self._has_work or earlier.account.answer):
            revision.notes.append(
                f"`sizeup clean` has removed the commits of run {earlier.id}, so this revision "
                "has that work only if your checkout does."
            )
        revision.parent = self._as_parent(len(revision.work.commits))
        if revision.parent.left_open:
            revision.review.doubts.append("The earlier run left things open. They may still be.")
        # The user's own conversation may hold their secrets, so a stranger's request starts afresh.
        if revision.request.trusted or not latest.trusted:
            revision.builder = latest.builder.fork()

    def _work(self, notes: list[str]) -> Work:
        earlier, root = self.state, self._repo.root
        head = self._tip if earlier.phase == "end" else earlier.work.head
        work = Work.at(head)
        work.carry = (head, self._tip) if self._tip != head else None
        work.files = objects.changed(root, earlier.start.base, head)
        form = ("--reverse", "--first-parent", "--no-commit-header", "--format=%H %s")
        rows = git(root, "rev-list", *form, f"{earlier.start.base}..{head}", "--").split("\n")
        work.commits = [Commit(*row.partition(" ")[::2]) for row in rows if row]
        if head != earlier.work.head:
            theirs = count(len(objects.commits_between(root, earlier.work.head, head)), "commit")
            notes.append(f"This builds on your own {theirs} on {run_refs.branch(earlier.id)}.")
        return work

    def _as_parent(self, inherited_commits: int) -> Parent:
        earlier, latest = self.state, self.latest
        before, told = earlier.parent, result(earlier, "")
        said = Exchange(latest.whole_request, result(latest, "").summary)
        proven = before.since if before and before.commits else None
        if told.status == "done":
            proven = earlier.work.head
        message = ""
        if self._starts_from is _StartsFrom.CARRIED and len(earlier.work.commits) == 1:
            message = objects.message_of(self._repo.root, earlier.work.head)
        elif self._starts_from is not _StartsFrom.CHECKOUT and not earlier.has_own_commits:
            message = earlier.work.message if earlier.phase != "end" else ""
        is_open = self._starts_from is not _StartsFrom.CHECKOUT and told.status != "done"
        return Parent(
            id=earlier.id,
            exchanges=(*(latest.parent.exchanges if latest.parent else ()), said),
            files=told.files or (before.files if before else ()),
            commits=inherited_commits,
            since=proven if self._starts_from is _StartsFrom.EARLIER_WORK else None,
            trusted=latest.trusted,
            left_open=_left_open(earlier, Inbox(self.folder.path).read()) if is_open else (),
            message=message,
            edited_by_hand=self._edited_by_hand(),
        )

    def _edited_by_hand(self) -> tuple[str, ...]:
        """The files that the builder's conversation remembers wrongly."""
        earlier, root = self.state, self._repo.root
        if earlier.freed:
            return ()
        paths = (
            objects.changed(root, earlier.work.head, self._tip) if earlier.phase == "end" else []
        )
        if earlier.work.hand_edits:
            before = earlier.before_own_edits
            paths += objects.changed(root, before, earlier.work.hand_edits)
        return tuple(dict.fromkeys(paths))


def _left_open(state: State, corrections: Sequence[str]) -> tuple[str, ...]:
    """What the run did not finish, where no later check could show that it has been since."""
    steps, account, review = state.plan.steps, state.account, state.review
    inherited = state.parent.left_open if state.parent else ()
    found = list(inherited if review.doubts else ())
    if account.gave_up:
        found.append(f"The agent did not finish: {account.gave_up}")
    if state.phase != "end" or account.unreadable:
        found.append("The earlier request may not have been finished.")
    found += [f"Not built: {step.objective}" for step in steps if step.status != "landed"]
    found += [f"Not done yet: {said}" for said in corrections[state.corrections_built :]]
    found += review.gaps
    found += [
        f'"{one.text}" was asked for, and the work departs from it: {one.departure}'
        for one in state.requirements
        if one.departure
    ]
    return (*found, *(() if inherited else review.doubts))
