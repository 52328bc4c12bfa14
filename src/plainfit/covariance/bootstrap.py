"""The bootstrap, on cross products: each resample is a weighted sum of the clusters' own.

Rows count as clusters of one. Where there are very many, they are dealt at random into fewer lots,
which are as independent as they were, and the lots are resampled.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from plainfit.covariance.cluster_scores import refuse_one_cluster
from plainfit.covariance.contrasts import coefficient_directions
from plainfit.covariance.cr2 import products_by_cluster
from plainfit.covariance.nesting import Nesting, nesting
from plainfit.covariance.sandwich import PURPOSE, finished
from plainfit.data import base
from plainfit.errors import PlainfitError, counted
from plainfit.fitting.fit import Fit, shared_result
from plainfit.fitting.groups import cells_with
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import Scanner
from plainfit.fitting.standard_errors import Covariance, ErrorOptions, StandardErrors
from plainfit.linalg import Floats, Indices
from plainfit.notes import Note
from plainfit.summaries.groups import Groups
from plainfit.summaries.levels import Index
from plainfit.summaries.sampling import hashed

if TYPE_CHECKING:
    from plainfit.linalg.absorb.leverage import Directions

RESAMPLES = 999
MOST_LOTS, MOST_DIRECTIONS = 2_000, 150
# Past this, fewer lots are made, but never too few to measure a spread by.
_MOST_CELLS, _FEWEST_LOTS = 10_000_000, 400
# A resample with less than this share of a direction's squares has none of it.
_ABSENT = 1e-9
# A coefficient may be out of reach in this share of the resamples.
_MOST_LOST = 0.01
_FEW_CLUSTERS = 20


@dataclass(frozen=True)
class Bootstrap(Covariance):
    name, takes = "bootstrap", ("cluster",)
    column: str | None = None

    @classmethod
    def chosen(cls, options: ErrorOptions) -> Self:
        if options.clusters[1:]:
            raise PlainfitError(
                "The bootstrap resamples the clusters of one column, but several are given.\n"
                "Give one, or leave out std_errors for multi-way clusters."
            )
        return cls(*options.clusters)

    def errors(self, fit: Fit) -> StandardErrors:
        scanner = fit.scanner(PURPOSE).in_order()
        return scanner.with_columns(self.columns, partial(_errors, fit, self))

    @property
    def arguments(self) -> Mapping[str, object]:
        return {"std_errors": "bootstrap", "cluster": self.column}

    @property
    def columns(self) -> tuple[str, ...]:
        return () if self.column is None else (self.column,)

    @property
    def cluster(self) -> str | None:
        return self.column

    def label(self, errors: StandardErrors) -> str:
        if self.column is None:
            return "bootstrap"
        return f"bootstrap by {self.column} ({counted(errors.clusters, 'cluster')})"

    def description(self, errors: StandardErrors) -> str:
        drawn = f"the {errors.clusters:,} clusters of {self.column}" if self.column else "the rows"
        return f"from {RESAMPLES} bootstrap resamples of {drawn}"

    @property
    def allows_for(self) -> str:
        return f"rows that share a value of {self.column}" if self.column else "unequal spread"


@shared_result
def instrumented_columns(fit: Fit) -> tuple[Floats, Floats] | None:
    """Given to a second stage: mixes that make the whitened instruments, and the actual columns."""
    return None


def _errors(fit: Fit, asked: Bootstrap, scanner: Scanner) -> StandardErrors:
    cells, index = None, None
    if asked.column:
        cells = cells_with(scanner, asked.columns)
        index = cells.indexes[-1].taken(np.flatnonzero(np.bincount(cells.codes[-1])))
    found, clusters = nesting(fit, scanner, asked.columns, cells), len(index or ())
    errors = StandardErrors(
        asked,
        "bootstrap",
        np.empty((0, 0)),
        clusters - 1 if clusters else fit.df_residual,
        clusters,
    )
    if asked.column:
        refuse_one_cluster(asked.column, clusters)
    if not (fit.solution.sse and fit.solution.rank):
        return finished(fit, errors, 0.0)
    steps, absent = _resampled(fit, asked, scanner, found, index)
    directions = coefficient_directions(fit)
    lost = np.vecdot(directions @ absent, directions) > _ABSENT
    untold = lost.mean(axis=0) > _MOST_LOST
    steps = steps[~lost[:, ~untold].any(axis=1)]
    if len(steps) < RESAMPLES / 2:
        steps, untold = np.zeros((2, fit.solution.rank)), fit.solution.kept
    errors = replace(errors, middle=np.atleast_2d(np.cov(steps, rowvar=False)))
    if untold.any():
        few = f"clusters of {asked.column}" if asked.column else "rows"
        words = "There is no bootstrap error for {}: too many resamples lack the few {} behind it."
        errors = errors.without(untold, Note(words, fit.design.layout.listed(untold), few))
    if 0 < clusters < _FEW_CLUSTERS:
        words = "With only {} clusters in {}, bootstrap errors tend to be too small. With cluster "
        note = Note(words + "alone, and no std_errors, they are corrected.", clusters, asked.column)
        errors = replace(errors, notes=(*errors.notes, note))
    return finished(fit, errors, 0.0)


def _resampled(
    fit: Fit, asked: Bootstrap, scanner: Scanner, found: Nesting, index: Index | None
) -> tuple[Floats, Floats]:
    """For each resample: how far the whitened coefficients move, and the projection on any lost."""
    whitener, rank = fit.solution.whitener, fit.solution.rank
    instruments, actual = instrumented_columns(fit) or (whitener, whitener[:, :0])
    extra = found.direction_count
    if extra + instruments.shape[1] > MOST_DIRECTIONS:
        raise PlainfitError(
            f"The bootstrap takes up to {MOST_DIRECTIONS} coefficients, with any absorbed levels "
            f"that span clusters. This model has {extra + instruments.shape[1]:,}.\n"
            + ("Cluster by the largest absorbed factor, or use" if extra else "Use")
            + " robust or clustered errors."
        )
    mixes, effects = np.hstack([instruments, actual]), found.directions()
    extra = 0 if effects is None else effects.count
    size = extra + mixes.shape[1] + 1
    most = min(MOST_LOTS, max(_FEWEST_LOTS, _MOST_CELLS // size**2))
    random, lots = np.random.default_rng(0), None
    if index is not None:
        # Labels come in the order that they were met, which must not change the draws.
        order = np.argsort(index.labels) if index.labels else np.arange(len(index))
        lots = index, (random.permutation(len(index)) % most)[order.argsort()]
    by_lot = partial(
        _products, mixes, effects, asked.column, lots, most if fit.sums.rows > most else 0
    )
    products = scanner.run(by_lot, Groups.merge, base.block_rows(size)).sums
    products = products[products[:, 0] > 0, 1:]
    draws = random.multinomial(len(products), np.full(len(products), 1 / len(products)), RESAMPLES)
    steps, absent = np.empty((RESAMPLES, rank)), np.empty((RESAMPLES, rank, rank))
    given = extra + instruments.shape[1]
    columns = np.r_[:extra, given : size - 1] if actual.size else np.arange(given)
    for start in range(0, RESAMPLES, 111):
        some = slice(start, start + 111)
        grams = (draws[some] @ products).reshape(-1, size, size)
        normal, right = grams[:, columns][:, :, columns], grams[:, columns, -1:]
        if actual.size:
            first_stage = grams[:, columns, :given] @ _inverse(grams[:, :given, :given])[0]
            normal, right = (
                first_stage @ grams[:, :given, columns],
                first_stage @ grams[:, :given, -1:],
            )
        inverse, lost = _inverse(normal)
        steps[some], absent[some] = (inverse @ right)[:, extra:, 0], lost[:, extra:, extra:]
    return steps, absent


def _inverse(grams: Floats) -> tuple[Floats, Floats]:
    """In the directions that each has; and the projection on those that it lacks."""
    values, vectors = np.linalg.eigh(grams)
    absent = (values < _ABSENT)[:, None]
    inverse = vectors / np.where(absent, np.inf, values[:, None]) @ vectors.mT
    return inverse, vectors * absent @ vectors.mT


def _products(
    mixes: Floats,
    effects: "Directions | None",
    cluster: str | None,
    lots: tuple[Index, Indices] | None,
    most: int,
    rows: FittedRows,
) -> Groups:
    if cluster is not None and lots is not None:
        numbers = lots[1][lots[0].find(rows.column(cluster))]
    else:
        numbers = rows.places(np.arange(rows.count))
        numbers = (hashed(numbers) * most).astype(np.intp) if most else numbers
    return products_by_cluster(mixes, effects, numbers, rows)
