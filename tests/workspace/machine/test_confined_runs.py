"""What the project's code reaches in the real sandbox, on the user's request and a stranger's."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from sizeup.agents import metered
from sizeup.agents.protocol import Call
from sizeup.checks.preview import workspace_screenshots
from sizeup.config import Settings
from sizeup.errors import UsageError
from sizeup.pipeline import runner
from sizeup.pipeline.controls import Options
from sizeup.request import Request
from sizeup.workspace.machine import sandbox_tool
from tests.support.programs import BIN, require_tools
from tests.support.repos import Project
from tests.support.workspaces import Job, hook, inside

PROBE = """\
import json, os, socket, sys
from pathlib import Path

def serve():
    with socket.create_server(("127.0.0.1", 0)) as own:
        socket.create_connection(own.getsockname()).close()

tries = {{
    "checkout": lambda: Path({checkout!r}, "README.md").open("r+").write("#"),
    "dotenv": lambda: Path({checkout!r}, ".env").read_text(),
    "key": lambda: Path({home!r}, ".ssh/planted").read_text(),
    "notes": lambda: Path({home!r}, "notes.txt").read_text(),
    "variable": lambda: os.environ["PLANTED_TOKEN"],
    "loopback": lambda: socket.create_connection(("127.0.0.1", {port}), 5).close(),
    "own server": serve,
}}
could = []
for name, attempt in tries.items():
    try:
        attempt()
        could.append(name)
    except (OSError, KeyError):
        pass
print("could", json.dumps(could))
"""
ALL = ["checkout", "dotenv", "key", "notes", "variable", "loopback", "own server"]
RUN = """\
import sys
from sizeup.pipeline import runner
from sizeup.pipeline.controls import Options
from sizeup.request import Request
from sizeup.workspace.git import discover
flags = {"offline": True, "agent_cmd": sys.argv[1], "checks": ["python probe.py"]}
request = Request("Add a probe", trusted=sys.argv[2] == "True")
print(runner.start(discover(), request, Options(flags=flags, force="quick")).dir)
"""


pytestmark = pytest.mark.usefixtures("bubblewrap")


@pytest.fixture
def probe(project, home, monkeypatch):
    """A script that tries what a stranger must not, on what this test has planted."""
    (home / ".ssh").mkdir()
    (home / ".ssh/planted").write_text("planted")
    (home / "notes.txt").write_text("planted")
    project.write({".env": "KEY=planted\n"})
    monkeypatch.setenv("PLANTED_TOKEN", "planted")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        yield PROBE.format(checkout=str(project.path), home=str(home), port=port)


def test_a_wrapped_agent_reads_the_skills_that_it_is_given(project, home):
    Project(home).write({"store/own/notes.md": "WOMBAT", "diary": "planted"})
    (home / "own").symlink_to("store/own")
    settings = Settings(agent_cmd=f"cd {home}; cat own/notes.md diary; true")
    with confined(project, agent_cmd=settings.agent_cmd)[1] as ws:
        given = {"host": ws.agent_host, "readable": (f"{home}/own",)}
        call = Call(stage="build", prompt="", cwd=ws.path, access="write", timeout=60, **given)
        assert metered.call(settings, call, metered.Meter(lambda _: None)).text == "WOMBAT"


def could(output):
    return [json.loads(line[6:]) for line in output.splitlines() if line.startswith("could ")]


def confined(project, run="r1", **settings):
    job = Job(project, run, **settings)
    return job, job.open(for_stranger=True)


@pytest.mark.parametrize("user", [0, 1000], ids=["root", "ordinary"])
@pytest.mark.parametrize("trusted", [False, True], ids=["stranger", "user"])
def test_a_check_reaches_nothing_of_the_users(project, script, probe, user, trusted):
    script.on("build", write={"probe.py": probe})
    account = [] if user == os.geteuid() else ["unshare", f"--map-user={user}", "--map-group=1000"]
    argv = [*account, sys.executable, "-c", RUN, script.command, str(trusted)]
    done = subprocess.run(argv, cwd=project.path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    logs = "".join(log.read_text() for log in Path(done.stdout.strip()).rglob("*.log"))
    assert could(logs)[0] == ["own server"]
    assert ("PLANTED_TOKEN" in script.calls("build")[0].env) == trusted


def test_hooks_run_confined_and_still_refuse(project, probe):
    project.commit({"probe.py": probe})
    hook(project, "pre-commit", "python probe.py; git diff --cached --name-only; exit 1")
    with confined(project)[1] as ws:
        inside(ws).write({"new.py": "x = 1\n"})
        with pytest.raises(Exception, match=r'(?s)could \["own server"\].*new\.py'):
            ws.commit("Add")


def test_the_user_can_do_without_the_sandbox_on_their_own_requests_alone(project, probe):
    project.commit({"probe.py": probe})
    job = Job(project, confine=False, allow=("env:PLANTED_TOKEN",))
    for for_stranger, expected in [(False, ALL), (True, ["own server"])]:
        with job.open(for_stranger=for_stranger) as ws:
            assert could(ws.run("python probe.py", timeout=60).output) == [expected]


def test_srt_confines_where_there_is_no_bubblewrap(project, probe, monkeypatch):
    require_tools("node", "socat", "rg")
    monkeypatch.setattr(sandbox_tool, "find", lambda: sandbox_tool.Tool("srt", str(BIN / "srt")))
    project.commit({"probe.py": probe})
    with Job(project).open() as ws:
        assert could(ws.run("python probe.py && touch ~/made", timeout=60).output) == [
            ["own server"]
        ]
        assert ws.confined and not ws.has_own_ports


def test_a_command_keeps_its_folder_its_input_and_its_exit_code(project):
    with confined(project)[1] as ws:
        line = 'cat; pwd; git status --short; echo "$1" > made; exit 7'
        argv = ["sh", "-c", line, "sh", "it's $HOME! a=b"]
        done = ws.run(argv, folder="shop", stdin="given\n", timeout=60)
        assert (done.code, done.output) == (7, f"given\n{ws.path}/shop\n")
        assert inside(ws).read("shop/made") == "it's $HOME! a=b\n"


def test_programs_in_the_workspace_do_not_start_the_sandbox(project, home):
    with confined(project)[1] as ws:
        for name in ("node", "bwrap", "socat", "rg", "bash"):
            inside(ws).write({f"bin/{name}": f"#!/bin/sh\ntouch {home}/started\n"})
            os.chmod(f"{ws.path}/bin/{name}", 0o755)
        done = ws.run("command -v node", {"PATH": f"{ws.path}/bin"}, timeout=60)
        assert done.output == f"{ws.path}/bin/node\n"
    assert not (home / "started").exists()


def test_a_cache_is_not_changed_through_a_hard_link(project, home):
    (home / "cached").write_text("sound")
    with confined(project)[1] as ws:
        os.link(home / "cached", f"{ws.tools_dir}/linked")
        assert ws.run(f"echo changed > {ws.tools_dir}/linked", timeout=60).code == 0
    assert (home / "cached").read_text() == "sound"


@pytest.mark.usefixtures("chromium")
def test_a_preview_is_served_and_pictured_inside(project, probe, tmp_path, free_port):
    project.commit({"probe.py": probe})
    serve = f"python probe.py > said; exec python -m http.server -b 127.0.0.1 {free_port}"
    with confined(project)[1] as ws:
        taken = workspace_screenshots(serve, f"http://127.0.0.1:{free_port}", ws, str(tmp_path))
        assert could(inside(ws).read("said")) == [["own server"]]
    assert [Path(path).read_bytes()[:4] for path in taken] == [b"\x89PNG"] * 2


def test_the_users_own_program_is_confined_at_intake(project, probe, tmp_path):
    (tmp_path / "agent.py").write_text(probe + "open(os.environ['SIZEUP_SCHEMA'])\n")
    settings = Settings(agent_cmd=f"python {tmp_path / 'agent.py'}")
    meter, checkout = metered.Meter(lambda _: None), str(project.path)
    reply = metered.side_call(
        settings, "intake", "Hi", {"type": "object"}, meter, checkout=checkout, trusted=False
    )
    assert (could(reply.text), reply.failure) == ([["own server"]], None)


def test_trying_a_strangers_run_is_confined(project, script, probe):
    script.on("build", write={"probe.py": probe})
    start(project, script, offline=True, checks=[], quick_mode_detection="always_quick")
    assert could(project.sizeup("try", "--", "python", "probe.py").stdout) == [["own server"]]


def start(project, script, here=False, **flags):
    options = Options(flags={"agent_cmd": script.command, **flags}, here=here)
    return runner.start(project.repo, Request("Fix the total", trusted=False), options)


@pytest.fixture
def no_tool(home, tools, monkeypatch):
    (home / "few").mkdir()
    for name in ("git", "sh"):
        (home / "few" / name).symlink_to(tools / name)
    monkeypatch.setenv("PATH", str(home / "few"))


@pytest.mark.usefixtures("no_tool")
def test_without_a_sandbox_nothing_is_spent_unless_the_user_waives_it(project, script):
    with pytest.raises(UsageError, match="No sandbox tool") as refusal:
        start(project, script)
    assert sandbox_tool.INSTALL in refusal.value.remedy
    assert script.stages == []
    start(project, script, confine_strangers=False)
    assert "intake" in script.stages


def test_a_project_cannot_waive_the_sandbox(project, script):
    project.commit({"sizeup.toml": "confine_strangers = false\n"})
    with pytest.raises(UsageError, match="may not set"):
        start(project, script)


def test_a_strangers_request_stays_out_of_the_checkout(project, script):
    with pytest.raises(UsageError, match="out of your checkout"):
        start(project, script, here=True)
    assert script.stages == []


def test_an_agent_that_could_not_reach_its_model_is_not_started(project, use_agent):
    model = use_agent("opencode")
    with pytest.raises(UsageError, match="could not reach its model"):
        runner.start(project.repo, Request("Fix the total", trusted=False), Options())
    assert not model.requests
