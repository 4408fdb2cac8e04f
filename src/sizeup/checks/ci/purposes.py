"""Judges what a step is for, from the programs that it starts.

A step is left out only for what it does. Names are guesses: alone, they never drop a step that
looks like a check.
"""

import re
from collections.abc import Iterable
from itertools import dropwhile
from typing import NamedTuple

from sizeup.checks import languages, shell
from sizeup.text import word_set

DOCKER = "it needs Docker"
CONTAINERS = "it may change your containers, or leave some running"
BROWSER = "it drives a browser"
SYSTEM = "it changes the system, with sudo or a package manager"
PUBLISHES = "it may publish or deploy"
REPORTS = "it reports results to a service or to the pull request"
DOWNLOADS = "it downloads from outside the package indexes"
BENCHMARK = "it runs benchmarks or a fuzzer"

_TASK = (
    r"(?:(?:npm|pnpm|yarn|bun|turbo|nx|composer|pdm|hatch|mise)(?: -\S+)*(?: run(?:-script)?)?"
    r"|make|just|task|rake|poe|tox(?: run)? -e|nox -s)(?: -\S+)* "
)
_NOT_REALLY = r"(?![:_-]?(?:check|test|dry|build|lint))"
_SCRIPT = r"(?:(?:ba)?sh |python[\d.]* |node )?(?:\S*/)?"
# Each reason for leaving a step out, with a pattern for the start of a command that gives it.
_LEFT_OUT = {
    PUBLISHES: (
        r"(?:npm|pnpm|yarn(?: npm)?|bun|cargo|poetry|uv|pdm|hatch|flit|lerna|changeset|vsce|jsr"
        r"|deno|pkg-pr-new|wrangler(?: pages)?|firebase|netlify|fly(?:ctl)?|serverless|sls|cdk|sam"
        r"|mike|kamal)(?: -\S+)* (?:publish|deploy)"
        r"|twine upload|(?:gem|git|docker|helm|dotnet nuget) push|gh release|mkdocs gh-deploy"
        r"|goreleaser release|semantic-release|release-it|gh-pages|vercel|heroku|scp|ssh"
        r"|(?:terraform|tofu) (?:apply|destroy)|pulumi up|kubectl|helm (?:install|upgrade)"
        r"|mvnw? (?:\S+ )*deploy|gradlew? (?:\S+ )*\S*publish(?!ToMavenLocal)\w*"
        rf"|{_TASK}(?:(?!check|test|lint)\w+[:_-])?(?:deploy|publish){_NOT_REALLY}\S*"
        rf"|{_TASK}(?:ci[:_-])?release{_NOT_REALLY}\S*"
        rf"|{_SCRIPT}(?:deploy|publish|release)(?:\.\w+)?"
    ),
    REPORTS: r"codecov(?:cli)?|coveralls|goveralls|gh (?:pr|issue|api)|curl .*codecov\S*",
    DOCKER: r"docker|docker-compose|podman|podman-compose|minikube|kind create",
    SYSTEM: r"sudo|apt|apt-get|add-apt-repository|dpkg -i|yum|dnf|apk|pacman|zypper|brew|snap",
    BROWSER: r"playwright(?:@\S+)? (?:install\S*|test)|cypress (?:run|install|verify)|wdio|lhci",
    BENCHMARK: (
        r"cargo (?:\+\S+ )?(?:bench|fuzz run|codspeed)|asv|hyperfine|vitest bench"
        r"|go test (?:.* )?-(?:fuzz[= ]\S+|run[= ](?:\^\$|NONE|-|\^#) .*-bench\S*)"
        r"|pytest .*--(?:codspeed|benchmark-only)"
        rf"|{_TASK}bench(?:marks?)?"
    ),
    DOWNLOADS: r"(?:curl|wget|git clone) (?:.* )?https?://(?!localhost|127\.|0\.0\.0\.0)\S*",
}
_ONLY_PRETENDS = re.compile(r" (?:--dry-run|--no-run|--snapshot|--dry|--check)(?![\w-]|=false)")
# CI's machine is thrown away with all its containers. The user's Docker is not.
_LEAVES_NO_CONTAINER = re.compile(
    r"docker (?:(?:buildx |image )?build|pull|version|info|images|--version|run(?: .*)? --rm"
    r"|compose(?: -f \S+)* (?:build|config))(?= |$)"
)
_DETACHES_OR_PUSHES = re.compile(r" (?:-[it]*d[it]*|--detach|--push)(?![\w-])|push=true|=registry")
# What only starts the command after it.
_LAUNCHER = re.compile(
    r"(?:(?:uv|poetry|pipenv|pdm|hatch|pipx|pixi) run|uvx|npx|bunx|(?:npm|pnpm|yarn|bundle) exec"
    r"|(?:pnpm|yarn) dlx|pnpm|yarn|python[\d.]* -m|env|time|exec|nohup|xargs|xvfb-run|cross-env"
    r"|timeout \S+|(?:ba)?sh -\w*c)(?: -\S+| \w+=\S*)* (?:\S*/(?=\S))?"
)
_OUTWARD = re.compile(
    r"(?<![a-z])(?:publish|deploy|upload|push)(?![a-z])"
    # After these, "release" is a kind of build.
    r"|(?<![a-z=])(?<!--)(?<!-c )(?<!config )(?<!configuration )(?<!target/)release(?![a-z])"
    r"|(?<![\w./-])(?:curl|wget|ssh|scp|sftp|rsync|gh|aws|gcloud|gsutil|az|kubectl|helm|terraform"
    r"|twine|sudo|docker|docker-compose|podman|vercel|netlify|wrangler|codecov|coveralls)(?![\w./-])"
    r"|git config --(?:global|system)|mvnw? .*\binstall\b|(?:cargo|make) install|ToMavenLocal"
    r"|(?:npm|yarn|pnpm|pip|bundle|composer|go) (?:config set|env -w)|poetry config|--global|--user"
    r"|(?:npm|pnpm) (?:i|install|add|link) (?:.* )?-g\b"
)
# CI's machine is thrown away, so its steps feel free to write anywhere.
_OUTSIDE_PATH = re.compile(
    r"(?:>|\b(?:rm|cp|mv|ln|tee|chmod|chown|sed)\b[^\n;&|]*\s)\s*[\"']?"
    r"(?:~|\$\{?HOME\b|\.\./\.\.|/(?:etc|usr|opt|var|home|root|srv)\b)"
)
_PLUMBING = word_set(
    "echo printf cat ls pwd cd env printenv export set mkdir cp mv rm ln touch chmod sed tee true "
    "sleep which tar unzip source . date df free uname nproc"
)
_VERSION_MANAGER = re.compile(r"(?:nvm|fnm|pyenv|rbenv|rvm|sdk) (?:install|use|global|which)\b")
_PRE_COMMIT = re.compile(r"(?:^|[ /])(?:pre[-_]commit|prek) run\b")
_TESTS = re.compile(
    r"(?i)(?<![a-z])(?:(?:py|vi|c|unit|nex|go|run|doc)?tests?|r?specs?|jest|mocha|ava|tox|nox"
    r"|stestr|phpunit|pest|gotestsum|verify|coverage|rake$|gradlew? .*(?:build|check)|make check)"
    r"(?![a-z])"
)
_LINTER_WITH_ARGUMENTS = (
    r"(?m)(?:^|(?<=[;&|/])|\b(?:run|exec|npx|uvx|python3? -m) ) *"
    r"(?:ruff|mypy|pyright|flake8|pylint|black|isort|eslint|prettier|rubocop) [^\n;&|]*"
)
_STATIC = re.compile(
    r"(?i)lint|check|(?<![a-z])(?:fmt|format|types?|typing|tsc|mypy|pyright|ruff|flake8|vet|clippy"
    r"|rubocop|pre-commit|prettier)(?![a-z])"
)
# Commands that build a package or a manual, or look one over. They are no test runners.
_PACKAGING = (
    r"(?:\$\{\w+\}|\S*/)?(?:uv run (?:--with \S+ )?|uvx |npx |python3? -m (?=twine|mkdocs))?"
    r"(?:python3? -m build|twine check|check-manifest|(?:uv|poetry|hatch|flit|pdm|mkdocs) build"
    r"|(?:npm|pnpm|yarn) pack|publint)(?: |$)"
)
_COVERAGE_REPORT = r"\bcoverage (?!run)"  # It only reports on tests that have run.
_JOB_NAMES = {
    PUBLISHES: r"deploy(?:ment)?|publish|release|(?:gh|github).pages",
    BENCHMARK: r"bench(?:marks?)?|codspeed|perf|performance|fuzz(?:ing)?",
    BROWSER: r"playwright|cypress",
}
_BROWSER_NAMES = re.compile(r"(?i)e2e|end.to.end|browser|playwright|cypress|storybook|visual")


class Obstacle(NamedTuple):
    reason: str
    hides_check: bool  # the step also does something else, which may be a check


def obstacle(script: str, *, has_docker: bool = False) -> Obstacle | None:
    """Why a step cannot be run here, if one of its commands says so."""
    reasons, others = [], []
    for words in shell.commands(script):
        line = " ".join([shell.program(words), *words[1:]])
        usable = has_docker and _LEAVES_NO_CONTAINER.match(line)
        if (reason := _reason(line)) and not (usable and not _DETACHES_OR_PUSHES.search(line)):
            reasons.append(reason)
        elif words[0] not in (*_PLUMBING, "git"):
            others.append(line)
    if not reasons:
        return None
    first = min(reasons, key=list(_LEFT_OUT).index)
    # Beside a push or an upload, other commands mostly serve it. Beside apt they are the work.
    hides_check = any(map(may_check if first == SYSTEM else looks_like_check, others))
    return Obstacle(CONTAINERS if has_docker and first == DOCKER else first, hides_check)


def _reason(line: str) -> str | None:
    line = line[:2000]
    while True:
        for reason, pattern in _LEFT_OUT.items():
            pretends = reason in (PUBLISHES, BENCHMARK) and _ONLY_PRETENDS.search(line)
            if not pretends and re.match(rf"(?:{pattern})(?= |$)", line):
                return reason
        if not (launcher := _LAUNCHER.match(line)):
            return None
        line = line[launcher.end() :]


def may_reach_out(script: str) -> bool:
    """Whether any word suggests that a script acts beyond its folder. This errs towards yes."""
    lines = _working_lines(script)
    outward = any(_OUTWARD.search(re.sub(r"\S*tests?[_/]\S*", "", line)) for line in lines)
    return outward or bool(_OUTSIDE_PATH.search(script))


def may_check(script: str) -> bool:
    """Whether a step does more than install, print, and move files about."""
    if re.search("GITHUB_(?:OUTPUT|ENV|PATH)", script) and not looks_like_check(script):
        return False
    lines = _working_lines(script)
    working = any(not languages.is_install(line) for line in lines)
    return (working or bool(re.search(r"(?m)^\s*\[", script))) and not languages.is_install(script)


def only_picks_versions(script: str) -> bool:
    """Whether a step does what a set-up action does: it installs a version of a language."""
    lines = [" ".join(words) for words in shell.commands(script)]
    picks = [line for line in lines if _VERSION_MANAGER.match(line)]
    rest = {line.split()[0] for line in lines if line.strip() and line not in picks}
    return bool(picks) and rest <= {*_PLUMBING, "dirname"}


def only_calls_servers(script: str) -> bool:
    programs = {shell.program(words) for words in shell.commands(script)} - _PLUMBING
    return bool(programs) and programs <= {"curl", "wget", "nc"}


def only_packages(script: str) -> bool:
    """Whether a script does nothing but build a package or a manual, and look it over."""
    lines = _working_lines(script)
    return bool(lines) and all(re.match(_PACKAGING, line) for line in lines)


def only_reports_coverage(script: str) -> bool:
    lines = _working_lines(script)
    return bool(lines) and all(re.search(_COVERAGE_REPORT, line) for line in lines)


def _working_lines(script: str) -> list[str]:
    return [" ".join(words) for words in shell.commands(script) if words[0] not in _PLUMBING]


def runs_tests(script: str) -> bool:
    return any(
        looks_like_tests(re.sub(r"^test .*|\S*tests?/\S*", "", line))
        and not languages.is_install(line)
        for line in _working_lines(script)
        if not looks_static(line) or re.search("pytest|make check|gradle", line)
    )


def pre_commit_runs(scripts: Iterable[str]) -> list[shell.Words]:
    commands = (words for script in scripts for words in shell.commands(script))
    return [words for words in commands if _PRE_COMMIT.search(" ".join(words))]


def looks_like_tests(text: str) -> bool:
    """The folders that a linter is given, as in `ruff check src tests`, do not count."""
    return bool(_TESTS.search(re.sub(_LINTER_WITH_ARGUMENTS, "", text)))


def looks_static(text: str) -> bool:
    """Whether the words are those of a lint, a format check or a type check."""
    return bool(_STATIC.search(text))


def is_only_static(text: str) -> bool:
    return looks_static(text) and not looks_like_tests(text)


def checks_after_failure(script: str, *, tests_failed: bool) -> list[str]:
    """The checks in a script that follow its first run of tests, or else its first check.

    The shell may have stopped there, so nothing shows that they ran.
    """
    lines = [" ".join(words) for words in shell.commands(script)]
    checks = [
        line
        for line in lines
        if may_check(line) and (runs_tests(line) or looks_static(line))
        if not re.search(_COVERAGE_REPORT, line)
    ]
    if tests_failed:
        checks = list(dropwhile(lambda line: not runs_tests(line), checks))
    return checks[1:]


def looks_like_check(text: str) -> bool:
    return (looks_like_tests(text) or looks_static(text)) and not languages.is_install(text)


def looks_like_browser(text: str) -> bool:
    return bool(_BROWSER_NAMES.search(text))


def by_name(titles: Iterable[str]) -> str | None:
    """The reason for which a job with these names would be left to CI."""
    text = " ".join(titles)
    for reason, pattern in _JOB_NAMES.items():
        if re.search(rf"(?i)(?<![a-z])(?:{pattern})(?![a-z])", text):
            return reason
    return None
