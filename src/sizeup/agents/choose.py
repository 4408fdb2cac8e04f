"""Picks the agent and the model for a stage."""

import os
import shutil
from importlib import import_module
from typing import Any, NamedTuple

import msgspec

from sizeup.agents.command import Command
from sizeup.agents.permissions import allowed_commands
from sizeup.agents.prompting import wording
from sizeup.agents.protocol import Agent, Call, Problem
from sizeup.config import Settings, StageChoice
from sizeup.errors import UsageError
from sizeup.records import SKILL_STAGES, Effort

SIDE_STAGES = ("intake", "outcome")  # short calls without tools
# Whose settings these stages use.
_BORROWED = {"pull_request": "outcome", "plain": "build", "recipe": "plan", "restate": "intake"}


class Program(NamedTuple):
    driver: str  # the class, in the module of the program's name
    package: str


# In order of preference.
PROGRAMS = {
    "claude": Program("Claude", "@anthropic-ai/claude-code"),
    "codex": Program("Codex", "@openai/codex"),
    "gemini": Program("Gemini", "@google/gemini-cli"),
    "opencode": Program("OpenCode", "opencode-ai"),
}


class Abilities(msgspec.Struct, frozen=True, kw_only=True):
    """What a stage's agent can do on this machine."""

    agent: str
    sandboxed: bool
    why_not: str = ""
    install: str = ""  # what gives it a sandbox, in one line
    can_resume: bool
    can_fork: bool = False  # also whether a conversation can move to another folder
    allow: tuple[str, ...] = ()

    def may_run(self, call: Call) -> str:
        """The sentences that tell the model which commands `call` lets it run."""
        if self.agent == "command" or call.access == "none":
            return ""  # the user's own program sets its own bounds
        if self.sandboxed:
            sentences = [wording("run-anything")]
            if self.agent == "claude" and call.access == "write":
                scratch = call.host.scratch_folder if call.host and call.trusted else None
                beside = f" and, for scratch files, {scratch}" if scratch else ""
                sentences.append(wording("long-commands", beside=beside))
            return " ".join(sentences)
        if self.agent == "codex":
            return ""  # it has no list of commands
        commands = ", ".join(f"`{start}`" for start in allowed_commands(call, self.allow))
        return wording("run-listed", commands=commands) if commands else wording("run-nothing")


def installed() -> dict[str, str]:
    """The path of each known agent program on PATH, by name, the preferred one first."""
    return {name: path for name in PROGRAMS if (path := shutil.which(name))}


def for_stage(settings: Settings, stage: str) -> tuple[Agent, str | None]:
    """The agent for `stage`, and its model unless the agent's own default is to be used."""
    stage = _BORROWED.get(stage, stage)
    choice = settings.stages.get(stage, StageChoice())
    side = stage in SIDE_STAGES
    wants_api = settings.api_provider or settings.api_url or settings.api_model
    if (choice.agent or settings.agent) == "api" or (side and wants_api and not choice.agent):
        if not side:
            raise UsageError(
                f"The {stage} stage needs tools, which a direct model call does not have.",
                'Use agent = "api" for the intake and outcome stages only.',
            )
        endpoint = _driver("endpoint", "Endpoint")(settings, choice.model)
        return endpoint, endpoint.model

    usual = "command" if settings.agent_cmd else settings.agent or next(iter(installed()), None)
    name = choice.agent or usual
    if name is None:
        raise UsageError(
            "No coding agent was found on PATH.",
            f"Install one, such as Claude Code with `{_install('claude')}` (Codex, Gemini CLI "
            "and OpenCode work too), or name any program with --agent-cmd.",
        )
    agent = _named(name, settings)
    general = settings.model if name == usual else None  # it names a model of the usual agent
    cheap = agent.cheap_model if side else None
    return agent, choice.model or cheap or general


def effort_for(settings: Settings, stage: str) -> Effort | None:
    """None leaves it to the agent's own settings."""
    stage = _BORROWED.get(stage, stage)
    usual = "low" if stage in SIDE_STAGES else settings.effort
    return settings.stages.get(stage, StageChoice()).effort or usual


def abilities(settings: Settings, stage: str) -> Abilities:
    """Probes the sandbox, once for each process and without a model call."""
    agent, _ = for_stage(settings, stage)
    lack = agent.no_sandbox()
    return Abilities(
        agent=agent.name,
        sandboxed=not lack,
        why_not=lack.cause if lack else "",
        install=lack.remedy if lack else "",
        can_resume=agent.resumes,
        can_fork=agent.forks,
        allow=settings.allow,
    )


def can_continue(settings: Settings, call: Call) -> bool:
    """Whether the stage's agent can take up `call.conversation`, as far as can be told before."""
    agent, model = for_stage(settings, call.stage)
    if call.conversation is None:
        return False
    # A program may resume on the conversation's own model, and its default cannot be asked for.
    needs_the_default = call.conversation.model and not (call.model or model)
    return not needs_the_default and agent.can_continue(call.conversation, call)


def on_subscription(settings: Settings, checkout: str | None = None) -> bool:
    """Whether a plan pays for the stage's calls, so that their costs are only list prices."""
    return for_stage(settings, "build")[0].on_subscription(checkout)


def problems(settings: Settings, checkout: str | None) -> list[Problem]:
    """What is wrong with the set-up of the agents that a run would use. It calls no model."""
    found: list[Problem] = []
    for agent in _agents_of_a_run(settings):
        try:
            found += agent.problems(checkout)
            found += agent.unkept_guards(checkout, own_request=True) if checkout else ()
        except UsageError as error:
            found.append(Problem(error.cause, error.remedy))
    return found


def unkept_guards(settings: Settings, checkout: str, *, own_request: bool) -> list[str]:
    """What to tell the user before a run spends. Raises if their guards cannot even be read."""
    return [
        f"{problem.cause} {problem.remedy}".strip()
        for agent in _agents_of_a_run(settings)
        for problem in agent.unkept_guards(checkout, own_request=own_request)
    ]


def _agents_of_a_run(settings: Settings) -> list[Agent]:
    agents = (for_stage(settings, stage)[0] for stage in SKILL_STAGES)
    return list({agent.name: agent for agent in agents}.values())


def identity(settings: Settings, stage: str) -> str:
    """Who answers at `stage`, as a key for cached answers."""
    agent, model = for_stage(settings, stage)
    where = {"command": settings.agent_cmd, "api": settings.api_url, **settings.acp_agents}
    return repr((agent.name, model, where.get(agent.name)))


def require_all(settings: Settings) -> None:
    """Raises unless every stage of a run has an agent."""
    for stage in SKILL_STAGES:
        for_stage(settings, stage)


def _named(name: str, settings: Settings) -> Agent:
    agent: Agent
    if name == "command" and settings.agent_cmd:
        agent = Command(settings.agent_cmd)
    elif name in settings.acp_agents:
        agent = _driver("acp", "Acp")(name, settings)
    elif name not in PROGRAMS:
        raise UsageError.unknown(f"agent {name!r:.60}", name, [*PROGRAMS, *settings.acp_agents])
    elif path := shutil.which(name):
        agent = _driver(name, PROGRAMS[name].driver)((os.path.abspath(path),), settings)
    else:
        raise UsageError(f"{name} is not on PATH.", f"Install it with `{_install(name)}`.")
    return agent


def _driver(module: str, name: str) -> Any:
    """Only the chosen driver is imported."""
    return getattr(import_module(f"sizeup.agents.{module}"), name)


def _install(name: str) -> str:
    return f"npm install -g {PROGRAMS[name].package}"
