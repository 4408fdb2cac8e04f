"""Failures that the user can act on. Any other exception is a bug."""

from collections.abc import Collection
from typing import Literal


class SizeupError(Exception):
    """The work could not be done. `remedy` says what to do about it."""

    exit_code = 1

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()

    @staticmethod
    def of_system(error: OSError) -> "SizeupError":
        where = f" ({error.filename})" if error.filename else ""
        remedy = "Check that the path exists and is writable, and that the disk has room."
        return SizeupError(f"{error.strerror or error}{where}.", remedy)


class UsageError(SizeupError):
    """The request, a setting or an argument is wrong."""

    exit_code = 2

    @classmethod
    def unknown(cls, what: str, name: str, choices: Collection[str]) -> "UsageError":
        """The error for a mistyped `name`, offering the nearest of `choices`."""
        remedy = did_you_mean(name[:100].lower(), choices) or f"Choose from: {', '.join(choices)}."
        return cls(f"Unknown {what}.", remedy)


def did_you_mean(name: str, choices: Collection[str]) -> str:
    """Offers the nearest of `choices`. Empty if none is near."""
    from difflib import get_close_matches

    near = get_close_matches(name, choices, n=1)
    return f"Did you mean {near[0]}?" if near else ""


Pause = Literal["question", "rate_limit", "cost", "calls", "time", "interrupt", "revised"]


class Paused(SizeupError):
    exit_code = 3

    def __init__(
        self, why: Pause, cause: str, remedy: str = "", retry_after: float | None = None
    ) -> None:
        super().__init__(cause, remedy)
        self.why = why
        self.retry_after = retry_after


class AgentFailed(SizeupError):
    """The agent ran and did badly. Unlike a bad key or a full disk, that is worth learning from."""


def interrupted() -> Paused:
    return Paused("interrupt", "The run was interrupted.")
