import json
from contextlib import suppress
from typing import Any, Literal

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizeup.agents.answers import MAX_CHARS, BadAnswer, parse, schema, strict


class Gap(msgspec.Struct):
    problem: str
    title: str = ""
    weight: Literal["low", "high"] = "low"


class Review(msgspec.Struct):
    gaps: list[Gap]
    score: float | None = None


class Report(msgspec.Struct):
    status: str = "done"


ANSWER = '{"gaps": [{"problem": "a } and a \\" in it"}]}'
PARSED = Review([Gap('a } and a " in it')])


@pytest.mark.parametrize(
    "text",
    [
        ANSWER,
        f"\ufeff  {ANSWER}\r\n",
        f"Here it is:\n```json\n{ANSWER}\n```\nAnything else?",
        f'A clean review is {{"gaps": []}}, but:\n{ANSWER}',
        f'{ANSWER}\nThe setting {{"debug": true}} and the code `f() {{}}` are fine.',
        f'It has a 5" margin and an open {{ brace. {ANSWER}',
        f'The file begins with {{"name and goes on.\n```json\n{ANSWER}\n```',
        '{"verdict": "bad", "gaps": [{"problem": "a } and a \\" in it", "line": 3,},],}',
    ],
)
def test_finds_the_answer_however_it_is_wrapped(text):
    assert parse(text, Review) == PARSED


def test_mends_the_slips_that_have_one_meaning():
    text = '{"gaps": [{"problem": "two\nlines, ]"}], "score": "0.5"}'
    assert parse(text, Review) == Review([Gap("two\nlines, ]")], 0.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("All good.", "no JSON object"),
        ('{"gaps": [{"where": "x"}]}', "missing required field `problem`"),
        ('{"gaps": []} was my draft. Now: {"gaps": [{"problem": {}}]}', "Expected `str`"),
        ('{"gaps": []} was my draft. Now: {"gaps": [{"problem": "cut of', "does not fit"),
        ('{"example": {"gaps": []}}', "missing required field `gaps`"),
        ('{"gaps": [...]}', "does not fit"),
        ('{"gaps": [}', "does not fit"),
        ('{"gaps": "two tests fail"}', "Expected `object`"),
        (" " * (MAX_CHARS + 1), "limit"),
    ],
    ids=range(9),
)
def test_a_bad_answer_is_named_and_nothing_stands_in_for_it(text, cause):
    with pytest.raises(BadAnswer, match=cause):
        parse(text, Review)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r"Match \d+ or \bword\b", r"Match \d+ or \bword\b"),
        (r"C:\users\\me\n", "C:\\users\\me\n"),
        (r"it\'s", "it's"),
        ('it says "no" in\nd["k"], é', 'it says "no" in\nd["k"], é'),
    ],
)
def test_a_string_is_read_as_it_was_meant(written, meant):
    assert parse(f'{{"gaps": [{{"problem": "{written}"}}]}}', Review).gaps == [Gap(meant)]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (None, ()),
        ("None.", ()),
        ("a.py", ("a.py",)),
        ("a.py, src/b.py", ("a.py", "src/b.py")),
        ('["a.py", "b.py"]', ("a.py", "b.py")),
        ("It builds, and the tests pass", ("It builds, and the tests pass",)),
        ([1, 2], ("1", "2")),
    ],
)
def test_a_list_is_read_in_any_form(written, meant):
    step = msgspec.defstruct("Step", [("files", tuple[str, ...])])
    assert parse(json.dumps({"files": written}), step).files == meant


def test_null_takes_the_default_and_a_lone_item_is_a_list():
    text = '{"gaps": {"problem": ["a", "b"], "title": null, "weight": "High"}\n"score": null}'
    assert parse(text, Review) == Review([Gap("a\nb", weight="high")])


def test_null_takes_the_default_of_a_field_with_several_forms():
    step = msgspec.defstruct("Step", [("done_when", tuple[str, ...] | str, ("it builds",))])
    assert parse('{"done_when": null}', step).done_when == ("it builds",)


@given(st.lists(st.text(st.characters(exclude_characters="{"))), st.data())
def test_an_answer_that_was_cut_off_anywhere_is_refused(problems, data):
    text = json.dumps({"score": 1, "gaps": [{"problem": problem} for problem in problems]})
    with pytest.raises(BadAnswer):
        parse(text[: data.draw(st.integers(0, len(text) - 1))], Review)


def test_code_in_prose_is_not_an_answer_made_of_defaults():
    with pytest.raises(BadAnswer):
        parse('I set the options to {} and {"a": 1}.', Report)
    assert parse("{}", Report) == Report()


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    "piece", ["{", '{"', '{"a":', '{"a":[', "{}", '\n{"', '\\"', "{ ", ", ", '{"gaps":"\\', '```{"']
)
def test_hostile_text_of_the_largest_size_is_refused_without_hanging(piece):
    with pytest.raises(BadAnswer):
        parse('{"x' + piece * (MAX_CHARS // len(piece) // 4), Review)


@given(
    st.lists(
        st.sampled_from([*'{}[]",:\\\n\ud800', '"gaps"', "```", "1e999"]) | st.text(max_size=3)
    )
)
def test_any_text_gives_an_answer_or_a_bad_answer(pieces):
    with suppress(BadAnswer):
        assert isinstance(parse("".join(pieces), Review), Review)


@given(st.lists(st.text()), *[st.text(st.characters(exclude_characters="{"))] * 2, st.booleans())
def test_an_answer_survives_any_prose_around_it(problems, before, after, plain):
    review = Review([Gap(problem) for problem in problems])
    text = json.dumps(msgspec.to_builtins(review), indent=2, ensure_ascii=plain)
    assert parse(before + text + after, Review) == review


def test_a_schema_has_no_references():
    made = schema(Review)
    assert "$ref" not in json.dumps(made) and made["required"] == ["gaps"]
    assert list(made["properties"]["gaps"]["items"]["properties"]) == ["problem", "title", "weight"]


def test_a_strict_schema_requires_every_field_and_allows_no_other():
    made = strict(schema(Review))
    gap = made["properties"]["gaps"]["items"]
    assert (made["required"], made["additionalProperties"]) == (["gaps", "score"], False)
    assert (gap["required"], gap["additionalProperties"]) == (["problem", "title", "weight"], False)
    assert gap["properties"]["weight"] == {"enum": ["high", "low"], "type": "string"}


@pytest.mark.parametrize("kind", [dict[str, int], Any, tuple[int, str], list])
def test_what_strict_mode_cannot_say_has_no_strict_schema(kind):
    assert strict(schema(msgspec.defstruct("Loose", [("field", kind)]))) is None
