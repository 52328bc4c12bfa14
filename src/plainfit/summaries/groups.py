"""Sums for each distinct value of a column, which merge although each block has its own values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Codes, Values, united_labels
from plainfit.integers import reaches_long, unrounded, whole_span
from plainfit.linalg import Floats, Indices

# Labels, or numbers in rising order.
Keys: TypeAlias = tuple[str, ...] | NDArray[Any]
# For more, one sparse product beats a sum for each column.
_FEW_COLUMNS = 3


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
        keys, (mine, theirs) = united([self.keys, later.keys])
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


def united(every: Sequence[Keys]) -> tuple[Keys, list[Indices]]:
    """All the keys, and where those of each part are among them."""
    first = every[0]
    if isinstance(first, tuple):
        return united_labels(cast(Sequence[tuple[str, ...]], every))
    # A stable sort merges sorted runs in one sweep.
    both = np.concatenate(every)
    is_mixed = any(np.asarray(keys).dtype != first.dtype for keys in every)
    if both.dtype.kind == "f" and is_mixed and reaches_long(both):
        both = np.concatenate(every, dtype=object)  # as floats they would be rounded
    order = both.argsort(kind="stable")
    ordered = both[order]
    is_new = np.ones(len(both), dtype=bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    places = np.empty(len(both), dtype=np.intp)
    places[order] = is_new.cumsum() - 1
    return ordered[is_new], np.split(places, np.cumsum(list(map(len, every[:-1]))))


def sums_by_group(columns: Floats, scale: Floats | None, groups: Indices, count: int) -> Floats:
    """Each of `columns` times any `scale`, summed in each of `count` groups: groups by columns."""
    if len(columns) <= _FEW_COLUMNS:
        sums = np.empty((count, len(columns)))
        for at, column in enumerate(columns):
            sums[:, at] = np.bincount(groups, column if scale is None else column * scale, count)
        return sums
    from scipy.sparse import csc_array

    scale = np.ones(len(groups)) if scale is None else scale
    members = csc_array((scale, groups, np.arange(len(groups) + 1)), shape=(count, len(groups)))
    return np.asarray(members @ columns.T)


def _run(places: Indices) -> Indices | slice:
    """As a slice if they follow one another, which is several times faster to add into."""
    if len(places) and (np.diff(places) == 1).all():
        return slice(int(places[0]), int(places[-1]) + 1)
    return places
