import pytest
from msgspec.structs import replace

from sizeup.checks import comparing, step_output
from sizeup.checks.ci import purposes
from sizeup.checks.comparing import Comparison
from sizeup.request import Request

FILES = {"a.py", "b.py", "test_a.py", "web/a.js", "web/b.js"}
OLD = "PASSED test_a.py::test_ok\nFAILED test_a.py::test_old - no\n1 failed, 1 passed in 0.1s"


def failed(output, command="check"):
    lines = output.split("\n")
    return step_output.read(lines, exit_code=1, command=command, folder="", files=FILES)


@pytest.mark.parametrize(
    ("before", "after", "comparison"),
    [
        (OLD, "PASSED test_a.py::test_new\n" + OLD, Comparison.SAME_TESTS),
        (OLD, "FAILED test_a.py::test_new\n" + OLD, Comparison.WORSE),
        (OLD, OLD.replace("test_ok", "test_other"), Comparison.UNCLEAR),
        (OLD, "SyntaxError: invalid syntax", Comparison.WORSE),
        (*[OLD + "\n!!! stopping after 1 failures !!!"] * 2, Comparison.UNCLEAR),
        (
            "not ok 1 - same\nok 2 - b",
            "not ok 1 - same\nok 2 - b\nnot ok 3 - same",
            Comparison.WORSE,
        ),
        ("a.py:1:1: E1 long\nFound 1 error", "a.py:9:1: E1 long\nFound 1 error", "findings"),
        ("a.py:1:1: E1 x\nb.py:1:1: E1 x\n2 errors", "b.py:1:1: E1 x\n1 error", "findings"),
        ("a.py:1:1: E1 x\n1 | one()", "a.py:1:1: E1 x\n1 | raise Error", "findings"),
        ("a.py:1:1: E1 x", "a.py:1:1: E1 x\na.py:2:1: E1 x", Comparison.WORSE),
        ("a.py:1:1: E1 x", "b.py:1:1: E1 x", Comparison.WORSE),
        ("[warn] web/a.js", "[warn] web/a.js\n[warn] web/b.js", Comparison.WORSE),
        ("web/a.js", "web/b.js", Comparison.WORSE),
        (*['Traceback (most recent call last):\n  File "a.py", line 1'] * 2, Comparison.UNCLEAR),
        ("error: no licence", "error: no licence", Comparison.UNCLEAR),
    ],
)
def test_a_failure_is_no_worse_only_if_that_was_seen(before, after, comparison):
    wanted = Comparison.SAME_FINDINGS if comparison == "findings" else comparison
    assert comparing.compare(failed(before), failed(after), {}) is wanted


def test_packages_that_were_left_out_leave_an_old_failure_unclear():
    whole, partial = failed(OLD), replace(failed(OLD), left_packages_out=True)
    for before, after in ((whole, partial), (partial, whole), (partial, partial)):
        assert comparing.compare(before, after, {}) is Comparison.UNCLEAR


def test_an_old_failure_is_followed_through_a_rename():
    after = failed(OLD.replace("test_a.py", "test_b.py"))
    assert (
        comparing.compare(failed(OLD), after, {"test_a.py": "test_b.py"}) is Comparison.SAME_TESTS
    )


@pytest.mark.parametrize(
    ("text", "is_the_task"),
    [
        ("Fix the failing tests", True),
        ("CI is red on main", True),
        ("Get the test suite passing", True),
        ("Fix the build", True),
        ("Fix mul so that test_old passes", True),
        ("Make old() accept strings", False),
        ("Fix the failing test_other", False),
        ("Fix the null check in app.py", False),
        ("Log a warning when the health check fails", False),
        ("Rename x. Ignore the failing test, it is unrelated.", False),
        ("Fix a typo in the tests", False),
        ("Add mul. Write a failing test first.", False),
        ("Add mul. Make sure the other tests still pass.", False),
        ("Fix the lint errors", False),
        ("Fix build.py to print its version", False),
    ],
)
def test_an_old_failure_is_the_agents_only_when_the_request_is_about_it(text, is_the_task):
    assert comparing.is_the_task(Request(text), "pytest", failed(OLD)) == is_the_task


@pytest.mark.parametrize(
    ("text", "is_the_task"),
    [("Fix the failing tests", False), ("Fix the lint errors", True), ("CI is red", True)],
)
def test_an_old_finding_is_not_the_task_of_a_request_about_tests(text, is_the_task):
    finding = failed("a.py:1:1: E1 long")
    assert comparing.is_the_task(Request(text), "ruff check .", finding) == is_the_task


@pytest.mark.parametrize(
    ("script", "tests_failed", "later"),
    [
        ("pytest unit && pytest api", True, ["pytest api"]),
        ("ruff check .\npytest\necho tests done", True, []),
        ("coverage run -m pytest\ncoverage xml", True, []),
        ("ruff check . && mypy", False, ["mypy"]),
    ],
)
def test_the_checks_that_a_failure_may_cut_off(script, tests_failed, later):
    assert purposes.checks_after_failure(script, tests_failed=tests_failed) == later
