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


def cross_products(left: Matrix, right: Matrix, weights: Floats) -> Floats:
    """`Z'WZ` between the columns of two models, on the same rows."""
    result = np.zeros((left.width, right.width))
    weighted = left.dense * weights
    result[np.ix_(left.dense_columns, right.dense_columns)] = weighted @ right.dense.T
    if left.coded or right.coded:
        rows = np.arange(left.rows)
        down = coded_sums(left, weights, rows, left.rows).T
        across = coded_sums(right, np.ones(left.rows), rows, left.rows)
        result[:, right.dense_columns] += down @ right.dense.T
        result[left.dense_columns] += weighted @ across
        result += (down @ across).toarray()
    return result


def sums_by_group(columns: Floats, scale: Floats, groups: Indices, count: int) -> Floats:
    """Each of `columns` times `scale`, summed in each of `count` groups: groups by columns."""
    from scipy.sparse import csc_array

    members = csc_array((scale, groups, np.arange(len(groups) + 1)), shape=(count, len(groups)))
    return np.asarray(members @ columns.T)
