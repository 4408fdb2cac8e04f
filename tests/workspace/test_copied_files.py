import pytest

from sizeup.errors import UsageError
from tests.support.workspaces import Job, inside


def test_a_copied_file_is_there_and_is_never_committed(project):
    project.write({"local.cfg": "l\n", ".env": "KEY=1\n"})
    with Job(project, copy=(".env", "*.cfg")).open() as ws:
        assert inside(ws).read(".env") + inside(ws).read("local.cfg") == "KEY=1\nl\n"
        inside(ws).write({"a.py": "a\n"})
        tip = ws.commit("Add")
    assert project.git("show", "--format=", "--name-only", tip) == "a.py"
    assert "local.cfg" not in project.git("ls-tree", tip)


@pytest.mark.parametrize("pattern", ["../x", "/etc/hostname", ".git/config", "~/x"])
def test_copy_stays_inside_the_repository(project, pattern):
    with (job := Job(project)).open() as ws:
        base = ws.head
    job = Job(project, "r2")
    job.settings = job.settings._replace(copy=(pattern,))
    with pytest.raises(UsageError, match="not inside"):
        job.open(base)


def test_a_link_out_of_the_repository_is_not_copied(project, tmp_path):
    (tmp_path / "outside").write_text("x")
    (project.path / ".env").symlink_to(tmp_path / "outside")
    with Job(project, copy=(".env",)).open() as ws:
        assert "Not copied" in ws.notes[0]
