"""The checks of a project without CI: pre-commit, tasks named like checks, and the usual commands.

Only a task's name is read. Its runner runs it whole.
"""

import re
import shlex
import shutil
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from sizeup.checks import languages
from sizeup.checks.ci import purposes, written
from sizeup.checks.ci.written import WrittenJob
from sizeup.checks.manifests import Tree, holds, join
from sizeup.checks.steps import CiStep, Job
from sizeup.records import table
from sizeup.workspace.machine import compose

PRE_COMMIT = ".pre-commit-config.yaml"

_FROM_PYPI = ("tox", "nox")  # They install the rest themselves, and often add a coverage goal.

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


def jobs(tree: Tree, *, only_tests: bool) -> Iterator[WrittenJob]:
    """A job for each entry point, and then for each usual command that none stands for."""
    packages = languages.packages(tree)
    folders = dict.fromkeys(["", *(package.folder for package in packages)])
    tasks = [task for folder in folders for task in _find(tree, folder)]
    if tree.text("", PRE_COMMIT) and not only_tests:
        yield pre_commit({})
    setup, services = languages.setup_steps(tree), compose.usual_services(tree.root)
    for task in tasks:
        if task.kind == "tests" or not only_tests:
            step = CiStep(command=task.command, folder=task.folder, source=task.file)
            near = [own for own in setup if overlap(own.folder, task.folder) and not task.missing]
            if (runner := task.command.split()[0]) in _FROM_PYPI and not shutil.which(runner):
                near = [CiStep(command=f"pip install {runner}", source=task.file, role="setup")]
            job = Job(name=str(step), steps=(*near, step), services=services)
            yield _unless_missing(job, task.missing)
    for job in languages.usual_jobs(tree):
        last = job.steps[-1]
        alone = sum(package.folder == last.folder for package in packages) == 1
        covered = any(_covers(task, last, tree, alone=alone) for task in tasks)
        if not covered and (purposes.looks_like_tests(last.command) or not only_tests):
            yield written.of(replace(job, services=services))


def pre_commit(env: dict[str, str]) -> WrittenJob:
    command = "pre-commit run --all-files --show-diff-on-failure"
    job = Job(name="pre-commit", steps=(CiStep(command=command, source=PRE_COMMIT, env=env),))
    return _unless_missing(job, "" if shutil.which("pre-commit") else "pre-commit")


def _unless_missing(job: Job, program: str) -> WrittenJob:
    made = written.of(job)
    return written.left_out(made, f"{program} is not installed") if program else made


def overlap(folder: str, other: str) -> bool:
    return holds(folder, other) or holds(other, folder)


def _covers(task: EntryPoint, usual: CiStep, tree: Tree, *, alone: bool) -> bool:
    """Whether a task of the project's stands for a usual command. `alone`: it is about the only
    package in its folder."""
    if task.missing or task.folder != usual.folder:
        return False
    if purposes.looks_like_tests(usual.command):
        kind = "tests"
    elif re.search(r"tsc|mypy|pyright|type|\bty\b", usual.command):
        kind = "types"
    else:
        kind = "format" if re.search(r"format|fmt|prettier|black", usual.command) else "lint"
    return task.kind == kind and (alone or usual.command.split()[0] in tree.text("", task.file))


def _find(tree: Tree, folder: str) -> list[EntryPoint]:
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
            there = program in _FROM_PYPI or shutil.which(program)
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
