from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

import plainfit
from plainfit.cli.options import AsJson, Cluster, StdErrors, Weights, Where, file_and_formula
from plainfit.cli.output import show, show_json
from plainfit.cli.reading import Reading, with_reading_flags

if TYPE_CHECKING:
    from plainfit.model import Model


@with_reading_flags
def command(
    arguments: Annotated[list[str], typer.Argument(metavar="FILE FORMULA", hidden=True)],
    *,
    where: Where = None,
    weights: Weights = None,
    std_errors: StdErrors = "classical",
    cluster: Cluster = None,
    quick: Annotated[bool, typer.Option("--quick", help="Print the summary alone.")] = False,
    as_json: AsJson = False,
    reading: Reading,
) -> None:
    """Fit a formula to a file.

    FILE is a path, a glob, or - for standard input. FORMULA is in R's notation, in quotes.

    \b
    plainfit fit houses.csv 'price ~ bedrooms + area + neighborhood'
    plainfit fit houses.csv 'log(price) ~ `floor area`' --where 'price > 0'
    """
    files, formula = file_and_formula(arguments, "fit")
    model = plainfit.fit(
        formula,
        reading.source(files),
        where=where,
        weights=weights,
        std_errors=std_errors,
        cluster=cluster,
    )
    if as_json:
        show_json(_record(model))
    else:
        show(model)


def _record(model: "Model") -> dict[str, object]:
    return {
        "coefficients": model.coefficients().to_dicts(),
        "stats": asdict(model.stats),
        "notes": model.notes,
    }
