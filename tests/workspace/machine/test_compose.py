import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizeup.workspace.machine import compose
from sizeup.workspace.service_records import Service
from tests.support.repos import Project

FILES = {
    ".env": "\ufeffPASSWORD='open sesame'\r\nNAME=shop\r\n",
    "compose.yml": """\
x-quiet: &quiet {TZ: UTC}
services:
  db:
    image: docker.io/library/postgres:${VERSION:-16}
    environment:
      <<: *quiet
      POSTGRES_PASSWORD: ${PASSWORD:?Set it}
      POSTGRES_DB: $NAME
  cache:
    image: redis
    command: [redis-server, --requirepass, a$$b]
    ports: [{target: 6379, published: "6380"}]
    profiles: [extra]
  web:
    build: .
    depends_on: {db: {condition: service_healthy}}
""",
    "compose.override.yml": "services:\n  db:\n    ports: !override [127.0.0.1:5433:5432]\n",
}
DB = Service(
    name="db",
    image="docker.io/library/postgres:16",
    env={"TZ": "UTC", "POSTGRES_PASSWORD": "open sesame", "POSTGRES_DB": "shop"},
    ports={5432: 5433},
)
CACHE = Service(name="cache", image="redis", env={"REDIS_PASSWORD": "a$b"}, ports={6379: 6380})


@pytest.fixture
def folder(tmp_path):
    Project(tmp_path).write(FILES)
    return str(tmp_path)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("docker compose up -d --wait-timeout 30 db cache", ((DB, CACHE), ())),
        ("docker-compose down -v && docker-compose up -d", ((DB,), ("web",))),
        ("docker compose up -d web", ((DB,), ("web",))),
        ("docker compose -f compose.yml up cache\n", ((CACHE,), ())),
        ("docker compose down -v --remove-orphans", ((), ())),
        ("docker compose up -d db && pytest", None),
        ("docker compose run web pytest", None),
        ("docker compose up missing", None),
        ("docker compose up $WHICH", None),
    ],
)
def test_a_step_that_only_starts_containers_gives_its_databases(folder, command, expected):
    assert compose.step_services(folder, command) == expected


def test_the_users_variables_reach_no_service(folder, monkeypatch):
    monkeypatch.setenv("PASSWORD", "mine")
    assert compose.step_services(folder, "docker compose up db").services == (DB,)


def test_without_ci_only_databases_that_are_installed_start(folder, monkeypatch):
    monkeypatch.setattr("sizeup.workspace.machine.databases.Postgres.find_program", lambda _: "x")
    assert compose.usual_services(folder) == (DB,)
    monkeypatch.setattr("sizeup.workspace.machine.databases.Postgres.find_program", lambda _: None)
    assert compose.usual_services(folder) == ()


@given(
    st.sampled_from(["environment", "ports", "depends_on", "env_file", "command", "<<"]),
    st.sampled_from(["", "x", "[]", "{}", "[[a], {b: [c]}]", "{a: {b: c}}", "[=, ':', '${']"]),
)
def test_a_file_of_any_shape_is_read(tmp_path, key, value):
    (tmp_path / "compose.yml").write_text(f"services:\n  db:\n    image: redis\n    {key}: {value}")
    [service] = compose.step_services(str(tmp_path), "docker compose up").services
    assert (service.image, service.ports) == ("redis", {})
