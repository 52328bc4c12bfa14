"""A saved model as a fit. The schema has checked its types; here it must suit its formula."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import comb, inf
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from plainfit.covariance import covariance_named
from plainfit.data.options import DATE_ORDERS
from plainfit.dates import is_zone
from plainfit.design.absorbed import MOST_EFFECTS
from plainfit.design.design import Design
from plainfit.design.plan import MOST_COLUMNS, plan_for
from plainfit.design.selection import refuse_too_many_levels
from plainfit.design.spec import Spec
from plainfit.estimators import estimator_named
from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import StandardErrors
from plainfit.fitting.sums import Sums
from plainfit.formula import Column
from plainfit.formula.spelling import state_name
from plainfit.linalg import Floats, Indices
from plainfit.linalg.absorb.leverage import MOST_CELLS
from plainfit.linalg.cross_products import CrossProducts
from plainfit.linalg.solve import Solution
from plainfit.notes import Note
from plainfit.predict.calibration import Calibration
from plainfit.predict.profile import Profile, formula_columns, profile
from plainfit.storage import packing, schema
from plainfit.storage.codec import Damaged, Newer, decoded
from plainfit.storage.schema import recast
from plainfit.summaries.levels import Grouping
from plainfit.summaries.spreads import Spread

T = TypeVar("T")
# Ample for the arrays that do not grow with the model's width.
SMALL_ARRAY = 2**20


def fit_of(record: dict[str, Any]) -> Fit:
    width = min(len(record["design"]["terms"]), MOST_COLUMNS)
    most_cells = MOST_EFFECTS if record.get("effects") else max((width + 2) ** 2, SMALL_ARRAY)
    saved = decoded(record, schema.SavedModel, most_cells)
    # These come first, since a newer estimator's formula may not even parse.
    estimator = _registered(saved.estimator, estimator_named, "estimator")
    covariance = _registered(saved.std_errors.covariance, covariance_named, "covariance")
    design = design_of(saved.call, saved.design)
    _check_effects(saved.effects, design)
    design = replace(design, absorption=saved.effects.absorption if saved.effects else None)
    sums = _sums(saved.sums, design.layout.width + 2)
    solution = solution_of(saved.solution, design.layout.width, partial(packing.leans, sums))
    notes, on_errors = (tuple(map(Note, each.notes)) for each in (saved, saved.std_errors))
    errors = recast(saved.std_errors, StandardErrors, covariance=covariance, notes=on_errors)
    fit = Fit(design, sums, solution, estimator, errors, notes, saved.source)
    fit = completed(fit, saved.profile)
    if saved.effects is not None:
        from plainfit.fitting.absorbed import effects_leverage, effects_null

        effects_leverage.give(fit, saved.effects.leverage)
        effects_null.give(fit, saved.effects.null)
    return fit


def design_of(spec: Spec, saved: schema.SavedDesign) -> Design:
    types, levels, shifts = saved.columns, saved.levels, saved.shifts
    notations = [each.notation for each in types.values() if each.notation]
    _require(
        columns=types.keys() >= {*spec.request_among(types).names, *saved.dot},
        zone=all(each.zone is None or is_zone(each.zone) for each in types.values()),
        period=all(not each.period or 0 < each.period.step < 2**63 for each in types.values()),
        decimal=all(each.decimal in (None, ".", ",") for each in notations),
        date_order=all(each.date_order in (None, *DATE_ORDERS) for each in notations),
        first_year=all(_are_counts(each.first_year or 0) for each in notations),
    )
    plan = plan_for(spec, types, saved.dot, saved.booleans_as_numbers)
    calls = {state_name(call): call for call in plan.learners}
    _require(
        learnt=saved.learnt.keys() == calls.keys()
        and all(call.transform.accepts(call, saved.learnt[name]) for name, call in calls.items())
    )
    plan = plan.given(saved.learnt)
    centred = sum(recipe.centred for recipe in plan.all_recipes)
    _require(
        levels=len(levels) == len(plan.factors) and all(0 < len(e) == len(set(e)) for e in levels),
        shifts=_is([shifts.atoms, shifts.spreads], 2, len(plan.atoms))
        and _is([shifts.response, *shifts.centres], 1 + centred),
    )
    refuse_too_many_levels(plan, list(map(len, levels)))
    design = Design(plan, saved.learnt, shifts, levels)
    given = design.layout.names, schema.atom_names(plan), schema.feature_names(plan)
    for field, names in zip(("terms", "atoms", "features"), given, strict=True):
        if getattr(saved, field) != names:
            raise Damaged(f"its {field} are not those that its formula gives")
    return design


def solution_of(
    saved: schema.SavedSolution, width: int, leans: Callable[[Indices], Floats]
) -> Solution:
    kept, rank, rows = saved.kept, int(saved.kept.sum()), saved.whitener.guessed_rows
    _require(
        kept=_is(kept, width),
        estimates=_is(saved.estimates, width),
        sse=0 <= saved.sse < inf,
        shifted=_is(saved.shifted, width),
        guessed_rows=_are_places(rows, width)
        and (not len(rows) or width - len(rows) <= packing.MOST_OTHER_ROWS),
        other_rows=_is(saved.whitener.other_rows, width - rows.size, rank),
        gaps=saved.whitener.gaps.shape == (rows.size, rank),
        root=_are_places(saved.root_rows, width) and _is(saved.root, len(saved.root_rows), rank),
        null=_is(saved.null, width, 0 if saved.method == "penalized" else width - rank),
    )
    # In the fit's own order in memory, by which BLAS rounds.
    whitener = packing.unfolded(saved.whitener, leans(rows), kept)
    _require(whitener=np.isfinite(whitener).all() and whitener[kept, np.arange(rank)].all())
    root = whitener.copy("F")
    root[saved.root_rows] = saved.root
    return recast(saved, Solution, root=root, whitener=whitener, null=saved.null.copy("F"))


def completed(fit: Fit, found: Profile | None) -> Fit:
    """With its profile, once all its parts are seen to agree."""
    sums, errors, plan = fit.sums, fit.errors, fit.design.plan
    width, rank, small = fit.design.layout.width, fit.solution.rank, errors.small_sample
    size = rank if errors.visible is None else errors.visible.shape[-1]
    _require(
        rows=max(fit.estimator.degrees(fit), 1) <= sums.rows <= sums.rows_read < 2**63,
        sums=sums.products.is_finite() and sums.weight > 0 and (sums.squares >= 0).all(),
        estimator=fit.estimator.suits(fit),
        std_errors=_are_counts(errors.df, errors.clusters) and (small or not errors.corrected),
        first_stages=bool(errors.first_stages) == bool(plan.terms.instruments),
        middle=errors.middle.shape == (rank, rank) if errors.middle.ndim else not errors.middle < 0,
        undefined=all(0 <= column < width for column in errors.undefined),
        visible=errors.visible is None or _is(errors.visible, rank, size),
        small_sample=small is None
        or (
            small.middle.shape == small.bound.shape == small.trace_bound.shape == (size, size)
            and _is(small.coefficient_df, width)
            and (small.covariance is None or small.covariance.shape == (comb(size + 1, 2),) * 2)
        ),
        # Only an estimator's model has none, and its terms are plain numbers.
        profile=found or not (plan.factors or any(type(n) is not Column for n in plan.variables)),
    )
    fit = replace(fit, has_profile=found is not None)
    if found is not None:
        _check_profile(found, fit.design)
        profile.give(fit, found)
    return fit


def _registered(saved: schema.Named, named: Callable[[str], type[T]], role: str) -> T:
    try:
        kind = named(saved.name)
    except KeyError:
        raise Newer(f"the {role} {saved.name!r}") from None
    return decoded(saved.fields, kind)


def _sums(saved: schema.SavedSums, width: int) -> Sums:
    columns, dense, pairs = saved.products.dense_columns, saved.products.dense, saved.products.pairs
    _require(
        dense_columns=_are_places(columns, width) and {width - 2, width - 1} <= set(columns),
        dense=dense.shape == (columns.size, width),
        pairs=_is(pairs, 2, *saved.products.values.shape)
        and ((pairs >= 0) & (pairs < width)).all(),
    )
    products = recast(saved.products, CrossProducts, dense=packing.mirrored(dense, columns))
    return recast(saved, Sums, products=products)


def _check_effects(saved: schema.SavedEffects | None, design: Design) -> None:
    terms, columns = design.plan.terms.absorbed, design.layout.width + 1
    _require(effects=len(terms) == (0 if saved is None else len(saved.absorption.groupings)))
    if saved is None:
        return
    own, leverage = saved.absorption, saved.leverage
    sizes = list(map(len, own.groupings))
    _require(
        groupings=all(map(_is_grouping, own.groupings, map(len, terms))),
        effects=[each.shape for each in own.effects] == [(columns, size) for size in sizes]
        and all(np.isfinite(each).all() for each in own.effects),
        rank=0 < own.rank <= sum(sizes),
        products=_is(own.products, columns + 1, columns + 1) and own.products[-1, -1] > 0,
        slack=_is([own.slack, own.error], 2, columns),
        null=not saved.null or [each.shape for each in saved.null] == [(size,) for size in sizes],
        leverage=leverage.first in range(len(sizes))
        and _is(leverage.weights, sizes[leverage.first]),
    )
    if (found := leverage.directions) is not None:
        others, ends = len(found.whitener), found.share_ends
        spans = [
            (start, size) for start, size in zip(found.starts, sizes, strict=True) if start >= 0
        ]
        _require(
            directions=found.first == leverage.first
            and _is(found.whitener, others, found.count)
            and others * len(leverage.weights) <= MOST_CELLS
            and all(start + size <= others for start, size in spans)
            and _is(ends, len(leverage.weights) + 1)
            and (np.diff(ends, prepend=0) >= 0).all()
            and _is([found.share_values, found.share_columns], 2, ends[-1])
            and ((found.share_columns >= 0) & (found.share_columns < others)).all()
        )


def _is_grouping(grouping: Grouping, variables: int) -> bool:
    indexes, pairs = grouping.indexes, grouping.pairs
    if (len(indexes), len(pairs)) != (variables, variables - 1):
        return False
    rising = all(len(e) and (e.numbers[1:] > e.numbers[:-1]).all() for e in (*indexes, *pairs))
    return rising and all(
        own.numbers.dtype.kind == "i" and 0 <= own.numbers[0] <= own.numbers[-1] < len(a) * len(b)
        for own, a, b in zip(pairs, (indexes[0], *pairs), indexes[1:], strict=False)
    )


def _check_profile(found: Profile, design: Design) -> None:
    plan, misses = design.plan, found.leave_one_out
    names = set(formula_columns(plan))
    texts = {name for name in names if plan.types[name].kind == "category"}
    spreads = *found.numbers.values(), *found.atoms, found.response, found.outcome, misses.actual
    counts = *found.factors, *(each.values() for each in found.categories.values())
    sizes = found.typical_miss, found.left_out_miss, found.smear, misses.absolute, misses.squares
    _require(
        numbers=found.numbers.keys() == names - texts,
        categories=found.categories.keys() == texts,
        atoms=len(found.atoms) == len(plan.atoms),
        factors=list(map(len, found.factors)) == list(map(len, design.levels)),
        # A size may be NaN, or have overflowed.
        profile=all(map(_is_spread, spreads))
        and all(_are_counts(*each) for each in counts)
        and not any(size < 0 for size in sizes),
        smear_points=_is(found.smear_points, found.smear_points.size // 2, 2),
        novelty=_is(found.novelty, found.novelty.size or 1),
        calibration=_is_calibration(found.calibration),
        unweighted=_is_calibration(found.unweighted) if found.unweighted else not plan.spec.weights,
    )


def _is_spread(spread: Spread) -> bool:
    has_ends = not spread.count or -inf < spread.min <= spread.max < inf
    return _are_counts(spread.count) and has_ends and not spread.squares < 0


def _is_calibration(found: Calibration) -> bool:
    knots, shares = found.knots.size, found.shares.size
    return (
        _are_counts(found.df)
        and not found.sigma < 0
        and _is(found.knots, min(knots, 255))
        and _is(found.shares, max(shares, 2) if knots else shares)
        and _is([found.growth, found.centres], 2, 2 if knots else 0)
        and found.quantiles.shape == (shares, knots)
        and all((np.diff(each) > 0).all() for each in (found.knots, [0, *found.shares, 1]))
    )


def _is(values: Any, *shape: int) -> bool:
    """Finite, and of this shape."""
    return np.shape(values) == shape and bool(np.isfinite(values).all())


def _are_places(places: NDArray[Any], width: int) -> bool:
    return places.ndim == 1 and bool((np.diff([-1.0, *places.tolist(), width]) > 0).all())


def _are_counts(*counts: int) -> bool:
    return all(0 <= count < 2**63 for count in counts)


def _require(**conditions: object) -> None:
    for field, holds in conditions.items():
        if not holds:
            raise Damaged(f"its field {field} is missing or not what it should be")
