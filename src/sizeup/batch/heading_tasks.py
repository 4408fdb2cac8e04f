"""Reads a Markdown plan whose tasks are headings. Each is one request, with its steps."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sizeup import request as requests
from sizeup.batch.backlog import LeftOut, Task
from sizeup.errors import UsageError
from sizeup.request import reading
from sizeup.sanitize import visible
from sizeup.text import head, word_set

_LABEL = (
    r"(?:(?P<noun>(?i:task|story|ticket|todo|step|phase|stage|milestone|iteration))"
    r" #?(?P<count>[A-Z]{0,8}-?\d+(?:\.\d+)*[a-z]?|[A-Z]\b)"
    r"|(?P<id>[A-Z]{1,8}-?\d+(?:\.\d+)*[a-z]?)(?= ?[:.)—–-]| \[)"
    r"|(?P<number>\d+(?:\.\d+)*[a-z]?)(?=[.):] | [—–-] )|(?P<dotted>\d+(?:\.\d+)+)(?= ))"
    r"[\s:.)—–-]*"
)
_TASK_NOUNS = word_set("task story ticket todo")
_TASK_ID = r"(?:T|TASK|US|STORY)-?\d"
_BOX = r"(?m)^ *(?:[-*+]|\d+[.)]) +\[([ xX/])\] (.*)"
_ID_AT_START = r"[*_`\[]*[A-Z]{1,8}-?\d+\b"
_DONE = r"(?:done|completed?|closed|shipped|merged)"
_DONE_IN_HEADING = rf"^\[[xX]\]|^~~|[✅✓✔]|(?i:[(\[]{_DONE}[)\]]| [—–-] {_DONE}$)|\bDONE\b"
_FIELD = r"(?im)^[-*+ ]*(?:{})[*_]*:[*_ ]*(.*)"
_HOLDS_TASKS = r"(?i)\b(?:tasks|to-?dos?|steps|stories|work items|implementation(?: plan)?)\W*$"
_PLAN = r"(?i)\b(?:plan|tasks|to-?dos?|roadmap|backlog|implementation)\b"
_BACKGROUND = word_set(
    "overview summary context background goal goals notes references risks questions scope "
    "non-goals constraints architecture approach verification criteria appendix"
)
_SHARED_CHARACTERS = 20_000


class Heading(NamedTuple):
    line: int  # from 0
    body_line: int  # the first line after it
    level: int
    text: str


class _Section(NamedTuple):
    heading: Heading
    parent: Heading | None
    end: int  # the line after its last, counting its subsections
    body: str
    name: str  # its label, such as "Task 3", "T01" or "2", or ""
    noun: str  # the word in its label, in lower case
    title: str  # without the label and any mark of its state


class Plan(NamedTuple):
    tasks: list[Task]
    notes: list[str]


def read(lines: Sequence[str], headings: Sequence[Heading], prose: Sequence[str]) -> Plan | None:
    """None if its tasks are not headings. `prose` is `lines` with any code blanked."""
    every = list(_sections(prose, headings))
    sections = [one for one in every if _is_called_a_task(one)]
    if not sections:
        # A manual has steps and commands for headings too, with examples of code under them.
        has_boxes = any(re.match(_BOX, line) for line in prose)
        says_plan = any(re.search(_PLAN, one.text) for one in headings if one.level <= 2)
        has_code = any(line.lstrip().startswith("```") for line in lines)
        sections = _guessed_tasks(every) if has_boxes or says_plan or not has_code else []
    sections = _outermost(sections)
    if not sections:
        return None
    opening = visible("\n".join(lines[: sections[0].heading.line])).strip()
    shared = _shared_text(opening)
    # A tracker's ids, such as SHOP-12, say nothing of order.
    in_sequence = all(one.name and not _is_tracker_id(one.name) for one in sections)
    tasks: list[Task] = []
    previous: tuple[str, ...] = ()
    for section in sections:
        source = f"line {section.heading.line + 1}"
        if why := _why_left_out(section):
            tasks.append(Task(source, why, section.name, parts=(source,)))
            previous = (source,) if why is LeftOut.DEFERRED else previous
            continue
        body = visible("\n".join(lines[section.heading.body_line : section.end]))
        body = re.sub(r"\n-{3,}\s*$", "", body).strip()
        title = f"{section.name}: {section.title}" if section.noun else _unmarked(section.heading)
        try:
            request = requests.parse("\n\n".join(filter(None, (title.strip(": "), body, shared))))
        except UsageError as error:
            raise UsageError(f"{source}: {error.cause}", error.remedy) from error
        stated = _stated_blockers(section, sections)
        after = stated if stated is not None else previous if in_sequence else ()
        tasks.append(Task(source, request, section.name, after, parts=(source,)))
        previous = (source,)
    inside = {line for one in sections for line in range(one.heading.line, one.end)}
    tasks += (
        Task(f"line {number + 1}", LeftOut.OUTSIDE_TASKS)
        for number, line in enumerate(prose)
        if number not in inside and (box := re.match(_BOX, line)) and box[1] in " /"
    )
    notes = []
    if in_sequence and len(sections) > 1:
        notes.append(
            "Read as a plan: each task is built on the one before, unless it has a "
            '"Depends on:" line.'
        )
    if len(opening) > _SHARED_CHARACTERS:
        notes.append(
            f"Each task gets only the first {_SHARED_CHARACTERS:,} characters of what the plan "
            "says before its first task. Put the rest in a file that the tasks name."
        )
    return Plan(tasks, notes)


def _sections(prose: Sequence[str], headings: Sequence[Heading]) -> Iterator[_Section]:
    ends, parents = dict[Heading, int](), dict[Heading, Heading | None]()
    around: list[Heading] = []
    for heading in headings:
        while around and around[-1].level >= heading.level:
            ends[around.pop()] = heading.line
        parents[heading] = around[-1] if around else None
        around.append(heading)
    for heading in headings:
        end, text = ends.get(heading, len(prose)), _unmarked(heading)
        name = noun = ""
        if label := re.match(_LABEL, text):
            noun = (label["noun"] or "").lower()
            name = label["id"] or label["number"] or label["dotted"]
            name, text = name or f"{label['noun']} {label['count']}", text[label.end() :]
        body = "\n".join(prose[heading.body_line : end])
        yield _Section(heading, parents[heading], end, body, name, noun, text)


def _unmarked(heading: Heading) -> str:
    """A heading's words, without emphasis, a checkbox or a leading emoji."""
    text = " ".join(visible(heading.text).replace("**", "").split())
    return re.sub(r"^(?:\[[ xX/]\]|[^\w`\"'\[])*", "", text)


def _guessed_tasks(sections: list[_Section]) -> list[_Section]:
    siblings = defaultdict(list)
    for one in sections:
        siblings[one.parent].append(one)
    return sorted(one for group in siblings.values() for one in _tasks_among(group))


def _outermost(sections: list[_Section]) -> list[_Section]:
    outermost: list[_Section] = []
    for one in sections:
        if not outermost or one.heading.line >= outermost[-1].end:
            outermost.append(one)
    return outermost


def _is_called_a_task(section: _Section) -> bool:
    has_box = re.match(r"\[[ xX/]\] ", section.heading.text)
    return section.noun in _TASK_NOUNS or bool(has_box or re.match(_TASK_ID, section.name))


def _tasks_among(siblings: list[_Section]) -> list[_Section]:
    """The headings under one parent, if they are tasks and not groups of tasks or a document's."""
    labelled = [one for one in siblings if one.name]
    group = labelled or [one for one in siblings if not _is_background(one.title)]
    boxes = [text for one in group for _, text in re.findall(_BOX, one.body)]
    if len(group) < 2 or any(re.match(_ID_AT_START, text) for text in boxes):
        return []  # Checkboxes with ids are tasks themselves, as in spec-kit's phases.
    commands = sum(_is_command(one.title) for one in group)
    if 2 * commands >= len(group) or all(one.noun == "step" for one in group):
        return group
    if all(_is_tracker_id(one.name) for one in group) and (commands or boxes):
        return group
    # "Phase 2" or "Backend" above checkboxes is a group of tasks. Without any, it is one itself.
    parent = group[0].parent
    under_tasks = bool(parent and re.search(_HOLDS_TASKS, parent.text))
    if labelled:
        return group if not boxes and (under_tasks or all(one.noun for one in group)) else []
    has_lists = any(re.search(r"(?m)^ *[-*+] ", one.body) for one in group)
    return group if under_tasks and not has_lists else []


def _is_tracker_id(name: str) -> bool:
    return bool(re.match(r"[A-Z]{2,}-\d", name)) and not re.match(_TASK_ID, name)


def _is_background(title: str) -> bool:
    return not _BACKGROUND.isdisjoint(title.lower().split()[-1:]) and not _is_command(title)


def _is_command(title: str) -> bool:
    """Whether it reads as "Add the model". "Setup" and "Design notes" name a part of a document."""
    read = reading.read(title)
    is_verb_too = read.words[:1] in (("design",), ("build",), ("setup",), ("support",))
    return read.asks_for_change and len(read.words) > (2 if is_verb_too else 1)


def _why_left_out(section: _Section) -> LeftOut | None:
    marks = [mark for mark, _ in re.findall(_BOX, section.body)]
    status = "".join(re.findall(_FIELD.format("status"), section.body)[:1]).lower()
    if (
        re.search(_DONE_IN_HEADING, section.heading.text)
        or re.match(rf"\W*{_DONE}\b", status)
        or (marks and all(mark in "xX" for mark in marks))
    ):
        return LeftOut.CLOSED
    return LeftOut.DEFERRED if re.match(r"\W*(?:deferred|on hold|draft)\b", status) else None


def _stated_blockers(section: _Section, sections: list[_Section]) -> tuple[str, ...] | None:
    """The tasks on its "Depends on:" line, or None if it has no line that we understand."""
    fields = _FIELD.format("depends on|depends|dependencies|blocked by")
    if not (line := re.search(fields, section.body)):
        return None
    if re.match(r"(?i)\W*(?:none|nothing|n/a|$)", line[1]) and line[1].strip():
        return ()
    # "Tasks 1-3" and "T01, T02" alike name tasks by the last word of their labels.
    labels = [one.name.rpartition(" ")[2] for one in sections]
    wanted: list[int] = []
    label = r"([A-Z]{0,8}-?\d+(?:\.\d+)*[a-z]?)"
    for first, last in re.findall(rf"\b{label}(?: ?[–-] ?{label})?", line[1]):
        if first not in labels or (last and last not in labels):
            return None
        wanted += range(labels.index(first), labels.index(last or first) + 1)
    return tuple(f"line {sections[at].heading.line + 1}" for at in wanted) or None


def _shared_text(text: str) -> str:
    """What the plan says before its first task. It is quoted, so that routing passes over it."""
    if not text:
        return ""
    quoted = "\n".join(f"> {line}".rstrip() for line in head(text, _SHARED_CHARACTERS).split("\n"))
    return f"This is one task of a plan, and only it is wanted here. The plan begins:\n\n{quoted}"
