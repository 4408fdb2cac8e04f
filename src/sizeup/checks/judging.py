"""Says of each step of a round whether the change is to blame for how it fared."""

import re
from collections.abc import Collection, Mapping, Sequence
from enum import Enum
from typing import Literal, NamedTuple

import msgspec

from sizeup.checks import code_changes, comparing, edited_checks, mends
from sizeup.checks.ci import purposes, task_text
from sizeup.checks.comparing import Comparison
from sizeup.checks.context import Context
from sizeup.checks.installing import NO_INDEX
from sizeup.checks.manifests import Tree
from sizeup.checks.results import StepResult
from sizeup.checks.second_workspace import SecondWorkspace
from sizeup.checks.steps import CiStep, Job
from sizeup.text import one_line
from sizeup.workspace.run_workspace import Workspace


class Standing(Enum):
    PASSED = "passed"
    FLAKY = "it failed, and then passed on the same files"
    FAILED = "the change broke it, or was to mend it"
    OLD_FAILURE = "it fails on the base too"
    CANNOT_RUN = "it needs something that is not here"
    NO_TESTS = "its runner found no test"
    MAY_FAIL = "it failed, and CI allows that"


class Verdict(msgspec.Struct, frozen=True):
    """A step's standing, as reports and prompts give it."""

    command: str
    verdict: Literal["passed", "failed", "failed before", "ran nothing", "flaky"]
    output: str
    failing: tuple[str, ...] = ()  # the tests that fail now, or that failed once in a flaky check
    older: tuple[str, ...] = ()  # those of them that failed before, and are not the task


class JudgedStep(NamedTuple):
    job: Job
    place: int
    result: StepResult
    standing: Standing
    comparison: Comparison | None = None  # with the base, for a step that failed on both
    older: tuple[str, ...] = ()  # its failing tests that fail on the base too
    failed_once: tuple[str, ...] = ()  # the tests that made it flaky
    lost: tuple[str, ...] = ()  # the tests that passed on the base, and did not run now
    unreached: tuple[str, ...] = ()  # its own later checks, which its old failure may have cut off
    cause: str = ""  # what the workspace or the machine lacks, if that is known

    @property
    def step(self) -> CiStep:
        return self.job.steps[self.place]

    @property
    def is_evidence(self) -> bool:
        """Whether it is a check that ran far enough to say something about the change."""
        got_there = self.standing in (Standing.PASSED, Standing.FLAKY) or self.comparison in (
            Comparison.SAME_TESTS,
            Comparison.SAME_FINDINGS,
        )
        return got_there and self.step.role == "check" and not self.step.may_fail

    def verdict(self) -> Verdict | None:
        """None for set-up that worked, and for a failure that CI ignores."""
        command, output, failing = str(self.step), self.result.output, self.result.failures
        match self.standing:
            case Standing.PASSED if self.step.role == "check":
                return Verdict(command, "passed", output)
            case Standing.FLAKY:
                return Verdict(command, "flaky", output, self.failed_once)
            case Standing.FAILED:
                return Verdict(command, "failed", output, failing, self.older)
            case Standing.OLD_FAILURE:
                return Verdict(command, "failed before", output, failing, self.older)
            case Standing.CANNOT_RUN | Standing.NO_TESTS:
                return Verdict(command, "ran nothing", output)
        return None


class Judge:
    """Looks at the base only for a step that has failed."""

    def __init__(
        self,
        context: Context,
        workspace: Workspace,
        second: SecondWorkspace,
        new_steps: Collection[str],
        work: str,
    ) -> None:
        self._context, self._workspace, self._second = context, workspace, second
        self._new_steps, self._work = new_steps, work

    def judge(self, job: Job, place: int, result: StepResult) -> JudgedStep:
        step = job.steps[place]
        if result.passed:
            standing = Standing.NO_TESTS if result.found_no_tests else Standing.PASSED
            return JudgedStep(job, place, result, standing)
        if step.may_fail:
            return JudgedStep(job, place, result, Standing.MAY_FAIL)
        is_new = str(step) in self._new_steps
        before = None if is_new else self._second.base_step(job, place)
        if cause := self._why_it_cannot_run(before, result):
            return JudgedStep(job, place, result, Standing.CANNOT_RUN, cause=cause)
        if result.found_no_tests and (before is None or before.found_no_tests):
            return JudgedStep(job, place, result, Standing.NO_TESTS)
        is_the_task = comparing.is_the_task(self._context.request, step.command, result)
        if before is None or before.passed or is_the_task:
            return JudgedStep(job, place, result, Standing.FAILED, cause=result.withheld)
        return self._compared(JudgedStep(job, place, result, Standing.OLD_FAILURE), before)

    def _why_it_cannot_run(self, before: StepResult | None, result: StepResult) -> str:
        if result.could_not_start and (before is None or before.could_not_start):
            return f"Its program is not installed ({last_line(result.output)})."
        if not before or before.passed or before.ran_tests or result.ran_tests:
            return ""
        if before.withheld and result.withheld:
            return result.withheld
        if NO_INDEX.search(before.output) and NO_INDEX.search(result.output):
            return "It needs a server that is out of reach, such as a package index."
        return ""

    def _compared(self, judged: JudgedStep, before: StepResult) -> JudgedStep:
        result, workspace = judged.result, self._workspace
        moved = code_changes.moves(workspace.repo.root, self._context.base, self._work)
        before = comparing.without_passes_of(before, self._tests_in_edited_files(moved))
        older = set(comparing.old_failures(before, moved))
        judged = judged._replace(older=tuple(test for test in result.failures if test in older))
        comparison = comparing.compare(before, result, moved)
        if judged.step.doubt and comparison is Comparison.UNCLEAR:
            cause = f"{judged.step.doubt} ({last_line(result.output)})"
            return judged._replace(standing=Standing.CANNOT_RUN, cause=cause, older=())
        if judged.step.role == "setup":  # An installer's complaints differ from try to try.
            comparison = Comparison.UNCLEAR
        elif comparison is Comparison.UNCLEAR and self._has_same_error(judged, before):
            comparison = Comparison.SAME_ERROR
        if comparison is Comparison.WORSE:
            return judged._replace(standing=Standing.FAILED)
        unclear = comparison is Comparison.UNCLEAR
        return judged._replace(
            comparison=comparison,
            lost=tuple(comparing.lost_tests(before, result, moved)),
            unreached=() if unclear else self._unreached(judged.step, result),
            cause=result.withheld or (mends.lacking(workspace, result) if unclear else ""),
        )

    def _has_same_error(self, judged: JudgedStep, before: StepResult) -> bool:
        """Only packaging counts. In a project's own script, an old error can hide a new one."""
        step, tree = judged.step, Tree(self._workspace.path, self._workspace.files)
        if not purposes.only_packages(task_text.written_out(tree, step.folder, step.command)):
            return False
        code = [file.path for file in self._files() if file.role == "code" and file.new is not None]
        return comparing.has_same_error(before, judged.result, code)

    def _files(self) -> Sequence[code_changes.File]:
        context, root = self._context, self._workspace.repo.root
        return code_changes.read(root, context.base, self._work, closely=not context.given)

    def _tests_in_edited_files(self, moved: Mapping[str, str]) -> set[str]:
        """These may have been renamed or removed on purpose. A review looks at such an edit."""
        files = self._files()
        edited = edited_checks.edited_tests(files, moved)
        return {
            test.name
            for file in files
            if file.path in edited
            for test in code_changes.old_tests(file)
        }

    def _unreached(self, step: CiStep, result: StepResult) -> tuple[str, ...]:
        tree = Tree(self._workspace.path, self._workspace.files)
        scripts = [step.command, *task_text.behind(tree, step.folder, step.command)]
        scripts.append(task_text.written_out(tree, step.folder, step.command))
        later = (
            line
            for script in scripts
            for line in purposes.checks_after_failure(script, tests_failed=bool(result.failures))
            if not purposes.only_reports_coverage(task_text.written_out(tree, step.folder, line))
        )
        return tuple(dict.fromkeys(later))


def last_line(output: str) -> str:
    """The last line that tells of an error, or else the very last."""
    lines = [line for line in output.split("\n") if line.strip()]
    errors = [line for line in lines if re.search(r"(?i)error|not found|no module|refused", line)]
    causes = [line for line in errors if not re.match(r"make|npm |\W*ELIFECYCLE|FAILED \(", line)]
    return one_line((causes or errors or lines or ["no output"])[-1], 160).rstrip(".")
