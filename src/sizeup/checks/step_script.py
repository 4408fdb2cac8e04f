"""Starts a step as CI does: its text goes in a file, which its shell is given."""

import os
import tempfile
from typing import Any

from sizeup import process
from sizeup.checks.steps import CiStep
from sizeup.workspace.run_workspace import Workspace

NAME = "ci-step"  # of the file, which its shell names in each error


def run(workspace: Workspace, step: CiStep, env: dict[str, str], **options: Any) -> process.Exit:
    """`options` are those of `Workspace.run`."""
    if not os.path.isdir(os.path.join(workspace.path, step.folder)):
        return process.Exit(1, f"There is no folder {step.folder}.", "exit", 0)
    if log := options.get("log"):
        os.makedirs(os.path.dirname(log), exist_ok=True)
        with open(log, "ab") as file:
            file.write(os.fsencode(f"$ {step}\n"))
    with tempfile.TemporaryDirectory(dir=workspace.scratch_dir, ignore_cleanup_errors=True) as own:
        with open(script := f"{own}/{NAME}", "wb") as file:
            file.write(os.fsencode(f"{step.command}\n"))
        shell = [word.replace("{0}", script) for word in step.shell]
        return workspace.run(shell, env, step.folder, **options)
