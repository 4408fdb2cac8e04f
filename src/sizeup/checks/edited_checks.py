"""Finds edits to what judges a change: existing tests, and the settings of checks and agents."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

from sizeup.checks import defined_tests
from sizeup.checks.code_changes import File
from sizeup.workspace.objects import a_few

_CI = (
    ".github/workflows/", ".github/actions/", ".gitlab-ci.yml", ".circleci/", ".buildkite/",
    ".ci/", ".travis.yml", "Jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml",
    ".pre-commit-config.yaml", ".husky/", ".githooks/", "lefthook.yml",
)  # fmt: skip
_AGENT = (
    ".claude/", ".codex/", ".gemini/", ".cursor/", ".opencode/", ".agents/", ".mcp.json",
    ".cursorrules", "opencode.json", "sizeup.toml", "CLAUDE.md", "AGENTS.md", "GEMINI.md",
    ".github/copilot-instructions.md",
)  # fmt: skip
_RUNS_CHECKS = re.compile(
    r"(?i)(?:gnu)?(?:make|just|rake|task|nox)file(?:\.\w+)?|conftest\.py|(?:pytest|tox)\.ini"
    r"|(?:run[-_]?)?(?:check|test|lint|verify)s?\.(?:ba)?sh|(?:jest|vitest)\.(?:config|setup)\.\w+"
)
# A file with such a name counts as a check's settings only if a check opened it.
_MAY_BE_SETTINGS = re.compile(
    r"(?i)\..+|.+\.(?:toml|ini|cfg|conf|mk|cmake|neon|dist|gradle|kts|props|\w+proj|config\.\w+)"
    r"|[\w.-]*(?:config|rc)(?:\.\w+)?\.jsonc?|(?:package|composer|biome|deno|turbo|nx)\.jsonc?"
    r"|setup\.py|pylintrc|cmakelists\.txt|(?:pom|checkstyle|phpunit|phpcs|psalm)\.xml"
    r"|.*baseline\.(?:json|xml|txt)|setuptests\.\w+"
)


def is_agent_setting(path: str) -> bool:
    return path.startswith(_AGENT)


def doubts(
    files: Sequence[File],
    moved: Mapping[str, str],
    plan_files: Collection[str],
    was_read: Callable[[File], bool],
) -> list[str]:
    """A sentence for each kind of edit that a review must look at.

    `plan_files` are those that the checks were taken from, or that their commands start.
    """
    settings = [
        file.path
        for file in files
        if file.role not in ("prose", "lock") and not file.path.startswith(_CI + _AGENT)
        if file.path in plan_files or _is_setting(file, was_read)
    ]
    found = {
        "Existing tests were edited in": set(edited_tests(files, moved)).difference(settings),
        "The settings of a check were edited:": settings,
        "CI settings were edited:": [file.path for file in files if file.path.startswith(_CI)],
        "Agent settings were edited:": [file.path for file in files if is_agent_setting(file.path)],
    }
    return [f"{what} {a_few(paths)}." for what, paths in found.items() if paths]


def edited_tests(files: Sequence[File], moved: Mapping[str, str]) -> list[str]:
    """The files in which a test that was there has been changed, added to or removed."""
    by_path = {file.path: file for file in files}
    return [
        file.path
        for file in files
        if file.has_tests and file.old is not None
        if not _keeps_its_tests(file, by_path.get(moved.get(file.path, ""), file))
    ]


def _keeps_its_tests(before: File, after: File) -> bool:
    old, new = before.tests_text(before.old), after.tests_text(after.new)
    if after.new is None or before.is_too_large or after.is_too_large:
        return False
    if old == new:
        return True
    if before.suffix == "snap":  # A new test brings its own snapshot.
        return Counter(old.splitlines()) <= Counter(new.splitlines())
    return bool(before.style and defined_tests.only_adds_tests(before.style, old, new))


def _is_setting(file: File, was_read: Callable[[File], bool]) -> bool:
    name = os.path.basename(file.path)
    if file.role == "test" and not file.is_program:  # a sample for tests to read
        return False
    if _RUNS_CHECKS.fullmatch(name):
        return True
    return bool(_MAY_BE_SETTINGS.fullmatch(name)) and was_read(file)
