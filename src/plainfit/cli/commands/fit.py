import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

import plainfit
from plainfit.cli.options import (
    AsJson,
    Cluster,
    StdErrors,
    Weights,
    Where,
    file_and_formula,
    refuse_overwriting,
)
from plainfit.cli.output import is_checkable, show, show_fit, show_json
from plainfit.cli.reading import Reading, with_reading_flags
from plainfit.present.escaping import for_terminal

if TYPE_CHECKING:
    from plainfit.model import Model

Quantile = Annotated[
    float | None,
    typer.Option("--quantile", metavar="SHARE", help="Fit this quantile; 0.5 is the median."),
]
Loss = Annotated[str, typer.Option("--loss", metavar="NAME", help="What the fit minimizes.")]
Solver = Annotated[
    str, typer.Option("--solver", metavar="KIND", help="exact, or gradient for gradient descent.")
]
Report = Annotated[
    str | None, typer.Option("--report", metavar="OUT.html", help="Write an interactive report.")
]
Save = Annotated[
    str | None,
    typer.Option("--save", metavar="MODEL.json", help="Save the model as a file."),
]
Scheduler = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Have this Dask cluster read the files."),
]


@with_reading_flags
def command(
    arguments: Annotated[list[str], typer.Argument(metavar="FILE FORMULA", hidden=True)],
    *,
    where: Where = None,
    weights: Weights = None,
    std_errors: StdErrors = "classical",
    cluster: Cluster = None,
    quantile: Quantile = None,
    loss: Loss = "squared",
    solver: Solver = "exact",
    quick: Annotated[bool, typer.Option("--quick", help="Print the summary alone.")] = False,
    as_json: AsJson = False,
    report: Report = None,
    save: Save = None,
    scheduler: Scheduler = None,
    reading: Reading,
) -> None:
    """Fit a formula to a file, check its assumptions and explain it.

    FILE is a path, a glob, or - for standard input. FORMULA is in R's notation, in quotes.

    \b
    plainfit fit houses.csv "price ~ bedrooms + area + neighborhood"
    plainfit fit houses.csv "log(price) ~ log(area)" --where "price > 0"
    """
    files, formula = file_and_formula(arguments, "fit")
    source = reading.source(files)
    refuse_overwriting([*files, *getattr(source, "paths", ())], [save, report])
    if save is not None:
        from plainfit.storage import check_model_path

        check_model_path(save)
    if report is not None:
        from plainfit.present.report import check_report_path

        check_report_path(report)
    with _client(scheduler) as client:
        model = plainfit.fit(
            formula,
            source,
            where=where,
            weights=weights,
            std_errors=std_errors,
            cluster=cluster,
            quantile=quantile,
            loss=loss,
            solver=solver,
            client=client,
        )
        # The files come first, so that a pager closed early cannot stop them being written.
        for path, write in ((save, model.save), (report, model.report)):
            if path is not None:
                write(path)
        if as_json:
            show_json(_record(model, quick))
        elif quick:
            show(model)
        else:
            show_fit(model)
    for path in filter(None, (save, report)):
        print(f"Wrote {for_terminal(path)}", file=sys.stderr)


def _client(scheduler: str | None) -> AbstractContextManager[Any]:
    if scheduler is None:
        return nullcontext()
    from plainfit.data.passes.dask import connected

    return connected(scheduler)


def _record(model: "Model", quick: bool) -> dict[str, object]:
    record: dict[str, object] = {
        "coefficients": model.coefficients().to_dicts(),
        "stats": asdict(model.stats),
        "notes": model.notes,
    }
    if not quick:
        record["checks"] = model.check().records() if is_checkable(model) else []
    return record
