"""The home folder that a workspace's commands get. It lasts from run to run, so caches stay warm.

It holds links to the user's toolchains, and copies of their tools' settings without the logins.
Where the kernel allows it, their caches show through it, and what is written to those stays here.
"""

import hashlib
import os
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from sizeup import process
from sizeup.workspace.disk import remove
from sizeup.workspace.machine import cache_mounts, user_home
from sizeup.workspace.machine.bubblewrap import script_command
from sizeup.workspace.sandbox import View, holds

# Installers add programs here, so these are folders of links, and not links themselves.
_PROGRAM_FOLDERS = (".local/bin", ".cargo/bin", "go/bin", ".bun/bin", ".local/share/uv/python")
_NOT_LINKED = (".cache/pypoetry/virtualenvs", ".local/share/virtualenvs", ".local/share/uv/tools")
_UNSIGNED = "\n[commit]\n\tgpgsign = false\n[tag]\n\tgpgsign = false\n"  # The keys are hidden.

_can_overlay: dict[int, bool] = {}  # for each file system


class PrivateHome:
    def __init__(
        self,
        path: str,
        work_folder: str,
        view: View,
        admitted: Collection[str],
        *,
        git_settings: bool,
    ) -> None:
        """`admitted` are the paths that the user has let through, with any logins in them."""
        self.path = path
        self._work_folder = work_folder
        self._view = view
        self._admitted = admitted
        self._git_settings = git_settings
        self._moved = {
            cache: f".cache/moved/{hashlib.sha256(os.fsencode(cache)).hexdigest()[:12]}"
            for cache in user_home.moved_caches()
            if not os.path.isfile(cache) and not view.is_too_wide(cache)
        }

    def variables(self, inherited: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
        """What must be set on top of `inherited` for a command that is to have `given`."""
        found = {"HOME": self.path}
        for name, value in inherited.items():
            found |= {name: f"{self.path}/{self._moved[value]}"} if value in self._moved else {}
        for part, name in user_home.MOVED_BY.items():
            found |= {name: f"{self.path}/{part}"} if name in inherited else {}
        found |= given
        search = found.get("PATH") or inherited.get("PATH", os.defpath)
        programs = (f"{self.path}/{name}" for name in _PROGRAM_FOLDERS if name.endswith("/bin"))
        return found | {"PATH": os.pathsep.join([search, *programs])}

    def refresh(self) -> None:
        """Makes the links and copies anew. No command may be running, since it could swap them."""
        remove(self._work_folder)
        for name in (".cache", ".config", *_PROGRAM_FOLDERS, *self._caches):
            self._folder(name)
        for name, target in self._links():
            if not os.path.exists(
                link := f"{self._folder(os.path.dirname(name))}/{Path(name).name}"
            ):
                remove(link)
                os.symlink(target, link)
        for name, text in self._settings().items():
            remove(file := f"{self._folder(os.path.dirname(name))}/{Path(name).name}")
            Path(file).write_text(text, errors="surrogateescape")

    @contextmanager
    def mounted(self) -> Iterator[list[str]]:
        """Gives the words to put before a command, for it to see the user's caches in here."""
        if not self._overlaid:
            yield []
            return
        os.makedirs(self._work_folder, exist_ok=True)
        work = tempfile.mkdtemp(dir=self._work_folder)
        try:
            words = []
            for number, (name, cache) in enumerate(self._overlaid.items()):
                os.mkdir(f"{work}/{number}")
                words += [cache, f"{self.path}/{name}", f"{work}/{number}", f"{self.path}/{name}"]
            yield [*script_command(cache_mounts), *words, "--"]
        finally:
            remove(work)

    @cached_property
    def _overlaid(self) -> dict[str, str]:
        """The user's own folder, for each that shows through."""
        named = (*user_home.INSTALLED, *user_home.CACHES)
        sources = {name: user_home.real_path(name) for name in named}
        sources |= {name: cache for cache, name in self._moved.items()}
        there = {name: os.path.realpath(path) for name, path in sources.items()}
        usable = {
            name: path
            for name, path in there.items()
            if os.path.isdir(path) and os.access(path, os.R_OK) and not self._view.is_too_wide(path)
        }
        return usable if usable and _overlays_work(os.path.dirname(self._work_folder)) else {}

    @cached_property
    def _caches(self) -> set[str]:
        """The folders that are the home's own, whatever the user has in their place."""
        return {*user_home.CACHES, *self._overlaid, *self._moved.values()}

    def _links(self) -> Iterator[tuple[str, str]]:
        """Each name in the user's home that the sandbox shows, with where it is."""
        home = user_home.folder()
        targets = {n: user_home.real_path(n) for n in (*user_home.TOOLCHAINS, *user_home.INSTALLED)}
        shown = (path for path in (*self._view.readable, *self._admitted) if holds(home, path))
        targets |= {os.path.relpath(path, home): path for path in shown if path != home}
        for name, target in targets.items():
            if os.path.exists(target) and not holds(target, self.path):
                yield from self._links_under(name, target)

    def _links_under(self, name: str, target: str) -> Iterator[tuple[str, str]]:
        own = (*self._caches, *_NOT_LINKED)
        if any(holds(folder, name) for folder in own):
            return
        inner = (*own, *_PROGRAM_FOLDERS, *user_home.PACKAGE_SETTINGS, ".config/git")
        if not (os.path.isdir(target) and any(holds(name, path) for path in inner)):
            yield name, target
            return
        for entry in sorted(os.listdir(target)):
            if not entry.startswith("."):  # Those are locks and records, which tools must write.
                yield from self._links_under(f"{name}/{entry}", f"{target}/{entry}")

    def _settings(self) -> dict[str, str]:
        names = (
            *(user_home.GIT_SETTINGS if self._git_settings else ()),
            *user_home.PACKAGE_SETTINGS,
        )
        # With no .zshrc, zsh asks a new user's questions.
        texts = {".zshrc": "", ".gitconfig": "", ".config/pnpm/rc": ""}
        for name, text in user_home.settings_texts(names).items():
            is_admitted = any(holds(path, user_home.real_path(name)) for path in self._admitted)
            texts[name] = text if is_admitted else user_home.without_logins(text)
            for cache in sorted(self._moved.keys() & user_home.paths_in(text), reverse=True):
                texts[name] = texts[name].replace(cache, f"{self.path}/{self._moved[cache]}")
        texts[".gitconfig"] += _UNSIGNED
        # pnpm would make a store inside the project, since it cannot hard-link from this one.
        store = f"store-dir={self.path}/.local/share/pnpm/store\n"
        texts[".config/pnpm/rc"] = store + texts[".config/pnpm/rc"]
        return texts

    def _folder(self, name: str) -> str:
        """Makes this a real folder. A command may have left a link to anywhere in its place."""
        path = self.path
        for part in ("", *Path(name).parts):
            path = os.path.join(path, part).rstrip("/")
            if os.path.islink(path) or not os.path.isdir(path):
                remove(path)
                os.mkdir(path)
            elif not os.access(path, os.R_OK | os.W_OK | os.X_OK):
                os.chmod(path, 0o700)
        return path


def _overlays_work(folder: str) -> bool:
    """That takes Linux 5.11, and a file system that can hold the changes."""
    os.makedirs(folder, exist_ok=True)
    if (device := os.stat(folder).st_dev) not in _can_overlay:
        trial = tempfile.mkdtemp(dir=folder)
        cache, private, work = (tempfile.mkdtemp(dir=trial) for _ in range(3))
        argv = [*script_command(cache_mounts), cache, private, work, private, "--", "/bin/true"]
        _can_overlay[device] = not process.run(argv, cwd="/", env={}, timeout=60).code
        remove(trial)
    return _can_overlay[device]
