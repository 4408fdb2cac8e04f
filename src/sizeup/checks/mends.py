"""Finds out when a failure is the workspace's fault, and remembers what put it right."""

import glob
import os
import re
from collections.abc import Iterable
from itertools import accumulate, chain
from typing import Literal

import msgspec

from sizeup import record_files
from sizeup.checks.results import JobResult, StepResult
from sizeup.checks.steps import Job
from sizeup.workspace import artifacts
from sizeup.workspace.git import Repo, git
from sizeup.workspace.objects import a_few, split_z
from sizeup.workspace.run_workspace import Workspace

_MOST_BYTES, _MOST_FILES = 100 * 2**20, 10_000  # of one ignored file or folder
_ENVIRONMENT_FILES = (".env", ".env.local", ".env.test", ".env.test.local")


class Mends(msgspec.Struct, frozen=True):
    needed_files: tuple[str, ...] = ()  # what git ignores in the checkout, and a step needs
    without_reports: tuple[str, ...] = ()  # the steps that fail when a report is asked for
    version: Literal[1] = 1

    def allows_reports(self, job: Job) -> bool:
        return not any(str(step) in self.without_reports for step in job.steps)


def load(repo: Repo) -> Mends:
    return record_files.load(repo.state("mends.json"), Mends) or Mends()


def remember(
    repo: Repo, *, needed_files: Iterable[str] = (), without_reports: Iterable[str] = ()
) -> None:
    known = load(repo)
    mends = Mends(
        tuple(sorted({*known.needed_files, *needed_files})),
        tuple(sorted({*known.without_reports, *without_reports})),
    )
    record_files.save(repo.state("mends.json"), mends)


def missing_files(workspace: Workspace, output: str) -> list[str]:
    """What git ignores in the checkout that a failing step may want."""
    return [path for path in _ignored_in_checkout(workspace) if _is_wanted(path, output)]


def bring_ignored_files(workspace: Workspace) -> None:
    """Copies in all that the user would have in their checkout, but installs, builds and dumps."""
    checkout, paths = workspace.repo.root, _ignored_in_checkout(workspace)
    large = [path for path in paths if _is_large(f"{checkout}/{path}")]
    workspace.bring([glob.escape(path) for path in paths if path not in large])
    if large:
        workspace.notes.append(
            f"The run does not see {a_few(large)}, which git ignores and which is large. "
            "To copy that in, list it in .worktreeinclude."
        )


def _is_large(path: str) -> bool:
    inside = (f"{folder}/{name}" for folder, _, names in os.walk(path) for name in names)
    sizes = accumulate(os.lstat(file).st_size for file in chain([path], inside))
    return any(size > _MOST_BYTES or count > _MOST_FILES for count, size in enumerate(sizes))


def _ignored_in_checkout(workspace: Workspace) -> list[str]:
    """Those that the workspace lacks. A folder ends in a slash."""
    checkout, others = workspace.repo.root, ("ls-files", "-z", "--others", "--ignored")
    ignored = split_z(git(checkout, *others, "--directory", "--exclude-standard"))
    litter = artifacts.excluding(artifacts.patterns(checkout))
    unwanted = set(split_z(git(checkout, *others, "--directory", *litter)))
    return [
        path
        for path in ignored
        if path not in unwanted and not os.path.lexists(f"{workspace.path}/{path}")
        # The user's build is of other code, so a copy of it would hide the change.
        if not artifacts.build_holding(checkout, path)
    ]


def _is_wanted(path: str, output: str) -> bool:
    name = os.path.basename(path.rstrip("/"))
    if path.endswith("/"):
        return f"{name}/" in output
    module = re.escape(name.removesuffix(".py"))
    return name in _ENVIRONMENT_FILES or bool(re.search(rf"(?<!\w){module}\b", output))


def lacking(workspace: Workspace, result: StepResult) -> str:
    """Names the ignored files that a step which failed may have wanted."""
    if missing := missing_files(workspace, result.output):
        return (
            f"The workspace lacks {a_few(missing)}, which git ignores. "
            "List what the step needs in .worktreeinclude."
        )
    return ""


def may_be_hurt_by_reports(result: JobResult) -> bool:
    return not result.interrupted and any(
        step.asked_for_report and not (step.passed or step.could_not_start or step.timed_out)
        for step in result.steps.values()
    )


def improved_steps(first: JobResult, second: JobResult) -> list[int]:
    """The places of the steps that did better the second time."""
    return [
        place
        for place, step in first.steps.items()
        if not step.passed and place in second.steps and _is_better(second.steps[place], step)
    ]


def _is_better(step: StepResult, other: StepResult) -> bool:
    if step.passed or (step.passes_counted and not other.passes_counted):
        return True
    fewer_failures = 0 < len(step.failures) < len(other.failures)
    return fewer_failures and step.passes_counted > other.passes_counted


def bring_needed_files(workspace: Workspace, *, trusted: bool) -> list[str]:
    """Copies in the ignored files that the checks are known to need. Returns the new ones."""
    needed = load(workspace.repo).needed_files
    return workspace.bring(needed) if needed and trusted and workspace.has_own_ports else []
