"""The full route's build: one turn and one commit for each step."""

from sizeup.agents import choose
from sizeup.errors import SizeupError
from sizeup.pipeline import plans, prompt_text
from sizeup.pipeline.prompt_text import Section, instruction
from sizeup.pipeline.run import Run
from sizeup.pipeline.stage_results import Outcome, Question, Result
from sizeup.pipeline.stages import checking, committing, editing
from sizeup.pipeline.stages.planning import complexity
from sizeup.pipeline.state import PlanStep
from sizeup.text import one_line
from sizeup.workspace.commits import CommitRefused
from sizeup.workspace.run_workspace import Workspace


def build(run: Run) -> Result:
    """Commits one built step, or else builds the next wave: the steps that can go at once."""
    state = run.state
    if state.account.answer:
        return Outcome.ANSWERED
    asking = [step for step in state.plan.steps if step.question]
    # Steps that were cut off in a side workspace go on there.
    wave = [step for step in state.plan.steps if step.status == "waiting" and step.lane_base]
    stopped = state.account.gave_up and any(step.status == "failed" for step in state.plan.steps)
    if (built := _built(run)) and (asking or stopped or not wave):
        _merge_and_commit(run, built[0])
        return Outcome.AGAIN
    if stopped:
        return Outcome.GAVE_UP
    if asking:
        question = "\n".join(step.question for step in asking)
        for step in asking:
            step.question = ""
        return Question(question)
    if not wave:
        wave = plans.next_wave(state.plan.steps, _most_at_once(run))
        if len(wave) > 1:
            for step in wave:
                step.lane_base = state.work.snapshot
    if not wave:
        state.account.gave_up = ""  # The plan has done what a quick attempt could not.
        return Outcome.EDITED
    checking.briefing(run)
    if wave[0].lane_base:
        _build_in_lanes(run, wave)
    else:
        _build_step(run, wave[0], run.workspace, peers=1)
    return Outcome.AGAIN


def _most_at_once(run: Run) -> int:
    state = run.state
    can_resume = choose.abilities(run.settings, "build").can_resume
    if can_resume and not plans.is_worth_forking(state.plan.steps):
        return 1
    score = complexity(run)
    if state.escalation or not run.skills or run.skills.selected_by != "model":
        # The plan knows more than a guess that was made offline, or that proved wrong.
        score = max(score, plans.score_of(state.plan.steps))
    return min(plans.agents_for(score), run.settings.max_agents)


def _built(run: Run) -> list[PlanStep]:
    return [step for step in run.state.plan.steps if step.status == "built"]


def _build_in_lanes(run: Run, wave: list[PlanStep]) -> None:
    def build_in_lane(step: PlanStep) -> None:
        assert step.lane_base
        with run.lane(f"step-{run.state.plan.steps.index(step) + 1}", step.lane_base) as lane:
            try:
                run.prepare(lane)
                _build_step(run, step, lane, peers=len(wave))
            finally:
                step.saved_ref = lane.close()

    try:
        run.side_by_side(build_in_lane, wave)
    except SizeupError:
        for step in _built(run):
            _merge_and_commit(run, step)
        raise


def _build_step(run: Run, step: PlanStep, workspace: Workspace, peers: int) -> None:
    state = run.state
    thread = state.builder
    if step.lane_base:
        step.thread = thread = step.thread or thread.fork()
    others = [one for one in state.plan.steps if one.status != "landed" and one is not step]
    beside = [one_line(one.objective) for one in others if step.lane_base]
    later = [one_line(one.objective) for one in others if not step.lane_base]
    is_last = all(one.lane_base for one in others)
    redone = [prompt_text.wording("step-again")] if step.alone else []
    reply = editing.edit(
        run,
        thread,
        instruction("step"),
        Section("Your step", [prompt_text.describe_step(step), *redone], "fresh"),
        Section("Your step", [one_line(step.objective, 1000), *redone], "continued"),
        Section("The design", [state.plan.design], "fresh"),
        *prompt_text.work_so_far(state),
        Section("Left to others, some at work now", beside, "always", listed=True),
        Section("Left for later turns", later, "fresh", listed=True),
        *([editing.final_audit(state)] if is_last else []),
        label=step.id,
        about=one_line(step.objective),
        workspace=workspace,
        peers=peers,
    )
    work = workspace.snapshot()
    with run.lock:
        unreadable = state.account.unreadable
        editing.note_status(run, reply)
        state.account.unreadable |= unreadable
        if work == state.work.snapshot and editing.answers_a_question(run, reply):
            pass  # The run ends with that answer.
        elif reply.status == "checkpoint":
            step.question = reply.summary or "The agent needs you, and did not say why."
        elif reply.status in ("failed", "escalate"):
            step.status, state.account.gave_up = "failed", reply.summary or "it gave no reason"
        else:
            step.status, step.work = "built", work
            step.summary, step.message = reply.summary, reply.commit_message
        run.save()


def _merge_and_commit(run: Run, step: PlanStep) -> None:
    state = run.state
    assert step.work
    if step.lane_base and not run.workspace.merge(step.lane_base, step.work):
        run.note(f"Step {step.id} conflicted with another, and was redone on the merged result.")
        step.status, step.alone, step.lane_base, step.work = "waiting", True, None, None
        return
    run.save_work()
    try:
        committing.commit(run, step.message, step.objective, step.summary)
    except CommitRefused as refusal:
        if not committing.names_a_changed_file(refusal, state.work.files):
            raise
        state.work.message = step.message
        run.note(f"A commit hook objects to step {step.id}, so that waits for a later commit.")
    step.status = "landed"
    summary = step.summary or one_line(step.objective)
    editing.note_summary(run, summary, step.thread or state.builder)
