"""Small records that are kept one to a file."""

import json
from typing import TypeVar

import msgspec

from sizeup import atomic

T = TypeVar("T")


def load(path: str, kind: type[T]) -> T | None:
    """The record at `path`, or None if it is missing, damaged or of another version."""
    try:
        with open(path, "rb") as file:
            return msgspec.convert(json.loads(file.read()), kind, str_keys=True)
    except (FileNotFoundError, ValueError, msgspec.ValidationError):
        return None


def save(path: str, record: msgspec.Struct) -> None:
    # Unlike msgspec's encoder, this one takes file names that are not UTF-8.
    atomic.write(path, json.dumps(msgspec.to_builtins(record)).encode())
