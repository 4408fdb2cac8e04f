"""The permission rules in OpenCode's settings, joined with sizeup's own.

OpenCode lets the last rule that matches win, and an agent's rules come after all others. So those
of sizeup's agent must repeat what the user and the project forbid.
"""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, NamedTuple

from sizeup.agents import guards
from sizeup.agents.events import text
from sizeup.agents.launch import ask_program
from sizeup.errors import UsageError
from sizeup.records import table
from sizeup.text import one_line

_PROJECT_FILES = (
    "opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc",
)  # fmt: skip
_AGENT_FOLDERS = ("agent", "agents", "mode", "modes")  # in .opencode
_NO_PATTERNS = ("todowrite", "webfetch", "websearch")
_EDITING_TOOLS = ("write", "patch", "multiedit", "apply_patch")  # which "edit" governs


class Rule(NamedTuple):
    tool: str  # may hold wildcards
    pattern: str
    denies: bool


@cache
def users_config(argv: tuple[str, ...]) -> dict[str, Any]:
    """The user's and their organisation's settings, as OpenCode joins them."""
    lines: list[str] = []
    # This command ends while it holds a lock, which would stall the next call for a minute.
    with tempfile.TemporaryDirectory(prefix="sizeup-", ignore_cleanup_errors=True) as state:
        command = ("env", f"XDG_STATE_HOME={state}", *argv, "debug", "config", "--pure")
        done = ask_program(*command, on_line=lines.append)
    try:
        return table(json.loads("\n".join(lines)))
    except ValueError:
        raise UsageError(
            f"opencode does not show its settings, so your rules could not be kept: "
            f"{one_line(done.output, 300)}",
            "See what is wrong with `opencode debug config`.",
        ) from None


def project_configs(checkout: str) -> list[dict[str, Any]]:
    return [guards.read_settings(checkout, name) for name in _PROJECT_FILES]


def permissions(
    ours: Mapping[str, Mapping[str, str]], users: Mapping[str, Any], checkout: str, workspace: str
) -> dict[str, object]:
    """The rules for sizeup's agent: `ours`, less what the user or the project forbids."""
    configs = project_configs(checkout)
    defaults = (text(config, "default_agent") for config in (*reversed(configs), users))
    agent = next(filter(None, defaults), "build")  # the one that the user would be talking to
    users_agents = dict.fromkeys([text(users, "default_agent") or "build", agent])
    by_user = [users, *(table(users, "agent", name) for name in users_agents)]
    by_project = [*configs, *(table(config, "agent", agent) for config in configs)]
    for folder in _AGENT_FOLDERS:
        by_project.append(guards.read_settings(checkout, ".opencode", folder, f"{agent}.md"))
    joined = _joined(
        ours,
        _also_for_workspace(list(_rules_in(by_user)), checkout, workspace),
        _also_for_workspace(list(_rules_in(by_project)), checkout, workspace),
    )
    return {tool: rules["*"] if tool in _NO_PATTERNS else rules for tool, rules in joined.items()}


def _rules_in(parts: Iterable[Mapping[str, Any]]) -> Iterator[Rule]:
    """The rules in these settings and definitions of agents, in order.

    A rule that asks about particular uses denies them, since nobody is there to ask. One that asks
    about a whole tool leaves it to sizeup's own bounds.
    """
    for part in map(table, parts):
        for tool, enabled in table(part, "tools").items():
            is_off = str(enabled).lower() == "false"  # Front matter gives it as text.
            yield Rule("edit" if tool in _EDITING_TOOLS else tool, "*", is_off)
        given = part.get("permission")
        for tool, said in ({"*": given} if isinstance(given, str) else table(given)).items():
            for pattern, action in ({"*": said} if isinstance(said, str) else table(said)).items():
                yield Rule(tool, pattern, action == "deny" or (action == "ask" and pattern != "*"))


def _joined(
    ours: Mapping[str, Mapping[str, str]], users: list[Rule], projects: list[Rule]
) -> dict[str, dict[str, str]]:
    """For each tool in `ours`, rules that permit only what all three permit."""
    made = {}
    for tool, own in ours.items():
        by_user, by_project = (
            [rule for rule in rules if fnmatchcase(tool, rule.tool)] for rules in (users, projects)
        )
        # A project may make exceptions to its own denials, but not to the user's.
        excepted = any(not rule.denies for rule in by_project) and any(r.denies for r in by_project)
        by_project = [rule for rule in by_project if rule.denies or excepted]
        again = _after_last_general_allow(by_user) if excepted else []
        steps = list(own.items())
        for rule in (*by_user, *by_project, *(rule for rule in again if rule.denies)):
            if rule.denies:
                steps.append((rule.pattern, "deny"))
            elif rule.pattern == "*":
                steps = list(own.items())
            elif len(steps) > len(own):  # an exception to a denial
                steps.append((rule.pattern, own["*"]))
        made[tool] = _in_order(steps)
    # Rules for single tools of an MCP server, which `ours` names only as a whole.
    for rule in (*users, *projects):
        if rule.denies and rule.tool not in ours and any(fnmatchcase(rule.tool, t) for t in ours):
            made[rule.tool] = made.get(rule.tool, {}) | {rule.pattern: "deny"}
    return made


def _after_last_general_allow(rules: list[Rule]) -> list[Rule]:
    general = [n for n, rule in enumerate(rules) if rule.pattern == "*" and not rule.denies]
    return rules[general[-1] + 1 :] if general else rules


def _in_order(steps: list[tuple[str, str]]) -> dict[str, str]:
    """A pattern that comes again moves to the end."""
    rules: dict[str, str] = {}
    for pattern, action in steps:
        rules.pop(pattern, None)
        rules[pattern] = action
    return rules


def _also_for_workspace(rules: list[Rule], checkout: str, workspace: str) -> list[Rule]:
    """Repeats for the workspace each rule that names a path in the checkout."""
    found = []
    for rule in rules:
        found.append(rule)
        if (path := os.path.expanduser(rule.pattern)).startswith(f"{checkout}/"):
            relative = path.removeprefix(f"{checkout}/")
            found += [rule._replace(pattern=one) for one in (relative, f"{workspace}/{relative}")]
    return found
