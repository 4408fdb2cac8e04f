"""Runs the pipeline, and then takes the work to its pull request or to the user's checkout.

The GitHub code is imported only for runs with --pr, since its HTTP library is slow to load.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from sizeup.errors import SizeupError, UsageError
from sizeup.github import receipts
from sizeup.github.receipts import Receipt, Stack
from sizeup.history import runs
from sizeup.pipeline import finished_runs, landing, lines, opening, runner, steering
from sizeup.pipeline.controls import Controls, Options
from sizeup.pipeline.lines import Fates
from sizeup.pipeline.result import RunResult
from sizeup.pipeline.run_folder import Folder
from sizeup.pipeline.state import State
from sizeup.records import Fate
from sizeup.request import Request
from sizeup.routing.decision import Decision
from sizeup.workspace import objects
from sizeup.workspace.applying import Applied
from sizeup.workspace.git import Repo, current_branch
from sizeup.workspace.start import Start


def check(
    repo: Repo,
    requests: Sequence[Request] = (),
    controls: Controls | None = None,
    base: str | None = None,
) -> dict[Request, str]:
    """Raises unless a pull request can be opened. Gives those that `requests` have already."""
    from sizeup.github import publishing

    return publishing.check(repo, requests, controls or Controls(), base)


def without_run(request: Request, run_id: str, pull_request: str | None = None) -> RunResult:
    """The result for a request on which no work was done."""
    idle = "Its pull request is open, so nothing was done. Close that to have it done afresh."
    return RunResult(
        id=run_id,
        status="done",
        route=None,
        escalated=False,
        branch=None,
        files=(),
        commits=(),
        agent_calls=0,
        cost_usd=0,
        dir="",
        title=request.title,
        seconds=0,
        summary="",
        checks={},
        gaps=(),
        notes=(idle,) if pull_request else (),
        message="",
        remedy="",
        next=None,
        resumable=False,
        paused_for=None,
        retry_after=None,
        saved_ref=None,
        pull_request=pull_request,
    )


def start(
    repo: Repo,
    request: Request,
    options: Options,
    controls: Controls,
    *,
    run_id: str | None = None,
    decision: Decision | None = None,
    point: Start | None = None,
    base: str | None = None,
    stack: Stack | None = None,
) -> RunResult:
    """`base` is the branch that `point` came from. It is kept for a pull request, now or later."""
    begin = partial(runner.start, repo, request, options, controls, decision=decision, point=point)
    if base is None:
        if not options.pr:
            return _delivered(repo, begin(run_id=run_id), controls)
        base = current_branch(repo)
    if options.pr and (earlier := check(repo, [request], controls, base)):
        return without_run(request, run_id or "", earlier[request])
    folder = Folder(repo, run_id or runs.new_id())
    with receipts.expected(folder, Receipt(started_on=base, stack=stack, wanted=options.pr)):
        result = begin(run_id=folder.id)
    return _delivered(repo, result, controls)


def revise(
    repo: Repo, request: Request, options: Options, controls: Controls, earlier_id: str | None
) -> RunResult:
    """Corrects a run that is going, or else starts a revision of it.

    With --pr, that updates the pull request of a run that it revises, or else opens one.
    """
    folder = finished_runs.choose(repo, earlier_id)
    if steering.correct(folder, request, options, controls):
        return look_up(repo, folder.id)
    return _revise(repo, request, options, controls, folder, named=bool(earlier_id))


def open_run(
    repo: Repo, run_id: str | None, command: Sequence[str], options: Options, controls: Controls
) -> tuple[RunResult, bool]:
    """Gives the user's revision, or else the run itself, and whether that result is a new one."""
    folder = finished_runs.choose(repo, run_id, with_work=True)
    opening.require_program(repo, folder.load(), command, options)
    was_going, latest = steering.take_over(folder, controls), Folder.latest(repo)
    lending = replace(controls, edit_by_hand=opening.editor(command))
    result = _revise(repo, Request("Edit by hand"), options, lending, folder, named=bool(run_id))
    revision = Folder(repo, result.id).load()
    if not opening.left_nothing(repo, revision):
        return result, True
    opening.remove_revision(repo, revision)
    (latest or folder).mark_latest()
    if result.status == "failed" and result.resumable:  # The command could not even start.
        raise UsageError(result.message, result.remedy)
    if was_going and result.paused_for != "interrupt":  # Its checks were stopped for nothing.
        return resume(repo, folder.id, controls), True
    return look_up(repo, folder.id), False


def _revise(
    repo: Repo,
    request: Request,
    options: Options,
    controls: Controls,
    revised: Folder,
    *,
    named: bool,
) -> RunResult:
    earlier = revised.load()
    if earlier.fate == "discarded" and not named:
        cause = f"The latest run, {earlier.id}, was discarded."
        raise UsageError(cause, "Name the run that you mean.")
    known = [receipt for _, receipt in receipts.revisions(repo, earlier) if receipt]
    url = next((receipt.url for receipt in known if receipt.own), None)
    # On the checkout's code, work that is built on other runs would lose them.
    keeps_base = bool(url) or any(
        Fates(repo).of(blocker) != "applied" for blocker in _blockers(repo, earlier)
    )
    begin = partial(runner.revise, repo, earlier, request, options, controls, proposed=keeps_base)
    if not (known or options.pr):
        return _delivered(repo, begin(), controls)
    base = known[0].started_on if known else current_branch(repo)
    if options.pr:
        from sizeup.github import publishing

        publishing.check(repo, (), controls, base, updating=url)
    folder = Folder(repo, runs.new_id())
    receipt = Receipt(started_on=base, stack=known[0].stack if known else None, wanted=options.pr)
    with receipts.expected(folder, receipt):
        result = begin(run_id=folder.id)
    return _delivered(repo, result, controls)


def apply(
    repo: Repo,
    run_ids: Sequence[str] = (),
    controls: Controls | None = None,
    *,
    unfinished: bool = False,
) -> Applied:
    """Applies the named runs, or else the latest, each after the runs that it is built on."""
    chosen = [finished_runs.find(repo, name).id for name in run_ids]
    if not chosen:
        state = finished_runs.choose(repo, None, with_work=True).load()
        if state.fate == "discarded":
            cause = f"The latest run, {state.id}, was discarded."
            raise UsageError(cause, "Name the run that you mean.")
        chosen = [state.id]
    return landing.apply(repo, chosen, partial(_blockers, repo), controls, unfinished=unfinished)


def _blockers(repo: Repo, state: State) -> list[State]:
    stack = receipts.stack_of(repo, state)
    folders = (Folder(repo, run_id) for run_id in (stack.runs if stack else ()))
    return [folder.load() for folder in folders if folder.exists()]


def fates(repo: Repo, run_ids: Sequence[str]) -> dict[str, Fate]:
    """What has become of each run. One whose folder is gone or damaged counts as open."""
    known = Fates(repo)
    found: dict[str, Fate] = dict.fromkeys(run_ids, "open")
    for folder in (Folder(repo, run_id) for run_id in run_ids):
        with suppress(SizeupError, OSError):
            fate, receipt = known.of(folder.load()), receipts.load(folder)
            found[folder.id] = "proposed" if fate == "open" and receipt and receipt.url else fate
    return found


def resume(
    repo: Repo,
    run_id: str | None,
    controls: Controls,
    answer: str | None = None,
    flags: Mapping[str, object] | None = None,
    message: str | None = None,
) -> RunResult:
    folder = finished_runs.find(repo, run_id)
    state = folder.load()
    if state.options.pr and state.phase != "end":
        receipt = receipts.load(folder)
        check(repo, (), controls, receipt.started_on if receipt else None)
    result = runner.resume(repo, folder.id, controls, answer=answer, flags=flags, message=message)
    return _delivered(repo, result, controls)


def look_up(repo: Repo, run_id: str | None) -> RunResult:
    """An earlier run's result, with its pull request or the reason that it has none."""
    result = finished_runs.look_up(repo, run_id)
    return receipts.added(Folder(repo, result.id), result)


def _delivered(repo: Repo, result: RunResult, controls: Controls) -> RunResult:
    """Takes finished work where the run's options say: to a pull request, the checkout or both."""
    state = Folder(repo, result.id).load()
    is_due = receipts.is_due(result)
    if state.options.pr:
        if is_due:
            from sizeup.github import publishing

            publishing.publish(repo, result.id, controls)
        result = look_up(repo, result.id)
    if is_due and state.options.here and not state.fate:
        return _applied_here(lines.checkout_of(repo, state), state, result)
    return result


def _applied_here(checkout: Repo, state: State, result: RunResult) -> RunResult:
    """A run with --here is not done until its work is in the checkout."""
    try:
        if state.start.head and not objects.is_ancestor(checkout.root, state.start.head, "HEAD"):
            raise SizeupError(
                "Nothing was applied: the checkout has left the commit that the run began on.",
                "Apply the run where you want it.",
            )
        applied = apply(checkout, [state.id])
    except SizeupError as error:
        retry = f"sizeup apply {state.id}"
        return replace(
            result, status="failed", message=error.cause, remedy=error.remedy, next=retry
        )
    notes = (*result.notes, *applied.message.splitlines()[1:])
    result = replace(result, notes=notes, next=result.next if result.resumable else None)
    if applied.how != "commits":
        return result
    branch = current_branch(checkout) or None
    return replace(result, branch=branch, commits=applied.commits)
