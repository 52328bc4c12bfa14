"""Check an expression against the types of its columns, before any row is read."""

import re
from collections.abc import Iterator, Mapping

from plainfit.blocks import ColumnType, Kind, as_seen
from plainfit.design.dates import is_date, moment_of
from plainfit.errors import PlainfitError, listed, suggestion
from plainfit.formula import (
    Call,
    Column,
    Literal,
    Node,
    columns_of,
    error_at,
    spell,
    walk,
    without_wrapper,
)
from plainfit.zones import MIXED, shared_zone

ORDERINGS = ("<", "<=", ">", ">=")
_NOUNS: dict[Kind, str] = {
    "number": "a number",
    "boolean": "a yes/no value",
    "date": "a date",
    "category": "text",
}
_EXAMPLES: dict[Kind, str] = {
    "number": "a number, with no quotes",
    "boolean": "True or False, with no quotes",
    "date": 'a date in quotes, such as "2024-03-01"',
    "category": "text in quotes",
}
_FOR_CODES = "For its codes, read the data with labels=False (--no-labels)"
_NUMERAL = re.compile(r"[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?")


def check(node: Node, types: Mapping[str, ColumnType]) -> Kind:
    """The kind of value that the node gives. Refuses an operation that has no meaning."""
    if isinstance(node, Column):
        return types[node.name].kind
    if isinstance(node, Literal):
        if isinstance(node.value, bool):
            return "boolean"
        return "category" if isinstance(node.value, str) else "number"
    kinds = [check(argument, types) for argument in node.arguments]
    match node.function:
        case "I":
            return kinds[0]
        case "C":
            return "category"
        case "fill":
            _check_alike(node, node.arguments[1], kinds[0], kinds[1], types)
            return "number" if kinds[:2] == ["boolean", "number"] else kinds[0]
        case "missing":
            pass
        case "contains":
            if kinds[0] != "category":
                raise _wrong_kind(node, 0, kinds[0], "text", "For its digits, use C(..) on it.")
        case "and" | "or" | "not":
            _check_conditions(node, kinds)
        case "in":
            _check_members(node, kinds[0], types)
        case "==" | "!=" | "<" | "<=" | ">" | ">=":
            _check_comparison(node, kinds, types)
        case _:
            return _check_arithmetic(node, kinds, types)
    return "boolean"


def declared_order(node: Node, types: Mapping[str, ColumnType]) -> tuple[str, ...] | None:
    """The order that the table declares for the labels of this category."""
    source = label_source(node)
    return types[source.name].levels if isinstance(source, Column) else None


def label_source(node: Node) -> Node:
    """What a category's labels come from: the node under any `C`, `I` and `fill`."""
    while isinstance(node, Call) and node.function in ("C", "I", "fill"):
        node = node.arguments[0]
    return node


def text_of(node: Node) -> str | None:
    """The text, if the node is text in quotes."""
    node = without_wrapper(node)
    return node.value if isinstance(node, Literal) and isinstance(node.value, str) else None


def is_version_1(node: Node, types: Mapping[str, ColumnType]) -> bool:
    return any(types[name].version_1 for name in columns_of(node))


def zone_in(node: Node, types: Mapping[str, ColumnType]) -> str | None:
    """That of the node's columns, in which its dates in quotes are meant."""
    return shared_zone(types[name].zone for name in columns_of(node))


def compared_with_dates(condition: Node) -> set[str]:
    """Columns that must be read as dates, though they also serve as labels.

    As a label, 'Feb 2021' would neither equal "2021-02" nor come before "2021-03".
    """
    return {
        name
        for call, text in _texts_compared(condition)
        if is_date(text) and (call.function in ORDERINGS or moment_of(text))
        for name in columns_of(call)
    }


def matched_with_codes(condition: Node) -> set[str]:
    """Columns whose spelling matters, since they are matched with a number in quotes: "1.10"."""
    return {
        name
        for call, text in _texts_compared(condition)
        if _NUMERAL.fullmatch(text) and call.function not in ORDERINGS and not moment_of(text)
        for name in columns_of(call)
    }


def _texts_compared(condition: Node) -> Iterator[tuple[Call, str]]:
    for call in walk(condition):
        if isinstance(call, Call) and call.function in ("==", "!=", "in", *ORDERINGS):
            yield from ((call, value) for value in constants_of(call) if isinstance(value, str))


def constants_of(call: Call) -> Iterator[object]:
    """Those among its arguments, with the members of any list."""
    for side in map(without_wrapper, call.arguments):
        if isinstance(side, Literal):
            yield from side.value if isinstance(side.value, tuple) else [side.value]


def _check_arithmetic(call: Call, kinds: list[Kind], types: Mapping[str, ColumnType]) -> Kind:
    if call.function in ("-", "center") and "date" in kinds:
        for index, argument in enumerate(call.arguments):
            if text_of(argument) is not None:
                _check_date(argument, zone_in(call, types))
                kinds[index] = "date"
    if call.function == "center" and kinds == ["date", "number"]:
        _check_alike(call, call.arguments[1], "date", "number", types)
    if "category" in kinds:
        index = kinds.index("category")
        advice = (
            "Quotes make text. An awkward name takes back-ticks: `floor area`."
            if text_of(call.arguments[index]) is not None
            else 'Use a category as a term of its own, or compare it: I(town == "Bangor").'
            + advice_on_codes(call.arguments[index], types)
        )
        raise _wrong_kind(call, index, "category", "numbers", advice)
    if call.function == "cut":
        if kinds[0] == "date":
            advice = 'Cut the days since a date: cut(day - "2024-01-01", [0, 30, 60]).'
            raise _wrong_kind(call, 0, "date", "numbers", advice)
        return "category"
    moves_a_date = call.function in ("+", "-") and len(kinds) == 2 and kinds.count("date") == 1
    if moves_a_date and (call.function == "+" or kinds[0] == "date"):
        return "date"
    return "date" if call.function == "mean" and kinds[0] == "date" else "number"


def _check_conditions(call: Call, kinds: list[Kind]) -> None:
    for index, kind in enumerate(kinds):
        if kind != "boolean":
            advice = "Write each comparison in full: x == 1 or x == 2, pool != 0."
            raise _wrong_kind(call, index, kind, "conditions", advice)


def _check_members(call: Call, kind: Kind, types: Mapping[str, ColumnType]) -> None:
    members = call.arguments[1]
    assert isinstance(members, Literal) and isinstance(members.value, tuple)
    for value in members.value:
        member = Literal(value, members.place)
        _check_alike(call, member, kind, check(member, types), types)


def _check_comparison(call: Call, kinds: list[Kind], types: Mapping[str, ColumnType]) -> None:
    subject, other = call.arguments
    if isinstance(without_wrapper(subject), Literal):
        subject, other, kinds = other, subject, kinds[::-1]
    _check_alike(Call(call.function, (subject, other)), other, kinds[0], kinds[1], types)
    if kinds[0] != "category" or call.function not in ORDERINGS:
        return
    text, order = text_of(other), declared_order(subject, types)
    if text is None and all(_is_plain_text(side, types) for side in call.arguments):
        return
    if text is None or not (_is_plain_text(subject, types) or isinstance(subject, Column)):
        raise error_at(
            call.place,
            f"These categories cannot be compared with '{call.function}'.",
            "Use '==' or 'in [..]', or compare the numbers that they were made from.",
        )
    # pandas declares the alphabet's order unless it is given another, and only ISO dates suit that.
    is_placed = order and text in order and (moment_of(text) or list(order) != sorted(order))
    if is_date(text) and not (is_placed or is_version_1(call, types)):
        raise error_at(
            call.place,
            f"{spell(subject)} is text, so it cannot be ordered against the date {spell(other)}.",
            "Store it as dates, or spell its cells like 2024-03-01. To pick labels, use 'in [..]'.",
        )
    if order is not None and text not in order and as_seen(text) not in order:
        raise error_at(
            other.place,
            f"{text!r} has no place in the declared order of {spell(subject)}.",
            suggestion(text, order)
            or f"Its levels are {listed([repr(level) for level in order])}.",
        )


def _is_plain_text(node: Node, types: Mapping[str, ColumnType]) -> bool:
    """Whether a category is ordered by code point."""
    source = label_source(node)
    return check(source, types) == "category" and not (
        isinstance(source, Call) or declared_order(source, types)
    )


def _check_alike(
    call: Call, other: Node, kind: Kind, other_kind: Kind, types: Mapping[str, ColumnType]
) -> None:
    """`other` must be the same sort of thing as the call's first argument, which is of `kind`."""
    subject, example = call.arguments[0], _EXAMPLES[kind]
    labels = _value_labels(subject, types)
    if (code := text_of(other)) in labels and code not in labels.values():
        raise error_at(
            other.place,
            f"{spell(other)} is a code of {spell(subject)}, which is read by its labels.",
            f"Write {spell(Literal(labels[code or ''], other.place))}. {_FOR_CODES}.",
        )
    if kind == other_kind or {kind, other_kind} == {"number", "boolean"}:
        return
    if kind == "date" and text_of(other) is not None:
        _check_date(other, zone_in(call, types))
        return
    if labels:
        label = labels.get(spell(other)) or next(iter(labels.values()))
        example = f"a label, such as {spell(Literal(label, other.place))}. {_FOR_CODES}"
    raise error_at(
        other.place,
        f"{spell(subject)} is {_NOUNS[kind]}, but {spell(other)} is {_NOUNS[other_kind]}.",
        f"{'Fill it' if call.function == 'fill' else 'Compare it'} with {example}.",
    )


def _value_labels(node: Node, types: Mapping[str, ColumnType]) -> dict[str, str]:
    """By code, if the node is a category of a Stata or SPSS file."""
    source = label_source(node)
    if not isinstance(source, Column) or types[source.name].kind != "category":
        return {}
    labels = dict(types[source.name].codes)
    return {} if all(map(_NUMERAL.fullmatch, labels.values())) else labels


def advice_on_codes(node: Node, types: Mapping[str, ColumnType]) -> str:
    """For a category that stands where a number is needed."""
    return f" {_FOR_CODES}." if _value_labels(node, types) else ""


def _check_date(node: Node, zone: str | None) -> None:
    moment = moment_of(text_of(node) or "")
    if moment is None:
        raise error_at(
            node.place,
            f"{spell(node)} is not an ISO date.",
            'Write the year, month and day: "2024-03-01", or "2024-03-01 14:30".',
        )
    if zone == MIXED and moment.tzinfo is None:
        time = moment.isoformat(sep=" ")
        raise error_at(
            node.place,
            f"{spell(node)} names no zone, and the times that it goes with are in several.",
            f'Give it an offset: "{time}Z" for UTC, or "{time}-08:00".',
        )


def _wrong_kind(call: Call, index: int, kind: Kind, wanted: str, advice: str) -> PlainfitError:
    argument = call.arguments[index]
    is_operator = not call.function.isalnum() or call.function in ("and", "or", "not")
    name = repr(call.function) if is_operator else f"{call.function}()"
    message = f"{name} needs {wanted}, but {spell(argument)} is {_NOUNS[kind]}."
    return error_at(argument.place, message, advice)
