"""Carries the user's corrections to a run that is going, from its terminal or from elsewhere."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from sizeup import atomic, locks
from sizeup.request import parse


class Inbox:
    """Files in the run's folder, so that a correction outlives a pause or a kill."""

    def __init__(self, folder: "str | os.PathLike[str]") -> None:
        self._corrections = f"{folder}/corrections.json"
        self._stop_request = f"{folder}/stop-request"
        self._lock_file = (
            f"{folder}/inbox.lock"  # so that nothing arrives just as the run closes it
        )
        self._open_file = f"{folder}/inbox.open"  # The run locks this while it takes corrections.
        self._open_lock: BinaryIO | None = None

    def send(self, correction: str) -> bool:
        """False if the run takes no more, since it has stopped or is about to."""
        correction = parse(correction).text
        with locks.hold(self._lock_file):
            if not self.is_open():
                return False
            atomic.write(self._corrections, json.dumps([*self.read(), correction]).encode())
        return True

    def ask_to_stop(self) -> None:
        """The run pauses as soon as its agent has finished, without waiting for the checks."""
        atomic.write(self._stop_request, b"")

    def is_open(self) -> bool:
        return locks.is_held(self._open_file)

    def read(self) -> list[str]:
        """Every correction that the run has ever been sent."""
        with suppress(FileNotFoundError), open(self._corrections, "rb") as file:
            return list(json.load(file))
        return []

    def is_asked_to_stop(self) -> bool:
        return os.path.exists(self._stop_request)

    def withdraw_stop_request(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._stop_request)

    @contextmanager
    def opened(self) -> Iterator[None]:
        self._open_lock = locks.hold(self._open_file)
        try:
            yield
        finally:
            self._open_lock.close()
            self.withdraw_stop_request()

    def close_unless_more_than(self, known: int) -> bool:
        """Takes no more corrections, unless some beyond the `known` ones have come."""
        with locks.hold(self._lock_file):
            if len(self.read()) > known:
                return False
            if self._open_lock:
                self._open_lock.close()
        return True
