"""Starts a run, revises a finished one, or goes on with one that stopped."""

import time
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from sizeup import config, process
from sizeup.agents import choose
from sizeup.config import Settings
from sizeup.errors import UsageError
from sizeup.history import runs
from sizeup.pipeline import attachments, finished_runs, flow, strangers
from sizeup.pipeline.controls import Controls, Options
from sizeup.pipeline.result import RunResult, result
from sizeup.pipeline.run import Run
from sizeup.pipeline.run_folder import Folder
from sizeup.pipeline.stages import starting
from sizeup.pipeline.state import Exchange, Parent, State, Work
from sizeup.request import Request
from sizeup.routing.decide import ChoiceNeeded, needs_choice
from sizeup.routing.decision import Decision
from sizeup.text import some
from sizeup.workspace import applying
from sizeup.workspace.git import Repo, discover, git
from sizeup.workspace.start import Start, starting_point


def start(
    repo: Repo,
    request: Request,
    options: Options,
    controls: Controls | None = None,
    *,
    run_id: str | None = None,
    decision: Decision | None = None,
    point: Start | None = None,
) -> RunResult:
    """Carries out `request`. A `decision` spares intake, and a `point` the look at the checkout."""

    def first_state(run_id: str, settings: Settings) -> State:
        start = point or starting_point(repo, run_id, settings.copy)
        return _new_state(repo, run_id, request, options, start)

    return _launch(repo, request, options, controls, run_id, first_state, decision)


def revise(
    repo: Repo,
    earlier: State,
    request: Request,
    options: Options,
    controls: Controls | None = None,
    *,
    run_id: str | None = None,
    proposed: bool = False,
) -> RunResult:
    """A new run that goes on from the work and the conversation of `earlier`.

    Work that is `proposed` in a pull request stays on its old base, so that a push only adds.
    """
    latest = earlier
    while (
        earlier.account.answer and earlier.parent
    ):  # A question about a run leaves the work with that run.
        earlier = Folder.find(repo, earlier.parent.id).load()
    fate = finished_runs.fate(repo, earlier)
    if fate == "discarded" and earlier.freed:
        raise UsageError(f"Run {earlier.id} was discarded and cleaned away.", "Start a new run.")
    with Folder(repo, earlier.id).held():
        tip = finished_runs.tip(repo, earlier)
    pending = fate != "applied" and not earlier.options.here and tip != earlier.start.base
    options = replace(
        options,
        flags=_overlaid(earlier.options.flags, options.flags),
        signoff=options.signoff or earlier.options.signoff,
        inherits_checks="checks" not in options.flags,
        attach=(*Folder(repo, earlier.id).attached(earlier), *options.attach),
    )
    if pending and options.here:
        raise UsageError(
            f"The work of run {earlier.id} is not in this checkout.",
            f"Run `sizeup apply {earlier.id}` first, or revise without --here.",
        )

    def first_state(run_id: str, settings: Settings) -> State:
        on_top = pending and (proposed or not applying.conflicts(repo, earlier.start, tip))
        start = (
            replace(earlier.start, notes=())
            if on_top
            else starting_point(repo, run_id, settings.copy)
        )
        state = _new_state(repo, run_id, request, options, start)
        if on_top:
            state.work.head = state.work.snapshot = earlier.work.head
            state.work.commits, state.work.files = (
                list(earlier.work.commits),
                list(earlier.work.files),
            )
            state.work.carry = (earlier.work.head, tip) if tip != earlier.work.head else None
        elif pending:
            state.work.carry = (earlier.start.base, tip)
            state.notes.append(f"The work of run {earlier.id} is carried onto your current code.")
        state.parent = parent = _as_parent(repo, earlier, latest, on_top, pending)
        if parent.left_open:
            state.review.doubts.append("The earlier work left things open, which may still be.")
        if request.trusted or not latest.trusted:  # The user's own may hold their secrets.
            state.builder = latest.builder.fork()
        return state

    return _launch(repo, request, options, controls, run_id, first_state, trusted=latest.trusted)


def _as_parent(repo: Repo, earlier: State, latest: State, on_top: bool, pending: bool) -> Parent:
    """`earlier` has the work, and `latest` the last word. `pending` work is not yet applied."""
    before, told = earlier.parent, result(earlier, "")
    since = before.since if before and before.commits else None
    said = Exchange(latest.request.text, result(latest, "").summary)
    remade = pending and not on_top and len(earlier.work.commits) == 1
    form = ("-1", "--no-show-signature", "--format=%B")
    return Parent(
        id=earlier.id,
        exchanges=(*(latest.parent.exchanges if latest.parent else ()), said),
        files=told.files or (before.files if before else ()),
        commits=len(earlier.work.commits) if on_top else 0,
        since=(earlier.work.head if told.status == "done" else since) if on_top else None,
        trusted=latest.trusted,
        left_open=_left_open(earlier) if pending and told.status != "done" else (),
        message=git(repo.root, "log", *form, earlier.work.head) if remade else "",
    )


def _left_open(state: State) -> tuple[str, ...]:
    """What no check could show to be mended."""
    unbuilt = [
        f"Not built: {step.objective}" for step in state.plan.steps if step.status != "landed"
    ]
    unsure = state.phase != "end" or state.account.unreadable
    return (
        *(state.parent.left_open if state.parent and state.review.doubts else ()),
        *([f"The agent did not finish: {state.account.gave_up}"] if state.account.gave_up else []),
        *(["The earlier request may not have been finished."] if unsure else []),
        *unbuilt,
        *state.review.gaps,
        *(() if state.parent and state.parent.left_open else state.review.doubts),
    )


def _new_state(repo: Repo, run_id: str, request: Request, options: Options, start: Start) -> State:
    return State(
        id=run_id,
        root=repo.root,
        request=request,
        options=options,
        start=start,
        started=time.time(),
        work=Work.at(start.base),
    )


def _launch(
    repo: Repo,
    request: Request,
    options: Options,
    controls: Controls | None,
    run_id: str | None,
    first_state: Callable[[str, Settings], State],
    decision: Decision | None = None,
    trusted: bool = True,
) -> RunResult:
    settings = _settings(repo, options, trusted and request.trusted)
    if needs_choice(request, settings, options.force):
        raise ChoiceNeeded()
    if options.message is not None and not options.message.strip():
        raise UsageError("The commit message is empty.", "Leave --message out to have one written.")
    files = attachments.checked(options.attach)
    own_words = request.trusted and not request.url
    named = attachments.named(repo, options.folder, request.text) if own_words else []
    folder = Folder(repo, run_id or runs.new_id())
    with folder.held():
        if folder.exists():
            raise UsageError(f"Run {folder.id} exists.", f"Use `sizeup resume {folder.id}`.")
        state = first_state(folder.id, settings)
        state.attachments = attachments.copy([*files, *named], folder.attachments)
        run = Run(repo, settings, state, controls or Controls())
        if named:
            run.note(f"The agent gets a copy of {some(named, 5)}, which the request names.")
        if decision:
            flow.advance(state, starting.adopt(run, decision))
        folder.mark_latest()  # first, so that `resume` never takes an older run for this one
        run.save()
        flow.drive(run)
    return result(state, str(folder.path))


def resume(
    repo: Repo,
    run_id: str | None = None,
    controls: Controls | None = None,
    *,
    answer: str | None = None,
    flags: Mapping[str, object] | None = None,
    message: str | None = None,
) -> RunResult:
    """Goes on from the last finished step. `flags` replace those that the run was given."""
    folder = Folder.find(repo, run_id)
    with folder.held():
        process.reap(folder.process_dir)
        state = folder.load()
        if state.fate == "discarded" and not state.freed:
            remedy = f"Bring it back: sizeup discard {state.id} --undo"
            raise UsageError(f"Run {state.id} was discarded.", remedy)
        if state.freed and (state.phase != "end" or state.fate == "discarded"):
            raise UsageError(f"`sizeup clean` has removed run {state.id}.", "Start a new run.")
        if answer is not None:
            if state.phase != "ask" or not state.question:
                raise UsageError(f"Run {state.id} has asked nothing.", "Resume without --answer.")
            if not answer.strip():
                raise UsageError("The answer is empty.", f"The question was: {state.question}")
            flow.advance(state, starting.answer(state, answer))
        if state.phase != "end" or not state.concluded:
            if state.phase != "end":
                state.fate = None  # What was applied is no longer all of its work.
            given = _overlaid(state.options.flags, flags or {})
            state.options = replace(
                state.options, flags=given, message=message or state.options.message
            )
            state.usage.unknown_cost |= state.usage.open_calls > 0
            state.usage.open_calls = 0
            home = discover(state.root) if state.options.here else repo
            settings = _settings(home, state.options, state.trusted)
            flow.drive(Run(home, settings, state, controls or Controls()))
    return result(state, str(folder.path))


def _overlaid(flags: Mapping[str, object], newer: Mapping[str, object]) -> dict[str, object]:
    kept = {k: v for k, v in flags.items() if not (k == "agent_cmd" and "agent" in newer)}
    return {**kept, **newer}


def _settings(repo: Repo, options: Options, trusted: bool) -> Settings:
    """The run's settings, once it is certain that every stage has an agent that may start."""
    settings = config.load(repo.checkout, **options.flags)
    choose.require_all(settings)
    if not trusted:
        strangers.require_sandbox(settings, here=options.here)
    return settings
