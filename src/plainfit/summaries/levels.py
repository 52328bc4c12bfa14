"""Number the distinct values of columns, and count the rows in each combination of them.

Unlike a category in a formula, a column here may have millions of values, and needs no label each.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Codes, Values
from plainfit.integers import LONG, unrounded
from plainfit.lazy import lazy
from plainfit.linalg import Floats, Indices, Mask
from plainfit.summaries.groups import Keys, keys_and_codes, sums_by_group, united

# Up to this many, cells that repeat cost less to keep than to look for.
_MOST_LOOSE_CELLS = 12_000_000


@dataclass(frozen=True, eq=False)
class Index:
    """Distinct labels, or else distinct numbers in rising order."""

    labels: tuple[str, ...]
    numbers: NDArray[Any]

    @staticmethod
    def of(keys: Keys) -> "Index":
        if isinstance(keys, tuple):
            return Index(keys, np.empty(0))
        return (
            Index(tuple(map(str, keys)), np.empty(0)) if keys.dtype == object else Index((), keys)
        )

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        return Index, (self.labels, self.numbers)

    def __len__(self) -> int:
        return len(self.labels) or len(self.numbers)

    def taken(self, places: Indices) -> "Index":
        if self.labels:
            return replace(self, labels=tuple(map(self.labels.__getitem__, places.tolist())))
        return replace(self, numbers=self.numbers[places])

    def find(self, values: Values) -> Indices:
        """Each one's place; -1 if it is missing or not among them."""
        if isinstance(values, Codes):
            labels, codes = values.labels, values.codes
            if len(labels) > len(codes):
                used, codes = np.unique(codes, return_inverse=True)
                labels = tuple(labels[code] if code >= 0 else None for code in used.tolist())  # type: ignore[misc]
            return np.array([*(self._places.get(each, -1) for each in labels), -1]).take(codes)
        exact = unrounded(values)
        found = self._numbers_found(np.asarray(exact))
        return found if exact is values else np.where(np.isnan(values), -1, found)

    def _numbers_found(self, values: NDArray[Any]) -> Indices:
        keys = self.numbers
        if self.labels or values.dtype == object or not (len(keys) and len(values)):
            spelled = (str(int(each)) if each % 1 == 0 else "" for each in values.tolist())
            return np.array([self._places.get(each, -1) for each in spelled], dtype=np.intp)
        if self._table is not None and keys[0] <= values.min() and values.max() <= keys[-1]:
            whole = values.astype(np.intp)
            if values.dtype.kind != "f" or (whole == values).all():
                whole -= int(keys[0])
                return whole if len(self._table) == len(keys) else self._table.take(whole)
        elif self._table is not None:
            inside = (keys[0] <= values) & (values <= keys[-1])
            places = np.full(len(values), -1)
            places[inside] = self._numbers_found(values[inside])
            return places
        with np.errstate(invalid="ignore", over="ignore"):
            alike = values.astype(keys.dtype, copy=False)
        places = np.minimum(keys.searchsorted(alike), len(keys) - 1)
        return np.where(keys[places] == (alike if keys.dtype.kind == "f" else values), places, -1)

    @lazy
    def _places(self) -> dict[str, int]:
        return {label: at for at, label in enumerate(self.labels or map(str, self.numbers))}

    @lazy
    def _table(self) -> Indices | None:
        """For whole numbers that lie close together: the place of each in their span."""
        keys, low, high = self.numbers, self.numbers[0].item(), self.numbers[-1].item()
        if max(-low, high) >= LONG or high - low > 8 * len(keys) + 1_000_000:
            return None
        if ((whole := keys.astype(np.intp)) != keys).any():
            return None
        table = np.full(int(high - low) + 1, -1)
        table[whole - int(low)] = np.arange(len(keys))
        return table


@dataclass(frozen=True, eq=False)
class Grouping:
    """The combinations of some columns' values that occur, numbered from 0."""

    indexes: tuple[Index, ...]
    pairs: tuple[Index, ...] = ()
    """For each column after the first: its pairs with the combinations of those before it."""

    @staticmethod
    def of(indexes: Sequence[Index], codes: Sequence[Indices]) -> tuple["Grouping", Indices]:
        """With each row's level. Some levels may have no rows."""
        pairs, levels = [], codes[0]
        for index, own in zip(indexes[1:], codes[1:], strict=True):
            keys, levels = keys_and_codes(levels.astype(np.intp) * len(index) + own)
            pairs.append(Index.of(keys))
        return Grouping(tuple(indexes), tuple(pairs)), levels

    def __len__(self) -> int:
        return len((self.pairs or self.indexes)[-1])

    def only(self, levels: Mask) -> "Grouping":
        """With these levels alone, in the same order, and no value that only the others have."""
        if not self.pairs:
            return self if levels.all() else Grouping((self.indexes[0].taken(levels.nonzero()[0]),))
        indexes, codes = [], []
        for index, members in zip(self.indexes, self.members(), strict=True):
            used = np.bincount(members[levels], minlength=len(index)) > 0
            indexes.append(index.taken(used.nonzero()[0]))
            codes.append((used.cumsum() - 1)[members[levels]])
        pairs, own = [], codes[0]
        for index, later in zip(indexes[1:], codes[1:], strict=True):
            keys, own = np.unique(own * len(index) + later, return_inverse=True)
            pairs.append(Index.of(keys))
        return Grouping(tuple(indexes), tuple(pairs))

    def find(self, columns: Sequence[Values]) -> Indices:
        levels = self.indexes[0].find(columns[0])
        for index, pairs, values in zip(self.indexes[1:], self.pairs, columns[1:], strict=True):
            own = index.find(values)
            levels = pairs.find(
                np.where(np.minimum(levels, own) < 0, -1, levels * len(index) + own)
            )
        return levels

    def members(self) -> list[Indices]:
        """For each column, each level's place in its index."""
        levels, later = np.arange(len(self)), list[Indices]()
        for index, pairs in zip(self.indexes[:0:-1], self.pairs[::-1], strict=True):
            levels, own = np.divmod(pairs.numbers[levels], len(index))
            later.insert(0, own)
        return [levels, *later]


class Cells(NamedTuple):
    """Combinations of values. One may be listed more than once."""

    keys: Sequence[Keys]
    codes: Sequence[Indices]
    """For each column, each cell's place among its keys."""
    rows: Floats | None
    """None where each cell is one row."""
    weights: Floats | None
    """None where they are the rows."""

    @property
    def size(self) -> int:
        return len(self.codes[0])

    @property
    def indexes(self) -> list[Index]:
        return list(map(Index.of, self.keys))

    @property
    def total_weights(self) -> Floats | None:
        return self.rows if self.weights is None else self.weights

    def taken(self, cells: Mask) -> "Cells":
        sums = (None if each is None else each[cells] for each in (self.rows, self.weights))
        return Cells(self.keys, [each[cells] for each in self.codes], *sums)

    def distinct(self) -> "Cells":
        shape = tuple(map(len, self.keys))
        if is_small := prod(shape) <= self.size:
            cells, size = self.codes[0].astype(np.intp, copy=len(shape) > 1), prod(shape)
            for own, count in zip(self.codes[1:], shape[1:], strict=True):
                cells *= count
                cells += own
        else:
            grouping, cells = Grouping.of(self.indexes, self.codes)
            size = len(grouping)
        rows = np.bincount(cells, self.rows, size).astype(float)
        met = np.flatnonzero(rows)
        codes = np.unravel_index(met, shape) if is_small else [e[met] for e in grouping.members()]
        weights: Any = None if self.weights is None else np.bincount(cells, self.weights, size)[met]
        return Cells(self.keys, codes, rows[met], weights)


@dataclass(frozen=True)
class CellCounts:
    """The `Cells` of some blocks. Memory follows the combinations that occur, or a fixed floor."""

    parts: tuple[Cells, ...]
    room: int = 0
    """How many may gather before repeats are looked for again."""

    @staticmethod
    def of(columns: Sequence[Values], weights: Floats | None) -> "CellCounts":
        """For values of which none is missing."""
        keys, codes = zip(*map(keys_and_codes, columns), strict=True)
        cells = Cells(keys, codes, None, weights)
        if 0 < 2 * prod(map(len, keys)) <= cells.size:
            return CellCounts((cells.distinct(),))
        return CellCounts((cells._replace(codes=[each.astype(np.int32) for each in codes]),))

    def merge(self, later: "CellCounts") -> "CellCounts":
        both = CellCounts(self.parts + later.parts, max(self.room, later.room))
        if sum(part.size for part in both.parts) <= max(both.room, _MOST_LOOSE_CELLS):
            return both
        cells = both.joined().distinct()
        return CellCounts((cells,), 3 * cells.size)

    def joined(self) -> Cells:
        parts = [part for part in self.parts if part.size] or list(self.parts[:1])
        if len(parts) == 1:
            return parts[0]
        ends, keys, codes = np.cumsum([part.size for part in parts]), [], []
        for column in range(len(parts[0].keys)):
            every, places = united([part.keys[column] for part in parts])
            keys.append(every)
            codes.append(np.empty(ends[-1], dtype=np.int32))
            for part, own, end in zip(parts, places, ends.tolist(), strict=True):
                out = codes[-1][end - part.size : end]
                if len(own) == own[-1] - own[0] + 1 and not isinstance(every, tuple):
                    np.add(part.codes[column], int(own[0]), out=out, casting="unsafe")
                else:
                    own.astype(np.int32).take(part.codes[column], out=out, mode="clip")
        rows = weights = None
        if any(part.rows is not None for part in parts):
            rows = np.concatenate([np.ones(p.size) if p.rows is None else p.rows for p in parts])
        if parts[0].weights is not None:
            weights = np.concatenate([part.weights for part in parts])
        return Cells(keys, codes, rows, weights)


@dataclass(frozen=True)
class LevelSums:
    """Sums in each of a known number of levels. A block costs its own rows, not all the levels."""

    size: int
    parts: tuple[tuple[Indices | slice, Floats], ...]
    """Levels, which may repeat unless they are a slice, and a row of sums for each."""

    @staticmethod
    def of(size: int, levels: Indices, columns: Floats) -> "LevelSums":
        """`columns` has a row for each column."""
        low, high = (int(levels.min()), int(levels.max()) + 1) if len(levels) else (0, 0)
        if high - low > len(levels):
            return LevelSums(size, ((levels, columns.T),))
        sums = sums_by_group(columns, None, levels - low if low else levels, high - low)
        return LevelSums(size, ((slice(low, high), sums),))

    def merge(self, later: "LevelSums") -> "LevelSums":
        both = LevelSums(self.size, self.parts + later.parts)
        if sum(len(sums) for _, sums in both.parts) <= 2 * self.size:
            return both
        return LevelSums(self.size, ((slice(None), both.total()),))

    def total(self) -> Floats:
        total = np.zeros((self.size, self.parts[0][1].shape[1]))
        for levels, sums in self.parts:
            if isinstance(levels, slice):
                total[levels] += sums
        if loose := [part for part in self.parts if not isinstance(part[0], slice)]:
            levels, sums = (np.concatenate(each) for each in zip(*loose, strict=True))
            total += sums_by_group(sums.T, None, levels, self.size)
        return total
