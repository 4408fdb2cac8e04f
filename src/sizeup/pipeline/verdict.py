"""The verdict on a change, for `sizeup run` and `sizeup check` alike. It runs nothing.

The agent's word can fail a run, or leave it unverified. Only evidence makes it done.
"""

import msgspec

from sizeup.checks.verification import Proof, Verdict
from sizeup.pipeline.state import Ending, State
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
    repairs: int = 0
    reviewed: bool = False  # a reviewer has seen this work
    gaps: int = 0
    doubts: tuple[str, ...] = ()
    unreadable: bool = False  # the builder's last status could not be read


def verdict(facts: Facts) -> Ending:
    return facts.stopped or _failed(facts) or _unverified(facts) or _done(facts)


def _failed(facts: Facts) -> Ending | None:
    go_on = _go_on(facts.run_id) if facts.run_id else ""
    if facts.failing:
        cause = ", ".join(f"`{one.command}`" for one in facts.failing)
        cause += f" still fails after {count(facts.repairs, 'repair')}" if go_on else " fails"
        tests = [name for one in facts.failing for name in one.failing if name not in one.older]
        cause += f": {some(tests, 5)}." if tests else "."
        return Ending("failed", cause, f"{facts.where_output_is} {go_on}".strip())
    if facts.gaps:
        return Ending("failed", f"Review left {count(facts.gaps, 'gap')} open.", go_on)
    return None


def _unverified(facts: Facts) -> Ending | None:
    proof = facts.proof or Proof()
    reasons = [*proof.unverified, *facts.doubts]
    remedy = proof.remedy or _READ_IT
    if facts.unreadable:
        reasons.append("The agent's status could not be read, so it may not have finished.")
    if proof.review and not (reasons or facts.reviewed):
        reasons = ["The checks pass, but only a review can decide.", *proof.review]
        remedy = "Have the diff reviewed, or add a test that fails without the change."
    if not reasons:
        return None
    expected = facts.checks_off and not facts.unreadable
    return Ending("unverified", " ".join(reasons), remedy, checks_off=expected)


def _done(facts: Facts) -> Ending:
    if facts.proof and (facts.proof.evidence or facts.reviewed):
        return Ending("done", evidence=facts.proof.evidence or "reviewed")
    return Ending("unverified", "Nothing showed that the change works.", _READ_IT)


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
        repairs=verification.repairs,
        reviewed=bool(review.snapshot),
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
        remedy = _go_on(state.id) if state.has_own_commits else "Say more about what it lacked."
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


def _go_on(run_id: str) -> str:
    return f'The work is committed. Go on with `sizeup revise --run {run_id} "..."`.'
