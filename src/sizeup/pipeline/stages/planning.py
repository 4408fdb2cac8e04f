"""The read-only stages that come before a full build: escalate, plan, approve and design."""

import re
import sqlite3

from sizeup.agents import choose
from sizeup.history import runs
from sizeup.pipeline import calls, documents, plans, prompt_text, requirements
from sizeup.pipeline.controls import Event
from sizeup.pipeline.prompt_text import Section, instruction, wording
from sizeup.pipeline.run import Run
from sizeup.pipeline.schemas import BuilderReply, PlanAnswer, before_json
from sizeup.pipeline.stage_results import Outcome, Question, Result
from sizeup.pipeline.stages import checking, committing, editing
from sizeup.text import head, word_set
from sizeup.workspace.commits import CommitRefused

DESIGN_FROM_SCORE = 7
DESIGN_CHARACTERS = 12_000
APPROVAL = "Go ahead with this plan? Answer yes, no, or say what to change."

_YES = word_set("y yes yep ok okay sure go approve approved lgtm good proceed")
_NO = word_set("n no nope stop cancel abort")
_COURTESY = word_set("please thanks thank you ahead on looks do it")


def escalate(run: Run) -> Result:
    state = run.state
    assert state.escalation
    if state.escalated:
        run.note(f"Escalated to the full route: {state.escalation.found.rstrip('.')}.")
    else:
        state.decided.route = "full"
        run.tell(Event(kind="decided", stage="full", text="you asked for it"))
        run.record(lambda db: _record_override(db, state.id))
    state.verification.renew_repairs()
    state.review.fixes, state.review.disputed = 0, False
    return Outcome.DONE


def _record_override(db: sqlite3.Connection, run_id: str) -> None:
    if record := runs.get(db, run_id):
        runs.save(db, record._replace(route="full", override="key"))


def plan(run: Run) -> Result:
    state = run.state
    may_ask = state.options.guided and not state.exchanges
    checking.briefing(run)
    sections = [
        instruction(
            "plan",
            detail=wording("plan-for-self" if _planner_builds(run) else "plan-for-another"),
            requirements=wording("plan-listed" if state.requirements else "plan-unlisted"),
            questions=wording("may-ask" if may_ask else "never-ask"),
        ),
        *prompt_text.request(run),
        prompt_text.numbered_requirements(state),
        prompt_text.where_to_look(run),
        prompt_text.conflicts(state),
        Section("Risks", run.skills.risk_areas if run.skills else (), listed=True),
        *_hand_over(run),
    ]
    with run.read_only("plan") as workspace:
        turn = calls.Turn(
            stage="plan", thread=state.builder, sections=sections, workspace=workspace
        )
        answer, text = calls.call_for(run, turn, PlanAnswer, plans.fault)
    if may_ask and answer.questions:
        return Question("\n".join(answer.questions[:2]))
    prose = BuilderReply(
        "answered" if answer.answered else "unstated", whole=before_json(text, "steps")
    )
    if not answer.steps and editing.answers_a_question(run, prose):
        return Outcome.ANSWERED
    state.plan.steps = plans.steps_of(answer)
    state.requirements = requirements.extended(state.requirements, answer.requirements)
    documents.write_plan(run)
    if state.plan.steps and state.work.uncommitted and not state.work.conflicts:
        _commit_quick_attempt(run, answer.commit_message)
    message = answer.commit_message or state.work.message
    state.work.message = message if state.work.uncommitted else ""
    if state.escalation and state.escalation.cause == "checkpoint" and not state.exchanges:
        # The quick agent needed a person, and a plan does not change that.
        ready = state.plan.steps and not state.options.guided
        return Question(state.escalation.found, Outcome.PLANNED if ready else Outcome.AGAIN)
    if not state.plan.steps:
        return Outcome.NOTHING_LEFT
    if state.options.guided:
        return Question(
            f"{prompt_text.bullets(prompt_text.describe_steps(state))}\n\n{APPROVAL}",
            Outcome.PROPOSED,
        )
    return Outcome.PLANNED


def _planner_builds(run: Run) -> bool:
    """Whether the same model goes on to build, with all that it read for the plan."""
    same = choose.identity(run.settings, "plan") == choose.identity(run.settings, "build")
    return same and choose.abilities(run.settings, "build").can_resume


def _hand_over(run: Run) -> list[Section]:
    state = run.state
    if not state.escalation:
        return []
    found = [wording("hand-over", found=state.escalation.found.rstrip("."))]
    if state.work.uncommitted:
        found += [wording("hand-over-message"), editing.commit_rules(run)]
    return [
        Section("Why this needs a plan", found),
        *prompt_text.work_so_far(state),
        prompt_text.failures(state),
        Section("The diff", prompt_text.change(run, state.start.base), "fresh"),
    ]


def _commit_quick_attempt(run: Run, message: str) -> None:
    try:
        committing.commit_or_fold(run, message or run.state.work.message)
    except CommitRefused:
        # Hooks rightly dislike half-done work. It goes in with the first step.
        run.note("A commit hook refused the unfinished work, so it waits for the next commit.")


def approve(run: Run) -> Result:
    state = run.state
    words = set(re.findall(r"\w+", state.exchanges[-1].answer.lower())) - _COURTESY
    if words and words <= _YES:
        state.exchanges.pop()
        return Outcome.APPROVED
    if words and words <= _NO:
        state.plan.declined = True
        return Outcome.DECLINED
    return Outcome.CHANGES_WANTED


def design(run: Run) -> Result:
    state = run.state
    found_out = state.escalation is not None and state.escalation.cause == "architecture"
    # A design keeps steps and models in agreement. One model on one step would only repeat itself.
    is_shared = len(state.plan.steps) > 1 or not _planner_builds(run)
    is_complex = complexity(run) >= DESIGN_FROM_SCORE
    if is_shared and (state.decided.architectural or found_out or is_complex):
        sections = [
            instruction("design"),
            *prompt_text.request(run),
            Section("The plan", prompt_text.describe_steps(state), "fresh", listed=True),
            *prompt_text.work_so_far(state),
        ]
        with run.read_only("design") as workspace:
            turn = calls.Turn(
                stage="design", thread=state.builder, sections=sections, workspace=workspace
            )
            reply = calls.call(run, turn)
        state.plan.design = head(reply.text.strip(), DESIGN_CHARACTERS)
        run.folder.write("DESIGN.md", reply.text)
    return Outcome.DONE


def complexity(run: Run) -> int:
    """From 1 to 10, as intake judged it."""
    if run.skills:
        return run.skills.complexity_assessment.score
    return plans.score_of(run.state.plan.steps)
