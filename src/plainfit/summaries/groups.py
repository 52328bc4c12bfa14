"""Sums for each distinct value of a column, which merge although each block has its own values."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Codes, Values, positions
from plainfit.integers import reaches_long, unrounded, whole_span
from plainfit.linalg import Floats, Indices

# Labels, or numbers in rising order.
Keys: TypeAlias = tuple[str, ...] | NDArray[Any]


@dataclass(frozen=True)
class Groups:
    keys: Keys
    """Some may have no rows."""
    sums: Floats
    """A row for each key."""

    def merge(self, later: "Groups") -> "Groups":
        return self.merged_with_places(later)[0]

    def merged_with_places(self, later: "Groups") -> tuple["Groups", Indices, Indices]:
        """Also where the keys of each have gone."""
        keys, mine, theirs = _united(self.keys, later.keys)
        sums = np.zeros((len(keys), self.sums.shape[1]))
        sums[_run(mine)] = self.sums
        sums[_run(theirs)] += later.sums
        return Groups(keys, sums), mine, theirs


def keys_and_codes(values: Values) -> tuple[Keys, Indices]:
    """For values of which none is missing. There are at most twice as many keys as rows."""
    if isinstance(values, Codes):
        if len(values.labels) <= 2 * len(values.codes):
            return values.labels, values.codes.astype(np.intp, copy=False)
        used, codes = np.unique(values.codes, return_inverse=True)
        return tuple(values.labels[code] for code in used.tolist()), codes
    values = unrounded(values)
    if found := whole_span(values, 2 * len(values)):
        span, places = found
        return np.arange(span.start, span.stop).astype(values.dtype), places
    return np.unique(values, return_inverse=True)


def _united(first: Keys, second: Keys) -> tuple[Keys, Indices, Indices]:
    if isinstance(first, tuple):
        assert isinstance(second, tuple)
        mine = np.arange(len(first))
        if first == second:
            return first, mine, mine
        theirs = positions(second, first)
        new = np.flatnonzero(theirs < 0)
        theirs[new] = len(first) + np.arange(len(new))
        return first + tuple(second[at] for at in new.tolist()), mine, theirs
    # A stable sort merges two sorted runs in one sweep.
    both = np.concatenate([first, second])
    if both.dtype.kind == "f" and np.asarray(second).dtype != first.dtype and reaches_long(both):
        both = np.concatenate([first, second], dtype=object)  # as floats they would be rounded
    order = both.argsort(kind="stable")
    ordered = both[order]
    is_new = np.ones(len(both), dtype=bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    places = np.empty(len(both), dtype=np.intp)
    places[order] = is_new.cumsum() - 1
    return ordered[is_new], places[: len(first)], places[len(first) :]


def _run(places: Indices) -> Indices | slice:
    """As a slice if they follow one another, which is several times faster to add into."""
    if len(places) and (np.diff(places) == 1).all():
        return slice(int(places[0]), int(places[-1]) + 1)
    return places
