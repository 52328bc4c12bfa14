"""Are the residuals of one group alike? A one-way analysis of variance on the residuals."""

from dataclasses import dataclass, replace
from functools import partial
from math import inf

import numpy as np
from scipy.special import fdtrc

from plainfit.analysis.groups import Groups, keys_and_codes
from plainfit.analysis.inference.cluster_scores import with_column
from plainfit.analysis.study import Study
from plainfit.core import Floats
from plainfit.design.selection import taken
from plainfit.fitting.scan import Rows
from plainfit.passes.dataset import Dataset


@dataclass(frozen=True)
class Likeness:
    f: float
    p_value: float
    shared: float
    """The share of the errors' variance that a group has in common."""


def likeness(study: Study, cluster: str) -> Likeness | None:
    """For a column that has no gaps and two values or more. None if no two rows share one."""
    fit, scanner = study.fit, study.scanner("check()")

    def gather(data: Dataset) -> Groups:
        function = partial(_sums, fit.solution.shifted, cluster)
        return replace(scanner, data=data).run(function, Groups.merge)

    sums = with_column(scanner.data, cluster).settled(gather).sums
    weights, totals = sums[sums[:, 0] > 0].T
    rows, groups = fit.sums.rows, len(weights)
    if groups == rows:
        return None
    explained = float(totals @ (totals / weights))
    between = max(explained - totals.sum() ** 2 / weights.sum(), 0.0) / (groups - 1)
    within = (fit.solution.sse - explained) / (rows - groups)
    f = float(between / within) if within > 0 else inf
    shared = 1 - rows / groups / (f - 1 + rows / groups) if f > 1 else 0.0
    return Likeness(f, float(fdtrc(groups - 1, rows - groups, f)), shared)


def _sums(shifted: Floats, cluster: str, rows: Rows) -> Groups:
    keys, codes = keys_and_codes(taken(rows.block.columns[cluster], rows.selection.index))
    residuals = rows.response - rows.matrix.times(shifted)
    weighted = residuals if rows.weights is None else residuals * rows.weights
    sums = [np.bincount(codes, values, len(keys)) for values in (rows.weights, weighted)]
    return Groups(keys, np.array(sums, dtype=np.float64).T)
