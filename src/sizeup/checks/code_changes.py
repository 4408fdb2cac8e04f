"""Sorts the files of a change into prose, code, data and tests."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from sizeup import file_kinds
from sizeup.checks import comment_changes, defined_tests, languages
from sizeup.checks.defined_tests import DefinedTest
from sizeup.checks.languages.suite_style import SuiteStyle
from sizeup.checks.manifests import upwards
from sizeup.text import word_set
from sizeup.workspace import objects
from sizeup.workspace.git import GitError, git, git_bytes

LARGEST_READ = 2_000_000  # bytes. A larger file is judged by its name alone.

# "examples" is prose that a test may run or print, such as a docstring or an included README.
# "data" is what a project may well keep unchecked: settings, assets, scripts of the manual.
Role = Literal["prose", "examples", "code", "data", "lock", "test"]

_PROGRAMS = word_set(
    "py pyi pyx js jsx mjs cjs ts tsx mts cts go rs java kt kts scala groovy c h cc cpp cxx hpp "
    "hh m mm cs fs vb rb rake php swift dart ex exs erl hs ml lua pl pm r jl zig nim clj sh bash"
)
_OTHER_CODE = word_set("css scss sass less html htm vue svelte astro erb sql tf proto graphql")
_COMMENTED_DATA = word_set("toml yml yaml ini cfg")
_PROSE = word_set("md mdx markdown rst txt adoc asciidoc rdoc pdf")
_PICTURES = word_set("png jpg jpeg gif svg ico webp avif")
_MANUAL = (
    r"(?i)(?:^|/)(?:doc|readme|licen[cs]e|notice|change|news|release|contribut|history|agents\."
    r"|claude\.|examples?/|\.)"
)


class File(NamedTuple):
    path: str
    role: Role
    old: str | None  # None where the file is absent. A link or a submodule has its target here.
    new: str | None
    mode: str  # git's, before the change where there was a file
    old_object: str | None
    is_too_large: bool = False  # then its texts are empty

    @property
    def suffix(self) -> str:
        return _suffix(self.path)

    @property
    def style(self) -> SuiteStyle | None:
        return languages.suite_style(self.path)

    @property
    def is_program(self) -> bool:
        return self.suffix in _PROGRAMS

    @property
    def is_source(self) -> bool:
        """Whether it is part of what tests are about."""
        return self.role in ("code", "data", "lock")

    @property
    def has_tests(self) -> bool:
        """Whether tests changed in it. In Rust they may stand beside the code."""
        if self.role == "code":
            return _inline_tests(self.path, self.old) != _inline_tests(self.path, self.new)
        return self.role == "test"

    @property
    def defines_tests(self) -> bool:
        """False for a helper or a sample, which other files' tests use."""
        return bool(_tests_in(self, self.new))

    def tests_text(self, text: str | None) -> str:
        """The part of the file's old or new text that is tests."""
        if file_kinds.is_test(self.path):
            return text or ""
        return _inline_tests(self.path, text)

    def code_text(self, text: str | None) -> str:
        return _code(self.path, text)


@lru_cache(maxsize=4)
def read(root: str, base: str, work: str, closely: bool = True) -> list[File]:
    """The files that differ between two commits, which are named by their hashes.

    Unless read `closely`, which takes a lexer, a change to comments counts as one to the code.
    """
    changes = objects.differences(root, base, work)
    sizes = objects.sizes(root, {name for c in changes for name in (c.old, c.new) if int(name, 16)})
    texts = _texts(root, {name: size for name, size in sizes.items() if size <= LARGEST_READ})
    among_code = _texts_among_code(root, work, [change.path for change in changes])
    files = []
    for change in changes:
        is_too_large = any(sizes.get(name, 0) > LARGEST_READ for name in (change.old, change.new))
        old, new = (
            None if not int(name, 16) else "" if is_too_large else texts.get(name, name)
            for name in (change.old, change.new)
        )
        role = _role(change.path, old, new, lexed=closely and change.old_mode == change.new_mode)
        if change.path in among_code and role in ("prose", "examples"):
            role = "data"
        mode, old_object = (change.new_mode, None) if old is None else (change.old_mode, change.old)
        files.append(File(change.path, role, old, new, mode, old_object, is_too_large))
    return files


@lru_cache(maxsize=4)
def moves(root: str, base: str, work: str) -> dict[str, str]:
    """The new path of each file that was renamed."""
    flags = ("-r", "-z", "--name-status", "--find-renames", "--diff-filter=R")
    fields = objects.split_z(git(root, "diff-tree", *flags, base, work, "--"))
    return dict(zip(fields[1::3], fields[2::3], strict=True))


def new_tests(files: Sequence[File]) -> dict[File, list[DefinedTest]]:
    """The tests that the change adds. One that moved from a deleted file is not new."""
    with_tests = [file for file in files if file.has_tests]
    moved = {t.name for file in with_tests if file.new is None for t in _tests_in(file, file.old)}
    found = {}
    for file in with_tests:
        before = Counter(test.name for test in _tests_in(file, file.old))
        texts = {test.text for test in _tests_in(file, file.old)}
        now = [test for test in _tests_in(file, file.new) if test.name not in moved]
        # Two groups may each have a test of one name.
        added = Counter(test.name for test in now) - before
        if tests := [test for test in now if test.name in added and test.text not in texts]:
            found[file] = tests
    return found


def old_tests(file: File) -> list[DefinedTest]:
    return _tests_in(file, file.old)


def is_named_by_code(root: str, work: str, name: str) -> bool:
    """Whether a program has a string that ends in this file name."""
    programs = [f"*.{suffix}" for suffix in sorted(_PROGRAMS)]
    quoted = "".join(f"{name}{quote}\n" for quote in "\"'`")
    try:
        git(root, "grep", "-qF", "-f", "-", work, "--", *programs, stdin=os.fsencode(quoted))
    except GitError:
        return False
    return True


@lru_cache(maxsize=64)
def _tests_in(file: File, text: str | None) -> list[DefinedTest]:
    return defined_tests.tests_in(file.style, file.tests_text(text)) if file.style else []


def _texts_among_code(root: str, work: str, paths: Sequence[str]) -> set[str]:
    """Text below a folder of programs is as likely a template or a prompt as something to read."""
    texts = [p for p in paths if _suffix(p) in ("txt", "md") and not re.search(_MANUAL, p)]
    if not any("/" in path for path in texts):
        return set()
    programs = (path for path in objects.files_of(root, work) if _suffix(path) in _PROGRAMS)
    folders = set(map(os.path.dirname, programs)) - {""}
    return {path for path in texts if not folders.isdisjoint(upwards(path))}


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def _role(path: str, old: str | None, new: str | None, *, lexed: bool) -> Role:
    kind, suffix = file_kinds.kind(path), _suffix(path)
    if kind != "test" and suffix in _PICTURES:
        return "prose"
    if kind == "doc" and suffix in (*_PROSE, ""):
        return "examples" if ">>> " in (new or "") else "prose"
    has_comments = suffix in _PROGRAMS or suffix in _COMMENTED_DATA
    wording = (
        old and new and lexed and has_comments and comment_changes.only_wording(path, old, new)
    )
    if wording:
        return wording
    if kind == "test":
        return "test"
    if kind == "other" and re.search(r"[.-]lock(?:file|b|\.\w+)?$|\.sum$|shrinkwrap", path):
        return "lock"
    has_inline_tests = bool(old and _inline_tests(path, new))
    if has_inline_tests and _code(path, old) == _code(path, new):
        return "test"
    program = suffix in _PROGRAMS or suffix in _OTHER_CODE or (new or "").startswith("#!")
    return "code" if kind == "source" and program else "data"


def _inline_tests(path: str, text: str | None) -> str:
    style = languages.suite_style(path)
    if not (style and style.inline_tests and text):
        return ""
    return "".join(found[0] for found in re.finditer(style.inline_tests, text))


def _code(path: str, text: str | None) -> str:
    """The text without the tests that stand in it."""
    style = languages.suite_style(path)
    if not (style and style.inline_tests and text):
        return text or ""
    return re.sub(style.inline_tests, "", text).rstrip() + "\n"


def _texts(root: str, sizes: dict[str, int]) -> dict[str, str]:
    """The contents of objects whose sizes are known. Git prints a line before each, and after."""
    asked = "".join(f"{name}\n" for name in sizes).encode()
    listing = git_bytes(root, "cat-file", "--batch", stdin=asked)
    texts, at = {}, 0
    for name, size in sizes.items():
        start = listing.index(b"\n", at) + 1
        texts[name], at = os.fsdecode(listing[start : start + size]), start + size + 1
    return texts
