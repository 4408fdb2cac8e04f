"""Conversations with the real programs: what is sent again, and what each turn costs."""

import threading
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from msgspec.structs import replace

from sizeup.agents import answers, choose
from sizeup.agents.protocol import Conversation
from sizeup.config import Settings, StageChoice
from tests.agents.test_conformance import TURN_COST, Review
from tests.support import dialects
from tests.support.model_server import Fail, Hang, Read, Say, Shell, Write
from tests.support.processes import wait_until
from tests.support.programs import NAMES
from tests.support.repos import Project

FORKING = ("claude", "codex")


def head(seen):
    """The tools and the system prompt."""
    body = seen.body
    system = [block for block in body.get("system", ()) if "billing-header" not in block["text"]]
    turns = body.get("input") or body.get("messages") or [{}]
    first = turns[0].get("content") if turns[0].get("role") in ("system", "developer") else None
    return body["tools"], system, body.get("systemInstruction"), first


def history(seen):
    """The words of each message, without the marks that a provider's cache ignores."""
    turns = seen.body.get("input") or seen.body.get("messages") or seen.body["contents"]
    parts = (turn.get("content") or turn.get("parts") or turn.get("output") for turn in turns)
    return [[s for s in dialects.strings(part) if s not in ("text", "ephemeral")] for part in parts]


def stored(conversation):
    return msgspec.json.decode(msgspec.json.encode(conversation), type=Conversation)


@pytest.mark.parametrize("name", NAMES)
def test_a_writing_turn_continues_a_reading_one_and_pays_for_itself(name, use_agent, project, ask):
    model = use_agent(name)
    project.commit({"AGENTS.md": "Prices are in cents."})
    model.when("Now build", Say("unused"), Write("shop/new.py", "NEW = 1\n"), Say("Built."))
    model.when("Plan it", Say("A plan."))
    heard = []
    shared = {"checkout": str(project.path), "commands": ("pytest",)}
    options = {"access": "read", "schema": answers.schema(Review), "on_conversation": heard.append}
    plan = ask("Plan it", stage="plan", keep=True, **options, **shared)
    built = ask("Now build", conversation=stored(plan.conversation), **shared)
    first, second, *later = model.requests
    assert (built.text, built.failure, project.read("shop/new.py")) == ("Built.", None, "NEW = 1\n")
    assert heard[0].id == plan.conversation.id == built.conversation.id
    assert head(first) == head(second)
    assert history(second)[: len(history(first))] == history(first)
    assert len(second.text) - len(first.text) < 2500
    assert second.text.count("Prices are in cents.") == 1 and '"gaps"' not in first.text
    assert built.cost_usd == pytest.approx(TURN_COST[name] * (1 + len(later)))
    assert built.conversation.cost_usd == pytest.approx(plan.cost_usd + built.cost_usd)
    assert built.conversation.context_tokens >= 1000
    ask("Review it", stage="review", keep=True, **options, **shared)
    assert head(model.requests[-1]) == head(first)


@pytest.mark.parametrize("name", FORKING)
@pytest.mark.parametrize("fork", [True, False])
def test_a_conversation_goes_on_in_another_folder(name, fork, use_agent, project, ask, tmp_path):
    model = use_agent(name)
    other = Project.create(tmp_path / "other", {"README.md": "Other"})
    model.when("Step one", Say("unused"), Shell("echo 1 > one.txt"))
    plan = ask("Plan it", keep=True)
    step = ask("Step one", conversation=plan.conversation, fork=fork, cwd=str(other.path))
    first, second, _ = model.requests
    assert (other.read("one.txt"), project.git("status", "-s")) == ("1\n", "")
    assert head(first) == head(second)
    assert history(second)[: len(history(first))] == history(first)
    assert step.cost_usd == pytest.approx(2 * TURN_COST[name])
    assert (step.conversation.id != plan.conversation.id) == fork
    ask("Go on", conversation=plan.conversation)
    assert ("Step one" in model.requests[-1].text) != fork


@pytest.mark.parametrize("name", FORKING)
def test_a_killed_turn_is_continued(name, use_agent, ask):
    model = use_agent(name)
    model.when("Go on")
    model.when("Build it", Read("README.md"), Hang())
    heard, stop = [], threading.Event()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(ask, "Build it", keep=True, on_conversation=heard.append, stop=stop)
        wait_until(lambda: model.hanging.is_set() or call.done())
        stop.set()
    reply = ask("Go on", conversation=heard[0])
    assert "Build it" in model.requests[-1].text
    assert (reply.failure, reply.cost_usd) == (None, pytest.approx(TURN_COST[name]))


@pytest.mark.parametrize("name", NAMES)
def test_a_conversation_that_is_gone_foreign_or_full_is_lost(name, use_agent, project, ask):
    model = use_agent(name)
    gone = Conversation(
        agent=name, id="d5a73662-4779-40d2-b086-9ed0667e0648", folder=str(project.path)
    )
    for one in (gone, replace(gone, agent="other"), replace(gone, context_tokens=190_000)):
        assert ask("Go on", conversation=one).failure.kind == "lost"
    assert not model.requests


@pytest.mark.parametrize("name", FORKING)
def test_one_that_the_model_finds_too_long_is_lost(name, use_agent, ask):
    model = use_agent(name)
    begun = ask("Begin", keep=True).conversation
    model.when("", *[Fail(400, "prompt is too long: 250000 tokens > 200000 maximum")] * 3)
    assert ask("Go on", conversation=begun).failure.kind == "lost"


def test_the_users_own_claude_continue_finds_nothing_of_ours(use_agent, project, ask, home):
    use_agent("claude")
    first = ask("Begin", keep=True, checkout=str(project.path))
    assert not ask("Go on", conversation=first.conversation, checkout=str(project.path)).failure
    assert [path.parent.name for path in home.glob(".claude/projects/*/*.jsonl")] == ["sizeup"]


@pytest.mark.parametrize("name", FORKING)
def test_effort_reaches_the_model(name, use_agent, ask, monkeypatch):
    model = use_agent(name)
    monkeypatch.setenv("CLAUDE_CODE_EFFORT_LEVEL", "medium")
    ask("Work", Settings(effort="high"))
    ask("Work", Settings(effort="high"), effort="low")
    sent = [seen.body.get("output_config") or seen.body["reasoning"] for seen in model.requests]
    assert [one["effort"] for one in sent] == ["high", "low"]


def test_side_calls_run_low_and_a_stage_has_the_last_word():
    settings = Settings(effort="high", stages={"plan": StageChoice(effort="max")})
    stages = ("intake", "pull_request", "plan", "build")
    assert [choose.effort_for(settings, s) for s in stages] == ["low", "low", "max", "high"]
    assert choose.effort_for(Settings(), "build") is None


@pytest.mark.parametrize("name", FORKING)
def test_a_stage_starts_with_far_less_than_the_plain_agent(name, use_agent, ask):
    model = use_agent(name)
    ask("Work", keep=True)
    ask("Work", stage="plain", plain=True)
    ours, plain = model.requests
    assert set(ours.tools) < set(plain.tools) and len(ours.text) < 0.8 * len(plain.text)


OTHER_MODEL = {
    "claude": "claude-sonnet-4-6",
    "codex": "gpt-5",
    "gemini": "gemini-2.5-flash",
    "opencode": "scripted/other",
}


@pytest.mark.parametrize(("name", "own"), [*((n, "build") for n in NAMES), ("opencode", "plan")])
def test_a_stages_own_model_answers_that_stage_alone(name, own, use_agent, project):
    model = use_agent(name)
    project.commit({"sizeup.toml": f'[stages.{own}]\nmodel = "{OTHER_MODEL[name]}"\n'})
    model.when("## Your step", *[Say('{"status": "failed"}')] * 2)
    model.when("Plan the request", Say('{"steps": [{"id": "a", "objective": "Mend the sum"}]}'))
    project.sizeup("run", "Fix total_price", "--full", "--offline", "--check", "true", code=1)
    plan, build = model.requests
    uses_it = [OTHER_MODEL[name].endswith(seen.model) for seen in (plan, build)]
    assert uses_it == [own == "plan", own == "build"]
    assert "Another model will build it" in plan.prompt
    assert "Mend the sum" in build.prompt and "Fix total_price" in build.prompt
