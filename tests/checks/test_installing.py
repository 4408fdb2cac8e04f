"""Real installers, with packages that the tests make and an index that never answers."""

import json
import os
import shutil
import socket
import subprocess
import sys
import zipfile
from contextlib import contextmanager

import pytest

from sizeup.checks import agent_setup, installed_files, languages
from sizeup.checks.installing import Installer
from sizeup.checks.languages import python_requirements
from sizeup.checks.manifests import Tree
from sizeup.checks.steps import CheckPlan, CiStep
from sizeup.checks.steps import Job as CiJob
from sizeup.errors import SizeupError
from tests.support.repos import Project
from tests.support.workspaces import Job, fingerprint, inside

LIMITS = {"timeout": 120}
needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")


@pytest.fixture(autouse=True)
def no_index(home, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        for name in ("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "NPM_CONFIG_REGISTRY"):
            monkeypatch.setenv(name, address)
        monkeypatch.setenv("PIP_RETRIES", "1")  # It names the cause only when it tries again.
        for name in ("UV_HTTP_RETRIES", "NPM_CONFIG_FETCH_RETRIES"):
            monkeypatch.setenv(name, "0")
        for name in ("AUDIT", "UPDATE_NOTIFIER"):
            monkeypatch.setenv(f"NPM_CONFIG_{name}", "false")
        yield


def ci(*commands, **more):
    roles = {True: "setup", False: "check"}
    steps = [
        CiStep(command=command, source="ci.yml: a", role=roles[languages.is_install(command)])
        for command in commands
    ]
    return CiJob(name="a", steps=tuple(steps), **more)


def own_setup(*commands):
    steps = [CiStep(command=command, source="sizeup.toml", role="setup") for command in commands]
    return CiJob(name="a", steps=tuple(steps))


class Bench:
    """Runs jobs in a workspace, as a round of checks does."""

    def __init__(self, ws, settings):
        self.ws, self.settings = ws, settings
        self.write = inside(ws).write

    def run(self, job):
        """Gives what the last step printed, or None if a step failed."""
        self.ws.remove_leftovers()
        installer, self.installed, said = Installer(self.ws, self.settings, LIMITS), [], ""
        env = installer.variables(job)
        self.notes, self.finish = installer.notes, installer.finish
        for step in job.steps:

            def start(variables, step=step):
                self.installed += [step.command] * (step.role == "setup")
                return self.ws.run(step.command, variables, step.folder, downloads=True, **LIMITS)

            if step.role == "setup":
                result = installer.ensure(job, step, env, start)
                passed, self.output = result.ok, result.output
            else:
                ended = start(env)
                passed, self.output, said = ended.code == 0, ended.output, ended.output.strip()
            if not passed:
                return None
        return said


@contextmanager
def bench(project, run="r1", lane=None, **settings):
    with (job := Job(project, run, **settings)).open(lane=lane) as ws:
        yield Bench(ws, job.settings)


def test_set_up_runs_again_only_when_what_it_read_has_changed(project):
    project.write({"deps.list": "a\n"})
    job = own_setup("mkdir -p deps data; cp deps.list deps/x")
    for run, changes, times in [
        ("r1", {}, 1),
        ("r2", {"shop/cart.py": ""}, 0),
        ("r3", {"deps.list": "b\n"}, 1),
    ]:
        with bench(project, run) as b:
            b.write(changes)
            assert b.run(job) == ""
            assert len(b.installed) == (times if sys.platform == "linux" else 1)
            assert inside(b.ws).read("deps/x") == inside(b.ws).read("deps.list")
            assert os.path.isdir(f"{b.ws.path}/data")
            assert b.ws.changes(b.ws.head) == list(changes)


def test_a_new_file_in_a_folder_that_set_up_made_is_the_agents_work(project):
    with bench(project) as b:
        b.run(job := own_setup("mkdir -p gen && touch gen/.keep"))
        b.write({"gen/new.py": ""})
        b.run(job)
        assert b.ws.changes(b.ws.head) == ["gen/new.py"]


def test_jobs_that_fill_one_place_differently_each_keep_their_own(project):
    project.write({".gitignore": "deps/\n"})
    jobs = [own_setup(f"mkdir -p deps; touch deps/{name}") for name in "ab"]
    with bench(project) as b:
        for number, name in enumerate("abab"):
            b.run(jobs[number % 2])
            assert os.listdir(f"{b.ws.path}/deps") == [name]
            assert len(b.installed) == (number < 2)


def test_a_failing_configured_set_up_is_an_error_that_leaves_no_work(project):
    with bench(project, setup=("touch half; echo >> README.md; echo broken; false",)) as b:
        with pytest.raises(SizeupError, match="broken"):
            agent_setup.prepare(b.ws, b.settings, CheckPlan(), LIMITS)
        assert b.ws.close() is None


def wheel(folder, name, version="1", code="", needs=()):
    folder.mkdir(exist_ok=True)
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": code,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {need}\n" for need in needs),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*files, f"{info}/RECORD"))
    with zipfile.ZipFile(path := folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for inner, text in files.items():
            archive.writestr(inner, text)
    return path


def users_environment(project, *wheels):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.path / ".venv"])
    (packages,) = project.path.glob(".venv/lib/*/site-packages")
    for one in wheels:
        shutil.unpack_archive(one, packages, "zip")
    return packages


def finds(*names):
    found = f"[name for name in {names!r} if importlib.util.find_spec(name)]"
    return f'python -c "import importlib.util; print(*{found})"'


def test_each_job_has_only_the_python_packages_that_it_installs(project, tmp_path):
    wheels = [wheel(project.path / "wheels", name) for name in ("one", "two", "mine")]
    users_environment(project, wheels[2])
    project.write({"r.txt": "one\n"})
    look = finds("one", "two", "mine")
    first, second = ci("pip install -f wheels -r r.txt", look), ci("pip install wheels/two*", look)
    before = fingerprint(project)
    with bench(project) as b, bench(project, lane="base") as beside:
        assert [b.run(job) for job in (first, second, first)] == ["one", "two", "one"]
        assert b.installed == []
        assert (beside.run(first), beside.installed) == ("one", [])
        assert beside.run(ci(first.steps[0].command, "python -c 'import one; print(one)'")).count(
            beside.ws.tools_dir
        )
        b.write({"r.txt": "two\n"})
        assert b.run(first) == "two"
    assert fingerprint(project) == before


def test_with_no_index_the_users_packages_stand_in_for_those_that_are_asked_for(project, tmp_path):
    wheels = [wheel(tmp_path / "w", "inner"), wheel(tmp_path / "w", "undeclared")]
    users_environment(project, wheel(tmp_path / "w", "outer", needs=["inner"]), *wheels)
    project.write({"requirements.txt": "outer>=1  # a comment\n"})
    job = ci("pip install -r requirements.txt", finds("outer", "inner", "undeclared"))
    with bench(project) as b:
        assert b.run(job) == "outer inner"
        assert "could not reach its package index" in b.notes[0]
        b.write({"requirements.txt": "outer>=2\n"})
        assert b.run(job) is None


def test_with_no_index_poetrys_groups_are_asked_for_too(project, tmp_path):
    pyproject = (
        '[tool.poetry.dev-dependencies]\nold = "*"\n'
        '[tool.poetry.group.test.dependencies]\nrunner = "*"\n'
        "[tool.poetry.group.docs]\noptional = true\n"
        '[tool.poetry.group.docs.dependencies]\nmanual = "*"\n'
    )
    project.write({"pyproject.toml": pyproject, "poetry.lock": ""})
    asked = python_requirements.asked_by(Tree(str(project.path)), CiStep(command="poetry install"))
    assert sorted(asked.needed) == ["old", "runner"]


def test_a_job_that_installs_nothing_has_a_copy_of_the_users_packages(tmp_path):
    files = {"pyproject.toml": "", "src/calc/__init__.py": "X = 1\n", "src/old.py": ""}
    project = Project.create(tmp_path / "my calc", files)
    packages = users_environment(project, wheel(tmp_path / "w", "dep", code="Y = 1\n"))
    (packages / "editable.pth").write_text(f"{project.path}/src\n")
    before = fingerprint(project)
    job = ci(f".venv/bin/python -c 'import calc, dep; print(calc.X, dep.Y)'; {finds('old')}")
    with bench(project) as b:
        b.write({"src/calc/__init__.py": "X = 2\n", "src/old.py": None})
        b.run(ci("echo 'Y = 2' > \"$(python -c 'import dep; print(dep.__file__)')\""))
        assert b.run(job) == "2 1"
        assert b.ws.changes(b.ws.head) == ["src/calc/__init__.py", "src/old.py"]
    assert fingerprint(project) == before


def test_a_start_up_file_of_an_environment_elsewhere_finds_its_module(
    project, tmp_path, monkeypatch
):
    elsewhere = Project(tmp_path / "elsewhere")
    packages = users_environment(elsewhere, wheel(tmp_path / "w", "hook"))
    (packages / "hook.pth").write_text("import hook\n")
    monkeypatch.setenv("PATH", f"{elsewhere.path}/.venv/bin:{os.environ['PATH']}")
    project.write({"pyproject.toml": ""})
    with bench(project) as b:
        assert b.run(ci("python -c 'import sys; print(\"hook\" in sys.modules)'")) == "True"


def test_without_ci_nothing_is_installed_that_the_user_has(tmp_path):
    files = {"requirements.txt": "pytest\n", "test_a.py": "def test_a(): pass\n"}
    with bench(Project.create(tmp_path / "p", files)) as b:
        (job,) = languages.usual_jobs(Tree(b.ws.path))
        assert "1 passed" in b.run(job)
        assert b.installed == []
        b.write({"requirements.txt": "pytest==0.0.0\n"})
        assert b.run(job) is None


def packed(tmp_path, **scripts):
    """A project with one dependency, which is a file of its own."""
    package = {"package.json": '{"name": "dep", "version": "1.0.0"}', "index.js": "exports.a = 1"}
    Project(tmp_path / "dep" / "package").write(package)
    manifest = {"scripts": scripts, "dependencies": {"dep": "file:dep.tar.gz"}}
    files = {"package.json": json.dumps(manifest), ".gitignore": "node_modules", "fix/a.js": "2"}
    project = Project.create(tmp_path / "web", files)
    shutil.make_archive(project.path / "dep", "gztar", tmp_path / "dep", "package")
    subprocess.run(["npm", "install", "--silent"], cwd=project.path, check=True)
    return project


@needs_npm
def test_node_modules_are_as_a_fresh_clone_would_have_them(tmp_path):
    project = packed(tmp_path, postinstall="cat fix/*.js > node_modules/dep/b.js")
    job = ci("npm ci", "cat node_modules/dep/*.js")
    with bench(project) as b:
        assert agent_setup.prepare(b.ws, b.settings, CheckPlan(jobs=(job,)), LIMITS) == []
        b.write({"node_modules/.cache/x": ""})
        assert (b.run(job), b.installed) == ("2exports.a = 1", [])
        b.write({"node_modules/dep/index.js": "edited"})
        assert b.run(job) == "2exports.a = 1"
        assert "had been edited" in b.notes[0]
        b.write({"fix/b.js": "3"})
        assert b.run(job) == "23exports.a = 1"
        b.write({"package.json": '{"dependencies": {"dep": "file:dep.tar.gz", "x": "file:fix"}}'})
        assert b.run(job) is None


@needs_npm
@pytest.mark.parametrize("edited", [False, True])
def test_the_users_node_modules_are_borrowed_only_if_untouched(tmp_path, home, edited):
    project = packed(tmp_path)
    shutil.rmtree(home / ".npm")
    for name in ("package.json", "package-lock.json"):  # as if it came from a registry
        text = project.read(name).replace('"resolved": "file:dep.tar.gz",', "")
        project.write({name: text.replace("file:dep.tar.gz", "^1")})
    if edited:
        project.write({"node_modules/dep/index.js": "edited"})
    with bench(project) as b:
        said = b.run(ci("npm ci", "cat node_modules/dep/index.js"))
        assert (said, b.installed) == ((None, ["npm ci"]) if edited else ("exports.a = 1", []))


def test_with_no_index_pnpm_keeps_packages_from_another_store(project, tmp_path, monkeypatch):
    # Like pnpm, this downloads everything again unless its record names the store in use.
    pnpm = (
        '#!/bin/sh\n[ "$1" = store ] && exec echo /new/store\n'
        "grep -qs /new/store node_modules/.modules.yaml && exit\n"
        "rm -rf node_modules; echo 'getaddrinfo ENOTFOUND registry'; exit 1\n"
    )
    project.commit({"package.json": "{}", ".gitignore": "node_modules\n"})
    record = "storeDir: /old/store\n"
    project.write({"node_modules/.modules.yaml": record, "node_modules/dep/index.js": "mine"})
    Project(tmp_path / "bin").write({"pnpm": pnpm})
    (tmp_path / "bin/pnpm").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    with bench(project) as b:
        assert b.run(ci("pnpm install", "cat node_modules/dep/index.js")) == "mine"
    assert project.read("node_modules/.modules.yaml") == record


def test_a_folder_beside_the_checkout_is_there_too_and_cannot_be_harmed(project, tmp_path):
    Project(tmp_path / "lib").write({"index.js": "mine", ".env": "KEY=1"})
    Project(tmp_path / "private").write({"diary": ""})
    project.write({"package.json": '{"dependencies": {"lib": "file:../lib"}}'})
    with bench(project) as b:
        for _ in range(2):
            assert b.run(ci("cat ../lib/index.js; echo x > ../lib/index.js; true"))[:4] == "mine"
        b.write({"package.json": '{"dependencies": {"a": "file:../private"}}'})
        assert b.run(ci("cat ../private/diary || cat ../lib/.env")) is None
    assert (tmp_path / "lib" / "index.js").read_text() == "mine"


def test_the_version_that_ci_names_is_used_if_the_machine_has_it(project, home):
    project.write({"package.json": "{}"})
    for version in ("v97.1.0", "v98.2.0", "v98.10.0"):
        program = home / ".nvm" / "versions" / "node" / version / "bin" / "node"
        Project(program.parent).write({"node": f"#!/bin/sh\necho {version}\n"})
        program.chmod(0o755)
    with bench(project) as b:
        assert b.run(ci("node --version", versions={"node": "98.x"})) == "v98.10.0"


def test_every_job_has_python_when_the_checkouts_environment_is_active(
    project, tmp_path, monkeypatch
):
    users_environment(project, wheel(tmp_path / "w", "pad"))
    monkeypatch.setenv("PATH", f"{project.path}/.venv/bin:{os.environ['PATH']}")
    project.write({"requirements.txt": "pad\n"})
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    job = ci("pip install -r requirements.txt", finds("pad"), versions={"python": version})
    with bench(project) as b:
        agent_setup.prepare(b.ws, b.settings, CheckPlan(), LIMITS)
        assert os.path.islink(f"{b.ws.path}/.venv")
        assert b.run(job) == "pad"
        assert not any("CI uses" in note for note in b.notes)


def test_cargo_does_not_build_in_the_users_shared_folder(project, home):
    Project(home).write({".cargo/config.toml": '[build]\ntarget-dir = "/shared"\n'})
    project.write({"Cargo.toml": ""})
    with bench(project) as b:
        assert b.run(ci("echo $CARGO_TARGET_DIR")) == f"{b.ws.path}/target"


def test_a_tool_that_the_user_has_is_not_installed_unless_its_version_is_named(project):
    with bench(project) as b:
        assert (b.run(ci("pipx install git")), b.installed) == ("", [])
        assert b.run(ci("pipx install git==1")) is None


def test_a_job_does_not_see_what_was_installed_for_the_agent(project):
    with bench(project, setup=("mkdir deps; touch deps/x",)) as b:
        agent_setup.prepare(b.ws, b.settings, CheckPlan(), LIMITS)
        assert b.run(ci("test -e deps/x")) is None
        b.finish()
        assert os.listdir(f"{b.ws.path}/deps") == ["x"]


LOCK = """version = 1
requires-python = ">=3.9"

[[package]]
name = "p"
version = "1"
source = {{ virtual = "." }}
dependencies = [{{ name = "pad" }}]
metadata = {{ requires-dist = [{{ name = "pad" }}] }}

[[package]]
name = "pad"
version = "{version}"
source = {{ registry = "{index}" }}
wheels = [{{ url = "{index}pad-{version}-py3-none-any.whl" }}]
"""


@pytest.mark.skipif(not shutil.which("uv"), reason="uv is not installed")
def test_the_users_packages_stand_in_for_a_lock_only_in_its_versions(project, tmp_path):
    users_environment(project, wheel(tmp_path / "w", "pad"), wheel(tmp_path / "w", "undeclared"))
    project.write({"pyproject.toml": "[project]\nname='p'\nversion='1'\ndependencies=['pad']\n"})
    job = ci("uv sync --frozen", finds("pad", "undeclared"))
    with bench(project) as b:
        for version, found in (("1", "pad"), ("2", None)):
            b.write({"uv.lock": LOCK.format(version=version, index=os.environ["UV_DEFAULT_INDEX"])})
            assert b.run(job) == found


def test_installing_the_same_editable_project_again_is_no_edit(tmp_path):
    def digest(path, built):
        files = {"a.pth": path, "a-1.dist-info/METADATA": "a", "a-1.dist-info/uv_cache.json": built}
        Project(tmp_path / ".venv").write(files)
        os.utime(tmp_path / ".venv" / "a.pth", (len(built), len(built)))
        return installed_files.digest(str(tmp_path), [".venv"])

    assert digest("/one", "1") == digest("/one", "22") != digest("/two", "22")
