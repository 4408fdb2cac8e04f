"""Chooses each stage's skills without a model.

A stage is given the one skill that is surely wanted, if there is one. Skills that only may fit are
pointed to, and the agent decides whether to read them. While the index is being built, the static
tier does the same with the built-in skills and the request's issue types alone.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sizeup.history.learned import FAVOURED, SHUNNED, Learned
from sizeup.records import SKILL_STAGES
from sizeup.request import Request
from sizeup.skills import relevance, subjects
from sizeup.skills.library import Library
from sizeup.skills.plan import MAX_PER_STAGE, Complexity, SkillPlan, Tier
from sizeup.skills.relevance import SURE, Candidate, Ranking
from sizeup.skills.skill import Skill
from sizeup.skills.subjects import ANY, About

PLANNING_FROM_SCORE = 4  # from this complexity, work gains from advice on how to plan it
UNSIZED = Complexity(PLANNING_FROM_SCORE, "Not estimated.")
NAMED = "You asked for it by name."
MAX_POINTERS = 8

_POSSIBLE = -4.3  # the log odds from which a skill is pointed to
_ODDS_PER_WEIGHT = 4  # what the best possible record adds to a skill's log odds
_SURE_STRENGTH = 4  # of an issue type, for the static tier: two plain cues

_REQUEST_THAT = {
    "security": "bears on security",
    "performance": "is about speed or memory",
    "database": "handles stored data",
    "frontend": "changes a user interface",
    "api": "changes an API",
    "infrastructure": "affects how the code is shipped or run",
    "observability": "is about logs, metrics or traces",
    "testing": "is about tests",
    "documentation": "is about documentation",
    "architecture": "changes the structure of the code",
    "bug": "reports a fault",
    "feature": "adds a feature",
}


class _Option(NamedTuple):
    """A skill that may be chosen."""

    skill: Skill
    odds: float
    candidate: Candidate | None = None  # None in the static tier
    record: float = 0.0  # its weight from past runs, which `odds` includes


def choose(
    library: Library,
    request: Request,
    likely_files: Sequence[str],
    complexity: Complexity,
    *,
    attended: bool = False,
) -> SkillPlan:
    """The plan for a request. `attended`: a person is there to answer a skill's questions."""
    if not library.settings.skills:
        return nothing(request, likely_files, complexity)
    about = subjects.of_request(request, likely_files)
    ranking = None
    tier: Tier = "adaptive"
    if about.minor_kind == "slip" or (about.minor_kind and complexity.score < PLANNING_FROM_SCORE):
        options = []
    elif library.complete:
        ranking = relevance.rank(library, request, likely_files)
        options = [_Option(one.skill, one.odds, one) for one in ranking.candidates]
    else:
        options, tier = _static_options(library, about), "static"
    options = [option for option in options if attended or not option.skill.attended]

    named = library.named(request)
    picks = {}
    with library.learned.at_once():
        records = _Records(library.learned, about, options)
        for stage in SKILL_STAGES:
            picks[stage] = {s.name: NAMED for s in named if stage in ("build", *s.stages)}
            suited = [option for option in options if stage in option.skill.stages]
            for option in _picks_for_stage(records.weigh(suited, stage), about, stage):
                too_small = stage == "plan" and complexity.score < PLANNING_FROM_SCORE
                if len(picks[stage]) < MAX_PER_STAGE and not (too_small and _is_process(option)):
                    picks[stage].setdefault(option.skill.name, _reason(option, about, ranking))
        possible = [
            option.skill.name
            for option in records.weigh(options, "build")
            if option.odds >= _POSSIBLE and not about.minor_kind
            if option.skill.name not in picks["build"]
            if option.skill.origin != "builtin" or not _is_process(option)
        ]
    plan = _assemble(about, complexity, picks, tier)
    return plan._replace(pointers=tuple(possible[:MAX_POINTERS]))


def nothing(request: Request, likely_files: Sequence[str], complexity: Complexity) -> SkillPlan:
    """A plan with no skills. It keeps the issue type, so that such runs can be compared."""
    return _assemble(subjects.of_request(request, likely_files), complexity, {}, "static")


def shortlist(
    library: Library, request: Request, likely_files: Sequence[str] = (), limit: int = 30
) -> list[Skill]:
    """The skills for a model to choose from, the likeliest first, without their bodies."""
    ranking = relevance.rank(library, request, likely_files)
    options = [_Option(c.skill, c.odds) for c in ranking.candidates if not c.skill.attended]
    with library.learned.at_once():
        weighed = _Records(library.learned, ranking.about, options).weigh(options, stage="")
    skills = [option.skill for option in weighed]
    # Words miss a request in another language, so the best broad skill of each kind is offered.
    best_of_kind: dict[object, Skill] = {}
    for skill in skills:
        if skill.broad and len(skill.issue_types) == 1:
            general = ANY in skill.issue_types
            best_of_kind.setdefault(skill.stages if general else skill.issue_types, skill)
    by_priority = dict.fromkeys([*skills[: limit // 3], *best_of_kind.values(), *skills])
    offered = set(list(by_priority)[:limit])
    return [skill for skill in skills if skill in offered]


def _static_options(library: Library, about: About) -> list[_Option]:
    options = []
    for skill in library.builtin():
        if topic := about.topic_among(skill.issue_types):
            options.append(_Option(skill, SURE + min(topic.strength - _SURE_STRENGTH, 1)))
        elif ANY in skill.issue_types:
            options.append(_Option(skill, _POSSIBLE - 1))
    return options


class _Records:
    """What past runs of this issue type say about the options."""

    def __init__(self, learned: Learned, about: About, options: Sequence[_Option]) -> None:
        self._learned, self._issue_type = learned, about.issue_type
        self._known = learned.with_records([option.skill.name for option in options])

    def weigh(self, options: Sequence[_Option], stage: str) -> list[_Option]:
        """The options with their records, best first, less those that did harm."""
        weighed = []
        for option in options:
            if option.skill.name not in self._known:
                weighed.append(option)
                continue
            weight = self._learned.weight(option.skill.name, self._issue_type, stage)
            if weight > SHUNNED:
                # One bad run may be chance, so a poor record counts only once it is bad enough.
                odds = option.odds + _ODDS_PER_WEIGHT * max(weight, 0)
                weighed.append(option._replace(odds=odds, record=weight))
        return sorted(weighed, key=lambda option: -option.odds)


def _picks_for_stage(options: Sequence[_Option], about: About, stage: str) -> list[_Option]:
    """What one stage gets: advice on the stage itself, what authors pinned, and what is sure."""
    kinds = {ANY, *(topic.issue_type for topic in about.topics)}
    process = [o for o in options if _is_process(o) and kinds.intersection(o.skill.issue_types)]
    if stage in ("plan", "review"):
        # Two skills on how to plan, or how to review, would say the same thing twice.
        first_of_kind = {option.skill.issue_types: option for option in reversed(process)}
        process = sorted(first_of_kind.values(), key=lambda option: option.skill.issue_types)
    topical = [option for option in options if not _is_process(option)]
    pinned = [
        option
        for option in topical
        if option.skill.pinned and option.skill.origin != "builtin"
        if about.topic_among(option.skill.issue_types)
    ]
    sure = [option for option in topical if option.odds >= SURE and not about.minor_kind]
    # Runners-up are often wrong, but a general skill must not hide what the team wrote itself.
    own = [option for option in sure if option.skill.is_projects_own]
    return [*process, *pinned, *sure[:1], *own[:1]]


def _is_process(option: _Option) -> bool:
    """Whether it is about a way of working, such as how to review, and not about a subject."""
    skill = option.skill
    return skill.broad and (ANY in skill.issue_types or skill.issue_types == ("feature",))


def _reason(option: _Option, about: About, ranking: Ranking | None) -> str:
    skill = option.skill
    if skill.broad and ANY in skill.issue_types:
        reason = "Applies to any change of this size."
    elif skill.broad and (topic := about.topic_among(skill.issue_types)):
        reason = f"The request {_REQUEST_THAT[topic.issue_type]} ({', '.join(topic.evidence)})."
    else:
        evidence = ranking.evidence(option.candidate) if ranking and option.candidate else ()
        reason = f"It matches the task ({', '.join(evidence) or 'in its text'})."
    return f"{reason} It helped in earlier runs." if option.record >= FAVOURED else reason


def _assemble(
    about: About, complexity: Complexity, picks: Mapping[str, Mapping[str, str]], tier: Tier
) -> SkillPlan:
    """The plan that gives each stage its picks. A pick is a name and its reason."""
    stages = {stage: tuple(picks.get(stage, ())) for stage in SKILL_STAGES}
    rationale = {name: picks[stage][name] for stage, names in stages.items() for name in names}
    if about.topics:
        confidence = about.topics[0].strength / (about.topics[0].strength + 1)
    else:
        confidence = 0.75 if about.minor_kind else 0.33
    others = (topic.issue_type for topic in about.topics[1:])
    return SkillPlan(
        issue_type=about.issue_type,
        confidence=round(confidence, 2),
        secondary_domains=tuple(name for name in others if name != "feature"),
        complexity_assessment=complexity,
        skill_plan=stages,
        skill_rationale=rationale,
        selected_by=tier,
    )
