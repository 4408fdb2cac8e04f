"""A skill, and the SKILL.md that holds it: read as people write it, written as the format says."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any, Literal, NamedTuple

from sizeup import front_matter
from sizeup.errors import UsageError
from sizeup.history.learned import State
from sizeup.records import RULES_SKILL, SKILL_STAGES
from sizeup.skills import profiles
from sizeup.skills.profiles import Profile
from sizeup.skills.subjects import ANY, ISSUE_TYPES
from sizeup.text import printable

Origin = Literal["project", "configured", "user", "plugin", "builtin", "generated"]

FILE_NAME = "SKILL.md"
BUILTIN = os.path.join(os.path.dirname(__file__), "builtin")
MAX_CHARACTERS = 2_000_000
NOTES = "Learnt in this repository"  # the heading over a skill's refinements
MAX_NAME = 64
MAX_DESCRIPTION = 1024
MAX_FRONT_MATTER = 20_000

_LONGEST_DESCRIPTION = 2000
_MOST_PATHS = 100
_YES, _NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
# Signs that a skill is a conversation. One in its description is enough, and two in its body.
# Each pattern comes with words of which it needs one, since those are much quicker to look for.
_DIALOGUE = (
    (("question",), r"one question (?:a|at a|per) |questions? one at a time"),
    (
        ("wait for ", "wait until ", "stop for ", "stop until ", "pause "),
        r"(?:wait|stop|pause) (?:for|until) (?:the |their |explicit )*"
        r"(?:user|human|approval|confirm)",
    ),
    (
        ("interview ", "with the user", "dialogue"),
        r"interview (?:the user|me)|(?:dialogue|conversation) with the user|collaborative dialogue",
    ),
    (
        (" approv", " confirm"),
        r"(?:until|after|once) (?:the user|they) (?:has |have )?(?:approve|confirm)"
        r"|get user approval",
    ),
    (("askuserquestion",), "askuserquestion"),
)


class Unreadable(Exception):
    """A file cannot serve as a skill. The message says why, and what to do."""


class Skill(NamedTuple):
    name: str
    description: str
    body: str
    path: str
    origin: Origin
    issue_types: tuple[str, ...] = ()
    stages: tuple[str, ...] = ()
    broad: bool = False  # it suits any work of its issue types, not one tool or product
    manual: bool = False  # its author lets only a person invoke it
    attended: bool = False  # it needs a person to answer or approve as it goes
    paths: tuple[str, ...] = ()  # patterns of the files that it is limited to
    state: State = "curated"
    disabled: bool = False  # the user switched it off, in our settings or in an agent's
    pinned: bool = False  # its author named its issue types

    @property
    def enabled(self) -> bool:
        """Whether it may be given to someone who names it."""
        return self.state in ("curated", "probation") and not self.disabled

    @property
    def usable(self) -> bool:
        """Whether it may be chosen. House rules are given one by one, and not as a skill."""
        return self.enabled and not self.manual and self.name != RULES_SKILL

    @property
    def is_projects_own(self) -> bool:
        return self.origin in ("project", "generated")

    def row(self) -> dict[str, str]:
        """What a listing says about it."""
        return {"name": self.name, "origin": self.origin, "state": self.state, "path": self.path}


class SkillFile(NamedTuple):
    """What reading one file gave."""

    skill: Skill
    profile: Profile
    warning: str


class Pins(NamedTuple):
    """The issue types and stages that a skill's author named in its metadata."""

    issue_types: tuple[str, ...]
    stages: tuple[str, ...]
    mistake: UsageError | None


def slug(text: str) -> str:
    """The nearest name that the Agent Skills format allows. It may be empty."""
    spaced = "".join(c if c.isalnum() else " " for c in text[: 4 * MAX_NAME].lower())
    return "-".join(spaced.split())[:MAX_NAME].rstrip("-")


def is_slug(name: str) -> bool:
    return bool(name) and name.isascii() and slug(name) == name


def read_parts(path: str) -> tuple[str, str]:
    """The front matter and the body of a SKILL.md file."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise Unreadable(f"{error.strerror}; check its permissions") from error
    if len(text) > MAX_CHARACTERS:
        raise Unreadable(f"over {MAX_CHARACTERS:,} characters; move detail to other files")
    if "\0" in text:
        raise Unreadable("not UTF-8 text; save it as UTF-8")
    return front_matter.split(printable(text).strip())


def render(
    name: str,
    description: str,
    body: str,
    metadata: Mapping[str, str] | None = None,
    extra: Mapping[str, object] | None = None,
) -> str:
    """The text of a SKILL.md file that keeps to the Agent Skills format."""
    import yaml

    summary = " ".join(printable(description).split())[:MAX_DESCRIPTION]
    fields: dict[str, object] = {"name": name, "description": summary or name, **(extra or {})}
    if metadata:
        fields["metadata"] = dict(metadata)
    front = yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=MAX_CHARACTERS)
    return f"---\n{front}---\n\n{body.strip()}\n"


def read(path: str, origin: Origin) -> tuple[Skill, str]:
    """The skill in a file, and a warning about it or ""."""
    skill, _, warning = read_for_index(path, origin)
    return skill, warning


def read_for_index(path: str, origin: Origin) -> SkillFile:
    target = os.path.realpath(path) if os.path.islink(path) else path
    if origin != "user" and not target.lower().endswith(".md"):
        # A link in a cloned repository or a plugin could put any of the user's files in a prompt.
        raise Unreadable("a link to something other than Markdown; put the text in the file")
    front, body = read_parts(path)
    if len(front) > MAX_FRONT_MATTER:
        raise Unreadable(f"front matter over {MAX_FRONT_MATTER:,} characters; shorten it")
    table = front_matter.fields_of(front)
    if not any(re.fullmatch(r"[\w-]+", key) for key in table):
        body = f"{front}\n\n{body}".strip()  # It was text between two rules.
    parts = [_text(table.get(key)) for key in ("description", "when_to_use")]
    description = _text(parts) or _opening(body)
    if not description:
        raise Unreadable("empty; write its instructions or remove it")
    folder = os.path.dirname(path)
    declared = _text(table.get("name"))
    names = (declared if declared == slug(declared) else "", os.path.basename(folder), declared)
    name = next(filter(None, map(slug, names)), "unnamed")

    issue_types, stages, mistake = pins(table)
    description = description[:_LONGEST_DESCRIPTION]
    has_builtin_name = origin != "builtin" and name in builtin_names()
    inferred = profiles.infer(
        name, description, pinned=bool(issue_types), has_builtin_name=has_builtin_name
    )
    manual = _text(table.get("disable-model-invocation")).lower() in _YES
    skill = Skill(
        name,
        description,
        body,
        path,
        origin,
        issue_types or inferred.issue_types,
        stages or inferred.stages,
        broad=inferred.broad,
        pinned=bool(issue_types),
        manual=manual or _is_manual_in_codex(folder),
        attended=_signs_of_dialogue(description) > 0 or _signs_of_dialogue(body) > 1,
        paths=_patterns(table.get("paths")),
    )
    return SkillFile(skill, inferred.profile, str(mistake or ""))


@cache
def builtin_names() -> list[str]:
    return sorted(os.listdir(BUILTIN))


def _signs_of_dialogue(text: str) -> int:
    start = text[:10_000].lower()
    possible = (sign for needs, sign in _DIALOGUE if any(word in start for word in needs))
    return sum(bool(re.search(sign, start)) for sign in possible)


def _patterns(value: object) -> tuple[str, ...]:
    """The `paths` field: a list, or patterns between commas."""
    items = value if isinstance(value, list) else [value]
    written = (one for item in items for one in re.findall(r"(?:\{[^{}]*\}|[^,])+", _text(item)))
    patterns = (each for one in written for each in _expanded(one.strip(" []\"'")) if each)
    return tuple(islice(patterns, _MOST_PATHS))


def _expanded(pattern: str, depth: int = 4) -> Iterator[str]:
    if depth and (braces := re.search(r"\{([^{}]*)\}", pattern)):
        for choice in braces[1].split(",")[:10]:
            yield from _expanded(pattern.replace(braces[0], choice.strip(), 1), depth - 1)
    else:
        yield pattern


def _text(value: object) -> str:
    if isinstance(value, dict):  # An indented line with a colon in it reads as a table.
        value = [f"{key}: {item}" for key, item in value.items() if isinstance(item, str)]
    items = value if isinstance(value, list) else [value]
    joined = " ".join(item[:MAX_FRONT_MATTER] for item in items[:100] if isinstance(item, str))
    return " ".join(printable(joined.replace("\r", " ")).split())


def _opening(body: str) -> str:
    """The first paragraph of prose, or else the title."""
    prose = re.sub(r"(?m)^(#.*|---)$", "", body[:5000]).strip()
    return _text(prose.partition("\n\n")[0] or body[:200].strip("#- \n"))[:300]


def pins(table: dict[str, Any]) -> Pins:
    """The issue types and stages that the metadata in front matter names."""
    metadata = table.get("metadata")
    given = {k.replace("_", "-"): v for k, v in metadata.items()} if type(metadata) is dict else {}
    found, mistake = [], None
    for key, choices in (("issue-types", (*ISSUE_TYPES, ANY)), ("stages", SKILL_STAGES)):
        values = re.findall(r"\w+", _text(given.get(key)).lower().replace("-", "_"))
        found.append(tuple(value for value in dict.fromkeys(values) if value in choices))
        for value in sorted(set(values) - set(choices))[:1]:
            mistake = UsageError.unknown(f"value {value!r:.40} in {key}", value, choices)
    return Pins(found[0], found[1], mistake)


def _is_manual_in_codex(folder: str) -> bool:
    """Codex's way to say that only a person may invoke a skill."""
    path = os.path.join(folder, "agents", "openai.yaml")
    with suppress(Unreadable):
        text = read_parts(path)[1][:MAX_FRONT_MATTER] if os.path.isfile(path) else ""
        if text and isinstance(policy := front_matter.yaml_table(text).get("policy"), dict):
            return _text(policy.get("allow_implicit_invocation")).lower() in _NO
    return False
