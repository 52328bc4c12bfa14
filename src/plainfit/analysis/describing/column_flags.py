"""What `describe` points out about a column, each with the text that would deal with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np

from plainfit.analysis import oddities
from plainfit.analysis.describing.column_sums import MOST_LABELS, ColumnSums
from plainfit.blocks import Block
from plainfit.core import Floats
from plainfit.errors import counted, listed
from plainfit.formula import Column, spell, spell_number
from plainfit.passes.dataset import Dataset
from plainfit.passes.loop import Pass
from plainfit.sources import base
from plainfit.sources.labels import label_notes

_DISTINCT_SHARE, _FEWEST_LABELS, _FEWEST_NUMBERED = 0.9, 5, 30
# A value inside the range is a spike with this share of the rows, and this many times the next's.
_SPIKE_SHARE, _SPIKE_HEIGHT, _FEWEST_VALUES = 0.05, 5, 20


@dataclass(frozen=True)
class Pile:
    """Values that far more rows have than the rest of the column would suggest."""

    values: tuple[float, ...]
    where: str
    rows: int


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


def piles(data: Dataset, samples: dict[str, Floats], complete: bool) -> dict[str, Pile]:
    """Found in the samples, and counted in all the rows."""
    found = {name: pile for name, values in samples.items() if (pile := _pile(name, values))}
    if complete or not found:
        return found
    counts = data.run(Pass(partial(_count, found), add, base.block_rows(1))).tolist()
    return {
        name: Pile(pile.values, pile.where, int(rows))
        for (name, pile), rows in zip(found.items(), counts, strict=True)
    }


def _pile(name: str, values: Floats) -> Pile | None:
    if spike := oddities.spike(values):
        return Pile(spike.values, spike.where(name), round(spike.share * len(values)))
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < _FEWEST_VALUES:
        return None
    second, first = counts.argsort()[-2:]
    if counts[first] < max(_SPIKE_SHARE * len(values), _SPIKE_HEIGHT * counts[second]):
        return None
    value = float(distinct[first])
    return Pile((value,), f"{spell(Column(name))} != {spell_number(value)}", int(counts[first]))


def _count(found: dict[str, Pile], block: Block) -> Floats:
    matches = (
        np.isin(np.asarray(block.columns[name]), pile.values) for name, pile in found.items()
    )
    return np.array([np.count_nonzero(rows) for rows in matches], dtype=np.float64)


def sentences(
    name: str, sums: ColumnSums, rows: int, role: str | None, pile: Pile | None
) -> Iterator[str]:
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
    if (numbers and numbers.least == numbers.most) or (sums.levels and len(sums.levels.keys) == 1):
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
    if pile is not None and numbers is not None:
        values = listed(list(map(spell_number, pile.values)), "or")
        yield (
            f"A spike: {pile.rows:,} of {counted(numbers.count, 'row')} are {values}. "
            f"If they are placeholders, use where: {pile.where}."
        )
