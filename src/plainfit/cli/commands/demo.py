import shlex

import plainfit
from plainfit.cli.output import show
from plainfit.examples import example_path

_FORMULA = "price ~ bedrooms + area + pool + year_built"


def command() -> None:
    """Fit house prices in a bundled table, to see what plainfit does."""
    path = example_path("ames")
    show(
        "House sales in Ames, Iowa, 2006 to 2010 (Dean De Cock, 2011).",
        plainfit.fit(_FORMULA, path),
        "Try another formula, or your own file:\n"
        f"    {shlex.join(['plainfit', 'fit', str(path), f'{_FORMULA} + neighborhood'])}",
    )
