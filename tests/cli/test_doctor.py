import json
import re
from pathlib import Path

from sizeup.cli.main import main
from tests.support.plans import ci
from tests.support.repos import Project

MAKE = {"Makefile": "test:\n\ttouch ran\n"}


def report(project, *args, code=0):
    """Each topic's findings, as one line of text."""
    topics = {}
    for one in project.json("doctor", *args, code=code):
        assert bool(one["remedy"]) == (one["state"] != "ok"), one
        line = "{state}: {detail} {remedy} ".format(**one)
        topics[one["topic"]] = topics.get(one["topic"], "") + line
    return topics


def test_a_working_set_up_is_listed_and_nothing_is_run(project, use_agent):
    model = use_agent("claude")
    settings = 'setup = "touch ran"\n[stages.plan]\nmodel = "opus"\n'
    project.commit({**MAKE, "sizeup.toml": settings})
    found = report(project)
    assert found["agents"].startswith("ok: claude 2.")
    assert "intake, outcome: claude, haiku" in found["model"]
    assert "plan: claude, opus" in found["model"]
    assert "ok: make test (from Makefile)" in found["checks"]
    assert "ok: touch ran" in found["set-up"]
    assert "17 builtin" in found["skills"]
    assert "sizeup install claude" in found["hooks"]
    project.sizeup("install", "claude")
    assert report(project)["hooks"].startswith("ok: Claude Code")
    assert "ok: claude: its own" in found["sandbox"]
    assert "set-up, checks and hooks: " in found["sandbox"]
    shown = project.sizeup("doctor").stdout
    assert "Ready" in shown
    assert re.search(r"(?m)^found +checks +make test", shown)
    assert not model.requests and not (project.path / "ran").exists()


def test_one_problem_does_not_hide_the_others(project):
    gone = {"hooks": {"Stop": [{"hooks": [{"command": "/gone/sizeup hook"}]}]}}
    project.write({"sizeup.toml": "skils = false", ".codex/hooks.json": json.dumps(gone)})
    project.write({".git/sizeup/history.db": "damaged " * 200, ".git/MERGE_HEAD": ""})
    found = report(project, code=1)
    assert "Did you mean skills?" in found["settings"]
    assert "npm install -g" in found["agents"]
    assert "git merge --abort" in found["repository"]
    assert "damaged" in found["history"]
    assert "sizeup install codex" in found["hooks"]
    assert "unverified" in found["checks"]
    assert "5 problems" in project.sizeup("doctor", code=1).stdout


def test_programs_that_are_missing_or_do_not_start_are_named(project, home, monkeypatch, tools):
    Path(home, "codex").write_text("#!/bin/sh\necho 'Cannot find module' >&2\nexit 1\n")
    Path(home, "codex").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}:{tools}")
    project.write({"sizeup.toml": 'checks = ["no-tester -q", "cd shop && ./t", "CI=1 ./t"]'})
    found = report(project, "--agent-cmd", "no-agent --yes", code=1)
    assert "does not start: Cannot find module" in found["agents"]
    assert "no-agent is not on PATH" in found["agents"]
    assert found["checks"].startswith("problem: no-tester -q: no-tester is not on PATH")
    assert found["checks"].count("problem") == 1


def test_an_unreadable_skill_is_a_note(project):
    project.write({".agents/skills/odd/SKILL.md": "text".encode("utf-16")})
    assert "odd/SKILL.md" in report(project, "--agent-cmd", "cat")["skills"]


def test_outside_a_repository_the_rest_is_still_shown(home):
    found = report(Project(home), "--agent-cmd", "cat", code=1)
    assert "git init" in found["repository"]
    assert "builtin" in found["skills"]


def test_a_python_set_up_needs_no_python_on_path(project, home, tools, monkeypatch):
    (home / "git").symlink_to(tools / "git")
    monkeypatch.setenv("PATH", str(home))
    project.commit({"requirements.txt": "requests\n", "tests/test_cart.py": ""})
    assert report(project, "--agent-cmd", "echo")["set-up"].startswith("ok: python3 -m pip")


def test_every_step_of_ci_is_accounted_for(project):
    actions = [{"uses": name} for name in ("actions/checkout@v4", "a/strange@v1")]
    project.commit(ci(*actions, "pip install .", "mkdir data\npytest", "docker build ."))
    found = report(project, "--agent-cmd", "cat")
    assert "pip install ." in found["set-up"] and "actions/checkout" in found["set-up"]
    assert "mkdir data; pytest (from .github/workflows/ci.yml: all)" in found["checks"]
    assert (
        "docker build . (from .github/workflows/ci.yml: all): it needs Docker" in found["not run"]
    )
    assert "note: a/strange@v1" in found["not run"]


def test_checks_are_listed_with_their_folder(project):
    manifest = json.dumps({"scripts": {"test": "jest", "lint": "eslint ."}})
    project.commit({"web/package.json": manifest})
    found = report(project, "--agent-cmd", "cat")["checks"]
    assert "cd web && npm test" in found
    assert "cd web && npm run lint" in found


def test_an_old_agent_and_a_missing_sandbox_get_their_remedies(project, home, tools, monkeypatch):
    (home / "git").symlink_to(tools / "git")
    (home / "claude").write_text("#!/bin/sh\necho '2.0.1 (Claude Code)'\n")
    (home / "claude").chmod(0o755)
    monkeypatch.setenv("PATH", str(home))
    found = report(project, code=1)
    assert "problem: Claude Code 2.0.1 is older" in found["agents"]
    assert "note: claude: none" in found["sandbox"]
    assert "one round at a time" in found["sandbox"]


def test_windows_is_sent_to_wsl(monkeypatch, capsys):
    monkeypatch.setattr("sys.platform", "win32")
    assert main(["doctor"]) == 2
    assert "Use WSL" in capsys.readouterr().err
