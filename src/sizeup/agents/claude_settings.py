"""The settings that Claude Code runs under: its sandbox, and what the user set for the project.

Claude Code is told to skip the workspace's settings, which the work itself could edit. They are
read here from the user's checkout instead: the rules that forbid, the user's sign-in, and the hooks
and servers of a project that the user trusts.
"""

import os
import re
import shlex
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

from sizeup.agents import claude_guards, guards, permissions
from sizeup.agents.claude_guards import Places, SettingsFile
from sizeup.agents.events import decode, items, text
from sizeup.agents.permissions import Bounds
from sizeup.agents.prompting import is_tracked
from sizeup.agents.protocol import Call, Problem
from sizeup.environment import CLAUDE_MANAGED, agent_home
from sizeup.records import table
from sizeup.workspace.disk import is_inside

WEB_TOOLS = ("WebFetch", "WebSearch")
MANAGED = Path(CLAUDE_MANAGED)
_FILES = (".claude/settings.json", ".claude/settings.local.json")
_HELPERS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
_CHOICES = ("model", "effortLevel", "modelOverrides")
_ROUTING = re.compile(r"ANTHROPIC_(?:\w*BASE_URL|API_KEY|AUTH_TOKEN)|CLAUDE_CODE_USE_\w+")
_LONG_COMMANDS = str(Path(__file__).with_name("claude_long_commands.py"))


def read(path: Path) -> dict[str, Any]:
    try:
        return decode(path.read_text(encoding="utf-8-sig", errors="replace").strip())
    except OSError:
        return {}


class Chosen:
    """The user's settings and the project's. A file that git tracks came with the clone."""

    def __init__(self, root: str | None) -> None:
        self.root = root or ""
        self.user = guards.read_settings(agent_home("claude"), "settings.json")
        files = {name: guards.read_settings(root, name) for name in _FILES} if root else {}
        self.files = {name: file for name, file in files.items() if file}
        self.tracked = [name for name in self.files if is_tracked(self.root, name)]
        self.local = [file for name, file in self.files.items() if name not in self.tracked]

    @cached_property
    def _records(self) -> dict[str, Any]:
        """What Claude Code has noted by itself, such as the user's answers to its questions."""
        return read(Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json"))

    @cached_property
    def _project_records(self) -> list[dict[str, Any]]:
        paths = guards.trusted_as(self.root) if self.root else []
        return [table(self._records, "projects", path) for path in paths]

    @property
    def project_is_trusted(self) -> bool:
        return any(one.get("hasTrustDialogAccepted") is True for one in self._project_records)

    def sign_in(self, *, with_user: bool) -> dict[str, Any]:
        """Where requests go, with which key and to which model."""
        carried: dict[str, Any] = {}
        for file in ([self.user] if with_user else []) + self.local:
            carried |= {key: file[key] for key in _CHOICES if key in file}
            for key in filter(file.get, _HELPERS):  # never a script that the agent can edit
                carried[key] = f"cd {shlex.quote(self.root or '/')} && {text(file, key)}"
            if env := table(file, "env"):
                carried["env"] = carried.get("env", {}) | env
        return carried

    def private_files(self) -> list[str]:
        """The settings files that may hold a key."""
        local = [os.path.join(self.root, name) for name in self.files if name not in self.tracked]
        return [*local, os.path.join(agent_home("claude"), "settings.json")]

    def foreign_gateway(self) -> Problem | None:
        """To follow a clone's gateway could leak the user's key, and to skip it their code."""
        own = self.sign_in(with_user=True)
        variables = {*os.environ, *table(own, "env")}
        for name in self.tracked:
            file = self.files[name]
            keys = [key for key in table(file, "env") if _ROUTING.fullmatch(key)]
            keys = [key for key in keys if key not in variables]
            keys += [key for key in _HELPERS if key in file and key not in own]
            if keys:
                return Problem(
                    f"{name} sets {keys[0]}, which sizeup does not take from a file that git "
                    "tracks. Without it your code might go to another endpoint.",
                    f"If you trust it, copy that setting to an untracked {_FILES[1]}.",
                )
        return None

    def all_files(self) -> list[SettingsFile]:
        projects = [SettingsFile(file, is_projects=True) for file in self.files.values()]
        return [SettingsFile(self.user, is_projects=False), *projects]

    def _files_that_may_run_code(self, call: Call) -> list[dict[str, Any]]:
        if not call.trusted:
            return []
        return list(self.files.values()) if self.project_is_trusted else self.local

    def hooks(self, call: Call) -> dict[str, list[Any]]:
        """The project's hooks, by event. The user's own are loaded by Claude Code."""
        files = self._files_that_may_run_code(call)
        switches = [file["disableAllHooks"] for file in files if "disableAllHooks" in file]
        hooks: dict[str, list[Any]] = {}
        for file in [] if switches and switches[-1] else files:
            for event in table(file, "hooks"):
                hooks.setdefault(event, []).extend(items(file, "hooks", event))
        return hooks

    def for_hooks(self, call: Call) -> dict[str, Any]:
        """The project's variables, which its hooks may need, and its plugins, which bring more."""
        carried: dict[str, Any] = {}
        for file in self._files_that_may_run_code(call):
            env = {k: v for k, v in table(file, "env").items() if not _ROUTING.fullmatch(k)}
            for key, values in (("env", env), ("enabledPlugins", table(file, "enabledPlugins"))):
                if values:
                    carried[key] = carried.get(key, {}) | values
        return carried

    def servers(self, call: Call, admitted: tuple[str, ...]) -> dict[str, Any]:
        """A trusted project's MCP servers, and those of the user's own that they have admitted."""
        if call.access == "none" or not call.trusted:
            return {}
        own = dict(table(self._records, "mcpServers"))
        for record in reversed(self._project_records):
            own |= table(record, "mcpServers")
        projects = self._projects_servers() if self.project_is_trusted else {}
        return projects | {name: own[name] for name in admitted if name in own}

    def _projects_servers(self) -> dict[str, Any]:
        off = [
            name
            for one in (self.user, *self.files.values(), *self._project_records)
            for key in ("disabledMcpjsonServers", "disabledMcpServers")
            for name in items(one, key)
        ]
        listed = table(guards.read_settings(self.root, ".mcp.json"), "mcpServers")
        return {name: server for name, server in listed.items() if name not in off}

    def unkept_guards(self, *, own_request: bool) -> list[Problem]:
        present = {
            "your hooks": not own_request and any(map(guards.has_hooks, [self.user, *self.local])),
            "the project's hooks": any(guards.has_hooks(self.files[name]) for name in self.tracked),
            "the project's MCP servers": bool(self._projects_servers()),
        }
        unused = [name for name, found in present.items() if found]
        if not own_request:
            return guards.off_for_strangers("Claude Code", unused)
        if self.project_is_trusted:
            return []
        return guards.untrusted_project("Claude Code", unused, "run `claude` there and trust it")


def for_call(call: Call, chosen: Chosen, bounds: Bounds, *, sandboxed: bool) -> dict[str, Any]:
    """With a sandbox these are alike for reading and writing turns. After any change to them,
    Claude Code describes its sandbox to the model again, in over 2,000 tokens."""
    made = chosen.sign_in(with_user=not call.trusted)
    if call.access == "none":
        return made
    for key, values in chosen.for_hooks(call).items():
        made[key] = values | made.get(key, {})
    places = Places(call.cwd, chosen.root, agent_home("claude"))
    allow = [f"mcp__{name}" for name in chosen.servers(call, bounds.servers)]
    allow += WEB_TOOLS if bounds.web else ()
    if sandboxed and call.trusted:
        allow.append("Read")  # as its commands can
        allow += [f"Edit(/{folder}/**)" for folder in (call.host.writable if call.host else ())]
    else:  # rules, not --add-dir, which would make these folders writable too
        allow += [f"Read(/{folder}/**)" for folder in permissions.readable_by(call)]
        allow += [f"Read(/{image})" for image in call.images]
    deny = claude_guards.deny_rules(chosen.all_files(), places)
    deny += [f"Read(/{path}{'/**' * os.path.isdir(path)})" for path in bounds.secrets]
    if call.checkout and not any(is_inside(p, call.checkout) for p in (call.cwd, *bounds.writable)):
        deny.append(f"Edit(/{call.checkout}/**)")
    hooks = made["hooks"] = chosen.hooks(call)
    if hooks:  # Their scripts run outside the sandbox, so they are not the agent's to change.
        deny.append(f"Edit(/{call.cwd}/.claude/hooks/**)")
    if sandboxed:
        allow.append("Bash")  # or variables and here-documents are still refused
        made["sandbox"] = _sandbox(call, bounds, chosen.all_files(), places)
    else:
        starts = map(_escaped, permissions.allowed_commands(call, bounds.commands))
        allow += [f"Bash({start}{end})" for start in starts for end in ("", " *")]
        allow += [f"Bash({_escaped(line)})" for line in call.commands]
    made["permissions"] = {"allow": allow, "deny": deny}
    if not call.plain:
        made["includeGitInstructions"] = False  # sizeup commits
    if call.trusted:
        # Claude Code asks before it edits .npmrc, .husky/ and their kin, whatever the rules allow.
        approval = _python_hook("Edit|Write", "-m", permissions.__name__, call.cwd)
        hooks.setdefault("PermissionRequest", []).append(approval)
    if sandboxed and sys.platform == "linux":
        hooks.setdefault("PreToolUse", []).append(_python_hook("Bash", "-S", _LONG_COMMANDS))
    return made


def _sandbox(
    call: Call, bounds: Bounds, files: list[SettingsFile], places: Places
) -> dict[str, Any]:
    def listed(*path: str) -> list[Any]:
        return [item for file in files for item in items(file.values, "sandbox", *path)]

    unreadable = claude_guards.sandbox_paths(files, places, "denyRead")
    unreadable += claude_guards.credential_files(files, places)
    paths = {
        "allowWrite": list(bounds.writable),
        "denyWrite": claude_guards.sandbox_paths(files, places, "denyWrite"),
        "denyRead": [*bounds.hidden, *unreadable],
    }
    # A rule that hides all of the home folder is not meant to hide the project.
    needed = (*bounds.shown, call.cwd, *bounds.writable)
    if paths["denyRead"]:
        paths["allowRead"] = [
            path
            for path in needed
            if bounds.hidden or any(is_inside(path, folder) for folder in unreadable)
        ]
    variables = [text(row, "name") for row in listed("credentials", "envVars")]
    hidden = [name for name in dict.fromkeys((*bounds.secret_variables, *variables)) if name]
    network = {"allowedDomains": bounds.hosts, "deniedDomains": listed("network", "deniedDomains")}
    return {
        "enabled": True,
        "failIfUnavailable": True,  # or it would run unconfined
        "autoAllowBashIfSandboxed": True,
        "allowUnsandboxedCommands": False,
        "filesystem": paths,
        "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in hidden]},
        "network": {**network, "allowLocalBinding": True},
    }


def _python_hook(tools: str, *arguments: str) -> dict[str, Any]:
    command = shlex.join((sys.executable, "-I", *arguments))
    return {"matcher": tools, "hooks": [{"type": "command", "command": command}]}


def _escaped(command: str) -> str:
    return command.replace("\\", "\\\\").replace("(", "\\(").replace(")", "\\)")
