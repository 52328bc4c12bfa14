from typing import Annotated

import typer

from plainfit.cli.options import AsJson
from plainfit.cli.output import show, show_json
from plainfit.cli.reading import Reading, with_reading_flags


@with_reading_flags
def command(
    files: Annotated[list[str], typer.Argument(metavar="FILE", hidden=True)],
    *,
    response: Annotated[
        str | None,
        typer.Option(
            "--response", metavar="COLUMN", help="Rank the columns as predictors of this."
        ),
    ] = None,
    as_json: AsJson = False,
    reading: Reading,
) -> None:
    """Summarize each column of a file, and find those that matter.

    FILE is a path, a glob, or - for standard input.

    \b
    plainfit describe houses.csv
    plainfit describe houses.csv --response price
    """
    from plainfit.description.description import description
    from plainfit.present.text.description import description_document

    found = description(reading.source(files), response)
    if as_json:
        show_json({"rows": found.rows, "columns": found.table.to_dicts(), "notes": found.notes})
    else:
        show(description_document(found))
