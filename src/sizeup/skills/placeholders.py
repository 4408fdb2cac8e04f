"""Fills in the placeholders that agents allow in a skill's text, such as $ARGUMENTS."""

import os
import re

from sizeup.request import Request
from sizeup.skills.skill import Skill
from sizeup.text import printable

_PLACEHOLDER = (
    r"\$\{?(?P<variable>CLAUDE_(?:SKILL_DIR|PLUGIN_ROOT|PROJECT_DIR))\}?|(?P<base>\{baseDir\})"
    r"|\$ARGUMENTS(?:\[(?P<index>\d{1,2})\])?|(?<![\w\\])\$(?P<digit>\d)(?![\d.,]?\d)"
    r"|(?<!\S)!`(?P<command>[^`\n]+)`"
)
_LONGEST_ARGUMENTS = 300


def filled(skill: Skill, request: Request) -> str:
    """The skill's body with its placeholders filled in. An inline command is never run."""
    if not any(mark in skill.body for mark in ("$", "{baseDir}", "!`")):
        return skill.body
    called = re.search(rf"(?im)[/$:]{re.escape(skill.name)}\b[ \t]*(.*)", request.text[:6000])
    arguments = called[1] if called else request.text
    # A stranger's words stay where the prompt marks them as such.
    can_quote = request.trusted and len(arguments) <= _LONGEST_ARGUMENTS
    folder = os.path.dirname(skill.path)
    folders = {"CLAUDE_PLUGIN_ROOT": plugin_root(folder), "CLAUDE_PROJECT_DIR": "."}

    def value(found: re.Match[str]) -> str:
        if found["command"]:
            return f"(run `{found['command']}` to see this)"
        if found["variable"] or found["base"]:
            return printable(folders.get(found["variable"], folder))
        if found["digit"]:
            in_code = skill.body.count("```", 0, found.start()) % 2
            if in_code or not (called and request.trusted):
                return found[0]  # This "$1" belongs to the shell or to SQL, or is a price.
        if not can_quote:
            return "(see the request)"
        if position := found["index"] or found["digit"]:
            return "".join(arguments.split()[int(position) :][:1])
        return arguments

    return re.sub(_PLACEHOLDER, value, skill.body)


def plugin_root(folder: str) -> str:
    return folder.rpartition("/skills/")[0] or folder
