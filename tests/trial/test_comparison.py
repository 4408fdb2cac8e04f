import random

import pytest

from sizeup.trial import summary
from sizeup.trial.attempts import Attempt
from sizeup.trial.comparison import against, score, sign_test


def attempts(solved, costs=None):
    costs = costs or [1.0] * len(solved)
    return [
        Attempt(status="done", solved=bool(one), cost_usd=cost, seconds=1, work="")
        for one, cost in zip(solved, costs, strict=True)
    ]


def test_the_sign_test_is_exact():
    assert (sign_test(6, 0), sign_test(0, 0), sign_test(1, 9)) == (1 / 32, 1, 22 / 1024)


def test_six_tasks_to_none_is_the_least_that_gives_a_verdict():
    assert against("a", attempts([1] * 6), attempts([0] * 6), 1).verdict == "better"
    assert against("a", attempts([0] * 6), attempts([1] * 6), 1).verdict == "worse"
    unclear = against("a", attempts([1] * 20), attempts([0] * 5 + [1] * 15), 1)
    assert (unclear.verdict, unclear.visible_difference) == ("unclear", 0.3)


def test_cost_has_a_verdict_of_its_own():
    costs = [0.2, 0.5, 0.1, 0.9, 0.3, 0.4]
    halved = [cost * share for cost, share in zip(costs, [0.4, 0.5, 0.6] * 2, strict=True)]
    found = against("a", attempts([1] * 6, halved), attempts([1] * 6, costs), 1)
    assert (found.verdict, found.cost_verdict) == ("unclear", "cheaper")
    assert found.cost_ratio.value == pytest.approx(1.14 / 2.4)


@pytest.mark.parametrize(("tasks", "arms"), [(12, 1), (50, 1), (50, 3)])
def test_equal_arms_get_a_verdict_in_at_most_one_trial_of_twenty(tasks, arms):
    dice, verdicts = random.Random(0), 0
    for _ in range(200):
        chances = [dice.betavariate(1.2, 0.8) for _ in range(tasks)]
        current, *others = (
            attempts([dice.random() < chance for chance in chances]) for _ in range(arms + 1)
        )
        verdicts += any(against("a", other, current, arms).verdict != "unclear" for other in others)
    assert verdicts <= 10


def test_the_result_opens_with_a_sentence_and_names_the_confidence_that_was_computed():
    current = attempts([1] * 7)
    arms = {"plain": attempts([1] * 4 + [0] * 3), "effort=low": attempts([0] * 7, [0.5] * 7)}
    scores = [score("current", current), *(against(n, arms[n], current, 2) for n in arms)]
    assert list(summary.opening(scores)) == [
        "The trial cannot tell plain from current: it solved 4 of 7 tasks, and current solved 7."
        " It takes a lead of 7 tasks to tell.",
        "effort=low did worse than current: it solved 0 of 7 tasks, and current solved 7."
        " It was cheaper, at 0.50 times the cost.",
    ]
    assert "97.5% confidence" in summary.confidence(scores)
