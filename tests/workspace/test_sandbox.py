import os
import shutil

import pytest

from sizeup import config
from sizeup.config import Settings
from sizeup.workspace import package_tools, sandbox
from sizeup.workspace.machine import user_home, variables
from tests.support.repos import Project


@pytest.fixture
def user(home):
    return Project(home)


def reach(project):
    return package_tools.ask(str(project.path))


def test_hosts_come_from_the_users_tools_and_never_from_the_project(project, user, monkeypatch):
    user.write(
        {
            ".config/pip/pip.conf": "[global]\nindex-url = https://me:pw@py.example/simple\n",
            ".npmrc": "registry=https://js.example/\n@own:registry=http://localhost:4873/\n",
            ".config/uv/uv.toml": '[[index]]\nurl = "https://uv.example/simple"\n',
        }
    )
    project.write({".npmrc": "registry=https://clone.example/\n"})
    project.write({"bin/npm": f"#!/bin/sh\ntouch {project.path}/ran\n"})
    (project.path / "bin/npm").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.path}/bin:{os.environ['PATH']}")
    monkeypatch.chdir(project.path)
    hosts = set(reach(project).hosts)
    assert hosts >= {"py.example", "js.example", "uv.example"}
    assert not hosts & {"clone.example", "localhost"}
    assert not (project.path / "ran").exists()


def test_the_tools_are_asked_again_only_after_a_change(project, user, home, monkeypatch):
    user.write({"bin/gem": f"#!/bin/sh\necho >> {home}/asked\necho https://one.example\n"})
    (home / "bin/gem").chmod(0o755)
    monkeypatch.setenv("PATH", str(home / "bin"))
    assert reach(project).hosts == reach(project).hosts == ("one.example",)
    assert user.read("asked") == "\n"
    monkeypatch.setenv("UV_DEFAULT_INDEX", "https://two.example/simple")
    assert reach(project).hosts == ("one.example", "two.example")


def test_cargos_indexes_are_those_that_it_has_used(project, user, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    assert reach(project).hosts == ()
    about = '{"dl": "https://files.example/crates", "api": "https://publish.example"}'
    names = ("my-index.example-1f/config.json", "forge.example-2e/config.json")
    user.write({f".cargo/registry/index/{name}": about for name in names})
    (user.path / ".cargo/registry/index/forge.example-2e/.git").mkdir()
    assert reach(project).hosts == ("files.example", "my-index.example")


@pytest.mark.skipif(not shutil.which("mvn"), reason="needs Maven")
def test_mavens_default_repository_comes_from_maven(project):
    assert any("maven" in host for host in reach(project).hosts)


def test_secrets_are_known_by_name_or_by_what_they_hold(project, user, home, monkeypatch):
    user.write({".aws/config": "", ".npmrc": "//js.example/:_authToken=x\n", ".gemrc": "gem: -N\n"})
    given = {"A_TOKEN": "x", "DB": "postgres://me:pw@db/x", "OWN": "x", "MAX_TOKENS": "9"}
    for name, value in {**given, "PATH": "/nowhere"}.items():
        monkeypatch.setenv(name, value)
    assert user_home.secret_paths() == (f"{home}/.aws", f"{home}/.npmrc")
    assert variables.secret_names(Settings(api_key_env="OWN")) == ("A_TOKEN", "DB", "OWN")


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (
            "registry=https://js.example/\n//js.example/:_authToken=x\n",
            "registry=https://js.example/\n",
        ),
        ("index-url = https://me:pw@py.example/simple", "index-url = https://py.example/simple"),
        ("<id>own</id><password>a\nb</password><url>u</url>", "<id>own</id><url>u</url>"),
        ("BUNDLE_GEMS__EXAMPLE__COM: me:pw\nBUNDLE_JOBS: 4\n", "BUNDLE_JOBS: 4\n"),
    ],
)
def test_a_tools_settings_keep_their_index_and_lose_their_login(text, left):
    assert user_home.without_logins(text) == left


def test_commands_get_ordinary_variables_but_no_secret_and_no_way_to_the_users_data(monkeypatch):
    ordinary = {"FEATURE_X": "on", "RUST_BACKTRACE": "1", "AWS_REGION": "eu", "DB_POOL": "4"}
    kept_back = {"STRIPE_KEY": "x", "PGHOST": "db", "TEST_DB_NAME": "mine", "SSH_AUTH_SOCK": "/s"}
    kept_back |= {"STORE": "redis://localhost/0", "KUBECONFIG": "/k", "HTTPS_PROXY": "http://p"}
    index = {"PIP_INDEX_URL": "https://me:pw@py.example/simple"}
    for name, value in (ordinary | kept_back | index).items():
        monkeypatch.setenv(name, value)
    own = variables.in_sandbox(Settings(), ["PGHOST"], trusted=True)
    assert own.keys() & {*ordinary, *kept_back} == {*ordinary, "PGHOST"}
    strangers = variables.in_sandbox(Settings(), [], trusted=False)
    assert not strangers.keys() & {*ordinary, *kept_back}
    assert own["PIP_INDEX_URL"] == strangers["PIP_INDEX_URL"] == "https://py.example/simple"


def test_a_stranger_sees_toolchains_without_the_keys_in_them(project, user, home, monkeypatch):
    names = (".cargo/bin/cargo", ".cargo/credentials.toml", ".local/bin/x", ".local/share/diary")
    user.write(dict.fromkeys((*names, "bin/y"), ""))
    folders = (home / name for name in (".cargo/bin", ".local/bin", "bin"))
    monkeypatch.setenv("PATH", ":".join([*map(str, folders), os.environ["PATH"]]))
    readable = sandbox.view(Settings(), project.repo).readable
    own = {os.path.relpath(path, home) for path in readable if path.startswith(str(home))}
    assert own == {".cargo/bin", ".local/bin", "bin"}
    assert not [path for path in readable if path.startswith(str(project.path))]


def test_only_the_users_own_commands_bring_their_scripts_into_view(project, user, home):
    user.write({"mine.sh": "", "diary/one.sh": ""})
    project.write({"sizeup.toml": f'setup = ["sh {home}/diary/one.sh"]', "env/pyvenv.cfg": ""})
    (project.path / "env/bin").mkdir()
    (project.path / "env/bin/python").symlink_to(home / "diary")
    (project.path / "node_modules").symlink_to(home / "diary")
    settings = config.load(str(project.path), checks=[f"sh {home}/mine.sh"])
    readable = sandbox.view(settings, project.repo).readable
    assert f"{home}/mine.sh" in readable
    assert [path for path in readable if "diary" in os.path.realpath(path)] == []
