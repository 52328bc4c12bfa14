"""Columns whose coefficients a penalty made 0. Any value will do, so new rows need none."""

import numpy as np

from plainfit.blocks import Codes, Values
from plainfit.fitting.fit import Fit
from plainfit.formula import calls_in, columns_of, variables_of
from plainfit.formula.transforms.pooling import Lump, Pool
from plainfit.integers import LONG
from plainfit.predict.profile import Profile, predictor_columns


def stand_ins(fit: Fit, profile: Profile) -> dict[str, Values]:
    """For each, one value that a fitted row had, and that draws no note."""
    plan, kept = fit.design.plan, fit.solution.kept
    if fit.solution.method != "penalized" or kept.all():
        return {}
    terms, layout = plan.terms, fit.design.layout
    used = [term for at, term in enumerate(terms.terms) if kept[layout.columns_of_term(at)].any()]
    # Values from different rows may not go together, as in log(a - b).
    joint = (node for node in terms.variables if columns_of(node)[1:])
    others = *terms.offsets, terms.response, *filter(None, [plan.where, plan.weights])
    needed = set(columns_of(*variables_of(used), *joint, *others))
    commonest = {name: max(r, key=r.__getitem__) for name, r in profile.categories.items() if r}
    for call in calls_in(*plan.factors):
        if isinstance(call.transform, Lump):
            pool = Pool.of(fit.design.learnt[call.state_name])
            commonest |= zip(columns_of(call), pool.kept[:1], strict=False)
    values: dict[str, Values] = {}
    for name in (name for name in predictor_columns(plan) if name not in needed):
        if name in commonest:
            if plan.types[name].kind == "category":
                values[name] = Codes(np.zeros(1, np.intp), (commonest[name],))
        elif name in profile.numbers and abs(least := profile.numbers[name].min) < LONG:
            values[name] = np.array([least])
    return values
