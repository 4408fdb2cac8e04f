"""Decides the fate of every step: it is run, is set-up, or is named with a reason."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from msgspec.structs import replace

from sizeup.checks import languages
from sizeup.checks.ci import expressions, local_versions, purposes, task_text, written
from sizeup.checks.ci.written import Fate, WrittenJob, WrittenStep
from sizeup.checks.manifests import Tree
from sizeup.checks.recipes import Recipe
from sizeup.checks.steps import CheckPlan, CiStep, Job, NotRun
from sizeup.config.settings import Settings
from sizeup.text import one_line, some
from sizeup.workspace.machine import compose

BY_SETTING = "`leave_to_ci` names it"
PREPARES_NOTHING = "it only prepares for steps that are left out"

_ONLY_IN_CI = re.compile(
    r"\$\{?((?:GITHUB|CI)_(?!ENV|PATH|OUTPUT|STEP_|WORKSPACE|PROJECT_DIR|NODE)\w+)"
)


def judged(job: WrittenJob, tree: Tree, settings: Settings, recipe: Recipe | None) -> WrittenJob:
    """The job with each step's fate decided."""
    job = _with_compose_services(job, tree)
    steps = [_by_command(_described(step, tree), settings) for step in job.steps]
    steps = list(_by_names(job, _without_browser_tests(job, steps)))
    steps = [_by_setting(job, step, settings) for step in steps]
    steps = [new for step in steps for new in _by_recipe(step, recipe)]
    steps = [step if step.scripts else _described(step, tree) for step in steps]
    steps = list(_with_doubts(job, steps))
    if _only_prepares(job, steps):
        steps = [_stopped(step, PREPARES_NOTHING) if step.fate == "run" else step for step in steps]
    return replace(job, steps=tuple(steps))


def checks_something(job: WrittenJob) -> bool:
    return any(step.fate == "run" and _may_check(step) for step in job.steps)


def plan(jobs: Sequence[WrittenJob]) -> CheckPlan:
    """The plan for jobs that have been judged."""
    steps = [step for job in jobs for step in job.steps]
    # A step that one variant of its job skips may be run by another.
    running = {(step.source, step.place) for step in steps if step.fate == "run"}

    def named(*fates: Fate) -> tuple[NotRun, ...]:
        found = (
            NotRun(step.label, step.source, step.reason)
            for step in steps
            if step.fate in fates
            and not (
                step.reason == written.NOT_FOR_THIS_RUN and (step.source, step.place) in running
            )
        )
        return tuple(dict.fromkeys(found))

    made = [
        replace(job.job, steps=tuple(s.step for s in job.steps if s.fate == "run" and s.step))
        for job in jobs
    ]
    return CheckPlan(
        jobs=_linked([job for job in made if job.steps]),
        not_run=named("left_out", "unsettled"),
        unsettled=named("unsettled"),
        provided=named("provided"),
    )


def _linked(jobs: Sequence[Job]) -> tuple[Job, ...]:
    """The jobs under names that differ, each needing only jobs that run before it."""
    found: dict[str, Job] = {}
    for job in jobs:
        name, number = job.name, 1
        while name in found:
            number += 1
            name = f"{job.name} #{number}"
        found[name] = replace(job, name=name, needs=tuple(n for n in job.needs if n in found))
    return tuple(found.values())


def _only_prepares(job: WrittenJob, steps: Sequence[WrittenStep]) -> bool:
    """Whether all that can run of a job serves only the steps that cannot."""
    running = [step for step in steps if step.fate == "run" and _may_check(step)]
    if job.job.needs and any(step.reason == purposes.REPORTS for step in steps):
        # It gathers other jobs' coverage for a service, unless it also holds that to a goal.
        commands = (re.sub(r"coverage(?! report)", "", step.label) for step in running)
        return not any(map(purposes.looks_like_check, commands))
    left_out = (step for step in steps if step.fate in ("left_out", "unsettled"))
    return not running and any(map(_may_check, left_out))


def _may_check(step: WrittenStep) -> bool:
    if step.step:
        return step.step.role == "check" and purposes.may_check(step.step.command)
    return step.fate == "unsettled" or bool(step.lack)


def _stopped(step: WrittenStep, reason: str, fate: Fate = "left_out") -> WrittenStep:
    return step if step.fate == "provided" else replace(step, fate=fate, reason=reason)


def _with_compose_services(job: WrittenJob, tree: Tree) -> WrittenJob:
    """The databases that a step starts with Docker Compose become services of its job."""
    services, steps = {service.name: service for service in job.job.services}, []
    for one in job.steps:
        command = one.step if one.fate == "run" else None
        folder = os.path.join(tree.root, command.folder if command else "")
        started = compose.step_services(folder, command.command) if command else None
        if started and started.left_out:
            lacking = f"only Docker can start {some(started.left_out, 3)}"
            names = some([service.name for service in started.services], 3)
            reason = f"{lacking}; sizeup starts {names} itself" if names else lacking
            one = replace(one, fate="left_out", reason=reason, lack=lacking, step=None)
        elif started:
            one = replace(one, fate="provided", step=None)
        services |= {service.name: service for service in started.services} if started else {}
        steps.append(one)
    return replace(job, job=replace(job.job, services=tuple(services.values())), steps=tuple(steps))


def _described(one: WrittenStep, tree: Tree) -> WrittenStep:
    if not one.step:
        return one
    scripts = (one.step.command, *task_text.behind(tree, one.step.folder, one.step.command))
    return replace(one, scripts=scripts, runs_tests=any(map(purposes.runs_tests, scripts)))


def _by_command(one: WrittenStep, settings: Settings) -> WrittenStep:
    if not one.step or one.fate not in ("run", "unsettled"):
        return one
    command = one.step.command
    if purposes.only_picks_versions(command):
        return replace(one, fate="provided")
    found = purposes.obstacle(command, has_docker="docker" in settings.allow)
    if found and not (found.hides_check and found.reason == purposes.DOWNLOADS):
        matters = found.reason not in (purposes.REPORTS, purposes.BENCHMARK)
        lack = f"it comes after `{one_line(command, 50)}`, which was not run" if matters else ""
        fate: Fate = "unsettled" if found.hides_check else "left_out"
        return replace(one, fate=fate, reason=found.reason, lack=lack)
    if one.fate == "unsettled":
        if not purposes.may_check(command) and ">" not in command:
            return replace(one, fate="left_out")  # It only prints.
        return replace(one, lack=f"it comes after `{one_line(one.label, 50)}`, which was not run")
    installs = languages.is_install(command)
    # GitHub's own token is mostly given for its rate limits. Many suites skip what needs a secret.
    secrets = [name.removeprefix("secrets.") for name in one.secrets]
    needed = [name for name in secrets if name != "GITHUB_TOKEN"]
    if needed and not installs and not purposes.looks_like_check(command):
        lack = f"it comes after `{one_line(command, 50)}`, which needs a secret"
        return replace(_stopped(one, f"it needs the secret {some(needed, 3)}"), lack=lack)
    step = replace(
        one.step,
        role="setup" if installs else one.step.role,
        reaches_out=not installs
        and (bool(needed) or any(map(purposes.may_reach_out, one.scripts))),
        doubt=f"it needs the secret {some(secrets, 3)}" if secrets else one.step.doubt,
    )
    return replace(one, step=step)


def _without_browser_tests(job: WrittenJob, steps: Iterable[WrittenStep]) -> list[WrittenStep]:
    """Once a job has fetched a browser, its steps that are named for one are left out too."""
    found, has_browser = [], False
    for step in steps:
        text = f"{step.name} {step.label}"
        other_check = purposes.looks_static(text) or "unit" in text.lower()
        named = purposes.looks_like_browser(text) or (
            purposes.looks_like_browser(" ".join(job.titles)) and not other_check
        )
        if has_browser and named and step.fate == "run":
            step = _stopped(step, purposes.BROWSER)
        has_browser |= step.reason == purposes.BROWSER
        found.append(step)
    return found


def _by_names(job: WrittenJob, steps: Sequence[WrittenStep]) -> Iterator[WrittenStep]:
    """A job that is named for other work is left to CI, unless it seems to hold a check."""
    reason = purposes.PUBLISHES if job.deploys else purposes.by_name(job.titles)
    # "test-release" may test a release build, but "test-playwright" is plainly for a browser.
    own_names = "" if reason == purposes.BROWSER else " ".join(job.titles[1:])
    has_checks = (
        any(step.fate == "run" and purposes.looks_like_check(step.label) for step in steps)
        or purposes.looks_like_check(own_names)
        or (re.search(r"(?i)build|compile", own_names) and not job.deploys)
    )
    for step in steps:
        if reason and not has_checks and step.fate in ("run", "unsettled"):
            yield _stopped(step, f"its job {reason.removeprefix('it ')}")
        elif reason == purposes.PUBLISHES and step.step and step.step.role == "check":
            harmless = purposes.looks_like_check(step.label) and not step.step.reaches_out
            yield replace(step, step=replace(step.step, reaches_out=not harmless))
        else:
            yield step


def _by_setting(job: WrittenJob, step: WrittenStep, settings: Settings) -> WrittenStep:
    if (
        settings.setup is not None
        and step.fate == "run"
        and step.step
        and step.step.role == "setup"
    ):
        return replace(step, fate="provided")
    path = step.source.partition(": ")[0]
    command = step.step.command.strip() if step.step else ""
    names = (job.job.name, *job.titles, step.source, path, path.rpartition("/")[2])
    texts = [text.lower() for text in (*names, step.name, step.label, command) if text]
    patterns = [pattern.lower() for pattern in settings.leave_to_ci]
    if any(text == pattern or fnmatchcase(text, pattern) for text in texts for pattern in patterns):
        return _stopped(step, BY_SETTING)
    return step


def _by_recipe(one: WrittenStep, recipe: Recipe | None) -> Iterator[WrittenStep]:
    answer = recipe.replacement(one.label) if recipe and one.fate == "unsettled" else None
    if not answer:
        yield one
    elif not (answer.setup or answer.commands):
        yield _stopped(one, f"{one.reason}, and the agent found no command to stand for it")
    else:
        doubt = f"{one.reason}, and the agent's command for it does not work here"
        env = one.step.env if one.step else {}
        for command in (*answer.setup, *answer.commands):
            step = CiStep(
                command=expressions.escaped(command),
                source=f"{one.source} (a recipe for {one_line(one.label, 50)})",
                env={name: value for name, value in env.items() if "${{" not in value},
                role="setup" if command in answer.setup else "check",
                reaches_out=purposes.may_reach_out(command),
                doubt=doubt,
            )
            yield replace(one, fate="run", label=command, step=step, reason="", lack="", scripts=())


def _with_doubts(job: WrittenJob, steps: Iterable[WrittenStep]) -> Iterator[WrittenStep]:
    """Only a try can tell whether a step works without an earlier one that was left out."""
    lack = ""
    unusual = [f"{t} {v}" for t, v in job.job.versions.items() if local_versions.is_unusual(t, v)]
    shared = f"CI runs it with {unusual[0]}" if unusual else job.doubt
    for step in steps:
        command = step.step.command if step.step else ""
        doubt = _own_doubt(step) or lack
        if lack and step.fate == "run" and purposes.only_calls_servers(command):
            yield _stopped(step, lack)
        else:
            yield written.doubted(step, doubt or shared)
        # A later step may judge the outcome of one that is allowed to fail.
        tolerated = step.step and step.step.may_fail and (step.step.doubt or doubt)
        lack = step.lack or tolerated or lack


def _own_doubt(step: WrittenStep) -> str:
    text = "\n".join(step.scripts)
    if purposes.pre_commit_runs(step.scripts):
        return "pre-commit fetches its hooks from other repositories"
    if found := _ONLY_IN_CI.search(step.scripts[0] if step.scripts else ""):
        return f"only CI knows {found[1]}"
    if re.search(r"git fetch|\borigin/\S", text):
        return "it needs the project's remote"
    obstacles = filter(None, map(purposes.obstacle, step.scripts))
    return next((found.reason for found in obstacles), "")
