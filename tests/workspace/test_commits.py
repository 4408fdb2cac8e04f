import shutil
import subprocess
from contextlib import nullcontext

import pytest

from sizeup.workspace.commits import CommitRefused, MessageRefused
from tests.support.repos import Project
from tests.support.workspaces import Job, hook, inside


def test_one_commit_whatever_the_agent_did_with_git(project):
    with Job(project).open() as ws:
        agent = inside(ws)
        agent.commit({"a.py": "a\n"})
        agent.git("switch", "-qc", "agents-own")
        agent.commit({"b.py": "b\n", "__pycache__/b.pyc": "", "node_modules/x/i.js": ""})
        Project.create(agent.path / "app", {"main.rs": "m\n"})
        agent.write({".coverage": "", "coverage/lcov.info": "", "coverage/real.py": ""})
        ws.commit("# All of it")
        assert ws.commit("Nothing") is None
    assert project.git("log", "--format=%s %an", "main..sizeup/r1") == "# All of it Test"
    names = project.git("diff", "--name-only", "main", "sizeup/r1").split()
    assert names == ["a.py", "app/main.rs", "b.py", "coverage/real.py"]


@pytest.mark.parametrize(
    ("script", "cause"), [("echo no way; exit 1", "no way"), ("sleep 60", "hangs")]
)
def test_a_refusing_or_hanging_hook_keeps_the_work(project, script, cause):
    hook(project, "pre-commit", script)
    with Job(project, check_timeout=1.5).open() as ws:
        inside(ws).write({"a.py": "a\n"})
        with pytest.raises(CommitRefused, match=cause) as refusal:
            ws.commit("Add")
    assert ws.saved_ref in refusal.value.remedy
    assert project.git("show", f"{ws.saved_ref}:a.py") == "a"


def test_a_formatting_hook_in_an_ignored_folder_has_its_way(project):
    project.commit({".gitignore": ".hooks\n"})
    hook(project, "pre-commit", "grep -q tidy a.py || { echo tidy > a.py; exit 1; }")
    (project.path / ".git/hooks").rename(project.path / ".hooks")
    project.git("config", "core.hooksPath", ".hooks")
    tip = Job(project).deliver({"a.py": "messy\n"})
    assert project.git("show", f"{tip}:a.py") == "tidy"


def test_only_delivered_commits_are_signed(project, home):
    subprocess.run(["ssh-keygen", "-qN", "", "-t", "ed25519", "-f", home / "key"], check=True)
    for name, value in [("gpg.format", "ssh"), ("user.signingKey", f"{home}/key")]:
        project.git("config", name, value)
    project.git("config", "commit.gpgSign", "true")
    project.write({"mine.py": "m\n"})
    job = Job(project)
    tip = job.deliver({"a.py": "a\n"})
    assert "gpgsig" in project.git("cat-file", "commit", tip)
    assert "gpgsig" not in project.git("cat-file", "commit", job.start.base)


def test_no_identity_is_no_obstacle(project, home):
    (home / ".gitconfig").unlink()
    with Job(project).open() as ws:
        inside(ws).write({"a.py": "a\n"})
        assert project.git("log", "-1", "--format=%ae", ws.commit("Add")) == "sizeup@localhost"
    assert "no identity" in ws.notes[0]


def test_what_a_check_writes_is_not_committed(project):
    with Job(project).open() as ws:
        inside(ws).write({"a.py": "a\n"})
        work = ws.snapshot()
        for report in ("first\n", "second try\n"):
            inside(ws).write({"report.txt": report, "README.md": report})
            ws.restore(work)
        tip = ws.commit("Add")
    assert project.git("show", "--format=", "--name-only", tip) == "a.py"


def log(project, since, tip):
    """Each commit's subject and files, oldest first."""
    return project.git("log", "--reverse", "--format=%s:", "--name-only", f"{since}..{tip}").split()


def test_a_refused_message_is_told_from_refused_code(project):
    hook(project, "pre-commit", "git diff --cached | grep -q bad && echo bad message && exit 1; :")
    hook(project, "commit-msg", 'grep -q ^fix: "$1" && echo "Change-Id: 1" >> "$1"')
    with Job(project).open() as ws:
        for text, kind in [("bad\n", CommitRefused), ("good\n", MessageRefused)]:
            inside(ws).write({"a.py": text})
            with pytest.raises(CommitRefused) as refusal:
                ws.commit("Add")
            assert refusal.type is kind
        ws.commit("fix: add\n\n")
    assert project.git("log", "--format=%B", ws.branch) == "fix: add\nChange-Id: 1\n\nStart"


@pytest.mark.parametrize("asked", [False, True])
def test_signing_off_by_flag_or_by_setting(project, asked):
    project.git("config", "format.signOff", str(not asked))
    with Job(project).open() as ws:
        inside(ws).write({"a.py": "a\n"})
        message = project.git("log", "-1", "--format=%B", ws.commit("fix: add", signoff=asked))
    assert message == "fix: add\n\nSigned-off-by: Test <test@example.com>"


@pytest.mark.parametrize(
    ("rest", "outcome"),
    [("true", "ran"), ("false", "refused"), ("while :; do read answer; done", "skipped")],
)
def test_a_hook_that_opens_the_terminal(project, rest, outcome):
    hook(project, "pre-commit", f"exec < /dev/tty || exit 1\n{rest}")
    with Job(project, check_timeout=20).open() as ws:
        inside(ws).write({"a.py": "a\n"})
        with pytest.raises(CommitRefused) if outcome == "refused" else nullcontext():
            assert ws.commit("Add")
    assert ("skipped" in "".join(ws.notes)) == (outcome == "skipped")


def test_hooks_are_confined_and_signing_is_not(project, home, shared):
    subprocess.run(["ssh-keygen", "-qN", "", "-t", "ed25519", "-f", home / "key"], check=True)
    settings = {"gpg.format": "ssh", "user.signingKey": f"{home}/key", "commit.gpgSign": "true"}
    for name, value in settings.items():
        project.git("config", name, value)
    names = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"]
    for name in names:
        said = f"{name} $(test -e {home}/key || echo boxed) $(git branch --show-current)"
        hook(project, name, f"echo {said} >> {shared}/ran")
    with Job(project).open() as ws:
        inside(ws).write({"a.py": "a\n"})
        ws.commit("Add")
        assert (shared / "ran").read_text() == "".join(f"{n} boxed sizeup/r1\n" for n in names)
        inside(ws).write({"a.py": "b\n"})
        (folded,) = ws.fold("main")
    assert "gpgsig" in project.git("cat-file", "commit", folded)


@pytest.mark.parametrize("dirty", [False, True])
def test_fixes_fold_into_the_commits_that_they_mend(project, dirty):
    project.write({"mine.txt": "m\n"} if dirty else {})
    status = project.git("status", "-s")
    hook(project, "pre-commit", "! git diff --cached | grep bad")
    with (job := Job(project)).open() as ws:
        for name in "abcd":
            inside(ws).write({name: "first\n"})
            ws.commit(name.upper())
        first = ws.commits()[0]
        inside(ws).write({"b": "bad\n", "c": None, "new": "n\n"})
        with pytest.raises(CommitRefused):
            ws.fold(job.start.base)
        inside(ws).write({"b": "mended\n"})
        made = ws.fold(job.start.base)
        assert (made[0], made, ws.changes(ws.head)) == (first, ws.commits(), [])
    assert log(project, job.start.base, ws.branch) == ["A:", "a", "B:", "b", "D:", "d", "new"]
    assert project.git("show", f"{made[1]}:b") == "mended"
    assert project.git("status", "-s") == status


def test_a_fold_that_was_never_recorded_leaves_the_fix_uncommitted(project):
    job = Job(project)
    tip = job.deliver({"a": "a\n", "b": "b\n"})
    with job.open(tip) as ws:
        inside(ws).write({"b": None})
        ws.fold(job.start.base)
        shutil.copytree(project.path / ".git/refs", project.path.parent / "refs")
    shutil.copytree(project.path.parent / "refs", project.path / ".git/refs", dirs_exist_ok=True)
    with job.open(tip) as ws:
        assert ws.changes(tip) == ["b"]
