"""The training rows that are most like a new one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from math import inf, isfinite
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainfit.blocks import Block, Codes, ColumnType, Values, taken
from plainfit.data import base
from plainfit.data.cleaned import series_of
from plainfit.data.passes.dataset import Dataset
from plainfit.design.absorbed import as_it_stands
from plainfit.design.plan import Plan
from plainfit.errors import PlainfitError, listed, require_switch
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import Scanner
from plainfit.formula import Column, Node, missing_column, parse
from plainfit.formula.nodes import required_columns
from plainfit.integers import LongInteger, array_of, number_of, reaches_long, to_polars, unrounded
from plainfit.linalg import Floats, Indices
from plainfit.predict.new_rows import open_new, source_of
from plainfit.predict.profile import needed_columns, predictor_columns
from plainfit.predict.summed import column_spreads
from plainfit.summaries.spreads import Spread
from plainfit.tables import frame

# Each new row is compared with every training row.
_MOST_NEW_ROWS = 1_000
_TIE_COLUMNS = ("tied", "tied_q1", "tied_median", "tied_q3")
_OWN_COLUMNS = ("new_row", "row", "distance", *_TIE_COLUMNS)

Point = tuple[float | str | None, ...]
# Distances that agree to about nine digits tie, so 0.1 and 0.3 are equally far from 0.2.
_IGNORED_BITS = 22
_BEYOND_A_TIE = 1 + 2.0 ** (_IGNORED_BITS - 50)
# Wider than a tie and a product's rounding together.
_SLACK = 1e-7
_BATCH = 8


@dataclass(frozen=True)
class Neighbours:
    on: tuple[str, ...]
    outcome: Node
    """The response in its own units, whose quartiles the ties have."""
    measures: list[pl.DataFrame]
    """For each new row: `row, distance` and the _TIE_COLUMNS of its neighbours."""
    cells: list[pl.DataFrame]
    """For each new row: its neighbours' columns."""
    differences: list[dict[str, Floats]]
    """For each new row: its neighbours less it, in each number, if those are not scaled."""


@dataclass(frozen=True)
class _Metric:
    """How one column counts towards the squared distance."""

    name: str
    sd: float | None
    """None for a category, where any difference counts as 1."""
    gap: float
    """What it counts where just one of the two values is missing."""

    def squares(self, values: Values, wanted: float | str | None) -> Floats:
        if isinstance(values, Codes):
            apart = [self.gap if wanted is None else label != wanted for label in values.labels]
            return np.array([*apart, 0.0 if wanted is None else self.gap]).take(values.codes)
        if wanted is None:
            return np.where(np.isnan(values), 0.0, self.gap)
        squares: Floats = np.subtract(values, wanted, dtype=np.float64)
        if self.sd is None and isinstance(wanted, LongInteger):
            squares = 0 * squares + (unrounded(values) != wanted.exact)
        elif self.sd is None:
            np.sign(squares, out=squares)
        else:
            squares *= 1 / self.sd
        squares *= squares
        if self.gap < inf:
            squares[np.isnan(squares)] = self.gap
        return squares


@dataclass(frozen=True)
class _Nearest:
    """Up to k rows of some blocks: the nearest first, and in the data's order where they tie."""

    rows: Indices
    squares: Floats
    outcomes: Floats
    cells: Mapping[str, NDArray[Any]]
    overflow: tuple[Floats, ...]
    """The outcomes of further rows that tie with the last."""

    @staticmethod
    def of(block: Block, index: Indices, squares: Floats, outcomes: Floats, k: int) -> "_Nearest":
        """`squares` and `outcomes` are for the block's rows at `index`. NaN is never near."""
        reach = np.fmin(_at_least_kth(squares, k) * _BEYOND_A_TIE, np.finfo(np.float64).max)
        near = np.flatnonzero(squares <= reach)
        best, tied = (near[places] for places in _ranked(squares[near], k))
        cells = {name: _cells(values, index[best]) for name, values in block.columns.items()}
        rows = (block.start or 0) + index[best]
        return _Nearest(rows, squares[best], outcomes[best], cells, (outcomes[tied],))

    def merge(self, later: "_Nearest", k: int) -> "_Nearest":
        squares = np.concatenate([self.squares, later.squares])
        outcomes = np.concatenate([self.outcomes, later.outcomes])
        best, tied = _ranked(squares, k)
        last, overflow = _ranks(squares[best[-1:]]), [outcomes[tied]]
        for part in (self, later):
            if np.array_equal(_ranks(part.squares[-1:]), last):
                overflow += filter(len, part.overflow)
        rows = np.concatenate([self.rows, later.rows])[best]
        cells = {n: np.concatenate([own, later.cells[n]])[best] for n, own in self.cells.items()}
        return _Nearest(rows, squares[best], outcomes[best], cells, tuple(overflow))


def similar(
    fit: Fit, new: Any, k: int, on: str | Sequence[str] | None, scale: bool = True
) -> pl.DataFrame:
    found = neighbours(fit, new, k, on, scale)
    measures = pl.concat(found.measures)
    cells = pl.concat(found.cells, how="vertical_relaxed")
    differences = [
        pl.Series(
            f"difference[{name}]",
            np.concatenate([each[name] for each in found.differences]),
            nan_to_null=True,
        )
        for name in found.differences[0]
    ]
    # As with coefficients, back-ticks keep a column of the data apart from one of the result.
    own = (*_OWN_COLUMNS, *(each.name for each in differences))
    cells = cells.rename({name: f"`{name}`" for name in own}, strict=False)
    columns = [*measures[:, :2], *differences, *cells, *measures[:, 2:]]
    if len(found.measures) > 1:
        counts = [len(each) for each in found.measures]
        columns.insert(0, pl.Series("new_row", np.repeat(np.arange(len(counts)) + 1, counts)))
    return pl.DataFrame(columns)


def neighbours(
    fit: Fit, new: Any, k: int, on: str | Sequence[str] | None, scale: bool = True
) -> Neighbours:
    require_switch("scale", scale)
    if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
        raise PlainfitError(f"k is {k!r}, but must be a whole number of rows, such as 5.")
    data, names = fit.scanner("similar()").data, _compared(fit.design.plan, on)
    whole = data.reopened(replace(data.request, everything=True))
    return whole.with_restarts(partial(_search, fit, new, int(k), names, scale))


def _compared(plan: Plan, on: str | Sequence[str] | None) -> tuple[str, ...]:
    if on is None:
        if names := needed_columns(plan):
            return names
        raise PlainfitError(
            "The model has no predictors, so every row is as near as any other.\n"
            "Name the columns to compare with on."
        )
    given = [on] if isinstance(on, str) else on
    if not (isinstance(given, Sequence) and given and all(isinstance(n, str) for n in given)):
        raise PlainfitError(f"on is {on!r}, but must be a column's name, or a list of names.")
    return tuple(dict.fromkeys(given))


def _search(
    fit: Fit, new: Any, k: int, names: tuple[str, ...], scale: bool, data: Dataset
) -> Neighbours:
    types = data.table.types
    if absent := [name for name in names if name not in types]:
        raise missing_column(absent[0], tuple(types), data.source.name, ())
    points = _points(fit, new, names, types)
    scanner = Scanner(fit.design, fit.sums, data)
    outcome = fit.design.response.outcome
    job = _Query(_metrics(fit, scanner, names, scale), points, outcome, k)
    # Each point has a cost for each piece, so many points get long pieces.
    most_rows = base.block_rows(len(types)) if len(points) > _BATCH else None
    found = scanner.in_order().run(job.nearest, job.merge, most_rows)
    cells = [
        pl.DataFrame([_series(name, each.cells[name], types[name]) for name in types])
        for each in found
    ]
    differences = [
        {} if scale else _differences(job.metrics, each, point)
        for each, point in zip(found, points, strict=True)
    ]
    return Neighbours(names, outcome, [_measures(each) for each in found], cells, differences)


def _differences(metrics: list[_Metric], found: _Nearest, point: Point) -> dict[str, Floats]:
    return {
        metric.name: found.cells[metric.name].astype(np.float64) - np.array(wanted, np.float64)
        for metric, wanted in zip(metrics, point, strict=True)
        if metric.sd is not None
    }


@dataclass(frozen=True)
class _Query:
    metrics: list[_Metric]
    points: list[Point]
    outcome: Node
    k: int

    def nearest(self, rows: FittedRows) -> list[_Nearest]:
        columns = [rows.column(metric.name) for metric in self.metrics]
        block, index, outcomes = rows.block, rows.index, rows.values(self.outcome)
        found = []
        candidates: Iterable[Indices | slice] = [slice(None)] * len(self.points)
        if len(self.points) > 2:
            candidates = self._candidates(columns, rows.count)
        with np.errstate(all="ignore"):
            for point, near in zip(self.points, candidates, strict=True):
                total = np.zeros(len(own := outcomes[near]))
                for metric, values, wanted in zip(self.metrics, columns, point, strict=True):
                    total += metric.squares(taken(values, near), wanted)
                found.append(_Nearest.of(block, index[near], total, own, self.k))
        return found

    def _candidates(self, columns: list[Values], count: int) -> Iterator[Indices]:
        """For each point, a few rows among which its nearest must be.

        |x - p|² = |x|² - 2 x·p + |p|² takes one product for many points. It loses digits, so it
        only rules rows out.
        """
        plain = [at for at, each in enumerate(self.metrics) if each.sd and each.gap == inf]
        others = sorted(set(range(len(columns))).difference(plain))
        scales = np.array([self.metrics[at].sd for at in plain], dtype=np.float64) ** -1
        points = np.array([[point[at] for at in plain] for point in self.points], dtype=np.float64)
        x = np.empty((len(plain), count))
        for out, at, origin in zip(x, plain, points[0], strict=True):
            np.subtract(np.asarray(columns[at]), origin, out=out, dtype=np.float64)
        x *= scales[:, None]
        points, lengths = (points - points[0]) * scales, np.einsum("ij,ij->j", x, x)
        products = (-2 * points[at : at + _BATCH] @ x for at in range(0, len(points), _BATCH))
        for point, own, rough in zip(
            self.points, points, chain.from_iterable(products), strict=True
        ):
            rough += lengths
            for at in others:
                rough += self.metrics[at].squares(columns[at], point[at])
            # `rough` lacks |p|², which is the same for every row.
            bound = _at_least_kth(rough, self.k)
            yield np.flatnonzero(~(rough > bound + _SLACK * (abs(bound) + own @ own)))

    def merge(self, earlier: list[_Nearest], later: list[_Nearest]) -> list[_Nearest]:
        return [a.merge(b, self.k) for a, b in zip(earlier, later, strict=True)]


def _at_least_kth(values: Floats, k: int) -> float:
    """No less than the k-th smallest, for less than it takes to find that. NaN sorts last."""
    width = max(k, 512)
    if len(values) < width:
        return inf
    least = np.fmin.reduce(values[: len(values) // width * width].reshape(-1, width))
    return float(np.partition(least, k - 1)[k - 1])


def _may_be_missing(plan: Plan) -> set[str]:
    """Predictors whose gaps the formula itself deals with, as in `fill(x, 0)`."""
    return set(predictor_columns(plan)).difference(required_columns(*plan.predictors))


def _points(
    fit: Fit, new: Any, names: tuple[str, ...], types: Mapping[str, ColumnType]
) -> list[Point]:
    plan = fit.design.plan
    source = source_of(fit, new, names)
    points: list[Point] = []
    for load in open_new(replace(plan, types=types), source, names).table.blocks():
        block = load()
        if len(points) + block.rows > _MOST_NEW_ROWS:
            raise PlainfitError(
                f"There are more than {_MOST_NEW_ROWS:,} rows in {source.name}, which is the "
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


def _metrics(fit: Fit, scanner: Scanner, names: tuple[str, ...], scale: bool) -> list[_Metric]:
    plan, types = fit.design.plan, scanner.data.table.types
    labels, optional = parse(plan.spec.formula).as_labels, _may_be_missing(plan)
    absorbed = set(map(as_it_stands, plan.absorbed))
    numbers = [n for n in names if types[n].kind in ("number", "date") and n not in labels]
    numbers = [name for name in numbers if Column(name) not in absorbed]
    sds = _standard_deviations(fit, scanner, numbers) if scale else dict.fromkeys(numbers, 1.0)
    return [_Metric(name, sds.get(name), 1.0 if name in optional else inf) for name in names]


def _standard_deviations(fit: Fit, scanner: Scanner, numbers: list[str]) -> dict[str, float]:
    plan = fit.design.plan
    # The fit's sums give those of centred, unweighted, plain terms with no further pass.
    summed = column_spreads(fit) if plan.spec.weights is None and plan.terms.intercept else {}
    sds = {name: each.sd for name, each in summed.items() if (Column(name),) in plan.terms.terms}
    if others := tuple(name for name in numbers if name not in sds):
        found = scanner.run(partial(_spreads, others), _merged)
        sds |= {name: spread.sd for name, spread in zip(others, found, strict=True)}
    # A number that never varies has no scale, so like a category it either differs or does not.
    return {name: sds[name] for name in numbers if sds[name] > 0}


def _spreads(names: tuple[str, ...], rows: FittedRows) -> list[Spread]:
    return [Spread.of(np.asarray(rows.column(name))) for name in names]


def _merged(earlier: list[Spread], later: list[Spread]) -> list[Spread]:
    return list(map(Spread.merge, earlier, later))


def _measures(found: _Nearest) -> pl.DataFrame:
    _, starts, shown = np.unique(_ranks(found.squares), return_index=True, return_counts=True)
    tied, quartiles = shown.copy(), np.full((3, len(starts)), np.nan)
    tied[-1:] += sum(map(len, found.overflow))
    for group in np.flatnonzero(tied > 1):
        outcomes = [found.outcomes[starts[group] :][: shown[group]]]
        outcomes += found.overflow if tied[group] > shown[group] else ()
        quartiles[:, group] = np.quantile(np.concatenate(outcomes), [0.25, 0.5, 0.75])
    ties = zip(_TIE_COLUMNS, (tied, *quartiles), strict=True)
    return frame(
        {"row": found.rows + 1, "distance": np.sqrt(found.squares[starts]).repeat(shown)}
        | {name: values.repeat(shown) for name, values in ties}
    )


def _series(name: str, cells: NDArray[Any], type_: ColumnType) -> pl.Series:
    if type_.kind == "category":
        return pl.Series(name, cells.tolist(), pl.String)
    return series_of(name, array_of(cells.tolist()) if cells.dtype == object else cells, type_)


def _ranks(squares: Floats) -> NDArray[np.int64]:
    """Whole numbers in the order of the distances, and equal where those tie."""
    return (squares.view(np.int64) + (1 << _IGNORED_BITS - 1)) >> _IGNORED_BITS


def _ranked(squares: Floats, k: int) -> tuple[Indices, Indices]:
    """The places of the first k, and of the others that tie with the last of those."""
    rank = _ranks(squares)
    order = np.argsort(rank, kind="stable")
    best, rest = order[:k], order[k:]
    return best, rest[rank[rest] == rank[best[-1]]] if len(rest) else rest


def _cells(values: Values, index: Indices) -> NDArray[Any]:
    if not isinstance(values, Codes):
        some = values[index]
        # As Python's integers, long ones are not rounded when they are joined to other rows.
        return np.array(to_polars(some).to_list(), object) if reaches_long(some) else some
    return np.array(_listed(taken(values, index)), dtype=object)
