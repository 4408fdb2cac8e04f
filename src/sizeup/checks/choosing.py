"""Chooses a project's checks from its files. None of its commands is run."""

import re
import shutil
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from sizeup.checks import entry_points, languages, shell
from sizeup.checks.ci import (
    accounting,
    expressions,
    github_workflows,
    gitlab,
    path_filters,
    purposes,
    written,
)
from sizeup.checks.ci.written import WrittenJob
from sizeup.checks.entry_points import PRE_COMMIT, EntryPoint
from sizeup.checks.manifests import Tree, holds, join
from sizeup.checks.recipes import Recipe
from sizeup.checks.steps import CheckPlan, CiStep, Job
from sizeup.config.settings import Settings
from sizeup.workspace.machine import compose

SETTINGS_FILE = "sizeup.toml"

_OTHER_CI = (
    ".circleci/config.yml", ".travis.yml", "azure-pipelines.yml", "Jenkinsfile", ".drone.yml",
    "bitbucket-pipelines.yml", ".buildkite/pipeline.yml", ".woodpecker.yml", ".cirrus.yml",
    "appveyor.yml", ".appveyor.yml", ".semaphore/semaphore.yml",
)  # fmt: skip


def plan(
    tree: Tree, settings: Settings, recipe: Recipe | None = None, changed: Sequence[str] = ()
) -> CheckPlan:
    """The settings' checks, or else CI's, or else the project's entry points and usual commands."""

    def judged(jobs: Iterator[WrittenJob]) -> list[WrittenJob]:
        return [accounting.judged(job, tree, settings.leave_to_ci, recipe) for job in jobs]

    if settings.checks is not None and not settings.checks:
        return CheckPlan()
    jobs = _before_merge(judged(_ci_jobs(tree)))
    from_ci = any(map(accounting.checks_something, jobs))
    if _leaves_open(jobs):
        jobs += judged(_without_ci(tree, only_tests=from_ci))
    found = accounting.plan(jobs)
    made = [_with_setup(job, tree, settings, recipe) for job in found.jobs]
    made += _from_recipe(recipe, made, tree, settings)
    manifests = (join(one.folder, one.manifest) for one in languages.packages(tree) if one.manifest)
    sources = tuple(sorted({*tree.read, *manifests}))
    found = replace(found, jobs=_distinct(made), sources=sources, from_ci=from_ci)
    if settings.checks is None:
        return found
    return _from_settings(settings, found, tree)


def wanted_by_ci(job: Job, changed: Sequence[str]) -> bool:
    """Whether CI's own path filters let the job run for a change to these files."""

    def touched(*patterns: str) -> str:
        return str(any(path_filters.selects(patterns, path) for path in changed)).lower()

    if job.paths and touched(*job.paths) == "false":
        return False
    if job.paths_ignore and all(path_filters.selects(job.paths_ignore, path) for path in changed):
        return False
    return bool(expressions.condition(job.condition or True, {"changed": touched}))


def _ci_jobs(tree: Tree) -> Iterator[WrittenJob]:
    yield from github_workflows.jobs(tree)
    yield from gitlab.jobs(tree)
    for path in _OTHER_CI:
        if tree.text("", path):
            yield written.unread(path, path, "it is for a CI system that sizeup cannot read")


def _before_merge(jobs: list[WrittenJob]) -> list[WrittenJob]:
    """Jobs that run only on the main branch count where the project has no other checks."""
    if not any(accounting.checks_something(job) for job in jobs if not job.after_merge):
        return jobs
    reason = "CI runs it only after a merge"
    return [written.left_out(job, reason) if job.after_merge else job for job in jobs]


def _leaves_open(jobs: Sequence[WrittenJob]) -> bool:
    """Whether CI, as far as it can be read and run here, fails to say how the project is tested."""
    steps = [step for job in jobs for step in job.steps]
    if any(step.fate == "run" and purposes.looks_like_tests(step.label) for step in steps):
        return False
    if any(step.reason == accounting.BY_SETTING for step in steps):
        return False
    hidden = (
        (step.fate == "unsettled" and not step.place)  # a whole workflow
        or (step.fate in ("left_out", "unsettled") and purposes.looks_like_tests(step.label))
        for step in steps
    )
    return any(hidden) or not any(map(accounting.checks_something, jobs))


def _without_ci(tree: Tree, *, only_tests: bool) -> Iterator[WrittenJob]:
    packages = languages.packages(tree)
    folders = dict.fromkeys(["", *(package.folder for package in packages)])
    tasks = [task for folder in folders for task in entry_points.find(tree, folder)]
    if tree.text("", PRE_COMMIT):
        missing = "" if shutil.which("pre-commit") else "pre-commit"
        command = "pre-commit run --all-files --show-diff-on-failure"
        tasks.insert(0, EntryPoint("format", command, "", PRE_COMMIT, missing))
    setup, services = languages.setup_steps(tree), compose.usual_services(tree.root)
    for task in tasks:
        if task.kind == "tests" or not only_tests:
            step = CiStep(command=task.command, folder=task.folder, source=task.file)
            if task.missing:
                yield written.unread(
                    str(step), task.file, f"{task.missing} is not installed", "left_out"
                )
            else:
                near = [own for own in setup if _overlap(own.folder, task.folder)]
                yield written.of(Job(name=str(step), steps=(*near, step), services=services))
    for job in languages.usual_jobs(tree):
        last = job.steps[-1]
        alone = sum(package.folder == last.folder for package in packages) == 1
        covered = any(_covers(task, last, tree, alone=alone) for task in tasks)
        if not covered and (purposes.looks_like_tests(last.command) or not only_tests):
            yield written.of(replace(job, services=services))


def _covers(task: EntryPoint, usual: CiStep, tree: Tree, *, alone: bool) -> bool:
    """Whether a task of the project's stands for a usual command. `alone`: it is about the only
    package in its folder."""
    if task.missing or task.folder != usual.folder or task.file == PRE_COMMIT:
        return False
    if purposes.looks_like_tests(usual.command):
        kind = "tests"
    elif re.search(r"tsc|mypy|pyright|type|\bty\b", usual.command):
        kind = "types"
    else:
        kind = "format" if re.search(r"format|fmt|prettier|black", usual.command) else "lint"
    return task.kind == kind and (alone or usual.command.split()[0] in tree.text("", task.file))


def _own_steps(commands: Sequence[str], source: str, *, setup: bool = False) -> list[CiStep]:
    return [
        CiStep(command=expressions.escaped(one), source=source, role="setup" if setup else "check")
        for one in commands
    ]


def _with_setup(job: Job, tree: Tree, settings: Settings, recipe: Recipe | None) -> Job:
    """The job with the set-up that the settings name, or with the usual one if it has none."""
    if settings.setup is not None:
        rest = [step for step in job.steps if step.role != "setup"]
        return replace(job, steps=(*_own_steps(settings.setup, SETTINGS_FILE, setup=True), *rest))
    commands = [words for step in job.steps for words in shell.commands(step.command)]
    if any(languages.is_install(" ".join(words)) for words in commands):
        return job
    # An action that we do not know may have installed the packages, or the runner's image.
    programs = {shell.program(words) for words in commands}
    usual = [
        replace(step, may_fail=True)
        for step in languages.setup_steps(tree)
        if step.command.split()[0] in programs - {"pip", "python", "python3", "uv"}
        and any(_overlap(step.folder, own.folder) for own in job.steps)
    ]
    return replace(job, steps=(*usual, *job.steps))


def _overlap(folder: str, other: str) -> bool:
    return holds(folder, other) or holds(other, folder)


def _from_recipe(
    recipe: Recipe | None, jobs: Sequence[Job], tree: Tree, settings: Settings
) -> list[Job]:
    """A job for the checks that a recipe adds."""
    known = {str(step) for job in jobs for step in job.steps}
    commands = (
        [step.command for step in recipe.checks if step.command not in known] if recipe else []
    )
    if not recipe or not commands:
        return []
    setup = _own_steps(recipe.setup, "a recipe", setup=True) or languages.setup_steps(tree)
    checks = [
        replace(step, reaches_out=purposes.may_reach_out(step.command))
        for step in _own_steps(commands, "a recipe")
    ]
    return [_with_setup(Job(name="recipe", steps=(*setup, *checks)), tree, settings, recipe)]


def _from_settings(settings: Settings, found: CheckPlan, tree: Tree) -> CheckPlan:
    """One job, with the services and set-up of CI's first job that runs tests."""
    testing = (
        job
        for job in (found.jobs if found.from_ci else ())
        if any(s.role == "check" and purposes.looks_like_tests(s.command) for s in job.steps)
    )
    model = next(testing, Job(name="", steps=()))
    setup = [step for step in model.steps if step.role == "setup" and not step.condition]
    # These checks may cover more of the project than that job does.
    usual = languages.setup_steps(tree)
    if settings.setup is None and (not setup or len(usual) > 1):
        setup = usual
    elif settings.setup is not None:
        setup = _own_steps(settings.setup, SETTINGS_FILE, setup=True)
    job = Job(
        name=SETTINGS_FILE,
        steps=(*setup, *_own_steps(settings.checks or (), SETTINGS_FILE)),
        services=model.services or compose.usual_services(tree.root),
        versions=model.versions,
    )
    return CheckPlan(jobs=(job,), sources=found.sources)


def _distinct(jobs: Sequence[Job]) -> tuple[Job, ...]:
    """Jobs that differ only in their names and their tools' versions are run once."""
    needed = {name for job in jobs for name in job.needs}
    kept: list[tuple[Job, Job]] = []
    for job in jobs:
        steps = tuple(replace(step, source="", doubt="") for step in job.steps)
        work = replace(job, name="", versions={}, steps=steps)
        if job.name in needed or all(work != other for other, _ in kept):
            kept.append((work, job))
    return tuple(job for _, job in kept)
