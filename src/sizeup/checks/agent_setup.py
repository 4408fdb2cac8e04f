"""Installs what the agent needs, before it starts."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace

from sizeup.checks import languages, step_script
from sizeup.checks.ci import expressions
from sizeup.checks.ci.job_state import JobState
from sizeup.checks.installing import Installer, place_of
from sizeup.checks.manifests import Tree
from sizeup.checks.steps import CheckPlan, CiStep, Job, quoted
from sizeup.config.settings import Settings
from sizeup.errors import SizeupError
from sizeup.text import tail
from sizeup.workspace.run_workspace import Workspace

_MOST_INSTALLS = 6  # In a larger repository, the others wait for the checks that need them.


def prepare(
    workspace: Workspace, settings: Settings, plan: CheckPlan, limits: Mapping[str, Any]
) -> list[str]:
    """Runs the set-up of the plan's jobs and fills `workspace.env`. Returns notes.

    The checks then find these installs in place. It costs little when nothing has changed.
    """
    workspace.env = {}
    installer = Installer(workspace, settings, limits)
    job = _job(plan, Tree(workspace.path, workspace.files), settings)
    before = workspace.snapshot()
    variables = installer.variables(job)
    state, failed = JobState(job, workspace.path, workspace.scratch_dir), {}
    for written in filter(state.enabled, job.steps):
        step, env = state.prepared(written, variables)
        run = partial(step_script.run, workspace, step, downloads=True, **limits)
        result = installer.ensure(job, step, env, run)
        state.finished(written, passed=True)  # A failure does not hold up the others.
        if not result.ok:
            failed[str(written)] = result.output
            if settings.setup is not None:
                break
    if workspace.snapshot() != before:  # such as a lock file that an installer rewrote
        with workspace.installing():
            workspace.slot.files.become(f"{before}^{{tree}}")
    if (stop := limits.get("stop")) and stop.is_set():
        return []
    notes = [_failure(step, output, settings, limits) for step, output in failed.items()]
    if failed:  # The agent is better off with the user's packages than with none.
        places = {place_of(step) for step in job.steps if str(step) in failed}
        steps = tuple(step for step in job.steps if place_of(step) not in places)
        variables = installer.variables(replace(job, steps=steps))
    installer.keep_for_agent()
    workspace.env, workspace.failed_setup = variables, failed
    return installer.notes + notes


def _job(plan: CheckPlan, tree: Tree, settings: Settings) -> Job:
    """One install for each place. Where jobs differ, that of a job with tests is taken."""
    if settings.setup is not None:
        steps = (
            CiStep(command=expressions.escaped(line), source="sizeup.toml", role="setup")
            for line in settings.setup
        )
        return Job(name="set-up", steps=tuple(steps))
    chosen: dict[tuple[str, str], list[CiStep]] = {}
    versions: dict[str, str] = {}
    for job in sorted(plan.jobs, key=_seems_to_run_tests, reverse=True):
        setup = [replace(s, env=job.env | s.env) for s in job.steps if s.role == "setup"]
        versions = job.versions | versions
        places = [place_of(step) for step in setup]
        if None in places and not chosen:
            return Job(name="set-up", steps=tuple(setup), versions=job.versions)
        for place in filter(None, places):
            own = [step for step in setup if place_of(step) == place]
            if any(languages.installs_dependencies(step.command) for step in own):
                chosen.setdefault(place, own)
    from_plan = {language for language, _ in chosen}
    for step in languages.setup_steps(tree):
        if (usual := place_of(step)) and usual[0] not in from_plan:
            chosen.setdefault(usual, [step])
    installs = list(chosen.values())[:_MOST_INSTALLS]
    return Job(name="set-up", steps=tuple(s for own in installs for s in own), versions=versions)


def _seems_to_run_tests(job: Job) -> bool:
    return any("test" in step.command for step in job.steps if step.role == "check")


def _failure(step: str, output: str, settings: Settings, limits: Mapping[str, Any]) -> str:
    if settings.setup is not None:
        raise SizeupError(
            f"The set-up command `{step}` failed: {tail(output.strip(), 2000)}\n",
            "Mend it, or the `setup` setting in sizeup.toml.",
        )
    log = limits.get("log")
    why = f"Its output is in {log}." if log else tail(output.strip(), 300)
    return f"Set-up ({quoted(step)}) failed before the agent started. {why}"
