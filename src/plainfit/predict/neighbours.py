"""The training rows that are most like a new one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf, isfinite
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainfit.blocks import Codes, ColumnType, Values
from plainfit.data.cleaned import series_of
from plainfit.data.passes.dataset import Dataset
from plainfit.design.plan import Plan
from plainfit.design.response import response_of
from plainfit.errors import PlainfitError, listed
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import Scanner
from plainfit.formula import Node, missing_column, parse
from plainfit.formula.queries import required_columns
from plainfit.integers import array_of, number_of, to_polars
from plainfit.predict.nearest import Nearest, Scale, ranks, squared_distances
from plainfit.predict.new_rows import open_new, source_of
from plainfit.predict.profile import predictor_columns, spreads_from_sums
from plainfit.summaries.spreads import Spread
from plainfit.tables import frame

# Each new row is compared with every training row.
MOST_NEW_ROWS = 1_000
TIE_COLUMNS = ("tied", "tied_q1", "tied_median", "tied_q3")
_OWN_COLUMNS = ("new_row", "row", "distance", *TIE_COLUMNS)

Point = tuple[float | str | None, ...]


@dataclass(frozen=True)
class Neighbours:
    on: tuple[str, ...]
    outcome: Node
    """The response in its own units, whose quartiles the ties have."""
    measures: list[pl.DataFrame]
    """For each new row: `row, distance` and the TIE_COLUMNS of its neighbours."""
    cells: list[pl.DataFrame]
    """For each new row: its neighbours' columns."""


def similar(fit: Fit, new: Any, k: int, on: str | Sequence[str] | None) -> pl.DataFrame:
    found = neighbours(fit, new, k, on)
    measures = pl.concat(found.measures)
    cells = pl.concat(found.cells, how="vertical_relaxed")
    # As with coefficients, back-ticks keep a column of the data apart from one of the result.
    cells = cells.rename({name: f"`{name}`" for name in _OWN_COLUMNS}, strict=False)
    columns = [*measures[:, :2], *cells, *measures[:, 2:]]
    if len(found.measures) > 1:
        counts = [len(each) for each in found.measures]
        columns.insert(0, pl.Series("new_row", np.repeat(np.arange(len(counts)) + 1, counts)))
    return pl.DataFrame(columns)


def neighbours(fit: Fit, new: Any, k: int, on: str | Sequence[str] | None) -> Neighbours:
    if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
        raise PlainfitError(f"k is {k!r}, but must be a whole number of rows, such as 5.")
    data, names = fit.scanner("similar()").data, _compared(fit.design.plan, on)
    whole = data.reopened(replace(data.request, everything=True))
    return whole.settled(partial(_search, fit, new, int(k), names))


def _compared(plan: Plan, on: str | Sequence[str] | None) -> tuple[str, ...]:
    if on is None:
        if names := predictor_columns(plan):
            return names
        raise PlainfitError(
            "The model has no predictors, so every row is as near as any other.\n"
            "Name the columns to compare with on."
        )
    given = [on] if isinstance(on, str) else on
    if not (isinstance(given, Sequence) and given and all(isinstance(n, str) for n in given)):
        raise PlainfitError(f"on is {on!r}, but must be a column's name, or a list of names.")
    return tuple(dict.fromkeys(given))


def _search(fit: Fit, new: Any, k: int, names: tuple[str, ...], data: Dataset) -> Neighbours:
    types = data.table.types
    if absent := [name for name in names if name not in types]:
        raise missing_column(absent[0], tuple(types), data.source.name, ())
    points = _points(fit, new, names, types)
    scanner = Scanner(fit.design, fit.sums, data)
    outcome = response_of(fit.design.plan.terms.response).outcome
    job = _Job(_scales(fit, scanner, names), points, outcome, k)
    found = scanner.in_order().run(job.nearest, job.merge)
    cells = [
        pl.DataFrame([_series(name, each.cells[name], types[name]) for name in types])
        for each in found
    ]
    return Neighbours(names, outcome, [_measures(each) for each in found], cells)


@dataclass(frozen=True)
class _Job:
    scales: list[Scale]
    points: list[Point]
    outcome: Node
    k: int

    def nearest(self, rows: FittedRows) -> list[Nearest]:
        columns = [rows.column(scale.name) for scale in self.scales]
        block, index, outcomes = rows.block, rows.index, rows.values(self.outcome)
        distances = (squared_distances(self.scales, columns, p, rows.count) for p in self.points)
        return [Nearest.of(block, index, squares, outcomes, self.k) for squares in distances]

    def merge(self, earlier: list[Nearest], later: list[Nearest]) -> list[Nearest]:
        return [a.merge(b, self.k) for a, b in zip(earlier, later, strict=True)]


def _may_be_missing(plan: Plan) -> set[str]:
    """Predictors whose gaps the formula itself deals with, as in `fill(x, 0)`."""
    nodes = (*plan.variables, *plan.factors, *plan.terms.offsets)
    return set(predictor_columns(plan)).difference(*map(required_columns, nodes))


def _points(
    fit: Fit, new: Any, names: tuple[str, ...], types: Mapping[str, ColumnType]
) -> list[Point]:
    plan = fit.design.plan
    source = source_of(fit, new, names)
    points: list[Point] = []
    for load in open_new(replace(plan, types=types), source, names).table.blocks():
        block = load()
        if len(points) + block.rows > MOST_NEW_ROWS:
            raise PlainfitError(
                f"There are more than {MOST_NEW_ROWS:,} rows in {source.name}, which is the "
                "most that similar() compares at once.\nGive it fewer at a time."
            )
        points += zip(*(_listed(block.columns[name]) for name in names), strict=True)
    if not points:
        raise PlainfitError(f"There is no row in {source.name}. Give one to compare with.")
    optional = _may_be_missing(plan)
    for row, point in enumerate(points, 1):
        absent = [n for n, v in zip(names, point, strict=True) if v is None and n not in optional]
        if absent:
            raise PlainfitError(
                f"Row {row} of {source.name} has no value for {listed(absent)}.\n"
                "Fill it in, or name the columns to compare with on."
            )
    return points


def _listed(values: Values) -> list[float | str | None]:
    if isinstance(values, Codes):
        return [values.labels[code] if code >= 0 else None for code in values.codes.tolist()]
    numbers = (number_of(str(v)) if isinstance(v, int) else v for v in to_polars(values).to_list())
    return [number if number is not None and isfinite(number) else None for number in numbers]


def _scales(fit: Fit, scanner: Scanner, names: tuple[str, ...]) -> list[Scale]:
    plan, types = fit.design.plan, scanner.data.table.types
    labels, optional = parse(plan.spec.formula).as_labels, _may_be_missing(plan)
    numbers = [n for n in names if types[n].kind in ("number", "date") and n not in labels]
    sds = _known_sds(fit)
    if others := tuple(name for name in numbers if name not in sds):
        found = scanner.run(partial(_spreads, others), _merged)
        sds |= {name: spread.sd for name, spread in zip(others, found, strict=True)}
    # A number that never varies has no scale, so like a category it either differs or does not.
    sds = {name: sds[name] for name in numbers if sds[name] > 0}
    return [Scale(name, sds.get(name), 1.0 if name in optional else inf) for name in names]


def _known_sds(fit: Fit) -> dict[str, float]:
    """Those that the fit's sums give with no further pass: of centred, unweighted, plain terms."""
    plan = fit.design.plan
    if plan.spec.weights is not None or not plan.terms.intercept:
        return {}
    return {name: spread.sd for name, spread in spreads_from_sums(fit).items()}


def _spreads(names: tuple[str, ...], rows: FittedRows) -> list[Spread]:
    columns = (rows.column(name) for name in names)
    return [Spread.of(np.asarray(values)) for values in columns]


def _merged(earlier: list[Spread], later: list[Spread]) -> list[Spread]:
    return list(map(Spread.merge, earlier, later))


def _measures(found: Nearest) -> pl.DataFrame:
    _, starts, shown = np.unique(ranks(found.squares), return_index=True, return_counts=True)
    tied, quartiles = shown.copy(), np.full((3, len(starts)), np.nan)
    tied[-1:] += sum(map(len, found.overflow))
    for group in np.flatnonzero(tied > 1):
        outcomes = [found.outcomes[starts[group] :][: shown[group]]]
        outcomes += found.overflow if tied[group] > shown[group] else ()
        quartiles[:, group] = np.quantile(np.concatenate(outcomes), [0.25, 0.5, 0.75])
    ties = zip(TIE_COLUMNS, (tied, *quartiles), strict=True)
    return frame(
        {"row": found.rows + 1, "distance": np.sqrt(found.squares[starts]).repeat(shown)}
        | {name: values.repeat(shown) for name, values in ties}
    )


def _series(name: str, cells: NDArray[Any], type_: ColumnType) -> pl.Series:
    if type_.kind == "category":
        return pl.Series(name, cells.tolist(), pl.String)
    return series_of(name, array_of(cells.tolist()) if cells.dtype == object else cells, type_)
