"""Finds the text of the tasks and scripts that a command may start.

It goes by names alone and errs towards more, so it serves only to make sizeup more careful.
"""

import re
import shlex
from collections.abc import Iterator

from sizeup.checks import shell
from sizeup.checks.manifests import Tree, join, strings
from sizeup.records import table

MAX_PIECES, MAX_CHARACTERS = 60, 20_000

_PACKAGE_RUNNERS = r"npm|pnpm|yarn|bun|composer|run-[sp]|npm-run-all"
# For each runner, its files and a pattern for what the task NAME needs and does.
_RULE = r"^@?(?:[^\s:#][^:\n]* )?NAME(?: [^:\n]*)?::?(?!=)(.*(?:\n(?:[ \t].*)?(?=\n|\Z))*)"
_TASK_FILES = {
    "make": (("GNUmakefile", "makefile", "Makefile"), _RULE),
    "just": (("justfile", "Justfile", ".justfile"), _RULE),
    "task": (("Taskfile.yml", "Taskfile.yaml"), r"^  NAME:(.*(?:\n(?:   .*)?(?=\n|\Z))*)"),
    "tox": (("tox.ini",), r"^\[testenv:NAME\]((?:\n(?!\[).*)*)"),
    "nox": (("noxfile.py",), r"^def NAME\((.*(?:\n(?:[ \t].*)?(?=\n|\Z))*)"),
}


def behind(tree: Tree, folder: str, command: str) -> list[str]:
    """Each piece that `command` may start, and those that they may start in turn."""
    found = [command]
    for piece in found:
        for text in _named_in(tree, folder, piece):
            if text[:MAX_CHARACTERS] not in found and len(found) <= MAX_PIECES:
                found.append(text[:MAX_CHARACTERS])
    return found[1:]


def written_out(tree: Tree, folder: str, command: str) -> str:
    """One script with the commands of all those pieces, in the order in which they would run."""
    opened: set[str] = set()

    def lines_of(script: str) -> Iterator[str]:
        for words in shell.commands(script[:MAX_CHARACTERS]):
            line = shlex.join(words)
            pieces = list(_named_in(tree, folder, line))
            if not pieces and words[0] != "make":  # What Make has no rule for is a file.
                yield line
            for piece in pieces:
                if piece not in opened and len(opened) < MAX_PIECES:
                    opened.add(piece)
                    yield from lines_of(piece)

    return "\n".join(lines_of(command))


def _named_in(tree: Tree, folder: str, script: str) -> Iterator[str]:
    for words in shell.commands(script):
        programs = {shell.program([word]) for word in words[:4]}
        if any(re.fullmatch(_PACKAGE_RUNNERS, program) for program in programs):
            for manifest in ("package.json", "composer.json"):
                scripts = table(tree.data(folder, manifest), "scripts")
                names = (f"{when}{word}" for word in words for when in ("pre", "", "post"))
                yield from (line for name in names for line in strings(scripts.get(name)))
        for runner in sorted(programs & _TASK_FILES.keys()):
            yield from _tasks(tree, folder, runner, words[1:])
        for word in words[:3]:
            if "/" in word or word.endswith(".sh"):
                text = _script(tree, join(folder, word))
                yield from [text] if text else []


def _tasks(tree: Tree, folder: str, runner: str, words: tuple[str, ...]) -> Iterator[str]:
    files, pattern = _TASK_FILES[runner]
    text = tree.text(folder, tree.first(folder, *files))
    for name in (word for word in words[:20] if word in text):
        for body in re.findall(pattern.replace("NAME", re.escape(name)), text, re.M):
            needs, _, lines = body.replace("$(MAKE)", "make").partition("\n")
            yield f"{runner} {needs}" if runner in ("make", "just") else ""
            for variable in re.findall(r"\$[({](\w+)[)}]", lines):
                yield from re.findall(rf"(?m)^{variable} *[:?+]*= *(.*)", text)
            # What stands before a command: Make's @ and -, YAML's dash, tox's key.
            yield re.sub(r"(?m)^\s*(?:[@+-]+ ?(?:task: |cmd: )?|commands\w* *= *)", "", lines)


def _script(tree: Tree, path: str) -> str:
    """A shell script of the project's. It is read apart, as the plan does not rest on it."""
    text = Tree(tree.root).text("", path)
    return text if path.endswith(".sh") or re.match(r"#!.*\b(?:ba|z)?sh\b", text) else ""
