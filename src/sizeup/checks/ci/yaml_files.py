"""Loads YAML as CI does: `on` is a word, `3.10` keeps its zero, and `false` is false."""

import re
from functools import cache, lru_cache
from typing import Any

MAX_NODES = 200_000  # once aliases are written out

_TAG = "tag:yaml.org,2002:"
_PLAIN_VALUES = {
    "bool": r"true|True|TRUE|false|False|FALSE",
    "null": r"~|null|Null|NULL|",
    "int": r"0|-?[1-9][0-9]{0,17}",
    "merge": r"<<",
}


class Unreadable(Exception):
    """Its text says what is wrong with the file."""


class Reference(list[Any]):
    """GitLab's `!reference [job, key]`."""


@lru_cache(maxsize=256)
def load(text: str) -> Any:
    """The data of the last document in `text`. Callers share it, and must not change it."""
    import yaml  # It is slow to load.

    try:
        documents = list(yaml.load_all(text, _loader()))
        return _with_text_keys(documents[-1] if documents else None, [MAX_NODES])
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise Unreadable(f"it is not valid YAML{place}") from error
    except RecursionError as error:
        raise Unreadable("it is nested too deeply") from error


@cache
def _loader() -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        def flatten_mapping(self, node: Any) -> None:
            super().flatten_mapping(node)
            if len(node.value) > MAX_NODES:
                raise Unreadable(f"it holds more than {MAX_NODES:,} values")

    Loader.yaml_implicit_resolvers = {}
    for name, pattern in _PLAIN_VALUES.items():
        Loader.add_implicit_resolver(_TAG + name, re.compile(f"(?:{pattern})$"), None)
    Loader.add_constructor("!reference", _reference)
    return Loader


def _reference(loader: Any, node: Any) -> Reference:
    return Reference(loader.construct_sequence(node))


def _with_text_keys(data: Any, budget: list[int]) -> Any:
    budget[0] -= 1
    if budget[0] < 0:
        raise Unreadable(f"it holds more than {MAX_NODES:,} values")
    if isinstance(data, dict):
        return {str(key): _with_text_keys(item, budget) for key, item in data.items()}
    if isinstance(data, list):
        return type(data)(_with_text_keys(item, budget) for item in data)
    return data if data is None or isinstance(data, str | int) else str(data)
