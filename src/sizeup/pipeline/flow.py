"""The flow of a run: every transition is here. A stage does one step and returns a result.

intake ─► begin ─► quick ──────────────────► check ─► deliver ─► prove ─────────► finish
            │        │ outgrew it              ⇅                   │ something open  ▲
            │        ▼                       repair                ▼                 │
            │     escalate                     ▲                 review ─► quality ──┘
            ▼        │                         │                   │ gaps    │
           plan ◄────┘                         └────── fix ◄───────┴─────────┘
            └─► approve ─► design ─► build ─► check

The state is saved between phases, and a phase can be cut off at any point and run again.
"""

from collections.abc import Callable
from typing import NamedTuple

from sizeup import errors
from sizeup.errors import SizeupError
from sizeup.pipeline.run import Run
from sizeup.pipeline.stage_results import Outcome, Question, Result
from sizeup.pipeline.stages import (
    building,
    checking,
    committing,
    editing,
    ending,
    planning,
    reviewing,
    starting,
)
from sizeup.pipeline.state import Escalation, Phase, State
from sizeup.text import count

MAX_FIXES = 2  # for the review's gaps, and as many again for the lenses'
MAX_RECHECKS = 2

# Where an outcome leads: to a phase, or to a function of the state that chooses one.
Target = Phase | Callable[[State], Phase | Escalation]


class Stage(NamedTuple):
    run: Callable[[Run], Result]
    leads_to: dict[Outcome, Target]


def _route(state: State) -> Phase:
    return "quick" if state.quick else "plan"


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
    "build": Stage(building.advance, {**_EDITED, Outcome.ANSWERED: "finish"}),
    "check": Stage(
        checking.check,
        {
            Outcome.PASSED: "deliver",
            Outcome.FAILED: _after_failed_checks,
            Outcome.NO_CHANGE: "finish",
        },
    ),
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
        halt = _attempt(_go_on, run)
    finally:  # also when a caller's own callback raises
        trouble = _attempt(Run.close, run)
    if halt := halt or (trouble if state.phase != "end" else None):
        state.ending = ending.of_halt(halt)
    if trouble := _attempt(lambda run: ending.conclude(run, halt), run):
        run.note(f"The run's records are incomplete. {trouble}")


def _go_on(run: Run) -> None:
    state = run.state
    while state.phase != "end":
        if run.controls.stop.is_set():
            raise errors.interrupted()
        advance(state, FLOW[state.phase].run(run))
        run.save()


def _attempt(work: Callable[[Run], None], run: Run) -> SizeupError | None:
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
