"""Finds the user's secrets in the files of a run, also where a copy was edited."""

import filecmp
import os
import re
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property

from sizeup.workspace import artifacts
from sizeup.workspace.files import Files
from sizeup.workspace.git import GitError, git
from sizeup.workspace.objects import split_z

_MAX_BYTES = 2**20  # that are read of any file
_SETTING = re.compile(r"""(?:export\s+)?["']?(?P<name>[^\s=#"']+?)["']?\s*[=:]\s*(?P<value>.+)""")
_SECRET_NAME = re.compile(r"KEY|SECRET|TOKEN|PASS|CREDENTIAL|PRIVATE|SALT|DSN|AUTH", re.IGNORECASE)
_LOGIN = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/]{60,}={0,2}")  # a line of a PEM file
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.-]{16,}")
_ORDINARY = re.compile(
    r"""(?ix) \W* (?: .{0,3} | [\d.]+[a-z]? | true | false | none | null | (?:hs|rs|es)\d+
    | postgres | mysql | root | admin | test | dev | password | secret | change.?(?:me|this)
    | https?://[^@]* | \.{0,2}/.* | \$.* ) \W*"""
)


class UsersSecrets:
    """`copied` are the user's files that the workspace, `files`, was given."""

    def __init__(self, files: Files, copied: Collection[str]) -> None:
        self._files = files
        self._checkout = files.repo.checkout
        self._copied = list(filter(artifacts.is_secret, copied))
        self._is_public: dict[str, bool] = {}

    def is_copy(self, file: str) -> bool:
        """Whether `file` is one of the copied secrets under another name, byte for byte."""
        for secret in (f"{self._checkout}/{name}" for name in self._copied):
            with suppress(OSError):
                if os.path.getsize(secret) and filecmp.cmp(secret, file, shallow=False):
                    return True
        return False

    def appear_in(self, file: str) -> bool:
        """Whether `file` holds a password or key that the project's commits do not."""
        content = _start_of(file) if self._telltales else ""
        lines = {line.strip() for line in content.splitlines()}
        return any(
            (telltale in lines if is_line else telltale in content)
            and not self._is_committed(telltale)
            for telltale, is_line in self._telltales.items()
        )

    @cached_property
    def _telltales(self) -> dict[str, bool]:
        """Text that gives a secret away, and whether it counts only as a whole line."""
        found = {}
        text = "\n".join(_start_of(f"{self._checkout}/{name}") for name in self._untracked())
        for line in map(str.strip, text.splitlines()):
            if _KEY_MATERIAL.fullmatch(line):
                found[line] = False
            elif setting := _SETTING.fullmatch(line):
                value = setting["value"].partition(" #")[0].strip(" \"',")
                if login := _LOGIN.search(value):
                    value = login[1]
                is_secret = login or _SECRET_NAME.search(setting["name"])
                if is_secret and not _ORDINARY.fullmatch(value):
                    found |= {value: False} if _RANDOM.fullmatch(value) else {line: True}
        return found

    def _untracked(self) -> set[str]:
        """An agent can read the secrets at the top of the checkout without being given them."""
        names = set(filter(artifacts.is_secret, os.listdir(self._checkout)))
        if names:
            listed = git(self._checkout, "--literal-pathspecs", "ls-files", "-z", "--", *names)
            names.difference_update(split_z(listed))
        return names.union(self._copied)

    def _is_committed(self, text: str) -> bool:
        """A default from .env.example is no secret."""
        if text not in self._is_public:
            try:
                self._files.git("grep", "--cached", "-qIF", "-f", "-", stdin=text)
                self._is_public[text] = True
            except GitError:
                self._is_public[text] = False
        return self._is_public[text]


def _start_of(path: str) -> str:
    if os.path.isfile(path):
        with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(_MAX_BYTES)
    return ""
