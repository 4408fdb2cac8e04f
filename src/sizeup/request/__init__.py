"""A request, checked once where it enters."""

import re
import sys
import unicodedata
from typing import NamedTuple

from sizeup.errors import UsageError
from sizeup.records import Route
from sizeup.text import one_line, printable

MAX_CHARACTERS = 1_000_000
INSIDERS = frozenset({"OWNER", "MEMBER", "COLLABORATOR"})  # GitHub authors who are no strangers

_RETYPED = str.maketrans("‘’“”", "''\"\"")  # what an editor may change on saving


class Request(NamedTuple):
    text: str
    prefix: Route | None = None  # the user wrote "quick:" or "full:" before it
    labels: tuple[str, ...] = ()
    trusted: bool = True  # False when any of the text is a stranger's
    url: str | None = None  # the issue that it came from

    @property
    def title(self) -> str:
        return one_line(self.text)


def too_long() -> UsageError:
    return UsageError(
        f"The request is over the limit of {MAX_CHARACTERS:,} characters.",
        "Describe the task, and name long logs or data by their path.",
    )


def source_name(path: str) -> str:
    return "Standard input" if path == "-" else path


def read_text(path: str, limit: int = MAX_CHARACTERS) -> str:
    """A user's file, or standard input for "-", up to one character past `limit`."""
    name, remedy = source_name(path), "Save it as UTF-8."
    try:
        with open(sys.stdin.fileno() if path == "-" else path, encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except UnicodeDecodeError as error:
        raise UsageError(f"{name} is not UTF-8 text.", remedy) from error
    except OSError as error:
        raise UsageError(f"Cannot read {name}: {error.strerror}.", "Check the path.") from error
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UsageError(f"{name} is not UTF-8 text: a NUL character on line {line}.", remedy)
    return text


def parse(typed: "str | Request") -> Request:
    """The request that a user typed, with its route prefix split off."""
    if isinstance(typed, Request):
        return typed
    if len(typed) > MAX_CHARACTERS:
        raise too_long()
    text = printable(typed.replace("\r\n", "\n").replace("\r", "\n")).lstrip("\ufeff").strip()
    prefix, text = split_prefix(text)
    if not text:
        raise UsageError("The request is empty.", 'Say what to do, such as "Fix the typo in a.py".')
    return Request(text, prefix)


def split_prefix(text: str) -> tuple[Route | None, str]:
    """The route that `text` starts with, if any, and the rest of it."""
    if ":" in text[:7] and (found := re.match(r"(?i)(?:(quick)|full)\s?:", text)):
        return "quick" if found[1] else "full", text[found.end() :].strip()
    return None, text


def key_of(request: Request) -> str:
    """An issue is known by its address, and any other request by its words, wherever it stands."""
    import hashlib  # It is slow to load, and routing needs no key.

    plain = unicodedata.normalize("NFC", request.text).translate(_RETYPED)
    words = (request.url or "").lower() or " ".join(plain.split())
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:32]
