"""What a model file remembers of how each column is read."""

from collections.abc import Sequence
from typing import cast, get_args

from plainfit.blocks import ColumnType, Kind
from plainfit.design.kinds import ORDERINGS, label_source
from plainfit.design.plan import Plan
from plainfit.formula import Call, Column, walk
from plainfit.storage.fields import Fields, Record


def upgrade_columns(file: Record) -> None:
    """Rewrite this section of a version 1 file as version 2 has it."""


def column_records(plan: Plan) -> list[Record]:
    ordered = _compared_by_order(plan)
    return [
        {
            "name": name,
            "kind": type_.kind,
            "float32": type_.single,
            "declared_levels": type_.levels if name in ordered else None,
        }
        for name, type_ in plan.specification.types
    ]


def types_of(columns: Sequence[Fields]) -> dict[str, ColumnType]:
    return {
        column.text("name"): ColumnType(
            cast(Kind, column.text("kind", *get_args(Kind))),
            column.optional("declared_levels", column.texts),
            column.flag("float32"),
        )
        for column in columns
    }


def _compared_by_order(plan: Plan) -> set[str]:
    """Only these need their declared levels, which elsewhere may be a list of every customer."""
    terms = plan.terms
    nodes = (terms.response, *plan.variables, *plan.factors, *terms.offsets, plan.where)
    calls = (part for node in filter(None, nodes) for part in walk(node) if isinstance(part, Call))
    sides = (side for call in calls if call.function in ORDERINGS for side in call.arguments)
    return {source.name for side in sides if isinstance(source := label_source(side), Column)}
