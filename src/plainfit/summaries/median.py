"""Exact medians, weighted or not, and other ranks, in memory that does not grow with the rows.

A sample says between which two values the answer must lie. The next pass weighs the rows below
them, and samples those between. That narrows the search about fiftyfold each time, until the
sample holds every value that is left.
"""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from math import inf, isqrt
from operator import add, attrgetter
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from plainfit.linalg import Floats, Mask
from plainfit.summaries import merged_fields
from plainfit.summaries.sampling import Sample

# Makes a pass: it takes a function of some rows, and the merge of two of its results.
Run: TypeAlias = Callable[[Callable[[Any], Any], Callable[[Any, Any], Any]], Any]
# From those rows, the finite values of the named column, and their weights if they have any.
Read: TypeAlias = Callable[[Any, Any], tuple[Floats, Floats | None]]
K = TypeVar("K", bound=Hashable)

# The bracket reaches at least this many standard errors of the sample's quantile on each side.
_REACH = 4
# A bracket's sample may be this many times the first, which saves a pass over ten million rows.
_FIRST_SIZE, _ROOM = 1 << 14, 6
# Weights that fall this close to half of their sum are taken to split it evenly.
_EVEN = 1e-13


class _Bracket(NamedTuple):
    """The answer is expected from `low` to `high`, and known to lie from `floor` to `ceiling`."""

    name: Hashable
    floor: float = -inf
    low: float = -inf
    high: float = inf
    ceiling: float = inf


@dataclass(frozen=True)
class _Contents:
    weights: Floats
    """Of the values below `low`, up to `low`, below `high`, up to `high`, and in all."""
    sample: Sample
    """Of those strictly between."""


class OtherRows(Exception):
    """A later pass did not find the rows of the first."""


@dataclass(frozen=True)
class Ranked:
    """What a first pass gathers of a column, for `at_ranks`."""

    count: int
    least: float
    greatest: float
    sample: Sample

    @staticmethod
    def of(values: Floats, most: int) -> "Ranked":
        ends = float(values.min(initial=inf)), float(values.max(initial=-inf))
        return Ranked(len(values), *ends, Sample.of(values, most))

    def merge(self, later: "Ranked") -> "Ranked":
        least, greatest = min(self.least, later.least), max(self.greatest, later.greatest)
        return merged_fields(self, later, least=least, greatest=greatest)


def at_ranks(
    run: Run, read: Read, columns: Mapping[K, tuple[Ranked, Collection[int]]]
) -> dict[K, dict[int, float]]:
    """The values that have these ranks, from 0. A sample of every value needs no further pass."""
    found, inner = {}, {}
    for name, (column, ranks) in columns.items():
        found[name] = {0: column.least, column.count - 1: column.greatest}
        if targets := [rank + 0.5 for rank in ranks if rank not in found[name]]:
            inner[name] = float(column.count), column.sample, targets
    for (name, target), value in _search(run, read, inner).items():
        found[name][int(target)] = value
    return found


def middles(
    run: Run, read: Read, columns: Mapping[str, tuple[float, Sample]]
) -> dict[str, tuple[float, float]]:
    """The values on each side of the middle, given each column's whole weight and a sample."""
    wanted = {
        name: (total, sample, [total / 2 * (1 + side) for side in (-_EVEN, _EVEN)])
        for name, (total, sample) in columns.items()
    }
    found = _search(run, read, wanted)
    return {name: (found[name, a], found[name, b]) for name, (_, _, (a, b)) in wanted.items()}


def _search(
    run: Run, read: Read, columns: Mapping[K, tuple[float, Sample, list[float]]]
) -> dict[tuple[K, float], float]:
    """For each of a column's targets, the least value with more weight than that at or below it."""
    searches = {(name, at): _Bracket(name) for name, (*_, ats) in columns.items() for at in ats}
    seen = {
        _Bracket(name): _Contents(np.array([0, 0, total, total, total]), sample)
        for name, (total, sample, _) in columns.items()
    }
    found: dict[tuple[K, float], float] = {}
    while True:
        in_order = {bracket: contents.sample.in_order() for bracket, contents in seen.items()}
        for (name, target), bracket in list(searches.items()):
            weights = seen[bracket].weights
            if in_order[bracket].weights is None and weights[-1] != columns[name][0]:
                raise OtherRows
            closer = _closer(bracket, weights, in_order[bracket], target)
            if isinstance(closer, _Bracket):
                searches[name, target] = closer
            else:
                found[name, target] = closer
                del searches[name, target]
        if not searches:
            return found
        sizes = {each: _ROOM * columns[name][1].most for (name, _), each in searches.items()}
        seen = run(partial(_contents, read, sizes), _merged)


def _closer(bracket: _Bracket, weights: Floats, sample: Sample, target: float) -> _Bracket | float:
    """To the least value that has more than `target` of the weight at or below it."""
    name, floor, low, high, ceiling = bracket
    below, through_low, below_high, through_high, _ = weights.tolist()
    if target < below and floor < low:
        return _Bracket(name, floor, floor, low, low)
    if target >= through_high and high < ceiling:
        return _Bracket(name, high, high, ceiling, ceiling)
    if not through_low <= target < below_high:
        return low if target < through_low else high
    values, at = sample.values, sample.place((target - through_low) / (below_high - through_low))
    if sample.step == 1:
        return float(values[at])
    # On a grid, so that the two sides of the middle nearly always share a bracket.
    error = isqrt(len(values)) // 2 + 1
    first, last = (at // error - _REACH) * error, (at // error + _REACH + 1) * error
    least = float(values[first]) if first >= 0 else low
    return _Bracket(name, low, least, float(values[last]) if last < len(values) else high, high)


def _contents(read: Read, sizes: Mapping[_Bracket, int], rows: Any) -> dict[_Bracket, _Contents]:
    found: dict[_Bracket, _Contents] = {}
    for name, brackets in groupby(sizes, key=attrgetter("name")):
        column = read(rows, name)
        found |= {each: _within(each, sizes[each], *column) for each in brackets}
    return found


def _within(bracket: _Bracket, most: int, values: Floats, weights: Floats | None) -> _Contents:
    under = values < bracket.low
    near = np.flatnonzero(~under & (values <= bracket.high))
    below, total = _weight(under, weights), len(values) if weights is None else weights.sum()
    values, weights = values[near], None if weights is None else weights[near]
    at_low = values == bracket.low
    inside = ~at_low & (values != bracket.high)
    steps = [below, *(_weight(each, weights) for each in (at_low, inside, ~(at_low | inside)))]
    sample = Sample.of(values[inside], most, None if weights is None else weights[inside])
    return _Contents(np.append(np.cumsum(steps), total), sample)


def _weight(chosen: Mask, weights: Floats | None) -> float:
    return float(np.count_nonzero(chosen) if weights is None else (weights * chosen).sum())


def _merged(
    earlier: dict[_Bracket, _Contents], later: dict[_Bracket, _Contents]
) -> dict[_Bracket, _Contents]:
    return {each: merged_fields(earlier[each], later[each]) for each in earlier}


@dataclass(frozen=True)
class Middle:
    lower: float
    upper: float
    """The same as `lower`, unless the middle falls between two values."""
    absolute_about_mean: float
    absolute_about_median: float

    @property
    def median(self) -> float:
        return (self.lower + self.upper) / 2


def middle(run: Run, values_of: Callable[[Any], Floats], weight: float, mean: float) -> Middle:
    """Of a value for each of some rows that have `weights`, which add up to `weight`."""
    sample = run(partial(_sample, values_of), Sample.merge)
    found = middles(run, partial(_read, values_of), {"": (weight, sample)})
    # Adding zero turns -0.0 into 0.0.
    lower, upper = (value + 0.0 for value in found[""])
    sums = run(partial(_distances, values_of, np.array([mean, lower])), add)
    return Middle(lower, upper, *sums.tolist())


def _sample(values_of: Callable[[Any], Floats], rows: Any) -> Sample:
    return Sample.of(values_of(rows), _FIRST_SIZE, rows.weights)


def _read(values_of: Callable[[Any], Floats], rows: Any, _: str) -> tuple[Floats, Floats | None]:
    return values_of(rows), rows.weights


def _distances(values_of: Callable[[Any], Floats], centres: Floats, rows: Any) -> Floats:
    distances = np.abs(values_of(rows) - centres[:, None])
    total: Floats = distances.sum(axis=1) if rows.weights is None else distances @ rows.weights
    return total
