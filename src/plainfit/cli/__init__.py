"""The `plainfit` command."""

import errno
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NoReturn

from plainfit.cli.output import INTERRUPTED, PIPE_CLOSED, REFUSED, write_any_text
from plainfit.cli.startup import spare_the_collector
from plainfit.errors import PlainfitError
from plainfit.present.escaping import lines_for_terminal

# Windows has no SIGHUP, and only Windows has SIGBREAK.
_STOPS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command and exit. Click keeps a closed pipe quiet."""
    write_any_text()
    spare_the_collector()
    try:
        with _stopping_cleanly():
            # Imported here so that Ctrl-C during start-up is quiet too.
            from plainfit.cli.commands import build_app

            # Globs are matched where files are read. Click would match `--missing *` too.
            build_app()(arguments, prog_name="plainfit", windows_expand_args=False)
    except PlainfitError as refusal:
        _refuse(str(refusal))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except OSError as error:
        # Left open, it would fail again at exit.
        with suppress(OSError):
            sys.stdout.close()
        if sys.platform == "win32" and error.errno == errno.EINVAL:
            sys.exit(PIPE_CLOSED)
        action = "write the output" if error.filename is None else f"use {error.filename}"
        _refuse(f"Cannot {action}: {error.strerror or error}.")


def _refuse(message: str) -> NoReturn:
    with suppress(OSError):
        print(lines_for_terminal(message), file=sys.stderr)
    sys.exit(REFUSED)


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """A signal to stop first unwinds the command, which removes its drafts, and then ends it."""
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise SystemExit(128 + number)

    # A signal that is ignored, as under nohup, stays so.
    caught = [each for each in _STOPS if signal.getsignal(each) == signal.SIG_DFL]
    for each in caught:
        signal.signal(each, unwind)
    try:
        yield
    finally:
        for each in caught:
            signal.signal(each, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
