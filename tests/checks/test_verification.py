"""Rounds of checks as a run drives them: with an agent to repair, and formatters that may write."""

import os
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from sizeup.checks import experiments, job_choice, preparing, verification
from sizeup.checks.job_runner import JobRunner
from sizeup.checks.second_workspace import SecondWorkspace
from sizeup.checks.steps import CiStep, Job
from sizeup.checks.verification import Memory
from sizeup.config import Settings
from sizeup.pipeline.checkout_check import copy_of_checkout
from sizeup.request import Request
from tests.support.plans import ci

CART = {"shop/cart.py": "def total_price(prices):\n    return sum(prices)\n"}
TEST = "from shop.cart import total_price\n\n\ndef test_%s():\n    assert total_price(%s) == %d\n"


def workflow(**jobs):
    lines = ["on: pull_request", "jobs:"]
    for name, steps in jobs.items():
        lines += [f"  {name}:", "    runs-on: ubuntu-latest", "    steps:"]
        lines += [f"      - run: |\n          {step}" for step in steps]
    return {".github/workflows/ci.yml": "\n".join([*lines, ""])}


@contextmanager
def workspace_of(project, edits, settings=None, **fields):
    with (
        copy_of_checkout(project.repo, settings or Settings(), "test") as (start, context),
        context.scratch("work", start.base) as workspace,
    ):
        type(project)(workspace.path).write(edits)
        yield replace(context, may_format=True, **fields), workspace


def verify(project, edits, settings=None, **fields):
    with workspace_of(project, edits, settings, **fields) as (context, workspace):
        checked = verification.run_checks(context, workspace, Memory())
        assert workspace.changes(checked.work) == []
        return checked


def verdicts(checked):
    return {one.command: one.verdict for one in checked.verdicts}


def put_on_path(programs, folder, monkeypatch):
    folder.mkdir()
    for name, text in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=":")


def committed(project, checked):
    return project.git("diff", "--name-only", "HEAD", checked.work).split()


def test_steps_run_in_order_with_what_earlier_ones_made_and_exported(project):
    steps = ["mkdir data", "echo MODE=ci >> $GITHUB_ENV", 'test -d data -a "$MODE$CI" = citrue']
    project.commit(workflow(one=steps, two=["test ! -e data"]))
    checked = verify(project, CART, wants_proof=False)
    assert list(verdicts(checked).values()) == ["passed"] * 4


def test_the_reason_for_a_missing_program_names_no_temporary_file(project):
    project.commit(workflow(all=["no-such-linter", "pytest"]))
    [reason] = [one.reason for one in verify(project, CART).not_run]
    assert "no-such-linter: command not found" in reason and "/" not in reason


@pytest.mark.parametrize(
    ("own_version", "can_build", "used"),
    [("2.12.2", True, "built"), ("2.7.1", True, "own"), ("2.12.2", False, "own")],
)
def test_a_linter_runs_at_the_version_that_ci_names_if_that_can_be_had(
    project, tmp_path, monkeypatch, own_version, can_build, used
):
    build = 'mkdir -p $GOBIN; cd $GOBIN; echo "echo built" > golangci-lint; chmod +x *'
    programs = {
        "go": f'[ "$1" = install ] || exit 0; {build if can_build else "exit 1"}',
        "golangci-lint": f'[ "$1" = run ] && echo own || echo has version {own_version}',
    }
    put_on_path(programs, tmp_path / "bin", monkeypatch)
    project.commit(ci({"uses": "golangci/golangci-lint-action@v9", "with": {"version": "v2.7"}}))
    checked = verify(project, CART)
    assert [one.output for one in checked.verdicts if one.verdict == "passed"] == [used]
    assert ["own is used" in one.reason for one in checked.not_run] == [True] * (not can_build)


@pytest.mark.parametrize(
    "error",
    [
        "Failed to open TCP connection (getaddrinfo: Name or service not known)",
        "dial tcp 127.0.0.1:443: i/o timeout",
        "error NU1301: Unable to load the service index for source",
    ],
)
def test_an_install_that_cannot_reach_its_index_is_named_and_the_checks_go_on(
    project, tmp_path, monkeypatch, error
):
    put_on_path({"gem": f"echo '{error}'; exit 2"}, tmp_path / "bin", monkeypatch)
    project.commit(workflow(all=["gem install test-unit", "test -d shop"]))
    checked = verify(project, CART, wants_proof=False)
    assert verdicts(checked) == {"gem install test-unit": "ran nothing", "test -d shop": "passed"}
    assert "out of reach" in checked.not_run[0].reason


def test_no_step_runs_after_one_that_the_change_broke(project):
    project.commit(workflow(one=["grep -q 1: shop/cart.py", "ls"], two=["ls shop"]))
    checked = verify(project, CART)
    assert verdicts(checked) == {"grep -q 1: shop/cart.py": "failed"}
    assert checked.proof.evidence is None


def test_what_a_generator_writes_for_the_change_is_committed_and_no_more(project):
    steps = ["wc -c shop/cart.py > size.txt", "git diff --exit-code", "date +%N > stamp.txt"]
    project.commit(workflow(ci=steps) | {"size.txt": "52 shop/cart.py\n", "stamp.txt": "0\n"})
    checked = verify(project, CART, wants_proof=False)
    assert not checked.failed and committed(project, checked) == ["shop/cart.py", "size.txt"]
    assert any("rewrites stamp.txt" in note for note in checked.notes)


def test_expected_output_that_a_test_records_again_is_not_committed(project):
    steps = ["wc -c shop/cart.py > tests/expected.txt", "git diff --exit-code"]
    project.commit(workflow(ci=steps) | {"tests/expected.txt": "52 shop/cart.py\n"})
    checked = verify(project, CART, wants_proof=False)
    assert [one.command for one in checked.failed] == ["git diff --exit-code"]
    assert committed(project, checked) == ["shop/cart.py"]


def test_settings_that_ci_copies_over_a_file_do_not_undo_an_edit_to_it(project):
    project.commit(workflow(ci=["echo 'CI = 1' > shop/cart.py"]))
    checked = verify(project, CART, wants_proof=False)
    assert project.git("show", f"{checked.work}:shop/cart.py") == CART["shop/cart.py"].strip()


def test_a_file_that_every_run_changes_again_stays_out_of_the_commit(project):
    project.commit(workflow(ci=["test ! -e new.py || echo junk >> log.csv"]) | {"log.csv": ""})
    checked = verify(project, {"new.py": "x = 1\n"}, wants_proof=False)
    assert committed(project, checked) == ["new.py"]
    assert not any("regenerated" in note for note in checked.notes)


def test_an_old_failure_does_not_excuse_the_tests_that_it_keeps_from_running(project):
    old = TEST % ("old", [1], 9) + TEST % ("fine", [], 0)
    project.commit({"test_old.py": old, "test_more.py": TEST % ("more", [1], 1)})
    command = "python -m pytest -v test_old.py && python -m pytest -v test_more.py"
    edit = {"shop/cart.py": "def total_price(prices):\n    return 0\n"}
    checked = verify(project, edit, Settings(checks=(command,), setup=()))
    assert "test_more.py` may not have run" in checked.proof.unverified[0]


@pytest.mark.parametrize(
    ("command", "tasks"),
    [
        ("make check", "check: unit api\nunit:\n\tFIRST\napi:\n\tSECOND\n"),
        ("make unit api", "unit:\n\tFIRST\napi:\n\tSECOND\n"),
        ("make api", "unit:\n\tFIRST\napi: unit test_more.py\n\tSECOND\n"),
    ],
)
def test_an_old_failure_does_not_excuse_the_tasks_after_it(project, command, tasks):
    old = TEST % ("old", [1], 9) + TEST % ("fine", [], 0)
    tasks = tasks.replace("FIRST", "python -m pytest -v test_old.py")
    tasks = tasks.replace("SECOND", "python -m pytest -v test_more.py")
    project.commit({"test_old.py": old, "test_more.py": TEST % ("more", [1], 1), "Makefile": tasks})
    edit = {"shop/cart.py": "def total_price(prices):\n    return 0\n"}
    checked = verify(project, edit, Settings(checks=(command,), setup=()))
    assert "test_more.py` may not have run" in checked.proof.unverified[0]


def test_beside_an_old_failure_a_renamed_test_goes_to_the_review(project):
    old = TEST % ("old", [1], 9)
    project.commit({"test_old.py": old, "test_cart.py": TEST % ("empty", [], 0)})
    edits = CART | {"test_cart.py": TEST % ("one", [1], 1)}
    checked = verify(project, edits, Settings(checks=("python -m pytest",), setup=()))
    assert checked.old_failures == ("test_old.py::test_old",)
    assert checked.proof.unverified == ()
    assert checked.proof.review == ("Existing tests were edited in test_cart.py.",)


def test_what_covers_a_file_is_found_during_the_round_and_not_again(project, shared):
    # On the change, the step waits until it has been tried on a spoiled file.
    command = (
        f"if ! python -m py_compile shop/cart.py; then echo >> {shared}/tries; exit 1; fi\n"
        f"grep -q 1: shop/cart.py || until [ -e {shared}/tries ]; do sleep 0.1; done"
    )
    settings = Settings(checks=(command,), setup=(), allow=(f"write:{shared}",), check_timeout=60)
    with workspace_of(project, CART, settings) as (context, workspace):
        if not workspace.confined:
            pytest.skip("there is no sandbox")
        with SecondWorkspace(context, workspace) as second:
            second.base(*job_choice.for_files(context, workspace, None).jobs)
            checked = verification.run_checks(context, workspace, Memory(), second)
    assert not (checked.failed or checked.proof.unverified)
    assert (shared / "tries").read_text() == "\n"


def test_a_lint_finding_that_goes_away_is_no_proof_of_another_request(project):
    project.commit({"shop/cart.py": "import os\n"})
    settings = Settings(checks=("ruff check --select F401 shop/cart.py",), setup=())
    checked = verify(project, CART, settings, request=Request("Accept None as a price"))
    assert not checked.failed and checked.proof.fail_without == ()


def test_a_file_that_is_opened_between_two_steps_counts_as_read(project, monkeypatch):
    project.commit(workflow(ci=["true", "ls"]))
    read = JobRunner._read

    def read_while_a_server_starts(runner, *arguments):
        Path(runner.workspace.path, "shop/cart.py").read_text()
        return read(runner, *arguments)

    monkeypatch.setattr(JobRunner, "_read", read_while_a_server_starts)
    verify(project, CART, wants_proof=False)
    project.commit(CART)
    assert verify(project, {"shop/cart.py": "x = 1\n"}, wants_proof=False).not_run == ()


def test_a_needed_job_runs_once_with_its_own_variables_whatever_is_filtered_out():
    def job(name, **fields):
        return Job(name=name, steps=(CiStep(command=name, source=name),), **fields)

    jobs = job_choice._with_needed_steps(
        [
            job("build", env={"MODE": "release"}),
            job("pack", needs=("build",), condition="changed('web/**')"),
            job("try", needs=("build", "pack"), condition="changed('web/**')"),
        ]
    )
    assert jobs[0].name == "build"
    steps = [(step.command, step.env) for step in jobs[-1].steps]
    assert steps == [("build", {"MODE": "release"}), ("pack", {}), ("try", {})]


def test_a_new_test_that_skips_itself_has_not_passed(project):
    skips = "import pytest\n\n\ndef test_later():\n    pytest.skip('no server')\n"
    settings = Settings(checks=("python -m pytest",), setup=())
    proof = verify(project, {"test_new.py": skips}, settings).proof
    assert proof.new_tests == () and "No check ran test_later" in proof.unverified[0]


def test_an_edit_cannot_let_a_step_fail(project):
    ci = workflow(ci=["grep -q 1: shop/cart.py"])
    project.commit(ci)
    tolerant = {path: text + "        continue-on-error: true\n" for path, text in ci.items()}
    assert verify(project, CART | tolerant, wants_proof=False).failed


def test_a_formatter_mends_the_changed_files_alone(project):
    project.commit({"shop/ugly.py": "y=2\n"})
    settings = Settings(checks=("ruff format --check .",), setup=())
    checked = verify(project, {"shop/cart.py": "x=1\n"}, settings, wants_proof=False)
    assert not checked.failed and committed(project, checked) == ["shop/cart.py"]
    assert project.git("show", f"{checked.work}:shop/cart.py") == "x = 1"


def test_a_job_is_skipped_only_if_it_was_seen_not_to_read_the_change(project):
    jobs = workflow(cart=["python -c 'import shop.cart'"], login=["python -c 'import shop.login'"])
    project.commit(jobs)
    assert len(verify(project, CART, wants_proof=False).verdicts) == 2
    project.commit(CART)  # The result of that round is now the result of the base.
    edit = {"shop/cart.py": CART["shop/cart.py"] + "X = 1\n"}
    checked = verify(project, edit, wants_proof=False)
    assert list(verdicts(checked)) == ["python -c 'import shop.cart'"]
    assert [one.step for one in checked.not_run] == ["python -c 'import shop.login'"]
    assert len(verify(project, edit | {"shop/new.py": ""}, wants_proof=False).verdicts) == 2


def test_a_warm_cache_hides_no_read(project):
    cached = "test ~/copy -nt shop/cart.py || cp shop/cart.py ~/copy; ! grep bad ~/copy"
    project.commit(workflow(ci=[cached]))
    for text in ("# One.\n", "# Two.\n"):
        verify(project, {"README.md": text, text[2:5]: ""}, wants_proof=False)
        project.commit({"README.md": text, text[2:5]: ""})
    assert verify(project, {"shop/cart.py": "bad = 1\n"}).failed


def test_the_base_runs_while_the_agent_works_and_its_failures_are_told(project, monkeypatch):
    monkeypatch.setattr(preparing, "BASE_DELAY_SECONDS", 0)
    project.commit({"test_old.py": TEST % ("old", [1], 9)})
    settings = Settings(checks=("python -m pytest",), setup=())
    with workspace_of(project, {}, settings) as (context, workspace):
        if not workspace.confined:
            pytest.skip("there is no sandbox")
        with SecondWorkspace(context, workspace) as second:
            first = preparing.start_base(context, workspace, Memory(), second, [])
            for _ in range(600):
                if "test_old" in type(project)("/").read(first.failures_file):
                    break
                time.sleep(0.1)
            later = preparing.start_base(context, workspace, Memory(), second, [])
    assert first.old_failures == () and later.failures_file is None
    assert later.old_failures == ("`python -m pytest`\ntest_old.py::test_old",)


def test_the_file_of_old_failures_has_findings_and_says_when_it_is_whole(project, monkeypatch):
    monkeypatch.setattr(preparing, "BASE_DELAY_SECONDS", 0.5)
    lint = "echo 'shop/cart.py:3: error: unused import'; exit 1"
    with workspace_of(project, {}, Settings(checks=(lint,), setup=())) as (context, workspace):
        if not workspace.confined:
            pytest.skip("there is no sandbox")
        with SecondWorkspace(context, workspace) as second:
            path = preparing.start_base(context, workspace, Memory(), second, []).failures_file
            early = late = type(project)("/").read(path)
            for _ in range(600):
                if (late := type(project)("/").read(path)) != early:
                    break
                time.sleep(0.1)
    assert early.startswith("No result yet")
    assert late.splitlines()[1:] == ["shop/cart.py:3: error: unused import"]


def test_the_agent_is_told_a_check_that_names_one_of_cis_variables(project):
    command = "python -m pytest --junitxml=$RUNNER_TEMP/report.xml"
    project.commit(workflow(ci=[command]))
    with (
        workspace_of(project, {}) as (context, workspace),
        SecondWorkspace(context, workspace) as second,
    ):
        second.works_ahead = False
        told = preparing.start_base(context, workspace, Memory(), second, [])
    assert command in told.commands


def test_a_failing_new_test_comes_back_before_the_round_is_over(project, monkeypatch):
    monkeypatch.setattr(verification, "END_EARLY_AFTER_SECONDS", 0)
    project.commit({"test_a.py": "import time\n\n\ndef test_slow():\n    time.sleep(3600)\n"})
    settings = Settings(checks=("python -m pytest",), setup=())
    edits = CART | {"test_new.py": TEST % ("new", [1], 9)}
    with workspace_of(project, edits, settings, may_repair=True) as (context, workspace):
        if not workspace.confined:
            pytest.skip("there is no sandbox")
        (failed,) = verification.run_checks(context, workspace, Memory()).failed
    assert failed.failing == ("test_new.py::test_new",)


def test_a_test_that_hangs_without_the_change_is_cut_short_and_pins_nothing(project, monkeypatch):
    monkeypatch.setattr(experiments, "LEAST_SECONDS", 2)
    project.commit({"wait.py": "import time\ntime.sleep(3600)\n"})
    edits = {"wait.py": "import time\n", "tests/run.py": "import wait\n"}
    settings = Settings(checks=("test ! -e tests/run.py || PYTHONPATH=. python tests/run.py",))
    proof = verify(project, edits, settings).proof
    assert not (proof.fail_without or proof.evidence or proof.unverified)


def test_a_recipe_is_asked_for_once_in_a_phase_of_its_own_and_tried_on_the_base(project, script):
    script.on("build", write=CART)
    script.on("review", say={"gaps": []})
    commands = ["python -c 'import shop.cart'", "python -c 'import nowhere'", "npm publish"]
    script.on("recipe", say={"checks": [{"command": one} for one in commands]})
    for _ in range(2):
        result = project.json("run", "--quick", "Fix cart.py", "--agent-cmd", script.command)
        assert (result["status"], len(result["checks"])) == ("done", 1)
    assert script.stages.count("recipe") == 1


POETRY = {
    "pyproject.toml": '[tool.poetry.group.dev.dependencies]\npytest = "*"\nabsent = "*"\n',
    "poetry.lock": '[[package]]\nname = "absent"\nversion = "1"\n',
    "test_cart.py": TEST % ("empty", [], 0),
} | workflow(ci=["echo a=1 >> $GITHUB_OUTPUT", "poetry install", "poetry run pytest"])


def test_the_agent_is_told_a_test_command_that_it_can_start(project, monkeypatch):
    monkeypatch.setattr(preparing.shutil, "which", lambda name, **_: name != "poetry" and name)
    project.commit(POETRY)
    with (
        workspace_of(project, {}) as (context, workspace),
        SecondWorkspace(context, workspace) as second,
    ):
        second.works_ahead = False
        told = preparing.start_base(context, workspace, Memory(), second, [])
    assert told.commands == ("python -m pytest -q",)


@pytest.mark.parametrize("asks_for_more", [False, True])
def test_with_no_index_the_tests_run_on_the_users_packages_if_the_change_needs_no_others(
    project, tmp_path, monkeypatch, asks_for_more
):
    (poetry := tmp_path / "bin" / "poetry").parent.mkdir()
    poetry.write_text("#!/bin/sh\necho All attempts to connect to the index failed.; exit 1\n")
    poetry.chmod(0o755)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{poetry.parent}")
    project.commit(POETRY)
    edits = CART | {"test_new.py": TEST % ("new", [1], 1)}
    if asks_for_more:
        edits["pyproject.toml"] = POETRY["pyproject.toml"] + 'another = "*"\n'
    proof = verify(project, edits).proof
    assert proof.evidence == (None if asks_for_more else "tested")


@pytest.mark.parametrize(
    ("later", "is_no_worse"), [("coverage report", True), ("coverage run -m pytest", False)]
)
def test_an_old_failure_may_cut_off_a_script_that_only_reports(project, later, is_no_worse):
    old = TEST % ("old", [1], 9) + TEST % ("fine", [], 0)
    project.commit({"test_old.py": old, "scripts/coverage": f"#!/bin/sh\nset -x\n{later}\n"})
    checks = ("python -m pytest -v test_old.py && scripts/coverage",)
    checked = verify(project, CART, Settings(checks=checks, setup=()))
    assert checked.old_failures == ("test_old.py::test_old",)
    assert (not checked.proof.unverified) == is_no_worse


READS_AND_FAILS = "cat shop/*.py > /dev/null; echo 'error: bad metadata'; exit 1"


@pytest.mark.parametrize(
    ("command", "program", "is_no_worse"),
    [
        ("twine check", READS_AND_FAILS, True),
        ("twine check", "echo 'error: bad metadata'; exit 1", False),
        ("twine check", f"grep -q 'n sum' shop/cart.py && echo error; {READS_AND_FAILS}", False),
        ("twine check && smoke", READS_AND_FAILS, False),
        ("smoke", READS_AND_FAILS, False),
    ],
)
def test_an_old_error_in_packaging_is_no_worse_once_it_has_read_the_change(
    project, tmp_path, monkeypatch, command, program, is_no_worse
):
    put_on_path({"twine": program, "smoke": program}, tmp_path / "bin", monkeypatch)
    project.commit({"shop/cart.py": "def total_price(prices):\n    return 0\n"})
    edits = CART | {"test_new.py": TEST % ("new", [1], 1)}
    checks = (command, "python -m pytest -v test_new.py")
    checked = verify(project, edits, Settings(checks=checks, setup=()))
    assert verdicts(checked)[command] == "failed before"
    assert (not checked.proof.unverified) == is_no_worse
    assert checked.proof.fail_without == ("test_new.py::test_new",)  # whatever the verdict


def test_a_new_test_that_a_class_inherits_shows_the_change(project):
    cases = "from shop.cart import total_price\n\n\nclass Cases:\n"
    method = "    def test_%s(self):\n        assert total_price(%s) == %d\n"
    heir = "from tests.cases import Cases\n\n\nclass TestCart(Cases):\n    pass\n"
    before = cases + method % ("empty", [], 0)
    project.commit({"tests/__init__.py": "", "tests/cases.py": before, "tests/test_heir.py": heir})
    edits = CART | {"tests/cases.py": before + method % ("one", [1], 1)}
    checked = verify(project, edits, Settings(checks=("python -m pytest -v",), setup=()))
    assert checked.proof.fail_without == ("tests/test_heir.py::TestCart::test_one",)


def test_a_step_that_picks_other_tests_is_not_run_again_for_the_proof(project, shared):
    project.commit({"test_other.py": TEST % ("other", [], 0)})
    other = f"echo >> {shared}/runs; python -m pytest -v -k other"
    settings = Settings(
        checks=("python -m pytest -v -k new", other), setup=(), allow=(f"write:{shared}",)
    )
    edits = CART | {"test_new.py": TEST % ("new", [1], 1)}
    with (
        workspace_of(project, edits, settings) as (context, workspace),
        SecondWorkspace(context, workspace) as second,
    ):
        second.works_ahead = False
        checked = verification.run_checks(context, workspace, Memory(), second)
    assert checked.proof.fail_without == ("test_new.py::test_new",)
    assert (shared / "runs").read_text() == "\n"


def test_a_command_that_passed_is_not_also_named_as_not_run(project):
    shared_step = "python -m py_compile shop/cart.py"
    release = workflow(release=[shared_step, "./pack"])[".github/workflows/ci.yml"]
    after_merge = release.replace("on: pull_request", "on: {push: {branches: [main]}}")
    project.commit(workflow(ci=[shared_step]) | {".github/workflows/release.yml": after_merge})
    assert [one.step for one in verify(project, CART, wants_proof=False).not_run] == ["./pack"]


def test_a_namesake_in_another_file_is_not_taken_for_a_new_test(project):
    project.commit({"test_other.py": "def test_save():\n    pass\n"})
    new = "from shop.store import save\n\n\ndef test_save():\n    assert save() == 1\n"
    edits = {"shop/store.py": "def save():\n    return 1\n", "test_store.py": new}
    checked = verify(project, edits, Settings(checks=("python -m pytest -v",), setup=()))
    assert checked.proof.fail_without == ("test_store.py::test_save",)
