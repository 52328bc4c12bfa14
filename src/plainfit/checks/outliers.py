"""Do single rows steer the fit? Bonferroni's outlier test, sized by Cook's distance.

Cook's distance alone is no evidence: some row of every data set has the largest.
"""

from dataclasses import replace
from math import isnan, nan, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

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
from plainfit.checks.sums.diagnostics import Diagnostics
from plainfit.checks.sums.influence import studentized
from plainfit.checks.sums.standouts import Standouts, numeric_columns
from plainfit.errors import counted
from plainfit.fitting.fit import Fit

_NAME, _TEST = "influence", "largest studentized residual"
# An outlier matters if it moves some estimate or prediction by this many standard errors.
_LARGE_MOVE = 0.25
_LARGE_COOKS_D = 1.0
_MOST_NAMED = 5
# A row with these odds of leverage outweighs all the others, and may pull a median fit as far.
_OUTWEIGHS = 1.0

_Part = tuple[Verdict, str, list[int]]
_NONE: _Part = ("ok", "", [])


def influence(fit: Fit, sums: Diagnostics, blamed: tuple[int, ...]) -> Finding:
    """`blamed` are the rows that other checks have put their findings down to."""
    standouts = sums.standouts
    t, p_value = _outlier_test(fit, standouts)
    adjusted = None if isnan(t) else bonferroni(p_value, fit.sums.rows - standouts.pinned, "rows")
    return replace(_judged(fit, standouts, blamed, (_TEST, t, p_value)), adjusted=adjusted)


def _judged(
    fit: Fit, standouts: Standouts, blamed: tuple[int, ...], values: tuple[str, float, float]
) -> Finding:
    if reason := obstacle(fit):
        return unchecked(_NAME, reason, *values)
    outlying, pinned = _outlying(fit, standouts), _pinned(fit, standouts)
    pulling, named = _pulling(fit, standouts), {*(outlying or _NONE)[2], *(pinned or _NONE)[2]}
    if not named.issuperset(blamed):
        verb = "together tilt" if blamed[1:] else "tilts"
        words = f"{named_rows(blamed)} {verb} the fit, and would lie far from that of the others."
        outlying, pulling = ("problem", words, list(blamed)), None
    parts = [part for part in (outlying, pinned, pulling) if part]
    if not parts:
        size = "No row is a clear outlier."
        if fit.solution.rank:
            largest = standouts.rows["pull"].max(initial=0) / fit.solution.rank
            size = f"No row is a clear outlier, and the largest Cook's distance is {largest:.2g}."
        return Finding(_NAME, "ok", size, *values)
    advice: list[Advice] = []
    if outlying and outlying[0] == "problem":
        which = "these rows" if outlying[2][1:] else "that row"
        advice += [Advice(f"Look for a mistake in {which}, counting the first row of data as 1.")]
        odds = standouts.rows["odds"][np.isin(standouts.rows["place"] + 1, outlying[2])]
        if odds.sum() < _OUTWEIGHS:
            words = "Compare with the median, which outliers pull less"
            advice += remedies.median_fit(fit, words)
    if pinned and pinned[0] == "problem":
        advice += [Advice("Check that row, and collect more like it or drop the term.")]
    result: Verdict = "problem" if advice else "note"
    rows = tuple(dict.fromkeys(row for _, _, numbers in parts for row in numbers))
    size = " ".join(words for _, words, _ in parts)
    return Finding(_NAME, result, size, *values, tuple(advice), rows=rows)


def _outlier_test(fit: Fit, standouts: Standouts) -> tuple[float, float]:
    """The studentized residual of largest size, and its own p-value."""
    scaled = standouts.rows["scaled"]
    if not scaled.any() or fit.df_residual < 2:
        return nan, nan
    t = float(studentized(scaled, fit.df_residual)[np.abs(scaled).argmax()])
    return t, 2 * float(stdtr(fit.df_residual - 1, -abs(t)))


def _outlying(fit: Fit, standouts: Standouts) -> _Part | None:
    if not standouts.outliers:
        return None
    rows = _by_pull(standouts.rows[standouts.rows["outlier"]])
    numbers, move = _numbers(rows), sqrt(rows["pull"][0])
    one = standouts.outliers == 1
    words = (
        f"{named_rows(numbers, standouts.outliers)} {'lies' if one else 'lie'} far from the fit. "
    )
    words += "It" if one else f"Row {numbers[0]}"
    words += " moves an estimate or prediction by up to "
    if move < _LARGE_MOVE:
        return "note", f"{words}{move:.2g} standard errors. That is little.", numbers
    cooks_d = f"Cook's distance {float(f'{move**2 / fit.solution.rank:.2g}'):,g}"
    return "problem", f"{words}{multiple(move)} standard errors ({cooks_d}).", numbers


def _pinned(fit: Fit, standouts: Standouts) -> _Part | None:
    rows = standouts.rows[standouts.rows["pinned"]]
    if not rows.size:
        return None
    setting = rows[rows["sets"] >= 0]
    if setting.size:
        name = fit.design.layout.names[numeric_columns(fit)[setting["sets"][0]]]
        numbers = _numbers(setting)
        words = f"Row {numbers[0]} alone sets the coefficient of {name} (leverage 1)."
        if standouts.pinned > 1:
            words += (
                f" The fit is also forced through {counted(standouts.pinned - 1, 'other row')}."
            )
        return "problem", words, numbers
    numbers, one = _numbers(rows), standouts.pinned == 1
    words = (
        f"{named_rows(numbers, standouts.pinned)} {'has' if one else 'have'} leverage 1, as the "
        f"only row of a level does, so an error in {'it' if one else 'them'} would not show."
    )
    return "note", words, numbers


def _pulling(fit: Fit, standouts: Standouts) -> _Part | None:
    rows = standouts.rows
    large = rows["pull"] > _LARGE_COOKS_D * fit.solution.rank
    rows = _by_pull(rows[large & ~rows["outlier"]])
    if not rows.size:
        return None
    numbers, cooks_d = _numbers(rows), multiple(rows["pull"][0] / fit.solution.rank)
    words = (
        f"Row {numbers[0]} is no clear outlier, but the fit leans on it "
        f"(Cook's distance {cooks_d})."
    )
    return "note", words, numbers[:1]


def _by_pull(rows: NDArray[np.void]) -> NDArray[np.void]:
    return rows[np.argsort(-rows["pull"], kind="stable")]


def _numbers(rows: NDArray[np.void]) -> list[int]:
    return [int(place) + 1 for place in rows["place"][:_MOST_NAMED]]
