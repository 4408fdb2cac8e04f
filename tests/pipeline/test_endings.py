"""What each status needs: evidence, an answer, or the agent's word that it did not finish."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizeup.pipeline.schemas import read_reply
from tests.pipeline.samples import FIXED, gaps, made
from tests.support.script import step

TEST = "from shop.cart import total_price\n\n\ndef test_{}():\n    assert total_price({}) == {}\n"
PINNING = {"tests/test_all.py": TEST.format("all", [1, 2], 3)}


@pytest.fixture
def tested(project):
    project.commit({"tests/test_cart.py": TEST.format("empty", [], 0), "conftest.py": ""})


def test_a_test_that_fails_without_the_change_proves_it_in_one_call(tested, script, run):
    script.on("build", write=FIXED | PINNING)
    result = run(unchecked=True)
    assert (result["status"], result["evidence"], script.stages) == ("done", "tested", ["build"])


def test_a_change_that_no_test_pins_is_reviewed_once(tested, script, run):
    script.on("build", write=FIXED)
    assert (run(unchecked=True)["evidence"], script.stages) == ("reviewed", ["build", "review"])


def test_a_gap_in_a_quick_run_is_fixed_and_reviewed_again(tested, script, run):
    script.on("build", times=1, write=FIXED).on("build", write=PINNING)
    script.on("review", times=1, say=gaps("Add a test"))
    result = run(unchecked=True)
    assert (result["evidence"], len(result["commits"])) == ("tested", 1)
    assert script.stages == ["build", "review", "build", "review"]


def test_a_change_that_no_check_sees_is_unverified_and_apply_says_so(project, tested, script, run):
    script.on("build", write={"report.py": "def x(:\n"})
    result = run(unchecked=True, code=4)
    assert (result["evidence"], "report.py" in result["message"]) == (None, True)
    assert "unverified" in project.sizeup("apply").stdout


def test_with_checks_switched_off_unverified_is_no_error(project, script, run):
    project.commit({"sizeup.toml": "checks = []\n"})
    script.on("build", write=FIXED)
    assert run(unchecked=True)["status"] == "unverified"


def test_prose_that_admits_to_unfinished_work_goes_to_review(tested, script, run):
    script.on("build", write=FIXED | PINNING, say="I could not do the discount.")
    run(unchecked=True)
    assert "could not do the discount" in script.calls("review")[0].prompt
    assert run(code=4)["status"] == "unverified"


@pytest.mark.parametrize("said", ['{"status": "almost"}', '{"status": "done", "summary": "Half'])
def test_a_status_that_cannot_be_read_is_never_done(script, run, said):
    script.on("build", write=FIXED, say=said)
    assert "could not be read" in run(code=4)["message"]


def test_a_step_that_fails_ends_the_build_with_its_work_committed(script, run):
    script.plan(step("a"), step("b", "a"))
    script.step("a", write=made("a"), say={"status": "failed", "summary": "No driver"})
    result = run("--full", code=1)
    assert (result["files"], len(result["commits"])) == (["shop/a.py"], 1)
    assert ("No driver" in result["message"], script.stages) == (True, ["plan", "build"])


def test_a_failure_is_not_undone_by_a_plan_with_nothing_in_it(script, run):
    script.on("build", write=FIXED, say={"status": "failed", "summary": "No driver"}).plan()
    assert "No driver" in run(code=1)["message"]


def test_a_question_ends_with_its_whole_answer_and_no_branch(project, script):
    answer = "It skips the first item.\n\n    sum(prices[1:])\n" + "More. " * 1000
    script.on("build", say={"status": "answered", "summary": answer})
    done = project.sizeup("run", "Why is total_price too low?", *script.args)
    assert answer.strip() in done.stdout
    result = project.json("show")
    assert (result["status"], result["branch"], result["next"]) == ("answered", None, None)
    assert project.git("branch", "--list", "sizeup/*") == ""


def test_the_planner_answers_a_question_too(script, run):
    script.on("plan", say='In cart.py.\n{"steps": [], "answered": true}')
    result = run("--full", request="Where are totals worked out?")
    assert (result["status"], result["summary"]) == ("answered", "In cart.py.")


def test_an_answer_is_no_way_out_of_a_request_for_a_change(script, run):
    script.on("build", say={"status": "answered", "summary": "You could use sum."})
    assert "changed nothing" in run(code=1)["message"]


@given(st.text(st.characters(exclude_characters="{}`", exclude_categories=["Cs"])), st.booleans())
def test_the_prose_before_a_status_is_kept_whole(prose, fence):
    status = json.dumps({"status": "answered"})
    account = read_reply(f"{prose}\n```json\n{status}\n```" if fence else f"{prose}\n{status}")
    assert (account.status, account.whole) == ("answered", prose.strip())


def test_what_an_agent_writes_while_it_answers_is_left_out(script, run):
    script.on("build", write=made("scratch"), say={"status": "answered", "summary": "It slices."})
    result = run(request="Why is total_price too low?")
    assert (result["status"], result["summary"], result["files"]) == ("answered", "It slices.", [])


def test_the_reviewer_hears_why_a_gap_is_mistaken(tested, script, run):
    script.on("build", times=1, write=FIXED)
    script.on("build", say={"status": "done", "summary": "sum takes an empty list"})
    script.on("review", when="takes an empty list").on("review", say=gaps("Empty carts crash"))
    assert run(unchecked=True)["evidence"] == "reviewed"
