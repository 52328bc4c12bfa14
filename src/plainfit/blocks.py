"""What a source hands to a design: a run of rows, as typed NumPy columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Kind: TypeAlias = Literal["number", "boolean", "date", "category"]


@dataclass(frozen=True)
class ColumnType:
    kind: Kind
    levels: tuple[str, ...] | None = None
    """A category's declared order (an Enum, a pandas Categorical), if it has one."""
    single: bool = False
    """Stored as float32, so good to 7 digits only."""


@dataclass(frozen=True)
class Codes:
    """A category. Row i holds `labels[codes[i]]`, or is missing where the code is -1.

    The labels are distinct and in any order. They belong to this block alone, and some may be
    unused.
    """

    codes: NDArray[np.signedinteger[Any]]
    labels: tuple[str, ...]


# Numbers are read-only views where possible, of any real dtype and stride, with NaN for missing.
# A boolean is 0 or 1, and a date is days since 1970-01-01, with the time of day as a fraction.
Values: TypeAlias = NDArray[Any] | Codes


@dataclass(frozen=True)
class Block:
    """Consecutive rows. A block does not know where in its table it lies."""

    rows: int
    columns: Mapping[str, Values]
    notes: tuple[str, ...] = ()
    """Sentences on what reading assumed. A fit keeps each distinct one."""
    totals: tuple[int, ...] = ()
    """Rows that only add up others. They are missing throughout, and the notes speak of them."""
