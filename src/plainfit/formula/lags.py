"""`lag`, `lead` and `diff`. Each stands for a column of its own, which the data then supplies.

lag(x, 0:2)   ->   x, and the columns named 'lag(x, 1)' and 'lag(x, 2)'
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from plainfit.blocks import ColumnType
from plainfit.errors import PlainfitError
from plainfit.formula.kinds import Types, check, zone_in
from plainfit.formula.messages import error_at
from plainfit.formula.nodes import (
    Column,
    Lagged,
    Node,
    Place,
    columns_of,
    is_category,
    walk,
    without_wrapper,
)
from plainfit.formula.spelling import spell
from plainfit.formula.transforms.base import refuse_as_operand

LAG_FUNCTIONS = {"lag": "lag", "l": "lag", "L": "lag", "lead": "lead", "diff": "diff"}
FARTHEST, MOST_LAGS = 10**9, 5_000


def lagged(function: str, argument: Node, distance: int, place: Place) -> Node:
    argument = without_wrapper(argument)
    refuse_as_operand(argument)
    if not columns_of(argument):
        raise misuse(function, argument.place, "needs a column")
    if is_category(argument, ()):
        raise _labels_refused(argument)
    if function == "diff":
        if distance < 1:
            raise misuse(function, place, "needs 1 period or more")
        name = f"diff({spell(argument)}{f', {distance}' if distance > 1 else ''})"
        return Lagged(name, place, argument=argument, distance=distance, differenced=True)
    distance = -distance if function == "lead" else distance
    name = f"{'lag' if distance > 0 else 'lead'}({spell(argument)}, {abs(distance)})"
    return Lagged(name, place, argument=argument, distance=distance) if distance else argument


def misuse(function: str, place: Place, problem: str) -> PlainfitError:
    advice = f"Write it like {function}(x), {function}(x, 2) or {function}(x, 1:3)."
    return error_at(place, f"{function}() {problem}.", advice)


def lags_in(*nodes: Node) -> tuple[Lagged, ...]:
    """The distinct ones, without those inside another."""
    return tuple(dict.fromkeys(part for part in walk(*nodes) if isinstance(part, Lagged)))


def nested_lags(*nodes: Node) -> Iterator[Lagged]:
    """With those inside another too."""
    for lag in lags_in(*nodes):
        yield lag
        yield from nested_lags(lag.argument)


def sources_of(*nodes: Node) -> tuple[str, ...]:
    """The table's own columns that the lags among these nodes are made from."""
    parts = walk(*(lag.argument for lag in nested_lags(*nodes)))
    return columns_of(*(part for part in parts if type(part) is Column))


def periods_needed(lags: Iterable[Lagged]) -> str:
    """'an earlier period'."""
    sides = {lag.distance > 0 for lag in nested_lags(*lags)}
    if len(sides) > 1:
        return "earlier and later periods"
    return "an earlier period" if True in sides else "a later period"


def type_of(lag: Lagged, types: Types) -> ColumnType:
    argument, kind = lag.argument, check(lag.argument, types)
    if isinstance(argument, Column) and not lag.differenced:
        return replace(types[argument.name], period=None)
    if kind == "category":
        if not lag.differenced:
            raise _labels_refused(argument)
        name = spell(argument)
        raise error_at(
            argument.place,
            f"diff() needs numbers, but {name} is text.",
            f"To mark the rows where it changes, write I({name} != lag({name})).",
        )
    single = any(types[name].single for name in columns_of(argument))
    if lag.differenced:
        return ColumnType("number", single=single)
    return ColumnType(
        kind, single=single, zone=zone_in(argument, types) if kind == "date" else None
    )


def _labels_refused(argument: Node) -> PlainfitError:
    return error_at(
        argument.place,
        f"{spell(argument)} makes labels, so it cannot go inside a lag.",
        "Put the lag inside it instead, as in C(lag(x)).",
    )
