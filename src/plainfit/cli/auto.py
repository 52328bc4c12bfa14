"""The `auto` command."""

from collections.abc import Sequence
from typing import Annotated

import plainfit
from plainfit.cli.flags import positional
from plainfit.cli.options import (
    AsJson,
    By,
    Quick,
    ReadFlags,
    Save,
    Scheduler,
    Weights,
    Where,
)
from plainfit.cli.report import ReportFlags
from plainfit.cli.results import Results, client_of
from plainfit.errors import PlainfitError


def auto(
    arguments: Annotated[Sequence[str], positional("FILE RESPONSE")],
    *,
    where: Where = None,
    weights: Weights = None,
    by: By = None,
    quick: Quick = False,
    as_json: AsJson = False,
    page: ReportFlags,
    save: Save = None,
    scheduler: Scheduler = None,
    reading: ReadFlags,
) -> None:
    """Find a formula that predicts a column, fit it and explain it.

    RESPONSE is the column, or a formula that names the candidates.

    \b
    plainfit auto houses.csv price
    plainfit auto houses.csv "price ~ . - asking_price" --save model.json
    """
    *files, response = arguments
    if not files:
        raise PlainfitError(
            f"Expected a file and then the column to predict, but found only {response!r}.\n"
            "Write it like: plainfit auto houses.csv price"
        )
    source, results = reading.source(files), Results(quick, as_json, page, save, reading)
    results.check(files, source)
    with client_of(scheduler) as client:
        model = plainfit.auto(response, source, where=where, weights=weights, by=by, client=client)
        results.deliver(model)
