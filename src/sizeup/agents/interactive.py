"""The command that starts the user's own agent on their terminal, in a run's conversation."""

import shutil
import uuid
from typing import NamedTuple

from msgspec.structs import replace

from sizeup.agents import choose
from sizeup.agents.protocol import Conversation
from sizeup.config import Settings
from sizeup.errors import UsageError


class Session(NamedTuple):
    argv: list[str]
    continues: bool  # it takes up the builder's conversation
    conversation: Conversation | None = None  # where later turns can go on from, if that is known


def program(settings: Settings) -> str:
    """The builder, or else the user's usual agent: --agent-cmd and ACP have no terminal mode."""
    name = choose.for_stage(settings, "build")[0].name
    if name in choose.PROGRAMS:
        return name
    if installed := choose.installed():
        return next(iter(installed))
    raise UsageError(
        "No interactive agent was found on PATH.",
        'Name a command instead, as in `sizeup open -- "$SHELL"`.',
    )


def session(name: str, earlier: Conversation | None, folder: str) -> Session:
    """The agent gets no flag but the conversation, so the user's own settings all apply."""
    path = shutil.which(name) or name
    match earlier:
        case Conversation(agent="claude") if name == "claude":
            own = replace(earlier, id=str(uuid.uuid4()), folder=folder)
            flags = [f"--resume={earlier.id}", "--fork-session", f"--session-id={own.id}"]
            return Session([path, *flags], True, own)
        case Conversation(agent="codex") if name == "codex":
            return Session([path, "fork", f"--cd={folder}", earlier.id], True)
        # These two keep a conversation with the folder that it was held in.
        case Conversation(agent="gemini") if name == "gemini" and earlier.folder == folder:
            return Session([path, "--resume", earlier.id], True)
        case Conversation(agent="opencode") if name == "opencode" and earlier.folder == folder:
            return Session([path, "--session", earlier.id], True)
    return Session([path], False)
