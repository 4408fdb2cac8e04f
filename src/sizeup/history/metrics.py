"""The measures of routing, each with the count behind it and its goal."""

import math
import statistics
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from sizeup.history.recorded_tasks import FINISHED, needed_full
from sizeup.history.runs import RunRecord

ENDED = (*FINISHED, "failed")
FEWEST = 10  # tasks, under which a percentage would mislead, and only the counts are shown

_Z = 1.96  # of a 95% interval


class Rate(NamedTuple):
    value: float | None  # None when there is nothing to count
    hits: int
    of: int

    def __str__(self) -> str:
        counts = f"{self.hits:,} of {self.of:,}"
        if self.of >= FEWEST:
            return f"{percent(self.value)} ({counts})"
        return counts if self.of else "–"


class Spend(NamedTuple):
    """What a group of ended runs took. Each figure is over the runs where it is known."""

    name: str
    runs: int
    success: Rate
    escalation: Rate
    mean_calls: float | None
    timed: int
    mean_seconds: float | None
    median_seconds: float | None
    seconds_per_success: float | None
    priced: int
    cost_usd: float | None
    mean_cost_usd: float | None
    cost_per_success_usd: float | None


def rate(flags: Iterable[bool]) -> Rate:
    listed = list(flags)
    return share(sum(listed), len(listed))


def share(hits: int, of: int) -> Rate:
    return Rate(hits / of if of else None, hits, of)


def percent(value: float | None) -> str:
    """Whole percents, but finer near the ends, where the thresholds lie."""
    if value is None:
        return "–"
    return f"{value:.0%}" if 0.11 <= abs(value) <= 0.9 else f"{value:.1%}".replace(".0%", "%")


def interval(rate: Rate) -> tuple[float, float]:
    """Wilson's 95% interval."""
    total = rate.of + _Z**2
    middle = (rate.hits + _Z**2 / 2) / total
    half = _Z * math.sqrt(rate.hits * (1 - (rate.value or 0)) + _Z**2 / 4) / total
    return max(middle - half, 0), min(middle + half, 1)


def ratio_interval(top: Sequence[float], bottom: Sequence[float]) -> tuple[float, float] | None:
    """A 95% interval for the ratio of two positive means, if there is enough to give one."""
    if min(len(top), len(bottom)) < 5:
        return None
    variance = 0.0
    for values in (top, bottom):
        middle = statistics.fmean(values)
        variance += sum((v / middle - 1) ** 2 for v in values) / (len(values) - 1) / len(values)
    ratio, factor = statistics.fmean(top) / statistics.fmean(bottom), math.exp(_Z * variance**0.5)
    return ratio / factor, ratio * factor


def spend(name: str, runs: Sequence[RunRecord]) -> Spend:
    """A failed run's time and money count towards the price of a success."""
    times = [run.seconds for run in runs if run.seconds is not None]
    costs = [run.cost_usd for run in runs if run.cost_usd is not None]
    won = [run for run in runs if run.status == "done"]
    return Spend(
        name=name,
        runs=len(runs),
        success=share(len(won), len(runs)),
        escalation=rate(bool(run.escalation) for run in runs if run.route == "quick"),
        mean_calls=_per(sum(run.agent_calls for run in runs), len(runs)),
        timed=len(times),
        mean_seconds=_per(sum(times), len(times)),
        median_seconds=statistics.median(times) if times else None,
        seconds_per_success=_per(sum(times), sum(run.seconds is not None for run in won)),
        priced=len(costs),
        cost_usd=sum(costs) if costs else None,
        mean_cost_usd=_per(sum(costs), len(costs)),
        cost_per_success_usd=_per(sum(costs), sum(run.cost_usd is not None for run in won)),
    )


def _per(total: float, number: int) -> float | None:
    return total / number if number else None


class Goal(NamedTuple):
    label: str
    bound: Literal["at least", "at most"]
    threshold: float
    advice: str


class Metric(NamedTuple):
    label: str
    value: float | None
    count: int  # type: ignore[assignment]
    basis: str  # the counts, in words
    interval: tuple[float, float] | None  # 95%
    bound: str
    threshold: float
    crossed: bool
    certain: bool  # the whole interval lies on one side of the threshold
    advice: str | None  # when crossed

    @property
    def shown_value(self) -> float | None:
        """The value, if enough tasks stand behind it to give it as a percentage."""
        return self.value if self.count >= FEWEST and self.interval else None

    @property
    def goal(self) -> str:
        return f"{self.bound} {percent(self.threshold)}"

    @property
    def complaint(self) -> str:
        side = "over" if self.bound == "at most" else "under"
        return f"{self.label} is {side} {percent(self.threshold)}."

    @property
    def verdict(self) -> str:
        if self.value is None:
            return "no data"
        if self.shown_value is None:
            return "too few"
        return ("missed" if self.crossed else "met") + ("" if self.certain else " so far")


_ACCURACY = Goal(
    "Accuracy",
    "at least",
    0.95,
    "`sizeup tune --compare` shows what other thresholds and rules get right.",
)
_QUICK_SHARE = Goal(
    "Quick share",
    "at least",
    0.7,
    "A higher `target_escalation` lets tuning send more tasks quick.",
)
_OVERRIDES = Goal(
    "Override rate",
    "at most",
    0.1,
    "The advice is often overruled; `sizeup route --explain` shows what drives it.",
)
_ESCALATIONS = Goal(
    "Escalation rate", "at most", 0.05, "The threshold may be too high; `sizeup tune` refits it."
)
_QUICK_SUCCESS = Goal(
    "Quick success",
    "at least",
    0.95,
    "`sizeup runs` and `sizeup show RUN` tell why quick runs failed or escalated.",
)
_TIME_SAVED = Goal(
    "Time saved by quick",
    "at least",
    0.6,
    "Slow checks or repairs may dominate; `sizeup stats --html FILE` has each run's timeline.",
)
_PENALTY = Goal(
    "Time lost by escalating",
    "at most",
    0.1,
    "Escalations cost time here; a lower `target_escalation` makes them rarer.",
)


def measure(tasks: Sequence[RunRecord], target_escalation: float) -> dict[str, Metric]:
    judged = [(task, needed) for task in tasks if (needed := needed_full(task)) is not None]
    right = rate((task.advised == "full") == needed for task, needed in judged)
    went_quick = rate(task.route == "quick" for task in tasks)
    advised = sum(task.advised == "quick" for task in tasks)
    advice = "" if advised == went_quick.hits else f"; {advised:,} advised quick"
    overruled = rate(task.route != task.advised for task in tasks)
    quick = [t for t in tasks if t.route == "quick" and (t.escalation or t.status in ENDED)]
    # A task that the user sent quick is not allowed to escalate.
    escalated = rate(bool(task.escalation) for task in quick if not task.override)
    clean = rate(t.status == "done" and not t.escalation for t in quick if t.kind == "run")

    times: dict[tuple[str, bool], list[float]] = {}
    for task, needed in judged:
        if task.kind == "run" and task.status in FINISHED and task.seconds:
            times.setdefault((way(task), needed), []).append(task.seconds)
    small = times.get(("quick", False), []), times.get(("full", False), [])
    large = times.get(("escalated", True), []), times.get(("full", True), [])
    escalations = _ESCALATIONS._replace(threshold=target_escalation)
    return {
        "accuracy": _of_rate(_ACCURACY, right, "tasks of known size"),
        "quick_share": _of_rate(_QUICK_SHARE, went_quick, f"tasks{advice}"),
        "override_rate": _of_rate(_OVERRIDES, overruled, "tasks"),
        "escalation_rate": _of_rate(escalations, escalated, "quick tasks"),
        "quick_success": _of_rate(_QUICK_SUCCESS, clean, "quick runs"),
        "time_saved": _of_times(_TIME_SAVED, *small, -1, ("quick", "small full")),
        "escalation_penalty": _of_times(_PENALTY, *large, 1, ("escalated", "large full")),
    }


def way(task: RunRecord) -> str:
    """The way that the task went: quick, escalated or full."""
    return "escalated" if task.escalation else task.route


def _of_rate(goal: Goal, found: Rate, noun: str) -> Metric:
    basis = f"{found.hits:,} of {found.of:,} {noun}"
    return _hold(goal, found.value, found.of, basis, interval(found) if found.of else None)


def _of_times(
    goal: Goal, ours: list[float], full: list[float], sign: int, names: tuple[str, str]
) -> Metric:
    """How much more (or with `sign` -1, less) time `ours` took than full runs of like size."""
    value = sign * (fmean(ours) / fmean(full) - 1) + 0.0 if ours and full else None
    ends = [sign * (end - 1) for end in ratio_interval(ours, full) or ()]
    basis = f"{len(ours):,} {names[0]} vs {len(full):,} {names[1]} runs"
    return _hold(
        goal, value, len(ours) + len(full), basis, (min(ends), max(ends)) if ends else None
    )


def _hold(
    goal: Goal, value: float | None, count: int, basis: str, ends: tuple[float, float] | None
) -> Metric:
    label, bound, threshold, advice = goal
    excess = 0 if value is None else round(value - threshold, 9)
    crossed = excess > 0 if bound == "at most" else excess < 0
    certain = count >= FEWEST and ends is not None and not ends[0] <= threshold <= ends[1]
    said = advice if crossed else None
    return Metric(label, value, count, basis, ends, bound, threshold, crossed, certain, said)
