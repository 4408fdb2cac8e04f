"""What ordinary suites find in the sandbox, and what lasts from one command to the next."""

import os
import pty
import select
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from sizeup.workspace.machine import private_home
from tests.support.processes import wait_until
from tests.support.repos import Project
from tests.support.workspaces import Job, inside

pytestmark = pytest.mark.usefixtures("bubblewrap")


def output(ws, command, **options):
    done = ws.run(command, timeout=60, **options)
    assert done.code == 0, done.output
    return done.output.strip()


def serve(port):
    """A line that returns once a server is up in the background."""
    start = f"python -m http.server -b 127.0.0.1 {port} & echo $! > $HOME/pid"
    return f"{start}; until {asks(port)} 2>/dev/null; do sleep 0.05; done"


def asks(port):
    return f"python -S -c 'import urllib.request as u; u.urlopen(\"http://127.0.0.1:{port}\")'"


@pytest.mark.parametrize("confine", [True, False])
def test_a_server_lasts_through_its_job_and_no_longer(project, free_port, confine):
    with Job(project, confine=confine).open() as ws:
        with ws.job():
            output(ws, serve(free_port))
            output(ws, f"{asks(free_port)} && {asks(free_port)} && kill -0 $(cat $HOME/pid)")
        assert ws.run(asks(free_port), timeout=60).code


def test_two_workspaces_and_the_user_have_the_same_port_at_once(project):
    with socket.create_server(("127.0.0.1", 0)) as users:
        port = users.getsockname()[1]
        with Job(project).open() as one, Job(project, "r2").open() as other:
            with one.round_of_checks(), other.round_of_checks(), one.job(), other.job():
                for ws in (one, other):
                    output(ws, serve(port))
            assert not select.select([users], [], [], 0)[0]


def test_without_ports_of_their_own_rounds_take_turns(project):
    stop = threading.Event()
    threading.Timer(0.3, stop.set).start()
    jobs = [Job(project, run, confine=False) for run in ("r1", "r2")]
    with jobs[0].open() as one, jobs[1].open() as other:
        with one.round_of_checks(), other.round_of_checks(stop):
            assert stop.is_set()
        with other.round_of_checks(never := threading.Event()):
            assert not never.is_set()


def test_a_command_that_hangs_or_is_missing_ends_as_it_would_outside(project):
    with Job(project).open() as ws:
        assert ws.run("setsid sleep 60 & sleep 60", timeout=0.3).ended == "timeout"
        assert "sleep" not in output(ws, "cat /proc/[0-9]*/comm")
        assert ws.run(["no-such-program"], timeout=60).code == 127
        assert ws.run("kill -9 -1; kill -9 $$", timeout=60).code == -9
        assert output(ws, "yes | head -1") == "y"


def test_the_home_and_tmp_are_private_and_the_home_stays_warm(project, home):
    write = "mkdir -p ~/.cache/shop; echo 1 >> ~/.cache/shop/n; git config --global shop.n 1"
    for _ in range(2):
        with Job(project).open() as ws:
            output(ws, f"{write}; test ! -e /tmp/shop-left && touch /tmp/shop-left")
            count, scratch = output(ws, "cat ~/.cache/shop/n"), ws.scratch_dir
            by_account = output(ws, "getent passwd $(id -u) | cut -d: -f6")
            assert by_account == output(ws, "echo $HOME")
    assert count == "1\n1" and "shop" not in (home / ".gitconfig").read_text()
    assert not any(map(os.path.exists, (home / ".cache/shop", "/tmp/shop-left", scratch)))


@pytest.mark.parametrize("moved", [None, "variable", "settings"])
def test_the_users_caches_show_through_and_are_never_changed(project, home, monkeypatch, moved):
    if not private_home._overlays_work(str(home / "trial")):
        pytest.skip("This kernel or file system has no overlays for ordinary users.")
    name, find = "elsewhere" if moved else ".npm", "echo ${npm_config_cache:-~/.npm}"
    Project(home).write({f"{name}/entry": "mine\n"})
    if moved == "variable":
        monkeypatch.setenv("npm_config_cache", f"{home}/{name}")
    elif moved:
        Project(home).write({".npmrc": f"cache={home}/{name}\n"})
        find = "cut -d= -f2 ~/.npmrc"
    with Job(project).open() as ws:
        assert output(ws, f"cd $({find}); echo more >> entry; cat entry") == "mine\nmore"
    assert (home / name / "entry").read_text() == "mine\n"


def test_without_overlays_toolchains_still_show_and_caches_start_empty(project, home, monkeypatch):
    monkeypatch.setattr(private_home, "_overlays_work", lambda _: False)
    Project(home).write({".rustup/settings.toml": "mine", ".npm/entry": "mine"})
    with Job(project).open() as ws:
        assert output(ws, "cat ~/.rustup/settings.toml; touch ~/.npm/new") == "mine"
        assert ws.run("echo more > ~/.rustup/settings.toml", timeout=60).code
    assert os.listdir(home / ".npm") == ["entry"]


def test_a_link_left_in_the_home_leads_no_later_write_outside(project, home):
    Project(home).write({".npm/entry": "", "diary/today": "mine"})
    with Job(project).open() as ws:
        private = Path(output(ws, "echo $HOME"))
    for name in (".npm", ".config", ".gitconfig"):
        subprocess.run(["rm", "-r", private / name], check=True)
        (private / name).symlink_to(home / ("diary/today" if name == ".gitconfig" else "diary"))
    with Job(project).open() as ws:
        output(ws, "touch ~/.npm/new ~/.config/new")
    assert [(file.name, file.read_text()) for file in (home / "diary").iterdir()] == [
        ("today", "mine")
    ]


def test_an_indexs_login_is_hidden_until_the_user_admits_it(project, home):
    Project(home).write({".npmrc": "registry=https://js.example/\n//js.example/:_authToken=x\n"})
    with Job(project).open() as ws:
        assert output(ws, f"cat ~/.npmrc; cat {home}/.npmrc 2>/dev/null; :").count("_auth") == 0
        assert '["read:~/.npmrc"]' in ws.withheld("npm error code E401")
    with Job(project, allow=("read:~/.npmrc",)).open() as ws:
        assert "_authToken" in output(ws, "cat ~/.npmrc")


def test_only_the_sibling_folders_that_the_project_names_can_be_read(project, tmp_path):
    Project(tmp_path).write({"lib/a.txt": "a", "lib/.env": "KEY=1", "data/b": "b", "other/c": "c"})
    project.commit({"Makefile": "L = ../lib\n", "conftest.py": 'D = os.path.join("..", "data")\n'})
    project.commit({"uv.toml": f"find-links = ['{tmp_path}/wheels']"})
    Project(tmp_path).write({"wheels/w": "w"})
    with Job(project).open() as ws:
        inside(ws).write({"new.py": "# ../other\n"})
        assert output(ws, "cat ../lib/a.txt ../data/b ../lib/.env ../other/c 2>&-; :") == "ab"
        assert output(ws, f"cat {tmp_path}/wheels/w") == "w"
        ws.run("echo changed > ../lib/a.txt", timeout=60)
    assert (tmp_path / "lib/a.txt").read_text() == "a"
    with Job(project, "r2").open(for_stranger=True) as ws:
        assert ws.run(f"cat ../lib/a.txt || cat {tmp_path}/lib/a.txt", timeout=60).code


def test_a_sibling_that_set_up_copies_can_be_built_in(project):
    with Job(project).open() as ws:
        assert ws.run("mkdir ../.agent-settings", timeout=60).code
        os.mkdir(f"{ws.path}/../lib")
        output(ws, "touch ../lib/built")


def test_what_the_users_variables_name_can_be_read(project, home, monkeypatch):
    Project(home).write({"fixtures/a": "a", "notes.txt": "mine"})
    monkeypatch.setenv("FIXTURES", f"/nowhere:{home}/fixtures")
    monkeypatch.setenv("EVERYTHING", str(home))
    with Job(project).open() as ws:
        assert output(ws, f"cat {home}/fixtures/a {home}/notes.txt 2>&-; :") == "a"


@pytest.mark.parametrize(
    ("command", "line"),
    [
        ("cat {home}/data/rows", '["read:~/data/rows"]'),
        ("cat ~/data/rows", '["read:~/data/rows"]'),
        ("touch /usr/shop-output", '["write:/usr"]'),
        ("set -u; echo $STRIPE_KEY", '["env:STRIPE_KEY"]'),
        ("echo Cannot connect to the Docker daemon", '["docker"]'),
        ("echo GET /home: not found", None),
        ("cat {home}/data/absent missing.txt; echo $UNKNOWN_NAME is required", None),
    ],
)
def test_what_a_step_needs_is_named_with_its_line(project, home, monkeypatch, command, line):
    Project(home).write({"data/rows": ""})
    monkeypatch.setenv("STRIPE_KEY", "x")
    with Job(project).open() as ws:
        said = ws.withheld(ws.run(["bash", "-c", command.format(home=home)], timeout=60).output)
    assert f"allow = {line}" in said if line else said is None


def test_dockers_socket_is_closed_until_it_is_admitted(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/d")
    connect = f"cd {tmp_path}; python -c 'import socket; socket.socket(1).connect(\"d\")'"
    with socket.create_server("d", family=socket.AF_UNIX):
        for allow, for_stranger, code in [
            ((), False, 1),
            (("docker",), False, 0),
            (("docker",), True, 1),
        ]:
            with Job(project, allow=allow).open(for_stranger=for_stranger) as ws:
                assert ws.run(connect, timeout=60).code == code


def test_try_has_a_terminal_and_its_server_opens_from_outside(project, script, free_port):
    script.on("build", write={"page.txt": "the new page"})
    project.sizeup("run", "--quick", "--offline", "--agent-cmd", script.command, "Add a page")
    line = f"test -t 0 && : </dev/tty && python -m http.server -b 127.0.0.1 {free_port}"
    ours, theirs = pty.openpty()
    argv = [sys.executable, "-m", "sizeup", "try", "--", line]
    tried = subprocess.Popen(argv, cwd=project.path, stdin=theirs, stdout=theirs, stderr=theirs)

    def page():
        with socket.socket() as browser:
            if browser.connect_ex(("127.0.0.1", free_port)):
                return False
            browser.sendall(b"GET /page.txt HTTP/1.0\r\n\r\n")
            return browser.makefile().read().endswith("the new page")

    try:
        wait_until(page)
        os.write(ours, b"\x03")
        tried.wait(60)
        assert not page()
    finally:
        tried.kill()
        os.close(ours)
        os.close(theirs)
