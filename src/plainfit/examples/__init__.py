"""Small public tables to try things on. README.md, beside them, gives their columns and credit."""

from pathlib import Path
from typing import TYPE_CHECKING

from plainfit.errors import PlainfitError, in_quotes, suggestion

if TYPE_CHECKING:
    import polars as pl

CREDITS = {
    "ames": "House sales in Ames, Iowa, 2006 to 2010 (Dean De Cock, 2011).",
    "castle": "Homicide in US states, 2000 to 2010 (Cheng Cheng and Mark Hoekstra, 2013).",
    "galton": "Heights of parents and children (Francis Galton, 1886; James A. Hanley, 2004).",
    "galton_families": "Galton's heights (1886), as transcribed by Beverley Shipley.",
}
_ALIASES = {"houses": "ames"}
CREDITS |= {alias: CREDITS[name] for alias, name in _ALIASES.items()}


def example(name: str) -> "pl.DataFrame":
    """A bundled table: "houses" or "ames", "castle" (a panel), "galton" or "galton_families"."""
    import polars as pl

    return pl.read_csv(example_path(name).read_bytes(), infer_schema_length=None)


def example_path(name: str) -> Path:
    """The CSV file that holds a bundled table."""
    if name not in (names := list(CREDITS)):
        choices = in_quotes(names)
        message = f"No example named {name!r}. There are {choices}. {suggestion(str(name), names)}"
        raise PlainfitError(message.rstrip())
    return Path(__file__).with_name(f"{_ALIASES.get(name, name)}.csv")
