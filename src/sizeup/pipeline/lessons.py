"""Hands a finished run over to be learned from, with the corrections that its work needed."""

import time
from collections.abc import Iterator
from contextlib import suppress

from sizeup.errors import Paused
from sizeup.history.learned import Learned
from sizeup.learning import outcome_call, outcomes, rule_guidance
from sizeup.learning.house_rules import Correction
from sizeup.learning.run_facts import RunFacts
from sizeup.pipeline import turn_guidance
from sizeup.pipeline.controls import Event
from sizeup.pipeline.run import Run
from sizeup.pipeline.state import State
from sizeup.text import count
from sizeup.workspace.objects import diff


def learn(run: Run) -> None:
    """The run waits for the outcome call only if it must report a rule, or shares its limits."""
    state, settings = run.state, run.settings
    if state.parent and state.parent.files and state.phase == "end":
        outcomes.record_revision(run.repo, state.parent.id, state.id)
    facts = _facts(run)
    if not outcomes.record(run.repo, settings, facts):
        return
    facts = facts._replace(
        diff=diff(run.repo.root, state.start.base, state.work.snapshot),
        guidance=turn_guidance.as_given(run.folder),
    )
    if facts.corrections or run.controls.gate:
        with suppress(Paused):  # by a shared limit; the work does not need this call
            _ask_now(run, facts)
    else:
        outcomes.analyse_in_background(run.repo, settings, facts)


def _ask_now(run: Run, facts: RunFacts) -> None:
    controls = run.controls
    about = f"from {count(len(facts.corrections), 'correction')}" if facts.corrections else ""
    run.tell(Event(kind="started", stage="learn", text=about))
    began = time.monotonic()
    taught = outcome_call.analyse(
        run.repo,
        run.settings,
        facts.bounded(),
        run.folder.process_dir,
        controls.stop,
        controls.gate,
    )
    seconds, ok = time.monotonic() - began, not taught.problem
    run.tell(Event(kind="finished", stage="learn", text=about, ok=ok, seconds=seconds))
    run.state.learned += [lesson.sentence() for lesson in taught.lessons]
    if taught.problem and facts.corrections:
        run.note(f"No house rule was learned, as the outcome call failed. {taught.problem}")


def _facts(run: Run) -> RunFacts:
    state, verification = run.state, run.state.verification
    assert state.ending
    stages = [f"route: {state.decided.route}", *state.account.summaries]
    if state.escalation:
        stages.append(f"escalated: {state.escalation.found}")
    stages += [f"check `{one.command}`: {one.verdict}" for one in verification.checks]
    errors = [state.ending.message, *(one.output for one in verification.failing)]
    asked = [one.question for one in state.parent.exchanges] if state.parent else []
    earlier = asked[:1] + asked[1:][-1:]  # the task itself, and the correction before this one
    return RunFacts(
        run_id=state.id,
        request="\n\nThen: ".join([*earlier, state.request.text]),
        trusted=state.trusted,
        plan_path=run.folder.skill_plan,
        status=state.ending.status,
        checks_passed=state.ending.evidence is not None,
        stages=tuple(stages),
        review=tuple(state.review.all_gaps),
        errors=tuple(filter(None, errors)),
        files=(*state.work.files, *(state.parent.files if state.parent else ())),
        corrections=_corrections(run),
    )


def _corrections(run: Run) -> tuple[Correction, ...]:
    found = [] if run.settings.offline else [*_by_the_user(run), *_by_checks_and_review(run)]
    with Learned(run.repo) as learned:
        wanted = found and rule_guidance.switched_on(run.repo, run.settings, learned)
    return tuple(found) if wanted else ()


def _by_the_user(run: Run) -> Iterator[Correction]:
    state, work, root = run.state, run.state.work, run.repo.root
    if state.parent and state.parent.files:
        before = state.before_own_edits
        if not state.parent.by_hand:
            yield Correction("revision", state.request.text, diff(root, before, work.snapshot))
        elif work.hand_edits and (edits := diff(root, before, work.hand_edits)):
            yield Correction("edit", "", edits)
    yield from (Correction("revision", words) for words in state.corrections)


def _by_checks_and_review(run: Run) -> Iterator[Correction]:
    for mend in run.state.mends:
        if mend.before != mend.after and _worked(run.state, mend.source):
            yield Correction(mend.source, mend.fault, diff(run.repo.root, mend.before, mend.after))


def _worked(state: State, source: str) -> bool:
    """An edit that left the fault in place shows nothing about how things are done here."""
    checks_pass = bool(state.verification.checked) and not state.verification.failing
    return checks_pass and (source == "check" or not state.review.gaps)
