"""What sizeup asks of an agent, and what it gets back."""

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import msgspec

from sizeup.records import Effort
from sizeup.text import tokens
from sizeup.workspace.machine.agent_host import AgentHost

# A conversation this near the end of its window is left, since the next turn needs room to work.
FULL_AT = 0.75
USUAL_WINDOW = 200_000  # tokens
LARGEST_WINDOW = 400_000  # every request pays for the whole history, whatever the model takes


class Conversation(msgspec.Struct, frozen=True, kw_only=True):
    """Where an agent left off. It is stored with the run, as JSON."""

    agent: str
    id: str
    folder: str  # where its latest turn worked
    model: str | None = None  # the one that its latest turn asked for
    cost_usd: float = 0  # of all its turns so far, with those that it was forked from
    context_tokens: int = 0  # the size of its latest request and answer; 0 if unknown
    window_tokens: int = 0  # the most that its model takes; 0 if unknown


class Call(msgspec.Struct, frozen=True, kw_only=True):
    stage: str
    prompt: str
    cwd: str
    access: Literal["none", "read", "write"]  # "none" is a call without tools
    timeout: float
    schema: dict[str, Any] | None = None  # of the answer; in a conversation the prompt states it
    schema_optional: bool = False  # prose is a fine answer too, so the schema is not enforced
    model: str | None = None
    effort: Effort | None = None  # None leaves it to the settings, and then to the agent's own
    images: tuple[str, ...] = ()  # pictures that it should look at
    max_cost: float | None = None
    plain: bool = False  # the agent as it comes, with just the prompt, under the same sandbox

    keep: bool = False  # starts a conversation that will be continued
    conversation: Conversation | None = None  # continues this one
    fork: bool = False  # continues a copy, and leaves the conversation as it is
    on_conversation: Callable[[Conversation], None] | None = None  # as soon as it can be resumed

    commands: tuple[str, ...] = ()  # the project's own, which may run even without a sandbox
    readable: tuple[str, ...] = ()  # folders outside cwd that it may read
    writable: tuple[str, ...] = ()  # folders outside cwd that its commands may write
    checkout: str | None = None  # the user's own, which holds their local agent settings
    trusted: bool = True  # false for a stranger's request
    host: AgentHost | None = None  # gives its commands the workspace's home and services

    env: Mapping[str, str] = {}
    log: str | None = None  # a file for the agent's raw output
    process_dir: str | None = None  # a folder in which live processes are noted
    stop: threading.Event | None = None  # set it to end the call early
    on_activity: Callable[[str], None] | None = None  # one short line for each tool use

    @property
    def command_env(self) -> Mapping[str, str]:
        """What a program with a sandbox of its own must set for each command that it runs."""
        return self.host.command_variables(self.env) if self.host else self.env

    @property
    def converses(self) -> bool:
        return self.keep or self.conversation is not None


class Failure(msgspec.Struct, frozen=True):
    """After "lost", the conversation cannot go on, but a prompt that stands alone may work."""

    kind: Literal["auth", "limit", "budget", "timeout", "stopped", "lost", "error"]
    cause: str
    remedy: str = ""
    retry_after: float | None = None  # seconds, where a limit names them


class Reply(msgspec.Struct, frozen=True, kw_only=True):
    text: str = ""  # the final answer; JSON text when the agent gave a structured one
    cost_usd: float | None = None  # of this call alone
    list_price: bool = False  # a subscription paid, so the cost is only what the API would charge
    denied: tuple[str, ...] = ()  # tool uses that were refused
    failure: Failure | None = None
    conversation: Conversation | None = None  # to continue it; also after most failures


class Problem(msgspec.Struct, frozen=True):
    """Something wrong with an agent's set-up, found without a model call."""

    cause: str
    remedy: str = ""
    blocks: bool = True  # false for what is only worth knowing


class Agent:
    """A driver for one program. The defaults describe the least that a program can do."""

    name: str
    cheap_model: str | None = None  # for side calls
    resumes = False
    forks = False  # it can also copy a conversation, and take one to another folder

    def call(self, call: Call) -> Reply:
        """Runs one turn. Failures are in the reply, not raised."""
        raise NotImplementedError

    def can_continue(self, conversation: Conversation, call: Call) -> bool:
        moves = call.fork or conversation.folder != call.cwd
        room = FULL_AT * min(conversation.window_tokens or USUAL_WINDOW, LARGEST_WINDOW)
        fits = conversation.context_tokens + tokens(call.prompt) < room
        return (
            self.resumes and conversation.agent == self.name and fits and (self.forks or not moves)
        )

    def no_sandbox(self) -> Problem | None:
        """Why the agent's commands would run unconfined here. Asking costs no model call."""
        return Problem(f"{self.name} has no sandbox that sizeup can switch on.")

    def on_subscription(self, checkout: str | None = None) -> bool:
        return False

    def problems(self, checkout: str | None) -> Iterable[Problem]:
        return ()

    def unkept_guards(self, checkout: str, *, own_request: bool) -> Iterable[Problem]:
        """The hooks, servers and rules of the user or the project that a run will go without."""
        return ()
