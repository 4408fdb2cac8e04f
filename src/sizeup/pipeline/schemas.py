"""The structured answers that stages ask of an agent, and the reading of a builder's reply."""

import re
from typing import Literal

import msgspec

from sizeup.agents import answers
from sizeup.text import head

SUMMARY_CHARACTERS = 3000
MESSAGE_CHARACTERS = 4000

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


class BuildAnswer(msgspec.Struct, frozen=True):
    status: Literal["done", "answered", "failed", "escalate", "checkpoint"]
    summary: str = ""
    commit_message: str = ""
    verify: str | None = None  # a quick look that a person could take afterwards


class Gap(msgspec.Struct, frozen=True):
    problem: str
    file: str | None = None


class ReviewAnswer(msgspec.Struct, frozen=True):
    gaps: tuple[Gap, ...]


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


class _Written(msgspec.Struct, frozen=True):
    """`BuildAnswer` as agents really write it. A slip in one field must not turn it into "done"."""

    status: object
    summary: object = None
    commit_message: object = None
    verify: object = None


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
    return BuilderReply(
        _MEANINGS.get(str(written.status).strip().lower(), "unreadable"),
        head(summary or prose, SUMMARY_CHARACTERS),
        message[:MESSAGE_CHARACTERS],
        verify,
        "\n\n".join(filter(None, (prose, "" if summary in prose else summary))),
    )


def before_json(text: str, key: str) -> str:
    """The prose of a reply that ends with a JSON object which has `key`."""
    found = list(re.finditer(rf'(?:```\w*\s*|`)?\{{(?:\s*"[^{{}}]*?)??\s*"{key}"\s*:', text))
    return (text[: found[-1].start()] if found else text).strip()
