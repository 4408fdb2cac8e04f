"""GitHub's `${{ }}` expressions.

A workflow is read before its steps run, and away from GitHub, so some values are not known.
Whatever rests on one is `Pending`: a smaller expression, which is evaluated again before the step.
"""

import json
import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

MAX_TOKENS, MAX_DEPTH, MAX_TEXT = 2000, 50, 1_000_000
# A condition that calls none of these holds only while no step has failed.
STATUS = re.compile(r"\b(?:success|failure|always|cancelled)\(\)")

_TOKEN = re.compile(
    r"\s*('(?:[^']|'')*'|[=!<>]=|&&|\|\||[A-Za-z_][\w-]*"
    r"|0x[0-9a-fA-F]+|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|\S)"
)
# An atomic group, since Python before 3.11.5 gets a possessive repeat of a group wrong.
_EMBEDDED = re.compile(r"\$\{\{((?>(?:'[^']*+'|[^'}]|\}(?!\}))*))\}\}")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LEVELS = (("||",), ("&&",), ("==", "!="), tuple(_ORDERS))  # from the loosest to the tightest
_LITERALS = {"true": True, "false": False, "null": None}

# Contexts and functions by their names in lower case. A function here takes evaluated arguments.
Contexts = Mapping[str, Any]


@dataclass(frozen=True)
class Pending:
    """A value that is not known yet."""

    source: str
    unknown: tuple[str, ...] = ()  # the parts of it that only CI will ever know
    is_false: bool = False  # whatever it turns out to be, as with `failure() && false`


class Assumed(str):
    """Text that stands in for what only CI knows: good for a condition, but not for a command."""

    name: str

    def __new__(cls, text: str, name: str) -> "Assumed":
        made = super().__new__(cls, text)
        made.name = name
        return made


class Partial(dict[str, Any]):
    """An object of which only some members are known. `missing` gives the others."""

    def __init__(self, known: Mapping[str, Any], missing: Callable[[str], Any]) -> None:
        super().__init__(known)
        self.missing = missing


class Filled(NamedTuple):
    text: str  # with `${{ }}` still around whatever is pending
    unknown: tuple[str, ...] = ()  # the names of the values in it that only CI knows


class _Filtered(list[Any]):
    """What `.*` gives. A member is then taken from each of its items."""


def unknown(name: str) -> Pending:
    return Pending(f"unknown({_source(name)})", (name,))


def known_in_part(name: str, known: Mapping[str, Any]) -> Partial:
    return Partial(known, lambda member: unknown(f"{name}.{member}"))


def call(function: str, *arguments: Any) -> Pending:
    """A call that is to be made later."""
    return _pending(f"{function}({', '.join(['{}'] * len(arguments))})", *arguments)


def evaluate(expression: str, contexts: Contexts) -> Any:
    """The value of one expression. One that is not valid is unknown."""
    try:
        return _Evaluator(expression, contexts).whole()
    except (ValueError, RecursionError):
        return unknown(expression.strip())


def value_of(written: Any, contexts: Contexts) -> Any:
    """The value of a piece of YAML. Text that is one whole expression keeps that value's type."""
    if isinstance(written, dict):
        return {key: value_of(item, contexts) for key, item in written.items()}
    if isinstance(written, list):
        return [value_of(item, contexts) for item in written]
    if not isinstance(written, str) or "${{" not in written:
        return written
    if whole := _EMBEDDED.fullmatch(written.strip()):
        return evaluate(whole[1], contexts)
    parts = _parts(written, contexts)
    pattern = "".join(f"{{{place}}}" for place in range(len(parts)))
    return _apply("format", [pattern, *parts], contexts)


def condition(written: Any, contexts: Contexts) -> bool | Pending:
    """The value of an `if:`, where `${{ }}` may be left off."""
    bare = isinstance(written, str) and "${{" not in written
    value = evaluate(written, contexts) if bare else value_of(written, contexts)
    if isinstance(value, Pending):
        return False if value.is_false else value
    return is_true(value)


def fill(written: Any, contexts: Contexts) -> Filled:
    """Text with its expressions' values, as far as those are known."""
    parts = _parts(written, contexts) if isinstance(written, str) else [written]
    return Filled("".join(fill_value(part).text for part in parts), _unknown_in(parts))


def fill_value(value: Any) -> Filled:
    text = f"${{{{ {value.source} }}}}" if isinstance(value, Pending) else escaped(as_text(value))
    return Filled(text, _unknown_in([value]))


def finish(text: str, contexts: Contexts) -> str:
    """Text as its step gets it. What is still not known is empty, as an unset value is in CI."""
    parts = _parts(text, contexts)
    return "".join("" if isinstance(part, Pending) else as_text(part) for part in parts)


def escaped(text: str) -> str:
    """`text` in the form from which `finish` gives it back."""
    return text.replace("${{", "${{ '${{' }}")


def is_true(value: Any) -> bool:
    return isinstance(value, list | dict) or (bool(value) and value == value)  # NaN is false.


def as_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | dict):
        return "Array" if isinstance(value, list) else "Object"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def _parts(text: str, contexts: Contexts) -> list[Any]:
    """Plain text and the values of expressions, by turns."""
    if text.count("${{") > MAX_TOKENS:
        return [unknown("a text with too many expressions")]
    pieces = _EMBEDDED.split(text)
    return [evaluate(piece, contexts) if place % 2 else piece for place, piece in enumerate(pieces)]


def _unknown_in(values: list[Any]) -> tuple[str, ...]:
    pending = [name for value in values if isinstance(value, Pending) for name in value.unknown]
    assumed = [value.name for value in values if isinstance(value, Assumed)]
    return tuple(dict.fromkeys([*pending, *assumed]))


class _Evaluator:
    """Parses and evaluates in one pass. Expressions have no effects, so both sides of `&&` and
    `||` may be evaluated."""

    def __init__(self, expression: str, contexts: Contexts) -> None:
        self._tokens: list[str] = _TOKEN.findall(expression.strip())[::-1]
        self._contexts, self._depth = contexts, 0
        if len(self._tokens) > MAX_TOKENS:
            raise ValueError("The expression is too long.")

    def whole(self) -> Any:
        value = self._binary()
        if self._tokens:
            raise ValueError(f"Unexpected {self._tokens[-1]}.")
        return value

    def _take(self, *wanted: str) -> str | None:
        return self._tokens.pop() if self._tokens and self._tokens[-1] in wanted else None

    def _next(self, wanted: str | None = None) -> str:
        if not self._tokens or wanted not in (None, self._tokens[-1]):
            raise ValueError(f"Expected {wanted or 'a value'}.")
        return self._tokens.pop()

    def _binary(self, level: int = 0) -> Any:
        if level == len(_LEVELS):
            return self._unary()
        left = self._binary(level + 1)
        while sign := self._take(*_LEVELS[level]):
            left = _combine(sign, left, self._binary(level + 1))
        return left

    def _unary(self) -> Any:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ValueError("The expression is nested too deeply.")
        if self._take("!"):
            inner = self._unary()
            value = _pending("(!{})", inner) if isinstance(inner, Pending) else not is_true(inner)
        else:
            value = self._members(self._primary())
        self._depth -= 1
        return value

    def _primary(self) -> Any:
        token = self._next()
        if token == "(":
            value = self._binary()
            self._next(")")
            return value
        if token[0] == "'" and len(token) > 1:
            return token[1:-1].replace("''", "'")
        if token in _LITERALS:
            return _LITERALS[token]
        if not (token[0].isalpha() or token[0] == "_"):
            return int(token, 16) if token.startswith("0x") else float(token)
        if not self._take("("):
            return self._contexts.get(token.lower(), unknown(token))
        arguments: list[Any] = []
        while not self._take(")"):
            if arguments:
                self._next(",")
            arguments.append(self._binary())
        return _apply(token.lower(), arguments, self._contexts)

    def _members(self, value: Any) -> Any:
        while opener := self._take(".", "["):
            if self._take("*"):
                value = _every_member(value)
            else:
                value = _member(value, self._next() if opener == "." else self._binary())
            if opener == "[":
                self._next("]")
        return value


def _member(owner: Any, key: Any) -> Any:
    if isinstance(owner, Pending) or isinstance(key, Pending):
        return _pending("{}[{}]", owner, key)
    if isinstance(owner, _Filtered):
        return _Filtered(found for item in owner if (found := _member(item, key)) is not None)
    if isinstance(owner, list):
        place = _as_number(key)
        return owner[int(place)] if 0 <= place < len(owner) else None
    if not isinstance(owner, dict):
        return None
    name = as_text(key)
    for own in (name, *owner):
        if own in owner and own.lower() == name.lower():
            return owner[own]
    return owner.missing(name) if isinstance(owner, Partial) else None


def _every_member(owner: Any) -> Any:
    if isinstance(owner, Pending):
        return _pending("{}.*", owner)
    if isinstance(owner, _Filtered):
        inner = (_every_member(item) for item in owner if isinstance(item, list | dict))
        return _Filtered(member for members in inner for member in members)
    if isinstance(owner, dict):
        return _Filtered(owner.values())
    return _Filtered(owner if isinstance(owner, list) else [])


def _combine(sign: str, left: Any, right: Any) -> Any:
    if sign in ("&&", "||") and not isinstance(left, Pending):
        return right if is_true(left) == (sign == "&&") else left
    if sign == "||" and left.is_false:
        return right
    if sign == "&&":
        never = left.is_false or (
            right.is_false if isinstance(right, Pending) else not is_true(right)
        )
        return replace(_pending("({} && {})", left, right), is_false=never)
    if isinstance(left, Pending) or isinstance(right, Pending):
        return _pending(f"({{}} {sign} {{}})", left, right)
    if sign in ("==", "!="):
        return _equal(left, right) == (sign == "==")
    if isinstance(left, str) and isinstance(right, str):
        return _ORDERS[sign](left.lower(), right.lower())
    return _ORDERS[sign](_as_number(left), _as_number(right))


def _equal(left: Any, right: Any) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        return left.lower() == right.lower()
    return left is right or _as_number(left) == _as_number(right)


def _as_number(value: Any) -> float:
    try:
        return float(value or 0) if not isinstance(value, list | dict) else math.nan
    except (ValueError, OverflowError, TypeError):
        return math.nan


def _pending(pattern: str, *values: Any) -> Pending:
    source = pattern.format(*map(_source, values))
    if len(source) > MAX_TEXT:
        return unknown("a very long expression")
    return Pending(source, _unknown_in(list(values)))


def _source(value: Any) -> str:
    """An expression that gives `value`."""
    if isinstance(value, Pending):
        return value.source
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    if isinstance(value, list | dict):
        if _holds_pending(value):
            return unknown("an object").source
        return f"fromJSON({_source(json.dumps(value))})"
    return "null" if value is None else as_text(value)


def _holds_pending(value: Any) -> bool:
    members = value.values() if isinstance(value, dict) else value
    if isinstance(value, Pending | Partial):
        return True
    return isinstance(value, list | dict) and any(map(_holds_pending, members))


def _apply(name: str, arguments: list[Any], contexts: Contexts) -> Any:
    if name == "case":  # conditions and values by turns, and then the default
        while len(arguments) > 2 and not isinstance(arguments[0], Pending):
            arguments = arguments[1:2] if is_true(arguments[0]) else arguments[2:]
        return arguments[0] if len(arguments) == 1 else call(name, *arguments)
    function = _FUNCTIONS.get(name) or contexts.get(name)
    if not callable(function):
        return unknown(f"{name}()")
    if any(isinstance(argument, Pending) for argument in arguments):
        return call(name, *arguments)
    if _holds_pending(arguments):
        return unknown(f"{name}() of an object")
    try:
        value = function(*arguments)
    except (TypeError, IndexError) as error:
        raise ValueError(f"Wrong arguments for {name}.") from error
    if isinstance(value, str) and len(value) > MAX_TEXT:
        return unknown("a very long text")
    assumed = _unknown_in(arguments)
    return Assumed(value, assumed[0]) if assumed and isinstance(value, str) else value


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, list):
        return any(_equal(item, part) for item in whole)
    return as_text(part).lower() in as_text(whole).lower()


def _format(pattern: Any, *values: Any) -> str:
    def replaced(found: re.Match[str]) -> str:
        return as_text(values[int(found[1])]) if found[1] else found[0][0]

    return re.sub(r"\{\{|\}\}|\{(\d+)\}", replaced, as_text(pattern))


def _join(items: Any, separator: Any = ",") -> str:
    return as_text(separator).join(map(as_text, items if isinstance(items, list) else [items]))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "contains": _contains,
    "startswith": lambda text, start: as_text(text).lower().startswith(as_text(start).lower()),
    "endswith": lambda text, end: as_text(text).lower().endswith(as_text(end).lower()),
    "format": _format,
    "join": _join,
    "tojson": lambda value: json.dumps(value, indent=2),
    "fromjson": lambda text: json.loads(as_text(text)),
    "unknown": lambda name: unknown(as_text(name)),  # ours: the source of what only CI knows
}
