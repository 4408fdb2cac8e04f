"""Finds the changed files that no check covers.

A step that opens a file may only copy it or search it. So each file gets a syntax error, and is
covered if a step that was seen to open it then fails.
"""

import os
import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from sizeup.checks import comparing, variants
from sizeup.checks.code_changes import File
from sizeup.checks.comparing import Comparison
from sizeup.checks.experiments import Experiments, Way
from sizeup.checks.judging import JudgedStep, Standing
from sizeup.checks.results import StepResult
from sizeup.checks.steps import Job
from sizeup.file_kinds import is_test
from sizeup.workspace import objects

LEAST_PASSED_OVER = 3  # A tool that reads a whole folder may be told to omit a file or two.
MOST_HALVINGS = 16  # of a set of spoiled files, when a step fails without naming one


class _RoundIsOver(Exception):
    pass


def is_in_question(source: Sequence[File], *, is_pinned: bool) -> bool:
    """With one source file, a test that fails without the change has shown that it is used."""
    return len(source) > 1 or (bool(source) and not is_pinned)


def work_ahead(
    experiments: Experiments, jobs: Sequence[Job], round_is_over: threading.Event
) -> None:
    """Tries the files while the round is going, on the guess that it will go as on the base.

    What this finds counts only if the step passes in the round too.
    """
    added = {file.path for file in experiments.files if file.old is None}
    guessed = []
    for job in jobs:
        known = experiments.second.known_base(job)
        for place, result in known.steps.items() if known else ():
            if result.passed and result.opened is not None:
                likely = replace(result, opened=result.opened | added)
                guessed.append(JudgedStep(job, place, likely, Standing.PASSED))
    source = [file for file in experiments.files if file.is_source]
    with suppress(_RoundIsOver):
        Coverage(experiments, guessed, round_is_over).uncovered(source)


class Coverage:
    def __init__(
        self,
        experiments: Experiments,
        steps: Sequence[JudgedStep],
        stop: threading.Event | None = None,
    ) -> None:
        """`steps` are all those of a round that did not fail."""
        self._experiments, self._steps, self._stop = experiments, steps, stop
        self._checks = [one for one in steps if one.is_evidence]
        self._halvings = 0

    def uncovered(self, files: Sequence[File]) -> list[File]:
        passed = {(one.job.name, one.place) for one in self._checks if one.result.passed}
        in_doubt = [
            file
            for file in files
            if file.new is not None and file.role != "lock"  # Set-up has read the lock files.
            if self._experiments.covering.get(file.path) not in passed
            if not self._is_plainly_read(file)
        ]
        # Spoiled settings can stop a step before it gets to the code, so the two are tried apart.
        programs = [file for file in in_doubt if file.is_program]
        others = [file for file in in_doubt if not file.is_program]
        return self._uncovered(programs) + self._uncovered(others)

    def _is_plainly_read(self, file: File) -> bool:
        """Whether the file counts as covered without being spoiled.

        A link has no syntax to break, and text that tests load may have none.
        """
        if not file.mode.startswith("100"):
            return True
        readers = [one.result for one in self._checks if file.path in (one.result.opened or ())]
        tests = [result for result in readers if result.ran_tests and not result.used_git]
        if file.is_too_large:
            return bool(readers)
        return any(not file.is_program or self._was_singled_out(file, result) for result in tests)

    def _was_singled_out(self, file: File, result: StepResult) -> bool:
        """Whether the step opened this file and not its neighbours, as an import does.

        A search or a coverage report opens the whole folder.
        """
        if not file.style or file.style.shares_helpers:  # A compiler takes whole folders too.
            return False
        folder = os.path.dirname(file.path)
        passed_over = [
            path
            for path in self._paths
            if os.path.dirname(path) == folder and path.endswith(f".{file.suffix}")
            if not (is_test(path) or result.may_have_read(path))
        ]
        return len(passed_over) >= LEAST_PASSED_OVER

    @cached_property
    def _paths(self) -> list[str]:
        return objects.files_of(self._experiments.root, self._experiments.tree)

    def _uncovered(self, files: list[File]) -> list[File]:
        experiments = self._experiments
        for one in sorted(self._checks, key=lambda one: _cost(one, len(files))):
            trees = [experiments.narrow_tree] if one.result.ran_tests else []
            for tree in dict.fromkeys([*trees, experiments.tree]):
                opened = [file for file in files if one.result.may_have_read(file.path)]
                missed = self._missed_by([one], Way(tree, (one.place,)), opened)
                covered = [file for file in opened if file not in missed]
                experiments.covering |= {f.path: (one.job.name, one.place) for f in covered}
                files = [file for file in files if file not in covered]
        # A step may use what an earlier one has built or installed from the file.
        for job in {one.job.name: one.job for one in self._checks}.values():
            steps = [one for one in self._steps if one.job == job]
            checks = [one for one in steps if one.is_evidence]
            if len(steps) > 1:
                read = [f for f in files if any(one.result.may_have_read(f.path) for one in steps)]
                missed = self._missed_by(checks, experiments.whole_way(job, checks[-1].place), read)
                files = [file for file in files if file not in read or file in missed]
        return files

    def _missed_by(self, checks: list[JudgedStep], way: Way, files: list[File]) -> list[File]:
        """Those of `files` that can be spoiled without any of `checks` failing."""
        while files:
            tree = variants.spoiled(self._experiments.root, way.tree, files)
            if not (output := self._new_failure(checks, way._replace(tree=tree))):
                break
            if named := [file for file in files if _blames(output, checks[0], file.path)]:
                files = [file for file in files if file not in named]
            elif not self._passes_unspoiled(checks, way):
                break
            elif len(files) == 1:
                return []
            elif self._halvings < MOST_HALVINGS:
                self._halvings += 1
                half = len(files) // 2
                first, second = files[:half], files[half:]
                return self._missed_by(checks, way, first) + self._missed_by(checks, way, second)
            else:
                break
        return files

    def _passes_unspoiled(self, checks: list[JudgedStep], way: Way) -> bool:
        as_in_the_round = way == self._experiments.whole_way(checks[0].job, way.places[-1])
        return as_in_the_round or not self._new_failure(checks, way)

    def _new_failure(self, checks: list[JudgedStep], way: Way) -> str:
        """The output of those of `checks` that do worse this way than they did in the round."""
        if self._stop and self._stop.is_set():
            raise _RoundIsOver
        results = self._experiments.run(
            checks[0].job,
            way,
            usual_seconds=max(one.result.seconds for one in checks),
            reports=any(not one.result.passed for one in checks),
        )
        failed = [
            results[one.place]
            for one in checks
            if one.place in results and _is_worse(one.result, results[one.place])
        ]
        return "".join(f"{result.output}\n" for result in failed)


def _is_worse(usual: StepResult, result: StepResult) -> bool:
    if result.passed or result.timed_out:
        return False
    return comparing.compare(usual, result, {}) is Comparison.WORSE


def _cost(one: JudgedStep, files: int) -> float:
    """A linter names every spoiled file at once. A test runner stops early, at the first."""
    return one.result.seconds * (files / 3 if one.result.ran_tests else 1)


def _blames(output: str, one: JudgedStep, path: str) -> bool:
    """Whether `output` quotes the spoiled line of `path`, or points to a line of it."""
    names = {path, path.removeprefix(f"{one.step.folder}/")}
    name = rf"(?<![\w/.-])(?:\./)?(?:{'|'.join(map(re.escape, names))})"
    place = rf"{name}(?:[:(]\[?\d|\", line \d)"
    # An old finding in the file would look like one about the syntax error.
    lines = output.splitlines() if one.result.passed else []
    return bool(
        variants.marker(path) in output
        or any(re.search(place, line) and "warn" not in line.lower() for line in lines)
        or (lines and re.search(rf"{name}\n +\d+:\d+ +error ", output))  # as ESLint lists them
    )
