"""Finds the tests in a source file, and tells new tests from edits to those that were there.

A file is read as blocks: a line, and all that is indented under it. That holds well enough in any
language, and a file that is misread only costs a review.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sizeup.checks.languages.suite_style import SuiteStyle

MOST_DEPTH = 50
_WORD = re.compile(r"[A-Za-z_]\w*")
_COMMENT = re.compile(r"(?:#(?![\[!]|\w)|//(?!go:| *\+build)|/\*|\* |\*/|\*$)")
_MARKER = re.compile(r"@\w|#\[|\[[A-Z].*\]$")  # a decorator or an attribute of what follows
_CONTINUATION = re.compile(r"[)\]}]|end\b|\{$")
_IMPORT = re.compile(
    r"(?:import|from|use|using|#include)\b|(?:(?:const|var|let) [^=]*= *)?require\w*[ (]['\"]"
    r"[^'\"]*['\"]\)?[\w.]*;?$"
)
_IMPORT_WORDS = {"import", "require"}
_FUNCTION = re.compile(r"(?:\w+ )*(?:def|func|fn|function) ")
_DEFINITION = re.compile(
    r"(?:\w+ )*(?:def|func|fn|function|class|const|let|var|type|interface|struct) (\w+)"
    r"|(\w+)(?:: [^=]+)? :?= "
)


@dataclass
class _Block:
    indent: int
    first_line: int
    last_line: int
    head: list[str]  # its markers and its opening line
    children: list["_Block"] = field(default_factory=list)
    closing: list[str] = field(default_factory=list)
    test: str = ""  # its name, if it is a test

    @property
    def text(self) -> str:
        return "\n".join([*self.head, *(child.text for child in self.children), *self.closing])


class DefinedTest(NamedTuple):
    name: str
    text: str
    first_line: int  # counted from 0


def tests_in(style: SuiteStyle, text: str) -> list[DefinedTest]:
    return [DefinedTest(b.test, b.text, b.first_line) for b in _tests(_blocks(style, text))]


def only_adds_tests(style: SuiteStyle, old: str, new: str) -> bool:
    """Whether `new` is `old` with more tests, and with nothing that could reach the old ones."""
    before, after = _blocks(style, old), _blocks(style, new)
    old_imports, old_code = _split_imports(before)
    new_imports, new_code = _split_imports(after)
    old_text, new_text = ("\n".join(b.text for b in code) for code in (old_code, new_code))
    # An import that goes, or that takes over a name in use, changes what the old tests call.
    in_use = set(re.findall(r"(?<![\w.])([A-Za-z_]\w*)[(.]", old_text)) - _IMPORT_WORDS
    if old_imports.keys() - new_imports.keys() or (new_imports - old_imports).keys() & in_use:
        return False
    return _only_adds(old_code, new_code, set(_WORD.findall(old_text)), new_text)


def made_to_fail(style: SuiteStyle, text: str, names: Sequence[str]) -> str | None:
    """`text` in which those tests fail as soon as they start. None if that cannot be written."""
    lines = text.split("\n")
    tests = [block for block in _tests(_blocks(style, text)) if block.test in names]
    if not (style.failing_statement and tests):
        return None
    for test in sorted(tests, key=lambda block: -block.first_line):
        rows = range(test.first_line, test.last_line + 1)
        opening = next((n for n in rows if _opens_body(lines[n], test.indent)), None)
        if opening is not None and opening < test.last_line:
            body = next(line for line in lines[opening + 1 :] if line.strip())
            lines.insert(opening + 1, body[: _indent(body)] + style.failing_statement)
        else:  # The whole test stands on one line.
            start = r"(\): |(?:=>|\)) *\{ *)"
            at = test.last_line
            lines[at] = re.sub(start, rf"\1{style.failing_statement}; ", lines[at], count=1)
    result = "\n".join(lines)
    return result if result != text else None


def _opens_body(line: str, indent: int) -> bool:
    at_its_level = _indent(line) == indent and not _MARKER.match(line.strip())
    return at_its_level and bool(re.search(r"(?:[:{]|\bdo)\s*(?:(?:#|//).*)?$", line))


def _only_adds(old: list[_Block], new: list[_Block], old_words: set[str], whole: str) -> bool:
    unmatched: dict[str, deque[_Block]] = defaultdict(deque)
    for block in old:
        unmatched[_squeezed(block.head)].append(block)
    added = []
    for block in new:
        if not (same_head := unmatched[_squeezed(block.head)]):
            added.append(block)
            continue
        earlier = same_head.popleft()
        if _squeezed([earlier.text]) == _squeezed([block.text]):
            continue
        is_group = not block.test and not _FUNCTION.match(block.head[-1])
        if not is_group or _squeezed(earlier.closing) != _squeezed(block.closing):
            return False
        if not _only_adds(earlier.children, block.children, old_words, whole):
            return False
    if any(unmatched.values()):
        return False
    old_tests = {block.test for block in old}
    return all(_is_harmless(block, old_tests, old_words, whole) for block in added)


def _is_harmless(block: _Block, old_tests: set[str], old_words: set[str], whole: str) -> bool:
    """A new test, a new group of tests, or a new helper that only new code calls."""
    if block.test:
        return block.test not in old_tests
    defined = _DEFINITION.match(block.head[-1])
    name = defined and (defined[1] or defined[2])
    if name in old_words or ".only" in block.head[-1]:
        return False
    if any(_tests([block])):
        return True
    # What nothing calls by name is called by the runner, for every test.
    return bool(name) and len(re.findall(rf"\b{name}\b", whole)) > 1


def _split_imports(blocks: list[_Block]) -> tuple[Counter[str], list[_Block]]:
    """The words of the imports, and the other blocks."""
    words: Counter[str] = Counter()
    code = []
    for block in blocks:
        if _IMPORT.match(block.text.replace("\n", " ")):
            words.update(_WORD.findall(block.text))
        else:
            code.append(block)
    return words, code


def _squeezed(lines: list[str]) -> str:
    return re.sub(r"\s+", "", "".join(lines))


def _tests(blocks: list[_Block]) -> Iterator[_Block]:
    """A function inside a test, or inside another function, is no test of its own."""
    for block in blocks:
        if block.test:
            yield block
        elif not _FUNCTION.match(block.head[-1]):
            yield from _tests(block.children)


def _blocks(style: SuiteStyle, text: str) -> list[_Block]:
    top = _Block(-1, 0, 0, [])
    open_blocks, every = [top], []
    for number, line, in_string in _code_lines(text):
        indent, words = _indent(line), line.strip()
        if in_string:
            open_blocks[-1].closing.append(repr(line))
        else:
            while open_blocks[-1].indent > indent:
                open_blocks.pop()
            last = open_blocks[-1]
            if last.indent == indent and _CONTINUATION.match(words):
                last.closing.append(words)
            elif last.indent == indent and _is_only_markers(last):
                last.head = [last.text, words]
                last.children, last.closing = [], []
            elif len(open_blocks) > MOST_DEPTH:
                last.closing.append(words)
            else:
                if last.indent == indent:
                    open_blocks.pop()
                block = _Block(indent, number, number, [words])
                open_blocks[-1].children.append(block)
                open_blocks.append(block)
                every.append(block)
        for block in open_blocks:
            block.last_line = number
    for block in every:
        block.test = _test_name(style, block)
    return top.children


def _is_only_markers(block: _Block) -> bool:
    return bool(_MARKER.match(block.head[-1])) and not block.head[-1].endswith(("{", "}"))


def _test_name(style: SuiteStyle, block: _Block) -> str:
    # A long title may stand on the line after the call, or after a table of cases.
    opening = "\n".join([*block.head, *(child.head[0] for child in block.children[:1])])
    for text in (opening, "\n".join([*block.head, *block.closing[:1]])):
        for pattern in style.definitions:
            found = re.search(pattern, text, re.MULTILINE)
            if found and found.start() < len("\n".join(block.head)):
                return found[found.lastindex or 0]
    return ""


def _code_lines(text: str) -> Iterator[tuple[int, str, bool]]:
    """Each line that is not blank or a comment, and whether it starts inside a long string."""
    quote = ""
    for number, line in enumerate(text.removeprefix("\ufeff").split("\n")):
        in_string = bool(quote)
        if not in_string and (not line.strip() or _COMMENT.match(line.strip())):
            continue
        for found in re.findall(r'"""|\'\'\'|`', line):
            quote = "" if found == quote else quote or found
        yield number, line.rstrip(), in_string


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def names_test(reported: str, name: str) -> bool:
    """Whether a runner's name for a test is that of the test called `name` in its source."""
    parts = re.split(r"%\w|\$\{[^}]*\}|[$#]\{?\w+\}?", name)  # A title may be a template.
    words = [re.findall(r"[^\W_]+", part) for part in parts]
    pattern = ".*".join(r"[\W_]*".join(part) for part in words if part)
    return bool(pattern and re.search(rf"(?i)(?<![^\W_]){pattern}(?![^\W_]|_[^\W_])", reported))
