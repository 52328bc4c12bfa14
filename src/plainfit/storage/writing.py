"""A fit as a saved model, without what the file must not reveal."""

from dataclasses import replace

import numpy as np

from plainfit.blocks import ColumnType
from plainfit.fitting.fit import Fit
from plainfit.formula import Column, calls_in, columns_of
from plainfit.formula.kinds import ORDERINGS, constants_of, label_source, text_of
from plainfit.formula.lags import nested_lags, sources_of
from plainfit.notes import Note
from plainfit.predict.profile import profile, profile_for_predicting
from plainfit.storage import schema
from plainfit.storage.packing import folded, mirrored
from plainfit.storage.schema import recast


def saved_model(fit: Fit) -> schema.SavedModel:
    design, plan, solution, errors = fit.design, fit.design.plan, fit.solution, fit.errors
    products = fit.sums.products
    dense = mirrored(products.dense, products.dense_columns)
    moved = (solution.root.view(np.int64) != solution.whitener.view(np.int64)).any(axis=1)
    packed = {"whitener": folded(fit), "root": solution.root[moved]}
    # The estimates are a list, for people and other programs to read.
    packed |= {"root_rows": np.flatnonzero(moved), "estimates": solution.estimates.tolist()}
    covariance = schema.Named(errors.covariance.name, errors.covariance)
    on_errors = tuple(map(Note.as_saved, errors.notes))
    return schema.SavedModel(
        call=plan.spec,
        source=fit.source_name,
        notes=tuple(map(Note.as_saved, fit.notes)),
        design=schema.SavedDesign(
            terms=design.layout.names,
            atoms=schema.atom_names(plan),
            features=schema.feature_names(plan),
            columns=_columns(fit),
            dot=plan.dot,
            learnt=dict(design.learnt),
            levels=design.levels,
            shifts=design.shifts,
            booleans_as_numbers=plan.booleans_as_numbers,
        ),
        sums=recast(fit.sums, schema.SavedSums, products=replace(products, dense=dense)),
        solution=recast(solution, schema.SavedSolution, **packed),
        estimator=schema.Named(fit.estimator.name, fit.estimator.completed(fit)),
        std_errors=recast(errors, schema.SavedErrors, covariance=covariance, notes=on_errors),
        profile=profile(fit) if fit.has_profile else None,
        effects=_effects(fit),
    )


def _effects(fit: Fit) -> schema.SavedEffects | None:
    if fit.design.absorption is None:
        return None
    from plainfit.fitting.absorbed import effects_leverage, effects_null

    return schema.SavedEffects(fit.design.absorption, effects_leverage(fit), effects_null(fit))


def _columns(fit: Fit) -> dict[str, ColumnType]:
    """Declared levels and codes may list every customer, so only those in use are kept."""
    plan, types = fit.design.plan, dict(fit.design.plan.types)
    calls = list(
        calls_in(
            plan.terms.response,
            *plan.predictors,
            *plan.absorbed,
            *plan.instruments,
            *filter(None, [plan.where, plan.weights]),
        )
    )
    calls += calls_in(*(lag.argument for lag in nested_lags(*plan.spec.lagged)))
    ordered = [label_source(side) for c in calls if c.function in ORDERINGS for side in c.arguments]
    for name, type_ in plan.types.items():
        if not (type_.codes or type_.levels is not None) or Column(name) in ordered:
            continue
        # The labels that the file has anyway, and those that a condition picks.
        known = set(profile_for_predicting(fit).categories.get(name, ()))
        for factor, levels in zip(plan.factors, fit.design.levels, strict=True):
            known.update(levels if name in columns_of(factor) + sources_of(factor) else ())
        groupings = fit.design.absorption.groupings if fit.design.absorption else ()
        for term, grouping in zip(plan.terms.absorbed, groupings, strict=True):
            for node, index in zip(term, grouping.indexes, strict=True):
                known.update(index.labels if name in columns_of(node) else ())
        own = [call for call in calls if name in columns_of(call)]
        known.update(str(constant) for call in own for constant in constants_of(call))
        parts = [text_of(call.arguments[1]) or "" for call in own if call.function == "contains"]
        codes = [(c, t) for c, t in type_.codes if t in known or any(part in t for part in parts)]
        types[name] = replace(type_, levels=None, codes=tuple(codes))
    return types
