"""What `describe` points out about a column, each with the text that would deal with it."""

from collections.abc import Iterator
from functools import partial
from operator import add

import numpy as np

from plainfit.blocks import Block
from plainfit.data import base
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import Pass
from plainfit.data.text.labels import label_notes
from plainfit.description import oddities
from plainfit.description.column_sums import MOST_LABELS, ColumnSums, NumberSums
from plainfit.errors import counted
from plainfit.formula import Column, spell
from plainfit.linalg import Indices

_DISTINCT_SHARE, _FEWEST_LABELS, _FEWEST_NUMBERED = 0.9, 5, 30


def is_identifier(name: str, sums: ColumnSums) -> bool:
    numbers = sums.numbers
    if numbers is None:
        if sums.levels is None:
            return True
        rows = sums.levels.sums[:, 0].sum()
        return bool(rows >= _FEWEST_LABELS and len(sums.levels.keys) >= _DISTINCT_SHARE * rows)
    values = numbers.sample.values
    if not numbers.whole:
        return False
    if oddities.is_identifier(name, values):
        return True
    # Whatever it is called, a column that counts the rows from 0 or 1.
    counts_rows = numbers.least in (0, 1) and numbers.most - numbers.least + 1 == numbers.count
    return counts_rows and len(np.unique(values)) == len(values) >= _FEWEST_NUMBERED


def piles(data: Dataset, columns: dict[str, NumberSums]) -> dict[str, str]:
    """A sentence on each column's placeholders: found in the samples, and counted in all rows."""
    samples = {name: each.seen for name, each in columns.items()}
    if not (found := oddities.placeholders_in(samples)):
        return {}
    if all(each.sample.step == 1 for each in columns.values()):
        counts = oddities.row_counts(found, samples)
    else:
        counts = data.run(Pass(partial(_count, found), add, base.block_rows(1)))
    # Codes that are safe to read as missing are advised together, since `missing` is one list.
    safe = {
        name: each
        for name, each in found.items()
        if oddities.missing_codes(found, samples, data.source, [name]) is not None
    }
    codes = oddities.missing_codes(found, samples, data.source, safe) or ()
    missing = f"read the data with missing={list(codes) if len(codes) != 1 else codes[0]!r}"
    return {
        name: f"{rows:,} of {counted(columns[name].count, 'row')} {'are' if rows > 1 else 'is'} "
        f"{each.spelled}. If that stands for a missing value, "
        f"{missing if name in safe else f'use where: {each.where(name)}'}."
        for (name, each), rows in zip(found.items(), counts.tolist(), strict=True)
    }


def _count(found: dict[str, oddities.Placeholders], block: Block) -> Indices:
    return oddities.row_counts(found, block.columns)


def sentences(name: str, sums: ColumnSums, rows: int, role: str | None) -> Iterator[str]:
    """`role` is 'identifier', 'code' or 'uneven', where the column looks like one."""
    typed, numbers = spell(Column(name)), sums.numbers
    if sums.missing == rows:
        yield "It has no values."
        return
    if numbers is not None and (infinite := rows - sums.missing - numbers.count):
        yield (
            f"It is infinite in {counted(infinite, 'row')}, left out here. "
            f"For a fit, use where: abs({typed}) < 1e300."
        )
    # Levels are exact, where the ends of long whole numbers are rounded.
    if len(sums.levels.keys) == 1 if sums.levels else numbers and numbers.least == numbers.most:
        yield "It never varies."
    if numbers is not None and not numbers.squarable:
        yield "Its values are too large or too small to square. Change the units."
    if role == "identifier":
        many = "" if numbers or sums.levels else f", with over {MOST_LABELS:,} levels"
        yield f"It looks like an identifier (ID){many}. Leave it out: - {typed}."
    elif role == "code":
        yield f"It looks like a code, not a quantity. Use C({typed})."
    elif role == "uneven":
        yield f"It explains far more as a category than as a line, as a code would. Try C({typed})."
    if role != "identifier" and sums.levels and isinstance(sums.levels.keys, tuple):
        yield from label_notes(name, sums.levels.keys)
