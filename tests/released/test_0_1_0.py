"""What 0.1.0 stored opens whole, and the work that it left goes on."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sizeup.batch.fleet import wire
from tests.released.reading import addition, history, holds, rows

RELEASE = "0.1.0"
FINISHED = "270102-a53c583f"
FROM_BACKLOG = "270102-512b8fff"
PAUSED_QUICK = "270102-1d853349"
PAUSED_FULL = "270102-d40c588c"
HOOK_TASK = "270102-b5c1d4d7"
TAX_COMMIT = "e92e559d2de12c19103f9877b11580967b55414a"
NOTE = "Keep cart tests in tests/test_total.py."


def test_every_row_of_the_history_is_kept(shop, tmp_path):
    before = shutil.copy(history(shop), tmp_path / "before.db")
    shop.sizeup("stats")
    counts = {
        "runs": 5,
        "spans": 9,
        "skill_uses": 4,
        "skill_runs": 2,
        "skill_tallies": 6,
        "skill_states": 1,
        "skill_votes": 1,
        "refinements": 1,
        "cut_changes": 1,
        "tuning_pause": 1,
        "backlog": 1,
    }
    for table, count in counts.items():
        old = rows(before, f"SELECT * FROM {table}")
        assert len(old) == count
        assert rows(history(shop), f"SELECT {', '.join(old[0])} FROM {table}") == old


def test_runs_lists_them(shop):
    listed = shop.json("runs")
    assert [(run["id"], run["route"], run["status"], run["agent_calls"]) for run in listed] == [
        (PAUSED_FULL, "full", "paused", 3),
        (PAUSED_QUICK, "quick", "paused", 1),
        (FROM_BACKLOG, "quick", "done", 1),
        (FINISHED, "quick", "done", 1),
    ]
    holds(listed[0], title="Add tax and a receipt", override="prefix", failed_rules="files")
    holds(listed[3], p_large=0.0189, cut=0.22, sized_by="model", issue_type="backend")


def test_stats_counts_them(shop):
    stats = shop.json("stats")
    holds(stats, runs=4, hook_tasks=1, unfinished=2, failed_rules={"files": 1})
    holds(stats["metrics"]["quick_share"], value=0.8, count=5)
    holds(stats["routes"]["quick"], runs=2, mean_seconds=pytest.approx(0.83667, abs=1e-5))


def test_a_finished_run_is_shown_and_applied(shop):
    holds(
        shop.json("show", FINISHED),
        status="done",
        title="Fix total_price in shop/cart.py",
        summary="Counted the first price.",
        branch=f"sizeup/{FINISHED}",
        files=["shop/cart.py", "tests/test_total.py"],
        commits=["6cc46e9ed21c52a2b56db321f1f64ca7c51d7e51"],
        checks={"python -m pytest -q": "passed"},
        resumable=False,
    )
    assert "+    return sum(prices)\n" in shop.sizeup("show", FINISHED, "--diff").stdout
    shop.sizeup("apply", FINISHED)
    assert shop.read("shop/cart.py") == "def total_price(prices):\n    return sum(prices)\n"
    assert "total_price([1, 2]) == 3" in shop.read("tests/test_total.py")


def test_a_skill_keeps_its_record_lesson_and_refinement(shop):
    skill = shop.json("skills", "show", "testing-strategy")
    [refinement], [lesson] = skill["refinements"], skill["lessons"]
    holds(refinement, text=NOTE, held=False, seen=1, run_id=FINISHED)
    holds(lesson, verdict="effective", learning="Test totals with two prices.")
    holds(skill["record"][-1], issue_type="backend", stage="build", runs=1, passed=1, helped=1)


def test_a_generated_skill_is_still_on_probation(shop):
    skill = shop.json("skills", "show", "websocket-realtime")
    body = "## Live cart\n\n- Reconnect the socket with backoff.\n- Resync shop/cart.py after."
    holds(skill, origin="generated", state="probation", body=body)
    holds(skill["generated"], reason="Cart updates arrive over a WebSocket", keeps=1, prunes=0)


def test_the_chosen_cut_is_in_force_and_can_be_undone(shop):
    route = ("route", "--offline", "Fix total_price in shop/cart.py")
    assert shop.json(*route)["cut"] == 0.4
    shop.sizeup("tune", "--undo")
    assert shop.json(*route)["cut"] < 0.4


def test_a_backlog_skips_what_was_done(shop, script):
    backlog = "quick: Add a note on prices to notes/prices.md\n"
    done = shop.sizeup("batch", "-", *script.args, "--json", stdin=backlog)
    holds(json.loads(done.stdout.splitlines()[0]), id=FROM_BACKLOG, status="done")
    assert script.calls() == []


def test_the_quick_run_takes_its_answer_and_ends(shop, script):
    paused = shop.json("show", PAUSED_QUICK)
    holds(paused, status="paused", paused_for="question", message="Euros or dollars?")
    script.on("build", **addition("currency", "CODE", '"EUR"'))

    result = shop.json("resume", PAUSED_QUICK, "--answer", "Euros, please")

    files = ["shop/currency.py", "tests/test_currency.py"]
    holds(result, id=PAUSED_QUICK, status="done", route="quick", escalated=False, files=files)
    [call] = script.calls("build")
    for words in ("Name the currency in shop/currency.py", "Euros or dollars?", "Euros, please"):
        assert words in call.prompt
    shop.sizeup("apply", PAUSED_QUICK)
    assert shop.read("shop/currency.py") == 'DIGITS = 2\nCODE = "EUR"\n'


@pytest.mark.parametrize("worktree", ["forgotten", "deleted but still known to git"])
def test_the_full_run_goes_on_from_its_second_step_without_its_worktree(
    shop, script, home, worktree
):
    if worktree != "forgotten":
        gone = home / ".local/share/sizeup/shop/1"
        shop.git("worktree", "add", "-q", "--detach", str(gone), TAX_COMMIT)
        shutil.rmtree(gone)
    holds(shop.json("show"), id=PAUSED_FULL, paused_for="rate_limit", commits=[TAX_COMMIT])
    script.on("build", **addition("receipt", "WIDTH", 40))

    result = shop.json("resume")

    files = ["shop/receipt.py", "shop/tax.py", "tests/test_receipt.py", "tests/test_tax.py"]
    holds(result, id=PAUSED_FULL, status="done", route="full", files=files)
    assert result["commits"][0] == TAX_COMMIT
    assert not script.calls("plan")
    [call] = script.calls("build")
    assert "Make receipt" in call.prompt
    shop.sizeup("apply")
    assert shop.read("shop/tax.py") == "RATE = 20\n"
    assert shop.read("shop/receipt.py") == 'TITLE = "Receipt"\nWIDTH = 40\n'
    assert shop.read("README.md") == "# Shop\n\nA tiny shop.\n"  # the snapshot's edit stays out


def test_a_resumed_run_follows_its_stored_skill_plan(shop, script):
    folder = shop.path / ".git/sizeup/runs"
    shutil.copy(folder / FINISHED / "skill-plan.json", folder / PAUSED_QUICK)  # a model made it
    script.on("build", **addition("currency", "CODE", '"EUR"'))
    shop.sizeup("resume", PAUSED_QUICK, "--answer", "Euros")
    [call] = script.calls("build")
    for words in ("Reconnect the socket with backoff.", "Totals are pushed to open carts", NOTE):
        assert words in call.prompt


def test_unfinished_work_can_be_taken(shop):
    assert '+TITLE = "Receipt"' in shop.sizeup("show", PAUSED_FULL, "--diff").stdout
    shop.sizeup("apply", PAUSED_FULL, "--unfinished")
    assert shop.read("shop/tax.py") == "RATE = 20\n"
    assert shop.read("shop/receipt.py") == 'TITLE = "Receipt"\n'


def test_the_hook_carries_on_the_conversation(shop):
    def send(event, **fields):
        data = {"session_id": "talk-1", "cwd": str(shop.path), "hook_event_name": event}
        return shop.sizeup("hook", stdin=json.dumps(data | fields)).stdout

    def edit(*numbers):
        shop.write({f"shop/part{number}.py": "x = 1\n" for number in numbers})
        return send("PostToolUse", tool_name="Write", tool_input={})

    # The stored turn made these two. Once they are committed, only the conversation counts them.
    shop.commit({"shop/part1.py": "x = 1\n", "shop/part2.py": "x = 1\n"})
    assert send("UserPromptSubmit", prompt="yes") == ""
    assert edit(3, 4, 5) == ""
    assert "6 source files" in edit(6)
    send("Stop")
    [task] = rows(history(shop), "SELECT * FROM runs WHERE kind = 'hook'")
    holds(task, id=HOOK_TASK, issue_type="security", actual_files=6)


def test_a_queued_job_is_read(stored):
    job = wire.decode((stored / "queue/job.json").read_text(), wire.Job)
    request = job.request
    assert request.text == "Add a note on refunds to notes/refunds.md"
    assert (request.prefix, request.labels, request.trusted) == ("quick", ("docs",), False)
    assert (request.url, job.force) == ("https://example.com/shop/issues/7", None)


def test_a_workers_report_is_read(stored):
    report = wire.decode((stored / "queue/report.json").read_text(), wire.Report)
    state, record = report.state, report.record
    assert (report.worker, report.base) == ("worker-1", "main")
    assert (state.id, state.ending.status) == ("270102-db32deb1", "done")
    assert (state.request.labels, state.request.trusted) == (("docs",), False)
    assert [commit.sha for commit in state.work.commits] == [
        "44a0923cb542c35d53f71543501ed311cee6e915"
    ]
    assert (record.issue_type, record.branch) == ("documentation", "sizeup/270102-db32deb1")
    spans = [(span.stage, span.prompt_tokens) for span in report.spans]
    assert spans == [("build", 1036), ("check", 0)]
    assert list(report.documents) == ["PLAN.md", "SUMMARY.md", "skill-plan.json"]


def test_the_module_that_the_action_names_can_be_imported():
    # A workflow gets action.yml and the package from one commit, so only today's name must hold.
    action = Path(__file__).parents[2] / "action.yml"
    [module] = set(re.findall(r"-m (sizeup[\w.]*)", action.read_text()))
    subprocess.run([sys.executable, "-I", "-c", f"from {module} import main"], check=True)
