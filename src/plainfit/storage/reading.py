"""The sections of a model file as a study. Every field is checked against the formula."""

from math import inf
from typing import cast, get_args

import numpy as np

from plainfit.analysis.predicting.calibration import Calibration
from plainfit.analysis.profile import Profile, formula_columns
from plainfit.analysis.spreads import Misses, Spread
from plainfit.analysis.study import StandardErrors, Study
from plainfit.blocks import ColumnType, Kind
from plainfit.core.solve import Solution
from plainfit.design import learning
from plainfit.design.design import Design
from plainfit.design.expressions import Learnt
from plainfit.design.plan import Plan, Specification, plan_for, required_names
from plainfit.design.selection import refuse_too_many_levels
from plainfit.design.shifts import Shifts
from plainfit.errors import PlainfitError
from plainfit.fitting.record import Fit, Sums
from plainfit.formula import Column, label
from plainfit.storage.fields import Damaged, Fields
from plainfit.storage.whitener import whitener_of
from plainfit.storage.writing import atom_names, feature_names

_SMALLEST = 5e-324


def study_of(file: Fields) -> Study:
    call = file.section("call")
    try:
        design = _design(call, file.section("design"))
    except PlainfitError as refusal:
        reason = str(refusal).partition("\n")[0].rstrip(".")
        raise Damaged(f"its formula does not suit its columns ({reason})") from None
    width = design.layout.width
    solution = _solution(file.section("solution"), width)
    quantile, loss, baseline_loss = _quantile(file.optional("quantile", file.section))
    fit = Fit(
        design=design,
        sums=_sums(file.section("sums"), width, solution.rank),
        solution=solution,
        notes=file.texts("notes"),
        source_name=call.text("file"),
        quantile=quantile,
        loss=loss,
        baseline_loss=baseline_loss,
    )
    errors = file.optional("std_errors", file.section)
    study = Study(fit, None, None if errors is None else _errors(errors, solution))
    if (fields := file.optional("profile", file.section)) is not None:
        study.cache.get("profile", lambda: _profile(fields, design))
    elif design.plan.factors or not all(isinstance(n, Column) for n in design.plan.variables):
        # Only an estimator's model has none, and its terms are plain numbers.
        raise file.wrong("profile")
    return study


def _plan(call: Fields, fields: Fields) -> Plan:
    types = {
        column.text("name"): ColumnType(
            cast(Kind, column.text("kind", *get_args(Kind))),
            column.optional("declared_levels", column.texts),
            column.flag("float32"),
        )
        for column in fields.sections("columns")
    }
    formula, dot = call.text("formula"), fields.labels("dot")
    where, weights, cluster = (call.optional(k, call.text) for k in ("where", "weights", "cluster"))
    if not types.keys() >= {*required_names(formula, where, weights, cluster)[0], *dot}:
        raise fields.wrong("columns")
    return plan_for(Specification(formula, where, weights, cluster, tuple(types.items()), dot))


def _design(call: Fields, fields: Fields) -> Design:
    plan = _plan(call, fields)
    factors = fields.sections("factors", len(plan.factors))
    for factor, node in zip(factors, plan.factors, strict=True):
        factor.text("name", label(node))
    levels = tuple(factor.labels("levels") for factor in factors)
    if not all(levels):
        raise fields.wrong("factors")
    refuse_too_many_levels(plan, [len(each) for each in levels])
    atoms = len(plan.atoms)
    centred = sum(recipe.centred for group in plan.recipes.values() for recipe in group)
    shifts = Shifts(
        tuple(fields.numbers("atom_shifts", atoms).tolist()),
        tuple(fields.numbers("atom_spreads", atoms).tolist()),
        fields.number("response_shift", least=-inf),
        tuple(fields.numbers("centres", centred).tolist()),
    )
    design = Design(plan, _learnt(fields, plan), shifts, levels)
    expected = {
        "terms": design.layout.names,
        "atoms": atom_names(plan),
        "features": feature_names(plan),
    }
    for key, names in expected.items():
        if fields.texts(key) != names:
            raise Damaged(f"its {key} are not those that its formula gives")
    return design


def _learnt(fields: Fields, plan: Plan) -> Learnt:
    stand_ins = learning.placeholder(plan.learners)
    saved = {each.text("call"): each for each in fields.sections("learnt", len(stand_ins))}
    if saved.keys() != stand_ins.keys():
        raise fields.wrong("learnt")
    return {
        call: tuple(saved[call].numbers("state", len(state)).tolist())
        for call, state in stand_ins.items()
    }


def _sums(fields: Fields, width: int, rank: int) -> Sums:
    rows = fields.count("rows", least=max(rank, 1))
    sums = Sums(
        rows_read=fields.count("rows_read", least=rows),
        rows=rows,
        weight=fields.number("weight", least=_SMALLEST),
        log_weights=fields.number("log_weights"),
        totals=fields.numbers("totals", width + 1),
        with_response=fields.numbers("with_response", width + 1),
        squares=fields.numbers("squares", width + 1),
    )
    if (sums.squares < 0).any():
        raise fields.wrong("squares")
    return sums


def _solution(fields: Fields, width: int) -> Solution:
    kept = np.ones(width, dtype=bool)
    kept[list(fields.counts("redundant", below=width))] = False
    whitener = whitener_of(fields.section("whitener"), kept)
    rank, moved = whitener.shape[1], list(fields.counts("root_rows", below=width))
    if len(set(moved)) < len(moved):
        raise fields.wrong("root_rows")
    root = whitener.copy()
    root[moved] = fields.matrix("root", len(moved), rank)
    if not (np.isfinite(whitener).all() and whitener[kept, np.arange(rank)].all()):
        raise fields.wrong("whitener")
    if fields.flag("column_major"):
        root, whitener = np.asfortranarray(root), np.asfortranarray(whitener)
    return Solution(
        kept=kept,
        estimates=fields.numbers("estimates", width),
        root=root,
        shifted=fields.numbers("shifted", width),
        whitener=whitener,
        null=fields.matrix("null", width, width - rank),
        sse=fields.number("sse", least=0.0),
        digits=fields.number("digits"),
        method=fields.text("method"),
    )


def _quantile(fields: Fields | None) -> tuple[float | None, float | None, float | None]:
    if fields is None:
        return None, None, None
    quantile = fields.number("quantile")
    if not 0 < quantile < 1:
        raise fields.wrong("quantile")
    return quantile, fields.number("loss", least=0.0), fields.number("baseline_loss", least=0.0)


def _errors(fields: Fields, solution: Solution) -> StandardErrors:
    return StandardErrors(
        kind=fields.text("kind"),
        middle=fields.matrix("middle", solution.rank, solution.rank),
        df=fields.count("df"),
        cluster=fields.optional("cluster", fields.text),
        clusters=fields.count("clusters"),
        undefined=fields.counts("undefined", below=len(solution.kept)),
        notes=fields.texts("notes"),
    )


def _profile(fields: Fields, design: Design) -> Profile:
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
