"""The limits of one run. Cost counts for the whole run; calls and time, since it last resumed."""

import time

from sizeup.config import Settings
from sizeup.errors import Paused
from sizeup.pipeline.state import Usage
from sizeup.text import money

WARN_AT = 0.75


class Budget:
    def __init__(self, settings: Settings, usage: Usage, *, user_set_cost: bool = True) -> None:
        self._user_set_cost = user_set_cost
        self._settings = settings
        self._usage = usage
        self._calls_before = usage.calls
        self._seconds_before = usage.seconds
        self._began = time.monotonic()

    @property
    def limits_cost(self) -> bool:
        """A subscriber's costs are list prices, which count only against a limit that they set."""
        return self._user_set_cost or not self._usage.list_price

    @property
    def cost_left(self) -> float:
        return self._settings.max_cost - self._usage.known_cost

    @property
    def seconds_left(self) -> float:
        return self._settings.max_minutes * 60 - (time.monotonic() - self._began)

    def record_time(self) -> None:
        self._usage.seconds = self._seconds_before + time.monotonic() - self._began

    def discount(self, seconds: float) -> None:
        """Takes time spent waiting for others off the clock."""
        self._began += seconds

    def admit(self) -> None:
        """Pauses the run unless there is room for another call."""
        if self.limits_cost and self.cost_left <= 0:
            raise self.out_of_money()
        if self._usage.calls - self._calls_before >= self._settings.max_calls:
            cause = f"The run reached max_calls ({self._settings.max_calls})."
            raise Paused("calls", cause, "Resuming allows as many again.")
        if self.seconds_left <= 0:
            raise self.out_of_time()

    def out_of_money(self) -> Paused:
        spent, limit = money(self._usage.known_cost), money(self._settings.max_cost)
        cause = f"The run has spent {spent}, and its limit is {limit}."
        return Paused("cost", cause, "Resume with a higher --max-cost.")

    def out_of_time(self) -> Paused:
        if self.seconds_left > 0:
            cause = f"An agent call reached call_timeout ({self._settings.call_timeout:g} seconds)."
        else:
            cause = f"The run reached max_minutes ({self._settings.max_minutes:g})."
        return Paused("time", cause, "Resuming allows as long again.")

    def warnings(self) -> list[str]:
        limits, usage = self._settings, self._usage
        spent = usage.known_cost if self.limits_cost else 0
        calls = usage.calls - self._calls_before
        shares = {
            f"cost limit of {money(limits.max_cost)}": spent / limits.max_cost,
            f"{limits.max_calls} calls": calls / limits.max_calls,
            f"{limits.max_minutes:g} minutes": 1 - self.seconds_left / 60 / limits.max_minutes,
        }
        return [
            f"Warning: the run has used {WARN_AT:.0%} of its {name}."
            for name, share in shares.items()
            if share >= WARN_AT
        ]
