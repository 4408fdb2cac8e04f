"""What 0.2.0 stored opens whole, and the work that it left goes on."""

import shutil

import pytest

from tests.released.reading import addition, history, holds, rows

RELEASE = "0.2.0"
APPLIED = "270102-a0872425"
DISCARDED = "270102-9c5e88b1"
REVISED = "270102-011fd0df"
REVISION = "270102-1eca7ecc"
UNVERIFIED = "270102-4a11d490"
FULL = "270102-d49953f8"
ASKING = "270102-37376ec0"
IN_BUILD = "270102-61dc7079"
IN_REVIEW = "270102-f5ae9e30"
IN_FIX = "270102-2305acb3"
HERE = "270102-cd7195e8"


def test_every_row_of_the_history_is_kept(shop, tmp_path):
    before = shutil.copy(history(shop), tmp_path / "before.db")
    shop.sizeup("stats")
    counts = {
        "runs": 11,
        "spans": 48,
        "skill_uses": 9,
        "skill_runs": 6,
        "skill_tallies": 20,
        "skill_states": 1,
        "skill_votes": 1,
        "skill_trials": 1,
        "refinements": 2,
        "user_verdicts": 4,
    }
    for table, count in counts.items():
        old = rows(before, f"SELECT * FROM {table}")
        assert len(old) == count
        assert rows(history(shop), f"SELECT {', '.join(old[0])} FROM {table}") == old


def test_runs_lists_each_with_its_status_and_fate(shop):
    listed = {run["id"]: (run["route"], run["status"], run["fate"]) for run in shop.json("runs")}
    assert listed == {
        APPLIED: ("quick", "done", "applied"),
        DISCARDED: ("quick", "done", "discarded"),
        REVISED: ("quick", "done", "open"),
        REVISION: ("quick", "done", "open"),
        UNVERIFIED: ("quick", "unverified", "open"),
        FULL: ("full", "done", "open"),
        ASKING: ("quick", "paused", "open"),
        IN_BUILD: ("full", "paused", "open"),
        IN_REVIEW: ("full", "paused", "open"),
        IN_FIX: ("full", "paused", "open"),
        HERE: ("quick", "paused", "open"),
    }


def test_finished_runs_keep_their_verdicts(shop):
    passed = {"python -m pytest -q": "passed"}
    holds(shop.json("show", APPLIED), status="done", evidence="tested", checks=passed)
    holds(shop.json("show", DISCARDED), summary="Added the discount.", evidence="tested")
    holds(shop.json("show", REVISION), evidence="reviewed", revises=REVISED, checks=passed)
    unverified = shop.json("show", UNVERIFIED)
    holds(unverified, status="unverified", evidence=None, files=["web/greeting.js"])
    assert "web/greeting.js" in unverified["message"]


@pytest.mark.parametrize(
    ("run", "path", "content"),
    [(REVISION, "shop/postage.py", "FEE = 450\n"), (FULL, "shop/invoice.py", "DAYS = 14\n")],
)
def test_a_finished_run_is_applied(shop, run, path, content):
    shop.sizeup("apply", run)
    assert shop.read(path) == content


def test_a_finished_run_is_revised(shop, script):
    script.on("build", **addition("order", "LAST", 999))
    result = shop.json("revise", "Orders stop at 999", "--run", FULL, *script.args)
    holds(result, status="done", revises=FULL)
    assert shop.git("show", f"{result['branch']}:shop/order.py") == "FIRST = 1\nLAST = 999"


def test_skills_keep_their_records_notes_and_trials(shop):
    skill = shop.json("skills", "show", "testing-strategy")
    [refinement], [lesson], [trial] = skill["refinements"], skill["lessons"], skill["trials"]
    holds(refinement, text="Keep cart tests in tests/test_total.py.", held=False, run_id=APPLIED)
    holds(lesson, verdict="effective", learning="Test totals with two prices.")
    holds(trial, effect="unclear", tasks=1, given=1, solved_with=1, solved_without=1)
    holds(skill["record"][-1], runs=1, passed=1, helped=1, applied=1)
    generated = shop.json("skills", "show", "websocket-realtime")
    holds(generated, origin="generated", state="probation")
    holds(generated["generated"], keeps=1, prunes=0)


def test_a_trial_does_not_pay_again_for_its_task(shop, script):
    found = shop.json("trial", "--dry-run", "--commit", "b0ac378")
    [task] = found["tasks"]
    holds(task, request="Say when stock is low", tests=["tests/test_stock.py::test_low"])
    assert script.calls() == []


def test_the_run_that_asked_takes_its_answer(shop, script):
    holds(shop.json("show", ASKING), paused_for="question", message="Euros or dollars?")
    script.on("build", **addition("currency", "CODE", '"EUR"'))
    result = shop.json("resume", ASKING, "--answer", "Euros, please")
    holds(result, status="done", files=["shop/currency.py", "tests/test_currency.py"])
    assert shop.git("show", f"{result['branch']}:shop/currency.py") == 'DIGITS = 2\nCODE = "EUR"'


def test_the_run_paused_in_its_second_step_builds_only_that_step(shop, script):
    script.on("build", **addition("receipt", "WIDTH", 40))
    result = shop.json("resume", IN_BUILD)
    files = ["shop/receipt.py", "shop/tax.py", "tests/test_receipt.py", "tests/test_tax.py"]
    holds(result, status="done", route="full", files=files)
    [call] = script.calls("build")
    assert "Make receipt" in call.prompt and not script.calls("plan")
    receipt = shop.git("show", f"{result['branch']}:shop/receipt.py")
    assert receipt == 'TITLE = "Receipt"\nWIDTH = 40'


def test_the_run_paused_in_review_is_reviewed_and_not_built_again(shop, script):
    result = shop.json("resume", IN_REVIEW)
    holds(result, status="done", files=["shop/refund.py", "tests/test_refund.py"])
    assert "+DAYS = 28" in script.calls("review")[0].prompt
    assert not script.calls("build")


def test_the_run_paused_in_a_fix_still_knows_its_gap(shop, script):
    script.on("build", shell="sed -i.bak s/6/8/ shop/coupon.py tests/test_coupon.py; rm */*.bak")
    result = shop.json("resume", IN_FIX)
    holds(result, status="done", gaps=[])
    assert "Coupon codes have 8 letters" in script.calls("build")[0].prompt
    assert shop.git("show", f"{result['branch']}:shop/coupon.py") == "LENGTH = 8"


def test_the_run_in_the_checkout_goes_on_there(shop, script):
    shop.write({"shop/basket.py": "LIMIT = 99\n"})  # as the paused run left it
    script.on("build", **addition("basket", "LEAST", 1))
    result = shop.json("resume", HERE)
    holds(result, status="done", files=["shop/basket.py", "tests/test_basket.py"])
    assert shop.read("shop/basket.py") == "LIMIT = 99\nLEAST = 1\n"
