"""Where agents keep skills, which SKILL.md files are there now, and which are switched off."""

import os
import re
import time
import tomllib
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from stat import S_ISREG
from typing import Any, NamedTuple
from zlib import crc32

from sizeup import jsonc
from sizeup.environment import CLAUDE_MANAGED, agent_home, config_dir
from sizeup.index import freshness
from sizeup.records import table
from sizeup.skills.skill import BUILTIN, FILE_NAME, Origin, Skill
from sizeup.workspace.git import Repo

SHARED = os.path.join(".agents", "skills")
MAX_DEPTH = 6
MAX_OTHER_FOLDERS = 5000  # under one place, not counting the skills' own

_AGENTS = (".agents", ".claude", ".codex", ".gemini", ".cursor", ".opencode")


class Place(NamedTuple):
    folder: str
    origin: Origin
    plugin: str = ""


# Each file's path, to where it was found and a stamp that changes when it does.
Files = dict[str, tuple[Place, str]]


class Listing(NamedTuple):
    files: Files
    signature: str  # it changes when any of them does


class Switches(NamedTuple):
    """What the user's settings say about skills. A name may be a pattern, such as "acme:*"."""

    off: frozenset[str]
    off_paths: frozenset[str]
    manual: frozenset[str]

    def apply(self, skill: Skill, plugin: str) -> Skill:
        if not any(self):
            return skill
        folder = os.path.dirname(skill.path)
        names = {skill.name, os.path.basename(folder)}
        names |= {f"{plugin}:{name}" for name in names if plugin}
        off = not self.off.isdisjoint(names) or any(
            fnmatchcase(name, pattern) for pattern in self.off if "*" in pattern for name in names
        )
        if self.off_paths and not off:
            off = not self.off_paths.isdisjoint(map(os.path.realpath, (skill.path, folder)))
        manual = skill.manual or not self.manual.isdisjoint(names)
        return skill._replace(disabled=off, manual=manual)


def switches(repo: Repo | None, disabled: Sequence[str]) -> Switches:
    """Joins our own `disabled_skills` with the lists of Claude Code, Codex and Gemini CLI."""
    root = repo.root if repo else ""
    off: list[object] = list(disabled)
    overrides: dict[str, Any] = {}
    for settings in _claude_settings(root):
        overrides |= table(settings, "skillOverrides")
        for rule in _as_list(table(settings, "permissions").get("deny")):
            if rule == "Skill":
                off.append("*")
            elif denied := re.fullmatch(r"Skill\(/?(\S+?)(?: \*)?\)", str(rule)):
                off += [denied[1], denied[1].removesuffix(":*")]
    off += [name for name, state in overrides.items() if state == "off"]
    manual = [name for name, state in overrides.items() if state == "user-invocable-only"]

    for folder in _settings_folders("gemini", root):
        off += _as_list(table(_read(f"{folder}/settings.json"), "skills").get("disabled"))
    paths = []
    for folder in _settings_folders("codex", root):
        entries = _as_list(table(_read(f"{folder}/config.toml"), "skills").get("config"))
        for entry in map(table, entries):
            if entry.get("enabled") is False:
                off.append(entry.get("name"))
                if _is_path(path := entry.get("path")):
                    paths.append(os.path.join(folder, os.path.expanduser(str(path))))
    names = frozenset(name.lower() for name in off if isinstance(name, str))
    return Switches(names, frozenset(map(os.path.realpath, paths)), frozenset(manual))


def _settings_folders(agent: str, root: str) -> list[str]:
    """The user's folder for an agent, and the project's."""
    return [agent_home(agent), f"{root}/.{agent}"] if root else [agent_home(agent)]


def places(repo: Repo | None, configured: Sequence[str]) -> list[Place]:
    """Every folder to look in. Of two skills with one name, the earlier wins."""
    home = os.path.expanduser("~")
    root = repo.root if repo else ""
    claude, codex, gemini = map(agent_home, ("claude", "codex", "gemini"))
    opencode = f"{os.path.dirname(config_dir())}/opencode"
    personal = (f"{home}/.agents", claude, codex, gemini, f"{home}/.cursor", opencode)

    found = []
    if root:
        found += [Place(f"{root}/{agent}/skills", "project") for agent in _AGENTS]
        found.append(Place(f"{root}/.opencode/skill", "project"))
    for folder in configured:
        full = os.path.abspath(os.path.join(root, os.path.expanduser(folder)))
        found.append(Place(full, "configured"))
    found += [Place(os.path.abspath(f"{folder}/skills"), "user") for folder in personal]
    found += [Place(f"{opencode}/skill", "user"), Place("/etc/codex/skills", "user")]
    if os.path.isdir(f"{claude}/plugins"):
        found += [Place(folder, "plugin", name) for name, folder in _plugin_folders(claude, root)]
    for entry in _entries(f"{gemini}/extensions"):
        found.append(Place(f"{entry.path}/skills", "plugin", entry.name))
    found.append(Place(BUILTIN, "builtin"))
    if repo:
        found.append(Place(repo.state("skills"), "generated"))
    return found


class _Scan(NamedTuple):
    where: tuple[Place, ...]
    listing: Listing
    watched: list[tuple[str, list[bytes], list[int]]]  # a place's folder, paths in it, their stamps


_last_scan: _Scan | None = None


def scan(where: Sequence[Place]) -> Listing:
    """The skill files in each place. One that links make visible twice counts once.

    A server asks on every prompt, so the last answer is reused while nothing in it has changed.
    """
    global _last_scan
    last = _last_scan
    if last and last.where == tuple(where) and all(_unchanged(*one) for one in last.watched):
        return last.listing
    files: Files = {}
    seen: set[tuple[int, int]] = set()
    watched = []
    began = time.time_ns()
    for place in where:
        looked_at: dict[bytes, int] = {}
        for path, status in _walk(place.folder, looked_at):
            identity = (status.st_dev, status.st_ino)
            # Installers and build caches share one file between paths by hard links.
            if identity not in seen or status.st_nlink > 1:
                seen.add(identity)
                stamp = f"{status.st_ctime_ns} {status.st_size} {place.origin}"
                files.setdefault(path, (place, stamp))
        stamps = freshness.settle(list(looked_at.values()), began)
        watched.append((place.folder, list(looked_at), stamps))
    text = "\0".join([*files, *(stamp for _, stamp in files.values())])
    listing = Listing(files, f"{len(text)} {crc32(os.fsencode(text))}")
    _last_scan = _Scan(tuple(where), listing, watched)
    return listing


def _unchanged(folder: str, paths: list[bytes], stamps: list[int]) -> bool:
    try:
        return freshness.stamps(folder, paths) == stamps and bool(paths)
    except OSError:
        return not paths  # The folder was missing then, too.


def _walk(top: str, looked_at: dict[bytes, int]) -> Iterator[tuple[str, os.stat_result]]:
    """Each skill file under `top`. `looked_at` gains the change time of all that was found."""
    try:
        base = os.open(top, os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return

    def status_of(path: str) -> os.stat_result | None:
        inner = os.fsencode(path[len(top) + 1 :] or ".")  # A short path takes half the time.
        try:
            status = os.stat(inner, dir_fd=base)
        except OSError:
            looked_at[inner] = freshness.ABSENT
            return None
        looked_at[inner] = status.st_ctime_ns
        return status

    try:
        yield from _search(top, status_of)
    finally:
        os.close(base)


def _search(
    top: str, status_of: Callable[[str], os.stat_result | None]
) -> Iterator[tuple[str, os.stat_result]]:
    """Goes down level by level, and not into a skill's own folder."""
    level = [top]
    entered: set[str] = set()
    for _ in range(MAX_DEPTH + 1):
        deeper = []
        for folder in level:
            path, entries = f"{folder}/{FILE_NAME}", None
            if not (status := status_of(path)) or folder == top:
                status_of(folder)  # A file that is added to it changes its time.
                entries = _entries(folder)
            if not status:
                path = next((e.path for e in entries or () if e.name.lower() == "skill.md"), "")
                status = status_of(path) if path else None
            if status and S_ISREG(status.st_mode):
                yield path, status
                if folder != top:
                    continue
            if entries and len(entered) < MAX_OTHER_FOLDERS:
                real = os.path.realpath(folder)
                if real not in entered:
                    entered.add(real)
                    deeper += [entry.path for entry in entries if _may_hold_skills(entry)]
        level = sorted(deeper)


def _may_hold_skills(entry: os.DirEntry[str]) -> bool:
    hidden = entry.name[0] == "." or entry.name == "node_modules"
    return not hidden and (entry.is_symlink() or entry.is_dir())


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def _claude_settings(root: str) -> list[dict[str, Any]]:
    """The later ones win."""
    paths = [f"{agent_home('claude')}/settings.json"]
    if root:
        paths += [f"{root}/.claude/settings.json", f"{root}/.claude/settings.local.json"]
    paths.append(f"{CLAUDE_MANAGED}/managed-settings.json")
    parts = _entries(f"{CLAUDE_MANAGED}/managed-settings.d")
    paths += sorted(part.path for part in parts if fnmatchcase(part.name, "[!.]*.json"))
    return [_read(path) for path in paths]


def _plugin_folders(claude: str, root: str) -> Iterator[tuple[str, str]]:
    """Each plugin's name with a folder of its skills, for the project at `root`."""
    enabled: dict[str, Any] = {}
    for settings in _claude_settings(root):
        enabled |= table(settings, "enabledPlugins")
    installed = table(_read(f"{claude}/plugins/installed_plugins.json"), "plugins")
    for key, installs in installed.items():
        if enabled.get(key) is False:
            continue
        for install in map(table, _as_list(installs)):
            folder, project = install.get("installPath"), install.get("projectPath")
            if _is_path(folder) and (not _is_path(project) or _within(str(project), root)):
                listed = _read(f"{folder}/.claude-plugin/plugin.json").get("skills")
                for inner in filter(_is_path, ["skills", *_as_list(listed)]):
                    yield key.partition("@")[0], os.path.abspath(f"{folder}/{inner}")
                break


def _within(project: str, root: str) -> bool:
    return bool(root) and f"{os.path.realpath(project)}/".startswith(f"{root}/")


def _read(path: str) -> dict[str, Any]:
    if not os.path.isfile(path):
        return {}
    try:
        with open(path, encoding="utf-8-sig") as file:
            return table((tomllib if path.endswith(".toml") else jsonc).loads(file.read()))
    except (OSError, ValueError, RecursionError):
        return {}


def _is_path(value: object) -> bool:
    return isinstance(value, str) and bool(value) and value.isprintable()


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]
