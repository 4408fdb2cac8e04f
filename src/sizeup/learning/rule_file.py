"""A house rule, and the SKILL.md that lists them for people and for other agents.

Each rule is one item of a list, so that a team can edit the exported file by hand:

    - Keep money in whole cents. (paths: shop/**, api/*.py; stages: build, review)
"""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sizeup.history.learned import State
from sizeup.records import RULES_SKILL
from sizeup.skills.skill import FILE_NAME, Unreadable, read, render

STAGES = ("plan", "build", "review")
MAX_CHARACTERS = 300
MAX_PATHS = 8
DESCRIPTION = (
    "House rules of this repository, learned from corrections of earlier work."
    " Use for every change."
)

_OPENING = "Follow each rule where it applies, unless the request says otherwise.\n"
_MAX_WILDCARDS = 4  # in a pattern, since each one multiplies the time that a match can take
_ITEM = re.compile(r"^(?:[-*+]|\d{1,3}[.)]) +(\S.*(?:\n +\S.*)*)\n?", re.MULTILINE)
_SCOPE = re.compile(r"(?i) \(((?:paths|stages):[^()]*)\)\.?$")


class Rule(NamedTuple):
    text: str
    paths: tuple[str, ...] = ()  # patterns as in .gitignore; none means every file
    stages: tuple[str, ...] = ()  # none means all of STAGES
    id: int | None = None  # None for a rule from a shared file
    state: State = "curated"
    archived_because: str = ""

    def line(self) -> str:
        parts = {"paths": self.paths, "stages": self.stages}
        scope = "; ".join(f"{name}: {', '.join(part)}" for name, part in parts.items() if part)
        return f"- {self.text} ({scope})" if scope else f"- {self.text}"


def scoped(text: str, paths: Iterable[str], stages: Collection[str]) -> Rule:
    """A rule from outside data. If a path is no plain pattern, it bears on every file."""
    patterns = tuple(dict.fromkeys(path.strip("` ").removeprefix("./") for path in paths))
    usable = len(patterns) <= MAX_PATHS and all(map(_is_pattern, patterns))
    named = tuple(stage for stage in STAGES if stage in stages)
    return Rule(text, patterns if usable else (), () if named == STAGES else named)


def _is_pattern(path: str) -> bool:
    plain = re.fullmatch(r"[\w*?./@+-]{1,100}", path) and ".." not in path
    return bool(plain) and len(re.findall(r"\*+", path)) <= _MAX_WILDCARDS


def path_in(folder: str) -> str:
    """Where a folder of skills keeps the rules."""
    return os.path.join(folder, RULES_SKILL, FILE_NAME)


def load(path: str) -> list[Rule]:
    """The rules in a file. `skills list` warns of a file that cannot be read."""
    try:
        body = read(path, "project")[0].body if os.path.exists(path) else ""
    except Unreadable:
        return []
    return [_parsed(item[1]) for item in _ITEM.finditer(body)]


def _parsed(item: str) -> Rule:
    line = " ".join(item.split())
    if not (scope := _SCOPE.search(line)):
        return Rule(line)
    parts = re.findall(r"(?i)\b(paths|stages):(.*?)(?=;|\b(?:paths|stages):|$)", scope[1])
    named = {name.lower(): listed.replace(",", " ").split() for name, listed in parts}
    stages = [stage.lower() for stage in named.get("stages", ())]
    return scoped(line[: scope.start()], named.get("paths", ()), stages)


def merged(body: str, rules: Sequence[Rule], archived: Collection[str] = ()) -> str:
    """`body` without the rules whose text is in `archived`, and with those that it lacks."""
    kept = _ITEM.sub(lambda item: "" if _parsed(item[1]).text in archived else item[0], body)
    present = {_parsed(item[1]).text for item in _ITEM.finditer(kept)}
    lines = [rule.line() for rule in rules if rule.text not in present]
    return "\n".join([kept.strip() or _OPENING, *lines])


def rendered(rules: Sequence[Rule]) -> str:
    return render(RULES_SKILL, DESCRIPTION, merged("", rules))
