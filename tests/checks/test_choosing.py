import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from sizeup.checks.recipes import Recipe, Replacement, Step
from tests.support.plans import (
    PYTHON,
    checks,
    ci,
    job,
    package,
    plan_of,
    reasons,
    steps_of,
    workflow,
)

RUFF_HOOKS = "https://github.com/astral-sh/ruff-pre-commit"
PRE_COMMIT = "pre-commit run --all-files --show-diff-on-failure"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes the named programs the only ones on PATH."""

    def programs(*names):
        for name in names:
            (tmp_path / name).touch(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))

    return programs


def hooks(**fields):
    repos = [
        {"repo": RUFF_HOOKS, "rev": "v0.9.1", "hooks": [{"id": "ruff", "args": ["--fix"]}]},
        {"repo": "https://example.com/odd", "rev": "v1.0", "hooks": [{"id": "odd"}]},
    ]
    return {".pre-commit-config.yaml": yaml.safe_dump({"repos": repos, **fields})}


def usual_tests(files):
    return [check for check in checks(plan_of(files)) if "-m pytest" in check]


def test_nothing_is_invented_where_ci_speaks():
    files = PYTHON | package(build="next build", test="jest") | {"Makefile": "lint:\n\t./lint\n"}
    assert checks(plan_of(files | hooks() | ci("./ci.sh"))) == ["./ci.sh"]


@pytest.mark.parametrize(
    "files",
    [
        ci({"uses": "actions/labeler@v5"}, "echo hello"),
        {".circleci/config.yml": "version: 2"},
        workflow({"lint": job("./lint"), "main": {"uses": "a/b/.github/workflows/c.yml@v1"}}),
        ci("./lint", "docker compose run app pytest"),
    ],
)
def test_the_usual_tests_run_where_ci_hides_its_own(files, install):
    install()
    assert len(usual_tests(PYTHON | files)) == 1


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"Makefile": "test := 1\nall check: x\n\t./run\n"}, ["make check"]),
        (
            PYTHON | {"Makefile": "test: export A = b\ntest:\n\tpytest\nlint:\n"},
            ["make lint", "make test"],
        ),
        (
            PYTHON | {"justfile": "@test *more:\n  pytest\nfmt-check:\n"},
            ["just fmt-check", "just test"],
        ),
        ({"Taskfile.yml": "tasks: {test: ./t, deploy: ./d}"}, ["task test"]),
        (PYTHON | {"tox.ini": "[testenv]\n[testenv:typing]\n"}, ["tox -e typing", "tox -e py"]),
        (
            {"noxfile.py": "@nox.session\ndef tests(s): ..."},
            ["nox --no-error-on-missing-interpreters -s tests"],
        ),
        (PYTHON | {"scripts/test": "#!/usr/bin/env bash\npytest"}, ["bash scripts/test"]),
    ],
)
def test_without_ci_the_projects_own_tasks_run_whole(files, expected, install):
    install("make", "just", "task", "tox", "nox")
    assert checks(plan_of(files)) == expected


def test_usual_commands_fill_what_the_tasks_lack(install):
    install("make")
    assert usual_tests(PYTHON | {"Makefile": "lint:\n\t./lint\n"})
    plan = plan_of(PYTHON | {"justfile": "test:\n  pytest\n"})
    assert reasons(plan) == {"just test": "just is not installed"}
    assert "-m pytest" in checks(plan)[0]


def test_tox_is_installed_where_it_is_missing(install):
    install()
    plan = plan_of(PYTHON | {"tox.ini": "[testenv]\ncommands = coverage report\n"})
    assert [step.command for step in steps_of(plan)] == ["pip install tox", "tox -e py"]


def test_a_task_for_one_language_does_not_stand_for_anothers_tests(install):
    install("make")
    files = {"go.mod": "", "Makefile": "test:\n\tgo test ./...\n"} | package(test="jest")
    found = checks(plan_of(files))
    assert {"make test", "npm test"} <= set(found) and "go test ./..." not in found


def test_hooks_that_pre_commit_would_have_to_fetch_also_run_from_pypi(install):
    install()
    plan = plan_of(hooks(exclude="^vendor/"))
    config = json.loads(steps_of(plan)[-1].env["HOOKS"])
    [hook] = config["repos"][0]["hooks"]
    assert (hook["args"], hook["additional_dependencies"]) == (["--fix"], ["ruff==0.9.1"])
    assert config["exclude"] == "^vendor/"
    assert list(reasons(plan)) == [PRE_COMMIT, "the hook odd"]


def test_pre_commit_runs_only_as_written_once_it_has_its_hooks(install):
    install("pre-commit")
    store = Path(os.environ["HOME"], ".cache/pre-commit")
    store.mkdir(parents=True)
    with closing(sqlite3.connect(store / "db.db")) as db, db:
        db.execute("CREATE TABLE repos (repo, ref)")
        rows = [(RUFF_HOOKS, "v0.9.1"), ("https://example.com/odd", "v1.0")]
        db.executemany("INSERT INTO repos VALUES (?, ?)", rows)
    assert checks(plan_of(hooks())) == [PRE_COMMIT]
    with_service = plan_of(hooks(ci={"skip": ["odd"]}) | ci("pytest"))
    assert [(s.command, s.env) for s in steps_of(with_service)][1] == (PRE_COMMIT, {"SKIP": "odd"})


def test_configured_checks_are_one_job_with_cis_set_up_and_services():
    files = package() | ci("npm ci --legacy-peer-deps", "npm test", services={"db": "redis"})
    [only] = plan_of(files, checks=("./mine",)).jobs
    assert [step.command for step in only.steps] == ["npm ci --legacy-peer-deps", "./mine"]
    assert [service.image for service in only.services] == ["redis"]
    assert plan_of(files, checks=()).jobs == ()


def test_configured_set_up_takes_the_place_of_cis():
    plan = plan_of(ci("npm ci", "npm test"), setup=("make deps",))
    assert [(s.command, s.role) for s in steps_of(plan)] == [
        ("make deps", "setup"),
        ("npm test", "check"),
    ]
    assert [one.step for one in plan.provided] == ["npm ci"]


def test_jobs_that_differ_only_in_name_run_once():
    assert checks(
        plan_of(workflow({"oldest": job("cargo test"), "newest": job("cargo test")}))
    ) == ["cargo test"]


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        (("./unused-code",), ["./unused-code", "make lint", "make test"]),
        (("make test",), ["make test", "make lint"]),
    ],
)
def test_a_recipe_takes_away_no_check_that_was_run_before_it(commands, expected):
    files = {
        ".github/workflows/ci.yml": "on: pull_request\njobs: {all: {uses: team/ci/all.yml@main}}",
        "Makefile": "lint:\n\tflake8\ntest:\n\tpytest\n",
    }
    recipe = Recipe(replacements=(Replacement("team/ci/all.yml@main", commands=commands),))
    assert [str(step) for step in steps_of(plan_of(files, recipe))] == expected


@pytest.mark.parametrize(
    ("install", "first"),
    [
        ("pip install . --group dev", "python -m pip install 'pip>=25.1'"),
        ("uv pip install --group dev", "uv pip install --group dev"),
        ("pip install .", "pip install ."),
    ],
)
def test_a_job_that_needs_a_recent_pip_gets_one_first(install, first):
    assert str(steps_of(plan_of(ci(install, "pytest")))[0]) == first


def test_a_recipe_adds_only_the_checks_that_are_missing():
    recipe = Recipe((Step("pytest"), Step("./templates")), ("./prepare",))
    assert [str(s) for s in steps_of(plan_of(ci("pytest"), recipe))] == [
        "pytest",
        "./prepare",
        "./templates",
    ]
