"""The user's directories, and the environment that child processes get."""

import os
import sys
from collections.abc import Mapping

# What `git rev-parse --local-env-vars` lists. A git hook exports these, and they would
# point a child's git at the wrong repository or index.
GIT_LOCAL = frozenset(
    f"GIT_{name}"
    for name in (
        "ALTERNATE_OBJECT_DIRECTORIES", "COMMON_DIR", "CONFIG", "CONFIG_COUNT",
        "CONFIG_PARAMETERS", "DIR", "GRAFT_FILE", "IMPLICIT_WORK_TREE", "INDEX_FILE",
        "INTERNAL_SUPER_PREFIX", "NO_REPLACE_OBJECTS", "OBJECT_DIRECTORY", "PREFIX",
        "REPLACE_REF_BASE", "SHALLOW_FILE", "WORK_TREE",
    )
)  # fmt: skip

# Forge tokens and the queue's address are for sizeup alone.
SECRETS = frozenset({
    "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_TOKEN", "GITHUB_ENTERPRISE_TOKEN",
    "GITHUB_PAT", "GITHUB_PERSONAL_ACCESS_TOKEN", "ACTIONS_RUNTIME_TOKEN",
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "GITLAB_TOKEN", "GLAB_TOKEN", "CI_JOB_TOKEN",
    "GITEA_TOKEN", "BITBUCKET_TOKEN", "SIZEUP_QUEUE",
})  # fmt: skip

# The variable that moves each agent's folder, and whether it names the folder above that.
_AGENT_HOMES = {
    "claude": ("CLAUDE_CONFIG_DIR", False),
    "codex": ("CODEX_HOME", False),
    "gemini": ("GEMINI_CLI_HOME", True),
}
# Where an organisation puts its settings for Claude Code.
CLAUDE_MANAGED = (
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)


def child_env(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Our environment without leaked git variables and secrets, plus `extra`."""
    kept = {k: v for k, v in os.environ.items() if k not in GIT_LOCAL and k not in SECRETS}
    return {**kept, **(extra or {})}


def read_env_file(path: "str | os.PathLike[str]") -> dict[str, str]:
    """The variables in a .env file, with no `$NAME` filled in. Empty if it cannot be read."""
    if not os.path.isfile(path):
        return {}
    from dotenv.parser import parse_stream  # It is slow to load.

    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return {line.key: line.value or "" for line in parse_stream(file) if line.key}
    except OSError:
        return {}


def config_dir() -> str:
    return _user_dir("XDG_CONFIG_HOME", "~/.config")


def data_dir() -> str:
    return _writable(_user_dir("XDG_DATA_HOME", "~/.local/share"), "data")


def cache_dir() -> str:
    return _writable(_user_dir("XDG_CACHE_HOME", "~/.cache"), "cache")


def agent_home(agent: str) -> str:
    """The folder in which Claude Code, Codex or Gemini CLI keeps the user's own files."""
    variable, inside = _AGENT_HOMES[agent]
    moved = os.environ.get(variable)
    if moved and not inside:
        return moved
    return os.path.join(moved or os.path.expanduser("~"), f".{agent}")


def _writable(folder: str, name: str) -> str:
    """`folder`, or a private stand-in in TMPDIR if it is read-only, as in an agent's sandbox."""
    nearest = folder
    while not os.path.exists(nearest):
        nearest = os.path.dirname(nearest)
    if os.access(nearest, os.W_OK) or not os.path.isdir(nearest):
        return folder
    private = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"sizeup-{os.getuid()}")
    try:
        os.makedirs(private, mode=0o700, exist_ok=True)
        status = os.lstat(private)
    except OSError:
        return folder
    is_ours_alone = status.st_uid == os.getuid() and not status.st_mode & 0o077
    return os.path.join(private, name) if is_ours_alone else folder


def _user_dir(variable: str, default: str) -> str:
    # With no home, "~" stays as it is, and would name a folder in the checkout.
    places = (os.environ.get(variable, ""), os.path.expanduser(default), "/nonexistent")
    return os.path.join(next(filter(os.path.isabs, places)), "sizeup")
