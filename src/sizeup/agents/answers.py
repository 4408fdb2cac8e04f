"""Describes the answer that a stage wants, and finds it in what an agent wrote."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from sizeup.agents import lenient_json
from sizeup.errors import SizeupError

T = TypeVar("T")

TEXT = {"type": "string"}
NUMBER = {"type": "number"}

MAX_CHARS = 4_000_000
MAX_DEPTH = 64
_MAX_TRIES = 2_000
_OPENING = re.compile(r'\{\s*+["}]')
_TOKEN = re.compile(rf'{lenient_json.STRING}|["{{}}]', re.DOTALL)
_KEPT = {"type", "description", "enum", "minimum", "maximum", "minItems", "maxItems"}
_JSON_TYPES = {str: "string", int: "integer"}


class BadAnswer(SizeupError):
    """The text holds no answer of the wanted shape. `cause` is fit to show to the model."""


def record_of(**fields: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": fields}


def list_of(item: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": item}


def map_of(value: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "object", "additionalProperties": value}


def schema(kind: type) -> dict[str, Any]:
    """The JSON Schema of `kind`, without references, which not every provider follows."""
    whole = msgspec.json.schema(kind)
    definitions = whole.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            named = {**definitions[node["$ref"].rpartition("/")[2]], **node}
            node = {key: value for key, value in named.items() if key not in ("$ref", "title")}
        return {key: inline(value) for key, value in node.items()}

    return dict(inline(whole))


def parse(text: str, kind: type[T], *, drop_unfit: bool = False) -> T:
    """The last JSON object in `text` that is a `kind`, be it bare, fenced or amid prose.

    `drop_unfit` is for advice, where part of an answer is better than none: an optional field or
    an item that makes no sense then counts as absent.
    """
    if len(text) > MAX_CHARS:
        raise BadAnswer(f"The answer is over the limit of {MAX_CHARS:,} characters.")
    problem = ""
    for candidate in reversed(list(_objects(text))):
        try:
            decoded = lenient_json.decode(candidate)
            value = lenient_json.fit(decoded, inspect.type_info(kind), drop_unfit)
            answer = msgspec.convert(value, kind, strict=False)
        except (msgspec.DecodeError, RecursionError) as error:
            # An earlier object is likely a draft or an example, and must not stand in for this.
            if _names_a_field(candidate, kind):
                raise BadAnswer(f"The answer's JSON does not fit: {error!s:.300}.") from error
            problem = problem or f"The answer's JSON does not fit: {error!s:.300}."
            continue
        if _names_a_field(candidate, kind) or candidate == text.strip():
            return answer
    raise BadAnswer(problem or "The answer holds no JSON object of the wanted shape.")


def _names_a_field(candidate: str, kind: type) -> bool:
    """Whether an object is meant as the answer. Any at all would fit a type full of defaults."""
    if not (isinstance(kind, type) and issubclass(kind, msgspec.Struct)):
        return True
    wanted = {f'"{name}"' for name in kind.__struct_encode_fields__}
    depth = 0
    for token in _TOKEN.finditer(candidate):
        depth += (token[0] == "{") - (token[0] == "}")
        if token[0] == '"':
            break
        if depth == 1 and token[0] in wanted:
            return True
    return False


def _objects(text: str) -> Iterator[str]:
    """The outermost stretches that look like objects, in linear time.

    One that never closes is given too, as it may be an answer that was cut off. It may as well be
    a stray quote in prose, so the search goes on at the next line that starts an object or fence.
    """
    position, budget = 0, 8 * len(text)
    for _ in range(_MAX_TRIES):
        if not (opening := _OPENING.search(text, position)):
            return
        if end := _closing(text, opening.start()):
            yield text[opening.start() : end]
            position = end
            continue
        budget -= len(text) - opening.start()
        if budget < 0:
            break
        fresh = re.compile(r"\n\{|```").search(text, opening.end())
        position = fresh.start() if fresh else len(text)
        yield text[opening.start() : position]
    raise BadAnswer("The answer holds too many pieces of JSON to tell which one is meant.")


def _closing(text: str, start: int) -> int | None:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] == "{") - (token[0] == "}")
        if depth == 0:
            return token.end()
        if token[0] == '"' or depth > MAX_DEPTH:
            break
    return None


class _Inexpressible(Exception):
    pass


def strict(schema: dict[str, Any]) -> dict[str, Any] | None:
    """`schema` with every field required and no others allowed, if it can be put that way."""
    try:
        return _strict(schema) if schema.get("type") == "object" else None
    except _Inexpressible:
        return None


def _strict(node: Any) -> dict[str, Any]:
    if not isinstance(node, dict) or "prefixItems" in node:
        raise _Inexpressible
    made = {key: value for key, value in node.items() if key in _KEPT}
    if "anyOf" in node:
        return {**made, "anyOf": [_strict(choice) for choice in node["anyOf"]]}
    if "type" not in node:
        kinds = {_JSON_TYPES.get(type(value)) for value in node.get("enum", ())}
        if len(kinds) != 1 or None in kinds:
            raise _Inexpressible
        made["type"] = kinds.pop()
    if made["type"] == "array":
        made["items"] = _strict(node.get("items"))
    if made["type"] == "object":
        if "properties" not in node:  # a mapping with free keys
            raise _Inexpressible
        fields = {name: _strict(field) for name, field in node["properties"].items()}
        made |= {"properties": fields, "required": list(fields), "additionalProperties": False}
    return made
