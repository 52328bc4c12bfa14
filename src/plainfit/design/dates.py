"""Dates are days since 1970-01-01. In formulas and labels they are ISO text."""

from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECONDS_A_DAY = 86_400e6


def days_of(text: str) -> float | None:
    """The day of an ISO date or time, or None for other text. No zone means UTC."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / timedelta(days=1)


def microseconds(days: NDArray[Any]) -> NDArray[np.float64]:
    """Whole microseconds, so that one moment compares equal however its fraction was rounded."""
    return np.asarray(np.rint(days * _MICROSECONDS_A_DAY))


def iso_labels(days: NDArray[Any]) -> list[str]:
    """'2024-03-01', or '2024-03-01T12:30' where there is a time of day."""
    moments = microseconds(days.astype(np.float64)).astype("datetime64[us]")
    return [str(text) for text in np.datetime_as_string(moments, unit="auto")]
