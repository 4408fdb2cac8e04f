"""Admits the skills that a model writes: checked, de-duplicated, capped and saved."""

import re
import shutil
import sqlite3
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from sizeup import atomic
from sizeup.history import store
from sizeup.learning import similarity, skill_states
from sizeup.learning.skill_states import Generated
from sizeup.records import RULES_SKILL
from sizeup.request import Request
from sizeup.sanitize import visible
from sizeup.skills.library import Library
from sizeup.skills.plan import GeneratedSkill
from sizeup.skills.skill import FILE_NAME, Unreadable, is_slug, read_parts, render
from sizeup.text import head, printable
from sizeup.workspace.git import Repo

MAX_PER_ANSWER = 2
MAX_ON_PROBATION = 12  # as many again may be held
MAX_CHARACTERS = 4_000
_DESCRIPTION_CHARACTERS = 240

_FRONT_MATTER = r"\A---[ \t]*\n.*?\n---[ \t]*(?:\n|\Z)"  # it can grant tools and set hooks
_SCRIPTS = (
    r"(?<!`)<script\b[^>]*>.*?(?:</script>|\Z)",
    r"^[ \t]*(?P<fence>```|~~~)(?:!|[^\n]*\n\s*#!).*?(?:^[ \t]*(?P=fence)|\Z)",
    r"(?<!\S)!`[^`]*`",  # Claude Code runs these when it loads a skill
    r"^#![^\n]*",
    r"^[^\n]*\b(?:curl|wget)\b[^\n]*\|\s*(?:sudo\s+)?(?:\w*sh|python\d?)\b[^\n]*",
)


class Admitted(NamedTuple):
    name: str  # its own, or that of a saved skill which says the same
    skill: GeneratedSkill | None  # None when that other skill is to be used


def admit(
    repo: Repo, library: Library, request: Request, proposals: Sequence[GeneratedSkill]
) -> dict[str, Admitted]:
    """What the run may use, by the name that the model gave. Saves what is new."""
    admitted: dict[str, Admitted] = {}
    for proposal in proposals:
        skill = _checked(proposal)
        if not skill or len(admitted) == MAX_PER_ANSWER:
            continue
        if (existing := library.get(skill.name)) and existing.origin != "generated":
            continue
        try:
            with store.connect(repo, timeout=5) as db, store.transaction(db):
                found = _save(db, Path(repo.state("skills")), skill, request)
        except (store.StoreError, OSError):
            found = Admitted(skill.name, skill)  # it still serves this run
        if found:
            admitted[proposal.name] = found
    return admitted


def harmless(text: str) -> str:
    """`text` without hidden parts and without anything that could be run."""
    text, before = text.replace("\r\n", "\n"), None
    while text != before:  # a removal can join two halves into a new match
        before = text
        text = printable(visible(text)).strip()
        for pattern in (_FRONT_MATTER, *_SCRIPTS):
            text = re.sub(pattern, "", text, flags=re.DOTALL | re.MULTILINE | re.IGNORECASE)
    return text


def _checked(proposal: GeneratedSkill) -> GeneratedSkill | None:
    name = re.sub(r"[ _]+", "-", proposal.name.lower())
    content = proposal.content
    if len(content) > MAX_CHARACTERS:
        content = content[:MAX_CHARACTERS]
        content = content[: max(content.rfind("\n"), MAX_CHARACTERS * 3 // 4)]
    content = harmless(content)
    if not (is_slug(name) and content) or name == RULES_SKILL:
        return None
    return GeneratedSkill(name, harmless(proposal.reason) or name.replace("-", " "), content)


def _save(
    db: sqlite3.Connection, folder: Path, skill: GeneratedSkill, request: Request
) -> Admitted | None:
    for name in skill_states.lapsed(db):
        _drop(db, folder, name)
    known = [row for row in skill_states.all_generated(db) if row.name != RULES_SKILL]
    # A stranger's skill must not stand in for, or block, one from a trusted request.
    rivals = [row for row in known if not (request.trusted and skill_states.is_held(db, row.name))]
    for twin in rivals:
        body = _body(folder, twin.name)
        if body and _same(skill, twin.name, body):
            if twin.state == "archived":
                return None
            own = twin.state == "held" or body == skill.content
            return Admitted(twin.name, skill._replace(name=twin.name) if own else None)

    skill = skill._replace(name=_free_name(folder, skill.name))
    peers = [row for row in known if row.state == ("probation" if request.trusted else "held")]
    if len(peers) >= MAX_ON_PROBATION:
        if not request.trusted:
            return Admitted(skill.name, skill)
        _make_room(db, folder, peers)
    source = request.url or request.title
    skill_states.add(db, skill.name, skill.reason, source, held=not request.trusted)
    text = render(skill.name, _description(skill), skill.content)
    atomic.write(folder / skill.name / FILE_NAME, text.encode(), parents=True)
    return Admitted(skill.name, skill)


def _description(skill: GeneratedSkill) -> str:
    """What the text covers: its headings, then how it starts. The reason fits one request only."""
    prose = "".join(skill.content.split("```")[::2])
    lines = [line.strip() for line in prose.split("\n") if any(map(str.isalpha, line))]
    lines.sort(key=lambda line: line[0] != "#")
    plain = [re.sub(r"^(?:[-#*+>]+|\d+[.)])\s+|\*\*|`", "", line).rstrip(".:;") for line in lines]
    return head(". ".join(plain or [skill.name.replace("-", " ")]) + ".", _DESCRIPTION_CHARACTERS)


def _same(skill: GeneratedSkill, name: str, body: str) -> bool:
    """The closer two names are, the less the texts need to share."""
    names = similarity.overlap(skill.name, name)
    return names == 1 or similarity.overlap(skill.content, body) >= (0.45 if names >= 0.5 else 0.7)


def _body(folder: Path, name: str) -> str:
    try:
        return read_parts(str(folder / name / FILE_NAME))[1]
    except Unreadable:
        return ""


def _free_name(folder: Path, name: str) -> str:
    names = (name if number == 1 else f"{name[:58].rstrip('-')}-{number}" for number in count(1))
    return next(free for free in names if not (folder / free / FILE_NAME).exists())


def _make_room(db: sqlite3.Connection, folder: Path, peers: Sequence[Generated]) -> None:
    weakest = min(peers, key=lambda row: (not row.unused, row.keeps - row.prunes, row.created))
    if weakest.unused:
        _drop(db, folder, weakest.name)
    else:
        skill_states.archive(db, weakest.name)


def _drop(db: sqlite3.Connection, folder: Path, name: str) -> None:
    """Only for a skill that no run ever had."""
    skill_states.forget(db, name)
    shutil.rmtree(folder / name, ignore_errors=True)
