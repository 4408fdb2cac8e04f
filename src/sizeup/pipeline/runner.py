"""Starts a run, revises a finished one, or goes on with one that stopped."""

import time
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from sizeup import config, process
from sizeup.agents import choose
from sizeup.config import Settings
from sizeup.errors import UsageError
from sizeup.history import runs
from sizeup.pipeline import attachments, finished_runs, flow, old_states, strangers
from sizeup.pipeline.controls import Controls, Options
from sizeup.pipeline.result import RunResult, result
from sizeup.pipeline.revisions import Revised
from sizeup.pipeline.run import Run
from sizeup.pipeline.run_folder import Folder
from sizeup.pipeline.stages import by_user, starting
from sizeup.pipeline.state import State, Work
from sizeup.request import Request
from sizeup.routing.decide import ChoiceNeeded, needs_choice
from sizeup.routing.decision import Decision
from sizeup.text import some
from sizeup.workspace.git import Repo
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
    """Carries out `request`. A batch has sized it already, and gives the `point` to start from."""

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
    revised = Revised(repo, earlier, keep_base=proposed)
    options = replace(
        options,
        flags=merged_flags(revised.state.options.flags, options.flags),
        signoff=options.signoff or revised.state.options.signoff,
        inherits_checks="checks" not in options.flags,
        attach=(*revised.folder.attached(revised.state), *options.attach),
    )

    def first_state(run_id: str, settings: Settings) -> State:
        state = _new_state(repo, run_id, request, options, revised.start(run_id, settings.copy))
        revised.pass_on(state)
        if state.parent and controls and controls.edit_by_hand:
            state.parent = replace(state.parent, by_hand=True)
        return state

    return _launch(repo, request, options, controls, run_id, first_state, trusted=earlier.trusted)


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
    rewords = request.text == by_user.REWORD and bool(options.message)
    is_users_own = rewords or bool(controls and controls.edit_by_hand)
    if not is_users_own and needs_choice(request, settings, options.force):
        raise ChoiceNeeded()
    if options.message is not None and not options.message.strip():
        raise UsageError("The commit message is empty.", "Leave --message out to have one written.")
    files = attachments.validated(options.attach)
    own_words = request.trusted and not request.url
    named = attachments.named_in_request(repo, options.folder, request.text) if own_words else []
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
            starting.name_unkept_guards(run)
            flow.advance(state, starting.adopt(run, decision))
        elif is_users_own and state.parent:
            by_user.without_intake(run, "you make this revision yourself")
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
    folder = finished_runs.find(repo, run_id)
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
            given = merged_flags(state.options.flags, flags or {})
            state.options = replace(
                state.options, flags=given, message=message or state.options.message
            )
            state.usage.unknown_cost |= state.usage.open_calls > 0
            state.usage.open_calls = 0
            old_states.record_work_in_checkout(repo, state)
            settings = _settings(repo, state.options, state.trusted)
            flow.drive(Run(repo, settings, state, controls or Controls()))
    return result(state, str(folder.path))


def merged_flags(flags: Mapping[str, object], newer: Mapping[str, object]) -> dict[str, object]:
    """The newer flags win. A new --agent also replaces an earlier --agent-cmd."""
    kept = {k: v for k, v in flags.items() if not (k == "agent_cmd" and "agent" in newer)}
    return {**kept, **newer}


def _settings(repo: Repo, options: Options, trusted: bool) -> Settings:
    """The run's settings, once it is certain that every stage has an agent that may start."""
    settings = config.load(repo.checkout, **options.flags)
    choose.require_all(settings)
    if not trusted:
        strangers.require_sandbox(settings, here=options.here)
    return settings
