import json
import signal
import subprocess
import sys
from collections import Counter
from itertools import count
from pathlib import Path

import pytest

from sizeup.history import store
from tests.pipeline.samples import FIXED, NOT_BAD, WRONG, gaps, made, modules
from tests.support.processes import is_running, wait_until
from tests.support.repos import SIZEUP
from tests.support.script import step

REQUEST = "Fix total_price in shop/cart.py"


def through_every_phase(script):
    """A run that is repaired, escalates, is designed, builds in waves, and has a gap fixed."""
    script.on("build", when="sized up as small", write=WRONG)
    script.on("build", when="checks now fail", write=FIXED | {"db/schema.sql": "-- orders\n"})
    script.plan(step("a"), step("b"), step("c", "a", "b"))
    for name in "abc":
        script.step(name, write=made(name))
    script.on("build", when="## The gaps", write=modules(1))
    script.on("review", when="+PART = 0").on("review", say=gaps("Add the part"))


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("share", range(4))
def test_a_run_killed_at_any_save_resumes_to_the_same_tree(project, script, share):
    through_every_phase(script)
    args = ("run", REQUEST, *script.args, "--check", NOT_BAD)
    whole = project.json(*args)
    tree = project.git("rev-parse", f"{whole['branch']}^{{tree}}")
    subjects = project.git("log", "--format=%s", whole["branch"])
    calls = Counter((call.stage, call.rule) for call in script.calls())
    assert {stage for stage, _ in calls} == {
        "build",
        "plan",
        "design",
        "review",
        "compound_quality",
    }

    for moment in count(1 + share, 4):
        (script.folder / "calls.jsonl").unlink()
        with store.connect(project.repo) as db:  # or the last escalation would send this run full
            db.execute("UPDATE runs SET title = 'Earlier'")
        dying = [sys.executable, Path(__file__).with_name("dying.py"), str(moment), *args]
        ended = subprocess.run(dying, cwd=project.path, capture_output=True)
        if ended.returncode != -signal.SIGKILL:
            assert (ended.returncode, moment > 50) == (0, True), ended.stderr
            break
        before = len(script.calls())
        latest = Path(project.repo.state("runs", "latest")).read_text()
        saved = json.loads(Path(project.repo.state("runs", latest, "state.json")).read_text())

        result = project.json("resume")

        assert (result["status"], result["id"] != whole["id"]) == ("done", True), moment
        assert project.git("rev-parse", f"{result['branch']}^{{tree}}") == tree, moment
        assert project.git("log", "--format=%s", result["branch"]) == subjects, moment
        # A call is made again only if it was cut off, or ended as its neighbour was saving.
        repeated = Counter((call.stage, call.rule) for call in script.calls()) - calls
        unsaved = saved["usage"]["open_calls"] + (saved["phase"] == "build")
        assert repeated.total() <= unsaved, moment
        finished = [task["id"] for task in saved["plan"]["steps"] if task["status"] != "waiting"]
        again = "".join(call.prompt for call in script.calls()[before:])
        assert not [name for name in finished if f"Your step\n\nMake {name}" in again], moment
        assert project.json("runs")[0]["status"] == "done", moment


def start(project, script, *args):
    """A run whose agent has edited a file and now hangs."""
    marker = script.folder / "working"
    script.on("build", times=1, write=made("half"), shell=f"touch {marker}", sleep=600)
    script.on("build", write=FIXED)
    command = [SIZEUP, "run", REQUEST, *script.args, "--check", "true", "--json", *args]
    child = subprocess.Popen(command, cwd=project.path, stdout=subprocess.PIPE, text=True)
    wait_until(marker.exists)
    return child, script.calls("build")[0].pid


@pytest.mark.parametrize("signals", [[signal.SIGINT], [signal.SIGINT] * 5, [signal.SIGTERM]])
def test_an_interrupt_ends_the_agent_and_saves_its_work(project, script, signals):
    child, agent = start(project, script)
    for number in signals:
        child.send_signal(number)
    result = json.loads(child.communicate()[0])
    assert (child.returncode, result["status"], is_running(agent)) == (130, "paused", False)
    assert project.git("show", f"{result['saved_ref']}:shop/half.py") == "NAME = 'half'"
    assert "+NAME = 'half'" in project.sizeup("show", "--diff").stdout
    assert project.json("resume")["files"] == ["shop/cart.py", "shop/half.py"]


def test_an_interrupt_ends_agents_that_work_side_by_side(project, script):
    script.plan(step("half"), step("b")).step("b", times=1, sleep=600)
    child, _ = start(project, script, "--full")
    wait_until(lambda: len(script.calls("build")) == 2)
    child.send_signal(signal.SIGINT)
    child.communicate()
    assert child.returncode == 130
    assert not any(is_running(call.pid) for call in script.calls())
    assert project.json("resume")["files"] == ["shop/cart.py", "shop/half.py"]


def test_resume_first_ends_the_agent_that_a_killed_run_left(project, script):
    child, agent = start(project, script)
    assert "still going" in project.sizeup("resume", code=2).stderr
    assert project.json("runs")[0]["status"] == "running"
    child.kill()
    child.communicate()
    assert "+NAME = 'half'" in project.sizeup("show", "--diff").stdout
    result = project.json("resume")
    assert (result["files"], is_running(agent)) == (["shop/cart.py", "shop/half.py"], False)


def test_a_killed_runs_work_outlives_the_reuse_of_its_worktree(project, script, run):
    child, agent = start(project, script)
    child.kill()
    child.communicate()
    [killed] = project.json("runs")
    assert (run()["files"], is_running(agent)) == (["shop/cart.py"], False)
    assert project.json("resume", killed["id"])["files"] == ["shop/cart.py", "shop/half.py"]


def test_a_rate_limit_pauses_and_teaches_nothing(project, script, run):
    script.plan(step("a"), step("b", "a")).step("a", write=made("a"))
    script.step("b", times=1, exit=75).step("b", write=made("b"))
    assert run("--full", code=3)["paused_for"] == "rate_limit"
    assert project.json("runs")[0]["actual_files"] is None
    assert len(project.json("resume")["commits"]) == 2
    assert script.stages[:4] == ["plan", "build", "build", "build"]


def test_an_agent_that_crashes_leaves_its_work_to_take(project, script, run):
    script.on("build", write=FIXED, exit=9)
    result = run(code=1)
    assert (result["files"], result["commits"]) == (["shop/cart.py"], [])
    assert "--unfinished" in project.sizeup("apply", code=2).stderr
    project.sizeup("apply", "--unfinished")
    assert project.read("shop/cart.py") == FIXED["shop/cart.py"]


@pytest.mark.parametrize(
    ("limit", "why"),
    [("max_calls = 1", "calls"), ("call_timeout = 3", "time")],
)
def test_a_limit_pauses_with_the_work_kept(project, script, run, limit, why):
    project.commit({"sizeup.toml": limit})
    script.on("build", times=1, write=WRONG | made("a"), sleep=600 * (why == "time"))
    script.on("build", write=FIXED)
    assert run("--check", NOT_BAD, code=3)["paused_for"] == why
    assert project.json("resume")["files"] == ["shop/a.py", "shop/cart.py"]


def test_resuming_a_finished_run_only_reports_it(project, script, run):
    script.on("build", write=FIXED)
    assert run() == project.json("resume")
    assert len(script.calls()) == 1


@pytest.mark.parametrize(("text", "told"), [("{", "damaged"), ('{"format": 99}', "newer")])
def test_a_state_that_cannot_be_read_is_named_and_kept(project, script, run, text, told):
    script.on("build", write=FIXED)
    state = Path(run()["dir"], "state.json")
    state.write_text(text)
    assert told in project.sizeup("resume", code=1).stderr
    assert state.read_text() == text


def test_a_killed_runs_work_follows_a_renamed_repository(project, script):
    child, _ = start(project, script)
    child.kill()
    child.communicate()
    project.path = project.path.rename(project.path.with_name("store"))
    assert project.json("resume")["files"] == ["shop/cart.py", "shop/half.py"]
    project.sizeup("clean")
    assert len(project.git("worktree", "list").splitlines()) == 1
