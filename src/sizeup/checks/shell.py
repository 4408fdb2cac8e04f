"""Finds the programs that a shell script starts. This is for judging a script, never for
building another: scripts run as they are written."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from functools import lru_cache

Words = tuple[str, ...]

MAX_WORD = 300  # bytes. No judgement rests on what comes later in a word.

_EXPRESSION = re.compile(r"\$\{\{.*?\}\}", re.S)  # of GitHub's, which is no part of the shell


@lru_cache(maxsize=1024)
def commands(script: str) -> tuple[Words, ...]:
    """The words of each simple command, wherever it stands, without quotes or `NAME=value`."""
    import tree_sitter  # Only a reading of checks needs these.
    import tree_sitter_bash

    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    source = _EXPRESSION.sub("$EXPRESSION", script).encode(errors="replace")
    found, waiting = [], [parser.parse(source).root_node]
    while waiting:
        node = waiting.pop()
        if node.type == "command" and (name := node.child_by_field_name("name")):
            parts = [name, *node.children_by_field_name("argument")]
            written = (source[part.start_byte : part.end_byte][:MAX_WORD] for part in parts)
            found.append(tuple(_unquoted(word.decode(errors="replace")) for word in written))
        waiting += reversed(node.named_children)
    return tuple(found)


def program(words: Sequence[str]) -> str:
    """The name of a command's program, without its folder."""
    return posixpath.basename(words[0]) if words else ""


def _unquoted(word: str) -> str:
    if not re.search(r"""['"\\]""", word):
        return word
    try:
        return " ".join(shlex.split(word))
    except ValueError:  # Bash has kinds of quotes that POSIX lacks.
        return word
