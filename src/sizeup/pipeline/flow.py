"""The flow of a run: every transition is here. A stage does one step and returns a result.

intake ─► begin ─► quick ──────────────────► check ─► deliver ─► prove ─────────► finish
            │        │ outgrew it              ⇅                   │ something open  ▲
            │        ▼                   repair, recipe            ▼                 │
            │     escalate                     ▲                 review ─► quality ──┘
            ▼        │                         │                   │ gaps    │
           plan ◄────┘                         └────── fix ◄───────┴─────────┘
            └─► approve ─► design ─► build ─► check

A correction from the user sends built work to `steer`, and from there to the checks. A revision
that the user makes goes from `begin` to `open` and the checks, or to `reword` and the end.

The state is saved between phases, and a phase can be cut off at any point and run again.
"""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import NamedTuple

from sizeup import errors
from sizeup.errors import SizeupError
from sizeup.pipeline import steering
from sizeup.pipeline.controls import Event
from sizeup.pipeline.inbox import Inbox
from sizeup.pipeline.run import Run
from sizeup.pipeline.stage_results import Outcome, Question, Result
from sizeup.pipeline.stages import (
    building,
    by_user,
    checking,
    committing,
    editing,
    ending,
    planning,
    reviewing,
    starting,
)
from sizeup.pipeline.state import Escalation, Phase, State
from sizeup.text import count, one_line

MAX_FIXES = 2  # for the review's gaps, and as many again for the lenses'
MAX_RECHECKS = 2

_TAKES_CORRECTIONS = ("quick", "plan", "steer")  # These act on every correction so far.
_ONLY_JUDGING = ("check", "prove", "review", "quality")  # A correction stops these at once.
# In these the builder has finished, so a correction needs a turn of its own.
_AFTER_BUILDING = (*_ONLY_JUDGING, "recipe", "repair", "deliver", "fix", "finish")

# Where an outcome leads: to a phase, or to a function of the state that chooses one.
Target = Phase | Callable[[State], Phase | Escalation]


class Stage(NamedTuple):
    run: Callable[[Run], Result]
    leads_to: dict[Outcome, Target]


def _route(state: State) -> Phase:
    if state.parent and state.parent.by_hand:
        return "open"
    if state.request.text == by_user.REWORD and state.options.message:
        return "reword"
    return "quick" if state.quick else "plan"


def _after_no_change(state: State) -> Phase:
    return "reword" if by_user.asks_only_for_message(state) else "finish"


def _after_failed_checks(state: State) -> Phase | Escalation:
    verification = state.verification
    if verification.may_repair:
        return "repair"
    if state.may_escalate:
        command, repairs = verification.failing[0].command, count(verification.repairs, "repair")
        return Escalation("checks", f"`{command}` still fails after {repairs}")
    return "deliver"  # The work is committed all the same, so that a revision can go on from it.


def _after_commit(state: State) -> Phase:
    verification = state.verification
    passed = verification.checked and not verification.failing
    return "prove" if passed and not state.account.gave_up else "finish"


def _after_rewrite(state: State) -> Phase:
    return "check" if state.verification.rechecks <= MAX_RECHECKS else "prove"


def _after_proof(state: State) -> Phase:
    """A full run is always reviewed. A quick one is reviewed when only a review can decide."""
    if not state.quick or state.review.gaps or reviewing.is_needed(state):
        return _reviewer(state)
    return "finish"


def _reviewer(state: State) -> Phase:
    """Gaps go back to the stage that found them. Any other new work starts with the review."""
    return "quality" if state.review.passed and state.review.gaps else "review"


def _after_review(state: State) -> Phase:
    return "finish" if state.quick else "quality"


def _after_gaps(state: State) -> Phase:
    review = state.review
    return "fix" if review.fixes < MAX_FIXES and not review.disputed else "finish"


_EDITED: dict[Outcome, Target] = {Outcome.EDITED: "check", Outcome.GAVE_UP: "deliver"}

FLOW: dict[Phase, Stage] = {
    "intake": Stage(starting.intake, {Outcome.DONE: "begin"}),
    "begin": Stage(starting.begin, {Outcome.DONE: _route}),
    "quick": Stage(editing.quick, {**_EDITED, Outcome.ANSWERED: "finish"}),
    "escalate": Stage(planning.escalate, {Outcome.DONE: "plan"}),
    "plan": Stage(
        planning.plan,
        {
            Outcome.PLANNED: "design",
            Outcome.PROPOSED: "approve",
            Outcome.NOTHING_LEFT: "check",
            Outcome.ANSWERED: "finish",
        },
    ),
    "approve": Stage(
        planning.approve,
        {Outcome.APPROVED: "design", Outcome.DECLINED: "finish", Outcome.CHANGES_WANTED: "plan"},
    ),
    "design": Stage(planning.design, {Outcome.DONE: "build"}),
    "build": Stage(building.build, {**_EDITED, Outcome.ANSWERED: "finish"}),
    "check": Stage(
        checking.check,
        {
            Outcome.PASSED: "deliver",
            Outcome.FAILED: _after_failed_checks,
            Outcome.NEEDS_RECIPE: "recipe",
            Outcome.NO_CHANGE: _after_no_change,
        },
    ),
    "recipe": Stage(checking.recipe, {Outcome.DONE: "check", Outcome.NO_CHANGE: "deliver"}),
    "repair": Stage(editing.repair, _EDITED),
    "deliver": Stage(
        committing.deliver,
        {
            Outcome.COMMITTED: _after_commit,
            Outcome.REFUSED: "repair",
            Outcome.REWRITTEN: _after_rewrite,
        },
    ),
    "prove": Stage(checking.prove, {Outcome.DONE: _after_proof}),
    "review": Stage(reviewing.review, {Outcome.PASSED: _after_review, Outcome.GAPS: _after_gaps}),
    "quality": Stage(reviewing.quality, {Outcome.PASSED: "finish", Outcome.GAPS: _after_gaps}),
    "fix": Stage(
        editing.fix, {**_EDITED, Outcome.DISPUTED: _reviewer, Outcome.NO_CHANGE: "finish"}
    ),
    "steer": Stage(editing.steer, {**_EDITED, Outcome.ANSWERED: "finish"}),
    "open": Stage(by_user.hand_edit, {Outcome.EDITED: "check", Outcome.NO_CHANGE: "finish"}),
    "reword": Stage(by_user.reword, {Outcome.EDITED: "check", Outcome.DONE: "end"}),
    "ask": Stage(starting.ask, {Outcome.DONE: lambda state: state.after_answer}),
    "finish": Stage(ending.finish, {Outcome.DONE: "end"}),
}


def advance(state: State, result: Result) -> None:
    """Moves to the phase that `result` leads to. Any stage may escalate, ask, or go again."""
    if isinstance(result, Question):
        after_answer = _next_phase(state, result.then)
        assert not isinstance(after_answer, Escalation), "no stage asks about failed checks"
        state.question, state.after_answer, state.phase = result.text, after_answer, "ask"
        return
    target = result if isinstance(result, Escalation) else _next_phase(state, result)
    if isinstance(target, Escalation):
        state.escalation, state.phase = target, "escalate"
    else:
        state.phase = target


def _next_phase(state: State, outcome: Outcome) -> Phase | Escalation:
    if outcome is Outcome.AGAIN:
        return state.phase
    target = FLOW[state.phase].leads_to[outcome]
    return target(state) if callable(target) else target


def drive(run: Run) -> None:
    """Takes the run to its end, or to a halt that `resume` can go on from."""
    state = run.state
    state.concluded = False
    if state.phase != "end":
        state.ending = None
    try:
        halt = _error_of(_run_stages, run)
    finally:  # also when a caller's own callback raises
        trouble = _error_of(Run.close, run)
    if halt := halt or (trouble if state.phase != "end" else None):
        state.ending = ending.of_halt(halt)
    if trouble := _error_of(lambda run: ending.conclude(run, halt), run):
        run.note(f"The run's records are incomplete. {trouble}")


def _run_stages(run: Run) -> None:
    state, inbox = run.state, Inbox(run.folder.path)
    with inbox.opened():
        if run.controls.on_start:
            run.controls.on_start(inbox.send)
        while state.phase != "end":
            if run.controls.stop.is_set():
                raise errors.interrupted()
            _act_on_inbox(run, inbox)
            is_last_phase = state.phase in ("finish", "reword")
            if is_last_phase and not inbox.close_unless_more_than(len(state.corrections)):
                continue  # A correction came at the last moment.
            with suppress(steering.Superseded):
                advance(state, _run_stage(run, inbox))
            run.save()


def _act_on_inbox(run: Run, inbox: Inbox) -> None:
    state = run.state
    steering.take_corrections(run, inbox)
    if state.phase not in _AFTER_BUILDING or state.plan.declined:
        return
    if len(state.corrections) > state.corrections_built:
        state.phase = "steer"
    elif inbox.is_asked_to_stop() and state.phase != "finish":
        raise steering.paused_for_revision()


def _run_stage(run: Run, inbox: Inbox) -> Result:
    state, phase = run.state, run.state.phase
    with steering.until_user_steps_in(run, inbox) if phase in _ONLY_JUDGING else nullcontext():
        result = FLOW[phase].run(run)
    if phase in _TAKES_CORRECTIONS and not isinstance(result, Question):
        state.corrections_built = len(state.corrections)
    if phase == "design" and not state.options.guided:
        steps = (f"{n}. {one_line(s.objective, 200)}" for n, s in enumerate(state.plan.steps, 1))
        run.tell(Event(kind="planned", stage="plan", text="\n".join(steps)))
    return result


def _error_of(work: Callable[[Run], None], run: Run) -> SizeupError | None:
    try:
        work(run)
    except KeyboardInterrupt:
        run.controls.stop.set()
        return errors.interrupted()
    except SizeupError as error:
        return error
    except OSError as error:
        return SizeupError.of_system(error)
    return None
