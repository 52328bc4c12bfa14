"""A saved model as a web form, and as `POST /predict`. It needs the `serve` extra."""

import logging
import os
import socket
from collections.abc import Callable
from importlib.util import find_spec
from ipaddress import ip_address
from typing import TYPE_CHECKING

from plainfit.errors import PlainfitError

if TYPE_CHECKING:
    from flask import Flask

# Waitress stores a whole body before the application sees it. Up to this multiple of the limit,
# the application still gets to refuse it in its own words.
_BUFFERED = 4


def create_app(path: str | os.PathLike[str], *, local: bool = True) -> "Flask":
    """A WSGI application for the model saved at `path`.

    While `local`, it answers only requests that are addressed to localhost or a loopback address.
    """
    if not (find_spec("flask") and find_spec("waitress")):
        raise PlainfitError(
            "Serving a model needs Flask and Waitress, and at least one is not installed.\n"
            "Install them with: pip install flask waitress"
        )
    from plainfit.serve.app import app_for
    from plainfit.storage import load

    return app_for(load(path), local)


def serve(path: str, host: str, port: int, ready: Callable[[str, bool], None]) -> None:
    """Until interrupted. `ready` is given the address, and whether only this computer has it."""
    with _listening(host, port) as listener:
        address, port = listener.getsockname()[:2]
        local = ip_address(address).is_loopback
        app = create_app(path, local=local)

        import waitress

        # It warns whenever a request waits for a thread, which under load is always.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        server = waitress.create_server(
            app,
            sockets=[listener],
            ident="plainfit",
            max_request_body_size=_BUFFERED * app.config["MAX_CONTENT_LENGTH"],
        )
        ready(f"http://{f'[{address}]' if ':' in address else address}:{port}/", local)
        server.run()


def _listening(host: str, port: int) -> socket.socket:
    remedy = "Choose another with --host or --port; --port 0 takes any that is free."
    # An empty host, as an unset shell variable gives, would mean every address.
    if not host.strip():
        raise PlainfitError("--host is empty. Give an address, or leave it out for 127.0.0.1.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        code = getattr(error, "errno", None) or 0
        reason = os.strerror(code) if code > 0 else "there is no such host"
        raise PlainfitError(f"Cannot listen on {host}, port {port}: {reason}.\n{remedy}") from None
