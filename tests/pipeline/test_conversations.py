"""One builder and one reviewer, through the real Claude Code and a scripted model."""

import re
import shutil
import subprocess

import pytest

from tests.pipeline.samples import FIXED, NOT_BAD, WRONG, gaps
from tests.support.model_server import Answer, Hang, Shell, Write
from tests.support.repos import SIZEUP
from tests.support.script import step

REQUEST = "Fix total_price in shop/cart.py: it skips the first item"
FLAGS = ("--offline", "--check", NOT_BAD)


@pytest.fixture
def claude(use_agent):
    return use_agent("claude")


def write(files):
    return Shell("\n".join(f"cat > {path} <<'END'\n{text}END" for path, text in files.items()))


def head(seen):
    system = [block for block in seen.body["system"] if "billing-header" not in block["text"]]
    return seen.body["tools"], system


def effort(seen):
    return seen.body.get("output_config", {}).get("effort")


def test_a_full_run_is_two_conversations_that_hear_each_thing_once(project, claude):
    claude.when_told("Plan the request", Answer({"steps": [step("a"), step("b")]}))
    claude.when_told("Your step\n\nMake a", write({"shop/a.py": "A = 1\n"}))
    claude.when_told("Your step\n\nMake b", write({"shop/b.py": "BAD = 1\n"}))
    claude.when_told("checks now fail", write({"shop/b.py": "B = 1\n"}))
    fix = claude.when_told("## The gaps", write(FIXED))
    gap = {"problem": "The total is still wrong", "reproduction": "grep 'sum(prices)' shop/cart.py"}
    first = claude.when_told("Review the change", Answer({"gaps": [gap]}))
    second = claude.when_told("## The fix", Answer(gaps()))

    result = project.json("run", REQUEST, "--full", *FLAGS)

    assert (result["status"], len(result["commits"]), result["agent_calls"]) == ("done", 2, 7)
    builder, reviewer = fix.requests[-1], second.requests[-1]
    assert all(text in builder.prompt for text in ("Plan the request", "Make a", "checks now fail"))
    assert builder.prompt.count(REQUEST) == builder.prompt.count("## How to work") == 1
    assert "Lens: adversarial" in first.requests[0].prompt
    assert f"From commit {project.git('rev-parse', 'HEAD')[:12]}:" in first.requests[0].prompt
    assert "Plan the request" not in first.requests[0].text
    assert reviewer.prompt.count(REQUEST) == reviewer.prompt.count("+A = 1") == 1
    assert "+    return sum(prices)" in second.requests[0].latest()[0]
    assert all(head(seen) == head(builder) for seen in claude.requests)


@pytest.mark.parametrize(("names", "is_designed"), [("a", False), ("ab", True)])
def test_a_design_is_written_only_for_work_that_is_shared(project, claude, names, is_designed):
    claude.when_told("Plan the request", Answer({"steps": [step(name) for name in names]}))
    design = claude.when_told("Write a short design", Answer({"design": "One table."}))
    for name in names:
        claude.when_told(f"Your step\n\nMake {name}", write({f"shop/{name}.py": "A = 1\n"}))
    claude.when_told("Review the change", Answer(gaps()))

    project.json("run", "Add a database migration that creates an orders table", *FLAGS)

    assert bool(design.requests) == is_designed


def test_the_builder_is_told_where_it_may_write_a_script(project, claude):
    written = []

    def write_a_script(seen):
        folder = re.search(r"for scratch files, (\S+)\.", seen.prompt)[1]
        written.append(f"{folder}/new.py")
        return Write(written[0], "A = 1\n")

    claude.when(REQUEST, write_a_script, lambda _: Shell(f"cp {written[0]} shop"))
    assert project.json("run", REQUEST, *FLAGS)["files"] == ["shop/new.py"]


def test_each_of_the_builders_commands_starts_in_the_top_folder(project, claude):
    claude.when_told(REQUEST, Shell("cd shop"), Shell("echo 'A = 1' > top.py"))
    assert project.json("run", REQUEST, *FLAGS)["files"] == ["top.py"]


def test_a_very_large_plan_is_built_in_forks_of_the_planners_conversation(project, claude):
    steps = [step(name, files=[f"shop/{name}{n}.py" for n in range(10)]) for name in "ab"]
    claude.when_told("Plan the request", Answer({"steps": steps}))
    forks = [
        claude.when_told(f"Your step\n\nMake {n}", write({f"shop/{n}0.py": "1\n"})) for n in "ab"
    ]
    claude.when('{"gaps"', Answer(gaps()), Answer(gaps()))
    assert project.json("run", REQUEST, "--full", *FLAGS)["files"] == ["shop/a0.py", "shop/b0.py"]
    for fork in forks:
        assert "Plan the request" in fork.requests[0].prompt
        assert fork.requests[-1].prompt.count("## Your step") == 1


@pytest.mark.parametrize("lost", [False, True])
def test_a_revision_goes_on_in_the_conversation_or_else_stands_alone(project, claude, home, lost):
    claude.when_told("follow-up request", write({"shop/a.py": "A = 1\n"}))
    claude.when_told(REQUEST, write(FIXED))
    first = project.json("run", REQUEST, *FLAGS)
    if lost:
        shutil.rmtree(home / ".claude" / "projects")
    revised = project.json("revise", "Also add A to shop/a.py", *FLAGS)
    told = claude.requests[-1].latest()[0]
    assert (REQUEST in told, "## How to work" in told, revised["status"]) == (lost, lost, "done")
    assert revised["cost_usd"] == pytest.approx(first["cost_usd"])


def test_resume_after_a_kill_goes_on_in_the_conversation(project, claude):
    claude.when(REQUEST, Shell("echo a mark of the first try"), Hang())
    child = subprocess.Popen([SIZEUP, "run", REQUEST, *FLAGS], cwd=project.path)
    assert claude.hanging.wait(120)
    child.kill()
    child.wait()
    claude.forget()
    claude.when_told(REQUEST, write(FIXED))
    assert project.json("resume")["status"] == "done"
    assert "a mark of the first try" in claude.requests[-1].text


def test_a_repair_never_runs_at_low_effort(project, claude):
    repair = claude.when_told("checks now fail", write(FIXED))
    build = claude.when_told(REQUEST, write(WRONG))
    project.json("run", REQUEST, *FLAGS, "--effort", "low")
    assert (effort(build.requests[0]), effort(repair.requests[0])) == ("low", "medium")


def test_only_a_trivial_task_runs_low_by_default(project, script):
    script.on("build", write={"README.md": "# Shop\n"})
    for request in ("Fix the typo in README.md", REQUEST):
        project.sizeup("run", request, *script.args, "--check", "true")
    assert [call.env.get("SIZEUP_STAGE_EFFORT") for call in script.calls()] == ["low", None]


def test_each_revision_forks_the_conversation_and_is_told_its_request(project, claude):
    claude.when_told("follow-up request", Shell("echo more >> shop/cart.py; echo MARK$((6 * 7))"))
    claude.when_told(REQUEST, write(FIXED))
    first = project.json("run", REQUEST, *FLAGS)
    for _ in range(2):
        project.json("revise", REQUEST, "--run", first["id"], *FLAGS)
        opening = claude.requests[-2]
        assert (REQUEST in opening.latest()[0], "MARK42" in opening.text) == (True, False)
