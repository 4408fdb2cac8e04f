"""Finds out whether checks that pass say anything about a change.

First the source is taken out and the tests are kept: one that then fails pins the change. Then
the files that are still in doubt are spoiled: checks that pass all the same cannot see them.
"""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Literal

import msgspec

from sizeup.checks import check_verdict, code_changes
from sizeup.checks.code_changes import File
from sizeup.checks.detection import Check
from sizeup.checks.results import CheckResult
from sizeup.file_kinds import is_test
from sizeup.request import Request
from sizeup.workspace.git import git
from sizeup.workspace.objects import a_few, entries

Evidence = Literal["tested", "prose", "given"]
# Runs a check on a tree in a scratch copy, on the given test files alone where it can.
Attempt = Callable[[Check, str, Sequence[str]], CheckResult]

# An unchanged test seldom failed before. To find one, a suite is run whole only if it is quick.
QUICK_SUITE_SECONDS = 10
MAX_HALVINGS = 16  # of a set of spoiled files, when a check objects without naming one
ADD_A_CHECK = "Run `sizeup init`, or name a check with --check or `checks` in sizeup.toml."

_TESTS_TYPES = r"(?i)(?<![a-z])(?:typing|types?|typecheck\w*|mypy|pyright|test-d)(?![a-z])"


class Proof(msgspec.Struct, frozen=True, kw_only=True):
    evidence: Evidence | None = None
    review: tuple[str, ...] = ()  # why one fresh review must decide
    unverified: tuple[str, ...] = ()  # what nothing could check
    remedy: str = ""
    notes: tuple[str, ...] = ()
    unseen: tuple[str, ...] = ()  # the changed files that no check reads
    change: Literal["prose", "tests", "code"] = "code"  # the most that the change touches
    passing: tuple[str, ...] = ()  # the tests that were seen to pass with the change
    new_tests: tuple[str, ...] = ()  # those of them that the change adds
    # The tests that fail without the change, or the step where its runner names no test.
    fail_without: tuple[str, ...] = ()


def of_prose(request: Request | None, files: Sequence[File]) -> Proof:
    return Proof(evidence="prose", change="prose")


class Prover:
    def __init__(
        self,
        root: str,
        work: str,
        files: list[File],
        passed: Mapping[Check, CheckResult],
        attempt: Attempt,
        *,
        selects: Callable[[Check], bool],
        same_place: bool,
    ) -> None:
        """`passed` is in the order run. `same_place`: the scratch copy is set up as that was."""
        self._root, self._work, self._files = root, work, files
        self._passed = passed
        self._suites = [check for check in passed if check.kind == "test"]
        self._attempt, self._selects, self._same_place = attempt, selects, same_place
        self._tests = [file for file in files if file.has_tests and file.new is not None]
        self._controls: dict[tuple[Check, tuple[str, ...]], bool] = {}
        self._halvings = 0

    def prove(self, request: Request | None) -> Proof:
        source = [file for file in self._files if file.role in ("code", "data", "lock")]
        # A test that was bent to the change is no evidence for it, however it fails without.
        bent = code_changes.changed_expectations(self._files)
        pinned = self._fails_without_source(request, source) if source and not bent else None
        idle = self._tests_that_never_ran(pinned.failures if pinned else ())
        unverified = [f"No check ran {what}." for what in idle.values()]
        # A lock file is read by set-up, and one file alone is what the failing test missed.
        doubtful = [file for file in source if file.new is not None and file.role != "lock"]
        unseen = [] if pinned and len(source) == 1 else self._unseen(doubtful, list(self._passed))
        blind = [file.path for file in unseen if file.role == "code"]
        if unseen and len(unseen) == len(source) and not pinned:
            blind = [file.path for file in unseen]
        if blind:
            unverified.append(f"No check sees {a_few(blind)}: they pass with {_it(blind)} spoiled.")
        unread = [file.path for file in unseen if file.path not in blind]
        notes = (f"No check reads {a_few(unread)}.",) if unread else ()
        if unverified:
            return Proof(
                unverified=tuple(unverified),
                remedy=ADD_A_CHECK,
                notes=notes,
                unseen=(*blind, *idle),
            )
        if bent:
            doubt = f"What existing tests expect was changed in {a_few(bent)}."
        elif pinned or (not source and self._tests):
            passing = self._passing()
            added = [
                name for names in code_changes.new_tests(self._files).values() for name in names
            ]
            return Proof(
                evidence="tested",
                notes=notes,
                change="code" if source else "tests",
                passing=tuple(passing),
                new_tests=tuple(
                    t for t in passing if any(_letters(n) in _letters(t) for n in added)
                ),
                fail_without=(pinned.failures or (pinned.command,)) if pinned else (),
            )
        else:
            doubt = "The checks see the change, but no test was found that fails without it."
        return Proof(review=(doubt,), notes=notes)

    def _passing(self) -> list[str]:
        return [
            test
            for check in self._suites
            for test, outcome in self._passed[check].tests.items()
            if outcome == "passed"
        ]

    def _tests_that_never_ran(self, failed_without: Sequence[str]) -> dict[str, str]:
        """Changed test files that did not run, each with the words for what was missed."""
        ran = self._passing()
        added, idle, doubtful = code_changes.new_tests(self._files), {}, []
        places = {test.partition("::")[0] for test in ran}
        if not ran:  # The runner names only the tests that fail.
            ran += failed_without
        spelled = "\n".join(map(_letters, ran))
        for file in self._tests:
            names = added.get(file.path, [])
            missed = [name for name in names if _letters(name) not in spelled]
            if missed and (reached := self._reaches(file, missed)) is not True:
                suites = [self._passed[c] for c in self._suites if _holds(c, file.path)]
                if reached is False or all(result.tests for result in suites):
                    idle[file.path] = f"{a_few(missed)} in {file.path}"
                else:
                    doubtful.append(file)
            elif not names and file.is_program and file.role == "test" and file.path not in places:
                doubtful.append(file)
        if not any(file.is_program for file in self._tests):
            doubtful = self._tests
        # Tests of types are never run: the type checker is their runner.
        of_types = [file for file in doubtful if re.search(_TESTS_TYPES, file.path)]
        checkers = [check for check in self._passed if check.kind in ("types", "test")]
        unseen = self._unseen(of_types, checkers)
        unseen += self._unseen([file for file in doubtful if file not in of_types], self._suites)
        return idle | {file.path: file.path for file in unseen}

    def _reaches(self, file: File, names: list[str]) -> bool | None:
        """Whether a check runs any of those tests, for a runner whose report does not say."""
        if not (tree := code_changes.tripped(self._root, self._work, file, names)):
            return None
        # A runner that is given a file may run it though it would never find it.
        return any(self._objects(check, tree, ()) for check in self._suites)

    def _fails_without_source(
        self, request: Request | None, source: list[File]
    ) -> CheckResult | None:
        tree = code_changes.without_source(self._root, self._work, self._files)
        changed = [file.path for file in self._tests if file.is_program]
        mending = request is not None and check_verdict.asks_for_a_pass(request)
        wanted = () if mending else changed if self._tests else self._named_after(source)
        for check in self._suites:
            only = self._own(check, wanted)
            if self._tests and not mending:
                worth_it = not changed or any(_holds(check, path) for path in changed)
            else:
                worth_it = (
                    mending or bool(only) or self._passed[check].seconds <= QUICK_SUITE_SECONDS
                )
            if worth_it and (result := self._objects(check, tree, only)):
                return result
        return None

    def _named_after(self, source: list[File]) -> list[str]:
        """The tests that bear a changed file's name, of which one may have been failing."""
        stems = {os.path.basename(file.path).partition(".")[0].lower() for file in source}
        listed = entries(git(self._root, "ls-tree", "-r", "-z", "--name-only", self._work))
        pattern = r"(?:test_)?(.+?)(?:[._-]?(?:tests?|spec))?\.\w+"
        return [
            path
            for path in listed
            if (found := re.fullmatch(pattern, os.path.basename(path).lower()))
            and found[1] in stems
            and re.search("test|spec", found[0])
            and is_test(path)
        ]

    def _unseen(self, files: list[File], checks: list[Check]) -> list[File]:
        """Those of `files` that can be spoiled without any of `checks` objecting."""
        changed = [file.path for file in self._tests if file.is_program]
        spoilable = [file for file in files if file.mode.startswith("100")]
        # Spoiled settings can stop a check before it gets to the code, so the two are tried apart.
        unseen = []
        for left in (
            [file for file in spoilable if file.is_program],
            [file for file in spoilable if not file.is_program],
        ):
            for check in sorted(checks, key=partial(self._cost, len(left))):
                if any(f.role != "test" for f in left) and (only := self._own(check, changed)):
                    left = self._missed_by(check, left, only)
                left = self._missed_by(check, left, ())
            unseen += left
        return unseen

    def _cost(self, files: int, check: Check) -> float:
        """A linter names every spoiled file at once. A test runner stops early, at the first."""
        return self._passed[check].seconds * (files / 3 if check.kind == "test" else 1)

    def _missed_by(self, check: Check, files: list[File], only: Sequence[str]) -> list[File]:
        while files:
            tree = code_changes.spoiled(self._root, self._work, files)
            result = self._attempt(check, tree, only)
            if result.passed or result.timed_out:
                break
            if named := [file for file in files if _blames(result.output, check, file.path)]:
                files = [file for file in files if file not in named]
            elif not self._sound(check, only):
                break
            elif len(files) == 1:
                return []
            elif self._halvings < MAX_HALVINGS:
                self._halvings += 1
                half = len(files) // 2
                first, second = files[:half], files[half:]
                return self._missed_by(check, first, only) + self._missed_by(check, second, only)
            else:
                break
        return files

    def _objects(self, check: Check, tree: str, only: Sequence[str]) -> CheckResult | None:
        """The check's failure on `tree`, if it is the tree's doing."""
        result = self._attempt(check, tree, only)
        if result.passed or result.vacuous or result.timed_out:  # Slowness proves nothing.
            return None
        blamed = (_blames(result.output, check, file.path) for file in self._tests)
        told = self._same_place and (result.failures or any(blamed))
        return result if told or self._sound(check, only) else None

    def _sound(self, check: Check, only: Sequence[str]) -> bool:
        """Whether the change itself passes there. A few tests alone may miss a coverage goal."""
        key = (check, tuple(only))
        if key not in self._controls:
            known = self._same_place and not only
            self._controls[key] = known or self._attempt(check, self._work, only).passed
        return self._controls[key]

    def _own(self, check: Check, tests: Sequence[str]) -> list[str]:
        """Those of `tests` that `check` can be told to run alone."""
        if check.kind != "test" or not self._selects(check):
            return []
        own = [path for path in tests if _holds(check, path)]
        reported = {test.partition("::")[0] for test in self._passed[check].tests}
        by_file = any(os.path.isfile(f"{self._root}/{path}") for path in reported)
        return [path for path in own if path in reported] if by_file else own


def _holds(check: Check, path: str) -> bool:
    return not check.folder or path.startswith(f"{check.folder}/")


def _blames(output: str, check: Check, path: str) -> bool:
    """Whether `output` quotes the spoiled line of `path`, or points to a line of it."""
    names = {path, path.removeprefix(f"{check.folder}/")}
    name = rf"(?<![\w/.-])(?:\./)?(?:{'|'.join(map(re.escape, names))})"
    place = rf"{name}(?:[:(]\[?\d|\", line \d)"
    return bool(
        f"spoiled_{code_changes.marker(path)}" in output
        or re.search(rf"{name}\n +\d+:\d+ +error ", output)  # ESLint names it above its findings.
        or any(re.search(place, row) and "warn" not in row.lower() for row in output.splitlines())
    )


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).lower()


def _it(paths: Sequence[str]) -> str:
    return "it" if len(paths) == 1 else "them"
