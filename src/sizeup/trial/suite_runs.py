"""Runs a repository's own tests at a commit, in a workspace where no arm's agent works."""

import os
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from types import SimpleNamespace
from typing import NamedTuple

from sizeup.checks import job_choice
from sizeup.checks.ci import purposes
from sizeup.checks.context import Context
from sizeup.checks.job_runner import JobRunner
from sizeup.checks.steps import Job
from sizeup.config import Settings
from sizeup.errors import SizeupError
from sizeup.workspace import run_refs
from sizeup.workspace.git import Repo
from sizeup.workspace.run_workspace import Workspace
from sizeup.workspace.start import Start


class SuiteRun(NamedTuple):
    """Tests go by name. A step's command stands for those of a runner that names none."""

    passing: frozenset[str]
    failing: frozenset[str]
    jobs: tuple[Job, ...]  # those that run tests
    copied: tuple[str, ...]  # the user's untracked files that the workspace got


def run(
    repo: Repo,
    settings: Settings,
    trial: str,
    commit: str,
    jobs: Sequence[Job] | None,
    stop: threading.Event,
    trusted: bool,
) -> SuiteRun:
    """Runs `jobs`, or else those of the commit's own jobs that have tests."""

    def scratch(lane: str, at: str) -> Workspace:
        start, for_stranger = Start(at, at), not trusted and settings.confine_strangers
        return Workspace.open(
            repo, settings, trial, start, at, lane=lane, scratch=True, for_stranger=for_stranger
        )

    context = Context(
        settings=settings,
        request=None,
        base=commit,
        given=False,
        scratch=scratch,
        log_dir=repo.state("logs", "trial"),
        process_dir=run_refs.process_dir(repo, trial),
        stop=stop,
        step=lambda *_: nullcontext(SimpleNamespace(ok=True)),
    )
    passing: set[str] = set()
    failing: set[str] = set()
    with scratch("tests", commit) as workspace:
        if jobs is None:
            every = job_choice.for_files(context, workspace, None).jobs
            jobs = [job for job in every if _test_step_numbers(job, settings)]
        runner = JobRunner(context, workspace, commit, os.devnull, stop, fresh_files=False)
        for job in jobs:
            with workspace.round_of_checks(stop):
                result = runner.run(job, excuse=lambda *_: True)
            if result.missing_service:
                raise SizeupError(result.missing_service)
            for number in set(_test_step_numbers(job, settings)).intersection(result.steps):
                step, command = result.steps[number], str(job.steps[number])
                passing.update(step.passes)
                if not step.passed:
                    failing.update(step.failures or [command])
                elif not step.found_no_tests:
                    passing.add(command)
        return SuiteRun(frozenset(passing), frozenset(failing), tuple(jobs), workspace.copied)


def _test_step_numbers(job: Job, settings: Settings) -> list[int]:
    """Every check that the user has named counts as tests."""
    return [
        number
        for number, step in enumerate(job.steps)
        if step.role == "check"
        if settings.checks is not None or purposes.looks_like_tests(step.command)
    ]
