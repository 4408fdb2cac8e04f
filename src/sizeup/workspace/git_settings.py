"""Which of the user's git settings another git directory gets, and how they are written."""

import re
import shlex
from collections.abc import Sequence

from sizeup.workspace import objects
from sizeup.workspace.git import Repo, git

Config = Sequence[tuple[str, str]]

# These describe the user's own git directory. Includes are read there, since their conditions
# would not hold anywhere else.
_ABOUT_THE_PLACE = re.compile(
    r"include(if)?\.|extensions\.(?!partialclone)|safe\.|maintenance\.|lfs\.storage"
    r"|core\.(worktree|bare|repositoryformatversion|hookspath|sharedrepository)$"
    r"|remote\..*\.pushurl$"
)
_SECRET = re.compile(r"credential\.|.*\.\w*(token|pass|password|secret|key|header)$")
_LOGIN = re.compile(r"(https?://)[^/@\s]*@|(\w://)[^/@\s:]*:[^/@\s]*@")
# Any other setting could hold a secret, such as an alias with a token in it.
_FOR_STRANGERS = re.compile(
    r"core\.(autocrlf|eol|safecrlf|filemode|ignorecase|symlinks|precomposeunicode|whitespace"
    r"|quotepath|commentchar|sparsecheckout\w*)$|user\.(name|email)$|i18n\.|extensions\."
    r"|filter\.(lfs|git-crypt.*)\.|remote\..*\.(url|fetch|promisor)$|submodule\..*\.(url|active)$"
)


def read_config(repo: Repo) -> Config:
    """Every setting that holds in `repo`, in order."""
    rows = objects.split_z(git(repo.root, "config", "--list", "-z"))
    return [(row.split("\n")[0], row.partition("\n")[2] if "\n" in row else "true") for row in rows]


def carried(config: Config, *, for_stranger: bool = False) -> list[tuple[str, str]]:
    """The user's settings without their credentials, which a confined command must not read."""
    return [
        (key, _without_login(key, value))
        for key, value in config
        if not (_ABOUT_THE_PLACE.match(key) or _SECRET.match(key) or _LOGIN.search(key))
        and (not for_stranger or _FOR_STRANGERS.match(key))
    ]


def _without_login(key: str, value: str) -> str:
    if key.endswith("proxy"):  # which needs no scheme
        return re.sub(r"^(\w+://)?.*@", r"\1", value)
    return _LOGIN.sub(r"\1\2", value)


def filters_in_checkout(repo: Repo, config: Config, *, for_stranger: bool) -> list[str]:
    """git's options that start the user's filters in their checkout, not in the workspace.

    There, `./clean.sh` or `python -m nbstripout` would run what the agent has put in their place.
    But a filter that is given a file's name may open the file, though git's manual says not to.
    Such a one moves only for a stranger's work. git-lfs does open files, and so never moves.
    """
    options = []
    for key, command in dict(config).items():
        kind = re.fullmatch(r"filter\..+\.(clean|smudge|process)", key)
        if not (kind and command) or re.match(r"\S*git[- ]lfs\b", command):
            continue
        is_process, root = kind[1] == "process", shlex.quote(repo.root)
        if for_stranger or not (is_process or "%f" in command):
            folder = root if is_process else root.replace("%", "%%")
            options += ["-c", f"{key}=cd {folder} && {command}"]
    return options


def as_text(settings: Config) -> str:
    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, dot, name = rest.rpartition(".")
        header = f"{section} {quoted(subsection)}" if dot else section
        lines.append(f"[{header}]\n\t{name} = {quoted(value)}\n")
    return "".join(lines)


def quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text).replace("\n", r"\n") + '"'
