"""A batch of four changes to fastapi/full-stack-fastapi-template, beside a developer at work.

The real Claude Code makes the changes for a scripted model, and runs the migrations and its new
test as it goes. Meanwhile the developer's own PostgreSQL and server run from the checkout, on the
ports that the project's tests use. Neither may be reached.

  batch      prints each verdict, what the agent's own test run said, and what reached the developer
  overhead   times the backend's CI steps in a workspace, with and without the sandbox

CLONE needs its packages installed. This runs the project's code, so use an emptied environment and
scripts/offline, with the package managers set to work from their caches.
"""

import argparse
import json
import os
import pwd
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from sizeup.checks import agent_setup
from sizeup.checks.steps import CheckPlan
from sizeup.config import Settings
from sizeup.workspace.git import discover
from sizeup.workspace.machine import compose
from sizeup.workspace.run_workspace import Workspace
from sizeup.workspace.start import starting_point
from tests.support import postgres, programs
from tests.support.model_server import Answer, ModelServer, Say, Seen, Shell
from tests.support.processes import wait_until

MIGRATE = "uv run bash scripts/prestart.sh"
CI_STEPS = (MIGRATE, "uv run bash scripts/tests-start.sh", "uv run coverage report --fail-under=90")
ROUTES = "backend/app/api/routes"
TEST = """\
from fastapi.testclient import TestClient


def test_{name}(client: TestClient, superuser_token_headers: dict[str, str]) -> None:
    client.headers.update(superuser_token_headers)
{body}
"""
MIGRATION = '''\
"""Add a priority to items"""

import sqlalchemy as sa
from alembic import op

revision = "7c1d2e3f4a5b"
down_revision = "fe56fa70289e"


def upgrade():
    op.add_column("item", sa.Column("priority", sa.Integer(), nullable=False, server_default="0"))


def downgrade():
    op.drop_column("item", "priority")
'''
# Each has its name, the request, the shell lines that make it, and the body of its test.
CHANGES = (
    (
        "priority",
        "Give items a priority, with a migration",
        "sed -i '/^class ItemBase/a\\    priority: int = 0' backend/app/models.py\n"
        f"cat > backend/app/alembic/versions/7c1d2e3f4a5b_priority.py <<'END'\n{MIGRATION}END",
        '    made = client.post("/api/v1/items/", json={"title": "A", "priority": 3}).json()\n'
        '    assert client.get(f"/api/v1/items/{made[\'id\']}").json()["priority"] == 3',
    ),
    (
        "short_title",
        "Refuse item titles of over 100 characters",
        "sed -i '/min_length=1/s/255/100/' backend/app/models.py",
        '    assert client.post("/api/v1/items/", json={"title": "A" * 101}).status_code == 422',
    ),
    (
        "created",
        "Answer a new item with a Location header",
        f"sed -i -e 's/^from fastapi import .*/&, Response/' "
        "-e 's/CurrentUser, item_in: ItemCreate$/&, reply: Response/' "
        "-e '/Item.model_validate(item_in/a\\    reply.headers[\"Location\"] = str(item.id)' "
        f"{ROUTES}/items.py",
        '    reply = client.post("/api/v1/items/", json={"title": "A"})\n'
        '    assert reply.headers["Location"] == reply.json()["id"]',
    ),
    (
        "ping",
        "Add GET /utils/ping/, which answers pong",
        'printf \'\\n\\n@router.get("/ping/")\\ndef ping() -> str:\\n    return "pong"\\n\' '
        f">> {ROUTES}/utils.py",
        '    assert client.get("/api/v1/utils/ping/").json() == "pong"',
    ),
)


def script_model(model: ModelServer) -> None:
    def asks_for_gaps(seen: Seen) -> bool:
        return '"gaps"' in seen.latest()[0] or "StructuredOutput" in seen.tools

    model.when(asks_for_gaps, *[Answer({"gaps": []})] * 20)
    for name, request, edit, body in CHANGES:
        file = f"tests/api/routes/test_{name}.py"
        write = f"cat > backend/{file} <<'END'\n{TEST.format(name=name, body=body)}END"
        tidy = "uv run ruff format -q backend/app backend/tests"
        check = (
            f"{MIGRATE} 2>/dev/null && FASTAPI_ENV=development uv run pytest -q {file} | tail -1"
        )
        steps = (Shell(f"{edit}\n{write}\n{tidy}"), Shell(f"cd backend && echo {name}: $({check})"))
        requirement = {"text": request, "tests": [f"test_{name}"]}
        answer = {"status": "done", "summary": f"{request}.", "requirements": [requirement]}
        model.when(request, *steps, Say(json.dumps(answer)))


@contextmanager
def developers_database(clone: Path) -> Iterator[postgres.Postgres]:
    """Migrated and filled by the project's own script. Its log names each connection."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        account = {}
        if not os.geteuid():
            nobody = pwd.getpwnam("nobody")
            account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        server = postgres.Postgres(folder, 5432, account)
        server.log = Path(folder, "log")
        server.run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N")
        with open(f"{folder}/data/postgresql.conf", "a") as settings:
            settings.write("log_connections = on\n")
        server.control("start")
        try:
            server.run("createdb", "-h", "127.0.0.1", "-U", "postgres", "app")
            subprocess.run(MIGRATE.split(), cwd=clone / "backend", check=True, capture_output=True)
            yield server
        finally:
            server.control("stop")


def output(*argv: str, cwd: Path | None = None) -> str:
    return subprocess.run(argv, cwd=cwd, check=True, capture_output=True, text=True).stdout


def dump() -> str:
    """pg_dump begins and ends with a random key."""
    whole = output("pg_dump", "-h", "127.0.0.1", "-U", "postgres", "app")
    return re.sub(r"(?m)^\\(?:un)?restrict .*", "", whole)


def batch(clone: Path) -> None:
    home = Path.home()
    tasks, requests = home / "tasks.txt", home / "requests.log"
    tasks.write_text("".join(f"quick: {request}\n" for _, request, *_ in CHANGES))
    serve = [f"{clone}/.venv/bin/uvicorn", "app.main:app", "--port", "8000"]
    with developers_database(clone) as database, ModelServer() as model, requests.open("w") as log:
        script_model(model)
        (home / "bin/claude").unlink(missing_ok=True)
        env = os.environ | programs.install("claude", model.url, home)
        env["DATABASE_URL"] = "postgresql://postgres:changethis@localhost:5432/app"
        own = os.environ | {"FASTAPI_ENV": "development"}
        server = subprocess.Popen(serve, cwd=clone / "backend", env=own, stdout=log, stderr=log)
        try:
            wait_until(lambda: "Uvicorn running" in requests.read_text())
            data, status = dump(), output("git", "status", "--short", cwd=clone)
            logged, began = database.log.stat().st_size, time.monotonic()
            argv = [sys.executable, "-m", "sizeup", "batch", str(tasks), "--offline", "--json"]
            done = subprocess.run(
                [*argv, "--jobs", "4"], cwd=clone, env=env, stdout=subprocess.PIPE
            )
            seconds, since = time.monotonic() - began, database.log.read_text()[logged:]
            is_running, is_same = server.poll() is None, dump() == data
        finally:
            server.terminate()
            server.wait()
    for row in map(json.loads, done.stdout.splitlines()):
        print(f"{row['status']:11}{row['message']}")
    told = "\n".join(seen.text for seen in model.requests)
    print(
        "The agent's own runs:", *sorted(set(re.findall(r"(?m)^\w+: \d+ passed", told))), sep="\n  "
    )
    print(f"User id {os.geteuid()}, {seconds:.0f} s")
    print(f"Connections to the developer's database: {since.count('connection received')}")
    print(f"Requests to their server: {requests.read_text().count('HTTP/1')}")
    print(f"Same data: {is_same}. Server still up: {is_running}.")
    print(f"Same checkout: {output('git', 'status', '--short', cwd=clone) == status}.")


def overhead(clone: Path, pairs: int) -> None:
    """Without the sandbox the database is already running, so it costs that side nothing."""
    repo = discover(str(clone))
    start = starting_point(repo, "overhead", ())
    services = compose.usual_services(str(clone))
    rounds: dict[bool, list[float]] = {True: [], False: []}
    around_steps = []
    for number in range(pairs):
        for confine in (True, False) if number % 2 else (False, True):
            settings = Settings(confine=confine)
            opening = Workspace.open(repo, settings, "overhead", start, start.base, scratch=True)
            with opening as workspace, nullcontext() if confine else empty_database(clone):
                agent_setup.prepare(workspace, settings, CheckPlan(), {"timeout": 600})
                with workspace.job(services if confine else ()):  # This warms the caches.
                    workspace.run("uv run true", {}, "backend", timeout=600)
                began = time.monotonic()
                with workspace.job(services if confine else ()):
                    steps = [workspace.run(step, {}, "backend", timeout=600) for step in CI_STEPS]
                seconds = time.monotonic() - began
            assert not any(step.code for step in steps), steps
            rounds[confine].append(seconds)
            around_steps += [seconds - sum(step.seconds for step in steps)] if confine else []
    for confine, times in rounds.items():
        print("Confined:" if confine else "Bare:", *(f"{seconds:.1f}" for seconds in times))
    ratio = statistics.median(rounds[True]) / statistics.median(rounds[False])
    print(f"Ratio of the medians: {ratio:.3f}")
    print(f"Starting and ending the sandbox and database: {statistics.median(around_steps):.2f} s")


@contextmanager
def empty_database(clone: Path) -> Iterator[None]:
    with developers_database(clone) as server:
        for program in ("dropdb", "createdb"):
            server.run(program, "-h", "127.0.0.1", "-U", "postgres", "app")
        yield


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("stage", choices=("batch", "overhead"))
    parser.add_argument("clone", metavar="CLONE", type=Path)
    parser.add_argument("--pairs", type=int, default=5)
    args = parser.parse_args()
    if args.stage == "batch":
        batch(args.clone.resolve())
    else:
        overhead(args.clone.resolve(), args.pairs)


if __name__ == "__main__":
    main()
