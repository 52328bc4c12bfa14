"""What a model file remembers of how each column is read."""

from collections.abc import Sequence
from typing import cast, get_args

from plainfit.blocks import ColumnType, Kind, Notation
from plainfit.design.kinds import ORDERINGS, label_source
from plainfit.design.plan import Plan
from plainfit.formula import Call, Column, walk
from plainfit.formula.tokens import tokenize
from plainfit.integers import LongInteger, number_of
from plainfit.sources.options import DATE_ORDERS
from plainfit.storage.fields import Fields, Record
from plainfit.zones import is_zone


def upgrade_columns(file: Record) -> None:
    """Rewrite this section of a version 1 file as version 2 has it."""
    for column in file["design"]["columns"]:
        column |= {"zone": None, "codes": [], "notation": None, "heading": None, "version_1": True}
    call = file["call"]
    call |= {key: _rounded(call[key]) for key in ("formula", "where") if call[key] is not None}


def _rounded(text: str) -> str:
    """Version 1 rounded a long whole number, in its terms' names too."""
    for token in reversed(tokenize(text)):
        if token.kind == "number" and isinstance(number_of(token.typed), LongInteger):
            text = text[: token.start] + repr(float(token.typed)) + text[token.end :]
    return text


def column_records(plan: Plan) -> list[Record]:
    ordered = _compared_by_order(plan)
    return [
        {
            "name": name,
            "kind": type_.kind,
            "float32": type_.single,
            "declared_levels": type_.levels if name in ordered else None,
            "zone": type_.zone,
            "codes": [],
            "notation": type_.notation and _notation_record(type_.notation),
            "heading": type_.heading,
            "version_1": type_.version_1,
        }
        for name, type_ in plan.specification.types
    ]


def types_of(columns: Sequence[Fields]) -> dict[str, ColumnType]:
    return {
        column.text("name"): ColumnType(
            cast(Kind, column.text("kind", *get_args(Kind))),
            column.optional("declared_levels", column.texts),
            column.flag("float32"),
            _zone(column),
            tuple((each.text("code"), each.text("label")) for each in column.sections("codes")),
            _notation(column.optional("notation", column.section)),
            column.optional("heading", column.text),
            column.flag("version_1"),
        )
        for column in columns
    }


def _notation_record(notation: Notation) -> Record:
    return notation._asdict() | {"missing": sorted(notation.missing)}


def _notation(fields: Fields | None) -> Notation | None:
    if fields is None:
        return None
    return Notation(
        fields.text("sign"),
        fields.optional("decimal", lambda key: fields.text(key, ".", ",")),
        fields.optional("date_order", lambda key: fields.text(key, *DATE_ORDERS)),
        fields.optional("first_year", fields.count),
        frozenset(fields.texts("missing")),
    )


def _zone(column: Fields) -> str | None:
    zone = column.optional("zone", column.text)
    if zone is not None and not is_zone(zone):
        raise column.wrong("zone")
    return zone


def _compared_by_order(plan: Plan) -> set[str]:
    """Only these need their declared levels, which elsewhere may be a list of every customer."""
    terms = plan.terms
    nodes = (terms.response, *plan.variables, *plan.factors, *terms.offsets, plan.where)
    calls = (part for node in filter(None, nodes) for part in walk(node) if isinstance(part, Call))
    sides = (side for call in calls if call.function in ORDERINGS for side in call.arguments)
    return {source.name for side in sides if isinstance(source := label_source(side), Column)}
