"""What the hook tells the agent's model. It sizes a task offline and waits for no index."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sizeup import config
from sizeup.history.learned import Learned
from sizeup.history.runs import RunRecord, new_id
from sizeup.index import ColdIndex
from sizeup.learning import rule_guidance
from sizeup.learning.rule_guidance import RuleGuidance
from sizeup.records import FILE_LIMIT
from sizeup.request import Request, parse
from sizeup.request.reading import read
from sizeup.routing.decide import Sizer, as_record, needs_choice
from sizeup.routing.decision import Decision
from sizeup.skills.guidance import Guidance, for_hook
from sizeup.skills.library import Library
from sizeup.text import one_line, template
from sizeup.workspace.git import Repo

# Claude Code and Codex cut longer context. Counted in bytes, it holds however they count.
MAX_BYTES = 10_000
_SIZED_CHARACTERS = 100_000  # A longer prompt is sized from its start, to answer in time.
_TEMPLATES = "hook/templates"
_STAGES = ("plan", "build")  # the work that the user's own agent does
_HISTORY_WAIT = 0.05  # seconds


class Advice(NamedTuple):
    text: str
    skills: tuple[str, ...]  # keys of the guidance in `text`
    record: RunRecord | None  # None when no route was taken


def for_task(repo: Repo, prompt: str, given: Collection[str], *, planning: bool) -> Advice:
    """Returns the route, the likely files and the guidance that is not among `given`.

    While the index is being built, it returns the guidance alone.
    """
    settings = config.load(repo.root)._replace(offline=True)
    request = parse(prompt[:_SIZED_CHARACTERS])
    undecided = needs_choice(request, settings)
    if undecided:
        settings = settings._replace(quick_mode_detection="auto")  # for the files and skills
    try:
        with Sizer(repo, settings, wait=False) as sizer:
            decision = sizer.decide(request)
            text = _route_advice(decision, undecided, planning)
            guidance = _guidance(sizer.library, request, decision.likely_files, text, given)
        record = None if undecided else as_record(decision, request, settings, "hook", new_id())
    except ColdIndex:
        text, record = "", None
        with Library(repo, settings, wait=False) as library:
            guidance = _guidance(library, request, (), text, given)
    return Advice(f"{text}\n\n{guidance.text}".strip(), guidance.keys, record)


def for_edits(repo: Repo, changed: Sequence[str], given: Collection[str]) -> RuleGuidance:
    """Returns the house rules that bear on the edited files, and are not among `given`."""
    with Learned(repo, timeout=_HISTORY_WAIT) as learned:
        rules = rule_guidance.in_force(repo, config.load(repo.root), learned)
    return rule_guidance.for_task(rules, _STAGES, "", changed, given)


def for_outgrown(sources: Sequence[str], *, chosen: bool) -> str:
    """Returns the warning for a quick task over the limit. `chosen` says that the user set it."""
    name = "outgrown-chosen" if chosen else "outgrown"
    return template(_TEMPLATES, name, count=len(sources), limit=FILE_LIMIT, files=_paths(sources))


def _route_advice(decision: Decision, undecided: bool, planning: bool) -> str:
    name: str = decision.route
    if planning:
        name = "plan-mode"
    elif undecided:
        name = "choose"
    elif decision.route == "quick" and decision.override:
        name = "quick-chosen"
    reason = one_line(decision.reason, 400)
    lines = [template(_TEMPLATES, name, route=decision.route, reason=reason, limit=FILE_LIMIT)]
    if likely := decision.look_first:
        lines.append(f"Likely files, best first (a guess from a search): {_paths(likely)}")
    return "\n".join([*lines, template(_TEMPLATES, "closing")])


def _guidance(
    library: Library, request: Request, files: Sequence[str], text: str, given: Collection[str]
) -> Guidance:
    """Returns the house rules, after the skills that fit in the room that they and `text` leave."""
    assert library.repo
    in_force = rule_guidance.in_force(library.repo, library.settings, library.learned)
    known_files = [*files, *read(request.text).paths]
    rules = rule_guidance.for_task(in_force, _STAGES, request.text, known_files, given)
    taken = len(f"{text}\n\n\n{rules.text}".encode(errors="replace"))
    room = (MAX_BYTES - taken) * 2 // 7  # as tokens
    skills = for_hook(library, request, files, min(library.settings.skill_budget, room), given)
    both = "\n".join(filter(None, (skills.text, rules.text)))
    return skills._replace(text=both, keys=(*skills.keys, *rules.keys))


def _paths(paths: Sequence[str]) -> str:
    shown = ", ".join(one_line(path, 160) for path in paths[:10])
    return f"{shown}, …" if len(paths) > 10 else shown
