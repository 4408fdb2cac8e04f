"""`sizeup open`: lends the user a workspace with a run's work, where edits become a revision."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress

from sizeup import config
from sizeup.agents import interactive
from sizeup.errors import UsageError
from sizeup.history import runs, store
from sizeup.pipeline import runner, trying
from sizeup.pipeline.controls import Event, Options
from sizeup.pipeline.run import Run
from sizeup.pipeline.run_folder import Folder
from sizeup.pipeline.state import State, Thread
from sizeup.workspace import objects, run_refs
from sizeup.workspace.git import Repo


def editor(command: Sequence[str]) -> Callable[[Run], None]:
    """Starts `command` in the run's workspace, or else the user's agent, and waits for it."""

    def edit(run: Run) -> None:
        state, workspace = run.state, run.workspace
        argv, session, said = list(command), None, "What you change here becomes a revision."
        if not argv:
            name = interactive.program(run.settings)
            session = interactive.session(name, state.builder.conversation, workspace.path)
            # A command of one word would be read as a shell line.
            argv = ["env", *session.argv]
            start = (
                "goes on from the builder's conversation" if session.continues else "starts afresh"
            )
            said = f"{name} {start}. {said}"
        if conflicts := state.work.conflicts:
            said += f" Resolve the conflict markers in {', '.join(conflicts)}."
        if services := workspace.agent_host.services():
            said += f" The workspace has its own {'; '.join(services)}."
        elif workspace.agent_host.lacks_services:
            said += " The workspace's services cannot start here, so localhost leads to your own."
        run.tell(Event(kind="note", text=said))
        lend_terminal = run.controls.lend_terminal or nullcontext
        with lend_terminal():
            code = trying.on_our_terminal(run, workspace, argv, state.options.folder, as_user=True)
        if code:
            run.note(f"`{os.path.basename(argv[bool(session)])}` exited with {code}.")
        if session and session.conversation:
            state.builder = Thread(session.conversation, state.builder.seen, shared=True)

    return edit


def require_program(repo: Repo, state: State, command: Sequence[str], options: Options) -> None:
    """Raises before a run is stopped or a workspace made, if there is no agent to start."""
    if command:
        return
    if not state.trusted:
        raise UsageError(
            "A stranger's request led to this work, and your own agent would run it unconfined.",
            'Open a confined shell instead: sizeup open -- "$SHELL"',
        )
    flags = runner.merged_flags(state.options.flags, options.flags)
    interactive.program(config.load(repo.root, **flags))


def left_nothing(repo: Repo, state: State) -> bool:
    """Whether the user changed no file, and left no stash, branch or ignored file either."""
    if state.work.hand_edits or state.work.snapshot != state.before_own_edits:
        return False
    refs = run_refs.Branch(repo, state.id).refs
    has_side_work = any(name.startswith(run_refs.ref(state.id, "aside/")) for name in refs)
    saved = refs.get(run_refs.work_ref(state.id, None), state.work.snapshot)
    unsaved_edits = bool(objects.changed(repo.root, state.work.snapshot, saved))
    return not (
        has_side_work or unsaved_edits or (Folder(repo, state.id).path / "ignored").exists()
    )


def remove_revision(repo: Repo, state: State) -> None:
    """A look at a run leaves no run of its own behind."""
    folder = Folder(repo, state.id)
    with folder.held():
        run_refs.free(repo, state.id, state.work.head)
        with suppress(store.StoreError), store.connect(repo) as db:
            runs.delete(db, state.id)
        shutil.rmtree(folder.path, ignore_errors=True)
