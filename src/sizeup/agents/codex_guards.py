"""The guards in Codex's settings, made to hold in a workspace.

Codex reads a project's rules and hooks only from a .codex folder that it trusts, and the
workspace's own could be edited by the work. So what counts is copied from the checkout to the
folder above the workspace, which Codex is told is the project's top.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sizeup import atomic
from sizeup.agents import guards
from sizeup.agents.events import items, text
from sizeup.agents.protocol import Call, Problem
from sizeup.environment import agent_home, data_dir
from sizeup.records import table
from sizeup.workspace.disk import is_inside

_TOP_MARKER = ".codex/sizeup-top"
_CARRIED = ("hooks", "mcp_servers")  # of a trusted project's config.toml


class Guards:
    def __init__(self, checkout: str, user: dict[str, Any], *, own_request: bool) -> None:
        self._checkout = checkout
        self._folder = Path(checkout, ".codex")
        self._user = user
        is_users = self._folder == Path(agent_home("codex"))  # where the home is a repository
        self._project = {} if is_users else guards.read_settings(self._folder, "config.toml")
        self._hooks = {} if is_users else guards.read_settings(self._folder, "hooks.json")
        self._rules = [] if is_users else sorted(self._folder.glob("rules/*.rules"))
        self._own_request = own_request
        levels = (
            text(user, "projects", path, "trust_level") for path in guards.trusted_as(checkout)
        )
        self.runs_projects_code = own_request and next(filter(None, levels), "") == "trusted"

    def unkept(self) -> list[Problem]:
        has_hooks = guards.has_hooks(self._hooks) or guards.has_hooks(self._project)
        projects = ["the project's hooks"] if has_hooks else []
        if table(self._project, "mcp_servers"):
            projects.append("the project's MCP servers")
        if not self._own_request:
            files = (self._user, guards.read_settings(agent_home("codex"), "hooks.json"))
            users = ["your hooks"] if any(map(guards.has_hooks, files)) else []
            return guards.off_for_strangers("Codex", users + projects)
        if not self.runs_projects_code:
            return guards.untrusted_project("Codex", projects, "run `codex` there and trust it")
        if has_hooks and not self._hook_approvals(self._folder):
            cause = "You have not approved this project's hooks in Codex, so they will not run."
            return [Problem(cause, "To use them, run `codex` there and type /hooks.", blocks=False)]
        return []

    @property
    def servers(self) -> dict[str, Any]:
        return table(self._project, "mcp_servers") if self.runs_projects_code else {}

    @property
    def has_untrusted_rules(self) -> bool:
        """An allow rule would lift the sandbox, unless some path in it is denied."""
        return not self._own_request or (bool(self._rules) and not self.runs_projects_code)

    def hidden_variables(self) -> list[str]:
        lists = (
            items(config, "shell_environment_policy", "exclude")
            for config in (self._user, self._project)
        )
        return [text(name) for names in lists for name in names]

    def denied_hosts(self) -> list[str]:
        rows = (table(profile, "network", "domains") for profile in self._profiles())
        return [host for row in rows for host, decision in row.items() if decision == "deny"]

    def denied_paths(self, workspace: str) -> list[str]:
        """What the permission profiles in use deny, in the checkout and in the workspace."""
        denied = []
        for profile in self._profiles():
            for start, access in table(profile, "filesystem").items():
                below = access if isinstance(access, dict) else {".": access}
                is_project = start in (":workspace_roots", ":project_roots")
                starts = [workspace, self._checkout] if is_project else [os.path.expanduser(start)]
                denied += [
                    os.path.normpath(os.path.join(folder, path))
                    for path, given in below.items()
                    for folder in starts
                    if given in ("deny", "none") and os.path.isabs(folder)
                ]
        top = f"{self._checkout}/"
        twins = [f"{workspace}/{path.removeprefix(top)}" for path in denied if path.startswith(top)]
        return list(dict.fromkeys([*denied, *twins]))

    def _profiles(self) -> Iterator[dict[str, Any]]:
        """The user's and the project's chosen profiles, and those that they extend."""
        configs = (self._user, self._project)
        waiting, seen = [text(config, "default_permissions") for config in configs], {""}
        while waiting:
            if (name := waiting.pop()) not in seen:
                seen.add(name)
                found = [table(config, "permissions", name) for config in configs]
                waiting += [text(profile, "extends") for profile in found]
                yield from found

    def load_into(self, call: Call) -> dict[str, object]:
        """Puts the project's guards where Codex finds them. Gives the settings that tell it so."""
        folders = {call.cwd, os.path.realpath(call.cwd)}
        if call.cwd == self._checkout and self.runs_projects_code:
            return {}  # It finds them there by itself.
        projects = {folder: {"trust_level": "untrusted"} for folder in sorted(folders)}
        top = os.path.dirname(os.path.realpath(call.cwd))
        if not is_inside(top, data_dir()):
            return {"projects": projects}
        files = {f"rules/{rules.name}": rules.read_bytes() for rules in self._rules}
        if self.runs_projects_code and self._hooks:
            files["hooks.json"] = json.dumps(self._hooks).encode()
        carried = [key for key in _CARRIED if key in self._project and self.runs_projects_code]
        if carried:
            lines = (f"{key} = {guards.as_toml(self._project[key])}\n" for key in carried)
            files["config.toml"] = "".join(lines).encode()
        copy = Path(top, ".codex")
        for old in copy.rglob("*.*"):
            if str(old.relative_to(copy)) not in files:
                old.unlink(missing_ok=True)
        if not files:
            return {"projects": projects}
        (copy / "rules").mkdir(parents=True, exist_ok=True)
        Path(top, _TOP_MARKER).touch()
        for name, content in files.items():
            atomic.write(copy / name, content)
        return {
            "projects": projects | {top: {"trust_level": "trusted"}},
            "project_root_markers": [_TOP_MARKER],
            "hooks.state": self._hook_approvals(copy),
        }

    def _hook_approvals(self, folder: Path) -> dict[str, Any]:
        """The user's approvals of the project's hooks, as if the files were in `folder`.

        Each holds a hash of its hook, so Codex still skips one that has changed since.
        """
        return {
            f"{folder}/{key.removeprefix(start)}": approval
            for start in (f"{path}/.codex/" for path in guards.trusted_as(self._checkout))
            for key, approval in table(self._user, "hooks", "state").items()
            if key.startswith(start)
        }
