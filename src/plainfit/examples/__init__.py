"""Small public tables to try things on. README.md, beside them, gives their columns and credit."""

from pathlib import Path
from typing import TYPE_CHECKING

from plainfit.errors import PlainfitError, in_quotes, suggestion

if TYPE_CHECKING:
    import polars as pl

NAMES = ("ames", "castle", "galton", "galton_families")


def example(name: str) -> "pl.DataFrame":
    """A bundled table: "ames" (house sales), "castle" (a panel), "galton" or "galton_families"."""
    import polars as pl

    return pl.read_csv(example_path(name).read_bytes(), infer_schema_length=None)


def example_path(name: str) -> Path:
    """The CSV file that holds a bundled table."""
    if name not in NAMES:
        choices = in_quotes(NAMES)
        message = f"No example named {name!r}. There are {choices}. {suggestion(str(name), NAMES)}"
        raise PlainfitError(message.rstrip())
    return Path(__file__).with_name(f"{name}.csv")
