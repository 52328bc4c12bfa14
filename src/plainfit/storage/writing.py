"""A study as the sections of a model file."""

import re
from typing import Any

import numpy as np

from plainfit.analysis.predicting.calibration import Calibration
from plainfit.analysis.profile import Profile, profile
from plainfit.analysis.spreads import Spread
from plainfit.analysis.study import StandardErrors, Study
from plainfit.design.design import Design
from plainfit.design.kinds import ORDERINGS, label_source
from plainfit.design.plan import Plan
from plainfit.fitting.record import Fit, Sums
from plainfit.formula import Call, Column, label, walk
from plainfit.storage.fields import matrix, number, numbers
from plainfit.storage.whitener import whitener_record

Record = dict[str, Any]

# Notes that name columns which the model does not use are saved without those names.
_PRIVATE = (
    (r"(The dot leaves out ).*(: [^:]*)", r"\1some columns\2"),
    (r"(The columns of .*? differ): .*(\. Columns are matched by name\.)", r"\1\2"),
)


def sections_of(study: Study) -> Record:
    fit = study.fit
    return {
        "call": _call(fit),
        "notes": [_shareable(note) for note in fit.notes],
        "design": _design(fit.design),
        "sums": _sums(fit.sums),
        "solution": _solution(fit),
        "quantile": None if fit.quantile is None else _quantile(fit),
        "std_errors": None if study.errors is None else _errors(study.errors),
        "profile": _profile(profile(study)) if study.has_profile else None,
    }


def atom_names(plan: Plan) -> tuple[str, ...]:
    return tuple(label(a.node) + ("" if a.row is None else f"[{a.row + 1}]") for a in plan.atoms)


def feature_names(plan: Plan) -> tuple[str, ...]:
    """How each feature is shifted. The saved coefficients mean nothing in any other basis."""
    return tuple(
        ("centred " if recipe.centred else "")
        + " ".join(f"{'s' if a in recipe.shifted else 'a'}{a}^{n}" for a, n in recipe.monomial)
        + "".join(f" f{factor}" for factor in factors)
        for factors, recipes in plan.recipes.items()
        for recipe in recipes
    )


def _shareable(note: str) -> str:
    for pattern, kept in _PRIVATE:
        if found := re.fullmatch(pattern, note, re.DOTALL):
            note = found.expand(kept)
    return note


def _call(fit: Fit) -> Record:
    asked = fit.design.plan.specification
    return {
        "formula": asked.formula,
        "file": fit.source_name,
        "where": asked.where,
        "weights": asked.weights,
        "cluster": asked.cluster,
    }


def _compared_by_order(plan: Plan) -> set[str]:
    """Only these need their declared levels, which elsewhere may be a list of every customer."""
    terms = plan.terms
    nodes = (terms.response, *plan.variables, *plan.factors, *terms.offsets, plan.where)
    calls = (part for node in filter(None, nodes) for part in walk(node) if isinstance(part, Call))
    sides = (side for call in calls if call.function in ORDERINGS for side in call.arguments)
    return {source.name for side in sides if isinstance(source := label_source(side), Column)}


def _design(design: Design) -> Record:
    plan, shifts = design.plan, design.shifts
    ordered = _compared_by_order(plan)
    return {
        "terms": design.layout.names,
        "columns": [
            {
                "name": name,
                "kind": type_.kind,
                "float32": type_.single,
                "declared_levels": type_.levels if name in ordered else None,
            }
            for name, type_ in plan.specification.types
        ],
        "dot": plan.specification.dot,
        "learnt": [{"call": call, "state": numbers(s)} for call, s in design.learnt.items()],
        "factors": [
            {"name": label(node), "levels": levels}
            for node, levels in zip(plan.factors, design.levels, strict=True)
        ],
        "atoms": atom_names(plan),
        "features": feature_names(plan),
        "atom_shifts": numbers(shifts.atoms),
        "atom_spreads": numbers(shifts.spreads),
        "response_shift": number(shifts.response),
        "centres": numbers(shifts.centres),
    }


def _sums(sums: Sums) -> Record:
    return {
        "rows_read": int(sums.rows_read),
        "rows": int(sums.rows),
        "weight": number(sums.weight),
        "log_weights": number(sums.log_weights),
        "totals": numbers(sums.totals),
        "with_response": numbers(sums.with_response),
        "squares": numbers(sums.squares),
    }


def _solution(fit: Fit) -> Record:
    solution = fit.solution
    moved = (solution.root.view(np.int64) != solution.whitener.view(np.int64)).any(axis=1)
    return {
        "estimates": numbers(solution.estimates),
        "redundant": np.flatnonzero(~solution.kept).tolist(),
        "sse": number(solution.sse),
        "digits": number(solution.digits),
        "method": solution.method,
        "shifted": numbers(solution.shifted),
        "whitener": whitener_record(fit),
        "root_rows": np.flatnonzero(moved).tolist(),
        "root": matrix(solution.root[moved]),
        "null": matrix(solution.null),
        # Sums along a row round differently when the rows are not contiguous.
        "column_major": not solution.root.flags.c_contiguous,
    }


def _quantile(fit: Fit) -> Record:
    values = {"quantile": fit.quantile, "loss": fit.loss, "baseline_loss": fit.baseline_loss}
    return {key: None if value is None else number(value) for key, value in values.items()}


def _errors(errors: StandardErrors) -> Record:
    return {
        "kind": errors.kind,
        "df": int(errors.df),
        "cluster": errors.cluster,
        "clusters": int(errors.clusters),
        "undefined": [int(column) for column in errors.undefined],
        "notes": [_shareable(note) for note in errors.notes],
        "middle": matrix(errors.middle),
    }


def _profile(found: Profile) -> Record:
    misses = found.leave_one_out
    return {
        "numbers": {name: _spread(spread) for name, spread in found.numbers.items()},
        "categories": {
            name: {"levels": list(counts), "rows": list(counts.values())}
            for name, counts in found.categories.items()
        },
        "atoms": [_spread(spread) for spread in found.atoms],
        "factors": [{"rows": counts} for counts in found.factors],
        "response": _spread(found.response),
        "outcome": _spread(found.outcome),
        "leave_one_out": {
            "actual": _spread(misses.actual),
            "total": number(misses.total),
            "absolute": number(misses.absolute),
            "squares": number(misses.squares),
            "coverage": number(found.coverage),
        },
        "smear": number(found.smear),
        "novelty": numbers(found.novelty),
        "calibration": _calibration(found.calibration),
    }


def _spread(spread: Spread) -> Record:
    return {
        "count": spread.count,
        "min": number(spread.min),
        "max": number(spread.max),
        "mean": number(spread.mean),
        "squares": number(spread.squares),
        "whole": spread.whole,
    }


def _calibration(calibration: Calibration) -> Record:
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
