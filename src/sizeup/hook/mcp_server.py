"""Routing, skills and checks as MCP tools, and the hook as a tool that only the plugin calls.

Each call opens the settings and indexes afresh, so that it sees the latest edits.
"""

import asyncio
import itertools
import logging
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import Tool, ToolAnnotations
from pydantic import Field

import sizeup
from sizeup import config
from sizeup.errors import SizeupError, UsageError
from sizeup.hook import hook_events
from sizeup.hook.respond import respond
from sizeup.records import to_data
from sizeup.request import parse
from sizeup.routing import decide
from sizeup.skills.library import Library
from sizeup.skills.skill import NOTES
from sizeup.text import template
from sizeup.workspace.git import Repo, discover, discover_if_any

Folder = Annotated[
    str, Field(description="A folder of the git repository. Default: where the server started.")
]
Base = Annotated[
    str | None,
    Field(description="Check all since the branch left this one. Default: the uncommitted work."),
]


class _Server(MCPServer[Any]):
    async def list_tools(self) -> list[Tool]:
        """Leaves out `hook`. Claude Code's hooks can still call it, and the model never sees it."""
        return [tool for tool in await super().list_tools() if tool.name != hook.__name__]


async def hook(event: dict[str, Any]) -> str:
    """Answers a hook event as `sizeup hook` does, but keeps the records after answering."""
    parsed = hook_events.event_from(event)
    if not parsed or os.environ.get("SIZEUP_STAGE"):
        return ""
    context: Future[str] = Future()
    threading.Thread(target=_respond_to, args=(parsed, context), daemon=True).start()
    try:
        async with asyncio.timeout(hook_events.DEADLINE_SECONDS):
            return hook_events.answer(parsed, await asyncio.wrap_future(context))
    except TimeoutError:
        return ""


def _respond_to(event: hook_events.Event, context: Future[str]) -> None:
    try:
        respond(event, context.set_result)
    except InvalidStateError:
        pass  # The deadline has passed, so the advice is neither given nor remembered.
    except Exception as error:
        logging.getLogger(__name__).warning("sizeup gave no advice: %.500s", error)
        with suppress(InvalidStateError):
            context.set_result("")


def server(start: str) -> MCPServer[Any]:
    """The server for the project at `start`, or any other that a call names."""
    instructions = template("hook/templates", "mcp")
    app = _Server(
        "sizeup", instructions=instructions, version=sizeup.__version__, log_level="WARNING"
    )
    app.add_tool(hook, structured_output=False)
    tool = app.tool(annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False))

    def place(repo: str) -> str:
        return os.path.join(start, os.path.expanduser(repo))

    @tool
    def route(request: str, repo: Folder = ".") -> dict[str, Any]:
        """Size up a coding request: quick (do it directly) or full (plan, build, review).

        Gives the reason, the chance that it takes more than five source files, the likely
        files, and the skills for each stage.
        """
        with _as_tool_errors():
            found = discover(place(repo))
            # The caller is a model already, and starting another would spend the user's money.
            settings = config.load(found.root)._replace(offline=True)
            return dict(to_data(decide.route(found, parse(request), settings)))

    @tool
    def search_skills(
        query: str, limit: Annotated[int, Field(ge=1, le=50)] = 5, repo: Folder = "."
    ) -> dict[str, Any]:
        """Find the skills (short expert checklists) that fit a task, best first."""
        with _as_tool_errors(), _library(place(repo)) as library:
            hits = library.search(parse(query).text, limit)
            found = [(hit, skill) for hit in hits if (skill := library.get(hit.name))]
            return {"skills": [{**h._asdict(), "description": s.description} for h, s in found]}

    @app.tool(
        annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False),
        structured_output=False,
    )
    def load_skill(name: str, repo: Folder = ".") -> str:
        """Read a skill by name, with the notes that earlier runs in this repository added."""
        with _as_tool_errors(), _library(place(repo)) as library:
            skill = library.get(name)
            if not skill or not skill.usable:
                raise UsageError(f"No skill named {name!r:.80} is in use.", "Try search_skills.")
            notes = "".join(f"\n- {note}" for note in library.refinements(skill.name))
            learnt = f"\n\n{NOTES}:{notes}" if notes else ""
            return f"Skill {skill.name}, from {skill.path}\n\n{skill.body.strip()}{learnt}"

    @app.tool(annotations=ToolAnnotations(destructive_hint=False, idempotent_hint=True))
    async def check(context: Context, repo: Folder = ".", base: Base = None) -> dict[str, Any]:
        """Run the project's checks on your change, in a sandboxed copy, and see if they prove it.

        The status is done, failed or unverified. A failed check comes with its failing tests and
        the end of its output; `remedy` says what to do next. Call it before you finish.
        """
        with _as_tool_errors():
            return await _checked(context, discover(place(repo)), start, base)

    return app


async def _checked(context: Context, repo: Repo, start: str, base: str | None) -> dict[str, Any]:
    """Reports each step as progress. If the client cancels the call, the checks are stopped."""
    from sizeup.hook import mcp_check  # The hook must not wait for the pipeline to load.
    from sizeup.pipeline.controls import Controls, Event

    loop, steps = asyncio.get_running_loop(), itertools.count(1)

    def tell(event: Event) -> None:
        result = "" if event.kind != "finished" else ": ok" if event.ok else ": failed"
        text = " ".join(filter(None, (event.label, event.text))) + result
        asyncio.run_coroutine_threadsafe(context.report_progress(next(steps), None, text), loop)

    controls = Controls(on_event=tell)
    try:
        return await asyncio.to_thread(mcp_check.verdict, repo, start, base, controls)
    finally:
        controls.stop.set()


def _library(folder: str) -> Library:
    """The built-in skills and the user's own also serve outside a repository."""
    repo = discover_if_any(folder)
    return Library(repo, config.load(repo.root if repo else None))


@contextmanager
def _as_tool_errors() -> Iterator[None]:
    try:
        yield
    except SizeupError as error:
        raise ToolError(str(error)) from error
