"""The rest of the day: revise, try, apply, discard and clean."""

import subprocess

import pytest

import sizeup
from tests.pipeline.samples import FIXED, gaps, made, modules
from tests.support.processes import wait_until
from tests.support.repos import SIZEUP
from tests.support.script import step

MORE = "Also add a NAME to shop/a.py"
CHECK = ("--check", "true")


@pytest.fixture
def first(script, run):
    script.on("build", when=MORE, write=made("a")).on("build", times=1, write=FIXED, say="Summed.")
    return run()


def fates(project):
    return [one["fate"] for one in project.json("runs")]


def test_a_revision_holds_the_whole_work_and_knows_what_came_before(project, script, first):
    revised = project.json("revise", MORE, *CHECK)
    assert (revised["status"], revised["revises"]) == ("done", first["id"])
    assert revised["files"] == ["shop/a.py", "shop/cart.py"]
    assert revised["commits"][:1] == first["commits"]
    assert all(text in script.calls()[1].prompt for text in ("skips the first item", "Summed."))
    assert fates(project) == ["open", "open"]
    assert revised["id"] in project.sizeup("apply").stdout
    assert (project.read("shop/a.py"), fates(project)) == ("NAME = 'a'\n", ["applied"] * 2)


def test_a_revision_after_apply_builds_on_the_checkout(project, first):
    project.sizeup("apply")
    project.commit({"later.txt": "x\n"})
    assert project.json("revise", MORE, *CHECK)["files"] == ["shop/a.py", "shop/cart.py"]
    assert project.json("apply")["files"] == ["shop/a.py"]


def test_a_revision_that_changes_nothing_fails(project, first):
    assert "changed nothing" in project.json("revise", "Fix the login", code=1)["message"]


def test_earlier_files_do_not_make_a_small_revision_large(project, script, run):
    script.plan(step("all")).step("all", write=modules(7)).on("build", when=MORE, write=made("a"))
    run("--full")
    revised = project.json("revise", MORE, *CHECK)
    assert (revised["route"], revised["escalated"], len(revised["files"])) == ("quick", False, 8)


def test_a_revision_takes_up_unfinished_work(project, script, run):
    script.on("build", when=MORE, write=made("a")).on("build", write=FIXED, exit=9)
    run(code=1)
    assert project.json("revise", MORE, *CHECK)["files"] == ["shop/a.py", "shop/cart.py"]


def test_a_conflict_is_carried_onto_the_present_code(project, script, first):
    project.commit({"shop/cart.py": "def total_price(prices):\n    return sum(prices[2:])\n"})
    assert "sizeup revise" in project.sizeup("apply", code=1).stderr
    script.on("build", when="still has conflict markers", write=FIXED)
    revised = project.json("revise", "Resolve the conflict", *CHECK)
    assert (revised["status"], revised["agent_calls"]) == ("done", 2)
    project.sizeup("apply")
    assert project.read("shop/cart.py") == FIXED["shop/cart.py"]


def test_apply_says_when_the_checks_ran_on_an_older_base(project, first):
    project.commit({"later.txt": "x\n"})
    assert "older base" in project.sizeup("apply").stdout


def test_a_question_about_a_run_leaves_that_run_to_apply(project, script, first):
    script.on("build", say={"status": "answered", "summary": "It sums them all."})
    asked = project.json("revise", "What does total_price do now?")
    assert (asked["status"], asked["branch"], asked["files"]) == ("answered", None, [])
    assert project.git("branch", "--list", "sizeup/*").split() == [first["branch"]]
    assert project.json("apply")["run"] == first["id"]


def test_apply_does_not_guess_between_runs_that_overlapped(project, script, run, tmp_path):
    wait = f"touch {tmp_path}/began; until [ -e {tmp_path}/go ]; do sleep .1; done"
    script.on("build", times=1, write=made("a"), shell=wait).on("build", write=made("b"))
    command = [SIZEUP, "run", "quick: Add a", *script.args, "--check", "true"]
    slow = subprocess.Popen(command, cwd=project.path)
    wait_until((tmp_path / "began").exists)
    second = run()
    (tmp_path / "go").touch()
    slow.wait()
    assert "overlapped" in project.sizeup("apply", code=2).stderr
    assert project.json("apply", second["id"])["files"] == ["shop/b.py"]


def test_try_runs_a_command_or_a_shell_on_the_result_and_keeps_nothing(project, first):
    done = project.sizeup("try", "--", "sh", "-c", "cat shop/cart.py; rm README.md; exit 7", code=7)
    assert done.stdout == FIXED["shop/cart.py"]
    assert "README.md" in project.sizeup("try", first["id"], stdin="ls\n").stdout
    assert "cart.py" in project.sizeup("try", "-C", "shop", "--", "ls | cat").stdout
    assert "Cannot run nowhere" in project.sizeup("try", "--", "nowhere", "x", code=2).stderr
    assert project.git("status", "--porcelain") == ""


def test_a_discarded_run_comes_back_until_clean(project, first):
    project.sizeup("discard")
    assert (project.git("branch", "--list", "sizeup/*"), fates(project)) == ("", ["discarded"])
    assert "discarded" in project.sizeup("apply", code=2).stderr
    project.sizeup("discard", "--undo")
    assert project.git("rev-parse", first["branch"]) == first["commits"][0]
    project.sizeup("discard")
    assert project.json("clean")["freed"] == [first["id"]]
    assert first["id"] not in project.git("for-each-ref")
    assert "removed" in project.sizeup("discard", "--undo", code=2).stderr


def test_clean_frees_applied_runs_and_no_others(project, script, run, first):
    project.git("merge", first["branch"])
    script.on("build", write=made("b"))
    kept = run()
    assert fates(project) == ["open", "applied"]
    assert project.json("clean")["freed"] == [first["id"]]
    assert project.git("branch", "--list", "sizeup/*").split() == [kept["branch"]]
    assert fates(project) == ["open", "applied"]


def test_a_revision_outlives_the_cleaning_of_the_run_that_it_revises(project, script, run):
    project.write({"mine.txt": "uncommitted\n"})
    script.on("build", when=MORE, write=made("a")).on("build", write=FIXED)
    parent = run()
    revised = project.json("revise", MORE, *CHECK)
    project.sizeup("discard", parent["id"])
    project.sizeup("clean")
    project.git("gc", "--prune=now")
    assert project.json("apply", revised["id"])["files"] == ["shop/a.py", "shop/cart.py"]


def test_the_agent_gets_attached_and_named_files_and_the_users_folder(project, script, tmp_path):
    (tmp_path / "my shot.png").write_bytes(b"picture")
    (tmp_path / "crash.txt").write_text("trace")
    project.commit({".gitignore": "*.log\n.env\n"})
    project.write({"shop/out.log": "log", "shop/.env": "KEY=1"})
    script.on("build", write=FIXED)
    request = f"quick: Fix cart.py, see {tmp_path}/crash.txt, .env and out.log."
    flags = ("-C", "shop", "--attach", tmp_path / "my shot.png", "--check", "true")
    result = project.json("run", request, *script.args, *flags)
    copies = sorted((project.path / result["dir"] / "attachments").iterdir())
    assert [path.read_bytes() for path in copies] == [b"trace", b"picture", b"log"]
    assert all(text in script.calls()[0].prompt for text in (*map(str, copies), "folder `shop`"))
    assert result["files"] == ["shop/cart.py"]


def test_a_missing_attachment_stops_the_run_before_any_call(project, script):
    done = project.sizeup("run", "Fix it", *script.args, "--attach", "gone.png", code=2)
    assert ("Cannot attach gone.png" in done.stderr, script.calls()) == (True, [])


def test_another_terminal_can_follow_a_run(project, script, tmp_path):
    wait = f"touch {tmp_path}/began; until [ -e {tmp_path}/go ]; do sleep .1; done"
    script.on("build", write=FIXED, shell=wait)
    command = [SIZEUP, "run", "quick: Fix it", *script.args, "--check", "true"]
    child = subprocess.Popen(command, cwd=project.path, stderr=subprocess.PIPE, text=True)
    wait_until((tmp_path / "began").exists)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    follower = subprocess.Popen([SIZEUP, "show", "--follow"], cwd=project.path, **pipes)
    opening = follower.stderr.readline()
    (tmp_path / "go").touch()
    assert opening + follower.stderr.read() == child.communicate()[1]
    assert follower.communicate()[0].startswith("done")


def test_the_library_has_the_same_verbs(project, first):
    revised = sizeup.revise(MORE, project.path, checks="true")
    assert sizeup.try_run(repo=project.path, command="test -e shop/a.py") == 0
    assert sizeup.discard(repo=project.path).id == revised.id
    assert sizeup.apply(first["id"], project.path).files == ("shop/cart.py",)
    assert sorted(sizeup.clean(project.path).freed) == sorted([first["id"], revised.id])


def test_an_earlier_runs_check_is_no_word_on_a_revision(project, first):
    assert "No check covers" in project.json("revise", MORE, code=4)["message"]


def test_what_a_run_left_open_reaches_its_revision_and_a_review(project, script, run):
    script.on("build", when=MORE, write=made("a")).on("review", say=gaps("Still no driver"))
    script.on("build", write=FIXED, say={"status": "failed", "summary": "No driver"})
    run("--quick", code=1)
    assert project.json("revise", MORE, *CHECK, code=1)["gaps"] == ["Still no driver"]
    assert "left open\n\n- The agent did not finish: No driver" in script.calls("review")[0].prompt


def test_a_question_about_unfinished_work_neither_commits_nor_loses_it(project, script, run):
    script.on("build", when=MORE, write=made("a"))
    script.on("build", when="so far?", say={"status": "answered", "summary": "Half."})
    script.on("build", write=FIXED, exit=9)
    stopped = run(code=1)
    assert project.json("revise", "What is done so far?")["status"] == "answered"
    revised = project.json("revise", MORE, *CHECK)
    assert (revised["revises"], revised["files"]) == (stopped["id"], ["shop/a.py", "shop/cart.py"])


def test_clean_keeps_a_run_that_went_on_after_part_of_it_was_applied(project, script, run):
    script.on("build", times=1, write=FIXED, exit=75).on("build", write=made("a"))
    run(code=3)
    project.sizeup("apply", "--unfinished")
    project.sizeup("resume")
    assert (project.json("clean")["freed"], fates(project)) == ([], ["open"])


def test_looking_at_a_runs_commit_does_not_apply_it(project, first):
    project.git("checkout", "--detach", first["branch"])
    assert project.json("clean")["freed"] == []


def test_a_bare_revise_does_not_build_on_discarded_work(project, first):
    project.sizeup("discard")
    assert "discarded" in project.sizeup("revise", MORE, code=2).stderr
