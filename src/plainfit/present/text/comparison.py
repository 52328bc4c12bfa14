"""What `plainfit compare` prints."""

from typing import Any

from plainfit import formatting
from plainfit.errors import counted
from plainfit.inference.comparison import Comparison
from plainfit.present.document import Bullets, Document, Heading, Paragraph, Part, Table

_HEADER = ("model", "parameters", "SSE", "df left", "df", "PRE", "F", "p")


def comparison_document(comparison: Comparison) -> Document:
    records = comparison.table.to_dicts()
    last_step = _last_step(records[-1], comparison.df_residual)
    parts: list[Part] = [
        Heading(f"{len(records)} nested models on {counted(records[0]['n'], 'row')}"),
        Table(_HEADER, list(map(_row, records))),
        Paragraph(f"{last_step} Standard errors: {comparison.errors.label}."),
    ]
    if comparison.notes:
        parts += [Heading("Notes", level=2), Bullets(comparison.notes)]
    return Document(*parts)


def _row(record: dict[str, Any]) -> list[str]:
    model = [
        " ".join(record["formula"].split()),
        f"{record['parameters']:,}",
        formatting.number(record["sse"], 6),
        f"{record['df_residual']:,}",
    ]
    if record["df"] is None:
        return [*model, "", "", "", ""]
    test = formatting.share(record["pre"]), formatting.number(record["f"])
    return [*model, f"{record['df']:,}", *test, formatting.p_value(record["p_value"])]


def _last_step(record: dict[str, Any], df_residual: float) -> str:
    if not record["df"]:
        return "The last two models make the same fit, so there is nothing to test."
    if record["pre"] is None:
        return "The model before the last fits exactly, so there is no error to remove."
    sentence = (
        f"With {counted(record['df'], 'more parameter')}, the last model removes "
        f"{formatting.percent(record['pre'], 3)} of the squared error that the one before leaves"
    )
    if record["f"] is None:
        return f"{sentence}. Its fit is exact, so nothing is tested."
    test = f"F({record['df']}, {round(df_residual, 1):.12g}) = {formatting.number(record['f'])}"
    return f"{sentence}: {test}, {formatting.p_phrase(record['p_value'])}."
