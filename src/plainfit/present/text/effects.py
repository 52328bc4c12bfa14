"""The tables of `effects` and `means`, as people read them."""

from math import isnan, nan
from typing import Any

import polars as pl

from plainfit import formatting
from plainfit.errors import counted
from plainfit.fitting.fit import Fit
from plainfit.formula import label
from plainfit.present.document import Document, Heading, Paragraph, Tabular
from plainfit.present.text.terms import HEADER, coefficient_row

_FIGURES = ("estimate", "std_error", "t", "p_value", "low", "high")


def effects_document(fit: Fit, table: pl.DataFrame, of_means: bool, pairs: bool) -> Document:
    scale = label(fit.design.plan.terms.response)
    setting = f"Changes in {scale}, averaged over {counted(fit.sums.rows, 'row')}."
    if of_means:
        setting = (
            f"{'Differences between means' if pairs else 'Means'} of {scale}. Other categories "
            "count equally, and numbers that are not set are at their means."
        )
    if has_errors := bool(table["std_error"].count()):
        setting += f" Standard errors: {fit.errors.covariance.description(fit.errors)}."
        setting += " Tests and ranges allow for all the pairs (Tukey)." * pairs
    keys = table.columns[: table.columns.index("estimate")]
    extra = next((name for name in ("percent", "prediction") if name in table.columns), None)
    names = {None: [], "percent": ["percent"], "prediction": [fit.design.response.name]}
    figures = HEADER[1:] if has_errors else HEADER[1:2]
    rows = [
        [*(str(row[key]) for key in keys), *_cells(row, len(figures), extra)]
        for row in table.iter_rows(named=True)
    ]
    header = [*keys, *figures, *names[extra]]
    align = "l" * len(keys) + "r" * (len(header) - len(keys))
    heading = Heading(formatting.one_line(fit.design.plan.spec.formula))
    return Document(heading, Paragraph(setting), Tabular(header, rows, align))


def _cells(row: dict[str, Any], count: int, extra: str | None) -> list[str]:
    values = [nan if row[name] is None else row[name] for name in _FIGURES]
    cells = coefficient_row("", *values)[1 : count + 1]
    if extra is None or isnan(values[0]):
        return cells
    return [*cells, formatting.rounded(row[extra]) + "%" * (extra == "percent")]
