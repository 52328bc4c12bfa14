"""Solve the groups from their sums, in batches that have the same levels and so the same terms."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from plainfit.design.cells import Labels, cells_for, relabelling
from plainfit.design.design import Design
from plainfit.design.layout import layout_for
from plainfit.design.plan import Plan
from plainfit.design.shifts import LARGEST, SMALLEST
from plainfit.errors import PlainfitError
from plainfit.estimators.least_squares import measures_of_fit
from plainfit.fitting.estimator import Stats
from plainfit.formula.levels import order_levels
from plainfit.groups.sums import GroupSums, no_shifts
from plainfit.inference.combination import Combination
from plainfit.linalg import Floats, Indices, Mask
from plainfit.linalg.batched import Solutions, solve_each


@dataclass(frozen=True)
class Batch:
    design: Design
    groups: Indices
    rows: Indices
    log_weights: Floats
    solutions: Solutions

    def coefficients(self, level: float) -> dict[str, Floats]:
        """Group after group."""
        found, width = self.solutions, self.design.layout.width
        df = np.repeat(self.rows - width, width)
        return Combination(found.estimates.T.ravel(), found.std_errors.T.ravel(), df).figures(level)

    def stats(self) -> dict[str, Any]:
        """For each field of `Stats`, a value for each group."""
        found, n, rank = self.solutions, self.rows, self.design.layout.width
        intercept, mse = self.design.plan.terms.intercept, found.sse / n
        stats = {"n": n, "df_model": np.full(len(n), rank - intercept), "df_residual": n - rank}
        stats |= {"sse": found.sse, "mse": mse, "rmse": np.sqrt(mse), "digits": found.digits}
        stats |= measures_of_fit(stats, intercept, found.explained, self.log_weights)
        return {field.name: stats.get(field.name, np.nan * n) for field in fields(Stats)}


def batches(plan: Plan, sums: GroupSums) -> Iterator[Batch]:
    """A group that is in none needs an ordinary fit."""
    products = sums.products
    lengths, weight = np.sqrt(products.summed), products.weight
    in_range = (lengths == 0) | ((lengths > SMALLEST) & (lengths < LARGEST))
    in_range &= (weight > SMALLEST) & (weight < LARGEST)
    usable = np.flatnonzero(in_range.all(axis=0) & (sums.suspects == 0))
    for groups, levels in _by_levels(plan, sums, usable):
        layout = layout_for(plan, levels)
        if not layout.width:
            continue
        columns = relabelling(plan, sums.labels, levels)[layout.sources[:-1]]
        degrees = [sum(power for _, power in column.monomial) for column in layout.columns]
        steps = np.array([*degrees, 1 + len(plan.terms.offsets)])
        rows, intercept = sums.counts[1, groups].astype(np.intp), plan.terms.intercept
        tolerances, steps = layout.shifting.tolerances, np.where(steps > 1, steps, 0.0)
        found = solve_each(products.taken(groups, columns), rows, intercept, tolerances, steps)
        if (kept := found.accurate).any():
            design, logs = Design(plan, {}, no_shifts(plan), levels), sums.counts[2, groups[kept]]
            yield Batch(design, groups[kept], rows[kept], logs, found.only_accurate())


def levels_in_use(plan: Plan, sums: GroupSums) -> list[Mask]:
    """For each category, whether each label (a row) is in each group (a column)."""
    cells, has_rows = cells_for(plan, sums.labels), sums.products.means.high > 0
    found = []
    for at in range(len(plan.factors)):
        factors = next(factors for factors, _ in cells.columns if at in factors)
        others = tuple(axis for axis, each in enumerate(factors) if each != at)
        found.append(np.asarray(has_rows[cells.columns[factors, 0]].any(axis=others)))
    return found


def levels_where(plan: Plan, labels: Labels, in_use: list[Mask]) -> Labels:
    return tuple(
        order_levels(node, [own[at] for at in np.flatnonzero(used).tolist()], plan.types)
        for node, own, used in zip(plan.factors, labels, in_use, strict=True)
    )


def _by_levels(plan: Plan, sums: GroupSums, groups: Indices) -> Iterator[tuple[Indices, Labels]]:
    if not (plan.factors and len(groups)):
        if len(groups):
            yield groups, ()
        return
    in_use = levels_in_use(plan, sums)
    patterns = np.packbits(np.vstack(in_use)[:, groups], axis=0)
    which = np.unique(patterns, axis=1, return_inverse=True)[1].ravel()
    order = which.argsort(kind="stable")
    for alike in np.split(groups[order], np.bincount(which).cumsum()[:-1]):
        with suppress(PlainfitError):  # a baseline that is not there, which an ordinary fit words
            yield alike, levels_where(plan, sums.labels, [used[:, alike[0]] for used in in_use])
