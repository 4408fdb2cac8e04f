"""Reads settings from files, variables and flags, and names what is wrong with them."""

import tomllib
from collections.abc import Collection, Mapping
from typing import Any, Literal, get_args, get_origin, get_type_hints

from sizeup.config.settings import MAX_BYTES, USER_ONLY, ServiceChoice, Settings, StageChoice
from sizeup.errors import UsageError
from sizeup.records import STAGES, Effort

_KINDS = get_type_hints(Settings)
_SWITCHES = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


def from_file(path: str, *, project: bool) -> dict[str, Any]:
    with open(path, "rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path} is over the limit of 1 MB.", "Keep only settings in it.")
    try:
        table = tomllib.loads(b"\n".join(data.splitlines()).decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}.", "Correct that line.") from error
    if project and (barred := sorted(USER_ONLY & table.keys())):
        raise UsageError(
            f"{path} sets {barred[0]}, which a project may not set.",
            f"Move it to your own config.toml, or set SIZEUP_{barred[0].upper()}.",
        )
    _known(table, Settings._fields, "setting", path)
    return {name: _value(name, value, f"{name} in {path}") for name, value in table.items()}


def from_variables(texts: Mapping[str, str]) -> dict[str, Any]:
    return {
        name: _value(name, _from_text(name, text), f"SIZEUP_{name.upper()}")
        for name, text in texts.items()
    }


def from_flags(flags: Mapping[str, object]) -> dict[str, Any]:
    _known(flags, Settings._fields, "setting", "the arguments")
    return {name: _value(name, value, name) for name, value in flags.items()}


def _kind(name: str) -> Any:
    """The type of a setting, without its "or None"."""
    kind = _KINDS[name]
    return get_args(kind)[0] if type(None) in get_args(kind) else kind


def _from_text(name: str, text: str) -> object:
    kind = _kind(name)
    if kind is bool:
        return _SWITCHES.get(text.lower(), text)
    if kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            return text
    return text


def _value(name: str, value: Any, where: str) -> Any:
    kind = _kind(name)
    origin = get_origin(kind)
    if name == "stages":
        return _stages(value, where)
    if name == "services":
        return _services(value, where)
    if origin is Literal:
        _known([str(value)], get_args(kind), "value", where)
    elif origin is tuple:
        value = [value] if isinstance(value, str) else value
        fits = isinstance(value, list | tuple) and all(map(_is_text, value))
        _expect(fits, "a string or a list of strings", value, where)
        return tuple(value)
    elif origin is Mapping:
        fits = isinstance(value, dict) and all(map(_is_text, value.values()))
        _expect(fits, "a table of strings", value, where)
    elif kind is bool:
        _expect(isinstance(value, bool), "true or false", value, where)
    elif kind is str:
        _expect(_is_text(value), "a string that is not empty", value, where)
    elif name == "target_escalation":
        _expect(type(value) is float and 0 < value < 1, "a share between 0 and 1", value, where)
    else:
        fits = type(value) in (int, kind) and 0 < value < float("inf")
        _expect(fits, f"a {'whole ' if kind is int else ''}number above 0", value, where)
    return value


def _stages(table: Any, where: str) -> dict[str, StageChoice]:
    fits = isinstance(table, dict) and all(isinstance(row, dict) for row in table.values())
    _expect(fits, "tables such as [stages.plan]", table, where)
    _known(table, STAGES, "stage", where)
    for row in table.values():
        _known(row, StageChoice._fields, "setting", where)
        _expect(all(map(_is_text, row.values())), "tables of strings", row, where)
        _known([row["effort"]] if "effort" in row else [], get_args(Effort), "effort", where)
    return {stage: StageChoice(**row) for stage, row in table.items()}


def _services(table: Any, where: str) -> dict[str, ServiceChoice]:
    fits = isinstance(table, dict) and all(isinstance(row, dict) for row in table.values())
    _expect(fits, "tables such as [services.db]", table, where)
    for name, row in table.items():
        _known(row, ServiceChoice._fields, "setting", where)
        texts = {key for key in ("image", "start", "ready") if key in row}
        fits = texts in ({"image"}, {"start", "ready"}) and all(_is_text(row[k]) for k in texts)
        _expect(
            fits, "a table with `image`, or with `start` and `ready`", row, f"{name} of {where}"
        )
        port, env = row.get("port", 1), row.get("env", {})
        fits = type(port) is int and 0 < port < 65536
        _expect(fits, "a number from 1 to 65535", port, f"The port of {name} of {where}")
        fits = isinstance(env, dict) and all(isinstance(value, str) for value in env.values())
        _expect(fits, "a table of strings", env, f"The env of {name} of {where}")
    return {name: ServiceChoice(**row) for name, row in table.items()}


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip()) and "\0" not in value


def _expect(fits: bool, wanted: str, value: object, where: str) -> None:
    if not fits:
        raise UsageError(f"{where} is {value!r:.60}.", f"It must be {wanted}.")


def _known(names: Collection[str], choices: Collection[str], noun: str, where: str) -> None:
    for name in names:
        if name not in choices:
            raise UsageError.unknown(f"{noun} {name!r:.60} in {where}", name, choices)
