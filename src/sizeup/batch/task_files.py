"""Reads a task list: lines of text, Markdown, a table, JSON, or a Backlog.md folder.

Every bad row is named before any work.
"""

import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sizeup import request as requests
from sizeup.batch import markdown_tasks, task_rows
from sizeup.batch.backlog import Backlog, LeftOut, Task, collect
from sizeup.batch.task_rows import Choices, Row, plain
from sizeup.errors import UsageError
from sizeup.records import at
from sizeup.sanitize import visible
from sizeup.text import one_line, some

MAX_CHARACTERS = 64_000_000
_MAX_FAULTS = 20
_LIST_MARK = r"(?:[-*+•]|\d{1,5}[.)])\s+"
_NO_REQUEST = r"#+(?:\s.*)?|[-=_*\s]*"  # a comment, a heading or a rule; "#12 ..." is a request
_MARKDOWN = (".md", ".markdown", ".mdx")
_UNSUPPORTED = (".yaml", ".yml", ".toml", ".xml", ".html", ".org")
_PROGRAMS = (".py", ".js", ".ts", ".tsx", ".go", ".rs", ".java", ".rb", ".php", ".c", ".sh")
_DOCUMENTS = r"(?i)(?:readme|changelog|licen[sc]e|contributing|agents|claude)(?:\.\w+)?"
_LISTS = ("user stories", "stories", "tasks", "issues", "items", "todos", "features", "requests")
# Fields of a JSON task that follow its description, each under its name.
_SECTIONS = ("acceptance criteria", "design", "test strategy", "steps", "subtasks")
_NO_LISTS = (*_SECTIONS, *task_rows.BLOCKERS, "dependents", "labels", "comments", "assignees")
_NOT_FROM_GH = (task_rows.NAMING - {"title", "body"}) | {"route"}
_GH_ID = r"I_[\w-]{8,}|MDU6[\w=]+"

# A request as it was typed, a row of fields, why it is left out, what is wrong, or a whole task.
Entry = str | Row | LeftOut | UsageError | Task
Entries = Iterator[tuple[str, Entry]]  # each with its source


def read(
    path: str, column: str | None = None, tag: str | None = None, *, trusted: bool = False
) -> Backlog:
    """`path` may be "-". The other arguments are those of `Choices`."""
    choices = Choices(column, tag, trusted)
    name = requests.source_name(path)
    faults: list[str] = []
    notes: list[str] = []
    tasks: list[Task] = []
    text = None if os.path.isdir(path) and path != "-" else _text(path)
    try:
        entries = _folder(Path(path)) if text is None else _entries(text, path, choices, notes)
        for source, entry in entries:
            try:
                tasks.append(_task(source, entry, choices))
            except UsageError as error:
                faults.append(f"{source}: {error.cause}")
                if len(faults) > _MAX_FAULTS:
                    break
    except UsageError as error:
        raise UsageError(f"{name} cannot be used. {error.cause}", error.remedy) from error
    if faults:
        listed = "\n  ".join(faults[:_MAX_FAULTS] + ["and more"] * (len(faults) > _MAX_FAULTS))
        raise UsageError(f"{name} cannot be used.\n  {listed}", "Correct it. Nothing was started.")
    if not tasks:
        raise UsageError(f"{name} has no requests.", "Write one request a line.")
    strangers = [
        task.source
        for task in tasks
        if isinstance(task.request, requests.Request) and not task.request.trusted
    ]
    if strangers and not trusted:
        notes.append(
            f"These run as strangers' requests: {some(strangers, 10)}. Anyone may have written an "
            "exported issue. To vouch for those in this file, add --trusted."
        )
    return collect(tasks, notes)


def _text(path: str) -> str:
    text = requests.read_text(path, MAX_CHARACTERS)
    if len(text) > MAX_CHARACTERS:
        cause = f"{requests.source_name(path)} is over the limit of {MAX_CHARACTERS:,} characters."
        raise UsageError(cause, "Split it.")
    # A list that was copied from a chat keeps its fence. The lines keep their numbers.
    fenced = re.fullmatch(r"(?s)(\s*)```\w*(\n.*)```", text := text.rstrip("\x1a").rstrip(" \n"))
    return fenced[1] + fenced[2] if fenced and "\n```" not in fenced[2] else text


def _entries(text: str, path: str, choices: Choices, notes: list[str]) -> Entries:
    column, tag = choices.column, choices.tag
    suffix = os.path.splitext(path)[1].lower()
    if suffix in (".jsonl", ".ndjson", ".json") or re.match(r'\s*(?:\[\s*)?\{\s*"', text):
        return _json(text, path, tag, notes)
    if tag:
        raise UsageError("It is not task-master's JSON.", "Leave out --tag.")
    if suffix in _UNSUPPORTED or suffix in _PROGRAMS:
        remedy = "Use Markdown, CSV, JSON, or a .txt file with one request a line."
        raise UsageError(f"sizeup does not read {suffix} task lists.", remedy)
    if not text.strip():
        return iter(())
    if suffix in _MARKDOWN and (row := _backlog_md_row(text, bare=True)):
        return iter([("line 1", row)])
    if re.search(r"(?m)^\s*<task[ >]", text) and "</task>" in text:
        cause = "Its tasks are <task> elements, which sizeup does not read."
        raise UsageError(cause, "Run the whole plan with `sizeup run --file`.")
    named = suffix in _MARKDOWN
    if re.fullmatch(_DOCUMENTS, os.path.basename(path)) and not re.search(r"[-*] \[ \]", text):
        raise UsageError("It is a document, and has no open checkbox.", "Name a list of tasks.")
    if named or not (suffix in (".csv", ".tsv") or _is_table(text, column)):
        piped_table = re.search(r"(?m)^ *\|? *:?-+:? *\|[-:| ]*$", text)
        if named or piped_table or markdown_tasks.looks_like_markdown(text):
            document = markdown_tasks.Document(text, named=named)
            tasks = document.tasks(choices, _feature_folder(path))
            notes += document.notes
            if tasks is not None:
                return ((task.source, task) for task in tasks)
            text = document.plain_lines()
    if suffix in (".csv", ".tsv") or _is_table(text, column):
        return ((f"line {line}", row) for line, row in task_rows.table_rows(text, column))
    if path != "-" and not named:
        first = [entry for _, entry in _lines(text[:100_000]) if isinstance(entry, str)]
        markdown_tasks.require_work(first, text, names_count=True)
    return _lines(text)


def _is_table(text: str, column: str | None) -> bool:
    top = (entry for _, entry in _lines(text[:100_000]) if isinstance(entry, str))
    return bool(column) or task_rows.opens_a_table(next(top, ""), next(top, ""))


def _feature_folder(path: str) -> str:
    """Where spec-kit keeps the spec and the plan that a tasks.md belongs to."""
    folder = Path(path).absolute().parent
    return f"{folder.parent.name}/{folder.name}" if (folder / "spec.md").exists() else ""


def _task(source: str, entry: Entry, choices: Choices) -> Task:
    if isinstance(entry, UsageError):
        raise entry
    if isinstance(entry, Task):
        return entry
    if isinstance(entry, str):
        return Task(source, requests.parse(entry))
    if isinstance(entry, LeftOut):
        return Task(source, entry)
    return task_rows.task_of(source, entry, choices)


def _lines(text: str) -> Entries:
    for number, line in enumerate(text.split("\n"), 1):
        line = line.lstrip("\ufeff").strip()
        if not (re.fullmatch(_NO_REQUEST, line) or plain(line) in task_rows.NAMING):
            mark = re.match(_LIST_MARK, line)
            yield f"line {number}", line[mark.end() if mark else 0 :]


def _json(text: str, path: str, tag: str | None, notes: list[str]) -> Entries:
    values = list(_json_values(text))
    listed = None
    if len(values) == 1 and isinstance(whole := values[0][1], dict):
        listed = _inner_list(_tagged(whole, path, tag, notes), notes)
    elif tag:
        raise UsageError("It has no tags.", "Leave out --tag.")
    for source, value in values if listed is None else listed:
        # People know beads' rows by their ids, which is how the rows name each other.
        if listed is None and at(value, "issue_type") and at(value, "id"):
            source = f"task {one_line(str(at(value, 'id')))}"
        if listed is None and isinstance(value, dict) and _could_be_from_gh(value):
            value = {**value, "author": "unknown"}  # which marks it as an exported issue
        yield source, value if isinstance(value, UsageError) else _json_entry(value)


def _could_be_from_gh(row: dict[str, Any]) -> bool:
    """`gh issue list --json` gives only the fields that were asked for, which may be one title."""
    has_own_id = "id" in row and not re.fullmatch(_GH_ID, str(row["id"]))
    return _NOT_FROM_GH.isdisjoint(map(plain, row)) and not has_own_id


def _json_values(text: str) -> Iterator[tuple[str, object]]:
    """A series of values, each on a line or spread over several. One array may hold them all."""
    if (whole := re.fullmatch(r"(?s)(\s*)\[(.*)\]\s*", text)) and "]\n[" not in text:
        text = whole[1] + whole[2]
    decoder = json.JSONDecoder()
    between, next_row = re.compile(r"(?:[\s,\ufeff]+|(?:#|//).*)*"), re.compile(r"\n\{|\Z")
    line, counted, position, faults = 1, 0, 0, 0
    while (gap := between.match(text, position)) and (start := gap.end()) < len(text):
        line += text.count("\n", counted, start)
        counted = start
        try:
            value, position = decoder.raw_decode(text, start)
            yield f"line {line}", value
        except (ValueError, RecursionError) as error:
            position = next(next_row.finditer(text, start)).start()
            where, why = line, "too deep or too long"
            if isinstance(error, json.JSONDecodeError):
                where = error.lineno if error.pos < position else line
                why = error.msg.removesuffix(" at")
            yield f"line {where}", UsageError(f"It is not valid JSON ({why}).")
            if (faults := faults + 1) > _MAX_FAULTS:
                return


def _tagged(whole: dict[str, Any], path: str, tag: str | None, notes: list[str]) -> dict[str, Any]:
    """One of task-master's lists: `tag`, the only one, or the one that task-master is on."""
    tags = [name for name in whole if isinstance(at(whole, name, "tasks"), list)]
    if tag and tag not in tags:
        cause = f"It has no tag {one_line(tag)}."
        raise UsageError(cause, f"Choose from: {some(tags, 20)}." if tags else "Leave out --tag.")
    if not tags or isinstance(whole.get("tasks"), list):
        return whole
    if not tag and len(tags) > 1:
        with suppress(OSError, ValueError):
            state = Path(path).absolute().parent.parent / "state.json"
            tag = str(at(json.loads(state.read_bytes()), "currentTag"))
        if tag not in tags:
            cause = f"It holds {len(tags)} task lists: {some(tags, 20)}."
            raise UsageError(cause, "Choose one with --tag NAME.")
        notes.append(f"Reading {tag}, task-master's current tag. --tag chooses another.")
    return dict(whole[tag or tags[0]])


def _inner_list(whole: dict[str, Any], notes: list[str]) -> list[tuple[str, object]] | None:
    """The tasks that an object holds, or None if it is one task itself."""
    lists = {
        name: value
        for name, value in whole.items()
        if isinstance(value, list) and plain(name) not in _NO_LISTS
    }
    names = [name for name in lists if plain(name) in _LISTS] or [
        name for name, value in lists.items() if any(map(_names_a_request, value))
    ]
    if len(names) > 1:
        raise UsageError(f"Its tasks may be those of {' or '.join(names[:5])}.", "Keep one list.")
    if not names:
        return None
    tasks = lists[names[0]]
    stories = all(isinstance(one, dict) and "passes" in one and "id" in one for one in tasks)
    if tasks and stories and not any(plain(k) in task_rows.BLOCKERS for t in tasks for k in t):
        tasks = _in_sequence(tasks)
        notes.append("Read as Ralph's stories: each is built on those before it, by priority.")
    ids = (at(task, "id") for task in tasks)
    return [
        (f"task {one_line(str(number if name is None else name))}", task)
        for number, (name, task) in enumerate(zip(ids, tasks, strict=True), 1)
    ]


def _names_a_request(value: object) -> bool:
    names = task_rows.TITLES + task_rows.BODIES
    return isinstance(value, dict) and any(plain(name) in names for name in value)


def _in_sequence(stories: list[dict[str, Any]]) -> list[dict[str, Any]]:
    def rank(story: dict[str, Any]) -> float:
        number = re.search(r"-?\d+(?:\.\d+)?", str(story.get("priority")))
        return float(number[0]) if number else math.inf

    chained, last = [], None
    for story in sorted(stories, key=rank):
        chained.append({**story, "dependsOn": last})
        last = last if str(story["passes"]).lower() in task_rows.YES else story["id"]
    return chained


def _json_entry(value: object) -> Entry:
    if isinstance(value, str):
        return value
    if not isinstance(value, dict):
        return UsageError('It is not an object such as {"request": "Fix the typo in a.py"}.')
    row: Row = []
    later: Row = []
    for name, field in value.items():
        known, values = plain(name), field if isinstance(field, list) else [field]
        if known in task_rows.BLOCKERS:
            row += filter(None, map(_link, values))
        elif known in _SECTIONS and (isinstance(field, list) or known not in task_rows.BODIES):
            if text := _bullets(field) if isinstance(field, list) else str(field or "").strip():
                later.append(("notes", f"{known.capitalize()}:\n{text}"))
            if known == "subtasks" and "id" in value:
                later += [("id", f"{value['id']}.{at(one, 'id')}") for one in values]
        elif known in task_rows.TITLES + task_rows.BODIES and not isinstance(field, str | None):
            return UsageError(f"Its {name} is not a string.")
        else:
            for one in values:
                # a label, a state or a parent
                named = one.get("name", one.get("id")) if isinstance(one, dict) else one
                row.append((name, "" if named is None else str(named)))
    return row + later


def _link(link: object) -> tuple[str, str] | None:
    """A dependency as a field. Of the many kinds of link that beads has, few hold a task back."""
    if not isinstance(link, dict):
        return None if link is None else ("depends on", str(link))
    kind = link.get("type") or link.get("dependency_type") or "blocks"
    other = str(link.get("depends_on_id", link.get("id")))
    if kind == "parent-child":
        return "parent", other
    if kind == "conditional-blocks":  # it is wanted only if the other fails
        return "status", "deferred"
    return ("depends on", other) if kind in ("blocks", "waits-for") else None


def _bullets(parts: list[object]) -> str:
    """Criteria or subtasks as a list. Of a finished subtask, only the title is kept."""
    lines = []
    for part in parts:
        text = "" if part is None else str(part)
        if isinstance(part, dict):
            flat = {k: v for k, v in part.items() if plain(k) != "subtasks"}
            made = _task("", _json_entry(flat), Choices()).request
            text = made.text if isinstance(made, requests.Request) else ""
            if made is LeftOut.CLOSED and part.get("status") in ("done", "completed"):
                text = f"(done already) {part.get('title', '')}"
        if text.strip():
            lines.append("- " + re.sub(r"\n+", "\n  ", text.strip()))
    return "\n".join(lines)


def _folder(folder: Path) -> Entries:
    """Backlog.md keeps a file for each task, and moves finished ones to folders beside them."""
    places = (folder / "backlog/tasks", folder / ".backlog/tasks", folder / "tasks", folder)
    home = next(place for place in places if place.is_dir()).absolute()
    beside = {"completed": LeftOut.CLOSED, "archive/tasks": LeftOut.CLOSED}
    beside |= {"drafts": LeftOut.DEFERRED}
    tasks = []
    for file in sorted(home.glob("*.md"), key=lambda one: re.sub(r"\d+", _padded, one.name)):
        try:
            if row := _backlog_md_row(_text(str(file))):
                task = task_rows.task_of("", row, Choices())
                tasks.append(replace(task, source=f"task {one_line(task.id)}"))
        except UsageError as error:
            yield file.name, error
    if not tasks:
        raise UsageError(
            "It is a folder, and has no Backlog.md tasks.", "Name the file that holds the list."
        )
    # A project that changes its prefix keeps the old one in its dependencies.
    known = {_number(task.id) for task in tasks}
    wanted = {_number(name) for task in tasks for name in task.after} - known
    for name, why in beside.items() if home.name == "tasks" else ():
        for file in sorted((home.parent / name).glob("*.md")):
            its = file.name.partition(" ")[0]
            if _number(its) in wanted:
                wanted.remove(_number(its))
                tasks.append(Task(f"task {its}", why, its))
    ids = {_number(task.id): task.id for task in tasks}
    for task in tasks:
        after = tuple(ids.get(_number(name), name) for name in task.after)
        yield task.source, replace(task, after=after, parent=ids.get(_number(task.parent), ""))


def _backlog_md_row(text: str, *, bare: bool = False) -> Row | None:
    """The task of one Backlog.md file. A `bare` one is run by itself, whatever it depends on."""
    head, body = markdown_tasks.front_matter(text)
    if not all(re.search(rf"(?m)^{name}:", head) for name in ("id", "title", "status")):
        return None
    import yaml  # slow to load

    try:
        # Backlog.md accepts `assignee: @name`, which YAML does not.
        fields = yaml.load(_without_people(head), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"Its front matter is not valid YAML: {one_line(str(error))}.") from error
    names = ("id", "title", "status", "labels", "type")
    links = () if bare else ("dependencies", "parent_task_id")
    row: Row = [("description", re.sub(r"\n{3,}", "\n\n", visible(body)))]
    for name in (*names, *links):
        field = at(fields, name)
        values = field if isinstance(field, list) else [field]
        row += [(name, one) for one in values if isinstance(one, str)]
    return row


def _without_people(head: str) -> str:
    return re.sub(r"(?m)^(?:assignee|reporter):.*(?:\n[ -].*)*", "", head)


def _number(name: str) -> str:
    """What Backlog.md knows a task by: "task-24.1" and "BACK-024.01" are the same."""
    name = name.casefold()
    return re.sub(r"\d+", _padded, name if "draft" in name else re.sub(r"^\D+", "", name))


def _padded(digits: re.Match[str]) -> str:
    return digits[0].lstrip("0").zfill(9)
