"""Values as JSON, exact to the bit, and read back only if they are what was expected."""

import base64
import math
import zlib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from plainfit.linalg import Floats

T = TypeVar("T")
Record = dict[str, Any]

_NOT_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}


class Damaged(Exception):
    """Its message says what is wrong with the file."""


def number(value: float) -> float | str:
    if math.isfinite(value):
        return float(value)
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


def numbers(values: Iterable[float]) -> list[float | str]:
    return [number(value) for value in values]


def packed(words: np.ndarray[Any, Any]) -> str:
    """Eight-byte values: all the first bytes, then all the second, which compress far better."""
    planes = words.astype(words.dtype.newbyteorder("<"), copy=False).reshape(-1, 1).view(np.uint8)
    stream = zlib.compressobj(1)
    parts = [stream.compress(plane.tobytes()) for plane in planes.T]
    return base64.b64encode(b"".join([*parts, stream.flush()])).decode("ascii")


def matrix(values: Floats) -> str:
    return packed(np.ascontiguousarray(values, dtype=np.float64))


class Fields:
    """A JSON object. Each method gives one field, or raises Damaged with the field's name."""

    def __init__(self, values: dict[str, Any], place: str = "") -> None:
        self._values, self._place = values, place

    def wrong(self, key: str) -> Damaged:
        return Damaged(f"its field {self._place}{key} is missing or not what it should be")

    def optional(self, key: str, read: Callable[[str], T]) -> T | None:
        return None if self._values.get(key, False) is None else read(key)

    def section(self, key: str) -> "Fields":
        return Fields(self._of_type(key, dict), f"{self._place}{key}.")

    def sections(self, key: str, length: int | None = None) -> list["Fields"]:
        return [Fields(each, f"{self._place}{key}.") for each in self._list(key, dict, length)]

    def text(self, key: str, *choices: str) -> str:
        value = self._of_type(key, str)
        if choices and value not in choices:
            raise self.wrong(key)
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(self._list(key, str, None))

    def labels(self, key: str) -> tuple[str, ...]:
        values = self.texts(key)
        if len(set(values)) < len(values):
            raise self.wrong(key)
        return values

    def flag(self, key: str) -> bool:
        return self._of_type(key, bool)

    def count(self, key: str, least: int = 0) -> int:
        value = self._of_type(key, int)
        if not least <= value < 2**63:
            raise self.wrong(key)
        return value

    def counts(self, key: str, length: int | None = None, below: int = 2**63) -> tuple[int, ...]:
        values = self._list(key, int, length)
        if not all(0 <= value < below for value in values):
            raise self.wrong(key)
        return tuple(values)

    def number(self, key: str, least: float | None = None) -> float:
        """With `least`, it is finite too."""
        value = self._number(key, self._values.get(key))
        if least is not None and not (least <= value and math.isfinite(value)):
            raise self.wrong(key)
        return value

    def numbers(self, key: str, length: int | None = None) -> Floats:
        """All finite."""
        values = np.array(self._list(key, float, length), dtype=np.float64)
        if not np.isfinite(values).all():
            raise self.wrong(key)
        return values

    def matrix(self, key: str, rows: int, columns: int) -> Floats:
        return self.words(key, rows * columns).view(np.float64).reshape(rows, columns)

    def words(self, key: str, count: int) -> np.ndarray[Any, np.dtype[np.int64]]:
        stream = zlib.decompressobj()
        try:
            planes = stream.decompress(base64.b64decode(self.text(key)), 8 * count + 1)
        except (ValueError, zlib.error):
            raise self.wrong(key) from None
        if len(planes) != 8 * count or not stream.eof:
            raise self.wrong(key)
        words = np.frombuffer(planes, np.uint8).reshape(8, count).T.copy().ravel().view("<i8")
        return words.astype(np.int64, copy=False)

    def _of_type(self, key: str, kind: type[T]) -> T:
        value = self._values.get(key)
        if type(value) is not kind:
            raise self.wrong(key)
        return value

    def _list(self, key: str, kind: type[T], length: int | None) -> list[T]:
        values = self._of_type(key, list)
        if length not in (None, len(values)) or not all(type(each) is kind for each in values):
            raise self.wrong(key)
        return values

    def _number(self, key: str, value: object) -> float:
        if isinstance(value, str) and value in _NOT_FINITE:
            return _NOT_FINITE[value]
        if type(value) is not float:
            raise self.wrong(key)
        return value
