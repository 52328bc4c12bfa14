"""The value at a given rank of a column, exactly, in memory that does not grow with the rows.

A sample says between which two values the rank must lie. The next pass counts the rows below
them, and samples those between. That narrows the search about fiftyfold each time, until the
sample holds every value that is left.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from math import inf, isqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Block
from plainfit.data import base
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import Pass
from plainfit.fitting.scan import changed
from plainfit.linalg import Floats

# The bracket reaches at least this many standard errors of the sample's quantile on each side.
_REACH = 4
# A bracket's sample may be this many times the first, which saves a pass over ten million rows.
_ROOM = 6


@dataclass(frozen=True)
class Sample:
    """One value from every `step`, in no order."""

    values: Floats
    step: int
    most: int

    @classmethod
    def of(cls, values: NDArray[Any], most: int) -> "Sample":
        step = 1 << (max(len(values) - 1, 0) // most).bit_length()
        return cls(_thinned(values, step).astype(np.float64), step, most)

    def merge(self, later: "Sample") -> "Sample":
        step = max(self.step, later.step)
        both = np.concatenate([_thinned(each.values, step // each.step) for each in (self, later)])
        if len(both) <= self.most:
            return Sample(both, step, self.most)
        return Sample(_thinned(both, 2), 2 * step, self.most)


def _thinned(values: NDArray[Any], step: int) -> NDArray[Any]:
    """At random within each run, so that data with a period cannot mislead."""
    if step == 1:
        return values
    starts = np.arange(0, len(values), step)
    places = starts + np.random.default_rng(len(values)).integers(step, size=len(starts))
    return values.take(places[places < len(values)])


class Bracket(NamedTuple):
    """The values of a column that lie strictly between two others."""

    name: str
    low: float = -inf
    high: float = inf


@dataclass(frozen=True)
class Contents:
    counts: NDArray[np.int64]
    """The finite values below `low`, up to `low`, below `high`, up to `high`, and in all."""
    sample: Sample

    def merge(self, later: "Contents") -> "Contents":
        return Contents(self.counts + later.counts, self.sample.merge(later.sample))


def finite(values: Any) -> NDArray[Any]:
    array = np.asarray(values)
    return (
        array if array.dtype.kind != "f" or (usable := np.isfinite(array)).all() else array[usable]
    )


def values_at(
    data: Dataset, columns: Mapping[str, tuple[int, Sample]], ranks: Collection[tuple[str, int]]
) -> dict[tuple[str, int], float]:
    """Ranks count from 0. `columns` has each one's count of finite values, and a sample of them."""
    searches = {(name, rank): Bracket(name) for name, rank in ranks}
    seen = {
        Bracket(name): Contents(np.array([0, 0, count, count, count]), sample)
        for name, (count, sample) in columns.items()
    }
    found = {}
    while True:
        in_order = {bracket: np.sort(contents.sample.values) for bracket, contents in seen.items()}
        for key, bracket in list(searches.items()):
            if seen[bracket].counts[-1] != columns[bracket.name][0]:
                raise changed(data.source.name)
            closer = _closer(bracket, seen[bracket], in_order[bracket], key[1])
            if isinstance(closer, Bracket):
                searches[key] = closer
            else:
                found[key] = closer
                del searches[key]
        if not searches:
            return found
        sizes = {each: _ROOM * columns[each.name][1].most for each in searches.values()}
        seen = data.run(Pass(partial(_contents, sizes), _merged, base.block_rows(1)))


def _closer(bracket: Bracket, contents: Contents, sample: Floats, rank: int) -> Bracket | float:
    name, low, high = bracket
    below, through_low, below_high, through_high, _ = contents.counts.tolist()
    if rank < below:
        return Bracket(name, -inf, low)
    if rank >= through_high:
        return Bracket(name, high, inf)
    if not through_low <= rank < below_high:
        return low if rank < through_low else high
    if contents.sample.step == 1:
        return float(sample[rank - through_low])
    # On a grid, so that the two middle ranks nearly always share a bracket.
    error = isqrt(len(sample)) // 2 + 1
    cell = (rank - through_low) * len(sample) // (below_high - through_low) // error
    first, last = (cell - _REACH) * error, (cell + _REACH + 1) * error
    return Bracket(
        name,
        float(sample[first]) if first >= 0 else low,
        float(sample[last]) if last < len(sample) else high,
    )


def _contents(sizes: Mapping[Bracket, int], block: Block) -> dict[Bracket, Contents]:
    result = {}
    for bracket, most in sizes.items():
        values = finite(block.columns[bracket.name]).astype(np.float64, copy=False)
        under = values < bracket.low
        within = values[~under & (values <= bracket.high)]
        inside = within[(within != bracket.low) & (within != bracket.high)]
        below, at_low = np.count_nonzero(under), np.count_nonzero(within == bracket.low)
        counts = np.array([0, at_low, at_low + len(inside), len(within), len(values) - below])
        counts += below
        result[bracket] = Contents(counts, Sample.of(inside, most))
    return result


def _merged(a: dict[Bracket, Contents], b: dict[Bracket, Contents]) -> dict[Bracket, Contents]:
    return {bracket: contents.merge(b[bracket]) for bracket, contents in a.items()}
