"""Compares an arm with `current` on the same tasks, with an interval for each difference."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean
from typing import Literal

import msgspec

from sizeup.trial.attempts import Attempt

ALPHA = 0.05  # the chance of a false verdict in a whole trial, divided among its arms
FEWEST_FOR_A_RATIO = 5

Interval = tuple[float, float]


class Difference(msgspec.Struct, frozen=True):
    """The arm's share of the tasks, minus that of `current`."""

    value: float
    interval: Interval


class Ratio(msgspec.Struct, frozen=True):
    """The arm's total, divided by that of `current`."""

    value: float
    interval: Interval | None


class Score(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    tasks: int
    solved: int
    false_done: int
    cost_usd: float | None
    seconds: float
    verdict: Literal["better", "worse", "unclear"] | None = None  # None for `current`
    cost_verdict: Literal["cheaper", "dearer", "unclear"] | None = None
    solved_difference: Difference | None = None
    false_done_difference: Difference | None = None
    cost_ratio: Ratio | None = None
    time_ratio: Ratio | None = None
    confidence: float | None = None  # of each interval, and of the verdicts
    visible_difference: float | None = None  # the least that would have given a verdict


def score(name: str, attempts: Sequence[Attempt]) -> Score:
    costs = [one.cost_usd for one in attempts]
    return Score(
        name=name,
        tasks=len(attempts),
        solved=sum(one.solved for one in attempts),
        false_done=sum(map(_false_done, attempts)),
        cost_usd=None if None in costs else round(sum(filter(None, costs)), 6),
        seconds=round(sum(one.seconds for one in attempts), 2),
    )


def against(name: str, arm: Sequence[Attempt], current: Sequence[Attempt], arms: int) -> Score:
    """`arms` is how many are compared with `current`. Both sequences are in the tasks' order."""
    own = score(name, arm)
    alpha = ALPHA / arms
    pairs = list(zip(arm, current, strict=True))
    if not pairs:
        return msgspec.structs.replace(own, verdict="unclear", cost_verdict="unclear")
    wins = sum(ours.solved and not theirs.solved for ours, theirs in pairs)
    losses = sum(theirs.solved and not ours.solved for ours, theirs in pairs)
    priced = [
        (a.cost_usd, b.cost_usd)
        for a, b in pairs
        if a.cost_usd is not None and b.cost_usd is not None
    ]
    cost = _ratio(priced, alpha)
    low, high = cost.interval if cost and cost.interval else (1, 1)
    clear = sign_test(wins, losses) <= alpha
    return msgspec.structs.replace(
        own,
        verdict="unclear" if not clear else "better" if wins > losses else "worse",
        cost_verdict="cheaper" if high < 1 else "dearer" if low > 1 else "unclear",
        solved_difference=_difference([(a.solved, b.solved) for a, b in pairs], alpha),
        false_done_difference=_difference(
            [(_false_done(a), _false_done(b)) for a, b in pairs], alpha
        ),
        cost_ratio=cost,
        time_ratio=_ratio([(a.seconds, b.seconds) for a, b in pairs], alpha),
        confidence=1 - alpha,
        visible_difference=_least_clear_lead(len(pairs), min(wins, losses), alpha),
    )


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value. Tasks on which the arms agree count for neither."""
    tail = sum(math.comb(wins + losses, k) for k in range(min(wins, losses) + 1))
    return min(1.0, 2 * tail / (1 << (wins + losses)))


def _false_done(attempt: Attempt) -> bool:
    return attempt.status == "done" and not attempt.solved


def _difference(pairs: Sequence[tuple[bool, bool]], alpha: float) -> Difference:
    """With Agresti and Min's interval, which holds up when few pairs differ."""
    # Their method adds half a task to each of the four ways in which a pair can turn out.
    wins = sum(ours and not theirs for ours, theirs in pairs) + 0.5
    losses = sum(theirs and not ours for ours, theirs in pairs) + 0.5
    total = len(pairs) + 2
    middle = (wins - losses) / total
    standard_error = math.sqrt(wins + losses - total * middle**2) / total
    half = NormalDist().inv_cdf(1 - alpha / 2) * standard_error
    return Difference((wins - losses) / len(pairs), (max(middle - half, -1), min(middle + half, 1)))


def _ratio(pairs: Sequence[tuple[float, float]], alpha: float) -> Ratio | None:
    """With a jackknife interval on the logarithm, which leaves out one task at a time."""
    ours, theirs = sum(a for a, _ in pairs), sum(b for _, b in pairs)
    if not (ours and theirs):
        return None
    count, value = len(pairs), ours / theirs
    if count < FEWEST_FOR_A_RATIO or any(a == ours or b == theirs for a, b in pairs):
        return Ratio(value, None)
    logs = [math.log((ours - a) / (theirs - b)) for a, b in pairs]
    middle = fmean(logs)
    spread = math.sqrt((count - 1) * fmean((one - middle) ** 2 for one in logs))
    factor = math.exp(_student_quantile(1 - alpha / 2, count - 1) * spread)
    return Ratio(value, (value / factor, value * factor))


def _student_quantile(share: float, freedom: int) -> float:
    """A quantile of Student's t, by Fisher's expansion."""
    z = NormalDist().inv_cdf(share)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return z + sum(term / freedom**power for power, term in enumerate(terms, 1))


def _least_clear_lead(tasks: int, losses: int, alpha: float) -> float | None:
    """The least lead, as a share of tasks, that gives a verdict to an arm that loses `losses`."""
    for wins in range(losses, tasks - losses + 1):
        if sign_test(wins, losses) <= alpha:
            return (wins - losses) / tasks
    return None
