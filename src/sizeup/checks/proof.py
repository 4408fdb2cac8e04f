"""Says what a round in which nothing new failed shows about the change."""

import os
import re
from collections.abc import Sequence
from typing import Literal

import msgspec

from sizeup.checks import code_changes, edited_checks, new_test_runs, shell
from sizeup.checks.ci import purposes
from sizeup.checks.code_changes import File
from sizeup.checks.comparing import Comparison
from sizeup.checks.context import Context
from sizeup.checks.coverage import Coverage, is_in_question
from sizeup.checks.experiments import Experiments
from sizeup.checks.job_choice import Choice
from sizeup.checks.judging import JudgedStep, Standing, last_line
from sizeup.checks.pinning import Pinning
from sizeup.checks.rounds import RoundResult
from sizeup.file_kinds import is_frontend, is_source
from sizeup.text import some
from sizeup.workspace.objects import a_few

ADD_A_CHECK = "Run `sizeup init`, or name a check with --check or `checks` in sizeup.toml."
_TRY_IN_CHECKOUT = (
    "If it passes in your checkout, the workspace lacks something: give it that with `setup` or "
    "`copy`, or leave the step to CI with `leave_to_ci` in sizeup.toml."
)
_TEMPLATE = r"(?:^|/)(?:templates?|views|layouts|partials)/|\.(?:j2|jinja2?|t[e]?mpl|mustache)$"
_BESIDE_THE_PROGRAM = r"(?:bench|benches|benchmarks?|examples|fuzz|fuzzing)/"
_TESTS_TYPES = r"(?i)(?<![a-z])(?:typing|types?|typecheck\w*|mypy|pyright|test-d)(?![a-z])"
_TASK_RUNNER = (
    r"^(?:make|just|task|rake|tox|nox|poe|turbo|nx|sh|bash|test)$|\.sh$|^(?:\.|scripts?)/."
)


class Proof(msgspec.Struct, frozen=True, kw_only=True):
    evidence: Literal["tested", "prose", "given"] | None = None
    review: tuple[str, ...] = ()  # why a review must decide
    unverified: tuple[str, ...] = ()  # what nothing could check
    remedy: str = ""
    notes: tuple[str, ...] = ()
    uncovered: tuple[str, ...] = ()  # the changed files that no check covers
    change: Literal["prose", "tests", "code"] = "code"  # the most that the change touches
    passing: tuple[str, ...] = ()  # the tests that were seen to pass with the change
    new_tests: tuple[str, ...] = ()  # those of them that the change adds
    # The tests that fail without the change, or the step where its runner names no test.
    fail_without: tuple[str, ...] = ()


class Prover:
    def __init__(
        self,
        context: Context,
        choice: Choice,
        checked: RoundResult,
        experiments: Experiments,
        pinning: Pinning,
    ) -> None:
        self._context, self._choice, self._checked = context, choice, checked
        self._experiments, self._pinning = experiments, pinning
        self._checks = [one for one in checked.steps if one.is_evidence]
        self._files = list(experiments.files)
        if not context.request:  # The user's own settings for their tools are not on trial.
            self._files = [f for f in self._files if not edited_checks.is_agent_setting(f.path)]
        self._review: list[str] = []
        self._unverified: list[str] = []
        self._notes: list[str] = []
        self._uncovered: list[str] = []
        self._remedy = ""

    def prove(self) -> Proof:
        source = [file for file in self._files if file.is_source]
        has_tests = any(file.has_tests for file in self._files)
        change: Literal["prose", "tests", "code"]
        change = "code" if source else "tests" if has_tests else "prose"
        self._doubt_edits_and_flakes()
        self._name_steps_that_showed_nothing()
        evidence: Literal["tested", "prose", "given"] | None = None
        new_tests: list[str] = []
        fail_without: list[str] = []
        if change == "prose" and not self._context.given:
            # Prose needs no check, so one that could not tell anything does not count against it.
            evidence, self._notes, self._unverified = "prose", self._notes + self._unverified, []
        elif self._unverified and not self._checked.ran_tests:
            pass
        elif not self._checks:
            self._uncovered = [f.path for f in self._files if f.role not in ("prose", "examples")]
            self._unverified.append(f"No check was found to run on {a_few(self._uncovered)}.")
        elif self._context.given:  # The user has said what is enough.
            evidence = "given"
            if self._context.wants_proof:
                fail_without = self._failing_without(source)
                new_tests = new_test_runs.find(self._experiments, self._checks, fail_without).passed
        elif self._context.wants_proof:
            is_unverified = bool(self._unverified)
            with self._context.step("proof", "do the checks cover the change?") as progress:
                fail_without = self._failing_without(source)
                new_tests = self._find_new_tests(fail_without)
                if not is_unverified:  # The step that showed nothing may be the one to cover them.
                    self._find_uncovered(source, is_pinned=bool(fail_without))
                progress.ok = not self._unverified
            if fail_without or (new_tests and not source):
                evidence = "tested"
        passing = [name for one in self._checks for name in one.result.passes]
        steps = {str(one.step) for one in self._checks}
        mended = [name for name in fail_without if name not in steps]
        return Proof(
            evidence=None if self._unverified else evidence,
            review=tuple(self._review),
            unverified=tuple(self._unverified),
            remedy=(self._remedy or ADD_A_CHECK) if self._unverified else "",
            notes=tuple(self._notes),
            uncovered=tuple(self._uncovered),
            change=change,
            passing=tuple(dict.fromkeys((*passing, *new_tests, *mended))),
            new_tests=tuple(new_tests),
            fail_without=tuple(fail_without),
        )

    def _failing_without(self, source: Sequence[File]) -> list[str]:
        return self._pinning.failing_without(self._checks, self._context.request) if source else []

    def _doubt(self, sentence: str) -> None:
        self._review.append(sentence)
        self._notes.append(sentence)

    def _doubt_edits_and_flakes(self) -> None:
        def was_read(file: File) -> bool:
            if file.new is None:  # Nothing can open it now, so it may have been.
                return not self._context.given
            return any(one.result.may_have_read(file.path) for one in self._checked.steps)

        context = self._context
        moved = code_changes.moves(self._experiments.root, context.base, self._checked.work)
        for sentence in edited_checks.doubts(self._files, moved, self._choice.files, was_read):
            self._doubt(sentence)
        for one in self._checked.steps:
            if one.standing is Standing.FLAKY:
                tests = f" ({some(one.failed_once, 5)})" if one.failed_once else ""
                sentence = (
                    f"{one.step.quoted} is flaky: it failed{tests}, then passed on the same files."
                )
                self._notes.append(sentence)
                self._review += [] if context.given else [sentence]

    def _name_steps_that_showed_nothing(self) -> None:
        """Reports the steps that could not run or finish, since one might have found a fault."""
        checked = self._checked
        if checked.missing_services:  # Tests that need a database are not tests to do without.
            self._unverified += dict.fromkeys(checked.missing_services)
            self._remedy = "Install it, and check again."
        for one in checked.steps:
            if one.standing is Standing.CANNOT_RUN and not checked.ran_tests:
                self._unverified.append(f"{one.step.quoted} could not run. {one.cause}")
                self._remedy = "Give it what it needs, or set `checks` in sizeup.toml."
            elif one.standing is Standing.OLD_FAILURE and self._may_hide_a_fault(one):
                self._unverified.append(_unclear_failure(one))
                self._remedy = _TRY_IN_CHECKOUT
            elif one.unreached:
                self._name_unreached_checks(one)
            elif one.standing is Standing.OLD_FAILURE and one.cause:
                self._notes.append(f"{one.step.quoted}: {one.cause}")

    def _name_unreached_checks(self, one: JudgedStep) -> None:
        later = some([f"`{line}`" for line in one.unreached], 3)
        sentence = f"{one.step.quoted} fails without this change too, so {later} may not have run."
        if any(map(purposes.runs_tests, one.unreached)):
            self._unverified.append(sentence)
            self._remedy = "Fix the old failure, or give each command a step of its own."
        else:
            self._doubt(sentence)

    def _may_hide_a_fault(self, one: JudgedStep) -> bool:
        if one.step.role == "setup":
            read = any(one.result.may_have_read(file.path) for file in self._files)
            return read or not self._checked.ran_tests
        if one.comparison is Comparison.SAME_FINDINGS:
            return not self._checked.ran_tests and _runs_several_tools(one.step.command)
        if one.comparison is Comparison.SAME_ERROR:
            return not self._checked.ran_tests
        return one.comparison is Comparison.UNCLEAR

    def _find_new_tests(self, fail_without: Sequence[str]) -> list[str]:
        runs = new_test_runs.find(self._experiments, self._checks, fail_without)
        # A browser test, say, may be for a job that is left to CI.
        left_to_ci = bool(self._choice.plan.not_run)
        for missed, is_excused in ((runs.skipped, bool(runs.passed)), (runs.not_run, left_to_ci)):
            for path, names in missed.items():
                sentence = f"No check ran {a_few(names)} in {path}."
                if is_excused:
                    self._doubt(sentence)
                else:
                    self._unverified.append(sentence)
                    self._uncovered.append(path)
        if unused := [file.path for file in self._files if self._is_unused_test_code(file)]:
            self._doubt(f"No check ran {a_few(unused)}.")
        return runs.passed

    def _is_unused_test_code(self, file: File) -> bool:
        """Whether the file is a script or a helper among the tests that no run of tests opened.

        For a test of types, it is enough that any check opened it, such as a type checker.
        """
        if file.role != "test" or not file.is_program or file.new is None or file.defines_tests:
            return False
        readers = [one for one in self._checks if one.result.may_have_read(file.path)]
        if re.search(_TESTS_TYPES, file.path) or not self._checked.ran_tests:
            return not readers
        # A compiled test is opened by the step that builds it.
        jobs = {one.job.name for one in self._checks if one.result.ran_tests}
        return bool(file.new.strip()) and not any(
            one.result.ran_tests
            or (one.job.name in jobs and not purposes.looks_static(one.step.command))
            for one in readers
        )

    def _find_uncovered(self, source: list[File], *, is_pinned: bool) -> None:
        if not is_in_question(source, is_pinned=is_pinned):
            return
        uncovered = Coverage(self._experiments, self._checked.steps).uncovered(source)
        is_all = len(uncovered) == len(source) and not is_pinned
        serious = [
            file.path
            for file in uncovered
            if self._bears_on_behaviour(file) or (is_all and not _is_hidden(file.path))
        ]
        if serious:
            self._uncovered += serious
            when = "it has a syntax error" if len(serious) == 1 else "those have syntax errors"
            self._unverified.append(
                f"No check covers {a_few(serious)}. They still pass when {when}."
            )
        if others := [file.path for file in uncovered if file.path not in serious]:
            self._doubt(f"No check reads {a_few(others)}.")

    def _bears_on_behaviour(self, file: File) -> bool:
        if re.match(_BESIDE_THE_PROGRAM, file.path):  # CI seldom reads these, so a review does.
            return False
        if file.role == "code":
            return True
        if _is_hidden(file.path) or not is_source(file.path):
            return False
        if is_frontend(file.path) or re.search(_TEMPLATE, file.path):
            return True
        name = os.path.basename(file.path)
        return code_changes.is_named_by_code(self._experiments.root, self._checked.work, name)


def _runs_several_tools(command: str) -> bool:
    """After a failure inside such a step, whatever else it holds has not run."""
    commands = shell.commands(command)
    return len(commands) != 1 or any(re.search(_TASK_RUNNER, word) for word in commands[0][:3])


def _is_hidden(path: str) -> bool:
    """A dot-file is a tool's, and no part of the program."""
    return any(part.startswith(".") for part in path.split("/"))


def _unclear_failure(one: JudgedStep) -> str:
    start = f"{one.step.quoted} fails in the workspace without this change too"
    if one.lost:
        told = f"{start}, and tests that passed then did not run now: {some(one.lost, 5)}."
    else:
        told = f"{start} ({last_line(one.result.output)}), and may not have got to the change."
    return " ".join(filter(None, (told, one.cause, f"The log is {one.result.log}.")))
