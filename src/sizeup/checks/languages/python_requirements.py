"""Reads what a Python install asks for, and finds it among installed packages."""

import itertools
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from sizeup.checks import shell
from sizeup.checks.manifests import Tree, items, join, strings
from sizeup.checks.steps import CiStep
from sizeup.records import at, table
from sizeup.text import word_set

_INSTALLERS = word_set("pip setuptools wheel uv")  # No check needs the newest of these.
_OPTIONS_WITH_A_VALUE = word_set(
    "-i --index-url --extra-index-url -f --find-links --python -p --no-binary --only-binary "
    "--upgrade-strategy --retries --timeout --progress-bar --trusted-host"
)
# Signs that installing a project makes files which git does not hold.
BUILDS = re.compile(
    r"version[-_]file|write_to|ext[-_]modules|maturin|mesonpy|scikit.build|[Cc]ython"
)


@dataclass
class Asked:
    needed: list[str] = field(default_factory=list)
    allowed: list[str] = field(default_factory=list)  # installed too, perhaps: a lock's pins
    constraints: list[str] = field(default_factory=list)
    projects: list[str] = field(default_factory=list)  # the folders that are installed
    builds: bool = False
    is_whole: bool = True  # False if some of it is only known by running a program


def asked_by(tree: Tree, step: CiStep) -> Asked:
    asked, folder = Asked(), step.folder
    for words in shell.commands(step.command):
        if words[0] == "cd" and len(words) == 2:
            folder = join(folder, words[1])
        elif verb := next((word for word in words if word in ("install", "sync")), None):
            if any(re.fullmatch(r"pip[\d.]*", os.path.basename(word)) for word in words):
                _read_arguments(tree, folder, words[words.index(verb) + 1 :], asked)
            elif words[0] in ("poetry", "pdm", "pipenv") or verb == "sync":
                _read_lock(tree, folder, asked)
            else:
                asked.is_whole = False
    return asked


def _read_arguments(
    tree: Tree, folder: str, words: Sequence[str], asked: Asked, files: tuple[str, ...] = ()
) -> None:
    """`files` are the requirement files that are being read, one inside another."""
    for option, word in itertools.pairwise(["", *words]):
        if option in ("-r", "--requirement", "-c", "--constraint"):
            path = join(os.path.dirname(files[-1]) if files else folder, word)
            inner = Asked() if option in ("-c", "--constraint") else asked
            asked.is_whole &= bool(tree.first("", path))
            for line in _lines(tree.text("", path)) if path not in files else ():
                parts = line.split() if line.startswith("-") else [line]
                _read_arguments(tree, folder, parts, inner, (*files, path))
            asked.constraints += inner.needed if inner is not asked else []
        elif option == "--group":
            asked.needed += in_groups(tree, folder, [word])
        elif word.startswith("."):
            path, _, extras = word.rstrip("]").partition("[")
            _read_project(tree, join(folder, path), extras.split(","), asked)
        elif word.startswith("-"):
            asked.is_whole &= not re.match(r"-[re]\S|--(?:requirement|editable|group)=", word)
        elif option not in _OPTIONS_WITH_A_VALUE:
            asked.needed.append(word)


def _lines(text: str) -> list[str]:
    """The lines of a requirements file, without comments and hashes."""
    text = re.sub(r"(?m)(?:^|\s)#.*|\s--hash[= ]\S+", "", text.replace("\\\n", " "))
    return [line.strip() for line in text.splitlines() if line.strip()]


def _read_project(tree: Tree, folder: str, extras: Iterable[str], asked: Asked) -> None:
    project = table(tree.data(folder, "pyproject.toml"), "project")
    asked.projects.append(folder)
    asked.needed += strings(project.get("dependencies"))
    for extra in extras:
        asked.needed += strings(at(project, "optional-dependencies", extra.strip()))
    asked.allowed += strings(project.get("name"))
    text = "".join(tree.text(folder, name) for name in ("pyproject.toml", "setup.py", "setup.cfg"))
    computed = "dependencies" in strings(project.get("dynamic"))
    asked.is_whole &= not (computed or "install_requires" in text)
    asked.builds |= bool(BUILDS.search(text))


def _read_lock(tree: Tree, folder: str, asked: Asked) -> None:
    """What uv, Poetry or PDM would install. Only the default groups must be there."""
    _read_project(tree, folder, [], asked)
    pyproject = tree.data(folder, "pyproject.toml")
    name = tree.first(folder, "uv.lock", "poetry.lock", "pdm.lock")
    groups = strings(at(pyproject, "tool", "uv", "default-groups")) or ["dev"]
    asked.needed += in_groups(tree, folder, groups)
    if not name:
        asked.is_whole &= bool(table(pyproject, "project"))
        return
    try:
        lock = tomllib.loads(tree.text(folder, name))
    except tomllib.TOMLDecodeError:
        asked.is_whole = False
        return
    if name == "poetry.lock":  # Poetry has checked it against the manifest.
        asked.is_whole = True
        asked.needed += _declared_for_poetry(table(pyproject, "tool", "poetry"))
    versions: dict[str, list[str]] = {}
    for package in map(table, items(at(lock, "package"))):
        versions.setdefault(str(package.get("name")), []).append(str(package.get("version", "")))
        if at(package, "source", "editable") == "." or at(package, "source", "virtual") == ".":
            locked = {at(one, "name") for one in items(at(package, "metadata", "requires-dist"))}
            declared = _parsed(strings(at(pyproject, "project", "dependencies")))
            asked.is_whole &= all(canonicalize_name(one.name) in locked for one in declared)
    asked.allowed += versions
    asked.constraints += [f"{n}=={v[0]}" for n, v in versions.items() if len(v) == 1 and v[0]]


def _declared_for_poetry(poetry: Mapping[str, Any]) -> list[str]:
    """The packages that `poetry install` always installs. One given by a table may be optional."""
    groups = [one for one in map(table, table(poetry, "group").values()) if not one.get("optional")]
    tables = [table(one, "dependencies") for one in (poetry, *groups)]
    return [
        name
        for declared in (*tables, table(poetry, "dev-dependencies"))
        for name, version in declared.items()
        if name != "python" and isinstance(version, str)
    ]


def in_groups(tree: Tree, folder: str, names: Iterable[str]) -> list[str]:
    """The requirements of dependency groups, and of those that they include."""
    known, names = table(tree.data(folder, "pyproject.toml"), "dependency-groups"), list(names)
    for name in names:
        included = strings([at(item, "include-group") for item in items(known.get(name))])
        names += [other for other in included if other not in names]
    return [line for name in names for line in strings(known.get(name))]


def installed_in(folders: Sequence[str]) -> dict[str, metadata.Distribution]:
    found: dict[str, metadata.Distribution] = {}
    for distribution in metadata.distributions(path=list(folders)):
        if name := distribution.metadata["Name"]:
            found.setdefault(canonicalize_name(name), distribution)
    return found


def met_by(
    asked: Asked, installed: Mapping[str, metadata.Distribution], python_version: str
) -> list[metadata.Distribution] | None:
    """The packages that the install would give, with all that they need. None if any is lacking."""
    needed = list(_parsed(asked.needed))
    if not asked.is_whole or len(needed) < len(asked.needed) or any(one.url for one in needed):
        return None
    python = {"python_full_version": python_version}
    python["python_version"] = ".".join(python_version.split(".")[:2])
    allowed = [one for one in _parsed(asked.allowed) if canonicalize_name(one.name) in installed]
    waiting = [one for one in (*needed, *allowed) if _applies(one, python, "")]
    found: dict[str, set[str]] = {}  # each package's name, and the extras that are asked of it
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        if name not in installed or not _fits(requirement, installed[name]):
            if name in _INSTALLERS:
                continue
            return None
        extras = {"", *requirement.extras} - found.setdefault(name, set())
        found[name] |= extras
        for inner in _parsed(installed[name].requires or ()) if extras else ():
            waiting += [inner] if any(_applies(inner, python, extra) for extra in extras) else []
    for constraint in _parsed(asked.constraints):
        name = canonicalize_name(constraint.name)
        applies = name in found and _applies(constraint, python, "")
        if applies and not _fits(constraint, installed[name]):
            return None
    return [installed[name] for name in found]


def _parsed(lines: Iterable[str]) -> Iterator[Requirement]:
    for line in lines:
        with suppress(InvalidRequirement):
            yield Requirement(line)


def _fits(requirement: Requirement, distribution: metadata.Distribution) -> bool:
    with suppress(ValueError):
        return requirement.specifier.contains(distribution.version, prereleases=True)
    return False


def _applies(requirement: Requirement, python: Mapping[str, str], extra: str) -> bool:
    with suppress(UndefinedComparison, UndefinedEnvironmentName):
        return not requirement.marker or requirement.marker.evaluate({**python, "extra": extra})
    return True
