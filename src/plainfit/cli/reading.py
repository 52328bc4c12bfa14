"""The options of `plainfit.read` as flags, declared once for every command that reads a file.

@with_reading_flags
def command(file: str, *, reading: Reading) -> None:
    print(plainfit.describe(reading.source([file])))
"""

import csv
import inspect
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

import plainfit

if TYPE_CHECKING:
    from plainfit.data.base import Source


def _flag(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help)


@dataclass(frozen=True, kw_only=True)
class Reading:
    sheet: Annotated[str | None, _flag("--sheet", "NAME", "The sheet of a workbook.")] = None
    separator: Annotated[
        str | None, _flag("--separator", "SIGN", 'Between cells: ",", ";", tab, or " " for spaces.')
    ] = None
    decimal: Annotated[str | None, _flag("--decimal", "SIGN", 'Decimal mark: "." or ",".')] = None
    encoding: Annotated[
        str | None, _flag("--encoding", "NAME", "If the file is not UTF-8: cp1252, utf-16, ...")
    ] = None
    missing: Annotated[
        list[str] | None, _flag("--missing", "TEXT", "A cell that means missing. May be repeated.")
    ] = None
    header_row: Annotated[
        int | None, _flag("--header-row", "NUMBER", "The line that holds the column names.")
    ] = None
    names: Annotated[
        str | None, _flag("--names", "A,B,...", "Column names, for a file with no header.")
    ] = None
    date_order: Annotated[
        str | None, _flag("--date-order", "ORDER", "How to read 03/04/2020: dmy or mdy.")
    ] = None
    totals: Annotated[
        str | None, _flag("--totals", "ACTION", "For rows that may be totals: drop or keep.")
    ] = None
    stray: Annotated[
        str | None,
        _flag("--stray", "ACTION", "For cells that do not fit their column: refuse or missing."),
    ] = None
    labels: Annotated[
        bool, typer.Option("--labels/--no-labels", help="Stata and SPSS: labels, or their codes.")
    ] = True
    first_year: Annotated[
        int | None, _flag("--first-year", "YEAR", "The earliest year that 55 in 3/25/55 can mean.")
    ] = None

    def source(self, files: Sequence[str]) -> "Source":
        """Each of `files` is a path, a folder or a glob; `-` is standard input."""
        from plainfit.data import as_source

        options = {name: value for name, value in asdict(self).items() if value not in (None, [])}
        if self.names is not None:
            rows = csv.reader(self.names.splitlines(), skipinitialspace=True)
            options["names"] = [name for row in rows for name in row]
        return as_source(plainfit.read(list(files), **options))


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of Reading in place of the command's `reading` parameter."""
    flags = inspect.signature(Reading).parameters
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    parameters = [*own, *flags.values()]

    def run(**arguments: Any) -> None:
        reading = Reading(**{name: arguments.pop(name) for name in flags})
        command(**arguments, reading=reading)

    run.__doc__ = command.__doc__
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run
