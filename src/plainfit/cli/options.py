"""Arguments and options that several commands share."""

import csv
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any

import plainfit
from plainfit.cli.flags import flag, repeated
from plainfit.errors import PlainfitError, in_quotes, listed

if TYPE_CHECKING:
    from plainfit.data.base import Source

Where = Annotated[
    str | None, flag("--where", "CONDITION", 'Use only these rows, as in "price > 0".')
]
Weights = Annotated[
    str | None, flag("--weights", "COLUMN", 'Precision weights: a column, or as in "1 / variance".')
]
Folds = Annotated[
    str | None, flag("--folds", "NUMBER", "How many folds to hold out, or the column of folds.")
]
By = Annotated[str | None, flag("--by", "COLUMN", "Keep its groups whole in the folds.")]
AsJson = Annotated[bool, flag("--json", None, "Print one JSON object, with every digit.")]
Quick = Annotated[bool, flag("--quick", None, "Print the summary alone.")]
Save = Annotated[str | None, flag("--save", "MODEL.json", "Save the model as a file.")]
Scheduler = Annotated[
    str | None, flag("--scheduler", "ADDRESS", "Have this Dask cluster read the files.")
]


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


def given(flags: Any) -> dict[str, Any]:
    """The fields of a class of flags that differ from their defaults."""
    values = ((field, getattr(flags, field.name)) for field in fields(flags))
    return {field.name: value for field, value in values if value != field.default}


def spelled(names: Iterable[str], last: str = "and") -> str:
    return listed([f"--{name.replace('_', '-')}" for name in names], last)


@dataclass(frozen=True, kw_only=True)
class FitFlags:
    """The options of `plainfit.fit`, for every command that takes a formula."""

    where: Where = None
    weights: Weights = None
    impute: Annotated[
        bool, flag("--impute", None, "Fill the predictors' gaps, and pool rare levels.")
    ] = False
    std_errors: Annotated[
        str, flag("--std-errors", "KIND", "classical, HC0 to HC3, HAC, DK or bootstrap.")
    ] = "classical"
    cluster: Annotated[
        Sequence[str], repeated("--cluster", "COLUMN", "Cluster the standard errors by this.")
    ] = ()
    time: Annotated[str | None, flag("--time", "COLUMN", "The order for lag(), HAC and DK.")] = None
    unit: Annotated[str | None, flag("--unit", "COLUMN", "Names each series of a panel.")] = None
    lags: Annotated[
        int | None,
        flag("--lags", "NUMBER", "For HAC and DK: how far apart errors may be alike.", type=int),
    ] = None
    quantile: Annotated[
        float | None,
        flag("--quantile", "SHARE", "Fit this quantile; 0.5 is the median.", type=float),
    ] = None
    loss: Annotated[str, flag("--loss", "NAME", "What the fit minimizes.")] = "squared"
    solver: Annotated[str, flag("--solver", "KIND", "exact, or gradient for gradient descent.")] = (
        "exact"
    )


def refuse_for_saved_model(options: Mapping[str, object]) -> None:
    if options:
        raise PlainfitError(
            f"A saved model is already fitted, and takes no {spelled(options, 'or')}.\n"
            "Leave that out, or give a file and a formula."
        )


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
        Sequence[str], repeated("--missing", "TEXT", "A cell that means missing.")
    ] = ()
    header_row: Annotated[
        int | None,
        flag("--header-row", "NUMBER", "The line that holds the column names.", type=int),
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
        bool, flag("--labels/--no-labels", None, "Stata and SPSS: labels, or their codes.")
    ] = True
    first_year: Annotated[
        int | None,
        flag("--first-year", "YEAR", "The earliest year that 55 in 3/25/55 can mean.", type=int),
    ] = None

    def source(self, files: Sequence[str]) -> "Source":
        """Each of `files` is a path, a folder or a glob; `-` is standard input."""
        from plainfit.data import as_source

        options = given(self)
        if self.names is not None:
            rows = csv.reader(self.names.splitlines(), skipinitialspace=True)
            options["names"] = [name for row in rows for name in row]
        return as_source(plainfit.read(list(files), **options))
