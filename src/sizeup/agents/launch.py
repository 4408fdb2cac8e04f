"""Starts an agent's program, and tells from how it ended what went wrong."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial

from sizeup import process
from sizeup.agents.permissions import readable_by
from sizeup.agents.protocol import Agent, Call, Conversation, Failure, Problem, Reply
from sizeup.config import Settings
from sizeup.environment import child_env
from sizeup.errors import UsageError
from sizeup.text import duration, one_line, printable, tail
from sizeup.workspace.machine.running_machine import Command

# These are set for us if we run inside another call.
_PER_CALL = ("SIZEUP_SCHEMA", "SIZEUP_STAGE_MODEL", "SIZEUP_STAGE_EFFORT")
_NAMESPACES = (
    "Allow user namespaces. On Ubuntu: "
    "`sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`."
)
_TOO_LONG = re.compile(r"(?i)too long|context[ _](?:window|length)|maximum number of tokens")
_CLOCK = re.compile(r"try again at (?:(\w+ \d+)\w\w, (\d{4}) )?(\d\d?:\d\d [ap]m)")
MAX_WAIT = 10  # seconds

_LOGINS = {
    "claude": "Run `claude auth login`, or check ANTHROPIC_API_KEY.",
    "codex": "Run `codex login`, or check CODEX_API_KEY.",
    "gemini": "Check GEMINI_API_KEY, or your Vertex AI settings.",
    "opencode": "Run `opencode auth login`, or check the provider's key.",
    "api": "Check the key in the variable that api_key_env names.",
}
_STATUS = re.compile(r"\b(?:status|code|http)(?: code)?\W{1,4}([45]\d\d)\b")
_AUTH = re.compile(
    r"unauthori[sz]ed|unauthenticated|authentication|not logged in|(?:log|sign) ?in again"
    r"|(?:invalid|incorrect|missing)[ _](?:x-)?api[ _-]key|api[ _]key (?:is )?(?:not valid|missing)"
    r"|missing environment variable"
)
_LIMIT = re.compile(
    r"rate[ _-]?limit|usage[ _]limit|spend(?:ing)? (?:limit|cap)|quota|too many requests"
    r"|resource[ _]exhausted|overloaded|at capacity|high demand|credit balance|out of credits"
)
_WAIT = re.compile(r"(?:try again|retry) (?:in|after) (\d{1,6}(?:\.\d{1,9})?) ?(ms|s|m|h)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


class Driver(Agent):
    """An agent that is a program on this machine."""

    def __init__(self, argv: Sequence[str], settings: Settings) -> None:
        self.argv = tuple(argv)
        self.settings = settings

    def call(self, call: Call) -> Reply:
        try:
            return self.take_turn(call)
        except UsageError as error:  # Its set-up is at fault, so trying again would not help.
            return Reply(failure=Failure("auth", error.cause, error.remedy))

    def take_turn(self, call: Call) -> Reply:
        raise NotImplementedError


def launch(
    call: Call,
    command: Command,
    stdin: str | int,
    on_line: Callable[[str], object],
    env: Mapping[str, str] | None = None,
    *,
    sandboxed: bool = False,
) -> process.Exit:
    """A program that is not `sandboxed` by itself is confined whole for a stranger's request."""
    inherited = {name: value for name, value in child_env().items() if name not in _PER_CALL}
    # The workspace's PATH would let a stranger choose what the program runs outside its sandbox.
    added = {} if sandboxed and not call.trusted else call.env
    variables = {**inherited, **added, **(env or {}), "SIZEUP_STAGE": call.stage, "PWD": call.cwd}
    run: Callable[..., process.Exit] = process.run
    if call.host:
        readable = (*readable_by(call), *call.images)
        run = partial(
            call.host.run, has_sandbox=sandboxed, workspace_env=call.env, readable=readable
        )
    return run(
        command,
        cwd=call.cwd,
        env=variables,
        timeout=call.timeout,
        stdin=stdin,
        stop=call.stop,
        process_dir=call.process_dir,
        log=call.log,
        on_line=on_line,
        split=True,
    )


def ask_program(*argv: str, on_line: Callable[[str], object] | None = None) -> process.Exit:
    """Runs a short command that calls no model, away from any project.

    With `on_line`, that gets stdout, and the result's output is stderr.
    """
    with tempfile.TemporaryDirectory(prefix="sizeup-", ignore_cleanup_errors=True) as empty:
        return process.run(
            argv, cwd=empty, env=None, timeout=30, on_line=on_line, split=bool(on_line)
        )


def probe_sandbox(title: str, *argv: str) -> Problem | None:
    """Why `argv`, which runs nothing in a sandbox, fails."""
    done = ask_program(*argv)
    if not done.code:
        return None
    last = one_line(done.output.strip().rpartition("\n")[2], 200)
    remedy = _NAMESPACES if sys.platform == "linux" else ""
    return Problem(f"{title}'s sandbox does not start here: {last}", remedy)


def carried_on(
    call: Call, agent: str, session: str, cost: float | None = None, size: int = 0, window: int = 0
) -> Conversation | None:
    """The conversation after this call, if one is wanted and the program has opened it."""
    if not (call.converses and session):
        return None
    before = call.conversation or Conversation(agent=agent, id=session, folder=call.cwd)
    return Conversation(
        agent=agent,
        id=session,
        folder=call.cwd,
        model=call.model,
        cost_usd=before.cost_usd + (cost or 0),
        context_tokens=size or before.context_tokens,
        window_tokens=window or before.window_tokens,
    )


def announce(call: Call, conversation: Conversation | None) -> None:
    if conversation and call.on_conversation:
        call.on_conversation(conversation)


def lost_if_continuing(call: Call, failure: Failure | None, *, answered: bool) -> Failure | None:
    """The programs have many words for a conversation that is gone, or another account's.

    What those errors share is that the model never answered.
    """
    if not (call.conversation and failure and failure.kind == "error"):
        return failure
    return (
        failure
        if answered and not _TOO_LONG.search(failure.cause)
        else Failure("lost", failure.cause)
    )


def cut_short(name: str, call: Call, ended: str) -> Failure | None:
    """The failure of a call that we ended ourselves."""
    if ended == "timeout":
        setting = "intake_timeout" if call.stage == "intake" else "call_timeout"
        cause = f"{name} did not finish within {duration(call.timeout)}."
        return Failure("timeout", cause, f"Raise {setting} if it needs longer.")
    if ended == "flood":
        cause = f"{name} was stopped for printing over 1 GB or two million lines."
        return Failure("error", cause, _see_log(call))
    return Failure("stopped", f"{name} was stopped.") if ended == "stopped" else None


def crashed(name: str, call: Call, done: process.Exit, said: str = "") -> Failure:
    """The failure of a program that ended without an answer."""
    how = f"signal {-done.code}" if done.code < 0 else f"exit code {done.code}"
    last = printable(tail(done.output.strip() or said.strip(), 600))
    remedy = "Check that it is installed and executable." if done.code in (126, 127) else ""
    cause = f"{name} ended with {how}" + (f": {last}" if last else " and no answer.")
    return Failure("error", cause, remedy or _see_log(call))


@contextmanager
def scratch_file(name: str, content: object) -> Iterator[str]:
    """A private file, outside the workspace, that holds text or JSON for one call."""
    with tempfile.TemporaryDirectory(prefix="sizeup-", ignore_cleanup_errors=True) as folder:
        path = os.path.join(folder, name)
        with open(path, "w", encoding="utf-8", errors="replace") as file:
            file.write(content if isinstance(content, str) else json.dumps(content))
        yield path


def _see_log(call: Call) -> str:
    return f"Its output is in {call.log}." if call.log else ""


def classify(
    name: str, message: str, status: int | None = None, retry_after: float | None = None
) -> Failure:
    """The failure that an error event stands for. Never give it what a model or a tool said.

    Some programs put no status in the event, and some providers report a spent quota as 400 or
    403, so the event's own message counts too.
    """
    message = " ".join(printable(message[:600]).split())
    words = message.lower()
    if status is None and (found := _STATUS.search(words)):
        status = int(found[1])
    if status != 401 and (status in (402, 429, 529) or _LIMIT.search(words)):
        retry_after = _named_wait(words) if retry_after is None else retry_after
        remedy = "Wait for the limit to lift, or raise it with your provider."
        return Failure("limit", f"{name} hit a limit: {message}", remedy, retry_after)
    if status in (401, 403) or _AUTH.search(words):
        remedy = _LOGINS.get(name, "Sign in to it, or check its key.")
        return Failure("auth", f"{name} could not sign in: {message}", remedy)
    return Failure("error", f"{name} failed: {message}")


def _named_wait(words: str) -> float | None:
    """The seconds in "try again in 5s", or until the local time in "try again at 1:12 pm"."""
    if wait := _WAIT.search(words):
        return float(wait[1]) * _SECONDS[wait[2]]
    if not (clock := _CLOCK.search(words)):
        return None
    now = datetime.now()
    day = f"{clock[1]} {clock[2]}" if clock[1] else f"{now:%b %d %Y}"
    try:
        then = datetime.strptime(f"{day} {clock[3]}", "%b %d %Y %I:%M %p")
    except ValueError:
        return None
    return max(0, (then + timedelta(minutes=1) - now).total_seconds())  # it drops the seconds


def is_lasting(attempt: int, wait: float) -> bool:
    """Whether a limit calls for a pause. Many lift within the program's first two retries."""
    return attempt > 2 or wait > MAX_WAIT


def over_budget(name: str) -> Failure:
    return Failure("budget", f"{name} reached the cost limit.", "Raise --max-cost to go on.")
