"""Asks the user's package tools where they download from and where they keep their caches.

The tools are asked outside every project, so a project's own files neither add a host nor run.
"""

import hashlib
import os
import re
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

import msgspec

from sizeup import atomic, process
from sizeup.environment import cache_dir, child_env, config_dir


class Answers(msgspec.Struct, frozen=True):
    hosts: tuple[str, ...]  # of the package indexes, sorted
    caches: tuple[str, ...]  # some may not exist


class _Question(NamedTuple):
    command: str
    address: str = ""  # matches the text that holds an index's address
    cache: str = ""  # its group is a cache's folder


_ANY, _FOLDER, _MAVEN_URL = r".+", r"^(/.+)", r"<url>[^<]+"
_PIP_FILES = (
    'from pip._internal.models.index import PyPI; print("https://" + PyPI.file_storage_domain)'
)
_QUESTIONS = (
    # pip's help gives the index in force, which `pip config` does not if it is the default.
    _Question("pip3 download --help", address=r"Package\s+Index\s+\(default\s+[^)]+"),
    _Question("pip3 config list", address=r"(?:index-url|find-links)=.+"),
    # The default index keeps its files on a second host, which only pip's code names.
    _Question(f"python3 -I -c '{_PIP_FILES}'", address=_ANY),
    _Question("uv pip install --help", address=r"by\s+default:\s+<[^>]+"),
    _Question("uv cache dir", cache=_FOLDER),
    _Question("npm config list --long", r"^(?:@\S+:)?registry = .+", r'^cache = "(.+)"'),
    _Question("yarn config get registry", address=_ANY),
    _Question("go env GOPROXY GOCACHE GOMODCACHE", _ANY, _FOLDER),
    _Question("gem sources", address=_ANY),
    _Question("mvn --batch-mode --version"),
)
# Settings that no command prints, and where in each an index stands.
_FILES = {
    "{config}/uv/uv.toml": r"^[^#\n]*(?<!publish-)url\s*=\s*(?:\[[^]]*|.+)",
    "/etc/uv/uv.toml": r"^[^#\n]*(?<!publish-)url\s*=\s*(?:\[[^]]*|.+)",
    "{cargo}/config.toml": r"^\s*(?:registry|index)\s*=.+",
    "{home}/.m2/settings.xml": _MAVEN_URL,
    "{home}/.yarnrc.yml": r"^\s*npmRegistryServer:.+",
    "{home}/.bundle/config": r"^BUNDLE_MIRROR.*: .+",
}
# Cargo has no command that prints its index. It files each sparse one under its host's name,
# with the address of its downloads.
_CARGO_INDEXES = "{cargo}/registry/index"
# Maven's default repositories stand in the POM that every project inherits.
_MAVEN_JARS, _SUPER_POM = "lib/maven-model-builder*.jar", "org/apache/maven/model/pom-4.0.0.xml"
_INDEX_VARIABLE = re.compile(r"UV_(?:\w+_)?INDEX(?:_URL)?|CARGO_REGISTRIES_\w+_INDEX")
# A change to one of these may change an answer.
_OTHER_FILES = (
    "{config}/pip/pip.conf", "{home}/.pip/pip.conf", "/etc/pip.conf", "{home}/.npmrc",
    "{home}/.yarnrc", "{config}/go/env", "{home}/.gemrc",
)  # fmt: skip
_VARIABLE = re.compile(r"HOME$|XDG_C|PIP_|UV_|NPM_CONFIG_|YARN_|GO[A-Z]+$|CARGO_", re.IGNORECASE)
_CACHES = (
    "{cache}/pip", "{cache}/pypoetry", "{cache}/yarn", "{cache}/pnpm", "{cache}/composer",
    "{home}/Library/Caches/pip", "{home}/.local/share/pnpm/store", "{home}/Library/pnpm/store",
    "{home}/.bun/install/cache", "{cargo}/registry", "{cargo}/git", "{home}/.m2/repository",
    "{home}/.gradle/caches", "{home}/.nuget/packages",
)  # fmt: skip
_HOST = re.compile(r"https?://(?:[^/\s]*@)?([a-z0-9][a-z0-9.-]*)", re.IGNORECASE)
_LOOPBACK = re.compile(r"(?:.+\.)?localhost|127\.[\d.]+|0\.0\.0\.0")
_TIMEOUT = 20


def ask(root: str) -> Answers:
    """The answers are kept until a tool, its settings or its variables change."""
    folders = [path for path in os.get_exec_path() if os.path.isabs(path)]
    search = os.pathsep.join(path for path in folders if not Path(path).is_relative_to(root))
    names = sorted({question.command.split()[0] for question in _QUESTIONS})
    programs = {name: found for name in names if (found := shutil.which(name, path=search))}
    kept = Path(cache_dir(), "package-tools", _fingerprint(programs))
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(kept.read_bytes(), type=Answers)
    answers, whole = _answers(programs, search)
    if whole:
        with suppress(OSError):
            atomic.write(kept, msgspec.json.encode(answers), parents=True)
    return answers


def _answers(programs: dict[str, str], search: str) -> tuple[Answers, bool]:
    """Also says whether every tool answered in time."""
    late = []
    env = child_env({"PATH": search, "COLUMNS": "999", "COREPACK_ENABLE_NETWORK": "0"})

    def output(question: _Question) -> str:
        ran = process.run(question.command, cwd="/", env=env, timeout=_TIMEOUT)
        if ran.ended != "exit":
            late.append(question)
        return ran.output if ran.code == 0 else ""

    questions = [each for each in _QUESTIONS if each.command.split()[0] in programs]
    with ThreadPoolExecutor() as pool:
        said = list(zip(questions, pool.map(output, questions), strict=True))
    texts = [found for each, text in said for found in _all(each.address, text)]
    texts += [found for _, text in said for found in _maven_defaults(text)]
    hosts = {host.lower() for text in (*texts, *_configured()) for host in _HOST.findall(text)}
    caches = {found for each, text in said for found in _all(each.cache, text)}
    answers = Answers(
        hosts=tuple(sorted(host for host in hosts if not _LOOPBACK.fullmatch(host))),
        caches=tuple(sorted({*caches, *map(_path, _CACHES)})),
    )
    return answers, not late


def _configured() -> Iterator[str]:
    yield from (value for name, value in os.environ.items() if _INDEX_VARIABLE.fullmatch(name))
    for file, pattern in _FILES.items():
        with suppress(OSError):
            yield from _all(pattern, Path(_path(file)).read_text(errors="replace"))
    for index in _cargo_indexes():
        with suppress(OSError):
            yield from _all(r'"dl"\s*:\s*"[^"]+', index.read_text(errors="replace"))
            yield f"https://{index.parent.name.rpartition('-')[0]}"


def _cargo_indexes() -> list[Path]:
    """An index that is a git repository is left out, since its host would be a whole forge."""
    files = Path(_path(_CARGO_INDEXES)).glob("*/config.json")
    return sorted(file for file in files if not file.with_name(".git").exists())


def _maven_defaults(version: str) -> Iterator[str]:
    for home in _all(r"Maven home: (.+)", version):
        for jar in Path(home).glob(_MAVEN_JARS):
            with suppress(OSError, KeyError, BadZipFile), ZipFile(jar) as archive:
                yield from _all(_MAVEN_URL, archive.read(_SUPER_POM).decode(errors="replace"))


def _all(pattern: str, text: str) -> list[str]:
    return re.findall(pattern, text, re.MULTILINE) if pattern else []


def _fingerprint(programs: dict[str, str]) -> str:
    paths = [*programs.values(), *map(_path, (*_FILES, *_OTHER_FILES)), __file__]
    paths += map(str, _cargo_indexes())
    times = [(path, os.path.getmtime(path)) for path in paths if os.path.exists(path)]
    variables = sorted(item for item in os.environ.items() if _VARIABLE.match(item[0]))
    return hashlib.sha256(repr((times, variables, sys.platform)).encode()).hexdigest()[:32]


def _path(template: str) -> str:
    home = os.path.expanduser("~")
    return template.format(
        home=home,
        config=os.path.dirname(config_dir()),
        cache=os.path.dirname(cache_dir()),
        cargo=os.environ.get("CARGO_HOME") or os.path.join(home, ".cargo"),
    )
