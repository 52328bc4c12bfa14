"""The `score` command."""

from dataclasses import asdict
from typing import Annotated

import typer

import plainfit
from plainfit.cli.options import (
    AsJson,
    By,
    Folds,
    ReadFlags,
    Time,
    Unit,
    Weights,
    Where,
    file_and_formula,
    flag,
    folds_of,
    starts_with_model,
    with_reading_flags,
)
from plainfit.cli.output import show, show_json
from plainfit.errors import PlainfitError


@with_reading_flags
def score(
    arguments: Annotated[
        list[str], typer.Argument(metavar="(FILE FORMULA | MODEL.json FILE)", hidden=True)
    ],
    *,
    folds: Folds = None,
    by: By = None,
    where: Where = None,
    weights: Weights = None,
    time: Time = None,
    unit: Unit = None,
    quantile: Annotated[float | None, flag("--quantile", "SHARE", "Fit this quantile.")] = None,
    loss: Annotated[str, flag("--loss", "NAME", "What the fit minimizes.")] = "squared",
    as_json: AsJson = False,
    reading: ReadFlags,
) -> None:
    """Measure the error on rows that a model was not fitted to.

    A formula is scored in 10 folds of the file. A saved model is scored on the file's rows, or with
    --folds or --by, in folds of the file that it was fitted to.

    \b
    plainfit score houses.csv "price ~ area + bedrooms" --by neighborhood
    plainfit score model.json new_houses.csv
    """
    from plainfit.present.text.scores import score_document

    asked, rows = folds_of(folds), None
    if len(arguments) < 2 or not starts_with_model(arguments):
        files, formula = file_and_formula(arguments, "score")
        model = plainfit.fit(
            formula,
            reading.source(files),
            where=where,
            weights=weights,
            time=time,
            unit=unit,
            quantile=quantile,
            loss=loss,
        )
        asked = 10 if asked is None else asked
        found = model.score(folds=asked, by=by)
    elif weights or time or unit or quantile is not None or loss != "squared":
        raise PlainfitError(
            "A saved model has its own weights, time, unit, quantile and loss.\n"
            "Leave out those flags, or give a file and a formula."
        )
    elif asked is None and by is None:
        model, rows = plainfit.load(arguments[0]), reading.source(arguments[1:])
        found = model.score(rows, where)
    else:
        model, asked = plainfit.load(arguments[0], reading.source(arguments[1:])), asked or 10
        found = model.score(where=where, folds=asked, by=by)
    if as_json:
        show_json(asdict(found))
    else:
        show(score_document(model._fit, found, asked if rows is None else None, by))
