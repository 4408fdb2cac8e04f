"""Chooses a project's checks from its files. None of its commands is run."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from sizeup.checks import entry_points, languages, published_hooks, shell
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
from sizeup.checks.entry_points import PRE_COMMIT
from sizeup.checks.manifests import Tree, join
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


def plan(tree: Tree, settings: Settings, recipe: Recipe | None = None) -> CheckPlan:
    """The settings' checks, or else CI's, or else the project's entry points and usual commands."""

    def judged(jobs: Iterable[WrittenJob], recipe: Recipe | None = recipe) -> list[WrittenJob]:
        return [accounting.judged(job, tree, settings, recipe) for job in jobs]

    if settings.checks is not None and not settings.checks:
        return CheckPlan()
    as_written = list(_ci_jobs(tree))
    jobs = _before_merge(judged(as_written))
    from_ci = _has_checks(jobs)
    # A recipe only adds. The agent that wrote it was told which commands are run already.
    plain = _before_merge(judged(as_written, None)) if recipe else jobs
    if not _has_checks(plain) or _hides_tests(plain):
        own = judged(entry_points.jobs(tree, only_tests=_has_checks(plain)))
        jobs += [job for job in own if not _is_in(job, recipe)]
    if not published_hooks.are_fetched(tree):
        jobs += judged(_hooks_from_pypi(jobs, tree))
    found = accounting.plan(jobs)
    made = [
        _with_upgrades(_with_setup(job, tree, settings))
        for job in (*found.jobs, *_added(recipe, found, tree))
    ]
    manifests = (join(one.folder, one.manifest) for one in languages.packages(tree) if one.manifest)
    sources = tuple(sorted({*tree.read, *manifests}))
    found = replace(found, jobs=_distinct(made), sources=sources, from_ci=from_ci)
    return found if settings.checks is None else _from_settings(settings, found, tree)


def wanted_by_ci(job: Job, changed: Sequence[str]) -> bool:
    """Whether CI's own path filters let the job run for a change to these files."""

    def touched(*patterns: str) -> str:
        return str(any(path_filters.selects(patterns, path) for path in changed)).lower()

    if job.paths and touched(*job.paths) == "false":
        return False
    if job.paths_ignore and all(path_filters.selects(job.paths_ignore, path) for path in changed):
        return False
    return bool(expressions.condition(job.condition or True, {"changed": touched}))


def setup_steps(tree: Tree, settings: Settings) -> list[CiStep]:
    """The set-up that the settings name, or else each language's usual one."""
    if settings.setup is None:
        return languages.setup_steps(tree)
    return _own_steps(settings.setup, SETTINGS_FILE, setup=True)


def _ci_jobs(tree: Tree) -> Iterator[WrittenJob]:
    yield from github_workflows.jobs(tree)
    yield from gitlab.jobs(tree)
    if published_hooks.has_own_service(tree):
        skipped = ",".join(published_hooks.skipped_by_service(tree))
        yield entry_points.pre_commit({"SKIP": skipped} if skipped else {})
    for path in _OTHER_CI:
        if tree.text("", path):
            yield written.unread(path, path, "it is for a CI system that sizeup cannot read")


def _before_merge(jobs: list[WrittenJob]) -> list[WrittenJob]:
    """Jobs that run only on the main branch count where the project has no others of their kind."""
    before = [job for job in jobs if not job.after_merge]
    has_checks, has_tests = any(map(accounting.checks_something, before)), any(map(_tests, before))
    return [
        written.left_out(job, "CI runs it only after a merge")
        if job.after_merge and has_checks and (has_tests or not _tests(job))
        else job
        for job in jobs
    ]


def _has_checks(jobs: Sequence[WrittenJob]) -> bool:
    return any(map(accounting.checks_something, jobs)) or any(
        step.reason == accounting.BY_SETTING and step.runs_tests
        for job in jobs
        for step in job.steps
    )


def _is_in(job: WrittenJob, recipe: Recipe | None) -> bool:
    """Whether the recipe runs each of the job's checks in the place of a step of CI."""
    replacements = recipe.replacements if recipe else ()
    replacing = {command for one in replacements for command in one.commands}
    checks = {str(one.step) for one in job.steps if one.step and one.step.role == "check"}
    return bool(checks) and checks <= replacing


def _tests(job: WrittenJob) -> bool:
    return any(step.fate == "run" and step.runs_tests for step in job.steps)


def _hides_tests(jobs: Sequence[WrittenJob]) -> bool:
    """Whether CI may run tests, but only in steps that cannot be read or run here."""
    steps = [step for job in jobs for step in job.steps]
    return not any(map(_tests, jobs)) and any(
        (step.fate == "unsettled" and not step.place)  # a whole workflow
        or (step.runs_tests and step.reason not in (accounting.BY_SETTING, purposes.BROWSER))
        for step in steps
    )


def _hooks_from_pypi(jobs: Sequence[WrittenJob], tree: Tree) -> Iterator[WrittenJob]:
    """One job that stands for pre-commit, if the project's checks start it."""
    steps = [
        step
        for job in jobs
        for step in job.steps
        if step.fate == "run"
        or (step.source == PRE_COMMIT and step.reason != accounting.BY_SETTING)
    ]
    calls = [words for step in steps for words in purposes.pre_commit_runs(step.scripts)]
    skipped = {
        name for step in steps if step.step for name in step.step.env.get("SKIP", "").split(",")
    }
    if calls:
        yield published_hooks.job(tree, calls, skipped)


def _own_steps(commands: Sequence[str], source: str, *, setup: bool = False) -> list[CiStep]:
    return [
        CiStep(command=expressions.escaped(one), source=source, role="setup" if setup else "check")
        for one in commands
    ]


def _with_setup(job: Job, tree: Tree, settings: Settings) -> Job:
    """The job with the set-up that the settings name, or with the usual one if it has none."""
    if settings.setup is not None:
        rest = [step for step in job.steps if step.role != "setup"]
        return replace(job, steps=(*setup_steps(tree, settings), *rest))
    commands = [words for step in job.steps for words in shell.commands(step.command)]
    if any(languages.is_install(" ".join(words)) for words in commands):
        return job
    # An action that we do not know may have installed the packages, or the runner's image.
    programs = {shell.program(words) for words in commands}
    usual = [
        replace(step, may_fail=True)
        for step in languages.setup_steps(tree)
        if step.command.split()[0] in programs - {"pip", "python", "python3", "uv"}
        and any(entry_points.overlap(step.folder, own.folder) for own in job.steps)
    ]
    return replace(job, steps=(*usual, *job.steps))


def _with_upgrades(job: Job) -> Job:
    """CI's machine has recent tools, so a job may use one without installing it."""
    sources = {
        line: step.source for step in job.steps for line in languages.upgrades_for(step.command)
    }
    first = [
        CiStep(command=line, source=source, role="setup", may_fail=True)
        for line, source in sources.items()
    ]
    return replace(job, steps=(*first, *job.steps))


def _added(recipe: Recipe | None, found: CheckPlan, tree: Tree) -> Iterator[Job]:
    """A job for the checks that a recipe adds to those that were found."""
    known = {str(step) for job in found.jobs for step in job.steps}
    if recipe and (commands := [one.command for one in recipe.checks if one.command not in known]):
        setup = _own_steps(recipe.setup, "a recipe", setup=True) or languages.setup_steps(tree)
        checks = (
            replace(step, reaches_out=purposes.may_reach_out(step.command))
            for step in _own_steps(commands, "a recipe")
        )
        yield Job(name="recipe", steps=(*setup, *checks))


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
    if settings.setup is not None or not setup or len(languages.setup_steps(tree)) > 1:
        setup = setup_steps(tree, settings)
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
