"""The checks of a project without CI: pre-commit, and tasks that are named like checks.

Only a task's name is read. Its runner runs it whole.
"""

import re
import shlex
import shutil
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from sizeup.checks.manifests import Tree, join
from sizeup.records import table

PRE_COMMIT = ".pre-commit-config.yaml"

Kind = Literal["format", "lint", "types", "tests"]
# For each kind of check, the names of its task. The first that a project has is taken.
_NAMES: dict[Kind, tuple[str, ...]] = {
    "format": (r"(?:format|fmt|style)[:_-]?check", r"check[:_-]?(?:format(?:ting)?|fmt|style)"),
    "lint": ("lint", r"lint(?:ers?|ing)|style|vet|clippy|ruff|flake8|pep8"),
    "types": (r"type[:_-]?check|check[:_-]?types", r"types?|typing|mypy|pyright|tsc"),
    "tests": ("test", r"tests|(?:run[_-]?)tests?|spec", r"test[:_-](?:unit|ci)|unit", "check"),
}


class EntryPoint(NamedTuple):
    kind: Kind
    command: str
    folder: str
    file: str
    missing: str = ""  # the program that runs it, if that is not on this machine


class _Runner(NamedTuple):
    call: str  # {} stands for a task's name
    files: tuple[str, ...]
    names: Callable[[Tree, str, str], Iterable[str]]


def _matches(pattern: str) -> Callable[[Tree, str, str], Iterable[str]]:
    return lambda tree, folder, file: re.findall(pattern, tree.text(folder, file), re.M)


def _keys(*path: str) -> Callable[[Tree, str, str], Iterable[str]]:
    return lambda tree, folder, file: table(tree.data(folder, file), *path)


def _make_targets(tree: Tree, folder: str, file: str) -> Iterable[str]:
    text = tree.text(folder, file)
    for included in re.findall(r"^-?include +(\S+)", text, re.M):
        text += "\n" + tree.text(folder, included)
    return " ".join(re.findall(r"^(\w[\w ./-]*)::?(?![:=])", text, re.M)).split()


def _tox_environments(tree: Tree, folder: str, file: str) -> Iterable[str]:
    """Its own names, and `py` for the tests with this machine's Python."""
    data = table(tree.data(folder, file), *(("tool", "tox") if file == "pyproject.toml" else ()))
    names = [*table(data, "env"), *(key[8:] for key in data if key.startswith("testenv:"))]
    return [*names, "py"] if {"testenv", "env_run_base"} & set(data) else names


_RUNNERS = (
    _Runner("make {}", ("GNUmakefile", "makefile", "Makefile"), _make_targets),
    _Runner(
        "just {}", ("justfile", "Justfile", ".justfile"), _matches(r"^@?([\w-]+)[^:\n]*:(?!=)")
    ),
    _Runner("task {}", ("Taskfile.yml", "Taskfile.yaml", "taskfile.yml"), _keys("tasks")),
    _Runner("mise run {}", ("mise.toml", ".mise.toml"), _keys("tasks")),
    _Runner("tox -e {}", ("tox.ini", "tox.toml", "pyproject.toml"), _tox_environments),
    _Runner(
        "nox --no-error-on-missing-interpreters -s {}", ("noxfile.py",), _matches(r"^def (\w+)\(")
    ),
)


def find(tree: Tree, folder: str) -> list[EntryPoint]:
    """At most one task of each kind, and if possible one whose runner is installed."""
    tasks = list(_tasks(tree, folder))
    found = []
    for kind, patterns in _NAMES.items():
        fitting = [
            task._replace(kind=kind)
            for pattern in patterns
            for name, task in tasks
            if re.fullmatch(pattern, name)
        ]
        found += sorted(fitting, key=lambda task: bool(task.missing))[:1]
    return found


def _tasks(tree: Tree, folder: str) -> Iterator[tuple[str, EntryPoint]]:
    for runner in _RUNNERS:
        if file := tree.first(folder, *runner.files):
            program = runner.call.split()[0]
            there = shutil.which(program)
            for name in runner.names(tree, folder, file):
                command = runner.call.format(shlex.quote(name))
                task = EntryPoint(
                    "tests", command, folder, join(folder, file), "" if there else program
                )
                yield "test" if (program, name) == ("tox", "py") else name, task
    for place in ("scripts", "script", "bin"):
        for name in tree.under(join(folder, place)):
            stem = name.removesuffix(".sh")
            named = any(re.fullmatch(one, stem) for names in _NAMES.values() for one in names)
            if named and (line := re.match(r"#!\s*(\S.*)", tree.text(folder, f"{place}/{name}"))):
                # Through its own interpreter, a script needs no permission to execute.
                command = f"{line[1].strip().removeprefix('/usr/bin/env ')} {place}/{name}"
                yield stem, EntryPoint("tests", command, folder, join(folder, f"{place}/{name}"))
