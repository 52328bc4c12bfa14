"""What `describe` looks at: the rows that meet `where`, with the response as one of the columns."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from plainfit.blocks import Block, ColumnType, rows_at
from plainfit.data.base import MissingColumn, Request, Source
from plainfit.data.passes.dataset import Dataset
from plainfit.design.plan import plan_for
from plainfit.design.spec import Spec
from plainfit.errors import PlainfitError, require_text
from plainfit.fitting.first_pass import learn
from plainfit.formula import (
    Column,
    Node,
    columns_of,
    label,
    parse_condition,
    refuse_unquoted,
    spell,
)
from plainfit.formula.evaluation import Scope, evaluate
from plainfit.formula.kinds import check
from plainfit.formula.nodes import row_columns

# Text with none of these is taken for a name, so that a misspelt one gets the nearest.
_ARITHMETIC = re.compile(r"[(`*/^+<>=-]")


@dataclass(frozen=True)
class Subject:
    data: Dataset
    types: Mapping[str, ColumnType]
    response: str | None
    made_from: set[str] = field(default_factory=set)
    """The columns that a response's expression reads in each row."""


def opened(source: Source, response: str | None, where: str | None) -> tuple[Dataset, Spec | None]:
    """With the model of the response's mean, if there is anything to work out."""
    require_text("response", response, "a column's name, or an expression such as 'log(price)'")
    require_text("where", where, "a condition such as 'x > 0'")
    if response is not None and "~" in response and not _has_column(source, response):
        raise PlainfitError(
            f"response is {response!r}, which is a whole formula.\nGive only what lies before '~'."
        )
    is_name = response is None or not _ARITHMETIC.search(response) or _has_column(source, response)
    if is_name and not where:
        names = () if response is None else (response,)
        return Dataset.open(source, Request(names, everything=True, data_only=True)), None
    if response is None:
        # Any response will do that leaves out no row.
        left = f"missing({spell(Column(columns_of(parse_condition(str(where), of_fit=True))[0]))})"
    else:
        left = spell(Column(response)) if is_name else response
    spec, texts = Spec(f"{left} ~ 1", where), [text for text in (response, where) if text]
    request = replace(spec.request, everything=True, data_only=True, finds_outliers=False)
    if response is None:
        request = replace(request, as_labels=request.from_every_cell)
    data = Dataset.open(source, request, texts)
    for text in texts[is_name and response is not None :]:
        refuse_unquoted(text, data.table.header)
    return data, spec


def _has_column(source: Source, name: str) -> bool:
    try:
        Dataset.of(source, Request((name,), data_only=True))
    except MissingColumn:
        return False
    return True


def subject_of(data: Dataset, response: str | None, spec: Spec | None) -> Subject:
    types = data.table.types
    if response is not None and response in types and types[response].kind == "category":
        raise PlainfitError(
            f"The response must be a number, but {response!r} holds labels.\n"
            "Name a numeric column, or leave the response out."
        )
    if spec is None:
        return Subject(data, types, response)
    plan, learnt = learn(plan_for(spec, types), data)
    node, made = plan.terms.response, {}
    if response is not None and (response := label(node)) not in types:
        made = {response: node}
    narrowing = partial(_narrowed, Scope(types, learnt), plan.where, made)
    types = {**types, **{name: ColumnType(check(node, types)) for name in made}}
    data = replace(data, narrowings=(narrowing,))
    return Subject(data, types, response, row_columns(node) if made else set())


def _narrowed(scope: Scope, where: Node | None, made: Mapping[str, Node], block: Block) -> Block:
    if where is not None:
        kept = np.flatnonzero(np.asarray(evaluate(where, block, scope)) == 1)
        block = replace(rows_at(block, kept), notes=block.notes)
    added = {name: evaluate(node, block, scope) for name, node in made.items()}
    return replace(block, columns={**block.columns, **added})
