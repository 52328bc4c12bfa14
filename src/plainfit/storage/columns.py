"""What a model file remembers of how each column is read."""

from collections.abc import Iterator, Sequence
from typing import cast, get_args

from plainfit.blocks import ColumnType, Kind, Notation
from plainfit.data.options import DATE_ORDERS
from plainfit.design.plan import Plan
from plainfit.fitting.fit import Fit
from plainfit.formula import Call, Column, calls_in, columns_of
from plainfit.formula.kinds import ORDERINGS, constants_of, label_source, text_of
from plainfit.formula.tokens import tokenize
from plainfit.integers import LongInteger, number_of
from plainfit.predict.profile import profile_for_predicting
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


def column_records(plan: Plan, fit: Fit) -> list[Record]:
    ordered = _compared_by_order(plan)
    return [
        {
            "name": name,
            "kind": type_.kind,
            "float32": type_.single,
            "declared_levels": type_.levels if name in ordered else None,
            "zone": type_.zone,
            "codes": _code_records(fit, name, name in ordered) if type_.codes else [],
            "notation": type_.notation and _notation_record(type_.notation),
            "heading": type_.heading,
            "version_1": type_.version_1,
        }
        for name, type_ in plan.types.items()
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


def _code_records(fit: Fit, name: str, is_ordered: bool) -> list[Record]:
    """Only for labels that the file has anyway, or that a condition picks: others may be names."""
    design = fit.design
    known = set(profile_for_predicting(fit).categories.get(name, ()))
    for factor, levels in zip(design.plan.factors, design.levels, strict=True):
        known.update(levels if name in columns_of(factor) else ())
    parts = []
    for call in _calls(design.plan):
        if name in columns_of(call):
            known.update(map(str, constants_of(call)))
            parts += [text_of(call.arguments[1]) or ""] if call.function == "contains" else []
    return [
        {"code": code, "label": label}
        for code, label in design.plan.types[name].codes
        if is_ordered or label in known or any(part in label for part in parts)
    ]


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
    calls = (call for call in _calls(plan) if call.function in ORDERINGS)
    sides = (label_source(side) for call in calls for side in call.arguments)
    return {side.name for side in sides if isinstance(side, Column)}


def _calls(plan: Plan) -> Iterator[Call]:
    terms = plan.terms
    nodes = (terms.response, *plan.variables, *plan.factors, *terms.offsets, plan.where)
    return calls_in(*filter(None, nodes))
