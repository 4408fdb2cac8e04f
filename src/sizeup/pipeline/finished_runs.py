"""What the user does with a run afterwards: look at it, try, apply, discard or clean it away."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from typing import Literal

from msgspec.structs import replace

from sizeup import config
from sizeup.environment import child_env
from sizeup.errors import SizeupError, UsageError
from sizeup.history import store
from sizeup.learning import outcomes
from sizeup.pipeline.controls import Controls, Event
from sizeup.pipeline.result import RunResult, result
from sizeup.pipeline.run import Run
from sizeup.pipeline.run_folder import Folder
from sizeup.pipeline.state import State
from sizeup.records import Fate
from sizeup.workspace import applying, objects, pool, run_refs
from sizeup.workspace.git import Repo, git, resolve
from sizeup.workspace.run_workspace import Command, Workspace

_OVERLAPS_NAMED = 5


def look_up(repo: Repo, run_id: str | None) -> RunResult:
    folder = Folder.find(repo, run_id)
    return result(folder.load(), str(folder.path))


def choose(repo: Repo, run_id: str | None, *, with_work: bool = False) -> Folder:
    """The run to act on. Without an id it is the latest, unless another ran at the same time.

    `with_work` passes over questions that were asked since.
    """
    folder = Folder.find(repo, run_id)
    if run_id:
        return folder
    state = folder.load()
    if with_work and state.account.answer:
        worked = (one for one in _states(repo) if not one.account.answer)
        state = max(worked, key=lambda one: one.started, default=state)
    rivals = [
        other
        for other in _states(repo, state.started)
        if other.id != state.id and _overlaps(repo, other, state)
    ]
    if state.started and rivals:
        listed = [f"{one.id} ({one.request.title})" for one in (state, *rivals)[:_OVERLAPS_NAMED]]
        raise UsageError(
            f"These runs overlapped, so the latest may not be yours: {'; '.join(listed)}.",
            "Name the one that you mean.",
        )
    return Folder(repo, state.id)


def _overlaps(repo: Repo, other: State, state: State) -> bool:
    if Folder(repo, other.id).is_live():
        return True
    return (
        other.ended > state.started
        and bool(other.work.files)
        and not (other.fate or other.account.answer)
    )


def _states(repo: Repo, since: float = 0) -> Iterator[State]:
    for folder in Folder.all(repo, since):
        with suppress(SizeupError):  # one damaged run must not hide the others
            yield folder.load()


def merged_branches(repo: Repo) -> set[str]:
    """The runs' branches that the user's own branch has taken in, by `apply` or by hand."""
    current = git(repo.root, "branch", "--show-current")
    if not current or current.startswith(run_refs.branch("")) or not resolve(repo.root):
        return set()  # The user is only looking at a run's work.
    form = "--format=%(refname:lstrip=2)"
    listed = git(repo.root, "for-each-ref", "--merged=HEAD", form, "refs/heads/sizeup/")
    return set(listed.splitlines())


def fate(repo: Repo, state: State, merged: set[str] | None = None) -> Fate:
    if state.fate:
        return state.fate
    if not state.work.commits or state.phase != "end":
        return "open"
    merged = merged_branches(repo) if merged is None else merged
    in_checkout = state.options.here and state.work.branch != run_refs.branch(state.id)
    return "applied" if in_checkout or state.work.branch in merged else "open"


def patch(repo: Repo, run_id: str | None) -> bytes:
    """The run's changes so far, for `git apply`."""
    folder = Folder.find(repo, run_id)
    live = folder.is_live()
    state = _with_its_work(repo, folder.load())
    with nullcontext() if live or state.concluded else folder.held():
        newest = state.work.snapshot if live else tip(repo, state)
    return objects.patch(repo.root, state.start.base, newest, "--binary")


def apply(repo: Repo, run_id: str | None, *, unfinished: bool = False) -> applying.Applied:
    folder = choose(repo, run_id, with_work=True)
    with folder.held():
        state = _with_its_work(repo, folder.load())
        told, newest = result(state, ""), tip(repo, state)
        if newest == state.start.base or state.account.answer:
            raise UsageError(f"Run {state.id} changed nothing.", "List runs with `sizeup runs`.")
        if state.fate == "discarded" and not run_id:
            raise UsageError(
                f"The latest run, {state.id}, was discarded.", "Name the run that you mean."
            )
        if told.status in ("failed", "paused") and not unfinished:
            raise UsageError(
                f"Run {state.id} {'failed' if told.status == 'failed' else 'is paused'}.",
                f"To take its work as it stands: sizeup apply {state.id} --unfinished",
            )
        try:
            applied = applying.apply(repo, state.start, newest)
        except SizeupError as error:
            if not applying.conflicts(repo, state.start, newest):
                raise
            carry = (
                f'Or have the agent do it: sizeup revise --run {state.id} "Resolve the conflict"'
            )
            raise SizeupError(error.cause, f"{error.remedy} {carry}") from error
        _seal(repo, state, "applied")
    lines = [f"Run {state.id}: {told.title}", applied.message]
    if told.status == "unverified":
        lines.append(f"This work is unverified. {told.message}")
    if (
        state.work.commits
        and not state.options.here
        and resolve(repo.root, str(state.work.branch)) not in (None, state.work.head)
    ):
        lines.append(
            f"Your own commits on {state.work.branch} were left out. Take them with "
            f"`git cherry-pick {state.work.head[:12]}..{state.work.branch}`."
        )
    if applied.moved and applied.how != "already":
        lines.append(
            "Your branch has moved since the run began, so its checks ran on the older base. "
            f"Check the result with `sizeup check --base {_before(applied)}`."
        )
    _seal_ancestors(repo, state)
    return replace(applied, message="\n".join(lines), run=state.id, status=told.status)


def _before(applied: applying.Applied) -> str:
    return f"HEAD~{len(applied.commits)}" if applied.commits else "HEAD"


def _seal(repo: Repo, state: State, fate: Literal["applied", "discarded"] | None) -> None:
    news, state.fate = fate != state.fate, fate
    Folder(repo, state.id).save(state)
    if news and state.work.files and not state.account.answer:
        with suppress(store.StoreError):  # trouble with the history never undoes the user's step
            outcomes.learn_fate(repo, state.id, fate, trusted=state.trusted)


def _seal_ancestors(repo: Repo, state: State) -> None:
    """A revision holds the work of the runs that it revises."""
    while (
        state.parent and not state.work.carry and (folder := Folder(repo, state.parent.id)).exists()
    ):
        if folder.is_live() or folder.load().ended > state.started:
            return  # It has gone on since, so it has work that the revision lacks.
        with folder.held():
            state = folder.load()
            if not state.fate and state.work.commits:
                _seal(repo, state, "applied")


def discard(repo: Repo, run_id: str | None, *, undo: bool = False) -> RunResult:
    """Drops a run's branch. Until `clean`, `undo` brings it back."""
    folder = choose(repo, run_id, with_work=True)
    with folder.held():
        state = folder.load()
        if undo:
            if state.fate != "discarded":
                raise UsageError(f"Run {state.id} is not discarded.", "See `sizeup runs`.")
            if state.freed:
                raise UsageError(f"`sizeup clean` has removed run {state.id}.", "Start a new run.")
            if not state.account.answer:
                run_refs.restore(repo, state.id)
            _seal(repo, state, None)
        elif fate(repo, state) == "applied":
            raise UsageError(
                f"Run {state.id} is already in your checkout.", "Take it out with `git revert`."
            )
        elif state.options.here and state.work.files:
            raise UsageError(
                f"Run {state.id} worked in your checkout, and its edits are there.",
                f"Take them out with `sizeup show {state.id} --diff | git apply -R`.",
            )
        elif not state.fate:
            tip(repo, state)  # saves what a killed run left in its workspace
            run_refs.discard(repo, state.id)
            _seal(repo, state, "discarded")
    return result(state, str(folder.path))


def try_out(
    repo: Repo,
    run_id: str | None,
    command: Sequence[str] = (),
    inside: str = "",
    on_event: Callable[[Event], None] | None = None,
) -> int:
    """Runs `command`, or else a shell, on our terminal in a workspace that holds the run's result.

    A command of one word is a shell line. Returns its exit code.
    """
    folder = choose(repo, run_id, with_work=True)
    with folder.held():
        state = _with_its_work(repo, folder.load())
        newest = tip(repo, state)
    settings = config.load(repo.root, **state.options.flags)
    run = Run(repo, settings, state, Controls(on_event=on_event), trail=False)
    argv = [*(["/bin/sh", "-c"] if len(command) == 1 else []), *command]
    with run.lane(f"try-{os.getpid()}", newest, scratch=True) as workspace:
        run.prepare(workspace)
        cwd = os.path.join(workspace.path, inside)
        cwd = cwd if os.path.isdir(cwd) else workspace.path
        line: Command = argv or [os.environ.get("SHELL") or "/bin/sh"]
        env = child_env({**workspace.env, "PWD": cwd})
        if workspace.confine:
            line, env = workspace.confine(line, env)
        run.tell(Event(kind="started", stage="try", label=state.id, text=state.request.title))
        try:
            with workspace.lent():
                code = subprocess.call(line, cwd=cwd, env=env, shell=isinstance(line, str))
        except (FileNotFoundError, PermissionError) as error:
            raise UsageError(
                f"Cannot run {line[0]}: {error.strerror}.", "Check its name."
            ) from error
    return code if code >= 0 else 128 - code


def clean(repo: Repo) -> pool.Cleaned:
    """Removes idle workspaces, and frees what applied and discarded runs hold in git."""
    cleaned, merged = pool.clean(repo), merged_branches(repo)
    states = list(_states(repo))
    fates = {state.id: fate(repo, state, merged) for state in states}
    freed, notes = [], []
    for state in states:
        folder = Folder(repo, state.id)
        if state.freed or fates[state.id] == "open" or state.id in cleaned.busy or folder.is_live():
            continue
        with folder.held():
            if run_refs.free(repo, state.id, state.work.head):
                shutil.rmtree(folder.attachments, ignore_errors=True)
                state.freed, state.attachments = True, ()
                freed.append(state.id)
                _seal(repo, state, "applied" if fates[state.id] == "applied" else "discarded")
            else:
                notes.append(
                    f"Kept {state.work.branch}: it is checked out, or has commits of yours."
                )
    saved = tuple(ref for ref in cleaned.saved if resolve(repo.root, ref))
    return replace(cleaned, freed=tuple(freed), saved=saved, notes=(*cleaned.notes, *notes))


def tip(repo: Repo, state: State) -> str:
    """The newest work of a run that is not going, whether or not it was committed."""
    if state.phase == "end":
        return state.work.head
    saved = state.work.saved_ref
    if not state.concluded and not state.options.here:
        # It was killed, so its last edits are still in its workspace.
        saved = Workspace.open(
            repo, config.Settings(), state.id, state.start, state.work.head
        ).close()
    return (saved and resolve(repo.root, saved)) or state.work.snapshot


def _with_its_work(repo: Repo, state: State) -> State:
    commits = (
        resolve(repo.root, f"{one}^{{commit}}") for one in (state.start.base, state.work.head)
    )
    if state.freed and (state.fate == "discarded" or not all(commits)):
        raise UsageError(
            f"`sizeup clean` has removed the work of run {state.id}, which was {state.fate}.",
            "List runs with `sizeup runs`.",
        )
    return state
