"""Which of CI's versions of a tool is nearest to this machine's."""

import re
import shutil
import subprocess
from functools import cache

from sizeup.checks.languages import LANGUAGES
from sizeup.environment import child_env

_VERSION_COMMANDS = {
    language.versions.tool: language.versions.command
    for language in LANGUAGES.values()
    if language.versions
}
TOOLS = tuple(dict.fromkeys([*_VERSION_COMMANDS, *LANGUAGES]))

_NUMBERS = re.compile(r"\d{1,9}(?:\.\d{1,9})*")
_USUAL_RELEASE = re.compile(
    r"(?i)[v^~>= ]*\d[\d.x*]*|stable|oldstable|latest|current|lts\b.*|node|"
)


def is_unusual(tool: str, wanted: str) -> bool:
    """Whether a version is a preview or another implementation, such as nightly or PyPy."""
    return tool in TOOLS and not _USUAL_RELEASE.fullmatch(wanted)


def distance(tool: str, wanted: str) -> tuple[int, ...]:
    """Sorts versions: this machine's first, and previews and other implementations last."""
    if not _USUAL_RELEASE.fullmatch(wanted):
        return (3,)
    asked, own = _numbers(wanted), installed(tool)
    if not asked or (wanted.endswith(".x") and own[: len(asked)] == asked):
        return (1,)
    if not own:  # The newest is the likeliest to be at hand.
        return (2, *(-number for number in asked))
    gaps = [abs(mine - theirs) for mine, theirs in zip(own[:2], asked, strict=False)]
    return (2, *gaps, *(-number for number in asked)) if any(gaps) else (0,)


@cache
def installed(tool: str) -> tuple[int, ...]:
    command = _VERSION_COMMANDS.get(tool)
    if not command or not shutil.which(command[0]):
        return ()
    try:
        # Away from the project, a version manager reads none of its files.
        done = subprocess.run(
            command, cwd="/", env=child_env({}), stdin=subprocess.DEVNULL, capture_output=True,
            text=True, errors="replace", timeout=10,
        )  # fmt: skip
    except (OSError, subprocess.TimeoutExpired):
        return ()
    return () if done.returncode else _numbers(done.stdout or done.stderr)


def _numbers(text: str) -> tuple[int, ...]:
    found = _NUMBERS.search(text)
    return tuple(map(int, found[0].split("."))) if found else ()
