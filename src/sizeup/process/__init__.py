"""Runs other programs within bounds, and leaves none of their processes behind."""

from sizeup.process.output import Stop
from sizeup.process.running import Exit, detach, on_terminal, run
from sizeup.process.stopping import EitherEvent
from sizeup.process.tree import reap

__all__ = ["EitherEvent", "Exit", "Stop", "detach", "on_terminal", "reap", "run"]
