"""Finds the run that the user means, and shows or discards its work."""

from contextlib import nullcontext, suppress
from typing import Literal

from sizeup import config
from sizeup.errors import UsageError
from sizeup.history import store
from sizeup.learning import outcomes
from sizeup.pipeline import lines
from sizeup.pipeline.lines import Fates, Line
from sizeup.pipeline.result import RunResult, result
from sizeup.pipeline.run_folder import Folder
from sizeup.pipeline.state import State
from sizeup.text import some
from sizeup.workspace import objects, replacing, run_refs
from sizeup.workspace.git import Repo
from sizeup.workspace.run_workspace import Workspace

_MOST_RUNS_NAMED = 5


def find(repo: Repo, run_id: str | None) -> Folder:
    """The named run, or else the latest of this checkout."""
    replacing.recover(repo)
    if run_id:
        return Folder.find(repo, run_id)
    marked = Folder.latest(repo)
    if marked and _is_of_checkout(repo, marked.load()):
        return marked
    own = (state for state in lines.states(repo) if _is_of_checkout(repo, state))
    if latest := max(own, key=lambda state: state.started, default=None):
        return Folder(repo, latest.id)
    if marked:
        raise UsageError(
            f"This checkout has no runs. The latest, {marked.id}, belongs to {marked.load().root}.",
            "Name the run that you mean.",
        )
    raise UsageError("This repository has no runs yet.", "Start one with `sizeup run`.")


def choose(repo: Repo, run_id: str | None, *, with_work: bool = False) -> Folder:
    """As `find`, but refuses to guess between runs that went at the same time.

    `with_work` passes over later questions, and revisions that changed nothing.
    """
    folder = find(repo, run_id)
    if run_id:
        return folder
    state = folder.load()
    if with_work and _added_nothing(state):
        worked = (
            one
            for one in lines.states(repo)
            if not _added_nothing(one) and _is_of_checkout(repo, one)
        )
        state = max(worked, key=lambda one: one.started, default=state)
    same_line = {one.id for one in Line(repo, state).runs}
    rivals = [
        other
        for other in lines.states(repo, state.started)
        if other.id not in same_line and _overlaps(repo, other, state)
    ]
    if state.started and rivals:
        listed = [f"{one.id} ({one.request.title})" for one in (state, *rivals)]
        raise UsageError(
            "These runs overlapped, so the latest may not be yours: "
            f"{some(listed, _MOST_RUNS_NAMED)}.",
            "Name the one that you mean. `sizeup apply --all` takes all of a batch.",
        )
    return Folder(repo, state.id)


def _added_nothing(state: State) -> bool:
    idle_revision = state.parent and state.phase == "end" and not state.has_own_commits
    return bool(state.account.answer or idle_revision)


def _is_of_checkout(repo: Repo, state: State) -> bool:
    return lines.checkout_of(repo, state).root == repo.root


def _overlaps(repo: Repo, other: State, state: State) -> bool:
    if not _is_of_checkout(repo, other):
        return False
    if Folder(repo, other.id).is_live():
        return True
    has_open_work = other.work.files and not (other.fate or _added_nothing(other))
    return other.ended > state.started and bool(has_open_work)


def look_up(repo: Repo, run_id: str | None) -> RunResult:
    folder = find(repo, run_id)
    return result(folder.load(), str(folder.path))


def patch(repo: Repo, run_id: str | None) -> bytes:
    """The run's changes so far, for `git apply`."""
    state, newest = latest_work(repo, find(repo, run_id))
    return objects.patch(repo.root, state.start.base, newest, "--binary")


def latest_work(repo: Repo, folder: Folder) -> tuple[State, str]:
    """A run's state, and a commit of its work. A run that is going gives its last finished turn."""
    live = folder.is_live()
    state = with_its_work(repo, folder.load())
    if live and state.phase != "end":
        return state, state.work.snapshot
    with nullcontext() if live or state.concluded else folder.held():
        return state, tip(repo, state)


def tip(repo: Repo, state: State) -> str:
    """The newest work of a run that is not going, whether or not it was committed."""
    if state.phase != "end" and not state.concluded:
        # It was killed, so its last edits are still in its workspace.
        workspace = Workspace.open(repo, config.Settings(), state.id, state.start, state.work.head)
        state.work.saved_ref = workspace.close()
    return lines.saved_tip(repo, state)


def with_its_work(repo: Repo, state: State) -> State:
    if (state.freed and state.fate == "discarded") or not lines.still_in_git(repo, state):
        raise UsageError(
            f"`sizeup clean` has removed the work of run {state.id}, which was {state.fate}.",
            "List runs with `sizeup runs`.",
        )
    return state


def record_fate(repo: Repo, state: State, fate: Literal["applied", "discarded"] | None) -> None:
    """Notes what the user did with a run, and learns from it. The caller holds the run."""
    is_news, state.fate = fate != state.fate, fate
    Folder(repo, state.id).save(state)
    if is_news and state.work.files and not state.account.answer:
        with suppress(store.StoreError):  # Trouble with the history never undoes the user's step.
            outcomes.learn_fate(repo, state.id, fate, trusted=state.trusted)


def discard(repo: Repo, run_id: str | None, *, undo: bool = False) -> RunResult:
    """Drops a run's branch. Until `clean`, `undo` brings it back."""
    folder = choose(repo, run_id, with_work=True)
    with folder.held():
        state = folder.load()
        if undo:
            _bring_back(repo, state)
        elif Fates(repo).of(state) == "applied":
            raise UsageError(
                f"Run {state.id} is already in your checkout.",
                "Take it out with `git revert`, or with `git restore` if it is not committed.",
            )
        elif state.fate != "discarded":
            tip(repo, state)  # saves what a killed run left in its workspace
            run_refs.discard(repo, state.id)
            record_fate(repo, state, "discarded")
    return result(state, str(folder.path))


def _bring_back(repo: Repo, state: State) -> None:
    if state.fate != "discarded":
        raise UsageError(f"Run {state.id} is not discarded.", "See `sizeup runs`.")
    if state.freed:
        raise UsageError(f"`sizeup clean` has removed run {state.id}.", "Start a new run.")
    if not state.account.answer:
        run_refs.restore(repo, state.id)
    record_fate(repo, state, None)
