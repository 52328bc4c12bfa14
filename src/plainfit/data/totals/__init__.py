"""The rule for totals: which labels mark a row, and whether a marked row adds up.

    shop    x    y
    a       1    9
    b       2    7.5
    Total   3   16.5     every column adds up: left out
    Total   3    4       one does and one does not: refused
    Total   8    4       none does: kept

A row may add up the whole table, its own file, or the run of rows above or below it.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plainfit.linalg import Floats, Mask

_SUM = "(?:sub[ -]?)?(?:totals?|totale|totaal|sum|summe|suma)|(?:ins)?gesamt|итого|合计|合計"
_MEAN = "average|avg|mean"
_LABEL = rf"(?:(?:grand|overall) ?)?(?:{_SUM}|{_MEAN})|all|overall"
_PHRASE = rf"(?:grand )?(?:{_SUM})\b.{{1,40}}|.{{1,40}}\b(?:sub)?totals?|all \w+s|gesamt\w+|somme"
# Python and Polars read this alike.
MARK = rf"(?i)^\W*(?:({_LABEL})|{_PHRASE})\W*$"
_STEMS = ("tota", "sum", "somme", "gesamt", "all", "average", "avg", "mean", "итого", "合")

FEWEST_UNMARKED = 10
# Cells are often rounded for display after the total was taken, but not by more than this share.
ROUNDING, _MEAN_ROUNDING = 0.02, 0.05
_DEEPEST_SUBTOTAL = 4


class Mark(IntEnum):
    NONE = 0
    LEVEL = 1
    """A label that is an ordinary level of its column."""
    PHRASE = 2
    """'East total', or 'Total Energies': a mark only if the row is a sum in some column."""
    BLANK = 3
    LABEL = 4


class Outcome(IntEnum):
    LEVEL = -1
    """Kept as an ordinary level, though every row of it adds up."""
    KEPT = 0
    DOUBTFUL = 1
    LEFT_OUT = 2


def mentions_label(text: str) -> bool:
    """A quick look at many cells together, which clears most ordinary text."""
    return any(map(text.lower().__contains__, _STEMS))


def endings(separator: str) -> str:
    """A pattern for how a label may end in delimited text, spelled out since that is quickest."""
    edge = f"\\x{{{ord(separator):x}}}"
    words = ("sum", "mean", "avg", "all")
    alone = "|".join(rf'{word.title()}|{word.upper()}|[{edge}\n"]{word}' for word in words)
    stems = "ubtotal|otal|OTAL|otaal|esamt|verage|VERAGE|verall|того|合计|合計"
    return rf'(?:{stems}|{alone})(?:s|S|e|me|a)?[ ":*]*[{edge}\r\n]'


def mark_of(cell: str | None) -> Mark:
    found = cell and re.match(MARK, cell)
    return Mark.NONE if not found else Mark.LABEL if found[1] else Mark.PHRASE


def is_label(cell: str | None) -> bool:
    return mark_of(cell) is not Mark.NONE


def names_mean(label: str) -> bool:
    return re.search(f"(?i){_MEAN}", label) is not None


def names_subtotal(label: str, columns: int) -> bool:
    """One column equals some run too easily for a name such as "East total" to settle it."""
    name = r"sub[ -]?total" if columns == 1 else r"sub[ -]?total|\w\W+totals?\W*$"
    return columns > 0 and re.search(f"(?i){name}", label) is not None


def says_total(label: str | None) -> bool:
    return "total" in (label or "").lower()


def can_be_level(label: str) -> bool:
    return re.search(r"(?i)\b(?:sub|grand)[ -]?total", label) is None


def is_level(label: str, count: int, others_recur: bool) -> bool:
    return count > 1 and others_recur and can_be_level(label)


def recur(cells: int, distinct: int) -> bool:
    """Whether a column's cells are levels, and not names."""
    return 3 * distinct <= 2 * cells


def moments(values: Floats) -> Floats:
    """For each row, what it adds to each column's count, sum and sum of squares."""
    known = np.isfinite(values)
    values = np.where(known, values, 0.0)
    return np.stack([known, values, values * values], axis=1)


def units(values: Floats) -> Floats:
    """The last decimal place that each value shows, or 0 if it does not seem rounded."""
    found = np.zeros(values.shape)
    for decimals in range(6, -1, -1):
        whole = ~(abs(values.round(decimals) - values) > 1e-7 * abs(values))
        found[whole] = 10.0**-decimals
    return found


class Ledger(NamedTuple):
    """A table as its entries, the rows that may be totals, and the sums of the rows between them.

    The last row of numbers in each file is an entry.
    """

    files: NDArray[Any]
    marks: NDArray[Any]
    called_mean: Mask
    values: Floats
    """Entries by columns."""
    between: Floats
    """The moments of the rows since the entry before."""
    units: Floats
    """The finest in each column."""


class Judgement(NamedTuple):
    outcomes: NDArray[Any]
    columns: NDArray[Any]
    """For each entry and column: 1 if it adds up, -1 if not, and 0 if it shows nothing."""


def judge(ledger: Ledger, tried: Mask, into: Judgement) -> None:
    """Take these entries for totals and the others for data, and keep any better outcome."""
    at = np.flatnonzero(tried)
    for group, is_run in _groups(ledger, tried):
        is_sum, columns = _compared(ledger, at, group)
        rows, summed = group[:, 0].max(axis=1), is_sum.any(axis=1)
        some = (columns > 0).any(axis=1) & (summed | (ledger.marks[at] != Mark.PHRASE))
        every = some & (columns >= 0).all(axis=1) & (rows >= (1 if is_run and len(at) > 1 else 2))
        # There are many runs, and a value is near one's mean too easily.
        some &= (rows >= 2) & (summed | (not is_run))
        outcomes = np.where(every, Outcome.LEFT_OUT, some * Outcome.DOUBTFUL)
        better = outcomes > into.outcomes[at]
        into.outcomes[at[better]], into.columns[at[better]] = outcomes[better], columns[better]


def sum_everything(ledger: Ledger, tried: Mask) -> Mask:
    """Which of these entries are the sum of many rows in every column."""
    at, found = np.flatnonzero(tried), np.zeros_like(tried)
    values = ledger.values[at]
    for group, is_run in _groups(ledger, tried):
        if not is_run:
            counts, sums, squares = group.swapaxes(0, 1)
            is_sum = _compared(ledger, at, group)[0]
            # In a series that doubles, each value comes near to the sum of those before it.
            doubles = np.isclose(3 * squares, values**2, rtol=1e-3, atol=0) & (sums != values)
            telling = is_sum & ~doubles & (counts >= FEWEST_UNMARKED)
            found[at] |= telling.any(axis=1) & (is_sum | (sums == values)).all(axis=1)
    return found


def _groups(ledger: Ledger, tried: Mask) -> Iterator[tuple[Floats, bool]]:
    """The moments of each group that the tried entries may add up, and whether it is a run."""
    if not tried.any():
        return
    through = np.cumsum(ledger.between + moments(ledger.values) * ~tried[:, None, None], axis=0)
    files, here = ledger.files[tried], through[tried]
    edges = np.concatenate([np.zeros_like(through[:1]), through])
    start = edges[ledger.files.searchsorted(files, "left")]
    end = edges[ledger.files.searchsorted(files, "right")]
    yield end - start, False
    yield np.broadcast_to(through[-1], here.shape), False
    for run in _runs_above(files, here, start):
        yield run, True
    for run in _runs_above(files[::-1], -here[::-1], -end[::-1]):
        yield run[::-1], True


def _runs_above(files: NDArray[Any], here: Floats, start: Floats) -> Iterator[Floats]:
    """Of totals that stand together, the second may reach back to the second before them."""
    index = np.arange(len(here))
    counts = here[:, 0]
    apart = (files != np.roll(files, 1)) | (counts != np.roll(counts, 1, axis=0)).any(axis=1)
    first = np.maximum.accumulate(index * apart)
    depths = index - first
    for depth in range(min(depths.max() + 1, _DEEPEST_SUBTOTAL)):
        latest = np.maximum.accumulate(np.where(depths >= depth, index, -1))
        previous = np.append(-1, latest)[first]
        inside = (previous >= 0) & (files[previous] == files)
        run = here - np.where(inside[:, None, None], here[previous], start)
        yield run * (depths >= depth)[:, None, None]


def _compared(ledger: Ledger, at: NDArray[Any], group: Floats) -> tuple[Mask, NDArray[Any]]:
    """Where the entries are the group's sum, and their `Judgement.columns`."""
    values, (counts, sums, squares) = ledger.values[at], group.swapaxes(0, 1)
    size, shown = abs(values), units(values)
    # Good enough for a sum that was taken in float32.
    noise = 1e-6 * size + 1e-9 * np.sqrt(counts * abs(squares))
    slack = np.minimum(np.maximum(ledger.units * np.sqrt(counts + 1), shown / 2), ROUNDING * size)
    is_sum = (abs(values - sums) <= slack + noise) & (squares > 0) & np.isfinite(values)
    # A whole number, such as a year, is taken for a rounded mean only if it is called a mean.
    whole = ledger.called_mean[at, None] * np.minimum(0.5, ROUNDING * size)
    slack = np.where(shown < 1, np.minimum(shown / 2, _MEAN_ROUNDING * size), whole)
    is_mean = abs(values - sums / counts) <= slack + 1e-6 * size + noise / counts
    # A column that never varies shows nothing.
    constant = is_mean & (abs(squares - counts * values**2) <= 1e-9 * squares)
    # Nor does a column of zeros with one other value, which is its own sum.
    lone = is_sum & (squares == values**2) & (counts > 1)
    silent, is_sum = ~np.isfinite(values) | constant | lone, is_sum & ~lone
    return is_sum, np.where(is_sum, 1, np.where(silent, 0, np.where(is_mean, 1, -1)))
