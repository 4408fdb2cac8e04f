"""CI's own filters on the paths that a change touches."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache


def selects(patterns: Sequence[str], path: str) -> bool:
    """Whether GitHub's `paths` take in `path`. The last pattern that matches decides."""
    for pattern in reversed(patterns):
        if matches(pattern.removeprefix("!"), path):
            return not pattern.startswith("!")
    return False


def is_plain(pattern: str) -> bool:
    """Whether every CI system and filter action reads this pattern as `matches` does."""
    return not re.search(r"[?+!(){}$\\]", pattern)


def matches(pattern: str, path: str) -> bool:
    """`*` stays within one folder and `**` does not. `?` and `+` repeat the character before."""
    places = {0}  # how far into the path the pattern so far can reach
    for piece in re.findall(r"\*\*/|\*\*|\*|(?:\[[^\]]+\]|\\.|.)[?+]?", pattern.removeprefix("./")):
        places = {end for start in places for end in _ends(piece, path, start)}
    return len(path) in places


def _ends(piece: str, path: str, start: int) -> list[int]:
    """Where `piece` can end, if it starts at `start`."""
    ends = range(start, len(path) + 1)
    if piece == "**":
        return list(ends)
    if piece == "**/":
        return [end for end in ends if end == start or path[end - 1] == "/"]
    if piece == "*":
        return [end for end in ends if "/" not in path[start:end]]
    character, repeat = _character(piece)
    found = [start] if repeat == "?" else []
    for end in ends[1:] if repeat == "+" else ends[1:2]:
        if not fnmatchcase(path[end - 1], character):
            break
        found.append(end)
    return found


@cache
def _character(piece: str) -> tuple[str, str]:
    """A pattern of fnmatch's for one character, and the sign that repeats it."""
    repeat = piece[-1] if piece[-1] in "?+" and piece[:-1] not in ("", "\\") else ""
    character = piece.removesuffix(repeat)
    if len(character) > 2:
        return character, repeat
    return f"[{character[-1]}]" if character[-1] in "*?[" else character[-1], repeat
