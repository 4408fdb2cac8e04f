"""Gives each job a Python environment, as a machine in CI has one.

A job that installs what it needs starts with an empty one. Any other starts with the user's
packages, and their editable installs lead to the workspace.
"""

import glob
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import metadata
from typing import NamedTuple

from sizeup.checks import installed_files
from sizeup.checks.languages import python_requirements
from sizeup.checks.languages.language import Site
from sizeup.checks.manifests import Tree, holds, upwards
from sizeup.checks.steps import CiStep
from sizeup.workspace.artifacts import virtual_environment
from sizeup.workspace.disk import has_no_link_above, remove, size_and_time

# Commands that install just what a lock file names.
_SYNCS = re.compile(r"\buv(?: -\S+)* sync|\b(?:poetry|pdm|pipenv) (?:install|sync)")
_MAKES_DOT_VENV = re.compile(r"\buv(?: -\S+)* (?:sync|venv)")
_INSTALLS = re.compile(
    r"\bpip[\d.]*(?: -\S+)* install|\buv(?: -\S+)* (?:run|sync|pip)|\b(?:poetry|pdm|pipenv) "
    r"|\b(?:make|just|task) \S*(?:install|deps|setup|init|bootstrap)"
)
_LARGEST_COPIED = 200 * 2**20  # A larger package, such as PyTorch, is read where it is.

# This runs under the project's interpreter, which may be as old as 3.8.
_CREATE = """
import sys
del sys.path[0]
import glob, importlib.util, json, os, platform, sysconfig, venv
venv.EnvBuilder(symlinks=True).create(sys.argv[1])
pip = importlib.util.find_spec("pip")
wheels = [sysconfig.get_path("stdlib") + "/ensurepip/_bundled", "/usr/share/python-wheels"]
wheels = [wheel for folder in wheels for wheel in glob.glob(folder + "/pip-*.whl")]
print("\\n" + json.dumps({
    "program": sys.executable,
    "version": platform.python_version(),
    "folders": [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))],
    "pip": os.path.dirname(pip.origin) if pip and pip.origin else "".join(wheels[:1]),
}))
"""
_SCRIPT = """#!/bin/sh
'''exec' {python} "$0" "$@"
' '''
import sys
from {module} import {name}
sys.exit({function}())
"""


class _Interpreter(NamedTuple):
    program: str
    version: str
    folders: list[str]  # where its own packages are
    pip: str  # the folder of pip's code, or its wheel, or ""


def variables(site: Site) -> dict[str, str]:
    """Nothing here lets an installer reach an environment of the user's."""
    # Bytecode is trusted by the second and the size, so a quick edit could go unseen.
    found = {"PYTHONDONTWRITEBYTECODE": "1", "UV_COMPILE_BYTECODE": "1"}
    found |= {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "UV_VENV_CLEAR": "1"}
    if sys.platform == "linux":  # A hard link to the cache would let a check write to it.
        found["UV_LINK_MODE"] = "copy"
    home, own = site.home, f"{site.tree.root}/{_project_folder(site)}".rstrip("/") + "/.venv"
    found |= {"VIRTUAL_ENV": home, "PATH": f"{home}/bin"}
    if _MAKES_DOT_VENV.search(_setup(site)):
        found |= {"VIRTUAL_ENV": own, "PATH": f"{own}/bin:{home}/bin"}
        found |= (
            {"UV_PROJECT_ENVIRONMENT": ".venv"} if "UV_PROJECT_ENVIRONMENT" in os.environ else {}
        )
    elif _has_own_setup(site):  # It may make a .venv, or install in ours.
        found["PATH"] = f"{own}/bin:{home}/bin"
    elif _MAKES_DOT_VENV.search(site.commands):
        found["VIRTUAL_ENV"] = own
    else:
        found["UV_PROJECT_ENVIRONMENT"] = home
    if re.search(r"uv pip .*--system\b", site.commands) or "UV_SYSTEM_PYTHON" in site.settings:
        found["UV_PYTHON"] = f"{home}/bin/python"
    for tools, programs in (("PIPX_HOME", "PIPX_BIN_DIR"), ("UV_TOOL_DIR", "UV_TOOL_BIN_DIR")):
        if re.search(r"(?:pipx|uv tool) install", site.commands):
            found |= {tools: f"{home}/{tools.lower()}", programs: f"{home}/bin"}
    if "poetry config" in site.commands:
        found["POETRY_CONFIG_DIR"] = f"{home}/.cache/poetry-settings"
    found["PATH"] += f":{home}/base/bin"
    if path := os.environ.get("PYTHONPATH"):
        found["PYTHONPATH"] = os.pathsep.join(_moved(site, p) for p in path.split(os.pathsep))
    return found


def draws_on(site: Site) -> dict[str, str]:
    interpreter = _base_interpreter(site)
    found = {interpreter: size_and_time(os.path.realpath(interpreter))}
    if not _starts_empty(site):
        users = _users_environment(site)
        folders = _package_folders(users) if users else []
        found[f"packages of {users} for {_project_folder(site)}"] = " ".join(
            map(size_and_time, folders)
        )
    return found


def prepare(site: Site) -> None:
    interpreter = _create(site)
    if not interpreter:
        return  # The first step that needs Python says what is wrong with it.
    # uv looks past environments for an interpreter, and would take the newest that it finds.
    os.makedirs(f"{site.home}/base/bin")
    os.symlink(interpreter.program, f"{site.home}/base/bin/python3")
    if not _starts_empty(site):
        _lend_everything(site, interpreter)
    if interpreter.pip and not os.path.exists(f"{site.home}/bin/pip"):
        _lend_pip(site, interpreter.pip)


def borrow(site: Site, step: CiStep) -> bool:
    """A step that sizeup made up has nothing to do if the user has all that it asks for."""
    if _starts_empty(site) or step.source not in _manifests(site) or not _exists(site):
        return False
    asked, interpreter = python_requirements.asked_by(site.tree, step), _interpreter(site)
    installed = python_requirements.installed_in(_users_folders(site, interpreter))
    met = python_requirements.met_by(asked, installed, interpreter.version)
    return met is not None and not asked.builds


def stand_in(site: Site, step: CiStep, run_again: Callable[[], bool]) -> bool:
    """An empty environment gets only what the step asks for, so an undeclared import fails."""
    if not _exists(site):
        return False
    asked, interpreter = python_requirements.asked_by(site.tree, step), _interpreter(site)
    folders = _users_folders(site, interpreter)
    met = python_requirements.met_by(
        asked, python_requirements.installed_in(folders), interpreter.version
    )
    if not _starts_empty(site):
        return met is not None or asked == python_requirements.asked_by(site.checkout, step)
    if met is None or asked.builds or not folders:
        return False
    for distribution in met:
        _copy_distribution(site, distribution)
    _write_scripts(site, met)
    if asked.projects:
        _put_first(site, asked.projects)
    if _MAKES_DOT_VENV.search(_setup(site)):
        _link(site, _project_folder(site), ".venv")
    return True


def _setup(site: Site) -> str:
    return "\n".join(step.command for step in site.steps)


def _has_own_setup(site: Site) -> bool:
    return not site.from_ci and any(step.source not in _manifests(site) for step in site.steps)


def _manifests(site: Site) -> set[str]:
    return {package.source for package in site.packages}


def _starts_empty(site: Site) -> bool:
    if site.steps:
        return site.from_ci or bool(_SYNCS.search(_setup(site)))
    return site.from_ci and bool(_INSTALLS.search(site.commands))


def _project_folder(site: Site) -> str:
    """The folder of the Python package that the job works in."""
    steps = site.steps or site.job.steps
    folders = [package.folder for package in site.packages]
    named = [
        f for f in folders if f and any(re.search(rf"\b{re.escape(f)}\b", s.command) for s in steps)
    ]
    around = [above for step in steps for above in upwards(step.folder) if above in folders]
    return next(iter([*filter(None, around), *named, *folders]), "")


def _users_environment(site: Site) -> str | None:
    """The virtual environment with which the user runs the project, if they use one."""
    for folder in upwards(_project_folder(site)):
        place = os.path.join(site.checkout.root, folder).rstrip("/")
        name = virtual_environment(place)
        if name and os.path.exists(f"{place}/{name}/bin/python"):
            return f"{place}/{name}"
    active = os.path.dirname(os.path.dirname(_usual_interpreter()))
    return active if os.path.exists(f"{active}/pyvenv.cfg") else None


def _usual_interpreter() -> str:
    return shutil.which("python") or shutil.which("python3") or "python3"


def _base_interpreter(site: Site) -> str:
    """The interpreter itself, and not an environment's link to it."""
    users = _users_environment(site)
    program = f"{users}/bin/python" if users else _usual_interpreter()
    if site.program and _starts_empty(site):
        program = site.program
    settings = Tree(os.path.dirname(os.path.dirname(program))).text("", "pyvenv.cfg")
    if home := re.search(r"(?m)^home *= *(.+)", settings):
        name = os.path.basename(os.path.realpath(program))
        names = [f"{home[1]}/{one}" for one in (name, "python3", "python")]
        return next(filter(os.path.exists, names), program)
    return program


def _package_folders(environment: str) -> list[str]:
    return glob.glob(f"{glob.escape(environment)}/lib/*/site-packages")


def _users_folders(site: Site, interpreter: _Interpreter) -> list[str]:
    """Where the user's packages are. None are of use if they are for another version of Python."""
    users = _users_environment(site)
    if not users:
        return interpreter.folders
    own = [
        path for path in _package_folders(users) if _version_of(path) == _version_of(_ours(site))
    ]
    settings = Tree(users).text("", "pyvenv.cfg")
    sees_system = re.search(r"include-system-site-packages *= *true", settings)
    return own + (interpreter.folders if sees_system else [])


def _version_of(package_folder: str) -> str:
    return os.path.basename(os.path.dirname(package_folder))


def _create(site: Site) -> _Interpreter | None:
    command = [_base_interpreter(site), "-B", "-c", _CREATE, site.home]
    created = site.run(command, _project_folder(site))
    if created.ended != "exit" or created.code:
        return None
    with open(f"{site.home}/interpreter.json", "w") as file:
        file.write(created.output.strip().rpartition("\n")[2])
    return _interpreter(site)


def _exists(site: Site) -> bool:
    return os.path.exists(f"{site.home}/interpreter.json")


def _interpreter(site: Site) -> _Interpreter:
    with open(f"{site.home}/interpreter.json") as file:
        return _Interpreter(**json.load(file))


def _ours(site: Site) -> str:
    return _package_folders(site.home)[0]


def _lend_everything(site: Site, interpreter: _Interpreter) -> None:
    """The checkout's own environment is copied. One that serves other projects too is read."""
    folders, users = _users_folders(site, interpreter), _users_environment(site)
    in_checkout = bool(users and holds(site.checkout.root, users))
    to_read = []
    for folder in filter(os.path.isdir, folders):
        names = set(os.listdir(folder))
        if in_checkout and holds(site.checkout.root, folder):
            copied = {name: name for name in names if not _is_large(f"{folder}/{name}")}
        else:  # These are what an editable install consists of.
            copied = {name: name for name in names if name.startswith("__editable__")}
            # Such a file may import from the folder that is read, so it must come after that one.
            copied |= {name: f"~~{name}" for name in names - copied.keys() if name.endswith(".pth")}
        for name in copied.keys() - os.listdir(_ours(site)):
            _copy(site, f"{folder}/{name}", f"{_ours(site)}/{copied[name]}")
        to_read += [folder] if names - copied.keys() else []
    _write_paths(site, "~users.pth", to_read)  # Python takes these files in order of name.
    _put_first(site, [_project_folder(site)])
    # What is read may itself name more folders of packages.
    named = [line for line in _paths(site) if line.endswith(("site-packages", "dist-packages"))]
    _write_scripts(site, metadata.distributions(path=[_ours(site), *named]))
    for program in glob.glob(f"{glob.escape(users)}/bin/*") if users else ():
        ours = f"{site.home}/bin/{os.path.basename(program)}"
        if not os.path.lexists(ours) and os.access(program, os.X_OK):  # such as ruff
            _copy(site, program, ours) if in_checkout else os.symlink(program, ours)
    if users and in_checkout and not _has_own_setup(site):  # for commands like .venv/bin/pytest
        _link(site, *os.path.split(os.path.relpath(users, site.checkout.root)))


def _is_large(path: str) -> bool:
    return sum(status.st_size for _, status in installed_files.walk(path)) > _LARGEST_COPIED


def _lend_pip(site: Site, pip: str) -> None:
    """Installing pip would take seconds. An upgrade of it lands in front of this one."""
    if not pip.endswith(".whl"):
        os.mkdir(folder := f"{site.home}/lent-pip")
        os.symlink(pip, f"{folder}/pip")
        pip = folder
    _write_paths(site, "~~pip.pth", [pip])
    for name in ("pip", "pip3"):
        _write_script(site, name, "pip._internal.cli.main", "main")


def _copy_distribution(site: Site, distribution: metadata.Distribution) -> None:
    for file in distribution.files or ():
        source = os.path.normpath(str(distribution.locate_file(file)))
        if ".." not in file.parts and not file.is_absolute():
            target = f"{_ours(site)}/{file}"
        elif file.parent.name == "bin" and file.name not in distribution.entry_points.names:
            target = f"{site.home}/bin/{file.name}"
        else:
            continue
        if os.path.isfile(source) and not os.path.lexists(target):
            _copy(site, source, target)


def _copy(site: Site, source: str, target: str) -> None:
    moves = {site.checkout.root: site.tree.root}
    users = _users_environment(site)
    if users and holds(site.checkout.root, users):
        moves[users] = site.home
    with suppress(FileNotFoundError, PermissionError):
        installed_files.copy(source, target, moves)


def _moved(site: Site, path: str) -> str:
    checkout = site.checkout.root
    return site.tree.root + path.removeprefix(checkout) if holds(checkout, path) else path


def _put_first(site: Site, projects: Iterable[str]) -> None:
    """The workspace's code goes before any installed copy of it, and after the standard library."""
    roots = [root for folder in projects for root in _import_roots(site.tree, folder)]
    place = "[path.endswith('site-packages') for path in sys.path].index(True)"
    move = f"import sys; place = {place}; sys.path[place:place] = {roots!a}"
    _write_paths(site, "workspace.pth", [move, *roots])  # A type checker reads only plain paths.


def _import_roots(tree: Tree, folder: str) -> list[str]:
    """The folders from which a package's own modules are imported."""
    declared = "".join(tree.text(folder, n) for n in ("pyproject.toml", "setup.cfg", "setup.py"))
    named = re.findall(r"\b(?:where|from|python-source)\s*=\W{0,4}([\w-]+)", declared)
    path = os.path.join(tree.root, folder).rstrip("/")
    inner = [f"{path}/{name}" for name in dict.fromkeys(["src", *named])]
    return [
        *(f for f in inner if os.path.isdir(f) and not os.path.exists(f"{f}/__init__.py")),
        path,
    ]


def _write_paths(site: Site, name: str, lines: list[str]) -> None:
    with open(f"{_ours(site)}/{name}", "ab") as file:
        file.writelines(os.fsencode(f"{line}\n") for line in lines)


def _paths(site: Site) -> list[str]:
    ours = Tree(_ours(site))
    names = sorted(name for name in os.listdir(ours.root) if name.endswith(".pth"))
    return [line for name in names for line in ours.text("", name).splitlines()]


def _write_scripts(site: Site, distributions: Iterable[metadata.Distribution]) -> None:
    """The user's own scripts would start the user's interpreter."""
    for distribution in distributions:
        for entry in distribution.entry_points.select(group="console_scripts"):
            module, _, function = entry.value.split("[")[0].replace(" ", "").partition(":")
            _write_script(site, os.path.basename(entry.name), module, function)


def _write_script(site: Site, name: str, module: str, function: str) -> None:
    python, first = shlex.quote(f"{site.home}/bin/python"), function.partition(".")[0]
    with suppress(FileExistsError), open(path := f"{site.home}/bin/{name}", "x") as file:
        file.write(_SCRIPT.format(python=python, module=module, name=first, function=function))
        os.chmod(path, 0o755)


def _link(site: Site, folder: str, name: str) -> None:
    path = os.path.join(folder, name)
    if has_no_link_above(site.tree.root, path) and os.path.isdir(f"{site.tree.root}/{folder}"):
        remove(f"{site.tree.root}/{path}")
        os.symlink(site.home, f"{site.tree.root}/{path}")
