"""What a source hands to a design: a run of rows, as typed NumPy columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count, product, repeat
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from plainfit.integers import concatenated
from plainfit.notes import Note

Kind: TypeAlias = Literal["number", "boolean", "date", "category"]

# The usual ways to write a gap. A category keeps them as levels, until `missing` or `fill` asks.
MARKERS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "<na>", "\\n", "?", ".", "..", "..."}
    | {"-", "--", "–", "—", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
MARKERS_IN_ANY_CASE = frozenset(
    "".join(letters) for marker in MARKERS for letters in product(*({c, c.upper()} for c in marker))
)


def as_seen(label: str) -> str:
    """Without the differences that no printout shows: no-break spaces, and NULs as padding."""
    return label.rstrip("\0").replace("\u00a0", " ").replace("\u202f", " ")


class Notation(NamedTuple):
    """How a column's cells were written. New cells that leave it open are read the same way."""

    sign: str = ""
    """Of a currency, or %."""
    decimal: str | None = None
    date_order: str | None = None
    first_year: int | None = None
    missing: frozenset[str] = frozenset()


class Period(NamedTuple):
    """The step from one time to the next."""

    step: float
    scale: Literal["number", "month", "clock", "elapsed"]
    """The last two are in microseconds: as the zone's clocks show them, or as they pass."""


@dataclass(frozen=True)
class ColumnType:
    kind: Kind
    levels: tuple[str, ...] | None = None
    """A category's declared order (an Enum, a pandas Categorical), if it has one."""
    single: bool = False
    """Stored as float32, so good to 7 digits only."""
    zone: str | None = None
    """Where a date's clocks are, as `dates` names it, if that is known."""
    codes: tuple[tuple[str, str], ...] = ()
    """Each code, with the label that it stands for."""
    notation: Notation | None = Notation()  # noqa: RUF009
    """None if it is not known."""
    heading: str | None = None
    """Its name in the frame given to `fit_arrays`, if the model calls it something else."""
    version_1: bool = False
    """From a model file of that version, whose labels, comparisons and fills stay as they were."""
    period: Period | None = None
    """If it is the time of a model's lags."""

    def __hash__(self) -> int:
        """Quick, since every fit looks its plan up by its columns' types."""
        return len(self.kind)


@dataclass(frozen=True)
class Codes:
    """A category. Row i holds `labels[codes[i]]`, or is missing where the code is -1.

    The labels are distinct and in any order. They belong to this block alone, and some may be
    unused.
    """

    codes: NDArray[np.signedinteger[Any]]
    labels: tuple[str, ...]

    @staticmethod
    def merging(codes: NDArray[Any], labels: Sequence[str]) -> "Codes":
        """From labels that may repeat."""
        raw, distinct = Codes(codes, tuple(labels)), tuple(dict.fromkeys(labels))
        return raw if len(distinct) == len(labels) else Codes(raw.among(distinct), distinct)

    def among(self, labels: Sequence[str]) -> NDArray[np.intp]:
        """Where each row's label stands among these; -1 if it is missing or is not there."""
        return np.append(positions(self.labels, labels), -1).take(self.codes)

    def filled(self, label: str) -> "Codes":
        labels = tuple(dict.fromkeys((*self.labels, label)))
        return Codes(np.where(self.codes < 0, np.intp(labels.index(label)), self.codes), labels)


def united_labels(parts: Sequence[Sequence[str]]) -> tuple[tuple[str, ...], list[NDArray[np.intp]]]:
    """All the labels, and where those of each part stand among them."""
    first = tuple(parts[0])
    if all(part == first for part in parts[1:]):
        return first, [np.arange(len(first))] * len(parts)
    every = list(chain.from_iterable(parts))
    labels = tuple(dict.fromkeys(every))
    return labels, np.split(positions(every, labels), np.cumsum(list(map(len, parts[:-1]))))


def positions(labels: Sequence[str], among: Sequence[str]) -> NDArray[np.intp]:
    """Where each label stands among others, or -1."""
    place = dict(zip(among, count()))
    return np.fromiter(map(place.get, labels, repeat(-1)), np.intp, len(labels))


# Numbers are read-only views where possible, of any real dtype and stride, with NaN for missing.
# Long whole numbers with gaps keep their last digits, as `integers` describes.
# A boolean is 0 or 1, and a date is days since 1970-01-01 UTC, with the time of day as a fraction.
Values: TypeAlias = NDArray[Any] | Codes
V = TypeVar("V", bound=Values)


@dataclass(frozen=True)
class Block:
    """Consecutive rows."""

    rows: int
    columns: Mapping[str, Values]
    notes: tuple[Note, ...] = ()
    """Sentences on what reading assumed. A fit keeps each distinct one."""
    totals: tuple[int, ...] = ()
    """Rows that only add up others. They are missing throughout, and the notes speak of them."""
    empty: tuple[int, ...] = ()
    """Rows of a file that have no cell filled. They keep their place, and count as nothing."""
    start: int | None = None
    """The rows before it in its table, if the pass is `ordered`."""


def taken(values: V, rows: NDArray[np.intp] | slice | None) -> V:
    if rows is None:
        return values
    if isinstance(values, Codes):
        return Codes(taken(values.codes, rows), values.labels)  # type: ignore[return-value]
    is_plain = type(values) is np.ndarray and values.flags.c_contiguous
    if is_plain and isinstance(rows, np.ndarray) and rows.dtype.kind == "i":  # twice as fast
        return values.take(rows, axis=-1)  # type: ignore[return-value]
    return values[..., rows]  # type: ignore[return-value]


def without_unused_labels(values: Codes) -> Codes:
    used, codes = np.unique(np.append(values.codes, -1), return_inverse=True)
    return Codes(codes[:-1] - 1, tuple(values.labels[code] for code in used[1:].tolist()))


def rows_at(block: Block, index: NDArray[np.intp]) -> Block:
    """A copy of these rows, which does not keep the block alive."""
    return Block(len(index), {name: taken(values, index) for name, values in block.columns.items()})


def joined(parts: Sequence[Values]) -> Values:
    """One column from its blocks."""
    if len(parts) == 1:
        return parts[0]
    if categories := [part for part in parts if isinstance(part, Codes)]:
        labels, places = united_labels([part.labels for part in categories])
        pairs = zip(places, categories, strict=True)
        return Codes(np.concatenate([np.append(new, -1)[old.codes] for new, old in pairs]), labels)
    return concatenated([part for part in parts if not isinstance(part, Codes)])


def joined_blocks(blocks: Sequence[Block]) -> Block:
    """Their columns alone, end to end."""
    columns = {name: joined([each.columns[name] for each in blocks]) for name in blocks[0].columns}
    return Block(sum(each.rows for each in blocks), columns)


def row_count(values: Values) -> int:
    return len(values.codes if isinstance(values, Codes) else values)
