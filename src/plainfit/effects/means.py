"""`means`: the fitted value at each level of a variable, as emmeans gives it.

In `y ~ g * h + x`, the mean for a level of g is the mean of the fitted values over the levels of h,
each counting equally, with x at its mean.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from math import prod, sqrt
from typing import Any

import numpy as np
import polars as pl

from plainfit.effects.table import Figures, table, with_own_units, with_percentages
from plainfit.effects.variables import (
    Choices,
    choices_of,
    crossed,
    key_column,
    named_in,
    refuse_too_many,
    text_of,
    variable_named,
    variables_for,
)
from plainfit.errors import PlainfitError
from plainfit.fitting.fit import Fit
from plainfit.groups.keys import key_names
from plainfit.inference.combination import Combination, linear_combination
from plainfit.linalg import Floats, Indices
from plainfit.linalg.matrix import Matrix
from plainfit.predict.grid import InputVariable, ReferenceGrid, reference_grid

_MOST_MEANS = _MOST_PAIRS = 10_000
_MOST_CELLS = 2_000_000
# The variables that one column reads.
_Group = tuple[InputVariable, ...]


def means(
    fit: Fit,
    name: str,
    by: str | Sequence[str] | None,
    at: Mapping[str, Any] | None,
    pairs: bool,
    level: float,
) -> pl.DataFrame:
    if not isinstance(pairs, bool | np.bool_):
        raise PlainfitError(f"pairs is {pairs!r:.60}, but must be True or False.")
    grid, by = reference_grid(fit), () if by is None else key_names(by)
    variables = variables_for(grid, [name, *by, *named_in(at)])
    subject = variable_named(variables, "name", name)
    groups = [variable_named(variables, "by", each) for each in by]
    if subject in groups:
        raise PlainfitError(f"{name} is both the name and in by.\nLeave it out of by.")
    values = {each: list(each.levels or [each.spread.mean]) for each in variables.values()}
    values |= choices_of(variables, at)
    shown = {each: values.pop(each) for each in (*groups, subject)}
    refuse_too_many(prod(map(len, shown.values())), _MOST_MEANS, "means", [*by, name])
    cases, labels = crossed(shown), [text_of(subject, each) for each in shown[subject]]
    families = len(cases[subject]) // len(labels)
    if pairs:
        _refuse_pairs(name, len(labels), families)
    rows, constant = _mean_rows(grid, cases, values)
    if any(map(grid.is_absorbed, shown)):
        constant[:] = np.nan
    found = linear_combination(fit, Matrix.of(rows), constant, grid.without)
    if pairs:
        constant[np.isnan(found.estimate)] = np.nan
        figures = _pairs(grid, rows, constant, len(labels), level)
        figures = with_percentages(figures, fit.design.response)
        contrasts = [f"{one} - {other}" for one, other in combinations(labels, 2)]
    else:
        if fit.design.absorption is not None:
            # The mean of the effects is uncertain too.
            of_effects = sqrt(fit.residual_variance / fit.sums.weight)
            found.std_error[:] = np.hypot(found.std_error, of_effects)
        figures = with_own_units(found.figures(level), fit.design.response)
        contrasts = labels
    places = np.arange(families).repeat(len(contrasts)) * len(labels)
    keys = [key_column(each, cases[each])[places] for each in groups]
    return table(keys, [(subject.term, each) for each in contrasts] * families, figures)


def _mean_rows(grid: ReferenceGrid, cases: Choices, others: Choices) -> tuple[Floats, Floats]:
    """For each case, the shifted columns and the constant, averaged over the `others`.

    Twenty categories have too many cells to list. But each column reads only a few of them, and is
    averaged over those alone.
    """
    design, count = grid.fit.design, len(next(iter(cases.values())))
    varied = [each for each, values in others.items() if len(values) > 1]
    readers: list[_Group] = [()] * design.layout.width
    for each in varied:
        for at in each.columns:
            readers[at] += (each,)
    offsets = set(design.plan.terms.offsets)
    in_offsets = tuple(each for each in varied if not offsets.isdisjoint(each.variables))
    rows = np.empty((len(readers), count))
    for size, groups in [*_side_by_side(readers, others), *_side_by_side([in_offsets], others)]:
        names = [each.name for each in (*cases, *groups[0])]
        refuse_too_many(size * count, _MOST_CELLS, "cells to average", names)
        settings = {each: values[:1] for each, values in others.items()}
        settings |= {each: [v for v in own for _ in range(size)] for each, own in cases.items()}
        for group in groups:
            cells = crossed({each: others[each] for each in group})
            settings |= {each: values * count for each, values in cells.items()}
        matrix, offset = grid.rows(settings, among=settings)
        wanted = set(groups)
        own = [at for at, each in enumerate(readers) if each in wanted]
        rows[own] = matrix.mean_of_each(count)[own]
    # The offsets came last.
    return rows, offset.reshape(count, size).mean(axis=1) + design.shifts.response


def _side_by_side(groups: list[_Group], others: Choices) -> list[tuple[int, list[_Group]]]:
    """Groups with as many cells, and no variable in common, are averaged in the same rows."""
    batches: list[tuple[int, list[_Group], set[InputVariable]]] = []
    for group in dict.fromkeys(groups):
        size = prod(len(others[each]) for each in group)
        fitting = (each for each in batches if each[0] == size and each[2].isdisjoint(group))
        if (batch := next(fitting, None)) is None:
            batches.append(batch := (size, [], set()))
        batch[1].append(group)
        batch[2].update(group)
    return [(size, members) for size, members, _ in batches]


def _refuse_pairs(name: str, count: int, families: int) -> None:
    if count < 2:
        raise PlainfitError(
            f"pairs needs several values of {name}, and there is one.\n"
            f"Give them with at, as in at={{{name!r}: [1, 2]}}."
        )
    refuse_too_many(families * count * (count - 1) // 2, _MOST_PAIRS, "pairs", [name])


def _pairs(
    grid: ReferenceGrid, rows: Floats, constant: Floats, count: int, level: float
) -> Figures:
    """Each run of `count` means is a family, within which the tests allow for all the pairs."""
    starts = np.arange(0, len(constant), count)[:, None]
    one, other = ((starts + each).ravel() for each in np.triu_indices(count, 1))
    differences = Matrix.of(rows[:, one] - rows[:, other])
    found = linear_combination(grid.fit, differences, constant[one] - constant[other], grid.without)
    figures = found.figures(level)
    sizes = np.isfinite(constant).reshape(-1, count).sum(axis=1)[one // count]
    for size in np.unique(sizes[sizes > 2]).tolist():
        tested = np.flatnonzero((sizes == size) & (found.std_error > 0))
        _adjust(figures, found, tested, size, level)
    return figures


def _adjust(figures: Figures, found: Combination, at: Indices, size: int, level: float) -> None:
    from plainfit.inference.tukey import tukey_multiplier, tukey_p_values

    df = np.broadcast_to(found.df, found.estimate.shape)[at].astype(np.float64)
    reach = tukey_multiplier(level, size, df) * found.std_error[at]
    figures["p_value"][at] = tukey_p_values(figures["t"][at], size, df)
    figures["low"][at], figures["high"][at] = found.estimate[at] - reach, found.estimate[at] + reach
