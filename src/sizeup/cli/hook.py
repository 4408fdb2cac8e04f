"""Answers one hook event from Claude Code, Codex or Gemini CLI, read as JSON from stdin.

Agents start this themselves, after `sizeup install`. It always exits with 0.
"""

import os
import sys
import threading

from sizeup.cli import terminal
from sizeup.errors import SizeupError
from sizeup.hook import hook_events


def configure(parser: object) -> None:
    """It takes no arguments: the event says which agent is speaking."""


def main(args: object = None) -> int:
    if os.environ.get("SIZEUP_STAGE"):
        return 0
    deadline = threading.Timer(hook_events.DEADLINE_SECONDS, os._exit, [0])
    deadline.start()
    try:
        if event := hook_events.read(sys.stdin.buffer.read(hook_events.MAX_BYTES)):
            _answer(event)
    except Exception as error:
        cause = str(error) if isinstance(error, SizeupError) else repr(error)
        terminal.note(f"sizeup gave no advice: {cause:.500}")
    finally:
        deadline.cancel()
    return 0


def _answer(event: hook_events.Event) -> None:
    from sizeup.hook.respond import respond  # Most tool events end before they need routing.

    respond(event, lambda context: print(hook_events.answer(event, context), end="", flush=True))
