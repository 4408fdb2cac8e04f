import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sizeup.checks.ci import expressions, path_filters
from sizeup.checks.ci.expressions import Pending

CONTEXTS = {
    "matrix": {"python": "3.10", "shard": 2, "fast": False, "config": {"Name": "a"}},
    "labels": [{"name": "bug"}, {"name": "docs"}],
}


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("matrix.tox || format('py{0}', matrix.python)", "py3.10"),
        ("matrix.python == '3.10' && 'a' || 'b'", "a"),
        ("matrix.fast && 'a' || 'b'", "b"),
        ("!startsWith(matrix.python, '3.') && github.anything", False),
        ("matrix.shard == '2'", True),
        ("matrix.shard >= 10", False),
        ("matrix.absent == ''", True),
        ("'Linux' == 'linux'", True),
        ("'text' == 0", False),
        ("MATRIX['config'].name", "a"),
        ("contains(labels.*.name, 'DOCS')", True),
        ("contains(fromJSON('[\"a\", \"b\"]'), 'ab')", False),
        ("join(labels.*.name, '+')", "bug+docs"),
        ("labels[1].name", "docs"),
        ("format('{{{0}}} it''s', 1.0)", "{1} it's"),
        ("true || false && false", True),
        ("case(matrix.fast, 'a', matrix.shard == 2, 'b', 'c')", "b"),
        ("0xff", 255),
    ],
)
def test_an_expression_has_githubs_value(expression, value):
    assert expressions.evaluate(expression, CONTEXTS) == value


@pytest.mark.parametrize(
    "expression", ["github.sha", "a b", "nope()", "(" * 500, "'open", "1 ==", ""]
)
def test_what_is_unknown_or_not_valid_is_named(expression):
    assert expressions.evaluate(expression, CONTEXTS).unknown


def test_text_keeps_braces_that_are_no_expression():
    filled = expressions.fill("awk '{print}' ${{ format('}}{0}', matrix.shard) }}", CONTEXTS)
    assert filled == ("awk '{print}' }2", ())


values = st.sampled_from(["", "a", "A", "it's", "1", "${{", 0, 1, True, False, None])
terms = st.recursive(
    st.sampled_from(["early.a", "early.b", "late.a", "late.b", "'a'", "1", "true", "null"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                "({} && {})",
                "({} || {})",
                "({} == {})",
                "(!{} != {})",
                "contains({}, {})",
                "({} < {})",
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=6,
)


@settings(max_examples=300)
@given(terms, values, values, values, values)
def test_a_condition_evaluated_in_two_goes_is_the_same_as_in_one(term, a, b, c, d):
    early, late = {"a": a, "b": b}, {"a": c, "b": d}
    text = expressions.fill(f"${{{{ {term} }}}}", {"early": early, "late": Pending("late")}).text
    whole = expressions.evaluate(term, {"early": early, "late": late})
    assert expressions.finish(text, {"late": late}) == expressions.as_text(whole)


PIECES = [*"()[].*,!'{} ", "${{", "}}", "&&", "==", "'{9}'", "1e999"]
NAMES = ["matrix", "labels", "format", "fromJSON", "join", "case"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES + NAMES), max_size=12))
def test_no_text_breaks_the_reader(pieces):
    text = "".join(pieces)
    assert expressions.finish(expressions.escaped(text), {}) == text
    assert isinstance(expressions.fill(f"${{{{ {text} }}}}", CONTEXTS).text, str)


@pytest.mark.parametrize(
    ("patterns", "taken", "passed_over"),
    [
        (["*.js"], ["a.js"], ["src/a.js", "a.jsx"]),
        (["**.js"], ["a.js", "src/a.js"], ["a.ts"]),
        (["docs/*"], ["docs/a"], ["docs/a/b"]),
        (["**/README.md"], ["README.md", "a/b/README.md"], ["aREADME.md"]),
        (["docs/**/*.md"], ["docs/a.md", "docs/a/b.md"], ["a/docs/a.md"]),
        (["*.jsx?"], ["a.js", "a.jsx"], ["a.jsxx"]),
        (["v[0-9]+"], ["v1", "v12"], ["v", "va"]),
        (["*.md", "!README.md"], ["a.md"], ["README.md"]),
        (["*.md", "!README.md", "README*"], ["README.md"], []),
        (["*a" * 40], [], ["a" * 39 + "b" * 40]),
    ],
)
def test_path_filters_follow_githubs_syntax(patterns, taken, passed_over):
    assert [path for path in taken + passed_over if path_filters.selects(patterns, path)] == taken
