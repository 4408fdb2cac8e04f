import fcntl
import json
import time
from pathlib import Path

from sizeup.learning import outcome_jobs
from sizeup.request import Request
from sizeup.routing.decide import Sizer
from tests.support import side_model
from tests.support.side_model import SOCKETS

side = side_model.side


def test_the_list_shows_a_graduation_right_after_the_third_run(side, project):
    name = SOCKETS["name"]
    side.say("intake", {"skill_plan": {"build": [name]}, "generated_skills": [SOCKETS]})
    keep = {"generated_skill_verdict": {name: "keep"}}
    for _ in range(2):
        side.finish(side.begin(), keep)
    side.say("outcome", keep, first="sleep 0.5")
    side.learn(side.begin())
    listed = json.loads(project.sizeup("skills", "list", "--json").stdout)
    assert [row["state"] for row in listed if row["name"] == name] == ["curated"]


def test_intake_waits_only_for_a_call_that_has_just_begun_and_the_hook_for_none(side, monkeypatch):
    def naps(age, wait=True):
        taken = []
        job = Path(outcome_jobs.new_job(side.repo, "run"))
        job = job.with_name(f"run-{time.time_ns() - age * 10**9}.json")
        with job.open("w") as file, monkeypatch.context() as patch:
            fcntl.flock(file, fcntl.LOCK_EX)
            patch.setattr(time, "sleep", lambda seconds: (taken.append(seconds), job.unlink()))
            with Sizer(side.repo, side.settings._replace(offline=True), wait) as sizer:
                sizer.decide(Request("Fix total_price"))
        job.unlink(missing_ok=True)
        return len(taken)

    side.decide(offline=True)
    assert (naps(0), naps(10), naps(0, wait=False)) == (1, 0, 0)


def test_a_call_that_never_ends_is_given_up_on(side):
    job = Path(outcome_jobs.new_job(side.repo, "run"))
    with job.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        outcome_jobs.wait(side.repo, 0.05)
    assert job.exists()
