"""`POST /predict`: an object is one row and gets an object; an array of them gets an array."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from plainfit.errors import PlainfitError, listed, suggestion
from plainfit.fitting.fit import Fit
from plainfit.predict.prediction import PredictOptions, predict, predictor

MOST_ROWS = 100_000
_SINGLE = frozenset({float, int, str, bool, type(None)})
_SWITCH = {"true": True, "false": False}


def predictions(fit: Fit, body: bytes, query: Mapping[str, str]) -> str:
    options, given = _options(query), _parsed(body)
    options.check(fit)
    if type(given) is dict:
        new: Any = {name: values[0] for name, values in _columns(fit, [given]).items()}
    elif type(given) is list:
        new = _columns(fit, given)
    else:
        raise PlainfitError("Send one row as a JSON object, or several as an array of objects.")
    if given == []:
        return "[]"
    table = predict(fit, new, options)
    return json.dumps(table.row(0, named=True)) if type(given) is dict else table.write_json()


def _options(query: Mapping[str, str]) -> PredictOptions:
    for name in query:
        if name not in ("interval", "level", "mean"):
            raise PlainfitError(
                f"There is no option named {name!r}: there are interval, level and mean.\n"
                "A row's values go in the body."
            )
    interval, level = query.get("interval", "calibrated"), query.get("level", "0.95")
    if (mean := _SWITCH.get(query.get("mean", "false").lower())) is None:
        raise PlainfitError(f"mean is {query['mean']!r}, but must be true or false.")
    try:
        share = float(level)
    except ValueError:
        raise PlainfitError(f"level is {level!r}, but must be a number, such as 0.95.") from None
    return PredictOptions(None if interval.lower() == "none" else interval, share, mean)


def _parsed(body: bytes) -> Any:
    try:
        return json.loads(body)
    except RecursionError:
        raise PlainfitError("The JSON is nested too deeply. Send flat rows.") from None
    except ValueError as error:
        raise PlainfitError(f"The body is not valid JSON: {error}.") from None


def _columns(fit: Fit, rows: Sequence[Any]) -> dict[str, list[Any]]:
    """Those that the model knows. A row may hold anything else, which is passed over."""
    if len(rows) > MOST_ROWS:
        raise PlainfitError(
            f"There are {len(rows):,} rows, and the limit is {MOST_ROWS:,}.\n"
            "Send them in several requests."
        )
    needed = predictor(fit).columns
    required = set(needed)
    for number, row in enumerate(rows, 1):
        if type(row) is not dict:
            raise PlainfitError(f"Row {number:,} is not a JSON object of names and values.")
        if not row.keys() >= required:
            absent = next(name for name in needed if name not in row)
            advice = suggestion(absent, [name for name in row if name not in required][:100])
            raise PlainfitError(
                f"Row {number:,} has no {absent!r}.\nThe model needs {listed(needed, most=20)}; "
                f"give null for a value that is missing. {advice}".rstrip()
            )
    known = fit.design.plan.types
    names = [name for name in known if name in required or any(name in row for row in rows)]
    columns = {name: [row.get(name) for row in rows] for name in names}
    for name, values in columns.items():
        _check_values(name, values)
    # A model with no predictor still has to be told how many rows there are.
    return columns or {"row": list(range(len(rows)))}


def _check_values(name: str, values: Sequence[Any]) -> None:
    kinds = set(map(type, values))
    if not kinds <= _SINGLE:
        number = next(at for at, value in enumerate(values, 1) if type(value) not in _SINGLE)
        raise PlainfitError(
            f"Row {number:,} has an array or an object for {name!r}, where one value belongs.\n"
            "For several rows, send an array of objects."
        )
    try:
        "".join(value for value in values if type(value) is str).encode()
    except UnicodeEncodeError:
        raise PlainfitError(f"A value of {name!r} is not valid Unicode text.") from None
