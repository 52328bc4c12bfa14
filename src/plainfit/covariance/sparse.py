"""Sums over a block's groups and categories, by sparse matrices."""

from typing import Any

import numpy as np

from plainfit.linalg import Floats, Indices
from plainfit.linalg.matrix import Matrix


def coded_sums(matrix: Matrix, scale: Floats, groups: Indices, count: int) -> Any:
    """Each coded column times `scale`, summed in each of `count` groups: groups by columns."""
    from scipy.sparse import csr_array

    total = csr_array((count, matrix.width + 1))
    for part in matrix.coded:
        values = scale if part.values is None else scale * part.values
        total += csr_array((values, (groups, part.columns)), shape=total.shape)
    return total[:, :-1]


def sums_by_group(columns: Floats, scale: Floats, groups: Indices, count: int) -> Floats:
    """Each of `columns` times `scale`, summed in each of `count` groups: groups by columns."""
    from scipy.sparse import csc_array

    members = csc_array((scale, groups, np.arange(len(groups) + 1)), shape=(count, len(groups)))
    return np.asarray(members @ columns.T)
