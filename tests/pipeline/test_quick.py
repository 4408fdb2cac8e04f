import json
import os
from pathlib import Path

import pytest

from tests.pipeline.samples import FIXED, NOT_BAD, WRONG, gaps


def test_a_small_request_is_one_call_checked_and_committed(project, script, run):
    script.on("build", write=FIXED, say="Summed every price.")
    before = project.git("rev-parse", "HEAD")

    result = run()

    assert (result["status"], result["route"], result["escalated"]) == ("done", "quick", False)
    assert (result["files"], result["agent_calls"]) == (["shop/cart.py"], 1)
    assert result["cost_usd"] is None
    assert result["commits"] == [project.git("rev-parse", result["branch"])]
    assert project.git("show", f"{result['branch']}:shop/cart.py").endswith("sum(prices)")
    assert project.git("rev-parse", "HEAD") == before
    assert project.git("status", "--porcelain") == ""
    folder = Path(result["dir"])
    assert "shop/cart.py" in (folder / "PLAN.md").read_text()
    assert "Summed every price." in (folder / "SUMMARY.md").read_text()
    assert json.loads((folder / "skill-plan.json").read_text())["selected_by"] == "adaptive"
    assert (folder / "prompts/01-build.md").read_text() in script.calls()[0].prompt


def test_the_prompt_holds_likely_files_and_the_build_skills(script, run):
    script.on("build", write={"shop/login.py": "safe\n"})
    request = "Fix the XSS in check_password by escaping the user name"
    run(request=request)
    run("--no-skills", request=request)
    with_skills, without = (call.prompt for call in script.calls())
    assert "- shop/login.py" in with_skills
    assert "security-audit" in with_skills
    assert "security-audit" not in without


def test_the_second_run_gets_the_same_warm_worktree(project, script, run, shared):
    project.commit({"sizeup.toml": f'setup = "echo ran >> {shared}/set-ups"\n'})
    script.on("build", write=FIXED)
    assert run()["status"] == run()["status"] == "done"
    assert len({call.cwd for call in script.calls()}) == 1
    assert (shared / "set-ups").read_text() == "ran\n"


def test_a_failing_check_is_repaired_with_its_output(script, run):
    script.on("build", times=1, write=WRONG).on("build", write=FIXED)
    result = run("--check", NOT_BAD)
    assert (result["status"], result["agent_calls"], len(result["commits"])) == ("done", 2, 1)
    assert "shop/cart.py:2:" in script.calls()[1].prompt


def test_repairs_end_after_two(script, run):
    script.on("build", shell="echo '# BAD' >> shop/cart.py")
    result = run("--quick", "--check", NOT_BAD, code=1)
    assert (result["status"], result["agent_calls"]) == ("failed", 3)
    assert len(result["commits"]) == 1


def test_a_repair_that_changes_nothing_is_the_last(script, run):
    script.on("build", write=WRONG)
    assert run("--quick", "--check", NOT_BAD, code=1)["agent_calls"] == 2


def test_done_with_an_empty_diff_is_a_failure(project, run):
    result = run(code=1)
    assert (result["status"], result["commits"], result["branch"]) == ("failed", [], None)
    assert "changed nothing" in result["message"]
    assert project.git("branch", "--list", "sizeup/*") == ""


def test_no_check_to_run_is_unverified(script, run):
    script.on("build", write=FIXED)
    result = run(unchecked=True, code=4)
    assert result["status"] == "unverified"
    assert "--check" in result["remedy"]


def test_a_check_that_failed_before_is_not_the_agents_fault(script, run):
    script.on("build", write=FIXED)
    result = run("--check", "echo the printer is on fire; false", code=4)
    assert (result["status"], result["agent_calls"]) == ("unverified", 1)
    assert "without this change too (the printer is on fire)" in result["message"]


def test_a_check_that_failed_before_is_repaired_when_that_is_the_task(script, run):
    script.on("build", times=1, write=WRONG).on("build", write=FIXED)
    check = "grep -q 'sum(prices)' shop/cart.py"
    result = run("--check", check, request="Make the failing test for shop/cart.py pass")
    assert (result["status"], result["agent_calls"]) == ("done", 2)


def test_what_a_check_writes_is_not_committed(script, run):
    script.on("build", write=FIXED)
    assert run("--check", "date > report.out")["files"] == ["shop/cart.py"]


@pytest.mark.parametrize(("found", "code"), [((), 0), (("Bring the test back",), 1)])
def test_a_deleted_test_sends_a_quick_run_to_review(project, script, run, found, code):
    project.commit({"tests/test_cart.py": "def test_total():\n    assert True\n"})
    script.on("build", write=FIXED, shell="rm -f tests/test_cart.py")
    script.on("review", say=gaps(*found))
    result = run(code=code)
    assert script.stages[:2] == ["build", "review"]
    assert any("tests/test_cart.py" in note for note in result["notes"])
    assert (result["route"], result["gaps"]) == ("quick", list(found))


def test_an_agent_that_commits_and_switches_branch_still_yields_one_commit(project, script, run):
    script.on("build", write=FIXED, shell="git checkout -qb mine && git commit -qam mine")
    result = run()
    assert project.git("log", "--format=%H", f"main..{result['branch']}") == result["commits"][0]


def test_uncommitted_work_is_seen_but_left_alone(project, script, run):
    project.write({"shop/login.py": "mine = 1\n"})
    script.on("build", shell="cp shop/login.py shop/seen.py")
    result = run()
    assert result["files"] == ["shop/seen.py"]
    assert any("uncommitted" in note for note in result["notes"])
    project.sizeup("apply")
    assert project.read("shop/seen.py") == project.read("shop/login.py") == "mine = 1\n"
    assert "mine" not in project.git("show", "HEAD:shop/login.py")


def test_a_refused_commit_keeps_the_work_for_resume(project, script, run):
    hook = project.path / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\necho no thanks; exit 1\n")
    hook.chmod(0o755)
    script.on("build", write=FIXED)
    result = run(code=1)
    assert "no thanks" in result["message"]
    assert project.git("show", f"{result['saved_ref']}:shop/cart.py").endswith("sum(prices)")
    hook.unlink()
    assert project.json("resume")["status"] == "done"
    assert len(script.calls()) == 1


@pytest.mark.parametrize(
    "start", ["/context ", "--version ", "x " * 100_000], ids=["slash", "dash", "long"]
)
def test_any_request_reaches_the_agent_whole_and_after_our_words(script, run, start):
    script.on("build", write=FIXED)
    run("--quick", request="-", stdin=f"{start}fix the total")
    prompt = script.calls()[0].prompt
    assert prompt.startswith("Carry out")
    assert f"{start}fix the total" in prompt


def test_children_get_neither_forge_tokens_nor_a_git_hooks_variables(project, script, run):
    script.on("build", write=FIXED)
    env = {**os.environ, "GH_TOKEN": "secret", "GIT_INDEX_FILE": "/nowhere", "GIT_DIR": "/nowhere"}
    assert run("--check", 'test -z "$GH_TOKEN$GIT_DIR"', env=env)["status"] == "done"
    assert not {"GH_TOKEN", "GIT_DIR", "GIT_INDEX_FILE"} & script.calls()[0].env.keys()


def test_with_no_agent_the_error_says_how_to_get_one(project):
    done = project.sizeup("run", "Fix the typo in README.md", code=2)
    assert "@anthropic-ai/claude-code" in done.stderr
    assert project.json("runs") == []


def test_disabled_detection_never_prompts_without_a_terminal(project, script):
    project.write({"sizeup.toml": 'quick_mode_detection = "disabled"'})
    assert "--quick" in project.sizeup("run", "Fix it", *script.args, code=2).stderr


def test_a_damaged_history_is_kept_and_does_not_cost_the_work(project, script, run):
    history = Path(project.repo.state("history.db"))
    history.parent.mkdir()
    history.write_bytes(b"not a database" * 100)
    script.on("build", write=FIXED)
    result = run()
    assert result["status"] == "done"
    assert any("damaged" in note for note in result["notes"])
    assert history.read_bytes() == b"not a database" * 100


def test_a_check_that_the_change_stops_from_running_is_a_failure(project, script, run):
    project.commit({"smoke.sh": "true\n"})
    script.on("build", write=FIXED, shell="rm -f smoke.sh; echo missing-program > smoke.sh")
    assert run("--quick", "--check", "sh smoke.sh", code=1)["agent_calls"] == 2


def test_a_flaky_check_is_tried_again(script, run):
    script.on("build", write=FIXED)
    once = "test -e ~/seen || ! touch ~/seen"
    result = run("--check", once)
    assert (result["status"], result["checks"]) == ("done", {once: "flaky"})
    assert any("flaky" in note for note in result["notes"])


@pytest.mark.parametrize(
    "edit", [{"check.sh": "exit 0\n"}, {"Makefile": "test:\n\t-sh check.sh\n"}]
)
def test_a_weakened_check_goes_to_review(project, script, run, edit):
    project.commit({"check.sh": f"{NOT_BAD}\n", "Makefile": "test:\n\tsh check.sh\n"})
    script.on("build", write=WRONG | edit)
    run("--check", "true")
    assert script.stages == ["build", "review"]


def test_checks_cannot_rest_on_a_file_that_git_ignores(project, script, run):
    project.commit({".gitignore": "lib/\n"})
    script.on("build", times=1, write={"lib/helper.sh": "true\n", "go.sh": ". lib/helper.sh\n"})
    script.on("build", when="- lib/helper.sh", write={"go.sh": "true\n"})
    assert run("--check", "test ! -e go.sh || sh go.sh")["agent_calls"] == 2


def test_what_a_formatting_check_passed_is_what_is_committed(project, script, run):
    script.on("build", write=WRONG)
    result = run("--check", f"perl -pi -e s/BAD/fine/ shop/cart.py && {NOT_BAD}")
    assert project.git("show", f"{result['branch']}:shop/cart.py").endswith("# fine")


@pytest.mark.parametrize("route", ["--quick", "--full"])
def test_a_commit_hooks_complaint_about_the_change_is_repaired(project, script, run, route):
    hook = project.path / ".git/hooks/pre-commit"
    hook.write_text(f"#!/bin/sh\n{NOT_BAD}\n")
    hook.chmod(0o755)
    script.on("plan", say={"steps": [{"id": 1, "objective": "Fix it"}]})
    script.on("build", when="shop/cart.py:2:", write=FIXED).on("build", write=WRONG)
    assert len(run(route)["commits"]) == 1


def test_checks_cannot_rest_on_an_edit_inside_a_submodule(project, script, run, tmp_path):
    library = type(project).create(tmp_path / "library", {"n.txt": "1\n"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.path), "lib")
    project.commit({})
    script.on("build", write=WRONG | {"lib/n.txt": "2\n"})
    assert run("--quick", "--check", f"{NOT_BAD} || grep -q 2 lib/n.txt", code=1)["checks"]


def test_the_agent_hears_that_set_up_failed_and_the_report_names_the_step_on_one_line(
    project, script
):
    steps = '[{run: "npm ci\\nnpm install left-pad"}, {run: npm test}]'
    workflow = f"on: pull_request\njobs: {{test: {{runs-on: ubuntu-latest, steps: {steps}}}}}\n"
    project.commit({".github/workflows/ci.yml": workflow, "package.json": "{}"})
    script.on("build", write={"index.js": "exports.a = 1\n"})

    done = project.sizeup("run", "--quick", "Add index.js", *script.args, code=None)

    told = script.calls("build")[0].prompt
    assert "Installing with `npm ci; npm install left-pad` failed (npm " in told
    assert "npm ci; npm install left-pad" in done.stdout
    assert "npm ci\n" not in done.stdout


def test_a_report_counts_the_old_failures_that_it_has_no_room_for(project, script):
    old = "".join(f"def test_old_{n}():\n    assert False\n\n\n" for n in range(11))
    settings = 'checks = ["python -m pytest"]\nsetup = []\n'
    project.commit({"test_old.py": f"{old}def test_fine():\n    pass\n", "sizeup.toml": settings})
    script.on("build", write=FIXED)

    report = project.sizeup("run", "--quick", "Fix total_price", *script.args, code=None).stdout

    assert report.count("fails without this change too") == 8
    assert "and 3 more, which `sizeup show" in report
    assert len(project.json("show", code=None)["old_failures"]) == 11
