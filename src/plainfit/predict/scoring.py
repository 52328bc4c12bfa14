"""How far a model's predictions fall from the truth, in rows that it was not fitted to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import isfinite, isnan, nan
from typing import Any

import numpy as np

from plainfit.blocks import Block
from plainfit.data.base import Series
from plainfit.data.passes.dataset import Dataset
from plainfit.design.spec import conditions
from plainfit.displayed import Displayed
from plainfit.errors import PlainfitError, counted, require_text
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.fitting.folds import USUAL_FOLDS, check_folds
from plainfit.formula import Node, columns_of, parse_condition
from plainfit.formula.evaluation import Scope, evaluate
from plainfit.formula.kinds import check_condition
from plainfit.formula.lags import lags_in
from plainfit.predict.held_out import held_out
from plainfit.predict.new_rows import named_source, open_new
from plainfit.predict.prediction import PredictOptions, Predictor, predictor
from plainfit.predict.profile import (
    SCORED_LEVEL,
    coverage_of,
    measured_profile,
    profile,
    weighted_points,
)
from plainfit.summaries import merged_fields
from plainfit.summaries.spreads import Misses, Sizes


@dataclass(frozen=True, repr=False)
class Score(Displayed):
    """In the response's own units. Rows count equally, whatever their weights."""

    n: int
    """The rows that have both a prediction and an actual value."""
    rmse: float
    mae: float
    bias: float
    """The mean of prediction less actual."""
    r2: float
    """Against the mean of the rows scored."""
    coverage: float
    """The share of them within the default 95% range."""
    median_error: float
    """The typical miss: half of the rows miss by less."""
    unscored: int
    """The rows that were asked for, but lack a prediction or an actual value."""


@dataclass(frozen=True)
class _Tally:
    rows: int
    wanted: int
    misses: Misses
    sizes: Sizes
    ranges: int
    covered: int

    merge = merged_fields


def score(
    fit: Fit,
    data: Any = None,
    where: str | None = None,
    folds: int | str | None = None,
    by: str | None = None,
) -> Score:
    require_text("where", where, "a condition such as 'x > 0'")
    in_folds = folds is not None or by is not None
    if in_folds and data is not None:
        raise PlainfitError(
            "Folds divide the rows that the model was fitted to, and data gives other rows.\n"
            "Leave out data, or leave out folds and by."
        )
    if data is not None:
        return _on_new_rows(fit, data, where)
    if where is not None:
        raise PlainfitError(
            "where picks the rows to score, so it needs data.\n"
            f"Give the table too: model.score(data, where={where!r})."
        )
    if in_folds:
        return _in_folds(fit, USUAL_FOLDS if folds is None else folds, by)
    if fit.estimator.is_chosen:
        found = profile(fit)
        return _score(found.leave_one_out, found.coverage, found.left_out_miss, found.held_out)
    advice = "Use model.score(folds=10), or score other rows with model.score(data)."
    fit.estimator.require(Ability.LEVERAGE, "The leave-one-out error", advice)
    if not fit.has_profile:
        raise PlainfitError(
            "An estimator's model kept no rows, so it has no leave-one-out error.\n"
            "Score it on a table: model.score(data)."
        )
    found = profile(fit)
    if isnan(found.typical_miss) and fit.data is not None:
        found = measured_profile(fit)
    if isfinite(found.coverage) and not found.leave_one_out.n:
        raise PlainfitError(
            "This model was saved by a version that did not measure its leave-one-out error in "
            f"{fit.design.response.name}.\nAttach its rows with plainfit.load(path, data), "
            "or score it on a table: model.score(data)."
        )
    return _score(found.leave_one_out, found.coverage, found.left_out_miss, fit.sums.rows)


def error_in(folds: int | str | None, by: str | None) -> Callable[[Fit], float] | None:
    """What gives a fit's held-out RMSE, if that is asked for."""
    if folds is None and by is None:
        return None
    return lambda fit: score(fit, folds=folds, by=by).rmse


def _in_folds(fit: Fit, folds: int | str, by: str | None) -> Score:
    check_folds(folds, by)
    by = None if isinstance(folds, str) else by or fit.estimator.groups(fit)
    found = held_out(fit, folds, by)
    if not found.misses.n:
        raise PlainfitError(
            "No row can be predicted from the other folds: each has a level, or a mix of values, "
            "that they lack.\nLeave the column of groups out of the formula, or out of the folds."
        )
    coverage = coverage_of(profile(fit).calibration, weighted_points(found.points))
    return _score(found.misses, coverage, found.sizes.median, found.wanted)


def _score(misses: Misses, coverage: float, median: float, wanted: int) -> Score:
    sizes = misses.rmse, misses.mae, misses.bias
    return Score(misses.n, *sizes, misses.r2, coverage, median, wanted - misses.n)


def _on_new_rows(fit: Fit, data: Any, where: str | None) -> Score:
    model, plan = predictor(fit), fit.design.plan
    names = (*columns_of(model.response.outcome), *model.columns)
    opened = open_new(
        plan, named_source(data, plan.types), names, plan.weight_columns, every_row=False
    )
    condition = None if where is None else parse_condition(where)
    filtered = () if condition is None else columns_of(condition)
    wanted = tuple(dict.fromkeys([*opened.request.names, *filtered]))
    request = replace(opened.request, names=wanted, data_only=True, where=conditions(where))
    if condition is not None and lags_in(condition):
        request = replace(request, series=Series(plan.spec.time, plan.spec.unit))
    opened = opened.reopened(request, [where] if where else [])
    total = opened.with_restarts(partial(_tallied, model, condition))
    if not total.misses.n:
        meets = "" if where is None else f"meets {where} and "
        raise PlainfitError(
            f"There is nothing to score: of the {counted(total.rows, 'row')} in "
            f"{opened.source.name}, none {meets}has both a prediction and a value of "
            f"{model.response.name}.\nThe notes of model.predict say why a row has no prediction."
        )
    coverage = total.covered / total.ranges if total.ranges else nan
    return _score(total.misses, coverage, total.sizes.median, total.wanted)


def _tallied(model: Predictor, condition: Node | None, data: Dataset) -> _Tally:
    scope = Scope(data.table.types, model.fit.design.learnt)
    check_condition(condition, scope.types)

    def of_block(block: Block) -> _Tally:
        parts = (_tally(model, condition, scope, piece) for piece in model.pieces(block))
        return reduce(_Tally.merge, parts)

    return reduce(_Tally.merge, data.stream(of_block))


def _tally(model: Predictor, condition: Node | None, scope: Scope, block: Block) -> _Tally:
    found = model.predicted(PredictOptions(level=SCORED_LEVEL), block)
    actual = np.asarray(evaluate(model.response.outcome, block, scope), dtype=np.float64)
    wanted = np.ones(block.rows, dtype=bool)
    if condition is not None:
        wanted = np.asarray(evaluate(condition, block, scope)) == 1
    scored = wanted & np.isfinite(actual) & np.isfinite(found.prediction)
    actual, low, high = actual[scored], found.low[scored], found.high[scored]
    with np.errstate(over="ignore"):
        missed = found.prediction[scored] - actual
        misses = Misses.of(missed, actual)
    covered = int(np.count_nonzero((low <= actual) & (actual <= high)))
    ranges = int(np.count_nonzero(~np.isnan(low)))
    return _Tally(block.rows, int(wanted.sum()), misses, Sizes.of(missed), ranges, covered)
