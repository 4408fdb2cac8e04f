"""No event, however odd, may crash a reader or be taken for success."""

import json
from contextlib import suppress
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sizeup import process
from sizeup.agents import claude, codex, gemini, opencode
from sizeup.agents.acp import Turn
from sizeup.agents.events import decode
from sizeup.agents.permissions import Bounds
from sizeup.agents.protocol import Call

CALL = Call(
    stage="build", prompt="", cwd="/w", access="write", timeout=1, on_activity=len, max_cost=1
)
USAGE = {"input_tokens": 9, "output_tokens": 9, "cached_input_tokens": 1}
USE = {"toolCallId": "t", "kind": "execute", "status": "in_progress", "title": "ls"}
USE |= {"locations": [{"path": "a"}], "rawInput": {"command": ["sh", "-c", "ls"]}}
UPDATES = [
    {"sessionUpdate": "tool_call", **USE},
    {"sessionUpdate": "agent_message_chunk", "content": {"text": "x"}},
    {"sessionUpdate": "agent_thought_chunk", "content": {"text": "[Retry 1/9] x. Retrying in 1s"}},
    {"sessionUpdate": "usage_update", "cost": {"amount": 0.1, "currency": "USD"}},
]
EVENTS = [
    {"type": "stream_event", "event": {"type": "message_start", "message": {"usage": USAGE}}},
    {"type": "stream_event", "event": {"type": "message_delta", "usage": USAGE}},
    {
        "type": "assistant",
        "error": "x",
        "message": {"content": [{"type": "tool_use", "input": {}}]},
    },
    {"type": "system", "subtype": "api_retry", "error_status": 429, "retry_delay_ms": 5},
    {"type": "system", "subtype": "permission_denied", "tool_use_id": "t"},
    {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 5}},
    {"type": "result", "is_error": True, "errors": ["x"], "total_cost_usd": 1, "result": "x"},
    {"type": "thread.started", "thread_id": "t"},
    {"type": "item.started", "item": {"type": "command_execution", "command": "sh -c ls"}},
    {"type": "item.started", "item": {"type": "file_change", "changes": [{"path": "a"}]}},
    {"type": "item.completed", "item": {"type": "agent_message", "text": "x"}},
    {"type": "turn.failed", "error": {"message": "x"}},
    {"type": "turn.completed", "usage": USAGE},
    *({"params": {"update": update}} for update in UPDATES),
    {"result": {"stopReason": "refusal", "usage": {"totalTokens": 5, "cachedReadTokens": 9}}},
    {"method": "_sizeup/event", "params": {"part": {"cost": 0, "tokens": {"input": 1}}}},
    {"method": "_sizeup/event", "params": {"status": {"attempt": 1, "next": 5}}},
]
ODD = [None, True, -1, 10**400, float("nan"), float("inf"), "", "\ud800", "\0[*", [], [[]], {}]


def mutated(value):
    if isinstance(value, dict):
        same = st.fixed_dictionaries({key: mutated(item) for key, item in value.items()})
    elif isinstance(value, list):
        same = st.tuples(*map(mutated, value))
    else:
        same = st.just(value)
    return st.integers(0, 5).flatmap(lambda die: st.sampled_from(ODD) if die == 5 else same)


def readers():
    for stream in (claude.Stream(CALL), codex.Stream(CALL)):
        yield stream.read, stream.reply
    for kind in (Turn, partial(gemini.GeminiTurn, hooks=[]), opencode.OpenCodeTurn):
        turn = kind("agent", CALL, Bounds())
        yield (lambda line, turn=turn: turn.hear(decode(line))), turn.reply


@settings(max_examples=200)
@given(st.lists(st.one_of(*map(mutated, EVENTS)).map(json.dumps) | st.text(), min_size=4))
def test_damaged_events_give_a_sound_reply(lines):
    for read, finish in readers():
        with suppress(process.Stop):
            for line in lines:
                read(line)
        reply = finish(process.Exit(0, "", "exit", 0))
        assert reply.text.encode().decode() == reply.text
        assert reply.cost_usd is None or 0 < reply.cost_usd < float("inf")


@pytest.mark.parametrize("line", ["", "Done!", '{"type": "res', '{"a":' * 100_000], ids=range(4))
def test_a_clean_exit_without_a_result_is_a_failure(line):
    for read, finish in readers():
        read(line)
        assert "no answer" in finish(process.Exit(0, "", "exit", 0)).failure.cause
