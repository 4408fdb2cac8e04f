"""A commit holds what the agent meant, and a stranger's workspace nothing of the user's."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from sizeup.errors import UsageError
from sizeup.workspace import artifacts, git_settings, staged
from tests.support.model_server import ModelServer
from tests.support.repos import Project
from tests.support.workspaces import Job, inside

ENV = "DEBUG=true\nSECRET_KEY=changed-by-me\nAPI_TOKEN=sk-0123456789abcdefXYZ\nDB_PASSWORD=usual1\n"


def shell(ws, line):
    subprocess.run(["sh", "-ec", line], cwd=ws.path, check=True)


def committed(project, ws):
    """Each path that a commit changes, with its new mode."""
    before = ws.head
    ws.put_aside_ignored()
    rows = project.git("diff-tree", "-r", before, ws.commit("Work")).splitlines()
    return {row.partition("\t")[2]: row.split()[1] for row in rows}


@pytest.mark.parametrize("file_mode", ["true", "false"])
def test_modes_are_committed_as_staged_or_set_and_checks_see_them(project, file_mode):
    project.git("config", "core.fileMode", file_mode)
    with Job(project).open() as ws:
        shell(ws, "touch a b; chmod +x a; git add --chmod=+x b; git add --chmod=+x README.md")
        assert committed(project, ws) == dict.fromkeys(("a", "b", "README.md"), "100755")
        assert os.access(f"{ws.path}/b", os.X_OK)
        shell(ws, "git update-index --chmod=-x b")
        assert committed(project, ws) == {"b": "100644"}


def test_a_file_added_by_force_is_committed_also_after_a_pause(project):
    project.commit({".gitignore": "vendor/\nnode_modules/\n.env\n"})
    job = Job(project)
    with job.open() as ws:
        inside(ws).write(dict.fromkeys(("vendor/a", "vendor/b", "node_modules/c", ".env"), "x"))
        shell(ws, "cp README.md README.md.orig; git add -f vendor/a node_modules .env *.orig")
    with job.open() as ws:
        assert list(committed(project, ws)) == ["README.md.orig", "vendor/a"]


def test_a_file_taken_out_of_the_index_leaves_git_only_if_it_is_ignored(project):
    project.commit({"local.ini": "mine", "notes": "mine", "again": "old"})
    with Job(project).open() as ws:
        shell(ws, "echo local.ini >> .gitignore; git rm -q --cached local.ini notes")
        shell(ws, "git rm -q again; echo new > again")
        changes = committed(project, ws)
        assert changes == {".gitignore": "100644", "again": "100644", "local.ini": "000000"}
        assert any(note.startswith("Still tracked") and "notes." in note for note in ws.notes)


def test_what_was_staged_in_a_turn_that_is_undone_stays_undone(project):
    with Job(project).open() as ws:
        before = ws.snapshot()
        shell(ws, "git add --chmod=+x README.md")
        assert ws.restore(before)
        shell(ws, "touch README.md; git status -s")
        assert ws.changes(before) == []


def test_a_change_of_case_is_told_from_other_renames():
    before = {"Util.js": "100644", "Lib/a": "100644", "old": "100644"}
    after = {"util.js": "100644", "lib/a": "100644", "new": "100644"}
    assert staged.between(before, after).case_renames == {"Lib/a": "lib/a", "Util.js": "util.js"}


def test_leftovers_and_huge_files_stay_out_even_after_git_add(project):
    with Job(project).open() as ws:
        shell(ws, "sed -i.bak s/tiny/big/ README.md; touch README.md.rej nohup.out fixture.orig")
        shell(ws, "git add -A")
        with open(f"{ws.path}/dump.sql", "w") as dump:
            dump.truncate(artifacts.LARGEST_NEW_FILE + 1)
        assert list(committed(project, ws)) == ["README.md", "fixture.orig"]
        assert all(name in ws.notes[-1] for name in ("README.md.bak", "dump.sql", "nohup.out"))


@pytest.mark.parametrize("copy", [(".env",), ()])
def test_the_users_secrets_stay_out_however_they_were_copied(project, copy):
    project.commit({".env.example": "DB_PASSWORD=usual1\n"})
    project.write({".env": ENV.replace("\n", "\r\n")})
    with Job(project, copy=copy).open() as ws:
        inside(ws).write(
            {
                ".env.production": "SECRET_KEY=changed-by-me\nB=1\n",
                ".env.example": ENV,
                "client.py": "TOKEN = 'sk-0123456789abcdefXYZ'\n",
                ".env.test": "DEBUG=true\nDB_PASSWORD=usual1\nSECRET_KEY=other\n",
            }
        )
        assert list(committed(project, ws)) == [".env.test"]
        assert inside(ws).read(".env.example") == "DB_PASSWORD=usual1\n"
        assert any(".env.example were undone" in note for note in ws.notes)


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_lfs_files_are_as_the_user_has_them_and_nothing_is_downloaded(project):
    project.git("lfs", "install", "--skip-repo")
    files = {"here.bin": "weights", "skipped.bin": "more weights"}
    project.commit({".gitattributes": "*.bin filter=lfs -text\n", **files})
    pointer = project.git("show", "HEAD:skipped.bin") + "\n"
    project.write({"skipped.bin": pointer})
    project.git("add", "skipped.bin")
    job = Job(project)
    with ModelServer() as server:
        asked = []
        server.verify_request = lambda *_: asked.append(1)
        with job.open(for_stranger=True) as ws:
            assert [inside(ws).read(name) for name in files] == ["weights", pointer]
            absent = f"{pointer.partition('sha256:')[0]}sha256:{'1' * 64}\nsize 5\n"
            inside(ws).write({".lfsconfig": f"[lfs]\nurl = {server.url}\n", "new.bin": absent})
            inside(ws).write({"here.bin": "new weights"})
            work = ws.snapshot()
            ws.restore(ws.head)
            ws.restore(work)
            assert inside(ws).read("here.bin") == "new weights"
        with job.open(work, lane="side", scratch=True, for_stranger=True) as side:
            assert inside(side).read("new.bin") == absent
    assert not asked


def test_a_stranger_gets_no_stash_other_branch_setting_or_warm_cache(project):
    project.git("tag", "v1")
    project.git("switch", "-qc", "private")
    project.commit({"plan": "hunter2"})
    project.git("switch", "-q", "main")
    project.write({"key": "hunter2"})
    project.git("stash", "-uq")
    project.git("config", "alias.deploy", "!deploy --with hunter2")
    with Job(project, "mine").open() as ws:
        inside(ws).write({".mypy_cache/settings": "hunter2"})
    with Job(project, "theirs").open(for_stranger=True) as ws:
        inside(ws).write({"new": "x"})
        ws.commit("Work")
        own = inside(ws)
        assert own.git("describe", "--tags").startswith("v1-1-") and own.git("status", "-s") == ""
        everything = subprocess.check_output(
            ["git", "cat-file", "--batch-all-objects", "--batch"], cwd=ws.path
        )
        assert b"hunter2" not in everything
        files = (path for path in Path(ws.slot.folder).rglob("*") if path.is_file())
        assert not any(b"hunter2" in path.read_bytes() for path in files)


@pytest.mark.parametrize(
    ("key", "value", "kept"),
    [
        ("http.proxy", "me:hunter2@proxy:9", "proxy:9"),
        ("remote.origin.proxy", "socks5://me:hunter2@proxy:9", "socks5://proxy:9"),
        ("remote.origin.url", "https://hunter2@host/a", "https://host/a"),
        ("remote.origin.url", "ssh://git@host/a", "ssh://git@host/a"),
    ],
)
def test_logins_are_taken_out_of_gits_settings(key, value, kept):
    assert git_settings.carried([(key, value)]) == [(key, kept)]


def test_a_hooks_ignored_script_is_in_the_users_own_workspace_only(project):
    project.commit({".gitignore": ".claude/\n"})
    project.write({".claude/hooks/guard.sh": "exit 2"})
    for run, for_stranger in (("mine", False), ("theirs", True)):
        with Job(project, run).open(for_stranger=for_stranger) as ws:
            assert Path(ws.path, ".claude/hooks/guard.sh").exists() != for_stranger


def test_a_cherry_pick_is_noticed_with_reftable(tmp_path):
    if subprocess.run(["git", "init", "-qb", "main", "--ref-format=reftable", tmp_path]).returncode:
        pytest.skip("reftable needs git 2.45")
    project = Project(tmp_path)
    project.commit({"a": "1"})
    project.git("update-ref", "CHERRY_PICK_HEAD", "HEAD")
    with pytest.raises(UsageError, match="middle of a git cherry-pick"):
        Job(project)
