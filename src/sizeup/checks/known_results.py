"""Remembers how each job fared on each tree, so that applied work is the next run's known base."""

import hashlib
import os
import time
from contextlib import suppress
from typing import Literal

import msgspec

from sizeup import record_files
from sizeup.checks import mends
from sizeup.checks.context import Context
from sizeup.checks.results import JobResult
from sizeup.checks.steps import Job
from sizeup.workspace.disk import is_among, size_and_time
from sizeup.workspace.run_workspace import Workspace

MOST_KEPT = 300
# The machine changes too. After this long, a result neither blames a change nor excuses it.
FRESH_SECONDS = 3600


class _Stored(msgspec.Struct, frozen=True):
    result: JobResult
    version: Literal[1] = 1


def is_fresh(result: JobResult) -> bool:
    return 0 <= time.time() - result.finished < FRESH_SECONDS


class KnownResults:
    def __init__(self, context: Context, workspace: Workspace) -> None:
        self._context, self._workspace = context, workspace
        self._folder = workspace.repo.state("results")

    def get(self, tree: str, job: Job) -> JobResult | None:
        stored = record_files.load(self.path(tree, job), _Stored)
        return stored.result if stored else None

    def put(self, tree: str, job: Job, result: JobResult) -> None:
        if result.interrupted or result.missing_service:
            return
        os.makedirs(self._folder, exist_ok=True)
        record_files.save(self.path(tree, job), _Stored(result))
        self._drop_oldest()

    def path(self, tree: str, job: Job) -> str:
        facts = ascii((tree, job, self._surroundings()))
        return f"{self._folder}/{hashlib.sha256(facts.encode()).hexdigest()[:32]}.json"

    def _surroundings(self) -> tuple[object, ...]:
        """What decides a result, besides the commit and the job."""
        workspace, settings = self._workspace, self._context.settings
        needed = mends.load(workspace.repo).needed_files
        copied = {*needed, *(path for path in workspace.copied if not is_among(path, needed))}
        copies = [(path, size_and_time(f"{workspace.repo.root}/{path}")) for path in sorted(copied)]
        allowed = (settings.allow, settings.confined_allow)
        sandbox = (workspace.confined, workspace.for_stranger, allowed)
        return copies, sandbox, settings.services, os.environ.get("PATH")

    def _drop_oldest(self) -> None:
        paths = [f"{self._folder}/{name}" for name in os.listdir(self._folder)]
        with suppress(FileNotFoundError):  # Another run is dropping them too.
            if len(paths) > MOST_KEPT:
                for path in sorted(paths, key=os.path.getmtime)[: -MOST_KEPT // 2]:
                    os.remove(path)
