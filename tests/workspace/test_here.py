import pytest

from sizeup.errors import UsageError
from sizeup.workspace.commits import CommitRefused
from tests.support.repos import Project
from tests.support.workspaces import Job, apply, hook, inside


def test_the_runs_changes_land_and_the_users_stay_as_they_are(project):
    project.write({"README.md": "staged\n"})
    project.git("add", "README.md")
    project.write({"README.md": "edited\n", "notes.txt": "n\n", ".env": "secret\n"})
    before = project.git("status", "--porcelain")
    job = Job(project, here=True)
    tip = job.deliver({"shop/cart.py": "fixed\n"}, {"shop/login.py": None, "new.py": "n\n"})
    assert project.git("log", "--format=%s") == "Step 2\nStep 1\nStart"
    assert project.git("status", "--porcelain") == before
    assert project.git("show", ":README.md") == "staged"
    assert project.git("branch", "--list", "sizeup/*") == ""
    assert apply(job.repo, job.start, tip).how == "already"
    with job.open(tip) as ws:
        assert ws.commits() == project.git("rev-list", "--reverse", "HEAD~2..").split()


def test_a_shared_file_keeps_the_commits_aside(project):
    project.write({"README.md": "mine\n"})
    with Job(project, here=True).open() as ws:
        project.write({"README.md": "mine\nrun\n"})
        ws.commit("Extend")
    assert project.git("log", "--format=%s") == "Start"
    assert project.git("show", "sizeup/r1:README.md") + "\n" == project.read("README.md")
    assert ws.branch == "sizeup/r1"
    assert "README.md" in ws.notes[0]


def test_what_the_user_does_during_a_pause_is_not_the_runs(project):
    job = Job(project, here=True)
    with job.open():
        project.write({"a.py": "a\n"})
    project.write({"README.md": "mine\n", "own.py": "o\n", "done.py": "d\n"})
    project.git("add", "done.py")
    project.git("commit", "-qm", "Mine")
    with job.open() as ws:
        ws.commit("Run")
        assert ws.changes(job.start.base) == ["a.py"]
    assert project.git("log", "-2", "--format=%s", "--name-only").split() == [
        "Run",
        "a.py",
        "Mine",
        "done.py",
    ]
    assert project.git("status", "--porcelain") == "M README.md\n?? own.py"


def test_the_agents_own_commit_becomes_ours(project):
    with Job(project, here=True).open() as ws:
        project.commit({"a.py": "a\n"}, "Agent")
        project.write({"b.py": "b\n"})
        ws.commit("Run")
    assert project.git("log", "--format=%s") == "Run\nStart"
    assert project.git("status", "--porcelain") == ""


def test_an_ignored_secret_stays_out_when_the_run_edits_gitignore(project):
    project.write({".env": "secret\n"})
    Job(project, here=True).deliver({".gitignore": "other\n"})
    assert ".env" not in project.git("ls-files").split()


def test_a_hook_cannot_sweep_in_the_users_work(project):
    project.write({"README.md": "mine\n"})
    hook(project, "pre-commit", "git add -A")
    with pytest.raises(CommitRefused, match="README"):
        Job(project, here=True).deliver({"a.py": "a\n"})
    assert project.git("log", "--format=%s") == "Start"


def test_one_run_at_a_time_and_a_dead_one_does_not_count(project):
    job = Job(project, here=True)
    job.die_after("echo half > half.py")
    with job.open() as ws:
        assert ws.changes(ws.head) == ["half.py"]
        with pytest.raises(UsageError, match="r1 is already working"):
            Job(project, "r2", here=True).open()


def test_the_first_commit_of_a_repository(tmp_path):
    project = Project.create(tmp_path / "new")
    Job(project, here=True).deliver({"a.py": "a\n"}, {"b.py": "b\n"})
    assert project.git("log", "--format=%s") == "Step 2\nStep 1"
    assert project.git("status", "--porcelain") == ""


def test_a_lanes_work_is_merged_into_the_checkout(project):
    project.write({"mine.py": "m\n"})
    job = Job(project, here=True)
    with job.open(lane="side") as lane:
        inside(lane).write({"README.md": "lane\n", "shop/login.py": None})
        work = lane.snapshot()
    with job.open() as ws:
        assert ws.merge(job.start.base, work)
        ws.commit("Merge")
    assert (project.read("README.md"), project.git("status", "-s")) == ("lane\n", "?? mine.py")
