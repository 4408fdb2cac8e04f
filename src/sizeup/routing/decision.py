"""What routing concludes about a request."""

from typing import Literal, NamedTuple

from sizeup.records import Route
from sizeup.skills.plan import SkillPlan
from sizeup.text import count

Override = Literal["flag", "prefix", "setting", "key"]
# What is asked for: new behaviour, that old behaviour stays, only tests, or only prose.
RequirementKind = Literal["change", "keep", "tests", "docs"]


class Asked(NamedTuple):
    """One thing that a request asks for."""

    text: str
    kind: RequirementKind = "change"


class Rule(NamedTuple):
    passed: bool
    evidence: str


class Rules(NamedTuple):
    files: Rule
    phases: Rule
    checkpoints: Rule
    clarity: Rule
    architecture: Rule

    @property
    def failed(self) -> tuple[str, ...]:
        return tuple(name for name, rule in self._asdict().items() if not rule.passed)


class Decision(NamedTuple):
    route: Route
    reason: str
    p_large: float  # the chance of more than five source files
    estimated_files: int
    likely_files: tuple[str, ...]
    rules: Rules
    skills: SkillPlan
    advised: Route  # the route before the user had their say
    cut: float  # the files rule passes while p_large is under this
    sized_by: Literal["model", "offline"] = "offline"
    override: Override | None = None
    fallback: str | None = None  # what stood in for the model or for skill search, and why
    cost_usd: float | None = 0.0  # of the intake call; None if unknown
    agent_calls: int = 0
    requirements: tuple[Asked, ...] = ()  # empty unless a model has read the whole request
    look_first: tuple[str, ...] = ()  # the likely files that the agent is told of


def reason(rules: Rules, files: int) -> str:
    """One sentence on why the rules give their route."""
    if not rules.failed:
        return f"One clear task of about {count(files, 'source file')}, with no risky step."
    # The most telling cause goes first: size is often only its consequence.
    order = (rules.architecture, rules.clarity, rules.phases, rules.checkpoints, rules.files)
    cause = next(rule.evidence for rule in order if not rule.passed).rstrip(".")
    others = len(rules.failed) - 1
    more = f" ({count(others, 'more rule')} failed)" if others else ""
    return f"{cause[:1].upper()}{cause[1:]}{more}."
