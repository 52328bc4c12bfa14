"""Any column or expression in the rows that are drawn, and points coloured by one."""

from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np

from plainfit.blocks import Block, Codes, ColumnType, Values, joined_blocks, rows_at
from plainfit.data.passes.dataset import Dataset
from plainfit.dates import iso_labels
from plainfit.errors import PlainfitError
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.formatting import number_or_year
from plainfit.formula import Column, Node, columns_of, label, learners, parse_expression
from plainfit.formula.evaluation import Scope, evaluate
from plainfit.formula.kinds import Types, check, zone_in
from plainfit.formula.levels import as_codes
from plainfit.formula.nodes import has_several_columns
from plainfit.linalg import Floats, Indices, Mask
from plainfit.present.plots.chart import Chart
from plainfit.present.plots.choices import chosen
from plainfit.present.plots.sample import PlotSample, plot_sample

OTHERS = "#a9b2bd"
# None is the blue of a fit or the amber of a trend.
_LEVELS = ("#009e73", "#7a4fb5", "#cc79a7", "#56b4e9", "#a08500", "#8c2d19")
# From light to dark, for the quarters of a number.
_SHADES = ("#e6ab02", "#35a873", "#2a6f9e", "#440154")


class SampledColumn(NamedTuple):
    name: str
    type_: ColumnType
    values: Values
    """In the rows of `plot_sample`."""


def node_named(fit: Fit, option: str, text: object) -> Node:
    """A column of the data, in the formula or not, or an expression."""
    plan = fit.design.plan
    known = {label(node): node for node in (*plan.variables, *plan.factors)}
    header = () if fit.data is None else fit.data.table.header
    known |= {name: Column(name) for name in (*plan.types, *header)}
    node = known.get(text) if isinstance(text, str) else None
    if node is None and isinstance(text, str):
        # Only what looks like a function gets the parser's refusal. A name gets the nearest.
        with nullcontext() if "(" in text else suppress(PlainfitError):
            node = parse_expression(text)
    if (
        node is None
        or (isinstance(node, Column) and node.name not in known)
        or not columns_of(node)
    ):
        chosen(option, text, known, "a column or a term")
    assert node is not None
    if has_several_columns(node):
        raise PlainfitError(
            f"{option} is {text!r}, which has several columns.\n"
            f"Use {option}={columns_of(node)[0]!r}."
        )
    if unknown := [call for call in learners(node) if call not in plan.learners]:
        raise PlainfitError(
            f"{option} is {text!r}, but the model has not learnt {label(unknown[0])}.\n"
            "Use a term of the formula, or write the number itself."
        )
    return node


def sampled_column(fit: Fit, option: str, text: object) -> SampledColumn:
    node, sample = node_named(fit, option, text), plot_sample(fit)
    block, types = sample.block, fit.design.plan.types
    if outside := [name for name in columns_of(node) if name not in block.columns]:
        data = fit.scanner("plot()").data
        request = replace(data.request, names=(*data.request.names, *outside))
        block, found = data.reopened(request, [str(text)]).with_restarts(
            partial(_with_more_columns, fit, sample)
        )
        types = {**found, **types}
    type_ = ColumnType(check(node, types), zone=zone_in(node, types))
    return SampledColumn(label(node), type_, evaluate(node, block, Scope(types, fit.design.learnt)))


def _with_more_columns(fit: Fit, sample: PlotSample, data: Dataset) -> tuple[Block, Types]:
    """The sample's rows, with all the columns of `data`."""
    scanner = replace(fit.scanner("plot()"), data=data).in_order()
    return joined_blocks(
        scanner.run(partial(_wanted, sample.row_numbers - 1), add)
    ), data.table.types


def _wanted(places: Indices, rows: FittedRows) -> list[Block]:
    own = np.isin(rows.places(np.arange(rows.count)), places)
    return [rows_at(rows.block, rows.index[own])] if own.any() else []


def dots_by(
    fit: Fit, chart: Chart, x: Floats, y: Floats, by: str | None, drawn: Mask | None = None
) -> None:
    """The rows of `plot_sample`, in a colour for each level of `by`, or each quarter of it."""
    drawn = np.ones(len(x), dtype=bool) if drawn is None else drawn
    if by is None:
        chart.dots(x[drawn], y[drawn])
        return
    name, type_, values = sampled_column(fit, "by", by)
    colours: tuple[str, ...] = _LEVELS
    if isinstance(values, Codes):
        groups = values
    elif len(np.unique(values[np.isfinite(values)])) <= len(_LEVELS):
        groups = as_codes(values, type_.kind, type_.zone)
    else:
        groups, colours = _quarters(np.asarray(values, dtype=np.float64), type_), _SHADES
    counts = np.bincount(groups.codes[groups.codes >= 0], minlength=len(groups.labels))
    named = [at for at in np.argsort(-counts, kind="stable")[: len(colours)].tolist() if counts[at]]
    named.sort(key=groups.labels.__getitem__ if groups is values else None)
    chart.remarks.append(f"The points are coloured by {name}.")
    keys = {
        groups.labels[at]: (groups.codes == at, c) for at, c in zip(named, colours, strict=False)
    }
    if (rest := ~np.isin(groups.codes, named)).any():
        keys["(others)" if groups.codes[rest].max() >= 0 else "(missing)"] = rest, OTHERS
    for key, (_, colour) in keys.items():
        chart.marks([], [], colour, key, markersize=5)
    # The grey ones lie beneath.
    for own, colour in reversed(keys.values()):
        chart.dots(x[own & drawn], y[own & drawn], colour, len(x))


def _quarters(values: Floats, type_: ColumnType) -> Codes:
    """Fewer where the values tie. Each is named by its least and its greatest."""
    known = np.isfinite(values)
    cuts = np.quantile(values[known], [0.25, 0.5, 0.75], method="lower")
    codes = np.full(len(values), -1)
    codes[known] = np.unique(cuts.searchsorted(values[known]), return_inverse=True)[1]
    labels = []
    for code in range(codes.max() + 1):
        ends = np.array([values[codes == code].min(), values[codes == code].max()])
        words = iso_labels(ends, type_.zone) if type_.kind == "date" else map(number_or_year, ends)
        labels.append(" to ".join(dict.fromkeys(words)))
    return Codes(codes, tuple(labels))
