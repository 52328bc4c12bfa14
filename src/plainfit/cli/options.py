"""Arguments and options that several commands share."""

import csv
import inspect
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, is_dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

import plainfit
from plainfit.errors import PlainfitError, in_quotes


def flag(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help)


Where = Annotated[
    str | None, flag("--where", "CONDITION", 'Use only these rows, as in "price > 0".')
]
Weights = Annotated[
    str | None, flag("--weights", "COLUMN", 'Precision weights: a column, or as in "1 / variance".')
]
Impute = Annotated[
    bool, typer.Option("--impute", help="Fill the predictors' gaps, and pool rare levels.")
]
StdErrors = Annotated[
    str, flag("--std-errors", "KIND", "classical, HC0 to HC3, HAC, DK or bootstrap.")
]
Cluster = Annotated[
    list[str] | None,
    flag("--cluster", "COLUMN", "Cluster the standard errors by this. May be repeated."),
]
Time = Annotated[str | None, flag("--time", "COLUMN", "The order for lag(), HAC and DK.")]
Unit = Annotated[str | None, flag("--unit", "COLUMN", "Names each series of a panel.")]
Lags = Annotated[
    int | None, flag("--lags", "NUMBER", "For HAC and DK: how far apart errors may be alike.")
]
Folds = Annotated[
    str | None, flag("--folds", "NUMBER", "How many folds to hold out, or the column of folds.")
]
By = Annotated[str | None, flag("--by", "COLUMN", "Keep its groups whole in the folds.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object, with every digit.")]
Quick = Annotated[bool, typer.Option("--quick", help="Print the summary alone.")]
Save = Annotated[str | None, flag("--save", "MODEL.json", "Save the model as a file.")]
Scheduler = Annotated[
    str | None, flag("--scheduler", "ADDRESS", "Have this Dask cluster read the files.")
]
if TYPE_CHECKING:
    from plainfit.data.base import Source


def files_and_formulas(arguments: Sequence[str], command: str) -> tuple[list[str], list[str]]:
    """Split `FILE... FORMULA...`. A shell turns an unquoted glob into many files."""
    first = next((at for at, text in enumerate(arguments) if at and is_formula(text)), None)
    if first is None:
        raise PlainfitError(
            f"Expected a file and then a formula, but found {in_quotes(arguments)}.\n"
            f'Put the formula in quotes: plainfit {command} houses.csv "price ~ area"'
        )
    return list(arguments[:first]), list(arguments[first:])


def file_and_formula(arguments: Sequence[str], command: str) -> tuple[list[str], str]:
    """The same, for a command that takes one formula."""
    files, formulas = files_and_formulas(arguments, command)
    if len(formulas) > 1:
        raise PlainfitError(
            f"Expected one formula, but found {in_quotes(formulas)}.\n"
            f'Put all of it in one pair of quotes: plainfit {command} houses.csv "price ~ area"'
        )
    return files, formulas[0]


def refuse_overwriting(inputs: Sequence[str], outputs: Sequence[str | None]) -> None:
    """A slip such as `--out houses.csv` must not cost the user their data."""
    given = [os.path.expanduser(output) for output in outputs if output is not None]
    if len({os.path.normcase(os.path.realpath(output)) for output in given}) < len(given):
        raise PlainfitError(f"Two results would be written to {given[0]}. Give each its own name.")
    for output in filter(os.path.isfile, given):
        if any(_is_read(path, output) for path in inputs):
            raise PlainfitError(
                f"Writing {output} would replace a file that is being read.\nChoose another name."
            )


def _is_read(path: str, output: str) -> bool:
    """`-` is standard input, which a shell may have opened on a file."""
    try:
        read = os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(os.path.expanduser(path))
    except (OSError, ValueError):
        return False
    return os.path.samestat(read, os.stat(output))


def folds_of(text: str | None) -> int | str | None:
    return int(text) if text is not None and text.lstrip("-").isdecimal() else text


def is_formula(text: str) -> bool:
    return "~" in text and not os.path.exists(text)


def starts_with_model(arguments: Sequence[str]) -> bool:
    """Whether they name a saved model, rather than a file and a formula."""
    is_json = bool(arguments) and arguments[0].lower().endswith(".json")
    return is_json and not any(map(is_formula, arguments))


@dataclass(frozen=True, kw_only=True)
class ReadFlags:
    """The options of `plainfit.read`, for every command that reads a file."""

    sheet: Annotated[str | None, flag("--sheet", "NAME", "The sheet of a workbook.")] = None
    separator: Annotated[
        str | None, flag("--separator", "SIGN", 'Between cells: ",", ";", tab, or " " for spaces.')
    ] = None
    decimal: Annotated[str | None, flag("--decimal", "SIGN", 'Decimal mark: "." or ",".')] = None
    encoding: Annotated[
        str | None, flag("--encoding", "NAME", "If the file is not UTF-8: cp1252, utf-16, ...")
    ] = None
    missing: Annotated[
        list[str] | None, flag("--missing", "TEXT", "A cell that means missing. May be repeated.")
    ] = None
    header_row: Annotated[
        int | None, flag("--header-row", "NUMBER", "The line that holds the column names.")
    ] = None
    names: Annotated[
        str | None, flag("--names", "A,B,...", "Column names, for a file with no header.")
    ] = None
    date_order: Annotated[
        str | None, flag("--date-order", "ORDER", "How to read 03/04/2020: dmy or mdy.")
    ] = None
    totals: Annotated[
        str | None, flag("--totals", "ACTION", "For rows that may be totals: drop or keep.")
    ] = None
    stray: Annotated[
        str | None,
        flag("--stray", "ACTION", "For cells that do not fit their column: refuse or missing."),
    ] = None
    labels: Annotated[
        bool, typer.Option("--labels/--no-labels", help="Stata and SPSS: labels, or their codes.")
    ] = True
    first_year: Annotated[
        int | None, flag("--first-year", "YEAR", "The earliest year that 55 in 3/25/55 can mean.")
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
    """Show Typer the fields of ReadFlags, or any such class, in place of a parameter of it."""
    own = inspect.signature(command).parameters.values()
    kinds: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}
    flags = {name: inspect.signature(kind).parameters for name, kind in kinds.items()}
    parameters = [each for p in own for each in flags.get(p.name, {p.name: p}).values()]

    def run(**arguments: Any) -> None:
        for name, kind in kinds.items():
            arguments[name] = kind(**{field: arguments.pop(field) for field in flags[name]})
        command(**arguments)

    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run
