"""`sizeup try`: runs the user's command on a run's result, and keeps nothing that it changes."""

import os
from collections.abc import Callable, Sequence

from sizeup import config
from sizeup.errors import UsageError
from sizeup.pipeline import finished_runs
from sizeup.pipeline.controls import Controls, Event
from sizeup.pipeline.run import Run
from sizeup.workspace.git import Repo
from sizeup.workspace.run_workspace import Workspace


def try_out(
    repo: Repo,
    run_id: str | None,
    command: Sequence[str] = (),
    inside: str = "",
    on_event: Callable[[Event], None] | None = None,
) -> int:
    """Runs `command`, or a shell, in a workspace with the result. Gives its exit code."""
    folder = finished_runs.choose(repo, run_id, with_work=True)
    state, newest = finished_runs.latest_work(repo, folder)
    if folder.is_live() and newest == state.start.base:
        raise UsageError(
            f"The agent of run {state.id} has not finished yet.",
            f"Watch it with `sizeup show {state.id} --follow`.",
        )
    settings = config.load(repo.root, **state.options.flags)
    run = Run(repo, settings, state, Controls(on_event=on_event), logs_events=False)
    with run.lane(f"try-{os.getpid()}", newest, scratch=True) as workspace:
        run.prepare(workspace)
        run.tell(Event(kind="started", stage="try", label=state.id, text=state.request.title))
        return on_our_terminal(run, workspace, command, inside)


def on_our_terminal(
    run: Run, workspace: Workspace, command: Sequence[str], inside: str, *, as_user: bool = False
) -> int:
    """Runs `command`, or a shell, in the folder `inside`. A command of one word is a shell line.

    `as_user` leaves it unconfined, as an editor or agent needs, unless a stranger led to the work.
    """
    argv = [*(["/bin/sh", "-c"] if len(command) == 1 else []), *command]
    cwd = os.path.join(workspace.path, inside)
    cwd = cwd if os.path.isdir(cwd) else workspace.path
    line = argv or [os.environ.get("SHELL") or "/bin/sh"]
    try:
        if as_user and not workspace.for_stranger:
            host = workspace.agent_host
            code = host.run_for_user(line, cwd, workspace.env, run.folder.process_dir)
        else:
            code = workspace.run_on_terminal(line, os.path.relpath(cwd, workspace.path))
    except (FileNotFoundError, PermissionError) as error:
        raise UsageError(f"Cannot run {line[0]}: {error.strerror}.", "Check its name.") from error
    return code if code >= 0 else 128 - code
