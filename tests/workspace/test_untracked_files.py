import os
import time
from pathlib import Path

from sizeup.workspace.artifacts import is_secret
from tests.support.workspaces import Job, inside

SECRETS = {
    ".env.production": "KEY=hush\n",
    "deploy/id_ed25519": "hush\n",
    "a b/[x].pem": "hush 2\n",
}


def present(ws):
    paths = (path.relative_to(ws.path) for path in Path(ws.path).rglob("*") if path.is_file())
    return sorted(set(map(str, paths)) - {".git", *inside(ws).git("ls-files").split()})


def test_secrets_reach_the_workspace_and_no_object(project):
    project.write({**SECRETS, ".env.example": "KEY=\n"})
    with Job(project).open() as ws:
        assert {name: inside(ws).read(name) for name in SECRETS} == SECRETS
        inside(ws).write({"a.py": "a\n", ".env.local": "hush 3\n", ".gitignore": ""})
        inside(ws).write({"backup.txt": SECRETS[".env.production"]})
        assert ".pem" not in inside(ws).git("status", "-s", "-uall")
        ws.put_aside_ignored()
        tip = ws.commit("Add")
    assert ".env.local" in ws.notes[0]
    assert project.git("show", f"{tip}:.env.example") == "KEY="
    assert project.git("show", "--format=", "--name-only", tip).split() == [".gitignore", "a.py"]
    listed = project.git("cat-file", "--batch-all-objects", "--batch-check").splitlines()
    assert not any("hush" in project.git("show", row.split()[0]) for row in listed if "blob" in row)


def test_source_and_samples_are_not_secrets():
    names = ("env.py", "src/.env.d.ts", ".env.sample", "id_rsa.pub", "credentials.py", "keys.ts")
    assert not any(map(is_secret, names))


def test_a_key_that_the_agent_makes_for_a_test_is_committed(project):
    tip = Job(project).deliver({"tests/server.key": "made up\n"})
    assert project.git("show", f"{tip}:tests/server.key") == "made up"


def test_included_and_brought_files_reach_every_lane_but_no_strangers(project):
    project.commit({".gitignore": "*.local\n.env\n", ".worktreeinclude": "a.local\n"})
    project.write({"x/a.local": "a", "b.local": "b", "c.local": "c", ".env": "e", "k.pem": "k"})
    job = Job(project, copy=("c.local",))
    with job.open() as ws:
        assert ws.bring(["b.local", "README.md"]) == ["b.local"]
        with job.open(lane="side", scratch=True) as lane:
            assert present(ws) == present(lane) == ["b.local", "c.local", "k.pem", "x/a.local"]
    with Job(project, "r3", copy=("c.local",)).open(for_stranger=True) as ws:
        assert (ws.bring([".env"]), present(ws)) == ([], ["c.local"])
        inside(ws).write({".mypy_cache/planted": "x"})
    with Job(project, "r2").open() as ws:
        assert not Path(ws.path, ".mypy_cache").exists()


def test_checks_see_only_what_a_fresh_clone_would_hold(project):
    project.commit({".gitignore": "build/\ndist/\ndeps/\n*.log\n.env\n"})
    project.write({".env": "KEY=1\n"})
    job = Job(
        project, setup=("sleep .05; mkdir -p deps dist; touch deps/x dist/old",), copy=(".env",)
    )
    with job.open() as ws:
        job.prepare(ws)
        ws.run("sleep .05; touch check.log", timeout=10)
        time.sleep(0.05)
        made = ["shop/build/info.py", "tests/node_modules/x/i.js", "coverage/page.html", ".env"]
        litter = ["shop/__pycache__/a.pyc", "node_modules/x/i.js", ".mypy_cache/x"]
        inside(ws).write(dict.fromkeys([*made, *litter, *(f"build/{n}" for n in "1234")], "made\n"))
        assert ws.put_aside_ignored() == sorted([*made, "build/"])
        assert present(ws) == [".env", ".mypy_cache/x", "deps/x", "dist/old"]
        assert inside(ws).read(".env") == "KEY=1\n"
        assert all(Path(ws.slot.shelf(), path).read_text() == "made\n" for path in made)
    with Job(project, "r2").open() as ws:
        assert present(ws) == [".mypy_cache/x", "deps/x", "dist/old"]


def test_a_sandboxs_placeholders_are_no_work(project):
    with Job(project).open() as ws:
        empty = [".bashrc", ".claude/settings.json", "HEAD", "shop/new/__init__.py"]
        inside(ws).write({**dict.fromkeys(empty, ""), ".mcp.json": "{}"})
        os.chmod(f"{ws.path}/HEAD", 0o444)
        assert ws.changes(ws.head) == [".mcp.json", "shop/new/__init__.py"]
        assert ws.put_aside_ignored() == []


def test_a_scratch_lane_keeps_nothing(project):
    job = Job(project)
    for _ in "12":
        with job.open(lane="proof", scratch=True) as lane:
            assert inside(lane).git("status", "-s", "--ignored") == ""
            inside(lane).write({"README.md": "spoiled\n", "new.py": "n\n", ".env": "e\n"})
            lane.snapshot()
    assert (project.git("for-each-ref", "refs/sizeup"), lane.notes) == ("", [])


def test_read_only_folders_and_pipes_are_cleared_away(project):
    project.commit({".gitignore": "cache/\n"})
    with Job(project).open() as ws:
        inside(ws).write({"cache/module/a.go": "a\n"})
        os.mkfifo(f"{ws.path}/cache/pipe")
        os.chmod(f"{ws.path}/cache/module", 0o555)
        assert ws.put_aside_ignored() == ["cache/module/a.go", "cache/pipe"]
        assert not Path(ws.path, "cache").exists()
