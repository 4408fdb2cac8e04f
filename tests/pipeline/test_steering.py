"""Corrections to a run that is going, and taking one over with `sizeup open`."""

import json
import signal
import subprocess

import pytest

import sizeup
from tests.pipeline.samples import FIXED, NOT_BAD, made
from tests.support.processes import wait_until
from tests.support.repos import SIZEUP
from tests.support.script import step

MORE = "Also add a NAME to shop/a.py"
BOTH = ["shop/a.py", "shop/cart.py"]
# It never ends on the first version of the work.
SLOW_CHECK = "echo checking; test -e shop/a.py || test ! -e shop/first.py || sleep 600"


def background(project, *args):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([SIZEUP, *args, "--json"], cwd=project.path, **pipes)


def opened_with(project, edit, check, code=0):
    done = project.sizeup("open", "--json", "--check", check, "--", edit, code=code)
    return json.loads(done.stdout)


def read_until(child, text):
    while text not in (line := child.stderr.readline()):
        assert line, f"it ended without saying {text!r}"


@pytest.fixture
def checking(project, script):
    """A run whose agent has finished, and whose check hangs."""
    script.on("build", when=MORE, write=made("a")).on("build", write=made("first"))
    child = background(project, "run", "quick: Add first", *script.args, "--check", SLOW_CHECK)
    read_until(child, "echo checking")
    yield child
    child.terminate()
    child.communicate()


def test_a_result_can_be_seen_tried_and_corrected_during_its_checks(project, script, checking):
    assert "+NAME = 'first'" in project.sizeup("show", "--diff").stdout
    assert "first" in project.sizeup("try", "--", "cat shop/first.py").stdout
    revised = project.json("revise", MORE)
    assert (revised["status"], revised["files"]) == ("done", ["shop/a.py", "shop/first.py"])
    assert json.loads(checking.stdout.read())["id"] == revised["id"]
    assert script.stages == ["build", "build"]


def test_a_revision_with_other_options_stops_the_run_and_goes_on_from_it(project, checking):
    revised = project.json("revise", MORE, "--check", "true")
    stopped = json.loads(checking.stdout.read())
    assert (stopped["paused_for"], revised["revises"]) == ("revised", stopped["id"])
    assert project.json("apply")["files"] == ["shop/a.py", "shop/first.py"]


def test_open_takes_over_during_the_checks(project, checking):
    opened = opened_with(project, "echo 1 > shop/a.py", "true")
    assert (opened["status"], opened["files"]) == ("done", ["shop/a.py", "shop/first.py"])


def test_a_correction_reaches_the_next_step_the_builder_and_the_reviewer(project, script):
    script.plan(step("x"), step("y", "x"))
    script.step("x", write=made("x")).step("y", write=made("y")).on("build", write=made("a"))
    inboxes, plans = [], []

    def correct(event):
        plans.extend([event.text] * (event.kind == "planned"))
        if (event.kind, event.label) == ("started", "x"):
            inboxes[0](MORE)

    options = {"agent_cmd": script.command, "offline": True, "checks": "true"}
    result = sizeup.run(
        "full: Add x and y", project.path, on_event=correct, on_start=inboxes.append, **options
    )
    assert (result.status, plans) == ("done", ["1. Make x\n2. Make y"])
    assert [MORE in call.prompt for call in script.calls("build")] == [False, True, True]
    assert MORE in script.calls("review")[0].prompt
    assert not inboxes[0]("Too late")


def test_a_correction_outlives_a_pause(project, script):
    script.on("build", times=1, write=FIXED).on("build", times=1, exit=75)
    script.on("build", when=MORE, write=made("a"))
    inboxes, left = [], [MORE]

    def correct(event):
        if event.kind == "started" and left:
            inboxes[0](left.pop())

    options = {"agent_cmd": script.command, "offline": True, "checks": "true"}
    sizeup.run("quick: Fix it", project.path, on_event=correct, on_start=inboxes.append, **options)
    assert project.json("resume")["files"] == BOTH


@pytest.fixture
def first(script, run):
    script.on("build", times=1, write=FIXED)
    return run()


def test_what_is_changed_by_hand_becomes_a_checked_revision(project, script, first):
    edit = "echo 1 > shop/a.py; git add -A; git commit -qm 'Add a, my way'; echo 2 >> shop/a.py"
    opened = opened_with(project, edit, NOT_BAD)
    assert (opened["status"], opened["revises"], opened["agent_calls"]) == ("done", first["id"], 0)
    assert opened["checks"] == {NOT_BAD: "passed"}
    project.sizeup("apply")
    assert project.read("shop/a.py") == "1\n2\n"
    assert project.git("log", "-1", "--format=%s") == "Add a, my way"
    script.on("build", write=made("b"))
    project.json("revise", "Add b", "--check", "true")
    assert "by hand since\n\n- shop/a.py" in script.calls()[-1].prompt


def test_prose_that_is_edited_by_hand_needs_no_review(project, first):
    opened = json.loads(project.sizeup("open", "--json", "--", "echo More >> README.md").stdout)
    assert (opened["evidence"], opened["agent_calls"]) == ("prose", 0)


def test_an_edit_that_breaks_a_check_is_not_done(project, first):
    opened = opened_with(project, "echo BAD > shop/a.py", NOT_BAD, code=1)
    assert opened["checks"] == {NOT_BAD: "failed"}


def test_a_look_that_changes_nothing_leaves_no_run(project, first):
    assert "Nothing changed" in project.sizeup("open", "--", "ls").stdout
    assert "Cannot run nowhere" in project.sizeup("open", "--", "nowhere", "x", code=2).stderr
    assert [one["id"] for one in project.json("runs")] == [first["id"]]
    assert project.json("show")["id"] == first["id"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGHUP])
def test_edits_survive_a_kill(project, first, tmp_path, how):
    edit = f"echo mine > shop/a.py; touch {tmp_path}/edited; exec sleep 600"
    child = subprocess.Popen([SIZEUP, "open", "--check", "true", "--", edit], cwd=project.path)
    wait_until((tmp_path / "edited").exists)
    child.send_signal(how)
    child.wait()
    project.sizeup("clean")
    assert project.json("resume")["files"] == BOTH
