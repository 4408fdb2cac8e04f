import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizeup.pipeline import plans
from sizeup.pipeline.schemas import PlanAnswer, StepAnswer
from sizeup.pipeline.stages.reviewing import fitting_lenses

FILES = st.lists(st.sampled_from(["a.py", "./a.py", "b.py", "c/d.py", "c/", "e.py"]), max_size=2)


@given(st.lists(st.tuples(FILES, st.sets(st.integers(0, 7), max_size=2)), max_size=8), st.data())
def test_a_plan_is_either_faulted_or_built_whole_in_order(rows, data):
    plan = PlanAnswer(
        tuple(StepAnswer(n, "do", tuple(f), tuple(d)) for n, (f, d) in enumerate(rows))
    )
    tasks, width = plans.steps_of(plan), data.draw(st.integers(1, 4))
    while wave := plans.next_wave(tasks, width):
        landed = {task.id for task in tasks if task.status == "landed"}
        tops = [{path[0] for path in task.files} for task in wave]
        assert len(wave) <= width
        assert all(landed.issuperset(task.depends_on) for task in wave)
        assert sum(map(len, tops)) == len(set().union(*tops))
        for task in wave:
            task.status = "landed"
    assert all(task.status == "landed" for task in tasks) == (plans.fault(plan) is None)


def test_a_repeated_id_is_a_fault():
    assert "two steps" in plans.fault(PlanAnswer((StepAnswer("a", "x"), StepAnswer("a", "y"))))


def test_agents_grow_with_complexity():
    assert [plans.agents_for(score) for score in (1, 3, 5, 7, 10)] == [1, 2, 3, 5, 10]


@pytest.mark.parametrize(
    ("files", "preview", "fitting"),
    [
        (["README.md"], True, []),
        (["tests/test_a.py"], False, []),
        (["core/a.py"], True, ["adversarial"]),
        (["core/a.py", "cli/main.py"], False, ["adversarial", "end-to-end", "persona"]),
        (["web/App.tsx"], True, ["adversarial", "end-to-end", "persona", "visual"]),
    ],
)
def test_only_lenses_that_fit_the_change_look_at_it(files, preview, fitting):
    assert fitting_lenses(files, (), preview=preview) == fitting


def test_work_on_the_manual_is_read_as_its_reader_would():
    assert fitting_lenses(["README.md"], ["documentation"], preview=False) == ["persona"]
