import json
import shutil

import pytest

from tests.support.repos import Project

CALC = "def add(a, b):\n    return a + b\n"
MUL = "\n\ndef mul(a, b):\n    return a * b\n"
TEST = "import calc\n\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n"
TEST_MUL = "\n\ndef test_mul():\n    assert calc.mul(2, 3) == 6\n"
WITH_MUL = {"calc.py": CALC + MUL, "tests/test_calc.py": TEST + TEST_MUL}


@pytest.fixture
def calc(tmp_path):
    files = {
        "calc.py": CALC,
        "tests/test_calc.py": TEST,
        "pytest.ini": "[pytest]\npythonpath = .\n",
        "README.md": "# Calc\n",
        ".gitignore": "local.ini\n",
    }
    return Project.create(tmp_path / "calc", files)


def check(project, edits, status, *args):
    project.write(edits)
    report = project.json("check", *args, code=None)
    assert report["status"] == status, report
    return report


def test_a_test_that_fails_without_the_change_proves_it_and_nothing_is_touched(calc):
    calc.write(WITH_MUL)
    calc.git("add", "calc.py")
    looks = (("status", "--porcelain", "--ignored"), ("for-each-ref",), ("diff",))
    before = [calc.git(*look) for look in looks]
    assert calc.json("check")["evidence"] == "tested"
    assert [calc.git(*look) for look in looks] == before


def test_a_broken_test_fails_by_name(calc):
    calc.write({"calc.py": CALC.replace("+", "-")})
    (verdict,) = calc.json("check", code=1)["checks"]
    assert verdict["failing"] == ["tests/test_calc.py::test_add"]


def test_a_change_that_no_test_pins_is_left_to_a_review(calc):
    calc.write({"calc.py": CALC + MUL})
    assert "only a review can decide" in calc.sizeup("check", code=4).stdout


def test_mending_a_test_that_failed_needs_no_new_one(calc):
    others = "".join(f"def test_{n}(): pass\n" for n in range(3))
    calc.commit({"calc.py": CALC.replace("+", "-"), "tests/test_other.py": others})
    assert check(calc, {"calc.py": CALC}, "done")["evidence"] == "tested"


def test_a_file_that_no_check_reads_is_named_even_beside_a_tested_change(calc):
    report = check(calc, {**WITH_MUL, "report.py": "def x(:\n"}, "unverified")
    assert "No check covers report.py." in report["message"]


def test_a_file_that_tests_only_search_is_not_covered_but_one_that_they_import_is(calc):
    search = "import glob\n\n\ndef test_tidy():\n    [open(p).read() for p in glob.glob('web/*')]\n"
    others = {f"{folder}/{name}.py": "" for folder in ("web", "lib") for name in "abc"}
    calc.commit({"tests/test_tidy.py": search, **others})
    edits = {"calc.py": f"import lib.new\n{CALC}{MUL}", "lib/new.py": "", "web/new.py": "x = 1\n"}
    report = check(calc, WITH_MUL | edits, "unverified")
    assert report["message"].startswith("No check covers web/new.py.")


def test_an_unread_benchmark_beside_a_tested_change_goes_to_a_review(calc):
    report = check(calc, {**WITH_MUL, "benchmarks/speed.py": "import calc\n"}, "unverified")
    assert report["review"] == ["No check reads benchmarks/speed.py."]
    assert "No check covers" not in report["message"]


def test_unread_settings_go_to_a_review_but_an_unread_template_is_unverified(calc):
    report = check(calc, {**WITH_MUL, "deploy/app.yml": "replicas: 2\n"}, "unverified")
    assert report["review"] == ["No check reads deploy/app.yml."]
    report = check(calc, {"mail.j2": "{% if\n"}, "unverified")
    assert report["message"].startswith("No check covers mail.j2.")


def test_unread_settings_alone_are_unverified(calc):
    assert "app.yml" in check(calc, {"app.yml": "replicas: 2\n"}, "unverified")["message"]


@pytest.mark.parametrize(
    "edits",
    [
        {"tests/test_calc.py": TEST + "\nimport pytest\n@pytest.mark.skip" + TEST_MUL[1:]},
        {"tests/mul_checks.py": "import calc\n" + TEST_MUL},
    ],
)
def test_a_new_test_that_never_ran_proves_nothing(calc, edits):
    report = check(calc, {"calc.py": CALC + MUL, **edits}, "unverified")
    assert "No check ran test_mul" in report["message"]


@pytest.mark.parametrize(
    ("path", "status"), [("tests/typing/mul.py", "done"), ("tests/smoke.py", "unverified")]
)
def test_the_type_checker_is_the_runner_of_typing_tests_alone(calc, path, status):
    workflow = "on: push\njobs: {test: {steps: [{run: mypy .}, {run: pytest}]}}\n"
    calc.commit({".github/workflows/ci.yml": workflow})
    check(calc, {**WITH_MUL, path: "import calc\n\nsix: int = calc.mul(2, 3)\n"}, status)


def test_a_runner_without_a_report_is_asked_whether_it_reaches_a_new_test(calc):
    runner = "import test_calc\nfor name in NAMES: getattr(test_calc, name)()\n"
    calc.commit({"sizeup.toml": 'checks = ["PYTHONPATH=.:tests python run.py"]\n'})
    calc.commit({"run.py": runner.replace("NAMES", "['test_add']")})
    assert "No check ran test_mul" in check(calc, WITH_MUL, "unverified")["message"]
    calc.git("stash")
    calc.commit({"run.py": runner.replace("NAMES", "[n for n in dir(test_calc) if 'test_' in n]")})
    assert check(calc, WITH_MUL, "done")["evidence"] == "tested"


def test_an_expectation_that_was_bent_to_the_change_is_left_to_a_review(calc):
    edits = {
        "calc.py": CALC.replace("+ b", "+ b + 1"),
        "tests/test_calc.py": TEST.replace("5", "6"),
    }
    (reason,) = check(calc, edits, "unverified")["review"]
    assert "tests were edited in tests/test_calc.py" in reason


def test_new_tests_alone_are_their_own_evidence(calc):
    more = TEST + "\n\ndef test_zero():\n    assert calc.add(0, 0) == 0\n"
    assert check(calc, {"tests/test_calc.py": more}, "done")["evidence"] == "tested"


@pytest.mark.parametrize("edits", [{"README.md": "# Sums\n"}, {"calc.py": f"# Sums.\n{CALC}"}])
def test_prose_runs_the_checks_while_nothing_shows_that_they_cannot_read_it(calc, edits):
    report = check(calc, edits, "done")
    assert (report["evidence"], len(report["checks"])) == ("prose", 1)


def test_prose_that_a_test_reads_is_tested(calc):
    reads = "def test_title():\n    assert 'Calc' in open('README.md').read()\n"
    calc.commit({"tests/test_readme.py": reads})
    check(calc, {"README.md": "# Sums\n"}, "failed")


def test_an_old_failure_is_named_and_followed_through_a_rename(calc):
    old = TEST + "\n\ndef test_old():\n    assert False\n"
    calc.commit({"tests/test_calc.py": old})
    report = check(calc, {"tests/test_calc.py": None, "tests/test_sum.py": old}, "unverified")
    assert "only a review can decide" in report["message"]
    assert report["old_failures"] == ["tests/test_sum.py::test_old"]


def test_a_check_that_stops_before_its_tests_is_not_called_no_worse(calc):
    calc.commit({"sizeup.toml": 'checks = ["echo error; false && pytest"]\n'})
    report = check(calc, {"calc.py": CALC.replace("+", "-")}, "unverified")
    assert "no worse" not in report["message"]


def test_a_failure_that_does_not_repeat_is_flaky(calc):
    flip = "open(__import__('os').path.expanduser('~/flip'), 'x')"
    racy = f"def add(a, b):\n    try: {flip}\n    except OSError: return a + b\n"
    report = check(calc, {"calc.py": racy}, "unverified")
    assert [one["verdict"] for one in report["checks"]] == ["flaky"]
    assert "is flaky: it failed (tests/test_calc.py::test_add)" in report["message"]


def test_an_ignored_file_that_the_checks_need_is_brought_and_remembered(calc):
    calc.commit({"tests/conftest.py": "open('local.ini')\n"})
    report = check(calc, {**WITH_MUL, "local.ini": "a = 1\n"}, "done")
    assert "need local.ini" in report["notes"][0]
    assert check(calc, {}, "done")["notes"] == []


def test_a_sibling_folder_is_where_the_project_looks_for_it(calc):
    (calc.path.parent / "shared").mkdir()
    calc.commit({"tests/conftest.py": "import os\nos.listdir('../shared')\n"})
    assert check(calc, WITH_MUL, "done")["old_failures"] == []


def test_a_change_cannot_swap_the_checks(tmp_path):
    make = "test:\n\tgrep -q good app.conf\n"
    project = Project.create(tmp_path / "app", {"Makefile": make, "app.conf": "good\n"})
    check(project, {"Makefile": "check:\n\ttrue\n", "app.conf": "bad\n"}, "failed")


def test_a_projects_first_test_is_found(calc):
    calc.commit({"tests/test_calc.py": None, "pytest.ini": None})
    edits = {**WITH_MUL, "pytest.ini": "[pytest]\npythonpath = .\n"}
    report = check(calc, edits, "unverified")
    assert [one["verdict"] for one in report["checks"]] == ["passed"]
    assert report["review"] == ["The settings of a check were edited: pytest.ini."]


def test_a_given_check_needs_no_further_proof(calc):
    assert check(calc, {"x.py": "1\n"}, "done", "--check", "true")["evidence"] == "given"


def test_commits_are_checked_from_where_the_branch_left_its_base(calc):
    calc.git("switch", "-qc", "topic")
    calc.commit(WITH_MUL)
    assert "--base main" in calc.sizeup("check", code=2).stderr
    assert "names no commit" in calc.sizeup("check", "--base", "nope", code=2).stderr
    assert calc.json("check", "--base", "main")["files"] == sorted(WITH_MUL)


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_tests_of_a_build_see_the_source_that_it_is_built_from(tmp_path):
    scripts = {"build": "mkdir -p dist && cp src/index.js dist/", "test": "node --test test/*"}
    test = 'require("node:test")("%s", () => require("assert").ok(require("..").%s));\n'
    files = {
        "package.json": json.dumps({"main": "dist/index.js", "scripts": scripts}),
        ".gitignore": "dist\nnode_modules\n",
        "src/index.js": "exports.a = 1;\n",
        "test/a.test.js": test % ("a", "a"),
    }
    project = Project.create(tmp_path / "app", files)
    edits = {"src/index.js": "exports.a = exports.b = 1;\n", "test/b.test.js": test % ("b", "b")}
    assert check(project, edits, "done")["evidence"] == "tested"
