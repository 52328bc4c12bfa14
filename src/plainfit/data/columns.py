"""A column of each in-memory library, cut into runs of rows without copying the whole."""

import datetime
import decimal
import json
import math
import numbers
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainfit.blocks import Codes, ColumnType
from plainfit.data.base import SAMPLE_ROWS
from plainfit.data.grid import BOOLEAN, CATEGORY, DATE, NUMBER, SINGLE, Cells, Unusable
from plainfit.data.text.labels import compacted, label_of, number_text
from plainfit.dates import MONTHS, zone_of
from plainfit.integers import array_of, from_polars, reaches_long, with_gaps
from plainfit.linalg import Floats, Mask

DAY = np.timedelta64(1, "D")
EPOCH = np.datetime64(0, "D")
# Shortcuts for Python objects pay from this many.
_MANY_OBJECTS = 4_096
TEXT_TYPES = frozenset({pl.String, pl.Categorical, pl.Enum})
_VIEWED = frozenset({pl.Float64, pl.Int64})
_MONTHS_IN = {"M": 1, "Q": 3, "Y": 12, "A": 12}
_SECONDS = {"D": 86_400, "h": 3_600, "H": 3_600, "min": 60, "T": 60, "s": 1, "S": 1}
_DAY_NAMES = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")


class StoredColumn(NamedTuple):
    stored: ColumnType | None
    """None for text, whose kind the reading rules decide."""
    take: Callable[[slice], Cells]
    pieces: Sequence[int] = ()
    """The lengths of its separate runs of memory. A block inside one run needs no copy."""


def column_of(values: Any) -> StoredColumn:
    if isinstance(values, np.ndarray):
        return numpy_column(values)
    if isinstance(values, pl.Series):
        return polars_column(values)
    library = type(values).__module__.partition(".")[0]
    if library == "pandas":
        return pandas_column(getattr(values, "array", values))
    if library == "pyarrow":
        return arrow_column(values)
    return object_column(values)


def numpy_column(array: NDArray[Any]) -> StoredColumn:
    kind = array.dtype.kind
    if array.ndim != 1:
        raise Unusable(f"an array of shape {array.shape}")
    if type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray):  # slow to import
        stored = numpy_column(array.data).stored
        return StoredColumn(stored, partial(_take_masked, array, stored))
    if kind in "fiub":
        view = array.view(np.uint8) if kind == "b" else array[:]  # keeps long integers
        view.setflags(write=False)
        number = SINGLE if kind == "f" and array.itemsize < 8 else NUMBER
        return StoredColumn(BOOLEAN if kind == "b" else number, view.__getitem__)
    if kind == "M" or (kind == "m" and np.datetime_data(array.dtype)[0] not in "YM"):
        return StoredColumn(DATE if kind == "M" else NUMBER, lambda rows: _days(array[rows]))
    if kind in "UST":
        return StoredColumn(None, lambda rows: _object_text(array[rows].tolist()))
    if kind == "O":
        return object_column(array)
    raise Unusable(f"{array.dtype} values")


def _take_masked(array: Any, stored: ColumnType | None, rows: slice) -> Cells:
    if stored is None:
        return _object_text(array[rows].tolist())
    values = numpy_column(array.data).take(rows)
    assert isinstance(values, np.ndarray)
    return _with_nulls(values, np.ma.getmaskarray(array[rows]))


def _with_nulls(values: NDArray[Any], nulls: Mask) -> NDArray[Any]:
    return np.where(nulls, np.nan, values) if values.dtype.kind == "f" else with_gaps(values, nulls)


def _date_type(zone: Any) -> ColumnType:
    return ColumnType("date", zone=name) if (name := zone_of(zone)) else DATE


def _days(times: NDArray[Any]) -> Floats:
    days: Floats = (times - EPOCH if times.dtype.kind == "M" else times) / DAY
    return days


def polars_type(dtype: pl.DataType) -> ColumnType | None:
    kind = type(dtype)
    if kind is pl.Float32 or kind is pl.Float16:
        return SINGLE
    if kind is pl.Float64 or dtype.is_numeric() or kind is pl.Duration:
        return NUMBER
    if kind is pl.String or kind is pl.Null or kind is pl.Time:
        return None
    if kind is pl.Boolean:
        return BOOLEAN
    if kind is pl.Date or kind is pl.Datetime:
        return _date_type(getattr(dtype, "time_zone", None))
    if isinstance(dtype, pl.Enum):
        return ColumnType("category", tuple(dtype.categories.to_list()))
    if kind is pl.Categorical:
        return CATEGORY
    raise Unusable(f"{dtype} values")


def polars_cells(series: pl.Series) -> Cells:
    dtype = series.dtype
    kind = type(dtype)
    if kind is pl.Float64 or kind is pl.Float32:
        return series.to_numpy()
    if dtype.is_integer():
        return from_polars(series)
    if kind is pl.String or kind is pl.Null or kind is pl.Time:
        return series.cast(pl.String)
    if isinstance(dtype, pl.Enum):
        return Codes(physical_codes(series), tuple(dtype.categories.to_list()))
    if isinstance(dtype, pl.Categorical):
        return _categorical_codes(series, dtype)
    if dtype.is_temporal():
        return _days(series.to_numpy())
    if kind is pl.Boolean:
        return series.cast(pl.UInt8).to_numpy()
    if isinstance(dtype, pl.Decimal):
        return polars_cells(series.cast(pl.Float64 if dtype.scale else pl.Int128))
    return series.to_numpy()


def physical_codes(series: pl.Series) -> NDArray[np.signedinteger[Any]]:
    physical = series.to_physical()
    if physical.null_count():
        return physical.cast(pl.Int32).fill_null(-1).to_numpy()
    codes = physical.to_numpy()
    return codes.view(np.int32) if codes.itemsize == 4 else codes.astype(f"i{2 * codes.itemsize}")


def _categorical_codes(series: pl.Series, dtype: pl.Categorical) -> Codes:
    """Categoricals share one list of labels, so keep only the stretch that this one uses."""
    physical = series.to_physical()
    low, high = physical.min(), physical.max()
    if not isinstance(low, int) or not isinstance(high, int):
        return Codes(physical_codes(series), ())
    if high - low > max(1_000, len(series) // 8):
        used = physical.unique().drop_nulls().sort()
        codes = compacted(physical_codes(physical), used.to_numpy())
    else:
        used = pl.Series(np.arange(low, high + 1), dtype=physical.dtype)
        codes = physical_codes(physical - low if low else physical)
    return Codes(codes, tuple(used.cat.to(dtype).to_list()))


def polars_column(series: pl.Series) -> StoredColumn:
    dtype, whole = series.dtype, series.n_chunks() == 1
    if type(dtype) in _VIEWED and whole and not series.null_count():
        return StoredColumn(NUMBER, series.to_numpy().__getitem__)
    if is_encoded(dtype):
        return polars_column(decoded(series))
    if type(dtype) is pl.Object:
        return object_column(series.to_list())
    pieces = () if whole else series.chunk_lengths()
    return StoredColumn(polars_type(dtype), partial(_take_polars, series), pieces)


def _take_polars(series: pl.Series, rows: slice) -> Cells:
    if rows.step is not None:
        # A slice with a step would start a query.
        return polars_cells(series[np.arange(*rows.indices(len(series)))])
    return polars_cells(series if rows == slice(0, len(series)) else series[rows])


def arrow_column(array: Any) -> StoredColumn:
    import pyarrow as pa

    array = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    pieces = [len(piece) for piece in array.chunks]

    def cut(rows: slice) -> Any:
        return array[rows] if rows.step is None else array.take(np.arange(len(array))[rows])

    def cells(rows: slice) -> Cells:
        return polars_cells(pl.Series(cut(rows)))

    if pa.types.is_timestamp(array.type):  # Polars refuses an offset such as +05:30
        zoned, array = _date_type(array.type.tz), array.cast(pa.timestamp(array.type.unit))
        return StoredColumn(zoned, cells, pieces)
    if not pa.types.is_dictionary(array.type):
        dtype = pl.Series(pa.array([], array.type)).dtype
        if is_encoded(dtype):
            return polars_column(pl.Series(array))
        return StoredColumn(polars_type(dtype), cells, pieces)

    def take(rows: slice) -> Codes:
        coded = cut(rows).combine_chunks()
        codes = coded.indices.cast(pa.int32()).fill_null(-1).to_numpy()
        return Codes(codes, tuple(map(label_of, coded.dictionary.to_pylist())))

    declared = (label_of(value) for piece in array.chunks for value in piece.dictionary.to_pylist())
    levels = tuple(dict.fromkeys(declared)) if array.type.ordered else None
    return StoredColumn(ColumnType("category", levels), take, pieces)


def pandas_column(array: Any) -> StoredColumn:
    """From one of pandas' extension arrays, none of which needs PyArrow unless it holds one."""
    pd = sys.modules["pandas"]
    dtype = array.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        levels = tuple(map(label_of, dtype.categories.tolist()))
        codes = array.codes
        return StoredColumn(ColumnType("category", levels), lambda rows: Codes(codes[rows], levels))
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return arrow_column(array.__arrow_array__())
    if isinstance(dtype, pd.StringDtype):
        return StoredColumn(None, partial(_take_text, np.asarray(array)))
    if isinstance(array, pd.arrays.NumpyExtensionArray):
        return numpy_column(np.asarray(array))
    if isinstance(dtype, pd.PeriodDtype):
        return StoredColumn(DATE, lambda rows: _days(np.asarray(array[rows].to_timestamp())))
    if dtype.kind in "Mm":
        column = numpy_column(np.asarray(array, dtype=dtype.base))
        return column._replace(stored=_date_type(dtype.tz)) if hasattr(dtype, "tz") else column
    if dtype.kind in "fiub":
        plain = np.dtype(dtype.type)
        return StoredColumn(numpy_column(np.empty(0, plain)).stored, partial(_take_nullable, array))
    return object_column(np.asarray(array, dtype=object))


def _take_nullable(array: Any, rows: slice) -> Cells:
    run = array[rows]
    if np.any(nulls := np.asarray(run.isna())):
        return _with_nulls(np.asarray(run.fillna(array.dtype.type(0)), array.dtype.type), nulls)
    return numpy_column(np.asarray(run, dtype=array.dtype.type)).take(slice(None))


def _take_text(values: Any, rows: slice) -> Cells:
    run = values[rows]
    if not (isinstance(run, np.ndarray) and len(run) > _MANY_OBJECTS and "pandas" in sys.modules):
        return _object_text(run)
    # Readers make one object for each label, and addresses are ten times as quick to code as text.
    addresses = np.frombuffer(run.tobytes(), np.intp)
    if len(np.unique(addresses[:_MANY_OBJECTS])) > 0.9 * _MANY_OBJECTS:
        return _object_text(run)
    codes, distinct = sys.modules["pandas"].factorize(addresses)
    holders = np.empty(len(distinct), np.intp)
    holders[codes] = np.arange(len(codes))
    return Codes(codes, tuple(_cell_text(value) or "" for value in run[holders]))


def object_column(values: Sequence[Any] | NDArray[np.object_]) -> StoredColumn:
    """Python objects: numbers, booleans or dates if all of them are, and otherwise text."""
    if any(type(value) is str for value in values[:8]):
        return StoredColumn(None, partial(_take_text, values))
    if (converted := _plain_numbers(values)) is not None:
        return numpy_column(converted)
    kinds = {kind for kind in set(map(type, values)) if kind.__name__ not in _ABSENT}
    for kind in kinds:
        if issubclass(kind, list | tuple | dict | set | np.ndarray | complex):
            raise Unusable(f"values of type {kind.__name__}")
    if kinds and all(issubclass(kind, bool | np.bool_) for kind in kinds):
        return StoredColumn(BOOLEAN, lambda rows: _object_numbers(values[rows]))
    if kinds and all(issubclass(kind, numbers.Real | decimal.Decimal) for kind in kinds):
        stored = SINGLE if kinds == {np.float32} else NUMBER
        return StoredColumn(stored, lambda rows: _object_numbers(values[rows]))
    if kinds and all(issubclass(kind, datetime.timedelta) for kind in kinds):
        return StoredColumn(NUMBER, lambda rows: _days(np.array(_present(values[rows]), "m8[us]")))
    if kinds and all(issubclass(kind, datetime.datetime) for kind in kinds):
        zones = [value.tzinfo for value in _present(values) if value is not None]
        if isinstance(zones[0], ZoneInfo) and zones.count(zones[0]) == len(zones):
            return StoredColumn(_date_type(zones[0]), lambda rows: _object_moments(values[rows]))
    return StoredColumn(None, partial(_take_text, values))


def _plain_numbers(values: Any) -> NDArray[Any] | None:
    """Polars checks and converts floats, or integers, six times as fast as Python and NumPy do."""
    first = next((type(value) for value in values[:SAMPLE_ROWS] if value is not None), None)
    if len(values) < _MANY_OBJECTS or first not in (float, int):
        return None
    cells = values.tolist() if isinstance(values, np.ndarray) else values
    try:
        series = pl.Series(cells, dtype=pl.Float64 if first is float else pl.Int64)
    except (TypeError, ValueError, OverflowError):
        return None
    if first is int:
        return from_polars(series)
    # Among floats, a long integer would have been rounded.
    return None if reaches_long(floats := series.to_numpy()) else floats


_ABSENT = frozenset({"NoneType", "NAType", "NaTType"})


def _present(values: Any) -> list[Any]:
    return [None if type(value).__name__ in _ABSENT else value for value in values]


def _object_numbers(values: Any) -> NDArray[Any]:
    array = np.array(values if isinstance(values, list) else values.tolist())
    if array.dtype.kind in "iu" or (array.dtype.kind == "f" and not reaches_long(array)):
        return array
    # By way of Decimal, an integer past the range of floats is infinite and not an exception.
    return array_of([decimal.Decimal(v) if type(v) is int else v for v in _present(values)])


def _object_moments(values: Any) -> Floats:
    seconds = [None if value is None else value.timestamp() for value in _present(values)]
    return np.array(seconds, dtype=np.float64) / 86_400


def _object_text(values: Any) -> pl.Series:
    values = values.tolist() if isinstance(values, np.ndarray) else values
    with suppress(TypeError, ValueError):
        return pl.Series(values, dtype=pl.String)
    cells = [v if type(v) is str and v.isascii() else _cell_text(v) for v in values]
    return pl.Series(cells, dtype=pl.String)


def _cell_text(value: Any) -> str | None:
    if isinstance(value, float | np.floating):
        return None if math.isnan(value) else number_text(float(value))
    return None if type(value).__name__ in _ABSENT else label_of(value)


def is_encoded(dtype: pl.DataType) -> bool:
    """Whether Polars holds it as bare storage: bytes, or one of Arrow's extension types."""
    return isinstance(dtype, pl.Binary | pl.BaseExtension)


def decoded(series: pl.Series, is_judged: bool = False) -> pl.Series:
    """As text, dates or numbers. Raises Unusable, unless the first rows were judged already."""
    dtype = series.dtype
    if isinstance(dtype, pl.BaseExtension):
        series = series.ext.storage()
        if dtype.ext_name() == "pandas.period":
            return _period_starts(series, json.loads(dtype.ext_metadata() or "")["freq"])
        if dtype.ext_name().startswith("geoarrow."):
            raise Unusable("geometry")
    if series.dtype != pl.Binary:
        return series
    # Geometry and pictures have zero bytes near their start. Random identifiers seldom do.
    first = series.head(0 if is_judged else SAMPLE_ROWS).drop_nulls()
    if 2 * sum(b"\0" in cell for cell in first) > len(first):
        raise Unusable("bytes that are not text")
    try:
        return series.cast(pl.String)
    except pl.exceptions.ComputeError:
        return pl.Series(series.name, [label_of(cell) for cell in series], pl.String)


def _period_starts(ordinals: pl.Series, frequency: str) -> pl.Series:
    """pandas counts periods from 1970, and names where years and weeks end: Q-MAR, W-SUN."""
    unit, _, end = re.sub(r"^\d+", "", frequency).partition("-")
    if unit in _MONTHS_IN:
        months = pl.lit(ordinals) * _MONTHS_IN[unit] + (MONTHS.index(end.lower() or "dec") - 11)
        starts = pl.select(pl.date(1970 + months // 12, months % 12 + 1, 1)).to_series()
        return starts.alias(ordinals.name)
    if unit == "W":
        return (ordinals * 7 + (_DAY_NAMES.index(end) + 1) % 7 - 10).cast(pl.Date)
    if unit in _SECONDS:
        return (ordinals * (_SECONDS[unit] * 1_000)).cast(pl.Datetime("ms"))
    raise Unusable(f"periods of frequency {frequency}")
