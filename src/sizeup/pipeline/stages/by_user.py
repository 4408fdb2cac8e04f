"""The stages of a revision that the user makes: edits by hand, or a new commit message."""

import re
import time

from msgspec.structs import replace

from sizeup.errors import UsageError
from sizeup.history import runs
from sizeup.pipeline.controls import Event
from sizeup.pipeline.run import Run
from sizeup.pipeline.run_folder import Folder
from sizeup.pipeline.stage_results import Outcome, Result
from sizeup.pipeline.stages import committing
from sizeup.pipeline.state import Sizing, State
from sizeup.text import some
from sizeup.workspace import agent_history, objects
from sizeup.workspace.git import git

# The request of a revision that has only --message.
REWORD = "Reword the commit message"


def without_intake(run: Run, reason: str) -> None:
    """There is no request to size up, so the revision is quick and stays so."""
    state = run.state
    assert state.parent
    state.phase = "begin"
    state.sizing = Sizing(
        route="quick",
        reason=reason,
        pinned=True,
        estimated_files=1,
        likely_files=state.parent.files[:5],
        architectural=False,
    )
    _put_in_history(run)


def _put_in_history(run: Run) -> None:
    state = run.state
    record = runs.RunRecord(
        id=state.id,
        kind="run",
        started=state.started,
        title=state.request.title,
        route="quick",
        advised="quick",
        reason=state.decided.reason,
        override=None,
        p_large=0,
        cut=0,
        sized_by="user",
        failed_rules="",
        estimated_files=1,
        issue_type="general",
        skills=False,
    )
    run.record(lambda db: runs.save(db, record))


def hand_edit(run: Run) -> Result:
    """Lends the workspace to the user. After a kill, `resume` takes the files as they were left."""
    state, workspace = run.state, run.workspace
    assert state.parent
    if run.controls.edit_by_hand:
        began = time.monotonic()
        try:
            run.controls.edit_by_hand(run)
        finally:
            run.budget.discount(time.monotonic() - began)
    run.save_work()
    before = state.before_own_edits
    if not (edited := objects.changed(run.repo.root, before, state.work.snapshot)):
        return Outcome.NO_CHANGE
    state.work.hand_edits, named = state.work.snapshot, some(edited, 3)
    own_words = ""
    if workspace.slot:
        git_dir, branch = workspace.slot.git_dir, str(workspace.branch)
        own_words = agent_history.messages_since(run.repo, git_dir, branch, state.work.head)
    state.work.message = own_words or state.parent.message or f"Update {named}"
    state.request = state.request._replace(
        text=f"Edit {named} by hand\n\nThe user has made this change to {some(edited, 50)} "
        "themselves, on top of the earlier work. It is what they want, so keep it."
    )
    run.tell(Event(kind="decided", stage="revision", text=f"You changed {named}."))
    _put_in_history(run)
    return Outcome.EDITED


def asks_only_for_message(state: State) -> bool:
    """Whether a revision that changed no file was about its commit's message, and has a new one."""
    about_it = re.search(r"(?i)\bcommit|\breword", state.whole_request)
    message = state.options.message or state.work.message
    return bool(about_it and message and state.parent and not state.account.gave_up)


def reword(run: Run) -> Result:
    """Makes the last commit again with another message, which the user's hooks must accept."""
    state = run.state
    assert state.parent
    earlier = Folder(run.repo, state.parent.id).load()
    if state.work.commits and not state.parent.reworded:
        _take_back_last_commit(run)
    if not state.parent.reworded:
        raise UsageError(
            f"Run {earlier.id} has no commit that is still to be applied.",
            "To reword one that is on your branch, use `git commit --amend`.",
        )
    if not state.has_own_commits:
        run.workspace.restore(state.work.snapshot)
        committing.commit(run, state.work.message, state.request.text, "")
    if earlier.phase != "end" or objects.changed(run.repo.root, earlier.work.head, state.work.head):
        return Outcome.EDITED
    # The files are those that were judged, so the verdict and its grounds stand.
    state.requirements, state.account = earlier.requirements, earlier.account
    state.verification, state.review = earlier.verification, earlier.review
    state.ending, state.work.diffstat = earlier.ending, earlier.work.diffstat
    run.note(f"Only the last commit's message differs from run {earlier.id}, whose verdict stands.")
    return Outcome.DONE


def _take_back_last_commit(run: Run) -> None:
    state, work = run.state, run.state.work
    assert state.parent
    run.close()
    files = work.commits.pop().sha
    work.head, work.snapshot = git(run.repo.root, "rev-parse", f"{files}^"), files
    state.parent = replace(state.parent, commits=len(work.commits), reworded=True)
    run.save()
