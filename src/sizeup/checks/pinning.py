"""Finds the tests that fail without the change."""

import os
import re
import threading
from collections.abc import Iterable, Sequence
from functools import cached_property

from sizeup.checks import code_changes, comparing, variants
from sizeup.checks.ci import purposes
from sizeup.checks.code_changes import File
from sizeup.checks.defined_tests import DefinedTest, names_test
from sizeup.checks.experiments import Experiments, Way
from sizeup.checks.judging import JudgedStep
from sizeup.checks.manifests import holds
from sizeup.checks.new_test_runs import is_in_other_file
from sizeup.checks.results import StepResult
from sizeup.checks.steps import Job
from sizeup.request import Request

# An unchanged test seldom failed before, so the base is run to find one only if it is this quick.
QUICK_SUITE_SECONDS = 10
QUICK_STEP_SECONDS = 4  # Below this, finding a short way costs more than it saves.
MOST_STEPS_AHEAD = 2
_WORD = r"[A-Za-z_]\w*"


class Pinning:
    def __init__(self, experiments: Experiments) -> None:
        self._experiments = experiments
        self._new_tests = code_changes.new_tests(experiments.files)
        self._ways: dict[tuple[str, int], Way] = {}  # found ahead of time, by job and place
        # A new test that fails with the change, found while the round was still going.
        self.early_failure: tuple[Job, int, StepResult] | None = None

    def work_ahead(self, jobs: Sequence[Job], stop: threading.Event) -> bool:
        """Runs the changed tests, with and without the change, while the round runs them all.

        Returns whether some failed without it.
        """
        results = [
            self._try_ahead(job, place, stop)
            for job, place in self._likely_runners(jobs)[:MOST_STEPS_AHEAD]
        ]
        return any(result and not result.passed for result in results)

    def _try_ahead(self, job: Job, place: int, stop: threading.Event) -> StepResult | None:
        """The step's result without the source change, if it got as far as that."""
        experiments = self._experiments
        known = experiments.second.known_base(job)
        before = known.steps.get(place) if known else None
        if before and self._is_quick(job, place, before):
            way, seconds = experiments.whole_way(job, place), before.seconds
        else:
            ways = experiments.short_ways(job, place)
            short = next((w for w in ways if stop.is_set() or self._works(job, w, ())), None)
            if not short:
                self._look_for_early_failure(job, place, stop)
            if not short or stop.is_set():
                return None
            way, seconds = short, experiments.run(job, short)[place].seconds
        self._ways[job.name, place] = way
        return self._without(job, way, seconds) if self._has_source and not stop.is_set() else None

    def _is_quick(self, job: Job, place: int, result: StepResult) -> bool:
        is_alone = len(self._experiments.whole_way(job, place).places) == 1
        return is_alone and result.seconds < QUICK_STEP_SECONDS

    def failing_without(self, steps: Sequence[JudgedStep], request: Request | None) -> list[str]:
        """The tests that fail without the change, or the steps where no test is named."""
        found: list[str] = []
        for one in steps:
            if any(one.result.may_have_read(f.path) for f in self._experiments.changed_tests):
                found += self._with_changed_tests(one)
        second = self._experiments.second
        for one in steps:
            is_worth_a_run = not found and (
                _seconds(one, steps) <= QUICK_SUITE_SECONDS
                or comparing.is_the_task(request, one.step.command, one.result)
            )
            wanted = one.result.ran_tests or not self._experiments.changed_tests
            if wanted and (is_worth_a_run or second.has_base_at_hand(one.job)):
                found += self._failed_on_base(one, request)
        return list(dict.fromkeys(found))

    def _failed_on_base(self, one: JudgedStep, request: Request | None) -> list[str]:
        before = self._experiments.second.base(one.job).steps.get(one.place)
        if not before or before.passed or before.could_not_start or before.timed_out:
            return []
        if before.failures:
            return [test for test in before.failures if _passes_now(one.result, test)]
        # A lint finding that goes away shows nothing about a request for something else.
        command = one.step.command
        is_linter = purposes.is_only_static(command) and not one.result.ran_tests
        if request and is_linter and not comparing.is_the_task(request, command, before):
            return []
        mended = one.result.passed and not (
            before.found_no_tests or self._experiments.changed_tests
        )
        return [str(one.step)] if mended else []

    def _with_changed_tests(self, one: JudgedStep) -> list[str]:
        job, result = one.job, one.result
        if not (result.ran_tests or self._may_run_tests(one)) or self._ran_only_others(result):
            return []
        way = self._ways.get((job.name, one.place))
        if not way and not self._is_quick(job, one.place, result):
            ways = self._experiments.short_ways(job, one.place)
            way = next((w for w in ways if self._works(job, w, allowed=result.failures)), None)
        way = way or self._experiments.whole_way(job, one.place)
        without = self._without(job, way, result.seconds)
        if not without or without.passed or without.timed_out or without.could_not_start:
            return []  # Slowness proves nothing.
        failing = [test for test in without.failures if _passes_now(result, test)]
        if not (without.did_not_load or failing or without.ran_tests):
            return [str(one.step)] if result.passed else []
        # A test that could not even be loaded counts only if it uses what the change defines.
        not_loaded = without.did_not_load or len(failing) < len(without.failures) - len(one.older)
        for file, test in self._tests_of_new_names if not_loaded else ():
            if not _names_of(test, file, without.tests):
                failing += _names_of(test, file, result.passes)
                failing += [test.name] if not result.passes else []
        return failing

    def _ran_only_others(self, result: StepResult) -> bool:
        """A step that picks tests by a marker opens the changed files, and may run none of them."""
        changed = self._experiments.changed_tests
        if not result.passes or not all(file.defines_tests for file in changed):
            return False
        new = [test.name for tests in self._new_tests.values() for test in tests]
        return all(
            all(is_in_other_file(reported, file) for file in changed)
            # A runner puts an inherited test in the file of the class that inherits it.
            and not any(names_test(reported, name) for name in new if name in reported)
            for reported in result.tests
        )

    def _may_run_tests(self, one: JudgedStep) -> bool:
        """A linter opens test files too, and a type checker fails without the code they call."""
        is_linter = purposes.is_only_static(one.step.command)
        return not is_linter or any(not f.defines_tests for f in self._experiments.changed_tests)

    def _works(self, job: Job, way: Way, allowed: Sequence[str]) -> bool:
        """Whether the change's tests pass when they are run this way.

        The step itself may fail, since a few tests alone can miss the project's coverage goal.
        """
        result = self._experiments.run(job, way).get(way.places[-1])
        if not result or result.found_no_tests or not set(result.failures) <= set(allowed):
            return False
        return result.passed or (bool(result.passes) and not result.did_not_load)

    def _without(self, job: Job, way: Way, usual_seconds: float) -> StepResult | None:
        experiments = self._experiments
        tree = variants.without_source(experiments.root, way.tree, experiments.files)
        results = experiments.run(job, way._replace(tree=tree), usual_seconds=usual_seconds)
        return results.get(way.places[-1])

    def _look_for_early_failure(self, job: Job, place: int, stop: threading.Event) -> None:
        """Only a new test counts, and only when it fails with nothing added to the step."""
        experiments = self._experiments
        way = experiments.whole_way(job, place)._replace(tree=experiments.narrow_tree)
        if way.tree == experiments.tree:
            return
        for reports in (True, False):
            result = (
                None if stop.is_set() else experiments.run(job, way, reports=reports).get(place)
            )
            new = [test.name for tests in self._new_tests.values() for test in tests]
            if result and result.did_not_load:  # It may import a test file that was taken out.
                return
            if not (result and any(names_test(one, n) for one in result.failures for n in new)):
                return
        assert result
        self.early_failure = self.early_failure or (job, place, result)

    def _likely_runners(self, jobs: Sequence[Job]) -> list[tuple[Job, int]]:
        """A guess, which only decides what is tried first."""
        paths = [file.path for file in self._experiments.changed_tests]
        return [
            (job, place)
            for job in jobs
            for place, step in enumerate(job.steps)
            if step.role == "check" and purposes.looks_like_tests(step.command)
            if not step.may_fail and any(holds(step.folder, path) for path in paths)
        ]

    @property
    def _has_source(self) -> bool:
        return any(file.is_source for file in self._experiments.files)

    @cached_property
    def _tests_of_new_names(self) -> list[tuple[File, DefinedTest]]:
        names: set[str] = set()
        for file in self._experiments.files:
            if file.is_source and file.new is not None:
                new, old = file.code_text(file.new), file.code_text(file.old)
                names |= set(re.findall(_WORD, new)).difference(re.findall(_WORD, old))
                if file.old is None:
                    names.add(os.path.basename(file.path).partition(".")[0])
        # Keywords may be new to a file too, but only a name from the project is imported or called.
        used = r"([A-Za-z_]\w*)(?=[(.{:,)\]])"
        return [
            (file, test)
            for file, tests in self._new_tests.items()
            for test in tests
            if not (names - {"self"}).isdisjoint(
                re.findall(used, test.text.partition("\n")[2] or test.text)
            )
        ]


def _names_of(test: DefinedTest, file: File, reported: Iterable[str]) -> list[str]:
    """A runner's names for this test, without its namesakes in other files."""
    return [
        name
        for name in reported
        if names_test(name, test.name) and not is_in_other_file(name, file)
    ]


def _passes_now(result: StepResult, test: str) -> bool:
    """Some runners name only the tests that fail."""
    if result.passes:
        return result.tests.get(test) == "passed"
    names_no_test = "_FailedTest" in test or bool(re.search(r"\.\w{1,3}$|\[\w+ failed\]", test))
    return test not in result.failures and not names_no_test


def _seconds(one: JudgedStep, steps: Sequence[JudgedStep]) -> float:
    return sum(other.result.seconds for other in steps if other.job == one.job)
