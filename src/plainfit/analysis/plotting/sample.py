"""The rows that plots draw: a fixed sample, and the rows that stand out.

Rows are drawn by their position, from a seeded generator. So neither the size of the blocks nor
copies of a row can change the sample, as they would a sample drawn by the rows' contents.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from plainfit.analysis.diagnosis.diagnostics import diagnostics
from plainfit.analysis.diagnosis.influence import Influence, unshifted
from plainfit.analysis.study import Study
from plainfit.blocks import Block, Codes, Values
from plainfit.core import Floats, Indices, Mask
from plainfit.design.selection import select, taken
from plainfit.fitting.scan import Rows, Scanner

SAMPLE_ROWS = 2_000
_SEED = 1886


@dataclass(frozen=True)
class PlotSample:
    """Every array has a value for each row drawn, in input order."""

    row_numbers: Indices
    """Among the input rows, from 1."""
    added: Mask
    """Drawn only because it stands out. Leave these out of histograms, Q-Q plots and smoothers."""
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


def plot_sample(study: Study, purpose: str = "plot()") -> PlotSample:
    scanner = study.scanner(purpose)
    return study.cache.get("plot sample", lambda: _sample(study, scanner))


def _sample(study: Study, scanner: Scanner) -> PlotSample:
    fit, design = study.fit, study.fit.design
    complete = fit.sums.rows <= SAMPLE_ROWS
    wanted = drawn = np.arange(min(fit.sums.rows, SAMPLE_ROWS))
    if not complete:
        draws = np.random.default_rng(_SEED)
        wanted = drawn = np.sort(draws.choice(fit.sums.rows, SAMPLE_ROWS, replace=False))
        if fit.quantile is None:
            wanted = np.union1d(drawn, diagnostics(study).standouts.rows["rank"])
    places, block = _fetched(scanner, wanted)
    rows = Rows(design, select(design.plan, design.scope, block))
    if fit.quantile is None:
        measures = Influence.of(fit).measures(rows)
    else:
        shifted = rows.matrix.times(fit.solution.shifted)
        measures = {"fitted": unshifted(rows, shifted), "residual": rows.response - shifted}
    return PlotSample(
        row_numbers=places + 1,
        added=~np.isin(wanted, drawn),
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


def _fetched(scanner: Scanner, wanted: Indices) -> tuple[Indices, Block]:
    """The input places and the columns of the rows with these ranks among those used."""
    parts = scanner.by_part(_located, partial(_picked, wanted, scanner.part_starts()))
    found = [each for part in parts for each in part]
    columns = {name: _joined([values[name] for _, values in found]) for name in found[0][1]}
    return np.concatenate([places for places, _ in found]), Block(len(wanted), columns)


def _located(rows: Rows) -> tuple[Block, Indices | None]:
    return rows.block, rows.selection.index


def _picked(
    wanted: Indices, starts: Indices, part: int, blocks: Iterator[tuple[Block, Indices | None]]
) -> list[tuple[Indices, dict[str, Values]]]:
    found, (read, used) = [], starts[part].tolist()
    for block, index in blocks:
        count = block.rows if index is None else len(index)
        start, stop = np.searchsorted(wanted, [used, used + count])
        if stop > start:
            local = wanted[start:stop] - used
            local = local if index is None else index[local]
            found.append((local + read, {n: taken(v, local) for n, v in block.columns.items()}))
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
