"""The numeric columns behind a model's response and slopes, as they stand in the data."""

from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np

from plainfit.fitting.fit import Fit
from plainfit.fitting.scan import Rows
from plainfit.formula import columns_of
from plainfit.linalg import Floats, Indices

_SPOT_ROWS = 2_000
# Steps of the golden ratio keep time with no period in the data.
_OFFSETS = np.arange(_SPOT_ROWS + 1) * (sqrt(5) - 1) / 2 % 1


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
        return cls(numeric, _SPOT_ROWS / fit.sums.rows)

    def of(self, rows: Rows, at: Indices) -> Floats:
        """A row for each of these, which are counted among the rows in use."""
        places = at if rows.selection.index is None else rows.selection.index[at]
        result = np.empty((len(self.names), len(at)))
        for out, name in zip(result, self.names, strict=True):
            out[:] = np.asarray(rows.block.columns[name])[places]
        return result.T

    def spots(self, rows: Rows) -> Indices:
        """The sample: one row from each of equal runs."""
        if self.share >= 1:
            return np.arange(rows.count)
        count = ceil(self.share * rows.count)
        edges = np.arange(count + 1) * rows.count // max(count, 1)
        places: Indices = edges[:-1] + (_OFFSETS[:count] * np.diff(edges)).astype(np.intp)
        return places
