"""Search a whole table for marked rows, in one pass, and give the verdict on each."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainfit.blocks import MARKERS
from plainfit.data import totals
from plainfit.data.grid import Chunk, Grid, Origin, Unusable, reading_with
from plainfit.data.text.convert import as_text
from plainfit.data.totals import Judgement, Ledger, Mark, Outcome
from plainfit.data.totals.suspicion import filled_rows, is_text, sums_a_run
from plainfit.errors import PlainfitError, listed
from plainfit.formatting import capitalized
from plainfit.linalg import Floats, Indices, Mask
from plainfit.tables import unnamed

# A row's key is its position in its file, with the file's number above this many bits.
FILE_BITS = 40
# A label that more rows have is a level, whatever they hold. This bounds the memory.
_MOST_ENTRIES = 200_000
_MOST_NAMED = 3
_MOST_LONE = 256
_UNIT_ROWS = 2_048


class Page(NamedTuple):
    """A chunk of one file, with all its text."""

    file: int
    chunk: Chunk
    places: Sequence[int]
    numbers: Sequence[NDArray[Any]]
    """The columns in use, which lie at those places."""


def text_columns(grid: Grid) -> dict[int, bool]:
    """The columns to search, and whether each begins as plain numbers, which are quicker."""
    usable = []
    for at in grid.text_columns():
        with suppress(Unusable):
            grid.stored(at)
            usable.append(at)
    if not grid.parses_numbers:
        return dict.fromkeys(usable, False)
    texts = {at: as_text(cells) for at, cells in grid.sample(usable).cells.items()}
    return {
        at: t.cast(pl.Float64, strict=False).count() == t.count() > 0 for at, t in texts.items()
    }


class Verdict(NamedTuple):
    """The rows to leave out, to refuse or to point out, in order."""

    names: tuple[str, ...]
    keys: NDArray[Any]
    marks: NDArray[Any]
    outcomes: NDArray[Any]
    columns: NDArray[Any]

    def within(self, file: int, chunk: Chunk) -> tuple[Indices, Indices]:
        """The entries that lie in the chunk, and their rows there."""
        if not (len(self.keys) and chunk.rows):
            return np.empty(0, np.intp), np.empty(0, np.intp)
        keys = chunk.positions() + (file << FILE_BITS)
        entries = np.arange(*self.keys.searchsorted([keys[0], keys[-1] + 1]))
        rows = keys.searchsorted(self.keys[entries])
        held = keys[rows] == self.keys[entries]  # a sample skips rows
        return entries[held], rows[held]

    def notes(self, entries: Indices, rows: Indices, chunk: Chunk) -> list[str]:
        notes = []
        for outcome, (one, many) in _NOTES.items():
            every = np.flatnonzero(self.outcomes == outcome)
            few = bool(one) and len(every) <= _MOST_NAMED
            for row in rows[np.isin(entries, every if few else every[:1])].tolist():
                at = chunk.place(row)
                notes.append(f"{capitalized(at)} {one}" if few else many.format(len(every), at))
        return notes

    def refusal(self, entry: int, place: str, origin: Origin) -> PlainfitError:
        adding, others = (
            [name for name, held in zip(self.names, self.columns[entry], strict=True) if held == to]
            for to in (1, -1)
        )
        finding = "it has no label, but is the sum of the rows above in every column in use"
        if self.marks[entry] != Mark.NONE:
            mark = "has no name" if self.marks[entry] == Mark.BLANK else "is labelled like one"
            finding = (
                f"it {mark}, and is the sum or the mean of other rows in {listed(adding)}, but "
                f"not in {listed(others)}"
            )
        drop, keep = (reading_with("totals", choice, origin) for choice in ("drop", "keep"))
        return PlainfitError(
            f"{capitalized(place)} may be a totals row: {finding}.\n"
            f"To leave it out, {drop}. If it is data, {keep}."
        )


_NOTES = {
    Outcome.LEFT_OUT: (
        "is a totals row, and is left out.",
        "Left out {:,} totals rows; the first is {}.",
    ),
    Outcome.LEVEL: (
        "",
        "Kept {:,} rows that add up others, since their label is an ordinary level of its column; "
        "the first is {}. Reading with totals='drop' leaves them out.",
    ),
    Outcome.KEPT: (
        "is labelled like a totals row, but adds up no other rows, so it is kept. Reading with "
        "totals='drop' leaves it out.",
        "Kept {:,} rows that are labelled like totals, but add up no other rows; the first is {}. "
        "Reading with totals='drop' leaves them out.",
    ),
}


class _Label(NamedTuple):
    file: int
    column: int
    text: str


@np.errstate(all="ignore")
def verdict_on(pages: Iterable[Page], names: Sequence[str], in_file: bool, drop: bool) -> Verdict:
    """`names` are the columns in use. With `drop`, labelled and doubtful rows are left out."""
    search = _Search(len(names))
    for page in pages:
        search.read(page)
    if not search.keys:
        return Verdict((), *[np.empty(0)] * 4)
    keys, labels = np.concatenate(search.keys), np.concatenate(search.labels)
    files, values = keys >> FILE_BITS, np.concatenate(search.values)
    known = list(search.numbering)
    marks = np.array([*map(search.mark_of, known), Mark.NONE])[labels]
    filled = np.isfinite(values).any(axis=1)
    last = np.isin(keys, list(search.last.values()))
    marks[last & (marks < Mark.PHRASE) & np.isin(files, search.nameless())] = Mark.BLANK

    def of_labels(flags: Iterable[bool]) -> Mask:
        found: Mask = np.array([*flags, False])[labels]
        return found

    called_mean = of_labels(totals.names_mean(label.text) for label in known)
    ledger = Ledger(files, marks, called_mean, values, np.concatenate(search.between), search.units)
    outcomes, columns = _judged(ledger, of_labels(map(search.is_among_names, known)))
    outcomes[np.isin(keys, search.subtotals) & (marks > Mark.LEVEL)] = Outcome.LEFT_OUT
    if in_file:
        unmarked = last & (marks < Mark.PHRASE)
        unmarked &= totals.sum_everything(ledger, unmarked | (outcomes == Outcome.LEFT_OUT))
        doubtful = unmarked & (outcomes == Outcome.KEPT)
        outcomes[doubtful], marks[doubtful] = Outcome.DOUBTFUL, Mark.NONE
    # "Total" in a column of numbers, with no number beside it, is nothing to keep.
    in_numbers = of_labels((label.file, label.column) in search.in_use for label in known)
    outcomes[in_numbers & ~filled & (marks == Mark.LABEL)] = Outcome.LEFT_OUT
    told = (outcomes != Outcome.KEPT) | ((marks == Mark.LABEL) & filled)
    if drop:
        outcomes[told] = Outcome.LEFT_OUT
    return Verdict(tuple(names), keys[told], marks[told], outcomes[told], columns[told])


def _judged(ledger: Ledger, among_names: Mask) -> Judgement:
    marks = ledger.marks

    def judged(*trials: Mask) -> Judgement:
        found = Judgement(np.zeros(len(marks), int), np.zeros(ledger.values.shape, int))
        for tried in {trial.tobytes(): trial for trial in trials}.values():
            totals.judge(ledger, tried, found)
        return found

    marked, levels = marks > Mark.LEVEL, marks == Mark.LEVEL
    # A total counts a firm named Total, or a last row with no name. So it is also tried without
    # the weaker marks, with only the marks at its own end, and, as the largest of them, alone.
    data = np.cumsum(ledger.between[:, 0].any(axis=1) | ~marked)
    first, last = (ledger.files.searchsorted(ledger.files, side) for side in ("left", "right"))
    at_an_end = (data == data[last - 1]) | (data == np.append(0, data)[first])
    sizes = np.nansum(abs(ledger.values), axis=1) * marked
    largest = marked & (np.arange(len(marks)) == sizes.argmax())
    found = judged(marked, marks > Mark.PHRASE, marks == Mark.LABEL, marked & at_an_end, largest)
    if levels.any():
        # A label that recurs marks subtotals if all its rows add up, and a grand total goes with
        # them or the other rows are named one by one.
        wider = judged(marked | levels)
        if (wider.outcomes[levels] == Outcome.LEFT_OUT).all():
            together = levels[1:] & levels[:-1] & ~ledger.between[1:, 0].any(axis=1)
            grand = together.any() or wider.outcomes[marked].any()
            if grand or among_names[levels].all():
                return wider
            found.outcomes[levels] = Outcome.LEVEL
    return found


class _Search:
    """Gathers the entries of a Ledger, and what tells a mark from an ordinary level."""

    def __init__(self, width: int) -> None:
        self.keys: list[NDArray[Any]] = []
        self.labels: list[NDArray[Any]] = []
        self.values: list[Floats] = []
        self.between: list[Floats] = []
        self.units = np.ones(width)
        self.numbering: dict[_Label, int] = {}
        self.last: dict[int, int] = {}
        """By file, the key of its last row of numbers."""
        self.in_use: set[tuple[int, int]] = set()
        self.subtotals: list[int] = []
        """The keys of rows that are called subtotals, and sum some rows next to them."""
        self._counts: Counter[_Label] = Counter()
        self._recurs: dict[tuple[int, int], bool] = {}
        self._blanks: Counter[tuple[int, int]] = Counter()
        self._blank_at_last: dict[int, Collection[int]] = {}
        self._worded: set[tuple[int, int]] = set()

    def read(self, page: Page) -> None:
        file, chunk = page.file, page.chunk
        values = np.array(page.numbers, dtype=np.float64).T
        filled = filled_rows(page.numbers, slice(None))
        self.in_use |= {(file, at) for at in page.places}
        texts = {
            at: unnamed(as_text(c))
            for at, c in chunk.cells.items()
            if not isinstance(c, np.ndarray)
        }
        labels, commonness = np.full(chunk.rows, -1), np.full(chunk.rows, np.inf)
        for at, text in texts.items():
            self._find_labels(file, at, text, labels, commonness)
        is_entry = labels >= 0
        keys = chunk.positions() + (file << FILE_BITS)
        if filled.any():
            last = int(np.flatnonzero(filled)[-1])
            is_entry[last], self.last[file] = True, int(keys[last])
            self._find_blanks(file, texts, filled, last)
        rows = np.flatnonzero(is_entry)
        if not len(rows):
            return
        others = np.where(is_entry[:, None], np.nan, values)
        if len(rows) <= _MOST_LONE:
            self._find_subtotals(values, labels, keys)
        shown = totals.units(others[:: chunk.rows // _UNIT_ROWS + 1])
        self.units = np.minimum(self.units, shown.min(axis=0))
        # No number follows the last entry, so the sums that end at entries take in every row.
        between = np.add.reduceat(totals.moments(others), np.append(0, rows[:-1] + 1))
        self.keys.append(keys[rows])
        self.labels.append(labels[rows])
        self.values.append(values[rows])
        self.between.append(between)

    def _find_labels(
        self, file: int, at: int, text: pl.Series, labels: NDArray[Any], commonness: Floats
    ) -> None:
        hits = text.str.contains(totals.MARK)
        if not hits.any():
            return
        others = text.filter(~hits & (text != ""))
        self._recurs.setdefault((file, at), totals.recur(len(others), others.n_unique()))
        found = pl.DataFrame({"cell": text.filter(hits), "row": hits.arg_true()})
        for cell, rows in found.group_by("cell").agg("row").iter_rows():
            label = _Label(file, at, cell)
            self._counts[label] += len(rows)
            if self._counts[label] <= _MOST_ENTRIES or not totals.can_be_level(cell):
                # Of two labels in a row, the rarer is less likely to be a level.
                rarer = np.array(rows)[commonness[rows] > len(rows)]
                labels[rarer] = self.numbering.setdefault(label, len(self.numbering))
                commonness[rarer] = len(rows)

    def _find_subtotals(self, values: Floats, labels: NDArray[Any], keys: NDArray[Any]) -> None:
        """Where only some groups have one, no other mark shows where its run begins."""
        known = list(self.numbering)
        for row in np.flatnonzero(labels >= 0).tolist():
            text, telling = known[labels[row]].text, int(np.count_nonzero(values[row]))
            if totals.names_subtotal(text, telling) and sums_a_run([*values.T], row):
                self.subtotals.append(int(keys[row]))

    def _find_blanks(
        self, file: int, texts: Mapping[int, pl.Series], filled: Mask, last: int
    ) -> None:
        blank_at_last = []
        for at, text in texts.items():
            if is_text(text[int(filled.argmax())]):
                self._worded.add((file, at))
            if self._blanks[file, at] < 2:
                folded = text.fill_null("").str.strip_chars().str.to_lowercase()
                blank = folded.is_in(list(MARKERS)).to_numpy() & filled
                self._blanks[file, at] += int(blank.sum())
                blank_at_last += [at] * bool(blank[last])
        self._blank_at_last[file] = blank_at_last

    def nameless(self) -> list[int]:
        """The files whose last row alone has no text in some column."""
        return [
            file
            for file, columns in self._blank_at_last.items()
            if any(self._blanks[file, at] == 1 and (file, at) in self._worded for at in columns)
        ]

    def is_among_names(self, label: _Label) -> bool:
        return not self._recurs[label.file, label.column]

    def mark_of(self, label: _Label) -> Mark:
        count, text = self._counts[label], label.text
        if count > 1 and totals.can_be_level(text) and label[:2] not in self.in_use:
            if count > _MOST_ENTRIES:
                return Mark.NONE
            if not self.is_among_names(label) or not totals.says_total(text):
                return Mark.LEVEL
        return totals.mark_of(text)
