"""The sections of a model file as a fit. Every field is checked against the formula."""

from math import inf

import numpy as np

from plainfit.covariance.classical import classical_errors
from plainfit.design.design import Design
from plainfit.design.plan import Plan, plan_for
from plainfit.design.selection import refuse_too_many_levels
from plainfit.design.shifts import Shifts
from plainfit.design.spec import Spec
from plainfit.errors import PlainfitError
from plainfit.estimators.descent import GradientDescent
from plainfit.estimators.least_squares import LeastSquares
from plainfit.estimators.quantile import Quantile
from plainfit.fitting.estimator import Estimator
from plainfit.fitting.fit import Fit
from plainfit.fitting.sums import Sums
from plainfit.formula import Column, label, learning
from plainfit.formula.evaluation import Learnt
from plainfit.linalg.cross_products import CrossProducts
from plainfit.linalg.solve import Solution
from plainfit.predict.profile import profile
from plainfit.storage.columns import types_of
from plainfit.storage.fields import Damaged, Fields
from plainfit.storage.profile import profile_of
from plainfit.storage.std_errors import errors_of
from plainfit.storage.whitener import whitener_of
from plainfit.storage.writing import atom_names, feature_names

_SMALLEST = 5e-324


def fit_of(file: Fields) -> Fit:
    call = file.section("call")
    try:
        design = _design(call, file.section("design"))
    except PlainfitError as refusal:
        reason = str(refusal).partition("\n")[0].rstrip(".")
        raise Damaged(f"its formula does not suit its columns ({reason})") from None
    width = design.layout.width
    solution = _solution(file.section("solution"), width)
    sums = _sums(file.section("sums"), design, solution)
    estimator = _quantile(file.optional("quantile", file.section))
    estimator = GradientDescent() if solution.method == "gradient" else estimator
    errors = classical_errors(solution.sse, sums.rows - solution.rank)
    fields = file.optional("profile", file.section)
    fit = Fit(
        design,
        sums,
        solution,
        estimator,
        errors,
        file.texts("notes"),
        call.text("file"),
        None,
        fields is not None,
    )
    if saved := file.optional("std_errors", file.section):
        fit = fit.with_errors(errors_of(saved, fit))
    if fields is not None:
        profile.give(fit, profile_of(fields, design))
    elif design.plan.factors or not all(isinstance(n, Column) for n in design.plan.variables):
        # Only an estimator's model has none, and its terms are plain numbers.
        raise file.wrong("profile")
    return fit


def _plan(call: Fields, fields: Fields) -> Plan:
    types = types_of(fields.sections("columns"))
    formula, dot = call.text("formula"), fields.labels("dot")
    where, weights, cluster = (call.optional(k, call.text) for k in ("where", "weights", "cluster"))
    spec = Spec(formula, where, weights, cluster)
    if not types.keys() >= {*spec.request.names, *dot}:
        raise fields.wrong("columns")
    return plan_for(spec, types, dot, fields.flag("booleans_as_numbers"))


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


def _sums(fields: Fields, design: Design, solution: Solution) -> Sums:
    width, rows = design.layout.width, fields.count("rows", least=max(solution.rank, 1))
    gram, squares = np.empty((width + 2, width + 2)), fields.numbers("squares", width + 1)
    if (squares < 0).any():
        raise fields.wrong("squares")
    with np.errstate(all="ignore"):
        factor = solution.factor()
        gram[:-1, :-1] = factor @ factor.T
    gram[-2, :-1] = gram[:-1, -2] = fields.numbers("with_response", width + 1)
    gram[-1, :-1] = gram[:-1, -1] = fields.numbers("totals", width + 1)
    np.fill_diagonal(gram, [*squares, fields.number("weight", least=_SMALLEST)])
    dense = np.append(design.layout.dense_columns, [width, width + 1])
    coded = np.delete(np.arange(width + 2), dense)
    pairs = coded[np.array(np.triu_indices(len(coded)))]
    products = CrossProducts.of(dense, gram[dense], pairs, gram[*pairs])
    return Sums(fields.count("rows_read", least=rows), rows, fields.number("log_weights"), products)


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


def _quantile(fields: Fields | None) -> Estimator:
    if fields is None:
        return LeastSquares()
    quantile = fields.number("quantile")
    if not 0 < quantile < 1:
        raise fields.wrong("quantile")
    return Quantile(
        quantile, fields.number("loss", least=0.0), fields.number("baseline_loss", least=0.0)
    )
