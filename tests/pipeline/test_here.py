"""--here: an ordinary run, and then apply."""

import shutil

from tests.pipeline.samples import FIXED, NOT_BAD, WRONG, made
from tests.support.repos import Project


def test_the_work_arrives_on_the_users_branch(project, script, run):
    script.on("build", write=FIXED, shell=f"echo mine > {project.path}/notes.txt")
    result = run("--here", "--check", "date +%N > report.xml")
    assert (result["branch"], result["commits"]) == ("main", [project.git("rev-parse", "main")])
    assert (result["next"], project.git("status", "--porcelain")) == (None, "?? notes.txt")


def test_failed_work_stays_out_of_the_checkout(project, script, run):
    script.on("build", write=WRONG)
    run("--here", "--quick", "--check", NOT_BAD, code=1)
    assert "BAD" not in project.read("shop/cart.py")


def test_a_run_whose_work_cannot_be_applied_is_not_done(project, script, run):
    script.on("build", write=FIXED, shell=f"echo mine > {project.path}/shop/cart.py")
    result = run("--here", code=1)
    assert result["next"] == f"sizeup apply {result['id']}"
    assert project.read("shop/cart.py") == "mine\n"


def test_a_resume_in_a_copy_of_the_project_leaves_the_original_alone(
    project, script, run, tmp_path
):
    script.on("build", times=1, write=FIXED, exit=75).on("build", write=made("a"))
    run("--here", code=3)
    copy = Project(shutil.copytree(project.path, tmp_path / "copy", symlinks=True))
    assert copy.json("resume")["files"] == ["shop/a.py", "shop/cart.py"]
    assert copy.read("shop/cart.py") == FIXED["shop/cart.py"]
    assert project.git("log", "--format=%s") == "Start"


def test_the_agent_and_the_checks_see_ignored_files_and_sibling_folders(run, project, script):
    project.commit({".gitignore": "local/\n*.cfg\n", "show.sh": "cat local/* *.cfg ../lib/x\n"})
    project.write({"local/a[1]": "1", "mine.cfg": "2", "../lib/x": "3"})
    script.on("build", shell="sh show.sh > seen.txt")
    run("--here", "--quick", "--check", 'test "$(sh show.sh)" = "$(cat seen.txt)"')
    assert project.read("seen.txt") == "123"
