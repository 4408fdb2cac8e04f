"""Runs the steps of a job in a workspace, as CI would on a fresh checkout."""

import os
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from msgspec.structs import replace

from sizeup import errors, process
from sizeup.checks import languages, reads, report_files, report_requests, step_output, step_script
from sizeup.checks.ci.job_state import JobState
from sizeup.checks.context import Context, Progress
from sizeup.checks.installing import Installer
from sizeup.checks.manifests import Tree
from sizeup.checks.results import JobResult, StepResult
from sizeup.checks.steps import CiStep, Job, on_one_line
from sizeup.text import duration
from sizeup.workspace import objects
from sizeup.workspace.run_workspace import Workspace

# Says of a failed step, by its place in the job, whether the job should go on as if it had passed.
Excuse = Callable[[int, StepResult], bool]


@dataclass(frozen=True)
class JobRunner:
    """`commit` is what the workspace's files hold."""

    context: Context
    workspace: Workspace
    commit: str
    log: str
    stop: threading.Event
    label: str | None = None  # for lines of progress; None shows none
    timeout: float | None = None  # for each check, if less than the setting
    on_result: Callable[[int, StepResult], None] = lambda place, result: None
    fresh_files: bool = True  # False spares the builds, and may hide some reads

    def run(
        self,
        job: Job,
        *,
        excuse: Excuse,
        reports: bool = True,
        only: Collection[int] | None = None,
    ) -> JobResult:
        """Runs the job, or its set-up and the checks at the places `only`."""
        workspace = self.workspace
        workspace.remove_leftovers()
        with ExitStack() as stack:
            stack.enter_context(self._as_fresh_checkout())
            folder = tempfile.TemporaryDirectory(
                dir=workspace.scratch_dir, ignore_cleanup_errors=True
            )
            own = stack.enter_context(folder)
            try:
                stack.enter_context(workspace.job(job.services))
            except errors.SizeupError as error:
                return JobResult(missing_service=str(error), finished=time.time())
            steps = self._run_steps(job, own, excuse, reports, only)
        if self.context.stop.is_set():
            raise errors.interrupted()
        return JobResult(steps=steps, finished=time.time(), interrupted=self.stop.is_set())

    def _run_steps(
        self, job: Job, folder: str, excuse: Excuse, reports: bool, only: Collection[int] | None
    ) -> dict[int, StepResult]:
        installer = Installer(self.workspace, self.context.settings, self._setup_limits)
        state = JobState(job, self.workspace.path, folder)
        tools = installer.variables(job)
        results: dict[int, StepResult] = {}
        with self._watching_between_steps(job, results):
            for place, written in enumerate(job.steps):
                if self.stop.is_set() or (only is not None and place > max(only, default=place)):
                    break
                wanted = only is None or place in only or written.role == "setup"
                if not (wanted and state.enabled(written)):
                    continue
                step, env = state.prepared(written, tools)
                if step.role == "setup":
                    result = self._set_up(installer, job, step, env)
                else:
                    with self._shown(step) as progress:
                        result = self._check(step, env, folder, reports)
                        progress.ok = result.passed
                if self.stop.is_set():
                    break
                results[place] = result
                self.on_result(place, result)
                state.finished(
                    written, result.passed or (not step.may_fail and excuse(place, result))
                )
        installer.finish()
        self.workspace.notes += [n for n in installer.notes if n not in self.workspace.notes]
        return results

    @contextmanager
    def _watching_between_steps(self, job: Job, results: dict[int, StepResult]) -> Iterator[None]:
        """A server that one step leaves running may open files before the next step begins.

        Those count as read by the job's first check, in `results`.
        """
        checks = [place for place, step in enumerate(job.steps) if step.role == "check"]
        if len(checks) < 2:
            yield
            return
        with reads.watch(self._tree.root, reads.folders_of(self._tree.files)) as seen:
            yield
        first = next((place for place in checks if place in results), None)
        if first is None or any(result.opened is None for result in results.values()):
            return
        between = (seen.opened & self._files).difference(
            *(result.opened or () for result in results.values())
        )
        opened = frozenset(between).union(results[first].opened or ())
        results[first] = replace(results[first], opened=opened if seen.complete else None)

    def _set_up(
        self, installer: Installer, job: Job, step: CiStep, env: dict[str, str]
    ) -> StepResult:
        exit_codes = []

        def run(env: dict[str, str]) -> process.Exit:
            with self._shown(step) as progress:
                done = step_script.run(
                    self.workspace, step, env, downloads=True, **self._setup_limits
                )
                progress.ok = not done.code
            exit_codes.append(done.code)
            return done

        installed = installer.ensure(job, step, env, run)
        printed = step_output.Printed()
        printed.add(installed.output)
        result = self._read(step, printed, 0 if installed.ok else max([1, *exit_codes]))
        return replace(result, opened=installed.inputs)

    def _check(self, step: CiStep, env: dict[str, str], folder: str, reports: bool) -> StepResult:
        tree, report_folder = self._tree, tempfile.mkdtemp(dir=folder)
        began = os.path.getmtime(report_folder)  # The files' clock is coarser than ours.
        arguments, variables = "", {}
        if reports:
            arguments = report_requests.arguments(tree, step.folder, step.command, report_folder)
            variables = report_requests.variables(tree, {**os.environ, **env})
        asking = replace(step, command=step.command.rstrip() + arguments)
        timeout = min(self.context.settings.check_timeout, self.timeout or float("inf"))
        limits = {**self._setup_limits, "timeout": timeout, "stop": self.stop}
        limits["any_host"] = languages.needs_any_host(step.command)
        printed, git_dir = step_output.Printed(), self.workspace.git_dir
        with reads.watch(tree.root, [*reads.folders_of(tree.files), git_dir]) as seen:
            done = step_script.run(
                self.workspace, asking, env | variables, on_text=printed.add, **limits
            )
        result = self._read(step, printed, done.code if done.ended == "exit" else 1)
        if reported := report_files.read(tree, step.folder, report_folder, began):
            result = replace(result, tests=reported, found_no_tests=False)
        lines = [line for line in result.output.split("\n") if report_folder not in line]
        if done.ended == "timeout":
            lines.append(f"It was stopped after {duration(timeout)}, the check_timeout setting.")
        elif done.ended == "flood":
            lines.append("It was stopped for printing without end.")
        return replace(
            result,
            output="\n".join(lines),
            seconds=done.seconds,
            timed_out=done.ended == "timeout",
            stopped_early=result.stopped_early or printed.has_gap or done.ended != "exit",
            asked_for_report=bool(arguments or variables),
            opened=frozenset(seen.opened & self._files) if seen.complete else None,
            used_git=f"{git_dir}/index" in seen.opened,
        )

    def _read(self, step: CiStep, printed: step_output.Printed, exit_code: int) -> StepResult:
        lines = printed.lines(self.workspace.path)
        result = step_output.read(
            lines, exit_code=exit_code, command=step.command, folder=step.folder, files=self._files
        )
        if not result.passed and languages.left_packages_out(self._tree, step.folder, lines):
            result = replace(result, left_packages_out=True)
        withheld = None if result.passed else self.workspace.withheld(result.output)
        return replace(result, log=self.log, withheld=withheld or "")

    @contextmanager
    def _as_fresh_checkout(self) -> Iterator[None]:
        """Gives every file a new time, so that no warm cache stands in for reading it."""
        paths = self._tree.files if self.fresh_files else []
        with reads.touched(self.workspace.path, paths), self.workspace.checked_out(self.commit):
            yield
        if paths:  # Otherwise each later look at the files would read them all.
            self.workspace.git("update-index", "-q", "--refresh")

    def _shown(self, step: CiStep) -> AbstractContextManager[Progress]:
        if self.label is None:
            return nullcontext(SimpleNamespace(ok=True))
        return self.context.step(self.label, on_one_line(str(step)))

    @cached_property
    def _tree(self) -> Tree:
        files = objects.files_of(self.workspace.repo.root, self.commit)
        return Tree(self.workspace.path, lambda: files)

    @cached_property
    def _files(self) -> frozenset[str]:
        return frozenset(self._tree.files)

    @property
    def _setup_limits(self) -> dict[str, Any]:
        """Only the end of the run stops an install, since half of one is of no use."""
        return self.context.limits(self.log)
