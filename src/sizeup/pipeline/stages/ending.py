"""Judges a run from the evidence, never from the agent's word, and records the outcome."""

import sqlite3
import time
from contextlib import suppress

from sizeup.errors import AgentFailed, Paused, SizeupError
from sizeup.file_kinds import is_source
from sizeup.history import runs
from sizeup.history.thresholds import DEFAULT_CUTS
from sizeup.learning import outcomes, tuning
from sizeup.learning.outcome_call import RunFacts, analyse
from sizeup.pipeline import documents, escalation
from sizeup.pipeline.run import Run
from sizeup.pipeline.run_folder import Folder
from sizeup.pipeline.stage_results import Outcome, Result
from sizeup.pipeline.state import Ending, State
from sizeup.pipeline.verdict import ALLOW, facts_of, verdict
from sizeup.text import count, one_line
from sizeup.workspace.git import git


def finish(run: Run) -> Result:
    state = run.state
    if state.quick and state.decided.pinned and (over := escalation.overrun(state.own_files)):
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
    return Ending("failed", halt.cause, halt.remedy or "Deal with that, then resume.")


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
    if not (state.plan.declined or state.account.answer) and (
        halt is None or isinstance(halt, AgentFailed)
    ):
        try:
            _learn(run)
        except SizeupError as error:
            run.note(f"Nothing was learned from this run. {error}")
    state.concluded = True
    run.save()


def _learn(run: Run) -> None:
    """Under shared limits the outcome call takes its turn, and is counted, as any other."""
    state, gate = run.state, run.controls.gate
    if state.parent and state.phase == "end":
        _learn_correction(run, Folder(run.repo, state.parent.id))
    facts = _facts(state, run.folder)
    if not gate:
        outcomes.learn(run.repo, run.settings, facts)
    elif outcomes.record(run.repo, run.settings, facts):
        process_dir, stop = run.folder.process_dir, run.controls.stop
        with suppress(Paused):  # the work does not need this call
            analyse(run.repo, run.settings, facts.bounded(), process_dir, stop, gate=gate)


def _learn_correction(run: Run, folder: Folder) -> None:
    state = run.state
    if folder.exists() and (earlier := folder.load()).ending and earlier.work.files:
        facts = _facts(earlier, folder)._replace(
            correction=state.request.text, trusted=state.trusted
        )
        outcomes.learn_correction(run.repo, run.settings, facts, state.id)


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


def _facts(state: State, folder: Folder) -> RunFacts:
    assert state.ending
    stages = [f"route: {state.decided.route}", *state.account.summaries]
    if state.escalation:
        stages.append(f"escalated: {state.escalation.found}")
    stages += [f"check `{one.command}`: {one.verdict}" for one in state.verification.checks]
    repairs, changed = count(state.verification.repairs, "repair"), state.work.files[:30]
    stages.append(f"{repairs}; changed: {', '.join(changed)}")
    errors = [
        state.ending.message,
        *(c.output for c in state.verification.checks if c.verdict == "failed"),
    ]
    return RunFacts(
        run_id=state.id,
        request=state.request.text,
        trusted=state.trusted,
        plan_path=folder.skill_plan,
        status=state.ending.status,
        checks_passed=state.ending.evidence is not None,
        stages=tuple(stages),
        review=tuple(state.review.all_gaps),
        errors=tuple(filter(None, errors)),
    )
