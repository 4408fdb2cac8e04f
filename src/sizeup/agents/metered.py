"""The one way to call a model: chosen by stage, admitted, timed and recorded."""

import math
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace

from sizeup.agents import choose
from sizeup.agents.protocol import Call, Failure, Reply
from sizeup.config import Settings
from sizeup.errors import SizeupError
from sizeup.text import tokens
from sizeup.workspace.machine import agent_host, sandbox_tool


class Gate(Protocol):
    """Limits that several runs share."""

    def admit(self) -> float | None:
        """Waits for a call's turn, and gives the most that it may cost. May raise `Paused`."""

    def settle(self, reply: Reply) -> None:
        """Hears how each admitted call went."""


class Spent(msgspec.Struct, frozen=True):
    """One call. The fields are those of a span in the history, after its run's id."""

    stage: str
    label: str
    started: float
    seconds: float
    ok: bool
    cost_usd: float | None
    prompt_tokens: int


class Meter(msgspec.Struct, frozen=True):
    record: Callable[[Spent], object]  # called once for each call that was admitted
    gate: Gate | None = None
    peers: int = 1  # calls that share what the gate allows
    admitted: Callable[[float], object] | None = None  # gets the seconds spent at the gate


def call(settings: Settings, call: Call, meter: Meter, label: str = "") -> Reply:
    """Raises if the stage has no agent or the gate refuses. Other failures are in the reply.

    A model or effort that `call` names goes before that of the settings.
    """
    agent, model = choose.for_stage(settings, call.stage)
    effort = call.effort or choose.effort_for(settings, call.stage)
    call = replace(call, model=call.model or model, effort=effort)
    if call.conversation and not agent.can_continue(call.conversation, call):
        return Reply(failure=Failure("lost", f"{agent.name} cannot continue the conversation."))
    asked = time.monotonic()
    if meter.gate and (share := meter.gate.admit()):
        most = math.inf if call.max_cost is None else call.max_cost
        call = replace(call, max_cost=min(most, share / meter.peers))
    if meter.admitted:
        meter.admitted(time.monotonic() - asked)
    started, began = time.time(), time.monotonic()
    reply = agent.call(call)
    if call.access == "none" and model and model == agent.cheap_model and _lacks_model(reply):
        reply = agent.call(replace(call, model=None))  # not every account or cloud has that one
    seconds, ok = time.monotonic() - began, not reply.failure
    meter.record(
        Spent(call.stage, label, started, seconds, ok, reply.cost_usd, tokens(call.prompt))
    )
    if meter.gate:
        # Side calls may have a key of their own, whose refusal must not stop other runs.
        own_key = call.access == "none" and reply.failure and reply.failure.kind == "auth"
        meter.gate.settle(replace(reply, failure=None) if own_key else reply)
    return reply


def _lacks_model(reply: Reply) -> bool:
    failure = reply.failure
    return bool(failure and failure.kind in ("error", "auth") and "model" in failure.cause.lower())


def side_call(
    settings: Settings,
    stage: str,
    prompt: str,
    schema: dict[str, Any],
    meter: Meter,
    *,
    checkout: str | None = None,
    trusted: bool = True,
    timeout: float | None = None,
    process_dir: str | None = None,
    stop: threading.Event | None = None,
) -> Reply:
    """A short call to a cheap model, without tools and away from the repository.

    Give the user's `checkout`, whose local settings may name the gateway that the call must take.
    """
    with ExitStack() as stack:
        folder = tempfile.TemporaryDirectory(prefix="sizeup-", ignore_cleanup_errors=True)
        empty, host = stack.enter_context(folder), None
        # The other agents have their tools switched off. The user's own program may not.
        is_confined = not trusted and settings.confine_strangers
        if is_confined and choose.for_stage(settings, stage)[0].name == "command":
            try:
                sandbox_tool.find()
            except SizeupError as error:
                return Reply(failure=Failure("error", error.cause, error.remedy))
            host = stack.enter_context(agent_host.for_side_call(settings, checkout or ".", empty))
        asking = Call(
            stage=stage,
            prompt=prompt,
            cwd=empty,
            access="none",
            timeout=timeout or settings.intake_timeout,
            schema=schema,
            checkout=checkout,
            host=host,
            process_dir=process_dir,
            stop=stop,
        )
        return call(settings, asking, meter)
