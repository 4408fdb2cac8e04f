"""The structured answers that stages ask of an agent, and the reading of a builder's reply."""

import json
import re
from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from sizeup.agents import answers
from sizeup.agents.lenient_json import hints, keyword
from sizeup.routing.decision import RequirementKind
from sizeup.text import head

SUMMARY_CHARACTERS = 3000
MESSAGE_CHARACTERS = 4000
MAX_REQUIREMENTS = 500

_MEANINGS = {
    **dict.fromkeys(("done", "complete", "completed", "finished", "success", "ok"), "done"),
    **dict.fromkeys(("failed", "error", "blocked", "partial", "incomplete"), "failed"),
    **{status: status for status in ("answered", "escalate", "checkpoint")},
}
_STATUS_KEY = r"""[{,]\s*["']?status["']?\s*:"""
_ADMISSION = (
    r"(?i)\b(?:(?:I|we) (?:could ?n[o']t|can ?n?[o']t|did ?n[o']t (?:finish|manage|get)|failed"
    r"|(?:was|were|am) (?:unable|not able)|gave up)|(?:is|are|remains?|still) not (?:yet )?"
    r"(?:implemented|done|fixed|finished))|^(?:could not|couldn't|unable to|failed to)\b"
)


_NO_DEPARTURE = ("none", "no", "n/a", "null", "false", "_")
_DENIAL = r"(?i)(?:no (?:departure|deviation)s?|none)(?:\W*$|\W+(?:(?:did|done) )?as asked\W*$)"

Sentence = Annotated[str, hints(line=500)]
_Entry = dict[str, object]  # a requirement, as it was written


class RequirementAnswer(msgspec.Struct, frozen=True):
    text: Annotated[str, hints(also=("requirement",), line=300)] = ""
    kind: RequirementKind | None = None
    id: int | None = None  # its number in the prompt's list
    tests: Annotated[tuple[Sentence, ...], hints(also=("test",))] = ()
    departure: str | None = None  # how the work differs from what was asked; "" takes that back


class StepAnswer(msgspec.Struct, frozen=True):
    id: str | int
    objective: str
    files: tuple[str, ...] = ()
    depends_on: tuple[str | int, ...] = ()
    done_when: tuple[str, ...] | str = ()


class PlanAnswer(msgspec.Struct, frozen=True):
    steps: tuple[StepAnswer, ...]
    questions: tuple[str, ...] = ()
    commit_message: str = ""  # for the work of a quick attempt
    answered: bool = False  # the request was a question, and the reply's prose answers it
    requirements: tuple[RequirementAnswer, ...] = ()


class BuildAnswer(msgspec.Struct, frozen=True):
    status: Literal["done", "answered", "failed", "escalate", "checkpoint"]
    summary: str = ""
    commit_message: str = ""
    verify: str | None = None  # a quick look that a person could take afterwards
    requirements: tuple[RequirementAnswer, ...] = ()
    choices: tuple[str, ...] = ()  # what it decided where the request was silent


class Finding(msgspec.Struct, frozen=True):
    """What a reviewer holds to be a gap."""

    problem: str
    file: str | None = None
    reproduction: str | None = None  # a shell line that fails while the gap is there
    quote: Annotated[str | None, hints(also=("requirement",))] = None  # words that are not met


class ReviewAnswer(msgspec.Struct, frozen=True):
    gaps: tuple[Finding, ...]
    notes: tuple[str, ...] = ()
    withdrawn: tuple[int, ...] = ()  # the numbers of its own reproductions that were mistaken


class BuilderReply(msgspec.Struct, frozen=True):
    """What a builder's reply amounts to.

    Its status is one of `BuildAnswer`'s, or "unreadable". A reply in prose alone is "unstated",
    or "doubtful" if it seems to admit that the work is unfinished.
    """

    status: str
    summary: str = ""
    commit_message: str = ""
    verify: str = ""
    whole: str = ""  # the prose and the summary, uncut
    requirements: tuple[RequirementAnswer, ...] = ()
    choices: tuple[str, ...] = ()


class _Written(msgspec.Struct, frozen=True):
    """`BuildAnswer` as agents really write it. A slip in one field must not turn it into "done"."""

    status: object
    summary: object = None
    commit_message: object = None
    verify: object = None
    requirements: object = None
    choices: object = None
    departure: Annotated[object, hints(also=("departures",))] = None  # belongs to a requirement


class _Choices(msgspec.Struct, frozen=True):
    choices: tuple[Sentence, ...]


def read_reply(text: str) -> BuilderReply:
    text = text.strip()
    try:
        written = answers.parse(text, _Written)
    except answers.BadAnswer:
        prose = "doubtful" if re.search(_ADMISSION, text.replace("’", "'")) else "unstated"
        status = "unreadable" if re.search(_STATUS_KEY, text) else prose
        return BuilderReply(status, head(text, SUMMARY_CHARACTERS), whole=text)
    summary, prose = str(written.summary or "").strip(), before_json(text, "status")
    message, verify = (
        value.strip() if isinstance(value, str) else ""
        for value in (written.commit_message, written.verify)
    )
    entries = _entries(written.requirements)
    return BuilderReply(
        _MEANINGS.get(str(written.status).strip().lower(), "unreadable"),
        head(summary or prose, SUMMARY_CHARACTERS),
        message[:MESSAGE_CHARACTERS],
        verify,
        "\n\n".join(filter(None, (prose, "" if summary in prose else summary))),
        _requirements([*entries, *_loose_departures(written.departure)]),
        _choices([written.choices, *(one.get("choices") for one in entries)]),
    )


def _as_list(value: object) -> list[object]:
    return list(filter(None, value if isinstance(value, list) else [value]))


def _entries(requirements: object) -> list[_Entry]:
    listed = _as_list(requirements)[:MAX_REQUIREMENTS]
    return [one if isinstance(one, dict) else {"text": str(one)} for one in listed]


def _loose_departures(value: object) -> list[_Entry]:
    """A departure that is tied to no requirement is one from the request as a whole."""
    entries: list[_Entry] = []
    said: list[str] = []
    for one in _as_list(value):
        if isinstance(one, dict) and "departure" in one:
            entries += [one] if _departure(one["departure"]) else []
        else:
            said += filter(None, map(_departure, one.values() if isinstance(one, dict) else [one]))
    if said:
        entries.append({"text": "The request", "departure": "; ".join(said)})
    return entries


def _departure(value: object) -> str:
    """What was written, or nothing if it only says that there is no departure."""
    text = head(" ".join(str(value or "").split()), 500)
    return "" if keyword(text) in _NO_DEPARTURE or re.match(_DENIAL, text) else text


def _requirements(entries: list[_Entry]) -> tuple[RequirementAnswer, ...]:
    """A field that makes no sense is left out, which only sends its requirement to review.

    A departure is kept in whatever form it came.
    """
    found = []
    for fields in entries:
        departure = _departure(fields.get("departure"))
        if number := re.fullmatch(r"\D?(\d{1,4})\.?", str(fields.get("id"))):
            fields = {**fields, "id": int(number[1])}
        answer = answers.parse(json.dumps(fields), RequirementAnswer, drop_unfit=True)
        found.append(
            replace(answer, departure=None if fields.get("departure") is None else departure)
        )
    return tuple(found)


def _choices(lists: list[object]) -> tuple[str, ...]:
    """Agents give them for the whole reply, or with each requirement."""
    every = [choice for one in lists for choice in _as_list(one)]
    return answers.parse(json.dumps({"choices": every}), _Choices, drop_unfit=True).choices


def before_json(text: str, key: str) -> str:
    """The prose of a reply that ends with a JSON object which has `key`."""
    found = list(re.finditer(rf'(?:```\w*\s*|`)?\{{(?:\s*"[^{{}}]*?)??\s*"{key}"\s*:', text))
    return (text[: found[-1].start()] if found else text).strip()
