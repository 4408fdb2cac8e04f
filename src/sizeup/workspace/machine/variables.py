"""Which of the user's environment variables the project's commands get."""

import os
import re
from collections.abc import Collection

from sizeup.config.settings import Settings
from sizeup.environment import SECRETS, child_env

LOGIN_IN_ADDRESS = re.compile(
    r"(?<=http://)[^/\s@]+@|(?<=https://)[^/\s@]+@|(?<=://)[^/\s@:]*:[^/\s@]+@"
)
PROXIES = re.compile(r"(?:https?|ftp|all|no|npm_config_(?:https_)?)_?proxy", re.IGNORECASE)
_SECRET_NAME = re.compile(
    r"TOKEN(?!IZER|S)|SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|API_?KEY|_KEY(?:_|$)|_PAT$|_AUTH$"
    r"|AUTH_SOCK|WEBHOOK|_DSN$|^BUNDLE_\w+__(?:COM|ORG|NET|IO)$",
    re.IGNORECASE,
)
# These lead a test to the user's own data.
_DATABASE_NAME = re.compile(
    r"PG(?:HOST|HOSTADDR|PORT|USER|DATABASE|DATA|SERVICE|SERVICEFILE|PASSFILE)$"
    r"|(?:\w+_)?(?:DATABASE|DATASOURCE|DB|POSTGRES(?:QL)?|MYSQL|MARIADB|REDIS|MONGO(?:DB)?)"
    r"_(?:\w+_)?(?:URL|URI|HOST|SERVER|PORT|NAME|DB|DATABASE|USER|USERNAME|PWD|PASSWORD|PATH|FILE|SOCKET)$"
)
_DATABASE_ADDRESS = re.compile(
    r"(?:postgres(?:ql)?|mysql2?|mariadb|rediss?|mongodb|sqlite3?|mssql|amqps?)(?:\+\w+)?://|jdbc:"
)
# These lead to the user's desktop, agents and other accounts.
_SESSION_NAME = re.compile(
    r"(?:SSH|GPG|DBUS|DOCKER|CLAUDE|CODEX|GEMINI|OPENCODE|GH|AWS(?!_\w*REGION|_CA)|AZURE|CLOUDSDK)_\w+"
    r"|DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|XDG_RUNTIME_DIR|GNUPGHOME|KUBECONFIG|NETRC|TMUX|ZDOTDIR"
    r"|PASSWORD_STORE_DIR|\w*HIST(?:ORY)?_?FILE|BASH_ENV|ENV|PWD|OLDPWD|TMP|TEMP|TMPDIR|_"
)
TOOL_NAME = re.compile(
    r"(?:PATH|HOME|USER|LOGNAME|SHELL|TERM|COLORTERM|NO_COLOR|LANG|LANGUAGE|TZ|CI|VIRTUAL_ENV"
    r"|(?:LC|XDG|PIP|UV|CONDA|PYENV|NODE|NVM|NPM_CONFIG|YARN|PNPM|COREPACK|VOLTA|ASDF|MISE|CARGO"
    r"|RUSTUP|GEM|RBENV|JAVA|MAVEN|GRADLE|DOTNET|SSL_CERT|GIT_AUTHOR|GIT_COMMITTER)_\w+|PYTHON\w+"
    r"|GO(?:PATH|ROOT|PROXY|FLAGS|MODCACHE|TOOLCHAIN|PRIVATE)|\w+_CA_BUNDLE|LD_LIBRARY_PATH"
    r"|GIT_CONFIG_NOSYSTEM|SIZEUP_TREES)",
    re.IGNORECASE,
)


def secret_names(settings: Settings) -> tuple[str, ...]:
    named = {*SECRETS, *settings.setup_secrets, settings.api_key_env}
    return tuple(sorted(k for k, v in os.environ.items() if k in named or _is_secret(k, v)))


def in_sandbox(settings: Settings, admitted: Collection[str], *, trusted: bool) -> dict[str, str]:
    """All that is ordinary, or for a stranger's request only the settings of well-known tools."""
    given, secret = {}, secret_names(settings)
    for name, value in child_env().items():
        is_for_tool = bool(TOOL_NAME.fullmatch(name))
        if name in admitted:
            given[name] = value
        elif name in secret:
            # Without its index's address, a tool would fetch the same names from the public one.
            if is_for_tool and LOGIN_IN_ADDRESS.search(value) and not PROXIES.fullmatch(name):
                given[name] = LOGIN_IN_ADDRESS.sub("", value)
        elif (trusted or is_for_tool) and not _leads_outside(name, value):
            given[name] = value
    return given


def without_sandbox(
    settings: Settings, admitted: Collection[str], *, downloads: bool
) -> dict[str, str]:
    """Nothing is hidden from a command there, but it is not handed a secret or a database."""
    secret = () if downloads else secret_names(settings)
    return {
        name: value
        for name, value in child_env().items()
        if name in admitted
        or PROXIES.fullmatch(name)
        or not (name in secret or names_database(name, value))
    }


def _is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name) or LOGIN_IN_ADDRESS.search(value))


def names_database(name: str, value: str) -> bool:
    return bool(_DATABASE_NAME.match(name) or _DATABASE_ADDRESS.match(value))


def _leads_outside(name: str, value: str) -> bool:
    is_session = _SESSION_NAME.fullmatch(name) or PROXIES.fullmatch(name)
    return bool(is_session) or names_database(name, value)
