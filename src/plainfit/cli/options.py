"""Arguments and options that several commands share."""

import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from plainfit.errors import PlainfitError, listed

Where = Annotated[
    str | None,
    typer.Option("--where", metavar="CONDITION", help='Use only these rows, as in "price > 0".'),
]
Weights = Annotated[
    str | None, typer.Option("--weights", metavar="COLUMN", help="Precision weights, as in R.")
]
StdErrors = Annotated[
    str, typer.Option("--std-errors", metavar="KIND", help="classical, or robust: HC0 to HC3.")
]
Cluster = Annotated[
    str | None,
    typer.Option("--cluster", metavar="COLUMN", help="Cluster the standard errors by this column."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object, with every digit.")]


def files_and_formulas(arguments: Sequence[str], command: str) -> tuple[list[str], list[str]]:
    """Split `FILE... FORMULA...`. A shell turns an unquoted glob into many files."""
    first = next((at for at, text in enumerate(arguments) if at and _is_formula(text)), None)
    if first is None:
        raise PlainfitError(
            f"Expected a file and then a formula, but found {listed(list(map(repr, arguments)))}.\n"
            f'Put the formula in quotes: plainfit {command} houses.csv "price ~ area"'
        )
    return list(arguments[:first]), list(arguments[first:])


def file_and_formula(arguments: Sequence[str], command: str) -> tuple[list[str], str]:
    """The same, for a command that takes one formula."""
    files, formulas = files_and_formulas(arguments, command)
    if len(formulas) > 1:
        raise PlainfitError(
            f"Expected one formula, but found {listed(list(map(repr, formulas)))}.\n"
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


def _is_formula(text: str) -> bool:
    return "~" in text and not os.path.exists(text)
