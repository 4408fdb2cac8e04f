"""Runs as the workspace sees them, without a pipeline."""

import os
import subprocess
import sys
from pathlib import Path

import msgspec

from sizeup.checks import agent_setup, choosing
from sizeup.checks.manifests import Tree
from sizeup.config import Settings
from sizeup.workspace import applying
from sizeup.workspace.run_workspace import Workspace
from sizeup.workspace.start import starting_point
from sizeup.workspace.versions import Versions
from tests.support.repos import Project

_DIES = """
import os, sys, threading, time, msgspec
from sizeup import process
from sizeup.config import Settings
from sizeup.workspace.git import discover
from sizeup.workspace.run_workspace import Workspace
from sizeup.workspace.start import Start
repo, run, start = discover(), sys.argv[1], msgspec.json.decode(sys.argv[2], type=Start)
ws = Workspace.open(repo, Settings(), run, start, start.base)
def die(line):
    print(line, flush=True)
    os.kill(os.getpid(), 9)
process.run(sys.argv[3] + "; echo $$; exec sleep 60", cwd=ws.path, env=None, timeout=60,
            process_dir=repo.state("runs", run, "processes"), on_line=die)
"""


class Job:
    def __init__(self, project, run="r1", **settings):
        self.project, self.run = project, run
        self.repo = project.repo
        admitted = os.environ.get("SIZEUP_ALLOW")  # the `shared` fixture's folder
        self.settings = Settings(**{"allow": (admitted,) if admitted else (), **settings})
        self.start = starting_point(self.repo, run, self.settings.copy)

    def open(self, head=None, **place):
        head = head or self.start.base
        return Workspace.open(self.repo, self.settings, self.run, self.start, head, **place)

    def deliver(self, *changes):
        """Makes one commit of each change, and gives the last."""
        with self.open() as ws:
            for number, files in enumerate(changes, 1):
                inside(ws).write(files)
                ws.commit(f"Step {number}")
            return ws.head

    def prepare(self, ws, **limits):
        plan = choosing.plan(Tree(ws.path, ws.files), self.settings)
        return agent_setup.prepare(ws, self.settings, plan, {"timeout": 60, **limits})

    def die_after(self, command):
        """Is killed while `command`, its agent, lingers. Gives the agent's process id."""
        start = msgspec.json.encode(self.start).decode()
        argv = [sys.executable, "-c", _DIES, self.run, start, command]
        done = subprocess.run(argv, cwd=self.project.path, capture_output=True, text=True)
        assert done.returncode == -9, done.stderr
        return int(done.stdout)


def inside(ws):
    return Project(ws.path)


def fingerprint(project):
    """Every file of the checkout, with its index, HEAD and configuration."""
    paths = [p for p in project.path.rglob("*") if ".git" not in p.parts and p.is_file()]
    paths += [project.path / ".git" / name for name in ("index", "HEAD", "config")]
    files = {path: path.read_bytes() for path in paths if path.exists()}
    return files, project.git("branch", "--list", "main", "-v"), project.git("stash", "list")


def hook(project, name, script):
    path = Path(project.path, ".git", "hooks", name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    os.chmod(path, 0o755)


def apply(repo, start, tip):
    with applying.planning(repo) as checkout:
        applied, _ = checkout.add(Versions(repo.root, start.base, tip))
        checkout.carry_out()
    return applied


def conflicts(repo, start, tip):
    return applying.Application(repo).conflicts(Versions(repo.root, start.base, tip))
