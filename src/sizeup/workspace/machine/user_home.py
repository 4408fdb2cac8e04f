"""What is in the user's home folder: tools' settings, toolchains, caches and secrets.

Names are relative to the home folder. `real_path` finds one where a variable has moved it.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sizeup.workspace.machine.variables import LOGIN_IN_ADDRESS, TOOL_NAME

# The variables that move a part of the home folder.
MOVED_BY = {
    ".config": "XDG_CONFIG_HOME",
    ".cache": "XDG_CACHE_HOME",
    ".local/share": "XDG_DATA_HOME",
    ".local/state": "XDG_STATE_HOME",
    ".local/share/pnpm": "PNPM_HOME",
    ".cargo": "CARGO_HOME",
    ".rustup": "RUSTUP_HOME",
    ".gradle": "GRADLE_USER_HOME",
    ".bun": "BUN_INSTALL",
    "go": "GOPATH",
}
SECRETS = (
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker/config.json", ".netrc", ".pypirc",
    ".git-credentials", ".pgpass", ".my.cnf", ".vault-token", ".password-store", ".terraform.d",
    ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".local/share/keyrings",
    ".local/share/uv/credentials", ".local/share/gem/credentials", ".composer/auth.json",
    "Library/Keychains", ".config/gh", ".config/glab-cli", ".config/hub", ".config/gcloud",
    ".config/git/credentials", ".config/op", ".config/sops", ".config/rclone",
    ".config/composer/auth.json", ".config/pypoetry/auth.toml", ".cache/huggingface/token",
)  # fmt: skip
GIT_SETTINGS = (".gitconfig", ".config/git/config", ".config/git/ignore")
# Tools need these, so they are secrets only if they hold a login.
PACKAGE_SETTINGS = (
    ".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".config/pnpm/rc", ".config/pip/pip.conf",
    ".pip/pip.conf", ".config/uv/uv.toml", ".config/pypoetry/config.toml", ".config/go/env",
    ".gemrc", ".cargo/config.toml", ".m2/settings.xml", ".gradle/gradle.properties",
    ".bundle/config", ".tool-versions", ".config/mise/config.toml", ".condarc",
)  # fmt: skip
# What programs in the home folder load from beyond their own prefix.
TOOLCHAINS = (
    ".pyenv", ".nvm", ".asdf", ".sdkman", ".rbenv", ".volta", ".local/share/uv", ".virtualenvs",
    ".local/share/mise", ".local/share/fnm", ".local/share/virtualenvs",
    ".cache/pypoetry/virtualenvs", "sdk",
)  # fmt: skip
# Tools add to these, and most cannot work without what is in them.
INSTALLED = (
    ".rustup", ".gem", ".local/lib", ".local/share/gem", ".cache/pre-commit", ".cache/prek",
    ".cache/node", ".cache/ms-playwright", ".cache/puppeteer", ".cache/Cypress",
    ".cache/huggingface/hub",
)  # fmt: skip
# Tools download again what these lack.
CACHES = (
    ".cache/uv", ".cache/pip", ".cache/pypoetry/cache", ".cache/pypoetry/artifacts", ".npm",
    ".cache/yarn", ".yarn/berry", ".cache/pnpm", ".local/share/pnpm", ".bun/install",
    ".cache/deno", ".cache/node-gyp", ".cache/prisma", ".cargo/registry", ".cargo/git", "go/pkg",
    ".cache/go-build", ".m2/repository", ".m2/wrapper", ".gradle/caches", ".gradle/wrapper",
    ".gradle/jdks", ".nuget/packages", ".cache/composer", ".hex/packages", ".mix", ".pub-cache",
)  # fmt: skip
MAX_SETTINGS_BYTES = 1_000_000

_LOGIN_ELEMENT = re.compile(r"<(password|passphrase|httpHeaders)>.*?</\1>", re.DOTALL)
_LOGIN_LINE = re.compile(
    r"^[^<\n]*?(?:_auth|authident|token|passw|secret|authorization|extraheader)[^\n]*\n?"
    r"|^BUNDLE_(?!MIRROR|BUILD)\w+__\w+: [^\n]*\n?",
    re.IGNORECASE | re.MULTILINE,
)
_PATH = re.compile(r"""(?:^|(?<=[\s=,>"'])|(?<=file://))/[^\s,:<"']+""")
_CACHE_NAME = re.compile(
    r"cache|store[-_]dir|localRepository|NUGET_PACKAGES|PRE_COMMIT_HOME|COREPACK_HOME",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r"\b(https?)://(?:[^/\s]*@)?([a-z0-9][a-z0-9.-]*)(?::(\d{1,5}))?", re.I)


def folder() -> str:
    return os.path.expanduser("~")


def real_path(name: str) -> str:
    for part in sorted(MOVED_BY, reverse=True):  # so that .local/share/pnpm goes first
        moved = os.environ.get(MOVED_BY[part], "").split(os.pathsep)[0]
        if os.path.isabs(moved) and f"{name}/".startswith(f"{part}/"):
            return os.path.normpath(moved + name.removeprefix(part))
    return os.path.join(folder(), name)


def settings_texts(names: tuple[str, ...]) -> dict[str, str]:
    """The text of each of these files that the user has."""
    texts = {}
    for name in names:
        with suppress(OSError), Path(real_path(name)).open(errors="surrogateescape") as file:
            texts[name] = file.read(MAX_SETTINGS_BYTES)
    return texts


def without_logins(text: str) -> str:
    return _LOGIN_LINE.sub("", _LOGIN_ELEMENT.sub("", LOGIN_IN_ADDRESS.sub("", text)))


def settings_with_logins() -> list[str]:
    texts = settings_texts((*GIT_SETTINGS, *PACKAGE_SETTINGS))
    return [real_path(name) for name, text in texts.items() if without_logins(text) != text]


def secret_paths() -> tuple[str, ...]:
    places = (path for name in SECRETS for path in (real_path(name), f"{folder()}/{name}"))
    return tuple(sorted(filter(os.path.exists, {*places, *settings_with_logins()})))


def paths_in(text: str) -> list[str]:
    """The absolute paths in a line of settings, or in a variable's value."""
    return _PATH.findall(re.sub(r"(?<!:):(?=/[^/])", " ", text))


def named_paths() -> list[str]:
    """What the package tools' settings name, such as certificates or a folder of wheels."""
    return [path for line in _settings_lines() for path in paths_in(line)]


def moved_caches() -> list[str]:
    """The caches that a variable or a tool's settings put in a place of the user's choice."""
    lines = [*_settings_lines(), *(f"{name}={value}" for name, value in os.environ.items())]
    named = (line for line in lines if _CACHE_NAME.search(line.partition("/")[0]))
    own = (line for line in named if not line.startswith("XDG_"))
    return sorted({path for line in own for path in paths_in(line)})


def index_addresses() -> list[str]:
    """The indexes that the user has chosen, each as HOST:PORT. A proxy is no index."""
    names_proxy = re.compile(r"[^:]*(?<!go)proxy", re.IGNORECASE).match
    return addresses_in("\n".join(line for line in _settings_lines() if not names_proxy(line)))


def addresses_in(text: str) -> list[str]:
    return [
        f"{host}:{port or (443 if scheme.lower() == 'https' else 80)}"
        for scheme, host, port in _ADDRESS.findall(text)
    ]


def _settings_lines() -> Iterator[str]:
    for text in settings_texts(PACKAGE_SETTINGS).values():
        lines = (line for line in text.splitlines() if not line.lstrip().startswith(("#", ";")))
        yield from (line for line in lines if "xmlns" not in line and "schemaLoc" not in line)
    for name, value in os.environ.items():
        if TOOL_NAME.fullmatch(name) and name not in ("HOME", "PATH") and name[:4] != "XDG_":
            yield f"{name}={value}"
