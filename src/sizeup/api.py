"""The functions that `import sizeup` offers. The command line calls the same code."""

import os
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from sizeup import config
from sizeup.batch import last_batch
from sizeup.errors import UsageError
from sizeup.github import delivery
from sizeup.pipeline import checkout_check, cleaning, finished_runs, trying
from sizeup.pipeline.checkout_check import CheckReport
from sizeup.pipeline.controls import Controls, Correct, Event, Options, folder_in
from sizeup.pipeline.result import RunResult
from sizeup.records import Route
from sizeup.request import Request, parse
from sizeup.routing.from_python import route as route
from sizeup.trial import leftovers
from sizeup.workspace.applying import Applied
from sizeup.workspace.git import discover
from sizeup.workspace.pool import Cleaned

Place = str | os.PathLike[str]


def run(
    request: str | Request,
    repo: Place = ".",
    *,
    force: Route | None = None,
    here: bool = False,
    guided: bool = False,
    pr: bool = False,
    message: str | None = None,
    signoff: bool = False,
    attach: Sequence[Place] | Place = (),
    on_event: Callable[[Event], None] | None = None,
    on_start: Callable[[Correct], None] | None = None,
    ask: Callable[[str], str] | None = None,
    **settings: object,
) -> RunResult:
    """Gets `request` done. A run that fails or pauses says so in its result.

    `on_start` is given a function that sends the agent a correction, from any thread.
    """
    options = _options(repo, settings, force, here, guided, pr, message, signoff, attach)
    controls = Controls(on_event=on_event, on_start=on_start, ask=ask)
    return _unless_interrupted(delivery.start(discover(repo), parse(request), options, controls))


def revise(
    request: str | Request,
    repo: Place = ".",
    *,
    run: str | None = None,
    force: Route | None = None,
    here: bool = False,
    guided: bool = False,
    pr: bool = False,
    message: str | None = None,
    signoff: bool = False,
    attach: Sequence[Place] | Place = (),
    on_event: Callable[[Event], None] | None = None,
    on_start: Callable[[Correct], None] | None = None,
    ask: Callable[[str], str] | None = None,
    **settings: object,
) -> RunResult:
    """Goes on from the work and conversation of `run`, by default the latest."""
    options = _options(repo, settings, force, here, guided, pr, message, signoff, attach)
    controls = Controls(on_event=on_event, on_start=on_start, ask=ask)
    result = delivery.revise(discover(repo), parse(request), options, controls, run)
    return _unless_interrupted(result)


def resume(
    run_id: str | None = None,
    repo: Place = ".",
    *,
    answer: str | None = None,
    message: str | None = None,
    on_event: Callable[[Event], None] | None = None,
    on_start: Callable[[Correct], None] | None = None,
    ask: Callable[[str], str] | None = None,
    **settings: object,
) -> RunResult:
    """Goes on with a run, by default the latest."""
    controls, flags = (
        Controls(on_event=on_event, on_start=on_start, ask=ask),
        _flags(settings, repo),
    )
    result = delivery.resume(discover(repo), run_id, controls, answer, flags, message)
    return _unless_interrupted(result)


def apply(
    run_id: str | Sequence[str] | None = None,
    repo: Place = ".",
    *,
    all: bool = False,
    unfinished: bool = False,
    on_event: Callable[[Event], None] | None = None,
) -> Applied:
    """Brings what has not landed of a run, several runs or `all` of a batch into the checkout.

    Several are checked together first. Any that fail that are named in the result's `left_out`.
    """
    found, controls = discover(repo), Controls(on_event=on_event)
    run_ids = [run_id] if isinstance(run_id, str) else run_id or ()
    if not all:
        return delivery.apply(found, run_ids, controls, unfinished=unfinished)
    if run_ids or unfinished:
        raise UsageError(
            "--all takes just the runs of the latest batch that are done.",
            "To take others, leave it out and name them.",
        )
    return last_batch.apply_all(found, controls)


def discard(run_id: str | None = None, repo: Place = ".", *, undo: bool = False) -> RunResult:
    """Drops a run and its branch. Until `clean`, `undo` brings them back."""
    return finished_runs.discard(discover(repo), run_id, undo=undo)


def try_run(
    run_id: str | None = None, repo: Place = ".", *, command: str | Sequence[str] = ()
) -> int:
    """Runs `command`, or a shell, in a workspace that holds a run's result. Returns its code."""
    found, words = discover(repo), [command] if isinstance(command, str) else command
    return trying.try_out(found, run_id, words, folder_in(found, repo))


def open_run(
    run_id: str | None = None,
    repo: Place = ".",
    *,
    command: str | Sequence[str] = (),
    message: str | None = None,
    pr: bool = False,
    on_event: Callable[[Event], None] | None = None,
    **settings: object,
) -> RunResult:
    """Starts `command`, or the user's agent, in a run's workspace, and checks what it changes.

    Returns that revision, or the run itself if nothing changed.
    """
    found, words = discover(repo), [command] if isinstance(command, str) else command
    flags, folder = _flags(settings, repo), folder_in(found, repo)
    options = Options(flags=flags, message=message, pr=pr, folder=folder)
    result, _ = delivery.open_run(found, run_id, words, options, Controls(on_event=on_event))
    return _unless_interrupted(result)


def check(
    repo: Place = ".",
    *,
    base: str | None = None,
    on_event: Callable[[Event], None] | None = None,
    **settings: object,
) -> CheckReport:
    """The verdict on the checkout's uncommitted change, or on all since it left `base`."""
    found, flags = discover(repo), _flags(settings, repo)
    chosen, controls = config.load(found.root, **flags), Controls(on_event=on_event)
    return checkout_check.check(found, chosen, base, controls, given=bool(flags.get("checks")))


def clean(repo: Place = ".") -> Cleaned:
    """Removes idle workspaces, and frees what applied and discarded runs hold in git."""
    found = discover(repo)
    attempts, cleaned = leftovers.remove_unfinished_attempts(found), cleaning.clean(found)
    return replace(cleaned, removed=(*cleaned.removed, *attempts))


def _options(
    repo: Place,
    settings: dict[str, object],
    force: Route | None,
    here: bool,
    guided: bool,
    pr: bool,
    message: str | None,
    signoff: bool,
    attach: Sequence[Place] | Place,
) -> Options:
    files = [attach] if isinstance(attach, str | os.PathLike) else attach
    return Options(
        flags=_flags(settings, repo),
        force=force,
        here=here,
        guided=guided,
        pr=pr,
        message=message,
        signoff=signoff,
        attach=tuple(os.fspath(file) for file in files),
        folder=folder_in(discover(repo), repo),
    )


def _flags(settings: dict[str, object], repo: Place) -> dict[str, object]:
    given = {name: value for name, value in settings.items() if value is not None}
    return config.anchored(given, ".", os.fspath(repo))


def _unless_interrupted(result: RunResult) -> RunResult:
    """The run has saved itself, and now Ctrl-C goes on to stop the calling program."""
    if result.paused_for == "interrupt":
        raise KeyboardInterrupt(f"Go on with: {result.next}")
    return result
