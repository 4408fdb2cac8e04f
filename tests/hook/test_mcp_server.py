import asyncio
import json
import os
import shutil
import subprocess

import pytest
from mcp import Client, StdioServerParameters

from sizeup.history import store
from sizeup.hook.conversation import Conversation
from sizeup.learning import skill_states
from tests.support.hooks import LOGIN, SMALL, modules, tasks
from tests.support.repos import SIZEUP, Project

SKILL = ".agents/skills/vouchers/SKILL.md"
FRONT = "---\nname: vouchers\ndescription: Redeem gift vouchers and coupons at checkout\n---\n"


def with_client(folder, conversation):
    async def connect():
        server = StdioServerParameters(
            command=SIZEUP, args=["mcp"], cwd=str(folder), env=dict(os.environ)
        )
        async with Client(server) as client:

            async def call(tool, fails=False, **arguments):
                result = await client.call_tool(tool, arguments)
                assert result.is_error == fails, result
                return result.structured_content or result.content[0].text

            await conversation(client, call)

    asyncio.run(connect())


def test_the_tools_agree_with_the_command_line_and_follow_edits(project, tmp_path, monkeypatch):
    monkeypatch.setenv("SIZEUP_AGENT_CMD", f"touch {tmp_path / 'ran'}")
    request = "Fix the rounding in redeem_voucher"

    async def conversation(client, call):
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["route", "search_skills", "load_skill", "check"]
        assert await call("route", request=request) == project.json("route", "--offline", request)

        project.write({"shop/gifts.py": "def redeem_voucher(): ...\n", SKILL: FRONT + "Round up."})
        assert (await call("route", request=request))["likely_files"][0] == "shop/gifts.py"
        [best] = (await call("search_skills", query="redeem a voucher", limit=1))["skills"]
        assert (best["name"], best["path"]) == ("vouchers", str(project.path / SKILL))
        assert "Round up." in await call("load_skill", name="vouchers")

        project.write({SKILL: FRONT + "Round down, always."})
        assert "Round down" in await call("load_skill", name="vouchers")
        with store.connect(project.repo) as db:
            skill_states.archive(db, "vouchers")
        assert "search_skills" in await call("load_skill", name="vouchers", fails=True)

    with_client(project.path, conversation)
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_check_gives_progress_and_a_failure_to_act_on_and_is_confined(project, tmp_path):
    checks = ["echo chatter", "sh check.sh"]
    project.commit({"sizeup.toml": f"checks = {json.dumps(checks)}\n", "check.sh": "true\n"})
    script = f"touch {project.path}/escaped; echo 'cart.py:2: wrong total'; exit 1\n"
    project.write({"check.sh": script})
    steps = []

    async def note_progress(_done, _total, message):
        steps.append(message)

    async def conversation(client, call):
        result = await client.call_tool("check", {}, progress_callback=note_progress)
        report = result.structured_content
        outputs = {one["command"]: one["output"] for one in report["checks"]}
        assert (report["status"], outputs["echo chatter"]) == ("failed", "")
        assert "cart.py:2: wrong total" in outputs["sh check.sh"]
        assert "names no commit" in await call("check", base="nowhere", fails=True)
        other = Project.create(tmp_path / "other", {"a.txt": "a\n"})
        other.git("config", "filter.mine.clean", "cat")
        assert "filter.mine.clean" in await call("check", repo=str(other.path), fails=True)

    with_client(project.path, conversation)
    assert any("sh check.sh" in step for step in steps)
    assert not (project.path / "escaped").exists()


def test_mistakes_get_a_remedy_and_the_server_goes_on(project, home):
    async def conversation(_, call):
        assert "not in a git checkout" in await call("route", request="Fix it", fails=True)
        assert "empty" in await call("route", request=" ", repo=str(project.path), fails=True)
        assert "No skill" in await call("load_skill", name="../../.gitconfig", fails=True)
        assert "security-audit" in await call("load_skill", name="security-audit")
        asked = (call("route", request=f"full: Fix {n}", repo=str(project.path)) for n in range(8))
        assert [answer["route"] for answer in await asyncio.gather(*asked)] == ["full"] * 8

    with_client(home, conversation)


def hook_caller(client, project):
    async def send(name, session="one", **fields):
        fields |= {"hook_event_name": name, "session_id": session, "cwd": str(project.path)}
        result = await client.call_tool("hook", {"event": fields})
        assert not result.is_error, result
        return result.content[0].text

    return send


def test_the_hook_tool_serves_several_conversations_from_another_folder(project, home):
    async def conversation(client, _):
        send = hook_caller(client, project)
        for session in ("one", "two"):
            assert "security-audit" in await send("UserPromptSubmit", session, prompt=LOGIN)
        assert "security-audit" not in await send("UserPromptSubmit", prompt=LOGIN)
        assert not await send("PostToolUse", tool_name="Write")
        project.write(modules(*range(6)))
        assert "Stop and plan" in await send("PostToolUse", tool_name="Write")
        assert not await send("Stop")
        assert [task.actual_files for task in tasks(project)] == [None, None, 6]

    with_client(home, conversation)


def test_the_hook_tool_is_silent_when_it_fails_or_is_late(project):
    async def conversation(client, _):
        send = hook_caller(client, project)
        project.write({"sizeup.toml": "skils = false"})
        assert not await send("UserPromptSubmit", prompt=SMALL)
        project.write({"sizeup.toml": None})
        with Conversation(project.repo, "one"):
            assert not await send("UserPromptSubmit", prompt=LOGIN)
        # The late advice never reached the model, so its skill is still to be given.
        assert "security-audit" in await send("UserPromptSubmit", prompt=LOGIN)

    with_client(project.path, conversation)


def test_the_hook_tool_has_a_cold_index_built_behind_the_conversation(project):
    project.commit(modules(*range(300)))

    async def conversation(client, _):
        send = hook_caller(client, project)
        assert "quick route" not in await send("UserPromptSubmit", prompt=SMALL)
        async with asyncio.timeout(60):
            while "quick route" not in await send("UserPromptSubmit", prompt=SMALL):
                await asyncio.sleep(0.2)

    with_client(project.path, conversation)


def test_stdout_holds_nothing_but_the_protocol(project):
    project.commit({f"shop/part{number}.py": "" for number in range(150)})  # enough for progress
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    route = {"name": "route", "arguments": {"request": "Fix the typo in README.md"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([SIZEUP, "mcp", "-C", project.path], **pipes) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline()) if "id" in message else None

        assert send(id=1, method="initialize", params=hello)["id"] == 1
        send(method="notifications/initialized")
        answer = send(id=2, method="tools/call", params=route)
        assert answer["result"]["structuredContent"]["route"] == "quick"
        assert server.communicate() == ("", None)
    assert server.returncode == 0
