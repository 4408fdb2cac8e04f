"""Runs Gemini CLI's BeforeTool hooks, which it skips under the Agent Client Protocol.

It does ask us before a command, a read or an edit, so the hooks can judge those.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

from sizeup import process
from sizeup.agents.events import decode, items, text, whole
from sizeup.agents.protocol import Call
from sizeup.environment import child_env
from sizeup.records import table

_TOOLS = ("run_shell_command", "read_file", "write_file", "replace")
_USUAL_TIMEOUT_MS = 60_000


def runs_fully(group: dict[str, Any]) -> bool:
    """Whether a group of hooks is only for tools that we are asked about."""
    return set(text(group, "matcher").strip("^$() ").split("|")) <= set(_TOOLS)


def _matches(group: dict[str, Any], tool: str) -> bool:
    """Whether a group of hooks is for `tool`. A matcher that is no pattern is a plain name."""
    matcher = text(group, "matcher").strip()
    try:
        return matcher == "*" or bool(re.search(matcher, tool))
    except re.error:
        return matcher == tool


def forbid(groups: Sequence[dict[str, Any]], use: dict[str, Any], call: Call) -> bool:
    """Whether one of the hooks blocks `use`, a tool call as the protocol describes it."""
    return any(
        _blocks(hook, {"tool_name": tool, "tool_input": given}, call)
        for tool, given in _as_tools(use).items()
        for group in groups
        if _matches(group, tool)
        for hook in items(group, "hooks")
    )


def _as_tools(use: dict[str, Any]) -> dict[str, dict[str, str]]:
    """The tools that `use` may be, with their arguments. An edit does not say which it is."""
    path = next((text(place, "path") for place in items(use, "locations")), "")
    if use.get("kind") == "execute":
        return {"run_shell_command": {"command": text(use, "title")}}
    if use.get("kind") == "read":
        return {"read_file": {"file_path": path}}
    if use.get("kind") != "edit":
        return {}
    diff = next((part for part in items(use, "content") if text(part, "type") == "diff"), None)
    old, new = text(diff, "oldText"), text(diff, "newText")
    return {
        "write_file": {"file_path": path, "content": new},
        "replace": {"file_path": path, "old_string": old, "new_string": new},
    }


def _blocks(hook: dict[str, Any], event: dict[str, Any], call: Call) -> bool:
    folders = dict.fromkeys(("GEMINI_PROJECT_DIR", "GEMINI_CWD", "CLAUDE_PROJECT_DIR"), call.cwd)
    lines: list[str] = []
    done = process.run(
        ["bash", "-c", text(hook, "command")],
        cwd=call.cwd,
        env=child_env({**call.env, **folders, **table(hook, "env"), "SIZEUP_STAGE": call.stage}),
        timeout=(whole(hook, "timeout") or _USUAL_TIMEOUT_MS) / 1000,
        stdin=json.dumps({"hook_event_name": "BeforeTool", "cwd": call.cwd, **event}),
        stop=call.stop,
        process_dir=call.process_dir,
        on_line=lines.append,
        split=True,
    )
    answer = decode("\n".join(lines).strip())
    refuses = text(answer, "decision") in ("deny", "block", "ask")
    return done.code == 2 or refuses or answer.get("continue") is False
