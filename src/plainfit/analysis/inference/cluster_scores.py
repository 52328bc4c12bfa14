"""The middle of the sandwich for clusters: each cluster's sum of columns times residuals."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from plainfit.analysis.groups import Groups, keys_and_codes
from plainfit.analysis.inference.sparse import coded_sums
from plainfit.analysis.leverage import Split
from plainfit.core import Floats, Indices
from plainfit.design.selection import is_missing, taken
from plainfit.errors import PlainfitError
from plainfit.fitting.record import Fit
from plainfit.fitting.scan import Rows, Scanner
from plainfit.passes.dataset import Dataset
from plainfit.sources import base

# With a larger share of its cells filled, a sparse matrix multiplies faster as a dense one.
_SPARSE_SHARE = 0.04


@dataclass(frozen=True)
class _Scores:
    dense: Groups
    """Each cluster's count of rows, and then its scores for the dense columns."""
    coded: Any
    """Sparse, clusters by columns; None if the model has no categories."""

    def merge(self, later: "_Scores") -> "_Scores":
        dense, mine, theirs = self.dense.merged_with_places(later.dense)
        if self.coded is None:
            return _Scores(dense, None)
        count = len(dense.keys)
        return _Scores(dense, _moved(self.coded, mine, count) + _moved(later.coded, theirs, count))


def cluster_middle(fit: Fit, scanner: Scanner, cluster: str) -> tuple[Floats, int]:
    """With no adjustment for small samples, and the number of clusters."""

    def gather(data: Dataset) -> _Scores:
        function = partial(_scores, fit.solution.shifted, cluster)
        return replace(scanner, data=data).run(function, _Scores.merge)

    scores = with_column(scanner.data, cluster).settled(gather)
    split = Split.of(fit)
    whitener = fit.solution.whitener if split is None else split.dense
    whitened = scores.dense.sums[:, 1:] @ whitener[fit.design.layout.dense_columns]
    if scores.coded is not None:
        whitened += scores.coded @ whitener
    middle = whitened.T @ whitened
    if split is not None:
        shared = scores.coded.T @ whitened
        middle = split.whitened(np.block([[_squared(scores.coded), shared], [shared.T, middle]]))
    return middle, int(np.count_nonzero(scores.dense.sums[:, 0]))


def with_column(data: Dataset, name: str) -> Dataset:
    request = data.request
    if name in request.names:
        return data
    return data.reopened(
        replace(request, names=(*request.names, name), as_labels=request.as_labels | {name})
    )


def _scores(shifted: Floats, cluster: str, rows: Rows) -> _Scores:
    labels = taken(rows.block.columns[cluster], rows.selection.index)
    if cluster != rows.design.plan.specification.cluster and is_missing(labels).any():
        raise PlainfitError(
            f"{cluster} is missing in some of the rows that the model was fitted to, so they "
            f"belong to no cluster.\nFit again with cluster={cluster!r}, which leaves them out of "
            "the coefficients and the standard errors alike."
        )
    keys, codes = keys_and_codes(labels)
    matrix, count = rows.matrix, len(keys)
    scale = rows.response - matrix.times(shifted)
    if rows.weights is not None:
        scale *= rows.weights
    sums = np.empty((count, len(matrix.dense) + 1))
    sums[:, 0] = np.bincount(codes, minlength=count)
    for at, column in enumerate(matrix.dense, 1):
        sums[:, at] = np.bincount(codes, column * scale, count)
    coded = coded_sums(matrix, scale, codes, count) if matrix.coded else None
    return _Scores(Groups(keys, sums), coded)


def _moved(sparse: Any, places: Indices, count: int) -> Any:
    cells = sparse.tocoo()
    return type(sparse)((cells.data, (places[cells.row], cells.col)), (count, sparse.shape[1]))


def _squared(sparse: Any) -> Floats:
    """`sparse.T @ sparse`."""
    count, width = sparse.shape
    if sparse.nnz < _SPARSE_SHARE * count * width:
        return np.asarray((sparse.T @ sparse).toarray())
    result, step = np.zeros((width, width)), base.BLOCK_CELLS // width
    for start in range(0, count, step):
        part = sparse[start : start + step].toarray()
        result += part.T @ part
    return result
