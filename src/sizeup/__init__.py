"""Gives each coding task the process and guidance that it needs, and proves the result."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"
__all__ = [
    "Decision", "Event", "RunResult", "SizeupError", "UsageError",
    "apply", "check", "clean", "discard", "open_run", "resume", "revise", "route", "run", "try_run",
]  # fmt: skip
# Where a name is defined, if that is quicker to load than `sizeup.api`.
_MODULES = {
    "SizeupError": "sizeup.errors",
    "UsageError": "sizeup.errors",
    "Decision": "sizeup.routing.decision",
    "route": "sizeup.routing.from_python",
}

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
        return getattr(import_module(_MODULES.get(name, "sizeup.api")), name)
