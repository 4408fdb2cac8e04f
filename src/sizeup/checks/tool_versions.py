"""Finds the version of a tool that CI names, among those that the machine has."""

import glob
import os
import re
import shutil
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sizeup import process
from sizeup.checks.languages.language import Versions

# Version managers that keep every tool in the same way.
_MANAGED = (
    "~/.local/share/mise/installs/{tool}/*/bin",
    "~/.asdf/installs/{tool}/*/bin",
    "/opt/hostedtoolcache/{tool}/*/*/bin",
)
_NUMBER = re.compile(r"\d+(?:\.\d+)*")


class Choice(NamedTuple):
    program: str | None = None  # None if any will do, or the machine lacks the version
    note: str | None = None


def choose(versions: Versions, named: str, run: Callable[[Sequence[str]], process.Exit]) -> Choice:
    """`named` is as in CI: "3.12" or "20.x". A range, or a word such as "lts", takes any.

    This looks on the user's own PATH. A workspace's programs come and go with each job.
    """
    plain = re.fullmatch(r"v?(\d+(?:\.\d+)?)(?:\.[\dx*]+)*", named)
    if not plain:
        return Choice()
    parts = plain[1].split(".")[: versions.significant_parts]
    name, *arguments = versions.command
    usual = shutil.which(name)
    printed = _NUMBER.search(run([usual, *arguments]).output) if usual else None
    if printed and printed[0].split(".")[: len(parts)] == parts:
        return Choice(usual)
    if found := _installed(versions, ".".join(parts)):
        return Choice(found)
    if not printed:
        return Choice()  # The step that needs the tool will say that it is missing.
    return Choice(note=f"CI uses {versions.tool} {named}, and your PATH has only {printed[0]}.")


def _installed(versions: Versions, number: str) -> str | None:
    name, fits = versions.command[0], re.compile(rf"(?<![\d.]){re.escape(number)}(?!\d)")
    for pattern in (*versions.folders, *_MANAGED):
        pattern = os.path.expanduser(pattern.format(tool=versions.tool))
        place = pattern.partition("*")[0].count("/")  # of the folder that is named by its version
        for folder in sorted(glob.glob(pattern), key=_numbers, reverse=True):
            first = _NUMBER.search(folder.split("/")[place])
            if first and fits.match(first[0]) and os.access(f"{folder}/{name}", os.X_OK):
                return f"{folder}/{name}"
    return shutil.which(f"{versions.tool}{number}")  # such as python3.12


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]
