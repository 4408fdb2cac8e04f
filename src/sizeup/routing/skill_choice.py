"""The skills that the intake call offers a model, and the plan that is made from its choice."""

from collections.abc import Mapping, Sequence

from sizeup.history.learned import ANY, SHUNNED, Learned
from sizeup.learning.generated_skills import Admitted
from sizeup.request import Request
from sizeup.routing.model_answer import Answer
from sizeup.skills.library import Library
from sizeup.skills.plan import MAX_PER_STAGE, SkillPlan
from sizeup.skills.select import NAMED, shortlist
from sizeup.skills.skill import Skill, is_slug
from sizeup.text import one_line, tokens

_SHORTLIST = 42
_DESCRIPTION = 160  # characters, if there is room
_LESSONS = 5  # only the leading skills get a lesson


def to_offer(library: Library, request: Request, likely_files: Sequence[str]) -> list[Skill]:
    """The shortlist, and the generated skills on probation, lest they be written again."""
    skills = shortlist(library, request, likely_files, _SHORTLIST)
    trying = [name for name, state in library.learned.states().items() if state == "probation"]
    generated = [s._replace(body="") for s in map(library.get, trying) if s and s.usable]
    ordered = (*skills[:_LESSONS], *generated, *skills)
    return list({skill.name: skill for skill in ordered}.values())


def catalogue(
    skills: Sequence[Skill], learned: Learned, issue_type: str, room: int
) -> dict[str, str]:
    """Each skill's line by name, within `room` tokens. Detail goes before any skill does."""
    for level in range(3):
        lines = {
            skill.name: _line(skill, learned, issue_type, level, place)
            for place, skill in enumerate(skills)
        }
        if sum(map(_cost, lines.values())) <= room:
            return lines
    fitting = {}
    for name, line in lines.items():
        if _cost(line) <= room:
            room -= _cost(line)
            fitting[name] = line
    return fitting


def _cost(line: str) -> int:
    return tokens(line) + 1


def _line(skill: Skill, learned: Learned, issue_type: str, level: int, place: int) -> str:
    """`level` goes from 0 to 2, and each step up leaves out more detail."""
    width = _DESCRIPTION * (4 - level) // 4
    mark = ""
    if skill.origin == "generated":
        mark = " [generated]" + " [on probation]" * (skill.state == "probation")
    about = one_line(" ".join(skill.description.split()), width)
    parts = [f"- {skill.name}{mark}: {about}"]
    records = sorted(
        learned.records(skill.name), key=lambda r: (r.issue_type != issue_type, -r.runs)
    )
    shown = [row for row in records if row.stage][: 3 - level]
    parts += (f"[{row.issue_type}/{row.stage}: {row.summary()}]" for row in shown)
    overall = next((row for row in records if row.issue_type == ANY), None)
    if overall and not level and overall.runs > shown[0].runs:
        parts.append(f"[all work: {overall.summary()}]")
    if (place < _LESSONS or not level) and (latest := learned.lesson(skill.name)):
        parts.append(f"Lesson: {one_line(latest, 140)}")
    return " ".join(parts)


def assessed(offline: SkillPlan, answer: Answer) -> SkillPlan:
    """The offline plan with the model's view of the task, and its skills as they were."""
    return offline._replace(
        issue_type=answer.issue_type if is_slug(answer.issue_type) else offline.issue_type,
        confidence=offline.confidence if answer.confidence is None else answer.confidence,
        secondary_domains=answer.secondary_domains,
        complexity_assessment=answer.complexity or offline.complexity_assessment,
        review_focus=answer.review_focus,
        risk_areas=answer.risk_areas,
    )


def chosen(
    plan: SkillPlan,
    answer: Answer,
    offered: Sequence[str],
    admitted: Mapping[str, Admitted],
    learned: Learned,
) -> SkillPlan:
    """`plan` with the model's skills: those it was offered or wrote, less any with a bad record."""
    known = {name.lower(): name for name in offered}
    for written, skill in admitted.items():
        known[written.lower()] = known[skill.name] = skill.name

    def resolve(name: str) -> str | None:
        return known.get(name.partition(" [")[0].strip("` ").lower())

    def allowed(stage: str, names: Sequence[str | None]) -> tuple[str, ...]:
        unique = dict.fromkeys(filter(None, names))
        fit = [name for name in unique if learned.weight(name, plan.issue_type, stage) > SHUNNED]
        return tuple(fit[:MAX_PER_STAGE])

    named = {stage: list(map(resolve, names)) for stage, names in answer.skill_plan.items()}
    # A new skill is used at once. Build is the one stage that every run has.
    building = allowed("build", named["build"])
    new = [skill.name for skill in admitted.values() if skill.name not in building]
    old = sorted(building, key=lambda name: name not in {one.name for one in admitted.values()})
    if new:
        named["build"] = [*old[: MAX_PER_STAGE - len(new)], *new]
    # The model cannot overrule a user who asked for a skill by name.
    asked = {name: why for name, why in plan.skill_rationale.items() if why == NAMED}
    stages = {}
    for stage, names in named.items():
        kept = [name for name in plan.skill_plan.get(stage, ()) if name in asked]
        merged = tuple(dict.fromkeys((*kept, *allowed(stage, names))))
        stages[stage] = merged[: max(MAX_PER_STAGE, len(kept))]

    reasons = {resolve(skill.name): skill.reason for skill in answer.generated_skills}
    reasons |= {resolve(name): why for name, why in answer.skill_rationale.items() if why}
    used = dict.fromkeys(name for names in stages.values() for name in names)
    written_now = {one.name: one.skill for one in admitted.values() if one.skill}
    return plan._replace(
        skill_plan=stages,
        skill_rationale={
            name: asked.get(name) or reasons.get(name) or "Chosen by the model." for name in used
        },
        generated_skills=tuple(written_now.values()),
        selected_by="model",
        pointers=(),
    )
