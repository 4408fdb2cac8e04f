"""Reads the YAML at the top of a Markdown file, as leniently as the agents do."""

import io
import re
from contextlib import suppress
from typing import Any


def split(text: str) -> tuple[str, str]:
    """The front matter, which may be empty, and the body."""
    first, _, rest = text.partition("\n")
    lines: list[str] = []
    for line in io.StringIO(rest) if first.rstrip() == "---" else ():
        if line.rstrip() in ("---", "..."):
            front = "".join(lines)
            return front[:-1], rest[len(front) + len(line) :].strip()
        lines.append(line)
    return "", text


def fields_of(front: str) -> dict[str, Any]:
    """Front matter as a table. A field that is not valid YAML is taken as plain text."""
    table = yaml_table(front)
    if not table:
        for entry in re.split(r"\n(?=[\w-]+[ \t]*:)", front):
            key, colon, value = entry.partition(":")
            plain = {key.strip(): value.strip().lstrip(">|").strip("\"'")} if colon else {}
            table |= yaml_table(entry.expandtabs(2)) or plain
    return {key.lower(): value for key, value in table.items()}


def yaml_table(text: str) -> dict[str, Any]:
    """Every value stays a string. The table is empty if `text` is not a valid one."""
    import yaml  # It is slow to load.

    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    with suppress(yaml.YAMLError, RecursionError, ValueError):
        if isinstance(table := yaml.load(text, loader), dict):
            return table
    return {}
