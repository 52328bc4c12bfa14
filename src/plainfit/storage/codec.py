"""Records as JSON values, exact to the bit, and back by their types.

`Spread(count=2, mean=inf)` is `{"count": 2, "mean": {"$float": "inf"}}`. A field at its default is
left out, so that an older plainfit opens a file which uses none of the fields added since.
"""

import base64
import dataclasses
import zlib
from collections.abc import Mapping
from functools import cache, partial
from math import inf, isfinite, prod
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from plainfit.linalg import Floats, Indices, Mask

T = TypeVar("T")
_DTYPES = {Floats: "float64", Indices: "int64", Mask: "bool"}


class Damaged(Exception):
    """Its message says what is wrong with the file."""


class Newer(Exception):
    """Its message names what the file has, and this plainfit does not know."""


class Packed(msgspec.Struct, forbid_unknown_fields=True):
    """An array by rows: all the first bytes, then all the second, which compress far better."""

    dtype: Annotated[str, msgspec.Meta(pattern=r"^(bool|u?int(8|16|32|64)|float(32|64))$")]
    shape: tuple[Annotated[int, msgspec.Meta(ge=0)], ...]
    bits: str


def encoded(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return encoded(_packed(value))
    if isinstance(value, np.generic):
        return encoded(value.item())
    if isinstance(value, float):
        return value if isfinite(value) else {"$float": repr(value)}
    if isinstance(value, tuple | list | frozenset):
        return list(map(encoded, sorted(value) if isinstance(value, frozenset) else value))
    if isinstance(value, Mapping):
        # As pairs, since an editor may sort an object's keys.
        return {"$map": encoded(list(value.items()))}
    if (defaults := _defaults(value.__class__)) is None:
        return msgspec.to_builtins(value)
    found = {name: encoded(getattr(value, name)) for name in defaults}
    # Compared as text, in which -0.0 is not 0.0.
    return {name: v for name, v in found.items() if not defaults[name] or repr(v) != defaults[name]}


def untagged(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(untagged, value))
    if not isinstance(value, dict):
        return value
    if value.keys() == {"$map"}:
        return dict(untagged(value["$map"]))
    if value.keys() == {"$float"}:
        return float(value["$float"])
    return {name: untagged(each) for name, each in value.items()}


def decoded(raw: Any, kind: type[T], most_cells: float = inf, strict: bool = True) -> T:
    """`raw` is `untagged`. An array of over `most_cells` is refused without being unpacked."""
    value = msgspec.convert(raw, kind, strict=strict, dec_hook=partial(_unpacked, most_cells))
    _refuse_unknown_fields(raw, value)
    return value


def _refuse_unknown_fields(raw: Any, value: Any) -> None:
    """msgspec passes over those of a dataclass."""
    if isinstance(raw, list) and isinstance(value, tuple | list):
        for pair in zip(raw, value, strict=False):
            _refuse_unknown_fields(*pair)
    elif isinstance(raw, dict) and isinstance(value, dict):
        _refuse_unknown_fields(list(raw.values()), list(value.values()))
    elif isinstance(raw, dict) and (known := _defaults(value.__class__)) is not None:
        for name in raw:
            if name not in known:
                raise Newer(f"the field {name!r}")
            _refuse_unknown_fields(raw[name], getattr(value, name))


@cache
def _defaults(kind: Any) -> dict[str, str] | None:
    """For a class of record: each field's encoded default as text, or "" if it has none."""
    fields: Any
    if issubclass(kind, msgspec.Struct):
        fields = msgspec.structs.fields(kind)
    elif dataclasses.is_dataclass(kind):
        fields = [field for field in dataclasses.fields(kind) if field.init]
    else:
        return None
    none = dataclasses.MISSING, msgspec.NODEFAULT
    return {f.name: "" if f.default in none else repr(encoded(f.default)) for f in fields}


def _packed(array: NDArray[Any]) -> Packed:
    if array.dtype.kind not in "biuf":
        raise TypeError(f"An array of {array.dtype} cannot be saved. Keep text in a tuple.")
    little = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    stream = zlib.compressobj(1)
    parts = [stream.compress(plane.tobytes()) for plane in little.reshape(-1, 1).view(np.uint8).T]
    bits = base64.b64encode(b"".join([*parts, stream.flush()])).decode("ascii")
    return Packed(array.dtype.name, array.shape, bits)


def _unpacked(most_cells: float, kind: Any, raw: Any) -> NDArray[Any]:
    if isinstance(raw, float) and kind == Floats:
        # Arithmetic on an array of no dimensions gives a NumPy scalar, saved as a number.
        return np.array(raw)
    if isinstance(raw, list):
        items: Any = {Indices: list[int], Mask: list[bool]}.get(kind, list[float])
        return np.array(msgspec.convert(raw, items), _DTYPES.get(kind))
    saved = msgspec.convert(raw, Packed)
    dtype, cells, stream = np.dtype(saved.dtype), prod(saved.shape), zlib.decompressobj()
    wanted = _DTYPES.get(kind, saved.dtype)
    if cells > most_cells or not np.can_cast(dtype, wanted):
        raise ValueError("an array is too large, or of the wrong type")
    planes = stream.decompress(base64.b64decode(saved.bits), cells * dtype.itemsize + 1)
    if len(planes) != cells * dtype.itemsize or not stream.eof:
        raise ValueError("an array does not have the size that it declares")
    words = np.frombuffer(planes, np.uint8).reshape(dtype.itemsize, cells).T.copy().ravel()
    return words.view(dtype.newbyteorder("<")).astype(wanted, copy=False).reshape(saved.shape)
