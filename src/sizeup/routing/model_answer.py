"""The intake answer: the shape that is asked for, and what is taken from the reply."""

from collections.abc import Iterable, Mapping
from typing import Annotated, get_args

import msgspec

from sizeup.agents import answers
from sizeup.agents.answers import NUMBER, TEXT, list_of, map_of, record_of
from sizeup.agents.lenient_json import Line, hints, keyword
from sizeup.records import SKILL_STAGES
from sizeup.routing.decision import Asked, RequirementKind, Rule, Rules
from sizeup.skills.plan import Complexity, GeneratedSkill

_VERDICT = record_of(passed={"type": "boolean"}, evidence=TEXT)

# The reasoning comes first, so that the model has thought before it gives the number.
SCHEMA = {
    **record_of(
        complexity_assessment=record_of(reasoning=TEXT, score=NUMBER),
        p_large=NUMBER,
        rules=record_of(**dict.fromkeys(Rules._fields, _VERDICT)),
        issue_type=TEXT,
        confidence=NUMBER,
        secondary_domains=list_of(TEXT),
        skill_plan=record_of(**dict.fromkeys(SKILL_STAGES, list_of(TEXT))),
        skill_rationale=map_of(TEXT),
        generated_skills=list_of(record_of(name=TEXT, reason=TEXT, content=TEXT)),
        review_focus=list_of(TEXT),
        risk_areas=list_of(TEXT),
        requirements=list_of(record_of(text=TEXT, kind={"enum": list(get_args(RequirementKind))})),
    ),
    "required": ["skill_plan"],
}


class Answer(msgspec.Struct, frozen=True, kw_only=True):
    """What the model said. None, or empty, is a question that it left to the offline rules."""

    p_large: float | None = None
    rules: Mapping[str, Rule] = {}
    complexity: Complexity | None = None
    issue_type: str = ""
    confidence: float | None = None
    secondary_domains: tuple[str, ...] = ()
    skill_plan: Mapping[str, tuple[str, ...]] = {}  # the names are not checked yet
    skill_rationale: Mapping[str, str] = {}
    generated_skills: tuple[GeneratedSkill, ...] = ()
    review_focus: tuple[str, ...] = ()
    risk_areas: tuple[str, ...] = ()
    requirements: tuple[Asked, ...] = ()


_Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]


class _Verdict(msgspec.Struct):
    passed: Annotated[bool, hints(also=("pass", "ok", "verdict", "result"))]
    evidence: Annotated[str, hints(also=("reason",), line=200)] = ""


class _Assessment(msgspec.Struct):
    score: Annotated[float, msgspec.Meta(ge=0, le=10)]
    reasoning: Annotated[str, hints(also=("reason",), line=300)] = ""


class _Skill(msgspec.Struct):
    name: Annotated[str, hints(also=("skill",), line=200)]


class _Rationale(msgspec.Struct):
    rationale: Annotated[str, hints(also=("reason",), line=300)]


class _NewSkill(msgspec.Struct):
    content: str
    name: Line
    reason: Line = ""


class _Requirement(msgspec.Struct):
    text: Annotated[str, hints(also=("requirement",), line=300)]
    kind: RequirementKind = "change"


class _Reply(msgspec.Struct):
    skill_plan: dict[str, list[_Skill]]
    p_large: _Probability | None = None
    rules: dict[str, _Verdict] = {}
    complexity_assessment: _Assessment | None = None
    issue_type: Line = ""
    confidence: _Probability | None = None
    secondary_domains: list[Line] = []
    skill_rationale: dict[str, _Rationale] = {}
    generated_skills: list[_NewSkill] = []
    review_focus: list[Line] = []
    risk_areas: list[Line] = []
    requirements: list[_Requirement] = []


def read(text: str) -> Answer:
    """Raises BadAnswer only if there is no object with a `skill_plan`."""
    reply = answers.parse(text, _Reply, drop_unfit=True)
    stages = {keyword(stage): skills for stage, skills in reply.skill_plan.items()}
    rules = {keyword(name): Rule(said.passed, said.evidence) for name, said in reply.rules.items()}
    complexity = None
    if assessed := reply.complexity_assessment:
        complexity = Complexity(max(1, round(assessed.score)), assessed.reasoning)
    return Answer(
        p_large=reply.p_large,
        rules={name: rules[name] for name in Rules._fields if name in rules},
        complexity=complexity,
        issue_type=keyword(reply.issue_type).replace("_", "-"),
        confidence=reply.confidence,
        secondary_domains=_distinct(reply.secondary_domains)[:5],
        skill_plan={
            stage: _distinct(skill.name for skill in stages.get(stage, ()))
            for stage in SKILL_STAGES
        },
        skill_rationale={name: why.rationale for name, why in reply.skill_rationale.items()},
        generated_skills=tuple(
            GeneratedSkill(new.name, new.reason, new.content) for new in reply.generated_skills
        ),
        review_focus=_distinct(reply.review_focus)[:6],
        risk_areas=_distinct(reply.risk_areas)[:6],
        requirements=tuple(Asked(one.text, one.kind) for one in reply.requirements if one.text),
    )


def _distinct(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, lines)))
