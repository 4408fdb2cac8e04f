"""Every setting, with its default."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from sizeup.records import Effort

MAX_BYTES = 1_000_000  # of a settings file


class StageChoice(NamedTuple):
    agent: str | None = None
    model: str | None = None
    effort: Effort | None = None


class ServiceChoice(NamedTuple):
    """Either a database's `image`, or the commands `start` and `ready`."""

    image: str = ""
    port: int = 0
    start: str = ""
    ready: str = ""
    env: Mapping[str, str] = {}


class Settings(NamedTuple):
    # Routing
    quick_mode_detection: Literal["auto", "always_quick", "always_full", "disabled"] = "auto"
    offline: bool = False
    target_escalation: float = 0.05
    auto_tune: bool = True
    # Agents
    agent: str | None = None
    model: str | None = None
    effort: Effort | None = None
    stages: Mapping[str, StageChoice] = {}
    agent_cmd: str | None = None
    acp_agents: Mapping[str, str] = {}
    allow: tuple[str, ...] = ()
    confine: bool = True
    confine_strangers: bool = True
    confined_allow: tuple[str, ...] = ()  # host:NAME, env:NAME, read:PATH or write:PATH
    confined_agent_allow: tuple[str, ...] = ()  # the same, for an agent with no sandbox of its own
    unreadable: tuple[str, ...] = ()
    intake_timeout: float = 45
    api_provider: Literal["anthropic", "openai"] | None = None
    api_url: str | None = None
    api_model: str | None = None
    api_key_env: str | None = None
    # The project's commands. None means "detect them".
    checks: tuple[str, ...] | None = None
    setup: tuple[str, ...] | None = None
    leave_to_ci: tuple[str, ...] = ()  # patterns for the jobs and steps that are not run here
    setup_secrets: tuple[str, ...] = ()  # variables that set-up gets, and agents and checks do not
    copy: tuple[str, ...] = ()
    services: Mapping[str, ServiceChoice] = {}
    check_timeout: float = 1200
    preview_command: str | None = None
    preview_url: str | None = None
    # Skills
    skills: bool = True
    skill_dirs: tuple[str, ...] = ()
    disabled_skills: tuple[str, ...] = ()
    skill_budget: int = 1500
    # Limits of one run
    max_calls: int = 60
    max_minutes: float = 120
    max_cost: float = 25
    max_agents: int = 10
    call_timeout: float = 1800


# A cloned repository must not choose what starts as the agent, where prompts go, which key
# is sent or what the agent may run.
USER_ONLY = frozenset(
    {
        "agent_cmd",
        "acp_agents",
        "allow",
        "unreadable",
        "confine",
        "confine_strangers",
        "confined_allow",
        "confined_agent_allow",
        "api_provider",
        "api_url",
        "api_model",
        "api_key_env",
        "setup_secrets",
    }
)

# A project may tighten these, but not spend more than the user allows.
CEILINGS = frozenset({"max_calls", "max_minutes", "max_cost", "max_agents"})
