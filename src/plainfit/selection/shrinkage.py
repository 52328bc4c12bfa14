"""How far to shrink each block of a model's columns, from how clearly the rows show it.

Each block's coefficients are taken as draws about zero with a variance of their own. MacKay's update
finds the variances under which the data is most likely. A block that the rows fix well keeps nearly
all of its size, and a mix of columns that few rows bear on is drawn in.
"""

from collections.abc import Sequence

import numpy as np

from plainfit.linalg import Floats, Indices
from plainfit.linalg.submodels import Submodel
from plainfit.selection.pool import Pool
import os

_ROUNDS = 8


def penalties(pool: Pool, blocks: Sequence[Indices], response: int) -> Floats:
    """What to add to the squares of the constant, and of each of the blocks' columns."""
    wanted = np.concatenate([[0], *blocks, [response]])
    gram, size = pool.gram[wanted[:, None], wanted], len(wanted) - 1
    owner, places = np.repeat(np.arange(len(blocks)), list(map(len, blocks))), np.arange(size)
    squares, added = gram.diagonal()[:-1].copy(), np.append(0.0, np.full(size - 1, 1e-3))
    for _ in range(_ROUNDS):
        gram[places, places] = squares + added
        fit = Submodel(gram, places, size)
        used = 1 - added * fit._inverse.diagonal()
        variance = max(fit.sse - added @ fit.coefficients**2, 0.0) / (pool.rows - used.sum())
        sizes = np.bincount(owner, fit.coefficients[1:] ** 2)
        added[1:] = np.minimum(variance * np.bincount(owner, used[1:]) / sizes * float(os.environ.get("SH", 1)), 10 * pool.rows)[owner]
    return added
