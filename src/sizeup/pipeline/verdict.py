"""The verdict on a change, for `sizeup run` and `sizeup check` alike. It runs nothing.

The agent's word can fail a run, or leave it unverified. Only evidence makes it done.
"""

import shlex

import msgspec
from msgspec.structs import replace

from sizeup.checks.steps import quoted
from sizeup.checks.verification import Proof, Verdict
from sizeup.pipeline.requirements import Assessed, Requirement, assess
from sizeup.pipeline.state import Ending, State
from sizeup.records import Evidence
from sizeup.routing.decision import RequirementKind
from sizeup.text import count, one_line, some

ALLOW = "To permit a command, add it to `allow` in your config.toml."
_READ_IT = "Read the diff before you apply it."


class Facts(msgspec.Struct, frozen=True, kw_only=True):
    """All that the verdict rests on. `sizeup check` has no agent, so it gives the first four."""

    failing: tuple[Verdict, ...]
    proof: Proof | None
    checks_off: bool  # the settings say `checks = []`
    where_output_is: str  # a sentence for when a check fails
    run_id: str | None = None
    stopped: Ending | None = None  # how a run ended that has no finished work to judge
    requirements: tuple[Requirement, ...] = ()
    repairs: int = 0
    reviewed: bool = False  # a reviewer has seen this work
    gaps: int = 0
    doubts: tuple[str, ...] = ()
    unreadable: bool = False  # the builder's last status could not be read


def verdict(facts: Facts) -> Ending:
    requirements = facts.requirements or (_the_change_itself(facts.proof),)
    assessed = assess(requirements, facts.proof, reviewed=facts.reviewed and not facts.gaps)
    ending = (
        facts.stopped
        or _failed(facts)
        or _unverified(facts, assessed)
        or Ending("done", evidence=_evidence(facts, assessed))
    )
    return ending if ending.status == "answered" else replace(ending, requirements=assessed)


def _the_change_itself(proof: Proof | None) -> Requirement:
    """With no request to hold it against, a change is taken to be what was wanted."""
    change = proof.change if proof else "code"
    kind: RequirementKind = (
        "docs" if change == "prose" else "tests" if change == "tests" else "change"
    )
    return Requirement("The change", kind)


def _failed(facts: Facts) -> Ending | None:
    go_on = _how_to_revise(facts.run_id) if facts.run_id else ""
    if facts.failing:
        cause = ", ".join(quoted(one.command) for one in facts.failing)
        cause += f" still fails after {count(facts.repairs, 'repair')}" if go_on else " fails"
        tests = [name for one in facts.failing for name in one.failing if name not in one.older]
        cause += f": {some(tests, 5)}." if tests else "."
        return Ending("failed", cause, f"{facts.where_output_is} {go_on}".strip())
    if facts.gaps:
        return Ending("failed", f"Review left {count(facts.gaps, 'gap')} open.", go_on)
    return None


def _unverified(facts: Facts, assessed: tuple[Assessed, ...]) -> Ending | None:
    proof = facts.proof or Proof()
    reasons = [*proof.unverified, *facts.doubts]
    remedy = proof.remedy or _READ_IT
    if facts.unreadable:
        reasons.append("The agent's status could not be read, so it may not have finished.")
    still_open = [one for one in assessed if one.evidence == "open"]
    if (proof.review or still_open) and not (reasons or facts.reviewed):
        untested = [f"{one.text}: {one.note or 'no test shows it'}." for one in still_open[:5]]
        reasons = ["The checks pass, but only a review can decide.", *(proof.review or untested)]
        remedy = "Have the diff reviewed, or add a test that fails without the change."
    elif still_open and not reasons:
        reasons.append("Nothing showed that the change works.")
    if departed := [one for one in assessed if one.evidence == "departed"]:
        said = [f'The agent departed from "{one.text}": {one.note}' for one in departed]
        message = "\n".join(filter(None, [*said, " ".join(reasons)]))
        return Ending("unverified", message, _remedy_for_departures(departed, facts.run_id))
    if not reasons:
        return None
    expected = facts.checks_off and not facts.unreadable
    return Ending("unverified", " ".join(reasons), remedy, checks_off=expected)


def _remedy_for_departures(departed: list[Assessed], run_id: str | None) -> str:
    request = "Do this exactly as first asked: " + "; ".join(one.text for one in departed)
    return f"If that is fine, apply it. If not: sizeup revise --run {run_id} {shlex.quote(request)}"


def _evidence(facts: Facts, assessed: tuple[Assessed, ...]) -> Evidence:
    """The weakest evidence that any part of the change has."""
    assert facts.proof
    shown = {one.evidence for one in assessed}
    if "reviewed" in shown:
        return "reviewed"
    if facts.proof.evidence == "given":
        return "given"
    return "reviewed" if facts.proof.review else "prose" if shown == {"prose"} else "tested"


def requirements_of(state: State) -> tuple[Requirement, ...]:
    """Where no model has listed any, the whole request is one requirement."""
    if state.work.hand_edits and not state.requirements:
        return (_the_change_itself(state.verification.proof),)
    return tuple(state.requirements) or (Requirement(state.request.title),)


def facts_of(state: State, *, checks_off: bool) -> Facts:
    verification, review = state.verification, state.review
    doubts = list(review.doubts)
    if verification.unchecked_commit:
        doubts.append("A commit hook kept changing the files after the checks had passed.")
    return Facts(
        failing=tuple(verification.failing),
        proof=verification.proof,
        checks_off=checks_off,
        where_output_is="SUMMARY.md has the output.",
        run_id=state.id,
        stopped=_without_finished_work(state),
        requirements=requirements_of(state),
        repairs=verification.repairs,
        reviewed=review.snapshot == state.work.snapshot,
        gaps=len(review.gaps),
        doubts=tuple(doubts),
        unreadable=state.account.unreadable,
    )


def _without_finished_work(state: State) -> Ending | None:
    account = state.account
    if state.plan.declined:
        return Ending("failed", "You declined the plan.")
    if account.answer:
        return Ending("answered")
    if account.gave_up:
        cause = f"The agent did not finish: {one_line(account.gave_up, 600).rstrip('.')}."
        remedy = (
            _how_to_revise(state.id) if state.has_own_commits else "Say more about what it lacked."
        )
        return Ending("failed", cause, remedy)
    if state.has_own_commits:
        return None
    if account.denied:
        refused = one_line("; ".join(account.denied), 300)
        return Ending("failed", f"Nothing changed. The agent was refused: {refused}.", ALLOW)
    tried = state.quick or state.plan.steps
    cause = "The agent changed nothing." if tried else "The plan was empty."
    if account.summaries:
        cause += f" It said: {one_line(account.summaries[-1], 300)}"
    return Ending("failed", cause, "Say more exactly what should change.")


def _how_to_revise(run_id: str) -> str:
    return f'The work is committed. Go on with `sizeup revise --run {run_id} "..."`.'
