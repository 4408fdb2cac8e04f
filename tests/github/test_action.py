"""Runs the action's own script steps, the way that a runner would."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.pipeline.samples import FIXED, NOT_BAD, WRONG
from tests.support.github_server import SLUG, TOKEN, post

TOP = Path(__file__).parents[2]
ACTION = yaml.safe_load((TOP / "action.yml").read_text())
STEPS = {step.get("id"): step for step in ACTION["runs"]["steps"] if "run" in step}
EXAMPLE = (TOP / "examples/sizeup.yml").read_text()
ASK = "Fix total_price in shop/cart.py"


class Runner:
    def __init__(self, project, folder):
        self.project, self.temp = project, folder
        self.values = {f"inputs.{name}": one["default"] for name, one in ACTION["inputs"].items()}
        self.values["inputs.token"] = TOKEN
        self.log = ""
        self.program("sizeup/venv/bin/python", f'exec {sys.executable} "$@"')

    def program(self, name, body):
        path = self.temp / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return str(path)

    def step(self, name):
        step, output = STEPS[name], self.temp / f"{name}.output"
        if "if" in step and self.values.get(step["if"].split()[-3]) != "true":
            return 0
        output.write_text("")
        env = {
            key: re.sub(r"\$\{\{ (\S+) }}", lambda found: self.values[found[1]], value)
            for key, value in step.get("env", {}).items()
        }
        env |= {
            "RUNNER_TEMP": str(self.temp),
            "GITHUB_ACTION_PATH": str(TOP),
            "GITHUB_EVENT_NAME": "issues",
            "GITHUB_EVENT_PATH": str(self.temp / "event.json"),
            "GITHUB_OUTPUT": str(output),
            "GITHUB_REPOSITORY": SLUG,
            "GITHUB_RUN_ID": "42",
            "GITHUB_PATH": str(self.temp / "path"),
        }
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=self.project.path,
            env={**os.environ, **env},
            capture_output=True,
            text=True,
        )
        self.log += done.stdout + done.stderr
        for line in output.read_text().splitlines():
            key, value = line.split("=", 1)
            self.values[f"steps.{name}.outputs.{key}"] = value
        return done.returncode

    def on(self, action, issue, label="sizeup", sender="ada"):
        event = {"action": action, "issue": issue, "sender": {"login": sender}}
        event |= {"label": {"name": label}} if action == "labeled" else {}
        (self.temp / "event.json").write_text(json.dumps(event))
        self.values.pop("steps.read.outputs.run", None)
        if code := self.step("read"):
            return code
        code = self.step("run")
        return code if code and "failure()" not in STEPS["publish"]["if"] else self.step("publish")


@pytest.fixture
def runner(project, script, hub, tmp_path, monkeypatch):
    monkeypatch.delenv("GH_TOKEN")
    monkeypatch.setenv("SIZEUP_AGENT_CMD", script.command)
    monkeypatch.setenv("SIZEUP_CHECKS", NOT_BAD)
    monkeypatch.setenv("SIZEUP_OFFLINE", "1")
    monkeypatch.setenv("SIZEUP_QUICK_MODE_DETECTION", "always_quick")
    return Runner(project, tmp_path / "runner temp")


@pytest.mark.parametrize(
    ("title", "size"),
    [("Fix the typo in README.md", "quick"), ("quick: Rewrite the whole architecture", "full")],
)
def test_a_new_issue_is_sized_and_labelled_at_no_cost(
    runner, hub, script, monkeypatch, title, size
):
    monkeypatch.delenv("SIZEUP_OFFLINE")
    issue = hub.issue(1, title, by=["NONE"])
    assert runner.on("opened", issue) == 0, runner.log
    assert issue["labels"] == [{"name": f"size: {size}"}]
    assert runner.values["steps.read.outputs.route"] == size
    assert script.calls() == []


def test_a_maintainers_label_runs_the_text_that_they_saw(runner, hub, script, project):
    late = post("ADDED LATER", "NONE", at="2026-01-02T00:00:00Z")
    title = f'{ASK} "; touch owned; $(touch owned)'
    seen = hub.issue(1, title, by=["NONE"], comments=[post("Said before"), late])
    hub.issues[SLUG, 1] = {**seen, "body": "EDITED LATER"}
    script.on("build", write=FIXED)
    assert runner.on("labeled", seen) == 0, runner.log
    [call], [pull] = script.calls(), hub.pulls
    assert runner.values["steps.publish.outputs.pull-request"] == pull["html_url"]
    assert pull["body"].startswith("Closes #1")
    assert "Said before" in call.prompt
    assert "LATER" not in call.prompt
    assert "GITHUB_OUTPUT" not in call.env
    assert TOKEN not in json.dumps(call.env) + runner.log
    assert not (project.path / "owned").exists()

    assert runner.on("labeled", seen) == 0, runner.log
    assert (len(script.calls()), len(hub.pulls)) == (1, 1)


@pytest.mark.parametrize(("label", "sender"), [("bug", "ada"), ("sizeup", "mallory")])
def test_no_other_label_or_sender_starts_a_run(runner, hub, script, label, sender):
    assert runner.on("labeled", hub.issue(1, ASK), label, sender) == 0, runner.log
    assert script.calls() == []


def test_a_checkout_that_holds_a_token_is_refused(runner, hub, script, project):
    project.git("config", f"http.{hub.site}/.extraheader", "AUTHORIZATION: basic dummy")
    assert runner.on("labeled", hub.issue(1, ASK)) == 2
    assert "persist-credentials: false" in runner.log
    assert "persist-credentials: false" in hub.comments[SLUG, 1][0]["body"]
    assert script.calls() == []


def test_a_failed_run_is_reported_on_the_issue_and_its_work_kept(runner, hub, script, project):
    script.on("build", write=WRONG)
    assert runner.on("labeled", hub.issue(1, ASK)) == 1
    assert hub.pulls == []
    assert re.search(r"(?s)still fails.*/actions/runs/42", hub.comments[SLUG, 1][0]["body"])
    project.git("apply", str(runner.temp / "sizeup/work/change.patch"))
    assert project.read("shop/cart.py") == WRONG["shop/cart.py"]


def test_an_error_in_the_run_step_is_reported_on_the_issue(runner, hub, monkeypatch):
    monkeypatch.delenv("SIZEUP_AGENT_CMD")
    monkeypatch.setenv("SIZEUP_AGENT", "nobody")
    assert runner.on("labeled", hub.issue(1, ASK)) == 1
    assert "Unknown agent" in hub.comments[SLUG, 1][0]["body"]


def test_the_description_is_written_in_the_step_without_the_token(runner, hub, script, monkeypatch):
    monkeypatch.delenv("SIZEUP_OFFLINE")
    script.on("build", write=FIXED)
    script.on("pull_request", say={"title": "Count every price", "description": "It was low."})
    assert runner.on("labeled", hub.issue(1, ASK)) == 0, runner.log
    assert hub.pulls[0]["title"] == "Count every price"
    assert runner.log.index("describe: ") < runner.log.index("opening the pull request")
    assert len(script.calls("pull_request")) == 1


def test_an_agents_words_give_the_runner_no_command(runner, hub, script):
    question = "Why?\n::add-mask::x\n##[error]y @ada"
    script.on("build", say={"status": "checkpoint", "summary": question})
    assert runner.on("labeled", hub.issue(1, ASK)) == 1
    assert "add-mask" in runner.log
    assert not re.search(r"(?m)^\s*::|##\[", runner.log)
    assert "@ada" not in hub.comments[SLUG, 1][0]["body"]


def test_sizeup_is_installed_from_the_actions_own_folder(runner):
    recorder = 'printf "%s|" "$@"; echo'
    runner.values["steps.python.outputs.python-path"] = runner.program("python", recorder)
    runner.program("sizeup/venv/bin/python", recorder)
    assert runner.step("install") == 0
    made, installed = runner.log.splitlines()
    assert made == f"-I|-m|venv|{runner.temp}/sizeup/venv|"
    assert installed.endswith(f"|--constraint|{TOP}/requirements.lock|{TOP}|")


@pytest.mark.parametrize("machine", ["github-hosted", "self-hosted"])
def test_a_sandbox_is_set_up_and_only_githubs_machines_are_loosened(runner, monkeypatch, machine):
    runner.program("bin/sudo", 'echo sudo "$@"')
    for name, answer in {"sysctl": 1, "id": 1001}.items():
        runner.program(f"bin/{name}", f"echo {answer}")
    (runner.temp / "bin/bash").symlink_to(shutil.which("bash"))
    monkeypatch.setenv("PATH", str(runner.temp / "bin"))
    monkeypatch.setenv("RUNNER_ENVIRONMENT", machine)
    runner.values["steps.read.outputs.run"] = "true"
    assert runner.step("sandbox") == 0, runner.log
    assert "apt-get install -y -qq bubblewrap socat" in runner.log
    assert ("restrict_unprivileged_userns=0" in runner.log) == (machine == "github-hosted")


def test_no_expression_enters_a_shell_line_and_the_agents_step_has_no_token():
    jobs = yaml.safe_load(EXAMPLE)["jobs"].values()
    steps = [*STEPS.values(), *(step for job in jobs for step in job["steps"])]
    assert [step for step in steps if "${{" in step.get("run", "")] == []
    assert STEPS["run"]["env"] == {"GH_TOKEN": "", "GITHUB_TOKEN": ""}
    assert [job["steps"][0]["with"]["persist-credentials"] for job in jobs] == [False, False]


def test_actionlint_passes(project):
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not installed")
    # actionlint checks the steps of workflows only, so the action's are made into one.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    project.write(
        {
            "action.yml": (TOP / "action.yml").read_text(),
            ".github/workflows/example.yml": EXAMPLE,
            ".github/workflows/local.yml": EXAMPLE.replace("OWNER/sizeup@COMMIT", "./"),
            ".github/workflows/steps.yml": yaml.safe_dump(steps),
        }
    )
    done = subprocess.run(["actionlint"], cwd=project.path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_repository_that_forbids_pull_requests_is_found_before_the_run(runner, hub, script):
    said = {"message": "GitHub Actions is not permitted to create or approve pull requests."}
    hub.fail("POST /api/v3/repos/acme/shop/pulls", 403, said)
    assert runner.on("labeled", hub.issue(1, ASK)) == 2
    assert "Allow GitHub Actions to create and approve" in hub.comments[SLUG, 1][-1]["body"]
    assert script.calls() == []


def test_a_question_is_answered_in_a_comment(runner, hub, script):
    script.on("build", say={"status": "answered", "summary": "In shop/cart.py."})
    assert runner.on("labeled", hub.issue(1, "Where is the total worked out?")) == 0, runner.log
    assert hub.comments[SLUG, 1][-1]["body"].endswith("> In shop/cart.py.")
    assert (runner.values["steps.publish.outputs.status"], hub.pulls) == ("answered", [])
