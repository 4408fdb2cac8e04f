"""What must hold before anything is spent on a stranger's request."""

from sizeup.agents import choose
from sizeup.config import Settings
from sizeup.errors import SizeupError, UsageError
from sizeup.records import SKILL_STAGES
from sizeup.workspace.machine import sandbox_tool

_WHY = "A stranger wrote some of this request, so it runs only in a sandbox."
_WAIVER = "To run it as your own, put confine_strangers = false in your own config.toml."


def require_sandbox(settings: Settings, *, here: bool = False) -> None:
    """Raises unless the agent and the project's code can be confined, or the user waives that."""
    if not settings.confine_strangers:
        return
    if here:
        remedy = "Run it without --here, and take the work with `sizeup apply`."
        raise UsageError(f"{_WHY} That keeps it out of your checkout.", remedy)
    try:
        sandbox_tool.find()
    except SizeupError as error:
        raise UsageError(f"{_WHY} {error.cause}", f"{error.remedy} {_WAIVER}") from None
    if any(entry.startswith("host:") for entry in settings.confined_agent_allow):
        return
    for stage in SKILL_STAGES:
        able = choose.abilities(settings, stage)
        if not able.sandboxed and able.agent != "command":  # which may need no model
            raise UsageError(
                f"{_WHY} {able.why_not} In sizeup's, it could not reach its model.",
                f"{able.install or 'Use Claude Code or Codex.'} Or name the model's host and key "
                'in confined_agent_allow, as "host:NAME" and "env:NAME".',
            )
