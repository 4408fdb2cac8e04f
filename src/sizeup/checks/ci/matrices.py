"""Expands a job's matrix, and picks from it one version of each different piece of work."""

import itertools
import json
import math
import platform
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sizeup.checks.ci import local_versions
from sizeup.checks.ci.expressions import Partial, Pending, as_text, unknown
from sizeup.checks.manifests import items

MAX_COMBINATIONS = 10_000  # before `exclude`. GitHub itself runs at most 256.

Variant = Mapping[str, Any]

_PLATFORM_KEY = re.compile(r"(?i)os|platform|runner|runs[-_]on|arch(?:itecture)?")
_VERSION_KEY = re.compile(
    r"(?i)(?:.*[-_.])?(?:versions?|toolchain|channel|jdk|otp|elixir|py|nodejs|golang|"
    + "|".join(local_versions.TOOLS)
    + ")|.*[a-z]Version"
)
_TARGET = re.compile(
    r"(?:x86_64|i[56]86|aarch64|arm|thumb|riscv|wasm|powerpc|s390x|mips)\w*-[\w-]+"
)
_DOTTED = re.compile(r"[v^~>=<]*\d+\.[\d.x*]+(?:[-.]?(?:dev|rc|a|b)\d*)?")
_INTERPRETER = re.compile(r"(?<![a-z])(?:pypy|py(?:thon)?|node)[-\d.]*t?(?![a-z])")


class TooLarge(Exception):
    pass


def expand(matrix: Any) -> list[Variant]:
    """Every combination, by GitHub's rules for `exclude` and `include`."""
    if isinstance(matrix, Pending):
        return [Partial({}, lambda key: unknown(f"matrix.{key}"))]
    if not isinstance(matrix, dict):
        return [{}]
    axes = {
        key: [unknown(f"matrix.{key}")] if isinstance(values, Pending) else items(values)
        for key, values in matrix.items()
        if key not in ("include", "exclude")
    }
    if not axes and isinstance(matrix.get("include"), Pending):
        return expand(matrix["include"])
    if math.prod(map(len, axes.values())) > MAX_COMBINATIONS:
        raise TooLarge
    combinations = itertools.product(*axes.values()) if axes else ()
    originals = [dict(zip(axes, values, strict=True)) for values in combinations]
    for excluded in _entries(matrix, "exclude"):
        originals = [variant for variant in originals if not _agrees(variant, excluded)]
    added = []
    for extra in _entries(matrix, "include"):
        shared = {key: value for key, value in extra.items() if key in axes}
        fitting = [variant for variant in originals if _agrees(variant, shared)]
        for variant in fitting:
            variant.update({key: value for key, value in extra.items() if key not in axes})
        if not fitting:
            added.append(extra)
    return [*originals, *added] or [{}]


def _entries(matrix: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    return [entry for entry in items(matrix.get(key)) if isinstance(entry, dict)]


def _agrees(value: Any, wanted: Any) -> bool:
    if isinstance(value, dict) and isinstance(wanted, dict):
        return all(key in value and _agrees(value[key], item) for key, item in wanted.items())
    return bool(value == wanted or (isinstance(value, str | int) and str(value) == str(wanted)))


def flat(variant: Variant, prefix: str = "") -> dict[str, str]:
    """A variant's known values as text, those in objects under keys such as `config.os`."""
    found = {}
    for key, value in variant.items():
        if isinstance(value, dict):
            found.update(flat(value, f"{prefix}{key}."))
        elif not isinstance(value, Pending):
            plain = not isinstance(value, list)
            found[prefix + key] = as_text(value) if plain else json.dumps(value, default=str)
    return found


def groups(
    variants: Sequence[Variant], work: str, distance: Callable[[Variant], Any]
) -> list[tuple[str, list[Variant]]]:
    """The variants that differ only in platform and versions, each group with its name and with
    the nearest variant first. `work` is the text of the job's commands and their settings."""
    values = [flat(variant) for variant in variants]
    keys = dict.fromkeys(key for one in values for key in one)
    versions = [key for key in keys if _is_version(key, [one.get(key) for one in values])]
    others = [
        key for key in keys if key not in versions and not is_platform(key) and _is_used(key, work)
    ]
    grouped: dict[tuple[str, ...], list[int]] = {}
    for place, one in enumerate(values):
        parts = tuple(_without_versions(one.get(key, "")) for key in others)
        grouped.setdefault(parts, []).append(place)

    def nearness(place: int) -> Any:
        rest = [local_versions.distance(_tool(key), values[place].get(key, "")) for key in versions]
        return distance(variants[place]), rest

    return [
        (
            ", ".join(filter(None, parts)) if len(grouped) > 1 else "",
            [variants[place] for place in (sorted(places, key=nearness) if places[1:] else places)],
        )
        for parts, places in grouped.items()
    ]


def _is_version(key: str, values: Sequence[str | None]) -> bool:
    given = [value for value in values if value]
    numbered = [value for value in given if _DOTTED.fullmatch(value)]
    words = all(value in numbered or value in ("latest", "main", "master") for value in given)
    return bool(_VERSION_KEY.fullmatch(key) or (numbered and words))


def _is_used(key: str, work: str) -> bool:
    """A key that only names the job, or sets up its tools, makes no other piece of work."""
    first, _, rest = key.partition(".")
    member = rf"(?!\.)|\.{re.escape(rest)}" if rest else ""
    return bool(
        re.search(rf"(?i)matrix(?:\[|\s*\)|\.{re.escape(first)}(?![\w-])(?:{member}))", work)
    )


def _without_versions(value: str) -> str:
    """`py311-django42` and `py312-django50` are both `django`."""
    rest = _INTERPRETER.sub("", value)
    return value if rest == value else re.sub(r"[\d.]+", "", rest).strip("-_ ")


def _tool(key: str) -> str:
    words = re.findall(r"[a-z]+", key.lower())
    return next((tool for tool in local_versions.TOOLS if tool in words), "")


def is_native(variant: Variant) -> bool:
    """False for a variant that compiles for another system or processor."""
    own = r"aarch64|arm64" if platform.machine() in ("aarch64", "arm64") else r"x86_64|x64|amd64"
    for key, value in flat(variant).items():
        name = key.rpartition(".")[2].lower()
        if _TARGET.fullmatch(value) and not re.fullmatch(rf"(?:{own})-unknown-linux-gnu", value):
            return False
        if name in ("goarch", "arch", "architecture") and value and not re.fullmatch(own, value):
            return False
        if name == "goos" and value != "linux":
            return False
    return True


def is_platform(key: str) -> bool:
    return bool(_PLATFORM_KEY.fullmatch(key.rpartition(".")[2]))
