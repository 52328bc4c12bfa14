"""Are the residuals of one group alike? And those of neighbouring rows in different groups?

The first is a one-way analysis of variance on the residuals.
"""

from dataclasses import dataclass, replace
from functools import partial
from math import inf, nan, sqrt

import numpy as np
from scipy.special import fdtrc, ndtr

from plainfit.covariance.cluster_scores import with_column
from plainfit.data.passes.dataset import Dataset
from plainfit.design.selection import taken
from plainfit.fitting.fit import Fit, shared_result
from plainfit.fitting.rows import FittedRows
from plainfit.formula.evaluation import is_missing
from plainfit.linalg import Floats
from plainfit.summaries.groups import Groups, keys_and_codes

# This share of the squared error is what groups seem to explain when each has its own term.
_ROUNDING = 1e-18


@dataclass(frozen=True)
class Likeness:
    groups: int
    largest: float
    """The share of the rows that the largest group has."""
    f: float
    p_value: float
    """Both are NaN if no two rows share a group."""
    shared: float
    """The share of the errors' variance that a group has in common."""
    run: float
    """How many rows follow one another in one group, on average."""
    across: float
    across_p_value: float
    """The correlation of neighbouring rows in different groups, and its test."""


@dataclass(frozen=True)
class _Sums:
    groups: Groups
    """Each one's rows, weight and weighted residuals."""
    borders: Floats
    """Of neighbours in different groups: as `_border_sums`."""
    ends: tuple[tuple[object, float], ...]
    """The group and residual of the first row and of the last, if there are rows."""

    def merge(self, later: "_Sums") -> "_Sums":
        borders = self.borders + later.borders
        if self.ends and later.ends and self.ends[1][0] != later.ends[0][0]:
            borders += _border_sums(np.array([self.ends[1][1]]), np.array([later.ends[0][1]]))
        ends = self.ends + later.ends
        return _Sums(self.groups.merge(later.groups), borders, ends[:1] + ends[-1:])


@shared_result
def likeness(fit: Fit, cluster: str) -> Likeness | None:
    """None if the column has gaps, or only one value."""
    scanner = fit.scanner("check()")

    def gather(data: Dataset) -> _Sums:
        function = partial(_sums, cluster)
        return replace(scanner, data=data).run(function, _Sums.merge)

    found = with_column(scanner.data, cluster).settled(gather)
    counts, weights, totals = found.groups.sums[found.groups.sums[:, 0] > 0].T
    rows, groups = fit.sums.rows, len(weights)
    if counts.sum() < rows or groups < 2:
        return None
    f, shared = nan, 0.0
    if groups < rows:
        explained = float(totals @ (totals / weights))
        between = max(explained - totals.sum() ** 2 / weights.sum(), 0.0) / (groups - 1)
        between *= explained > _ROUNDING * fit.solution.sse
        within = (fit.solution.sse - explained) / (rows - groups)
        f = float(between / within) if within > 0 else inf
        shared = 1 - rows / groups / (f - 1 + rows / groups) if f > 1 else 0.0
    pairs, products, squares = found.borders.tolist()
    across = products / squares if squares else 0.0
    # In a panel sorted by date the same two groups meet again and again, and tell less each time.
    meetings = float(counts @ counts) / rows * pairs / rows
    z = across * sqrt(pairs / (1 + shared**2 * max(meetings - 1, 0)))
    return Likeness(
        groups=groups,
        largest=float(counts.max()) / rows,
        f=f,
        p_value=float(fdtrc(groups - 1, rows - groups, f)),
        shared=shared,
        run=rows / (pairs + 1),
        across=across,
        across_p_value=2 * float(ndtr(-abs(z))),
    )


def _sums(cluster: str, rows: FittedRows) -> _Sums:
    labels = rows.column(cluster)
    known = None if not (gaps := is_missing(labels)).any() else np.flatnonzero(~gaps)
    (keys, codes), residuals = keys_and_codes(taken(labels, known)), taken(rows.residuals, known)
    counts = weights = np.bincount(codes, minlength=len(keys))
    weighted = residuals
    if rows.weights is not None:
        own = taken(rows.weights, known)
        weights = np.bincount(codes, own, len(keys))
        weighted, residuals = residuals * own, residuals * np.sqrt(own)
    sums = np.array([counts, weights, np.bincount(codes, weighted, len(keys))], dtype=np.float64)
    borders = np.flatnonzero(codes[1:] != codes[:-1])
    return _Sums(
        Groups(keys, sums.T),
        _border_sums(residuals[borders], residuals[borders + 1]),
        tuple((keys[codes[at]], float(residuals[at])) for at in (0, -1) if len(codes)),
    )


def _border_sums(before: Floats, after: Floats) -> Floats:
    """The number of pairs, their products, and their mean squares."""
    squares = (np.dot(before, before) + np.dot(after, after)) / 2
    return np.array([len(before), np.dot(before, after), squares])
