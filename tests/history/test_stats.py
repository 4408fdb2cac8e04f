import pytest

from sizeup.config import Settings
from sizeup.history import stats, store
from sizeup.history.metrics import interval, percent, share
from tests.support.histories import save, task


@pytest.fixture
def summary(project):
    def of(records, **settings):
        save(project, records)
        with store.connect(project.repo) as db:
            return stats.summarise(db, stats.load(db), {"offline": 0.2}, Settings(**settings))

    return of


def test_each_metric_counts_only_the_tasks_that_bear_on_it(summary):
    found = summary(
        [
            task(files=1, seconds=20),
            task(files=2, seconds=40, status="unverified"),
            task(files=8, seconds=220),
            task(files=None, status="failed"),
            task(files=None, status=None),
            task(files=3, kind="hook", seconds=9999),
            task(0.5, files=9, seconds=200),
            task(0.5, files=2, seconds=100),
            task(0.5, files=7, route="quick"),
            task(files=None, kind="route", status=None),
        ]
    )
    assert {name: (m.value, m.count) for name, m in found.metrics.items()} == {
        "accuracy": (5 / 7, 7),
        "quick_share": (7 / 9, 9),
        "override_rate": (1 / 9, 9),
        "escalation_rate": (1 / 5, 5),
        "quick_success": (2 / 5, 5),
        "time_saved": (pytest.approx(0.7), 3),
        "escalation_penalty": (pytest.approx(0.1), 2),
    }
    assert (found.runs, found.unfinished, found.hook_tasks, found.route_only.of) == (8, 1, 1, 1)
    assert [group.runs for group in found.routes.values()] == [4, 1, 2, 7]
    assert found.escalation_causes == {"files": 1}
    assert found.metrics["quick_share"].basis == "7 of 9 tasks; 6 advised quick"


@pytest.mark.parametrize(
    ("escalated", "of", "verdict"),
    [
        (1, 9, "too few"),
        (1, 10, "missed so far"),
        (5, 100, "met so far"),
        (6, 100, "missed so far"),
        (12, 100, "missed"),
        (0, 100, "met"),
        (0, 0, "no data"),
    ],
)
def test_a_threshold_is_crossed_only_as_surely_as_the_count_allows(summary, escalated, of, verdict):
    found = summary([task(files=9 if n < escalated else 1) for n in range(of)])
    metric = found.metrics["escalation_rate"]
    assert metric.verdict == verdict
    assert (metric in found.warnings()) == (verdict == "missed")


def test_the_escalation_threshold_is_the_users_target(summary):
    found = summary([task(files=9), *(task() for _ in range(9))], target_escalation=0.2)
    assert not found.metrics["escalation_rate"].crossed


def test_unknown_cost_is_left_out_and_failures_are_paid_for(summary):
    runs = [task(cost_usd=1), task(cost_usd=2, status="failed"), task(cost_usd=None)]
    routes = summary([*runs, task(0.5, cost_usd=None)]).routes
    quick, full = routes["quick"], routes["full"]
    assert (quick.priced, quick.mean_cost_usd, quick.cost_per_success_usd) == (2, 1.5, 3)
    assert quick.seconds_per_success == 45
    assert (full.cost_usd, full.mean_cost_usd, full.cost_per_success_usd) == (None, None, None)


def test_skills_are_compared_within_a_route(summary):
    found = summary([task(), task(status="failed", skills=False), task(0.5)])
    assert [(label, group.success.value) for label, group in found.skill_comparison()] == [
        ("quick, with skills", 1),
        ("quick, without", 0),
    ]


def test_the_interval_is_wilsons():
    assert interval(share(5, 100)) == pytest.approx((0.0215, 0.1118), abs=1e-4)


def test_percents_are_fine_enough_to_show_a_near_miss():
    assert [percent(v) for v in (0, 0.054, 0.666, 0.948, 1, None)] == (
        ["0%", "5.4%", "67%", "94.8%", "100%", "–"]
    )
