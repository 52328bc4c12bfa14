"""A saved model as a web form, and as `POST /predict`. It needs the `serve` extra."""

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING

from plainfit.errors import PlainfitError

if TYPE_CHECKING:
    from flask import Flask


def create_app(path: str | os.PathLike[str], *, local: bool = True) -> "Flask":
    """A WSGI application for the model saved at `path`.

    While `local`, it answers only requests that are addressed to localhost or a loopback address.
    """
    require_extra()
    from plainfit.serve.app import app_for
    from plainfit.storage import load

    return app_for(load(path), local)


def require_extra() -> None:
    if not (find_spec("flask") and find_spec("waitress")):
        raise PlainfitError(
            "Serving a model needs Flask and Waitress, and at least one is not installed.\n"
            "Install them with: pip install flask waitress"
        )
