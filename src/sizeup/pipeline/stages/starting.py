"""The stages that come before any edit, and the one that waits for a person."""

import json
import time

from sizeup.agents import choose
from sizeup.errors import Paused
from sizeup.history import runs
from sizeup.pipeline.controls import Event
from sizeup.pipeline.requirements import Requirement
from sizeup.pipeline.run import Run
from sizeup.pipeline.stage_results import Outcome, Result
from sizeup.pipeline.state import Exchange, Parent, Sizing, State
from sizeup.records import to_data
from sizeup.routing.decide import as_record, decide
from sizeup.routing.decision import Decision
from sizeup.skills import plan as skill_plans
from sizeup.text import head, some

TRIVIAL_SCORE = 2
_CHORES = ("general", "documentation")


def intake(run: Run) -> Result:
    def progress(text: str) -> None:
        run.tell(Event(kind="activity", stage="intake", text=text))

    state = run.state
    name_unkept_guards(run)
    progress("sizing up the request")
    decision = decide(
        run.repo,
        state.request,
        run.settings,
        force=state.options.force,
        earlier_work=_earlier_work(state.parent),
        progress=progress,
        process_dir=run.folder.process_dir,
    )
    if state.parent and not decision.override and decision.rules.failed == ("clarity",):
        reason = "a small follow-up, which the earlier work makes clear"
        decision = decision._replace(route="quick", advised="quick", reason=reason)
    return adopt(run, decision)


def _earlier_work(parent: Parent | None) -> str:
    """Words such as "rename yours" cannot be sized without it."""
    if not (parent and parent.files and parent.trusted):
        return ""
    asked = head(" ".join(parent.exchanges[0].question.split()), 400)
    return f"It changed {some(parent.files, 6)}, and was asked for as: {asked}"


def name_unkept_guards(run: Run) -> None:
    own_request = run.state.trusted
    run.note(*choose.unkept_guards(run.settings, run.repo.checkout, own_request=own_request))


def adopt(run: Run, decision: Decision) -> Result:
    state = run.state
    earlier = state.parent.files if state.parent else ()
    state.sizing = Sizing(
        route=decision.route,
        reason=decision.reason,
        pinned=decision.override is not None,
        estimated_files=decision.estimated_files,
        likely_files=tuple(dict.fromkeys((*earlier[:5], *decision.likely_files))),
        look_first=tuple(earlier[:5]) or decision.look_first,
        architectural=not decision.rules.architecture.passed,
        trivial=not state.parent and _is_trivial(decision),
    )
    state.requirements = [Requirement(one.text, one.kind) for one in decision.requirements]
    state.usage.add_cost(decision.cost_usd)
    run.tell(Event(kind="decided", stage=decision.route, text=decision.reason))
    run.note(*filter(None, [decision.fallback]), *state.start.notes)
    run.folder.write("decision.json", json.dumps(to_data(decision), indent=2))
    skill_plans.save(decision.skills, run.folder.skill_plan)
    record = as_record(decision, state.request, run.settings, "run", state.id)
    run.record(lambda db: runs.save(db, record))
    return Outcome.DONE


def _is_trivial(decision: Decision) -> bool:
    """Offline, the score counts only files, and a bug in one file can be hard."""
    plan = decision.skills
    score = plan.complexity_assessment.score
    if decision.sized_by == "model":
        return decision.route == "quick" and score <= TRIVIAL_SCORE
    return decision.route == "quick" and score == 1 and plan.issue_type in _CHORES


def begin(run: Run) -> Result:
    """Merges in the earlier work that a revision goes on from."""
    state = run.state
    if state.work.carry:
        run.workspace.restore(state.work.snapshot)
        state.work.conflicts = tuple(run.workspace.carry(*state.work.carry))
        run.save_work()
        state.work.carry, state.work.carried = None, state.work.snapshot
    return Outcome.DONE


def ask(run: Run) -> Result:
    state = run.state
    assert state.question
    if not (state.options.guided and run.controls.ask):
        raise Paused("question", state.question)
    began = time.monotonic()
    reply = run.controls.ask(state.question)
    run.budget.discount(time.monotonic() - began)
    return answer(state, reply)


def answer(state: State, text: str) -> Result:
    assert state.question
    state.exchanges.append(Exchange(state.question, text.strip()))
    state.question = None
    return Outcome.DONE
