"""What a user can say about how a file was written."""

import codecs
from dataclasses import dataclass
from typing import Any

from plainfit.data.text.labels import label_of, tidy
from plainfit.errors import PlainfitError, shell_word

DATE_ORDERS = ("dmy", "mdy", "ymd")
# The formats that an option applies to, where that is not all of them.
_FORMATS = {
    "sheet": ("workbook",),
    "separator": ("text",),
    "header_row": ("text", "workbook"),
    "names": ("text", "workbook"),
    "encoding": ("text", "json", "stata", "spss", "workbook", "parquet", "arrow"),
    "labels": ("stata", "spss"),
}


@dataclass(frozen=True)
class Options:
    sheet: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: frozenset[str] = frozenset()
    header_row: int | None = None
    names: tuple[str, ...] | None = None
    date_order: str | None = None
    totals: str | None = None
    stray: str = "refuse"
    labels: bool = True
    first_year: int | None = None

    def __post_init__(self) -> None:
        mark = self.separator
        is_character = isinstance(mark, str) and len(mark) == 1 and mark.isascii()
        if mark is not None and not (is_character and mark not in '"\r\n'):
            raise _refusal("separator", mark, "one character, such as ',', ';', ' ' or 'tab'")
        if self.decimal not in (None, ".", ","):
            raise _refusal("decimal", self.decimal, "'.' or ','")
        if self.date_order not in (None, *DATE_ORDERS):
            raise _refusal("date_order", self.date_order, "'dmy', 'mdy' or 'ymd'")
        if self.totals not in (None, "drop", "keep"):
            raise _refusal("totals", self.totals, "'drop' or 'keep'")
        if self.stray not in ("refuse", "missing"):
            raise _refusal("stray", self.stray, "'refuse' or 'missing'")
        if not isinstance(self.labels, bool):
            raise _refusal("labels", self.labels, "True or False")
        year = self.first_year
        if year is not None and (type(year) is not int or not 1000 <= year <= 9900):
            raise _refusal("first_year", year, "the earliest year that is meant, such as 1930")
        row = self.header_row
        if row is not None and (type(row) is not int or row < 1):
            raise _refusal("header_row", row, "the header's line number, counting from 1")
        if not isinstance(self.sheet, str | int | None):
            raise _refusal("sheet", self.sheet, "a sheet's name, or its number counting from 1")
        if self.names is not None and not self.names:
            raise _refusal("names", [], "a name for each column")
        if self.encoding is not None:
            try:
                codecs.lookup(self.encoding)
                "".encode(self.encoding)
            except (LookupError, TypeError):
                wanted = "one that Python knows, such as 'cp1252' or 'utf-16'"
                raise _refusal("encoding", self.encoding, wanted) from None

    def refuse_unless_for(self, format: str, name: str) -> None:
        """`format` is a file's, or "frame"."""
        for option, formats in _FORMATS.items():
            if format not in formats and getattr(self, option) != getattr(Options, option):
                raise PlainfitError(f"The option {option} does not apply to {name}. Leave it out.")


def _refusal(option: str, value: object, wanted: str) -> PlainfitError:
    return PlainfitError(f"Cannot use {option}={value!r}. Give {wanted}.")


def spelled(option: str, value: object) -> str:
    """An option as it is written in Python and on the command line."""
    shown = ",".join(value) if isinstance(value, list) else str(value)
    return f"{option}={value!r} (--{option.replace('_', '-')} {shell_word(shown)})"


def marker_set(missing: Any) -> frozenset[str]:
    if missing is None:
        return frozenset()
    several = hasattr(missing, "__iter__") and not isinstance(missing, str | bytes)
    return frozenset(tidy(label_of(marker)) for marker in (missing if several else [missing]))


def name_list(names: Any) -> tuple[str, ...] | None:
    if names is None:
        return None
    if not hasattr(names, "__iter__"):
        raise _refusal("names", names, "a list with a name for each column")
    return tuple(map(label_of, names.split(",") if isinstance(names, str) else names))
