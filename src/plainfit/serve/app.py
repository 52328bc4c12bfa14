"""The routes, and what every request and response goes through."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import msgspec
from flask import Flask, Response, abort, render_template, request
from markupsafe import Markup
from werkzeug.exceptions import HTTPException

from plainfit.errors import PlainfitError, listed, suggestion
from plainfit.fitting.fit import Fit
from plainfit.formatting import one_line
from plainfit.predict.new_rows import SINGLE_VALUES
from plainfit.predict.prediction import PredictOptions, predict, predictor
from plainfit.predict.verdict import judged
from plainfit.present.escaping import for_terminal
from plainfit.serve.page import FormPage

MOST_BYTES = 10_000_000

_HEADERS = {
    # Only the page's own script may run.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # Another model may be served here next.
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}
_ROUTES = "The form is at GET /, and predictions are at POST /predict."
_REFUSALS = {
    404: f"There is nothing at this address. {_ROUTES}",
    405: f"This address does not take that method. {_ROUTES}",
    413: f"The body is over the limit of {MOST_BYTES:,} bytes. Send the rows in several requests.",
}
MOST_ROWS = 100_000
_SWITCH = {"true": True, "false": False}


def app_for(fit: Fit, local: bool) -> Flask:
    app, page = Flask(__package__), FormPage(fit)
    app.config["MAX_CONTENT_LENGTH"] = MOST_BYTES
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters["printable"] = lambda text: for_terminal(one_line(text))
    explanation = Markup(app.jinja_env.get_template("explanation.html").render(page=page))
    if local:
        app.before_request(_refuse_other_hosts)

    @app.get("/")
    def form() -> tuple[str, int]:
        filled = page.filled(request.args)
        status = 400 if filled.refusal or (filled.errors and not filled.answer) else 200
        return render_template(
            "page.html", page=page, filled=filled, explanation=explanation
        ), status

    @app.post("/predict", endpoint="predict")
    def answer() -> Response:
        if not request.is_json:
            abort(415, "Send JSON, with the header Content-Type: application/json.")
        text = predictions(fit, request.get_data(), request.args)
        return Response(text, mimetype="application/json")

    app.register_error_handler(PlainfitError, _refused)
    app.register_error_handler(HTTPException, _refused)
    app.after_request(_with_headers)
    return app


def _refuse_other_hosts() -> None:
    """A web page could otherwise point its own name at 127.0.0.1, and read the answers."""
    with suppress(ValueError):
        name = urlsplit(f"//{request.host}").hostname or ""
        if name == "localhost" or ip_address(name).is_loopback:
            return
    abort(400, "The Host header is not this computer's. Use localhost or 127.0.0.1.")


def _refused(error: Exception) -> Response:
    status, message, headers = 400, str(error), []
    if isinstance(error, HTTPException):
        status, headers = error.code or 500, error.get_headers()
        message = _REFUSALS.get(status, error.description or error.name)
    return Response(json.dumps({"error": message}), status, headers, mimetype="application/json")


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def predictions(fit: Fit, body: bytes, query: Mapping[str, str]) -> str:
    """An object is one row and gets an object; an array of them gets an array."""
    options, given = _options(query), _parsed(body)
    options.check(fit)
    if type(given) not in (dict, list):
        raise PlainfitError("Send one row as a JSON object, or several as an array of objects.")
    actual = query.get("actual", None if "actual" in predictor(fit).columns else "actual")
    new: Any = _columns(fit, [given] if type(given) is dict else given, actual)
    if type(given) is dict:
        new = {name: values[0] for name, values in new.items()}
    if given == []:
        return "[]"
    if actual is not None and actual in new:
        table = judged(fit, new, options, actual)
    elif "actual" in query:
        raise PlainfitError(f"actual is {actual!r}, but no row has a value of that name.")
    else:
        table = predict(fit, new, options)
    return json.dumps(table.row(0, named=True)) if type(given) is dict else table.write_json()


def _options(query: Mapping[str, str]) -> PredictOptions:
    for name in query:
        if name not in ("interval", "level", "mean", "actual"):
            raise PlainfitError(
                f"There is no option named {name!r}: only interval, level, mean and actual.\n"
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
    # Python's own reader is slower, but takes NaN and other encodings, and words the refusals.
    with suppress(ValueError, RecursionError, msgspec.DecodeError):
        return msgspec.json.decode(body)
    try:
        return json.loads(body)
    except RecursionError:
        raise PlainfitError("The JSON is nested too deeply. Send flat rows.") from None
    except ValueError as error:
        raise PlainfitError(f"The body is not valid JSON: {error}.") from None


def _columns(fit: Fit, rows: Sequence[Any], actual: str | None) -> dict[str, list[Any]]:
    """Those that the model knows, and `actual`. Anything else in a row is passed over."""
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
    known = dict.fromkeys([*fit.design.plan.types, *filter(None, [actual])])
    given = required.union(*rows)
    names = [name for name in known if name in given]
    columns = {name: [row.get(name) for row in rows] for name in names}
    for name, values in columns.items():
        _check_values(name, values)
    # A model with no predictor still has to be told how many rows there are.
    return columns or {"row": list(range(len(rows)))}


def _check_values(name: str, values: Sequence[Any]) -> None:
    if not (types := set(map(type, values))) <= SINGLE_VALUES:
        number = next(at for at, v in enumerate(values, 1) if type(v) not in SINGLE_VALUES)
        raise PlainfitError(
            f"Row {number:,} has an array or an object for {name!r}, where one value belongs.\n"
            "For several rows, send an array of objects."
        )
    if str not in types:
        return
    try:
        "".join(value for value in values if type(value) is str).encode()
    except UnicodeEncodeError:
        raise PlainfitError(f"A value of {name!r} is not valid Unicode text.") from None
