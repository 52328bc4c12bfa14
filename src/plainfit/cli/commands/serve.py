from typing import Annotated

import typer

from plainfit.cli.output import show


def command(
    model: Annotated[str, typer.Argument(metavar="MODEL.json", hidden=True)],
    *,
    host: Annotated[
        str, typer.Option("--host", metavar="ADDRESS", help="0.0.0.0 opens it to the network.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option("--port", metavar="NUMBER", min=0, max=65_535, help="0 for any free one.")
    ] = 8000,
) -> None:
    """Serve a saved model as a web form, and as JSON at POST /predict.

    \b
    plainfit fit houses.csv "price ~ bedrooms + area" --save model.json
    plainfit serve model.json
    """
    from plainfit.serve.server import serve

    serve(model, host, port, _announce)


def _announce(address: str, local: bool) -> None:
    reach = (
        "Only this computer can" if local else "There is no password, and anyone on the network can"
    )
    show(f"Serving at {address}\n{reach} use it. Press Ctrl-C to stop.")
