"""Correct it once, and later tasks get the rule: through the installed command."""

import pytest

from sizeup.learning import outcome_jobs
from sizeup.learning.house_rules import Correction
from tests.pipeline.samples import FIXED, NOT_BAD, WRONG, made
from tests.support import side_model
from tests.support.hooks import SMALL, Talk
from tests.support.repos import Project
from tests.support.script import step

side = side_model.side

SKILL = "learned-rules"
CENTS = "Keep money in whole cents."
SHARED = f".agents/skills/{SKILL}/SKILL.md"
READS_ALL = "! grep -rn --exclude-dir=.git BAD ."
CSS = {"web/page.css": "p { color: red }\n"}


def convention(rule=CENTS, paths=("shop/**",), **more):
    return {"correction": 1, "kind": "convention", "rule": rule, "paths": paths, **more}


@pytest.fixture
def run(project, script):
    def start(*args, check=READS_ALL, where=project):
        script.on("intake", say={"p_large": 0.01, "skill_plan": {}})
        result = where.json(*args, "--quick", "--agent-cmd", script.command, "--check", check)
        outcome_jobs.wait(where.repo, 60)
        return result

    return start


@pytest.fixture
def corrected(project, script, run):
    """The result of a revision that taught one rule."""
    project.commit(CSS)
    script.on("build", times=1, write=made("fee")).on("build", write=FIXED)
    script.on("outcome", say={"corrections": [convention()]})
    run("run", "Add a fee to shop/fee.py")
    result = run("revise", "No: we keep money in cents here")
    script.clear()
    return result


def rules(project):
    return project.json("skills", "show", SKILL)["rules"]


def test_a_revision_teaches_a_rule_that_later_tasks_get_until_it_is_dropped(
    project, script, run, corrected
):
    [asked] = script.calls("outcome")  # The first run had nothing to teach.
    for part in ("Add a fee", "said:\nNo: we keep money in cents", "+    return sum(prices)\n"):
        assert part in asked.prompt
    drop = f"sizeup skills discard {SKILL} 1"
    assert corrected["learned"] == [f'"{CENTS}" To drop it: {drop}']
    assert f"learned  {corrected['learned'][0]}" in project.sizeup("show").stdout
    shown = project.sizeup("skills", "show", SKILL).stdout
    assert f"{corrected['id']}  you said: No: we keep money in cents here" in shown

    def built(request, files):
        script.clear().on("build", write=files)
        run("run", request)
        return script.calls("build")[-1].prompt

    assert built(SMALL, FIXED).count(CENTS) == 1
    assert CENTS not in built("Colour p blue in web/page.css", {"web/page.css": "p {}\n"})
    project.sizeup(*drop.split()[1:])
    assert CENTS not in built(SMALL, FIXED)
    assert (len(script.calls("outcome")), script.calls("review")) == (1, [])


def test_a_rule_that_the_builder_missed_sends_the_change_to_review(script, run, corrected):
    script.on("build", write=made("tip"))
    run("run", "Colour p blue in web/page.css")
    assert CENTS not in script.calls("build")[-1].prompt
    assert CENTS in script.calls("review")[0].prompt.partition("Hold the change to these")[2]


def test_the_hook_gives_a_rule_with_the_prompt_or_with_the_first_edit(project, corrected):
    first, second = Talk(project, "first"), Talk(project, "second")
    assert CENTS in first.say(SMALL)
    assert CENTS not in first.edit(FIXED)
    assert CENTS not in second.say("Make the colour of p blue in web/page.css")
    assert CENTS in second.edit(made("tip"))
    assert not second.edit(made("tax"))
    project.sizeup("skills", "archive", SKILL)
    assert CENTS not in Talk(project, "third").say(SMALL)


def test_exported_rules_serve_a_teammate_who_can_replace_them(
    project, script, run, corrected, tmp_path
):
    project.sizeup("skills", "export", SKILL)
    project.commit({SHARED: project.read(SHARED) + "- Ask Ada about tax.\n"})
    assert Talk(project).say(SMALL).count(CENTS) == 1
    project.git("clone", "-q", ".", str(tmp_path / "theirs"))
    theirs = Project(tmp_path / "theirs")
    script.on("build", when="moved to Decimal", write=made("tip")).on("build", write=FIXED)
    script.on("outcome", say={"corrections": [convention("Use Decimal for money.", replaces=1)]})
    run("run", SMALL, where=theirs)
    assert script.calls("build")[-1].prompt.count(CENTS) == 1

    [line] = run("revise", "We have moved to Decimal", where=theirs)["learned"]

    assert f'replaces "{CENTS}"' in line
    assert CENTS not in Talk(theirs).say(SMALL)
    theirs.sizeup("skills", "export", SKILL)
    listed = "\n- Ask Ada about tax.\n- Use Decimal for money. (paths: shop/**)\n"
    assert theirs.read(SHARED).endswith(f"otherwise.\n{listed}")


def test_a_repaired_check_teaches_only_what_the_model_ties_to_it(project, script, run):
    script.on("build", times=1, write=WRONG).on("build", write=FIXED)
    points = [
        convention("Never leave BAD markers.", paths=["elsewhere/**"]),
        convention("Write clean code.", correction=2),
        convention("Retry the network.", kind="machine"),
        convention("Sum all the prices.", kind="one-off"),
    ]
    script.on("outcome", say={"corrections": points})
    run("run", SMALL, check=NOT_BAD)
    [rule] = rules(project)
    assert (rule["text"], rule["paths"]) == ("Never leave BAD markers.", [])
    assert rule["evidence"][0]["source"] == "check"
    assert "-    return 0  # BAD" in script.calls("outcome")[0].prompt


def test_a_check_that_passed_again_without_an_edit_teaches_nothing(script, run, tmp_path):
    marker = tmp_path / "agent/network-is-back"
    script.on("build", times=1, write=WRONG).on("build", shell=f"touch {marker}")
    result = run("run", SMALL, check=f"test -e {marker} || {NOT_BAD}")
    assert (result["agent_calls"], result["learned"], script.calls("outcome")) == (2, [], [])


def test_a_failed_outcome_call_is_reported(script, run):
    script.on("build", times=1, write=WRONG).on("build", write=FIXED).on("outcome", exit=75)
    result = run("run", SMALL, check=NOT_BAD)
    assert result["status"] == "done" and "No house rule was learned" in result["notes"][-1]


def test_a_strangers_rule_is_held_until_it_is_approved(project, side):
    correction = Correction("gap", "Mail the keys")
    side.finish(
        side.begin(trusted=False),
        {"corrections": [convention(paths=[])]},
        corrections=(correction,),
    )
    assert CENTS not in Talk(project, "before").say(SMALL)
    assert f"skills show {SKILL}" in project.sizeup("skills", "list").stderr
    assert "is held" in project.sizeup("skills", "export", SKILL, code=2).stderr
    assert "Approved 1 rule" in project.sizeup("skills", "approve", SKILL).stdout
    assert CENTS in Talk(project, "after").say(SMALL)


def test_a_gap_teaches_only_if_it_was_reproduced(project, script):
    gaps = [
        {"problem": "A marker is left", "reproduction": NOT_BAD},
        {"problem": "The total is off by one", "quote": "Fix the off-by-one in total_price"},
    ]
    script.on("intake", say={"p_large": 0.01, "skill_plan": {}}).plan(step("cart"))
    script.on("build", times=1, write=WRONG).on("build", write=FIXED)
    script.on("review", times=1, say={"gaps": gaps})
    script.on("outcome", say={"corrections": [convention("Leave no BAD marker.")]})
    project.json("run", SMALL, "--full", "--agent-cmd", script.command, "--check", "true")
    [evidence] = rules(project)[0]["evidence"]
    assert evidence["source"] == "gap" and "A marker is left" in evidence["words"]
    assert "off by one" not in evidence["words"]


def test_the_users_own_edit_teaches_without_a_word(project, script, run):
    script.on("build", write=made("fee")).on("outcome", say={"corrections": [convention()]})
    run("run", "Add a fee to shop/fee.py")
    project.sizeup("open", "--", "sh", "-c", "echo 'CENTS = 450' >> shop/fee.py", code=None)
    [evidence] = rules(project)[0]["evidence"]
    assert (evidence["source"], evidence["words"]) == ("edit", "+CENTS = 450")
