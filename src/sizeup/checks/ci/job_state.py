"""What CI keeps between the steps of one job: exported variables, outputs and the status."""

import os
import stat
import tempfile
from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import msgspec

from sizeup.checks.ci import expressions
from sizeup.checks.manifests import join
from sizeup.checks.steps import CiStep, Job

MAX_FILE_BYTES = 1_000_000  # of what one step exports

_FILES = ("GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")


class JobState:
    """For each step in turn, call `enabled`, then `prepared`, run it, and call `finished`."""

    def __init__(self, job: Job, root: str, scratch_dir: str) -> None:
        """`scratch_dir` is a folder that steps can write, outside `root`."""
        self._job, self._root = job, root
        self._folder = tempfile.mkdtemp(prefix="job-", dir=scratch_dir)
        self._temp = os.path.join(self._folder, "temp")
        os.mkdir(self._temp)
        self._exported: dict[str, str] = {}
        self._path: list[str] = []
        self._results: dict[str, Any] = {}
        self._failed = False

    def enabled(self, step: CiStep) -> bool:
        """Whether CI would run the step now. A condition that cannot be known holds."""
        if self._failed and not expressions.STATUS.search(step.condition):
            holds = False
        else:
            holds = bool(expressions.condition(step.condition or True, self._contexts(step)))
        if not holds:
            self._record(step, "skipped", {})
        return holds

    def prepared(self, step: CiStep, env: Mapping[str, str]) -> tuple[CiStep, dict[str, str]]:
        """The step with its last expressions filled in, and its whole environment."""
        contexts = self._contexts(step)
        files = {name: os.path.join(self._folder, name.lower()) for name in _FILES}
        for path in files.values():
            self._take(path)
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666))
        runner = {"RUNNER_OS": "Linux", "RUNNER_TEMP": self._temp, "GITHUB_WORKSPACE": self._root}
        whole = {**env, "CI": "true", **contexts["env"], **runner, **files}
        if self._path:
            whole["PATH"] = os.pathsep.join([*reversed(self._path), whole.get("PATH", os.defpath)])
        folder = expressions.finish(step.folder, contexts)
        filled = msgspec.structs.replace(
            step,
            command=expressions.finish(step.command, contexts),
            folder=join("", os.path.relpath(os.path.join(self._root, folder), self._root)),
            env={name: contexts["env"][name] for name in step.env},
        )
        return filled, whole

    def finished(self, step: CiStep, passed: bool) -> None:
        env, path, outputs, _ = (self._take(os.path.join(self._folder, n.lower())) for n in _FILES)
        self._exported |= _assignments(env)
        self._path += filter(None, path.splitlines())
        self._record(step, "success" if passed else "failure", _assignments(outputs))
        self._failed |= not passed and not step.may_fail

    def _record(self, step: CiStep, outcome: str, outputs: Mapping[str, str]) -> None:
        conclusion = "success" if outcome == "failure" and step.may_fail else outcome
        self._results[step.id] = {"outcome": outcome, "conclusion": conclusion, "outputs": outputs}

    def _contexts(self, step: CiStep) -> dict[str, Any]:
        env: dict[str, str] = {}
        contexts = {
            "env": env,
            "steps": self._results,
            "github": {"workspace": self._root},
            "runner": {"temp": self._temp},
            "success": lambda: not self._failed,
            "failure": lambda: self._failed,
            "always": lambda: True,
            "cancelled": lambda: False,
        }
        env |= {name: expressions.finish(text, contexts) for name, text in self._job.env.items()}
        env |= self._exported
        env |= {name: expressions.finish(text, contexts) for name, text in step.env.items()}
        return contexts

    @staticmethod
    def _take(path: str) -> str:
        """Reads and removes a file. A step may have put a link to one of the user's there."""
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except FileNotFoundError:
            return ""
        except OSError:
            os.unlink(path)
            return ""
        with open(descriptor, encoding="utf-8-sig", errors="replace") as file:
            plain = stat.S_ISREG(os.fstat(descriptor).st_mode)
            os.unlink(path)
            return file.read(MAX_FILE_BYTES).replace("\0", "") if plain else ""


def _assignments(text: str) -> dict[str, str]:
    """Lines of `NAME=value`, and blocks from `NAME<<END` to `END`."""
    found = {}
    lines = iter(text.split("\n"))
    for line in lines:
        name, sign, value = line.partition("=")
        if "<<" in name:
            name, _, end = line.partition("<<")
            found[name] = "\n".join(takewhile(end.__ne__, lines))
        elif sign:
            found[name] = value
    found.pop("", None)
    return found
