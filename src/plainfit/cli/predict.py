"""The `predict` command. Like the others, it imports nothing heavy at the top."""

import csv
import glob
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from plainfit.cli.flags import flag, positional, repeated
from plainfit.cli.options import (
    AsJson,
    ReadFlags,
    refuse_overwriting,
)
from plainfit.cli.output import show, show_json
from plainfit.errors import PlainfitError
from plainfit.files import as_path, check_writable
from plainfit.present.escaping import lines_for_terminal

if TYPE_CHECKING:
    from plainfit.fitting.fit import Fit
    from plainfit.predict.prediction import PredictOptions
    from plainfit.present.prediction_files import Batch

_ROWS_SHOWN, _SIMILAR_ROWS = 20, 5
_PREDICTED = ("prediction", "low", "high", "note")


def predict(
    arguments: Annotated[Sequence[str], positional("MODEL.json (FILE | NAME=VALUE...)")],
    *,
    actual: Annotated[
        str | None, flag("--actual", "VALUE", "Is it low, typical or high? For a file, a column.")
    ] = None,
    similar: Annotated[
        str | None, flag("--similar", "FILE", "The fitted file: show its nearest rows.")
    ] = None,
    scale: Annotated[
        bool,
        flag("--scale/--no-scale", None, "Nearness in standard deviations, or own units."),
    ] = True,
    out: Annotated[
        str | None, flag("--out", "FILE", "Write the predictions as .csv or .parquet.")
    ] = None,
    keep: Annotated[Sequence[str], repeated("--keep", "COLUMN", "Copy this column too.")] = (),
    level: Annotated[
        float, flag("--level", "SHARE", "Of cases within the range.", type=float)
    ] = 0.95,
    interval: Annotated[
        str, flag("--interval", "KIND", "calibrated, prediction, confidence or none.")
    ] = "calibrated",
    mean: Annotated[
        bool, flag("--mean", None, "For a log or sqrt model: the mean, not the median.")
    ] = False,
    as_json: AsJson = False,
    reading: ReadFlags,
) -> None:
    """Predict from a saved model: one case, or every row of a file.

    \b
    plainfit predict model.json bedrooms=2 area=1100 neighborhood=Edwards --actual 180000
    plainfit predict model.json listings.csv --keep id --out prices.csv --actual price
    """
    from plainfit.predict.prediction import PredictOptions
    from plainfit.present.prediction_files import Batch
    from plainfit.present.text.prediction import rows_in_words
    from plainfit.storage import load

    path, *given = arguments
    fit = load(path, None if similar is None else reading.source([similar]))
    options = PredictOptions(None if interval == "none" else interval, level, mean)
    new, values, files = new_rows(given, fit, reading)
    if not scale and similar is None:
        raise PlainfitError("--no-scale is for the nearest rows. Add --similar FILE.")
    if out is not None and out != "-":
        refuse_overwriting([path, *files, *getattr(new, "paths", ())], [out])
        _check_out(fit, out, reading)
    own = None if actual is None else _actual(fit, actual, new, bool(files), reading)
    asks_of_one = isinstance(own, float) or similar is not None
    if asks_of_one and (out is not None or keep):
        raise PlainfitError(
            "--actual VALUE and --similar speak of one case, and --out and --keep make a table.\n"
            "Run the command once for each, or give --actual the name of a column."
        )
    if asks_of_one or not (files or out is not None or keep):
        _show_case(fit, new, options, own, as_json, values, scale)
        return
    batch = Batch.of(fit, new, options, keep, own)
    if out is None or out == "-":
        _show_rows(fit, batch, as_json, whole=out == "-")
    elif as_json:
        show_json({**_heading(fit, options), **asdict(batch.write(out))})
    else:
        show(rows_in_words(fit, options, batch.write(out), out))


def new_rows(
    arguments: Sequence[str], fit: "Fit", reading: ReadFlags
) -> tuple[Any, dict[str, str], list[str]]:
    """From files, or from NAME=VALUE. Also those values and files."""
    values, files = _values_and_files(arguments, fit.design.plan.types)
    return reading.source(files) if files else _one_row(values, reading), values, files


def _actual(fit: "Fit", text: str, new: Any, is_file: bool, reading: ReadFlags) -> str | float:
    """A column of the rows given, or else a value, read as the response's cells were."""
    from plainfit.data import as_source
    from plainfit.data.base import Request
    from plainfit.predict.new_rows import comma_advice
    from plainfit.predict.prediction import predictor
    from plainfit.predict.verdict import read_actual

    if text in (new if isinstance(new, dict) else as_source(new).open(Request(())).header):
        return text
    try:
        return read_actual(fit, _one_row({"--actual": text}, reading))
    except PlainfitError:
        with suppress(ValueError):
            return float(text)
        if is_file:  # Then it is refused as a column, with a suggestion.
            return text
        advice = comma_advice(text, predictor(fit).outcome_type)
        advice = advice or "Write a number like 180000 or 2.5, or a date like 2024-03-31."
        raise PlainfitError(
            f"--actual is {text!r}, which does not read as one value of "
            f"{fit.design.response.name}.\n{advice}"
        ) from None


def _check_out(fit: "Fit", out: str, reading: ReadFlags) -> None:
    """Also catches the inputs that cannot be seen: `--out d?.csv`, or a file that is piped in."""
    from plainfit.data.base import Request

    check_writable(out)
    if not as_path(out).is_file():
        return
    # Earlier predictions need no flags, but data may be readable only with them.
    for flags in (ReadFlags(), reading):
        try:
            header = flags.source([out]).open(Request(())).header
        except PlainfitError:
            continue
        if _PREDICTED in (header[-4:], header[-7:-3]):
            return
        names = {name.strip().casefold() for name in header}
        if held := [name for name in fit.design.plan.types if name.casefold() in names]:
            raise PlainfitError(
                f"{out} holds data, with the model's column {held[0]!r}, so it is not replaced.\n"
                "Give the predictions another name."
            )


def _values_and_files(
    arguments: Sequence[str], columns: Collection[str]
) -> tuple[dict[str, str], list[str]]:
    """A column's name may hold `=`, and so may a path: `year=2024/sales.csv`."""
    from plainfit.formula.parser import read_lag

    values: dict[str, str] = {}
    files = []
    for text in arguments:
        if "=" not in text or os.path.exists(text) or glob.glob(text, recursive=True):
            files.append(text)
            continue
        known = [name for name in columns if text.startswith(f"{name}=")]
        name = max(known, key=len, default=text.partition("=")[0])
        value = text[len(name) + 1 :]
        if not known and (lag := read_lag(name)):
            name = lag.name
        if name in values:
            raise PlainfitError(f"{name} is given twice. Give each column one value.")
        values[name] = value
    if values and files:
        raise PlainfitError(
            f"Expected NAME=VALUE, but found {files[0]!r}.\nGive either a file or values, and put "
            'quotes around a value with spaces: "town=Old Town"'
        )
    return values, files


def _one_row(values: dict[str, str], reading: ReadFlags) -> Any:
    """Only a file takes the flags on how to read a cell, so with any of them it becomes one."""
    flags = replace(reading, sheet=None, separator=None, encoding=None, header_row=None, names=None)
    if not values or flags == ReadFlags():
        return values
    flags = replace(flags, separator=",", header_row=1)
    with tempfile.TemporaryDirectory(prefix="plainfit-") as folder:
        path = Path(folder, "the values given")
        with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            csv.writer(file, quoting=csv.QUOTE_ALL).writerows([values, values.values()])
        return flags.source([str(path)])


def _show_case(
    fit: "Fit",
    new: Any,
    options: "PredictOptions",
    actual: str | float | None,
    as_json: bool,
    values: dict[str, str],
    scale: bool,
) -> None:
    from plainfit.predict.cases import one_case
    from plainfit.predict.neighbours import similar
    from plainfit.predict.prediction import predictor
    from plainfit.present.text.case import breakdown_table, case_in_words
    from plainfit.present.text.prediction import comparables

    case = one_case(fit, new, options, actual, reasons=True)
    if as_json:
        record = {**_heading(fit, options), **asdict(case)}
        record["percentile"] = 100 * case.share_below
        record["breakdown"] = case.breakdown and breakdown_table(fit, case.breakdown).to_dicts()
        if fit.data is not None:
            record["similar"] = json.loads(
                similar(fit, new, _SIMILAR_ROWS, None, scale).write_json()
            )
        show_json(record)
        return
    used = {name.casefold() for name in predictor(fit).open(new).table.types}
    used.add(str(actual).casefold())
    words = case_in_words(fit, case, options, [n for n in values if n.casefold() not in used])
    if fit.data is not None:
        words += comparables(fit, new, _SIMILAR_ROWS, None, scale)
    show(words)


def _show_rows(fit: "Fit", batch: "Batch", as_json: bool, whole: bool) -> None:
    from plainfit.present.text.prediction import first_rows

    if as_json:
        show_json({**_heading(fit, batch.options), "rows": batch.head().to_dicts()})
    elif sys.stdout.isatty() and not whole:
        table = batch.head(_ROWS_SHOWN + 1)
        show(first_rows(fit, batch.options, table[:_ROWS_SHOWN], len(table) > _ROWS_SHOWN))
    else:
        # Through a file, so that a refusal at a late row leaves no half of a table in the pipe.
        with tempfile.TemporaryDirectory(prefix="plainfit-") as folder:
            batch.write(path := Path(folder, "predictions.csv"))
            with path.open(encoding="utf-8", newline="") as file:
                if sys.stdout.isatty():
                    sys.stdout.writelines(map(lines_for_terminal, file))
                else:
                    shutil.copyfileobj(file, sys.stdout)
            sys.stdout.flush()


def _heading(fit: "Fit", options: "PredictOptions") -> dict[str, object]:
    response, quantile = fit.design.response, fit.estimator.fitted_quantile
    share = None if options.mean else response.quantile(quantile)
    statistic = fit.estimator.statistic
    if quantile is not None:
        statistic = f"quantile {share:g}"
    elif share is not None and statistic == "mean":
        statistic = "median"
    return {
        "response": response.name,
        "statistic": statistic,
        "interval": options.interval,
        "level": options.level,
    }
