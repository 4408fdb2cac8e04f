"""The skill text for one prompt: why each skill was chosen, then what of it bears on the task."""

import os
from collections.abc import Collection, Sequence
from typing import NamedTuple
from zlib import crc32

from sizeup.request import Request, reading, words
from sizeup.skills import excerpts, placeholders, select, subjects
from sizeup.skills.library import Library
from sizeup.skills.plan import MAX_PER_STAGE, SkillPlan
from sizeup.skills.skill import NOTES, Skill
from sizeup.text import one_line, printable, tokens

_POINTER_STAGES = ("plan", "build")
_POINTER_DESCRIPTION = 90  # characters
_LEAST_TOKENS = 60  # tokens of a skill's text below which it is better left out
_EXCERPT_SHARE = 0.18  # of the budget, for the excerpts of all long skills together
_SHORT_SHARE = 0.3  # of the budget, up to which a skill is given whole
_PRECEDENCE = (
    "This stage's instructions take precedence over any skill. Nobody can answer questions, so"
    " pass over a step that waits for a person."
)
_STAGE_WORDS = {"plan": "plan approach", "design": "design", "review": "review checklist"}


class Guidance(NamedTuple):
    text: str
    names: tuple[str, ...]  # exactly the skills whose text is in `text`
    folders: tuple[str, ...] = ()  # for the agent to read, and to run scripts from
    keys: tuple[str, ...] = ()  # of what `text` holds, to pass as `given` later in a conversation


class _Entry(NamedTuple):
    """A skill that was chosen for this prompt."""

    skill: Skill
    reason: str
    notes: tuple[str, ...]
    whole: bool  # it is cut only if the budget leaves no choice


class _Part(NamedTuple):
    """What the prompt holds of one entry."""

    entry: _Entry
    text: str
    keys: tuple[str, ...]  # none if the conversation has seen it all


def for_stage(
    library: Library,
    plan: SkillPlan | None,
    stage: str,
    request: Request,
    budget: int,
    given: Collection[str] = (),
) -> Guidance:
    """The guidance for `stage`, in at most `budget` tokens. No plan means the adaptive choice."""
    plan = plan or select.choose(library, request, (), select.UNSIZED)
    fresh = _guidance(library, plan, stage, request, budget, given, attended=False)
    if stage in _POINTER_STAGES:
        fresh = _with_pointers(fresh, library, plan, budget, given)
    # A conversation still needs the files of the skills that it was given earlier.
    names = _skills_in(given)
    planned = {name for chosen in plan.skill_plan.values() for name in chosen}
    earlier = filter(None, map(library.get, sorted(names & planned)))
    folders = {*fresh.folders, *(folder for skill in earlier for folder in _folders(skill))}
    pointed = library.listed([n for n in plan.pointers if _pointer_key(n) in (*given, *fresh.keys)])
    folders.update(os.path.dirname(skill.path) for skill in pointed)
    return fresh._replace(folders=tuple(sorted(folders)))


def for_hook(
    library: Library,
    request: Request,
    likely_files: Sequence[str],
    budget: int,
    given: Collection[str] = (),
) -> Guidance:
    """The chosen skills, and pointers to the next best, for an agent that a person talks to."""
    if not library.settings.skills:
        return Guidance("", ())
    plan = select.choose(library, request, likely_files, select.UNSIZED, attended=True)
    chosen = _guidance(library, plan, "build", request, budget, given, attended=True)
    return _with_pointers(chosen, library, plan, budget, given)


def _with_pointers(
    chosen: Guidance, library: Library, plan: SkillPlan, budget: int, given: Collection[str]
) -> Guidance:
    """`chosen`, and a line for each skill that may fit and that the conversation has not met."""
    met = _skills_in((*given, *chosen.keys))
    text = f"{chosen.text}\nSkills that may fit. Read one only if it does:\n".lstrip()
    keys = []
    for skill in library.listed([name for name in plan.pointers if name not in met]):
        about = one_line(skill.description, _POINTER_DESCRIPTION)
        line = f"- {skill.name}: {about} ({printable(skill.path)})\n"
        if tokens(text + line) <= budget:
            text += line
            keys.append(_pointer_key(skill.name))
    return chosen._replace(text=text, keys=(*chosen.keys, *keys)) if keys else chosen


def _pointer_key(name: str) -> str:
    return f"{name}#pointer"


def _skills_in(keys: Collection[str]) -> set[str]:
    return {key.partition("#")[0] for key in keys}


def _guidance(
    library: Library,
    plan: SkillPlan,
    stage: str,
    request: Request,
    budget: int,
    given: Collection[str],
    *,
    attended: bool,
) -> Guidance:
    named = {skill.name for skill in library.named(request)}
    entries = [
        entry
        for name in dict.fromkeys(plan.skill_plan.get(stage, ()))
        if name not in given
        if (entry := _entry(library, plan, name, request, named=name in named))
        if attended or name in named or not entry.skill.attended
    ][: max(MAX_PER_STAGE, len(named))]
    task = _task_terms(request, stage) if entries else {}
    if plan.selected_by == "model":  # Its reasons say what each skill should catch in this task.
        reasons = " ".join(entry.reason for entry in entries)
        task = dict.fromkeys(words.stems(reasons)[:40], 0.5) | task
    while entries:
        room = budget - tokens(_reasons(plan, entries, attended) + "\n")
        parts = _divide_budget(entries, task, room, budget, given)
        if all(part.text for part in parts):
            parts = [part for part in parts if part.keys]
            if not parts:
                break
            shown = [part.entry for part in parts]
            text = "\n\n".join((_reasons(plan, shown, attended), *(part.text for part in parts)))
            return Guidance(
                text + "\n",
                tuple(entry.skill.name for entry in shown),
                tuple(dict.fromkeys(f for entry in shown for f in _folders(entry.skill))),
                tuple(key for part in parts for key in part.keys),
            )
        entries.pop()
    return Guidance("", ())


def _reasons(plan: SkillPlan, entries: Sequence[_Entry], attended: bool) -> str:
    lines = [f"## Skill guidance (issue type: {plan.issue_type})", "", "Why these skills:"]
    lines += (f"- {entry.skill.name}: {entry.reason}" for entry in entries)
    if not attended and any(entry.skill.origin != "builtin" for entry in entries):
        lines += ["", _PRECEDENCE]
    return "\n".join(lines)


def _entry(
    library: Library, plan: SkillPlan, name: str, request: Request, *, named: bool
) -> _Entry | None:
    skill = library.get(name)
    written = next((each for each in plan.generated_skills if each.name == name), None)
    if written and (not skill or (skill.origin == "generated" and not skill.disabled)):
        # The plan carries the text, so that a held skill serves the run that made it and no other.
        path = skill.path if skill else ""
        skill = Skill(name, written.reason, printable(written.content).strip(), path, "generated")
    if not skill or not (skill.usable or named):
        return None
    reason = one_line(" ".join((plan.skill_rationale.get(name) or skill.description).split()), 240)
    # An exported skill already holds the notes that it had then.
    notes = tuple(note for note in library.refinements(name) if note not in skill.body)
    skill = skill._replace(body=placeholders.filled(skill, request) or skill.description)
    return _Entry(skill, reason, notes, named or skill.is_projects_own)


def _folders(skill: Skill) -> list[str]:
    if skill.origin in ("builtin", "generated"):
        return []
    folder = os.path.dirname(skill.path)
    root = placeholders.plugin_root(folder)
    return [root if skill.origin == "plugin" and f"{root}/" in skill.body else folder]


def _task_terms(request: Request, stage: str) -> dict[str, float]:
    """The stems that make a passage bear on the task: the request's, and its subjects' names."""
    task = dict.fromkeys(words.stems(_STAGE_WORDS.get(stage, "")), 0.5)
    for subject, strength in subjects.of_request(request).subjects.items():
        if subject not in subjects.FIELDS and strength > 0.5:
            phrases = [" ".join(words.stems(name)) for name in subjects.names(subject)]
            task |= dict.fromkeys((phrase for phrase in phrases if len(phrase) > 2), 1.0)
    plain = set(map(words.stem, subjects.listed("plain") | subjects.listed("further")))
    said = words.stems(reading.read(request.text).prose[:2000])
    telling = [term for term in dict.fromkeys(said) if term not in plain]
    return task | dict.fromkeys(telling[:60], 1.0)


def _divide_budget(
    entries: list[_Entry], task: dict[str, float], left: int, budget: int, given: Collection[str]
) -> list[_Part]:
    """Each entry's part. Short skills go first, and leave what they do not need to the long."""
    parts = {}
    aim = max(2 * _LEAST_TOKENS, int(budget * _EXCERPT_SHARE) // len(entries))
    for done, entry in enumerate(sorted(entries, key=lambda e: (e.whole, len(e.skill.body)))):
        room = left // (len(entries) - done) - 1
        short = int(budget * _SHORT_SHARE) // len(entries)
        parts[entry] = _part(entry, task, room, room if entry.whole else aim, short, given)
        left -= tokens(parts[entry].text) + 1
    return [parts[entry] for entry in entries]


def _part(
    entry: _Entry, task: dict[str, float], room: int, aim: int, short: int, given: Collection[str]
) -> _Part:
    """One skill in at most `room` tokens. It has no text if too little of it fits.

    A skill of up to `short` tokens is given whole. Excerpts of a longer one take about `aim`.
    """
    skill = entry.skill
    path = printable(skill.path)
    title = f"### Skill: {skill.name}{' (generated)' if skill.origin == 'generated' else ''}"
    notes = [note for note in entry.notes if _passage_key(skill, note) not in given]
    while notes and tokens("\n- ".join(notes)) > room // 2:
        del notes[0]
    learnt = "\n- ".join((f"{NOTES}:", *notes)) if notes else ""
    noted = tuple(_passage_key(skill, note) for note in notes)
    checklist = skill.origin == "builtin" and not entry.whole

    source = f"Source, with any files that it names: {path}" if _folders(skill) else ""
    whole = _join(title, skill.body, learnt, source)
    if not checklist and tokens(whole) <= room and (entry.whole or tokens(skill.body) <= short):
        return _Part(entry, whole, (skill.name,))

    rest = "" if checklist or not path else f"These are excerpts. Read the rest in {path}"
    left = room - tokens(_join(title, learnt, rest)) - 1
    if left < _LEAST_TOKENS:
        return _Part(entry, "", ())
    if checklist:
        cut = excerpts.checklist(skill.body, task, min(left, aim + _LEAST_TOKENS))
    else:
        cut = excerpts.excerpt(skill.body, task, min(left, aim), left)
    fresh = [passage for passage in cut if _passage_key(skill, passage.text) not in given]
    keys = (*(_passage_key(skill, passage.text) for passage in fresh), *noted)
    if not cut and _passage_key(skill, "") not in given:
        # No passage bears on the task, so the agent is only told what the skill is and where.
        about = one_line(skill.description, 2 * _POINTER_DESCRIPTION)
        where = f"Read it in {path}" if path else ""
        return _Part(entry, _join(title, about, learnt, where), (_passage_key(skill, ""), *noted))
    return _Part(entry, _join(title, excerpts.joined(fresh), learnt, rest), keys)


def _passage_key(skill: Skill, text: str) -> str:
    """Names one passage. A skill that was given whole has its name as its key."""
    return f"{skill.name}#{crc32(text.encode(errors='replace')):08x}"


def _join(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
