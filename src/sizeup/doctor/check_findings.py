"""Accounts for every step of the project's checks: it is run, is set-up, or is left out."""

from collections.abc import Iterator

from sizeup import config
from sizeup.checks import choosing, recipes
from sizeup.checks.manifests import Tree
from sizeup.checks.steps import CheckPlan, CiStep, Job, NotRun
from sizeup.config import Settings
from sizeup.doctor.agent_findings import Finding, State, missing_program
from sizeup.errors import SizeupError
from sizeup.text import head
from sizeup.workspace.git import Repo, resolve
from sizeup.workspace.machine import services
from sizeup.workspace.service_records import Service

_WIDTH = 100  # of a command, as it is shown


def steps(repo: Repo, settings: Settings) -> Iterator[Finding]:
    recipe = recipes.recall(repo, "HEAD") if resolve(repo.root) else None
    tree = Tree(repo.root)
    plan = choosing.plan(tree, settings, recipe)
    yield from dict.fromkeys(_set_up(plan, tree, settings))
    checks = [_check(step, job) for job in plan.jobs for step in job.steps if step.role == "check"]
    yield from dict.fromkeys(checks)
    if not checks:
        remedy = f'Put checks = ["your test command"] in {config.PROJECT_FILE}.'
        yield Finding("checks", "none, so runs end as unverified", remedy, "note")
    for one in plan.not_run:
        yield _left_out(one, unsettled=one in plan.unsettled)


def _set_up(plan: CheckPlan, tree: Tree, settings: Settings) -> Iterator[Finding]:
    running = [step for job in plan.jobs for step in job.steps if step.role == "setup"]
    if not plan.jobs:  # The agent needs the packages all the same.
        running = choosing.setup_steps(tree, settings)
    for step in running:
        # A run makes a virtual environment for these, and that provides `python` and `pip`.
        provided = step.command.startswith(("python", "pip"))
        yield _command("set-up", step, needs_program=not provided)
    wanted = (service for job in plan.jobs for service in job.services)
    yield from map(_service, services.with_configured(wanted, settings))
    if names := dict.fromkeys(_shown(one.step.partition("@")[0]) for one in plan.provided):
        yield Finding("set-up", f"needs no command here: {', '.join(names)}")
    elif not running:
        yield Finding("set-up", "none")


def _service(service: Service) -> Finding:
    if service.start:
        return Finding("set-up", f"the service {service.name}: {_shown(service.start)}")
    try:
        program = services.database_for(service)[1]
    except SizeupError as error:
        return Finding("set-up", error.cause, error.remedy, "note")
    return Finding("set-up", f"the service {service.name} ({service.image}), from {program}")


def _check(step: CiStep, job: Job) -> Finding:
    # Set-up, or your own Python environment, may be what provides the check's program.
    alone = step.source == config.PROJECT_FILE and all(one.role == "check" for one in job.steps)
    return _command("checks", step, needs_program=alone)


def _command(topic: str, step: CiStep, *, needs_program: bool) -> Finding:
    text = _shown(str(step))
    configured = step.source == config.PROJECT_FILE
    if needs_program and (absent := missing_program(step.command)):
        setting = "setup" if step.role == "setup" else "checks"
        remedy = f"Install it, or set {setting} in {config.PROJECT_FILE}."
        # In CI's steps, an earlier one may install it.
        state: State = "problem" if configured else "note"
        return Finding(topic, f"{text}: {absent} is not on PATH.", remedy, state)
    text += "" if configured else f" (from {step.source})"
    return Finding(topic, f"{text}; may not work here: {step.doubt}" if step.doubt else text)


def _left_out(one: NotRun, *, unsettled: bool) -> Finding:
    detail = f"{_shown(one.step)} (from {one.source}): {one.reason}"
    if unsettled:
        remedy = "The next run that is not offline asks the agent what stands for it."
        return Finding("not run", detail, remedy, "note")
    return Finding("not run", detail)


def _shown(script: str) -> str:
    lines = (line.strip() for line in script.replace("\\\n", "").splitlines())
    return head("; ".join(line for line in lines if line and not line.startswith("#")), _WIDTH)
