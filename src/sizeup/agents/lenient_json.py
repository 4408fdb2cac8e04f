"""Reads a model's JSON as it was meant: mends its syntax, and fits its values to a type.

This is the only place that knows how models stray from a schema. A caller declares a
`msgspec.Struct`, adds `hints` where it needs them, and passes it to `answers.parse`.
"""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import inspect

from sizeup.sanitize import visible
from sizeup.text import one_line

MAX_ITEMS = 50  # of a list or a table, where unfit parts are dropped
_MAX_REPAIRED = 100_000  # characters

# A quote that is still open at a code fence was a stray one, and starts no string.
STRING = r'"(?>(?:[^"\\\n]++|\\.|\n(?!```))*)"'
_SLIP = re.compile(rf'{STRING}|".*|,(?=\s*+[\]}}])', re.DOTALL)
_ESCAPE = re.compile(r"""\\(?:u[0-9a-fA-F]{4}|["\\/nrt])|(?P<odd>\\.)""", re.DOTALL)
_PUNCTUATION = re.compile(r"""\\u[0-9a-f]{4}|[^!-~]|["',\\]""")
_NOTHING = ("", "none", "null", "n/a")
_CONTROL_ESCAPES = {code: f"\\u{code:04x}" for code in range(32)}
_BEFORE_THE_REASON = re.compile(r"[:,.;]\s+|\s+[-—]\s+")  # as in "fail: it has two stages"
_NAME_KEYS = ("name", "skill", "rule")
_BOOLEANS = {
    **dict.fromkeys(("true", "pass", "passed", "passes", "yes", "ok"), True),
    **dict.fromkeys(("false", "fail", "failed", "fails", "no"), False),
}
_PYTHON_TYPES: dict[type, type] = {
    inspect.NoneType: type(None),
    inspect.BoolType: bool,
    inspect.IntType: int,
    inspect.StrType: str,
    inspect.DictType: dict,
}


def hints(
    *, also: Sequence[str] = (), synonyms: Mapping[str, str] | None = None, line: int = 0
) -> msgspec.Meta:
    """An annotation that says more about how to read a field.

    `also` are other names for the field. `synonyms` map other words to those of a `Literal`.
    `line` makes text one line of at most that many characters, with nothing hidden in it.
    """
    return msgspec.Meta(extra={"also": also, "synonyms": synonyms or {}, "line": line})


Line = Annotated[str, hints(line=200)]


def decode(candidate: str) -> object:
    """The value of some JSON, with slips of quoting and punctuation mended.

    json_repair also completes what was cut off, and reads `[...]` as an empty list. So its result
    counts only if every word and bracket is unchanged.
    """
    mended = _SLIP.sub(_mend, candidate).encode(errors="replace")
    try:
        return msgspec.json.decode(mended)
    except msgspec.DecodeError:
        if len(candidate) <= _MAX_REPAIRED:
            import json_repair  # slow to load, and seldom needed

            with suppress(ValueError):
                repaired = json.dumps(json_repair.loads(mended.decode()))
                if _without_punctuation(repaired) == _without_punctuation(mended.decode()):
                    return msgspec.json.decode(repaired)
        raise


def _without_punctuation(source: str) -> str:
    plain = re.sub(r"\\u000a", r"\\n", source.lower())
    return _PUNCTUATION.sub("", plain)


def _mend(slip: re.Match[str]) -> str:
    """Models leave trailing commas, and real line breaks and bare backslashes inside strings."""
    if slip[0] == ",":
        return ""
    string = slip[0]
    # Beside a backslash that JSON lacks, \b and \f are taken as written too: "\bword\d".
    if {found["odd"] for found in _ESCAPE.finditer(string)} - {None, "\\b", "\\f"}:
        string = _ESCAPE.sub(_literal, string)
    return string.translate(_CONTROL_ESCAPES)


def _literal(escape: re.Match[str]) -> str:
    return "'" if escape[0] == "\\'" else "\\" * bool(escape["odd"]) + escape[0]


def keyword(text: str) -> str:
    """A word or a name, however it was capitalised or joined."""
    return re.sub(r"[\s-]+", "_", text.strip().lower().rstrip("."))


def fit(value: Any, kind: inspect.Type, drop_unfit: bool) -> Any:
    """`value` in the form that `kind` wants, where only one thing can be meant.

    Whatever still does not fit is left for msgspec to refuse. With `drop_unfit`, it is removed
    instead from the list, table or optional field that holds it.
    """
    hinted = _hints(kind)
    match kind.type if isinstance(kind, inspect.Metadata) else kind:
        case inspect.UnionType(types=choices) if value is not None:
            others = [choice for choice in choices if not isinstance(choice, inspect.NoneType)]
            return fit(value, others[0], drop_unfit) if len(others) == 1 else value
        case inspect.StructType(fields=fields):
            return _record(value, fields, drop_unfit)
        case inspect.DictType() as table:
            return _table(value, table, drop_unfit)
        case inspect.CollectionType(item_type=item):
            given = _listed(value)[: MAX_ITEMS if drop_unfit else None]
            items = [fit(one, item, drop_unfit) for one in given]
            return [one for one in items if not drop_unfit or _fits(one, item)]
        case inspect.StrType() if limit := hinted.get("line"):
            if isinstance(value, str):
                return one_line(" ".join(visible(value[: limit * 10]).split()), limit)
        case inspect.StrType() if type(value) is int:
            return str(value)
        case inspect.StrType() if isinstance(value, list) and all(type(v) is str for v in value):
            return "\n".join(value)
        case inspect.LiteralType(values=words) if isinstance(value, str):
            meanings = {keyword(str(word)): word for word in words} | hinted.get("synonyms", {})
            return meanings.get(keyword(value), value)
        case inspect.BoolType() if isinstance(value, str):
            return _BOOLEANS.get(keyword(value), value)
        case inspect.FloatType() if isinstance(value, str):
            text = value.strip()
            with suppress(ValueError):
                return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    return value


def _hints(kind: inspect.Type) -> dict[str, Any]:
    return (kind.extra or {}) if isinstance(kind, inspect.Metadata) else {}


def _record(value: Any, fields: Sequence[inspect.Field], drop_unfit: bool) -> Any:
    if drop_unfit and value is not None and not isinstance(value, dict | list):
        # A plain value stands for the first field, and a reason after it for the second.
        has_reason = isinstance(value, str) and len(fields) > 1
        parts = _BEFORE_THE_REASON.split(value, maxsplit=1) if has_reason else [value]
        value = {field.encode_name: part for field, part in zip(fields, parts, strict=False)}
    if not isinstance(value, dict):
        return value
    record = dict(value)
    for field in fields:
        names = [field.encode_name, *_hints(field.type).get("also", ())]
        given = [record.pop(name) for name in names if name in record]
        if not given:
            continue
        said = next((one for one in given if one is not None), None)
        if said is None and not field.required and not _fits(None, field.type):
            continue  # null asks for the default
        said = fit(said, field.type, drop_unfit)
        if field.required or not drop_unfit or _fits(said, field.type):
            record[field.encode_name] = said
    return record


def _table(value: Any, kind: inspect.DictType, drop_unfit: bool) -> Any:
    if isinstance(value, list) and all(isinstance(row, dict) for row in value):
        # Each row holds its own name.
        value = {str(next(filter(None, map(row.get, _NAME_KEYS)), "")): row for row in value}
    if not isinstance(value, dict):
        return value
    table = {}
    for given_key, given in list(value.items())[: MAX_ITEMS if drop_unfit else None]:
        key = fit(given_key, kind.key_type, drop_unfit)
        entry = fit(given, kind.value_type, drop_unfit)
        if not drop_unfit or (_fits(key, kind.key_type) and _fits(entry, kind.value_type)):
            table[key] = entry
    return table


def _listed(value: Any) -> list[Any]:
    """A list, also where it came as null, as one item, as JSON in a string or as "a.py, b.py"."""
    if not isinstance(value, str):
        return value if isinstance(value, list) else [] if value is None else [value]
    if value.strip().rstrip(".").lower() in _NOTHING:
        return []
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(value, type=list)
    words = [word.strip() for word in re.split(r"[,\n]", value.strip())]
    return words if all(re.fullmatch(r"[\w./@+-]+", word) for word in words) else [value]


def _fits(value: Any, kind: inspect.Type) -> bool:
    """Whether msgspec will take a value that has been through `fit`."""
    match kind:
        case inspect.Metadata(type=inner):
            return _fits(value, inner)
        case inspect.UnionType(types=choices):
            return any(_fits(value, choice) for choice in choices)
        case inspect.StructType(fields=fields):
            return isinstance(value, dict) and all(
                field.encode_name in value and _fits(value[field.encode_name], field.type)
                for field in fields
                if field.required
            )
        case inspect.CollectionType():
            return isinstance(value, list)
        case inspect.LiteralType(values=words):
            return value in words
        case inspect.FloatType(ge=low, le=high):
            return (
                type(value) in (int, float)
                and (low is None or value >= low)
                and (high is None or value <= high)
            )
    return isinstance(value, _PYTHON_TYPES.get(type(kind), object))
