"""Which files a sandbox shows to the project's code, and which it hides."""

import glob
import os
import re
import stat
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sizeup import config
from sizeup.config import agent_command
from sizeup.config.settings import Settings
from sizeup.environment import cache_dir, config_dir, data_dir
from sizeup.errors import UsageError
from sizeup.workspace import artifacts, git_directory, git_settings
from sizeup.workspace.git import Repo
from sizeup.workspace.machine import user_home, variables

# Where people keep their own files, and where services listen.
_PRIVATE = (
    "/home", "/root", "/Users", "/Volumes", "/mnt", "/media", "/srv", "/run", "/tmp", "/var/tmp",
    "/var/folders", "/etc/shadow", "/etc/ssh", "/etc/ssl/private",
)  # fmt: skip
_MIXED_FOLDERS = (".local", ".local/share", ".local/state", ".config", ".cache")
_MAX_DEPTH = 3  # at which the checkout is searched for installed packages


class View(NamedTuple):
    """The files that commands see: all but `hidden`, in which only `readable` show."""

    hidden: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    private: tuple[str, ...] = ()  # no folder that holds one of these may show whole
    checkout: str = ""

    def hides(self, path: str) -> bool:
        is_shown = any(holds(folder, path) for folder in self.readable)
        return not is_shown and any(holds(folder, path) for folder in self.hidden)

    def is_too_wide(self, folder: str) -> bool:
        return any(holds(folder, path) for path in self.private)


def view(
    settings: Settings,
    repo: Repo,
    also: Iterable[str] = (),
    *,
    trusted: bool = False,
    siblings: Collection[str] = (),
) -> View:
    """Hides the home folder and the checkout whole, since no list names all that is private.

    What shows again is the user's programs and installed packages, and the paths in `also`. On
    their own request, so do `siblings` of the checkout and what their ordinary variables name.
    """
    own = _real([user_home.folder(), repo.root, repo.common_dir])
    own |= _real([data_dir(), config_dir(), cache_dir()])
    unreadable = (os.path.join(repo.root, os.path.expanduser(p)) for p in settings.unreadable)
    secrets = _real([*user_home.secret_paths(), *unreadable, *_secrets_in(siblings)])
    roots = _real([*_PRIVATE, os.environ.get("TMPDIR", "")]) - {"/"}
    hidden = _outermost({*own, *secrets, *roots} - {"/"})
    mixed = _real(map(user_home.real_path, _MIXED_FOLDERS))
    whole = View(hidden, (), tuple({*own, *mixed, *_real(_PRIVATE)}), repo.root)

    names = (*user_home.TOOLCHAINS, *user_home.INSTALLED, *user_home.CACHES)
    wanted = [*map(user_home.real_path, names), *user_home.named_paths(), *siblings]
    wanted += [*_programs(settings, repo.root, hidden), *_borrowed(repo, trusted=trusted)]
    if trusted:
        ordinary = variables.in_sandbox(settings, (), trusted=True).values()
        wanted += [path for value in ordinary for path in user_home.paths_in(value)]
        wanted += _editable_sources(repo.root)
    # A link is named as well as its target, since the link itself may be in a hidden folder.
    there = {os.path.normpath(path) for path in wanted if os.path.isabs(path)}
    narrow = [p for p in there if os.path.exists(p) and not whole.is_too_wide(os.path.realpath(p))]
    paths = _outermost({*narrow, *_real(narrow)})
    shown = [part for path in paths for part in _without(path, secrets)]
    shown += filter(os.path.exists, also)
    return whole._replace(readable=tuple(filter(whole.hides, shown)))


def sockets(seen: View) -> tuple[str, ...]:
    """The user's listening sockets that are in view. A read-only mount would not close them."""
    found = []
    with suppress(OSError):
        listed = os.fsdecode(Path("/proc/net/unix").read_bytes())
        for path in sorted(_real(re.findall(r"(?m) \d+ (/.+)$", listed))):
            if not (seen.hides(path) or holds("/dev", path)):
                with suppress(OSError):
                    found += [path] if stat.S_ISSOCK(os.stat(path).st_mode) else []
    return tuple(found)


def _secrets_in(folders: Iterable[str]) -> list[str]:
    inside = (f"{folder}/{name}" for folder in folders for name in os.listdir(folder))
    return [path for path in inside if artifacts.is_secret(path) or path.endswith("/.git")]


def _programs(settings: Settings, root: str, hidden: Collection[str]) -> Iterator[str]:
    """The folders of the programs that the user can start, and of those that settings name."""
    lines = [settings.agent_cmd, *settings.acp_agents.values()]
    with suppress(UsageError):  # What the project's own file names must not widen the view.
        lines += _commands(settings) - (_commands(config.load(root)) - _commands(config.load(None)))
    files = [file.path for line in lines if line for file in agent_command.started(line)]
    pythons = [f"{venv}/bin/python" for venv in (sys.prefix, *_environments(root))]
    files += [path for path in pythons if Path(path).resolve().name.startswith(("python", "pypy"))]
    for folder in filter(os.path.isabs, os.get_exec_path()):
        yield from (folder, _prefix(f"{folder}/program"))
        files += _links_into(folder, tuple(f"{place}/" for place in hidden))
    for file in filter(os.path.isabs, files):
        yield file if file.startswith(f"{root}/") and "/bin/" not in file else _prefix(file)
        if (target := os.path.realpath(file)) != file:
            yield _prefix(target)
    yield from (str(Path(__file__).parents[1]), sys.base_prefix)
    names = ("VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "GOROOT")
    yield from (os.environ.get(name, "") for name in names)


def _links_into(folder: str, places: tuple[str, ...]) -> list[str]:
    """The targets of the links in `folder` that lead into one of `places`."""
    with suppress(OSError), os.scandir(folder) as entries:
        targets = (os.readlink(entry.path) for entry in entries if entry.is_symlink())
        paths = (os.path.normpath(os.path.join(folder, target)) for target in targets)
        return [path for path in paths if path.startswith(places)]
    return []


def _commands(settings: Settings) -> set[str | None]:
    return {*(settings.checks or ()), *(settings.setup or ()), settings.preview_command}


def _prefix(program: str) -> str:
    """The folder that a program was installed into, or the program if it stands alone."""
    before, modules, _ = program.partition("/node_modules/")
    if modules:
        return f"{before}/node_modules"
    folder = os.path.dirname(program)
    return os.path.dirname(folder) if os.path.basename(folder) in ("bin", "shims") else program


def _borrowed(repo: Repo, *, trusted: bool) -> Iterator[str]:
    """What a workspace uses of the checkout: git's objects, the hooks and installed packages."""
    if trusted:  # A stranger's workspace has its own history, without the stash.
        yield from (f"{repo.common_dir}/objects", f"{repo.common_dir}/lfs")
        modules = glob.escape(f"{repo.common_dir}/modules")
        for depth in range(1, 2 * _MAX_DEPTH):
            yield from glob.glob(f"{modules}/{'*/' * depth}objects")
        with suppress(OSError):
            yield from Path(repo.common_dir, "objects/info/alternates").read_text().splitlines()
    for hook in git_directory.hook_files(repo, git_settings.read_config(repo)).values():
        folder = os.path.dirname(hook)
        yield from (hook, os.path.dirname(folder) if folder.endswith("/_") else folder)  # husky
    if not os.path.islink(modules := f"{repo.root}/node_modules"):
        yield modules


def _environments(root: str) -> list[str]:
    """The Python environments near the top of the checkout."""
    top = glob.escape(root)
    folders = (f"{top}/{'*/' * depth}{last}" for depth in range(_MAX_DEPTH) for last in ("*", ".*"))
    return [os.path.dirname(file) for at in folders for file in glob.glob(f"{at}/pyvenv.cfg")]


def _editable_sources(root: str) -> Iterator[str]:
    """The folders outside the checkout that the user has installed with `pip install -e`."""
    for environment in filter(None, (os.environ.get("VIRTUAL_ENV"), f"{root}/.venv")):
        for file in Path(environment).glob("lib/*/site-packages/*.pth"):
            with suppress(OSError):
                lines = os.fsdecode(file.read_bytes()).splitlines()
                yield from (line for line in lines if not holds(root, line))


def _without(path: str, secrets: Collection[str]) -> Iterator[str]:
    """`path`, or if it holds a secret, all else in it."""
    real = os.path.realpath(path)
    if any(holds(secret, real) for secret in secrets):
        return
    if any(holds(real, secret) for secret in secrets):
        for name in sorted(os.listdir(path)):
            yield from _without(f"{path}/{name}", secrets)
    else:
        yield path


def _real(paths: Iterable[str]) -> set[str]:
    given = (path for path in set(paths) if os.path.isabs(path) and os.path.exists(path))
    return set(map(os.path.realpath, given))


def _outermost(paths: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted(p for p in paths if not any(str(up) in paths for up in Path(p).parents)))


def holds(folder: str, path: str) -> bool:
    return path == folder or path.startswith(f"{folder.rstrip('/')}/")
