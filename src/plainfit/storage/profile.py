"""The profile's section of a model file."""

from math import inf, sqrt

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from plainfit.design.design import Design
from plainfit.design.response import Response, response_of
from plainfit.errors import PlainfitError
from plainfit.formula import Column, parse
from plainfit.predict.calibration import Calibration
from plainfit.predict.profile import Profile, formula_columns
from plainfit.storage.fields import Damaged, Fields, Record, matrix, number, numbers
from plainfit.summaries.spreads import Misses, Spread

_SMALLEST = 5e-324
_NORMAL_POINTS = 5


def upgrade_profile(file: Record) -> None:
    """Rewrite this section of a version 1 file as version 2 has it."""
    if (record := file["profile"]) is None:
        return
    try:
        response = response_of(parse(file["call"]["formula"]).response)
    except PlainfitError:
        raise Damaged("its formula cannot be read") from None
    record |= {"typical_miss": "NaN", "smear_points": [], "unweighted": None}
    record["leave_one_out"]["median"] = "NaN"
    fields, sums = Fields(record, "profile."), Fields(file).section("sums")
    if file["call"]["weights"] is not None:
        record["unweighted"] = _calibration_record(_unweighted(fields, sums, response))
    fitted, saved = (_spread(fields.section(key)) for key in ("response", "outcome"))
    with np.errstate(all="ignore"):
        low, high = sorted(response.undo(np.array([fitted.min, fitted.max])).tolist())
    outcome = Spread(fitted.count, low, high, whole=False) if response.curve else fitted
    if isinstance(response.outcome, Column):
        outcome = _spread(fields.section("numbers").section(response.outcome.name))
    elif np.allclose([low, high], [saved.min, saved.max], rtol=0, atol=1e-9 * (high - low)):
        outcome = saved
    if outcome != saved:
        # Version 1 undid only a part of this response, and measured its misses there.
        record["outcome"] = _spread_record(outcome)
        record["leave_one_out"] |= _misses_record(Misses())
    if response.curve and (outcome != saved or response.line is None):
        sse = Fields(file).section("solution").number("sse", least=0.0)
        values, shares = hermegauss(_NORMAL_POINTS)
        values *= sqrt(sse / sums.number("weight", least=_SMALLEST))
        record["smear_points"] = numbers(np.column_stack([values, shares / shares.sum()]).flat)


def _unweighted(profile: Fields, sums: Fields, response: Response) -> Calibration:
    """Version 1 kept the weighted residuals' shape, so the plain ones get the textbook range."""
    weighted, rows = _calibration(profile.section("calibration")), sums.count("rows", least=1)
    fitted, outcome = (_spread(profile.section(key)) for key in ("response", "outcome"))
    misses = _misses(profile.section("leave_one_out"))
    with np.errstate(all="ignore"):
        geometric = np.exp(sums.number("log_weights") / rows)
        centre, sigma = np.array([weighted.centre, weighted.sigma]) / np.sqrt(geometric)
        if misses.n and outcome.sd > 0:
            # On average a miss holds the fit's own error too, which a range adds for itself.
            measured = misses.rmse * sqrt(weighted.df / rows) * _slope(response, fitted, outcome)
            # Measured in other units it is rough, so it is held between what weights that say
            # nothing of precision would give, and about what true precisions would.
            slack = np.sqrt(sums.number("weight") / rows / geometric)
            is_rough = fitted != outcome
            sigma = np.clip(measured, sigma / slack, sigma * slack) if is_rough else measured
    return Calibration.normal(float(centre), float(sigma), weighted.df)


def _slope(response: Response, fitted: Spread, outcome: Spread) -> float:
    """How far the response as written moves with what version 1 predicted, over the rows."""
    if fitted == outcome or response.curve is None or response.curve.kind == "power":
        return fitted.sd / outcome.sd
    # What was logged is a line in that outcome, so its ends give its mean and spread.
    low, high = np.sort(np.exp(response.outer.undo(np.array([fitted.min, fitted.max]))))
    start = low / (high - low) * (outcome.max - outcome.min)
    return float(abs(response.outer.a) / np.hypot(start + outcome.mean - outcome.min, outcome.sd))


def profile_record(found: Profile) -> Record:
    unweighted = found.unweighted
    return {
        "numbers": {name: _spread_record(spread) for name, spread in found.numbers.items()},
        "categories": {
            name: {"levels": list(counts), "rows": list(counts.values())}
            for name, counts in found.categories.items()
        },
        "atoms": [_spread_record(spread) for spread in found.atoms],
        "factors": [{"rows": counts} for counts in found.factors],
        "response": _spread_record(found.response),
        "outcome": _spread_record(found.outcome),
        "typical_miss": number(found.typical_miss),
        "leave_one_out": {
            **_misses_record(found.leave_one_out),
            "median": number(found.left_out_miss),
            "coverage": number(found.coverage),
        },
        "smear": number(found.smear),
        "smear_points": numbers(found.smear_points.flat),
        "novelty": numbers(found.novelty),
        "calibration": _calibration_record(found.calibration),
        "unweighted": None if unweighted is None else _calibration_record(unweighted),
    }


def _misses_record(misses: Misses) -> Record:
    return {
        "actual": _spread_record(misses.actual),
        "total": number(misses.total),
        "absolute": number(misses.absolute),
        "squares": number(misses.squares),
    }


def _spread_record(spread: Spread) -> Record:
    return {
        "count": spread.count,
        "min": number(spread.min),
        "max": number(spread.max),
        "mean": number(spread.mean),
        "squares": number(spread.squares),
        "whole": spread.whole,
    }


def _calibration_record(calibration: Calibration) -> Record:
    return {
        "centre": number(calibration.centre),
        "sigma": number(calibration.sigma),
        "df": int(calibration.df),
        "knots": numbers(calibration.knots),
        "shares": numbers(calibration.shares),
        "growth": numbers(calibration.growth),
        "centres": numbers(calibration.centres),
        "quantiles": matrix(calibration.quantiles),
    }


def profile_of(fields: Fields, design: Design) -> Profile:
    plan = design.plan
    texts = [name for name in formula_columns(plan) if plan.types[name].kind == "category"]
    others = [name for name in formula_columns(plan) if name not in texts]
    numbers, categories = fields.section("numbers"), fields.section("categories")
    factors = zip(fields.sections("factors", len(plan.factors)), design.levels, strict=True)
    left_out, novelty = fields.section("leave_one_out"), fields.numbers("novelty")
    if not len(novelty):
        raise fields.wrong("novelty")
    points = fields.numbers("smear_points")
    if len(points) % 2:
        raise fields.wrong("smear_points")
    unweighted = fields.section("unweighted") if plan.spec.weights else None
    return Profile(
        numbers={name: _spread(numbers.section(name)) for name in others},
        categories={name: _level_counts(categories.section(name)) for name in texts},
        atoms=tuple(map(_spread, fields.sections("atoms", len(plan.atoms)))),
        factors=tuple(factor.counts("rows", len(levels)) for factor, levels in factors),
        response=_spread(fields.section("response")),
        outcome=_spread(fields.section("outcome")),
        typical_miss=_size(fields, "typical_miss"),
        leave_one_out=_misses(left_out),
        left_out_miss=_size(left_out, "median"),
        coverage=left_out.number("coverage"),
        smear=_size(fields, "smear"),
        smear_points=points.reshape(-1, 2),
        novelty=novelty,
        calibration=_calibration(fields.section("calibration")),
        unweighted=None if unweighted is None else _calibration(unweighted),
    )


def _misses(fields: Fields) -> Misses:
    sizes = _size(fields, "absolute"), _size(fields, "squares")
    return Misses(_spread(fields.section("actual")), fields.number("total"), *sizes)


def _size(fields: Fields, key: str) -> float:
    """Never negative, though it may have overflowed."""
    if (value := fields.number(key)) < 0:
        raise fields.wrong(key)
    return value


def _level_counts(fields: Fields) -> dict[str, int]:
    levels = fields.labels("levels")
    return dict(zip(levels, fields.counts("rows", len(levels)), strict=True))


def _spread(fields: Fields) -> Spread:
    count = fields.count("count")
    low = fields.number("min", least=-inf if count else None)
    high = fields.number("max", least=low if count else None)
    mean, squares = fields.number("mean"), _size(fields, "squares")
    return Spread(count, low, high, mean, squares, fields.flag("whole"))


def _calibration(fields: Fields) -> Calibration:
    knots, shares = fields.numbers("knots"), fields.numbers("shares")
    if len(knots) > 255 or (np.diff(knots) <= 0).any():
        raise fields.wrong("knots")
    if len(knots) and (len(shares) < 2 or (np.diff([0, *shares, 1]) <= 0).any()):
        raise fields.wrong("shares")
    ends = 2 if len(knots) else 0
    return Calibration(
        centre=fields.number("centre"),
        sigma=_size(fields, "sigma"),
        df=fields.count("df"),
        knots=knots,
        shares=shares,
        quantiles=fields.matrix("quantiles", len(shares), len(knots)),
        growth=fields.numbers("growth", ends),
        centres=fields.numbers("centres", ends),
    )
