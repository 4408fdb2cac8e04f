import sys
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizeup.batch.fleet import address
from sizeup.errors import UsageError
from tests.support.backlogs import backlog
from tests.support.postgres import PASSWORD

ESCAPED = quote(PASSWORD, safe="")
TELLTALE = b"s3cret"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("way", ["argument", "variable", "PGPASSWORD"])
def test_the_password_reaches_no_child_file_or_process_listing(fleet, script, tmp_path, home, way):
    seen = tmp_path / "seen"
    look = f"env >> {seen}; cat /proc/$(cat {tmp_path}/pid)/cmdline >> {seen}"
    look += f"; cat /proc/$(cat {tmp_path}/pid)/environ >> {seen} 2> /dev/null; true"
    for name in ("pre-commit", "pre-push"):
        hook = fleet.clone("one").path / ".git/hooks" / name
        hook.write_text(f"#!/bin/sh\n{look}\n")
        hook.chmod(0o755)
    env = {"DBOS_SYSTEM_DATABASE_URL": fleet.url, "DATABASE_URL": fleet.url, "KEPT": "yes"}
    env["SIZEUP_CONFINE"] = "0"  # A sandbox would hide the worker from checks and hooks.
    more = []
    if way == "variable":
        env["SIZEUP_QUEUE"] = fleet.url
    elif way == "argument":
        more = [f"--queue={fleet.url}"]
    else:
        env["PGPASSWORD"] = PASSWORD
        more = ["--queue", fleet.url.replace(f":{ESCAPED}", "")]
    worker = fleet.worker("one", *more, "--check", look, env=env)
    (tmp_path / "pid").write_text(str(worker.pid))
    fleet.submit(backlog(script, [0], shell=look)).ends(0)
    assert seen.read_bytes().count(b"\0worker\0") == 4
    assert b"KEPT=yes" in seen.read_bytes()
    files = [path for top in (tmp_path, home) for path in top.rglob("*") if path.is_file()]
    assert [path for path in files if TELLTALE in path.read_bytes()] == []


def test_errors_name_the_cause_but_not_the_password(fleet, project, free_port, server):
    wrong = {
        "password authentication failed": fleet.url.replace("t0p", "l0w"),
        "does not exist": fleet.url + "x",
        "refused": fleet.url.replace(str(server.port), str(free_port)),
        "not a PostgreSQL URL": fleet.url.replace("postgresql", "mysql"),
    }
    for cause, url in wrong.items():
        done = project.sizeup("batch", "-", "--queue", url, stdin="Fix it", code=None)
        assert done.returncode in (1, 2)
        assert cause in done.stderr
        assert TELLTALE.decode() not in done.stdout + done.stderr


@given(st.text(st.characters(codec="ascii", min_codepoint=33), min_size=1), st.booleans())
def test_any_password_is_parted_from_the_url_escaped_or_not(word, escaped):
    written = quote(word, safe="") if escaped or "%" in word else word
    queue = address.parse_address(f"postgres://me:{written}@db:5432/jobs?sslmode=require")
    assert (queue.url, queue.password) == ("postgresql://me@db:5432/jobs?sslmode=require", word)


def test_a_password_may_be_an_option_of_the_url():
    queue = address.parse_address("postgresql:///jobs?host=/run/db&password=a+b")
    assert (queue.url, queue.password) == ("postgresql:///jobs?host=%2Frun%2Fdb", "a+b")


def test_a_missing_extra_gives_a_command_with_the_projects_path(monkeypatch):
    monkeypatch.setattr(address, "find_spec", lambda name: name == "pip")
    with pytest.raises(UsageError, match=r"-m pip install .*/.*\[fleet\]|\[fleet\] @ \w+"):
        address.require_extra()
    from_git = {"url": "file:///src/sizeup", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    assert address.install_remedy(from_git).endswith("'sizeup[fleet] @ git+file:///src/sizeup@abc'")
