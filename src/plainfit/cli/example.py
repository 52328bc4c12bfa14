"""`plainfit example`."""

import sys
from typing import Annotated

from plainfit.cli.flags import flag, positional
from plainfit.cli.output import show
from plainfit.errors import PlainfitError
from plainfit.examples import CREDITS, example_path
from plainfit.files import as_path, atomic_write
from plainfit.present.escaping import for_terminal


def example(
    name: Annotated[str | None, positional("[NAME]", many=False)] = None,
    *,
    out: Annotated[
        str | None, flag("--out", "FILE", "Where to write it, or - for standard output.")
    ] = None,
) -> None:
    """Write a bundled table as NAME.csv, or list the names.

    \b
    plainfit example houses
    plainfit fit houses.csv "price ~ bedrooms + area"
    """
    if name is None:
        if out is not None:
            raise PlainfitError("--out needs a table's name.\n`plainfit example` lists the names.")
        width = max(map(len, CREDITS))
        show("\n".join(f"{each:{width}}  {credit}" for each, credit in CREDITS.items()))
        return
    content = example_path(name).read_bytes()
    if out == "-":
        show(content.decode().removesuffix("\n"))
        print(CREDITS[name], file=sys.stderr)
        return
    out = f"{name}.csv" if out is None else out
    target = as_path(out)
    size = target.stat().st_size if target.is_file() else 0
    if size and (size != len(content) or target.read_bytes() != content):
        raise PlainfitError(
            f"{out} already exists and is not this table, so it is not replaced.\n"
            "Give another name with --out."
        )
    with atomic_write(out) as file:
        file.write(content)
    show(f"Wrote {for_terminal(out)}.\n{CREDITS[name]}")
