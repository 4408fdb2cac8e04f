"""What doctor finds about the agent programs, their models and sandboxes, and the hooks."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import msgspec

from sizeup import process
from sizeup.agents import choose
from sizeup.config import Settings, agent_command
from sizeup.errors import SizeupError, UsageError
from sizeup.hook import installer as hook_settings
from sizeup.hook.installer import TARGETS
from sizeup.records import SKILL_STAGES, STAGES
from sizeup.text import one_line
from sizeup.workspace.machine import sandbox_tool

State = Literal["ok", "note", "problem"]
_VERSION_SECONDS = 30


class Finding(msgspec.Struct, frozen=True):
    topic: str
    detail: str
    remedy: str = ""
    # A problem stops runs or hooks from working. With a note they work, but could do more.
    state: State = "ok"


def programs(settings: Settings) -> Iterator[Finding]:
    found = choose.installed()
    with ThreadPoolExecutor() as pool:
        yield from pool.map(_version, found, found.values())
    own = {"agent_cmd": settings.agent_cmd, **settings.acp_agents}
    for name, command in own.items():
        if command and (fault := _fault(command)):
            remedy = f"Install it, or correct {name} in your settings."
            yield Finding("agents", f"{name}: {fault}.", remedy, "problem")
        elif command:
            yield Finding("agents", f"{name}: {command}")
    if not found and not settings.agent_cmd and not settings.agent:
        choose.for_stage(settings, "build")  # Its error says how to get one.


def _fault(command: str) -> str | None:
    """Why an agent's command cannot start. Files that were found are named in full by now."""
    for file in agent_command.started(command):
        if not (os.path.isabs(file.path) and os.path.isfile(file.path)):
            return f"there is no file {file.path}"
        if not file.script and not os.access(file.path, os.X_OK):
            return f"{file.path} is not executable"
    absent = missing_program(command)
    return absent and f"{absent} is not on PATH"


def missing_program(command: str) -> str | None:
    """The program that a shell command starts with, if it is plainly not there."""
    word = "".join(command.split()[:1])
    if not re.fullmatch(r"/?\w[\w/.+-]*", word) or word.find("/") > 0:
        return None  # shell syntax, or a path in the workspace
    look = process.run(f"command -v {shlex.quote(word)}", cwd="/", env=None, timeout=10)
    return word if look.code else None


def stages(settings: Settings) -> Iterator[Finding]:
    """Who answers each stage, with like stages on one line."""
    if not (choose.installed() or settings.agent_cmd or settings.agent or settings.stages):
        return
    groups: dict[Finding, list[str]] = {}
    for stage in STAGES:
        groups.setdefault(_answerer(settings, stage), []).append(stage)
    for one, names in groups.items():
        yield Finding(one.topic, f"{', '.join(names)}: {one.detail}", one.remedy, one.state)


def set_up(settings: Settings, root: str | None) -> Iterator[Finding]:
    """What would spoil a run though the programs start, such as an old version or a gateway."""
    if not _has_agents(settings):
        return
    for problem in choose.problems(settings, root):
        state: State = "problem" if problem.blocks else "note"
        yield Finding("agents", problem.cause, problem.remedy, state)
    if choose.on_subscription(settings, checkout=root):
        yield Finding("model", "paid by your subscription, so the costs shown are list prices")


def sandboxes(settings: Settings) -> Iterator[Finding]:
    """Each agent's own sandbox, and the one in which the project's commands run."""
    stages = SKILL_STAGES if _has_agents(settings) else ()
    for able in dict.fromkeys(choose.abilities(settings, stage) for stage in stages):
        if able.sandboxed:
            yield Finding("sandbox", f"{able.agent}: its own, in which it may run any command")
        elif able.agent != "command":  # the user's own program sets its own bounds
            remedy = able.install or "Claude Code and Codex have one."
            yield Finding("sandbox", f"{able.agent}: none. {able.why_not}", remedy, "note")
    yield _commands_sandbox(settings)
    if not settings.confine_strangers:
        found = "strangers' requests: run as your own"
        yield Finding("sandbox", found, "Remove confine_strangers.", "note")


def _commands_sandbox(settings: Settings) -> Finding:
    who = "set-up, checks and hooks"
    try:
        tool = sandbox_tool.find()
    except SizeupError as error:
        found = f"{who}: none, so they run as you, one round at a time. {error.cause}"
        refused = " Strangers' requests are refused." if settings.confine_strangers else ""
        return Finding("sandbox", found + refused, error.remedy, "note")
    if not settings.confine:
        found = f"{who}: not confined on your own requests"
        return Finding("sandbox", found, "Remove the setting `confine`.", "note")
    return Finding("sandbox", f"{who}: {tool.name}, {tool.path}")


def _has_agents(settings: Settings) -> bool:
    """If not, `programs` or `stages` has said so."""
    try:
        choose.require_all(settings)
    except UsageError:
        return False
    return True


def hooks(root: str | None) -> Iterator[Finding]:
    """Each agent's hooks, in this project and in the user's own settings."""
    present = choose.installed()
    for name, target in TARGETS.items():
        found = [one for scope in dict.fromkeys((root, None)) if (one := _hooks(name, scope))]
        yield from found
        if name in present and not found:
            plugin = ", unless you use the plugin" if name == "claude" else ""
            remedy = f"For advice inside it, run `sizeup install {name}`{plugin}."
            yield Finding("hooks", f"none in {target.title}'s settings", remedy, "note")


def _version(name: str, path: str) -> Finding:
    ended = process.run([path, "--version"], cwd="/", env=None, timeout=_VERSION_SECONDS)
    if ended.code or ended.ended != "exit":
        cause = one_line(ended.output, 120) or "it gave no version"
        remedy = f"Reinstall it with `npm install -g {choose.PROGRAMS[name].package}`."
        return Finding("agents", f"{path} does not start: {cause}", remedy, "problem")
    number = re.search(r"\d+\.\d+\.\d+", ended.output)
    return Finding("agents", f"{name} {number[0] if number else '(version unknown)'}, {path}")


def _answerer(settings: Settings, stage: str) -> Finding:
    if settings.offline and stage in choose.SIDE_STAGES:
        return Finding("model", "no call (offline)")
    try:
        agent, model = choose.for_stage(settings, stage)
    except UsageError as error:
        return Finding("model", error.cause, error.remedy, "problem")
    return Finding("model", f"{agent.name}, {model or 'its default model'}")


def _hooks(name: str, root: str | None) -> Finding | None:
    target = TARGETS[name]
    try:
        started = hook_settings.programs(target, root)
    except UsageError as error:
        return Finding("hooks", error.cause, error.remedy, "note")
    if not started:
        return None
    where = f"{target.title}, in {target.file(root)}"
    remedy = f"Run `sizeup install {name}{'' if root else ' --user'}` again."
    if gone := [program for program in started.values() if not shutil.which(program)]:
        return Finding("hooks", f"{where}: {gone[0]} is not there.", remedy, "problem")
    if lacking := [event for event in target.groups("") if event not in started]:
        return Finding("hooks", f"{where}: none for {', '.join(lacking)}.", remedy, "note")
    return Finding("hooks", where)
