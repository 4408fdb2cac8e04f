"""Claude Code, through its JSON stream."""

import hashlib
import json
import os
import re
import shlex
import shutil
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

from sizeup import process
from sizeup.agents import claude_settings, prices
from sizeup.agents.events import ToolUses, amount, decode, items, text, whole
from sizeup.agents.launch import (
    MAX_WAIT,
    Driver,
    announce,
    ask_program,
    carried_on,
    classify,
    crashed,
    cut_short,
    is_lasting,
    launch,
    lost_if_continuing,
    over_budget,
    probe_sandbox,
    scratch_file,
)
from sizeup.agents.permissions import Bounds, bounds_of
from sizeup.agents.prompting import compose, enforced_schema, project_guidance, wording
from sizeup.agents.protocol import Call, Conversation, Failure, Problem, Reply
from sizeup.environment import agent_home, cache_dir
from sizeup.records import table
from sizeup.workspace.disk import is_inside
from sizeup.workspace.git import GitError, git

OLDEST = (2, 1, 169)  # the first with --safe-mode
_GUIDANCE = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules/*.md",
             ".claude/rules/*/*.md")  # fmt: skip
_STATUSES = {"authentication_failed": 401, "billing_error": 402, "rate_limit": 429}
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_BILLED = re.compile(r"ANTHROPIC_(API_KEY|AUTH_TOKEN)|CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY)")
_UPDATE = "Update it with `claude update`."
# What its sandbox puts in the workspace while a command runs, where there is no such file.
_PLACEHOLDERS = (
    ".bash_profile", ".bashrc", ".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".npmrc",
    ".profile", ".ripgreprc", ".vscode", ".zprofile", ".zshrc",
    *(f".claude/{name}" for name in (
        "agents", "commands", "hooks", "launch.json", "loop.md", "output-styles", "routines",
        "scheduled_tasks.json", "settings.json", "settings.local.json", "skills", "workflows",
    )),
)  # fmt: skip
_ITS_FOLDERS = (".claude/.cc-writes", ".claude")


class Claude(Driver):
    name = "claude"
    cheap_model = "haiku"
    resumes = forks = True

    def take_turn(self, call: Call) -> Reply:
        chosen = claude_settings.Chosen(call.checkout or call.cwd)
        if problem := chosen.foreign_gateway():
            return Reply(failure=Failure("auth", problem.cause, problem.remedy))
        sandboxed = call.access != "none" and not self.no_sandbox()
        keys = _KEYS if call.trusted else (*_KEYS, *table(chosen.sign_in(with_user=True), "env"))
        bounds = bounds_of(self.settings, call, keys, (_kept_settings(), *chosen.private_files()))
        settings = claude_settings.for_call(call, chosen, bounds, sandboxed=sandboxed)
        stream = Stream(call, billed=_billed(settings, chosen.user))
        argv = [*self.argv, *_flags(call), *_tools(call, bounds, sandboxed=sandboxed)]
        argv += ["--settings", _argument(settings)]
        # The Bash tool's description holds this number, so it is the same in every call.
        patience = str(int(max(self.settings.check_timeout, 600) * 1000))
        env = {
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
            # Otherwise a `cd` in one command spoils the others that were sent with it.
            "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
            "BASH_DEFAULT_TIMEOUT_MS": os.environ.get("BASH_DEFAULT_TIMEOUT_MS", patience),
        }
        if not call.trusted:  # It would attach any file that the text names after an @.
            env["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "1"
        if call.effort:  # the user's own variable would go before the flag
            env["CLAUDE_CODE_EFFORT_LEVEL"] = call.effort
        absent = [n for n in (*_PLACEHOLDERS, *_ITS_FOLDERS) if not Path(call.cwd, n).exists()]
        with ExitStack() as stack:
            guidance = scratch_file("guidance.md", project_guidance(call, *_GUIDANCE, above=True))
            argv += ["--append-system-prompt-file", stack.enter_context(guidance)]
            if servers := chosen.servers(call, bounds.servers):
                config = {"mcpServers": servers}
                argv += ["--mcp-config", stack.enter_context(scratch_file("mcp.json", config))]
            if exports := _exports(call, sandboxed=sandboxed):
                env["CLAUDE_ENV_FILE"] = stack.enter_context(scratch_file("env", exports))
            prompt = compose(call, with_schema=not enforced_schema(call))
            done = launch(call, argv, prompt, stream.read, env, sandboxed=sandboxed)
        _remove_empty(call.cwd, [n for n in absent if done.ended != "exit" or n in _ITS_FOLDERS])
        reply = stream.reply(done)
        if reply.conversation and call.checkout and is_inside(call.cwd, call.checkout):
            _move_out_of_sight(reply.conversation.id)
        return reply

    def no_sandbox(self) -> Problem | None:
        return _probe(os.environ.get("PATH", ""))

    def on_subscription(self, checkout: str | None = None) -> bool:
        chosen = claude_settings.Chosen(checkout)
        return not _billed(chosen.sign_in(with_user=True)) and self._has_subscription()

    def _has_subscription(self) -> bool:
        status = decode(ask_program(*self.argv, "auth", "status").output.strip())
        return text(status, "authMethod") in ("claude.ai", "oauth_token")

    def unkept_guards(self, checkout: str, *, own_request: bool) -> list[Problem]:
        return claude_settings.Chosen(checkout).unkept_guards(own_request=own_request)

    def problems(self, checkout: str | None) -> Iterator[Problem]:
        number = re.search(r"(\d+)\.(\d+)\.(\d+)", ask_program(*self.argv, "--version").output)
        if number and tuple(map(int, number.groups())) < OLDEST:
            oldest = ".".join(map(str, OLDEST))
            yield Problem(f"Claude Code {number[0]} is older than {oldest}.", _UPDATE)
        if problem := claude_settings.Chosen(checkout).foreign_gateway():
            yield problem
        managed = claude_settings.read(claude_settings.MANAGED / "managed-settings.json")
        if managed.get("allowManagedPermissionRulesOnly"):
            yield Problem(
                "Your organisation's allowManagedPermissionRulesOnly voids the rules that sizeup "
                "gives Claude Code, so it may be refused commands that a task needs.",
                "Ask your administrator to allow the project's commands.",
                blocks=False,
            )
        if os.environ.get("ANTHROPIC_API_KEY") and self._has_subscription():
            cause = "ANTHROPIC_API_KEY is set, so calls are billed to it, not to your subscription."
            yield Problem(cause, "Unset it to use the subscription.", blocks=False)


@cache
def _probe(path: str) -> Problem | None:
    """Where namespaces are forbidden, Claude Code starts well and then fails every command."""
    if sys.platform == "darwin":
        argv = ["sandbox-exec", "-p", "(version 1)(allow default)", "true"]
    elif lacking := [name for name in ("bwrap", "socat") if not shutil.which(name, path=path)]:
        remedy = "Install bubblewrap and socat, such as with `sudo apt install bubblewrap socat`."
        return Problem(f"Claude Code's sandbox needs {' and '.join(lacking)}.", remedy)
    else:
        argv = ["bwrap", "--unshare-user", "--unshare-net", "--unshare-pid"]
        argv += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "true"]
    return probe_sandbox("Claude Code", *argv)


def _flags(call: Call) -> list[str]:
    flags = [
        *("-p", "--output-format", "stream-json", "--verbose"),
        "--include-partial-messages",  # the only count of output tokens before the end
        # The user's own settings may widen the sandbox, or run the project's code in hooks.
        f"--setting-sources={'user' if call.trusted else ''}",
        *("--permission-mode", "acceptEdits" if call.access == "write" else "dontAsk"),
    ]
    if not (claude_settings.MANAGED / "managed-mcp.json").exists():  # which forbids this flag
        flags.append("--strict-mcp-config")
    if call.conversation:
        flags += [f"--resume={call.conversation.id}", *(["--fork-session"] if call.fork else [])]
    if call.converses and (call.fork or not call.conversation):
        flags.append(f"--session-id={uuid.uuid4()}")
    if not call.converses:
        flags.append("--no-session-persistence")
    if call.access == "none":
        flags += ["--safe-mode", "--system-prompt", wording("no-tools")]
    if call.model:
        flags.append(f"--model={call.model}")
    if call.effort:
        flags.append(f"--effort={call.effort}")
    if call.max_cost is not None:  # it counts this call alone, also after a resume
        flags += ["--max-budget-usd", f"{max(call.max_cost, 0.0001):.4f}"]
    if schema := enforced_schema(call):
        flags += ["--json-schema", json.dumps(schema)]
    return flags


def _tools(call: Call, bounds: Bounds, *, sandboxed: bool) -> list[str]:
    """The same for reading and writing turns, so that the provider's cache holds."""
    if call.plain:
        return []
    tools = ["Bash", "Read", "Edit", "Write"]
    if not sandboxed:  # with one it searches from the shell, as it does when left to itself
        tools += ["Grep", "Glob"]
    if call.access != "none" and _has_notebooks(call.checkout or call.cwd):
        tools.append("NotebookEdit")
    if bounds.web:
        tools += claude_settings.WEB_TOOLS
    return ["--disable-slash-commands", "--tools", "" if call.access == "none" else ",".join(tools)]


@cache
def _has_notebooks(root: str) -> bool:
    try:
        return bool(git(root, "ls-files", "-co", "--exclude-standard", "--", "*.ipynb"))
    except GitError:
        return True


def _exports(call: Call, *, sandboxed: bool) -> str:
    """Each command reads this after the user's profile, which may have set PATH anew."""
    variables = call.command_env if sandboxed else call.env
    lines = [f"export {shlex.quote(f'{name}={value}')}" for name, value in variables.items()]
    if call.host and sandboxed:
        lines.append(f". {shlex.quote(call.host.shell_file())}")
    if lines and os.path.isfile(own := os.environ.get("CLAUDE_ENV_FILE", "")):
        lines.insert(0, f". {shlex.quote(own)}")
    return "".join(f"{line}\n" for line in lines)


def _billed(*settings: dict[str, Any]) -> bool:
    """Whether a key or a cloud provider pays. Either goes before a subscription."""
    variables = [os.environ, *(table(one, "env") for one in settings)]
    keyed = any(env[name] and _BILLED.fullmatch(name) for env in variables for name in env)
    return keyed or any("apiKeyHelper" in one for one in settings)


def _kept_settings() -> str:
    return os.path.join(cache_dir(), "claude-settings")


def _argument(settings: dict[str, Any]) -> str:
    """Variables may hold keys, which anyone could read on a command line, so those go in a file.

    Its path reaches the model, and must stay the same from turn to turn.
    """
    content = json.dumps(settings)
    if "env" not in settings and len(content) < 100_000:
        return content
    folder = Path(_kept_settings())
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for old in folder.iterdir():
        with suppress(FileNotFoundError):
            if old.stat().st_mtime < time.time() - 86_400:
                old.unlink()
    path = folder / f"{hashlib.sha256(content.encode()).hexdigest()[:16]}.json"
    aside = folder / uuid.uuid4().hex
    aside.write_text(content)
    aside.replace(path)
    return str(path)


def _remove_empty(root: str, names: list[str]) -> None:
    for path in (Path(root, name) for name in names):
        with suppress(OSError):
            if path.is_dir():
                path.rmdir()
            elif not path.stat().st_size:
                path.unlink()


def _move_out_of_sight(session: str) -> None:
    """Keeps it from the user's own `claude --continue`. `--resume` finds it in any folder."""
    projects = Path(agent_home("claude"), "projects")
    with suppress(OSError):
        (projects / "sizeup").mkdir(exist_ok=True)
        for path in list(projects.glob(f"*/{session}.jsonl")):
            path.replace(projects / "sizeup" / path.name)


class Stream:
    """Follows one call's events."""

    def __init__(self, call: Call, *, billed: bool = True) -> None:
        self._call = call
        self._billed = billed
        self._session = ""
        self._tools = ToolUses(call)
        self._result: dict[str, Any] = {}
        self._said = ""
        self._failure: Failure | None = None
        self._status: int | None = None
        self._retry_after: float | None = None
        self._requests: list[tuple[str, dict[str, Any]]] = []  # each one's model and usage
        self._uses: dict[str, str] = {}  # of the latest turn, by id

    def read(self, line: str) -> None:
        event = decode(line)
        match event.get("type"), event.get("subtype"):
            case "system", "init":
                self._billed |= text(event, "apiKeySource") != "none"
                self._session = "".join(re.findall(r"[\w-]", text(event, "session_id")[:100]))
                announce(self._call, self._conversation())
            case "stream_event", _:
                self._count(table(event, "event"))
            case "assistant", _:
                self._status = _STATUSES.get(text(event, "error"))
                self._hear(items(event, "message", "content"))
            case "system", "permission_denied":
                use = self._uses.get(text(event, "tool_use_id"))
                self._tools.refused(use or text(event, "tool_name"))
            case "system", "api_retry":
                self._consider_retry(event)
            case "rate_limit_event", _ if text(event, "rate_limit_info", "status") == "rejected":
                if reset := amount(event, "rate_limit_info", "resetsAt"):
                    self._retry_after = max(0, reset - time.time())
            case "result", _:
                self._result = event

    def reply(self, done: process.Exit) -> Reply:
        result = self._result
        for denial in items(result, "permission_denials"):
            self._tools.refused(_use(text(denial, "tool_name"), table(denial, "tool_input")))
        if result:
            failure = self._verdict()
        else:
            failure = self._failure or cut_short("claude", self._call, done.ended)
            failure = failure or crashed("claude", self._call, done)
            if "unknown option" in done.output:
                failure = Failure("error", failure.cause, _UPDATE)
        answer = self._said if failure else text(result, "result") or self._said
        if (structured := result.get("structured_output")) is not None:
            answer = json.dumps(structured)
        cost = self._cost()
        return Reply(
            text=answer,
            cost_usd=cost,
            list_price=not self._billed,
            denied=self._tools.denied,
            failure=lost_if_continuing(self._call, failure, answered=bool(self._requests)),
            conversation=self._conversation(cost),
        )

    def _cost(self) -> float | None:
        """After a resume `total_cost_usd` runs on, from a figure that a kill leaves unknown."""
        total, before = amount(self._result, "total_cost_usd") or 0, self._call.conversation
        rows = table(self._result, "model_usage_since_last_result").values()
        reported = sum(amount(row, "costUSD") or 0 for row in rows) if before else total
        added = max(0, total - before.cost_usd) if before else 0
        return reported or prices.cost(map(_tokens, self._requests)) or added or None

    def _conversation(self, cost: float | None = None) -> Conversation | None:
        last = _tokens(self._requests[-1] if self._requests else ("", {}))
        windows = (
            whole(row, "contextWindow") for row in table(self._result, "modelUsage").values()
        )
        size = last.input + last.output
        return carried_on(self._call, "claude", self._session, cost, size, max(windows, default=0))

    def _verdict(self) -> Failure | None:
        result = self._result
        if not result.get("is_error"):  # the subtype says "success" after a failed request too
            return None
        if result.get("subtype") == "error_max_budget_usd":
            return over_budget("claude")
        errors = " ".join(text(error) for error in items(result, "errors"))
        message = text(result, "result") or errors or text(result, "subtype")
        status = whole(result, "api_error_status") or self._status
        if not status and result.get("terminal_reason") != "api_error":
            return Failure("error", f"claude failed: {message[:600]}")
        return classify("claude", message, status, self._retry_after)

    def _consider_retry(self, event: dict[str, Any]) -> None:
        """Left alone, the program retries for three minutes, even with a wrong key."""
        status, wait = whole(event, "error_status"), whole(event, "retry_delay_ms") / 1000
        lasting = is_lasting(whole(event, "attempt"), wait)
        if status in (401, 402, 403) or (status == 429 and lasting):
            message = f"HTTP {status}, {text(event, 'error')}."
            named = wait if wait > MAX_WAIT else self._retry_after
            self._failure = classify("claude", message, status, named)
            raise process.Stop

    def _hear(self, blocks: list[Any]) -> None:
        for block in blocks:
            if text(block, "type") == "text":
                self._said = text(block, "text")
            elif text(block, "type") == "tool_use" and text(block, "name") != "StructuredOutput":
                use = _use(text(block, "name"), table(block, "input"))
                if len(self._uses) > 100:
                    del self._uses[next(iter(self._uses))]
                self._uses[text(block, "id")] = use
                self._tools.began(use)

    def _count(self, event: dict[str, Any]) -> None:
        if event.get("type") == "message_start" and len(self._requests) < prices.MAX_REQUESTS:
            message = table(event, "message")
            self._requests.append((text(message, "model")[:200], _counts(message)))
        elif event.get("type") == "message_delta" and self._requests:
            self._requests[-1][1].update(_counts(event))


def _use(tool: str, arguments: dict[str, Any]) -> str:
    keys = ("command", "file_path", "notebook_path", "pattern", "url")
    return f"{tool} {next(filter(None, (text(arguments, key) for key in keys)), '')}"[:2000]


def _counts(holder: dict[str, Any]) -> dict[str, int]:
    kinds = ("input", "output", "cache_read_input", "cache_creation_input")
    return {kind: count for kind in kinds if (count := whole(holder, "usage", f"{kind}_tokens"))}


def _tokens(request: tuple[str, dict[str, Any]]) -> prices.Tokens:
    model, counts = request
    read, written = whole(counts, "cache_read_input"), whole(counts, "cache_creation_input")
    fresh, output = whole(counts, "input"), whole(counts, "output")
    return prices.Tokens(model, fresh + read + written, output, read, written)
