"""The course of a smooth curve, read from its fitted values: where it turns or levels off.

Far from most rows a spline wanders, so only the stretch within three standard deviations of the
mean is read, and a swing under a tenth of the curve's height is no turn.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import floor, log10
from typing import Literal, TypeAlias

import numpy as np

from plainfit.linalg import Floats
from plainfit.predict.grid import InputVariable

_POINTS = 201
# As shares of the curve's height; and the shares of its length that make a level stretch.
_LEAST_SWING, _LEVEL = 0.1, 0.04
_LEVEL_END, _LEVEL_TURN = 0.15, 0.25
_STEEPER = 1.5
_MOST_TURNS = 3
# Of the curve's height: above rounding, and below any bend that a reader could see.
EXACT = 1e-6

Pace: TypeAlias = Literal[
    "", "flat", "straight", "even", "slowing", "quickening", "uneven", "steps"
]


@dataclass(frozen=True)
class Course:
    stops: tuple[float, ...]
    """Its start, its turns and its end."""
    legs: Sequence[tuple[int, float]]
    """Whether the fit rises (1), falls (-1) or changes little (0), and up to where."""
    pace: Pace = ""
    """If it is uneven or in steps, the legs tell only which ways it goes."""


def places_to_read(input_: InputVariable, is_parabola: bool) -> Floats:
    """A parabola turns just once, so it is read over all the data."""
    spread = input_.spread
    low, high = spread.min, spread.max
    if not is_parabola:
        low = max(low, _near(spread.mean - 3 * spread.sd, input_))
        high = min(high, _near(spread.mean + 3 * spread.sd, input_))
    return np.linspace(low, high, _POINTS)


def places_rows_take(input_: InputVariable, x: Floats) -> Floats:
    """Between the values that rows can have, as between 2 and 3 rooms, a curve means nothing."""
    return np.unique([input_.spread.on_grain(each) for each in x.tolist()])


def course_in_steps(x: Floats, y: Floats) -> Course | None:
    """None if it is flat, or the data cannot tell all of it."""
    if not (height := float(np.ptp(y))) > 0:
        return None
    steps, end = np.diff(y), float(x[-1])
    ways = [way for way in (1, -1) if (way * steps > EXACT * height).any()]
    return Course((float(x[0]), end), [(way, end) for way in ways], "steps")


def course_of(input_: InputVariable, x: Floats, y: Floats, is_parabola: bool) -> Course | None:
    """None if it is flat, or the data cannot tell all of it."""
    if not (height := float(np.ptp(y))) > 0:
        return None
    turns = _turns(y, 0.0 if is_parabola else _LEAST_SWING * height)
    inner = [_vertex(x, y, at) if is_parabola else _near(x[at], input_) for at in turns]
    stops, anchors = (float(x[0]), *inner, float(x[-1])), [0, *turns, len(x) - 1]
    legs: list[tuple[int, float]] = []
    for before, at, stop in zip([0, *anchors], anchors, stops, strict=False):
        direction = int(np.sign(y[at] - y[before]))
        apart = np.flatnonzero(np.abs(y - y[at]) > _LEVEL * height)
        first, last = apart[apart < at].max(initial=0), apart[apart > at].min(initial=len(x) - 1)
        width = last - first
        # The end of a gentle slope is no more level than the stretch before it.
        beside = y[max(first - width, 0) : last + width + 1]
        is_level = np.ptp(beside) > (1 + _STEEPER) * _LEVEL * height
        is_level &= width >= (_LEVEL_TURN if at in turns else _LEVEL_END) * len(x)
        if is_parabola or not is_level:
            legs += [(direction, stop)] if at else []
        else:
            legs += [(direction, _near(x[first], input_))] if at else []
            legs.append((0, _near(x[last], input_) if at < len(x) - 1 else stop))
    ends = [stops[0], *(end for _, end in legs)]
    is_crowded = any(start >= end for each in (stops, ends) for start, end in pairwise(each))
    if is_crowded or len(turns) > _MOST_TURNS:
        # Its features are too many to list, or too close for round values to tell apart.
        rise = y[-1] - y[0]
        ways = [int(np.sign(rise))] if abs(rise) > height / 2 else [1, -1]
        pace: Pace = "uneven" if turns else ""
        return Course((stops[0], stops[-1]), [(way, stops[-1]) for way in ways], pace)
    if legs[1:]:
        return Course(stops, legs)
    if (bend := np.abs(y - np.linspace(y[0], y[-1], len(y))).max() / height) < _LEVEL:
        return Course(stops, legs, "straight" if bend < EXACT else "even")
    early, middle, late = np.diff(y[np.linspace(0, len(y) - 1, 4).astype(int)]) * legs[0][0]
    if early > max(middle, _STEEPER * late):
        return Course(stops, legs, "slowing")
    return Course(stops, legs, "quickening" if late > max(middle, _STEEPER * early) else "")


def _turns(y: Floats, least: float) -> list[int]:
    """The peaks and troughs that stand out by more than `least` on both sides."""
    turns, direction, lowest, highest = [], 0, 0, 0
    for at, value in enumerate(y.tolist()):
        lowest, highest = at if value < y[lowest] else lowest, at if value > y[highest] else highest
        if direction <= 0 and value > y[lowest] + least:
            turns += [lowest] if direction else []
            direction, highest = 1, at
        elif direction >= 0 and value < y[highest] - least:
            turns += [highest] if direction else []
            direction, lowest = -1, at
    return turns


def _vertex(x: Floats, y: Floats, at: int) -> float:
    before, here, after = y[at - 1 : at + 2]
    return float(x[at] + (x[1] - x[0]) * (before - after) / (2 * (before - 2 * here + after)))


def _near(value: float, input_: InputVariable) -> float:
    """To a round value, within a tenth of a standard deviation or so."""
    spread = input_.spread
    decimals = -floor(log10(spread.sd / 3))
    if spread.grain and decimals > 0:
        return spread.on_grain(float(value))
    return round(float(value), decimals) + 0.0
