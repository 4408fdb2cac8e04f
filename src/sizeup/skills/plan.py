"""Which skills each stage gets, and why."""

import json
import os
from collections.abc import Mapping
from typing import Literal, NamedTuple

from sizeup import atomic
from sizeup.records import to_data

Tier = Literal["model", "adaptive", "static"]

VERSION = 1
MAX_PER_STAGE = 3


class Complexity(NamedTuple):
    score: int  # 1 (trivial) to 10 (massive)
    reasoning: str


class GeneratedSkill(NamedTuple):
    name: str
    reason: str
    content: str


class SkillPlan(NamedTuple):
    issue_type: str
    confidence: float
    secondary_domains: tuple[str, ...]
    complexity_assessment: Complexity
    skill_plan: Mapping[str, tuple[str, ...]]  # stage to skill names
    skill_rationale: Mapping[str, str]
    selected_by: Tier
    generated_skills: tuple[GeneratedSkill, ...] = ()
    review_focus: tuple[str, ...] = ()
    risk_areas: tuple[str, ...] = ()
    pointers: tuple[str, ...] = ()  # skills that may fit: the agent is told where to read them


def save(plan: SkillPlan, path: str | os.PathLike[str]) -> None:
    atomic.write(path, json.dumps({"version": VERSION, **to_data(plan)}, indent=2).encode())


def load(path: str | os.PathLike[str]) -> SkillPlan | None:
    """The saved plan, or None if it is missing, damaged or in another format."""
    import msgspec

    try:
        with open(path, encoding="utf-8") as file:
            data = msgspec.convert(json.load(file), dict)
        if data.get("version", VERSION) != VERSION:
            return None
        # Named tuples are saved as objects, but msgspec reads them from lists.
        data["complexity_assessment"] = Complexity(**data["complexity_assessment"])
        data["generated_skills"] = [GeneratedSkill(**s) for s in data.get("generated_skills", ())]
        fields = {name: data[name] for name in SkillPlan._fields if name in data}
        return msgspec.convert(json.loads(json.dumps(SkillPlan(**fields))), SkillPlan)
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return None
