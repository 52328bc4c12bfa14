"""The absorbed effects themselves, in the response's terms, as fixest's `fixef` gives them."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.linalg import solve_triangular

from plainfit.blocks import positions
from plainfit.design.absorbed import as_it_stands, factor_name
from plainfit.design.design import Design
from plainfit.design.shifts import Shifts, features_of
from plainfit.errors import PlainfitError
from plainfit.fitting.absorbed import effects_null
from plainfit.fitting.fit import Fit
from plainfit.formula import Node, Term
from plainfit.formula.kinds import check, zone_in
from plainfit.formula.levels import labels_of, order_levels
from plainfit.linalg import Floats, Indices
from plainfit.summaries.levels import Grouping, Index


def fixed_effects(fit: Fit) -> pl.DataFrame:
    """The first factor holds the constant. Each later one has its first level at zero."""
    design, absorption = fit.design, fit.design.absorption
    if absorption is None:
        raise PlainfitError(
            "fixed_effects() needs absorbed effects, and this model has none.\n"
            "Name them after a bar in the formula: y ~ x | firm + year."
        )
    terms, estimates = design.plan.terms.absorbed, fit.solution.estimates
    # The fit's own shifted coefficients may lean on a term that the effects have absorbed.
    unshift = design.unshift().plain(np.eye(len(estimates) + 1))[:-1, :-1]
    shifted = solve_triangular(unshift, estimates) if len(estimates) else estimates
    effects = [each[-1] - shifted @ each[:-1] for each in absorption.effects]
    none = replace(design.shifts, atoms=(0.0,) * len(design.shifts.atoms))
    none = replace(none, centres=(0.0,) * len(none.centres))
    effects[0] += design.shifts.response + _at_zero(design, design.shifts, shifted)
    effects[0] -= _at_zero(design, none, estimates)
    labelled = [_levels(design, *pair) for pair in zip(terms, absorption.groupings, strict=True)]
    groups = [np.zeros(len(each), dtype=np.intp) for each in effects]
    if len(terms) == 2 and (null := effects_null(fit)):
        groups = [np.abs(each).astype(np.intp) for each in null]
    for own, group, (_, order) in list(zip(effects, groups, labelled, strict=True))[1:]:
        firsts = own[order[np.unique(group[order], return_index=True)[1]]]
        own -= firsts[group]
        effects[0] += firsts[groups[0]]
    return pl.concat(
        pl.DataFrame({"level": labels, "estimate": own})[order].select(
            pl.lit(factor_name(term)).alias("factor"), pl.all()
        )
        for term, own, (labels, order) in zip(terms, effects, labelled, strict=True)
    )


def _at_zero(design: Design, shifts: Shifts, coefficients: Floats) -> float:
    """The fit where every number is zero, and every category is at its baseline."""
    plan = design.plan
    features = features_of(plan, shifts, [np.zeros(1)] * len(plan.atoms))
    baselines = [np.zeros(1, dtype=np.intp)] * len(plan.factors)
    return float(design.matrix(features, baselines, 1).times(coefficients)[0])


def _levels(design: Design, term: Term, grouping: Grouping) -> tuple[pl.Series, Indices]:
    """Each level's label, and the levels in order."""
    labels, ranks = [], []
    for node, index, members in zip(term, grouping.indexes, grouping.members(), strict=True):
        own, rank = index_labels(design, as_it_stands(node), index)
        labels.append(pl.Series(own, dtype=pl.String).gather(members))
        ranks.append(rank[members])
    return pl.select(pl.concat_str(labels, separator=":")).to_series(), np.lexsort(ranks[::-1])


def index_labels(design: Design, node: Node, index: Index) -> tuple[list[str], Indices]:
    """Each value's label, and its place in their order."""
    types = design.plan.types
    if not index.labels:
        return labels_of(index.numbers, check(node, types), zone_in(node, types)), np.arange(
            len(index)
        )
    return list(index.labels), positions(index.labels, order_levels(node, index.labels, types))
