"""What a reader of one CI system gives: jobs as they are written, before any step is judged."""

import re
from collections.abc import Iterable
from typing import Literal

import msgspec

from sizeup.checks.steps import CiStep, Job

NOT_FOR_THIS_RUN = "its condition does not hold for a pull request on Linux"

# "provided" is set-up that needs no command here, such as a checkout or a cache.
Fate = Literal["run", "provided", "left_out", "unsettled"]


class WrittenStep(msgspec.Struct, frozen=True, kw_only=True):
    label: str  # its command or its action, as the user would look for it
    source: str
    name: str = ""
    place: tuple[int, ...] = ()  # in its job, and then in each composite action around it
    fate: Fate = "run"
    step: CiStep | None = None  # if it is a command
    reason: str = ""  # for any fate but "run"
    # How the steps after it may suffer if it is left out. Empty if they do not.
    lack: str = ""
    secrets: tuple[str, ...] = ()  # that its own variables are given
    # Filled in when the step is judged:
    scripts: tuple[str, ...] = ()  # its command, and the text of the tasks that it may start
    runs_tests: bool = False  # as far as words can tell


class WrittenJob(msgspec.Struct, frozen=True, kw_only=True):
    job: Job  # without its steps
    steps: tuple[WrittenStep, ...]
    titles: tuple[str, ...] = ()  # its id and names, from which its purpose can be guessed
    doubt: str = ""  # why any of its steps may not work here
    deploys: bool = False  # it names an environment
    after_merge: bool = False  # it runs only on pushes to certain branches


def unread(label: str, source: str, reason: str, fate: Fate = "unsettled") -> WrittenJob:
    """A job or a file whose steps cannot be seen."""
    step = WrittenStep(label=label, source=source, fate=fate, reason=reason)
    return WrittenJob(job=Job(name=source, steps=()), steps=(step,))


def left_out(job: WrittenJob, reason: str, fate: Fate = "left_out") -> WrittenJob:
    steps = (
        step if step.fate == "provided" else msgspec.structs.replace(step, fate=fate, reason=reason)
        for step in job.steps
    )
    return msgspec.structs.replace(job, steps=tuple(steps))


def doubted(written: WrittenStep, doubt: str) -> WrittenStep:
    """The step with a reason for which it may not work here, unless it already has one."""
    if not written.step or written.step.doubt or not doubt:
        return written
    return msgspec.structs.replace(written, step=msgspec.structs.replace(written.step, doubt=doubt))


def ports(listed: Iterable[object]) -> dict[int, int]:
    """For each port of a container, the one that tests use. They are written as `5433:5432`."""
    found = (re.search(r"(?:(\d{1,5}):)?(\d{1,5})(?:/tcp)?$", str(entry)) for entry in listed)
    return {int(one[2]): int(one[1] or one[2]) for one in found if one}


def of(job: Job) -> WrittenJob:
    """A job that comes from no CI, to be judged like those that do."""
    steps = (
        WrittenStep(label=str(step), source=step.source, place=(place,), step=step)
        for place, step in enumerate(job.steps)
    )
    return WrittenJob(job=msgspec.structs.replace(job, steps=()), steps=tuple(steps))
