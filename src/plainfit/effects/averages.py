"""`effects`: slopes and contrasts averaged over the fitted rows, as marginaleffects gives them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from plainfit.blocks import Block, rows_at
from plainfit.effects.changes import Dependents, VariedRows
from plainfit.effects.table import table, with_percentages
from plainfit.effects.variables import (
    MOST_SETTINGS,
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
from plainfit.errors import PlainfitError, listed
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.formula import Column
from plainfit.formula.evaluation import is_missing
from plainfit.formula.slopes import has_slope
from plainfit.groups.keys import By, KeyColumns, key_names, with_keys
from plainfit.inference.combination import check_level, linear_combination
from plainfit.linalg import Floats, Indices
from plainfit.linalg.matrix import Matrix
from plainfit.predict.grid import InputVariable, ReferenceGrid, Value, reference_grid

_MOST_GROUPS = 1_000
# Each figure has a sum for every column of the model, and each thread holds them all.
_MOST_SUMS = 30_000_000


class _Subject(NamedTuple):
    variable: InputVariable
    values: Sequence[Value]
    """Each is compared with the first. There are none for a slope."""

    @property
    def contrasts(self) -> list[str]:
        texts = [text_of(self.variable, each) for each in self.values]
        return [f"{each} - {texts[0]}" for each in texts[1:]] if texts else ["slope"]


@dataclass(frozen=True)
class _Question:
    subjects: Sequence[_Subject]
    at: Choices
    by: By | None
    most_groups: int
    dependents: Dependents


class _Sums(NamedTuple):
    keys: KeyColumns | None
    values: Floats
    """By group, setting and contrast: of each column, of the offset, and then the count of rows."""


def effects(
    fit: Fit,
    names: Sequence[str],
    by: str | Sequence[str] | None,
    at: Mapping[str, Any] | None,
    level: float,
) -> pl.DataFrame:
    check_level(level)
    scanner, grid = fit.scanner("effects()"), reference_grid(fit)
    variables = variables_for(grid, [*names, *named_in(at)])
    chosen = [variable_named(variables, "A name", each) for each in names] or variables.values()
    subjects = [_subject(grid, each) for each in dict.fromkeys(chosen)]
    labels = [(each.variable.term, text) for each in subjects for text in each.contrasts]
    settings, grouping = choices_of(variables, at), None
    cases = prod(map(len, settings.values()))
    refuse_too_many(cases, MOST_SETTINGS, "settings", [each.name for each in settings])
    most = _MOST_SUMS // (fit.design.layout.width + 2)
    refuse_too_many(cases * len(labels), most, "figures", [each.name for each in chosen])
    if by is not None:
        keys = key_names(by)
        if both := [each.name for each in settings if each.term in keys]:
            raise PlainfitError(
                f"{listed(both)} cannot be in both by and at.\n"
                "Use by for the rows that have each value, or at to give it to every row."
            )
        scanner = replace(scanner, data=with_keys(scanner.data, keys, {}))
        grouping = By({name: scanner.data.table.types[name] for name in keys})
    most_groups = min(_MOST_GROUPS, most // max(cases * len(labels), 1))
    question = _Question(subjects, settings, grouping, most_groups, Dependents(fit.design))
    found = scanner.run(partial(_of_block, question), partial(_merged, question))

    sums, key_columns = found.values, []
    if grouping is not None and found.keys is not None:
        groups, order = grouping.sorted(found.keys)
        repeated = np.arange(len(order)).repeat(cases * len(labels))
        sums, key_columns = sums[order], groups[repeated].get_columns()
    places = np.tile(np.arange(cases).repeat(len(labels)), len(sums))
    key_columns += [key_column(*each)[places] for each in crossed(settings).items()]
    units = [_unit(grid, each) for each in subjects for _ in each.contrasts]
    scale = np.tile(units, len(sums) * cases)
    with np.errstate(all="ignore"):
        sums = sums.reshape(-1, sums.shape[-1]).T
        rows = sums[:-1] / sums[-1] * scale
    result = linear_combination(fit, Matrix.of(rows[:-1]), rows[-1], grid.without)
    result = result._replace(estimate=result.estimate / scale, std_error=result.std_error / scale)
    figures = with_percentages(result.figures(level), fit.design.response)
    return table(key_columns, labels * (len(scale) // max(len(labels), 1)), figures)


def _subject(grid: ReferenceGrid, variable: InputVariable) -> _Subject:
    if variable.levels:
        return _Subject(variable, list(variable.levels))
    types = grid.fit.design.plan.types
    if not variable.varies or any(has_slope(n, variable.node, types) for n in variable.variables):
        return _Subject(variable, ())
    # It moves the fit only by jumps, so its slope of zero would say nothing.
    return _Subject(variable, (variable.stops[0], variable.stops[-1]))


def _unit(grid: ReferenceGrid, subject: _Subject) -> float:
    """A usual distance between rows, by which to judge what the data can tell. NaN if nothing."""
    variable = subject.variable
    # What a penalty sets to zero is not redundant: its effect is zero.
    is_redundant = variable.is_redundant and grid.fit.solution.null.size
    if is_redundant or grid.is_absorbed(variable) or not variable.varies:
        return np.nan
    return 1.0 if subject.values else variable.spread.sd


def _of_block(question: _Question, fitted: FittedRows) -> _Sums:
    index = fitted.selection.index
    block = fitted.block if index is None else rows_at(fitted.block, index)
    keys, groups = None, None
    if question.by is not None:
        keys, groups, *_ = question.by.of_block(block)
        _refuse_groups(question, len(keys))
    count, parts = 1 if keys is None else len(keys), []
    with np.errstate(all="ignore"):
        rows = _rows(question, fitted, block, groups, count)
        for case in product(*question.at.values()):
            for subject in question.subjects:
                parts += _changes(question, case, subject, rows)
    sums = np.array(parts).reshape(len(parts), len(rows.counts), fitted.design.layout.width + 2)
    return _Sums(keys, sums[:, :count].swapaxes(0, 1))


def _rows(
    question: _Question, fitted: FittedRows, block: Block, groups: Indices | None, count: int
) -> VariedRows:
    """Rows with no group are put in a spare one, after the others."""
    design, counts = fitted.design, np.array([block.rows])
    offsets = {node: design.numbers(node, block) for node in design.plan.terms.offsets}
    if groups is not None:
        groups = np.where(groups < 0, count, groups)
        counts = np.bincount(groups, minlength=count + 1)
    atoms, sizes = fitted.selection.atoms, counts.astype(np.float64)
    return VariedRows(
        design, question.dependents, block, atoms, fitted.levels, offsets, groups, sizes, 0 * sizes
    )


def _changes(
    question: _Question, case: Sequence[Value], subject: _Subject, rows: VariedRows
) -> list[Floats]:
    variable, groups = subject.variable, len(rows.counts)
    rows = reduce(lambda rows, pair: rows.at(*pair), zip(question.at, case, strict=True), rows)
    if subject.values:
        first, *others = (rows.at(variable, each).sums(variable) for each in subject.values)
        changes = [each - first for each in others]
    else:
        node = variable.node
        if isinstance(node, Column) and (gaps := is_missing(rows.block.columns[node.name])).any():
            rows = rows.without(gaps)  # a value that was filled in has no slope
        changes = [rows.slopes(variable)]
    return [np.column_stack([each, rows.counts])[:groups] for each in changes]


def _merged(question: _Question, a: _Sums, b: _Sums) -> _Sums:
    if question.by is None or a.keys is None or b.keys is None:
        return _Sums(None, a.values + b.values)
    keys, (mine, theirs) = question.by.united([a.keys, b.keys])
    _refuse_groups(question, len(keys))
    values = np.zeros((len(keys), *a.values.shape[1:]))
    values[mine] = a.values
    values[theirs] += b.values
    return _Sums(keys, values)


def _refuse_groups(question: _Question, count: int) -> None:
    if question.by is not None and count > question.most_groups:
        raise PlainfitError(
            f"by makes more than {question.most_groups:,} groups of "
            f"{listed(list(question.by.types))}.\nFor a number, choose a few values with at."
        )
