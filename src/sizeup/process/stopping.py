"""An event for stopping work that has several reasons to stop."""

import threading


class EitherEvent(threading.Event):
    """An event that also counts as set once any of `others` is."""

    def __init__(self, *others: threading.Event) -> None:
        super().__init__()
        self._others = others

    def is_set(self) -> bool:
        return super().is_set() or any(other.is_set() for other in self._others)
