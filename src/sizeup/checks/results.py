"""Runs a check, and says which tests passed, which failed and whether any ran."""

import os
import posixpath
import re
import shlex
import tempfile
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from sizeup.checks import ecosystems, python_env, reports, tasks, tools
from sizeup.checks.detection import Check, Detector
from sizeup.checks.manifests import Tree, holds, join
from sizeup.text import duration, tail
from sizeup.workspace.run_workspace import Workspace

Outcome = reports.Outcome

_NONE_RAN = (
    r"no tests ran|^Ran 0 tests|\[no test files\]|no packages to test|^running 0 tests"
    r"|^No tests? (?:files )?(?:were )?(?:found|executed|to run)|^\W*tests 0$|^\s*0 passing"
    r"|Nothing to be done for|^[= ]*(?:\d+ (?:skipped|deselected|warnings?),? )+in [\d.]+s"
)
_NO_TOOL = (
    r"^\S+: No module named \w+$|^make.*Error 127$|npx canceled due to missing packages"
    r"|^(?:/bin/)?(?:ba)?sh: (?:\w+ ?\d*: )?\S+: (?:command )?not found|node_modules state file"
    r"|Command \"\S+\" not found|^error: no such command: |^error: '\S+' is not installed for"
    r"|\(Bundler::GemNotFound\)$|^bundler: command not found"
)
_STOPS_AT_A_FAILURE = (
    r"(?<!\S)(?:-x|-f|-b|--exitfirst|--maxfail\S*|--?failfast|--bail\S*|--fail-fast"
    r"|--stop-on-\w+)(?!\S)"
)
_NO_COVERAGE = {"jest": ["--coverage=false"], "vitest": ["--coverage.enabled=false"]}
_PYTEST_SETTINGS = ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini")
_PYTEST_FINDS = "testpaths|python_files|norecursedirs|--doctest|--pyargs|--ignore"
_MOST_OUTPUT = 30_000


class CheckResult(msgspec.Struct, frozen=True):
    command: str
    passed: bool
    output: str = ""
    failures: tuple[str, ...] = ()  # the failing tests, where the runner names them
    vacuous: bool = False  # no test ran, or the tool is missing
    seconds: float = 0
    tests: dict[str, Outcome] = {}  # by "FILE::NAME", or by name where the runner gives no file
    complete: bool = True  # False if collection aborted or the runner stopped early
    timed_out: bool = False


class _Shape(NamedTuple):
    """What stands behind a check's command."""

    tool: str = ""  # its only test runner
    arguments: Sequence[str] = ()  # the runner's
    folder: str = ""  # the runner's
    joint: str | None = None  # what to put before further arguments, if they reach the runner
    direct: bool = False  # the command is the runner's own
    masks: bool = False  # a failure may not reach the exit code
    ends_in_tests: bool = True  # nothing that checks is left to run after the first test runner
    locks: bool = False  # one of its tools refuses to run beside another copy of itself


def run(
    check: Check,
    workspace: Workspace,
    *,
    timeout: float,
    stop: threading.Event | None = None,
    process_dir: str | None = None,
    log: str | None = None,
    only: Sequence[str] = (),
) -> CheckResult:
    """Runs `check`. `only` are test files, from the top, to run alone if `can_select`."""
    shape = _shape(check, workspace.path, workspace.files)
    runner = reports.RUNNERS.get(shape.tool, reports.Runner())
    seen = reports.Reader(workspace.path, shape.folder, shape.tool)
    env = python_env.for_checks(workspace, shape.folder)
    # A sandbox has a temporary folder of its own.
    place = workspace.path if workspace.confined else None
    with tempfile.TemporaryDirectory(
        prefix=".report-", dir=place, ignore_cleanup_errors=True
    ) as asked:
        with open(f"{asked}/.gitignore", "w") as marker:
            marker.write("*\n")
        began = os.path.getmtime(marker.name)
        asks = _asks(shape, runner, workspace.path).replace("{}", shlex.quote(asked))
        command = check.command
        if shape.locks and not workspace.confined:  # Its lock is in the temporary folder.
            env["TMPDIR"] = asked
        if shape.joint is not None:
            command = _with_arguments(check, shape, asks, only, workspace.path)
        elif shape.tool == "pytest":
            env["PYTEST_ADDOPTS"] = f"{os.environ.get('PYTEST_ADDOPTS', '')} {asks}"
        elif shape.tool == "react-scripts test":  # Nothing else keeps it from waiting for ever.
            env["CI"] = "true"
        limits: dict[str, Any] = {
            "timeout": timeout,
            "stop": stop,
            "process_dir": process_dir,
            "log": log,
        }
        done = workspace.run(command, env, check.folder, on_line=seen.line, **limits)
        seen.read_reports(asked, runner, began)

    lines = [line for line in done.output.splitlines(True) if os.path.basename(asked) not in line]
    if seen.go_lines:
        lines = [line for line in lines if not line.rstrip().endswith("}")] + seen.go_lines
    output = seen.plain(tail("".join(lines), _MOST_OUTPUT))
    if done.ended == "timeout":
        output += f"\nIt was stopped after {duration(timeout)}, the check_timeout setting."
    elif done.ended == "flood":
        output += "\nIt was stopped for printing without end."
    finished = done.ended == "exit"
    passed = finished and done.code == 0
    tests = _by_folder(seen.reported, shape, workspace.path)
    if not tests and check.kind == "test":
        # Tests that pass may print anything, so a line alone does not overrule the exit code.
        trusted = not passed or shape.masks
        tests = {name: one for name, one in seen.printed.items() if trusted or one != "failed"}
    failures = tuple(name for name, outcome in tests.items() if outcome == "failed")
    passed = passed and not failures

    ran = any(outcome != "skipped" for outcome in tests.values()) or (seen.some_ran and not tests)
    missing = not passed and (done.code == 127 or re.search(_NO_TOOL, output, re.M))
    empty = check.kind == "test" and ((passed and tests) or re.search(_NONE_RAN, output, re.M))
    vacuous = bool(finished and not ran and (missing or (empty and not seen.cut_short)))
    stopped = re.search(_STOPS_AT_A_FAILURE, " ".join(shape.arguments)) or not shape.ends_in_tests
    early = seen.cut_short or stopped or (check.kind == "test" and not failures)
    complete = finished and (passed or not early)
    late = done.ended == "timeout"
    return CheckResult(
        str(check), passed, output, failures, vacuous, done.seconds, tests, complete, late
    )


def can_select(check: Check, root: str, listing: Callable[[], list[str]] | None = None) -> bool:
    """Whether `run` can keep to the test files that it is given."""
    return _selects(_shape(check, root, listing), root)


def for_agent(check: Check, tree: Tree) -> Check:
    """`check`, with the places of the tests named if pytest would search the whole top folder.

    Claude Code's sandbox mounts /dev/null over missing dotfiles there. Before version 8, pytest
    stops at such an entry, and does so before it asks what to ignore.
    """
    if check.folder or "pytest" not in check.command:
        return check
    shape = _shape(check, tree.root, lambda: tree.files)
    settings = "".join(tree.text("", name) for name in _PYTEST_SETTINGS)
    told = re.search(_PYTEST_FINDS, f"{check.command} {settings}")
    if shape.tool != "pytest" or not shape.direct or told or _paths(shape, tree.root):
        return check
    tops = sorted({path.partition("/")[0] for path in ecosystems.python_tests(tree, "")})
    return msgspec.structs.replace(check, command=f"{check.command} {shlex.join(tops)}".rstrip())


def format_files(
    check: Check,
    workspace: Workspace,
    files: Sequence[str],
    *,
    timeout: float,
    stop: threading.Event | None = None,
    process_dir: str | None = None,
    log: str | None = None,
    complaint: str | None = None,
) -> bool:
    """Has the formatter of `check` rewrite those of `files` that are its own. Tells if it ran.

    Given `complaint`, the check's output, it leaves alone the files which that does not name.
    """
    own = [
        f"./{_from(check.folder, path)}"
        for path in files
        if holds(check.folder, path) and path.endswith(check.suffixes or "")
        if complaint is None or posixpath.basename(path) in complaint
        if os.path.isfile(full := f"{workspace.path}/{path}") and not os.path.islink(full)
    ]
    if not (check.fix and own):
        return False
    limits: dict[str, Any] = {
        "timeout": timeout,
        "stop": stop,
        "process_dir": process_dir,
        "log": log,
    }
    env = python_env.for_checks(workspace, check.folder)
    return workspace.run(f"{check.fix} {shlex.join(own)}", env, check.folder, **limits).code == 0


def _shape(check: Check, root: str, listing: Callable[[], list[str]] | None) -> _Shape:
    tree = Tree(root, listing)
    commands = Detector(tree).read(check.command, check.folder, "").commands
    masks = any(command.masked or command.piped for command in commands)
    known = [(c, *found) for c in commands if (found := tools.identify(c.words))]
    runners = [(command, name) for command, name, tool in known if tool.kind == "test"]
    locks = any(name == "golangci-lint run" for _, name, _ in known)
    if len(runners) != 1:
        return _Shape(folder=check.folder, masks=masks, ends_in_tests=not runners, locks=locks)
    ((runner, name),) = runners
    joint, direct = _joint(tree, check.command, check.folder, runner.words)
    arguments = tools.program(runner.words)[1]
    last = all(command.conditional for command in commands[commands.index(runner) + 1 :])
    return _Shape(name, arguments, runner.folder, joint, direct, masks, last, locks)


def _joint(tree: Tree, line: str, folder: str, runner: Sequence[str]) -> tuple[str | None, bool]:
    """How arguments after `line` reach `runner`: directly, through one package script, or not."""

    def last(script: str) -> tools.Command | None:
        commands = list(tools.split(script, folder))
        ends = commands and script.rstrip().endswith(commands[-1].words[-1:] or "\0")
        return tools.unwrapped(commands[-1]) if ends else None

    if not (command := last(line)):
        return None, False
    if command.words == runner:
        return "", line.strip().endswith(" ".join(runner))
    manager = tools.program(command.words)[0]
    called = (
        tasks.called(tree, command, {}) if manager in (*tasks.NODE_MANAGERS, "composer") else []
    )
    if called and called[0].call and (inner := last(called[0].script)) and inner.words == runner:
        return " --" * (manager in ("npm", "composer") and "--" not in command.words), False
    return None, False


def _asks(shape: _Shape, runner: reports.Runner, root: str) -> str:
    """The arguments that make the runner report, unless they would undo the project's own."""
    given = " ".join(shape.arguments)
    if shape.tool == "pytest":
        given += "".join(Tree(root).text(shape.folder, name) for name in _PYTEST_SETTINGS)
    if re.search(r"no:junitxml|--outputFile|--log-junit|(?<!\S)-(?:json|args)\b", given):
        return ""
    # Some runners refuse a flag that is given twice.
    first, _, rest = runner.asks.partition(" ")
    return rest if first in shape.arguments and rest[:1] in ("", "-") else runner.asks


def _paths(shape: _Shape, root: str) -> list[str]:
    """The runner's arguments that say which tests to run."""
    valued = (
        r"-[cop]|-r|--(?:config\w*|require|rootdir|cov|ignore|deselect|bootstrap|project|dir|file)"
    )
    return [
        word
        for before, word in zip(["", *shape.arguments], shape.arguments, strict=False)
        if word[:1] not in ("", "-") and not re.fullmatch(valued, before)
        if word not in ("test", "run") or shape.tool in ("pytest", "mocha", "jest")
        if "*" in word or "..." in word or os.path.exists(f"{root}/{shape.folder}/{word}")
    ]


def _selects(shape: _Shape, root: str) -> bool:
    runner = reports.RUNNERS.get(shape.tool)
    able = bool(runner and runner.modules) and shape.joint is not None
    return able and (shape.direct or not _paths(shape, root))


def _with_arguments(check: Check, shape: _Shape, asks: str, only: Sequence[str], root: str) -> str:
    command = check.command.rstrip()
    if chosen := _chosen(shape, only, root):
        paths = _paths(shape, root)
        if shape.direct:
            words = list(tools.split(command, ""))[-1].words
            rest = [w for n, w in enumerate(words) if n < 1 or tools.plain(w) not in paths]
            command = command.removesuffix(" ".join(words)) + " ".join(rest)
        asks = f"{shlex.join(chosen)} {asks}"
    if not asks:
        return command
    if shape.direct and shape.tool.startswith("cargo") and " -- " in command:
        return command.replace(" -- ", f" {asks} -- ", 1)
    return f"{command}{shape.joint} {asks}"


def _chosen(shape: _Shape, only: Sequence[str], root: str) -> list[str]:
    """The arguments that run just `only`. None, if one of them is a helper of other tests."""
    if not only or not _selects(shape, root):
        return []
    files = [_from(shape.folder, path) for path in only if holds(shape.folder, path)]
    files = [path for path in files if os.path.isfile(f"{root}/{shape.folder}/{path}")]
    places = [join("", re.split(r"\*|\.\.\.", word)[0]) for word in _paths(shape, root)] or [""]
    if not files or not all(
        re.fullmatch(reports.RUNNERS[shape.tool].modules, path)
        and any(holds(place, path) for place in places)
        for path in files
    ):
        return []
    if shape.tool == "go test":
        return sorted({f"./{posixpath.dirname(path)}" for path in files})
    if shape.tool == "mvn test":
        classes = ",".join(posixpath.basename(path).partition(".")[0] for path in files)
        return [f"-Dtest={classes}", "-Dsurefire.failIfNoSpecifiedTests=false"]
    # A few tests cannot reach the coverage that is asked of all.
    config = " ".join(shape.arguments) + "".join(
        Tree(root).text(shape.folder, name)
        for name in ("pyproject.toml", "pytest.ini", "setup.cfg")
    )
    if shape.tool == "pytest":
        return [
            *files,
            *(["--no-cov"] if re.search(r"fail.under", config) and "--cov" in config else []),
        ]
    if "--coverage" in shape.arguments:
        return []
    return [*(f"./{path}" for path in files), *_NO_COVERAGE.get(shape.tool, [])]


def _by_folder(tests: dict[str, Outcome], shape: _Shape, root: str) -> dict[str, Outcome]:
    """Go names a package by its import path, and everything else here goes by folder."""
    module = re.search(r"^module\s+(\S+)", Tree(root).text(shape.folder, "go.mod"), re.M)
    if shape.tool != "go test" or not module:
        return tests
    parts = {key: key.removeprefix(module[1]).lstrip("/").partition("::") for key in tests}
    return {f"{join(shape.folder, p[0]) or '.'}::{p[2]}": tests[key] for key, p in parts.items()}


def _from(folder: str, path: str) -> str:
    return path.removeprefix(folder and f"{folder}/")
