import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sizeup.errors import UsageError
from sizeup.workspace.disk import remove
from sizeup.workspace.pool import clean
from tests.support.processes import is_running
from tests.support.repos import Project
from tests.support.workspaces import Job, fingerprint, inside


def test_uncommitted_work_is_seen_and_left_byte_for_byte(project):
    project.write({"README.md": "staged\n"})
    project.git("add", "README.md")
    project.write({"README.md": "edited\n", "new.py": "x\n", "shop/login.py": None})
    before = fingerprint(project)
    job = Job(project)
    with job.open() as ws:
        assert inside(ws).read("README.md") == "edited\n"
        assert not Path(ws.path, "shop/login.py").exists()
        inside(ws).write({"shop/cart.py": "fixed\n"})
        assert ws.changes(job.start.base) == ["shop/cart.py"]
        ws.commit("Fix")
    assert "snapshot of your uncommitted work (3 files)" in job.start.notes[0]
    assert fingerprint(project) == before


def test_a_run_without_commits_leaves_no_branch_and_its_worktree_is_reused_clean(project):
    with Job(project).open() as first:
        inside(first).write({"draft.py": "x\n", "README.md": "y\n", ".env": "KEY=1\n"})
    assert project.git("branch", "--list", "sizeup/*") == ""
    assert project.git("show", f"{first.saved_ref}:draft.py") == "x"
    assert ".env" in first.notes[0]
    with Job(project, "r2").open() as second:
        assert second.path == first.path
        assert inside(second).git("status", "--porcelain", "--ignored") == ""
    with Job(project).open() as again:
        assert again.changes(again.head) == ["README.md", "draft.py"]
        assert inside(again).read(".env") == "KEY=1\n"


@pytest.mark.parametrize("then", ["reuse", "clean", "resume"])
def test_a_killed_runs_agent_is_ended_and_its_files_saved(project, then):
    job = Job(project)
    agent = job.die_after("echo half > half.py")
    assert is_running(agent)
    if then == "clean":
        assert clean(job.repo).saved == ("refs/sizeup/r1/work",)
    elif then == "reuse":
        Job(project, "r2").open().close()
    with job.open() as ws:
        assert inside(ws).read("half.py") == "half\n"
    assert not is_running(agent)


def test_a_commit_that_was_never_recorded_is_made_once(project):
    job = Job(project)
    job.deliver({"a.py": "a\n"})
    with job.open() as ws:
        ws.commit("Again")
    assert project.git("log", "--format=%s", "main..sizeup/r1") == "Again"


def test_the_users_commits_on_the_branch_are_never_dropped(project):
    job = Job(project)
    tip = job.deliver({"a.py": "a\n"})
    project.git("switch", "-q", "sizeup/r1")
    with pytest.raises(UsageError, match="checked out"):
        job.open(tip)
    project.commit({"mine.py": "m\n"})
    project.git("switch", "-q", "main")
    with pytest.raises(UsageError, match="did not make"):
        job.open(tip)


def test_clean_takes_only_our_idle_worktrees(project, tmp_path):
    project.git("worktree", "add", "-q", "--detach", str(tmp_path / "theirs"))
    shutil.rmtree(tmp_path / "theirs")
    with Job(project).open() as busy:
        with Job(project, "r2").open() as idle:
            pass
        cleaned = clean(project.repo)
        assert (cleaned.removed, cleaned.busy) == ((idle.path,), ("r1",))
        assert Path(busy.path, "README.md").exists()
    assert "theirs" in project.git("worktree", "list")
    assert idle.path not in project.git("worktree", "list")


@pytest.mark.parametrize("damage", ["tree", "record.json", "index", "tree/shop/.git"])
def test_a_damaged_worktree_is_rebuilt(project, damage):
    with Job(project).open() as ws:
        broken = Path(ws.path).parents[1] / damage
    shutil.rmtree(broken) if broken.is_dir() else broken.write_text("garbage")
    tip = Job(project, "r2").deliver({"a.py": "a\n"})
    assert project.git("diff", "--name-only", "main", tip) == "a.py"


def test_many_runs_at_once_beside_a_locked_index(project):
    lock = project.path / ".git/index.lock"
    lock.touch()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: Job(project, f"r{n}").deliver({f"{n}.py": "x\n"}), range(16)))
    for n in range(16):
        assert project.git("diff", "--name-only", "main", f"sizeup/r{n}") == f"{n}.py"
    assert lock.exists()


def test_a_live_run_cannot_be_opened_twice(project):
    job = Job(project)
    with job.open(), pytest.raises(UsageError, match="still going"):
        job.open()


def test_lanes_merge_and_a_conflict_changes_nothing(project):
    job = Job(project)
    works = []
    for name, files in [("a", {"x": "a\n"}), ("../B c", {"y": "b\n"}), ("c", {"x": "c\n"})]:
        with job.open(lane=name) as lane:
            inside(lane).write(files)
            works.append(lane.snapshot())
    with job.open() as ws:
        assert [ws.merge(job.start.base, work) for work in works] == [True, True, False]
        assert (inside(ws).read("x"), ws.changes(ws.head)) == ("a\n", ["x", "y"])
        undone = ws.restore(works[1])
        assert ws.changes(ws.head) == ["y"]
    assert project.git("show", f"{undone}:x") == "a"


def test_leaked_git_variables_are_dropped(project, tmp_path, monkeypatch):
    other = Project.create(tmp_path / "other", {"o": "o\n"})
    with monkeypatch.context() as leak:
        leak.setenv("GIT_DIR", str(other.path / ".git"))
        leak.setenv("GIT_INDEX_FILE", str(other.path / ".git/index"))
        job = Job(project)
        job.deliver({"a.py": "a\n"})
        with job.open(lane="x") as lane:
            assert lane.run('test -z "$GIT_DIR"', timeout=60).code == 0
    assert other.git("status", "--porcelain") == other.git("branch", "--list", "sizeup/*") == ""
    assert project.git("show", "sizeup/r1:a.py") == "a"


def test_a_half_done_merge_is_refused_with_the_way_out(project):
    project.git("switch", "-qc", "side")
    project.commit({"s": "s\n"})
    project.git("switch", "-q", "main")
    project.git("merge", "--no-ff", "--no-commit", "side")
    with pytest.raises(UsageError, match="git merge --abort"):
        Job(project)


@pytest.mark.parametrize("kind", ["detached", "shallow", "linked", "subdirectory"])
def test_other_kinds_of_checkout(project, tmp_path, kind):
    project.commit({"second": "2\n"})
    place = tmp_path / "café au lait"
    if kind == "detached":
        project.git("switch", "-q", "--detach")
    elif kind == "shallow":
        project.git("clone", "-q", "--depth=1", project.path.as_uri(), str(place))
    elif kind == "linked":
        project.git("worktree", "add", "-q", str(place), "-b", "linked")
    where = Project(
        {"detached": project.path, "subdirectory": project.path / "shop"}.get(kind, place)
    )
    with Job(where).open() as ws:
        files = {"dé jà.txt": b"a\r\nb\r\n", "logo.bin": b"\0\xff", "-*[x]": b"x"}
        inside(ws).write(files)
        assert ws.changes(ws.head) == sorted(files)
        ws.commit("Add")
    where.git("switch", "-q", "sizeup/r1")
    assert {name: Path(where.repo.root, name).read_bytes() for name in files} == files


def test_submodules_come_from_the_users_copy(project, tmp_path):
    library = Project.create(tmp_path / "library", {"lib.py": "lib\n"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.path))
    project.git("commit", "-qm", "Add library")
    shutil.rmtree(library.path)
    before = fingerprint(project)
    for run in ("r1", "r2"):
        with Job(project, run).open() as ws:
            assert inside(ws).read("library/lib.py") == "lib\n"
            inside(ws).write({"library/lib.py": "edited\n"})
        assert "library/lib.py" in ws.notes[0]
    assert fingerprint(project) == before


_ENTRIES = st.dictionaries(
    st.sampled_from(["a", "a/b", "a/b/c", "d", "d/e", "f"]), st.sampled_from(["1", "2", "link"])
)


@settings(max_examples=8)
@given(trees=st.lists(_ENTRIES, min_size=2, max_size=3))
def test_the_files_follow_any_change_of_tree(tmp_path_factory, trees):
    project = Project.create(tmp_path_factory.mktemp("trees") / "shop", {"keep": "k"})

    def lay_out(folder, tree):
        for name in "adf":
            remove(f"{folder}/{name}")
        for name, content in sorted(tree.items()):
            if not any(name.startswith(f"{other}/") for other in tree):
                (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to("keep") if content == "link" else path.write_text(content)

    for number, tree in enumerate(trees):
        with Job(project, f"r{number}").open() as ws:
            assert inside(ws).git("status", "-s", "--ignored") == ""
            start = ws.head
            lay_out(ws.path, tree)
            work = ws.snapshot()
            inside(ws).git("add", "-A")
            assert inside(ws).git("write-tree") == project.git("rev-parse", f"{work}^{{tree}}")
            ws.restore(start)
            assert ws.changes(start) == []
            lay_out(ws.path, tree)
            ws.commit("Change")
        project.git("merge", "-q", "--ff-only", ws.head if number % 2 == 0 else "HEAD")


def test_git_shows_the_work_as_committed_only_while_it_is_checked_out(project):
    with Job(project).open() as ws:
        inside(ws).write({"new.py": "x = 1\n", "README.md": "New\n"})
        with ws.checked_out(work := ws.snapshot()):
            asked = ws.run("git diff-index HEAD; git status -s; git rev-parse HEAD", timeout=60)
        assert asked.output == f"{work}\n"
        assert ws.run("git status -s", timeout=60).output == " M README.md\n?? new.py\n"
        assert ws.notes == []


def test_a_scratch_workspace_switches_commit_and_drops_what_a_build_left(project):
    older = project.git("rev-parse", "HEAD").strip()
    project.commit({".gitignore": "out/\n", "new.py": ""})
    with Job(project).open(lane="base", scratch=True) as ws:
        ws.run("mkdir out; touch out/built", timeout=60)
        ws.remove_leftovers()
        assert not os.path.exists(f"{ws.path}/out")
        ws.switch_to(older)
        assert not os.path.exists(f"{ws.path}/new.py")
