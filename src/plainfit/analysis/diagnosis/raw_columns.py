"""The numeric columns behind a model's response and slopes, as they stand in the data."""

from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np

from plainfit.core import Floats, Indices
from plainfit.fitting.record import Fit
from plainfit.fitting.scan import Rows
from plainfit.formula import columns_of

SPOT_ROWS = 4_096
# Steps of the golden ratio keep time with no period in the data.
_GOLDEN = (sqrt(5) - 1) / 2


@dataclass(frozen=True)
class RawColumns:
    names: tuple[str, ...]
    """The response's come first."""
    share: float
    """Of the rows, to be sampled."""

    @classmethod
    def of_fit(cls, fit: Fit) -> "RawColumns":
        plan = fit.design.plan
        nodes = (plan.terms.response, *plan.variables, *plan.terms.offsets)
        names = dict.fromkeys(name for node in nodes for name in columns_of(node))
        numeric = tuple(name for name in names if plan.types[name].kind == "number")
        return cls(numeric, SPOT_ROWS / fit.sums.rows)

    def of(self, rows: Rows, at: Indices) -> Floats:
        """A row for each of these, which are counted among the rows in use."""
        places = at if rows.selection.index is None else rows.selection.index[at]
        result = np.empty((len(self.names), len(at)))
        for out, name in zip(result, self.names, strict=True):
            out[:] = np.asarray(rows.block.columns[name])[places]
        return result.T

    def spots(self, rows: Rows) -> Floats:
        """One row from each of equal runs."""
        if self.share >= 1:
            return self.of(rows, np.arange(rows.count))
        runs = np.arange(ceil(self.share * rows.count))
        starts = runs * rows.count // max(len(runs), 1)
        lengths = np.diff(starts, append=rows.count)
        return self.of(rows, starts + (runs * _GOLDEN % 1 * lengths).astype(np.intp))
