"""Tells a change to comments or docstrings alone from one to the code."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Literal, NamedTuple

LARGEST_LEXED = 300_000  # characters; a larger file's change is taken to be to its code

# Comments that a compiler, an interpreter or a test runner obeys.
_DIRECTIVE = (
    r"^#[!\[]|coding[:=]|frozen_string_literal|go:\w|\+build|#cgo|#include|//export |<reference "
    r"|@ts-|@jsx|@flow|-environment|__PURE__|webpack[A-Z]|Output:|@(?:dataProvider|test|depends)"
    r"|pragma|istanbul|[cv]8 ignore"
)
_EXAMPLE = r">>>|```|^//[/!] {5}|@example"


def only_wording(path: str, old: str, new: str) -> Literal["prose", "examples"] | None:
    """None if the code changed. "examples" is wording that a test may run, such as a docstring."""
    if max(len(old), len(new)) > LARGEST_LEXED or old.startswith("#!") != new.startswith("#!"):
        return None
    if path.endswith((".py", ".pyi")) and _python_tree(old) and not _python_tree(new):
        return None
    before, after = _layers(path, old), _layers(path, new)
    if not before or not after or before.code != after.code:
        return None
    return "prose" if before.examples == after.examples else "examples"


class _Layers(NamedTuple):
    code: list[str]  # its lines, without comments
    examples: list[str]


def _layers(path: str, text: str) -> _Layers | None:
    code, docstrings, comments = [], [], []
    for kind, piece in _tokens(path, text):
        if kind == "string":  # Blank lines and spaces at a line's end count inside a string.
            code.append(repr(piece))
        elif kind == "code" or re.search(_DIRECTIVE, piece):
            code.append(piece)
        elif kind == "docstring":
            docstrings.append(piece)
        else:
            comments.append(piece)
            code.append("\n" * ("\n" in piece))
    if not code:
        return None
    runnable = comments if re.search(_EXAMPLE, "\n".join(comments), re.M) else []
    lines = [line.rstrip() for line in "".join(code).split("\n") if line.strip()]
    return _Layers(lines, docstrings + runnable)


def _tokens(path: str, text: str) -> Iterator[tuple[str, str]]:
    """Pieces of `text`, each as code, string, comment or docstring. None in an unknown language."""
    from pygments.lexers import find_lexer_class_for_filename

    if not (lexer := find_lexer_class_for_filename(path)):
        return
    python = path.endswith((".py", ".pyi"))
    docstrings = _docstring_lines(text) if python else set()
    line = 1
    for at, token, piece in lexer().get_tokens_unprocessed(text):
        kind = str(token).removeprefix("Token.")
        # A lexer takes the end of an address in markup, such as JSX, for a comment.
        if kind.startswith("Comment") and "Preproc" not in kind and text[at - 1 : at + 2] != "://":
            yield "comment", piece
        elif kind.startswith("Literal.String") and line in docstrings:
            yield "docstring", piece
        elif kind == "Literal.String.Doc" and not python:
            yield "comment", piece
        else:
            yield "string" if kind.startswith("Literal") else "code", piece
        line += piece.count("\n")


def _python_tree(text: str) -> ast.AST | None:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError):
            return None


def _docstring_lines(text: str) -> set[int]:
    """A lexer takes any string that starts a line for a docstring, be it an SQL query."""
    tree = _python_tree(text)
    return {
        line
        for node in (ast.walk(tree) if tree else ())
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        for line in range(node.lineno, (node.end_lineno or 0) + 1)
    }
