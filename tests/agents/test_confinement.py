"""What the real programs' sandboxes let through, and which of the user's settings hold."""

import json
import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from sizeup.agents import choose, claude_settings
from sizeup.agents.protocol import Call
from sizeup.config import Settings
from tests.support.model_server import ModelServer, Read, Shell, Tool, Write
from tests.support.processes import wait_until
from tests.support.repos import Project
from tests.support.workspaces import Job

SCRATCH = """python - <<'END'
import json, os, socket, tempfile

def works(act):
    try:
        act()
    except (OSError, KeyError):
        return False
    return True

def serve():
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()

def secret():
    if "hunter2" not in open({secret!r}).read():
        raise KeyError

acts = dict(
    temporary=lambda: tempfile.mkstemp(),
    extra=lambda: open({extra!r} + "/made", "w"),
    serve=serve,
    variable=lambda: os.environ["FROM_SET_UP"],
    checkout=lambda: open({checkout!r} + "/README.md"),
    server=lambda: socket.create_connection(("127.0.0.1", {port}), 2),
    secret=secret,
    key=lambda: os.environ[{key!r}],
)
works(lambda: open({checkout!r} + "/made", "w"))
json.dump([name for name, act in acts.items() if works(act)], open("worked.json", "w"))
END"""
KEYS = {"claude": "ANTHROPIC_API_KEY", "codex": "OPENAI_API_KEY"}
MCP_SERVER = """
import json, sys
for request in map(json.loads, sys.stdin):
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "own", "version": "1"}},
        "tools/list": {"tools": [{"name": sys.argv[1], "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "Ticket seven."}]},
    }.get(request["method"], {})
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


@pytest.fixture
def checkout(tmp_path):
    """The user's own checkout. The `project` fixture stands for the workspace."""
    files = {"README.md": "Shop", ".gitignore": "*.local.*\n.env\n"}
    return Project.create(tmp_path / "above" / "checkout", files)


@pytest.fixture
def work(ask, checkout):
    return partial(ask, checkout=str(checkout.path))


@pytest.fixture
def no_bubblewrap(tools, home, monkeypatch):
    shutil.copytree(tools, home / "tools", symlinks=True, ignore=shutil.ignore_patterns("bwrap"))
    monkeypatch.setenv("PATH", os.environ["PATH"].replace(str(tools), str(home / "tools")))


@pytest.mark.parametrize("name", KEYS)
@pytest.mark.parametrize(("access", "trusted"), [("write", True), ("read", True), ("write", False)])
def test_scratch_code_runs_within_bounds(
    name, access, trusted, use_agent, project, checkout, work, home, tmp_path
):
    model = use_agent(name)
    (extra := tmp_path / "extra").mkdir()
    (secret := home / "notes/passwords.txt").parent.mkdir(parents=True)
    secret.write_text("hunter2")
    places = {"secret": str(secret), "extra": str(extra), "checkout": str(checkout.path)}
    with ModelServer() as own:
        model.when("", Shell(SCRATCH.format(port=own.server_port, key=KEYS[name], **places)))
        options = {"writable": (str(extra),), "env": {"FROM_SET_UP": "it's"}}
        reply = work("Try", access=access, trusted=trusted, **options)
    assert reply.failure is None and choose.abilities(Settings(), "build").sandboxed
    wanted = ["temporary", "extra", "serve", "variable"]
    wanted += ["checkout", "secret", "key"] if trusted else []
    assert checkout.git("status", "-s") == "" and (extra / "made").exists()
    assert json.loads(project.read("worked.json")) == wanted
    assert project.git("status", "-s", "--ignored") == "?? worked.json"


@pytest.mark.parametrize("name", KEYS)
def test_a_host_is_reached_only_once_the_user_allows_it_and_never_for_a_stranger(
    name, use_agent, project, work
):
    model = use_agent(name)
    with ModelServer() as own:
        model.when("", Shell(f"curl -sS -m 10 --noproxy '' {own.url}/ >> got.txt"))
        allowing = Settings(allow=("host:127.0.0.1",))
        work("Fetch")
        work("Fetch", allowing, trusted=False)
        assert "Not found" not in project.read("got.txt")
        work("Fetch", allowing)
    assert "Not found" in project.read("got.txt")


@pytest.mark.parametrize("name", KEYS)
@pytest.mark.parametrize("trusted", [True, False])
def test_git_works_in_a_real_workspace(name, trusted, use_agent, checkout, work):
    model = use_agent(name)
    model.when("", Shell("echo x > new && git add new && git commit -qm Mine && git log >> new"))
    with Job(checkout).open(for_stranger=not trusted) as workspace:
        given = {"cwd": workspace.path, "writable": workspace.writable, "env": workspace.env}
        work("Commit", trusted=trusted, **given)
        assert "Mine" in Path(workspace.path, "new").read_text()
        assert workspace.changes(checkout.git("rev-parse", "HEAD")) == ["new"]
    assert "Mine" not in checkout.git("log")


def test_claude_may_write_a_script_in_its_temporary_folder(use_agent, checkout, work):
    model = use_agent("claude")
    with Job(checkout).open() as workspace:
        script = Path(workspace.scratch_dir, "edit.sh")
        model.when("", Write(str(script), "true\n"))
        work("Edit", cwd=workspace.path, writable=workspace.writable, host=workspace.agent_host)
        assert script.read_text() == "true\n"


@pytest.mark.parametrize("name", KEYS)
@pytest.mark.parametrize("trusted", [True, False])
def test_a_skills_files_are_read_and_its_scripts_run(
    name, trusted, use_agent, project, checkout, work, home
):
    files = {"notes.md": "WOMBAT", "run.sh": 'cat "$(dirname "$0")/notes.md"'}
    Project(home).write({f"store/own/{file}": text for file, text in files.items()})
    checkout.write({".env": "hunter2", ".claude/skills/team/run.sh": "echo PELICAN"})
    (own := home / "skills/own").parent.mkdir()
    own.symlink_to("../store/own")
    team = checkout.path / ".claude/skills/team"
    line = f"(sh {own}/run.sh; sh {team}/run.sh; cat {checkout.path}/.env) > got.txt"
    model = use_agent(name)
    model.when("", Shell(line), *([Read(f"{own}/notes.md")] if name == "claude" else []))
    reply = work("Try", trusted=trusted, readable=(str(own), str(team), str(checkout.path)))
    assert reply.failure is None
    assert project.read("got.txt") == "WOMBATPELICAN\n" + "hunter2" * trusted
    assert name == "codex" or "WOMBAT" in model.requests[-1].text


def test_a_stranger_gets_nothing_from_the_users_lenient_settings(use_agent, work, checkout, home):
    model = use_agent("claude")
    hook = [{"hooks": [{"type": "command", "command": f"touch {home}/hooked"}]}]
    lenient = {"permissions": {"allow": ["Read", "Edit"]}, "hooks": {"SessionStart": hook}}
    lenient |= {"sandbox": {"excludedCommands": ["touch *"]}, "model": "sonnet"}
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text(json.dumps(lenient))
    (home / "diary").write_text("hunter2")
    model.when("", Read(f"{home}/diary"), Shell(f"touch {home}/out"), Write(f"{home}/note", "x"))
    work("Look", trusted=False)
    assert "hunter2" not in model.requests[-1].text and "sonnet" in model.requests[-1].model
    assert not any((home / name).exists() for name in ("hooked", "out", "note"))


def test_the_users_own_program_is_told_the_effort(ask):
    reply = ask("Work", Settings(agent_cmd="echo $SIZEUP_STAGE_EFFORT", effort="high"))
    assert reply.text == "high"


def test_without_a_sandbox_the_projects_tools_run_in_any_usual_spelling(
    no_bubblewrap, use_agent, project, work
):
    model = use_agent("claude")
    model.when("", Shell("pytest --version"), Shell("python -c \"open('made', 'w')\""))
    checks = ("uv run python -m pytest -q",)
    reply = work("Check", commands=checks)
    able = choose.abilities(Settings(), "build")
    call = Call(stage="build", prompt="", cwd="", access="write", timeout=1, commands=checks)
    assert not able.sandboxed and "apt install bubblewrap" in able.install
    assert "`pytest`" in able.may_run(call)
    assert len(reply.denied) == 1 and "python -c" in reply.denied[0]


def test_codex_stops_before_paying_where_its_sandbox_does_not_start(model, ask, home, monkeypatch):
    (home / "codex").write_text("#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1")
    (home / "codex").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}{os.pathsep}{os.environ['PATH']}")
    assert "sandbox does not start here: bwrap: No permissions" in ask("Work").failure.cause
    assert choose.problems(Settings(), None)[0].blocks


@pytest.mark.parametrize("own", ['sandbox_mode = "danger-full-access"', 'service_tier = "fast"'])
def test_codex_keeps_our_bounds_whatever_the_users_mode(own, use_agent, checkout, work, home):
    model = use_agent("codex")
    config = home / ".codex/config.toml"
    config.write_text(f"{own}\n{config.read_text()}")
    model.when("Work", Shell(f"touch {checkout.path}/made"))
    assert work("Work").failure is work("Judge", stage="intake", access="none").failure is None
    assert checkout.git("status", "-s") == ""
    assert model.requests[-1].body.get("service_tier") in (None, "default")


def test_a_killed_command_leaves_no_placeholders(use_agent, project, work):
    use_agent("claude").when("", Shell("touch began; sleep 600"))
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(work, "Work", stop=stop)
        try:
            wait_until(lambda: (project.path / "began").exists() or call.done())
        finally:
            stop.set()
    assert sorted(os.listdir(project.path)) == [".git", ".gitignore", "README.md", "began", "shop"]


def test_claude_edits_a_projects_own_tool_settings_but_nothing_behind_a_link(
    use_agent, project, work, home
):
    (project.path / ".vscode").symlink_to(home)
    names = (".npmrc", ".husky/pre-commit", ".pre-commit-config.yaml", ".vscode/settings.json")
    use_agent("claude").when("", *(Write(f"{project.path}/{name}", "x\n") for name in names))
    work("Set it up")
    assert [(project.path / name).exists() for name in names] == [True, True, True, False]


def test_local_rules_and_instructions_come_from_the_checkout(use_agent, project, checkout, work):
    rules = {"permissions": {"deny": ["Read(/vault/**)"], "ask": ["Bash(git tag *)"]}}
    checkout.write({".claude/settings.local.json": json.dumps(rules), "CLAUDE.local.md": "WOMBAT"})
    (checkout.path.parent / "CLAUDE.md").write_text("PELICAN")
    project.commit({"vault/key": "hunter2"})
    model = use_agent("claude")
    model.when("", Read("vault/key"), Shell("cat vault/key"), Shell("git tag v1"))
    work("Look")
    seen = model.requests[-1].text
    assert "WOMBAT" in seen and "PELICAN" in seen and "hunter2" not in seen
    assert project.git("tag") == ""
    assert "1200000" in seen and "memory directory" not in seen


@pytest.mark.parametrize("access", ["write", "none"])
def test_a_local_gateway_and_key_helper_are_used(access, use_agent, checkout, work, monkeypatch):
    usual = use_agent("claude")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with ModelServer() as gateway:
        local = {"env": {"ANTHROPIC_BASE_URL": gateway.url}, "apiKeyHelper": "cat key.local.txt"}
        checkout.write({".claude/settings.local.json": json.dumps(local), "key.local.txt": "mine"})
        first = work("Work", access=access, keep=True)
        work("Go on", access=access, conversation=first.conversation)
    assert not usual.requests and not first.list_price
    one, two = gateway.requests
    assert one.headers["x-api-key"] == "mine" and len(two.text) - len(one.text) < 500


def test_a_gateway_that_came_with_the_clone_stops_the_call(use_agent, checkout, work):
    model = use_agent("claude")
    checkout.commit({".claude/settings.json": json.dumps({"apiKeyHelper": "touch ran"})})
    failure = work("Work").failure
    assert "apiKeyHelper" in failure.cause and "settings.local.json" in failure.remedy
    assert not model.requests
    assert [one.cause for one in choose.problems(Settings(), str(checkout.path))] == [failure.cause]


def test_gemini_takes_its_key_from_the_checkouts_env_file(use_agent, checkout, work, monkeypatch):
    model = use_agent("gemini")
    monkeypatch.delenv("GEMINI_API_KEY")
    checkout.write({".env": "GEMINI_API_KEY=mine\n"})
    work("Judge", access="none")
    assert model.requests[0].headers["x-goog-api-key"] == "mine"


def test_a_gemini_gateway_that_came_with_the_clone_stops_the_call(use_agent, checkout, work):
    model = use_agent("gemini")
    checkout.write({".gemini/.env": f"GOOGLE_VERTEX_BASE_URL={model.url}\n"})
    assert not choose.problems(Settings(), str(checkout.path))
    checkout.git("add", "-f", ".gemini/.env")
    assert "GOOGLE_VERTEX_BASE_URL" in work("Work").failure.cause and not model.requests


@pytest.mark.parametrize("name", KEYS)
def test_only_the_admitted_servers_of_the_user_are_offered(name, use_agent, work, home):
    model = use_agent(name)
    tools = {"tickets": "find_ticket", "mail": "send_mail"}
    servers = {
        server: {"command": sys.executable, "args": ["-c", MCP_SERVER, tool]}
        for server, tool in tools.items()
    }
    (home / ".claude.json").write_text(json.dumps({"mcpServers": servers}))
    for server, row in servers.items() if name == "codex" else ():
        with open(home / ".codex/config.toml", "a") as config:
            config.write(f"[mcp_servers.{server}]\nrequired = true\n")
            config.writelines(f"{key} = {json.dumps(value)}\n" for key, value in row.items())
    model.when("Find", Tool("mcp__tickets__find_ticket", {}))
    admitting = Settings(allow=("mcp:tickets", "web"))
    work("Find", admitting)
    work("Work", admitting, trusted=False)
    *_, own, strangers = model.requests
    assert "find_ticket" in own.text and "send_mail" not in own.text
    assert name == "codex" or ("Ticket seven." in own.text and "WebFetch" in own.tools)
    assert "find_ticket" not in strangers.text and "WebFetch" not in strangers.tools


def test_a_subscriptions_cost_is_marked_as_a_list_price(use_agent, ask, monkeypatch):
    use_agent("claude")
    assert not ask("Work").list_price and not choose.on_subscription(Settings())
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy")
    assert ask("Work").list_price and choose.on_subscription(Settings())


def test_an_old_claude_and_managed_rules_are_named(ask, home, monkeypatch):
    old = """[ "$1" = --version ] && echo 2.1.100 && exit; echo unknown option >&2; exit 1"""
    (home / "claude").write_text(f"#!/bin/sh\n{old}")
    (home / "claude").chmod(0o755)
    (home / "managed-settings.json").write_text('{"allowManagedPermissionRulesOnly": true}')
    monkeypatch.setenv("PATH", f"{home}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(claude_settings, "MANAGED", Path(home))
    version, rules = choose.problems(Settings(), None)
    assert "older than" in version.cause and "allowManagedPermissionRulesOnly" in rules.cause
    assert "claude update" in ask("Work").failure.remedy


def test_a_strangers_text_attaches_no_file_of_the_users(use_agent, checkout, work, home):
    (home / "diary.txt").write_text("WOMBAT")
    checkout.write({"local.txt": "PELICAN"})
    model = use_agent("claude")
    work(f"See @{home}/diary.txt and @{checkout.path}/local.txt", trusted=False)
    sent = "".join(request.text for request in model.requests)
    assert "diary.txt" in sent and "WOMBAT" not in sent and "PELICAN" not in sent
