"""What published GitHub actions amount to on this machine."""

import re
import shlex
from collections.abc import Callable, Mapping
from typing import NamedTuple

from sizeup.checks.ci.written import Fate
from sizeup.checks.manifests import Tree

Inputs = Mapping[str, str]


class Meaning(NamedTuple):
    fate: Fate
    reason: str = ""
    command: str = ""  # what stands for it
    folder: str = ""
    lack: str = ""  # how later steps may suffer without it
    install: str = ""  # the command that first installs its own tool
    install_doubt: str = ""  # why that may not work here, if the machine's tool may then stand in
    versions: Mapping[str, str] = {}  # of the tools that it sets up


# Actions that judge nothing about the code, by a pattern for their names.
_NO_CHECK = {
    "it reports results to a service or to the pull request": (
        r"codecov|coveralls|codeclimate|codacy|sonar|test-report|junit|publish-.*result|comment"
        r"|coverage|annotat|slack|discord|notif|problem-matcher|alls-green|smokeshow"
    ),
    "it manages issues and pull requests": (
        r"label|stale|semantic-pull|pr-title|auto-?merge|assign|fetch-metadata|cla-assistant"
        r"|github-script|release-drafter|add-to-project|cancel-|skip-duplicate|app-token|tmate"
    ),
    "it is a scan that needs its service": r"codeql|dependency-review|scorecard|snyk|osv-scanner",
    "it may publish or deploy": (
        r"publish|deploy|release|pages|login|credentials|auto-commit|autofix|-push$|commit-and"
        r"|create-pull-request|changesets/action|netlify|vercel|wrangler|attest|lite-action"
    ),
    "it runs benchmarks or a fuzzer": r"codspeed|bench|fuzz",
}
_NOT_HERE = {
    "it needs Docker": r"^docker[/:]|compose(?!r)|kind-action|minikube|devcontainers/",
    "it drives a browser": r"cypress|playwright|browser-actions/|chrom|lighthouse",
    "it installs system packages": r"apt-pkgs|apt-install|setup-apt",
    "it needs another operating system": r"^vmactions/|cross-platform-actions|msys2|run-on-arch",
}
_SERVER = r"postgres|mysql|mariadb|redis|mongo|elasticsearch|rabbitmq"
_SETS_UP = re.compile(r"(?:^|[/_-])(?:setup|install|toolchain|cache|s?ccache)(?:$|[/_-])")
_PROVIDED = r"actions/(?:checkout|upload-artifact)|step-security/harden-runner|free-disk-space"
_FILTERS = r"paths-filter|changed-files"
_OTHER_VERSION = "CI's version cannot be built here, so the machine's own is used"
_TOOL_NAMES = {"toolchain": "rust", "jdk": "java", "nodejs": "node"}


def meaning(uses: str, given: Inputs, tree: Tree) -> Meaning:
    name, _, revision = uses.lower().partition("@")
    if name in _COMMANDS:
        folder = given.get("working-directory") or given.get("workdir", "")
        if command := _COMMANDS[name](given, tree):
            versions = _versions(name, revision, given) if _SETS_UP.search(name) else {}
            found = Meaning("run", command=command.strip(), folder=folder, versions=versions)
            if build := _go_install(name, given):
                return found._replace(install=build, install_doubt=_OTHER_VERSION)
            return found._replace(install=_pip_install(name, revision, given, tree))
    if name == "actions/checkout" and other_repository(given):
        reason = "it fetches another repository"
        return Meaning("left_out", reason, lack=f"CI first fetches {given['repository']}")
    if name == "actions/download-artifact":
        return Meaning("provided", lack="it uses files that other jobs of CI make")
    for reason, pattern in _NOT_HERE.items():
        if re.search(pattern, name):
            return Meaning("left_out", reason, lack=f"it comes after {name}, and {reason}")
    lack = f"it comes after {name}, which was not run"
    if re.search(_SERVER, name):
        return Meaning("unsettled", "it is an action that starts a server", lack=lack)
    if re.search(_PROVIDED, name) or re.search(_FILTERS, name):
        return Meaning("provided")
    if _SETS_UP.search(name) or name == "jdx/mise-action":
        return Meaning("provided", versions=_versions(name, revision, given))
    for reason, pattern in _NO_CHECK.items():
        if re.search(pattern, name):
            return Meaning("left_out", reason)
    return Meaning("unsettled", "it is an action, which only GitHub can run", lack=lack)


def other_repository(given: Inputs) -> bool:
    """Whether a checkout is of a repository that it names outright."""
    return bool(re.fullmatch(r"[\w.-]+/[\w.-]+", given.get("repository", "")))


def _go_install(name: str, given: Inputs) -> str:
    """The command that builds an action's own tool, if CI names its version."""
    version = re.fullmatch(r"v?((\d+)\.[\d.]+)", given.get("version", ""))
    if version and name == "golangci/golangci-lint-action":
        major = "" if version[2] == "1" else f"/v{version[2]}"
        return (
            f"go install github.com/golangci/golangci-lint{major}/cmd/golangci-lint@v{version[1]}"
        )
    if version and name == "dominikh/staticcheck-action":
        return f"go install honnef.co/go/tools/cmd/staticcheck@{version[0]}"
    return ""


def _pip_install(name: str, revision: str, given: Inputs, tree: Tree) -> str:
    """The command that installs an action's own tool, at the version that the action would use."""
    if not (package := _FROM_PYPI.get(name)):
        return ""
    version = given.get("version", "").replace("latest", "").replace(" ", "")
    if package == "typos" and re.fullmatch(r"v\d+\.\d+\.\d+", revision):
        version = revision[1:]
    wanted = f"=={version}" if version[:1].isdigit() else version
    if package == "ruff" and not version:  # It follows the project's own requirement.
        text = tree.text("", given.get("version-file") or "pyproject.toml")
        pinned = re.search(
            r"""(?m)(?:^|["'])ruff *([=~<>][^"';#\n]*)|name = "ruff"\nversion = "(.+)\"""", text
        )
        wanted = (pinned[1] or f"=={pinned[2]}").strip() if pinned else ""
    return f"python -m pip install {shlex.quote(package + wanted)}"


def _versions(name: str, revision: str, given: Inputs) -> dict[str, str]:
    """The tools that a set-up action provides. A version is empty if any will do."""
    found = {}
    owner, action = name.partition("/")[0], name.rpartition("/")[2]
    if "toolchain" in action or ("rust" in action and "cache" not in action):
        pinned = revision if re.fullmatch(r"stable|beta|nightly.*|\d\.[\d.]+", revision) else ""
        found["rust"] = given.get("toolchain") or given.get("rust-version") or pinned
    elif name == "taiki-e/install-action":
        for tool in re.findall(r"[^\s,]+", given.get("tool", revision)):
            found[tool.partition("@")[0]] = tool.partition("@")[2]
    elif "cache" not in action:
        words = [w for w in re.split(r"[/_-]", action) if w not in ("setup", "install", "action")]
        found[words[0] if words else owner] = given.get("version", "")
    for key, value in given.items():
        if key.endswith("-version"):
            tool = key.removesuffix("-version")
            found[_TOOL_NAMES.get(tool, tool)] = value
    # Of several versions, the last is the one that is first on the PATH.
    return {tool: value.strip().rpartition("\n")[2].strip() for tool, value in found.items()}


def _line(pattern: str, **defaults: str) -> Callable[[Inputs, Tree], str]:
    """A command with the action's inputs in the place of the names in braces."""

    def command(given: Inputs, tree: Tree) -> str:
        values = {**defaults, **given}
        words = (
            re.sub(r"\{([\w-]+)\}", lambda m: values.get(m[1], ""), w) for w in pattern.split()
        )
        return " ".join(filter(None, (word.replace("\n", " ").strip() for word in words)))

    return command


def _npm_install(given: Inputs, tree: Tree) -> str:
    folder = given.get("working-directory", "")
    if tree.first(folder, "yarn.lock"):
        return given.get("install-command") or "yarn --frozen-lockfile"
    frozen = given.get("uselockfile") != "false" and tree.first(folder, "package-lock.json")
    return given.get("install-command") or ("npm ci" if frozen else "npm install")


def _composer_install(given: Inputs, tree: Tree) -> str:
    verbs = {"highest": "update", "lowest": "update --prefer-lowest --prefer-stable"}
    verb = verbs.get(given.get("dependency-versions", ""), "install")
    return f"composer {verb} --no-interaction --no-progress {given.get('composer-options', '')}"


def _only_if(switch: str, command: str) -> Callable[[Inputs, Tree], str]:
    return lambda given, tree: "" if given.get(switch, "false") in ("false", "") else command


def _shell_input(name: str) -> Callable[[Inputs, Tree], str]:
    return lambda given, tree: given.get(name, "")


def _codespell(given: Inputs, tree: Tree) -> str:
    options = [
        f"--{name.replace('_', '-').removesuffix('-file')}={shlex.quote(given[name])}"
        for name in ("skip", "builtin", "ignore_words_file", "ignore_words_list", "config")
        if given.get(name)
    ]
    options += [
        f"--{n.replace('_', '-')}" for n in ("check_filenames", "check_hidden") if n in given
    ]
    return " ".join(["codespell", *options, given.get("path", "")])


_FROM_PYPI = {
    "pre-commit/action": "pre-commit",
    "j178/prek-action": "pre-commit",
    "astral-sh/ruff-action": "ruff",
    "chartboost/ruff-action": "ruff",
    "psf/black": "black",
    "codespell-project/actions-codespell": "codespell",
    "crate-ci/typos": "typos",
}
_PRE_COMMIT = "run --show-diff-on-failure {extra_args} {extra-args}"
_RUFF = _line("ruff {args} {src}", args="check")
_RETRY = _shell_input("command")
# Actions that stand for one command. An empty command means that the action only sets up.
_COMMANDS: dict[str, Callable[[Inputs, Tree], str]] = {
    "pre-commit/action": _line(f"pre-commit {_PRE_COMMIT}", extra_args="--all-files"),
    "j178/prek-action": _line(f"pre-commit {_PRE_COMMIT}", extra_args="--all-files"),
    "astral-sh/ruff-action": _RUFF,
    "chartboost/ruff-action": _RUFF,
    "psf/black": _line("black {options} {src}", options="--check --diff", src="."),
    "codespell-project/actions-codespell": _codespell,
    "crate-ci/typos": _line("typos {files}"),
    "golangci/golangci-lint-action": _line("golangci-lint run {args}"),
    "dominikh/staticcheck-action": _line("staticcheck ./..."),
    "actions-rs/cargo": _line("cargo {command} {args}"),
    "actions-rs/clippy-check": _line("cargo clippy {args}"),
    "actions-rust-lang/rustfmt": _line("cargo fmt --all --check"),
    "bahmutov/npm-install": _npm_install,
    "pnpm/action-setup": _only_if("run_install", "pnpm install"),
    "ruby/setup-ruby": _only_if("bundler-cache", "bundle install"),
    "ramsey/composer-install": _composer_install,
    "nick-fields/retry": _RETRY,
    "nick-invision/retry": _RETRY,
}
