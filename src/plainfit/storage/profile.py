"""The profile's section of a model file."""

from math import inf

import numpy as np

from plainfit.analysis.predicting.calibration import Calibration
from plainfit.analysis.profile import Profile, formula_columns
from plainfit.analysis.spreads import Misses, Spread
from plainfit.design.design import Design
from plainfit.storage.fields import Fields, Record, matrix, number, numbers


def upgrade_profile(file: Record) -> None:
    """Rewrite this section of a version 1 file as version 2 has it."""


def profile_record(found: Profile) -> Record:
    misses = found.leave_one_out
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
        "leave_one_out": {
            "actual": _spread_record(misses.actual),
            "total": number(misses.total),
            "absolute": number(misses.absolute),
            "squares": number(misses.squares),
            "coverage": number(found.coverage),
        },
        "smear": number(found.smear),
        "novelty": numbers(found.novelty),
        "calibration": _calibration_record(found.calibration),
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
    return Profile(
        numbers={name: _spread(numbers.section(name)) for name in others},
        categories={name: _level_counts(categories.section(name)) for name in texts},
        atoms=tuple(map(_spread, fields.sections("atoms", len(plan.atoms)))),
        factors=tuple(factor.counts("rows", len(levels)) for factor, levels in factors),
        response=_spread(fields.section("response")),
        outcome=_spread(fields.section("outcome")),
        leave_one_out=Misses(
            _spread(left_out.section("actual")),
            left_out.number("total"),
            _size(left_out, "absolute"),
            _size(left_out, "squares"),
        ),
        coverage=left_out.number("coverage"),
        smear=_size(fields, "smear"),
        novelty=novelty,
        calibration=_calibration(fields.section("calibration")),
    )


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
