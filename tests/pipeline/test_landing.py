"""A run and its revisions are one line of work, and `apply` brings what has not landed of it."""

import json
import shutil

import pytest

import sizeup
from tests.support.repos import Project
from tests.support.workspaces import hook

LINES = "".join(f"{number}\n" for number in range(20))
DEBUGGING = "sed -i.old s/^5$/A/ a.txt; sed -i.old s/^5$/DEBUG/ b.txt; rm *.old; echo x > junk.txt"
TIDYING = "sed -i.old s/^DEBUG$/5/ b.txt; rm -f *.old junk.txt"


@pytest.fixture
def work(project):
    """Has a line of shell do a request, or a revision, and gives the result."""
    project.commit({"a.txt": LINES, "b.txt": LINES}, "Add lines")

    def do(shell, verb=sizeup.run, request="Edit the lines", at=project.path, **options):
        options = {"checks": "true", "force": "quick", "offline": True, **options}
        return verb(request, at, agent_cmd=f"cat >/dev/null; {shell}", **options)

    return do


def fates(project):
    return [one["fate"] for one in project.json("runs")]


def is_tidy(project):
    has_junk = (project.path / "junk.txt").exists()
    return "A" in project.read("a.txt") and project.read("b.txt") == LINES and not has_junk


@pytest.mark.parametrize("how", ["apply", "cherry-pick", "squash", "edits", "part of it"])
def test_what_a_revision_takes_out_leaves_the_checkout(project, work, how):
    first = work(DEBUGGING)
    revision = work(TIDYING, sizeup.revise, "Tidy up")
    project.commit({"later.txt": "x\n"})
    if how == "apply":
        sizeup.apply(first.id, project.path)
    else:
        project.git("cherry-pick", *["-n"] * (how != "cherry-pick"), first.branch)
    if how in ("squash", "part of it"):
        project.commit({"junk.txt": None} if how == "part of it" else {}, "My own words")
    assert sizeup.apply(revision.id, project.path).how == ("edits" if how == "edits" else "commits")
    assert is_tidy(project)
    assert sizeup.apply(first.id, project.path).how == "already"


@pytest.mark.parametrize(
    "undo", ["reset --hard HEAD~1", "revert --no-edit HEAD", "switch -c b @~1"]
)
@pytest.mark.parametrize("revise_first", [False, True])
def test_work_that_the_user_took_out_comes_back_with_its_revision(
    project, work, undo, revise_first
):
    work(DEBUGGING)
    sizeup.apply(repo=project.path)
    if revise_first:
        work(TIDYING, sizeup.revise, "Tidy up")
    project.git(*undo.split())
    if not revise_first:
        work(TIDYING, sizeup.revise, "Tidy up")
    sizeup.apply(repo=project.path)
    assert is_tidy(project)


def test_a_run_is_open_again_after_a_reset_and_clean_keeps_it(project, work):
    work(DEBUGGING)
    project.commit({"later.txt": "x\n"})
    sizeup.apply(repo=project.path)
    project.commit({"a.txt": "rewritten\n"})
    project.git("switch", "-c", "other", "HEAD~2")
    assert fates(project) == ["applied"]
    project.git("branch", "-f", "main", "HEAD")
    assert (fates(project), sizeup.clean(project.path).freed) == (["open"], ())


def test_edits_are_freed_only_once_they_are_committed(project, work):
    project.write({"a.txt": f"{LINES}mine\n"})
    first = work(DEBUGGING)
    assert sizeup.apply(repo=project.path).how == "edits"
    assert (fates(project), sizeup.clean(project.path).freed) == (["applied"], ())
    project.commit({})
    assert sizeup.clean(project.path).freed == (first.id,)


def test_a_revision_builds_on_applied_edits_that_the_user_has_reworked(project, work):
    project.write({"a.txt": f"{LINES}mine\n"})
    work(DEBUGGING)
    sizeup.apply(repo=project.path)
    project.write({"a.txt": project.read("a.txt").replace("A", "A, my way")})
    work(TIDYING, sizeup.revise, "Tidy up")
    sizeup.apply(repo=project.path)
    assert is_tidy(project) and "my way" in project.read("a.txt")


def test_what_a_resumed_run_takes_back_leaves_the_checkout(project, work):
    work(f"if [ -e junk.txt ]; then {TIDYING}; else {DEBUGGING}; exit 75; fi")
    sizeup.apply(repo=project.path, unfinished=True)
    sizeup.resume(repo=project.path)
    sizeup.apply(repo=project.path)
    assert is_tidy(project)


@pytest.mark.parametrize("revised", [False, True])
def test_the_users_commits_on_a_runs_branch_go_with_it(project, work, revised):
    project.git("switch", work(DEBUGGING).branch)
    project.commit({"mine.txt": "mine\n"})
    with pytest.raises(sizeup.UsageError, match="own branch"):
        sizeup.apply(repo=project.path)
    project.git("switch", "main")
    if revised:
        work(TIDYING, sizeup.revise, "Tidy up")
    assert ("no check has seen" in sizeup.apply(repo=project.path).message) != revised
    assert project.read("mine.txt") == "mine\n"
    sizeup.clean(project.path)
    assert project.git("branch", "--list", "sizeup/*") == ""


def test_commits_that_the_user_adds_after_a_revision_are_not_freed_with_it(project, work):
    first = work(DEBUGGING)
    work(TIDYING, sizeup.revise, "Tidy up")
    project.git("switch", first.branch)
    mine = project.commit({"mine.txt": "mine\n"})
    project.git("switch", "main")
    sizeup.apply(repo=project.path)
    assert first.id not in sizeup.clean(project.path).freed
    assert project.git("rev-parse", first.branch) == mine
    assert sizeup.apply(first.id, project.path).files == ("mine.txt",)


def test_two_revisions_of_one_run_both_land(project, work):
    first = work(DEBUGGING)
    tidied = work(TIDYING, sizeup.revise, "Tidy up")
    added = work("echo x > new.txt", sizeup.revise, "Add more", run=first.id)
    project.commit({"later.txt": "later\n"})
    sizeup.apply(tidied.id, project.path)
    assert sizeup.apply(added.id, project.path).files == ("new.txt",)


def test_each_checkout_has_its_own_latest_run(project, work, tmp_path):
    project.git("worktree", "add", str(tmp_path / "other"), "-b", "other")
    mine = work(DEBUGGING)
    with pytest.raises(sizeup.UsageError, match="belongs to"):
        sizeup.apply(repo=tmp_path / "other")
    theirs = work("echo x > other.txt", at=tmp_path / "other")
    assert sizeup.apply(repo=project.path).run == mine.id
    assert Project(tmp_path / "other").json("show")["id"] == theirs.id


def test_apply_says_when_the_checks_saw_uncommitted_work_that_is_gone(project, work):
    project.write({"helper.py": "x = 1\n"})
    work(DEBUGGING)
    project.git("stash", "-u")
    assert "other files (helper.py)" in sizeup.apply(repo=project.path).message


def test_a_file_that_leaves_git_and_is_ignored_stays_on_disk(project, work):
    project.commit({"local.ini": "key\n"})
    work("echo local.ini > .gitignore; rm local.ini")
    sizeup.apply(repo=project.path)
    assert (project.read("local.ini"), project.git("status", "-s")) == ("key\n", "")
    assert "local.ini" not in project.git("ls-files")


def test_clean_frees_a_run_without_a_folder_only_if_it_has_landed(project, work):
    project.write({"draft.txt": "private\n"})
    landed = work(DEBUGGING)
    sizeup.apply(repo=project.path)
    waiting = work("echo x > new.txt")
    for run in (landed, waiting):
        shutil.rmtree(run.dir)
    assert waiting.id in sizeup.clean(project.path).notes[0]
    assert [run.id in project.git("for-each-ref") for run in (landed, waiting)] == [False, True]
    project.sizeup("discard", waiting.id)
    assert "sizeup" not in project.git("for-each-ref")


@pytest.mark.parametrize("words", [[], ["Only put the ticket in the commit message"]])
def test_a_commit_message_alone_is_revised(project, work, words):
    first = work("echo x > new.txt")
    hook(project, "commit-msg", 'printf "\\nSeen-by: hook\\n" >> "$1"')
    revised = project.json("revise", "--message", "SHOP-12 Add it", *words)
    assert (revised["status"], revised["evidence"]) == ("done", first.evidence)
    assert (revised["agent_calls"], revised["files"]) == (len(words), ["new.txt"])
    project.sizeup("apply")
    assert project.git("log", "--format=%B", "-1") == "SHOP-12 Add it\n\nSeen-by: hook"
    assert project.git("log", "--format=%s", "-1", "HEAD~1") == "Add lines"
    assert len(sizeup.clean(project.path).freed) == 2


def test_a_new_message_does_not_make_an_idle_revision_done(project, work):
    first = work("echo x > new.txt")
    assert work("true", sizeup.revise, "Fix the login", message="Fix it").status == "failed"
    assert sizeup.apply(repo=project.path).run == first.id


def test_runs_that_break_each_other_are_named_and_the_rest_land(project, work):
    check = "! [ -e left -a -e right ]"
    left, other, right, rival = (
        work(shell, checks=check).id
        for shell in ("echo x > left", "echo 1 > other", "echo x > right", "echo 2 > other")
    )
    applied = project.json("apply", left, other, right, rival, code=1)
    assert (applied["runs"], applied["files"]) == ([other], ["other"])
    reasons = applied["left_out"]
    assert right in reasons[left] and left in reasons[right]
    assert f"conflicts with run {other}" in reasons[rival]
    assert project.json("apply", other, left)["files"] == ["left"]


def test_all_takes_a_batchs_done_runs_in_dependency_order(project, script, work, tmp_path):
    work("echo x > stray.txt")
    assert "has had none" in project.sizeup("apply", "--all", code=2).stderr
    tasks = [
        {"id": "top", "title": "Add the top file", "dependencies": ["low"]},
        {"id": "low", "title": "Add the low file"},
        {"id": "bad", "title": "Add the bad file"},
    ]
    (tmp_path / "tasks.json").write_text(json.dumps({"tasks": tasks}))
    script.on("build", when="top file", shell="cp low top").on("build", when="bad file")
    script.on("build", write={"low": "x\n"})
    flags = (*script.args, "--quick", "--check", "true")
    project.sizeup("batch", tmp_path / "tasks.json", *flags, code=1)
    said = project.sizeup("apply", "--all").stdout
    assert "Passed over" in said and "together" in said
    assert project.git("log", "-3", "--format=%s").splitlines() == [
        "Add the top file",
        "Add the low file",
        "Add lines",
    ]
    assert project.json("apply", "--all")["how"] == "nothing"
