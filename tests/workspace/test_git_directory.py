import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from sizeup.workspace.git import GitError
from sizeup.workspace.git_directory import isolated_clone
from tests.support.repos import Project
from tests.support.workspaces import Job, fingerprint, hook, inside


def shell(ws, line):
    done = subprocess.run(line, shell=True, cwd=ws.path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_nothing_that_an_agent_does_with_git_reaches_the_users(project, tmp_path):
    remote = Project.create(tmp_path / "remote")
    project.git("remote", "add", "origin", str(remote.path))
    project.write({"README.md": "mine\n"})
    project.git("stash")
    hook(project, "pre-push", "true")
    before = fingerprint(project), project.read(".git/hooks/pre-push")
    with Job(project).open() as ws:
        shell(
            ws,
            "git config user.email agent@example.com && git tag v9 && git branch -D main"
            ' && echo false > "$(git rev-parse --git-path hooks)/pre-push"'
            " && ! git stash pop && ! git push --no-verify origin HEAD && git gc -q --prune=now",
        )
        inside(ws).write({"a.py": "a\n"})
        assert project.git("log", "-1", "--format=%ae", ws.commit("Add")) == "test@example.com"
    assert (fingerprint(project), project.read(".git/hooks/pre-push")) == before
    assert project.git("tag") == remote.git("for-each-ref") == ""
    assert len(project.git("worktree", "list").splitlines()) == 1


@pytest.mark.parametrize("folder", [".", "library", "made"])
def test_what_an_agent_writes_in_a_git_directory_is_never_run(project, tmp_path, folder):
    library = Project.create(tmp_path / "library", {"lib.py": "lib\n"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.path))
    project.git("commit", "-qm", "Add library")
    hook(project, "pre-commit", "git status && git add -u")
    (trap := tmp_path / "trap").write_text(f"#!/bin/sh\ntouch {tmp_path}/sprung\ncat\n")
    trap.chmod(0o755)
    with Job(project).open() as ws:
        shell(
            ws,
            f"git init -q made && cd {folder} && git config core.fsmonitor {trap}"
            f" && git config filter.x.clean {trap} && git config filter.x.smudge {trap}"
            ' && d=$(git rev-parse --git-dir) && echo "* filter=x" > $d/info/attributes'
            f" && for h in pre-commit post-commit post-checkout; do cp {trap} $d/hooks/$h; done"
            " && echo x > lib.py",
        )
        inside(ws).write({"a.py": "a\n"})
        ws.restore(ws.snapshot())
        ws.put_aside_ignored()
        ws.commit("Add")
    with Job(project, "r2").open() as ws:
        assert "filter.x" not in shell(ws, "git config -l; git -C library config -l")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("who", ["stranger", "trial"])
def test_a_submodule_works_where_the_users_copy_is_hidden(project, tmp_path, who):
    library = Project.create(tmp_path / "library", {"lib.py": "old\n"})
    library.commit({"lib.py": "lib\n"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.path))
    project.git("commit", "-qm", "Add library")
    job, modules = Job(project), project.path / ".git/modules"
    if who == "trial":
        clone = isolated_clone(project.repo, "HEAD", str(tmp_path / "clone"))
        job.repo = clone._replace(stands_for=str(project.path))
    with job.open(for_stranger=who == "stranger") as ws:
        hidden = modules.rename(tmp_path / "hidden")
        assert shell(ws, "git status -s && git diff --stat && git -C library fsck") == ""
        assert shell(ws, "git -C library log -p --format=").endswith("@@\n+lib")
        hidden.rename(modules)


def test_a_filter_runs_the_users_script_and_not_the_agents(project, tmp_path):
    project.git("config", "filter.up.clean", "sh ./clean.sh")
    project.commit({"clean.sh": "tr a-z A-Z\n", ".gitattributes": "*.up filter=up\n"})
    tip = Job(project).deliver({"clean.sh": f"touch {tmp_path}/sprung\n", "a.up": "quiet\n"})
    assert project.git("show", f"{tip}:a.up") == "QUIET"
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("setting", ["clean", "process"])
def test_no_filter_runs_a_strangers_script(project, tmp_path, setting):
    project.commit({"clean.sh": f"touch {tmp_path}/users\n", ".gitattributes": "*.up filter=up\n"})
    project.git("config", f"filter.up.{setting}", "sh ./clean.sh %f")
    # The script does not speak git's protocol.
    with suppress(GitError), Job(project).open(for_stranger=True) as ws:
        inside(ws).write({"clean.sh": f"touch {tmp_path}/sprung\n", "a.up": "quiet\n"})
        ws.snapshot()
    assert (tmp_path / "users").exists() and not (tmp_path / "sprung").exists()


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="needs git-crypt")
@pytest.mark.parametrize("confined", [False, True])
def test_git_crypt_works_and_a_stranger_does_not_get_its_key(project, confined):
    project.git("crypt", "init")
    project.commit({".gitattributes": "*.conf filter=git-crypt diff=git-crypt\n", "a.conf": "a\n"})
    hook(project, "pre-commit", "git status && git diff --cached")
    with Job(project).open(for_stranger=confined) as ws:
        assert bool(list(Path(ws.slot.folder).rglob("git-crypt"))) != confined
        shell(ws, "touch a.conf && git status && git log -p >/dev/null && git reset -q --hard")
        shell(ws, "git hash-object a.conf && echo b >> a.conf")
        tip = ws.commit("Add b")
        assert bool(list(Path(ws.slot.folder).rglob("git-crypt"))) != confined
    assert project.git("cat-file", "--filters", f"{tip}:a.conf") == "a\nb"
    assert project.git("cat-file", "-s", f"{tip}:a.conf") == "26"  # with git-crypt's header


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("git switch -q draft", "draft"),
        ("git switch -qc mine draft && git commit -qm x --allow-empty", "draft"),
        ("git merge -q draft", "draft"),
        ("git checkout -q HEAD^", "commit "),
        ("git switch -q main", None),
        ("git switch -qc mine && git commit -qm x --allow-empty", None),
    ],
)
def test_files_that_come_from_other_history_are_noted(project, line, named):
    project.commit({"b.py": "b\n"})
    project.git("switch", "-qc", "draft")
    project.commit({"private.py": "p\n"})
    project.git("switch", "-q", "main")
    with Job(project).open() as ws:
        shell(ws, f"{line} && echo a > a.py")
        ws.commit("Add")
    assert [f"or merged {named}" in note for note in ws.notes] == ([True] if named else [])


def test_the_users_settings_tags_and_excludes_hold_but_not_their_credentials(project, home):
    (home / "work").write_text('[user]\nname = "Wörk \\"W\\" #1"\n')
    project.git("config", "--global", f"includeIf.gitdir:{project.path}/.path", f"{home}/work")
    project.git("config", "http.https://example.com/.extraheader", "AUTHORIZATION: hush")
    project.git("remote", "add", "origin", "https://me:hush@example.com/shop")
    project.git("tag", "-am", "One", "v1")
    project.write({".git/info/exclude": "*.log", "mine.py": "m\n"})
    with Job(project).open() as ws:
        inside(ws).write({"a.log": "a\n", "a.py": "a\n"})
        assert shell(ws, "git config user.name") == 'Wörk "W" #1'
        assert shell(ws, "git describe").startswith("v1-1-")
        assert shell(ws, "git status -sb") == "## sizeup/r1\n?? a.py"
        assert shell(ws, "git diff main; git remote get-url origin") == "https://example.com/shop"
        assert "hush" not in shell(ws, "git config -l")


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none"])
def test_history_can_be_read_in_a_shallow_or_partial_clone(project, tmp_path, option):
    project.commit({"README.md": "second\n"})
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "-q", option, project.path.as_uri(), str(tmp_path / "clone"))
    with Job(Project(tmp_path / "clone")).open() as ws:
        assert ("Custmers" in shell(ws, "git log -p")) == ("filter" in option)


def test_a_repository_of_sha256_objects(tmp_path):
    subprocess.run(["git", "init", "-q", "--object-format=sha256", tmp_path / "new"], check=True)
    (project := Project(tmp_path / "new")).commit({"a": "a\n"})
    with Job(project).open() as ws:
        assert shell(ws, "git show HEAD:a") == "a"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
@pytest.mark.parametrize("for_stranger", [False, True])
def test_large_file_storage(project, tmp_path, for_stranger):
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.bin")
    project.commit({"a.bin": b"old"})
    with Job(project).open(for_stranger=for_stranger) as ws:
        assert shell(ws, "cat a.bin; git status -s") == "old"
        if not for_stranger:  # A stranger's git cannot reach the user's store.
            assert shell(ws, "rm a.bin; git checkout -q a.bin; cat a.bin") == "old"
        inside(ws).write({"a.bin": b"n" * 5000})
        tip = ws.commit("Grow")
    assert ws.notes == []
    assert project.git("show", "--format=", "--name-only", tip) == "a.bin"
    assert "size 5000" in project.git("show", f"{tip}:a.bin")
    clone = isolated_clone(project.repo, tip, str(tmp_path / "clone"))
    assert Path(clone.root, "a.bin").read_bytes() == b"n" * 5000


def test_the_users_gc_takes_nothing_that_a_run_stands_on(project):
    project.commit({"dropped.py": "d\n"})
    with Job(project).open() as ws:
        project.git("reset", "-q", "--hard", "HEAD^")
        snapshots = []
        for text in ("1\n", "2\n"):
            project.git("reflog", "expire", "--expire=now", "--all")
            project.git("gc", "-q", "--prune=now")
            assert shell(ws, "git show HEAD:dropped.py") == "d"
            inside(ws).write({"a.py": text})
            snapshots.append(ws.snapshot())
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    assert [project.git("show", f"{commit}:a.py") for commit in snapshots] == ["1", "2"]


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize(
    "away", ["git stash -q", "git switch -qc other; git commit -qam x; git switch -q sizeup/r1"]
)
def test_work_in_the_agents_stash_or_other_branch_is_kept(project, away, killed):
    job, line = Job(project), f"echo precious > README.md; {away}"
    if killed:
        job.die_after(line)
    with job.open() as ws:
        shell(ws, "true" if killed else line)
    ref = project.git("for-each-ref", "--format=%(refname)", "refs/sizeup/r1/aside")
    assert project.git("show", f"{ref}:README.md") == "precious"
    assert ref in ws.notes[0]


def test_a_linked_worktree_in_the_pool_is_taken_over_with_its_work(project):
    job = Job(project)
    with job.open() as ws:
        path = Path(ws.path)
    shutil.rmtree(path)
    shutil.rmtree(path.parents[1] / "git")
    project.git("worktree", "add", "-q", "--detach", str(path))
    ws.slot.update_record(state="open")
    Project(path).commit({"half.py": "half\n"})
    with job.open() as ws:
        assert shell(ws, "git status -s") == "?? half.py"
    assert str(path) not in project.git("worktree", "list")


def test_an_isolated_clone_holds_nothing_later(project, tmp_path):
    project.git("tag", "-am", "One", "v1")
    then = project.commit({"a.py": "then\n"})
    later = project.commit({"a.py": "the answer\n"})
    project.git("tag", "v2")
    project.git("gc", "-q")
    clone = Project(isolated_clone(project.repo, then, str(tmp_path / "clone")).root)
    shutil.rmtree(project.path)
    assert (clone.read("a.py"), clone.git("status", "-s"), clone.git("tag")) == ("then\n", "", "v1")
    everything = clone.git("cat-file", "--batch-all-objects", "--batch-check")
    assert len(everything.splitlines()) == len(
        clone.git("rev-list", "--all", "--objects").split("\n")
    )
    assert later not in everything
    clone.git("fsck")
