import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizeup.agents.answers import BadAnswer
from sizeup.learning import outcome_answer
from sizeup.records import SKILL_STAGES
from sizeup.routing.model_answer import SCHEMA, read

WORDS = st.sampled_from([*SKILL_STAGES, "name", "content", "score", "passed", "verdict", "skill"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 999) | st.floats(-2, 12) | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)


def answer(**fields):
    return read(json.dumps({"skill_plan": {}, **fields}))


@pytest.mark.parametrize(
    "rules",
    [
        {"phases": {"passed": False, "evidence": "two stages"}},
        {"Phases": {"verdict": "FAIL", "reason": "two stages"}},
        {"phases": "fail: two stages"},
        [{"rule": "phases", "passed": "false", "evidence": "two stages"}],
    ],
)
def test_a_rule_verdict_may_take_many_forms(rules):
    assert answer(rules=rules).rules == {"phases": (False, "two stages")}


@pytest.mark.parametrize("said", ["no migration is needed", "unsure", 0.5, None, {}, []])
def test_an_unclear_verdict_is_no_verdict(said):
    assert answer(rules={"architecture": said, "clarity": True}).rules == {"clarity": (True, "")}


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        (0, 0),
        (1, 1),
        ("0.3", 0.3),
        ("30%", 0.3),
        (7, None),
        (-1, None),
        ("nan", None),
        (True, None),
    ],
)
def test_p_large_is_a_probability_or_absent(said, meant):
    assert answer(p_large=said).p_large == meant


def test_loose_shapes_are_read_as_they_were_meant():
    found = answer(
        skill_plan={"Build": "a", "compound-quality": [{"name": "b"}, 3, "b"], "deploy": ["c"]},
        complexity_assessment="7",
        review_focus="the \x1b[31mcart\n<!-- secret -->total",
    )
    assert (found.skill_plan["build"], found.skill_plan["compound_quality"]) == (("a",), ("b",))
    assert tuple(found.skill_plan) == SKILL_STAGES
    assert (found.complexity.score, found.review_focus) == (7, ("the cart total",))


@pytest.mark.parametrize("text", ["", "Sure!", "{}", '{"p_large": 0.1}', '{"skill_plan": 3}'])
def test_an_answer_needs_a_skill_plan(text):
    with pytest.raises(BadAnswer):
        read(text)


@given(st.fixed_dictionaries(dict.fromkeys(SCHEMA["properties"], VALUES)), VALUES)
def test_no_odd_optional_field_spoils_an_intake_answer(fields, names):
    found = answer(**{**fields, "skill_plan": {"build": names}})
    assert found.p_large is None or 0 <= found.p_large <= 1
    assert found.complexity is None or 1 <= found.complexity.score <= 10
    assert all(name and "\n" not in name for name in found.skill_plan["build"])


OUTCOME_FIELDS = outcome_answer.schema(skills=True, corrections=True)["properties"]


@given(st.fixed_dictionaries(dict.fromkeys(OUTCOME_FIELDS, VALUES)))
def test_no_odd_field_spoils_an_outcome_answer(fields):
    found = outcome_answer.read(json.dumps(fields))
    assert set(found.votes.values()) <= {"keep", "prune"}
    assert all(0 < len(note) <= 300 for _, note in found.notes)
