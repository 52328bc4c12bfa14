"""A fit as the sections of a model file."""

import re

import numpy as np

from plainfit.design.plan import Plan
from plainfit.fitting.fit import Fit
from plainfit.fitting.sums import Sums
from plainfit.formula import label
from plainfit.predict.profile import profile
from plainfit.storage.columns import column_records
from plainfit.storage.fields import Record, matrix, number, numbers
from plainfit.storage.profile import profile_record
from plainfit.storage.std_errors import errors_record
from plainfit.storage.whitener import whitener_record

# Notes are saved without the names of unused columns.
_PRIVATE = (
    (r"(The dot leaves out ).*(: [^:]*)", r"\1some columns\2"),
    (r"(The columns of .*? differ): .*(\. Columns are matched by name\.)", r"\1\2"),
)


def sections_of(fit: Fit) -> Record:
    return {
        "call": _call(fit),
        "notes": [_shareable(note) for note in fit.notes],
        "design": _design(fit),
        "sums": _sums(fit.sums),
        "solution": _solution(fit),
        "quantile": None if fit.estimator.name != "quantile" else _quantile(fit),
        "std_errors": None if fit.errors.is_classical else errors_record(fit.errors),
        "profile": profile_record(profile(fit)) if fit.has_profile else None,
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
    asked = fit.design.plan.spec
    return {
        "formula": asked.formula,
        "file": fit.source_name,
        "where": asked.where,
        "weights": asked.weights,
        "cluster": asked.cluster,
    }


def _design(fit: Fit) -> Record:
    design = fit.design
    plan, shifts = design.plan, design.shifts
    return {
        "terms": design.layout.names,
        "columns": column_records(plan, fit),
        "dot": plan.dot,
        "booleans_as_numbers": plan.booleans_as_numbers,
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
        "method": "gradient" if fit.estimator.name == "gradient" else solution.method,
        "shifted": numbers(solution.shifted),
        "whitener": whitener_record(fit),
        "root_rows": np.flatnonzero(moved).tolist(),
        "root": matrix(solution.root[moved]),
        "null": matrix(solution.null),
        # Sums along a row round differently when the rows are not contiguous.
        "column_major": not solution.root.flags.c_contiguous,
    }


def _quantile(fit: Fit) -> Record:
    values = vars(fit.estimator)
    return {key: None if value is None else number(value) for key, value in values.items()}
