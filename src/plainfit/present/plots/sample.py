"""The rows that plots draw: a fixed sample, the rows that stand out, and the ends of each axis."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from plainfit.blocks import Block, Codes, joined_blocks, rows_at, taken
from plainfit.checks.sums.diagnostics import diagnostics
from plainfit.checks.sums.influence import Influence
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit, shared_result
from plainfit.fitting.rows import FittedRows
from plainfit.formula import Column
from plainfit.linalg import Floats, Indices, Mask
from plainfit.summaries.sampling import Sampler

SAMPLE_ROWS = 2_000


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
    """The last three are None for a fit without leverage, and NaN where they do not exist."""

    def thinned(self, count: int) -> Indices:
        """The places of this many of the random rows, and of all that must not be missed."""
        evenly = _evenly(np.flatnonzero(~self.added), count)
        return np.union1d(evenly, np.flatnonzero(self.added | self.extreme))


def _evenly(places: Indices, count: int) -> Indices:
    return places[np.rint(np.linspace(0, len(places) - 1, min(len(places), count))).astype(np.intp)]


def plot_sample(fit: Fit, along: Floats | None = None) -> PlotSample:
    """`along` weights the model's shifted columns into one more axis whose ends are wanted."""
    fit.scanner("plot()")  # which refuses a model that has no rows
    is_drawn = along is not None and fit.sums.rows > SAMPLE_ROWS
    return _sample(fit, along) if is_drawn else _usual_sample(fit)


@shared_result
def _usual_sample(fit: Fit) -> PlotSample:
    return _sample(fit, None)


@dataclass(frozen=True, eq=False)
class _Rows:
    """A copy of some rows of one block."""

    places: Indices
    drawn: Mask
    block: Block


@dataclass(frozen=True)
class _Picked:
    wanted: list[_Rows]
    ends: list[_Rows]
    """For each end of each axis, rows among which is the farthest."""
    reach: Floats

    def merge(self, later: "_Picked") -> "_Picked":
        if not (self.ends and later.ends):
            return self if self.ends else later
        further = (later.reach > self.reach).tolist()
        ends = [(later if is_later else self).ends[at] for at, is_later in enumerate(further)]
        return _Picked(self.wanted + later.wanted, ends, np.fmax(self.reach, later.reach))


def _sample(fit: Fit, along: Floats | None) -> PlotSample:
    complete, has_leverage = fit.sums.rows <= SAMPLE_ROWS, fit.supports(Ability.LEVERAGE)
    standouts = np.empty(0, dtype=np.intp)
    if fit.supports(Ability.CHECKS) and not complete:
        standouts = diagnostics(fit).extremes.rows["place"]
    # Where rows are left out, chance decides how many are drawn, so there are some to spare.
    size = SAMPLE_ROWS if fit.sums.rows == fit.sums.rows_read else SAMPLE_ROWS * 9 // 8
    pick = partial(_picked, Sampler(fit.sums.rows, size), standouts, along)
    picked = fit.scanner("plot()").in_order().run(pick, _Picked.merge)
    found = [*picked.wanted, *dict.fromkeys(picked.ends)]
    places, first = np.unique(np.concatenate([each.places for each in found]), return_index=True)
    drawn = np.concatenate([each.drawn for each in found])
    block, drawn = rows_at(joined_blocks([each.block for each in found]), first), drawn[first]
    drawn = np.isin(np.arange(len(drawn)), _evenly(np.flatnonzero(drawn), SAMPLE_ROWS))
    # Some rows were the farthest only within their own block.
    extreme = np.zeros(len(places), dtype=bool)
    extreme[_ends(along, fit.rows_in(replace(block, start=0)))[0]] = True
    kept = np.flatnonzero(extreme | drawn | np.isin(places, standouts))
    block, extreme = rows_at(block, kept), extreme[kept]
    rows = fit.rows_in(block, fit.hat if has_leverage else None)
    measures = {"fitted": rows.fitted, "residual": rows.residuals}
    if has_leverage:
        measures = Influence.of(fit).measures(rows)
        for name in ("leverage", "cooks_d"):
            extreme[np.nan_to_num(measures[name]).argmax()] = True
    return PlotSample(
        row_numbers=places[kept] + 1,
        added=~drawn[kept],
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


def _picked(
    sampler: Sampler, standouts: Indices, along: Floats | None, rows: FittedRows
) -> _Picked:
    if not rows.count:
        return _Picked([], [], np.empty(0))
    places, drawn = rows.places(np.arange(rows.count)), rows.drawn(sampler)

    def copied(at: Indices, are_drawn: Mask) -> _Rows:
        return _Rows(places[at], are_drawn, rows_at(rows.block, rows.index[at]))

    own = standouts[(places[0] <= standouts) & (standouts <= places[-1])]
    at, (ends, reach) = np.union1d(drawn, places.searchsorted(own)), _ends(along, rows)
    wanted = [copied(at, np.isin(at, drawn))] if len(at) else []
    return _Picked(wanted, [copied(ends, np.zeros(len(ends), dtype=bool))] * len(ends), reach)


def _ends(along: Floats | None, rows: FittedRows) -> tuple[Indices, Floats]:
    """The rows that reach farthest each way on each axis, and how far."""
    selection, residuals = rows.selection, rows.residuals
    axes = [selection.response, rows.fitted, residuals, rows.places(np.arange(rows.count))]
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
    return np.array(at), np.array(reach)
