"""One cached model call without tools, which sizes a request and picks its skills."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from sizeup import atomic
from sizeup.agents import choose, metered
from sizeup.agents.answers import BadAnswer
from sizeup.errors import UsageError
from sizeup.index.evidence import Evidence
from sizeup.learning import generated_skills
from sizeup.records import FILE_LIMIT
from sizeup.request import Request
from sizeup.routing import model_answer, skill_choice
from sizeup.routing.model_answer import SCHEMA, Answer
from sizeup.skills.library import Library
from sizeup.skills.plan import SkillPlan
from sizeup.skills.subjects import ISSUE_TYPES
from sizeup.text import count, one_line, template, tokens
from sizeup.workspace.git import Repo

_CACHE_FOLDER = "intake-1"
_CACHED_ANSWERS = 2_000
_CACHED_CHARACTERS = 100_000

MAX_TOKENS = 3_700  # with the schema; the rest of 4,000 is for what an agent's driver adds
EVIDENCE_TOKENS = 750
REQUEST_CHARACTERS = 16_000


class Consultation(NamedTuple):
    skills: SkillPlan
    answer: Answer | None = None
    problem: str = ""  # why there is no answer
    calls: int = 0
    cost_usd: float | None = 0.0


def consult(
    library: Library,
    repo: Repo,
    request: Request,
    evidence: Evidence,
    offline: SkillPlan,
    process_dir: str | None = None,
    earlier_work: str = "",
) -> Consultation:
    """Asks the model, or the cache. If that fails, the `offline` plan stands.

    `earlier_work` describes the work that the request corrects, if it corrects any.
    """
    settings, result = library.settings, Consultation(offline)
    try:
        identity = choose.identity(settings, "intake")
    except UsageError as error:
        return result._replace(problem=str(error))

    def prompt_and_cache_file() -> tuple[Prompt, Path]:
        # The prompt holds the skills' records, so anything learnt since makes a new key.
        project = os.path.basename(repo.root)
        prompt = build_prompt(project, request, evidence, library, offline, earlier_work)
        key = ascii((identity, request.text, request.trusted, prompt)).encode()
        return prompt, Path(repo.state(_CACHE_FOLDER), hashlib.sha256(key).hexdigest()[:32])

    prompt, cache_file = prompt_and_cache_file()
    try:
        if (text := _cached(cache_file)) is None:
            spent: list[metered.Spent] = []
            meter = metered.Meter(spent.append)
            reply = metered.side_call(
                settings,
                "intake",
                prompt.text,
                SCHEMA,
                meter,
                checkout=repo.root,
                trusted=request.trusted,
                process_dir=process_dir,
            )
            result = result._replace(calls=len(spent), cost_usd=reply.cost_usd)
            if reply.failure:
                return result._replace(problem=f"{reply.failure.cause} {reply.failure.remedy}")
            text = reply.text
        answer = model_answer.read(text)
    except (BadAnswer, OSError) as error:
        return result._replace(problem=str(error))
    _cache(cache_file, text)

    plan = skill_choice.assessed(offline, answer)
    if prompt.offered:  # With skills off or no library to show, the offline choice stands.
        admitted = generated_skills.admit(repo, library, request, answer.generated_skills)
        if admitted:
            library.refresh()
            # A skill that this answer wrote is no reason to ask again.
            _cache(prompt_and_cache_file()[1], text)
        plan = skill_choice.chosen(plan, answer, prompt.offered, admitted, library.learned)
    return result._replace(skills=plan, answer=answer)


def _cached(file: Path) -> str | None:
    """The cached answer's text. Whatever goes wrong here is only a miss."""
    try:
        text = file.read_text(encoding="utf-8")
        model_answer.read(text)
    except (OSError, UnicodeDecodeError, BadAnswer):
        return None
    return text


def _cache(file: Path, text: str) -> None:
    if len(text) > _CACHED_CHARACTERS:
        return
    with suppress(OSError):
        atomic.write(file, text.encode(errors="replace"), parents=True)
        entries = list(file.parent.iterdir())
        if len(entries) > _CACHED_ANSWERS:
            for old in sorted(entries, key=os.path.getmtime)[: len(entries) // 4]:
                old.unlink()


class Prompt(NamedTuple):
    text: str
    offered: tuple[str, ...]  # the skills that the model may choose


def build_prompt(
    project: str,
    request: Request,
    evidence: Evidence,
    library: Library,
    offline: SkillPlan,
    earlier_work: str = "",
) -> Prompt:
    """Apart from the request, the prompt's size does not depend on what it is given."""
    likely = tuple(file.path for file in evidence.likely)
    skills = skill_choice.to_offer(library, request, likely) if library.settings.skills else []
    facts = _evidence(project, library.project.stack(likely).used, request, evidence, earlier_work)
    values = {
        "evidence": "\n".join(_within(facts, EVIDENCE_TOKENS)),
        "issue_types": ", ".join(ISSUE_TYPES),
        "limit": FILE_LIMIT,
    }
    fixed = template("routing/prompts", "intake", request="", catalogue="", **values)
    room = MAX_TOKENS - tokens(fixed + json.dumps(SCHEMA, separators=(",", ":")))
    entries = skill_choice.catalogue(skills, library.learned, offline.issue_type, room)
    listed = "\n".join(entries.values()) or "(none: leave the plan empty and write no skill)"
    text = template(
        "routing/prompts", "intake", request=_quoted(request.text), catalogue=listed, **values
    )
    return Prompt(text, tuple(entries))


def _quoted(text: str) -> str:
    if (extra := len(text) - REQUEST_CHARACTERS) > 0:
        head = REQUEST_CHARACTERS * 3 // 4
        text = f"{text[:head]}\n[{extra:,} characters left out]\n{text[head + extra :]}"
    return text.replace("</request>", "<\\/request>")


def _within(lines: Iterable[str], room: int) -> Iterator[str]:
    for line in lines:
        if (cost := tokens(line) + 1) <= room:
            room -= cost
            yield line


def _evidence(
    project: str, stack: Iterable[str], request: Request, found: Evidence, earlier_work: str
) -> Iterator[str]:
    """One fact a line, the most telling first."""
    yield f"Project: {one_line(project, 60)}, with {count(found.source_files, 'source file')}."
    if earlier_work:
        yield f"The request corrects work that is already made. {earlier_work}"
    if technologies := ", ".join(sorted(stack)[:30]):
        yield f"Its stack, by its files and manifests: {technologies}."
    # A merged branch is the size of a task, but some histories have too few to go by.
    if sizes := found.merged_sizes if len(found.merged_sizes) >= 20 else found.recent_sizes:
        large = sum(size > FILE_LIMIT for size in sizes)
        yield (
            f"Of its last {count(len(sizes), 'change')}, {large} touched more than {FILE_LIMIT}"
            f" source files; the median is {median_low(sizes)}."
        )
    folders = (f"{folder} ({files})" for folder, files in found.named_folders[:4])
    symbols = (f"{symbol.name} ({symbol.files})" for symbol in found.symbols[:10])
    for label, values in {
        "Labels": request.labels[:8],
        "Likely files, best first": [file.path for file in found.likely[:8]],
        "Symbols named (source files that use each)": symbols,
        "Folders named (source files in each)": folders,
        "Paths named that do not exist": found.missing[:4],
        "Often changed with the likely files": [partner.path for partner in found.partners[:4]],
    }.items():
        if listed := ", ".join(_within((one_line(value, 110) for value in values), 190)):
            yield f"{label}: {listed}"
    if found.similar:
        yield "Similar past commits, closest first (source files changed):"
        yield from (f"- {one_line(past.subject, 80)} ({past.size})" for past in found.similar[:7])
