"""Asks a step's test runner to name each test, where that can be done by adding to the step."""

import re
import shlex
from collections.abc import Mapping

from sizeup.checks import languages, shell
from sizeup.checks.manifests import Tree

_MOST_SCRIPTS = 5  # that start one another


def variables(tree: Tree, env: Mapping[str, str]) -> dict[str, str]:
    """The variables that ask for a report. They reach a runner through any script or task."""
    present = [
        style
        for style in languages.SUITE_STYLES
        if style.report_variables and any(path.endswith(style.suffixes) for path in tree.files)
    ]
    return {
        name: f"{env.get(name, '')} {value}".strip()
        for style in present
        for name, value in style.report_variables.items()
    }


def arguments(tree: Tree, folder: str, command: str, report_folder: str) -> str:
    """What to put after `command`. Empty unless it ends in a runner that we know."""
    separators = ""
    for _ in range(_MOST_SCRIPTS):
        if not (words := _last_command(command)):
            break
        for style in languages.SUITE_STYLES:
            if style.called_script and (call := style.called_script(tree, folder, words)):
                separators += call.separator
                command = call.script
                break
        else:
            asked = _runner_arguments(" ".join(words))
            return asked and f"{separators} {asked.replace('{}', shlex.quote(report_folder))}"
    return ""


def _last_command(script: str) -> shell.Words:
    """The words of the command that ends `script`. Empty if more words would not reach it."""
    words = (shell.commands(script) or ((),))[-1]
    return words if words and script.rstrip().rstrip("'\"").endswith(words[-1]) else ()


def _runner_arguments(command: str) -> str:
    for style in languages.SUITE_STYLES:
        for pattern, asked in style.report_arguments.items():
            if re.search(pattern, command):
                return str(asked)
    return ""
