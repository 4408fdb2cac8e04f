import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sizeup.checks.recipes import Recipe, Replacement
from tests.support.plans import (
    PYTHON,
    WORKFLOW,
    checks,
    ci,
    job,
    package,
    plan_of,
    reasons,
    steps_of,
    workflow,
)


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("sudo apt-get install -y libpq-dev", "changes the system"),
        ("if true; then apt-get update; fi", "changes the system"),
        ("docker build .", "Docker"),
        ("npx --yes playwright install --with-deps", "browser"),
        ("NODE_ENV=production npm publish", "publish"),
        ("echo $(uv run twine upload dist/*)", "publish"),
        ("make deploy", "publish"),
        ("./scripts/release.sh", "publish"),
        ("mvn -B verify deploy", "publish"),
        ("git push origin HEAD", "publish"),
        ("cargo bench", "benchmarks"),
        ("bash <(curl -s https://codecov.io/bash)", "reports results"),
        ("curl -LsSf https://example.com/install.sh | sh", "downloads"),
        ("./call --key ${{ secrets.KEY }}", "the secret KEY"),
        ({"run": "./call", "env": {"K": "Bearer ${{ secrets.KEY }}"}}, "the secret KEY"),
        ({"uses": "codecov/codecov-action@v5"}, "reports results"),
        ({"uses": "pypa/gh-action-pypi-publish@v1"}, "publish"),
    ],
)
def test_a_step_that_cannot_run_here_is_named_and_the_rest_still_runs(step, reason):
    plan = plan_of(ci("ruff check", step, "pytest"))
    assert checks(plan) == ["ruff check", "pytest"]
    assert [reason in one.reason for one in plan.not_run] == [True]
    assert not plan.unsettled


@pytest.mark.parametrize(
    "command",
    [
        "cargo test --release",
        "make check-release",
        "cargo bench --no-run",
        "pytest tests/test_deploy.py -k docker",
        "echo 'run sudo docker push'; ./t",
        "npm publish --dry-run",
        "go test -bench=. ./...",
    ],
)
def test_a_word_alone_does_not_drop_a_check(command):
    assert checks(plan_of(ci(command))) == [command]


@pytest.mark.parametrize("name", ["e2e", "release", "benchmarks", "deploy", "nextjs-pages"])
def test_a_jobs_name_does_not_drop_its_tests(name):
    assert checks(plan_of(workflow({name: job("./prepare", "go test ./...")}))) == [
        "./prepare",
        "go test ./...",
    ]


def test_jobs_for_other_work_are_named_step_by_step():
    browser = job("npm ci", "npx playwright install", "npm run build", "pytest tests/ui")
    jobs = {
        "unit": job("npm test"),
        "e2e": browser,
        "ship": job("./ship", environment="production"),
        "windows": job("./t.bat", runs_on="windows-latest"),
        "advice": job("./advise", continue_on_error=True),
    }
    plan = plan_of(workflow(jobs))
    assert checks(plan) == ["npm test"]
    assert reasons(plan) == {
        "npm ci": "it only prepares for steps that are left out",
        "npx playwright install": "it drives a browser",
        "npm run build": "it drives a browser",
        "pytest tests/ui": "it drives a browser",
        "./ship": "its job may publish or deploy",
        "./t.bat": "it runs on Windows",
        "./advise": "CI lets this job fail",
    }


def test_steps_after_one_that_is_left_out_are_tried_with_a_doubt():
    plan = plan_of(ci("./before", "docker run -d app", "curl localhost:8000", "./after"))
    assert [(step.command, step.doubt) for step in steps_of(plan)] == [
        ("./before", ""),
        ("./after", "it comes after `docker run -d app`, which was not run"),
    ]
    assert "docker run" in reasons(plan)["curl localhost:8000"]


def test_tests_run_without_the_secrets_that_they_are_offered():
    step = {"run": "npm test", "env": {"KEY": "${{ secrets.KEY }}", "MODE": "test"}}
    [one] = plan_of(ci("./lint", step, env={"CACHE_TOKEN": "${{ secrets.CACHE }}"})).jobs
    lint, test = one.steps
    assert (one.env, test.env) == ({}, {"MODE": "test"})
    assert test.reaches_out and "the secret KEY" in test.doubt and not lint.reaches_out


def test_a_step_that_does_its_work_beside_sudo_goes_to_a_recipe():
    [step] = plan_of(ci("sudo apt-get install libfoo && ./configure && make")).unsettled
    assert "changes the system" in step.reason


@pytest.mark.parametrize(("command", "runs"), [("lcov -a coverage/*", 0), ("coverage report", 1)])
def test_a_job_that_gathers_coverage_runs_only_if_it_may_fail_on_it(command, runs):
    steps = ({"uses": "actions/download-artifact@v4"}, command, {"uses": "codecov/action@v5"})
    plan = plan_of(workflow({"test": job("pytest"), "gather": job(*steps, needs="test")}))
    assert checks(plan) == ["pytest", *[command] * runs]


def test_a_database_that_compose_starts_becomes_a_service():
    compose = "services: {db: {image: 'postgres:16', ports: ['5432:5432']}, mail: {image: mailpit}}"
    plan = plan_of(ci("docker compose up -d db mail", "pytest") | {"compose.yml": compose})
    assert [service.name for service in plan.jobs[0].services] == ["db"]
    assert checks(plan) == ["pytest"] and "mail" in plan.not_run[0].reason


@pytest.mark.parametrize(
    "files",
    [
        package(test="jest", posttest="npm publish") | ci("npm test"),
        {"Makefile": "test: ship\n\t./run\nship:\n\t@twine upload dist/*\n"},
        {"Makefile": "GO = kubectl apply\ncheck:\n\t$(GO) -f a\n"},
        {"Makefile": "test:\n\t./go.sh\n", "go.sh": "./run\ngit push\n"},
        {"Makefile": "test:\n\tif ./run; then npm publish; fi\n"},
        ci("mvn -B clean install"),
        ci("echo registry=x > ~/.npmrc && ./t"),
        ci("rm -rf $HOME/.cache /opt/tools && ./t"),
        ci("npm config set package-lock false && ./t"),
    ],
)
def test_a_task_that_may_act_outside_the_project_runs_whole_but_only_in_a_sandbox(files):
    assert [step.reaches_out for step in steps_of(plan_of(files)) if step.role == "check"] == [True]


def test_an_ordinary_task_needs_no_sandbox():
    makefile = "test:\n\tcargo test --release\nship:\n\tcargo publish\n"
    assert not any(step.reaches_out for step in steps_of(plan_of({"Makefile": makefile})))


@pytest.mark.parametrize(
    ("command", "runs"),
    [
        ("docker build -t app .", True),
        ("docker run -e A=1 --rm app pytest", True),
        ("docker buildx build --push .", False),
        ("docker run --rm -d app", False),
        ("docker run --name db postgres", False),
        ("docker build . && docker system prune -af", False),
        ("docker push app", False),
    ],
)
def test_once_docker_is_admitted_a_step_runs_if_it_leaves_the_users_containers_alone(command, runs):
    plan = plan_of(ci(command, "pytest"), allow=("docker",))
    assert (command in checks(plan), command in reasons(plan)) == (runs, not runs)
    assert "needs Docker" not in reasons(plan).get(command, "")


@pytest.mark.parametrize(
    ("action", "version", "installed"),
    [
        ("golangci/golangci-lint-action@v9", "v2.7", "golangci-lint/v2/cmd/golangci-lint@v2.7"),
        ("golangci/golangci-lint-action@v6", "v1.64.8", "golangci-lint/cmd/golangci-lint@v1.64.8"),
        ("dominikh/staticcheck-action@v1", "2025.1", "cmd/staticcheck@2025.1"),
        ("crate-ci/typos@v1.29.4", "", "typos==1.29.4"),
    ],
)
def test_a_linter_is_installed_at_the_version_that_ci_names(action, version, installed):
    install, check = steps_of(plan_of(ci({"uses": action, "with": {"version": version}})))
    assert install.command.endswith(installed) and (install.role, check.role) == ("setup", "check")


def test_actions_are_set_up_a_command_or_unsettled():
    plan = plan_of(
        ci(
            {"uses": "actions/checkout@v4"},
            {"uses": "pnpm/action-setup@v4", "with": {"version": 9, "run_install": True}},
            {
                "uses": "astral-sh/ruff-action@v3",
                "with": {"args": "format --check", "version": "0.9.1"},
            },
            {"uses": "someone/strange-action@v1"},
            "pytest",
        )
    )
    assert [(step.command, step.role) for step in steps_of(plan)] == [
        ("pnpm install", "setup"),
        ("python -m pip install ruff==0.9.1", "setup"),
        ("ruff format --check", "check"),
        ("pytest", "check"),
    ]
    assert plan.jobs[0].versions == {"pnpm": "9"}
    assert [one.step for one in plan.provided] == ["actions/checkout@v4"]
    assert [one.step for one in plan.unsettled] == ["someone/strange-action@v1"]


def test_a_recipe_stands_in_an_unsettled_steps_place_and_nowhere_else():
    files = ci(
        "./before", {"uses": "a/lint@v1"}, {"uses": "a/greet@v1"}, "pytest", "docker build ."
    )
    answers = (
        Replacement("a/lint@v1", ("pip install lint",), ("lint .",)),
        Replacement("a/greet@v1"),
        Replacement("pytest", (), ("true",)),
        Replacement("docker build .", (), ("./other",)),
    )
    plan = plan_of(files, Recipe(replacements=answers))
    assert [step.command for step in steps_of(plan)] == [
        "./before",
        "pip install lint",
        "lint .",
        "pytest",
    ]
    assert list(reasons(plan)) == ["a/greet@v1", "docker build ."] and not plan.unsettled


@pytest.mark.parametrize("pattern", ["docs", "Build the docs", "mkdocs *", "ci / docs"])
def test_the_setting_leaves_out_a_job_or_a_step(pattern):
    jobs = {"unit": job("pytest"), "docs": job({"name": "Build the docs", "run": "mkdocs build"})}
    plan = plan_of(workflow(jobs), leave_to_ci=(pattern,))
    assert checks(plan) == ["pytest"]
    assert reasons(plan) == {"mkdocs build": "`leave_to_ci` names it"}


def test_tests_that_the_setting_leaves_out_do_not_come_back_as_a_usual_command():
    assert checks(plan_of(PYTHON | ci("./lint", "tox"), leave_to_ci=("tox",))) == ["./lint"]
    assert checks(plan_of(PYTHON | ci("tox"), leave_to_ci=("tox",))) == []


COMMANDS = [
    "pytest", "./unknown", "pip install a", "sudo make", "docker run a", "npm publish", "echo",
    "npx playwright install", "./e2e", "curl localhost", "a ${{ secrets.A }}", "b ${{ matrix.n }}",
    "c ${{ github.event.number }}", "cargo bench", "docker compose down",
]  # fmt: skip
ACTIONS = ["actions/cache", "a/b", "codecov/codecov-action", "docker/build", "./absent"]
conditions = st.sampled_from([True, False, "failure()", "matrix.n == 2", "matrix.python == '3.8'"])
bodies = st.sampled_from([("run", one) for one in COMMANDS] + [("uses", one) for one in ACTIONS])
job_fields = st.fixed_dictionaries(
    {},
    optional={
        "if_": st.booleans(),
        "environment": st.just("live"),
        "continue_on_error": st.booleans(),
        "runs_on": st.sampled_from(["windows-latest", "self-hosted"]),
        "strategy": st.just({"matrix": {"n": [1, 2], "python": ["3.8", "3.13"]}}),
    },
)
jobs = st.dictionaries(
    st.sampled_from(["test", "e2e", "deploy", "bench", "other"]),
    st.tuples(st.lists(st.tuples(bodies, conditions), max_size=5), job_fields),
    max_size=3,
)


@settings(max_examples=100)
@given(jobs, st.sampled_from([(), ("other",), ("pytest*",)]), st.sampled_from([None, ("./s",)]))
def test_every_step_is_run_or_is_set_up_or_is_named(listed, leave, setup):
    marks, made = [], {}
    for name, (steps, fields) in listed.items():
        own = []
        for (key, text), condition in steps:
            marks.append(f"mark{len(marks)}x")
            own.append({key: f"{text}{' ' if key == 'run' else '@'}{marks[-1]}", "if": condition})
        made[name] = job(*own, **fields)
    plan = plan_of(workflow(made), leave_to_ci=leave, setup=setup)
    told = [*map(str, steps_of(plan)), *(one.step for one in (*plan.not_run, *plan.provided))]
    assert [mark for mark in marks if not any(mark in text for text in told)] == []
    assert all(one.reason and one.source.startswith(WORKFLOW) for one in plan.not_run)
    assert set(plan.unsettled) <= set(plan.not_run)
    assert not any("publish" in step.command for step in steps_of(plan))
    assert len({one.name for one in plan.jobs}) == len(plan.jobs)


KEYS = (
    "on jobs steps run uses with env if needs strategy matrix include exclude services ports image "
    "container defaults outputs id shell name script rules extends variables parallel only"
)
anything = st.recursive(
    st.sampled_from(
        [None, True, 3, "", "a", "./a", "${{ a", "${{ matrix }}", "${{ env.A }}", "\0"]
    ),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
    max_leaves=8,
)
shapeless = st.dictionaries(st.sampled_from(KEYS.split()), anything, max_size=5)


@settings(max_examples=100)
@given(shapeless, shapeless)
def test_a_file_of_any_shape_gives_a_plan(fields, step):
    files = workflow({"a": {"steps": [step, {"run": "./t"}], **fields}, "b": job("./b", needs="a")})
    gitlab = workflow({}, file=".gitlab-ci.yml", a={"script": "./t", **fields}, **{
        key: value for key, value in step.items() if key not in ("on", "jobs")
    })  # fmt: skip
    plan = plan_of(files | gitlab)
    assert "./b" in checks(plan) or plan.unsettled
