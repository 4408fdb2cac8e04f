"""`sizeup trial` on a small repository with a real history."""

import pytest

from sizeup.history import store
from sizeup.learning import house_rules
from sizeup.learning.rule_file import Rule
from tests.support.model_server import Say, Shell
from tests.support.repos import Project

RUNNER = "for test in tests/*.sh; do sh $test || exit 1; done\n"
SKILL = (
    "---\nname: widget-rules\ndescription: How to add a widget. Use for any widget.\n---\nZORP\n"
)
WRITE = 'name=$(cat wanted); echo "$name" > src/$name.c'


def history(path, widgets):
    """Each widget's commit adds a source file, and a test that needs it."""
    settings = 'checks = ["sh run.sh"]\n'
    files = {"sizeup.toml": settings, "run.sh": RUNNER, "tests/a.sh": "grep -q . src/a.c\n"}
    project = Project.create(path / "widgets", files | {"src/a.c": "a\n", "wanted": "w0"})
    for n in range(widgets):
        change = {f"src/w{n}.c": f"w{n}\n", f"tests/w{n}.sh": f"grep -q w{n} src/w{n}.c\n"}
        message = f"Add the widget w{n}\n\nSigned-off-by: Test <test@example.com>"
        project.commit(change | {"wanted": f"w{n + 1}"}, message)
    return project


def test_a_dry_run_lists_the_tasks_and_why_other_commits_are_none(tmp_path):
    project = history(tmp_path, 1)
    project.git("switch", "-qc", "side")
    project.commit({"src/b.c": "b\n"}, "Begin b")
    project.commit({"tests/b.sh": "test -e src/b.c\n"}, "Finish b")
    project.git("switch", "-q", "main")
    project.git("merge", "--no-ff", "-m", "Merge branch 'side'", "side")
    project.commit({"README.md": "x\n"})
    project.commit({"src/a.c": "b\n"})
    project.commit({"src/a.c": "c\n", "tests/c.sh": "true\n"})
    found = project.json("trial", "--dry-run")
    assert [(task["request"], task["tests"]) for task in found["tasks"]] == [
        ("Begin b\n\nFinish b", ["sh run.sh"]),
        ("Add the widget w0", ["sh run.sh"]),
    ]
    assert [one["reason"] for one in found["passed_over"]] == [
        "no test reliably fails before it and passes after",
        "changes no test",
        "changes no source",
        "has no parent here",
    ]
    assert found["likely_cost_usd"] > 0


def test_a_commit_whose_tests_prove_nothing_is_tested_again_only_when_named(tmp_path):
    project = history(tmp_path, 1)
    project.commit({"src/a.c": "c\n", "tests/c.sh": "true\n"})
    asked = [(), (), ("--commit", "HEAD")]
    told = [project.sizeup("trial", "--dry-run", *flags).stderr for flags in asked]
    assert ["running its tests" in text for text in told] == [True, False, True]
    assert all("no test reliably fails" in text for text in told)
    assert ["only 1 task of the 20" in text for text in told] == [True, True, False]


def test_arms_are_scored_by_the_real_tests_and_see_no_future(tmp_path, script):
    project = history(tmp_path, 2)
    peek = f"git cat-file --batch-all-objects --batch >> {tmp_path}/seen; ls -R >> {tmp_path}/seen"
    script.on("build", shell=f"{peek}; {WRITE}; echo grep -q . src/$name.c > tests/mine.sh")
    script.on("plain", shell="echo wrong > src/w0.c; echo true > tests/w0.sh")
    refs = project.git("for-each-ref")

    found = project.json("trial", *script.args, "--quick", "--html", tmp_path / "trial.html")

    scores = [(a["name"], a["solved"], a["false_done"], a["verdict"]) for a in found["arms"]]
    assert scores == [("current", 2, 0, None), ("plain", 0, 2, "unclear")]
    assert {call.prompt.strip() for call in script.calls("plain")} == {
        "Add the widget w0",
        "Add the widget w1",
    }
    assert b"w1.c" not in (tmp_path / "seen").read_bytes()
    assert (project.git("for-each-ref"), project.json("runs")) == (refs, [])
    assert "+wrong" in (tmp_path / "trial.html").read_text()
    calls = len(script.calls())
    assert "could show no difference" in project.sizeup("trial", *script.args, "--quick").stdout
    assert len(script.calls()) == calls


@pytest.mark.parametrize(("helps", "state"), [(True, "curated"), (False, "archived")])
def test_a_skill_that_matters_is_found_and_goes_on_its_record(tmp_path, script, helps, state):
    project = history(tmp_path, 6)
    project.write({".claude/skills/widget-rules/SKILL.md": SKILL})
    script.on("build", when="ZORP", shell=WRITE if helps else "true")
    script.on("build", shell="true" if helps else WRITE)
    flags = ("--against", "without:widget-rules", "--check", "sh run.sh", "--quick", "-j", "2")
    found = project.json("trial", *script.args, *flags)
    assert found["arms"][1]["verdict"] == ("worse" if helps else "better")
    shown = project.json("skills", "show", "widget-rules")
    assert (shown["state"], shown["trials"][0]["effect"]) == (state, "helps" if helps else "harms")


def test_a_model_restates_each_task_once_and_an_arm_may_change_a_setting(tmp_path, script):
    project = history(tmp_path, 1)
    script.on("restate", say={"request": "A widget is missing"}).on("build", shell=WRITE)
    flags = ("--agent-cmd", script.command, "--quick", "--check", "sh run.sh")
    project.sizeup("trial", *flags, "--against", "model=small")
    [task] = project.json("trial", *flags, "--against", "model=small")["tasks"]
    assert (task["request"], len(script.calls("restate"))) == ("A widget is missing", 1)
    assert {call.env.get("SIZEUP_STAGE_MODEL") for call in script.calls("build")} == {None, "small"}


def test_a_trial_that_a_limit_stopped_goes_on_without_paying_twice(tmp_path, script):
    project = history(tmp_path, 1)
    script.on("plain", times=1, exit=75).on("plain", shell=WRITE).on("build", shell=WRITE)
    flags = (*script.args, "--quick", "--check", "sh run.sh", "-j", "1", "--max-wait", "0")
    assert project.json("trial", *flags, code=3)["unfinished"] == 1
    assert [arm["solved"] for arm in project.json("trial", *flags)["arms"]] == [1, 1]
    assert script.stages == ["build", "plain", "plain"]


def test_the_real_agent_cannot_read_the_checkout_that_holds_the_answer(tmp_path, use_agent):
    project = history(tmp_path, 1)
    look = Shell(f"cat {project.path}/tests/w0.sh; git -C {project.path} show HEAD; {WRITE}")
    rule = use_agent("claude").when("Add the widget", look, Say("Done."))
    found = project.json("trial", "--offline", "--quick", "--check", "sh run.sh", "-j", "1")
    assert [(arm["solved"], arm["cost_usd"] > 0) for arm in found["arms"]] == [(1, True)] * 2
    assert not any("grep -q w0" in request.text for request in rule.requests)


@pytest.mark.parametrize(
    ("arm", "told"),
    [("fast", "Unknown arm"), ("without:ghost", "no skill named"), ("efort=low", "effort")],
)
def test_a_mistyped_arm_is_named_before_any_work(project, script, arm, told):
    assert told in project.sizeup("trial", *script.args, "--against", arm, code=2).stderr


def test_the_house_rules_can_be_tried_like_any_skill(tmp_path, script):
    project = history(tmp_path, 1)
    proposal = house_rules.Proposal(Rule("Say ZORP."), house_rules.Correction("revision", "ZORP!"))
    with store.connect(project.repo) as db:
        house_rules.learn(db, proposal, "earlier", held=False)
        house_rules.publish(db, project.repo)
    script.on("build", when="Say ZORP.", shell=WRITE)
    found = project.json("trial", *script.args, "--quick", "--against", "without:learned-rules")
    assert [arm["solved"] for arm in found["arms"]] == [1, 0]
    assert "given in 1" in found["notes"][0]
