"""The `score` command."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated

import plainfit
from plainfit.cli.flags import positional
from plainfit.cli.options import (
    AsJson,
    By,
    FitFlags,
    Folds,
    ReadFlags,
    file_and_formula,
    folds_of,
    given,
    refuse_for_saved_model,
    starts_with_model,
)
from plainfit.cli.output import show, show_json


def score(
    arguments: Annotated[Sequence[str], positional("(FILE FORMULA | MODEL.json FILE)")],
    *,
    folds: Folds = None,
    by: By = None,
    fitting: FitFlags,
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
    from plainfit.fitting.folds import USUAL_FOLDS
    from plainfit.present.text.scores import score_document

    asked, rows, options = folds_of(folds), None, given(fitting)
    if len(arguments) < 2 or not starts_with_model(arguments):
        files, formula = file_and_formula(arguments, "score")
        model, where = plainfit.fit(formula, reading.source(files), **options), None
    else:
        where = options.pop("where", None)
        refuse_for_saved_model(options)
        source = reading.source(arguments[1:])
        rows = source if asked is None and by is None else None
        model = plainfit.load(arguments[0], source if rows is None else None)
    if rows is None and asked is None:
        asked = USUAL_FOLDS
    found = model.score(rows, where, folds=asked, by=by)
    if as_json:
        show_json(asdict(found))
    else:
        show(score_document(model._fit, found, asked, by))
