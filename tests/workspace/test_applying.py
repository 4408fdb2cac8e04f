import itertools
import os
import shutil
import sys
from contextlib import nullcontext

import pytest

from sizeup.errors import SizeupError
from sizeup.workspace.applying import without_snapshot
from tests.support.repos import Project
from tests.support.workspaces import Job, apply, conflicts, fingerprint, inside


def test_only_the_runs_commits_arrive_and_only_once(project):
    project.write({"README.md": "mine\n", "staged.py": "s\n"})
    project.git("add", "staged.py")
    before = project.git("status", "--porcelain")
    job = Job(project)
    tip = job.deliver({"a.py": "a\n"}, {"shop/login.py": None})
    assert len(apply(job.repo, job.start, tip).commits) == 2
    assert project.git("log", "--format=%s") == "Step 2\nStep 1\nStart"
    assert project.git("status", "--porcelain") == before
    project.commit({"a.py": "later\n"})
    assert apply(job.repo, job.start, tip).how == "already"


def test_changes_on_top_of_uncommitted_work_arrive_as_edits(project):
    project.write({"README.md": "mine\n"})
    job = Job(project)
    tip = job.deliver({"README.md": "mine\nrun\n", "a.py": "a\n"})
    index = (project.path / ".git/index").read_bytes()
    assert [apply(job.repo, job.start, tip).how for _ in "12"] == ["edits", "already"]
    assert (project.read("README.md"), project.read("a.py")) == ("mine\nrun\n", "a\n")
    assert (project.path / ".git/index").read_bytes() == index
    with pytest.raises(SizeupError, match="README"):
        without_snapshot(job.repo, job.start, tip)


@pytest.mark.parametrize(
    ("files", "committed"),
    [
        ({"README.md": "mine\n"}, False),
        ({"README.md": "mine\n"}, True),
        ({"new/a.py": "mine\n"}, False),
        ({"local": "secret\n"}, False),
        ({"local/inner": "secret\n"}, False),
    ],
)
def test_whatever_is_in_the_way_stops_all_of_it(project, files, committed):
    project.commit({".gitignore": "local\n"})
    job = Job(project)
    tip = job.deliver({".gitignore": "", "local": "x\n"}, {"README.md": "r\n", "new/a.py": "a\n"})
    project.commit(files) if committed else project.write(files)
    before = fingerprint(project)
    with pytest.raises(SizeupError, match="Nothing was applied"):
        apply(job.repo, job.start, tip)
    assert fingerprint(project) == before


def test_a_locked_index_is_reported_and_left(project):
    job = Job(project)
    tip = job.deliver({"a.py": "a\n"})
    (project.path / ".git/index.lock").touch()
    before = fingerprint(project)
    with pytest.raises(SizeupError, match=r"index\.lock"):
        apply(job.repo, job.start, tip)
    assert fingerprint(project) == before


@pytest.mark.parametrize("files", [{}, {"idea.txt": "i\n"}])
def test_a_repository_without_commits(tmp_path, files):
    project = Project.create(tmp_path / "new")
    project.write(files)
    job = Job(project)
    apply(job.repo, job.start, job.deliver({"a.py": "a\n"}))
    assert project.git("log", "--format=%s", "--name-only").split() == ["Step", "1", "a.py"]


def test_what_is_pushed_holds_none_of_the_users_work(project):
    project.write({"private.txt": "p\n"})
    job = Job(project)
    tip = job.deliver({"a.py": "a\n"})
    pushed = without_snapshot(job.repo, job.start, tip)
    assert project.git("log", "--format=", "--name-only", f"main..{pushed}") == "a.py"
    assert without_snapshot(job.repo, job.start, tip) == pushed


@pytest.mark.parametrize("dirty", [{}, {"shop/cart.py": "mine\n"}])
def test_edits_that_git_was_told_not_to_see_survive(project, dirty):
    project.git("update-index", "--assume-unchanged", "README.md")
    project.write({"README.md": "local\n", **dirty})
    job = Job(project)
    apply(job.repo, job.start, job.deliver({"shop/cart.py": "run\n"}))
    assert (project.read("README.md"), project.read("shop/cart.py")) == ("local\n", "run\n")

    job = Job(project, "r2")
    tip = job.deliver({"shop/cart.py": "again\n", "README.md": "run\n"})
    before = fingerprint(project)[0][project.path / "README.md"]
    with pytest.raises(SizeupError, match="Nothing was applied"):
        apply(job.repo, job.start, tip)
    assert (project.read("README.md").encode(), project.read("shop/cart.py")) == (before, "run\n")


@pytest.mark.parametrize("dirty", [{}, {"README.md": "mine\n"}])
def test_a_write_that_fails_half_way_is_undone(project, dirty):
    project.write(dirty)
    job = Job(project)
    tip = job.deliver({"README.md": "run\n", "new/a.py": "a\n", "z.big": "z\n"})
    (project.path / ".git/info/attributes").write_text("*.big filter=full\n")
    for name, value in {"smudge": "false", "clean": "cat", "required": "true"}.items():
        project.git("config", f"filter.full.{name}", value)
    before = fingerprint(project)
    with pytest.raises(SizeupError, match="Nothing was applied"):
        apply(job.repo, job.start, tip)
    assert fingerprint(project) == before


def test_a_conflict_can_be_carried(project):
    job = Job(project)
    tip = job.deliver({"README.md": "run\n", "a.py": "a\n"})
    project.commit({"README.md": "mine\n"})
    assert conflicts(job.repo, job.start, tip)
    with (later := Job(project, "r2")).open() as ws:
        assert ws.carry(job.start.base, tip) == ["README.md"]
        assert "mine\n=======\nrun\n" in inside(ws).read("README.md")
        inside(ws).write({"README.md": "both\n"})
        tip = ws.commit("Carry")
    project.commit({"other.py": "o\n"})
    assert not conflicts(later.repo, later.start, tip)
    apply(later.repo, later.start, tip)
    assert project.read("README.md") + project.read("a.py") == "both\na\n"


@pytest.mark.parametrize("edit", ["", " mine"])
@pytest.mark.parametrize("line", ["c1", "c5"])
def test_what_a_filter_strips_is_kept_or_nothing_is_applied(project, edit, line):
    project.git("config", "filter.strip.clean", "grep -v ^OUTPUT")
    cells = "c1\nc2\nc3\nc4\nc5\n"
    mine = cells.replace("c3", f"c3{edit}") + "OUTPUT\n"
    project.commit({".gitattributes": "*.nb filter=strip\n", "n.nb": f"{cells}OUTPUT\n"})
    project.write({"n.nb": mine})
    with (job := Job(project)).open() as ws:
        inside(ws).write({"n.nb": inside(ws).read("n.nb").replace(line, "new")})
        tip = ws.commit("Edit")
    with pytest.raises(SizeupError, match="filter") if line == "c5" else nullcontext():
        apply(job.repo, job.start, tip)
    assert project.read("n.nb") == (mine if line == "c5" else mine.replace(line, "new"))
    assert edit or project.git("status", "-s") == ""


def test_modes_are_kept_and_files_and_folders_change_places(project):
    project.commit({"private": "1", "script": "1", "file": "1", "folder/inner": "1"})
    for name in ("private", "script"):
        (project.path / name).chmod(0o640)
    with (job := Job(project)).open() as ws:
        inside(ws).write({"private": "2", "file": None, "folder/inner": None, "file/inner": "2"})
        os.rmdir(f"{ws.path}/folder")
        os.symlink("file", f"{ws.path}/folder")
        os.chmod(f"{ws.path}/script", 0o755)
        tip = ws.commit("Edit")
    apply(job.repo, job.start, tip)
    modes = [(project.path / name).stat().st_mode & 0o777 for name in ("private", "script")]
    assert (modes, project.git("status", "-s")) == ([0o640, 0o750], "")
    assert (project.path / "folder").is_symlink()
    assert project.read("file/inner") == "2"


@pytest.mark.parametrize("dirty", [{}, {"README.md": "mine\n"}])
def test_an_apply_that_is_killed_at_any_write_is_finished_by_the_next(project, tmp_path, dirty):
    project.write(dirty)
    job = Job(project)
    tip = job.deliver({"README.md": "run\n", "new/a.py": "a\n", "shop/login.py": None})

    def dies(copy, writes):
        def count(event, args):
            if (
                event in ("os.rename", "os.remove", "os.link", "os.symlink")
                and next(seen) == writes
            ):
                os.kill(os.getpid(), 9)

        seen = itertools.count()
        if not (child := os.fork()):
            sys.addaudithook(count)
            try:
                apply(copy.repo, job.start, tip)
            finally:
                os._exit(0)
        return os.waitpid(child, 0)[1] != 0

    for writes in itertools.count():
        copy = Project(shutil.copytree(project.path, tmp_path / str(writes)))
        if not dies(copy, writes):
            break
        apply(copy.repo, job.start, tip)
        assert copy.read("README.md") + copy.read("new/a.py") == "run\na\n"
        expected = "M README.md\n D shop/login.py\n?? new/a.py" if dirty else ""
        assert copy.git("status", "-s", "-uall") == expected
        assert not os.path.lexists(copy.path / ".git/index.lock")
    assert writes > 10
