"""Recognises the untracked files that no commit should hold: tools' output, and secrets."""

import os
import re
import stat
from collections.abc import Iterable
from fnmatch import translate
from functools import cache

_INSTALLED = ("node_modules", ".venv")
# Slow to make again, and kept up to date by the tools that own them.
_CACHES = (".tox", ".nox", ".mypy_cache", ".ruff_cache", ".pnpm-store", ".gradle", ".turbo")
_DISPOSABLE = (
    "__pycache__", "*.py[co]", ".eggs", ".pytest_cache", ".hypothesis", ".coverage", ".nyc_output",
    ".eslintcache", "*.tsbuildinfo", "npm-debug.log*", "yarn-error.log", ".DS_Store", ".cc-writes",
    ".aider.chat.history.md", ".aider.tags.cache.*",
)  # fmt: skip
# Kept out of commits, but never deleted: a person could have written one of these.
_REPORTS = (
    "*.egg-info/", ".coverage.*", "/coverage.xml", "/coverage.json", "/coverage.out", "/lcov.info",
    "htmlcov/", "/.yarn/install-state.gz", "/.yarn/unplugged/",
    # A folder named coverage may be source, so only a report's own files are listed.
    *(
        f"/coverage/{name}"
        for name in (
            "lcov*", "clover.xml", "cobertura-coverage.xml", "coverage-*.json", "tmp/", ".tmp/",
            "**/*.html", "base.css", "prettify.*", "block-navigation.js", "sorter.js", "*.png",
        )
    ),
)  # fmt: skip
_BUILD_FOLDERS = (
    "dist", "dist-*", "build", "_build", "out", "target", "lib", "es", "esm", "cjs", "umd", ".next",
    ".nuxt", ".output", "coverage", "htmlcov",
)  # fmt: skip
_COMPILED = ("*.o", "*.so", "*.dylib", "*.class")
_MANIFESTS = (
    "package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml", "build.gradle",
    "build.gradle.kts", "CMakeLists.txt", "Makefile", "composer.json", "Gemfile",
)  # fmt: skip
_PLACEHOLDERS = (
    ".bash_profile", ".bashrc", ".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".profile",
    ".ripgreprc", ".vscode", ".zprofile", ".zshrc", ".claude", ".claude/*", ".codex", ".npmrc",
)  # fmt: skip
# What `patch`, `sed -i`, editors and `nohup` leave behind, as lines of a .gitignore.
LEFTOVERS = ("*.orig", "*.rej", "*.bak", "*~", "*.swp", "nohup.out")
LARGEST_NEW_FILE = 100 * 2**20
_LOCAL_SETTINGS = (".env", ".env.local", ".env.*.local")
_SECRETS = (
    ".env", ".env[._-]*", "*.env", ".envrc", ".dev.vars", ".netrc", ".npmrc", ".pypirc", ".pgpass",
    ".htpasswd", ".git-credentials", ".secrets", ".vault[_-]pass*", "*.pem", "*.key", "*.p8",
    "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx", "id_rsa*", "id_dsa*", "id_ecdsa*",
    "id_ed25519*", "*.tfvars", "*.tfstate", "*.tfstate.*", "credentials", "*credentials.json",
    "client_secret*.json", "service[_-]account*.json", "serviceaccount*.json", "secrets.json",
    "secrets.y*ml", "secrets.toml", "kubeconfig", "*.secret",
)  # fmt: skip
_NOT_SECRET = (
    "*example*",
    "*sample*",
    "*template*",
    "*.dist",
    "*.pub",
    "*.ts",
    "*.js",
    "*.py",
    "*.md",
)


@cache
def _pattern(globs: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, globs)))


def _matches(name: str, globs: tuple[str, ...]) -> bool:
    return bool(_pattern(globs).match(name))


def _name(path: str) -> str:
    return os.path.basename(path.rstrip("/"))


def _has_sibling(root: str, path: str, *names: str) -> bool:
    folder = os.path.join(root, os.path.dirname(path.rstrip("/")))
    return any(os.path.exists(f"{folder}/{name}") for name in names)


def virtual_environment(root: str) -> str | None:
    """The name of the project's own Python environment."""
    names = (".venv", "venv", "env", ".env")
    return next((name for name in names if os.path.exists(f"{root}/{name}/pyvenv.cfg")), None)


def patterns(root: str) -> list[str]:
    """What no commit takes in, ignored by git or not, as lines of a .gitignore."""
    found = [*_INSTALLED, *(f"{name}/" for name in _CACHES), *_DISPOSABLE, *_REPORTS]
    if name := virtual_environment(root):
        found.append(f"/{name}")
    if os.path.exists(f"{root}/Cargo.toml"):
        found.append("/target/")
    return found


def excluding(excluded: Iterable[str]) -> list[str]:
    return [f"--exclude={pattern}" for pattern in excluded]


def is_cache(root: str, path: str) -> bool:
    """Whether a tool keeps this, and notices by itself when it is out of date."""
    name = _name(path)
    return name in _CACHES or (name == "target" and _has_sibling(root, path, "Cargo.toml"))


def is_disposable(root: str, path: str) -> bool:
    """Whether a tool made this, beyond doubt, and can make it again."""
    name = _name(path)
    return (
        _matches(name, _DISPOSABLE)
        or (
            name == "node_modules"
            and (path == "node_modules/" or _has_sibling(root, path, *_MANIFESTS))
        )
        or os.path.exists(f"{root}/{path}/pyvenv.cfg")
        or is_placeholder(root, path)
    )


def is_placeholder(root: str, path: str) -> bool:
    """Whether this is an empty file that an agent's sandbox made in order to mount over it."""
    try:
        status = os.lstat(f"{root}/{path}")
    except OSError as error:  # They go when a command ends, perhaps just after git listed them.
        return isinstance(error, FileNotFoundError)
    if stat.S_ISCHR(status.st_mode):  # seen from inside that sandbox
        return True
    empty = stat.S_ISREG(status.st_mode) and not status.st_size
    return empty and (not status.st_mode & stat.S_IWUSR or _matches(path, _PLACEHOLDERS))


def build_holding(root: str, path: str) -> str | None:
    """The compiled file, or the package's build folder, that `path` is or lies in."""
    end = 0
    while end := path.find("/", end) + 1:
        folder = path[:end]
        if _matches(_name(folder), _BUILD_FOLDERS) and (
            folder.count("/") == 1 or _has_sibling(root, folder, *_MANIFESTS)
        ):
            return folder
    return path if _matches(_name(path), _COMPILED) else None


def is_leftover(root: str, path: str) -> bool:
    """Whether this is a tool's backup or reject of a file beside it, or the log of `nohup`."""
    name = _name(path)
    if name == "nohup.out":
        return True
    original = re.fullmatch(r"(.+)(?:\.orig|\.rej|\.bak|~)|\.(.+)\.swp", name)
    return bool(original and _has_sibling(root, path, original[1] or original[2]))


def is_huge(file: str) -> bool:
    return os.path.lexists(file) and os.lstat(file).st_size > LARGEST_NEW_FILE


def is_installed_or_cached(path: str) -> bool:
    return any(_matches(name, (*_INSTALLED, *_CACHES, *_DISPOSABLE)) for name in path.split("/"))


def is_secret(path: str) -> bool:
    """Whether files of this name usually hold passwords or keys."""
    name = _name(path).lower()
    return _matches(name, _SECRETS) and not _matches(name, _NOT_SECRET)


def is_local_setting(path: str) -> bool:
    """Whether this is one of the secret files that no project commits, whoever wrote it."""
    return _matches(_name(path), _LOCAL_SETTINGS)
