"""Judges a run from the evidence, never from the agent's word, and records the outcome."""

import sqlite3
import time

from sizeup.errors import AgentFailed, Paused, SizeupError
from sizeup.file_kinds import is_source
from sizeup.history import runs
from sizeup.history.thresholds import DEFAULT_CUTS
from sizeup.learning import tuning
from sizeup.pipeline import documents, escalation, lessons
from sizeup.pipeline.run import Run
from sizeup.pipeline.stage_results import Outcome, Result
from sizeup.pipeline.state import Ending
from sizeup.pipeline.verdict import ALLOW, facts_of, verdict
from sizeup.text import one_line
from sizeup.workspace.git import git


def finish(run: Run) -> Result:
    state = run.state
    chose_quick = state.quick and state.decided.pinned and not state.work.hand_edits
    if chose_quick and (over := escalation.overrun(state.own_files)):
        run.note(f"It stayed quick as you chose, though {over.found}.")
    if state.account.denied and state.work.snapshot != state.own_base:
        run.note(
            f"The agent was refused: {one_line('; '.join(state.account.denied), 300)}. {ALLOW}"
        )
    state.ending = verdict(facts_of(state, checks_off=run.settings.checks == ()))
    if state.ending.status == "answered":
        run.withdraw_branch()
    else:
        state.work.diffstat = _diffstat(run)
    return Outcome.DONE


def of_halt(halt: SizeupError) -> Ending:
    if isinstance(halt, Paused):
        return Ending("paused", halt.cause, halt.remedy, halt.why, halt.retry_after)
    return Ending("failed", halt.cause, halt.remedy or "Correct that, then resume.")


def _diffstat(run: Run) -> dict[str, tuple[int, int]]:
    state = run.state
    if not state.work.commits:
        return {}
    flags = ("-r", "-z", "--numstat", "--no-renames", "--no-textconv")
    listed = git(run.repo.root, "diff-tree", *flags, state.start.base, state.work.head)
    rows = (row.split("\t", 2) for row in listed.split("\0") if row)
    # A binary file has a dash for each number.
    return {
        path: (int(added.strip("-") or 0), int(gone.strip("-") or 0)) for added, gone, path in rows
    }


def conclude(run: Run, halt: SizeupError | None) -> None:
    """Leaves the record of a run that has ended or halted."""
    state = run.state
    state.ended = time.time()
    run.save()
    if not state.sizing:
        return
    documents.write_plan(run)
    documents.write_summary(run)
    run.record(lambda db: _record(db, run))
    only_looked = state.parent and state.parent.by_hand and not state.work.hand_edits
    attempted = not (state.plan.declined or state.account.answer or only_looked)
    if attempted and (halt is None or isinstance(halt, AgentFailed)):
        try:
            lessons.learn(run)
        except SizeupError as error:
            run.note(f"Nothing was learned from this run. {error}")
        if state.learned:
            documents.write_summary(run)
    state.concluded = True
    run.save()


def _record(db: sqlite3.Connection, run: Run) -> None:
    state = run.state
    record = runs.get(db, state.id)
    if not (record and state.ending):
        return
    cost = state.usage.cost_usd
    sized = state.phase == "end" and state.work.files and not (state.plan.declined or state.parent)
    runs.save(
        db,
        record._replace(
            status=state.ending.status,
            escalation=state.escalation.cause if state.escalation and state.escalated else None,
            actual_files=sum(map(is_source, state.work.files)) if sized else None,
            agent_calls=state.usage.calls,
            cost_usd=None if cost is None else cost + runs.outcome_cost(runs.spans(db, state.id)),
            seconds=state.usage.seconds,
            branch=state.work.branch if state.work.commits and not state.account.answer else None,
        ),
    )
    if sized:
        tuning.auto_tune(db, DEFAULT_CUTS, run.settings)
