"""The rows that plots draw: a fixed sample, the rows that stand out, and the ends of each axis.

Rows are drawn by their position, from a seeded generator. So neither the size of the blocks nor
copies of a row can change the sample, as they would a sample drawn by the rows' contents.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from plainfit.blocks import Block, Codes, Values
from plainfit.checks.sums.diagnostics import diagnostics
from plainfit.checks.sums.influence import Influence, unshifted
from plainfit.design.selection import rows_at, select, taken
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit, shared_result
from plainfit.fitting.scan import Rows, Scanner
from plainfit.formula import Column
from plainfit.linalg import Floats, Indices, Mask

SAMPLE_ROWS = 2_000
_SEED = 1886

# A block, the places of its rows in use, and which of those reach farthest on each axis, how far.
_Located: TypeAlias = tuple[Block, Indices | None, Indices, Floats]


@dataclass(frozen=True)
class PlotSample:
    """Every array has a value for each row drawn, in input order."""

    row_numbers: Indices
    """Among the input rows, from 1."""
    added: Mask
    """Drawn only because it stands out. Leave these out of histograms, Q-Q plots and smoothers."""
    extreme: Mask
    """At one end of a column, of the fitted values or of the residuals, or of most leverage."""
    complete: bool
    """These are all the rows that the fit used."""
    block: Block
    """The columns that the model reads, as they are in the data."""
    weights: Floats | None
    response: Floats
    """On the scale of the formula's left side, as `fitted` and `residual` are."""
    fitted: Floats
    residual: Floats
    leverage: Floats | None
    studentized: Floats | None
    cooks_d: Floats | None
    """The last three are None for a quantile fit, and NaN where they do not exist."""

    def thinned(self, count: int) -> Indices:
        """The places of this many of the random rows, and of all that must not be missed."""
        at = np.flatnonzero(~self.added)
        evenly = np.rint(np.linspace(0, len(at) - 1, min(len(at), count))).astype(np.intp)
        return np.union1d(at[evenly], np.flatnonzero(self.added | self.extreme))


def plot_sample(fit: Fit, purpose: str = "plot()", along: Floats | None = None) -> PlotSample:
    """`along` weights the model's shifted columns into one more axis whose ends are wanted."""
    scanner = fit.scanner(purpose)
    is_drawn = along is not None and fit.sums.rows > SAMPLE_ROWS
    return _sample(fit, scanner, along) if is_drawn else _usual_sample(fit)


@shared_result
def _usual_sample(fit: Fit) -> PlotSample:
    return _sample(fit, fit.scanner("plot()"), None)


def _sample(fit: Fit, scanner: Scanner, along: Floats | None) -> PlotSample:
    design = fit.design
    complete = fit.sums.rows <= SAMPLE_ROWS
    wanted = drawn = np.arange(min(fit.sums.rows, SAMPLE_ROWS))
    if not complete:
        draws = np.random.default_rng(_SEED)
        drawn = np.sort(draws.choice(fit.sums.rows, SAMPLE_ROWS, replace=False))
        wanted = np.union1d(drawn, [0, fit.sums.rows - 1])
        if fit.supports(Ability.LEVERAGE):
            wanted = np.union1d(wanted, diagnostics(fit).standouts.rows["rank"])
    locate = partial(_located, fit.solution.shifted, along)
    parts = scanner.by_part(locate, partial(_picked, wanted, scanner.part_starts()))
    found = [each for part in parts for each in part]
    ranks, places = np.concatenate([numbers for numbers, _ in found], axis=1)
    columns = {name: _joined([values[name] for _, values in found]) for name in found[0][1]}
    block = Block(len(ranks), columns)
    # Some rows were the farthest only until a later block came.
    extreme = np.zeros(len(ranks), dtype=bool)
    extreme[locate(Rows(design, select(design.plan, design.scope, block)))[2]] = True
    kept = np.flatnonzero(extreme | np.isin(ranks, wanted))
    block, extreme = rows_at(block, kept), extreme[kept]
    rows = Rows(design, select(design.plan, design.scope, block))
    if fit.supports(Ability.LEVERAGE):
        measures = Influence.of(fit).measures(rows)
        for name in ("leverage", "cooks_d"):
            extreme[np.nan_to_num(measures[name]).argmax()] = True
    else:
        shifted = rows.matrix.times(fit.solution.shifted)
        measures = {"fitted": unshifted(rows, shifted), "residual": rows.response - shifted}
    return PlotSample(
        row_numbers=places[kept] + 1,
        added=~np.isin(ranks[kept], drawn),
        extreme=extreme,
        complete=complete,
        block=block,
        weights=rows.weights,
        response=np.asarray(rows.selection.response, dtype=np.float64),
        fitted=measures["fitted"],
        residual=measures["residual"],
        leverage=measures.get("leverage"),
        studentized=measures.get("studentized"),
        cooks_d=measures.get("cooks_d"),
    )


def _located(shifted: Floats, along: Floats | None, rows: Rows) -> _Located:
    selection = rows.selection
    if not rows.count:
        return rows.block, selection.index, np.empty(0, np.intp), np.empty(0)
    fitted = rows.matrix.times(shifted)
    residuals = rows.response - fitted
    axes = [selection.response, unshifted(rows, fitted), residuals]
    axes += [] if rows.weights is None else [residuals * np.sqrt(rows.weights)]
    axes += [] if along is None else [rows.matrix.times(along)]
    for atom, values in zip(rows.design.plan.atoms, selection.atoms, strict=True):
        axes += [] if isinstance(atom.node, Column) else [values]
    for column in rows.block.columns.values():
        axes += [] if isinstance(column, Codes) else [taken(column, selection.index)]
    at, reach = [], []
    for values in axes:
        low, high = values.argmin(), values.argmax()
        if np.isnan(values[low]):
            # A column that the formula fills has gaps, which would count as both ends.
            low, high = (np.where(np.isnan(values), -np.inf, s * values).argmax() for s in (-1, 1))
        at += [low, high]
        reach += [-float(values[low]), float(values[high])]
    return rows.block, selection.index, np.array(at), np.array(reach)


def _picked(
    wanted: Indices, starts: Indices, part: int, blocks: Iterator[_Located]
) -> list[tuple[Indices, dict[str, Values]]]:
    """Rows that are wanted or the farthest so far: their ranks above their places, and columns."""
    found, (read, used), farthest = [], starts[part].tolist(), np.array(-np.inf)
    for block, index, ends, reach in blocks:
        count = block.rows if index is None else len(index)
        start, stop = np.searchsorted(wanted, [used, used + count])
        ranks = wanted[start:stop] - used
        if count:
            ranks, farthest = np.union1d(ranks, ends[reach > farthest]), np.fmax(reach, farthest)
        if len(ranks):
            local = ranks if index is None else index[ranks]
            columns = {name: taken(values, local) for name, values in block.columns.items()}
            found.append((np.array([ranks + used, local + read]), columns))
        read, used = read + block.rows, used + count
    return found


def _joined(parts: Sequence[Values]) -> Values:
    categories = [part for part in parts if isinstance(part, Codes)]
    if not categories:
        return np.concatenate([np.asarray(part) for part in parts])
    labels: dict[str, int] = {}
    codes = [
        labels.setdefault(part.labels[code], len(labels)) if code >= 0 else -1
        for part in categories
        for code in part.codes.tolist()
    ]
    return Codes(np.array(codes, dtype=np.intp), tuple(labels))
