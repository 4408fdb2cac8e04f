import base64
import json
import os
import pickle
import signal
from pathlib import Path

import pytest

from sizeup.batch import task_files
from sizeup.batch.limits import Limits
from sizeup.cli.batch.board import Board
from sizeup.pipeline.controls import Options
from sizeup.pipeline.run_folder import Folder
from tests.support.backlogs import backlog, branches, built, linked, notes, objects
from tests.support.github_server import GitHub
from tests.support.processes import is_running, wait_until


def holder(workers, call):
    """The worker whose clone a call was made for."""
    return workers[Path(call.cwd).name]


def call_for(script, number):
    return wait_until(
        lambda: next((c for c in script.calls() if f"note{number}x" in c.prompt), None)
    )


def sql(fleet, statement, *values):
    import psycopg

    with psycopg.connect(fleet.url, autocommit=True) as db:
        cursor = db.execute(statement, values)
        return cursor.fetchall() if cursor.description else None


def test_three_workers_finish_every_request_once_though_one_is_killed(fleet, project, script):
    script.on("build", when="note4x", times=1, write={"notes/4.md": "half"}, sleep=600)
    path = backlog(script, range(12), think=0.3)
    workers = {name: fleet.worker(name) for name in ("one", "two", "three")}
    wait_until(lambda: all("takes the jobs" in worker.err for worker in workers.values()))
    batch = fleet.submit(path)
    doomed = call_for(script, 4)
    holder(workers, doomed).kill()
    os.kill(doomed.pid, signal.SIGKILL)  # as when the whole machine goes
    results = objects(batch.ends(0).out)
    assert [one["status"] for one in results] == ["done"] * 12
    assert len({one["worker"] for one in results}) >= 2
    assert sorted(built(script)) == sorted([*range(12), 4])
    assert branches(fleet.origin) == branches(project) == notes(range(12))

    assert {run["id"] for run in project.json("runs")} == {one["id"] for one in results}
    assert Path(results[0]["dir"], "SUMMARY.md").exists()
    project.sizeup("apply", results[0]["id"])
    assert project.read(results[0]["files"][0]) == "ok\n"
    assert all(one["skipped"] for one in objects(fleet.submit(path).ends(0).out))
    assert len(built(script)) == 13


def test_a_worker_that_was_only_slow_delivers_no_second_result(fleet, script):
    path = backlog(script, [0], think=1)
    workers = {name: fleet.worker(name) for name in ("one", "two")}
    batch = fleet.submit(path)
    slow = holder(workers, call_for(script, 0))
    slow.send_signal(signal.SIGSTOP)
    [result] = objects(batch.ends(0).out)
    next(worker for worker in workers.values() if worker is not slow).terminate()
    slow.send_signal(signal.SIGCONT)
    later = objects(fleet.submit(backlog(script, [0, 1])).ends(0).out)
    assert later[0]["id"] == result["id"]
    assert built(script) == [0, 0, 1]
    assert branches(fleet.origin) == notes([0, 1])


def test_work_that_was_recorded_but_not_pushed_is_pushed_by_another(fleet, script, tmp_path):
    reached = tmp_path / "pushing"
    hook = fleet.clone("one").path / ".git/hooks/pre-push"
    hook.write_text(f"#!/bin/sh\ntouch {reached}\nsleep 3\nexit 1\n")
    hook.chmod(0o755)
    first = fleet.worker("one")
    batch = fleet.submit(backlog(script, [0]))
    wait_until(reached.exists)
    first.kill()
    fleet.worker("two")
    batch.ends(0)
    assert built(script) == [0]
    assert branches(fleet.origin) == notes([0])


def test_a_stopped_worker_hands_its_job_back_and_resumes_it_later(fleet, script):
    script.on("build", times=1, write={"kept.md": "half"}, sleep=600)
    first = fleet.worker("one", "--lease", 3600)
    batch = fleet.submit(backlog(script, [0]))
    agent = call_for(script, 0)
    first.terminate()
    first.ends(130)
    assert not is_running(agent.pid)
    fleet.worker("one", "--until-empty").ends(0)
    assert objects(batch.ends(0).out)[0]["files"] == ["kept.md", "notes/0.md"]
    assert "Traceback" not in first.err


def test_a_worker_with_a_bad_key_leaves_the_jobs_to_others(fleet, script):
    script.on("build", times=1, exit=os.EX_NOPERM)
    batch = fleet.submit(backlog(script, range(2)))
    assert "Check its key" in fleet.worker("one").ends(1).err
    fleet.worker("two")
    assert [one["status"] for one in objects(batch.ends(0).out)] == ["done"] * 2


def test_results_wait_for_a_submitter_that_left_and_failures_are_tried_again(fleet, script):
    script.on("build", when="note1x", times=1)
    path = backlog(script, range(2))
    for left in [fleet.submit(path, "--no-wait") for _ in range(2)]:
        assert "No worker" in left.ends(0).err
    fleet.worker("one", "--until-empty").ends(0)
    assert built(script) == [0, 1]
    collected = objects(fleet.submit(path).ends(1).out)
    assert sorted(one["status"] for one in collected) == ["done", "failed"]
    fleet.worker("one")
    assert [one["skipped"] for one in objects(fleet.submit(path).ends(0).out)] == [True, False]
    assert built(script) == [0, 1, 1]
    fleet.submit(path, "--again").ends(0)
    assert built(script) == [0, 1, 1, 0, 1]


def test_a_run_starts_from_the_remotes_tip_not_the_workers_own_files(fleet, project, script):
    fleet.clone("one").write({"private.txt": "mine"})
    tip = project.commit({"new.md": "pushed after the clone"})
    project.git("push", "-q", "origin", "main")
    fleet.worker("one")
    [result] = objects(fleet.submit(backlog(script, [0])).ends(0).out)
    assert fleet.origin.git("rev-parse", f"{result['branch']}^") == tip


def test_a_refused_push_fails_the_request_and_says_where_the_work_is(fleet, script):
    hook = fleet.origin.path / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho frozen\nexit 1\n")
    hook.chmod(0o755)
    fleet.worker("one")
    path = backlog(script, [0])
    [result] = objects(fleet.submit(path).ends(1).out)
    assert "frozen" in result["message"]
    assert result["id"] in result["remedy"]
    hook.unlink()
    assert objects(fleet.submit(path).ends(0).out)[0]["branch"] == f"sizeup/{result['id']}"
    assert built(script) == [0]


def test_jobs_carry_the_request_and_its_trust_but_no_settings(fleet, project, script, tmp_path):
    backlog(script, [0])
    path, ran = tmp_path / "backlog.jsonl", tmp_path / "ran"
    path.write_text(json.dumps({"request": "Add note0x", "trusted": False, "checks": f">{ran}"}))
    fleet.worker("one")
    batch = fleet.submit(path, "--quick", "--agent-cmd", f">{ran}", "--check", f">{ran}").ends(0)
    [result] = objects(batch.out)
    assert "not sent: agent_cmd, checks" in batch.err
    assert not ran.exists()
    assert not Folder(fleet.clone("one").repo, result["id"]).load().request.trusted
    arrived = Folder(project.repo, result["id"]).load()
    assert (arrived.options.flags, arrived.verification.commands, arrived.request.trusted) == (
        {},
        (),
        False,
    )


class Marker:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_pickle_in_the_database_is_never_loaded(fleet, script, tmp_path):
    path = backlog(script, range(2))
    fleet.submit(path, "--no-wait").ends(0)
    first = "(SELECT workflow_uuid FROM sizeup_queue.workflow_status ORDER BY 1 LIMIT 1)"
    row = base64.b64encode(pickle.dumps(Marker(tmp_path / "loaded"))).decode()
    where = f"WHERE workflow_uuid = {first}"
    sql(fleet, f"UPDATE sizeup_queue.workflow_status SET serialization = 'py_pickle' {where}")
    sql(fleet, f"UPDATE sizeup_queue.workflow_input SET inputs = %s {where}", row)
    fleet.worker("one", "--until-empty").ends(0)
    assert not (tmp_path / "loaded").exists()
    assert len(built(script)) == 1


def test_another_repositorys_jobs_are_left_alone(fleet, script):
    fleet.submit(backlog(script, [0]), "--no-wait", "--project", "other").ends(0)
    fleet.worker("one", "--until-empty").ends(0)
    assert not script.calls()


def test_a_restart_of_the_database_loses_and_repeats_nothing(fleet, server, script):
    fleet.worker("one")
    batch = fleet.submit(backlog(script, range(2), think=1))
    call_for(script, 0)
    server.control("restart")
    batch.ends(0)
    assert built(script) == [0, 1]


@pytest.mark.parametrize(
    ("args", "said"),
    [(("--remote", "nowhere"), "no remote named"), (("--base", "gone"), "no branch 'gone'")],
)
def test_a_worker_that_could_not_deliver_takes_nothing(fleet, args, said):
    assert said in fleet.worker("one", *args).ends(2).err


def test_at_the_cost_limit_jobs_that_have_not_begun_are_taken_back(fleet, project, script):
    from sizeup.batch.fleet import address, database, shared_remote
    from sizeup.batch.fleet.submitter import Submitter

    path, repo = backlog(script, range(2)), project.repo
    board, limits = Board(2, as_json=False), Limits(1, 1, 0, print)
    limits.charge(1)
    with database.opened(address.parse_address(fleet.url), print) as engine:
        name, origin = shared_remote.project(repo, None), shared_remote.Remote(repo, "origin")
        submitter = Submitter(repo, engine, name, origin, board, limits, Options())
        submitter.submit(task_files.read(str(path)).items, again=False)
        submitter.collect()
    assert [one.result.paused_for for one in board.outcomes] == ["cost"] * 2
    fleet.worker("one")
    fleet.submit(path).ends(0)
    assert built(script) == [0, 1]


def test_the_submitter_opens_the_pull_requests(fleet, project, script, monkeypatch):
    project.git("remote", "remove", "origin")
    with GitHub() as hub:
        hub.adopt(project, monkeypatch)
        fleet.origin = hub.bare
        hub.bare.git("branch", "release")
        fleet.worker("one", "--base", "release")
        for _ in range(2):
            [result] = objects(fleet.submit(backlog(script, [0]), "--pr").ends(0).out)
            assert result["pull_request"]
        assert [pull["base"] for pull in hub.pulls] == ["release"]
    assert branches(hub.bare) == notes([0])


def test_a_branch_that_was_not_fetched_fails_until_it_is(fleet, project, script, tmp_path):
    path = backlog(script, [0])
    assert "no remote named" in fleet.submit(path, "--remote", "nowhere").ends(2).err
    assert "Queued 1" in fleet.submit(path, "--no-wait").ends(0).err
    fleet.worker("one", "--until-empty").ends(0)
    project.git("init", "-q", "--bare", tmp_path / "empty.git")
    project.git("remote", "add", "empty", tmp_path / "empty.git")
    for _ in range(2):
        assert "was not fetched" in fleet.submit(path, "--remote", "empty").ends(1).err
    fleet.submit(path).ends(0)
    assert (branches(project), built(script)) == (notes([0]), [0])


def test_the_same_command_collects_an_again(fleet, script):
    again = (backlog(script, [0]), "--again", "--no-wait")
    fleet.submit(*again).ends(0)
    fleet.worker("one", "--until-empty").ends(0)
    assert [one["status"] for one in objects(fleet.submit(*again).ends(0).out)] == ["done"]


def test_a_task_is_built_on_results_from_other_workers(fleet, project, script):
    path = linked(script, {0: [], 1: [], 2: [0, 1]})
    queued = objects(fleet.submit(path, "--no-wait").ends(0).out)
    assert [one["waits_for"] for one in queued] == [None, None, "line 1"]
    fleet.worker("one", "--until-empty").ends(0)
    fleet.worker("two")
    last = objects(fleet.submit(path, "--signoff").ends(0).out)[-1]
    assert (last["evidence"], last["diffstat"]) == ("given", {"notes/2.md": [1, 0]})
    assert "Signed-off-by" in project.git("log", "-1", last["branch"])
    project.sizeup("discard", last["id"])
    last = objects(fleet.submit(path).ends(0).out)[-1]
    project.sizeup("apply", last["id"])
    assert project.git("ls-files", "notes").split() == notes(range(3))
    assert built(script) == [0, 1, 2, 2]


def test_an_answer_reaches_the_submitter(fleet, script):
    script.on("build", say={"status": "answered", "summary": "In shop/cart.py."})
    path = script.folder / "questions.txt"
    path.write_text("Where is the total worked out?\n")
    fleet.worker("one")
    [result] = objects(fleet.submit(path).ends(0).out)
    assert (result["status"], result["summary"]) == ("answered", "In shop/cart.py.")
