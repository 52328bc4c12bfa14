"""How far each row lies from the fit, how much it moves it, and the few rows that stand out.

No row is refitted. With leverage h and r = residual * sqrt(weight) / (sigma * sqrt(1 - h)):

    studentized  = r * sqrt((df - 1) / (df - r²))
    cooks_d      = r² * h / ((1 - h) * rank)
    loo_residual = residual / (1 - h)
    dffits       = studentized * sqrt(h / (1 - h))
    covratio     = ((df - r²) / (df - 1))^rank / (1 - h)
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import nan, sqrt

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainfit.covariance.contrasts import coefficient_directions
from plainfit.data import base
from plainfit.errors import PlainfitError, require_switch
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import Scanner
from plainfit.formula import columns_of
from plainfit.formula.kinds import check
from plainfit.linalg import Floats, Indices, Mask
from plainfit.summaries import merged_fields
from plainfit.summaries.sampling import Sampler
from plainfit.tables import frame

# If the other rows keep less than this share of the squared error, what they keep is rounding.
_ALL_THE_ERROR = 1e-14
# Two gigabytes.
_MOST_DFBETAS = 250_000_000
_SAMPLE_ROWS = 2_000
# How many rows of each kind are kept.
_MOST_KEPT = 20
# Pruning after every block would hold up the other threads.
_MOST_CARRIED = 500
# A row that moves a coefficient by less than this, in the column's own lengths, does not set it.
_NO_MOVE = 1e-5

_FIELDS = [
    ("place", np.int64),  # Among the input rows, from 0.
    ("scaled", np.float64),  # The standardized residual.
    ("pull", np.float64),  # Cook's distance times the number of coefficients.
    ("odds", np.float64),  # leverage / (1 - leverage), or 0 if it is pinned.
    ("outlier", np.bool_),
    ("pinned", np.bool_),  # Its leverage is 1.
    ("in_sample", np.bool_),  # It is also in the sample of `RawColumns`.
    ("sets", np.int64),  # The numeric column whose coefficient it alone sets, or -1.
]


@dataclass(frozen=True)
class Influence:
    rank: int
    df: int
    sigma: float
    """NaN for an exact fit, whose residuals are only rounding."""

    @classmethod
    def of(cls, fit: Fit) -> "Influence":
        sigma = sqrt(fit.residual_variance) if fit.solution.sse else nan
        return cls(fit.sums.rows - fit.df_residual, fit.df_residual, sigma)

    def measures(self, rows: FittedRows) -> dict[str, Floats]:
        """Of the rows used, with NaN for what does not exist."""
        leverage = rows.leverage
        residual = np.zeros(rows.count) if np.isnan(self.sigma) else rows.residuals.copy()
        pinned = np.flatnonzero(leverage == 1)
        free = 1 - leverage
        residual[pinned], free[pinned] = 0.0, nan
        scaled = residual / (self.sigma * np.sqrt(free))
        if rows.weights is not None:
            scaled *= np.sqrt(rows.weights)
        return {
            "fitted": rows.fitted,
            "residual": residual,
            "leverage": leverage,
            "studentized": studentized(scaled, self.df),
            "cooks_d": scaled * scaled * leverage / (free * (self.rank or nan)),
            "loo_residual": residual / free,
        }


def studentized(scaled: Floats, df: int) -> Floats:
    """From r. Infinite for a row without which the fit would be exact."""
    if df < 2:
        return np.full(len(scaled), nan)
    others = df - scaled * scaled
    others[others < _ALL_THE_ERROR * df] = 0.0
    with np.errstate(divide="ignore"):
        result: Floats = scaled * np.sqrt((df - 1) / others)
    return result


def row_table(fit: Fit, full: bool) -> pl.DataFrame:
    """A row for each input row, null where the fit left it out."""
    scanner, of_rows, most_rows = row_pass(fit, full, "rows()")
    if full and (cells := fit.sums.rows_read * fit.design.layout.width) > _MOST_DFBETAS:
        raise PlainfitError(
            f"rows(full=True) would hold {cells:,} dfbetas, one for each row and coefficient, and "
            f"the limit is {_MOST_DFBETAS:,}.\nUse write_rows(folder, full=True), which has none."
        )
    return pl.concat(list(scanner.stream(of_rows, most_rows)), rechunk=False)


def row_pass(
    fit: Fit, full: bool, purpose: str
) -> tuple[Scanner, Callable[[FittedRows], pl.DataFrame], int]:
    """The scanner, what makes the table of some rows, and how many to give it at once."""
    fit.estimator.require(Ability.LEVERAGE, purpose)
    scanner, influence = fit.scanner(purpose, fit.hat), Influence.of(fit)
    if not require_switch("full", full):
        return scanner, partial(_table, influence, None), scanner.piece_rows
    moves = fit.solution.whitener @ coefficient_directions(fit).T
    moves[:, ~fit.solution.kept] = nan
    # Every level has a column here, though the fit writes none out.
    most_rows = min(scanner.piece_rows, base.BLOCK_CELLS // max(len(moves), 1) + 1)
    return scanner, partial(_table, influence, moves), most_rows


def _on_deletion(
    influence: Influence, moves: Floats, rows: FittedRows, t: Floats
) -> dict[str, Floats]:
    """`t` is studentized. `moves` turns a row into its pull on each coefficient, in its errors."""
    df, free = influence.df, 1 - rows.leverage
    with np.errstate(all="ignore"):
        scale = t / np.sqrt(free)
        betas = rows.matrix.times(moves) * (scale * np.sqrt(rows.weights_or_ones))
        return {
            "dffits": scale * np.sqrt(rows.leverage),
            "covratio": (df / (df - 1 + t * t)) ** influence.rank / np.where(free, free, nan),
            **{f"dfbetas[{n}]": b for n, b in zip(rows.design.layout.names, betas, strict=True)},
        }


def _table(influence: Influence, moves: Floats | None, rows: FittedRows) -> pl.DataFrame:
    columns = influence.measures(rows)
    if moves is not None:
        columns |= _on_deletion(influence, moves, rows, columns["studentized"])
    if rows.count < rows.block.rows:
        for name, values in columns.items():
            columns[name] = np.full(rows.block.rows, nan)
            columns[name][rows.index] = values
    return frame(columns)


@dataclass(frozen=True)
class RawColumns:
    """The numeric columns behind a model's response and slopes, as they stand in the data."""

    names: tuple[str, ...]
    """The response's come first."""
    sampler: Sampler

    @classmethod
    def of_fit(cls, fit: Fit) -> "RawColumns":
        plan = fit.design.plan
        names = columns_of(plan.terms.response, *plan.variables, *plan.terms.offsets)
        numeric = tuple(name for name in names if plan.types[name].kind == "number")
        return cls(numeric, Sampler(fit.sums.rows, _SAMPLE_ROWS))

    def of(self, rows: FittedRows, at: Indices) -> Floats:
        """A row for each of these, which are counted among the rows in use."""
        places = at if rows.selection.index is None else rows.selection.index[at]
        result = np.empty((len(self.names), len(at)))
        for out, name in zip(result, self.names, strict=True):
            out[:] = np.asarray(rows.block.columns[name])[places]
        return result.T


@dataclass(frozen=True)
class ExtremeRows:
    rows: NDArray[np.void]
    """In input order. Each has `_FIELDS`, and the `values` of its `RawColumns`."""
    outliers: int
    pinned: int

    @classmethod
    def of(
        cls,
        rows: FittedRows,
        z: Floats,
        squared: Floats,
        leverage: Floats,
        outlier_square: float,
        moves: Floats,
        raw: RawColumns,
        sample: Indices,
    ) -> tuple["ExtremeRows", Indices]:
        """Those of one block, and the places of all its outliers."""
        pinned = np.flatnonzero(leverage == 1)
        free = 1 - leverage
        free[pinned] = np.inf
        squares = squared / free
        # Any outlier moves its own level's effect, so what counts is how it moves the slopes.
        odds = (leverage if rows.design.absorption is None else rows.weighted(rows.variance)) / free
        pull = squares * odds
        outliers = np.flatnonzero(squares > outlier_square)
        at = np.unique(np.concatenate([_top(squares), _top(pull), _first(odds), outliers, pinned]))
        found = np.empty(len(at), [*_FIELDS, ("values", np.float64, (len(raw.names),))])
        found["values"], found["odds"] = raw.of(rows, at), odds[at]
        found["place"] = rows.places(at)
        found["scaled"], found["pull"] = z[at] / np.sqrt(free[at]), pull[at]
        found["outlier"], found["pinned"] = squares[at] > outlier_square, leverage[at] == 1
        found["sets"] = -1
        found["in_sample"] = sample.searchsorted(at, "right") > sample.searchsorted(at)
        if pinned.size and moves.any():
            moved = np.abs(rows.matrix.times(moves)[:, pinned])
            if rows.weights is not None:
                moved *= np.sqrt(rows.weights[pinned])
            sets = np.where(moved.max(axis=0) > _NO_MOVE, moved.argmax(axis=0), -1)
            found["sets"][found["pinned"]] = sets
        return cls(_bounded(found), len(outliers), len(pinned)), outliers

    def merge(self, later: "ExtremeRows") -> "ExtremeRows":
        return merged_fields(self, later, rows=_bounded(np.concatenate([self.rows, later.rows])))

    def pruned(self) -> "ExtremeRows":
        """The _MOST_KEPT of each kind, which do not depend on where the blocks ended."""
        return replace(self, rows=_pruned(self.rows))


def numeric_columns(fit: Fit) -> Indices:
    """The columns of plain numbers: not conditions, and with no slope that differs by level."""
    plan, columns = fit.design.plan, fit.design.layout.columns
    by_level = {column.monomial for column in columns if column.cell}
    is_number = [check(atom.node, plan.types) != "boolean" for atom in plan.atoms]
    plain = (() if column.monomial in by_level else column.monomial for column in columns)
    return np.flatnonzero([any(is_number[atom] for atom, _ in monomial) for monomial in plain])


def coefficient_moves(fit: Fit) -> Floats:
    """Times a row, how far its response moves the coefficients of `numeric_columns`."""
    whitener, columns = fit.solution.whitener, numeric_columns(fit)
    return whitener @ (whitener[columns].T * np.sqrt(fit.sums.squares[columns]))


def _top(values: Floats) -> Indices:
    """The places of the largest values above zero. Of equals, the first are taken."""
    if len(values) <= _MOST_KEPT:
        return np.flatnonzero(values > 0)
    # The least of k values cannot exceed the k-th largest, and maxima are cheap to find.
    floor = (
        values[: len(values) // _MOST_KEPT * _MOST_KEPT].reshape(_MOST_KEPT, -1).max(axis=1).min()
    )
    places = np.flatnonzero(values >= floor if floor > 0 else values > 0)
    return places[np.argsort(-values[places], kind="stable")[:_MOST_KEPT]]


def _first(values: Floats) -> Indices:
    """The place of the largest, if there is any."""
    return np.array([values.argmax()] if len(values) else [], dtype=np.intp)


def _bounded(rows: NDArray[np.void]) -> NDArray[np.void]:
    return _pruned(rows) if len(rows) > _MOST_CARRIED else rows


def _pruned(rows: NDArray[np.void]) -> NDArray[np.void]:
    keep: Mask = np.zeros(len(rows), dtype=bool)
    pull = rows["pull"]
    for values in (np.abs(rows["scaled"]), pull, (1 + pull) * rows["outlier"]):
        keep[_top(values)] = True
    keep[_first(rows["odds"])] = True
    for marked in (rows["pinned"], rows["sets"] >= 0):
        keep[np.flatnonzero(marked)[:_MOST_KEPT]] = True
    return rows[keep]
