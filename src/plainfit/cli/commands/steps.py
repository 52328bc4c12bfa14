from typing import Annotated

import typer

import plainfit
from plainfit.cli.options import Weights, Where, file_and_formula
from plainfit.cli.output import show
from plainfit.cli.reading import Reading, with_reading_flags


@with_reading_flags
def command(
    arguments: Annotated[list[str], typer.Argument(metavar="FILE FORMULA", hidden=True)],
    *,
    where: Where = None,
    weights: Weights = None,
    reading: Reading,
) -> None:
    """Work a fit by hand, with the file's numbers.

    \b
    plainfit steps houses.csv "price ~ area"
    plainfit steps houses.csv "price ~ 1"
    """
    files, formula = file_and_formula(arguments, "steps")
    show(plainfit.fit(formula, reading.source(files), where=where, weights=weights).steps())
