"""Make categories out of numbers, and put a category's levels in order."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Codes, ColumnType, Kind
from plainfit.design.dates import days_of, iso_labels
from plainfit.design.kinds import check, declared_order, label_source
from plainfit.errors import listed, suggestion
from plainfit.formula import Call, Literal, Node, error_at, label, option, spell_number

# Whole numbers are counted into a table this wide at most; the rest are sorted.
_WIDEST_TABLE = 1 << 20


def as_codes(values: NDArray[Any], kind: Kind) -> Codes:
    """`C(x)`: a level for each distinct value."""
    if values.dtype.kind == "b":
        values = values.view(np.uint8)
    present = ~np.isnan(values) if values.dtype.kind == "f" else None
    if present is None or present.all():
        distinct, codes = _distinct(values)
    else:
        codes = np.full(len(values), -1, dtype=np.intp)
        distinct, codes[present] = _distinct(values[present])
    labels = _labels(distinct, kind)
    if len(set(labels)) == len(labels):
        return Codes(codes, tuple(labels))
    # Times less than a microsecond apart share a label.
    merged, renumbered = np.unique(labels, return_inverse=True)
    return Codes(np.append(renumbered, -1)[codes], tuple(merged.tolist()))


def cut(values: NDArray[np.float64], call: Call) -> Codes:
    """`cut(x, breaks)`: the interval that each value lies in, or missing outside them all."""
    breaks = _breaks(call)
    closed_right = option(call, "right") is None
    codes = np.searchsorted(breaks, values, side="left" if closed_right else "right") - 1
    codes[codes == len(breaks) - 1] = -1  # NaN sorts last, so it lands here too.
    return Codes(codes, _interval_labels(call))


def order_levels(
    node: Node, labels: Iterable[str], types: Mapping[str, ColumnType]
) -> tuple[str, ...]:
    """The labels in use, with the baseline first."""
    source = label_source(node)
    kind = check(source, types)
    levels = sorted(set(labels))
    is_cut = isinstance(source, Call) and source.function == "cut"
    order = (
        _interval_labels(source)
        if isinstance(source, Call) and is_cut
        else declared_order(node, types)
    )
    if order is not None:
        rank = {level: position for position, level in enumerate(order)}
        levels.sort(key=lambda level: rank.get(level, len(rank)))
    elif kind == "number":
        levels.sort(key=_by_value)
    base = _requested_base(node)
    if base is not None and levels:
        levels.insert(0, levels.pop(_find_base(base, levels, kind, node)))
    return tuple(levels)


def _distinct(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The distinct values, and each row's position among them."""
    if len(values):
        low, high = values.min().item(), values.max().item()
        if max(-low, high) < 2**53 and high - low < min(_WIDEST_TABLE, 16 * len(values)):
            whole = values.astype(np.intp)
            if values.dtype.kind != "f" or (whole == values).all():
                whole -= int(low)
                used = np.flatnonzero(np.bincount(whole))
                position = np.empty(used[-1] + 1, dtype=np.intp)
                position[used] = np.arange(len(used))
                return used + int(low), position[whole]
    return np.unique(values, return_inverse=True)


def _labels(distinct: NDArray[Any], kind: Kind) -> list[str]:
    if kind == "boolean":
        return [str(bool(value)) for value in distinct]
    if kind == "date":
        return iso_labels(distinct)
    if distinct.dtype.kind != "f":
        return [str(value) for value in distinct.tolist()]
    # Through its own shortest text, a float32's 0.1 is labelled as a float64's is.
    return [spell_number(float(value if value.is_integer() else str(value))) for value in distinct]


def _breaks(call: Call) -> list[float]:
    breaks = call.arguments[1]
    assert isinstance(breaks, Literal) and isinstance(breaks.value, tuple)
    return [float(value) for value in breaks.value]


def _interval_labels(call: Call) -> tuple[str, ...]:
    """R's labels: three significant digits, or as many as tell the breaks apart."""
    breaks = _breaks(call)
    for digits in range(3, 18):
        ends = [f"{value:.{digits}g}".replace("inf", "Inf") for value in breaks]
        if len(set(ends)) == len(ends):
            break
    form = "({},{}]" if option(call, "right") is None else "[{},{})"
    return tuple(form.format(low, high) for low, high in pairwise(ends))


def _by_value(level: str) -> tuple[bool, float]:
    """Numbers by value, then any text that `fill` has added."""
    try:
        return False, float(level)
    except ValueError:
        return True, 0.0


def _requested_base(node: Node) -> Literal | None:
    while isinstance(node, Call) and node.function in ("C", "I", "fill"):
        if base := option(node, "base"):
            return base
        node = node.arguments[0]
    return None


def _find_base(base: Literal, levels: Sequence[str], kind: Kind, node: Node) -> int:
    value = base.value
    if isinstance(value, float):
        value = bool(value) if kind == "boolean" and value in (0, 1) else spell_number(value)
    elif kind == "date" and (days := days_of(str(value))) is not None:
        value = iso_labels(np.array([days]))[0]
    wanted = str(value)
    if wanted not in levels:
        raise error_at(
            base.place,
            f"{label(node)} has no level {wanted!r} in the rows that the fit uses.",
            suggestion(wanted, levels)
            or f"Its levels are {listed([repr(level) for level in levels])}.",
        )
    return levels.index(wanted)
