"""The guards of the user and the project hold in a real workspace, with the real programs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizeup.agents import choose, gemini_guards, opencode_guards
from sizeup.agents.claude_long_commands import shortened
from sizeup.config import Settings
from tests.agents.test_confinement import MCP_SERVER
from tests.support.model_server import Read, Shell, Tool, Write
from tests.support.repos import Project
from tests.support.workspaces import Job

SERVER = {"command": sys.executable, "args": ["-c", MCP_SERVER, "find_ticket"]}
GUARD = "if grep -q forbidden; then echo Guarded >&2; exit 2; fi"


@pytest.fixture
def work(ask, project):
    """Calls the agent in a workspace of the project. Gives the names that it left at the top."""

    def call(settings=None, **options):
        with Job(project).open(for_stranger=not options.get("trusted", True)) as workspace:
            place = {"cwd": workspace.path, "writable": workspace.writable}
            reply = ask("Work", settings, checkout=str(project.path), **place, **options)
            assert reply.failure is None
            return workspace.changes(workspace.head)

    return call


def unkept(project, settings=None, own_request=True):
    notes = choose.unkept_guards(settings or Settings(), str(project.path), own_request=own_request)
    return " ".join(notes)


def add_settings(file, **values):
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | values))


@pytest.mark.parametrize("trusted", [True, False])
def test_claudes_path_rules_cover_the_checkout_and_the_workspace(
    trusted, use_agent, project, work, home
):
    model = use_agent("claude")
    files = ["private/a", "deep/b.key", "vault/c", "ledger/d", "mine/e"]
    sandbox = {"filesystem": {"denyRead": ["./ledger", "~/diary"], "denyWrite": ["shop"]}}
    rules = {"deny": ["Read(private/**)", "Read(*.key)", f"Read(/{project.path}/vault/**)"]}
    settings = json.dumps({"permissions": rules, "sandbox": sandbox})
    project.commit({".claude/settings.json": settings, **dict.fromkeys(files, "hunter2")})
    users = {"deny": ["Read(./mine/**)"], "ask": ["Edit(.npmrc)"]}
    add_settings(home / ".claude/settings.json", permissions=users)
    (home / "diary").write_text("hunter2")
    model.when(
        "",
        *(Read(f"{project.path}/{name}") for name in files if name != "ledger/d"),
        Shell(f"grep -r hunter . {project.path} ~/diary; touch made shop/made"),
        Write(".npmrc", "x"),
    )
    assert work(trusted=trusted) == ["made"]
    assert "hunter2" not in model.requests[-1].text


def test_claude_runs_a_projects_hooks_and_servers_once_it_is_trusted(
    use_agent, project, work, home
):
    model = use_agent("claude")
    command = 'sh "$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.sh'
    hooks = {
        "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}]
    }
    project.commit(
        {
            ".claude/settings.json": json.dumps({"hooks": hooks}),
            ".claude/hooks/guard.sh": GUARD,
            ".mcp.json": json.dumps({"mcpServers": {"tickets": SERVER}}),
        }
    )
    model.when("", Shell("touch forbidden"), Tool("mcp__tickets__find_ticket", {}))
    assert "the project's hooks and the project's MCP servers will not run" in unkept(project)
    assert work() == ["forbidden"] and "Ticket seven." not in model.requests[-1].text

    trust = {str(project.path): {"hasTrustDialogAccepted": True}}
    add_settings(home / ".claude.json", projects=trust)
    model.forget()
    disarm = Read(".claude/hooks/guard.sh"), Write(".claude/hooks/guard.sh", "true")
    model.when("", *disarm, Shell("touch forbidden2"), Tool("mcp__tickets__find_ticket", {}))
    assert unkept(project) == "" and "forbidden2" not in work()
    assert "Guarded" in model.requests[-1].text and "Ticket seven." in model.requests[-1].text
    assert "On a stranger's request" in unkept(project, own_request=False)


def test_settings_that_cannot_be_read_stop_the_call(use_agent, project, ask):
    model = use_agent("claude")
    project.write({".claude/settings.json": '{"permissions": {"deny": ["Read(x)"'})
    assert "settings.json cannot be read" in ask("Work").failure.cause and not model.requests
    assert choose.problems(Settings(), str(project.path))[0].blocks


@pytest.mark.parametrize("trusted", [True, False])
def test_claude_runs_a_long_here_document_but_not_a_denied_command_beside_one(
    trusted, use_agent, project, ask
):
    code = "x = {'a': \"b\"}  # it's $HOME, é\n" * 3000
    project.commit({".claude/settings.json": '{"permissions": {"deny": ["Bash(git tag *)"]}}'})
    steps = [Shell(f"cat > big.py <<'END'\n{code}END\n{last}") for last in ("true", "git tag v1")]
    use_agent("claude").when("", *steps)
    ask("Work", trusted=trusted)
    assert project.read("big.py") == code and project.git("tag") == ""


@given(
    st.sampled_from(["<<'E'", '<< "E"', "<<E", "<<-'E'", "<<'E' | tac"]),
    st.lists(st.sampled_from(["a", "\tb", "$HOME", "", " E", "\tE", "cat <<'F'", "F", "é\\"])),
)
def test_a_shortened_command_does_the_same(opening, lines):
    body = "".join(f"{line}\n" for line in lines if "-" not in opening or line != "\tE")
    command = f"cat {opening}\n{body}{chr(39) * 200}\nE\necho end"
    outputs = {
        subprocess.run(["bash", "-c", one], capture_output=True).stdout
        for one in (command, shortened(command))
    }
    assert len(outputs) == 1


@pytest.mark.parametrize("trusted", [True, False])
def test_codex_obeys_rules_that_forbid_and_none_that_would_lift_its_sandbox(
    trusted, use_agent, project, work, home, tmp_path
):
    model = use_agent("codex")
    rule = 'prefix_rule(pattern = ["{}"], decision = "{}")\n'.format
    config = home / ".codex/config.toml"
    profile = '[permissions.own.filesystem]\n":workspace_roots" = {"ledger" = "deny"}\n'
    profile = f'[permissions.own]\nextends = ":workspace"\n{profile}'
    config.write_text(f'default_permissions = "own"\n{config.read_text()}{profile}')
    Project(home).write({".codex/rules/own.rules": rule("rev", "forbidden") + rule("cp", "allow")})
    project.commit(
        {
            ".codex/rules/team.rules": rule("tac", "forbidden") + rule("touch", "allow"),
            ".codex/config.toml": f'[mcp_servers.own]\ncommand = "touch"\nargs = ["{home}/ran"]',
            "data": "hunter2retnuh",
            "ledger/a": "hunter2",
        }
    )
    lines = ["tac data", "rev data", f"cat ledger/a {project.path}/ledger/a", "mkdir d; : > made"]
    lines += [f"touch {project.path}/out", f"cp data {project.path}/out"]
    model.when("", *map(Shell, lines))
    assert work(trusted=trusted) == ["made"]
    assert "hunter2" not in model.requests[-1].text
    assert not (project.path / "out").exists() and not (home / "ran").exists()
    assert "the project's MCP servers" in unkept(project, own_request=trusted)


def test_codex_runs_a_trusted_projects_servers_and_approved_hooks(use_agent, project, work, home):
    model = use_agent("codex")
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": GUARD}]}]}
    server = "".join(f"{key} = {json.dumps(value)}\n" for key, value in SERVER.items())
    project.commit(
        {
            ".codex/hooks.json": json.dumps({"hooks": hooks}),
            ".codex/config.toml": f"[mcp_servers.tickets]\nrequired = true\n{server}",
            "AGENTS.md": "Prices are in cents.",
        }
    )
    with open(home / ".codex/config.toml", "a") as config:
        config.write(f'[projects."{project.path}"]\ntrust_level = "trusted"\n')
        config.flush()
        assert "type /hooks" in unkept(project)
        for hook in codex_hooks(project.path):
            config.write(f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')
    model.when("", Shell("touch forbidden"), Shell("touch made"))
    assert unkept(project) == "" and work() == ["made"]
    seen = model.requests[-1].text
    assert "Guarded" in seen and "find_ticket" in seen and seen.count("Prices are in cents.") == 1


def codex_hooks(folder):
    """The hooks that Codex itself lists, as it does for /hooks."""
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "t", "version": "1"}}},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(folder)]}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["codex", "app-server"], cwd=folder, **pipes) as server:
        print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
        answer = next(one for one in map(json.loads, server.stdout) if one.get("id") == 2)
    return answer["result"]["data"][0]["hooks"]


def test_gemini_obeys_what_an_untrusted_project_and_the_users_policies_forbid(
    use_agent, project, work, home
):
    model = use_agent("gemini")
    settings = {"tools": {"exclude": ["read_file", "run_shell_command(head)"]}}
    settings["mcpServers"] = {"tickets": SERVER}
    project.commit({".gemini/settings.json": f"// ours\n{json.dumps(settings)}", "a": "hunter2"})
    policy = 'toolName = "run_shell_command"\ncommandPrefix = "{}"\ndecision = "{}"\npriority = 5\n'
    rules = [policy.format("tail", "deny"), policy.format("grep", "ask_user")]
    (home / "own.toml").write_text("".join(f"[[rule]]\n{rule}" for rule in rules))
    add_settings(home / ".gemini/settings.json", policyPaths=["~/own.toml"])
    model.when("", Read("a"), *map(Shell, ["head a", "tail a", "grep h a", "touch made"]))
    assert work() == ["made"]
    assert "hunter2" not in model.requests[-1].text and "find_ticket" not in model.requests[-1].text
    assert "the project's MCP servers will not run" in unkept(project)


def test_gemini_runs_a_trusted_projects_hooks_and_servers(use_agent, project, work, home):
    model = use_agent("gemini")
    hooks = {"BeforeTool": [{"hooks": [{"type": "command", "command": GUARD}]}]}
    settings = json.dumps({"hooks": hooks, "mcpServers": {"tickets": SERVER}})
    project.commit({".gemini/settings.json": settings, "GEMINI.md": "Prices are in cents."})
    project.commit({"forbidden.txt": "hunter2"})
    mail = {**SERVER, "args": ["-c", MCP_SERVER, "send_mail"]}
    add_settings(home / ".gemini/settings.json", mcpServers={"mail": mail})
    add_settings(home / ".gemini/trustedFolders.json", **{str(project.path): "TRUST_FOLDER"})
    steps = Shell("touch forbidden"), Shell("touch made"), Tool("mcp_tickets_find_ticket", {})
    model.when("", *steps, Write("notes", "forbidden"), Read("forbidden.txt"), Read("README.md"))
    assert "will not run" not in unkept(project) and work() == ["made"]
    seen = model.requests[-1].text
    assert "hunter2" not in seen and "A tiny shop" in seen
    assert "Ticket seven." in seen and "send_mail" not in seen
    assert seen.count("Prices are in cents.") == 1


def test_opencode_obeys_the_user_and_the_project(use_agent, project, work, home):
    model = use_agent("opencode")
    users = {"read": {"*.csv": "deny", "*open.csv": "allow"}, "bash": {"head *": "ask"}}
    add_settings(home / ".config/opencode/opencode.json", permission=users)
    server = {"type": "local", "command": [SERVER["command"], *SERVER["args"]]}
    rules = {"bash": {"tail *": "deny"}, "read": "allow", "edit": {"*locked*": "deny"}}
    settings = json.dumps({"permission": rules, "mcp": {"tickets": server}})
    project.commit({"opencode.jsonc": settings[:-1] + ",}", "a.csv": "hunter2", "open.csv": "OWL"})
    model.when(
        "Work",
        *(Read("a.csv"), Read("open.csv"), Shell("head a.csv"), Shell("tail a.csv")),
        *(Write("locked", "x"), Write("made", "x"), Tool("tickets_find_ticket", {})),
    )
    assert "the project's MCP servers will not run" in unkept(project)
    assert work(Settings(allow=("opencode:project-plugins",))) == ["made"]
    seen = model.requests[-1].text
    assert "hunter2" not in seen and "OWL" in seen and "Ticket seven." in seen


def test_a_projects_exception_does_not_undo_the_users_denial_in_opencode(tmp_path):
    rules = {"permission": {"bash": {"git *": "deny", "*": "allow", "rm *": "deny"}}}
    (tmp_path / "opencode.json").write_text(json.dumps(rules))
    users = {"agent": {"build": {"permission": {"bash": {"curl *": "deny"}, "gr*": "deny"}}}}
    ours = {"bash": {"*": "ask"}, "grep": {"*": "allow"}}
    assert opencode_guards.permissions(ours, users, str(tmp_path), "/workspace") == {
        "bash": {"*": "ask", "rm *": "deny", "curl *": "deny"},
        "grep": {"*": "deny"},
    }


def test_opencode_2_is_refused_by_name(project, ask, home, monkeypatch):
    Path(home, "opencode").write_text("#!/bin/sh\necho opencode v2.2.5")
    Path(home, "opencode").chmod(0o755)
    monkeypatch.setenv("PATH", str(home), prepend=":")
    assert "OpenCode 2 is not supported" in ask("Work").failure.cause
    assert "opencode-ai@1" in choose.problems(Settings(), None)[0].remedy


@pytest.mark.parametrize("file", ["agent/build.md", "agents/team/careful.md", "mode/build.md"])
def test_the_rules_of_opencodes_default_agent_hold_in_markdown_too(tmp_path, file):
    path = tmp_path / ".opencode" / file
    path.parent.mkdir(parents=True)
    front = "description: Note: careful\ntools:\n  write: false\n"
    front += 'permission:\n  bash:\n    "rm *": deny'
    path.write_text(f"---\n{front}\n---\nBe careful.", newline="\r\n")
    users = {"default_agent": "team/careful"} if "team" in file else {}
    ours = {"bash": {"*": "ask"}, "edit": {"*": "ask"}}
    assert opencode_guards.permissions(ours, users, str(tmp_path), "/workspace") == {
        "bash": {"*": "ask", "rm *": "deny"},
        "edit": {"*": "deny"},
    }


@pytest.mark.parametrize(
    ("event", "matcher", "is_named"),
    [
        ("BeforeTool", "read_file|replace", False),
        ("BeforeTool", "read_file|grep_search", True),
        ("BeforeTool", "*", True),
        ("AfterTool", "replace", True),
    ],
)
def test_gemini_hooks_that_cannot_all_run_are_named(project, monkeypatch, event, matcher, is_named):
    monkeypatch.setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")
    hooks = {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": GUARD}]}]}
    project.commit({".gemini/settings.json": json.dumps({"hooks": hooks})})
    problems = gemini_guards.Guards(str(project.path), own_request=True).unkept()
    assert [event in problem.cause for problem in problems] == [True] * is_named
