"""Results go to standard output, as text or as JSON. The exit code tells why there are none."""

import io
import json
import math
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

PIPE_CLOSED, REFUSED, INTERRUPTED = 1, 2, 130


def write_any_text() -> None:
    """UTF-8, as files are read: the locale's encoding may not hold a name, or a table's rules."""
    sys.stdout = sys.stdout or io.StringIO()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def show(*results: object) -> None:
    # Flushed now, while Click is still there to keep a closed pipe quiet.
    print(*results, sep="\n\n", flush=True)


def show_json(result: Mapping[str, object]) -> None:
    show(json.dumps(_with_nulls(result), indent=2, allow_nan=False))


def records_of(table: "pl.DataFrame") -> list[dict[str, Any]]:
    """JSON has no dates."""
    import polars.selectors as cs

    return table.with_columns(cs.temporal().dt.to_string("iso:strict")).to_dicts()


def _with_nulls(value: object) -> object:
    """JSON has no NaN or infinity."""
    if isinstance(value, Mapping):
        return {key: _with_nulls(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_nulls(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
