"""Gemini CLI, through the Agent Client Protocol."""

import os
import re
from collections.abc import Iterator
from glob import escape
from pathlib import Path
from typing import Any

from sizeup.agents import gemini_hooks, prices
from sizeup.agents.acp import Turn, converse
from sizeup.agents.events import SessionFile, items, text, whole
from sizeup.agents.gemini_guards import Guards
from sizeup.agents.guards import as_toml
from sizeup.agents.launch import Driver, classify, is_lasting, scratch_file
from sizeup.agents.permissions import Bounds, bounds_of, readable_by
from sizeup.agents.prompting import is_tracked, project_guidance, wording
from sizeup.agents.protocol import Call, Failure, Problem, Reply
from sizeup.environment import agent_home, read_env_file
from sizeup.records import table

_NEVER = ["enter_plan_mode", "exit_plan_mode", "ask_user"]  # leaving plan mode allows everything
_WEB = ["google_web_search", "web_fetch"]
_ENV_FILES = (".env", ".gemini/.env")
_ROUTING = re.compile(r"GOOGLE_(?:GEMINI|VERTEX)_BASE_URL")
_RETRY = re.compile(r"\[Retry (\d{1,3})/\d+\] (.*)\. Retrying in (\d{1,6})s", re.DOTALL)


class Gemini(Driver):
    name = "gemini"
    cheap_model = "flash"
    resumes = True

    def take_turn(self, call: Call) -> Reply:
        if problem := next(self.problems(call.checkout), None):
            return Reply(failure=Failure("auth", problem.cause, problem.remedy))
        bounds = bounds_of(self.settings, call)
        guards = Guards(call.checkout or call.cwd, own_request=call.trusted)
        trusts_folder = guards.trusts_folder and call.access != "none"
        env = {"GEMINI_CLI_TRUST_WORKSPACE": "true" if trusts_folder else "false"}
        env["GEMINI_CLI_NO_RELAUNCH"] = "true"  # or it starts twice, for a larger heap
        env = {**_own_variables(call.checkout), **env}
        with (
            scratch_file("policy.toml", _policy(call, bounds, guards)) as policy,
            scratch_file("system.md", wording("no-tools")) as brief,
        ):
            argv = [*self.argv, "--acp", "--approval-mode=default", f"--policy={policy}"]
            argv += [f"--policy={path}" for path in guards.policy_paths()]
            argv += [f"--include-directories={folder}" for folder in readable_by(call)]
            if call.model:
                argv.append(f"--model={call.model}")
            if call.access == "none":
                env["GEMINI_SYSTEM_MD"] = brief
            turn = GeminiTurn(self.name, call, bounds, guards.before_tool())
            loads_its_own = trusts_folder and Path(call.cwd, "GEMINI.md").is_file()
            guidance = project_guidance(call, *([] if loads_its_own else ["GEMINI.md"]))
            return converse(turn, argv, env, guidance)

    def unkept_guards(self, checkout: str, *, own_request: bool) -> list[Problem]:
        return Guards(checkout, own_request=own_request).unkept()

    def problems(self, checkout: str | None) -> Iterator[Problem]:
        """To follow a clone's gateway could leak the user's key, and to skip it their code."""
        own = {*os.environ, *_own_variables(checkout)}
        for name in _ENV_FILES if checkout else ():
            for key in _variables(Path(checkout or "", name)):
                if _ROUTING.fullmatch(key) and key not in own:
                    yield Problem(
                        f"{name} sets {key}, which sizeup does not take from a file that git "
                        "tracks. Without it your code might go to another endpoint.",
                        "If you trust it, export that variable, or put it in ~/.gemini/.env.",
                    )


def _policy(call: Call, bounds: Bounds, guards: Guards) -> str:
    """A denied tool is not offered. A conversation keeps them, and `Turn.permits` decides."""
    denied = [*_NEVER, *([] if bounds.web else _WEB)]
    if call.access == "read" and not call.converses:
        denied += ["replace", "write_file"]
    tools = ["*"] if call.access == "none" else denied
    rules = [{"toolName": tools, "decision": "deny", "priority": 999}]
    if call.access != "none":
        rules += guards.rules(bounds.servers)
    return f"rule = {as_toml(rules)}\n"


def _own_variables(checkout: str | None) -> dict[str, str]:
    """The key and project in the user's .env files, which an untrusted folder goes without.

    Of the checkout's files, one that git tracks came with the clone and is not the user's.
    """
    paths = [Path(agent_home("gemini"), ".env")]
    for name in _ENV_FILES if checkout else ():
        if checkout and Path(checkout, name).is_file() and not is_tracked(checkout, name):
            paths.append(Path(checkout, name))
    return {k: v for path in paths for k, v in _variables(path).items() if k not in os.environ}


def _variables(path: Path) -> dict[str, str]:
    found = read_env_file(path).items()
    return {k: v for k, v in found if k.startswith(("GEMINI_", "GOOGLE_")) and "\0" not in v}


class GeminiTurn(Turn):
    """Gemini announces retries as thoughts, and keeps each request's tokens in a session file."""

    model_is_set = True

    def __init__(self, name: str, call: Call, bounds: Bounds, hooks: list[dict[str, Any]]) -> None:
        super().__init__(name, call, bounds)
        self._hooks = hooks
        self._session: SessionFile | None = None
        self._earlier: set[str] = set()  # the messages of earlier turns
        self._requests: dict[str, prices.Tokens] = {}

    def opened(self, session: str, model: str, *, resumable: bool) -> None:
        super().opened(session, model, resumable=resumable)
        name = f"session-*-{escape(session[:8])}.jsonl"
        self._session = SessionFile(f"{escape(agent_home('gemini'))}/tmp/*/chats/{name}")
        self._earlier = {text(record, "id") for record in self._session.news()}

    def is_guarded(self, use: dict[str, Any]) -> bool:
        return gemini_hooks.forbid(self._hooks, use, self.call)

    def hear(self, message: dict[str, Any]) -> None:
        super().hear(message)
        update = table(message, "params", "update")
        thought = update.get("sessionUpdate") == "agent_thought_chunk"
        if thought and (retry := _RETRY.match(text(update, "content", "text")[:5000])):
            wait = float(retry[3])
            failure = classify(self.name, retry[2], retry_after=wait)
            # Its first wait is already as long as the others' first few together.
            if failure.kind == "limit" and is_lasting(int(retry[1]) + 1, wait):
                self.stop(failure)

    def cost(self) -> float | None:
        for record in self._session.news() if self._session else ():
            used = {} if text(record, "id") in self._earlier else table(record, "tokens")
            if used and len(self._requests) < prices.MAX_REQUESTS:
                self._size = whole(used, "total")
                output = whole(used, "output") + whole(used, "thoughts")
                self._requests[text(record, "id")] = prices.Tokens(
                    text(record, "model"), whole(used, "input"), output, whole(used, "cached")
                )
        totals = (
            prices.Tokens(
                text(row, "model"),
                whole(row, "token_count", "input_tokens"),
                whole(row, "token_count", "output_tokens"),
            )
            for row in items(self._result, "_meta", "quota", "model_usage")
        )
        return prices.cost(self._requests.values() or totals)
