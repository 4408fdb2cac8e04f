"""A project's checks as data: jobs, their steps, and the steps that are left to CI."""

from typing import Literal

import msgspec

from sizeup.text import one_line
from sizeup.workspace.service_records import Service

POSIX_SHELL = ("/bin/sh", "{0}")


class CiStep(msgspec.Struct, frozen=True, kw_only=True):
    """One command of the project's, as it is written."""

    command: str
    source: str = ""  # where it is written, such as ".github/workflows/ci.yml: test"
    folder: str = ""
    shell: tuple[str, ...] = POSIX_SHELL  # {0} stands for a file that holds the command
    env: dict[str, str] = {}
    # Set-up only installs. It may download, and is not repeated while its inputs stay the same.
    role: Literal["setup", "check"] = "check"
    may_fail: bool = False  # CI goes on after a failure, and the job still passes
    id: str = ""  # by which later steps of the job name its outputs
    # The step runs only if this expression holds once the earlier steps have run.
    condition: str = ""
    reaches_out: bool = False  # it may publish, so it runs only in a sandbox
    # Why it may not work here, such as a left-out step before it. It is tried all the same. If it
    # fails on the base too, this is its reason in `not_run`.
    doubt: str = ""

    def __str__(self) -> str:
        command = self.command.strip()
        return f"cd {self.folder} && {command}" if self.folder else command

    @property
    def quoted(self) -> str:
        """The step as a sentence names it."""
        return quoted(str(self))


class Job(msgspec.Struct, frozen=True, kw_only=True):
    """Steps that run in order, on a fresh checkout."""

    name: str  # unique in a plan, and the same from one commit to the next
    steps: tuple[CiStep, ...]
    env: dict[str, str] = {}  # for every step. A step may export another value.
    services: tuple[Service, ...] = ()
    versions: dict[str, str] = {}  # of the tools that CI sets up, such as {"python": "3.12"}
    needs: tuple[str, ...] = ()  # earlier jobs whose files it uses
    # CI's own filters, in GitHub's syntax. A job with neither is for every change.
    paths: tuple[str, ...] = ()
    paths_ignore: tuple[str, ...] = ()
    condition: str = ""  # a further filter: an expression that calls `changed(PATTERN...)`


class NotRun(msgspec.Struct, frozen=True):
    """A step of the project's CI that was left out."""

    step: str
    source: str
    reason: str

    def __str__(self) -> str:
        return f"{on_one_line(self.step, 100)}: {self.reason}"


def on_one_line(script: str, most_characters: int = 200) -> str:
    return one_line(script.strip().replace("\n", "; "), most_characters)


def quoted(script: str) -> str:
    return f"`{on_one_line(script)}`"


class CheckPlan(msgspec.Struct, frozen=True, kw_only=True):
    jobs: tuple[Job, ...] = ()
    not_run: tuple[NotRun, ...] = ()
    # Those of `not_run` that may well be checks which can run here. Only a recipe can tell.
    unsettled: tuple[NotRun, ...] = ()
    provided: tuple[NotRun, ...] = ()  # set-up that needs no command here, such as a checkout
    sources: tuple[str, ...] = ()  # the files that the plan was read from
    from_ci: bool = False
