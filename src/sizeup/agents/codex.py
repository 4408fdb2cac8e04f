"""Codex, through its JSON stream."""

import os
import re
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from glob import escape, glob
from typing import Any

from msgspec.structs import replace

from sizeup import process
from sizeup.agents import prices
from sizeup.agents.answers import strict
from sizeup.agents.codex_guards import Guards
from sizeup.agents.events import SessionFile, ToolUses, decode, items, text, whole
from sizeup.agents.guards import as_toml
from sizeup.agents.launch import (
    Driver,
    announce,
    ask_program,
    carried_on,
    classify,
    crashed,
    cut_short,
    launch,
    lost_if_continuing,
    over_budget,
    probe_sandbox,
    scratch_file,
)
from sizeup.agents.permissions import Bounds, bounds_of
from sizeup.agents.prompting import compose, enforced_schema, project_guidance, wording
from sizeup.agents.protocol import Call, Failure, Problem, Reply
from sizeup.config import Settings
from sizeup.environment import agent_home, cache_dir
from sizeup.records import table
from sizeup.workspace.disk import is_inside
from sizeup.workspace.git import GitError, git

_CHEAP = "gpt-6-luna"
_EFFORTS = {"max": "xhigh"}  # which more of its models take
# Tools that a stage has no use for, and those that a call without tools loses too.
_SPARE = ("apps", "browser_use", "computer_use", "goals", "image_generation", "memories",
          "model_catalog_lookup", "multi_agent", "plugins")  # fmt: skip
_WORKING = ("code_mode_host", "shell_tool", "sleep_tool", "view_image")
_UNCONFINED = ("apps", "hooks", "plugins", "shell_snapshot")  # these work outside the sandbox
_NO_SANDBOX = "danger-full-access"
_MAX_HELD = 100  # paths; the model is told of each
_KEYS = ("CODEX_API_KEY", "OPENAI_API_KEY")
_HOPELESS = re.compile(r"status:? (?:401|429)\b")
_REFUSAL = re.compile(
    r"^(?:patch rejected|approval policy is Never)|Read-only file system|Operation not permitted",
    re.MULTILINE,
)
_SUCCESS = re.compile(r'exited with code 0|"exit_code":0')


class Codex(Driver):
    name = "codex"
    resumes = forks = True

    def __init__(self, argv: Sequence[str], settings: Settings) -> None:
        super().__init__(argv, settings)
        self._config = _user_config()
        self._openai = self._config.get("model_provider", "openai") == "openai"
        self.cheap_model = _CHEAP if self._openai else None  # another provider would not have it

    def take_turn(self, call: Call) -> Reply:
        lack = None if call.access == "none" else self.no_sandbox()
        if lack and not self._may_run_bare(call):  # every command would fail, and the call be paid
            return Reply(failure=Failure("auth", lack.cause, lack.remedy))
        wanted = enforced_schema(call)
        schema = strict(wanted) if wanted else None
        guidance = project_guidance(call, "AGENTS.override.md")
        prompt = compose(call, with_schema=not schema, with_images=False, guidance=guidance)
        providers = table(self._config, "model_providers").values()
        keys = [*_KEYS, *filter(None, (text(provider, "env_key") for provider in providers))]
        private = (os.path.join(agent_home("codex"), name) for name in ("auth.json", "config.toml"))
        bounds = bounds_of(self.settings, call, keys, private)
        argv = [*self.argv, "exec", "--json", "--skip-git-repo-check", f"--cd={call.cwd}"]
        argv += self._switches(call, sandboxed=not lack)
        argv += [f"--model={call.model}"] if call.model else []
        guards = Guards(call.checkout or call.cwd, self._config, own_request=call.trusted)
        with ExitStack() as stack:
            if bounds.hidden:  # the usual temporary folder among them
                own = tempfile.TemporaryDirectory(prefix="sizeup-", ignore_cleanup_errors=True)
                call = replace(call, env={**call.env, "TMPDIR": stack.enter_context(own)})
                bounds = replace(bounds, writable=(*bounds.writable, own.name))
            settings = self._settings(call, bounds, guards, sandboxed=not lack)
            settings |= guards.load_into(call)
            bare: dict[str, object] = {"sandbox_mode": _NO_SANDBOX}
            settings |= bare if lack else self._sandbox(call, bounds, guards)
            if schema:
                argv += ["--output-schema", stack.enter_context(scratch_file("s.json", schema))]
            if call.access == "none":
                brief = scratch_file("brief.md", wording("no-tools"))
                settings["model_instructions_file"] = stack.enter_context(brief)
            argv += [word for key in settings for word in ("-c", f"{key}={as_toml(settings[key])}")]
            if call.conversation:
                argv += ["fork" if call.fork else "resume", call.conversation.id]
            argv += ["-", *(f"--image={image}" for image in call.images)]
            stream = Stream(call)
            reply = stream.reply(launch(call, argv, prompt, stream.read, sandboxed=not lack))
        return replace(reply, list_price=self.on_subscription())

    def _switches(self, call: Call, *, sandboxed: bool) -> list[str]:
        off = set(() if call.plain else _SPARE)
        off |= set(_WORKING if call.access == "none" else ())
        off |= set(() if call.trusted else _UNCONFINED)
        flags = [f"--disable={feature}" for feature in sorted(off & _features(self.argv))]
        if sandboxed and call.access != "none":
            flags.append("--enable=network_proxy")  # or our profile would open the whole network
        return flags

    def _settings(
        self, call: Call, bounds: Bounds, guards: Guards, *, sandboxed: bool
    ) -> dict[str, object]:
        projects = guards.servers if call.access != "none" else {}
        admitted = {"default_tools_approval_mode": "approve"}
        settings: dict[str, object] = {
            "approval_policy": "never",
            "allow_login_shell": False,  # a login shell would reset the workspace's PATH
            "mcp_servers": {
                name: admitted if name in (*bounds.servers, *projects) else {"enabled": False}
                for name in (*table(self._config, "mcp_servers"), *projects)
            },
        }
        if hidden := [*guards.hidden_variables(), *bounds.secret_variables]:
            settings["shell_environment_policy.exclude"] = hidden
        if not call.trusted:
            settings["notify"] = []
        variables = dict(call.command_env if sandboxed else call.env)
        if call.host and sandboxed:  # bash and zsh then read this file before each command
            variables |= {"BASH_ENV": call.host.shell_file(), "ZDOTDIR": call.host.shell_folder()}
        if variables:
            settings["shell_environment_policy.set"] = variables
        if not bounds.web:
            settings["web_search"] = "disabled"
        if call.effort:
            settings["model_reasoning_effort"] = _EFFORTS.get(call.effort, call.effort)
        if call.access == "none" and "service_tier" in self._config:
            settings["service_tier"] = "default"  # a faster tier costs more
        return settings

    def _sandbox(self, call: Call, bounds: Bounds, guards: Guards) -> dict[str, object]:
        """A profile, since `--sandbox` forbids even a server on loopback and drops the user's."""
        if call.access == "none":
            return {"sandbox_mode": "read-only"}
        hosts = dict.fromkeys(bounds.hosts, "allow") | dict.fromkeys(guards.denied_hosts(), "deny")
        profile: dict[str, object] = {
            "network": {"enabled": True, "allow_local_binding": True, "domains": hosts}
        }
        if bounds.hidden:  # it cannot show a path inside a denied one, so we list what shows
            needed = (*bounds.shown, call.cwd, *bounds.writable)
            opened = [one for one in bounds.hidden if any(is_inside(path, one) for path in needed)]
            outside = [path for path in _beside("/", opened) if path not in bounds.hidden]
            paths = dict.fromkeys((":minimal", *outside, *bounds.shown), "read")
        else:
            own = text(self._config, "default_permissions")
            profile["extends"] = own if call.trusted and own and own[0] != ":" else ":workspace"
            paths = {call.checkout: "read"} if call.checkout else {}
        paths |= dict.fromkeys((call.cwd, *bounds.writable, *_git_directories(call)), "write")
        paths |= dict.fromkeys(_tracked(call) if call.access == "read" else (), "read")
        secrets = [*bounds.secrets, *guards.denied_paths(call.cwd)]
        denied = list(_denied(secrets, bounds.hidden, paths))
        if guards.has_untrusted_rules:
            denied.append(_never_read())
        profile["filesystem"] = paths | dict.fromkeys(denied, "deny")
        return {"default_permissions": "sizeup", "permissions.sizeup": profile}

    def _may_run_bare(self, call: Call) -> bool:
        """Codex has no list of commands to fall back on, only the user's own word."""
        waived = self._config.get("sandbox_mode") == _NO_SANDBOX
        return waived and (call.trusted or bool(call.host and call.host.confines_agent))

    def no_sandbox(self) -> Problem | None:
        return _probe(self.argv)

    def on_subscription(self, checkout: str | None = None) -> bool:
        return self._openai and not os.environ.get("CODEX_API_KEY") and _has_plan(self.argv)

    def unkept_guards(self, checkout: str, *, own_request: bool) -> list[Problem]:
        return Guards(checkout, self._config, own_request=own_request).unkept()

    def problems(self, checkout: str | None) -> Iterator[Problem]:
        if (lack := self.no_sandbox()) and self._config.get("sandbox_mode") != _NO_SANDBOX:
            yield lack
        if self._openai and os.environ.get("CODEX_API_KEY") and _has_plan(self.argv):
            cause = "CODEX_API_KEY is set, so calls are billed to it, not to your ChatGPT plan."
            yield Problem(cause, "Unset it to use the plan.", blocks=False)


@cache
def _probe(argv: tuple[str, ...]) -> Problem | None:
    return probe_sandbox("Codex", *argv, "sandbox", "-P", ":workspace", "--", "true")


@cache
def _features(argv: tuple[str, ...]) -> set[str]:
    """Codex refuses to start if told to disable a feature that its version lacks."""
    lines = ask_program(*argv, "features", "list").output.splitlines()
    return {line.partition(" ")[0] for line in lines}


@cache
def _has_plan(argv: tuple[str, ...]) -> bool:
    return "using ChatGPT" in ask_program(*argv, "login", "status").output


def _git_directories(call: Call) -> list[str]:
    """Codex keeps a workspace's git directory read-only unless it is named exactly."""
    heads = (head for folder in call.writable for head in glob(f"{escape(folder)}/*/HEAD"))
    return sorted(path for path in map(os.path.dirname, heads) if not os.path.islink(path))


def _beside(folder: str, avoided: list[str]) -> Iterator[str]:
    """The fewest paths that cover `folder` without the `avoided` ones."""
    for path in sorted(glob(os.path.join(escape(folder), "*"))):
        if path in (*avoided, "/dev", "/proc") or os.path.islink(path):
            continue
        yield from (
            _beside(path, avoided) if any(is_inside(one, path) for one in avoided) else [path]
        )


def _denied(
    secrets: Sequence[str], hidden: Sequence[str], granted: dict[str, str]
) -> Iterator[str]:
    """What must be taken out of the `granted` paths. Codex fails on a denial inside a denial."""
    private = sorted({*secrets, *hidden})
    for path in private:
        around = [one for one in (*granted, *private) if one != path and is_inside(path, one)]
        nearest = max((one for one in around if os.path.isabs(one)), key=len, default=None)
        if nearest in granted or not (hidden or nearest):
            yield path


def _tracked(call: Call) -> list[str]:
    """What a reading turn may not write. Checks can still make caches and builds beside it."""
    try:
        names = git(call.checkout or call.cwd, "ls-tree", "-z", "--name-only", "HEAD").split("\0")
    except GitError:
        return [call.cwd]
    paths = [os.path.join(call.cwd, name) for name in names if name]
    paths = [path for path in paths if os.path.exists(path) and not os.path.islink(path)]
    return paths if len(paths) <= _MAX_HELD else [call.cwd]


def _never_read() -> str:
    """An empty folder to deny. While any path is denied, no allow rule can lift the sandbox."""
    os.makedirs(folder := os.path.join(cache_dir(), "denied"), exist_ok=True)
    return folder


def _user_config() -> dict[str, Any]:
    try:
        with open(os.path.join(agent_home("codex"), "config.toml"), "rb") as file:
            return tomllib.load(file)
    except (OSError, ValueError):  # Codex will say what is wrong with it
        return {}


def _session_file(thread: str) -> SessionFile:
    home = escape(agent_home("codex"))
    return SessionFile(f"{home}/sessions/*/*/*/rollout-*-{escape(thread)}.jsonl")


class Stream:
    """Follows one call's events.

    They name neither the model nor a refused tool, and count tokens only at the very end, so
    those come from the session file.
    """

    def __init__(self, call: Call) -> None:
        self._call = call
        self._tools = ToolUses(call)
        self._said = ""
        self._finished = False
        self._failure: Failure | None = None
        self._session: SessionFile | None = None
        self._model = call.model or ""
        self._requests: list[prices.Tokens] = []
        self._total: dict[str, Any] = {}
        self._use = ""
        self._thread = ""
        self._window = 0
        if call.conversation and not call.fork:  # a fork's file holds only its own turns
            self._session = _session_file(call.conversation.id)
            self._session.skip()

    def read(self, line: str) -> None:
        event = decode(line)
        item = table(event, "item")
        match event.get("type"), item.get("type"):
            case "thread.started", _:
                self._thread = text(event, "thread_id")[:100]
                self._session = self._session or _session_file(self._thread)
                announce(self._call, carried_on(self._call, "codex", self._thread))
            case "item.started", "command_execution":
                command = re.sub(r"^\S+ -l?c (['\"]?)(.*)\1$", r"\2", text(item, "command")[:2000])
                self._tools.began(f"Run {command}")
            case "item.started", "file_change":
                paths = (text(change, "path") for change in items(item, "changes"))
                self._tools.began(f"Edit {', '.join(paths)}")
            case "item.completed", "agent_message":
                self._said = text(item, "text")
            case "item.completed", _:
                self._mind_budget()
            case "error", _ if _HOPELESS.search(message := text(event, "message")):
                self._failure = classify("codex", re.sub(r"^Reconnecting\S* \S+ ", "", message))
                raise process.Stop
            case "turn.failed", _:
                self._failure = classify("codex", text(event, "error", "message"))
            case "turn.completed", _:
                self._finished, self._total = True, table(event, "usage")

    def reply(self, done: process.Exit) -> Reply:
        failure = self._failure
        if not (failure or self._finished):
            failure = cut_short("codex", self._call, done.ended)
            failure = failure or crashed("codex", self._call, done)
        cost = self._cost()
        size = sum(last.input + last.output for last in self._requests[-1:])
        return Reply(
            text=self._said,
            cost_usd=cost,
            denied=self._tools.denied,
            failure=lost_if_continuing(self._call, failure, answered=bool(self._requests)),
            conversation=carried_on(self._call, "codex", self._thread, cost, size, self._window),
        )

    def _mind_budget(self) -> None:
        if self._call.max_cost is not None and (self._cost() or 0) > self._call.max_cost:
            self._failure = over_budget("codex")
            raise process.Stop

    def _cost(self) -> float | None:
        for record in self._session.news() if self._session else ():
            self._note(text(record, "type"), table(record, "payload"))
        total = {} if self._call.conversation else self._total  # which counts earlier turns too
        return prices.cost(self._requests or [self._tokens(total)])

    def _note(self, kind: str, payload: dict[str, Any]) -> None:
        if kind == "turn_context":
            self._model = text(payload, "model") or self._model
        elif window := whole(payload, "info", "model_context_window"):
            self._window = window
        elif kind == "token_usage_record" and len(self._requests) < prices.MAX_REQUESTS:
            self._requests.append(self._tokens(table(payload, "usage")))
        elif payload.get("type") in ("function_call", "custom_tool_call"):
            command = text(decode(text(payload, "arguments")), "cmd") or text(payload, "input")
            patched = re.search(r"\*\*\* \w+ File: ([^\n\\]+)", command)
            self._use = f"Edit {patched[1]}" if patched else f"Run {command}"
        elif text(payload, "type").endswith("call_output"):
            parts = (text(part, "text") for part in items(payload, "output"))
            output = text(payload, "output") or "\n".join(parts)
            if _REFUSAL.search(output) and not _SUCCESS.search(output):
                self._tools.refused(self._use)

    def _tokens(self, usage: dict[str, Any]) -> prices.Tokens:
        kinds = ("input", "output", "cached_input", "cache_write_input")
        return prices.Tokens(self._model, *(whole(usage, f"{kind}_tokens") for kind in kinds))
