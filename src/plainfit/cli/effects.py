"""The `effects` command."""

import os
from collections.abc import Sequence
from glob import glob
from typing import Annotated

import plainfit
from plainfit.cli.flags import flag, positional, repeated
from plainfit.cli.options import (
    AsJson,
    FitFlags,
    ReadFlags,
    files_and_formulas,
    given,
    refuse_for_saved_model,
    starts_with_model,
)
from plainfit.cli.output import records_of, show, show_json
from plainfit.errors import PlainfitError


def effects(
    arguments: Annotated[Sequence[str], positional("(FILE FORMULA | MODEL.json [FILE]) [NAME]...")],
    *,
    by: Annotated[Sequence[str], repeated("--by", "COLUMN", "A figure for each group.")] = (),
    at: Annotated[Sequence[str], repeated("--at", "NAME=VALUE", "Set a variable.")] = (),
    means: Annotated[bool, flag("--means", None, "The mean at each level of NAME.")] = False,
    pairs: Annotated[bool, flag("--pairs", None, "Compare those means in pairs.")] = False,
    fitting: FitFlags,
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

    settings, of_means = _settings(at), means or pairs
    if not starts_with_model(arguments):
        files, (formula, *names) = files_and_formulas(arguments, "effects")
        model = plainfit.fit(formula, reading.source(files), **given(fitting))
    else:
        refuse_for_saved_model(given(fitting))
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
    return text == "-" or os.path.exists(text) or bool(glob(os.path.expanduser(text)))
