"""The outcome answer: the shape that is asked for, and what is taken from the reply."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

import msgspec

from sizeup.agents import answers
from sizeup.agents.answers import TEXT, list_of, map_of, record_of
from sizeup.agents.lenient_json import Line, hints
from sizeup.learning import rule_file
from sizeup.learning.generated_skills import harmless
from sizeup.learning.refinements import MAX_CHARACTERS
from sizeup.learning.skill_states import Vote
from sizeup.learning.skill_weights import Verdict

_VOTES: dict[str, Vote] = {"keep": "keep", "keep_and_refine": "keep", "prune": "prune"}
_OTHER_VERDICTS: dict[str, Verdict] = {
    **dict.fromkeys(("helpful", "helped", "useful", "highly_effective"), "effective"),
    **dict.fromkeys(("partial", "partially", "somewhat_effective"), "partially_effective"),
    **dict.fromkeys(("unhelpful", "not_effective", "irrelevant", "useless"), "ineffective"),
    **dict.fromkeys(("counterproductive", "misleading", "harmed"), "harmful"),
}

_Kind = Literal["convention", "one_off", "machine"]
_NUMBER = {"type": "integer"}

_ABOUT_SKILLS = record_of(
    skill_effectiveness=map_of(
        record_of(verdict={**TEXT, "enum": list(get_args(Verdict))}, evidence=TEXT, learning=TEXT)
    ),
    refinements=list_of(record_of(skill=TEXT, addition=TEXT)),
    generated_skill_verdict=map_of({**TEXT, "enum": list(_VOTES)}),
)
_ABOUT_CORRECTIONS = record_of(
    corrections=list_of(
        record_of(
            correction=_NUMBER,
            kind={**TEXT, "enum": list(get_args(_Kind))},
            rule=TEXT,
            paths=list_of(TEXT),
            stages=list_of({**TEXT, "enum": list(rule_file.STAGES)}),
            repeats=_NUMBER,
            replaces=_NUMBER,
        )
    ),
    misleading_rules=list_of(_NUMBER),
)


def schema(*, skills: bool, corrections: bool) -> dict[str, Any]:
    """The shape of an answer to the questions that are asked."""
    return record_of(
        **(_ABOUT_SKILLS["properties"] if skills else {}),
        **(_ABOUT_CORRECTIONS["properties"] if corrections else {}),
    )


class Judgement(msgspec.Struct, frozen=True):
    verdict: Verdict
    evidence: str = ""
    learning: str = ""


class Convention(msgspec.Struct, frozen=True):
    """A rule, with the numbers that the prompt gave to its correction and to the known rules."""

    rule: rule_file.Rule
    correction: str
    repeats: str
    replaces: str


class Analysis(msgspec.Struct, frozen=True):
    """Skills are named in lower case. No name or number has been checked yet."""

    judgements: Mapping[str, Judgement] = {}
    notes: tuple[tuple[str, str], ...] = ()
    votes: Mapping[str, Vote] = {}
    conventions: tuple[Convention, ...] = ()
    misleading_rules: tuple[str, ...] = ()


_Sentence = Annotated[str, hints(line=MAX_CHARACTERS)]


class _Effectiveness(msgspec.Struct):
    verdict: Annotated[Verdict, hints(synonyms=_OTHER_VERDICTS)] | None = None
    evidence: _Sentence = ""
    learning: _Sentence = ""


class _Refinement(msgspec.Struct):
    skill: Line
    addition: _Sentence


class _Vote(msgspec.Struct):
    verdict: Annotated[Vote, hints(synonyms=_VOTES)]


class _Point(msgspec.Struct):
    correction: str
    kind: _Kind
    rule: Annotated[str, hints(line=rule_file.MAX_CHARACTERS)] = ""
    paths: list[str] = []
    stages: list[str] = []
    repeats: str = ""
    replaces: str = ""


class _Reply(msgspec.Struct):
    skill_effectiveness: dict[str, _Effectiveness] = {}
    refinements: list[_Refinement] = []
    generated_skill_verdict: dict[str, _Vote] = {}
    corrections: list[_Point] = []
    misleading_rules: list[str] = []


def read(text: str) -> Analysis:
    reply = answers.parse(text, _Reply, drop_unfit=True)
    judgements = {}
    for name, said in reply.skill_effectiveness.items():
        evidence, learning = harmless(said.evidence), harmless(said.learning)
        if said.verdict or evidence or learning:
            judgements[name.lower()] = Judgement(said.verdict or "neutral", evidence, learning)
    notes = tuple(
        (refinement.skill.lower(), note)
        for refinement in reply.refinements
        if (note := harmless(refinement.addition))
    )
    votes = {name.lower(): vote.verdict for name, vote in reply.generated_skill_verdict.items()}
    conventions = tuple(
        Convention(
            rule_file.scoped(harmless(point.rule), point.paths, _stages(point)),
            point.correction,
            point.repeats,
            point.replaces,
        )
        for point in reply.corrections
        if point.kind == "convention"
    )
    return Analysis(judgements, notes, votes, conventions, tuple(reply.misleading_rules))


def _stages(point: _Point) -> list[str]:
    """Whatever the review holds a change to, the builder should have been told."""
    return [] if "review" in point.stages else point.stages
