"""The `effects` command."""

import os
from collections.abc import Sequence
from typing import Annotated, Any

import typer

import plainfit
from plainfit.cli.options import (
    AsJson,
    Cluster,
    Impute,
    Lags,
    ReadFlags,
    StdErrors,
    Time,
    Unit,
    Weights,
    Where,
    files_and_formulas,
    flag,
    starts_with_model,
    with_reading_flags,
)
from plainfit.cli.output import records_of, show, show_json
from plainfit.errors import PlainfitError


@with_reading_flags
def effects(
    arguments: Annotated[
        list[str],
        typer.Argument(metavar="(FILE FORMULA | MODEL.json [FILE]) [NAME]...", hidden=True),
    ],
    *,
    by: Annotated[
        list[str] | None, flag("--by", "COLUMN", "A figure for each group. May be repeated.")
    ] = None,
    at: Annotated[
        list[str] | None, flag("--at", "NAME=VALUE", "Set a variable. May be repeated.")
    ] = None,
    means: Annotated[bool, typer.Option("--means", help="The mean at each level of NAME.")] = False,
    pairs: Annotated[bool, typer.Option("--pairs", help="Compare those means in pairs.")] = False,
    where: Where = None,
    weights: Weights = None,
    impute: Impute = False,
    std_errors: StdErrors = "classical",
    cluster: Cluster = None,
    time: Time = None,
    unit: Unit = None,
    lags: Lags = None,
    quantile: Annotated[float | None, flag("--quantile", "SHARE", "Fit this quantile.")] = None,
    loss: Annotated[str, flag("--loss", "NAME", "What the fit minimizes.")] = "squared",
    as_json: AsJson = False,
    reading: ReadFlags,
) -> None:
    """Give each variable's average slope or contrasts, or the means of its levels.

    Names after the formula choose the variables. A saved model needs the file that it was fitted
    to, except for --means and --pairs.

    \b
    plainfit effects houses.csv "log(price) ~ ns(area, 4) * pool"
    plainfit effects houses.csv "price ~ area * pool" pool --at area=1000 --at area=2000
    plainfit effects model.json neighborhood --pairs
    """
    from plainfit.present.text.effects import effects_document

    options: dict[str, Any] = {
        "where": where,
        "weights": weights,
        "impute": impute or None,
        "std_errors": None if std_errors == "classical" else std_errors,
        "cluster": cluster or None,
        "time": time,
        "unit": unit,
        "lags": lags,
        "quantile": quantile,
        "loss": None if loss == "squared" else loss,
    }
    options = {name: value for name, value in options.items() if value is not None}
    settings, of_means = _settings(at or ()), means or pairs
    if not starts_with_model(arguments):
        files, (formula, *names) = files_and_formulas(arguments, "effects")
        model = plainfit.fit(formula, reading.source(files), **options)
    elif options:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in options)
        raise PlainfitError(
            f"A saved model is already fitted, and takes no {flags}.\n"
            "Leave that out, or give a file and a formula."
        )
    else:
        files = [each for each in arguments[1:] if _is_path(each)]
        names = [each for each in arguments[1:] if each not in files]
        if not (files or of_means):
            raise PlainfitError(
                "Effects are averaged over the rows, and a saved model holds none.\n"
                "Name the file that it was fitted to after it, or use --means, which needs none."
            )
        model = plainfit.load(arguments[0], reading.source(files) if files else None)
    if of_means and len(names) != 1:
        raise PlainfitError(
            f"--{'pairs' if pairs else 'means'} needs the name of one variable.\n"
            'Put it after the formula: plainfit effects houses.csv "price ~ pool" pool --means'
        )
    if of_means:
        table = model.means(names[0], by or None, settings, pairs)
    else:
        table = model.effects(*names, by=by or None, at=settings)
    if as_json:
        show_json({"means" if of_means else "effects": records_of(table), "notes": model.notes})
    else:
        show(effects_document(model._fit, table, of_means, pairs))


def _settings(texts: Sequence[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for text in texts:
        name, sign, value = text.partition("=")
        if not sign:
            raise PlainfitError(
                f"--at is {text!r}, but must be NAME=VALUE.\n"
                "Write it like --at area=1000, and repeat it for more values."
            )
        found.setdefault(name.strip(), []).append(value.strip())
    return found


def _is_path(text: str) -> bool:
    """Rather than a variable's name."""
    from glob import glob

    return text == "-" or os.path.exists(text) or bool(glob(os.path.expanduser(text)))
