"""Whole numbers too long for a float64, such as 19-digit identifiers.

Arithmetic rounds them like any number. Comparisons and labels ask for the exact value, which
travels with the rounded one.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

# From here on, a float64 stands for more than one whole number.
LONG = 2**53


class LongInteger(float):
    """One such number, as a formula or a level spells it."""

    def __init__(self, exact: int) -> None:
        self.exact = exact

    def __neg__(self) -> "LongInteger":
        return LongInteger(-self.exact)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LongInteger) and other.exact == self.exact

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.exact)


def number_of(text: str) -> float:
    value = float(text)
    is_long = LONG <= abs(value) < np.inf and text.strip().lstrip("+-").isdigit()
    return LongInteger(int(text)) if is_long else value


def exact(value: float) -> float:
    """As a Python integer, if it is a long one."""
    return value.exact if isinstance(value, LongInteger) else value


class LongIntegers(np.ndarray[Any, np.dtype[np.float64]]):
    """A column of them that NumPy's integers cannot hold: it has gaps, or needs over 64 bits.

    It is floats with NaN, as any column. Indexing keeps `exact`, and all else drops it.
    """

    exact: NDArray[Any] | None = None

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        if self.exact is not None and isinstance(part, LongIntegers):
            part.exact = self.exact[index]
        return part

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __reduce__(self) -> Any:
        return _paired, (np.asarray(self), self.exact)


def _paired(rounded: NDArray[np.float64], wholes: NDArray[Any] | None) -> LongIntegers:
    paired = rounded.view(LongIntegers)
    paired.exact = wholes
    return paired


def unrounded(values: NDArray[Any]) -> NDArray[Any]:
    """The same numbers, to the last digit. What a gap then holds means nothing."""
    if isinstance(values, LongIntegers) and values.exact is not None:
        return values.exact
    return values


def with_gaps(values: NDArray[Any], gaps: Any) -> NDArray[np.float64]:
    """A copy in which these rows, given as a mask or by number, are missing."""
    rounded = np.array(values, dtype=np.float64)
    wholes = unrounded(values)
    is_exact = wholes.dtype.kind != "f" and reaches_long(rounded)
    rounded[gaps] = np.nan
    return _paired(rounded, wholes) if is_exact else rounded


def reaches_long(values: NDArray[Any]) -> bool:
    least, most = float(values.min(initial=0)), float(values.max(initial=0))
    if least != least:  # the searches that pass over gaps are slower
        least, most = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    return most >= LONG or least <= -LONG


def from_polars(wholes: pl.Series) -> NDArray[Any]:
    """Integers of any width, with any nulls."""
    if not wholes.null_count() and wholes.dtype not in (pl.Int128, pl.UInt128):
        return wholes.to_numpy()
    rounded = wholes.cast(pl.Float64).to_numpy()
    if not reaches_long(rounded):
        return rounded
    filled = wholes.fill_null(0)
    for dtype in (pl.Int64, pl.UInt64):
        if not (narrow := filled.cast(dtype, strict=False)).null_count():
            return _paired(rounded, narrow.to_numpy())
    return _paired(rounded, np.array(filled.to_list(), dtype=object))


def to_polars(values: NDArray[Any]) -> pl.Series:
    """Any numbers, with nulls for gaps."""
    wholes = unrounded(values)
    if wholes is values:
        return pl.Series(np.asarray(values), nan_to_null=True)
    series = pl.Series(wholes.tolist(), dtype=pl.Int128) if wholes.dtype == object else wholes
    return pl.Series(series).set(pl.Series(np.isnan(values)), None)


def is_exactly_whole(numbers: pl.Series) -> bool:
    """Whether they are integers, or floats that each stand for just one."""
    if not numbers.dtype.is_float():
        return numbers.dtype.is_integer()
    return ((numbers == numbers.floor()) & (numbers.abs() < LONG)).all()


def concatenated(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """As np.concatenate, which would round long integers beside a part that has gaps."""
    kinds = {(type(part), part.dtype) for part in parts}
    if (len(kinds) > 1 or isinstance(parts[0], LongIntegers)) and any(map(reaches_long, parts)):
        series = list(map(to_polars, parts))
        if all(map(is_exactly_whole, series)):
            return from_polars(pl.concat([each.cast(pl.Int128) for each in series]))
    return np.concatenate(parts)


def array_of(numbers: Sequence[Any]) -> NDArray[Any]:
    """From Python's numbers, with None or NaN for a gap."""
    rounded = np.array(numbers, dtype=np.float64)
    if not reaches_long(rounded):
        return rounded
    if any(type(n) is float and abs(n) >= LONG for n in numbers):
        return rounded
    wholes = [None if n is None or n != n else exact(n) for n in numbers]
    if not all(n is None or (abs(n) < 2**127 and n == int(n)) for n in wholes):
        return rounded
    return from_polars(pl.Series([n if n is None else int(n) for n in wholes], dtype=pl.Int128))


def whole_span(values: NDArray[Any], widest: int) -> tuple[range, NDArray[np.intp]] | None:
    """If they are whole and span fewer than `widest`: that span, and each one's place in it."""
    if len(values) and values.dtype != object:
        low, high = values.min().item(), values.max().item()
        if max(-low, high) < LONG and high - low < widest:
            whole = values.astype(np.intp)
            if values.dtype.kind != "f" or (whole == values).all():
                whole -= int(low)
                return range(int(low), int(high) + 1), whole
    return None
