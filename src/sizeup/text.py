"""Small text helpers that every layer shares."""

import os
import re
from collections.abc import Sequence

_REST_OF_ESCAPE = r"(?<=\x1b)(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))"
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def word_set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


def folded_words(text: str) -> list[str]:
    """For comparing wordings, whatever their case and punctuation."""
    return re.findall(r"\w+", text.casefold())


def template(folder: str, name: str, /, **values: object) -> str:
    """The text file `name` in one of our own folders, with `values` put in by `str.format`."""
    path = os.path.join(os.path.dirname(__file__), folder, f"{name}.txt")
    with open(path, encoding="utf-8") as file:
        return file.read().format(**values).strip()


def printable(text: str) -> str:
    """`text` without anything that a terminal would act on."""
    if text.replace("\n", " ").replace("\t", " ").isprintable():
        return text
    return re.sub(f"{_CONTROLS}(?:{_REST_OF_ESCAPE})?", "", text)


def without_comments(text: str) -> str:
    """A request without its HTML comments, which an issue template wrote and not its author."""
    kept, start = [], 0
    while (opened := text.find("<!--", start)) >= 0 and (closed := text.find("-->", opened)) >= 0:
        kept.append(text[start:opened])
        start = closed + 3
    return "".join(kept) + text[start:]


def one_line(text: str, limit: int = 72) -> str:
    """The first line that says something, cut to `limit` characters."""
    return head(" ".join(printable(text.lstrip().partition("\n")[0]).split()), limit)


def head(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def tail(text: str, limit: int) -> str:
    """The end of `text`, where programs print their verdict."""
    return text if len(text) <= limit else "…" + text[-limit:]


def tokens(text: str) -> int:
    """A cautious token count that needs no tokenizer: 3.5 bytes each."""
    return (len(text.encode(errors="replace")) * 2 + 6) // 7


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(things: Sequence[str], most: int) -> str:
    """The first few of `things`, for a message."""
    rest = f" and {len(things) - most:,} more" if len(things) > most else ""
    return ", ".join(things[:most]) + rest


def money(usd: float | None) -> str:
    if usd is None:
        return "cost unknown"
    return f"${usd:.4f}" if 0 < usd < 0.01 else f"${usd:,.2f}"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02}s"
