"""Applying, discarding and revising are the verdicts that come from a person."""

import re

import pytest

from sizeup.history import store
from sizeup.history.learned import all_records
from sizeup.learning import outcomes, skill_records, skill_states
from tests.pipeline.samples import made


def judged(project, run_id, verdict):
    with store.connect(project.repo) as db:
        skill_records.record_given(db, run_id, "build", ["a"], "bug")
        skill_records.record_result(db, run_id, True)
        skill_records.record_verdict(db, run_id, "a", verdict)


def record(project):
    with store.connect(project.repo) as db:
        return all_records(db, "a")[0]


@pytest.mark.parametrize(("verdict", "fate"), [("effective", "discarded"), ("harmful", "applied")])
def test_the_user_outweighs_the_model_until_they_take_it_back(project, verdict, fate):
    judged(project, "r", verdict)
    models = record(project)
    outcomes.learn_fate(project.repo, "r", fate, trusted=True)
    assert record(project).weight * models.weight < 0
    assert f"1 {fate}" in record(project).summary()
    outcomes.learn_fate(project.repo, "r", None, trusted=True)
    assert record(project) == models


def test_three_discards_archive_a_generated_skill_that_the_model_would_keep(project):
    with store.connect(project.repo) as db:
        skill_states.add(db, "a", "", "", held=False)
    for run_id in "rst":
        judged(project, run_id, "effective")
        with store.connect(project.repo) as db:
            skill_states.vote(db, "a", run_id, "keep")
        outcomes.learn_fate(project.repo, run_id, "discarded", trusted=True)
    with store.connect(project.repo) as db:
        assert skill_states.generated(db, "a").state == "archived"


def test_stats_count_what_was_applied_without_revision(project, script):
    def run(name, verb="run"):
        script.clear().on("build", write=made(name))
        project.sizeup(verb, f"quick: Add {name}", *script.args, "--check", "true")

    for steps in (["a", "apply"], ["b", "revise", "apply"], ["d", "discard"], ["e"]):
        run(steps[0])
        for verb in steps[1:]:
            run("c", verb) if verb == "revise" else project.sizeup(verb)
    said = project.sizeup("stats").stdout
    assert "Applied without revision: 1 of 3" in said
    assert set(re.findall(r"(at least |at most |)[\d.]+%", said)) == {"at least ", "at most "}
