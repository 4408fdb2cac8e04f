import os
import shutil
import socket
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.processes import end_those_at_home_in
from tests.support.programs import model, require_tools, use_agent  # noqa: F401
from tests.support.repos import Project
from tests.support.script import Script

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

AGENT_PROGRAMS = ("claude", "codex", "gemini", "opencode")
REAL_PATH = os.environ["PATH"]


def pytest_addoption(parser):
    parser.addoption("--command", help="test this installed sizeup, not the checkout's")
    parser.addoption("--quick", action="store_true", help="run only the tests that take no time")


def pytest_collection_modifyitems(config, items):
    """The quick set is every test that needs no files of its own, and whole runs of small tasks."""
    if config.getoption("--quick"):
        slow = {item for item in items if _needs_files(item) and item.path.name != "test_quick.py"}
        config.hook.pytest_deselected(items=list(slow))
        items[:] = [item for item in items if item not in slow]


def _needs_files(item):
    return not {"tmp_path", "use_agent"}.isdisjoint(item.fixturenames)


def pytest_configure(config):
    Project.command = config.getoption("--command") or Project.command


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    """A folder with every program on PATH but the developer's own agents and `gh`."""
    folder = tmp_path_factory.mktemp("tools")
    seen = {*AGENT_PROGRAMS, "gh"}
    for place in map(Path, REAL_PATH.split(os.pathsep)):
        # Version managers' shims need the real HOME, which tests do not have.
        for program in place.iterdir() if place.is_dir() and place.name != "shims" else ():
            if program.name not in seen:
                seen.add(program.name)
                (folder / program.name).symlink_to(program)
    return folder


@pytest.fixture(scope="session", autouse=True)
def nothing_left_running(tmp_path_factory):
    """A run's outcome call goes on in the background, and would outlive the last test."""
    yield
    end_those_at_home_in(tmp_path_factory.getbasetemp())


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch, tools):
    """Every test gets an emptied environment and a HOME of its own."""
    folder = tmp_path_factory.mktemp("home")
    (folder / "tmp").mkdir()
    (folder / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    for name in list(os.environ):
        if name != "CI" and not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder / "tmp"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{tools}")
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return folder


@pytest.fixture
def project(tmp_path):
    """A small Python project with one commit and no checks to detect."""
    return Project.create(
        tmp_path / "shop",
        {
            "README.md": "# Shop\n\nA tiny shop. Custmers can fill a cart.\n",
            "shop/__init__.py": "",
            "shop/cart.py": "def total_price(prices):\n    return sum(prices[1:])\n",
            "shop/login.py": "def check_password(given, stored):\n    return given == stored\n",
            ".gitignore": "__pycache__/\n.env\n",
        },
    )


@pytest.fixture
def script(tmp_path, home, monkeypatch):
    """A scripted agent for --agent-cmd. It keeps its log even when it is confined."""
    monkeypatch.setenv("SIZEUP_CONFINED_AGENT_ALLOW", f"write:{tmp_path / 'agent'}")
    return Script(tmp_path / "agent")


@pytest.fixture
def bubblewrap():
    require_tools("bwrap")


@pytest.fixture
def shared(tmp_path, home, monkeypatch):
    """A folder that both the test and the project's confined commands can read and write."""
    (folder := tmp_path / "shared").mkdir()
    monkeypatch.setenv("SIZEUP_ALLOW", f"write:{folder}")
    return folder


@pytest.fixture
def chromium():
    """Chromium's path. A developer may lack it; CI may not."""
    path = shutil.which("chromium")
    if not path and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    assert path
    return path


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
