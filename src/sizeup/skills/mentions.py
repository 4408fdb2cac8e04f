"""Finds where a request may call for a skill by name."""

import re
from collections.abc import Iterator

from sizeup.request import reading
from sizeup.skills.skill import slug
from sizeup.text import word_set

_CHARACTERS_READ = 6000
_LONGEST_NAME = 6  # words
_CALLING_WORDS = word_set("use using follow following apply applying run per with")
_BEFORE_URL_PATH = word_set("the a to on at in from for of under get post put patch delete add fix")
_REFUSALS = word_set("not don't dont never without skip no ignore")


def possible_names(text: str) -> Iterator[str]:
    """What may be a skill's name: /name, $name, "the name skill" and "follow some-name"."""
    prose = reading.read(text).prose[:_CHARACTERS_READ].lower()
    for clause in re.split(r"[.,;!?]\s|\n", prose):
        said = [word.strip("`\"'“”‘’*()[].,:;!?") for word in clause.split()]
        for at, word in enumerate(said):
            before = said[max(0, at - _LONGEST_NAME) : at]
            if _REFUSALS.isdisjoint(before[-5:]):
                for name in _names_at(word, before, said[at + 1 : at + 2]):
                    yield slug(name)
                    # A plugin's skill is called as "plugin:name", and may be listed as "name".
                    yield slug(name.split(":")[-1])


def _names_at(word: str, before: list[str], after: list[str]) -> list[str]:
    if word.startswith(("/", "$")) and re.fullmatch(r".[\w:-]+", word):
        # In "add /deploy", the word is the path of a URL.
        is_path = word[0] == "/" and "-" not in word and _BEFORE_URL_PATH.intersection(before[-1:])
        return [] if is_path else [word[1:]]
    if word in ("skill", "skills"):
        return [*(" ".join(before[start:]) for start in range(len(before))), *after]
    verb = [one for one in before if one not in ("the", "our", "my")][-1:]
    return [word] if "-" in word and _CALLING_WORDS.intersection(verb) else []
