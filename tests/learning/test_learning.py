import os
from pathlib import Path

import pytest

from sizeup.history import runs, store
from sizeup.history.learned import all_records
from sizeup.learning import outcome_jobs, outcomes, refinements, skill_records, skill_states
from tests.support import side_model
from tests.support.side_model import SOCKETS

side = side_model.side

NAME = SOCKETS["name"]
SKILL = "testing-strategy"
PRAISE = {
    "skill_effectiveness": {
        SKILL: {"verdict": "effective", "evidence": "A test came first", "learning": "Use fixtures"}
    },
    "refinements": [{"skill": SKILL, "addition": "Cover the empty cart."}],
}


@pytest.fixture(autouse=True)
def chosen(side):
    side.say("intake", {"skill_plan": {"build": [SKILL], "plan": ["brainstorming"]}})


def voted(side, *votes, **facts):
    side.say("intake", {"skill_plan": {"build": [NAME]}, "generated_skills": [SOCKETS]})
    for vote in votes:
        side.finish(side.begin(), {"generated_skill_verdict": {NAME: vote}}, **facts)
    return side.states()[NAME]


def test_the_run_does_not_wait_for_the_call_which_sees_it_all(side, tmp_path):
    gate = tmp_path / "gate"
    os.mkfifo(gate)
    side.say("outcome", PRAISE, first=f"read line < {gate}")
    facts = side.begin()._replace(stages=("build: ok",), review=("a gap",), errors=("a trace",))
    facts = facts._replace(diff="+a line", guidance="Test it first")
    side.learn(facts)
    side.learn(facts)
    assert side.total(SKILL).summary() == "1 of 1 run passed"
    gate.write_text("go\n")
    outcome_jobs.wait(side.repo, 60)
    assert side.total(SKILL).summary() == "1 of 1 run passed; helped in 1"
    assert side.calls("outcome") == [("none", 0)]
    given = (f"{SKILL} (given to build)", "Test it first", "+a line")
    for part in ("total_price", '"issue_type"', "build: ok", "a gap", "a trace", *given):
        assert part in side.prompt("outcome")
    with store.connect(side.repo) as db:
        lesson = (facts.run_id, "build", "effective", "A test came first", "Use fixtures", False)
        assert skill_records.lessons(db, SKILL) == [lesson]
        assert [(span.stage, span.ok) for span in runs.spans(db, facts.run_id)] == [("outcome", 1)]


def test_a_refinement_is_laid_over_the_skill_once_and_its_file_is_untouched(side):
    before = side.build_guidance(side.decide()).text
    for _ in range(4):
        side.finish(side.begin(), PRAISE)
    assert "Cover the empty cart." not in before
    assert side.build_guidance(side.decide()).text.count("Cover the empty cart.") == 1
    assert not Path(side.repo.state("skills")).exists()


@pytest.mark.parametrize(("answer", "first"), [("No idea.", ""), (PRAISE, "exit 75")])
def test_when_the_call_fails_the_plain_result_stands(side, answer, first):
    side.say("outcome", answer, first)
    facts = side.begin()._replace(status="failed", checks_passed=False)
    side.learn(facts)
    outcome_jobs.wait(side.repo, 60)
    assert side.total(SKILL).summary() == "0 of 1 run passed"
    with store.connect(side.repo) as db:
        assert [span.ok for span in runs.spans(db, facts.run_id)] == [False]
        assert runs.get(db, facts.run_id).cost_usd == 1.0


def test_a_paused_run_teaches_nothing(side):
    side.learn(side.begin()._replace(status="paused"))
    outcome_jobs.wait(side.repo, 60)
    assert (side.total(SKILL), side.calls("outcome")) == (None, [])


def test_there_is_no_call_offline_or_without_skills(side):
    side.learn(side.begin(), offline=True)
    side.learn(side.begin(skills=False))
    outcome_jobs.wait(side.repo, 60)
    assert (side.total(SKILL).runs, side.calls("outcome")) == (1, [])


def test_a_run_that_simply_went_well_says_nothing_new_of_a_well_known_skill(side):
    for _ in range(outcomes.ENOUGH_VERDICTS):
        side.finish(side.begin(), PRAISE)
    assert not outcomes.record(side.repo, side.settings, side.begin())
    assert outcomes.record(side.repo, side.settings, side.begin()._replace(status="failed"))


def test_a_job_whose_process_died_is_not_waited_for(side):
    job = Path(side.repo.state("outcomes", "dead.json"))
    job.parent.mkdir(parents=True)
    job.touch()
    os.utime(job, (0, 0))
    outcome_jobs.wait(side.repo, 60)
    assert not job.exists()


def test_a_skill_that_was_in_no_prompt_gets_nothing(side):
    others = ("brainstorming", "performance", "../../x")
    answer = {
        "skill_effectiveness": dict.fromkeys(others, "effective"),
        "refinements": [{"skill": name, "addition": "Do more."} for name in others],
        "generated_skill_verdict": dict.fromkeys(others, "prune"),
    }
    side.finish(side.begin(), answer)
    with store.connect(side.repo) as db:
        assert {row.skill for row in all_records(db)} == {SKILL}
        assert not any(refinements.of_skill(db, name) for name in others)


def test_what_a_strangers_run_says_is_held_until_approved(side):
    side.finish(side.begin(trusted=False), PRAISE)
    assert "empty cart" not in side.build_guidance(side.decide()).text
    assert "Use fixtures" not in side.prompt("intake")
    side.finish(side.begin(), {})
    assert "empty cart" not in side.prompt("outcome")
    with store.connect(side.repo) as db:
        assert skill_states.approve(db, SKILL).notes == 2
    assert "empty cart" in side.build_guidance(side.decide()).text
    assert "Use fixtures" in side.prompt("intake")


@pytest.mark.parametrize(
    ("votes", "state"),
    [
        (["keep", "keep"], "probation"),
        (["keep", "keep_and_refine", "keep"], "curated"),
        (["prune", "prune"], "probation"),
        (["prune", "prune", "prune"], "archived"),
        (["keep", "prune", "keep", "prune", "keep", "prune"], "probation"),
    ],
)
def test_votes_decide_a_generated_skills_fate_and_never_delete_it(side, votes, state):
    assert voted(side, *votes) == state
    assert Path(side.repo.state("skills", NAME, "SKILL.md")).exists()


@pytest.mark.parametrize(
    "facts",
    [
        {"status": "unverified", "checks_passed": False},
        {"status": "unverified"},
        {"status": "failed"},
        {"checks_passed": False},
        {"trusted": False},
    ],
)
def test_a_keep_counts_only_from_a_trusted_run_whose_checks_passed(side, facts):
    assert voted(side, "keep", "keep", "keep", **facts) == "probation"


def test_one_run_has_one_vote(side):
    voted(side, "keep")
    facts = side.begin()
    for _ in range(3):
        side.finish(facts, {"generated_skill_verdict": {NAME: "prune"}})
    assert side.states() == {NAME: "probation"}


def test_a_restored_skill_is_not_archived_by_its_old_prunes(side):
    voted(side, "prune", "prune", "prune")
    with store.connect(side.repo) as db:
        assert skill_states.restore(db, NAME) == "probation"
    assert voted(side, "prune") == "probation"


def test_votes_cannot_archive_a_curated_skill(side):
    for _ in range(3):
        side.finish(side.begin(), {"generated_skill_verdict": {SKILL: "prune"}})
    assert side.states() == {}


def test_outcomes_change_what_the_adaptive_tier_answers(side):
    request = "Fix the XSS hole in the login form"

    def building():
        return side.decide(request, offline=True).skills.skill_plan["build"]

    assert "security-audit" in building()
    for _ in range(5):
        said = {"skill_effectiveness": {"security-audit": "harmful"}}
        side.finish(side.begin(request, offline=True), said)
    assert "security-audit" not in building()
