"""Runs pre-commit's hooks where their repositories are not to be had.

pre-commit clones each hook's repository, which a sandbox or a machine without GitHub cannot do.
The well-known ones only install a package from PyPI. So pre-commit is also run with a copy of the
project's settings, in which those hooks name that package at the same version.
"""

import json
import os
import re
import sqlite3
from collections.abc import Collection, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from sizeup.checks import languages
from sizeup.checks.ci import expressions, written, yaml_files
from sizeup.checks.ci.written import WrittenJob, WrittenStep
from sizeup.checks.entry_points import PRE_COMMIT
from sizeup.checks.manifests import Tree, items, strings
from sizeup.checks.steps import CiStep, Job
from sizeup.records import at, table


class _Hook(NamedTuple):
    package: str
    entry: str
    types: str = "python pyi"
    args: tuple[str, ...] = ()


_RUFF = _Hook("ruff", "ruff check --force-exclude", "python pyi jupyter")
_HOOKS = {
    "ruff": _RUFF,
    "ruff-check": _RUFF,
    "ruff-format": _RUFF._replace(entry="ruff format --force-exclude"),
    "black": _Hook("black", "black"),
    "isort": _Hook("isort", "isort", "cython pyi python", ("--filter-files",)),
    "flake8": _Hook("flake8", "flake8", "python"),
    "pyupgrade": _Hook("pyupgrade", "pyupgrade", "python"),
    "codespell": _Hook("codespell", "codespell", "text"),
    "mypy": _Hook("mypy", "mypy", args=("--ignore-missing-imports", "--scripts-are-modules")),
    "trailing-whitespace": _Hook("pre-commit-hooks", "trailing-whitespace-fixer", "text"),
    "end-of-file-fixer": _Hook("pre-commit-hooks", "end-of-file-fixer", "text"),
    "debug-statements": _Hook("pre-commit-hooks", "debug-statement-hook", "python"),
    **{
        f"check-{kind}": _Hook("pre-commit-hooks", f"check-{kind}", kind)
        for kind in ("yaml", "toml", "json")
    },
}
_COMMAND = (
    'printenv HOOKS > "$RUNNER_TEMP/hooks.yaml" && '
    'pre-commit run --all-files --show-diff-on-failure --config "$RUNNER_TEMP/hooks.yaml"'
)


def are_fetched(tree: Tree) -> bool:
    """Whether pre-commit's own store already holds every repository that the project names."""
    wanted = {(str(repo["repo"]), str(repo["rev"])) for repo in _repos(tree) if "rev" in repo}
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    store = Path(os.environ.get("PRE_COMMIT_HOME") or f"{cache}/pre-commit", "db.db").absolute()
    try:
        with closing(sqlite3.connect(f"{store.as_uri()}?mode=ro", uri=True)) as db:
            return wanted <= set(db.execute("SELECT repo, ref FROM repos"))
    except sqlite3.Error:
        return not wanted


def job(tree: Tree, calls: Iterable[Collection[str]], skipped: Collection[str]) -> WrittenJob:
    """`calls` are the words of the project's own pre-commit commands. Each may name one hook."""
    listed = [(repo, table(hook)) for repo in _repos(tree) for hook in items(repo.get("hooks"))]
    named = [[pair for pair in listed if pair[1].get("id") in words] for words in calls]
    chosen = [pair for pair in listed if not all(named) or any(pair in own for own in named)]
    hooks, missing = [], []
    for repo, hook in chosen:
        if (name := str(hook.get("id"))) in skipped:
            continue
        if repo["repo"] == "local":
            hooks.append(hook)
        elif local := _from_pypi(tree, repo, hook):
            hooks.append(local)
        elif repo["repo"] != "meta":
            reason = f"it needs {repo.get('repo')}, unless pre-commit itself can run it"
            label = f"the hook {name}"
            missing.append(
                WrittenStep(label=label, source=PRE_COMMIT, fate="left_out", reason=reason)
            )
    kept = ("files", "exclude", "default_stages")
    config = {key: value for key, value in _config(tree).items() if key in kept}
    config["repos"] = [{"repo": "local", "hooks": hooks}]
    doubt = "its hooks could not be installed from PyPI"
    # The project's own hooks may start any of its packages.
    has_own = any(repo["repo"] == "local" for repo, _ in chosen)
    steps = (
        *(languages.setup_steps(tree) if has_own else ()),
        CiStep(command="pip install pre-commit", source=PRE_COMMIT, role="setup"),
        CiStep(
            command=_COMMAND,
            source=PRE_COMMIT,
            env={"HOOKS": expressions.escaped(json.dumps(config))},
            doubt=doubt,
        ),
    )
    made = written.of(Job(name="pre-commit's hooks from PyPI", steps=steps if hooks else ()))
    return WrittenJob(job=made.job, steps=(*made.steps, *missing), doubt=doubt)


def has_own_service(tree: Tree) -> bool:
    """Whether the settings show that pre-commit.ci runs the hooks on each pull request."""
    return "ci" in _config(tree)


def skipped_by_service(tree: Tree) -> list[str]:
    return strings(at(_config(tree), "ci", "skip"))


def _from_pypi(tree: Tree, repo: dict[str, Any], hook: dict[str, Any]) -> dict[str, Any] | None:
    known = _HOOKS.get(str(hook.get("id")))
    # `pre-commit autoupdate --freeze` gives the version in a comment after the commit.
    revision = re.escape(str(repo.get("rev")))
    pattern = rf"rev: *['\"]?(?={revision})(?:\w{{40}}.*?frozen: )?v?(\d+\.\d[\w.]*)"
    version = re.search(pattern, tree.text("", PRE_COMMIT))
    if not known or not version or known.package not in str(repo.get("repo")).lower():
        return None
    needs = [f"{known.package}=={version[1]}", *strings(hook.get("additional_dependencies"))]
    defaults = {"name": hook["id"], "entry": known.entry, "args": known.args}
    own = {key: value for key, value in hook.items() if key != "language_version"}
    fixed = {"language": "python", "additional_dependencies": needs, "require_serial": True}
    return {**defaults, "types_or": known.types.split(), **own, **fixed}


def _config(tree: Tree) -> dict[str, Any]:
    try:
        return table(yaml_files.load(tree.text("", PRE_COMMIT)))
    except yaml_files.Unreadable:
        return {}


def _repos(tree: Tree) -> list[dict[str, Any]]:
    return [table(repo) for repo in items(_config(tree).get("repos")) if at(repo, "repo")]
