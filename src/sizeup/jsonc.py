"""Edits a JSON document in place, so that its comments and layout survive."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

Path = Sequence[str | int]

_STRING_OR_COMMENT = re.compile(r'"(?>(?:[^"\\\n]++|\\.)*)"?|//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)')
_STRING_OR_LAST_COMMA = re.compile(r'"(?>(?:[^"\\\n]++|\\.)*)"?|,(?=\s*+[]}])')
_GAP = re.compile(r"[\s,:]*")
_SPACE = " \t\r\n"
_decode = json.JSONDecoder().raw_decode


class _Span(NamedTuple):
    start: int  # of the key, in an object
    value: int
    end: int


def loads(text: str, *, trailing_commas: bool = False) -> Any:
    """The document's value. Raises json.JSONDecodeError, with the true line and column."""
    bare = _blank(text)
    if trailing_commas:
        bare = _STRING_OR_LAST_COMMA.sub(lambda found: " " if found[0] == "," else found[0], bare)
    return json.loads(bare)


def has_comments(text: str, path: Path | None = None) -> bool:
    """Whether there is a comment in the document, or in the item at `path`."""
    bare = _blank(text)
    whole = _Span(int(text.startswith("\ufeff")), 0, len(text))
    start, _, end = whole if path is None else _find(bare, path)
    return text[start:end] != bare[start:end]


def add(text: str, path: Path, value: object, key: str | None = None) -> str:
    """`text` with `value` last in the array at `path`, or under `key` in the object there."""
    bare = _blank(text)
    _, opening, end = _find(bare, path)
    items = [span for _, span in _items(bare, opening)]
    item = "" if key is None else f"{json.dumps(key)}: "
    # After any comment that follows the last item, so that it stays with that item.
    at = len(text[: end - 1].rstrip(_SPACE))
    closing = text[at : end - 1]
    if items and "\n" not in text[opening:end]:
        item = " " + item + json.dumps(value, ensure_ascii=False)
    else:
        newline = "\r\n" if "\r\n" in text else "\n"
        unit = found[1] if (found := re.search(r'(?m)^([ \t]+)"', bare)) else "  "
        outer = _indent(text, opening)
        own_line = items and "\n" in text[opening : items[-1].start]
        inner = _indent(text, items[-1].start) if own_line else outer + unit
        item = "\n" + item + json.dumps(value, indent=unit, ensure_ascii=False)
        item = item.replace("\n", newline + inner)
        if not items and "\n" not in closing:
            closing = newline + outer
    head = f"{text[: items[-1].end]},{text[items[-1].end : at]}" if items else text[:at]
    return head + item + closing + text[end - 1 :]


def remove(text: str, path: Path) -> str:
    """`text` without the item at `path` and its comma."""
    bare = _blank(text)
    start, _, end = _find(bare, path)
    before, after = text[:start].rstrip(_SPACE), text[end:]
    previous = len(bare[:start].rstrip()) - 1
    following = len(bare) - len(bare[end:].lstrip())
    if bare[following] == ",":
        after = text[end:following] + text[following + 1 :]
    elif bare[previous] == ",":
        before = before[:previous] + before[previous + 1 :]
    elif len(before) == previous + 1 and not text[end:following].strip():
        return before + text[following:]
    gap = text[len(text[:start].rstrip(_SPACE)) : start]
    # The line break stays if what follows would otherwise join a comment.
    if "\n" in gap and not re.match(r"[ \t]*\r?\n", after) and _blank(before + "x")[-1] != "x":
        before += gap
    return before + after


def _blank(text: str) -> str:
    """`text` with its comments and byte order mark turned into as many spaces."""

    def hide(found: re.Match[str]) -> str:
        unclosed = found[0].startswith("/*") and not found[0][2:].endswith("*/")
        return found[0] if found[0][0] == '"' or unclosed else re.sub(r"[^\n]", " ", found[0])

    return _STRING_OR_COMMENT.sub(hide, re.sub("^\ufeff", " ", text))


def _find(bare: str, path: Path) -> _Span:
    start = _skip(bare, 0)
    span = _Span(start, start, _decode(bare, start)[1])
    for step in path:
        span = dict(_items(bare, span.value))[step]  # Of two equal keys, the last one counts.
    return span


def _items(bare: str, opening: int) -> Iterator[tuple[str | int, _Span]]:
    at, number = _skip(bare, opening + 1), 0
    while bare[at] not in "]}":
        key, value = number, at
        if bare[opening] == "{":
            key, after_key = _decode(bare, at)
            value = _skip(bare, after_key)
        end = _decode(bare, value)[1]
        yield key, _Span(at, value, end)
        at, number = _skip(bare, end), number + 1


def _skip(bare: str, at: int) -> int:
    return found.end() if (found := _GAP.match(bare, at)) else at


def _indent(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]
