import shlex
from typing import Annotated

import typer

import plainfit
from plainfit.cli.output import show, show_fit
from plainfit.examples import example_path
from plainfit.render.escaping import for_terminal

_FORMULA = "price ~ bedrooms + area + pool + year_built"


def command(
    report: Annotated[
        str, typer.Option("--report", metavar="OUT.html", help="Where to write the report.")
    ] = "plainfit-demo.html",
) -> None:
    """Fit house prices in a bundled table, to see what plainfit does."""
    path = example_path("ames")
    model = plainfit.fit(_FORMULA, path)
    show("House sales in Ames, Iowa, 2006 to 2010 (Dean De Cock, 2011).\n")
    show_fit(model)
    model.report(report)
    show(
        f"\nOpen {for_terminal(report)} in a browser for the report, with its plots.",
        "Try another formula, or your own file:\n"
        f"    {shlex.join(['plainfit', 'fit', str(path), f'{_FORMULA} + neighborhood'])}",
    )
