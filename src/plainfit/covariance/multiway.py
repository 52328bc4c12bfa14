"""Clusters of several columns at once, after Cameron, Gelbach and Miller, as fixest gives them.

Rows are alike if they share a firm or a year. So the middle of the sandwich is that by firm, plus
that by year, less that by firm and year together, whose pairs of rows were counted twice.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Self

import numpy as np

from plainfit.covariance.cluster import Clustered, errors_from, small_sample_factor
from plainfit.covariance.cluster_scores import ClusterScores, LevelsOf, cluster_scores
from plainfit.covariance.contrasts import coefficient_directions
from plainfit.covariance.nesting import nesting
from plainfit.covariance.sandwich import PURPOSE, finished
from plainfit.errors import PlainfitError, listed
from plainfit.fitting.fit import Fit
from plainfit.fitting.groups import cells_with
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import Scanner
from plainfit.fitting.standard_errors import (
    Covariance,
    ErrorOptions,
    SmallSample,
    StandardErrors,
    stata_is_sound,
)
from plainfit.linalg import Floats, Indices
from plainfit.linalg.solve import row_lengths
from plainfit.notes import Note
from plainfit.summaries.levels import Cells, Grouping

MOST_WAYS = 4
# An eigenvalue that is negative by less than this share of the largest is a zero that was rounded.
_ROUNDING = 1e-13
_MOST_SPREAD = 1e5
# A one-way variance that the correction raises by more than this was too small.
_MOST_RAISED = 1 / 0.7


@dataclass(frozen=True)
class Multiway(Covariance):
    name, takes = "multiway", ("cluster",)
    names: tuple[str, ...]
    kind: str | None = None
    """'HC0' or 'HC1'. Without it, the data decides."""

    @classmethod
    def chosen(cls, options: ErrorOptions) -> Self:
        kind = options.std_errors
        if kind in ("HC2", "HC3"):
            raise PlainfitError(
                f"{kind} takes the clusters of one column, but several are given.\n"
                "Give cluster alone, which corrects the errors where the clusters are few."
            )
        if len(options.clusters) > MOST_WAYS:
            raise PlainfitError(
                f"cluster names {len(options.clusters)} columns, and the limit is {MOST_WAYS}.\n"
                "Leave out any whose groups lie within those of another."
            )
        return cls(options.clusters, None if kind == "classical" else kind)

    def errors(self, fit: Fit) -> StandardErrors:
        return fit.scanner(PURPOSE).with_columns(self.names, partial(_errors, fit, self))

    @property
    def arguments(self) -> Mapping[str, object]:
        return {"std_errors": self.kind, "cluster": list(self.names)}

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    @property
    def clusters(self) -> tuple[str, ...]:
        return self.names

    @property
    def corrects_tests(self) -> bool:
        return self.kind is None

    def label(self, errors: StandardErrors) -> str:
        fewest = f"{errors.clusters:,} clusters in the fewest"
        return f"clustered by {listed(self.names)} ({errors.kind}, {fewest})"

    @property
    def allows_for(self) -> str:
        return f"rows that share a value of {listed(self.names, 'or')}"


def _errors(fit: Fit, asked: Multiway, scanner: Scanner) -> StandardErrors:
    cells, ways = cells_with(scanner, asked.names), len(asked.names)
    sets = [each for size in range(2, ways + 1) for each in combinations(range(ways), size)]
    found = cluster_scores(fit, scanner, asked.names, [_finer(cells, asked.names, s) for s in sets])
    scores, shared = found[:ways], found[-1].middle
    signs = [1] * ways + [(-1) ** (len(each) + 1) for each in sets]
    middle = np.tensordot(signs, [each.middle for each in found], axes=1)
    clusters = min(len(each.leverage) for each in scores)
    factor = small_sample_factor(nesting(fit, scanner, asked.names, cells), clusters, asked.kind)
    notes = tuple(note for each in scores for note in each.notes)
    errors = StandardErrors(
        asked, asked.kind or "HC1", middle * factor, clusters - 1, clusters, notes=notes
    )
    largest = min(max(float(each.leverage.max()) for each in scores), 1.0)
    if not (fit.solution.sse and fit.solution.rank):
        return finished(fit, errors, largest)
    values = np.linalg.eigvalsh(errors.middle)
    is_valid = values[0] >= -_ROUNDING * np.abs(values).max()
    if asked.kind is not None:
        return finished(fit, errors if is_valid else _clipped(fit, errors), largest)
    each_way, sizes = zip(*(errors_from(fit, Clustered(s.cluster), s) for s in scores), strict=True)
    doubts = (_doubt(fit, own, each, clusters) for own, each in zip(each_way, scores, strict=True))
    reason = next(
        filter(None, doubts),
        None if is_valid else "The multi-way formula gives a negative variance",
    )
    if not reason:
        return finished(fit, errors, largest)
    resting = [size for own, size in zip(each_way, sizes, strict=True) if own.corrected]
    return finished(fit, _corrected(errors, each_way, shared, reason), max(resting or sizes))


def _finer(cells: Cells, names: Sequence[str], chosen: Sequence[int]) -> LevelsOf:
    """For the rows that agree in all the chosen columns."""
    places, indexes = [at - len(names) for at in chosen], cells.indexes
    grouping, levels = Grouping.of(
        [indexes[at] for at in places], [cells.codes[at] for at in places]
    )
    rows = np.bincount(levels, cells.rows)
    # Looking up only the pairs that repeat is far quicker, where most do not.
    *earlier, last = grouping.pairs
    repeated = last.taken(np.flatnonzero(rows > 1))
    return partial(
        _levels, replace(grouping, pairs=(*earlier, repeated)), [names[at] for at in chosen]
    )


def _levels(grouping: Grouping, names: Sequence[str], rows: FittedRows) -> Indices:
    return grouping.find(list(map(rows.column, names)))


def _clipped(fit: Fit, errors: StandardErrors) -> StandardErrors:
    """As fixest repairs it, in the coefficients' own units, unless that would leave no digits."""
    root = fit.solution.root[fit.solution.kept]
    if (lengths := row_lengths(root)).max() > _MOST_SPREAD * lengths.min():
        root = root / lengths[:, None]
    values, vectors = np.linalg.eigh(root @ errors.middle @ root.T)
    lengths = row_lengths(root)[:, None]
    half = np.linalg.solve(root / lengths, vectors * np.sqrt(np.maximum(values, 0.0)) / lengths)
    note = Note(
        "The multi-way formula gives a negative variance in some direction, so that was set to "
        "zero. With cluster alone, and no std_errors, it is repaired on the safe side."
    )
    return replace(errors, middle=half @ half.T, notes=(*errors.notes, note))


def _doubt(fit: Fit, errors: StandardErrors, scores: ClusterScores, fewest: int) -> str | None:
    """Why a test on the fewest clusters would not hold its size, by what one way alone shows."""
    names, small = fit.design.layout.names, errors.small_sample
    if errors.undefined:
        return f"Too few clusters of {scores.cluster} bear on {names[errors.undefined[0]]}"
    if small is None or not errors.corrected:
        return None
    df = np.where(fit.solution.kept, small.coefficient_df, np.inf)
    if not stata_is_sound(1, df.min(), fewest):
        return f"Few of the clusters of {scores.cluster} bear on {names[df.argmin()]}"
    directions = coefficient_directions(fit)
    raised, plain = (np.vecdot(directions @ m, directions) for m in (errors.middle, scores.middle))
    if (swayed := raised > _MOST_RAISED * plain * errors.clusters / errors.df).any():
        return f"The largest clusters of {scores.cluster} sway {names[swayed.argmax()]}"
    return None


def _corrected(
    errors: StandardErrors, each_way: Sequence[StandardErrors], shared: Floats, reason: str
) -> StandardErrors:
    """What each way adds to the clusters of all together, and never takes away."""
    size, middle = len(shared), shared.copy()
    hidden, bounds, df = np.zeros((size, size)), np.zeros((2, size, size)), None
    for own in each_way:
        values, vectors = np.linalg.eigh(own.middle - shared)
        middle += vectors * np.maximum(values, 0.0) @ vectors.T
        axes = np.eye(size) if own.visible is None else own.visible
        hidden += np.eye(size) - axes @ axes.T
        if (small := own.small_sample) is not None and own.corrected:
            bounds += axes @ np.array([small.bound, small.trace_bound]) @ axes.T
            df = small.coefficient_df if df is None else np.minimum(df, small.coefficient_df)
    notes = [
        note for own in each_way for note in own.notes if "no clustered error" in note.template
    ]
    words = f"{reason}. So each way's errors are made as they would be alone, and the result is no "
    words += "smaller than any of them."
    undefined = tuple(sorted({at for own in each_way for at in own.undefined}))
    values, vectors = np.linalg.eigh(hidden)
    axes = vectors[:, values < 1e-9] if hidden.any() else np.eye(size)
    visible, joint_df = axes if hidden.any() else None, min(own.joint_df for own in each_way)
    errors = replace(errors, middle=middle, undefined=undefined, visible=visible, joint_df=joint_df)
    if df is not None:
        bound, trace_bound = axes.T @ bounds @ axes
        bound = bound + np.eye(len(bound)) * max(
            1 / errors.df - np.linalg.eigvalsh(bound).min(initial=1.0), 0.0
        )
        small = SmallSample(
            axes.T @ middle @ axes, np.minimum(df, errors.df), None, bound, trace_bound
        )
        kind = max(own.kind for own in each_way if own.corrected)
        errors = replace(errors, kind=kind, small_sample=small)
        words += " Each test has its own degrees of freedom."
    return replace(errors, notes=(*errors.notes, *notes, Note(words)))
