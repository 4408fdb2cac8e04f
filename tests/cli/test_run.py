"""`run` and its companions, as a person sees them."""

import os
import pty
import select
import shlex
import subprocess
import termios
from pathlib import Path

import pytest

from sizeup.cli import terminal, watch
from tests.pipeline.samples import FIXED, made
from tests.support.processes import wait_until
from tests.support.repos import SIZEUP
from tests.support.script import step

REQUEST = "Fix total_price in shop/cart.py"


class Screen:
    """sizeup on a terminal of its own."""

    def __init__(self, project, *args, **env):
        self.ours, self.theirs = pty.openpty()
        self.seen = ""
        self.child = subprocess.Popen(
            [SIZEUP, *args, "--check", "true"],
            cwd=project.path,
            stdin=self.theirs,
            stdout=self.theirs,
            stderr=self.theirs,
            env={**os.environ, "TERM": "xterm", **env},
        )

    def expect(self, text):
        while text not in self.seen:
            assert select.select([self.ours], [], [], 90)[0], self.seen
            self.seen += os.read(self.ours, 65536).decode(errors="replace")
        return self

    def type(self, text):
        os.write(self.ours, text.encode())
        return self


def test_the_report_says_what_happened_and_what_to_type_next(project, script):
    script.on("build", write=FIXED)
    done = project.sizeup("run", REQUEST, *script.args, "--check", "true")
    rows = dict(line.split(None, 1) for line in done.stdout.splitlines())
    assert (rows["done"], rows["files"]) == (REQUEST, "shop/cart.py  +1 -1")
    assert (rows["agent"], rows["evidence"]) == ("Done.", "given: the check that you gave passed")
    assert all(f"sizeup {verb}" in done.stdout for verb in ("try", "revise", "discard"))
    assert "1 agent call" in rows["took"]
    assert "cost unknown" in rows["took"]
    assert done.stderr.startswith("quick")
    assert project.sizeup("show").stdout.startswith(done.stdout)
    assert REQUEST in project.sizeup("runs").stdout
    project.sizeup(*rows["next"].split()[1:])
    assert project.git("rev-parse", "--short=7", "HEAD") == rows["commits"][:7]


def test_escape_sequences_from_an_agent_never_reach_the_terminal(project, script):
    script.on("build", say={"status": "checkpoint", "summary": "Key?\x1b]0;owned\x07\x1b[2J"})
    done = project.sizeup("run", "--quick", REQUEST, *script.args, code=3)
    assert "Key?" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr


@pytest.mark.parametrize("env", [{}, {"NO_COLOR": "1"}])
def test_a_key_switches_to_full_and_is_recorded(project, script, env):
    script.on("build", when="sized up as small", sleep=600)
    script.plan(step("a")).step("a", write=made("a"))
    screen = Screen(project, "run", REQUEST, *script.args, **env)
    screen.expect("press f").type("f").expect("sizeup apply")
    assert screen.child.wait() == 0
    assert termios.tcgetattr(screen.theirs)[3] & termios.ECHO
    assert ("\x1b" in screen.seen) == (not env)
    [record] = project.json("runs")
    assert (record["route"], record["override"], record["escalated"]) == ("full", "key", False)


@pytest.mark.parametrize("env", [{}, {"NO_COLOR": "1"}])
def test_a_typed_line_reaches_the_agent_at_its_next_turn(project, script, env):
    wait = "until [ -e typed ]; do sleep .1; done; rm -f typed"
    script.on("build", when="fix a.py too", write=made("a")).on("build", write=FIXED, shell=wait)
    screen = Screen(project, "run", REQUEST, *script.args, **env)
    screen.expect("type a line")
    wait_until(script.calls)
    screen.type("fix a.py tooo\x7f\n").expect("you ")
    Path(script.calls()[0].cwd, "typed").touch()
    screen.expect("sizeup apply")
    assert (screen.child.wait(), script.stages) == (0, ["build", "build"])
    assert project.json("show")["files"] == ["shop/a.py", "shop/cart.py"]


def test_a_long_run_rings_when_it_stops(monkeypatch):
    rung = []
    monkeypatch.setattr(terminal, "ring", rung.append)
    for seconds in (600, 0):
        monkeypatch.setattr(watch, "LONG_SECONDS", seconds)
        with watch.watching(offer_full=False):
            pass
    assert rung == ["The run has stopped."]


def test_a_person_chooses_the_route_and_approves_the_plan(project, script):
    script.plan(step("a")).step("a", write=made("a"))
    env = {"SIZEUP_QUICK_MODE_DETECTION": "disabled"}
    screen = Screen(project, "run", REQUEST, "--guided", *script.args, **env)
    screen.expect("Quick or full?").type("full\n").expect("Go ahead").type("y\n")
    assert screen.expect("sizeup apply").child.wait() == 0


@pytest.mark.parametrize(
    ("args", "told"),
    [
        (["rnu"], "Did you mean run?"),
        (["show"], "no runs yet"),
        (["resume", "../x"], "No run matches"),
        (["run"], "Give one request"),
        (["run", "--file", "missing.md"], "Cannot read missing.md"),
        (["run", "x", "--max-cost", "0"], "above 0"),
        (["run", "x", "-C", "/"], "git init"),
    ],
)
def test_bad_usage_names_its_cause(project, args, told):
    assert told in project.sizeup(*args, code=2).stderr


def test_the_diff_is_a_patch_that_applies_whatever_the_bytes(project, script):
    script.on("build", shell=r"printf 'caf\351\n' > menu.txt; printf '\0\1' > logo.bin")
    project.sizeup("run", "--quick", REQUEST, *script.args, code=4)
    subprocess.run(f"{SIZEUP} show --diff | git apply", shell=True, cwd=project.path, check=True)
    assert (project.path / "menu.txt").read_bytes() == b"caf\xe9\n"
    assert (project.path / "logo.bin").read_bytes() == b"\0\1"


@pytest.mark.parametrize("streams", ["<&- >&- 2>&-", "2>&1 | true"])
@pytest.mark.parametrize(("edit", "code"), [(FIXED, 4), ({}, 1)])
def test_a_run_needs_nobody_to_read_it(project, script, streams, edit, code):
    script.on("build", write=edit)
    line = f"{shlex.join([SIZEUP, 'run', REQUEST, *script.args, '--json'])} {streams}"
    assert subprocess.call(["bash", "-o", "pipefail", "-c", line], cwd=project.path) == code
