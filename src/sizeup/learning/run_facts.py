"""What a finished run hands over to be learned from."""

from typing import NamedTuple

from sizeup.learning.house_rules import Correction
from sizeup.text import head, printable, tail

_MAX_CORRECTIONS = 8


class RunFacts(NamedTuple):
    run_id: str
    request: str
    trusted: bool
    plan_path: str
    status: str
    checks_passed: bool
    stages: tuple[str, ...] = ()  # a line on how each went
    review: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    diff: str = ""
    guidance: str = ""  # the text of skills and rules, exactly as the prompts had it
    corrections: tuple[Correction, ...] = ()  # the user's come first

    @property
    def passed(self) -> bool | None:
        """None for a run that ended well with nothing to prove it."""
        if self.status == "failed":
            return False
        return True if self.status == "done" and self.checks_passed else None

    def bounded(self) -> "RunFacts":
        """The same facts, cut to what a cheap call needs. An error's point is at its end."""
        return self._replace(
            request=_start(self.request, 4_000),
            stages=tuple(_start(stage, 400) for stage in _ends(self.stages, 20)),
            review=tuple(_start(gap, 400) for gap in _ends(self.review, 12)),
            errors=tuple(printable(tail(error, 1_200)) for error in _ends(self.errors, 4)),
            diff=_start(self.diff, 12_000),
            guidance=_start(self.guidance, 12_000),
            corrections=tuple(
                Correction(one.source, _start(one.words, 3_000), _start(one.diff, 6_000))
                for one in self.corrections[:_MAX_CORRECTIONS]
            ),
        )


def _start(text: str, characters: int) -> str:
    return printable(head(text, characters))


def _ends(items: tuple[str, ...], most: int) -> tuple[str, ...]:
    return items if len(items) <= most else items[: most // 2] + items[-most // 2 :]
