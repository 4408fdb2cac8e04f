"""`sizeup check` for an agent that calls it over MCP.

The server is outside the agent's own sandbox, and the agent has written the code that the checks
run. So they run only in sizeup's sandbox, and git starts nothing that the agent could have named.
"""

import os
import re
import threading
from typing import Any

import msgspec

from sizeup import config
from sizeup.errors import SizeupError, UsageError
from sizeup.pipeline import checkout_check
from sizeup.pipeline.controls import Controls
from sizeup.text import some, tail
from sizeup.workspace.git import Repo, discover_if_any, git
from sizeup.workspace.machine import sandbox_tool

OUTPUT_CHARACTERS = 6000  # of each failing check, so that several fit in the agent's context

_FROM_THE_SHELL = "Run `sizeup check` in your shell instead."
# What `git init`, `git clone` and everyday use write. None of it makes git start a program here.
_PLAIN_SETTING = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode"
    r"|symlinks|autocrlf|hookspath)|(user|branch|pull|push)\..*|remote\..*\.(url|pushurl|fetch)"
)
_one_at_a_time = threading.Lock()  # Calls share a folder of logs.


def verdict(repo: Repo, start: str, base: str | None, controls: Controls) -> dict[str, Any]:
    """The report of `sizeup check --json`, with the end of each failure's output and no other."""
    _require_known_repository(repo, start)
    try:
        sandbox_tool.find()
    except SizeupError as error:
        cause = f"This tool runs checks only in a sandbox. {error.cause}"
        raise UsageError(cause, f"{_FROM_THE_SHELL} {error.remedy}") from error
    with _one_at_a_time:
        report = checkout_check.check(repo, config.load(repo.root, confine=True), base, controls)
    checks = tuple(
        msgspec.structs.replace(
            one, output=tail(one.output, OUTPUT_CHARACTERS) if one.verdict == "failed" else ""
        )
        for one in report.checks
    )
    return dict(msgspec.to_builtins(msgspec.structs.replace(report, checks=checks)))


def _require_known_repository(repo: Repo, start: str) -> None:
    """An agent can make a repository of its own, with settings that name any program."""
    own = discover_if_any(start)
    if own and own.git_dir == repo.git_dir:
        return
    if own and repo.git_dir.startswith(f"{own.common_dir}/worktrees/"):
        return
    listed = git(repo.root, "config", "--list", "--name-only", "--show-scope").splitlines()
    rows = (row.partition("\t") for row in listed)
    unusual = [
        name
        for scope, _, name in rows
        if scope in ("local", "worktree") and not _PLAIN_SETTING.fullmatch(name)
    ]
    if os.path.exists(f"{repo.root}/.gitmodules"):  # Each has settings of its own.
        unusual.append("submodules")
    if unusual:
        raise UsageError(
            f"The server was not started in {repo.root}, which has git settings of its own that "
            f"may start programs: {some(unusual, 3)}.",
            _FROM_THE_SHELL,
        )
