"""Cuts a skill down to the passages that bear on a task. A procedure keeps all of its steps."""

import re
from collections.abc import Iterator, Mapping, Sequence
from math import log
from typing import NamedTuple

from sizeup.text import head, tokens

_FENCES = ("```", "~~~")
_STEP = re.compile(r"(?i)#+\W*(?:step|phase|stage) +(?:\d|one\b|two\b)")
_NUMBERED_HEADING = re.compile(r"#+ +\d+[.):] ")
_NUMBERED_ITEM = re.compile(r"\d+[.)] ")
_PROCEDURE = re.compile(r"(?i)\b(?:process|procedure|workflow|steps|instructions|how to)\b")
_ON_WHEN_TO_USE = re.compile(r"(?i)when to (?:use|apply)|use this skill|related skills|triggers")
_POINTS = 4  # of a checklist
_RELEVANT = 1.0  # the score of one word of the task that few passages have
_SPACED = str.maketrans("\n`*_-/(\"'.", " " * 10)

Terms = Mapping[str, float]  # stems, or phrases of them, with their weights


class Passage(NamedTuple):
    section: int
    heading: str
    text: str


class _Section(NamedTuple):
    heading: str
    blocks: list[list[str]]  # paragraphs, lists and fenced code, as lists of lines

    @property
    def level(self) -> int:
        return len(self.heading) - len(self.heading.lstrip("#"))


def checklist(body: str, task: Terms, budget: int) -> list[Passage]:
    """The opening of a list of independent points, and the few that share words with the task."""
    opening, *points = [
        Passage(at, section.heading if section.level > 1 else "", point)
        for at, section in enumerate(_sections(body))
        for block in section.blocks
        for point in re.split(r"\n(?=- )", "\n".join(block))
    ]
    relevance = _relevance(points, task)
    best = sorted(range(len(points)), key=lambda at: -relevance[at])[:_POINTS]
    order = [0, *(at + 1 for at in best if relevance[at] >= _RELEVANT)]
    return _fill([opening, *points], order, budget)


def excerpt(body: str, task: Terms, aim: int, most: int) -> list[Passage]:
    """The passages that bear on the task, within `aim` tokens. Steps may take up to `most`."""
    sections = _sections(body)
    steps = _steps(sections)
    required = _procedure(sections, steps, aim, most)
    passages = list(required)
    for at, section in enumerate(sections):
        # Once a skill is chosen, what it says on when to choose it is noise.
        if at not in steps and not _ON_WHEN_TO_USE.search(section.heading):
            heading = section.heading if section.level > 1 else ""
            passages += (
                Passage(at, heading, text) for text in _passages_of(section, max(40, aim // 2))
            )
    others = passages[len(required) :]
    relevance = _relevance(others, task)
    relevant = [at for at, one in enumerate(relevance) if one and _bears_on(others[at], task)]
    best = sorted(relevant, key=lambda at: -relevance[at])
    order = [*range(len(required)), *(len(required) + at for at in best)]
    return _fill(passages, order, min(most, max(aim, _cost(required) + aim // 4)))


def joined(passages: Sequence[Passage]) -> str:
    text, section = "", -1
    for passage in passages:
        if passage.section != section and passage.heading:
            text += f"\n\n{passage.heading}"
        listing = passage.section == section and passage.text.startswith("- ")
        text += ("\n" if listing else "\n\n") + passage.text
        section = passage.section
    return text.strip("\n")


def _fill(passages: list[Passage], order: Sequence[int], budget: int) -> list[Passage]:
    """Takes each passage in `order` that still fits, and returns them as the skill has them."""
    kept: dict[int, Passage] = {}
    headed = set()
    for at in order:
        passage = passages[at]
        cost = _cost([passage._replace(heading="") if passage.section in headed else passage])
        if cost <= budget:
            budget -= cost
            headed.add(passage.section)
            kept[at] = passage
    return [kept[at] for at in sorted(kept, key=lambda at: (kept[at].section, at))]


def _cost(passages: Sequence[Passage]) -> int:
    return sum(tokens(f"{passage.heading}\n\n{passage.text}\n\n") for passage in passages)


def _steps(sections: list[_Section]) -> dict[int, bool]:
    """The sections that belong to a procedure, and for each whether it starts a step."""
    steps, level = {}, 0
    parents = [""] * 7  # the latest heading of each level
    for at, section in enumerate(sections):
        depth = min(section.level, 6)
        parents[depth:] = [section.heading] + [""] * (6 - depth)
        ordered = _PROCEDURE.search(" ".join(parents[:depth]))
        if _STEP.match(section.heading) or (ordered and _NUMBERED_HEADING.match(section.heading)):
            steps[at], level = True, min(level or depth, depth)
        elif level and depth > level:
            steps[at] = False
        else:
            level = 0
            listed = sum(bool(_NUMBERED_ITEM.match(line)) for b in section.blocks for line in b)
            if listed > 1 and (depth < 2 or _PROCEDURE.search(section.heading)):
                steps[at] = True
    return steps


def _procedure(
    sections: list[_Section], steps: dict[int, bool], aim: int, most: int
) -> list[Passage]:
    """The steps whole if they fit, or else their outline, as full as there is room for."""
    whole = [
        Passage(at, sections[at].heading, "\n\n".join(map("\n".join, sections[at].blocks)))
        for at in steps
    ]
    if _cost(whole) <= most:
        return whole
    for width, room in ((120, min(2 * aim, most)), (0, most)):
        lines = ["Only the outline of the steps fits here. Read them in full before you start."]
        for at in filter(steps.__getitem__, steps):
            lines += _outline(sections[at], width)
        outline = Passage(min(steps), "", "\n".join(lines))
        if _cost([outline]) <= room:
            return [outline]
    return [outline._replace(text="Its steps do not fit here. Read them before you start.")]


def _outline(section: _Section, width: int) -> list[str]:
    prose = [b for b in section.blocks if not any(_is_fence(line) for line in b)]
    title = section.heading.lstrip("# ")
    if _STEP.match(section.heading) or _NUMBERED_HEADING.match(section.heading):
        return [f"- {title}: {head(prose[0][0], width)}" if width and prose else f"- {title}"]
    items = [line for block in section.blocks for line in block if _NUMBERED_ITEM.match(line)]
    return [f"- {title or 'Steps'}", *(f"  {head(item, width or 50)}" for item in items)]


def _bears_on(passage: Passage, task: Terms) -> bool:
    """Whether it has a term of the task in its heading, or two in its text. One may be chance."""

    def terms_in(text: str) -> int:
        spaced = _spaced(text)
        return sum(all(start in spaced for start in _word_starts(term)) for term in task)

    return terms_in(passage.heading) >= 1 or terms_in(passage.text) >= 2


def _spaced(text: str) -> str:
    return f" {text}".lower().translate(_SPACED)


def _word_starts(term: str) -> list[str]:
    """How the words of a term start. A stem's last "i" may stand for "y", so it is left off."""
    return [f" {stem.removesuffix('i') if len(stem) > 3 else stem}" for stem in term.split()]


def _relevance(passages: list[Passage], task: Terms) -> list[float]:
    """Each passage's BM25 score for the task, in which a heading counts twice."""
    texts = [_spaced(f"{one.heading} {one.heading} {one.text}") for one in passages]
    relevance = [0.0] * len(texts)
    everything = "".join(texts)
    for term, weight in task.items():
        needles = _word_starts(term)
        if not all(needle in everything for needle in needles):
            continue
        counts = {at: min(map(text.count, needles)) for at, text in enumerate(texts)}
        holding = {at: count for at, count in counts.items() if count}
        for at, count in holding.items():
            half = 0.5 + len(texts[at]) / 600
            relevance[at] += weight * log(1 + len(texts) / len(holding)) * count / (count + half)
    return relevance


def _passages_of(section: _Section, limit: int) -> Iterator[str]:
    """A section whole if it is under `limit` tokens, or else in runs of its blocks."""
    run: list[str] = []
    size = 0
    for piece in (piece for block in section.blocks for piece in _pieces(block, limit)):
        cost = tokens(piece)
        if run and size + cost > limit:
            yield "".join(run).strip("\n")
            run, size = [], 0
        run.append(piece)
        size += cost
    if run:
        yield "".join(run).strip("\n")


def _is_fence(line: str) -> bool:
    return line.lstrip().startswith(_FENCES)


def _pieces(block: list[str], limit: int) -> Iterator[str]:
    """A block with its line ends. Long prose is split; code and numbered lists stay whole."""
    whole = "\n".join(block) + "\n\n"
    if tokens(whole) <= limit or any(_is_fence(one) or _NUMBERED_ITEM.match(one) for one in block):
        yield whole
        return
    for line in whole.splitlines(keepends=True):
        if tokens(line) <= limit:
            yield line
            continue
        for sentence in line.replace(". ", ". \0").replace("。", "。\0").split("\0"):
            step = len(sentence) if tokens(sentence) <= limit else limit
            yield from (sentence[at : at + step] for at in range(0, len(sentence), step or 1))


def _sections(body: str) -> list[_Section]:
    sections = [_Section("", [])]
    fence, inside = "", False
    for line in body.split("\n"):
        bare = line.strip()
        blocks = sections[-1].blocks
        if fence:
            blocks[-1].append(line)
            if bare.startswith(fence) and not bare.strip(fence[0]):
                fence = ""
        elif line.startswith("#") and line.lstrip("#").startswith(" "):
            sections.append(_Section(line, []))
            inside = False
        elif bare in ("", "---"):
            inside = False
        else:
            # Blank lines do not end a numbered list.
            goes_on = line[0] in " \t" or (_NUMBERED_ITEM.match(line) and line[:2] != "1.")
            if not inside and blocks and goes_on and _NUMBERED_ITEM.match(blocks[-1][0]):
                blocks[-1].append("")
            elif not inside:
                blocks.append([])
            blocks[-1].append(line)
            inside = True
            if bare.startswith(_FENCES) and "`" not in bare.lstrip("`"):
                fence = bare[: len(bare) - len(bare.lstrip(bare[0]))]
    if fence:
        sections[-1].blocks[-1].append(fence)
    return sections
