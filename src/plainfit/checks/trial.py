"""A model and its rivals, fitted to the same rows, and each row predicted from the others.

Rows are left out one at a time, by leverage. Where that cannot be done, or the model's clusters
must be kept whole, they are left out in folds.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import inf, sqrt

import numpy as np

from plainfit.blocks import Block, Codes, joined_blocks, rows_at
from plainfit.data.held import held
from plainfit.design.plan import plan_for
from plainfit.errors import PlainfitError
from plainfit.estimators import chosen_estimator
from plainfit.estimators.least_squares import LeastSquares
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.formula import Node, columns_of
from plainfit.linalg import Floats, Indices
from plainfit.predict.held_out import as_new, fitted_in_folds
from plainfit.summaries.groups import keys_and_codes
from plainfit.summaries.sampling import Sampler, hashed

_ROWS, _ROWS_EACH, _FEWEST = 6_000, 10, 5
# A fit of the median, or of a wide model, is slow, so it gets fewer folds.
_FOLDS, _FEW_FOLDS, _WIDE = 5, 3, 100
# A gain is clear if it is this many standard errors, once the few largest are cut down to the rest.
_CLEAR, _ONE_IN = 1.0, 400
# A new row is put as far past a column's end as that lies past this share of the rows.
_TAIL = 0.02
_ALIKE = 1.5


@dataclass(frozen=True)
class Entry:
    """One model in a trial. Its misses are NaN in the rows that the others cannot predict."""

    fit: Fit
    folds: int
    """0 if rows were left out one at a time."""
    by: str | None
    """The column whose groups were left out whole."""
    misses: Floats
    """In the response's own units."""
    misses_as_fitted: Floats
    """On the scale of the formula's left side."""
    overshoot: float
    """How far outside the response's range it predicts for rows past the data, in such ranges."""


@dataclass(frozen=True)
class Change:
    """From one entry to another, in the rows that both predict."""

    before: float
    after: float
    """RMSE."""
    lost: float
    """The share of the rows that only the first predicts."""
    steady_ratio: float
    """after / before, were the few largest gains and losses no larger than the next."""
    is_clear: bool
    """Whether the gain is beyond noise, and does not rest on a few rows."""
    spares_row: bool
    """Whether it leaves out a row that both miss by so much that it would decide alone."""

    @property
    def ratio(self) -> float:
        return self.after / self.before if self.before else inf


class Trial:
    """Holds the rows of a fit, or a seeded sample of them, with any `others` of its columns."""

    def __init__(self, fit: Fit, groups: str | None, others: tuple[str, ...] = ()) -> None:
        sampler = Sampler(fit.sums.rows, max(_ROWS, _ROWS_EACH * fit.design.layout.width))
        drawing = partial(_drawn, sampler)
        data, (blocks, least) = fit.scanner("check()").with_columns(
            (*others, *filter(None, [groups])),
            lambda each: (each.data, each.in_order().run(drawing, _merged)),
        )
        self.block = joined_blocks(blocks)
        self.least: Mapping[str, float] = least
        """Of each column of numbers, in all the fit's rows."""
        self.is_sample = not sampler.is_whole
        self.is_wide = fit.design.layout.width > _WIDE
        self._plan, self._groups, self._data = fit.design.plan, groups, held(self.block, data)
        self._outcome = fit.design.numbers(fit.design.response.outcome, self.block)
        weights = self._plan.weights
        self._weights = np.ones(self.block.rows)
        if weights is not None:
            self._weights = self._weights * fit.design.numbers(weights, self.block)
        self._extrapolated = _extrapolated(self.block, columns_of(*self._plan.variables), least)
        self._entries: dict[object, Entry | None] = {}

    def entry(self, formula: str, quantile: float | None = None) -> Entry | None:
        """None if it is refused. Clusters are kept whole, unless each has an effect of its own."""
        folds = self._folds(quantile is not None) if self._groups else 0
        return self._entry(formula, quantile, folds, self._groups)

    def given(self, rival: Entry) -> Entry | None:
        """The model as it stands, with the same rows left out as its rival had."""
        return self._entry(self._plan.spec.formula, None, rival.folds, rival.by)

    def change(self, old: Entry, new: Entry) -> Change | None:
        """None if too few rows have both predictions."""
        known = np.isfinite(old.misses)
        both = np.flatnonzero(known & ~np.isnan(new.misses))
        if len(both) < _FEWEST:
            return None
        lost, wild = 1 - len(both) / known.sum(), _wild_row(old.misses[both], new.misses[both])
        both = np.delete(both, wild)
        weights, groups = self._weights[both] / self._weights[both].sum(), None
        if new.by is not None:
            groups = keys_and_codes(rows_at(self.block, both).columns[new.by])[1]
        before, after, steady, is_clear = _compared(
            old.misses[both], new.misses[both], weights, groups
        )
        if (
            not is_clear
            and old.fit.design.plan.terms.response == new.fit.design.plan.terms.response
        ):
            # Once a log is undone, the largest rows drown what the others show.
            misses = old.misses_as_fitted[both], new.misses_as_fitted[both]
            is_clear = _compared(*misses, weights, groups)[-1]
        return Change(before, after, lost, steady, is_clear, bool(wild))

    def pull(self, entry: Entry, name: str, clipped: Node) -> float:
        """How far a column's ends move their fitted values past those of its clip, in sigmas."""
        values = np.asarray(self.block.columns[name], dtype=np.float64)
        ends = rows_at(self.block, np.array([np.nanargmin(values), np.nanargmax(values)]))
        within = Block(2, {**ends.columns, name: entry.fit.design.numbers(clipped, ends)})
        moves = as_new(entry.fit, ends)[0] - as_new(entry.fit, within)[0]
        variance = entry.fit.residual_variance / self._weights.mean()
        return float(np.abs(moves).max() / sqrt(variance)) if variance > 0 else 0.0

    def _folds(self, is_median: bool) -> int:
        return _FEW_FOLDS if is_median or self.is_wide else _FOLDS

    def _entry(
        self, formula: str, quantile: float | None, folds: int, by: str | None
    ) -> Entry | None:
        key = formula, quantile, folds, by
        if key not in self._entries:
            try:
                with np.errstate(all="ignore"):
                    self._entries[key] = self._fitted(*key)
            except PlainfitError:
                self._entries[key] = None
        return self._entries[key]

    def _fitted(self, formula: str, quantile: float | None, folds: int, by: str | None) -> Entry:
        # The rows have passed `where` already.
        spec = replace(self._plan.spec, formula=formula, where=None)
        plan = plan_for(spec, self._data.table.types, self._plan.dot)
        fit = LeastSquares().fit(replace(spec, formula=plan.without_dot), self._data)
        if quantile is not None:
            # Only the folds are fitted so, since it is slow. The same terms extrapolate alike.
            fit = replace(fit, estimator=chosen_estimator(quantile, "squared", "exact"))
        if by in columns_of(*plan.factors, *plan.absorbed):
            by, folds = None, 0
        if not (folds or fit.supports(Ability.LEVERAGE)):
            folds = self._folds(quantile is not None)
        if folds:
            fitted = fitted_in_folds(fit, self.block, folds, by)
        else:
            rows, fitted = fit.rows_in(self.block, fit.hat), np.full(self.block.rows, np.nan)
            room = np.where(rows.leverage < 1, 1 - rows.leverage, np.nan)
            fitted[rows.index] = rows.selection.response - rows.residuals / room
        response = fit.design.response
        as_fitted = fitted - fit.design.numbers(plan.terms.response, self.block)
        far = response.undo(as_new(fit, self._extrapolated)[0])
        low, high = self._outcome.min(), self._outcome.max()
        overshoot = np.fmax.reduce(np.maximum(far - high, low - far) / (high - low), initial=0.0)
        return Entry(
            fit, folds, by, response.undo(fitted) - self._outcome, as_fitted, float(overshoot)
        )


def _wild_row(old: Floats, new: Floats) -> list[int]:
    """The row that holds most of the old error, if one does and the new miss is much the same."""
    at = int(np.abs(old).argmax())
    is_wild = old[at] and np.square(old / old[at]).sum() < 2
    return [at] if is_wild and 1 / _ALIKE < new[at] / old[at] < _ALIKE else []


@np.errstate(all="ignore")
def _compared(
    old: Floats, new: Floats, weights: Floats, groups: Indices | None
) -> tuple[float, float, float, bool]:
    unit = float(np.abs(old).max()) or 1.0
    before, after = weights * (old / unit) ** 2, weights * (new / unit) ** 2
    gains, few = before - after, 1 + len(old) // _ONE_IN
    gains = gains.clip(*np.sort(gains)[[few, -1 - few]])
    steady = float(np.sqrt(np.maximum(1 - gains.sum() / before.sum(), 0.0)))
    if groups is not None:
        gains = np.bincount(groups, gains)[np.unique(groups)].astype(np.float64)
    is_clear = gains.sum() > _CLEAR * gains.std() * sqrt(len(gains)) and after.sum() < before.sum()
    return unit * sqrt(before.sum()), unit * sqrt(after.sum()), steady, bool(is_clear)


_Drawn = tuple[list[Block], dict[str, float]]


def _drawn(sampler: Sampler, rows: FittedRows) -> _Drawn:
    at, absorption = rows.drawn(sampler), rows.design.absorption
    if absorption is not None and not sampler.is_whole:
        sizes = list(map(len, absorption.groupings))
        if max(sizes) * _ROWS_EACH > sampler.size:
            # Drawn one by one, most rows would be alone in their levels.
            levels = rows.selection.groups[int(np.argmax(sizes))]
            at = np.flatnonzero(hashed(levels) < sampler.size / sampler.rows)
    least = {
        name: float(np.fmin.reduce(values, initial=inf, dtype=np.float64))
        for name in rows.block.columns
        if not isinstance(values := rows.column(name), Codes)
    }
    return [rows_at(rows.block, rows.index[at])], least


def _merged(a: _Drawn, b: _Drawn) -> _Drawn:
    return a[0] + b[0], {name: min(value, b[1][name]) for name, value in a[1].items()}


def _extrapolated(block: Block, names: tuple[str, ...], least: Mapping[str, float]) -> Block:
    """The rows at each end of each column of numbers, with that value moved further out."""
    moves = []
    for name in (name for name in names if name in least):
        values = np.asarray(block.columns[name], dtype=np.float64)
        if not np.isfinite(values).any():
            continue
        values = np.where(np.isfinite(values), values, np.nan)
        low, lower, upper, high = np.nanquantile(values, [0, _TAIL, 1 - _TAIL, 1])
        # What is never negative stays so.
        under = 2 * low - lower if low < 0 else low * (low / (lower or 1.0))
        moves += [(name, np.nanargmin(values), under)]
        moves += [(name, np.nanargmax(values), 2 * high - upper)]
    columns = dict(rows_at(block, np.array([row for _, row, _ in moves], dtype=np.intp)).columns)
    for at, (name, _, value) in enumerate(moves):
        columns[name] = moved = np.array(columns[name], dtype=np.float64)
        moved[at] = value
    return Block(len(moves), columns)
