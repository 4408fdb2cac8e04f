"""Any agent that speaks the Agent Client Protocol.

The protocol library runs in a thread of its own. The program runs under `process.run` like any
other, and so within the same bounds.
"""

import asyncio
import base64
import io
import json
import logging
import mimetypes
import os
import queue
import shlex
import shutil
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from sizeup import process
from sizeup.agents import prices
from sizeup.agents.answers import MAX_CHARS
from sizeup.agents.events import ToolUses, amount, decode, items, text, whole
from sizeup.agents.launch import (
    Driver,
    announce,
    carried_on,
    classify,
    crashed,
    cut_short,
    launch,
    lost_if_continuing,
    over_budget,
)
from sizeup.agents.permissions import Bounds, bounds_of, may_run, may_touch
from sizeup.agents.prompting import compose
from sizeup.agents.protocol import Call, Failure, Reply
from sizeup.config import Settings
from sizeup.errors import UsageError
from sizeup.records import table

_AUTH_REQUIRED = -32000
_WRITING = ("edit", "delete", "move")
_STOP_REASONS = {
    "max_tokens": "ran out of output tokens",
    "max_turn_requests": "reached its own limit of turns",
    "refusal": "refused the task",
    "cancelled": "cancelled the turn",
}
_MAX_WAITING = 1000  # requests from the program that we have not answered yet

logging.getLogger("acp").addHandler(logging.NullHandler())  # or it prints to the user's terminal


class Turn:
    model_is_set = False  # whether the command line has chosen the model already

    def __init__(self, name: str, call: Call, bounds: Bounds) -> None:
        self.name = name
        self.call = call
        self._bounds = bounds
        self._tools = ToolUses(call)
        self._said = io.StringIO()
        self._result: dict[str, Any] = {}
        self._failure: Failure | None = None
        self._reported_cost: float | None = None
        self._model = ""
        self._uses: dict[str, dict[str, Any]] = {}  # recent tool calls, by id
        self._resumable = ""  # the session's id, if the agent can load it again
        self._size = self._window = 0
        self.replaying = call.conversation is not None  # an agent repeats a session as it loads it

    def opened(self, session: str, model: str, *, resumable: bool) -> None:
        self._model = model
        self._resumable = session if resumable else ""
        self.replaying = False
        announce(self.call, carried_on(self.call, self.name, self._resumable))

    def hear(self, message: dict[str, Any]) -> None:
        if text(message, "result", "stopReason"):
            self._result = table(message, "result")
        update = table(message, "params", "update")
        match update.get("sessionUpdate"):
            case "agent_message_chunk":
                self._said.write(text(update, "content", "text"))
                if self._said.tell() > MAX_CHARS:
                    cause = f"{self.name} was stopped for saying over {MAX_CHARS:,} characters."
                    self.stop(Failure("error", cause))
            case "tool_call" | "tool_call_update":
                self._follow(update)
            case "usage_update":
                if text(update, "cost", "currency") == "USD":
                    before = self.call.conversation.cost_usd if self.call.conversation else 0
                    total = amount(update, "cost", "amount") or 0  # for the whole session
                    self._reported_cost = total - before if total > before else total
                self._size, self._window = whole(update, "used"), whole(update, "size")
                self.mind_budget()

    def permits(self, asked: dict[str, Any]) -> bool:
        """Whether a tool call may go ahead. The request may give only what is new about it."""
        use = {**self._uses.get(text(asked, "toolCallId"), {}), **asked}
        kind, paths = use.get("kind"), _paths(use)
        if kind == "execute":
            granted = may_run(_command(use), self.call, self._bounds.commands)
        elif kind in _WRITING:
            granted = bool(paths) and all(may_touch(p, self.call, writing=True) for p in paths)
        elif kind in ("read", "search", "think"):
            granted = all(may_touch(p, self.call, writing=False) for p in paths or ["."])
        else:
            granted = kind == "fetch" and self._bounds.web
        granted = granted and not self.is_guarded(use)
        if not granted:
            self._tools.refused(_label(use))
        return granted

    def is_guarded(self, use: dict[str, Any]) -> bool:
        """Whether one of the user's own guards forbids a tool call that our bounds allow."""
        return False

    def refused(self, code: object, message: str, data: object) -> None:
        """Notes the error with which the agent answered one of our requests."""
        status = code if isinstance(code, int) and 400 <= code < 600 else None
        details = text(data, "details") or text(data, "message")
        status = 401 if code == _AUTH_REQUIRED else status
        self.fail(classify(self.name, f"{message} {details}", status))

    def fail(self, failure: Failure) -> None:
        self._failure = self._failure or failure

    def stop(self, failure: Failure) -> None:
        self.fail(failure)
        raise process.Stop

    def mind_budget(self) -> None:
        """Stops a turn that has overspent, unless it seems to have given its answer already."""
        limit = self.call.max_cost
        if limit is not None and not self._said.tell() and (self.cost() or 0) > limit:
            self.stop(over_budget(self.name))

    def cost(self) -> float | None:
        """An agent without a price for its model reports zero, which is not to be believed."""
        usage = table(self._result, "usage")
        read, written = whole(usage, "cachedReadTokens"), whole(usage, "cachedWriteTokens")
        output = whole(usage, "outputTokens")
        # Agents differ on whether `inputTokens` holds the cached ones, but not on the total.
        given = max(whole(usage, "totalTokens") - output, whole(usage, "inputTokens"))
        tokens = prices.Tokens(self._model, given, output, read, written)
        return self._reported_cost or prices.cost([tokens])

    def reply(self, done: process.Exit) -> Reply:
        failure = self._failure
        if not (failure or self._result):
            failure = cut_short(self.name, self.call, done.ended)
            failure = failure or crashed(self.name, self.call, done)
        elif not failure and (why := _STOP_REASONS.get(text(self._result, "stopReason"))):
            failure = Failure("error", f"{self.name} {why}.")
        call, cost = self.call, self.cost()
        return Reply(
            text=self._said.getvalue().strip(),
            cost_usd=cost,
            denied=self._tools.denied,
            failure=lost_if_continuing(call, failure, answered=bool(self._uses or self._result)),
            conversation=carried_on(
                call, self.name, self._resumable, cost, self._size, self._window
            ),
        )

    def _follow(self, update: dict[str, Any]) -> None:
        name = text(update, "toolCallId")[:200]
        if name not in self._uses:
            self._said = io.StringIO()  # what came before a tool call was not the final answer
            if len(self._uses) >= 100:
                del self._uses[next(iter(self._uses))]
        use = self._uses.setdefault(name, {})
        use |= {key: update[key] for key in ("kind", "title", "locations") if update.get(key)}
        if command := table(update, "rawInput").get("command"):
            use["rawInput"] = {"command": command}
        if update.get("status") not in (None, "pending") and not use.get("shown"):
            use["shown"] = True
            if update.get("status") != "failed":
                self._tools.began(_label(use))


def _paths(use: dict[str, Any]) -> list[str]:
    places = (*items(use, "locations"), *items(use, "content"))
    return list(dict.fromkeys(path for place in places if (path := text(place, "path"))))


def _command(use: dict[str, Any]) -> str:
    words = [text(word) for word in items(use, "rawInput", "command")]
    if len(words) == 3 and words[0].endswith("sh") and words[1] in ("-c", "-lc"):
        return words[2]
    return shlex.join(words) or text(use, "rawInput", "command") or text(use, "title")


def _label(use: dict[str, Any]) -> str:
    if use.get("kind") == "execute":
        return f"Run {_command(use)}"
    if use.get("kind") in ("read", *_WRITING) and (paths := _paths(use)):
        return f"{text(use, 'kind').capitalize()} {', '.join(paths)}"
    return text(use, "title")


class Link:
    """The library's transport and client in one."""

    def __init__(self, turn: Turn, prompt: str) -> None:
        self._turn = turn
        self._prompt = prompt
        self._over = process.EitherEvent(*filter(None, [turn.call.stop]))
        self._inbox: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._bug: Exception | None = None
        self.call = replace(turn.call, stop=self._over)

    def __enter__(self) -> "Link":
        self.stdin, self._outgoing = os.pipe()
        self._thread.start()  # the library loads while the program does
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.stdin)  # fails a write that the program will never read
        self._inbox.put(None)
        self._thread.join(30)
        if self._bug:
            raise self._bug

    def read(self, line: str) -> None:
        """Notifications, which can be endless, are taken in at once. The rest are queued."""
        message = decode(line)
        if not self._turn.replaying:
            self._turn.hear(message)
        if "id" in message:
            if self._inbox.qsize() > _MAX_WAITING:
                self._turn.stop(Failure("error", f"{self._turn.name} sent too many requests."))
            if not isinstance(error := message.get("error", {}), dict):  # the library would choke
                message["error"] = {"message": text(error)}
            self._inbox.put(message)

    async def send(self, message: dict[str, Any]) -> None:
        data = memoryview(json.dumps(message).encode() + b"\n")
        while data:
            data = data[os.write(self._outgoing, data) :]

    async def receive(self) -> dict[str, Any] | None:
        while True:
            with suppress(queue.Empty):  # a worker that waited for good would block our exit
                return await asyncio.to_thread(self._inbox.get, timeout=0.5)

    async def close(self) -> None:
        self._inbox.put(None)

    async def request_permission(self, tool_call: Any, options: list[Any], **_: Any) -> Any:
        from acp import schema

        granted = self._turn.permits(_plain(tool_call))
        # "Always" would outlast this call, and cover commands that we have not seen.
        wanted = "allow_once" if granted else "reject_once"
        chosen = next((option.option_id for option in options if option.kind == wanted), None)
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen)
            if chosen is not None
            else schema.DeniedOutcome(outcome="cancelled")
        )

    def _run(self) -> None:
        try:
            asyncio.run(self._talk())
        except Exception as error:
            self._bug = error
        finally:
            os.close(self._outgoing)
            self._over.set()

    async def _talk(self) -> None:
        import acp
        from pydantic import ValidationError

        agent = acp.connect_to_agent(self, self)  # type: ignore[arg-type]
        try:
            await self._ask(agent)
        except acp.RequestError as error:
            self._turn.refused(error.code, str(error), error.data)
        except ValidationError as error:
            cause = f"{self._turn.name} does not follow the Agent Client Protocol: {error!s:.300}"
            self._turn.fail(Failure("error", cause))
        except ConnectionError:
            pass  # how the program ended tells more
        finally:
            await agent.close()

    async def _ask(self, agent: Any) -> None:
        from acp import PROTOCOL_VERSION, schema

        call = self._turn.call
        offers = _plain(await agent.initialize(protocol_version=PROTOCOL_VERSION))
        where = {"cwd": os.path.abspath(call.cwd), "mcp_servers": []}
        if call.conversation:
            name = call.conversation.id
            session = _plain(await agent.load_session(session_id=name, **where))
        else:
            session = _plain(await agent.new_session(**where))
            name = text(session, "sessionId")
        options = items(session, "configOptions")
        option = next((one for one in options if text(one, "category") == "model"), None)
        if call.model and not self._turn.model_is_set:
            if not option:
                cause = f"{self._turn.name} offers no choice of model."
                self._turn.fail(Failure("error", cause, "Choose it in the agent's own settings."))
                return
            await agent.set_config_option(text(option, "id"), name, call.model)
        for one in options if call.effort else ():
            levels = [text(choice, "value") for choice in items(one, "options")]
            if text(one, "category") == "thought_level" and call.effort in levels:
                await agent.set_config_option(text(one, "id"), name, call.effort)
        loads = bool(table(offers, "agentCapabilities").get("loadSession"))
        self._turn.opened(name, call.model or text(option, "currentValue"), resumable=loads)
        blocks: list[Any] = [schema.TextContentBlock(type="text", text=self._prompt)]
        sees = table(offers, "agentCapabilities", "promptCapabilities").get("image")
        for path in call.images if sees else ():
            with open(path, "rb") as image:
                data = base64.b64encode(image.read()).decode()
            kind = mimetypes.guess_type(path)[0] or "image/png"
            blocks.append(schema.ImageContentBlock(type="image", data=data, mime_type=kind))
        await agent.prompt(session_id=name, prompt=blocks)


def _plain(model: Any) -> dict[str, Any]:
    return table(model.model_dump(by_alias=True, exclude_none=True))


class Acp(Driver):
    """One that cannot load a session gives no conversation, so each of its prompts stands alone."""

    resumes = True

    def __init__(self, name: str, settings: Settings) -> None:
        remedy = f"Correct acp_agents.{name} in your config.toml."
        try:
            program, *arguments = shlex.split(settings.acp_agents[name])
        except ValueError as error:
            raise UsageError(f"The command for {name} cannot be read: {error}.", remedy) from error
        if not (path := shutil.which(os.path.expanduser(program))):
            raise UsageError(f"{program}, which starts {name}, is not on PATH.", remedy)
        super().__init__((os.path.abspath(path), *arguments), settings)
        self.name = name

    def take_turn(self, call: Call) -> Reply:
        return converse(Turn(self.name, call, bounds_of(self.settings, call)), self.argv)


def converse(
    turn: Turn, argv: Sequence[str], env: Mapping[str, str] | None = None, guidance: str = ""
) -> Reply:
    """Starts the program, sends it one prompt, and ends it."""
    prompt = compose(turn.call, with_schema=True, guidance=guidance)
    with Link(turn, prompt) as link:
        done = launch(link.call, argv, link.stdin, link.read, env)
    return turn.reply(done)
