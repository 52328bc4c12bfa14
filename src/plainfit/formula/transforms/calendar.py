"""The parts of a date, as the clocks of its column's zone show them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Kind, Values
from plainfit.dates import MICROSECONDS_A_DAY, microseconds, wall_clock
from plainfit.formula.evaluation import Evaluation
from plainfit.formula.kinds import Types, wrong_kind, zone_in
from plainfit.formula.nodes import Call
from plainfit.formula.transforms.base import Transform


@dataclass
class DatePart(Transform):
    name: str
    of_hours: Callable[[NDArray[np.int64]], NDArray[Any]]
    """From the whole hours since 1970 began."""
    is_stepwise = True

    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        if kinds[0] != "date":
            advice = "Store it as dates, or spell its cells like 2024-03-01."
            raise wrong_kind(call, 0, kinds[0], "dates", advice)
        return "number"

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        days = np.atleast_1d(evaluation.numbers(call.arguments[0]))
        clock = microseconds(wall_clock(days, zone_in(call, evaluation.scope.types)))
        known = np.isfinite(clock)
        hours = np.where(known, clock, 0).astype(np.int64) // int(MICROSECONDS_A_DAY / 24)
        parts = np.where(known, self.of_hours(hours), np.nan)
        return parts if len(parts) == evaluation.block.rows else parts.reshape(())


def _months(hours: NDArray[np.int64]) -> NDArray[np.int64]:
    return hours.view("M8[h]").astype("M8[M]").view(np.int64)


FUNCTIONS = (
    DatePart("year", lambda hours: _months(hours) // 12 + 1970),
    DatePart("month", lambda hours: _months(hours) % 12 + 1),
    DatePart("weekday", lambda hours: (hours // 24 + 3) % 7 + 1),  # 1970 began on a Thursday
    DatePart("hour", lambda hours: hours % 24),
)
