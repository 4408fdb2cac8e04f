"""Puts a trial's findings into words, for the terminal, and into a page with plots."""

from collections.abc import Iterator, Sequence

from sizeup.history import report
from sizeup.text import count, duration, money
from sizeup.trial.comparison import Difference, Ratio, Score
from sizeup.trial.experiment import Findings
from sizeup.workspace import objects
from sizeup.workspace.git import Repo

HEADS = ("arm", "solved", "false done", "cost", "time", "verdict", "on cost")
RANGE_HEADS = ("arm", "solved, of 100 tasks", "false done, of 100", "cost", "time")
DIFF_CHARACTERS = 100_000


def opening(scores: Sequence[Score]) -> Iterator[str]:
    """What the trial showed, in a few plain sentences for each arm. `current` comes first."""
    current, *others = scores
    if not current.tasks:
        yield "No task was finished under every arm, so there is nothing to compare."
    elif not others:
        yield f"current solved {current.solved} of {count(current.tasks, 'task')}."
    else:
        for arm in others:
            yield " ".join(filter(None, (_on_solving(arm, current), _on_cost(arm))))


def _on_solving(arm: Score, current: Score) -> str:
    tasks = count(arm.tasks, "task")
    solved = f"solved {arm.solved} of {tasks}, and current solved {current.solved}"
    if arm.verdict != "unclear":
        return f"{arm.name} did {arm.verdict} than current: it {solved}."
    if arm.visible_difference is None:
        why = f"{tasks} could show no difference, so try more."
    else:
        why = f"It takes a lead of {round(arm.visible_difference * arm.tasks)} tasks to tell."
    return f"The trial cannot tell {arm.name} from current: it {solved}. {why}"


def _on_cost(arm: Score) -> str:
    if arm.cost_verdict == "unclear" or not arm.cost_ratio:
        return ""
    return f"It was {arm.cost_verdict}, at {arm.cost_ratio.value:.2f} times the cost."


def rows(scores: Sequence[Score]) -> Iterator[tuple[str, ...]]:
    for arm in scores:
        yield (
            arm.name,
            f"{arm.solved} of {arm.tasks}",
            str(arm.false_done),
            "unknown" if arm.cost_usd is None else money(arm.cost_usd),
            duration(arm.seconds),
            arm.verdict or "",
            arm.cost_verdict or "",
        )


def range_rows(scores: Sequence[Score]) -> list[tuple[str, ...]]:
    """Where each arm's true difference from `current` lies."""
    return [
        (
            arm.name,
            _points(arm.solved_difference),
            _points(arm.false_done_difference),
            _times(arm.cost_ratio),
            _times(arm.time_ratio),
        )
        for arm in scores
        if arm.solved_difference and arm.false_done_difference
    ]


def confidence(scores: Sequence[Score]) -> str:
    """The line above `range_rows`. The more arms there are, the surer each range has to be."""
    level = scores[-1].confidence or 0
    return f"Against current, each range with {100 * level:.3g}% confidence:"


def page(repo: Repo, name: str, findings: Findings) -> str:
    real_diffs = [objects.diff(repo.root, task.base, task.commit) for task in findings.tasks]
    costs = [attempt.cost_usd or 0 for row in findings.attempts.values() for attempt in row]
    return (
        report.templates("sizeup.trial")
        .get_template("trial.html")
        .render(
            name=name,
            findings=findings,
            opening=list(opening(findings.scores)),
            heads=HEADS,
            rows=list(rows(findings.scores)),
            confidence=confidence(findings.scores),
            range_heads=RANGE_HEADS,
            range_rows=range_rows(findings.scores),
            real=real_diffs,
            dearest=max(costs, default=0),
            most=DIFF_CHARACTERS,
        )
    )


def _points(difference: Difference) -> str:
    low, high = difference.interval
    return f"{low * 100:+.0f} to {high * 100:+.0f}"


def _times(ratio: Ratio | None) -> str:
    if not (ratio and ratio.interval):
        return "–"
    return "{:.2f} to {:.2f} times".format(*ratio.interval)
