"""Gives each coding task the process and guidance that it needs, and proves the result."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"
__all__ = [
    "Decision", "Event", "RunResult", "SizeupError", "UsageError",
    "apply", "check", "clean", "discard", "open_run", "resume", "revise", "route", "run", "try_run",
]  # fmt: skip

if TYPE_CHECKING:
    from sizeup.api import (
        apply,
        check,
        clean,
        discard,
        open_run,
        resume,
        revise,
        route,
        run,
        try_run,
    )
    from sizeup.errors import SizeupError, UsageError
    from sizeup.pipeline.controls import Event
    from sizeup.pipeline.result import RunResult
    from sizeup.routing.decision import Decision
else:

    def __getattr__(name: str) -> object:
        """Every command imports this package, so the library loads only when it is used."""
        if name not in __all__:
            raise AttributeError(f"module 'sizeup' has no attribute {name!r}")
        return getattr(import_module("sizeup.errors" if "Error" in name else "sizeup.api"), name)
