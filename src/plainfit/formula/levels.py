"""Make categories out of numbers, and put a category's levels in order."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import MARKERS_IN_ANY_CASE, Codes, ColumnType, Kind, Values, as_seen
from plainfit.dates import days_of, iso_labels
from plainfit.errors import in_quotes, suggestion
from plainfit.formula.kinds import Types, check, declared_order, label_source, zone_in
from plainfit.formula.messages import error_at
from plainfit.formula.nodes import Call, Literal, Node, label_chain
from plainfit.formula.spelling import label, spell_number
from plainfit.integers import exact, number_of, unrounded, whole_span
from plainfit.linalg import Indices

# Whole numbers are counted into a table this wide at most; the rest are sorted.
_WIDEST_TABLE = 1 << 20


def as_codes(values: NDArray[Any], kind: Kind, zone: str | None = None) -> Codes:
    """`C(x)`: a level for each distinct value."""
    if values.dtype.kind == "b":
        values = values.view(np.uint8)
    present = ~np.isnan(values) if values.dtype.kind == "f" else None
    if present is None or present.all():
        distinct, codes = _distinct(unrounded(values))
    else:
        codes = np.full(len(values), -1, dtype=np.intp)
        distinct, codes[present] = _distinct(unrounded(values)[present])
    # Times less than a microsecond apart share a label.
    return Codes.merging(codes, labels_of(distinct, kind, zone))


def rows_by_level(category: Codes) -> Counter[str]:
    """Of the levels that have any."""
    counts = np.bincount(category.codes.astype(np.intp) + 1)[1:].tolist()
    return Counter({level: n for level, n in zip(category.labels, counts, strict=False) if n})


def value_of(level: str, type_: ColumnType) -> float:
    """The number or date behind a level of `C(x)`. What `fill` added stands for a gap."""
    if type_.kind == "boolean":
        return {"True": 1.0, "False": 0.0}.get(level, np.nan)
    if type_.kind == "date":
        return np.nan if (days := days_of(level, type_.zone)) is None else days
    try:
        return number_of(level)
    except ValueError:
        return np.nan


def order_levels(node: Node, labels: Iterable[str], types: Types) -> tuple[str, ...]:
    """The labels in use, with the baseline first."""
    source = label_source(node)
    kind, zone = check(source, types), zone_in(source, types)
    levels = sorted(set(labels))
    order: Sequence[str] | None = declared_order(node, types)
    if isinstance(source, Call):
        order = source.transform.level_order(source, levels)
    if order is not None:
        rank = {level: position for position, level in enumerate(order)}
        levels.sort(key=lambda level: rank.get(level, len(rank)))
    elif kind == "number" or (zone and kind == "date"):
        levels.sort(key=partial(_by_value, ColumnType(kind, zone=zone)))
    for call in label_chain(node):
        if (last := call.transform.last_level(call, levels)) is not None:
            levels.append(levels.pop(levels.index(last)))
    base = requested_base(node)
    if base is not None and levels:
        levels.insert(0, levels.pop(_find_base(base, levels, node, types)))
    return tuple(levels)


def _distinct(values: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    """The distinct values, and each row's position among them."""
    if not (found := whole_span(values, min(_WIDEST_TABLE, 16 * len(values)))):
        return np.unique(values, return_inverse=True)
    span, places = found
    used, position = np.flatnonzero(np.bincount(places)), np.empty(len(span), dtype=np.intp)
    position[used] = np.arange(len(used))
    return used + span.start, position[places]


def labels_of(distinct: NDArray[Any], kind: Kind, zone: str | None) -> list[str]:
    if kind == "boolean":
        return [str(bool(value)) for value in distinct]
    if kind == "date":
        return iso_labels(distinct, zone)
    if distinct.dtype.kind != "f":
        return [str(value) for value in distinct.tolist()]
    # Through its own shortest text, a float32's 0.1 is labelled as a float64's is.
    return [spell_number(float(value if value.is_integer() else str(value))) for value in distinct]


def _by_value(type_: ColumnType, level: str) -> tuple[bool, float]:
    """By value, then any text that `fill` has added."""
    value = value_of(level, type_)
    return (True, 0.0) if value != value else (False, exact(value))


def requested_base(node: Node) -> Literal | None:
    return next(filter(None, (call.transform.baseline(call) for call in label_chain(node))), None)


def level_named(constant: Literal, node: Node, types: Types) -> str:
    """The label that this value has among the node's levels."""
    value, source = constant.value, label_source(node)
    kind, zone = check(source, types), zone_in(source, types)
    if isinstance(value, float):
        value = bool(value) if kind == "boolean" and value in (0, 1) else spell_number(value)
    elif kind == "date" and (days := days_of(str(value), zone)) is not None:
        value = iso_labels(np.array([days]), zone)[0]
    return str(value)


def _find_base(base: Literal, levels: Sequence[str], node: Node, types: Types) -> int:
    named = level_named(base, node, types)
    wanted = named if named in levels else as_seen(named)
    if wanted not in levels:
        advice = suggestion(wanted, levels) or f"Its levels are {in_quotes(levels)}."
        if isinstance(base.value, float) and not any(each[:1].isdigit() for each in levels):
            advice += " Name the level in quotes, not by its place."
        message = f"{label(node)} has no level {wanted!r} in the rows that the fit uses."
        raise error_at(base.place, message, advice)
    return levels.index(wanted)


def markers_in(values: Values, index: Indices | None) -> frozenset[str]:
    """The labels such as NA that these rows hold: all the rows, if `index` is None."""
    if not isinstance(values, Codes) or MARKERS_IN_ANY_CASE.isdisjoint(values.labels):
        return frozenset()
    codes = values.codes if index is None else values.codes[index]
    found = MARKERS_IN_ANY_CASE.intersection(values.labels)
    return frozenset(level for level in found if (codes == values.labels.index(level)).any())
