import pytest

from sizeup.errors import UsageError
from sizeup.workspace import run_refs
from tests.support.workspaces import Job, inside


def refs(project):
    return project.git("for-each-ref", "--format=%(refname)").split()


def test_a_discarded_run_can_be_restored(project):
    tip = Job(project).deliver({"a.py": "a\n"})
    run_refs.discard(project.repo, "r1")
    assert "refs/heads/sizeup/r1" not in refs(project)
    run_refs.restore(project.repo, "r1")
    project.git("switch", "-q", "sizeup/r1")
    assert project.git("rev-parse", "HEAD") == tip
    with pytest.raises(UsageError, match="checked out"):
        run_refs.discard(project.repo, "r1")


def test_freeing_a_run_frees_its_snapshots_and_nothing_of_another(project):
    Job(project, "r10").deliver({"b.py": "b\n"})
    before = refs(project)
    project.write({"data.bin": "bulk\n"})
    with Job(project).open() as ws:
        inside(ws).write({"a.py": "a\n"})
        tip = ws.commit("Add")
        inside(ws).write({"unfinished.py": "u\n"})
    project.write({"data.bin": None})
    assert run_refs.free(project.repo, "r1", tip)
    project.git("gc", "-q", "--prune=now")
    with Job(project, "r2").open(lane="x", scratch=True) as again:
        assert (again.path, inside(again).git("status", "-s")) == (ws.path, "")
    assert refs(project) == before
    assert tip not in project.git("cat-file", "--batch-all-objects", "--batch-check")


@pytest.mark.parametrize("how", ["checked out", "added to", "added to and discarded"])
def test_a_branch_that_the_user_has_taken_up_is_not_freed(project, how):
    kept = tip = Job(project).deliver({"a.py": "a\n"})
    project.git("switch", "-q", "sizeup/r1")
    if "added" in how:
        kept = project.commit({"mine.py": "m\n"})
        project.git("switch", "-q", "main")
    if "discarded" in how:
        run_refs.discard(project.repo, "r1")
    assert not run_refs.free(project.repo, "r1", tip)
    assert refs(project) == ["refs/heads/main", "refs/heads/sizeup/r1"]
    assert project.git("rev-parse", "sizeup/r1") == kept


def test_a_dead_runs_ref_locks_are_cleared_and_no_others(project):
    locks = ["sizeup/r1/work", "heads/sizeup/r1", "sizeup/r10/work", "heads/other"]
    project.write({f".git/refs/{name}.lock": "" for name in locks})
    Job(project).deliver({"a.py": "a\n"})
    left = [name for name in locks if (project.path / f".git/refs/{name}.lock").exists()]
    assert left == locks[2:]
