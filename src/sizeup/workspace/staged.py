"""What the agent has told git, beyond what its files show."""

from collections.abc import Mapping
from typing import NamedTuple

EXECUTABLE = "100755"
_PLAIN = "100644"

Modes = Mapping[str, str]  # of each path in an index


class Staged(NamedTuple):
    added: list[str]
    removed: list[str]
    modes: dict[str, str]  # of the files that have become executable, or have stopped being so
    case_renames: dict[str, str]  # from the old spelling to the new


def between(before: Modes, after: Modes) -> Staged:
    added = sorted(after.keys() - before.keys())
    removed = sorted(before.keys() - after.keys())
    modes = {
        path: mode
        for path, mode in after.items()
        if {mode, before.get(path, _PLAIN)} == {EXECUTABLE, _PLAIN}
    }
    return Staged(added, removed, modes, case_renames(removed, added))


def case_renames(removed: list[str], added: list[str]) -> dict[str, str]:
    spellings = {path.casefold(): path for path in added}
    return {old: new for old in removed if (new := spellings.get(old.casefold()))}
