"""The turns in which the builder edits files: a quick build, a repair, a fix or a correction."""

import re
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from msgspec.structs import replace

from sizeup.pipeline import calls, escalation, prompt_text, requirements
from sizeup.pipeline.prompt_text import Section, instruction, wording
from sizeup.pipeline.requirements import Requirement
from sizeup.pipeline.run import Run
from sizeup.pipeline.schemas import BuildAnswer, BuilderReply, read_reply
from sizeup.pipeline.stage_results import Outcome, Question, Result
from sizeup.pipeline.stages import checking
from sizeup.pipeline.state import Escalation, Mend, Review, State, Thread
from sizeup.records import FILE_LIMIT
from sizeup.request.reading import read
from sizeup.text import head, one_line, tail
from sizeup.workspace import commit_style

_FAULT_CHARACTERS = 1200
_DEPARTURE = r"(?i)\b(?:departures?|departed|deviat\w+)\b"


def quick(run: Run) -> Result:
    state = run.state
    run.update_changed_files()
    if outgrown := escalation.outgrown(run):  # before a kill, or by the user's key during set-up
        run.save_work()
        return outgrown
    size = wording("stay-quick" if state.decided.pinned else "may-escalate", limit=FILE_LIMIT)
    care = wording("care-many" if state.has_many_requirements else "care-small")
    opening = instruction("revise" if state.parent else "quick", care=care, size=size)
    context = prompt_text.where_to_look(run), *prompt_text.work_so_far(state), final_audit(state)
    reply, outgrown = _edit_within_quick_limits(run, opening, *context)
    if reply.status == "escalate" and state.decided.pinned and not outgrown:
        run.note(f"The agent asked for a plan, but you chose quick. It found: {reply.summary}")
        reply, outgrown = _edit_within_quick_limits(run, opening, *context, label="again")
    if not outgrown and answers_a_question(run, reply):
        return Outcome.ANSWERED
    if reply.status not in ("checkpoint", "escalate", "failed"):
        said = reply.whole if reply.status == "answered" else reply.summary
        note_summary(run, said, state.builder)
    earlier = state.parent.message if state.parent else ""
    state.work.message = earlier or reply.commit_message or state.work.message
    return outgrown or _result_of(run, reply)


def repair(run: Run) -> Result:
    state = run.state
    context = *prompt_text.work_so_far(state), prompt_text.failures(state)
    label = f"repair {state.verification.repairs + 1}"
    reply, outgrown = _edit_within_quick_limits(
        run, instruction("repair"), *context, label=label, after_failure=True
    )
    state.work.message = state.work.message or reply.commit_message
    result = outgrown or _result_of(run, reply)
    # The checks run again even if nothing changed, since a check can be flaky.
    if result is Outcome.EDITED:
        state.verification.repairs += 1
        state.verification.stuck = state.work.snapshot == state.verification.snapshot
        failing = state.verification.failing
        failures = (f"{one.command}\n{_about(state.work.files, one.output)}" for one in failing)
        before, after = state.verification.snapshot, state.work.snapshot
        state.mends.append(Mend("check", "\n\n".join(failures), before, after))
    return result


def _about(files: Sequence[str], output: str) -> str:
    """The lines of a check's output that name one of `files`, or else its end."""
    lines = [line for line in output.split("\n") if any(path in line for path in files)]
    return head("\n".join(lines), _FAULT_CHARACTERS) or tail(output, _FAULT_CHARACTERS)


def fix(run: Run) -> Result:
    state = run.state
    reproduced = {one.gap: one.describe() for one in state.review.reproductions}
    gaps = [reproduced.get(gap, gap) for gap in state.review.gaps]
    context = (
        Section("The gaps", gaps, "always", listed=True),
        Section("The design", [state.plan.design], "fresh"),
        *prompt_text.work_so_far(state),
    )
    label = f"fix {state.review.fixes + 1}"
    reply, outgrown = _edit_within_quick_limits(
        run, instruction("fix"), *context, label=label, after_failure=True
    )
    if (result := outgrown or _result_of(run, reply)) is not Outcome.EDITED:
        return result
    note_summary(run, reply.summary, state.builder)
    if state.work.snapshot == state.review.snapshot:
        if reply.status != "done" or not reply.summary:
            return Outcome.NO_CHANGE
        state.review.disputed = True
        return Outcome.DISPUTED
    state.review.fixes += 1
    if faults := "\n\n".join(reproduced[gap] for gap in state.review.gaps if gap in reproduced):
        state.mends.append(Mend("gap", faults, state.review.snapshot, state.work.snapshot))
    state.verification.renew_repairs()
    return Outcome.EDITED


def steer(run: Run) -> Result:
    """Has the builder act on the corrections that came after its last turn."""
    state = run.state
    state.account.answer = ""
    before = state.work.snapshot
    if not (state.requirements or state.options.flags.get("checks")):
        # A test of the first request must not pass for proof of the corrections.
        state.requirements = [*map(Requirement, (state.request.text, *state.corrections))]
    context = prompt_text.work_so_far(state)
    reply, outgrown = _edit_within_quick_limits(
        run, instruction("steer"), *context, label="your correction"
    )
    if not outgrown and answers_a_question(run, reply):
        return Outcome.ANSWERED
    note_summary(run, reply.summary, state.builder)
    state.work.message = reply.commit_message or state.work.message
    state.verification.renew_repairs()
    # The request has changed, so the review starts again.
    state.review = Review(doubts=state.review.doubts, all_gaps=state.review.all_gaps)
    if state.work.snapshot == before:
        state.review.doubts.append("The agent changed nothing after the user's last correction.")
    return outgrown or _result_of(run, reply)


def edit(
    run: Run, thread: Thread, opening: Section, *context: Section, **turn: Any
) -> BuilderReply:
    """Has the agent edit as `opening` says. `turn` adds to the call's `Turn`."""
    state = run.state
    pace = wording("work-many" if state.has_many_requirements else "work-small")
    report = wording("report-listed" if state.requirements else "report-unlisted")
    finish = [wording("finish"), report, wording("report-departures"), commit_rules(run)]
    sections = [
        opening,
        *prompt_text.request(run),
        prompt_text.numbered_requirements(state),
        *context,
        prompt_text.conflicts(state),
        Section("How to work", [f"{wording('edit-rules')}\n{pace}"]),
        *checking.sections(run),
        Section("How to finish", finish),
    ]
    ask = calls.Turn(
        stage="build", thread=thread, sections=sections, access="write", shape=BuildAnswer, **turn
    )
    reply = read_reply(calls.call(run, ask).text)
    if reply.status == "checkpoint" and escalation.only_asks_for_a_look(reply.summary):
        reply = replace(reply, status="done", summary="", verify=reply.summary)
    if reply.verify:
        run.note(f"To confirm it yourself: {one_line(reply.verify, 500)}")
    with run.lock:
        state.requirements = requirements.merged(state.requirements, reply.requirements)
        # A fix may overturn an earlier choice, so the report must show which is the later.
        when = "In a later fix: " if state.review.gaps else ""
        new = [one for one in reply.choices if one not in state.account.choices]
        state.account.choices = list(
            dict.fromkeys([*state.account.choices, *(when + one for one in new)])
        )
    return reply


def final_audit(state: State) -> Section:
    """For the turn that completes the work. Many requirements mostly fail where they meet."""
    audit = [wording("combine")] if state.has_many_requirements else []
    return Section("Before you finish", audit, scope=state.id)


def commit_rules(run: Run) -> str:
    style = "" if run.state.options.message else commit_style.describe(run.repo)
    return style and wording("commit-style", style=style)


def answers_a_question(run: Run, reply: BuilderReply) -> bool:
    """Whether the run ends with this reply as its answer. Call it once the work is kept."""
    state = run.state
    asked, untouched = read(state.request.text), state.before_own_edits
    if not reply.whole:
        return False
    if state.work.snapshot != untouched:
        if not (asked.is_question and reply.status == "answered"):
            return False
        kept = run.workspace.restore(untouched)
        run.note(f"What the agent wrote while it answered was left out. See `git show {kept}`.")
        run.save_work()
    if reply.status == "answered":
        fits = asked.is_question or not asked.asks_for_change
    else:
        fits = asked.is_question and reply.status in ("done", "unstated")
    state.account.answer = reply.whole if fits else ""
    return fits


def note_summary(run: Run, summary: str, author: Thread) -> None:
    if summary:
        run.state.account.summaries.append(summary)
        author.seen.append(prompt_text.digest(summary))


def note_status(run: Run, reply: BuilderReply) -> None:
    """Keeps what the latest status means for the verdict."""
    state = run.state
    with run.lock:
        state.account.unreadable = reply.status == "unreadable"
        if reply.status == "doubtful":
            reason = f"The agent's reply suggests unfinished work: {one_line(reply.summary, 300)}"
            state.review.doubts.append(reason)
        elif _hints_at_a_departure(reply, state):
            reason = f"The agent's reply speaks of a departure: {one_line(reply.summary, 300)}"
            state.review.doubts.append(reason)


def _hints_at_a_departure(reply: BuilderReply, state: State) -> bool:
    """Whether only its prose admits to one. That guess can add a review, and nothing else."""
    if any(one.departure for one in state.requirements):
        return False
    is_requests_own_word = re.search(_DEPARTURE, state.whole_request)
    return bool(re.search(_DEPARTURE, reply.whole)) and not is_requests_own_word


def _edit_within_quick_limits(
    run: Run, opening: Section, *context: Section, **turn: Any
) -> tuple[BuilderReply, Escalation | None]:
    """An edit that, on the quick route, is stopped as soon as its diff outgrows that."""
    with escalation.watching(run) if run.state.quick else nullcontext() as stop:
        reply = edit(run, run.state.builder, opening, *context, stop=stop, **turn)
    run.save_work()
    outgrown = escalation.outgrown(run)
    if stop and stop.is_set():
        # It may have been stopped over files that it had removed again by then.
        for_a_time = Escalation("files", "the change outgrew a quick run for a time")
        return BuilderReply("unstated"), outgrown or for_a_time
    return reply, outgrown


def _result_of(run: Run, reply: BuilderReply) -> Result:
    state = run.state
    may_escalate = state.may_escalate
    note_status(run, reply)
    if reply.status == "checkpoint":
        question = reply.summary or "The agent needs you, and did not say why."
        return Escalation("checkpoint", question) if may_escalate else Question(question)
    why = reply.summary or "it gave no reason"
    unfinished = reply.status == "failed" or (reply.status == "escalate" and not may_escalate)
    state.account.gave_up = why if unfinished else ""
    if reply.status in ("escalate", "failed"):
        return Escalation("agent", why) if may_escalate else Outcome.GAVE_UP
    return Outcome.EDITED
