"""Reads a Markdown task list: its task headings, open checkboxes, list or tables, in that order."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from sizeup import request as requests
from sizeup.batch import heading_tasks, task_rows
from sizeup.batch.backlog import LeftOut, Task
from sizeup.errors import UsageError
from sizeup.request import reading
from sizeup.request.vocabulary import DEFECTS
from sizeup.sanitize import visible
from sizeup.text import one_line, printable, word_set

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode as Node

MAX_CHARACTERS = 8_000_000

_MARKER = r"(?:[-*+]|\d{1,9}[.)])"
_BOX = r"\[ ?([ xX]?|[^\w\s\]]\ufe0f?) ?\](?![(\[:])\*?(?:\s+|$)"
_TICKS = "xX✓✔✅"
_OPEN = ("", " ", "/")  # "/" is begun
_ID = r"[A-Z]{1,8}-?\d+(?:\.\d+)*[a-z]?"
_BLOCKERS = (
    r"(?i:\b(?:depends on|depends|dependencies|blocked by|requires|after))[\s:*_`]+"
    rf"((?:{_ID}\b(?:[\s,&+*_`–-]|and\b)*)+)"
)
_LIST_OF_WORK = (
    r"(?i)\b(?:to-? ?dos?|tasks|backlog|bugs|issues|roadmap|wish ?list|ideas|next|work)\b"
)
_SAMPLE = 50  # items that are read to tell a task list from another document
_LONGEST_RANGE = 1000
_ENGLISH = word_set("the and is are with this that you was")
_WISHES_AND_FAULTS = DEFECTS - {"not"} | word_set("should must need needs want too")
_MARK_THEM = "Mark each task with `- [ ]`. If the file is one task, use `sizeup run --file`."


class _Box(NamedTuple):
    task: Task
    section: int  # the line of the heading above it
    text: str


def looks_like_markdown(text: str) -> bool:
    """Whether a file of unknown kind has a checkbox, a task's heading or a wrapped list item."""
    boxed = rf"^[ \t]*(?:{_MARKER}|•)[ \t]*\[[ xX]?\](?!\()|^[ \t]*\[[ xX]\] "
    wrapped = rf"^([ \t]*){_MARKER} .*\n\1[ \t]+(?!{_MARKER} )\S"
    task_heading = r"^#{2,4} Task \d"
    return bool(re.search(rf"(?m){boxed}|{wrapped}|{task_heading}", text))


def require_work(items: Sequence[str], text: str, *, names_count: bool) -> None:
    """Refuses unmarked items of which hardly any asks for something, as in a README.

    `text` is the whole file, which must be in English to be judged.
    With `names_count`, a bare name such as "Dark mode" asks for that thing.
    """
    sample = [reading.read(item[:1000]) for item in items[:_SAMPLE]]
    said = text[:10_000].lower().split()
    is_english = sum(word in _ENGLISH for word in said) > len(said) / 30
    asking = sum(_asks_for_work(one, names_count) for one in sample)
    if is_english and asking < len(sample) / (3 if names_count else 2):
        raise _not_tasks()


def _not_tasks() -> UsageError:
    return UsageError("It reads as a document, and not as a list of tasks.", _MARK_THEM)


def _asks_for_work(item: reading.Reading, names_count: bool) -> bool:
    asks = any(names_count or not ask.implied for ask in item.asks)
    return asks or item.is_question or not _WISHES_AND_FAULTS.isdisjoint(item.words)


def front_matter(text: str) -> tuple[str, str]:
    """The front matter, and the text with empty lines in its place."""
    found = re.match(r"(?s)\s*(?:---|\+\+\+) *\n([\w#].*?)\n(?:---|\+\+\+|\.\.\.) *(?:\n|$)", text)
    if not (found and re.search(r"(?m)^[\w-]+ ?[:=]", found[1])):
        return "", text
    return found[1], "\n" * found[0].count("\n") + text[found.end() :]


class Document:
    def __init__(self, text: str, *, named: bool) -> None:
        """`named`: the file's name says that it is Markdown, so its author knows the rules."""
        from markdown_it import MarkdownIt, tree  # slow to load, and a plain list needs no parser

        if len(text) > MAX_CHARACTERS:
            cause = f"It is over Markdown's limit of {MAX_CHARACTERS:,} characters."
            raise UsageError(cause, "Split it.")
        text = textwrap.dedent(front_matter(printable(text))[1]).replace("\ufeff", "").expandtabs(4)
        # As people type lists: with a bullet sign, no space or a hard one, or a box alone.
        text = re.sub(r"(?m)^( *)(?:[•◦]\xa0? ?|[-*]\xa0|[-*]?(?=\[[ xX]\]\s))", r"\1- ", text)
        text = text.replace("\xa0", " ")
        self._lines = text.split("\n")
        self._named = named
        parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table").disable("inline")
        self._blocks = tree.SyntaxTreeNode(parser.parse(text)).children
        self.notes: list[str] = []

    def tasks(self, choices: task_rows.Choices, feature: str = "") -> list[Task] | None:
        """None if it has no list or table. `feature` is the folder of a spec that it belongs to."""
        column = choices.column
        if not column and (plan := self._plan()):
            self.notes += plan.notes
            return plan.tasks
        lists = [block for block in self._blocks if block.type.endswith("_list")]
        tables = [block for block in self._blocks if block.type == "table"]
        wanted = {task_rows.plain(column)} if column else task_rows.NAMING
        usable = [one for one in tables if wanted & {*map(task_rows.plain, _cells(one)[0][1])}]
        if not column and (boxes := list(self._checkboxes())):
            return self._linked(boxes, feature) + self._others(lists, usable)
        if tables and not usable and (column or not lists):
            names = column or "Request, Task, Title, Summary or Description"
            cause = f"{_source(tables[0])}: The table has no column named {names}."
            raise UsageError(cause, "Name the request's column with --column.")
        if usable and lists and not column:
            raise UsageError(
                f"Its tasks may be the list at {_source(lists[0])} or the table at "
                f"{_source(usable[0])}.",
                "Mark each task with `- [ ]`, or choose the table with --column NAME.",
            )
        if usable:
            rest = [Task(_source(one), LeftOut.TABLE) for one in tables if one not in usable]
            return [task for table in usable for task in _rows(table, choices)] + rest
        return self._listed(lists) if lists else None

    def plain_lines(self) -> str:
        """The text of a file that has no list, with all but its paragraphs blanked."""
        lines = [""] * len(self._lines)
        for block in self._blocks:
            # To someone who lists one task a line, lines above a rule are no heading.
            if block.type == "paragraph" or (block.type == "heading" and _is_long(block)):
                first, last = _span(block)
                shown = visible("\n".join(self._lines[first:last])).split("\n")
                lines[first : first + len(shown)] = shown
                for number in range(first + 1, last):
                    if lines[first][:1].isupper() and lines[number][:1].islower():
                        cause = (
                            f"line {number + 1}: It may be a task, or go on from the line above."
                        )
                        raise UsageError(cause, _MARK_THEM)
        if self._named:
            sections = sum(block.type == "heading" for block in self._blocks)
            self._require_work(list(filter(str.strip, lines)), prose=sections > 0)
        return "\n".join(lines)

    def _require_work(self, items: Sequence[str], *, prose: bool) -> None:
        """Refuses a file without checkboxes unless its title or its items show it to be tasks."""
        titles = " ".join(b.children[0].content for b in self._blocks[:1] if b.type == "heading")
        if not re.search(_LIST_OF_WORK, titles):
            if any(block.type in ("fence", "code_block") for block in self._blocks):
                raise _not_tasks()
            require_work(items, "\n".join(self._lines), names_count=not prose)

    def _plan(self) -> heading_tasks.Plan | None:
        headings = [
            heading_tasks.Heading(*_span(block), int(block.tag[1]), block.children[0].content)
            for block in self._blocks
            if block.type == "heading" and not _is_long(block)
        ]
        prose = list(self._lines)
        for node in (node for block in self._blocks for node in block.walk()):
            if node.type in ("fence", "code_block", "html_block"):
                first, last = _span(node)
                prose[first:last] = [""] * (last - first)
        return heading_tasks.read(self._lines, headings, prose) if headings else None

    def _checkboxes(self) -> Iterator[_Box]:
        section = 0
        for block in self._blocks:
            if block.type == "heading":
                section = _span(block)[0]
            elif block.type != "blockquote":
                yield from self._boxes_in(block, section, "")

    def _boxes_in(self, node: Node, section: int, above: str) -> Iterator[_Box]:
        """An open box holds all that is under it. Under any other item, we look further."""
        if node.type == "list_item":
            text = self._text(node)
            if box := re.match(_BOX, text):
                text = text[box.end() :]
                task = Task(_source(node), LeftOut.CLOSED, _id(text))
                if box[1] in _OPEN and not re.match(r"~~.*~~\s*(\n|$)", text):
                    if text:
                        task = _open(task, text, f"\n\nPart of: {above}" if above else "")
                        yield _Box(task, section, text)
                    return
                if box[1] not in _OPEN and box[1][0] not in _TICKS:
                    task = replace(task, request=LeftOut.DEFERRED)
                    yield _Box(task, section, text)
                    return
                yield _Box(task, section, text)
            above = one_line(text, 200)
        for child in node.children:
            if child.type == "list_item" or child.type.endswith("_list"):
                yield from self._boxes_in(child, section, above)

    def _text(self, item: Node) -> str:
        """A list item as it was written, without its bullet, indentation and comments."""
        first, last = _span(item)
        marker = re.match(rf"\s*{_MARKER} {{0,4}}", self._lines[first])
        width = marker.end() if marker else 0
        lines = [self._lines[first][width:]]
        for number, line in enumerate(self._lines[first + 1 : last], first + 2):
            if line[:1].strip() and not self._named:
                cause = f"line {number}: It may be a task, or go on from the line above."
                raise UsageError(cause, "Give it a bullet of its own, or indent it.")
            lines.append(line[:width].lstrip() + line[width:])
        head, *rest = visible("\n".join(lines)).strip().split("\n")
        wrapped = item.children and item.children[0].type == "paragraph"
        # The lines of its first paragraph are one sentence, and the request's title.
        while wrapped and rest and rest[0].strip() and not _opens_a_block(rest[0]):
            head = f"{head.rstrip()} {rest.pop(0).strip()}"
        return "\n".join([head, *rest])

    def _linked(self, boxes: list[_Box], feature: str) -> list[Task]:
        """The tasks with the blockers that they name, and those that spec-kit's order implies."""
        families = {_family(box.task.id) for box in boxes if box.task.id}
        numbered = sum(bool(re.fullmatch(r"T\d{3,}\w?", box.task.id)) for box in boxes)
        headings = (self._lines[box.section] for box in boxes)
        spec_kit = numbered * 2 > len(boxes) and (
            any("[P]" in box.text for box in boxes) or any("phase" in h.lower() for h in headings)
        )
        if spec_kit:
            self.notes.append(
                "Read as spec-kit's tasks: each is built on those above it, and neighbours marked "
                "[P] run side by side."
            )
        tasks, earlier, wave, last = [], tuple[str, ...](), list[str](), None
        for task, section, text in boxes:
            if isinstance(request := task.request, requests.Request):
                after = [one for one in _blockers(text) if _family(one) in families]
                if spec_kit:
                    place = section if "[P]" in text.partition("\n")[0] else None
                    if place is None or place != last:
                        earlier, wave = tuple(wave), []
                    last, after = place, [*earlier, *after]
                    wave.append(task.source)  # since ids may be missing or used twice
                    task = replace(task, parts=(*task.parts, task.source))
                    if feature:
                        hint = f"This is one step of the feature in {feature}/. Do only this step."
                        more = request._replace(text=f"{request.text}\n\n{hint}")
                        task = replace(task, request=more)
                task = replace(task, after=tuple(after))
            tasks.append(task)
        return tasks

    def _others(self, lists: Sequence[Node], tables: Sequence[Node]) -> list[Task]:
        """What might have been taken for a task, in a file that has checkboxes."""
        items = (item for one in lists for item in one.children)
        bare = [item for item in items if not any(self._boxes_in(item, 0, ""))]
        bare += [block for block in self._blocks if block.type == "paragraph" and not self._named]
        unboxed = [Task(_source(one), LeftOut.NO_CHECKBOX) for one in bare]
        return unboxed + [Task(_source(one), LeftOut.TABLE) for one in tables]

    def _listed(self, lists: Sequence[Node]) -> list[Task]:
        prose = [block for block in self._blocks if block.type == "paragraph"]
        prose = [one for one in prose if not one.children[0].content.rstrip("*_ ").endswith(":")]
        if len(prose) > (2 if self._named else 0):
            where = _source(prose[0])
            raise UsageError(
                f"It mixes lists with prose ({where}), and has no checkbox.", _MARK_THEM
            )
        texts = ((item, self._text(item)) for one in lists for item in one.children)
        boxes = [
            _Box(_open(Task(_source(item), LeftOut.CLOSED, _id(text)), text), 0, text)
            for item, text in texts
            if text
        ]
        self._require_work([box.text for box in boxes], prose=bool(prose))
        return self._linked(boxes, "") + [Task(_source(one), LeftOut.PROSE) for one in prose]


def _open(task: Task, text: str, context: str = "") -> Task:
    try:
        request = requests.parse(text + context)
    except UsageError as error:
        raise UsageError(f"{task.source}: {error.cause}", error.remedy) from error
    parts = re.findall(rf"(?m)^ *{_MARKER} +(?:\[.\] +)?[*_`\[]*({_ID})\b", text)
    return replace(task, request=request, parts=tuple(parts))


def _opens_a_block(line: str) -> bool:
    return bool(re.match(rf"\s*(?:{_MARKER}\s|```|~~~|[>#|])", line))


def _id(text: str) -> str:
    found = re.match(rf"[*_`~\[]*({_ID})(?![\w-])", text)
    return found[1] if found else ""


def _family(name: str) -> str:
    return re.sub(r"\d.*", "", name)


def _blockers(text: str) -> Iterator[str]:
    """The ids after "depends on" and the like. "T003-T005" names three."""
    for listed in re.findall(_BLOCKERS, text):
        for first, last in re.findall(rf"({_ID})(?: ?[–-] ?({_ID}))?", listed):
            family = _family(first)
            low, high = first.removeprefix(family), last.removeprefix(family)
            if (low + high).isdecimal() and high and len(low + high) < 20:
                numbers = range(int(low), int(high) + 1)[:_LONGEST_RANGE]
                yield from (f"{family}{number:0{len(low)}}" for number in numbers)
            else:
                yield from filter(None, (first, last))


def _rows(table: Node, choices: task_rows.Choices) -> Iterator[Task]:
    (_, names), *rows = _cells(table)
    for row, cells in rows:
        if not "".join(cells):
            continue
        if task_rows.is_total(cells):
            yield Task(_source(row), LeftOut.TOTAL)
            continue
        try:
            yield task_rows.task_of(_source(row), zip(names, cells, strict=True), choices)
        except UsageError as error:
            raise UsageError(f"{_source(row)}: {error.cause}", "Correct it.") from error


def _cells(table: Node) -> list[tuple[Node, list[str]]]:
    def text(cell: Node) -> str:
        shown = re.sub(r"(?i)<br ?/?>", "\n", visible(cell.children[0].content)).strip()
        return re.sub(r"^(\*\*|`)([^*`]*)\1$", r"\2", shown)

    rows = (row for part in table.children for row in part.children)
    return [(row, [text(cell) for cell in row.children]) for row in rows]


def _is_long(heading: Node) -> bool:
    return "\n" in heading.children[0].content


def _span(node: Node) -> tuple[int, int]:
    assert node.map
    return node.map


def _source(node: Node) -> str:
    return f"line {_span(node)[0] + 1}"
