"""The whole loop, from intake to the next intake, through the installed command."""

import json
from pathlib import Path

import pytest

from benchmarks import learning
from sizeup.history import runs, store
from sizeup.learning import outcome_jobs
from tests.pipeline.samples import FIXED
from tests.support.model_server import Answer, Read, Say, Write
from tests.support.script import step
from tests.support.side_model import SOCKETS

NAME = SOCKETS["name"]
REQUEST = "Fix total_price in shop/cart.py: it skips the first item"
INTAKE = {
    "p_large": 0.03,
    "skill_plan": {"plan": ["brainstorming"], "build": [NAME], "review": ["two-stage-review"]},
    "skill_rationale": {NAME: "Totals are pushed to open carts"},
    "generated_skills": [SOCKETS],
    "review_focus": ["stale totals"],
    "risk_areas": ["dropped sockets"],
}
OUTCOME = {
    "skill_effectiveness": {NAME: {"verdict": "effective", "learning": "Resync mattered"}},
    "refinements": [{"skill": NAME, "addition": "Send totals in whole cents."}],
    "generated_skill_verdict": {NAME: "keep_and_refine"},
}


def run(project, *args, code=0):
    result = project.json("run", REQUEST, "--check", "true", *args, code=code)
    outcome_jobs.wait(project.repo, 60)
    return result


def state(project):
    return next(row["state"] for row in project.json("skills", "list") if row["name"] == NAME)


def test_a_full_run_gives_each_stage_its_skills_and_reports_back(project, script):
    script.on("intake", say={**INTAKE, "p_large": 0.8}).on("outcome", say=OUTCOME)
    script.plan(step("cart")).on("build", write=FIXED)
    script.on("review", times=1, say={"gaps": [{"problem": "No test of an empty cart"}]})
    result = run(project, "--agent-cmd", script.command, code=None)
    assert (script.stages[:4], script.stages[-1]) == (
        ["intake", "plan", "build", "review"],
        "outcome",
    )
    assert json.loads(Path(result["dir"], "skill-plan.json").read_text())["selected_by"] == "model"
    first = {call.stage: call.prompt for call in reversed(script.calls())}
    assert "brainstorming" in first["plan"] and "Reconnect the socket" not in first["plan"]
    assert 0 < first["build"].index("Totals are pushed") < first["build"].index("Reconnect the")
    assert "stale totals" in first["review"] and "dropped sockets" in first["review"]
    for part in ("No test of an empty cart", "brainstorming (given to plan)", "; on probation)"):
        assert part in first["outcome"]
    guidance = first["outcome"].partition("<guidance-as-given>")[2].partition("</guidance")[0]
    assert "Reconnect the socket" in guidance and "+    return sum(prices)" in first["outcome"]


def test_a_failed_run_is_analysed_with_its_errors(project, script):
    script.on("intake", say=INTAKE).on("build", write=FIXED).on("outcome", say=OUTCOME)
    check = "grep -q 1: shop/cart.py || { echo the-total-is-off; exit 1; }"
    result = run(project, "--agent-cmd", script.command, "--quick", "--check", check, code=1)
    assert result["status"] == "failed"
    assert "the-total-is-off" in script.calls("outcome")[0].prompt


@pytest.mark.parametrize("code", [75, 77])
def test_a_rate_limit_or_a_bad_key_teaches_nothing(project, script, code):
    script.on("intake", say=INTAKE).on("build", exit=code)
    run(project, "--agent-cmd", script.command, code=None)
    with store.connect(project.repo) as db:
        assert db.execute("SELECT * FROM skill_tallies").fetchall() == []
    assert script.stages == ["intake", "build"]


def test_a_skill_is_written_refined_and_graduated_through_claude_code(project, use_agent):
    claude = use_agent("claude")
    intake = claude.when("You size up a coding request", Answer(INTAKE))
    judge = claude.when("Judge what each skill did", Answer(OUTCOME))
    fix = Read("shop/cart.py"), Write("shop/cart.py", FIXED["shop/cart.py"]), Say("Fixed.")
    build = claude.when("sized up as small", *fix)
    states = []
    for _ in range(3):
        result = run(project)
        states.append(state(project))
    assert states == ["probation", "probation", "curated"]
    for seen in (intake.requests[0], judge.requests[0]):
        assert "haiku" in seen.model
        assert set(seen.tools) <= {"StructuredOutput", "DeferredToolPlaceholder"}
    assert "2 of 2 runs passed; helped in 2] Lesson: Resync mattered" in intake.requests[-1].prompt
    assert "whole cents" not in build.requests[0].prompt
    assert build.requests[-1].prompt.count("Send totals in whole cents.") == 1
    with store.connect(project.repo) as db:
        (span,) = [span for span in runs.spans(db, result["id"]) if span.stage == "outcome"]
        total = runs.get(db, result["id"]).cost_usd
    assert span.cost_usd > 0
    assert total == pytest.approx(result["cost_usd"] + span.cost_usd, abs=1e-4)


def test_in_200_simulated_runs_a_harmful_skill_goes_and_a_helpful_one_rises(tmp_path):
    fixed = learning.simulate(tmp_path / "a", learning.Setup(learns=False), runs=40)
    late = learning.simulate(tmp_path / "b", learning.Setup())[100:]
    assert learning.share(fixed, learning.HARMFUL) > 0.6 > learning.share(fixed, learning.HELPFUL)
    assert learning.share(late, learning.HARMFUL) == 0
    assert learning.share(late, learning.HELPFUL) > 0.7
