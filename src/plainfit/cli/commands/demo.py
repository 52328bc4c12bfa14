from typing import Annotated

import typer

import plainfit
from plainfit.cli.output import show, show_fit
from plainfit.errors import shell_word
from plainfit.examples import example_path
from plainfit.present.escaping import for_terminal

_FORMULA = "price ~ bedrooms + area + pool + year_built"


def command(
    report: Annotated[
        str, typer.Option("--report", metavar="OUT.html", help="Where to write the report.")
    ] = "plainfit-demo.html",
) -> None:
    """Fit house prices in a bundled table, to see what plainfit does."""
    from plainfit.present.report import check_report_path

    check_report_path(report)
    path = example_path("ames")
    model = plainfit.fit(_FORMULA, path)
    show("House sales in Ames, Iowa, 2006 to 2010 (Dean De Cock, 2011).\n")
    show_fit(model)
    model.report(report)
    show(
        f"\nOpen {for_terminal(report)} in a browser for the report, with its plots.",
        "Try another formula, or your own file:\n"
        f"    plainfit fit {shell_word(str(path))} {shell_word(f'{_FORMULA} + neighborhood')}",
    )
