"""What is timed. Each case yields samples, and checks that the command really did its job."""

import itertools
import json
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchmarks.speed import claude_code
from benchmarks.speed.bench import Bench, Sample

BACKLOG = 100
_SHORT = (
    "Fix the error message in {path} when the value is empty",
    "Add a login page with OAuth and keep the session token in a cookie",
    "The cache returns a stale result after the configuration is reloaded",
    "Rename the timeout option everywhere and migrate the database schema",
    "Make the search request faster for large inputs, and add a test",
)
_LONG = """Saving a report fails with a KeyError after the connection times out

### What happened

Since the last release, exporting a large report sometimes fails. It seems to happen when the
server closes the connection while the response is still being read. The client then retries the
request, but the cached session has already been removed, so the handler raises instead of
opening a new one. The partial file is left on disk, and the next export refuses to overwrite it.

### Steps to reproduce

1. Set `read_timeout` to 2 seconds in the configuration file.
2. Start an export of more than 50,000 rows, with compression switched on.
3. Stop the database for a moment, so that the query blocks.

```
Traceback (most recent call last):
  File "{path}", line 214, in write_rows
    session = self._sessions[request.token]
KeyError: 'a81f03'
```

### What I expected

The export should retry with a fresh session, or fail with a clear error that names the timeout,
and remove its temporary file either way. `close_session()` should probably not drop the entry
while a request is still using it. The same code path is used by the upload command, where I have
seen a similar warning in the log, although I could not reproduce that one reliably.

### Environment

Linux, with the default thread pool and a proxy in front of the server. It worked in the previous
version with the same settings. I can send the full debug log if that helps.
"""

Samples = Iterator[Sample]


class Case(NamedTuple):
    name: str
    samples: Callable[[Bench], Samples]
    limits: tuple[float | None, float | None] = (None, None)  # on the ordinary and the large size
    slow: bool = False  # gets fewer rounds


def _requests(bench: Bench) -> Iterator[str]:
    return itertools.cycle(text.format(path=bench.target) for text in _SHORT)


def _holding(text: str, sample: Sample) -> Sample:
    if text not in sample.output:
        raise RuntimeError(f"Expected {text!r} in:\n{sample.output}")
    return sample


def _route(bench: Bench, request: str) -> Sample:
    return _holding("adaptive skill choice", bench.sizeup("route", "--offline", request))


def _routes(before: Callable[[Bench], object] = id) -> Callable[[Bench], Samples]:
    def samples(bench: Bench) -> Samples:
        for request in _requests(bench):
            before(bench)
            yield _route(bench, request)

    return samples


def _long_routes(bench: Bench) -> Samples:
    while True:
        yield _route(bench, _LONG.format(path=bench.target))


def _commit(bench: Bench) -> None:
    bench.edit()
    bench.git("commit", "-qam", "Note an edit")


def _command(*args: str, expect: str) -> Callable[[Bench], Samples]:
    return lambda bench: (_holding(expect, bench.sizeup(*args)) for _ in itertools.count())


def _hook(bench: Bench, event: str, conversation: str, **fields: object) -> Sample:
    fields |= {"hook_event_name": event, "session_id": conversation, "cwd": str(bench.root)}
    return bench.sizeup("hook", stdin=json.dumps(fields))


def _tasks(bench: Bench) -> Samples:
    for request in _requests(bench):
        sample = _hook(bench, "UserPromptSubmit", str(time.time_ns()), prompt=request)
        yield _holding("sizeup", _holding("additionalContext", sample))


def _configured_tasks(bench: Bench) -> Samples:
    with bench.configured("max_cost = 10"):
        yield from _tasks(bench)


def _chat(bench: Bench) -> Samples:
    while True:
        yield _hook(bench, "UserPromptSubmit", "chat", prompt="thanks, that works")


def _tools(bench: Bench) -> Samples:
    _hook(bench, "UserPromptSubmit", "tools", prompt=next(_requests(bench)))
    while True:
        bench.edit()
        yield _hook(bench, "PostToolUse", "tools", tool_name="Edit")


def _plugin_tasks(bench: Bench) -> Samples:
    """Each task opens a new conversation, so that it also gets its skills."""
    with claude_code.session(bench) as claude:
        for request in _requests(bench):
            yield _holding(" route", claude.say(request))
            claude.say("/clear")


def _plugin_chat(bench: Bench) -> Samples:
    with claude_code.session(bench) as claude:
        while True:
            yield claude.say("thanks, that works")


def _plugin_first_tasks(bench: Bench) -> Samples:
    for request in _requests(bench):
        with claude_code.session(bench) as claude:
            sample = _holding(" route", claude.say(request))
        yield sample


def _searches(bench: Bench) -> Samples:
    for request in _requests(bench):
        yield _holding("score", bench.sizeup("skills", "search", request, "--json"))


def _run(bench: Bench, request: str, verb: str = "run", path: str = "") -> Sample:
    """The agent and the check are a line of shell each, and their time is left in."""
    agent = f"cat >/dev/null; echo '# done {time.time_ns()}' >> '{path or bench.target}'"
    options = ("--offline", "--quick", "--agent-cmd", agent, "--check", "true", "--json")
    with bench.configured("setup = []"):  # A real repository must not install anything.
        return _holding('"status": "done"', bench.sizeup(verb, request, *options))


def _runs(bench: Bench) -> Samples:
    return (_run(bench, request) for request in _requests(bench))


def _on_a_result(*args: str, expect: str) -> Callable[[Bench], Samples]:
    """A command on a finished run, from its start to its exit."""

    def samples(bench: Bench) -> Samples:
        _run(bench, next(_requests(bench)))
        with bench.configured("setup = []"):
            yield from _command(*args, expect=expect)(bench)

    return samples


def _applies(runs: int) -> Callable[[Bench], Samples]:
    def samples(bench: Bench) -> Samples:
        for request in _requests(bench):
            made = (_run(bench, request, path=f"note-{number}.py") for number in range(runs))
            ids = [json.loads(one.output.splitlines()[-1])["id"] for one in made]
            with bench.configured("setup = []"):
                sample = _holding("Applied 1 commit", bench.sizeup("apply", *ids))
            yield sample

    return samples


def _checks(bench: Bench) -> Samples:
    with bench.configured("setup = []"):
        while True:
            bench.edit()
            yield _holding("done", bench.sizeup("check", "--check", "true"))


def _batches(bench: Bench) -> Samples:
    backlog = bench.home / "backlog.txt"
    lines = zip(range(BACKLOG), _requests(bench), strict=False)
    backlog.write_text("".join(f"{text} (ticket {number})\n" for number, text in lines))
    return _command("batch", str(backlog), "--dry-run", "--offline", expect="quick")(bench)


def _library(bench: Bench) -> Samples:
    code = "import sys, sizeup; print(sizeup.route(sys.argv[1], offline=True))"
    for request in _requests(bench):
        yield _holding("p_large", bench.time(bench.python, "-Pc", code, request))


def _mcp(tool: str, argument: str) -> Callable[[Bench], Samples]:
    """Calls to a server that is already running."""

    def samples(bench: Bench) -> Samples:
        with _Server(bench) as server:
            for request in _requests(bench):
                began = time.perf_counter()
                reply = server.ask("tools/call", name=tool, arguments={argument: request})
                yield Sample(time.perf_counter() - began, None, reply)

    return samples


def _mcp_starts(bench: Bench) -> Samples:
    for request in _requests(bench):
        with _Server(bench) as server:
            reply = server.ask("tools/call", name="route", arguments={"request": request})
        yield bench.reading(reply)


class _Server(subprocess.Popen):
    def __init__(self, bench: Bench) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        super().__init__(
            bench.watched(bench.program, "mcp"), cwd=bench.root, env=bench.env, **pipes
        )
        client = {"name": "bench", "version": "1"}
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._send(method="notifications/initialized")

    def ask(self, method: str, **params: object) -> str:
        self._send(id=time.time_ns() % 10**12, method=method, params=params)
        reply = self.stdout.readline()
        if json.loads(reply).get("result", {"isError": True}).get("isError"):
            raise RuntimeError(f"The MCP server refused a call:\n{reply}")
        return reply

    def _send(self, **message: object) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.stdin, flush=True)


CASES = (
    Case("`--help`", _command("--help", expect="route"), (5, 5)),
    Case("plugin in Claude Code, new task", _plugin_tasks, (2.3, 3)),
    Case("plugin in Claude Code, chat", _plugin_chat, (2.3, 2.3)),
    Case("plugin in Claude Code, a server's first task", _plugin_first_tasks, slow=True),
    Case("hook, new task", _tasks, (10, 15)),
    Case("hook, new task, with a settings file", _configured_tasks),
    Case("hook, chat", _chat, (10, 15)),
    Case("hook, after a tool's edit", _tools, (10, 15)),
    Case("`route`", _routes(), (10, 15)),
    Case("`route`, long issue", _long_routes, (10, 15)),
    Case("`route` after an edit", _routes(Bench.edit), (20, 20)),
    Case("`route` after a commit", _routes(_commit), (20, 20)),
    Case("`route` after a skill's edit", _routes(Bench.edit_skill), (20, 20)),
    Case("`skills search`", _searches),
    Case("library `route`", _library, (10, 15)),
    Case("MCP `route`, server running", _mcp("route", "request")),
    Case("MCP `search_skills`, server running", _mcp("search_skills", "query")),
    Case("MCP start, `route` and exit", _mcp_starts, slow=True),
    Case("quick `run`", _runs, (50, 50)),
    Case("`try -- pwd`", _on_a_result("try", "--", "pwd", expect="project"), (60, 60)),
    Case("`open -- pwd`", _on_a_result("open", "--", "pwd", expect="Nothing changed"), (60, 60)),
    Case("`show --diff`", _on_a_result("show", "--diff", expect="# done")),
    Case("`apply`", _applies(1)),
    Case("`apply`, 4 runs checked together", _applies(4), slow=True),
    Case("`check`", _checks),
    Case("`stats`", _command("stats", expect="Routing"), slow=True),
    Case("`stats --html`", _command("stats", "--html", "../page", expect="Wrote"), slow=True),
    Case(f"`batch --dry-run`, {BACKLOG} requests", _batches, (75, None), slow=True),
    Case("first `route`", _routes(lambda bench: bench.forget(skills=False)), (300, 300), True),
    Case("first `route`, skills not indexed either", _routes(Bench.forget), (300, 300), True),
)
