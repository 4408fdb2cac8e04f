"""What the drivers share in keeping the guards that a user or a project has set for an agent.

Whatever only forbids is always carried into a run. Hooks and MCP servers run programs, so they
need the user's trust in the project. Each driver names what it cannot keep.
"""

import json
import os
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sizeup import front_matter, jsonc
from sizeup.agents.events import items, text
from sizeup.agents.protocol import Problem
from sizeup.errors import UsageError
from sizeup.records import table
from sizeup.workspace.git import discover_if_any

MAX_BYTES = 64 * 2**20  # ~/.claude.json holds a history too
_OWN_HOOK = re.compile(r"sizeup\b.* hook\b")


def read_settings(*parts: str | Path) -> dict[str, Any]:
    """The table in a file of TOML or of JSON with comments, or a Markdown file's front matter.

    It is empty if there is no such file. A file that cannot be read may hold guards, so that is
    an error.
    """
    path = Path(*parts)
    if not os.path.isfile(path):
        return {}
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES >> 20} MB")
        content = path.read_text(encoding="utf-8-sig", errors="replace").strip()
        if path.suffix == ".toml":
            return tomllib.loads(content)
        if path.suffix == ".md":
            return front_matter.fields_of(front_matter.split(content)[0])
        found = jsonc.loads(content, trailing_commas=True) if content else {}
        if not isinstance(found, dict):
            raise ValueError("it is not a JSON object")
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} cannot be read, so its rules could not be kept: {error}.",
            "Correct that file, or move it away.",
        ) from error
    return found


def trusted_as(checkout: str) -> list[str]:
    """The paths under which an agent may have recorded trust: a worktree's, then its main one's."""
    repo = discover_if_any(checkout)
    main = [os.path.dirname(repo.common_dir)] if repo and repo.common_dir.endswith("/.git") else []
    return list(dict.fromkeys([checkout, os.path.realpath(checkout), *main]))


def has_hooks(settings: dict[str, Any], *events: str) -> bool:
    """Whether there are hooks, for `events` or for any, other than those of `sizeup install`."""
    return any(
        not _OWN_HOOK.search(text(hook, "command"))
        for event in events or table(settings, "hooks")
        for group in items(settings, "hooks", event)
        for hook in items(group, "hooks")
    )


def untrusted_project(agent: str, unused: Iterable[str], how: str) -> list[Problem]:
    """Says that hooks or servers stay off, if there are any. `how` the user grants trust."""
    names = " and ".join(unused)
    cause = f"You have not trusted this project in {agent}, so {names} will not run."
    return [Problem(cause, f"To use them, {how}.", blocks=False)] if names else []


def off_for_strangers(agent: str, unused: Iterable[str]) -> list[Problem]:
    names = " and ".join(unused)
    cause = (
        f"On a stranger's request {agent} does not run {names}, which could start the "
        "stranger's code outside the sandbox. Deny rules still hold."
    )
    return [Problem(cause, blocks=False)] if names else []


def as_toml(value: object) -> str:
    """Tables are written inline, since a dotted path would break at the dots in a key."""
    if isinstance(value, dict):
        return f"{{{','.join(f'{as_toml(key)}={as_toml(item)}' for key, item in value.items())}}}"
    if isinstance(value, list):
        return f"[{','.join(map(as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)
