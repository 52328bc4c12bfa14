from typing import Annotated

import typer

import plainfit
from plainfit.cli.options import AsJson, Cluster, StdErrors, Weights, Where, files_and_formulas
from plainfit.cli.output import show, show_json
from plainfit.cli.reading import Reading, with_reading_flags
from plainfit.errors import PlainfitError


@with_reading_flags
def command(
    arguments: Annotated[list[str], typer.Argument(metavar="FILE FORMULA FORMULA...", hidden=True)],
    *,
    where: Where = None,
    weights: Weights = None,
    std_errors: StdErrors = "classical",
    cluster: Cluster = None,
    as_table: Annotated[
        bool, typer.Option("--table", help="Set any models side by side, with no test.")
    ] = False,
    as_json: AsJson = False,
    reading: Reading,
) -> None:
    """Test nested models, each against the one before it.

    Give the compact model first. It may be the mean, or a constant of your own.

    \b
    plainfit compare houses.csv "price ~ area" "price ~ area + neighborhood"
    plainfit compare houses.csv "price ~ 0 + offset(180000)" "price ~ 1"
    plainfit compare houses.csv "price ~ area" "log(price) ~ log(area)" --table
    """
    from plainfit.inference.comparison import comparison
    from plainfit.present.text.comparison import comparison_document

    files, formulas = files_and_formulas(arguments, "compare")
    if len(formulas) < 2:
        raise PlainfitError(
            f"Expected two formulas or more, but found only {formulas[0]!r}.\n"
            'Give the compact model first: plainfit compare houses.csv "price ~ 1" "price ~ area"'
        )
    if as_table and as_json:
        raise PlainfitError("--table has no JSON form. For each model's, use plainfit fit --json.")
    source = reading.source(files)
    models = [
        plainfit.fit(
            formula, source, where=where, weights=weights, std_errors=std_errors, cluster=cluster
        )
        for formula in formulas
    ]
    if as_table:
        show(plainfit.table(*models))
        return
    found = comparison([model._fit for model in models])
    if as_json:
        show_json({"models": found.table.to_dicts(), "notes": found.notes})
    else:
        show(comparison_document(found))
