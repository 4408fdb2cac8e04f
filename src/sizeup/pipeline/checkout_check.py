"""Judges the change in the user's own checkout, on a copy of it and with no agent."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import msgspec

from sizeup.checks import verification
from sizeup.checks.steps import NotRun
from sizeup.checks.verification import Context, Memory, Verdict
from sizeup.config import Settings
from sizeup.errors import UsageError
from sizeup.pipeline.controls import Controls, Event
from sizeup.pipeline.run import Timed
from sizeup.pipeline.verdict import Facts, verdict
from sizeup.records import Evidence, Status
from sizeup.workspace import objects, run_refs, stand_in
from sizeup.workspace.git import GitError, Repo, git, resolve
from sizeup.workspace.run_workspace import Workspace
from sizeup.workspace.start import Start, starting_point

_PROVEN = {
    "tested": "The checks pass, and tests show the change at work.",
    "prose": "Only prose or comments changed.",
    "given": "The checks that you gave pass.",
}


class CheckReport(msgspec.Struct, frozen=True, kw_only=True):
    status: Status
    evidence: Evidence | None = None
    message: str
    remedy: str = ""
    base: str
    files: list[str]
    checks: tuple[Verdict, ...] = ()
    review: tuple[str, ...] = ()  # what only a review could decide
    notes: tuple[str, ...] = ()
    not_run: tuple[NotRun, ...] = ()  # the CI steps that were left out
    old_failures: tuple[str, ...] = ()  # the tests or checks that fail on the base too


def check(
    repo: Repo,
    settings: Settings,
    since: str | None = None,
    controls: Controls | None = None,
    *,
    given: bool = False,
) -> CheckReport:
    """The verdict on all that changed since this branch left `since`, or else since HEAD.

    `given` says that the user named the checks for this very change.
    """
    fork_point = _fork_point(repo, since) if since else None
    with (
        stand_in.writable(repo, settings.copy) as repo,
        copy_of_checkout(repo, settings, "check", controls) as (start, context),
    ):
        base = fork_point or start.head or _without_files(repo)
        context = replace(context, base=base, given=given, wants_proof=not given)
        return _report(repo, context, start)


@contextmanager
def copy_of_checkout(
    repo: Repo, settings: Settings, name: str, controls: Controls | None = None
) -> Iterator[tuple[Start, Context]]:
    """A snapshot of the user's files, and a context for checks that leaves no run behind."""
    controls = controls or Controls()
    with run_refs.temporary_job(repo, name) as job:
        start = starting_point(repo, job, settings.copy)
        logs = repo.state("logs", name)
        shutil.rmtree(logs, ignore_errors=True)
        context = Context(
            settings=settings,
            request=None,
            base=start.base,
            given=False,
            scratch=lambda lane, at: Workspace.open(
                repo, settings, job, start, at, lane=lane, scratch=True
            ),
            log_dir=logs,
            process_dir=run_refs.process_dir(repo, job),
            stop=controls.stop,
            step=partial(_reported_step, controls),
            may_format=False,
        )
        yield start, context


@contextmanager
def _reported_step(controls: Controls, label: str, about: str) -> Iterator[Timed]:
    step, started = Timed(), time.monotonic()
    event = Event(kind="started", stage="check", label=label, text=about)
    controls.tell(event)
    yield step
    seconds = time.monotonic() - started
    controls.tell(msgspec.structs.replace(event, kind="finished", ok=step.ok, seconds=seconds))


def _without_files(repo: Repo) -> str:
    return objects.internal_commit(repo.root, objects.tree_of(repo.root, None), None, "No files")


def _fork_point(repo: Repo, ref: str) -> str:
    if not (commit := resolve(repo.root, ref)):
        raise UsageError(f"--base {ref} names no commit.", "Give a branch, such as main.")
    try:
        return git(repo.root, "merge-base", commit, "HEAD")
    except GitError as error:
        raise UsageError(
            f"{ref} shares no history with this checkout.",
            "In a shallow clone, run `git fetch --unshallow` first.",
        ) from error


def _report(repo: Repo, context: Context, start: Start) -> CheckReport:
    files = objects.changed(repo.root, context.base, start.base)
    if not files:
        raise UsageError(
            "There is no change to check.",
            "To check commits, say where they start, as in `sizeup check --base main`.",
        )
    memory = Memory()
    with context.scratch("change", start.base) as workspace:
        checked = verification.run_checks(context, workspace, memory)
    proof = checked.proof
    facts = Facts(
        failing=tuple(checked.failed),
        proof=proof,
        checks_off=context.settings.checks == (),
        where_output_is=f"Its whole output is in {context.log_dir}.",
    )
    ending = verdict(facts)
    message = _PROVEN[ending.evidence] if ending.evidence else ending.message
    notes = (*checked.notes, *proof.notes, *workspace.notes)
    return CheckReport(
        status=ending.status,
        evidence=ending.evidence,
        message=message,
        remedy=ending.remedy,
        base=context.base,
        files=files,
        checks=checked.verdicts,
        review=proof.review,
        notes=tuple(note for note in dict.fromkeys(notes) if note not in message),
        not_run=checked.not_run,
        old_failures=checked.old_failures,
    )
