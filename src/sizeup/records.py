"""Words and conversions for the records that pass between layers."""

from typing import Any, Literal

Route = Literal["quick", "full"]
Effort = Literal["low", "medium", "high", "xhigh", "max"]
Status = Literal["done", "answered", "unverified", "failed", "paused"]
Evidence = Literal["tested", "reviewed", "prose", "given"]
Fate = Literal["open", "applied", "proposed", "discarded"]

SKILL_STAGES = ("plan", "design", "build", "review", "compound_quality")
STAGES = ("intake", *SKILL_STAGES, "outcome")
RULES_SKILL = "learned-rules"  # the name of the skill that holds the house rules

# A change to more source files than this is large.
FILE_LIMIT = 5


def to_data(value: Any) -> Any:
    """A record as plain dicts and lists, ready for JSON."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: to_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_data(item) for item in value]
    return value


def at(node: object, *path: str) -> object:
    """What is at `path` in parsed JSON or TOML of any shape, or None."""
    for key in path:
        node = node.get(key) if isinstance(node, dict) else None
    return node


def table(node: object, *path: str) -> dict[str, Any]:
    return value if isinstance(value := at(node, *path), dict) else {}
