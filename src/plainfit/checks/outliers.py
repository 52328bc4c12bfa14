"""Do single rows steer the fit? Bonferroni's outlier test, sized by Cook's distance.

Cook's distance alone is no evidence: some row of every data set has the largest.

A few far rows can tilt the whole fit, and the residuals then seem to curve, fan out or drift.
Where there are such rows, the model is fitted again without them to see what remains.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import comb, isfinite, isnan, nan, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc, stdtr

from plainfit.checks import remedies
from plainfit.checks.finding import (
    Advice,
    Finding,
    Verdict,
    bonferroni,
    multiple,
    named_rows,
    obstacle,
    unchecked,
)
from plainfit.checks.sums.diagnostics import ALPHA, Diagnostics
from plainfit.checks.sums.influence import ExtremeRows, RawColumns, numeric_columns, studentized
from plainfit.errors import PlainfitError, counted
from plainfit.estimators.least_squares import LeastSquares
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.formula import column_named, spell, spell_number

_NAME, _TEST = "influence", "largest studentized residual"
# An outlier matters if it moves some estimate or prediction by this many standard errors.
_LARGE_MOVE = 0.25
_LARGE_COOKS_D = 1.0
_MOST_NAMED = 5
# A row with these odds of leverage outweighs all the others, and may pull a median fit as far.
_OUTWEIGHS = 1.0

_Part = tuple[Verdict, str, list[int]]
_NONE: _Part = ("ok", "", [])
# An outlier is tried if it holds much of the squared error; or some, with a Cook's distance of 1
# or, in a wide model, this pull.
_STRONG_PULL, _SOME_ERROR, _MUCH_ERROR = 10, 0.01, 0.25
# Far rows that agree hide each other's residuals, so these need only a little pull. They have this
# leverage, and this many times the mean.
_SOME_PULL, _FAR_LEVERAGE, _FAR_MULTIPLE = 0.2, 0.1, 8
# A row is told from the others by its values in this many columns.
_TELLING_COLUMNS = 8


def influence(fit: Fit, sums: Diagnostics, blamed: tuple[int, ...]) -> Finding:
    """`blamed` are the rows that other checks have put their findings down to."""
    extremes = sums.extremes
    t, p_value = _outlier_test(fit, extremes)
    adjusted = None if isnan(t) else bonferroni(p_value, fit.sums.rows - extremes.pinned, "rows")
    return replace(_judged(fit, extremes, blamed, (_TEST, t, p_value)), adjusted=adjusted)


def _judged(
    fit: Fit, extremes: ExtremeRows, blamed: tuple[int, ...], values: tuple[str, float, float]
) -> Finding:
    if reason := obstacle(fit):
        return unchecked(_NAME, reason, *values)
    outlying, pinned = _outlying(fit, extremes), _pinned(fit, extremes)
    pulling, named = _pulling(fit, extremes), {*(outlying or _NONE)[2], *(pinned or _NONE)[2]}
    if not named.issuperset(blamed):
        verb = "together tilt" if blamed[1:] else "tilts"
        words = f"{named_rows(blamed)} {verb} the fit, and would lie far from that of the others."
        outlying, pulling = ("problem", words, list(blamed)), None
    parts = [part for part in (outlying, pinned, pulling) if part]
    if not parts:
        size = "No row is a clear outlier."
        if fit.solution.rank:
            largest = extremes.rows["pull"].max(initial=0) / fit.solution.rank
            size = f"No row is a clear outlier, and the largest {_cooks(fit)} is {largest:.2g}."
        return Finding(_NAME, "ok", size, *values)
    advice: list[Advice] = []
    if outlying and outlying[0] == "problem":
        which = "these rows" if outlying[2][1:] else "that row"
        advice += [Advice(f"Look for a mistake in {which}, counting the first row of data as 1.")]
        odds = extremes.rows["odds"][np.isin(extremes.rows["place"] + 1, outlying[2])]
        if odds.sum() < _OUTWEIGHS:
            words = "Compare with the median, which outliers pull less"
            advice += remedies.median_fit(fit, words)
    if pinned and pinned[0] == "problem":
        advice += [Advice("Check that row, and collect more like it or drop the term.")]
    result: Verdict = "problem" if advice else "note"
    rows = tuple(dict.fromkeys(row for _, _, numbers in parts for row in numbers))
    size = " ".join(words for _, words, _ in parts)
    return Finding(_NAME, result, size, *values, tuple(advice), rows=rows)


def _outlier_test(fit: Fit, extremes: ExtremeRows) -> tuple[float, float]:
    """The studentized residual of largest size, and its own p-value."""
    scaled = extremes.rows["scaled"]
    if not scaled.any() or fit.df_residual < 2:
        return nan, nan
    t = float(studentized(scaled, fit.df_residual)[np.abs(scaled).argmax()])
    return t, 2 * float(stdtr(fit.df_residual - 1, -abs(t)))


def _outlying(fit: Fit, extremes: ExtremeRows) -> _Part | None:
    if not extremes.outliers:
        return None
    rows = _by_pull(extremes.rows[extremes.rows["outlier"]])
    numbers, move = _numbers(rows), sqrt(rows["pull"][0])
    one = extremes.outliers == 1
    words = (
        f"{named_rows(numbers, extremes.outliers)} {'lies' if one else 'lie'} far from the fit. "
    )
    words += "It" if one else f"Row {numbers[0]}"
    words += (
        " moves an estimate or prediction" if fit.design.absorption is None else " moves a slope"
    )
    words += " by up to " if fit.supports(Ability.LEVERAGE) else " by about "
    if move < _LARGE_MOVE:
        return "note", f"{words}{move:.2g} standard errors. That is little.", numbers
    cooks_d = f"{_cooks(fit)} {float(f'{move**2 / fit.solution.rank:.2g}'):,g}"
    return "problem", f"{words}{multiple(move)} standard errors ({cooks_d}).", numbers


def _pinned(fit: Fit, extremes: ExtremeRows) -> _Part | None:
    rows = extremes.rows[extremes.rows["pinned"]]
    if not rows.size:
        return None
    setting = rows[rows["sets"] >= 0]
    if setting.size:
        name = fit.design.layout.names[numeric_columns(fit)[setting["sets"][0]]]
        numbers = _numbers(setting)
        words = f"Row {numbers[0]} alone sets the coefficient of {name} (leverage 1)."
        if extremes.pinned > 1:
            words += f" The fit is also forced through {counted(extremes.pinned - 1, 'other row')}."
        return "problem", words, numbers
    numbers, one = _numbers(rows), extremes.pinned == 1
    words = (
        f"{named_rows(numbers, extremes.pinned)} {'has' if one else 'have'} leverage 1, as the "
        f"only row of a level does, so an error in {'it' if one else 'them'} would not show."
    )
    return "note", words, numbers


def _pulling(fit: Fit, extremes: ExtremeRows) -> _Part | None:
    rows = extremes.rows
    large = rows["pull"] > _LARGE_COOKS_D * fit.solution.rank
    rows = _by_pull(rows[large & ~rows["outlier"]])
    if not rows.size:
        return None
    numbers, cooks_d = _numbers(rows), multiple(rows["pull"][0] / fit.solution.rank)
    words = (
        f"Row {numbers[0]} is no clear outlier, but the fit leans on it ({_cooks(fit)} {cooks_d})."
    )
    return "note", words, numbers[:1]


def _cooks(fit: Fit) -> str:
    return "Cook's distance" + ("" if fit.design.absorption is None else " for the slopes")


def _by_pull(rows: NDArray[np.void]) -> NDArray[np.void]:
    return rows[np.argsort(-rows["pull"], kind="stable")]


def _numbers(rows: NDArray[np.void]) -> list[int]:
    return [int(place) + 1 for place in rows["place"][:_MOST_NAMED]]


def fits_without_outliers(fit: Fit, sums: Diagnostics) -> Iterator[tuple[tuple[int, ...], Fit]]:
    """The row of most pull, and then all the suspects, if they lie far from the others' fit.

    Each time, their numbers among the input rows, from 1, and that fit.
    """
    suspects = _suspects(fit, sums.extremes.rows)
    for count in sorted({min(len(suspects), 1), len(suspects)} - {0}):
        without = _without(fit, suspects[:count])
        if without is not None and _are_outliers(fit, without):
            yield tuple(sorted(_numbers(suspects[:count]))), without


def _suspects(fit: Fit, rows: NDArray[np.void]) -> NDArray[np.void]:
    pull = np.where(rows["sets"] >= 0, np.inf, rows["pull"])
    share = rows["outlier"] * rows["scaled"] ** 2 / fit.df_residual
    wild = share >= np.where(pull >= min(fit.solution.rank, _STRONG_PULL), _SOME_ERROR, _MUCH_ERROR)
    least = max(_FAR_LEVERAGE, _FAR_MULTIPLE * fit.solution.rank / fit.sums.rows)
    far = (rows["odds"] / (1 + rows["odds"]) >= least) | (rows["sets"] >= 0)
    at = np.flatnonzero(wild | (far & (pull >= _SOME_PULL)))
    return rows[at[np.argsort(-pull[at], kind="stable")[:_MOST_NAMED]]]


def _without(fit: Fit, rows: NDArray[np.void]) -> Fit | None:
    """None if their values do not single these rows out, or the others cannot be fitted."""
    plan = fit.design.plan
    names = RawColumns.of_fit(fit).names[:_TELLING_COLUMNS]
    matches = [
        " and ".join(
            f"{spell(column_named(name))} == {spell_number(value)}"
            for name, value in zip(names, values, strict=False)
            if isfinite(value)
        )
        for values in rows["values"].tolist()
    ]
    if not all(matches):
        return None
    where = remedies.narrowed(plan, f"not ({' or '.join(matches)})")
    spec = replace(plan.spec, formula=plan.without_dot, where=where)
    try:
        without = LeastSquares().fit(spec, fit.scanner("check()").data)
    except PlainfitError:
        return None
    return without if without.sums.rows == fit.sums.rows - len(rows) else None


def _are_outliers(fit: Fit, without: Fit) -> bool:
    """Bonferroni's test, over every set of as many rows."""
    count, left = fit.sums.rows - without.sums.rows, without.solution.sse
    if without.solution.rank < fit.solution.rank or not without.df_residual:
        return False
    if not left:
        return True
    f = (fit.solution.sse - left) / count / (left / without.df_residual)
    return bool(fdtrc(count, without.df_residual, f) * comb(fit.sums.rows, count) < ALPHA)
