"""Real PostgreSQL, MySQL and Redis servers, for the checks and for real agents."""

import os
import socket
import subprocess
import sys

import psutil
import pytest

from sizeup import config
from sizeup.agents import metered
from sizeup.agents.protocol import Call
from sizeup.config.settings import ServiceChoice
from sizeup.errors import SizeupError, UsageError
from sizeup.workspace.machine import databases
from sizeup.workspace.service_records import Service
from tests.support.model_server import Shell
from tests.support.processes import is_running, wait_until
from tests.support.programs import require_tools
from tests.support.workspaces import Job, inside

pytestmark = pytest.mark.usefixtures("bubblewrap")
KILLED = """\
import os, sys
from sizeup.config import Settings
from sizeup.workspace.git import discover
from sizeup.workspace.run_workspace import Workspace
from sizeup.workspace.service_records import Service
from sizeup.workspace.start import starting_point
start = starting_point(repo := discover(), "r1", ())
ws = Workspace.open(repo, Settings(confine=sys.argv[1] == "True"), "r1", start, start.base)
with ws.job([Service(name="cache", image="redis", ports={6379: int(sys.argv[2])})]):
    print(ws.scratch_dir, flush=True)
    input()
"""


def installed(image, port, **env):
    kind = databases.kind_of(image)
    service = Service(name="db", image=image, env=env, ports={kind.usual_port: port})
    if not kind(service).find_program():
        pytest.skip(f"{kind.title} is not installed")
    return service


def output(ws, command):
    done = ws.run(command, timeout=60)
    assert done.code == 0, done.output
    return done.output.strip()


@pytest.mark.parametrize("confine", [True, False])
def test_postgres_has_cis_login_and_is_empty_for_each_job(project, free_port, confine):
    require_tools("psql")
    login = {"POSTGRES_USER": "shop", "POSTGRES_PASSWORD": "it's", "POSTGRES_DB": "a-b"}
    service = installed("postgres:16", free_port, **login)
    psql = f"psql -h localhost -p {free_port} -U shop a-b -Atc 'create table t (n int)'"
    with Job(project, confine=confine).open() as ws:
        for _ in range(2):
            with ws.job([service]):
                assert output(ws, f'PGPASSWORD="it\'s" {psql}') == "CREATE TABLE"
                assert "authentication failed" in ws.run(f"PGPASSWORD=no {psql}", timeout=60).output


def test_mysql_has_cis_logins_and_is_empty_for_each_job(project):
    require_tools("mysql")
    login = {"MYSQL_ROOT_PASSWORD": "r'", "MYSQL_USER": "u", "MYSQL_PASSWORD": "p"}
    service = installed("mysql:8", 3307, MYSQL_DATABASE="shop", **login)
    with Job(project).open() as ws:
        for user in ("-uu -pp", '-uroot -p"r\'"'):
            with ws.job([service]):
                output(ws, f"mysql -h 127.0.0.1 -P 3307 {user} shop -e 'create table t (n int)'")


def test_the_users_own_server_on_that_port_is_never_used(project):
    with socket.create_server(("127.0.0.1", 0)) as users:
        port = users.getsockname()[1]
        service = installed("redis", port)
        with Job(project).open() as ws, ws.job([service]):
            assert output(ws, f"redis-cli -h db -p {port} ping") == "PONG"
        refusal = pytest.raises(SizeupError, match=f"Another program is using port {port}")
        with Job(project, confine=False).open() as ws, refusal, ws.job([service]):
            pass


@pytest.mark.parametrize("confine", [True, False])
def test_services_end_when_sizeup_is_killed(project, free_port, confine):
    installed("redis", free_port)
    argv = [sys.executable, "-c", KILLED, str(confine), str(free_port)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(argv, cwd=project.path, **pipes) as owner:
        scratch = owner.stdout.readline().strip()
        started = psutil.Process(owner.pid).children(recursive=True)
        assert any("redis" in child.name() for child in started)
        owner.kill()
    wait_until(lambda: not any(is_running(child.pid) for child in started))
    with Job(project).open() as ws:
        assert ws.scratch_dir != scratch and not os.path.exists(scratch)


def test_a_missing_program_and_an_unknown_image_are_named(project, monkeypatch):
    monkeypatch.setattr(databases.Redis, "programs", ("no-redis",))
    with Job(project).open() as ws:
        with pytest.raises(SizeupError, match=r"needs Redis.*apt install redis-server"):
            ws.job([Service(name="cache", image="redis:7")]).__enter__()
        with pytest.raises(SizeupError, match=r"mongo:7.*\[services\.docs\]"):
            ws.job([Service(name="docs", image="mongo:7")]).__enter__()


def test_a_service_of_the_settings_replaces_cis_and_starts_after_set_up(project):
    start = "./installed -d $SIZEUP_SERVICE_DIR 9200"
    ready = "python -S -c 'import socket; socket.create_connection((\"search\", 9200))'"
    install = "echo 'exec python -m http.server \"$@\"' > installed; chmod +x installed"
    job = Job(project, services={"search": ServiceChoice(start=start, ready=ready)})
    with job.open() as ws, ws.job([Service(name="search", image="opensearch")]):
        assert "search did not start" in ws.withheld(ws.run(ready, timeout=60).output)
        ws.run(install, downloads=True, timeout=60)
        output(ws, ready)
    assert ws.notes == []


@pytest.mark.parametrize(
    "table",
    ['start = "x"', 'image = "redis"\nport = 0', 'image = "redis"\nenv = {A = 1}', "imge = 1"],
)
def test_a_wrong_service_is_refused_with_its_place(project, table):
    project.write({"sizeup.toml": f"[services.db]\n{table}\n"})
    with pytest.raises(UsageError, match=r"services in .*sizeup.toml"):
        config.load(str(project.path))


@pytest.mark.parametrize("for_stranger", [False, True], ids=["user", "stranger"])
@pytest.mark.parametrize("agent", ["claude", "codex", "command"])
def test_an_agent_gets_from_a_check_what_sizeup_does(
    project, home, use_agent, monkeypatch, agent, for_stranger
):
    monkeypatch.setenv("REDIS_URL", "redis://localhost/mine")
    (home / ".npm").mkdir()
    (home / ".npm/entry").write_text("cached\n")
    with socket.create_server(("127.0.0.1", 0)) as users:
        port = users.getsockname()[1]
        lines = [
            "redis-cli -p $REDIS_PORT incr visits",
            f"redis-cli -p {port} echo {'x' * 90_000} | wc -c",
        ]
        if has_home := agent != "command" or for_stranger:
            lines += ["mkdir -p ~/.cache/shop && touch ~/.cache/shop/a && echo written"]
            lines += ["cat ~/.npm/entry", 'echo "${REDIS_URL:-unset}"']
        project.commit({"check.sh": "\n".join(lines)})
        line = "sh check.sh > said 2>&1"
        job = Job(project, agent_cmd=line) if agent == "command" else Job(project)
        if agent != "command":
            use_agent(agent).when(f"Redis on localhost:{port}", Shell(line))
        with job.open(for_stranger=for_stranger) as ws:
            ws.offer_services([installed("redis", port)], {"REDIS_PORT": str(port)})
            given = {"checkout": str(project.path), "trusted": not for_stranger, "timeout": 120}
            given |= {"host": ws.agent_host, "writable": ws.writable}
            call = Call(stage="build", prompt="Check", cwd=ws.path, access="write", **given)
            assert not metered.call(job.settings, call, metered.Meter(lambda _: None)).failure
            expected = ["1", "90001", *(["written", "cached", "unset"] if has_home else [])]
            assert inside(ws).read("said").split() == output(ws, "sh check.sh").split() == expected
    assert not (home / ".cache/shop").exists()


@pytest.mark.parametrize("starts", [True, False])
def test_a_user_who_takes_over_never_reaches_their_own_database(
    project, script, home, monkeypatch, free_port, starts
):
    installed("redis", free_port)
    monkeypatch.setenv("REDIS_URL", f"redis://localhost:{free_port}/mine")
    image = "redis" if starts else "postgres"
    broken = "" if starts else 'env = { POSTGRES_INITDB_ARGS = "--wrong" }'
    project.commit(
        {"sizeup.toml": f'[services.db]\nimage = "{image}"\nport = {free_port}\n{broken}'}
    )
    script.on("build", write={"a.txt": "a"})
    project.sizeup("run", "--quick", *script.args, "--check", "true", "Add a", code=None)
    line = f"timeout 20 redis-cli -p {free_port} ping; echo ${{REDIS_URL:-unset}}; touch ~/reached"
    window = "(sleep 1; touch ~/outlived) >/dev/null 2>&1 &"
    with socket.create_server(("127.0.0.1", free_port)) as users:
        said = project.sizeup("open", "--", f"{line}; {window}").stdout
        users.setblocking(False)
        with pytest.raises(BlockingIOError):
            users.accept()
    assert ("PONG" in said) == starts and "unset" in said and (home / "reached").exists()
    wait_until((home / "outlived").exists)
