"""What a caller tells the checks, and what it keeps for them between rounds."""

import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec

from sizeup.checks import recipes
from sizeup.checks.recipes import Recipe
from sizeup.config.settings import Settings
from sizeup.request import Request
from sizeup.workspace.git import Repo
from sizeup.workspace.run_workspace import Workspace


class Progress(Protocol):
    """A line of progress that is being shown."""

    ok: bool


@dataclass(frozen=True, kw_only=True)
class Context:
    settings: Settings
    request: Request | None  # None where the change is the user's own
    base: str  # the commit that the change is measured from
    given: bool  # the checks came from this run's --check
    scratch: Callable[[str, str], AbstractContextManager[Workspace]]  # by name and commit
    log_dir: str
    process_dir: str | None
    stop: threading.Event
    step: Callable[[str, str], AbstractContextManager[Progress]]  # by label and subject
    may_format: bool = True  # what a formatter or a generator writes may join the change
    wants_proof: bool = True  # False spares the experiments on variants of the change
    may_repair: bool = False  # a failure goes back to the agent, and is not the last word

    @property
    def trusted(self) -> bool:
        return self.request is None or self.request.trusted

    def log(self, name: str) -> str:
        return os.path.join(self.log_dir, f"{name}.log")

    def limits(self, log: str) -> dict[str, Any]:
        """The arguments of `process.run` that bound a command of the project's."""
        return {
            "timeout": self.settings.check_timeout,
            "stop": self.stop,
            "process_dir": self.process_dir,
            "log": log,
        }


class Memory(msgspec.Struct):
    rounds: int = 0
    tree: str = ""  # what the last round checked
    failed_once: dict[str, tuple[str, ...]] = {}  # the steps that failed on it, with their tests
    ended_early: bool = False  # that round was cut short when a new test failed
    recipe: Recipe | None = None

    def recall_recipe(self, context: Context, repo: Repo) -> None:
        if self.recipe is None and context.settings.checks is None:
            self.recipe = recipes.recall(repo, context.base)
