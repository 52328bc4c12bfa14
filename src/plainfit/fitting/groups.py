"""The groups that a fit's rows fall into: absorbed levels, and the values of other columns."""

from collections.abc import Sequence
from functools import partial

from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import Scanner
from plainfit.summaries.levels import CellCounts, Cells


def cells_with(scanner: Scanner, columns: Sequence[str]) -> Cells:
    """The combinations of the absorbed factors' levels, and then of these columns' values."""
    most_rows = 4 * scanner.piece_rows
    return scanner.run(partial(_cells, columns), CellCounts.merge, most_rows).joined()


def _cells(columns: Sequence[str], rows: FittedRows) -> CellCounts:
    return CellCounts.of([*rows.selection.groups, *map(rows.grouping, columns)], rows.weights)
