"""The sandbox's network. Every host here is a made-up name for a server of the test's own."""

import shlex
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sizeup.workspace import package_tools
from sizeup.workspace.machine import gateway
from sizeup.workspace.machine.port_bridge import copy_to_socket, in_background
from tests.support.workspaces import Job, inside

pytestmark = pytest.mark.usefixtures("bubblewrap")
ELSEWHERE = "192.0.2.7"  # No connection goes there: `web` turns each one to its own server.
FETCH = """\
import sys, urllib.request
for host in sys.argv[1:]:
    try:
        print(urllib.request.urlopen(f"http://{host}", timeout=30).read().decode())
    except OSError as error:
        print(error, file=sys.stderr)
"""


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"reached {self.headers['Host']}".encode())

    def do_CONNECT(self):
        self.server.tunnels.append((self.path, self.headers["Proxy-Authorization"]))
        self.send_response(200)
        self.end_headers()
        with socket.create_connection(self.server.server_address) as target:
            in_background(copy_to_socket, self.connection.fileno(), target)
            copy_to_socket(target.fileno(), self.connection)

    def log_message(self, *_):
        pass


@pytest.fixture
def web(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Echo)
    server.tunnels = []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    look_up, connect = socket.getaddrinfo, socket.create_connection

    def made_up(host, *args, **options):
        names = {"rebound.example": "127.0.0.1"}
        usual = ELSEWHERE if host.endswith(".example") else host
        return look_up(names.get(host, usual), *args, **options)

    def turned(address, *args):
        return connect(server.server_address if address[0] == ELSEWHERE else address, *args)

    monkeypatch.setattr(gateway.socket, "getaddrinfo", made_up)
    monkeypatch.setattr(gateway.socket, "create_connection", turned)
    answers = package_tools.Answers(hosts=("index.example",), caches=())
    monkeypatch.setattr(package_tools, "ask", lambda _: answers)
    yield server
    server.shutdown()
    server.server_close()


def fetch(ws, *hosts, **options):
    return ws.run(f"python -c {shlex.quote(FETCH)} {' '.join(hosts)}", timeout=60, **options).output


def reached(ws, *hosts, **options):
    lines = fetch(ws, *hosts, **options).splitlines()
    return [line.removeprefix("reached ") for line in lines if line.startswith("reached ")]


def test_a_check_reaches_the_indexes_and_the_allowed_hosts_with_no_proxy_settings(project, web):
    allow = ("host:*.own.example", "host:odd.example:8081", f"host:{ELSEWHERE}:8082")
    wanted = ["index.example", "a.own.example", "odd.example:8081", f"{ELSEWHERE}:8082"]
    with Job(project, allow=allow).open() as ws:
        assert reached(ws, *wanted, "other.example", "index.example:8081") == wanted
        assert "proxy" not in ws.run("env | cut -d= -f1", timeout=60).output.lower()


def test_set_up_reaches_any_host_but_nothing_on_this_machine(project, web):
    own = f"localhost:{web.server_port}"
    with Job(project).open() as ws:
        assert reached(ws, "a.example", "rebound.example", own, downloads=True) == ["a.example"]
        assert reached(ws, "a.example") == []
        assert reached(ws, "a.example", own, any_host=True) == ["a.example"]


def test_set_up_loses_its_reach_and_its_secrets_to_a_strangers_work(project, web, monkeypatch):
    monkeypatch.setenv("FOR_INSTALLS", "given")
    job = Job(project, setup_secrets=("FOR_INSTALLS",), allow=("host:mine.example",))
    hosts = ("index.example", "mine.example", "a.example")
    with job.open(for_stranger=True) as ws:

        def secret(**options):
            return ws.run('printf "$FOR_INSTALLS"', timeout=60, **options).output

        assert (secret(), secret(downloads=True)) == ("", "given")
        assert reached(ws, *hosts, downloads=True) == list(hosts)
        inside(ws).write({"setup.py": ""})
        assert (reached(ws, *hosts, downloads=True), secret(downloads=True)) == ([hosts[0]], "")


def test_an_index_on_the_users_loopback_is_reached(project, web, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"http://{(own := f'127.0.0.1:{web.server_port}')}/simple")
    with Job(project).open() as ws:
        assert reached(ws, own) == [own]


def test_the_users_proxy_carries_what_is_allowed_and_its_login_stays_outside(
    project, web, monkeypatch
):
    monkeypatch.setenv("http_proxy", f"http://me:pw@127.0.0.1:{web.server_port}")
    with Job(project).open() as ws:
        assert reached(ws, "index.example", "other.example") == ["index.example"]
        assert "me:pw" not in ws.run("env", timeout=60).output
    assert web.tunnels == [("index.example:80", "Basic bWU6cHc=")]


def test_a_refused_host_is_named_with_the_line_that_admits_it(project, web):
    with Job(project, allow=("web",)).open() as ws:
        said = ws.withheld(fetch(ws, "other.example"))
    assert '`allow = ["web", "host:other.example"]`' in said


def test_a_server_of_the_users_is_named_and_can_be_admitted(project, web, free_port):
    own, line = f"localhost:{web.server_port}", f"host:localhost:{web.server_port}"
    with Job(project).open() as ws:
        assert reached(ws, own) == []
        assert line in ws.withheld(f"Error: connect ECONNREFUSED 127.0.0.1:{web.server_port}")
        assert ws.withheld(f"Error: connect ECONNREFUSED 127.0.0.1:{free_port}") is None
    for allow in (line, "network"):
        with Job(project, allow=(allow,)).open() as ws:
            assert reached(ws, own) == [own]
