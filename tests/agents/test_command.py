import json

import pytest

from sizeup.config import Settings


def command(line):
    return Settings(agent_cmd=line)


def test_the_prompt_goes_in_and_stdout_is_the_answer(ask):
    prompt = "é" * 300_000
    reply = ask(prompt, command("echo thinking >&2; cat"))
    assert (reply.text, reply.failure, reply.cost_usd) == (prompt, None, None)


def test_it_runs_in_the_workspace_and_is_told_the_stage_and_schema(ask, project):
    line = 'pwd; echo "$SIZEUP_STAGE $SIZEUP_ACCESS $SIZEUP_STAGE_MODEL $X"; cat "$SIZEUP_SCHEMA"'
    options = {"schema": {"type": "object"}, "access": "read", "model": "m", "env": {"X": "1"}}
    folder, told, schema = ask("Plan", command(line), "plan", **options).text.split("\n")
    assert (folder, told) == (str(project.path), "plan read m 1")
    assert json.loads(schema) == {"type": "object"}


def test_it_inherits_no_schema_token_or_git_variable(ask, monkeypatch):
    for name in ("SIZEUP_SCHEMA", "GITHUB_TOKEN", "GIT_DIR"):
        monkeypatch.setenv(name, "leaked")
    assert "leaked" not in ask("Build", command("env")).text


@pytest.mark.parametrize("prompt", ["/clear", "--help", " !rm"])
def test_a_prompt_never_starts_like_a_command(ask, prompt):
    assert ask(prompt, command("cat")).text == f"Here is your task.\n\n{prompt}"


@pytest.mark.parametrize(
    ("line", "kind", "cause"),
    [
        ("echo 'rate limit, 401' >&2; exit 2", "error", "exit code 2: rate limit, 401"),
        ("kill -9 $$", "error", "signal 9"),
        ("no-such-agent", "error", "not found"),
        ("exit 75", "limit", "75"),
        ("exit 77", "auth", "77"),
        ("yes $(seq 500)", "error", "over 4,000,000 characters"),
        ("cat /dev/zero >&2", "error", "over 1 GB"),
    ],
)
def test_failures_come_from_how_it_ended(ask, line, kind, cause):
    failure = ask("Build", command(line)).failure
    assert failure.kind == kind and cause in failure.cause


def test_one_that_never_ends_times_out(ask):
    failure = ask("Build", command("sleep 600"), timeout=0.1).failure
    assert failure.kind == "timeout" and "call_timeout" in failure.remedy
