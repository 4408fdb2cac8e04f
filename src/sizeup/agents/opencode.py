"""OpenCode, through the Agent Client Protocol."""

import json
import os
import re
import time
from functools import cache
from pathlib import Path
from typing import Any

from sizeup.agents import guards, opencode_guards, prices
from sizeup.agents.acp import Turn, converse
from sizeup.agents.events import amount, decode, text, whole
from sizeup.agents.launch import Driver, ask_program, classify, is_lasting
from sizeup.agents.permissions import Bounds, bounds_of, readable_by
from sizeup.agents.prompting import project_guidance, wording
from sizeup.agents.protocol import Call, Failure, Problem, Reply
from sizeup.errors import UsageError
from sizeup.records import table

_CONSENT = "opencode:project-plugins"
_PLUGIN = Path(__file__).with_name("opencode_events.mjs")
_NAMES_PLUGIN = re.compile(rb'"plugins?"(?!\s*:\s*\[\s*\])|\\u00[67]')  # or hides it in escapes


class OpenCode(Driver):
    name = "opencode"
    resumes = True

    def take_turn(self, call: Call) -> Reply:
        _require_version_1(self.argv)
        if _CONSENT not in self.settings.allow and (plugin := _project_plugin(Path(call.cwd))):
            cause = (
                f"opencode would run this project's plugins ({plugin}), and cannot be told not to."
            )
            remedy = f'If you trust them, add "{_CONSENT}" to allow in your config.toml.'
            return Reply(failure=Failure("error", cause, remedy))
        bounds = bounds_of(self.settings, call)
        env = {
            "OPENCODE_CONFIG_CONTENT": json.dumps(self._config(call, bounds)),
            "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
            "OPENCODE_SERVER_PASSWORD": os.urandom(16).hex(),  # it listens on a local port too
        }
        turn = OpenCodeTurn(self.name, call, bounds)
        return converse(turn, [*self.argv, "acp"], env, project_guidance(call, "CLAUDE.md"))

    def problems(self, checkout: str | None) -> list[Problem]:
        _require_version_1(self.argv)
        return []

    def unkept_guards(self, checkout: str, *, own_request: bool) -> list[Problem]:
        _require_version_1(self.argv)
        unused = ["the project's MCP servers"] if _projects_servers(checkout) else []
        if not own_request:
            return guards.off_for_strangers("OpenCode", unused)
        how = f'add "{_CONSENT}" to allow in your config.toml'
        trusted = _CONSENT in self.settings.allow
        return [] if trusted else guards.untrusted_project("OpenCode", unused, how)

    def _config(self, call: Call, bounds: Bounds) -> dict[str, Any]:
        """The user's inline configuration, if any, plus an agent of our own."""
        own = decode(os.environ.get("OPENCODE_CONFIG_CONTENT", "").strip())
        agent: dict[str, Any] = {"mode": "primary", "permission": {"*": "deny"}}
        servers = {}
        if call.access == "none":
            agent["prompt"] = wording("no-tools")
        else:
            checkout = call.checkout or call.cwd
            if call.trusted and _CONSENT in self.settings.allow:
                servers = _projects_servers(checkout)
            ours = _permissions(call, bounds, [*bounds.servers, *servers])
            users = opencode_guards.users_config(self.argv)
            agent["permission"] |= opencode_guards.permissions(ours, users, checkout, call.cwd)
        return {
            **own,
            "agent": {**table(own, "agent"), "sizeup": agent, "title": {"disable": True}},
            "default_agent": "sizeup",
            "experimental": {**table(own, "experimental"), "continue_loop_on_deny": True},
            "mcp": servers | table(own, "mcp"),
            "plugin": [*own.get("plugin", ()), _PLUGIN.as_uri()],
            "share": "disabled",
            "snapshot": False,
        }


@cache
def _require_version_1(argv: tuple[str, ...]) -> None:
    """OpenCode 2 has the same command. It ends a turn at a refusal, and hides the running cost."""
    version = re.search(r"(\d+)\.\d+\.\d+", ask_program(*argv, "--version").output)
    if version and int(version[1]) > 1:
        raise UsageError(
            f"OpenCode {version[1]} is not supported, and {argv[0]} is version {version[0]}. "
            "sizeup could not hold it to your rules or to a cost limit.",
            "Install OpenCode 1 with `npm install -g opencode-ai@1`, or choose another --agent.",
        )


def _projects_servers(checkout: str) -> dict[str, Any]:
    return {
        name: server
        for config in opencode_guards.project_configs(checkout)
        for name, server in table(config, "mcp").items()
        if table(server).get("enabled") is not False
    }


def _project_plugin(root: Path) -> Path | None:
    """A file that is or names a plugin. OpenCode loads those even with project settings off."""
    for path in root.glob(".opencode/plugin*/*.[jt]s"):
        return path.relative_to(root)
    for path in (*root.glob("opencode.json*"), *root.glob(".opencode/opencode.json*")):
        if path.is_file() and (
            path.stat().st_size > 1e6 or _NAMES_PLUGIN.search(path.read_bytes())
        ):
            return path.relative_to(root)
    return None


def _permissions(call: Call, bounds: Bounds, servers: list[str]) -> dict[str, dict[str, str]]:
    """The last rule that matches wins. What is set to "ask" comes to `Turn.permits`."""
    allowed = ["glob", "grep", "list", "todowrite", *(f"{server}_*" for server in servers)]
    allowed += ["webfetch", "websearch"] if bounds.web else []
    outside = {f"{folder}/*": "allow" for folder in readable_by(call)}
    return {
        **{tool: {"*": "allow"} for tool in allowed},
        "read": {"*": "allow", "*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"},
        "external_directory": {"*": "deny", **outside},
        "bash": {"*": "ask"},
        # "deny" hides the tool, and a conversation must keep the same tools throughout.
        "edit": {"*": "ask" if call.access == "write" or call.converses else "deny"},
    }


class OpenCodeTurn(Turn):
    """Also hears the events that our plugin passes on."""

    def __init__(self, name: str, call: Call, bounds: Bounds) -> None:
        super().__init__(name, call, bounds)
        self._spent = 0.0
        self._requests: list[prices.Tokens] = []

    def hear(self, message: dict[str, Any]) -> None:
        super().hear(message)
        event = table(message, "params") if message.get("method") == "_sizeup/event" else {}
        if step := table(event, "part"):
            self._count(step)
            self.mind_budget()
        elif status := whole(event, "error", "data", "statusCode"):
            self.fail(classify(self.name, text(event, "error", "data", "message"), status))
        elif retry := table(event, "status"):
            # It does not say why it retries. Whether limit or outage, waiting is the remedy.
            wait = max(0, whole(retry, "next") / 1000 - time.time())
            if is_lasting(whole(retry, "attempt"), wait):
                self.stop(classify(self.name, text(retry, "message"), 429, wait))

    def cost(self) -> float | None:
        return self._spent or self._reported_cost or prices.cost(self._requests)

    def _count(self, step: dict[str, Any]) -> None:
        self._spent += amount(step, "cost") or 0
        used = table(step, "tokens")
        read, written = whole(used, "cache", "read"), whole(used, "cache", "write")
        given = whole(used, "input") + read + written
        output = whole(used, "output") + whole(used, "reasoning")
        if len(self._requests) < prices.MAX_REQUESTS:
            self._requests.append(prices.Tokens(self._model, given, output, read, written))
