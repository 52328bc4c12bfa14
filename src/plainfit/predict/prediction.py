"""Predictions for new rows, each with its range and its note."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import isfinite, isnan, sqrt
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from plainfit.blocks import Block, ColumnType, rows_at
from plainfit.covariance.contrasts import ContrastErrors
from plainfit.data import base
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import pieces
from plainfit.design.design import NewRows
from plainfit.errors import PlainfitError, require_among
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit, result
from plainfit.formula import Column, columns_of, label
from plainfit.inference.combination import Combination, check_level, estimability
from plainfit.linalg import Floats, Mask
from plainfit.predict.calibration import Band, Calibration
from plainfit.predict.cautions import Inputs, Limits, Notes, note_filter
from plainfit.predict.dropped import stand_ins
from plainfit.predict.new_rows import SINGLE_VALUES, block_of, open_new, source_of
from plainfit.predict.profile import (
    known_profile,
    mean_weight,
    needed_columns,
    novelty,
    predictor_columns,
    profile,
    profile_for_predicting,
    rarities,
    unseen,
)
from plainfit.predict.shortcut import Projection, Shortcut

_INTERVALS = ("calibrated", "prediction", "confidence", None)
_MANY_ROWS = 2_048
_EMPTY = np.empty(0)
_NUMBER = ColumnType("number")
UNDETERMINED = (
    "The data cannot tell: it has no rows like this one, since some of the model's terms only "
    "ever varied together, or never varied."
)
_TEXTBOOK = "This is the textbook range: the model kept no rows to calibrate it with."
_WITHOUT_ROWS = "The default range needs those rows. With interval=None, predict does not."
_OTHER_RANGES = (
    "Leave out interval: the default range is for a new row too, and comes from the residuals "
    "themselves. For the uncertainty of the prediction alone, set interval to 'confidence'."
)
_UNCHECKED = "Not checked against the range of the data, which has changed or gone."
NOVEL = "This combination of values is outside the data, though no one value is (high leverage)."


@dataclass(frozen=True)
class PredictOptions:
    interval: str | None = "calibrated"
    level: float = 0.95
    mean: bool = False

    def check(self, fit: Fit) -> None:
        require_among("interval", self.interval, _INTERVALS)
        check_level(self.level)
        if not isinstance(self.mean, bool | np.bool_):
            raise PlainfitError(f"mean is {self.mean!r}, but must be True or False.")
        if self.interval == "prediction":
            purpose = "The textbook prediction interval"
            fit.estimator.require(Ability.SUMS_OF_SQUARES, purpose, _OTHER_RANGES)
        if self.interval == "confidence" and fit.estimator.is_chosen:
            fit.estimator.require(Ability.WALD_TESTS, "A confidence interval")
        if self.mean:
            fit.estimator.require(Ability.MEAN, "A prediction of the mean")
        if fit.data is not None and known_profile(fit) is None:
            # A calibrated range, and the mean of a transformed response, rest on the residuals.
            if self.mean and fit.design.response.curve:
                profile(fit)
            if self.interval == "calibrated":
                try:
                    profile(fit)
                except PlainfitError as refusal:
                    raise PlainfitError(f"{refusal}\n{_WITHOUT_ROWS}") from None


class Predicted(NamedTuple):
    """For each row of a block; NaN where there is no answer."""

    prediction: Floats
    low: Floats
    high: Floats
    notes: Notes
    fitted: Floats
    """On the scale of the fit."""
    variance: Floats
    """Of `fitted`, over sigma squared."""

    def table(self) -> pl.DataFrame:
        return _table(*self[:4])


def predict(fit: Fit, new: Any, options: PredictOptions) -> pl.DataFrame:
    options.check(fit)
    model = predictor(fit)
    if (table := model.lone_row(options, new)) is not None:
        return table
    return whole_table(model.open(new), partial(model.frame, options))


def whole_table(rows: Dataset, of_block: Callable[[Block], pl.DataFrame]) -> pl.DataFrame:
    frames = rows.with_restarts(lambda data: list(data.stream(of_block)))
    return frames[0] if len(frames) == 1 else pl.concat(frames, rechunk=False)


def predictor(fit: Fit) -> "Predictor":
    return _predictor(fit, known_profile(fit) is None)


@result
def _predictor(fit: Fit, lacks_profile: bool) -> "Predictor":
    """`lacks_profile` is only a key: rows that could not be read may be attached later."""
    return Predictor(fit)


class Predictor:
    """All that predicting needs, worked out once. `without` is as in `linear_combination`.

    If `averaged`, rows need no absorbed levels, and get the mean of the effects.
    """

    def __init__(self, fit: Fit, without: tuple[int, ...] = (), averaged: bool = False) -> None:
        self.fit = fit.with_data(None)
        self.profile = found = profile_for_predicting(fit)
        self._calibrated = known_profile(fit) is not None
        self._rows_lost = fit.has_profile and not self._calibrated
        plan = fit.design.plan
        self.response = fit.design.response
        self._stand_ins = stand_ins(fit, found)
        self._every_column = predictor_columns(plan) if averaged else needed_columns(plan)
        self.columns = tuple(name for name in self._every_column if name not in self._stand_ins)
        self._has_several_columns, self._absorbed = len(predictor_columns(plan)) > 1, None
        if plan.absorbed and not averaged:
            from plainfit.predict.absorbed import AbsorbedLevels

            self._absorbed = AbsorbedLevels(fit)
        self._weights = plan.weights
        filtered = () if plan.where is None else columns_of(plan.where)
        self._optional = [name for name in filtered if name not in columns_of(plan.terms.response)]
        self._optional += plan.weight_columns
        self._projection = Projection(fit)
        self._errors = ContrastErrors(fit)
        self._bands: dict[tuple[float, bool], Band] = {}
        is_simple = self._calibrated and Shortcut.suits(fit)
        self._shortcut = Shortcut(fit, found, self._projection) if is_simple else None
        self.inputs = Inputs(fit.design, found)
        self.estimability = estimability(fit, without)
        self.rarity = rarities(fit)
        self.rounding = 1e-6 * (abs(float(found.novelty[-1])) + 1 / fit.sums.weight)
        outcome = self.response.outcome
        self.outcome_type = plan.types[outcome.name] if isinstance(outcome, Column) else _NUMBER
        self.prediction_limits = {mean: self._limits(mean) for mean in (False, True)}
        self._most_rows = max(_MANY_ROWS, min(65_536, base.CACHED_CELLS // (plan.width + 4)))

    def open(
        self, new: Any, texts: tuple[str, ...] = (), also: Mapping[str, ColumnType] | None = None
    ) -> Dataset:
        """`also` has further columns that must be there."""
        source = source_of(self.fit, new, self._every_column)
        return open_new(
            self.fit.design.plan, source, self.columns, self._optional, texts, also=also
        )

    def lone_row(self, options: PredictOptions, new: Any) -> pl.DataFrame | None:
        """For a dict of single values, which is not worth opening as a table."""
        is_quick = options.interval == "calibrated" and _is_lone(new)
        if is_quick and (found := self._by_shortcut(options, new)):
            return _table(*found, Notes(1))
        block = self.lone_block(new)
        return None if block is None else self.frame(options, block)

    def lone_block(self, new: Any) -> Block | None:
        names = (*self.columns, *self._optional)
        return block_of(new, names, self.fit.design.plan.types) if _is_lone(new) else None

    def _by_shortcut(
        self, options: PredictOptions, new: dict[str, Any]
    ) -> tuple[Floats, Floats, Floats] | None:
        with np.errstate(all="ignore"):
            if self._shortcut is None or (projected := self._shortcut.project(new)) is None:
                return None
            fitted, variance = projected
            ends = self._banded(options.level, fitted, np.sqrt(variance + 1.0))
            prediction, ends = self.in_own_units(fitted, options.mean), self.response.undo(ends)
        limits = self.prediction_limits[bool(options.mean)]
        if not (limits.low <= prediction[0] <= limits.high and all(map(isfinite, ends.flat))):
            return None
        return prediction, *self._in_order(ends)

    def frame(self, options: PredictOptions, block: Block) -> pl.DataFrame:
        if block.rows <= self._most_rows:
            return self.predicted(options, block).table()
        numbers, notes, start = np.empty((3, block.rows)), [], 0
        for piece in self.pieces(block):
            found = self.predicted(options, piece)
            for column, values in zip(numbers, found[:3], strict=True):
                column[start : start + piece.rows] = values
            notes.append(found.notes)
            start += piece.rows
        return _table(numbers[0], numbers[1], numbers[2], Notes.joined(notes))

    def completed(self, block: Block) -> Block:
        """With the columns that change no prediction, and so need not be given."""
        if not self._stand_ins:
            return block
        idle = rows_at(Block(1, self._stand_ins), np.zeros(block.rows, dtype=np.intp))
        return replace(block, columns={**block.columns, **idle.columns})

    def pieces(self, block: Block) -> Iterator[Block]:
        """Short enough for their columns to stay in the cache."""
        return pieces(block, self._most_rows)

    def predicted(self, options: PredictOptions, block: Block) -> Predicted:
        notes = Notes(block.rows)
        if not block.rows:
            return Predicted(_EMPTY, _EMPTY, _EMPTY, notes, _EMPTY, _EMPTY)
        block = self.completed(block if block.rows < _MANY_ROWS else _contiguous(block))
        with np.errstate(all="ignore"):
            levels = self._absorbed and self._absorbed.of(block, options.interval, notes)
            new = self.fit.design.new_rows(block, groups=levels.groups if levels else ())
            shifted, within = self._projection.of(new.matrix)
            fitted = self._fitted(shifted, block, new, levels.unknown if levels else None, notes)
            self.inputs.replaced(block, notes)
            self._note_extrapolation(block, new, fitted, within, notes)
            variance = within
            if self.fit.design.absorption is not None:
                variance = within + (levels.variance if levels else 1 / self.fit.sums.weight)
            prediction = self.in_own_units(fitted, options.mean)
            self.prediction_limits[bool(options.mean)].check(prediction, notes)
            low, high = self._range(options, block, new, fitted, within, variance, notes)
            if self.fit.design.plan.where is not None:
                note_filter(self.fit.design, block, notes)
            found = Predicted(prediction, low, high, notes, fitted, variance)
            if _all_finite(prediction) and (options.interval is None or _all_finite(high - low)):
                return found
            return self._with_gaps_noted(options, found)

    def _range(
        self,
        options: PredictOptions,
        block: Block,
        new: NewRows,
        fitted: Floats,
        within: Floats,
        variance: Floats,
        notes: Notes,
    ) -> tuple[Floats, Floats]:
        """`within` is the part of the variance that is not from absorbed effects."""
        if options.interval is None:
            none = np.full(block.rows, np.nan)
            return none, none
        if options.interval == "calibrated":
            ends = self._calibrated_ends(options.level, block, fitted, variance, notes)
        else:
            own = 0.0 if options.interval == "confidence" else self._own_variance(block, notes)
            own = own if variance is within else own + (variance - within)
            ends = self._textbook(fitted, new, within, own).range(options.level)
        is_mean = options.mean and options.interval == "confidence"
        return self._in_order(self.in_own_units(ends, is_mean))

    def _in_order(self, ends: Floats) -> tuple[Floats, Floats]:
        return (ends[1], ends[0]) if self.response.falls else (ends[0], ends[1])

    def _textbook(
        self, fitted: Floats, new: NewRows, variance: Floats, own: Floats | float
    ) -> Combination:
        """`own` is the variance of the row itself and of its effects, over sigma squared."""
        of_fit, df = self._errors.of(new.matrix, variance)
        of_row, row_df = self.fit.residual_variance * own, self.fit.errors.df
        if isinstance(df, np.ndarray) and np.any(own):
            # Welch's rule, since the row's own variance is known better than the fit's.
            df = np.minimum((of_fit + of_row) ** 2 / (of_fit**2 / df + of_row**2 / row_df), row_df)
        return Combination(fitted, np.sqrt(of_fit + of_row), df)

    def _calibrated_ends(
        self, level: float, block: Block, fitted: Floats, variance: Floats, notes: Notes
    ) -> Floats:
        if not self._calibrated:
            notes.add(None, _TEXTBOOK)
        parts = self._reaches(block, variance, notes)
        if len(parts) == 1:
            ((_, has_weight, reach),) = parts
            return self._banded(level, fitted, reach, has_weight)
        ends = np.empty((2, block.rows))
        for rows, has_weight, reach in parts:
            ends[:, rows] = self._banded(level, fitted[rows], reach, has_weight)
        return ends

    def _banded(
        self, level: float, fitted: Floats, reach: Floats, has_weight: bool = True
    ) -> Floats:
        if (band := self._bands.get(key := (level, has_weight))) is None:
            band = self.calibration(has_weight).at_level(level)
            self._bands = dict([*self._bands.items(), (key, band)][-32:])
        ends = band.at(fitted) * reach
        ends += fitted
        return ends

    def calibration(self, has_weight: bool) -> Calibration:
        return (None if has_weight else self.profile.unweighted) or self.profile.calibration

    def calibrations(
        self, block: Block, variance: Floats
    ) -> Iterator[tuple[Mask | slice, Calibration, Floats]]:
        """Some of the rows, their calibration, and what its quantiles are multiplied by."""
        for rows, has_weight, reach in self._reaches(block, variance, Notes(block.rows)):
            yield rows, self.calibration(has_weight), reach

    def _reaches(
        self, block: Block, variance: Floats, notes: Notes
    ) -> list[tuple[Mask | slice, bool, Floats]]:
        """The rows with a weight and those without, each with what multiplies their quantiles."""
        own, absent = self._inverse_weights(block, notes)
        squares = variance + own
        if absent is not None:
            np.copyto(squares, variance * mean_weight(self.fit) + 1, where=absent)
        reach = np.sqrt(squares, out=squares)
        if absent is None or absent.all():
            return [(slice(None), absent is None, reach)]
        return [(~absent, True, reach[~absent]), (absent, False, reach[absent])]

    def _fitted(
        self, shifted: Floats, block: Block, new: NewRows, unknown_levels: Mask | None, notes: Notes
    ) -> Floats:
        fitted = shifted + self.fit.design.shifts.response
        if new.offset is not None:
            fitted += new.offset
        unusable: Mask | None = None
        if not _all_finite(fitted) or any(-1 in levels for levels in new.levels):
            unusable = self.inputs.unusable(block, new, notes)
            overflowed = ~np.isfinite(fitted) & ~unusable
            notes.add(overflowed, "The values are too large to work with.")
            unusable |= overflowed
            fitted[unusable] = np.nan
        if unknown_levels is not None:
            fitted[unknown_levels] = np.nan
            unusable = unknown_levels if unusable is None else unknown_levels | unusable
        if self.estimability is not None:
            undetermined = self.estimability.undetermined(new.matrix)
            notes.add(undetermined if unusable is None else undetermined & ~unusable, UNDETERMINED)
            fitted[undetermined] = np.nan
        return fitted

    def _note_extrapolation(
        self, block: Block, new: NewRows, fitted: Floats, variance: Floats, notes: Notes
    ) -> None:
        if self._rows_lost:
            notes.add(None, _UNCHECKED)
            return
        outside = self.inputs.outside(block, notes)
        if not self._has_several_columns:
            return
        values = novelty(variance, new.levels, self.rarity)
        novel = unseen(values, self.profile.novelty, self.rounding)
        if novel is not None:
            for explained in (*outside, np.isnan(fitted)):
                novel &= ~explained
            notes.add(novel, NOVEL)

    def _own_variance(self, block: Block, notes: Notes) -> Floats | float:
        """The variance of a row about its mean, over sigma squared."""
        own, absent = self._inverse_weights(block, notes)
        if absent is None or self.profile.unweighted is None:
            return own
        sigma = sqrt(self.fit.residual_variance)
        return np.where(absent, (self.profile.unweighted.sigma / (sigma or 1.0)) ** 2, own)

    def _inverse_weights(self, block: Block, notes: Notes) -> tuple[Floats | float, Mask | None]:
        """With the rows that lack a weight, if there are any."""
        if self._weights is None:
            return 1.0, None
        name = label(self._weights)
        not_given = f"{name} is not given, so the range is for a row like those fitted."
        if not block.columns.keys() >= set(columns_of(self._weights)):
            notes.add(None, not_given)
            return 1.0, np.ones(block.rows, dtype=bool)
        weights = self.fit.design.numbers(self._weights, block)
        absent, unusable = np.isnan(weights), (weights <= 0) | np.isinf(weights)
        notes.add(absent, not_given)
        notes.add(unusable, f"{name} is not a finite weight above zero.")
        return 1 / np.where(unusable, np.nan, weights), absent if absent.any() else None

    def in_own_units(self, fitted: Floats, mean: bool) -> Floats:
        if mean:
            return self.response.mean(fitted, self.profile.smear, self.profile.smear_points)
        return self.response.undo(fitted)

    def _with_gaps_noted(self, options: PredictOptions, found: Predicted) -> Predicted:
        answered = ~np.isnan(found.prediction)
        if options.interval is not None:
            cause = "for this row"
            if not self.fit.df_residual:
                cause = "since no rows were left to measure error with"
            elif options.interval == "confidence":
                cause = "since this row's fit has no standard error"
            found.notes.add(answered & np.isnan(found.low), f"There is no range {cause}.")
            endless = np.isfinite(found.prediction) & (np.isinf(found.low) | np.isinf(found.high))
            found.notes.add(endless, "An end of the range is too large to work with.")
        found.notes.add(np.isinf(found.prediction), "The prediction is too large to work with.")
        prediction, low, high = (np.where(np.isinf(each), np.nan, each) for each in found[:3])
        return found._replace(prediction=prediction, low=low, high=high)

    def _limits(self, mean: bool) -> Limits:
        which = "median of " if self.fit.predicts_median and not mean else ""
        return self.outcome_limits(f"The predicted {which}{self.response.name}")

    def outcome_limits(self, subject: str) -> Limits:
        spread = self.profile.outcome
        margin = 1e-9 * (spread.max - spread.min) + 1e-14 * abs(spread.max)
        return Limits.of(subject, spread, self.outcome_type, margin)


def _contiguous(block: Block) -> Block:
    """Each column is read three times, which is slow for those of a C-ordered array."""
    columns = {
        name: values.copy()
        if type(values) is np.ndarray and not values.flags.contiguous
        else values
        for name, values in block.columns.items()
    }
    return replace(block, columns=columns)


def _is_lone(new: Any) -> bool:
    return type(new) is dict and SINGLE_VALUES.issuperset(map(type, new.values()))


def _table(prediction: Floats, low: Floats, high: Floats, notes: Notes) -> pl.DataFrame:
    rest = [_series("low", low), _series("high", high), notes.series()]
    return _series("prediction", prediction).to_frame().hstack(rest)


def _series(name: str, values: Floats) -> pl.Series:
    if len(values) == 1:
        # Polars takes one value from a list in half the time.
        return pl.Series(name, [None if isnan(value := values.item()) else value], pl.Float64)
    return pl.Series(name, values, nan_to_null=not _all_finite(values))


def _all_finite(values: Floats) -> bool:
    return isfinite(values[0]) if len(values) == 1 else bool(np.isfinite(values).all())
