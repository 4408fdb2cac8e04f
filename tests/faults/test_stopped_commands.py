"""`apply`, `check` and `trial` clean up as runs do, after a signal or at the next command."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sizeup.environment import data_dir
from sizeup.locks import is_held
from tests.support.processes import is_running, wait_until
from tests.support.repos import SIZEUP
from tests.trial.test_experiment import WRITE, history

# Sends itself a signal just before it replaces the second of a run's files.
STOPPED_APPLY = """
import os, sys
from sizeup.cli.main import main
def stop(event, args):
    if event == "os.rename" and str(args[1]).endswith("b.txt") and sys.argv[1:]:
        os.kill(os.getpid(), int(sys.argv.pop()))
sys.addaudithook(stop)
sys.exit(main(["apply"]))
"""


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_half_of_an_apply_is_undone(project, script, how):
    script.on("build", write={"a.txt": "a\n", "b.txt": "b\n"})
    project.sizeup("run", "quick: Add both", *script.args, "--check", "true")
    subprocess.run([sys.executable, "-c", STOPPED_APPLY, str(int(how))], cwd=project.path)
    assert (project.path / "a.txt").exists() == (how == signal.SIGKILL)
    project.sizeup("discard")
    assert project.git("status", "--porcelain") == ""


@pytest.mark.skipif(not shutil.which("flock"), reason="flock is not installed")
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_check_leaves_no_process_and_no_snapshot(project, shared, how):
    project.write({"draft.txt": "private\n"})
    beat = shared / "beat"
    check = f"exec 9>{beat}; flock 9; touch {shared}/began; sleep 600"
    child = subprocess.Popen([SIZEUP, "check", "--check", check], cwd=project.path)
    wait_until((shared / "began").exists)
    project.sizeup("clean")
    assert "refs/sizeup/check" in project.git("for-each-ref")
    child.send_signal(how)
    child.wait()
    if how == signal.SIGKILL:
        project.sizeup("clean")
    wait_until(lambda: not is_held(beat))
    assert "sizeup" not in project.git("for-each-ref")


def test_clean_ends_the_agent_of_a_killed_trial_and_removes_its_clone(tmp_path, script):
    project = history(tmp_path, 1)
    script.on("build", sleep=600).on("plain", sleep=600)
    child = subprocess.Popen([SIZEUP, "trial", *script.args, "--jobs", "1"], cwd=project.path)
    agent = wait_until(script.calls)[0].pid
    child.kill()
    child.wait()
    project.sizeup("clean")
    assert not is_running(agent)
    assert list(Path(data_dir()).rglob("run.sh")) == []


def test_a_paid_attempt_survives_a_stop_and_garbage_collection(tmp_path, script, shared):
    project = history(tmp_path, 1)
    hang = f"test -e tests/w0.sh -a -e src/hang -a ! -e {shared}/began || exit 0"
    (shared / "hang.sh").write_text(f"{hang}; touch {shared}/began; sleep 600\n")
    script.on("build", shell=f"{WRITE}; touch src/hang").on("plain", shell=WRITE)
    flags = (*script.args, "--quick", "--jobs", "1", "--check", f"sh {shared}/hang.sh; sh run.sh")
    child = subprocess.Popen([SIZEUP, "trial", *flags], cwd=project.path)
    wait_until((shared / "began").exists)
    child.terminate()
    child.wait()
    project.git("gc", "--prune=now")
    assert [arm["solved"] for arm in project.json("trial", *flags)["arms"]] == [1, 1]
    assert len(script.calls("build")) == 1
    assert "sizeup" not in project.git("for-each-ref")
