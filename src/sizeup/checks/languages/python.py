"""Python, with pip, uv, Poetry, PDM or Pipenv."""

import posixpath
import re
import shlex
import shutil

from sizeup import file_kinds
from sizeup.checks.languages import python_environment, python_requirements
from sizeup.checks.languages.language import Language, Package, Site, Usual, Versions
from sizeup.checks.languages.suite_style import SuiteStyle
from sizeup.checks.manifests import Tree, strings
from sizeup.records import at, table

_TEST_FILE = re.compile(r"(?:.*/)?(?:tests?|test_[^/]*|[^/]*_test)\.py")
_SETTINGS_FILE = re.compile(
    r"pyproject\.toml|setup\.cfg|(?:tox|pytest)\.ini|Pipfile"
    r"|(?:tests?/)?[\w-]*requirements[\w/-]*\.txt"
)
_PYTEST_STYLE = re.compile(r"^(?:(?:import|from) pytest|(?:async )?def test|class Test\w*:)", re.M)
_MOST_TESTS_READ = 50
# The extras, groups and requirement files that checks need.
_GROUPS = ("test", "tests", "testing", "dev", "lint", "linting", "style", "typing", "types")
_REQUIREMENT_FILES = (
    "requirements-{}.txt",
    "requirements_{}.txt",
    "{}-requirements.txt",
    "requirements/{}.txt",
)
_MODULE = r"python[\d.]* (?:-\w+ )*-\w*m "
_ONLY_LOOK = r"(?: --(?:check-only|check|diff)\b)"
# Where each task runner keeps its tasks in pyproject.toml's `tool`.
_TASKS = {
    "poe": ("poe", "tasks"),
    "pdm run": ("pdm", "scripts"),
    "hatch run": ("hatch", "envs", "default", "scripts"),
}


def interpreter() -> str:
    return "python" if shutil.which("python") else "python3"


def tests(tree: Tree, folder: str = "") -> list[str]:
    found = filter(_TEST_FILE.fullmatch, tree.under(folder))
    return [path for path in found if file_kinds.kind(path) != "other" and path[0] not in "._"]


def _members(tree: Tree, folder: str) -> list[str]:
    return strings(at(tree.data(folder, "pyproject.toml"), "tool", "uv", "workspace", "members"))


def _install(tree: Tree, package: Package) -> str | None:
    folder = package.folder
    pyproject = table(tree.data(folder, "pyproject.toml"))
    extras = [n for n in _GROUPS if n in table(pyproject, "project", "optional-dependencies")]
    groups = [n for n in _GROUPS if n in table(pyproject, "dependency-groups")]
    uses_pytest = any("pytest" in command for command in _test_commands(tree, folder))
    if tree.first(folder, "uv.lock") and shutil.which("uv"):
        options = [f"--extra {name}" for name in extras]
        options += [f"--group {name}" for name in groups if name != "dev"]
        options += ["--all-packages"] if package.members else []
        lacks_pytest = uses_pytest and 'name = "pytest"' not in tree.text(folder, "uv.lock")
        options += ["&& uv pip install pytest"] if lacks_pytest else []
        return " ".join(["uv sync --locked", *options])
    for lock, command in (
        ("poetry.lock", "poetry install --no-interaction"),
        ("pdm.lock", "pdm install --frozen-lockfile"),
        ("Pipfile.lock", "pipenv install --deploy --dev"),
    ):
        if tree.first(folder, lock) and shutil.which(command.split()[0]):
            return command
    files = ["requirements.txt", "requirements/base.txt", "tests/requirements.txt"]
    files += [form.format(group) for group in _GROUPS for form in _REQUIREMENT_FILES]
    words = [word for name in files if tree.first(folder, name) for word in ("-r", name)]
    if "build-system" in pyproject or tree.first(folder, "setup.py"):
        words += ["-e", f".[{','.join(extras)}]" if extras else "."]
    else:
        words += strings(at(pyproject, "project", "dependencies"))
        for extra in extras:
            words += strings(at(pyproject, "project", "optional-dependencies", extra))
    words += python_requirements.in_groups(tree, folder, groups)
    words += ["pytest"] if uses_pytest else []
    words = [word for i, word in enumerate(words) if word == "-r" or word not in words[:i]]
    return f"{interpreter()} -m pip install {shlex.join(words)}" if words else None


def _checks(tree: Tree, package: Package) -> list[list[Usual]]:
    folder = package.folder
    tasks = _tasks(tree, folder)
    found = [Usual(command, folder) for command in tasks.values()]
    if "test" not in tasks:
        with_tests = [member for member in package.members if tests(tree, member)]
        own = [path for path in tests(tree, folder) if not _is_in(folder, path, with_tests)]
        for where in [*([folder] if own or not with_tests else []), *with_tests]:
            found += [Usual(command, where) for command in _test_commands(tree, where)]
    return [[command] for command in found]


def _is_in(folder: str, path: str, members: list[str]) -> bool:
    return posixpath.join(folder, path).startswith(tuple(f"{member}/" for member in members))


def _tasks(tree: Tree, folder: str) -> dict[str, str]:
    """The project's own tasks that are named like checks, if their runner is at hand."""
    for runner, place in _TASKS.items():
        defined = table(tree.data(folder, "pyproject.toml"), "tool", *place)
        declared = runner == "poe" and "poethepoet" in tree.text(folder, "pyproject.toml")
        if defined and (declared or shutil.which(runner.split()[0])):
            names = ("lint", "typecheck", "types", "mypy", "test")
            return {name: f"{runner} {name}" for name in names if name in defined}
    return {}


def _test_commands(tree: Tree, folder: str) -> list[str]:
    names = tests(tree, folder)[:_MOST_TESTS_READ]
    settings = list(filter(_SETTINGS_FILE.fullmatch, tree.under(folder)))
    pytest = [f"{interpreter()} -m pytest -q"]
    if "pytest.ini" in settings:
        return pytest
    if not names:
        return []
    if any("pytest" in tree.text(folder, name) for name in settings):
        return pytest
    if "django" in tree.text(folder, "manage.py"):
        return [f"{interpreter()} manage.py test --noinput"]
    # They are read through another Tree, so that the plan is not said to come from them.
    sources = "\n".join(Tree(tree.root).text(folder, name) for name in names)
    if tree.first(folder, "conftest.py", "tests/conftest.py") or _PYTEST_STYLE.search(sources):
        return pytest
    if "unittest" not in sources:
        return pytest if "def test" in sources else []
    return _unittest_commands(tree, folder, names)


def _unittest_commands(tree: Tree, folder: str, names: list[str]) -> list[str]:
    """unittest looks only in packages, so a plain folder must be named."""

    def is_package(inner: str) -> bool:
        marked = tree.first(folder, f"{inner}/__init__.py")
        return not inner or bool(marked and is_package(posixpath.dirname(inner)))

    folders = {posixpath.dirname(name) for name in names}
    starts = {"" if is_package(inner) else f" -s {shlex.quote(inner)}" for inner in folders}
    usual_names = all(posixpath.basename(name).startswith("test") for name in names)
    pattern = "" if usual_names else " -p '*test*.py'"
    return [f"{interpreter()} -m unittest discover{start}{pattern}" for start in sorted(starts)]


def _reads_source(site: Site) -> bool:
    """An editable install of plain Python reads none."""
    for step in site.steps:
        asked = python_requirements.asked_by(site.tree, step)
        editable = re.search(r" (?:-e|--editable|sync)\b|poetry|pdm", step.command)
        if asked.builds or ".whl" in step.command or (asked.projects and not editable):
            return True
    return False


_STESTR = r"\{\d+\} (\S.*?)(?: \[[^\[\]]*\])? \.\.\. "  # the worker, the test and its time
_SUITE = SuiteStyle(
    suffixes=(".py",),
    definitions=(r"^(?:async )?def (test\w*)",),
    failing_statement="assert 0",
    report_variables={"PYTEST_ADDOPTS": "-rpxXsfE --continue-on-collection-errors"},
    report_arguments={
        r"-m unittest\b": "-v",
        r"(?:manage\.py|django-admin|-m django) test": "-v 2",
    },
    lines={
        # A test that is expected to fail shows no more than one that is skipped.
        "skipped": (
            r"(\w+ \([\w.]+\)) \.\.\. (?:skipped|expected failure)",
            r"SKIPPED \[\d+\] (\S+\.py):",
            r"XFAIL (\S+\.py::.+?)(?: - .*)?$",
            rf"{_STESTR}SKIPPED",
        ),
        "failed": (
            r"(?:FAILED|ERROR) (\S+\.py\b.*?)(?: - .*)?$",
            r"(?:FAIL|ERROR): (\w+ \([\w.]+\))",
            rf"{_STESTR}FAILED",
        ),
        "passed": (
            r"(?:PASSED|XPASS) (\S+\.py::.+?)(?: - .*)?$",
            r"(\S+\.py::.+) PASSED",
            r"(test\w* \([\w.]+\))(?: \.\.\. |$)",  # unittest names a failure again at the end.
            rf"{_STESTR}ok$",
        ),
    },
    late_skip=r"(?:.* \.\.\. )?(?:skipped ['\"].*|expected failure)$",
    stopped_early=r"^!+ (?:Interrupted|stopping after|xdist)|^INTERNALERROR|while loading conftest",
    did_not_load=(
        r"^_+ ERROR collecting |^ERROR: \S+ \(unittest\.loader|^ImportError while loading"
        r"|^Failures during discovery$"
    ),
    missing_tool=r"^\S+: No module named \w+$|^error: Failed to spawn: |^Command not found: ",
)

LANGUAGE = Language(
    name="python",
    manifests=r"pyproject\.toml|setup\.(?:py|cfg)|requirements\.txt|Pipfile|pytest\.ini|manage\.py",
    other_dependency_files=(
        r"(?:uv|poetry|pdm|Pipfile)\.lock|uv\.toml|\.python-version"
        r"|.*(?:requirements|constraints).*\.(?:txt|in)"
    ),
    members=_members,
    loose_files=tests,
    usual_install=_install,
    usual_checks=_checks,
    installers=(
        rf"(?:(?:{_MODULE})?pip[\d.]*|uv pip)(?: -\S+)* (?:install|sync|list|freeze)"
        r"|uv(?: -\S+)* (?:sync|venv|tool install|python install)"
        rf"|(?:poetry|pdm|pipenv|pipx) (?:install|sync)|pip-sync|{_MODULE}venv|virtualenv"
    ),
    downloaders=rf"uvx?|tox|nox|hatch|pipx|pre-commit|prek|{_MODULE}build",
    unlisted_downloaders=r"pre[-_]commit|prek",
    formatters={rf"((?:ruff format|black|isort)\b.*?){_ONLY_LOOK}+(.*?){_ONLY_LOOK}*$": r"\1\2"},
    versions=Versions(
        "python",
        ("python3", "--version"),
        ("~/.pyenv/versions/*/bin", "~/.local/share/uv/python/*/bin"),
    ),
    one_install_for_each_job=True,
    installs_dependencies=r" (?:-r|--requirement|-e|--group|sync|['\"]?\.)|(?:poetry|pdm|pipenv) i",
    installs_tool=r"(?:pipx|uv tool) install ([\w-]+)",
    upgrades={r"(?<!uv )\bpip3? install .*--group\b": "python -m pip install 'pip>=25.1'"},
    settings=r"(?:PIP|UV|POETRY|PDM)_",
    source_files=r"(?!(?:.*/)?setup\.py).*(?:\.(?:pyi?|md|rst)|/)",
    variables=python_environment.variables,
    prepare=python_environment.prepare,
    draws_on=python_environment.draws_on,
    can_copy=lambda site: True,
    borrow=python_environment.borrow,
    stand_in=python_environment.stand_in,
    reads_source=_reads_source,
    suite=_SUITE,
)
