"""Makes a workspace ready for the agent, and finds out meanwhile what already fails."""

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from sizeup import atomic
from sizeup.checks import agent_setup, choosing, job_choice, languages, mends, shell
from sizeup.checks.ci import purposes
from sizeup.checks.context import Context, Memory
from sizeup.checks.manifests import Tree
from sizeup.checks.second_workspace import SecondWorkspace
from sizeup.checks.steps import CiStep, Job, on_one_line
from sizeup.text import one_line
from sizeup.workspace.run_workspace import Workspace

# An agent that is back sooner than this has left no time to run the base in.
BASE_DELAY_SECONDS = 2
MOST_COMMANDS_TOLD = 12
MOST_FAILURES_TOLD = 10  # for each check
MOST_FAILURES_IN_FILE = 1000


class Briefing(NamedTuple):
    """What the builder is told of the checks."""

    commands: tuple[str, ...]
    old_failures: tuple[str, ...]  # those that are known already
    failures_file: str | None  # where the others are listed, as soon as they are found


def set_up(context: Context, workspace: Workspace, memory: Memory) -> list[str]:
    """Installs what the agent needs, and offers it the project's services. Returns notes."""
    memory.recall_recipe(context, workspace.repo)
    mends.bring_needed_files(workspace, trusted=context.trusted)
    with workspace.left_alone():
        plan = job_choice.for_files(context, workspace, memory.recipe)
        limits = context.limits(context.log("set-up"))
        notes = agent_setup.prepare(workspace, context.settings, plan, limits)
    for job in reversed(plan.jobs):
        if job.services or context.settings.services:
            workspace.offer_services(job.services, _variables_of_checks(job))
    return notes


def _variables_of_checks(job: Job) -> dict[str, str]:
    """Those that CI gives to the checks of a job, as far as they are known before it runs."""
    checks = (step for step in job.steps if step.role == "check")
    given = job.env | {name: text for step in checks for name, text in step.env.items()}
    return {name: text for name, text in given.items() if "${{" not in text}


def start_base(
    context: Context,
    workspace: Workspace,
    memory: Memory,
    second: SecondWorkspace,
    likely: Sequence[str],
) -> Briefing:
    """Starts the base in the background, first the jobs that the `likely` files would start."""
    plan = job_choice.for_files(context, workspace, memory.recipe)
    jobs = sorted(plan.jobs, key=lambda job: not choosing.wanted_by_ci(job, likely))
    path = os.path.join(workspace.scratch_dir, "old-failures.txt")

    def write_failures() -> None:
        lines = _old_failures(jobs, second, MOST_FAILURES_IN_FILE)
        if waiting := [job.name for job in jobs if not second.known_base(job)]:
            lines.append(f"No result yet, so this list may grow: {', '.join(waiting)}.")
        lines = lines or ["Every check passes without your change."]
        with suppress(OSError):  # The workspace has been closed.
            atomic.write(path, os.fsencode("\n".join([*lines, ""])))

    started = [
        second.start_base(job, delay=BASE_DELAY_SECONDS, then=write_failures) for job in jobs
    ]
    if any(started):
        write_failures()
    steps = _checks_of(jobs)
    tests = [step for step in steps if purposes.runs_tests(step.command)]
    if plan.from_ci and tests and all(_lacks_its_program(step, workspace) for step in tests):
        usual = languages.usual_jobs(Tree(workspace.path, workspace.files))
        steps = _checks_of(usual) + [step for step in steps if step not in tests]
    commands = list(dict.fromkeys(on_one_line(str(step)) for step in steps))
    return Briefing(
        tuple(commands[:MOST_COMMANDS_TOLD]),
        tuple(_old_failures(jobs, second, MOST_FAILURES_TOLD)),
        path if any(started) else None,
    )


def _checks_of(jobs: Sequence[Job]) -> list[CiStep]:
    steps = (step for job in jobs for step in job.steps if step.role == "check")
    return [step for step in steps if purposes.may_check(step.command)]


def _lacks_its_program(step: CiStep, workspace: Workspace) -> bool:
    """Whether the agent could not start this step, which is one command."""
    commands = shell.commands(step.command)
    if len(commands) != 1 or not re.fullmatch(r"[\w.-]+", program := commands[0][0]):
        return False
    return not shutil.which(program, path=workspace.env.get("PATH"))


def _old_failures(jobs: list[Job], second: SecondWorkspace, most: int) -> list[str]:
    """Each failing check, with up to `most` of its failing tests, or else of its last lines."""
    found = []
    for job in jobs:
        known = second.known_base(job)
        for place, result in known.steps.items() if known else ():
            step = job.steps[place]
            if step.role == "check" and not (result.passed or step.may_fail):
                printed = [line for line in result.output.split("\n") if line.strip()]
                faults = result.failures or printed[-most:]
                lines = [step.quoted, *(one_line(fault, 300) for fault in faults[:most])]
                if faults[most:]:
                    lines.append(f"and {len(faults) - most:,} more")
                found.append("\n".join(lines))
    return found
