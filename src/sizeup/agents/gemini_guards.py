"""The guards in Gemini CLI's settings, made to hold in a workspace.

Gemini CLI loads a project's settings, and anyone's hooks, only in a folder that it trusts. A
workspace is trusted if the checkout is. What the settings forbid also becomes a policy, which
holds either way.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sizeup.agents import gemini_hooks, guards
from sizeup.agents.events import items, text
from sizeup.agents.protocol import Problem
from sizeup.environment import agent_home
from sizeup.records import table
from sizeup.workspace.disk import is_inside

Rule = dict[str, Any]

_SHELL = "run_shell_command"
_TOOL = re.compile(r"([^(]+)(?:\((.*)\))?", re.DOTALL)  # such as run_shell_command(git push)
_NARROWING = ("argsPattern", "commandPrefix", "commandRegex")


class Guards:
    def __init__(self, checkout: str, *, own_request: bool) -> None:
        self._checkout = checkout
        self._own_request = own_request
        self._user = guards.read_settings(agent_home("gemini"), "settings.json")
        self._project = guards.read_settings(checkout, ".gemini/settings.json")
        self.trusts_folder = own_request and self._user_trusts_checkout()

    def _user_trusts_checkout(self) -> bool:
        if (said := os.environ.get("GEMINI_CLI_TRUST_WORKSPACE")) in ("true", "false"):
            return said == "true"
        if table(self._user, "security", "folderTrust").get("enabled") is False:
            return True
        usual = os.path.join(agent_home("gemini"), "trustedFolders.json")
        levels = guards.read_settings(os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or usual)
        covering = [
            path
            for path, level in levels.items()
            if is_inside(self._checkout, os.path.dirname(path) if level == "TRUST_PARENT" else path)
        ]
        nearest = max(covering, key=len, default="")
        return levels.get(nearest) in ("TRUST_FOLDER", "TRUST_PARENT")

    def unkept(self) -> list[Problem]:
        present = {
            "your hooks": guards.has_hooks(self._user),
            "the project's hooks": guards.has_hooks(self._project),
            "the project's MCP servers": table(self._project, "mcpServers"),
        }
        unused = [name for name, found in present.items() if found and not self.trusts_folder]
        if not self._own_request:
            return guards.off_for_strangers("Gemini CLI", unused)
        if unused:
            return guards.untrusted_project("Gemini CLI", unused, "run `gemini` there and trust it")
        causes = []
        if not all(map(gemini_hooks.runs_fully, self.before_tool())):
            causes.append(
                "Under sizeup, Gemini CLI's BeforeTool hooks see commands, reads and edits, but "
                "not searches, the web or MCP tools."
            )
        if any(guards.has_hooks(file, "AfterTool") for file in (self._user, self._project)):
            causes.append("Under sizeup, Gemini CLI's AfterTool hooks do not run.")
        return [Problem(cause, blocks=False) for cause in causes]

    def before_tool(self) -> list[dict[str, Any]]:
        """The groups of BeforeTool hooks that Gemini CLI would run by itself."""
        files = (self._user, self._project) if self.trusts_folder else ()
        if any(table(file, "hooksConfig").get("enabled") is False for file in files):
            return []
        off = [name for file in files for name in items(file, "hooksConfig", "disabled")]
        return [
            {**table(group), "hooks": [table(hook)]}
            for file in files
            for group in items(file, "hooks", "BeforeTool")
            for hook in items(group, "hooks")
            if (text(hook, "name") or text(hook, "command")) not in off
        ]

    def policy_paths(self) -> list[str]:
        """The user's own policies, which one on the command line would otherwise replace."""
        named = [os.path.expanduser(text(path)) for path in items(self._user, "policyPaths")]
        paths = [os.path.join(agent_home("gemini"), "policies"), *named]
        return list(filter(os.path.exists, (os.path.join(self._checkout, path) for path in paths)))

    def rules(self, admitted_servers: tuple[str, ...]) -> Iterator[Rule]:
        """Of two rules the higher priority wins, so those that allow stay below the user's."""
        for settings in (self._user, self._project):
            for tool in items(settings, "tools", "exclude"):
                yield _about(tool) | {"decision": "deny", "priority": 999}
            for tool in items(settings, "tools", "confirmationRequired"):
                if "commandPrefix" in (rule := _about(tool)):
                    yield rule | {"decision": "deny", "priority": 999}
            for server in items(settings, "mcp", "excluded"):
                yield {"mcpName": server, "toolName": "*", "decision": "deny", "priority": 999}
        if not self.trusts_folder and (only := items(self._project, "tools", "core")):
            yield {"toolName": "*", "decision": "deny", "priority": 0}
            yield from (_about(tool) | {"decision": "ask_user", "priority": 1} for tool in only)
        if self.before_tool():  # so that the hooks see reads too
            yield {"toolName": "read_file", "decision": "ask_user", "priority": 0}
        yield from self._from_policies()
        wanted = {*admitted_servers, *table(self._project, "mcpServers")}
        known = {*wanted, *table(self._user, "mcpServers")} if self.trusts_folder else set()
        for server in sorted(known):
            decision, priority = ("allow", 0) if server in wanted else ("deny", 999)
            yield {"mcpName": server, "toolName": "*", "decision": decision, "priority": priority}

    def _from_policies(self) -> Iterator[Rule]:
        """The project's rules that deny, and as denials all that ask about particular uses."""
        named = [text(path) for path in items(self._project, "policyPaths")]
        projects = [Path(self._checkout, path) for path in (".gemini/policies", *named)]
        for place in (*map(Path, self.policy_paths()), *projects):
            for file in sorted(place.glob("*.toml")) if place.is_dir() else [place]:
                for rule in map(table, items(guards.read_settings(file), "rule")):
                    is_narrow = any(key in rule for key in (*_NARROWING, "mcpName"))
                    asks = is_narrow and rule.get("decision") == "ask_user"
                    if asks or (place in projects and rule.get("decision") == "deny"):
                        yield rule | {"decision": "deny", "priority": 999}


def _about(tool: object) -> Rule:
    found = _TOOL.fullmatch(text(tool))
    if not found:
        return {"toolName": text(tool)}
    name = _SHELL if found[1] == "ShellTool" else found[1]
    return {"toolName": name} | ({"commandPrefix": found[2]} if found[2] and name == _SHELL else {})
