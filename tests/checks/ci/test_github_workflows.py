import codecs

import pytest
import yaml

from sizeup.checks.choosing import wanted_by_ci
from sizeup.checks.ci import local_versions
from tests.support.plans import WORKFLOW, checks, ci, job, plan_of, reasons, steps_of, workflow

SETUP_PYTHON = {"uses": "actions/setup-python@v5", "with": {"python-version": "${{ matrix.py }}"}}


@pytest.fixture(autouse=True)
def python_3_11(monkeypatch):
    monkeypatch.setattr(local_versions, "installed", lambda tool: (3, 11, 7) * (tool == "python"))


def matrix(*steps, runs_on="ubuntu-latest", **axes):
    return plan_of(ci(*steps, strategy={"matrix": axes}, runs_on=runs_on))


def test_steps_keep_their_order_text_folder_shell_and_variables():
    script = "cat <<EOF\nsudo is only a word here\nEOF\nmix test"
    own = job(
        "mkdir data",
        {"run": script, "working-directory": "api", "shell": "bash", "env": {"B": True}},
        {"run": "print(1)", "shell": "python"},
        env={"A": "job"},
    )
    defaults = {"run": {"working-directory": "./web/"}}
    plan = plan_of(workflow({"t": own}, env={"A": "top", "C": 3}, defaults=defaults))
    assert [(s.command, s.folder, " ".join(s.shell), s.env) for s in steps_of(plan)] == [
        ("mkdir data", "web", "bash -e {0}", {}),
        (script, "api", "bash --noprofile --norc -eo pipefail {0}", {"B": "true"}),
        ("print(1)", "web", "python {0}", {}),
    ]
    assert plan.jobs[0].env == {"A": "job", "C": "3"}
    assert plan.from_ci and not plan.not_run and WORKFLOW in plan.sources


@pytest.mark.parametrize(
    ("on", "runs"),
    [
        (["push"], True),
        ({"push": {"branches": ["**"]}}, True),
        ({"merge_group": None}, True),
        ({"push": {"branches": ["main"]}}, False),
        ({"push": {"tags": ["v*"]}}, False),
        ({"pull_request": {"types": ["closed"]}}, False),
        ({"schedule": [{"cron": "0 0 * * *"}]}, False),
        ("pull_request_target", False),
    ],
)
def test_only_workflows_that_a_change_sets_off_count(on, runs):
    other = workflow({"j": job("./other")}, on=on, file=".github/workflows/other.yml")
    assert checks(plan_of(ci("pytest") | other)) == ["pytest", *["./other"] * runs]


def test_the_main_branchs_tests_count_where_pull_requests_have_none():
    main = workflow(
        {"j": job("pytest")}, {"push": {"branches": ["main"]}}, ".github/workflows/m.yml"
    )
    assert checks(plan_of(main)) == ["pytest"]
    assert checks(plan_of(main | ci("ruff check"))) == ["ruff check", "pytest"]


def test_a_matrix_gives_the_nearest_linux_version_and_every_shard():
    plan = matrix(
        SETUP_PYTHON,
        "pytest --shard ${{ matrix.shard }} --db ${{ matrix.db }}",
        runs_on="${{ matrix.os }}",
        os=["windows-latest", "ubuntu-22.04", "ubuntu-latest"],
        py=["pypy3.11", "3.9", "3.12", "3.14"],
        shard=[1, 2],
        db=["sqlite", "memory"],
        exclude=[{"db": "memory", "shard": 2}],
    )
    assert checks(plan) == [
        "pytest --shard 1 --db sqlite",
        "pytest --shard 1 --db memory",
        "pytest --shard 2 --db sqlite",
    ]
    assert [one.versions for one in plan.jobs] == [{"python": "3.12"}] * 3
    assert len({one.name for one in plan.jobs}) == 3 and not plan.not_run


def test_included_variants_that_only_name_a_version_are_one():
    include = [
        {"py": "3.13", "tox": "py313", "name": "newest"},
        {"py": "3.11", "tox": "py311"},
        {"py": "pypy-3.11", "tox": "pypy3.11"},
        {"py": "3.13", "tox": "typing"},
    ]
    plan = matrix(SETUP_PYTHON, "tox -e ${{ matrix.tox }}", include=include)
    assert checks(plan) == ["tox -e py311", "tox -e typing"]


def test_a_version_keeps_its_trailing_zero():
    text = ci(SETUP_PYTHON, "t${{ matrix.py }}", strategy={"matrix": {"py": ["X"]}})[WORKFLOW]
    assert checks(plan_of({WORKFLOW: text.replace("X", "3.10")})) == ["t3.10"]


def test_a_check_that_ci_runs_for_one_version_only_is_not_lost():
    plan = matrix(
        SETUP_PYTHON,
        {"run": "pip install 'old<2'", "if": "matrix.py == '3.8'"},
        {"run": "mypy", "if": "matrix.py == '3.13'"},
        "pytest",
        py=["3.8", "3.11", "3.13"],
    )
    assert [step.command for step in steps_of(plan)] == ["mypy", "pytest"]
    assert list(reasons(plan)) == ["pip install 'old<2'"]


def test_other_processors_and_variants_that_may_fail_are_passed_over():
    plan = plan_of(
        ci(
            "go test -tags '${{ matrix.tags }}' # ${{ matrix.goos }}",
            continue_on_error="${{ matrix.tags == 'next' }}",
            strategy={"matrix": {"goos": ["plan9", "linux"], "tags": ["next", "now"]}},
        )
    )
    assert checks(plan) == ["go test -tags 'now' # linux"]


def test_a_matrix_that_another_job_makes_is_unsettled_only_where_it_matters():
    made = "${{ fromJSON(needs.list.outputs.all) }}"
    jobs = {
        "list": job({"id": "l", "run": "./list"}, outputs={"all": "${{ steps.l.outputs.all }}"}),
        "a": job(SETUP_PYTHON, "pytest", needs="list", strategy={"matrix": {"py": made}}),
        "b": job("./t ${{ matrix.part }}", needs="list", strategy={"matrix": {"part": made}}),
    }
    plan = plan_of(workflow(jobs))
    assert checks(plan) == ["./list", "pytest"]
    assert [one.reason for one in plan.unsettled] == ["only CI knows matrix.part"]


def test_another_jobs_output_is_not_mistaken_for_this_ones():
    jobs = {
        "a": job({"id": "v", "run": "./version"}, outputs={"v": "${{ steps.v.outputs.v }}"}),
        "b": job("./t ${{ needs.a.outputs.v }}", needs="a"),
    }
    assert [one.step for one in plan_of(workflow(jobs)).unsettled] == [
        "./t ${{ needs.a.outputs.v }}"
    ]


@pytest.mark.parametrize(
    ("condition", "runs"),
    [
        ("github.event_name == 'pull_request'", True),
        ("github.repository == 'a/b'", True),
        ("${{ !github.event.pull_request.draft && github.actor != 'dependabot[bot]' }}", True),
        ("!contains(github.event.head_commit.message, 'skip ci')", True),
        ("github.ref == 'refs/heads/main'", False),
        ("contains(github.event.pull_request.labels.*.name, 'slow')", False),
        ("github.repository == 'a/b' && runner.os == 'Windows'", False),
        ("secrets.KEY != ''", False),
        (False, False),
    ],
)
def test_a_condition_is_judged_for_an_ordinary_pull_request(condition, runs):
    jobs = {
        "a": job("pytest", {"run": "./step", "if": condition}),
        "b": job("./job", if_=condition),
    }
    plan = plan_of(workflow(jobs))
    assert checks(plan) == ["pytest", *["./step", "./job"] * runs]
    assert set(reasons(plan)) == (set() if runs else {"./step", "./job"})


def test_jobs_come_after_those_that_they_need_and_share_files_only_by_artifacts():
    download = {"uses": "actions/download-artifact@v4"}
    jobs = {"c": job(download, "./c", needs=["a"]), "b": job("./b", needs="a"), "a": job("./a")}
    assert [(one.name, one.needs) for one in plan_of(workflow(jobs)).jobs] == [
        ("ci / a", ()),
        ("ci / c", ("ci / a",)),
        ("ci / b", ()),
    ]


def test_services_come_with_their_logins_and_ports():
    db = {"image": "postgres:16", "env": {"POSTGRES_PASSWORD": "pw"}, "ports": ["5433:5432"]}
    plan = plan_of(ci("./t ${{ job.services.db.ports[5432] }}", services={"db": db}))
    [service] = plan.jobs[0].services
    assert (service.image, service.env, service.ports) == ("postgres:16", db["env"], {5432: 5433})
    assert checks(plan) == ["./t 5433"]


def test_a_reusable_workflow_of_the_projects_is_read_with_its_inputs():
    inputs = {"part": {"type": "string"}, "slow": {"type": "boolean"}, "n": {"default": 3}}
    called = workflow(
        {
            "t": job(
                "./t ${{ inputs.part }} ${{ inputs.n }}", {"run": "./slow", "if": "inputs.slow"}
            )
        },
        {"workflow_call": {"inputs": inputs}},
        ".github/workflows/part.yml",
    )
    caller = {
        "uses": "./.github/workflows/part.yml",
        "with": {"part": "${{ matrix.part }}"},
        "strategy": {"matrix": {"part": ["a", "b"]}},
    }
    assert checks(plan_of(called | workflow({"parts": caller}))) == ["./t a 3", "./t b 3"]


def test_a_project_checked_out_in_a_folder_is_still_the_top():
    checkout = {"uses": "actions/checkout@v4", "with": {"path": "src/app"}}
    plan = plan_of(ci(checkout, {"run": "pytest", "working-directory": "src/app/api"}, "./top"))
    assert checks(plan) == ["cd api && pytest"]
    assert "outside the project" in reasons(plan)["./top"]


def test_steps_that_check_another_repository_are_named():
    other = {"uses": "actions/checkout@v4", "with": {"repository": "a/b"}}
    plan = plan_of(workflow({"own": job("pytest"), "theirs": job(other, "make check")}))
    assert checks(plan) == ["pytest"]
    assert reasons(plan)["make check"] == "it checks another repository"


def test_ci_filters_say_which_changes_a_job_is_for():
    filters = "api:\n  - 'api/**'\nweb: ['web/**', '*.json']\nodd: ['!(a|b)/**']"
    step = {"uses": "dorny/paths-filter@v3", "id": "f", "with": {"filters": filters}}
    outputs = {name: f"${{{{ steps.f.outputs.{name} }}}}" for name in ("api", "web", "odd")}
    jobs = {"changes": job(step, outputs=outputs)} | {
        name: job(f"./{name}", needs="changes", if_=f"needs.changes.outputs.{name} == 'true'")
        for name in outputs
    }
    plan = plan_of(workflow(jobs, {"pull_request": {"paths-ignore": ["**.md"]}}))

    def wanted(*changed):
        return [one.steps[0].command for one in plan.jobs if wanted_by_ci(one, changed)]

    assert wanted("api/a.py") == ["./api", "./odd"]
    assert wanted("package.json", "README.md") == ["./web", "./odd"]
    assert wanted("api/README.md") == []


def test_a_filter_counts_only_if_every_event_has_it():
    on = {"pull_request": {"paths": ["a/**"]}, "push": None}
    assert wanted_by_ci(plan_of(workflow({"t": job("./t")}, on)).jobs[0], ["b"])


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: f"---\n{text}...".encode(),
    ],
)
def test_a_workflow_reads_the_same_however_it_was_saved(saved):
    text = "on: push\njobs:\n  t:\n    steps:\n    - run: |\n        a\n        b\n    - run: é\n"
    assert checks(plan_of({WORKFLOW: saved(text)})) == ["a\nb", "é"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
SELF_CALL = {"runs": {"using": "composite", "steps": [{"uses": "./act"}] * 5}}


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({WORKFLOW: "on: push\njobs: [\n"}, "not valid YAML at line 3"),
        ({WORKFLOW: "[" * 5000}, "nested too deeply"),
        ({WORKFLOW: BOMB}, "more than 200,000 values"),
        (workflow({"a": job("x", needs="b"), "b": job("y", needs="a")}), "in a circle"),
        (ci("x", strategy={"matrix": {key: list(range(30)) for key in "abcdef"}}), "too large"),
        (
            ci({"uses": "./act"}) | {"act/action.yml": yaml.safe_dump(SELF_CALL)},
            "nested too deeply",
        ),
        (ci({"run": "Invoke-Pester", "shell": "pwsh"}), "the shell pwsh"),
    ],
)
def test_what_cannot_be_read_is_unsettled_with_the_cause(files, reason):
    assert reason in plan_of(files).unsettled[0].reason
