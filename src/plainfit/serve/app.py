"""The routes, and what every request and response goes through."""

import json
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from flask import Flask, Response, abort, render_template, request
from werkzeug.exceptions import HTTPException

from plainfit.errors import PlainfitError
from plainfit.fitting.fit import Fit
from plainfit.present.escaping import for_terminal
from plainfit.serve.api import predictions
from plainfit.serve.page import FormPage

MOST_BYTES = 10_000_000

_HEADERS = {
    # The page has no script, so none may run.
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}
_ROUTES = "The form is at GET /, and predictions are at POST /predict."
_REFUSALS = {
    404: f"There is nothing at this address. {_ROUTES}",
    405: f"This address does not take that method. {_ROUTES}",
    413: f"The body is over the limit of {MOST_BYTES:,} bytes. Send the rows in several requests.",
}


def app_for(fit: Fit, local: bool) -> Flask:
    app, page = Flask(__package__), FormPage(fit)
    app.config["MAX_CONTENT_LENGTH"] = MOST_BYTES
    app.jinja_env.filters["printable"] = for_terminal
    if local:
        app.before_request(_refuse_other_hosts)

    @app.get("/")
    def form() -> tuple[str, int]:
        filled = page.filled(request.args)
        return render_template("page.html", page=page, filled=filled), 400 if filled.errors else 200

    @app.post("/predict")
    def predict() -> Response:
        if not request.is_json:
            abort(415, "Send JSON, with the header Content-Type: application/json.")
        answer = predictions(fit, request.get_data(), request.args)
        return Response(answer, mimetype="application/json")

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
