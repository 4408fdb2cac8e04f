"""Writes small projects, and reads their plans."""

import json
import tempfile
import textwrap
from pathlib import Path

import yaml

from sizeup.checks import choosing
from sizeup.checks.manifests import Tree
from sizeup.config import Settings

PYTHON = {"pyproject.toml": "[project]\nname = 'p'\n", "tests/test_a.py": "def test_a(): pass"}
WORKFLOW = ".github/workflows/ci.yml"


def tree_of(files):
    root = Path(tempfile.mkdtemp())
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(
            text if isinstance(text, bytes) else textwrap.dedent(text).encode()
        )
    return Tree(str(root), lambda: sorted(files))


def plan_of(files, recipe=None, **settings):
    return choosing.plan(tree_of(files), Settings(**settings), recipe)


def job(*steps, **fields):
    """A GitHub job. An underscore in a field's name stands for a hyphen."""
    fields = {name.strip("_").replace("_", "-"): value for name, value in fields.items()}
    listed = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {"runs-on": "ubuntu-latest", **fields, "steps": listed}


def workflow(jobs, on="pull_request", file=WORKFLOW, **fields):
    return {file: yaml.safe_dump({"on": on, **fields, "jobs": jobs}, sort_keys=False)}


def ci(*steps, **fields):
    return workflow({"all": job(*steps, **fields)})


def package(folder="", **scripts):
    scripts = {name.replace("_", ":"): line for name, line in scripts.items()}
    return {f"{folder}package.json": json.dumps({"scripts": scripts})}


def steps_of(plan):
    return [step for one in plan.jobs for step in one.steps]


def checks(plan):
    return [str(step) for step in steps_of(plan) if step.role == "check"]


def reasons(plan):
    return {one.step: one.reason for one in plan.not_run}
