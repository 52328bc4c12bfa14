"""The numeric columns behind a model's response and slopes, as they stand in the data."""

from dataclasses import dataclass

import numpy as np

from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.formula import columns_of
from plainfit.linalg import Floats, Indices
from plainfit.summaries.sampling import Sampler

_SPOT_ROWS = 2_000


@dataclass(frozen=True)
class RawColumns:
    names: tuple[str, ...]
    """The response's come first."""
    sampler: Sampler

    @classmethod
    def of_fit(cls, fit: Fit) -> "RawColumns":
        plan = fit.design.plan
        nodes = (plan.terms.response, *plan.variables, *plan.terms.offsets)
        names = dict.fromkeys(name for node in nodes for name in columns_of(node))
        numeric = tuple(name for name in names if plan.types[name].kind == "number")
        return cls(numeric, Sampler(fit.sums.rows, _SPOT_ROWS))

    def of(self, rows: FittedRows, at: Indices) -> Floats:
        """A row for each of these, which are counted among the rows in use."""
        places = at if rows.selection.index is None else rows.selection.index[at]
        result = np.empty((len(self.names), len(at)))
        for out, name in zip(result, self.names, strict=True):
            out[:] = np.asarray(rows.block.columns[name])[places]
        return result.T
