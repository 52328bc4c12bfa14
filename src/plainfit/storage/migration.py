"""A file of format version 1, as a fit. What it never held is worked out from what it does."""

import re
from dataclasses import replace
from functools import partial
from math import nan, sqrt
from typing import Any

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.linalg import solve_triangular

from plainfit.covariance import chosen_covariance
from plainfit.covariance.classical import classical_errors
from plainfit.covariance.sandwich import error_digits
from plainfit.design.design import Design
from plainfit.design.response import Response
from plainfit.design.spec import Spec, cluster_names
from plainfit.estimators import estimator_named
from plainfit.estimators.quantile import NID
from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import ErrorOptions, StandardErrors
from plainfit.fitting.sums import Sums
from plainfit.formula import Column
from plainfit.formula.tokens import tokenize
from plainfit.integers import LongInteger, number_of
from plainfit.linalg import Floats, Indices
from plainfit.linalg.cross_products import CrossProducts
from plainfit.linalg.solve import Solution
from plainfit.notes import Note
from plainfit.predict.calibration import Calibration
from plainfit.predict.profile import Profile, formula_columns, profile
from plainfit.storage.codec import decoded, encoded
from plainfit.storage.reading import SMALL_ARRAY, completed, design_of, solution_of
from plainfit.storage.schema import SavedDesign, SavedErrors, SavedSolution, recast
from plainfit.summaries.spreads import Misses, Spread

# Version 1 named the levels that only rows left out had.
_LOST_LEVELS = re.compile(r"(With the rows left out, .*? lost [\d,]+ levels?): .*", re.DOTALL)
# Two columns of categories whose cosine is below this never met.
_ROUNDING = 1e-12
_NORMAL_POINTS = 5
# Its numbers may be the text "NaN" or "Infinity".
_read = partial(decoded, strict=False)


def fit_of_version_1(file: dict[str, Any]) -> Fit:
    call = dict(file["call"])
    source = _read(call.pop("file"), str)
    call |= {key: _rounded(call[key]) for key in ("formula", "where") if call[key] is not None}
    design = design_of(_read(call, Spec), _design(file["design"]))
    solution = _solution(file["solution"], design.layout.width)
    sums = _sums(file["sums"], design, solution)
    name = "gradient" if solution.method == "gradient" else "squared"
    name, fields = (name, {}) if file["quantile"] is None else ("quantile", file["quantile"])
    estimator = _read(fields, estimator_named(name))
    errors = classical_errors(solution.sse, sums.rows - solution.rank)
    if file["std_errors"] is not None:
        errors = _errors(file["std_errors"], solution.rank)
    notes = tuple(Note(_LOST_LEVELS.sub(r"\1.", note)) for note in _read(file["notes"], list[str]))
    found = None if file["profile"] is None else _profile(file["profile"], design)
    fit = completed(Fit(design, sums, solution, estimator, errors, notes, source), found)
    if found is not None:
        profile.give(fit, _with_outcome(found, fit))
    return fit if errors.is_classical or errors.kind == "nid" else _with_digits(fit)


def _rounded(text: str) -> str:
    """Version 1 rounded a long whole number, in its terms' names too."""
    for token in reversed(tokenize(text)):
        if token.kind == "number" and isinstance(number_of(token.typed), LongInteger):
            text = text[: token.start] + repr(float(token.typed)) + text[token.end :]
    return text


def _array(bits: str, *shape: int, dtype: str = "float64") -> dict[str, Any]:
    return {"dtype": dtype, "shape": shape, "bits": bits}


def _design(old: dict[str, Any]) -> SavedDesign:
    new = {key: old[key] for key in ("terms", "atoms", "features", "dot")}
    new["columns"] = {
        c["name"]: {"kind": c["kind"], "levels": c["declared_levels"], "single": c["float32"]}
        | {"notation": None, "version_1": True}
        for c in old["columns"]
    }
    new["learnt"] = {each["call"]: each["state"] for each in old["learnt"]}
    new["levels"] = [each["levels"] for each in old["factors"]]
    new["shifts"] = {"atoms": old["atom_shifts"], "spreads": old["atom_spreads"]}
    new["shifts"] |= {"response": old["response_shift"], "centres": old["centres"]}
    return decoded(new | {"booleans_as_numbers": True}, SavedDesign)


def _solution(old: dict[str, Any], width: int) -> Solution:
    new, whitener = dict(old), dict(old["whitener"])
    redundant, _ = set(new.pop("redundant")), new.pop("column_major")
    new["kept"] = [at not in redundant for at in range(width)]
    rank, guessed = sum(new["kept"]), min(len(whitener["guessed_rows"]), width)
    new["root"] = _array(old["root"], len(old["root_rows"]), rank)
    new["null"] = _array(old["null"], width, width - rank)
    whitener["other_rows"] = _array(whitener["other_rows"], width - guessed, rank)
    whitener["gaps"] = _array(whitener["gaps"], guessed, rank, dtype="int64")
    lean = _read(_array(whitener.pop("lean"), guessed, width - guessed), Floats)
    saved = _read(new | {"whitener": whitener}, SavedSolution, width**2)
    return solution_of(saved, width, lambda _: lean)


def _sums(old: dict[str, Any], design: Design, solution: Solution) -> Sums:
    """The largest category's levels meet only themselves, so only other columns need a solve."""
    layout, width = design.layout, design.layout.width
    largest = max([np.arange(0), *layout.lookups.values()], key=np.size)
    solved = np.setdiff1d(np.arange(width), largest)
    columns, own = np.append(solved, [width, width + 1]), np.arange(len(solved) + 2)
    squares = _read([*old["squares"], old["weight"]], Floats)
    gram = np.empty((width + 2, len(columns)))
    gram[:-2, :-2] = _products_with(solution, solved)
    gram[:-1, -2], gram[:-1, -1] = (_read(old[key], Floats) for key in ("with_response", "totals"))
    gram[-2:, :-2], gram[-1, -2] = gram[solved, -2:].T, gram[-2, -1]
    gram[columns] = np.triu(gram[columns]) + np.triu(gram[columns], 1).T
    gram[columns, own] = squares[columns]

    dense = np.append(layout.dense_columns, [width, width + 1])
    coded = np.setdiff1d(np.arange(width), dense)
    # Each pair once, and none that is only rounding, such as two levels of one category.
    meet = np.abs(gram) > _ROUNDING * np.outer(np.sqrt(squares), np.sqrt(squares[columns]))
    meet[columns] &= own[:, None] < own
    meet[dense], meet[:, np.isin(columns, dense)] = False, False
    for factor in range(len(design.levels)):
        levels = np.array([*(dict(c.cell).get(factor, nan) for c in layout.columns), nan, nan])
        meet &= ~(np.abs(levels[:, None] - levels[columns]) > 0)
    first, second = meet.nonzero()
    pairs = np.hstack([[first, columns[second]], [coded, coded]])
    block = gram[:, columns.searchsorted(dense)].T.copy()
    products = CrossProducts.of(
        dense, block, pairs, np.append(gram[meet], squares[coded])
    ).compact()
    rows_read, rows = _read([old["rows_read"], old["rows"]], list[int])
    return Sums(rows_read, rows, _read(old["log_weights"], float), products)


def _products_with(solution: Solution, columns: Indices) -> Floats:
    """These columns of `F @ F.T`, for the F of `Solution.factor`, without the cost of making F."""
    kept, products = solution.kept, np.zeros((len(solution.kept), len(columns)))
    if solution.rank and len(columns):
        solve = partial(solve_triangular, solution.whitener[kept], check_finite=False)
        mixes = 1.0 * (np.flatnonzero(kept)[:, None] == columns)
        mixes[:, ~kept[columns]] = -solution.null[kept][:, np.isin(np.flatnonzero(~kept), columns)]
        products[kept] = solve(solve(mixes), trans="T")
        products[~kept] = -solution.null[kept].T @ products[kept]
    return products


def _errors(old: dict[str, Any], rank: int) -> StandardErrors:
    new = old | {"middle": _array(old["middle"], rank, rank)}
    del new["cluster"]
    saved = _read(new | {"covariance": {"name": "", "fields": None}}, SavedErrors)
    options = ErrorOptions(saved.kind, cluster_names(old["cluster"]))
    covariance = NID if saved.kind == "nid" else chosen_covariance(options)
    return recast(saved, StandardErrors, covariance=covariance, notes=tuple(map(Note, saved.notes)))


def _with_digits(fit: Fit) -> Fit:
    """Version 1 lacks the largest leverage, so one less that is a guess."""
    errors, room = fit.errors, 1e-6
    if errors.kind == "HC3" and (total := float(errors.middle.trace())) > 0:
        # A row of leverage h adds about the residual variance over 1 - h to the total.
        room = min(max(0.01 * fit.residual_variance / total, 1e-10), 0.01)
    return fit.with_errors(replace(errors, digits=error_digits(fit, errors, 1 - room)))


def _profile(old: dict[str, Any], design: Design) -> Profile:
    misses, calibration = dict(old["leave_one_out"]), dict(old["calibration"])
    shape = len(calibration["shares"]), len(calibration["knots"])
    calibration["quantiles"] = _array(calibration["quantiles"], *shape)
    new = old | {"coverage": misses.pop("coverage"), "leave_one_out": misses}
    new |= {"typical_miss": nan, "left_out_miss": nan, "smear_points": encoded(np.empty((0, 2)))}
    new |= {"calibration": calibration}
    new["unweighted"] = calibration if design.plan.spec.weights else None
    new["factors"] = [each["rows"] for each in old["factors"]]
    # In the formula's order, since an editor may have sorted the keys.
    names = formula_columns(design.plan)
    new["numbers"] = {name: old["numbers"][name] for name in names if name in old["numbers"]}
    texts = {name: old["categories"][name] for name in names if name in old["categories"]}
    new["categories"] = {
        n: dict(zip(t["levels"], t["rows"], strict=True)) for n, t in texts.items()
    }
    return _read(new, Profile, SMALL_ARRAY)


def _with_outcome(old: Profile, fit: Fit) -> Profile:
    response, fitted, saved = fit.design.response, old.response, old.outcome
    new = replace(old, unweighted=old.unweighted and _unweighted(old, fit.sums, response))
    low, high = sorted(response.undo(np.array([fitted.min, fitted.max])).tolist())
    outcome = Spread(fitted.count, low, high, whole=False) if response.curve else fitted
    if isinstance(response.outcome, Column):
        outcome = old.numbers[response.outcome.name]
    elif np.allclose([low, high], [saved.min, saved.max], rtol=0, atol=1e-9 * (high - low)):
        outcome = saved
    if outcome != saved:
        # Version 1 undid only a part of this response, and measured its misses there.
        new = replace(new, outcome=outcome, leave_one_out=Misses())
    if response.curve and (outcome != saved or response.line is None):
        values, shares = hermegauss(_NORMAL_POINTS)
        values *= sqrt(fit.solution.sse / fit.sums.weight)
        new = replace(new, smear_points=np.column_stack([values, shares / shares.sum()]))
    return new


def _unweighted(old: Profile, sums: Sums, response: Response) -> Calibration:
    """Version 1 kept the weighted residuals' shape, so the plain ones get the textbook range."""
    weighted, misses, rows = old.calibration, old.leave_one_out, sums.rows
    geometric = np.exp(sums.log_weights / rows)
    centre, sigma = np.array([weighted.centre, weighted.sigma]) / np.sqrt(geometric)
    if misses.n and old.outcome.sd > 0:
        # On average a miss holds the fit's own error too, which a range adds for itself.
        slope = _slope(response, old.response, old.outcome)
        measured = misses.rmse * sqrt(weighted.df / rows) * slope
        # Measured in other units it is rough, so it is held between what weights that say
        # nothing of precision would give, and about what true precisions would.
        slack = np.sqrt(sums.weight / rows / geometric)
        is_rough = old.response != old.outcome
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
