"""Reads which databases a project starts with `docker compose`, to start them without Docker."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sizeup.environment import read_env_file
from sizeup.records import table
from sizeup.workspace.disk import is_inside
from sizeup.workspace.machine.databases import kind_of
from sizeup.workspace.service_records import Service

MAX_BYTES = 1_000_000  # of one file
_NAMES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
_COMPOSE = re.compile(r"(?:docker|podman)[ -]compose +([^;&|<>$`()]+)")
# These only stop, fetch or show containers.
_BOOKKEEPING = ("down", "stop", "rm", "kill", "pull", "ps", "logs", "version", "config")
_OPTIONS_WITH_VALUE = (
    "-f", "--file", "--env-file", "-p", "--project-name", "--profile", "--wait-timeout", "--pull",
    "-t", "--timeout", "--ansi", "--progress",
)  # fmt: skip
_VARIABLE = re.compile(r"\$(?:\$|(\w+)|\{(\w+)(?:(:?)([-+?])([^{}]*))?\})")
_PORT = re.compile(r"(?:.*:)?(\d{1,5}):(\d{1,5})(?:/tcp)?")


class ComposeStep(NamedTuple):
    services: tuple[Service, ...]
    left_out: tuple[str, ...]  # the names of the containers that only Docker can start


def step_services(folder: str, command: str) -> ComposeStep | None:
    """What a step starts, if all that it does is to start or stop containers with Compose."""
    services: list[Service] = []
    left_out: list[str] = []
    for line in re.split(r"&&|\n", command.replace("\\\n", " ")):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if not (found := _COMPOSE.fullmatch(line.strip())):
            return None
        try:
            options, (action, *names) = _split_options(shlex.split(found[1]))
        except ValueError:
            return None
        if action in _BOOKKEEPING:
            continue
        files = options.get("-f", []) + options.get("--file", [])
        described = _read(folder, files or _usual_files(folder), options.get("--env-file", []))
        if action != "up" or not described or not set(names) <= described.keys():
            return None
        for name in _with_dependencies(names or _started_by_default(described), described):
            if service := _database(name, described[name]):
                services.append(service)
            else:
                left_out.append(name)
    return ComposeStep(tuple(services), tuple(left_out)) if command.strip() else None


def usual_services(root: str) -> tuple[Service, ...]:
    """The databases that `docker compose up` would publish, whose programs are installed."""
    described = _read(root, _usual_files(root), [])
    found = (_database(name, described[name]) for name in _started_by_default(described))
    return tuple(service for service in found if service and service.ports and _installed(service))


def _installed(service: Service) -> bool:
    kind = kind_of(service.image)
    return bool(kind and kind(service).find_program())


def _split_options(words: Iterable[str]) -> tuple[dict[str, list[str]], list[str]]:
    options: dict[str, list[str]] = {}
    plain, remaining = [], iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if name in _OPTIONS_WITH_VALUE:
            options.setdefault(name, []).append(value if equals else next(remaining, ""))
        elif not word.startswith("-"):
            plain.append(word)
    return options, plain


def _usual_files(folder: str) -> list[str]:
    for name in _NAMES:
        if os.path.isfile(f"{folder}/{name}"):
            stem = name.rpartition(".")[0]
            return [name, f"{stem}.override.yaml", f"{stem}.override.yml"]
    return []


def _read(folder: str, files: Sequence[str], env_files: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Each service's image, variables, ports and so on. Later files add to earlier ones."""
    if not files:
        return {}
    import yaml

    project = os.path.dirname(os.path.join(folder, files[0]))
    variables = _variables(folder, env_files) if env_files else _variables(project, [".env"])
    described: dict[str, dict[str, Any]] = {}
    for file in filter(_is_small_file, (os.path.join(folder, name) for name in files)):
        with open(file, encoding="utf-8-sig", errors="replace") as text:
            # Compose's own tags say how files merge. The base loader reads 5432:22 as text.
            source = re.sub(r"!(?:override|reset)\b", "", text.read())
        try:
            document = yaml.load(source, yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError):
            return {}
        for name in table(document, "services"):
            given = _merged(table(document, "services", name))
            known = described.setdefault(name, {"environment": {}, "ports": []})
            known["environment"] |= _environment(given, project, variables)
            known["ports"] += [_fill(_port_text(port), variables) for port in _list(given, "ports")]
            for key in ("depends_on", "profiles"):
                known[key] = [*known.get(key, []), *map(_text, _list(given, key))]
            for key in {"image", "command"} & given.keys():
                known[key] = _fill(" ".join(map(_text, _list(given, key))), variables)
    return described


def _merged(mapping: dict[str, Any]) -> dict[str, Any]:
    """With what YAML's `<<` key brings in."""
    shared = mapping.get("<<", [])
    parts = [part for part in (shared if isinstance(shared, list) else [shared]) if table(part)]
    whole = {key: value for part in (*reversed(parts), mapping) for key, value in part.items()}
    whole.pop("<<", None)
    return whole


def _list(mapping: dict[str, Any], key: str) -> list[Any]:
    value = mapping.get(key) or []
    return [value] if isinstance(value, str) else list(value)


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _port_text(port: object) -> str:
    long_form = table(port)
    return _text(port) or f"{_text(long_form.get('published'))}:{_text(long_form.get('target'))}"


def _environment(given: dict[str, Any], project: str, variables: dict[str, str]) -> dict[str, str]:
    files = [_text(file) or _text(table(file).get("path")) for file in _list(given, "env_file")]
    found = _variables(project, files)
    if isinstance(given.get("environment"), dict):
        rows = [f"{name}={_text(text)}" for name, text in _merged(given["environment"]).items()]
    else:
        rows = list(map(_text, _list(given, "environment")))
    for name, _, value in (row.partition("=") for row in rows):
        found[name] = _fill(value, variables) if value else variables.get(name, "")
    return found


def _variables(folder: str, files: Iterable[str]) -> dict[str, str]:
    """The project's own files alone count. Nothing of the user's reaches a service this way."""
    found: dict[str, str] = {}
    for file in (os.path.join(folder, name) for name in files):
        if is_inside(file, folder) and _is_small_file(file):
            for name, value in read_env_file(file).items():
                found[name] = _fill(value, found)[:10_000]
    return found


def _is_small_file(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) <= MAX_BYTES


def _fill(text: str, variables: Mapping[str, str]) -> str:
    """Compose's interpolation: $NAME, ${NAME}, ${NAME:-default}, ${NAME:+other} and $$."""

    def value_of(found: re.Match[str]) -> str:
        bare, braced, colon, operator, other = found.groups()
        if not (name := bare or braced):
            return "$"
        is_set = bool(variables.get(name)) if colon else name in variables
        if operator == "+":
            return other if is_set else ""
        return other if operator == "-" and not is_set else variables.get(name, "")

    return _VARIABLE.sub(value_of, text)


def _started_by_default(described: Mapping[str, dict[str, Any]]) -> list[str]:
    return [name for name, service in described.items() if not service["profiles"]]


def _with_dependencies(names: list[str], described: Mapping[str, dict[str, Any]]) -> Iterator[str]:
    waiting, seen = list(names), set()
    while waiting:
        if (name := waiting.pop(0)) in described and name not in seen:
            seen.add(name)
            waiting += described[name]["depends_on"]
            yield name


def _database(name: str, described: dict[str, Any]) -> Service | None:
    image, env = described.get("image", ""), described["environment"]
    if not kind_of(image):
        return None
    if password := re.search(r"--requirepass[ =]['\"]?([^\s'\"]+)", described.get("command", "")):
        env = {**env, "REDIS_PASSWORD": password[1]}
    published = filter(None, map(_PORT.fullmatch, described["ports"]))
    ports = {int(found[2]): int(found[1]) for found in published}
    return Service(name=name, image=image, env=env, ports=ports)
