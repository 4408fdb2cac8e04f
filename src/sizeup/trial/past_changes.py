"""Finds the past changes whose tests can judge an attempt at them, and scores such attempts."""

import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from sizeup import errors, record_files
from sizeup.agents import answers, metered
from sizeup.checks import code_changes, variants
from sizeup.checks.steps import Job
from sizeup.config import Settings
from sizeup.errors import SizeupError, UsageError
from sizeup.file_kinds import is_source
from sizeup.pipeline.prompt_text import fenced
from sizeup.sanitize import visible
from sizeup.text import head, one_line, template
from sizeup.trial import suite_runs
from sizeup.trial.suite_runs import SuiteRun
from sizeup.workspace import objects
from sizeup.workspace.git import Repo, git, resolve

MAX_SOURCE_FILES = 50
COMMITS_PER_TASK = 25  # how far back to look

_NO_TELLING_TEST = "no test reliably fails before it and passes after"
_TRAILER = r"(?im)^(?:[\w-]+-by|change-id|see-also|reviewed-on):.*\n?"
_CLOSES = r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)"


class PastChange(msgspec.Struct, frozen=True, kw_only=True):
    """A commit of the repository. Unless it is `passed_over`, a trial takes it as a task."""

    commit: str
    base: str = ""
    subject: str
    request: str = ""
    restated: bool = False  # a model wrote `request`, which is otherwise the commit's message
    trusted: bool = True
    # The tests that fail before it and pass after. A check that names no tests stands for them.
    tests: tuple[str, ...] = ()
    excused: tuple[str, ...] = ()  # the tests that fail with the real change too
    checks: tuple[Job, ...] = ()  # the jobs that run tests
    source_files: int = 0
    copied: tuple[str, ...] = ()  # untracked files of the checkout that a workspace gets
    passed_over: str = ""  # why it cannot be a task


class Restated(msgspec.Struct, frozen=True):
    request: str


class Examiner:
    """Runs a repository's real tests in workspaces of its own, which no agent has touched."""

    def __init__(self, repo: Repo, settings: Settings, job: str, stop: threading.Event) -> None:
        self.repo, self.settings, self.job, self.stop = repo, settings, job, stop
        self._key = objects.fingerprint((settings.checks, settings.setup, settings.copy))

    def candidates(
        self, wanted: int, commits: Sequence[str], on_testing: Callable[[PastChange], None]
    ) -> Iterator[PastChange]:
        """The named commits, or else recent commits and merged branches, the newest first.

        A named commit that was once passed over is looked at again.
        """
        root, found = self.repo.root, 0
        for name in commits:
            if not resolve(root, f"{name}^{{commit}}"):
                raise UsageError(f"--commit {name} names no commit.", "See `git log`.")
        if not resolve(root):
            raise UsageError("This repository has no commits to replay.", "Commit some work first.")
        most = f"--max-count={max(wanted * COMMITS_PER_TASK, 100)}"
        which = ("--no-walk=unsorted", *commits) if commits else ("--first-parent", most, "HEAD")
        for line in git(root, "rev-list", "--parents", *which, "--").splitlines():
            commit, *parents = line.split()
            task = record_files.load(self._path(commit), PastChange)
            if not task or (task.passed_over and commits):
                task = self._read_commit(commit, parents, on_testing)
            yield task
            if not task.passed_over:
                found += 1
            if found == wanted and not commits:
                return

    def save(self, task: PastChange) -> None:
        os.makedirs(os.path.dirname(self._path(task.commit)), exist_ok=True)
        record_files.save(self._path(task.commit), task)

    def solves(self, task: PastChange, work: str) -> bool:
        """Whether the source of `work` passes the real change's tests, and breaks no other."""
        root = self.repo.root
        tree = variants.without_source(
            root, task.commit, code_changes.read(root, work, task.commit)
        )
        commit = objects.internal_commit(root, tree, task.base, "An attempt, with the real tests")
        for _ in range(2):  # a test outside the task may be flaky
            run = self._run_tests(commit, task.checks, trusted=task.trusted)
            if not run.passing.issuperset(task.tests):
                return False
            if run.failing.issubset(task.excused):
                return True
        return False

    def _path(self, commit: str) -> str:
        return self.repo.state("trials", "tasks", f"{commit}-{self._key}.json")

    def _read_commit(
        self, commit: str, parents: Sequence[str], on_testing: Callable[[PastChange], None]
    ) -> PastChange:
        message = objects.message_of(self.repo.root, commit)
        task = PastChange(commit=commit, subject=one_line(message))
        if not parents:
            return replace(task, passed_over="has no parent here")
        request = self._request(message, parents)
        task = replace(task, base=parents[0], request=request, subject=one_line(request or message))
        task = self._find_its_tests(task, on_testing)
        # Only what took a test run is cached. A failed set-up may work once a tool is installed.
        if task.passed_over in ("", _NO_TELLING_TEST):
            self.save(task)
        return task

    def _request(self, message: str, parents: Sequence[str]) -> str:
        if len(parents) > 1:  # A merge's own subject names only a branch.
            span = f"{parents[0]}..{parents[1]}"
            flags = ("--no-show-signature", "--reverse", "--no-merges", "--format=%B")
            merged = git(self.repo.root, "log", *flags, span)
            message = re.sub(r"^Merge .*", "", message) + f"\n\n{merged}"
        text = re.sub(r"\n{3,}", "\n\n", re.sub(_TRAILER, "", visible(message)))
        return head(text.strip(), 8000)

    def _find_its_tests(
        self, task: PastChange, on_testing: Callable[[PastChange], None]
    ) -> PastChange:
        root = self.repo.root
        files = code_changes.read(root, task.base, task.commit)
        changed = [file.path for file in files]
        test_files = [file.path for file in files if file.has_tests and file.new is not None]
        task = replace(task, source_files=sum(map(is_source, changed)))
        if not any(file.role in ("code", "data") for file in files):
            return replace(task, passed_over="changes no source")
        if not test_files:
            return replace(task, passed_over="changes no test")
        if task.source_files > MAX_SOURCE_FILES:
            return replace(task, passed_over=f"changes over {MAX_SOURCE_FILES} source files")
        if not task.request:
            return replace(task, passed_over="has no message")
        on_testing(task)
        tree = variants.without_source(root, task.commit, files)
        before = objects.internal_commit(root, tree, task.base, "The tests alone")
        try:
            whole_suite = self._run_tests(task.commit, None)
            checks = whole_suite.jobs
            if not whole_suite.passing:
                why = "its tests do not pass here" if checks else "no test command was found"
                return replace(task, passed_over=why)
            # Only the changed test files are run before the change, so only their tests can count.
            changed_tests = self._run_tests(self._with_only(task.commit, test_files), checks)
            if not changed_tests.passing:  # They may need the helpers in other test files.
                changed_tests, test_files = whole_suite, []
            tests = whole_suite.passing & changed_tests.passing
            for _ in range(2):  # A flaky test may fail once by chance.
                if tests:
                    tests -= self._run_tests(self._with_only(before, test_files), checks).passing
        except errors.Paused:
            raise
        except SizeupError as error:
            return replace(task, passed_over=f"its set-up fails: {one_line(error.cause)}")
        if not tests:
            return replace(task, passed_over=_NO_TELLING_TEST)
        # A check's command stands in only where no test has a name.
        named = tests.difference(str(step) for job in checks for step in job.steps)
        excused = tuple(sorted(whole_suite.failing | changed_tests.failing))
        return replace(
            task,
            tests=tuple(sorted(named or tests)),
            excused=excused,
            checks=checks,
            copied=whole_suite.copied,
        )

    def _with_only(self, commit: str, test_files: Sequence[str]) -> str:
        if not test_files:
            return commit
        tree = variants.with_only_tests(self.repo.root, commit, test_files)
        return objects.internal_commit(self.repo.root, f"{tree}^{{tree}}", commit, "Some tests")

    def _run_tests(
        self, commit: str, jobs: Sequence[Job] | None, *, trusted: bool = True
    ) -> SuiteRun:
        return suite_runs.run(self.repo, self.settings, self.job, commit, jobs, self.stop, trusted)


def restate(repo: Repo, settings: Settings, task: PastChange, meter: metered.Meter) -> PastChange:
    """The task as a problem to solve. If no model gives one, the commit's message stands."""
    task = _with_issue(repo, task)
    files = code_changes.read(repo.root, task.base, task.commit)
    tests = [file.path for file in files if file.role == "test"]
    source = [file.path for file in files if file.role in ("code", "data")]
    prompt = template(
        "trial/prompts",
        "restate",
        message=fenced(task.request),
        source=fenced(_diff(repo, task, source)),
        tests=fenced(_diff(repo, task, tests)),
    )
    timeout = 3 * settings.intake_timeout
    reply = metered.side_call(
        settings,
        "restate",
        prompt,
        answers.schema(Restated),
        meter,
        checkout=repo.root,
        trusted=task.trusted,
        timeout=timeout,
    )
    with suppress(answers.BadAnswer):
        if not reply.failure and (text := answers.parse(reply.text, Restated).request.strip()):
            return replace(task, request=text, restated=True)
    return task


def _with_issue(repo: Repo, task: PastChange) -> PastChange:
    if not (closed := re.search(_CLOSES, task.request)):
        return task
    from sizeup.github.issues import read_issue  # Its HTTP library is slow to load.

    try:
        issue = read_issue(repo, closed[1])
    except SizeupError:
        return task
    return replace(task, request=head(issue.text, 8000), trusted=issue.trusted)


def _diff(repo: Repo, task: PastChange, paths: Sequence[str]) -> str:
    literal = [f":(literal){path}" for path in paths[:100]]
    flags = ("-p", "--no-textconv", "--no-ext-diff")
    text = git(repo.root, "diff-tree", *flags, task.base, task.commit, "--", *literal)
    return head(text, 16_000) if paths else ""
