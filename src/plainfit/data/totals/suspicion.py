"""A quick look at a chunk for any sign of totals, so that clean data is never searched for them.

A short table has all its text looked at. A long one has the text that is cheap to reach, its first
and last rows, and any row whose number dwarfs the others or is the sum of its neighbours.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Codes
from plainfit.data import totals
from plainfit.data.grid import LABEL_COLUMNS, SEARCHED_LEVELS, Chunk, Grid, Words
from plainfit.data.text.rules import NUMBER_FORMS, form_of
from plainfit.linalg import Mask

Numbers: TypeAlias = Sequence[NDArray[Any]]
Row: TypeAlias = dict[int, str | None]

SHORT_ROWS = 512
_STRETCHES, _LONGEST_RUN, _TAIL_ROWS = 16, 1_024, 16


def filled_rows(numbers: Numbers, rows: slice) -> Mask:
    return np.asarray(~np.isnan([values[rows] for values in numbers]).all(axis=0))


def is_text(cell: str | None) -> bool:
    return cell is not None and form_of(cell) not in ("missing", *NUMBER_FORMS)


def at_the_ends(grid: Grid, chunk: Chunk, numbers: Numbers, in_file: bool) -> bool:
    last = _last_filled(numbers, chunk.rows) if chunk.last else None
    if in_file and last is not None and _may_be_sum(numbers, last, chunk.first):
        return True
    if not chunk.rows or not grid.text_columns():
        return False
    if chunk.first and chunk.last and chunk.rows <= SHORT_ROWS:
        if not chunk.raw:
            chunk = chunk._replace(words=partial(_part_of, chunk.words(range(chunk.rows))))
        labels = _labels(chunk, range(chunk.rows))
        if not all(labels.values()) or any(map(totals.says_total, labels)):
            return True
    elif chunk.first and _first_is_marked(grid, chunk, numbers):
        return True
    if last is None:
        return False
    # A query reaches its other columns only by running again, which a long one is seldom worth.
    is_costly = grid.scanned and grid.rows is None and not chunk.first
    if is_costly and not (_towers(numbers, last) or sums_a_run(numbers, last)):
        return False
    cells = _cells(chunk, last)
    return _is_labelled(chunk, last, cells, numbers) or _is_nameless(chunk, last, cells, numbers)


def _part_of(words: Words, rows: range) -> Words:
    return {at: cells[rows.start : rows.stop] for at, cells in words.items()}


def _first_is_marked(grid: Grid, chunk: Chunk, numbers: Numbers) -> bool:
    if grid.scanned and not sums_a_run(numbers, 0):
        return False
    return _is_labelled(chunk, 0, _cells(chunk, 0), numbers)


def within(
    grid: Grid, chunk: Chunk, numbers: Numbers, coded: Sequence[Codes], finds_outliers: bool
) -> bool:
    """`coded` are the categories in use. A job that `finds_outliers` needs no search here."""
    if not (chunk.rows and (width := len(grid.text_columns()))):
        return False
    is_whole, is_wide = chunk.first and chunk.last, chunk.all_words and width > LABEL_COLUMNS
    if is_whole and chunk.rows <= SHORT_ROWS and not is_wide:
        return False
    if any(map(_has_mark, chain(coded, chunk.texts()))):
        return True
    if finds_outliers:
        return False
    rows = {*_peaks(numbers, 2, totals.ROUNDING / 4), *(_adding_up(numbers) if is_whole else ())}
    chunk = chunk._replace(words=chunk.all_words or chunk.words)
    return any(_is_labelled(chunk, row, _cells(chunk, row), None) for row in rows)


def _has_mark(cells: Codes | Sequence[str | None]) -> bool:
    """Whether a column holds a label that is no ordinary level of it."""
    if not isinstance(cells, Codes):
        return not all(_labels_in(cells).values())
    labels = cells.labels
    if len(labels) > SEARCHED_LEVELS or not totals.mentions_label("\n".join(labels)):
        return False
    found = (at for at, label in enumerate(labels) if totals.mentions_label(label))
    counts = {
        labels[at]: int(np.count_nonzero(cells.codes == at))
        for at in found
        if totals.is_label(labels[at])
    }
    recurring = totals.recur(len(cells.codes) - sum(counts.values()), len(labels) - len(counts))
    return any(n and not totals.is_level(label, n, recurring) for label, n in counts.items())


@np.errstate(all="ignore")
def _adding_up(numbers: Numbers) -> set[int]:
    """The rows that come nearest to being the sum of the others, or their mean, if near enough."""
    rows, means, distances = set(), [], np.zeros(len(numbers[0]))
    for values in numbers:
        known = values
        if not math.isfinite(total := values.sum(dtype=float)):
            total = (known := values[np.isfinite(values)]).sum(dtype=float)
        misses = np.fmin(abs(values - total / 2), np.inf)
        if misses[row := int(misses.argmin())] <= totals.ROUNDING * abs(total) / 4:
            rows.add(row)
        means.append(mean := float(total / len(known)))
        distances += abs(values - mean) / (abs(mean) or 1)
    row = int(np.fmin(distances, np.inf).argmin())
    is_mean = all(
        any(math.isclose(round(mean, digits), values[row], rel_tol=1e-6) for digits in range(12))
        for values, mean in zip(numbers, means, strict=True)
    )
    return rows | {row} if is_mean else rows


def has_outlier(numbers: Numbers) -> bool:
    """For a chunk whose labels are out of reach: whether some row could be the sum of the rest."""
    return any(
        abs(2 * values.item(row)) * (1 + totals.ROUNDING) >= abs(np.nansum(values))
        for values in numbers
        for row in _peaks([values], 5)
    )


def _last_filled(numbers: Numbers, rows: int) -> int | None:
    if not rows or not numbers:
        return None
    if not math.isnan(numbers[0].item(-1)):
        return rows - 1
    for start in (max(rows - _TAIL_ROWS, 0), 0):
        if len(found := np.flatnonzero(filled_rows(numbers, slice(start, None)))):
            return start + int(found[-1])
    return None


def _cells(chunk: Chunk, row: int) -> Row:
    return {at: column[0] for at, column in chunk.words(range(row, row + 1)).items()}


def _is_labelled(chunk: Chunk, row: int, cells: Row, numbers: Numbers | None) -> bool:
    """Without `numbers`, the row is known to stand out among them."""
    if not (labels := set(filter(totals.is_label, cells.values()))):
        return False
    if any(map(totals.says_total, labels)) and (numbers is None or sums_a_run(numbers, row)):
        return True
    for reach in (2 * _TAIL_ROWS, SHORT_ROWS):
        levels = _labels(chunk, range(max(row - reach, 0), min(row + reach, chunk.rows)))
        if all(map(levels.get, labels)):
            return False
    return True


def _is_nameless(chunk: Chunk, row: int, cells: Row, numbers: Numbers) -> bool:
    """Whether the last row lacks text that all the rows before it have."""
    blank = [at for at, cell in cells.items() if form_of(cell or "") == "missing"]
    for reach in (_TAIL_ROWS, SHORT_ROWS):
        if not blank:
            return False
        rows = range(max(row - reach, 0), row)
        others = np.flatnonzero(filled_rows(numbers, slice(rows.start, row))).tolist()
        words = chunk.words(rows)
        blank = [at for at in blank if at in words and all(is_text(words[at][o]) for o in others)]
    return bool(blank)


def _labels(chunk: Chunk, rows: range) -> dict[str | None, bool]:
    """The labels in these rows, and whether each is an ordinary level of its column."""
    found: dict[str | None, bool] = {}
    if chunk.raw and not totals.mentions_label(chunk.raw(rows)):
        return found
    for cells in chunk.words(rows).values():
        for label, is_level in _labels_in(cells).items():
            found[label] = is_level and found.get(label, True)
    return found


def _labels_in(cells: Sequence[str | None]) -> dict[str, bool]:
    if not totals.mentions_label("\n".join(distinct := list(filter(None, set(cells))))):
        return {}
    counts = Counter(filter(None, cells))
    mentioning = filter(totals.mentions_label, distinct)
    labels = {cell: counts.pop(cell) for cell in mentioning if totals.is_label(cell)}
    recurring = totals.recur(counts.total(), len(counts))
    return {label: totals.is_level(label, count, recurring) for label, count in labels.items()}


@np.errstate(over="ignore", invalid="ignore")
def _may_be_sum(numbers: Numbers, row: int, whole: bool) -> bool:
    """Of the rows above, in every column. `whole` says that no rows come earlier."""
    if whole:
        return row >= totals.FEWEST_UNMARKED and all(
            abs(np.nansum(values[:row], dtype=float) - values.item(row))
            <= 2 * totals.ROUNDING * abs(values.item(row))
            for values in numbers
        )
    return _towers(numbers, row) and all(
        abs(values.item(row)) * (1 + totals.ROUNDING) >= abs(np.nansum(values[:row], dtype=float))
        for values in numbers
        if np.fmin.reduce(values) >= 0
    )


def _towers(numbers: Numbers, row: int) -> bool:
    above = slice(max(row - _LONGEST_RUN, 0), row)
    return any(
        abs(values.item(row)) > 1.5 * np.fmax.reduce(abs(values[above]), initial=0)
        for values in numbers
    )


def _peaks(numbers: Numbers, factor: int, slack: float = 1e-6) -> Iterator[int]:
    """Rows whose number is this many times the next largest, or the sum of a run beside it."""
    if (rows := len(numbers[0])) < 3:
        return
    step = rows // _STRETCHES + 1
    edges = np.arange(0, rows, step)
    highs, lows = (
        np.array([extreme.reduceat(values, edges) for values in numbers], dtype=float)
        for extreme in (np.fmax, np.fmin)
    )
    sizes = np.fmax(np.fmax(highs, -lows), 0)
    for at, (second, size) in enumerate(np.sort(sizes)[:, -2:].tolist()):
        if (towers := size > factor * second) or (size and not at):
            start = int(sizes[at].argmax()) * step
            row = start + int((abs(numbers[at][start : start + step]) == size).argmax())
            if towers or sums_a_run(numbers, row, slack):
                yield row


@np.errstate(over="ignore", invalid="ignore")
def sums_a_run(numbers: Numbers, row: int, slack: float = 1e-6) -> bool:
    for side in (1, -1) if numbers else ():
        matches: Any = True
        for values in numbers:
            run = (values[row + 1 :] if side > 0 else values[:row][::-1])[:_LONGEST_RUN]
            sums = np.cumsum(np.where(run == run, run, 0), dtype=float)[1:]
            matches &= abs(sums - values.item(row)) <= slack * abs(values.item(row))
            if not matches.any():
                break
        else:
            return True
    return False
