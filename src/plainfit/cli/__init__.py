"""The `plainfit` command."""

import atexit
import gc
import sys
from collections.abc import Sequence

from plainfit.cli.output import write_any_text
from plainfit.errors import PlainfitError
from plainfit.render.escaping import lines_for_terminal

_REFUSED = 2
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command and exit. Typer keeps a closed pipe, and Ctrl-C within a command, quiet."""
    write_any_text()
    # Most of a short run is imports, whose objects the collector would search again and again.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        # Imported here so that Ctrl-C during start-up is quiet too.
        from plainfit.cli.app import build_app

        build_app()(arguments, prog_name="plainfit")
    except PlainfitError as refusal:
        print(lines_for_terminal(str(refusal)), file=sys.stderr)
        sys.exit(_REFUSED)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
