"""Check an expression against the types of its columns, before any row is read."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from plainfit.blocks import ColumnType, Kind
from plainfit.dates import MIXED, is_date, moment_of, shared_zone
from plainfit.errors import PlainfitError
from plainfit.formula.messages import error_at
from plainfit.formula.nodes import (
    Call,
    Column,
    Literal,
    Node,
    calls_in,
    columns_of,
    constant_of,
    is_call,
    label_chain,
    without_wrapper,
)
from plainfit.formula.spelling import spell

Types: TypeAlias = Mapping[str, ColumnType]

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


def check(node: Node, types: Types) -> Kind:
    """The kind of value that the node gives. Refuses an operation that has no meaning."""
    if isinstance(node, Column):
        return types[node.name].kind
    if isinstance(node, Literal):
        if isinstance(node.value, bool):
            return "boolean"
        return "category" if isinstance(node.value, str) else "number"
    return node.transform.kind(node, [check(argument, types) for argument in node.arguments], types)


def check_condition(where: Node | None, types: Types) -> None:
    if where is not None and check(where, types) != "boolean":
        raise error_at(where.place, "where must be a condition.", "For example: price > 0.")


def declared_order(node: Node, types: Types) -> tuple[str, ...] | None:
    """The order that the table declares for the labels of this category."""
    source = label_source(node)
    return types[source.name].levels if isinstance(source, Column) else None


def label_source(node: Node) -> Node:
    """What a category's labels come from: the node under any calls that pass them on."""
    calls = list(label_chain(node))
    return calls[-1].arguments[0] if calls else node


def text_of(node: Node) -> str | None:
    """The text, if the node is text in quotes."""
    value = constant_of(without_wrapper(node))
    return value if isinstance(value, str) else None


def is_version_1(node: Node, types: Types) -> bool:
    return any(types[name].version_1 for name in columns_of(node))


def zone_in(node: Node, types: Types) -> str | None:
    """That of the node's columns, in which its dates in quotes are meant."""
    return shared_zone(types[name].zone for name in columns_of(node))


def compared_with_dates(condition: Node) -> set[str]:
    """Columns that must be read as dates, though they also serve as labels.

    As a label, 'Feb 2021' would neither equal "2021-02" nor come before "2021-03".
    """
    found = _texts_compared(condition)
    return {name for name, text, ordered in found if is_date(text) and (ordered or moment_of(text))}


def matched_with_codes(condition: Node) -> set[str]:
    """Columns whose spelling matters, since they are matched with a number in quotes: "1.10"."""
    matched = ((name, text) for name, text, ordered in _texts_compared(condition) if not ordered)
    return {name for name, text in matched if _NUMERAL.fullmatch(text) and not moment_of(text)}


def _texts_compared(condition: Node) -> Iterator[tuple[str, str, bool]]:
    """Each column, with a text that it is compared with, and whether that is for their order."""
    for call in calls_in(condition):
        for text in constants_of(call) if is_call(call, "==", "!=", "in", *ORDERINGS) else ():
            if isinstance(text, str):
                yield from ((name, text, call.function in ORDERINGS) for name in columns_of(call))


def constants_of(call: Call) -> Iterator[Any]:
    """Those among its arguments, with the members of any list."""
    for side in map(without_wrapper, call.arguments):
        if isinstance(side, Literal):
            yield from side.value if isinstance(side.value, tuple) else [side.value]


def with_quoted_dates(call: Call, kinds: list[Kind], types: Types) -> list[Kind]:
    """The arguments' kinds, where text in quotes beside a date is a date too."""
    texts = [each for each in call.arguments if "date" in kinds and text_of(each) is not None]
    for text in texts:
        _check_date(text, zone_in(call, types))
    return ["date" if a in texts else kind for a, kind in zip(call.arguments, kinds, strict=True)]


def check_numbers(call: Call, kinds: list[Kind], types: Types) -> None:
    if "category" in kinds:
        index = kinds.index("category")
        advice = (
            "Quotes make text. An awkward name takes back-ticks: `floor area`."
            if text_of(call.arguments[index]) is not None
            else 'Use a category as a term of its own, or compare it: I(town == "Bangor").'
            + advice_on_codes(call.arguments[index], types)
        )
        raise wrong_kind(call, index, "category", "numbers", advice)


def check_alike(call: Call, other: Node, kind: Kind, other_kind: Kind, types: Types) -> None:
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


def _value_labels(node: Node, types: Types) -> dict[str, str]:
    """By code, if the node is a category of a Stata or SPSS file."""
    source = label_source(node)
    if not isinstance(source, Column) or types[source.name].kind != "category":
        return {}
    labels = dict(types[source.name].codes)
    return {} if all(map(_NUMERAL.fullmatch, labels.values())) else labels


def advice_on_codes(node: Node, types: Types) -> str:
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


def wrong_kind(call: Call, index: int, kind: Kind, wanted: str, advice: str) -> PlainfitError:
    argument = call.arguments[index]
    is_operator = not call.function.isalnum() or call.function in ("and", "or", "not")
    name = repr(call.function) if is_operator else f"{call.function}()"
    message = f"{name} needs {wanted}, but {spell(argument)} is {_NOUNS[kind]}."
    return error_at(argument.place, message, advice)
