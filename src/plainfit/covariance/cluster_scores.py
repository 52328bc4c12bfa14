"""The middle of the sandwich for clusters: each cluster's sum of columns times residuals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from plainfit.blocks import Codes
from plainfit.covariance.robust import products_of_scores
from plainfit.data import base, label_notes
from plainfit.errors import PlainfitError
from plainfit.fitting.fit import Fit
from plainfit.fitting.hat import Hat, Split
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import Scanner
from plainfit.formula.levels import markers_in
from plainfit.linalg import Floats, Indices, Mask
from plainfit.linalg.cross_products import CrossProducts
from plainfit.linalg.kernel import products_of_sparse
from plainfit.linalg.matrix import Matrix
from plainfit.notes import Note
from plainfit.summaries.groups import Groups, Keys, keys_and_codes, sums_by_group, united

# Each row's cluster, or -1 where it is alone in one.
LevelsOf: TypeAlias = Callable[[FittedRows], Indices]


@dataclass(frozen=True)
class ClusterScores:
    middle: Floats
    """With no adjustment for small samples."""
    keys: Keys
    """The clusters that have rows."""
    leverage: Floats
    """Each cluster's, which is the sum of its rows'."""
    confined: Mask
    """Among many levels, the columns that are zero outside one cluster."""
    notes: tuple[Note, ...]
    """On clusters with a name such as NA."""
    scanner: Scanner
    """With the clusters' column."""
    cluster: str

    def shares(self, fit: Fit, contrasts: Floats, probes: Floats | None = None) -> Floats:
        """Each cluster's share of the squared weights of each row of `contrasts`, of length 1.

        With `probes`, its products of those weights with each probe instead.
        """
        function = partial(_probed, fit.solution.whitener @ contrasts.T, probes, self.cluster)
        found = self.scanner.run(function, Groups.merge, base.block_rows(fit.design.block_width))
        # This pass has keys with no rows too, and may have met them in another order.
        _, (own, wanted) = united([found.keys, self.keys])
        return found.sums.take(own.argsort()[wanted], axis=0)

    def shares_missed(self, fit: Fit, contrasts: Floats, tries: int) -> Floats:
        """How much of each variance the fit takes out of the residuals, if all errors are alike.

        For a contrast c, that is the sum over the clusters of `|B c|²`, where B is a cluster's
        whitened cross products. Each term is the mean of `(v' B c)²` over `tries` random v.
        """
        probes = np.random.default_rng(0).normal(size=(fit.solution.rank, tries))
        sums = self.shares(fit, contrasts, fit.solution.whitener @ probes)
        result: Floats = np.einsum("gj,gj->j", sums, sums).reshape(tries, -1).mean(axis=0)
        return result


@dataclass(frozen=True)
class _Sums:
    dense: Groups
    """Each cluster's count of rows, its leverage, and then its whitened scores."""
    coded: tuple[Any, ...]
    """If the whitener is split: the categories' scores and sizes, as clusters by columns."""
    alone: CrossProducts | None = None
    """Of the scores of rows that are known to be clusters by themselves."""

    def merge(self, later: "_Sums") -> "_Sums":
        dense, mine, theirs = self.dense.merged_with_places(later.dense)
        count, pairs = len(dense.keys), zip(self.coded, later.coded, strict=True)
        coded = tuple(_moved(a, mine, count) + _moved(b, theirs, count) for a, b in pairs)
        return _Sums(dense, coded, self.alone and later.alone and self.alone + later.alone)


def cluster_scores(
    fit: Fit, scanner: Scanner, clusters: Sequence[str], finer: Sequence[LevelsOf] = ()
) -> list[ClusterScores]:
    """For each column, and then for the `finer` groupings, of which only the middle is known."""
    split = fit.split(fit.solution.whitener)
    with_hat = replace(scanner, hat=Hat.of(fit.solution.whitener, split))
    found = with_hat.run(partial(_of_block, clusters, finer), _merged)
    names = [*clusters, *[""] * len(finer)]
    return [_scores(fit, scanner, split, *pair) for pair in zip(found, names, strict=True)]


def _scores(
    fit: Fit, scanner: Scanner, split: Split | None, sums: _Sums, cluster: str
) -> ClusterScores:
    table, confined = sums.dense.sums, np.zeros(fit.design.layout.width, dtype=bool)
    middle = table[:, 2:].T @ table[:, 2:]
    if split is not None:
        coded, sizes = sums.coded
        shared = coded.T @ table[:, 2:]
        middle = np.block([[products_of_sparse(coded), shared], [shared.T, middle]])
        confined = (sizes > 0).sum(axis=0) == 1
    if sums.alone is not None:
        middle += sums.alone.gram()
    middle = middle if split is None else split.whitened(middle)
    keys, filled = sums.dense.keys, np.flatnonzero(table[:, 0])
    if sums.alone is None:
        refuse_one_cluster(cluster, len(filled))
    # The fit's own notes cover the columns that it read.
    is_new = isinstance(keys, tuple) and cluster not in fit.design.plan.types
    markers = markers_in(Codes(filled, tuple(keys)), None) if is_new else frozenset()
    notes = tuple(map(Note, label_notes(cluster, markers)))
    keys = tuple(keys[at] for at in filled.tolist()) if isinstance(keys, tuple) else keys[filled]
    return ClusterScores(middle, keys, table[filled, 1], confined, notes, scanner, cluster)


def refuse_one_cluster(cluster: str, count: int) -> None:
    if count < 2:
        raise PlainfitError(
            f"{cluster} has one value in all the rows used, and clustered errors need two "
            "clusters or more.\nCluster by another column, or use std_errors='HC3'."
        )


def _of_block(clusters: Sequence[str], finer: Sequence[LevelsOf], rows: FittedRows) -> list[_Sums]:
    whitened, scale, matrix = rows.whitened(), rows.scores(), rows.matrix.coded_only()
    leverage = rows.weighted(rows.variance)
    by_row = np.asfortranarray(whitened) if finer else whitened
    found = [
        _sums(*keys_and_codes(rows.grouping(name)), rows, matrix, by_row, scale, leverage)
        for name in clusters
    ]
    for at, levels_of in enumerate(finer, 1):
        levels = levels_of(rows)
        some = np.flatnonzero(levels >= 0)
        keys, codes = keys_and_codes(levels[some])
        sums = _sums(
            keys, codes, rows, matrix.taken(some), by_row[:, some], scale[some], leverage[some]
        )
        own = whitened if at == len(finer) else whitened.copy()
        found.append(replace(sums, alone=products_of_scores(rows, own, scale * (levels < 0))))
    return found


def _merged(a: list[_Sums], b: list[_Sums]) -> list[_Sums]:
    return list(map(_Sums.merge, a, b))


def _sums(
    keys: Keys,
    codes: Indices,
    rows: FittedRows,
    matrix: Matrix,
    whitened: Floats,
    scale: Floats,
    leverage: Floats,
) -> _Sums:
    count = len(keys)
    sums = np.empty((count, len(whitened) + 2))
    sums[:, 0] = np.bincount(codes, minlength=count)
    sums[:, 1] = np.bincount(codes, leverage, count)
    sums[:, 2:] = sums_by_group(whitened, scale, codes, count)
    if rows.hat is None or rows.hat.coded_inverse is None:
        return _Sums(Groups(keys, sums), ())
    sizes = _coded_sums(matrix.absolute(), np.ones(len(codes)), codes, count)
    return _Sums(Groups(keys, sums), (_coded_sums(matrix, scale, codes, count), sizes))


def _probed(weights: Floats, probes: Floats | None, cluster: str, rows: FittedRows) -> Groups:
    """Each cluster's products of the mixtures `weights` with each probe, or with themselves."""
    keys, codes = keys_and_codes(rows.column(cluster))
    scales = np.ones((1, rows.count)) if probes is None else rows.matrix.times(probes)
    if rows.weights is not None:
        scales *= rows.weights
    count, step = weights.shape[1], -(-base.CACHED_CELLS // (rows.count + 1))
    sums = np.empty((len(keys), len(scales), count))
    for start in range(0, count, step):
        some = slice(start, start + step)
        mixed = rows.matrix.times(weights[:, some])
        if probes is None:
            mixed *= mixed
        for at, scale in enumerate(scales):
            sums[:, at, some] = sums_by_group(mixed, scale, codes, len(keys))
    return Groups(keys, sums.reshape(len(keys), len(scales) * count))


def _moved(sparse: Any, places: Indices, count: int) -> Any:
    cells = sparse.tocoo()
    return type(sparse)((cells.data, (places[cells.row], cells.col)), (count, sparse.shape[1]))


def _coded_sums(matrix: Matrix, scale: Floats, groups: Indices, count: int) -> Any:
    """Each coded column times `scale`, summed in each of `count` groups: groups by columns."""
    from scipy.sparse import csr_array

    total = csr_array((count, matrix.width + 1))
    for part in matrix.coded:
        total += csr_array((part.times(scale), (groups, part.columns)), shape=total.shape)
    return total[:, :-1]
