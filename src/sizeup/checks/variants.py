"""Makes the variants of a change that the proof tries. Each is a tree in git."""

import os
import re
import tempfile
from collections.abc import Collection, Mapping, Sequence

from sizeup.checks import languages
from sizeup.checks.code_changes import File
from sizeup.file_kinds import is_test
from sizeup.workspace import objects
from sizeup.workspace.git import git

_SYNTAX_ERROR = ")]} sizeup_spoiled_{} ([{ \"'\n"
_TEST_MODULE = re.compile(
    r"(?:.*/)?(?:test_[^/]*|[^/]*(?:[._-](?:test|spec)|Tests?)|(?<=__tests__/)[^/]*)\.\w+"
)

_Entries = Mapping[str, str | None]  # "MODE OBJECT" by path; None removes the path


def without_source(root: str, tree: str, files: Sequence[File]) -> str:
    """`tree` with the change taken out, but for its tests."""
    entries: dict[str, str | None] = {}
    for file in files:
        if file.role not in ("code", "data", "lock"):
            continue
        entries[file.path] = file.old_object and f"{file.mode} {file.old_object}"
        if file.has_tests and file.old and file.new:
            text = file.code_text(file.old) + file.tests_text(file.new)
            entries[file.path] = _entry(root, file, text)
    return _edited(root, tree, entries)


def with_only_tests(root: str, tree: str, kept: Collection[str]) -> str:
    """`tree` without its other test files, so that any runner, as written, runs just `kept`."""
    folders = {os.path.dirname(path) for path in kept}
    others = []
    for path in objects.files_of(root, tree):
        if path in kept or not _TEST_MODULE.fullmatch(path) or not is_test(path):
            continue
        style = languages.suite_style(path)
        if style and not (style.shares_helpers and os.path.dirname(path) in folders):
            others.append(path)
    return _edited(root, tree, dict.fromkeys(others))


def with_texts(root: str, tree: str, texts: Mapping[File, str]) -> str:
    return _edited(root, tree, {f.path: _entry(root, f, text) for f, text in texts.items()})


def with_paths_from(root: str, tree: str, other: str, paths: Collection[str]) -> str:
    """`tree` with `paths` as they are in `other`."""
    changes = [change for change in objects.differences(root, tree, other) if change.path in paths]
    return _edited(
        root, tree, {c.path: f"{c.new_mode} {c.new}" if int(c.new_mode) else None for c in changes}
    )


def spoiled(root: str, tree: str, files: Sequence[File]) -> str:
    """`tree` with a syntax error in each of `files`. The error holds the file's `marker`."""
    return with_texts(root, tree, {file: _with_syntax_error(file) for file in files})


def marker(path: str) -> str:
    return "spoiled_" + _short_name(path)


def _short_name(path: str) -> str:
    return objects.safe_name(path).replace("-", "_")[-20:]


def _with_syntax_error(file: File) -> str:
    """A program keeps its text, so that only what parses it objects, and not a search of it."""
    text, error = file.new or "", _SYNTAX_ERROR.replace("{}", _short_name(file.path))
    if not file.is_program:
        shebang = text[: text.find("\n") + 1] if text.startswith("#!") else ""
        return f"{shebang}{error}<script>{error}</script>{{% {{{{ </a>\n"
    # Opening comments stay first: they may say when the file is compiled, and by what.
    opening = re.match(r"\ufeff?(?:(?:#!|//|<\?php).*\n|[ \t\r]*\n)*", text)
    start = opening.end() if opening else 0
    return text[:start] + error + text[start:]


def _entry(root: str, file: File, text: str) -> str:
    return f"{file.mode} {git(root, 'hash-object', '-w', '--stdin', stdin=os.fsencode(text))}"


def _edited(root: str, tree: str, entries: _Entries) -> str:
    if not entries:
        return tree
    absent = f"0 {'0' * len(tree)}"
    rows = [f"{entry or absent}\t{path}" for path, entry in entries.items()]
    with tempfile.TemporaryDirectory(prefix="sizeup-") as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        objects.internal_git(root, "read-tree", tree, env=env)
        update = ("update-index", "-z", "--replace", "--index-info")
        objects.internal_git(root, *update, stdin=objects.join_z(rows), env=env)
        return objects.internal_git(root, "write-tree", env=env)
