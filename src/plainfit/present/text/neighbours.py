"""The rows most like a new one, as a table with a sentence on ties."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from plainfit import formatting
from plainfit.errors import counted, listed
from plainfit.fitting.fit import Fit
from plainfit.formula import columns_of, label
from plainfit.predict.neighbours import Neighbours, neighbours
from plainfit.present.document import Document, Heading, Paragraph, Part, Table

# Beyond the response and the columns that are compared, others fill the table up to this many.
_MOST_COLUMNS = 8
_LONGEST_TEXT = 40


def comparables(fit: Fit, new: Any, k: int = 5, on: str | Sequence[str] | None = None) -> Document:
    found = neighbours(fit, new, k, on)
    names = found.cells[0].columns
    first = list(dict.fromkeys([*columns_of(found.outcome), *found.on]))
    others = [name for name in names if name not in first]
    room = max(_MOST_COLUMNS - len(first), 2)
    shown, hidden = first + others[:room], others[room:]
    parts: list[Part] = [
        Heading("Similar rows"),
        Paragraph(
            f"The nearest rows of {fit.source_name} in {listed(found.on)}. Distance is in "
            "standard deviations, and a different category counts as one."
        ),
    ]
    for at, (measures, cells) in enumerate(zip(found.measures, found.cells, strict=True), 1):
        if len(found.measures) > 1:
            parts.append(Heading(f"New row {at:,}", level=2))
        parts += _section(found, measures, cells, shown)
    if hidden:
        parts.append(Paragraph(f"Not shown: {listed(hidden, most=4)}. similar() gives them all."))
    return Document(*parts)


def _section(
    found: Neighbours, measures: pl.DataFrame, cells: pl.DataFrame, shown: list[str]
) -> Iterator[Part]:
    if measures.is_empty():
        yield Paragraph(f"No row that the model used has a value for all of {listed(found.on)}.")
        return
    columns = [cells.get_column(name) for name in shown]
    decimals = _decimals(set(measures["distance"]))
    rows = [
        [str(row), f"{distance:.{decimals}f}", *map(_cell, values)]
        for row, distance, *values in zip(
            measures["row"], measures["distance"], *columns, strict=True
        )
    ]
    align = "rr" + "".join("r" if column.dtype.is_numeric() else "l" for column in columns)
    yield Table(["row", "distance", *shown], rows, align)
    _, distance, tied, *quartiles = measures.row(-1)
    in_table = int((measures["distance"] == distance).sum())
    if tied > in_table:
        low, median, high = map(formatting.number, quartiles)
        how = "match exactly" if distance == 0 else f"tie at distance {distance:.{decimals}f}"
        yield Paragraph(
            f"{counted(tied, 'row')} {how}; the table has the first {in_table:,}. Their median "
            f"{label(found.outcome)} is {median}, and the middle half lie from {low} to {high}."
        )


def _decimals(distances: set[float]) -> int:
    """Enough that only ties read the same, and only an exact match reads as zero."""
    values = distances | {0.0}
    apart = (n for n in range(2, 6) if len({round(value, n) for value in values}) == len(values))
    return next(apart, 6)


def _cell(value: Any) -> str:
    if value is None:
        return formatting.ABSENT
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        # No thousands marks, which would disfigure a year or an identifier.
        return formatting.number(value, 6).replace(",", "")
    text = str(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"
