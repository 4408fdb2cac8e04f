import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizeup.checks import report_files, report_requests, step_output
from sizeup.checks.manifests import Tree


def read(output, exit_code=1, command="check", folder=""):
    lines = output.split("\n")
    files = {"api/test_a.py"}
    return step_output.read(lines, exit_code=exit_code, command=command, folder=folder, files=files)


@pytest.mark.parametrize(
    ("output", "tests"),
    [
        (
            "test_a (m.T.test_a) ... FAIL\ntest_b (m.T.test_b) ... ok\nFAIL: test_a (m.T.test_a)",
            {"test_a (m.T.test_a)": "failed", "test_b (m.T.test_b)": "passed"},
        ),
        (
            "p/a test:  FAIL  x.test.ts > adds\n@s/b:test: ✔ adds (1.0ms)",
            {"p/a::x.test.ts > adds": "failed", "@s/b::adds": "passed"},
        ),
        (
            "test_a (m.T.test_a)\nIts docstring. ... skipped 'later'\n"
            "test_b (m.T.test_b) ... expected failure\nXFAIL test_a.py::test_c - later",
            dict.fromkeys(
                ["test_a (m.T.test_a)", "test_b (m.T.test_b)", "test_a.py::test_c"], "skipped"
            ),
        ),
        ("not ok 1 - a\nok 2 - b # SKIP", {"a": "failed", "b": "skipped"}),
        (
            "--- PASS: TestA (0.00s)\nok  \tm/one\t0.1s\n--- FAIL: TestA (0s)\nFAIL\tm/two\t0.1s",
            {"m/one::TestA": "passed", "m/two::TestA": "failed"},
        ),
        (
            "     Running tests/n.rs (target/debug/n)\ntest is_two ... FAILED",
            {"tests/n.rs::is_two": "failed"},
        ),
        ("1/2 Test #1: parse ....   Passed    0.01 sec", {"parse": "passed"}),
    ],
)
def test_tests_are_read_from_plain_output(output, tests):
    assert read(output).tests == tests


def test_a_runner_that_lists_files_and_a_few_slow_tests_names_no_pass():
    listed = [" ✓ a.test.ts (9 tests) 7ms", "   ✓ a > is slow 350ms", "Test Files 1 passed (1)"]
    result = read("\n".join([*listed, "Tests 9 passed (9)"]), exit_code=0)
    assert (result.tests, result.passes_counted) == ({}, 9)


def test_files_are_named_from_the_top_and_passes_stay_out_of_the_output():
    result = read("PASSED test_a.py::test_b\nFAILED test_a.py::test_c - why", folder="api")
    assert result.tests == {"api/test_a.py::test_b": "passed", "api/test_a.py::test_c": "failed"}
    assert result.output == "FAILED test_a.py::test_c - why"


def test_a_failure_counts_though_the_exit_code_is_lost_but_not_when_a_test_prints_it():
    assert not read("FAILED test_a.py::test_a\n1 failed, 1 passed in 0.1s", 0).passed
    assert read("FAILED inner.py::test_a\n  1) a list\n3 passed in 0.1s", 0).passed


@pytest.mark.parametrize(
    ("output", "exit_code", "sign"),
    [
        ("no tests ran in 0.01s", 5, "found_no_tests"),
        ("Ran 0 tests in 0.000s\n\nOK", 0, "found_no_tests"),
        ("sh: 1: jest: not found", 127, "could_not_start"),
        ("/usr/bin/python3: No module named pytest", 1, "could_not_start"),
        ("python -m unittest -f\nFAIL: test_a (m.T.test_a)", 2, "stopped_early"),
        ("error: test failed, to rerun pass `--lib`", 101, "stopped_early"),
        ("FAIL\tm/a [build failed]", 1, "did_not_load"),
        ("===\nFailures during discovery\n===", 100, "did_not_load"),
    ],
)
def test_a_step_that_says_little_about_the_code_is_known(output, exit_code, sign):
    assert getattr(read(output, exit_code), sign)


@pytest.mark.parametrize(
    ("folder", "printed"), [("api", "test_a.py"), ("", "../api/test_a.py"), ("api", "../test_a.py")]
)
def test_a_tests_file_is_named_from_the_top(folder, printed):
    assert read(f"FAILED {printed}::test_a", folder=folder).failures == ("api/test_a.py::test_a",)


def test_stestr_names_each_test():
    output = (
        "{0} shop.CartTest.test_total [0.01s] ... ok\n"
        "{1} shop.CartTest.test_empty(two items) [0.20s] ... FAILED\n"
        "{1} shop.CartTest.test_tax ... SKIPPED: no rates\n"
    )
    assert read(output, 1).tests == {
        "shop.CartTest.test_total": "passed",
        "shop.CartTest.test_empty(two items)": "failed",
        "shop.CartTest.test_tax": "skipped",
    }


def test_only_the_ends_of_a_flood_are_kept():
    printed = step_output.Printed()
    for block in ["first\n", *["x" * 65_000 + "\n"] * 500, "last\n"]:
        printed.add(block)
    lines = printed.lines("/w")
    assert (lines[0], lines[-2], printed.has_gap) == ("first", "last", True) and len(lines) < 150


@given(st.text(), st.integers(0, 1))
def test_any_output_can_be_read_and_an_exit_code_of_one_is_never_a_pass(text, exit_code):
    assert not (read(text, exit_code).passed and exit_code)


@pytest.mark.parametrize(
    ("command", "added"),
    [
        ("npx jest --ci", " --json --outputFile=/r/jest.json"),
        ("npm test", " -- --json --outputFile=/r/jest.json"),
        ("npm run all", " -- -- --json --outputFile=/r/jest.json"),
        ("pnpm test", " --json --outputFile=/r/jest.json"),
        ("cd api\npython -m unittest\n", " -v"),
        ("jest | tee log", ""),
        ("jest > log", ""),
        ("jest # why", ""),
        ("npm run loop", ""),
        ("cargo test -- --nocapture", ""),
        ("mix test", ""),
    ],
)
def test_a_report_is_asked_for_only_where_the_words_reach_the_runner(tmp_path, command, added):
    scripts = {"test": "tsc && jest", "all": "npm test", "loop": "npm run loop"}
    (tmp_path / "package.json").write_text(json.dumps({"scripts": scripts}))
    assert report_requests.arguments(Tree(str(tmp_path), list), "", command, "/r") == added


@pytest.mark.parametrize(
    ("name", "report", "key"),
    [
        ("s.xml", '<s><testcase classname="a.B" name="c"><error/></testcase></s>', "a.B::c"),
        (
            "r.trx",
            '<r xmlns="n"><UnitTestResult testName="A.B.c(1.5)" outcome="Failed"/></r>',
            "A.B::c(1.5)",
        ),
        (
            "jest.json",
            '{"testResults": [{"name": "./a.test.js", "assertionResults":'
            ' [{"fullName": "b c", "status": "failed"}]}]}',
            "web/a.test.js::b c",
        ),
        (
            "rspec.json",
            '{"examples": [{"file_path": "./a.rb", "full_description": "b", "status": "failed"}]}',
            "web/a.rb::b",
        ),
    ],
)
def test_reports(tmp_path, name, report, key):
    (tmp_path / name).write_text(report)
    assert report_files.read(Tree(str(tmp_path), list), "web", str(tmp_path), 0) == {key: "failed"}


def test_passes_are_kept_when_many_tests_have_one_title():
    output = "  ✔ should return *\n" * 9 + "  ✔ handles commas\n\n  10 passing (5ms)"
    assert read(output, exit_code=0).passes == ("should return *", "handles commas")
