"""Reads tables, and makes a request of one row, whatever its tracker calls the fields."""

import csv
import io
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from sizeup import request as requests
from sizeup.batch.backlog import LeftOut, Task
from sizeup.errors import UsageError
from sizeup.request import INSIDERS, Request
from sizeup.sanitize import visible
from sizeup.text import one_line

# The first of these that a row has is its request, and the others and the bodies follow it.
TITLES = ("request", "title", "summary", "task name", "task", "prompt", "subject", "text")
WEAK_TITLES = ("name", "issue", "todo", "item")  # as often a person or a number
BODIES = ("description", "body", "details", "notes", "acceptance criteria")
NAMING = frozenset({*TITLES, *WEAK_TITLES, *BODIES})
_LABELS = ("labels", "label", "tags")
_STATES = ("status category", "status", "state", "resolution")
_TICKS = ("done", "closed", "completed", "canceled", "resolved", "closed at", "completed at")
_IDS = ("issue key", "id", "task id", "key", "issue id", "number")
_LINKS = ("html url", "url", "link", "external ref")
BLOCKERS = ("depends on", "dependencies", "blocked by", "blockers", "inward issue link blocks")
_PARENTS = ("parent key", "parent", "parent id", "parent task id", "parent issue")
KNOWN = frozenset(
    {*NAMING, *_LABELS, *_STATES, *_TICKS, *_LINKS}
    | {"id", "issue key", "number", "priority", "assignee", "route", "trusted"}
)

# As `plain` spells them.
_CLOSED = frozenset({
    "done", "closed", "resolved", "complete", "completed", "fixed", "merged", "canceled",
    "cancelled", "duplicate", "rejected", "won t do", "won t fix", "wontfix", "not planned",
    "tombstone",
})  # fmt: skip
_ON_HOLD = frozenset({
    "deferred", "on hold", "postponed", "icebox", "someday", "draft", "review", "in review",
    "hooked",
})  # fmt: skip
_EPICS = frozenset({"epic", "milestone", "initiative"})
# What beads keeps beside its tasks.
_NOT_WORK = frozenset({
    "message", "molecule", "gate", "agent", "role", "rig", "convoy", "event", "merge request",
})  # fmt: skip
_NOTHING = frozenset({"none", "n/a", "na", "no", "-", "–", "—", "and"})
YES = frozenset({"true", "yes", "y", "x", "1", "✓", "✔", "✅", "[x]"})
_NO = frozenset({"false", "no", "n", "0"})
_DATE = r"\d{1,4}[-/.]\w{1,3}[-/.]\d|\w{3} \w{3} \d\d \d{4}"
_REFERENCE = r"#?\d+|[A-Z]+-\d+"
_ISSUE = r"https?://[\w.:-]+/[\w.-]+/[\w.-]+/issues/\d+"
_TRACKER_LINK = (
    r"/(?:issues|pulls?|discussions|merge_requests|work_items)/\d+|/(?:browse|issue)/\w+-\d+"
)
# A row with all the fields of one of these sets comes from an issue tracker.
_TRACKER_FIELDS = (
    {"author"}, {"author login"}, {"user login"}, {"body", "number"}, {"body", "user"},  # GitHub
    {"author username"}, {"iid"},  # GitLab
    {"issue key"}, {"issue id"}, {"key", "summary"}, {"reporter"},  # Jira
    {"creator"}, {"identifier"}, {"id", "team"},  # Linear
    {"work item type"},  # Azure Boards
)  # fmt: skip
_SHEET_ERRORS = ("#NAME?", "#REF!", "#VALUE!", "#N/A", "#ERROR!")
_DELIMITERS = ",;\t|"
_HEAD_ROWS = 20  # a title, a date and empty rows may stand above the header
_NO_DELIMITER = "\x1f"
_TOTALS = ("total", "totals", "grand total", "subtotal", "sum")


class Choices(NamedTuple):
    """What the user has said about how to read a list."""

    column: str | None = None  # holds the request
    tag: str | None = None  # names one of task-master's lists
    trusted: bool = False  # they vouch for the issues in it


@lru_cache(1024)
def plain(name: str) -> str:
    """A field's name without its spelling: "htmlUrl" and "HTML_URL" are both "html url"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", "number" if name.strip() == "#" else name[:200])
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold())).removeprefix("custom field ")


def task_of(source: str, fields: Iterable[tuple[str, str]], choices: Choices) -> Task:
    """A field's name may repeat, as Jira's Labels does."""
    row: defaultdict[str, list[str]] = defaultdict(list)
    for name, value in fields:
        row[plain(name)] += filter(None, [value.strip()])

    def values(*names: str) -> list[str]:
        return [value for name in names for value in row.get(name, ())]

    ids = [_id(one) for one in values(*_IDS)]
    listed = re.split(r"(?i)(?:[\s,;]|\btasks?\s)+", " ".join(values(*BLOCKERS)))
    after = [_id(one) for one in listed if one and one.casefold() not in _NOTHING]
    return Task(
        source,
        _left_out(values) or _request(row.keys(), values, choices),
        id="".join(ids[:1]),
        after=tuple(after) if ids else (),
        parent=_id("".join(values(*_PARENTS)[:1])),
        blocked="blocked" in map(plain, values(*_STATES)),
        parts=tuple(ids[1:]),
    )


def _id(cell: str) -> str:
    """A spreadsheet may save the id 12 as 12.0."""
    return re.sub(r"^(\d+)\.0$", r"\1", cell.removeprefix("#"))


def _left_out(values: Callable[..., list[str]]) -> LeftOut | None:
    def is_set(*names: str) -> bool:
        return any(one.lower() in YES or re.match(_DATE, one) for one in values(*names))

    states = {plain(state) for state in values(*_STATES)}
    ticked = any(state.lower() in YES - {"1"} for state in values(*_STATES))
    if states & _CLOSED or ticked or is_set(*_TICKS, "passes"):
        return LeftOut.CLOSED
    until = (re.match(r"\d{4}-\d\d-\d\d", one) for one in values("defer until"))
    if states & _ON_HOLD or any(day and day[0] > date.today().isoformat() for day in until):
        return LeftOut.DEFERRED
    beads = "pinned" in states or is_set("ephemeral", "is template")
    if beads or _NOT_WORK.intersection(map(plain, values("issue type"))):
        return LeftOut.NOT_WORK
    return LeftOut.EPIC if _EPICS.intersection(map(plain, values("issue type", "type"))) else None


def _request(row: Set[str], values: Callable[..., list[str]], choices: Choices) -> Request:
    column = choices.column
    present = [name for name in TITLES if name in row]
    # Beside a real title, a name is somebody's.
    weak = [name for name in WEAK_TITLES if not (present and name == "name")]
    titles = [plain(column)] if column else [*present, *weak]
    heading = [v for v in values(*titles) if not re.fullmatch(_REFERENCE, v)]
    parts = dict.fromkeys([*heading, *values(*BODIES)])
    if not parts:
        raise UsageError(f"It has no {column or next(iter(present), 'request or title')}.")
    if lost := next((part for part in parts if part in _SHEET_ERRORS), None):
        raise UsageError(f"The spreadsheet replaced its text with {lost}.")
    url = next((link for link in values(*_LINKS) if re.fullmatch(_ISSUE, link)), None)
    trusted = _is_trusted(row, values, choices)
    text = "\n\n".join(parts)
    typed = requests.parse(text if trusted else visible(text))
    route = "".join(values("route")[:1]).lower()
    labels = (one_line(label) for cell in values(*_LABELS) for label in re.split(r"[,;]", cell))
    chosen = typed.prefix if trusted else None
    return Request(
        typed.text,
        prefix="quick" if route == "quick" else "full" if route == "full" else chosen,
        labels=tuple(dict.fromkeys(filter(None, labels))),
        trusted=trusted,
        url=url,
    )


def _is_export(row: Set[str], values: Callable[..., list[str]]) -> bool:
    """Whether the row is an issue from a tracker, where other people can open one.

    An export has only the fields that were asked for, so any one sign is enough.
    """
    links = values(*_LINKS, "web url")
    has_link = any(re.search(_TRACKER_LINK, link) for link in links)
    return has_link or any(fields <= row for fields in _TRACKER_FIELDS)


def _is_trusted(row: Set[str], values: Callable[..., list[str]], choices: Choices) -> bool:
    """The file is the user's own, but anyone may have written an issue that it quotes."""
    if said := values("trusted"):
        if said[0].lower() not in YES | _NO:
            raise UsageError(f"Its trusted is {said[0]!r:.40}, and must be true or false.")
        return said[0].lower() in YES
    if choices.trusted:
        return True
    if standing := values("author association"):
        return standing[0].upper() in INSIDERS
    return not _is_export(row, values)


Row = list[tuple[str, str]]


class Header(NamedTuple):
    known: int  # how many of its names mean something to us
    names: list[str]
    line: int
    delimiter: str


def opens_a_table(line: str, below: str) -> bool:
    """Whether a file of unknown kind opens as a table does. "Add id, title and status" does not."""
    top = _header(line, None)
    if not (top and top.known > 1 and next(filter(None, top.names)) in KNOWN):
        return False
    phrases = [name for name in top.names if " " in name and name not in KNOWN]
    if not phrases or top.delimiter not in ",;" or f"{top.delimiter} " not in line:
        return True
    # It is spaced as a sentence is: "Title, status, due date" or "Title, status, id should sort".
    short = all(len(phrase.split()) <= 3 for phrase in phrases)
    return short and below.count(top.delimiter) >= len(top.names) - 1


def table_rows(text: str, column: str | None) -> Iterator[tuple[int, Row | LeftOut | UsageError]]:
    if not (top := _header(text, column)):
        yield 1, _no_header(text, column)
        return
    # With one column, nobody quotes a comma.
    delimiter = top.delimiter if top.names[1:] else _NO_DELIMITER
    try:
        for line, cells in _records(text, delimiter):
            if line <= top.line or _is_layout(cells, top):
                continue
            if is_total(cells):
                yield line, LeftOut.TOTAL
            elif "".join(cells[len(top.names) :]).strip():
                cause = f"It has {len(cells)} cells, and the header has {len(top.names)}."
                yield line, UsageError(f"{cause} Put quotes round text with {delimiter!r}.")
            else:
                yield line, list(itertools.zip_longest(top.names, cells, fillvalue=""))
    except _Broken as error:
        yield error.line, UsageError('A quote is not closed. Write a quote inside text as "".')


def _header(text: str, column: str | None) -> Header | None:
    """The row near the top that looks most like a header which names the request's column."""
    wanted = {plain(column)} if column else NAMING
    found = [one for delimiter in _DELIMITERS for one in _candidates(text, delimiter, wanted)]
    return max(found, key=lambda one: (one.known, len(one.names) > 1), default=None)


def _candidates(text: str, delimiter: str, wanted: Set[str]) -> Iterator[Header]:
    top: list[tuple[int, list[str]]] = []
    with suppress(csv.Error):
        filled = (record for record in _records(text, delimiter) if "".join(record[1]).strip())
        top.extend(itertools.islice(filled, _HEAD_ROWS))
    widest = 0
    for (line, cells), (_, below) in itertools.pairwise([*top, (0, [])]):
        names = [plain(cell) for cell in cells]
        known, width = len((KNOWN | wanted) & {*names}), sum(map(bool, names))
        # Under other rows, "Task" may be a value, and "Add id, title, status" a request.
        stands_out = (known > 1 or widest < max(width, 2)) and len(below) >= min(width, 2)
        if wanted & {*names} and (stands_out or not widest):
            yield Header(known, names, line, delimiter)
        widest = max(widest, width)


def _is_layout(cells: list[str], top: Header) -> bool:
    """An empty row, a rule, or the header again where two exports were joined."""
    again = [plain(cell) for cell in cells[:3]] == top.names[:3]
    return again or not "".join("".join(cells).split()).strip("-:")


def is_total(cells: list[str]) -> bool:
    first, *others = filter(str.strip, cells)
    return plain(first) in _TOTALS and not any(map(str.isalpha, "".join(others)))


class _Broken(csv.Error):
    def __init__(self, line: int) -> None:
        self.line = line


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each record, with the line on which it starts."""
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise _Broken(line) from error


def _no_header(text: str, column: str | None) -> UsageError:
    first = text.lstrip().partition("\n")[0]
    names = column or "Request, Title, Summary or Description"
    return UsageError(
        f"No column is named {names} in {first!r:.120}. Name the request's column with --column,"
        " or use a .txt file if each line is a request."
    )
