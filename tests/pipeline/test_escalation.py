import json

import pytest

from sizeup.pipeline.escalation import only_asks_for_a_look
from tests.pipeline.samples import FIXED, NOT_BAD, WRONG, made, modules
from tests.support.script import step

QUICK = "sized up as small"


def test_a_sixth_source_file_stops_the_agent_and_keeps_its_work(project, script, run):
    script.on("build", when=QUICK, write=modules(6), sleep=600)
    script.plan(step("a")).step("a", write=made("a"))

    result = run()

    assert (result["status"], result["route"], result["escalated"]) == ("done", "quick", True)
    assert (len(result["files"]), len(result["commits"])) == (7, 2)
    plan = script.calls("plan")[0].prompt
    assert "6 source files" in plan
    assert "+PART = 5" in plan
    [record] = project.json("runs")
    assert (record["escalation"], record["actual_files"]) == ("files", 7)
    assert json.loads(project.sizeup("stats", "--jsonl").stdout)["outcome"] == "escalated"


def test_tests_and_docs_do_not_count(script, run):
    extra = {f"{place}{n}.{kind}": "x = 1\n" for n in range(4) for place, kind in
             [("tests/test_", "py"), ("docs/page", "md")]}  # fmt: skip
    script.on("build", write=modules(5) | extra)
    assert not run()["escalated"]


def test_with_nothing_left_it_goes_straight_to_checks_and_review(script, run):
    script.on("build", write={"migrations/0002_orders.sql": "CREATE TABLE orders (id);"}).plan()
    result = run()
    assert (result["status"], result["escalated"]) == ("done", True)
    assert script.stages == ["build", "plan", "review"]


def test_the_agent_can_ask_for_a_plan_before_editing(script, run):
    script.on("build", when=QUICK, say={"status": "escalate", "summary": "It spans two services"})
    script.plan(step("a")).step("a", write=made("a"))
    assert len(run()["commits"]) == 1
    assert "Look before you edit" in script.calls()[0].prompt
    assert "It spans two services" in script.calls("plan")[0].prompt


def test_checks_that_still_fail_after_repairs_escalate(project, script, run):
    script.plan(step("a")).step("a", write=FIXED)
    script.on("build", shell="echo '# BAD' >> shop/cart.py")
    assert run("--check", NOT_BAD)["status"] == "done"
    assert script.stages[:4] == ["build", "build", "build", "plan"]
    assert project.json("runs")[0]["escalation"] == "checks"


@pytest.mark.parametrize("how", ["flag", "prefix", "setting"])
def test_the_users_word_keeps_a_run_quick(project, script, run, how):
    if how == "setting":
        project.commit({"sizeup.toml": 'quick_mode_detection = "always_quick"'})
    script.on("build", write=modules(7))
    result = run(*["--quick"] * (how == "flag"), request="quick: " * (how == "prefix") + "Tidy up")
    assert (result["status"], result["escalated"], script.stages) == ("done", False, ["build"])
    assert any("7 source files" in note for note in result["notes"])
    assert project.json("runs")[0]["override"] == how


def test_an_agent_that_asks_for_a_plan_against_the_users_word_is_sent_back(script, run):
    script.on("build", times=1, say={"status": "escalate", "summary": "Big"})
    script.on("build", write=FIXED)
    assert (run("--quick")["status"], script.stages) == ("done", ["build", "build"])


def test_a_hook_that_refuses_half_done_work_does_not_end_the_run(project, script, run):
    hook = project.path / ".git/hooks/pre-commit"
    hook.write_text(f"#!/bin/sh\n{NOT_BAD}\n")
    hook.chmod(0o755)
    script.on("build", when=QUICK, write=modules(5) | WRONG)
    script.plan(step("a")).step("a", write=FIXED)
    assert len(run()["files"]) == 6


def test_a_real_checkpoint_escalates_and_is_never_buried(project, script, run):
    ask = "Deploy to staging and confirm with the team"
    script.on("build", write=FIXED, say={"status": "checkpoint", "summary": ask}).plan()
    result = run(code=3)
    assert (result["escalated"], result["message"]) == (True, ask)
    assert project.json("resume", "--answer", "They agree")["status"] == "done"


def test_a_simple_checkpoint_is_a_line_in_the_report(project, script):
    look = "Refresh the login page and look at the total"
    script.on("build", write=FIXED, say={"status": "checkpoint", "summary": look})
    done = project.sizeup("run", "Fix the total in shop/cart.py", *script.args, "--check", "true")
    assert look in done.stdout
    assert script.stages == ["build"]


@pytest.mark.parametrize(
    "text",
    [
        "Look at the dashboard and tell me the API key",
        "Which colour? See the page",
        "The database is down, so only half is done. Start it, see docs/db.md.",
    ],
)
def test_a_checkpoint_that_needs_an_answer_is_no_glance(text):
    assert not only_asks_for_a_look(text)


def test_a_checkpoint_is_asked_before_the_plan_is_built(project, script, run):
    script.on("build", when=QUICK, say={"status": "checkpoint", "summary": "Drop the table?"})
    script.plan(step("a")).step("a", write=made("a"))
    assert (run(code=3)["message"], script.stages) == ("Drop the table?", ["build", "plan"])
    assert project.json("resume", "--answer", "Keep it")["status"] == "done"
    assert "Answer: Keep it" in script.calls("build")[1].prompt


@pytest.mark.parametrize(
    "answer",
    [{"status": "escalate", "summary": None}, {"status": "Failed", "summary": "No", "verify": 1}],
)
def test_an_agent_that_says_it_did_not_finish_is_never_done(script, run, answer):
    script.on("build", write=FIXED, say=answer).plan()
    assert run(code=None)["escalated"]
    assert run("--quick", code=1)["status"] == "failed"
