"""A fit's time and unit, and which likeness of rows its standard errors allow for."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from plainfit.covariance.bartlett import Bartlett
from plainfit.description import oddities
from plainfit.design.absorbed import as_it_stands
from plainfit.fitting.fit import Fit, shared_result
from plainfit.fitting.rows import FittedRows
from plainfit.formula import Column
from plainfit.formula.nodes import unimputed
from plainfit.summaries.levels import CellCounts, Cells, Index


def time_of(fit: Fit) -> str | None:
    own = fit.errors.covariance
    return (own.time if isinstance(own, Bartlett) else None) or fit.design.plan.spec.time


def unit_of(fit: Fit) -> str | None:
    """None if the rows are one series, as they are in a group of `fit_by`."""
    name = _unit_column(fit)
    return name if name is not None and len(numbered(fit, name)) > 1 else None


def _unit_column(fit: Fit) -> str | None:
    """The one that was given; or else the absorbed column, other than a time, with most levels."""
    own, given = fit.errors.covariance, fit.design.plan.spec.unit
    if isinstance(own, Bartlett) and own.kind == "HAC":
        return own.unit
    if given is not None:
        return given
    levels = {name: len(index) for name, index in absorbed_columns(fit) if not _is_time(fit, name)}
    return max(levels, key=levels.__getitem__, default=None)


def _is_time(fit: Fit, name: str) -> bool:
    is_date = fit.design.plan.types[name].kind == "date"
    return is_date or name == time_of(fit) or oddities.is_named_as_time(name)


def absorbed_columns(fit: Fit) -> Iterator[tuple[str, Index]]:
    """Each with its levels."""
    if (absorption := fit.design.absorption) is not None:
        for term, grouping in zip(
            fit.design.plan.terms.absorbed, absorption.groupings, strict=True
        ):
            for node, index in zip(map(as_it_stands, term), grouping.indexes, strict=True):
                if isinstance(node, Column):
                    yield node.name, index


def fits_each_mean(fit: Fit, name: str) -> bool:
    """Whether the column is absorbed by itself, or is a category among the terms."""
    plan = fit.design.plan
    categories = [term for term in plan.terms.terms if term[0] in plan.factors]
    singles = (
        as_it_stands(unimputed(term[0]))
        for term in (*plan.terms.absorbed, *categories)
        if not term[1:]
    )
    return any(isinstance(node, Column) and node.name == name for node in singles)


def clusters_of(fit: Fit) -> tuple[str, ...]:
    own = fit.errors.covariance
    return () if isinstance(own, Bartlett) else own.columns


def allows_for_likeness(fit: Fit) -> bool:
    return isinstance(fit.errors.covariance, Bartlett) or bool(clusters_of(fit))


def allows_for(fit: Fit, name: str | None) -> bool:
    """For alike rows within each value of a column; or with None, along one series."""
    own = fit.errors.covariance
    if isinstance(own, Bartlett):
        return name == unit_of(fit) or (own.kind == "DK" and name == own.time)
    return name is not None and any(is_nested(fit, name, each) for each in clusters_of(fit))


@shared_result
def is_nested(fit: Fit, inner: str, outer: str) -> bool:
    """As each county lies in one state."""
    if inner == outer:
        return True
    cells = _cells_of(fit, inner, outer)
    (mine, theirs), holder = cells.codes, np.empty(len(cells.keys[0]), dtype=np.intp)
    holder[mine] = theirs
    return bool((holder[mine] == theirs).all())


@shared_result
def numbered(fit: Fit, name: str) -> Index:
    """A column's values in the rows that were fitted."""
    if index := dict(absorbed_columns(fit)).get(name):
        return index
    cells = _cells_of(fit, name)
    return cells.indexes[0].taken(np.flatnonzero(np.bincount(cells.codes[0])))


def _cells_of(fit: Fit, *names: str) -> Cells:
    scanner, function = fit.scanner("check()"), partial(_cells, names)
    return scanner.with_columns(names, lambda each: each.run(function, CellCounts.merge)).joined()


def _cells(names: tuple[str, ...], rows: FittedRows) -> CellCounts:
    return CellCounts.of(list(map(rows.grouping, names)), None)
