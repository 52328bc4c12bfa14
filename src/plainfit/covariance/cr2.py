"""Bell and McCaffrey's bias-reduced clustered errors, from each cluster's cross products.

In the whitened basis, a cluster's cross products B have the nonzero eigenvalues of its block of the
hat matrix. If all errors are alike, a fit shrinks the cluster's residuals by the root of 1 - B,
which CR2 undoes. If that cluster's errors dwarf the rest, it shrinks them by 1 - B, which CR3 (the
jackknife) undoes. Where an eigenvalue is 1, the cluster alone decides that direction, and no
residual is left to measure it.
"""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from plainfit.blocks import Values
from plainfit.data import base
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import Scanner
from plainfit.fitting.standard_errors import SmallSample
from plainfit.linalg import Floats, Mask
from plainfit.linalg.kernel import products_by_key
from plainfit.summaries.groups import Groups, keys_and_codes

if TYPE_CHECKING:
    from plainfit.linalg.absorb.leverage import Directions

# Several arrays hold a square matrix for each cluster.
MOST_CELLS, MOST_DIRECTIONS = 10_000_000, 500
# The covariance of a covariance matrix grows with the fourth power of its side.
_MOST_EXACT, _MOST_EXACT_CELLS = 16, 2_000
# An eigenvalue this near to 1 is 1.
_DECIDED, _NO_PART = 1e-8, 1e-6
# Up to this size, a cluster's product with itself can be taken from a sum without losing the rest.
_LIGHT = 100.0


@dataclass(frozen=True)
class ClusterProducts:
    """Each cluster's B. Absorbed effects that span clusters have directions in it too."""

    visible: Floats | None
    """The model's directions that no one cluster decides, as columns; None if they are all."""
    values: Floats
    whole_vectors: Floats
    vectors: Floats
    """Their parts along the visible directions."""
    scores: Floats
    """Each cluster's rows times their residuals, along its eigenvectors."""
    weights: Floats
    """Each cluster's total; with no weights, its rows."""

    def shares(self, contrasts: Floats) -> Floats:
        """Each cluster's share of the squared weights of each row of `contrasts`."""
        result: Floats = np.einsum("gja,ja->gj", contrasts @ self._each(self.values), contrasts)
        return result

    def share_measured(self, contrasts: Floats) -> Floats:
        """How much of each variance CR2 finds, if a cluster's errors grow with its weight.

        They do where its rows are alike: the variance of a sum of n such rows grows as n squared.
        """
        values, weights = self.values, self.weights[:, None]
        every = self.whole_vectors
        whole = ((every * (weights * values)[:, None]) @ every.mT).sum(axis=0)
        shared = self._with_all(values / np.sqrt(1 - values))
        own = self._each(weights * values * (1 - 2 * values) / (1 - values))
        both = own + shared @ whole @ shared.mT, self._each(weights * values)
        measured, true = (np.vecdot(contrasts @ each.sum(axis=0), contrasts) for each in both)
        return np.asarray(measured / true)

    def small_sample(self, kind: str, coefficients: Floats, has_error: Mask) -> SmallSample:
        """`coefficients` has a row of length 1 for each column that `has_error`."""
        lift = (1 - self.values) ** -0.5
        scores = self.scores * (lift if kind == "CR2" else lift**2)
        adjusted = np.einsum("gab,gb->ga", self.vectors, scores)
        own, shared = self._each(self.values), self._with_all(self.values * lift)
        df = np.zeros(len(has_error))
        df[has_error] = [
            1 / _squared_blocks((c @ own @ c)[:, None, None], (c @ shared)[:, None]).item()
            for c in coefficients
        ]
        covariance = None
        if (size := own.shape[1]) <= _MOST_EXACT and size * shared.shape[2] <= _MOST_EXACT_CELLS:
            blocks, (a, b) = _squared_blocks(own, shared), np.triu_indices(size)
            both = blocks.transpose(0, 2, 1, 3) + blocks.transpose(0, 2, 3, 1)
            covariance = np.ascontiguousarray(both[a, b][:, a, b])
        stacked = shared.mT.reshape(len(shared) * shared.shape[2], size)
        trace_bound = np.tensordot((self.values * lift**2).sum(axis=1), own, axes=1)
        return SmallSample(adjusted.T @ adjusted, df, covariance, stacked.T @ stacked, trace_bound)

    def _each(self, values: Floats) -> Floats:
        return (self.vectors * values[:, None]) @ self.vectors.mT

    def _with_all(self, values: Floats) -> Floats:
        return (self.vectors * values[:, None]) @ self.whole_vectors.mT


def affordable(clusters: int, directions: int) -> bool:
    return directions <= MOST_DIRECTIONS and clusters * directions**2 <= MOST_CELLS


def cluster_products(
    fit: Fit, scanner: Scanner, cluster: str, basis: Floats | None, effects: "Directions | None"
) -> ClusterProducts:
    """`basis` spans the whitened space, less any directions known to lie within one cluster."""
    whitener = fit.solution.whitener if basis is None else fit.solution.whitener @ basis
    extra = 0 if effects is None else effects.count
    size = extra + whitener.shape[1]
    function = partial(_of_block, whitener, effects, cluster)
    sums = scanner.run(function, Groups.merge, base.block_rows(size + 1)).sums
    sums = sums[sums[:, 0] > 0]
    products = sums[:, 1:].reshape(-1, size + 1, size + 1)
    values, whole = np.linalg.eigh(products[:, :-1, :-1])
    scores = np.einsum("gab,ga->gb", whole, products[:, :-1, -1])
    decided, vectors = values > 1 - _DECIDED, whole[:, extra:]
    values[decided] = scores[decided] = 0.0
    # A decided direction may be the effects' alone, and several may share one of the model's.
    axes, parts, _ = np.linalg.svd(vectors.mT[decided].T)
    if hidden := np.count_nonzero(parts > _NO_PART):
        rest = axes[:, hidden:]
        basis, vectors = rest if basis is None else basis @ rest, rest.T @ vectors
    if not extra:
        whole = vectors
    return ClusterProducts(basis, values, whole, vectors, scores, sums[:, 0].copy())


def _of_block(
    mixes: Floats, effects: "Directions | None", cluster: str, rows: FittedRows
) -> Groups:
    return products_by_cluster(mixes, effects, rows.column(cluster), rows)


def products_by_cluster(
    mixes: Floats, effects: "Directions | None", clusters: Values, rows: FittedRows
) -> Groups:
    """Each one's weight, and products of any effects' directions, the mixes and the residual."""
    keys, codes = keys_and_codes(clusters)
    own = [] if effects is None else [effects.at(rows.selection.groups)]
    columns = np.vstack([*own, rows.matrix.times(mixes), rows.residuals])
    if rows.weights is not None:
        columns *= np.sqrt(rows.weights)
    sums = products_by_key(columns, codes, len(keys))
    totals = np.bincount(codes, rows.weights, len(keys))
    return Groups(keys, np.column_stack([totals, sums.reshape(len(keys), len(columns) ** 2)]))


def _squared_blocks(own: Floats, shared: Floats) -> Floats:
    """The sum of `P[g, h][a, c] * P[g, h][b, d]` over all pairs of clusters, at `[a, c, b, d]`.

    P is the covariance of the adjusted scores: `own[g]` within a cluster, and
    `-shared[g] @ shared[h].T` between two. Summing over g and h apart avoids forming the pairs.
    """
    _, count, size = shared.shape

    def squared(blocks: Floats) -> Floats:
        flat = blocks.reshape(len(blocks), count * blocks.shape[2])
        return flat.T @ flat

    heavy = np.einsum("gab,gab->g", shared, shared) > _LIGHT
    light = shared[~heavy]
    by_side = squared(light).reshape(count, size, count, size).swapaxes(1, 2)
    sums = by_side.reshape(count**2, size**2)
    total = (sums @ sums.T).reshape((count,) * 4).swapaxes(1, 2).reshape(count**2, count**2)
    total += squared(own) - squared(light @ light.mT)
    for at in np.flatnonzero(heavy).tolist():
        total += squared(shared[at] @ np.delete(shared, at, axis=0).mT)
        total += squared(light @ shared[at].T)
    return total.reshape((count,) * 4)
