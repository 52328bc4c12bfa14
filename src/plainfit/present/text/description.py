"""What `plainfit describe` prints."""

from typing import Any

import numpy as np

from plainfit import formatting
from plainfit.dates import iso_labels, wall_clock
from plainfit.description.description import Description
from plainfit.errors import counted
from plainfit.present.document import Bullets, Document, Element, Heading, Paragraph, Tabular

_MEASURES = ("mean", "median", "sd", "min", "max")
_LONGEST_LABEL = 24


def description_document(description: Description) -> Document:
    records = description.table.to_dicts()
    size = f"{counted(description.rows, 'row')}, {counted(len(records), 'column')}"
    parts: list[Element] = [Heading(f"{description.source_name}: {size}")]
    response = description.response
    in_order = sorted(records, key=lambda record: record["column"] != response)
    header = ("column", "kind", "missing", "levels", *_MEASURES)
    rows = [_summary_row(record, description.zones[record["column"]]) for record in in_order]
    parts.append(Tabular(header, rows, "llrrrrrrr"))
    if ranked := [record for record in records if record.get("pre") is not None]:
        parts += [
            Heading(f"What each column explains of {response}, alone", level=2),
            Tabular(("term", "held out", "PRE", "rows lost"), list(map(_ranking_row, ranked))),
            Paragraph(
                "Both are shares of the squared error about the mean that the term removes. Held "
                "out, each row is predicted from the others, and a row that lacks the column gets "
                "the mean. PRE is the fit's own figure, on only the rows that have the column."
            ),
        ]
    notes = [f"{record['column']}: {record['note']}" for record in in_order if record["note"]]
    if notes := [*notes, *description.notes]:
        parts += [Heading("Notes", level=2), Bullets(notes)]
    return Document(*parts)


def _summary_row(record: dict[str, Any], zone: str | None) -> list[str]:
    levels = "" if record["levels"] is None else f"{record['levels']:,}"
    row = [record["column"], record["kind"], f"{record['missing']:,}", levels]
    if (label := record["commonest"]) is not None:
        return [*row, f"commonest: {formatting.shortened(label, _LONGEST_LABEL)}"]
    if record["mean"] is None:
        return [*row, ""]
    if record["kind"] == "date":
        clock = wall_clock(np.array([record[name] for name in ("min", "max", "median")]), zone)
        return [*row, "{} to {}, median {}".format(*iso_labels(np.floor(clock)))]
    return [*row, *(formatting.number(record[name]) for name in _MEASURES)]


def _ranking_row(record: dict[str, Any]) -> list[str]:
    shares = (formatting.share(record[name], 3) for name in ("held_out_pre", "pre"))
    return [record["term"], *shares, f"{record['rows_lost']:,}"]
