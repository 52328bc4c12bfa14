"""Stata and SPSS files, whose values may carry labels.

A column's kind follows from what the file declares, and never from its rows, so that every
extract of one survey is read alike.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from plainfit.blocks import ColumnType
from plainfit.data.columns import polars_type
from plainfit.data.formats.files import File, damaged
from plainfit.data.formats.header import positions_of
from plainfit.data.frames import FrameGrid
from plainfit.data.grid import LABEL_COLUMNS
from plainfit.data.options import Options, spelled
from plainfit.data.text.labels import label_of, tidy
from plainfit.errors import PlainfitError, listed

# Surveys keep these codes for "refused" and the like: -1, 8, 9, 77, 88, 97, 99, 998.
_SPECIAL = re.compile(r"-.*|8|9|9+[0-9]|66+|77+|88+")
# Two labels that are further apart mark the ends of a scale, as do 0 "under 1" and 90 "90 or over".
_WIDEST_PAIR = 10
_AS_CATEGORY = (
    "{} has value labels, and is read as a category. For its codes, read the data with "
    "labels=False (--no-labels)."
)


class LabelledGrid(FrameGrid):
    """Its cells are the codes, and its types say what they stand for.

    Surveys have hundreds of columns, and each cell is costly. So the named columns are read at
    first, with those searched for totals, and all the others when one of them is needed.
    """

    def __init__(self, file: File, kind: str, options: Options, names: Sequence[str]) -> None:
        self._file, self._kind, self._options = file, kind, options
        self._series: dict[int, pl.Series] = {}
        self._types: dict[int, ColumnType] = {}
        self.remarks: dict[int, str] = {}
        about = self._read(metadataonly=True)[1]
        self.header = header = tuple(about.column_names)
        self._text_columns = [at for at, name in enumerate(header) if _may_be_text(name, about)]
        named = [at for name in names for at in positions_of(name, header)]
        self._load_columns({*named, *self._text_columns[:LABEL_COLUMNS]} or range(len(header)))
        rows = max(map(len, self._series.values()), default=0)
        super().__init__(file.name, header, rows, self._fetched)

    def stored(self, column: int) -> ColumnType | None:
        stored = super().stored(column)
        return self._types.get(column, stored)

    def _fetched(self, column: int) -> pl.Series:
        if column not in self._series:
            self._load_columns(set(range(len(self.header))) - self._series.keys())
        return self._series[column]

    def _load_columns(self, columns: Collection[int]) -> None:
        places = {self.header[at]: at for at in columns}
        frame, about = self._read(usecols=list(places))
        for series in frame:
            at, name = places[series.name], series.name
            if about.readstat_variable_types[name] == "float" and series.dtype.is_float():
                series = series.cast(pl.Float32)
            labels = _labels(series, about.variable_value_labels.get(name, {}))
            codes = tuple((label_of(code), label) for code, label in labels.items())
            is_text = series.dtype == pl.String
            if labels and not self._options.labels:
                if is_text:  # so that new rows keep their codes too
                    self._types[at] = ColumnType("category", codes=tuple((c, c) for c, _ in codes))
            elif labels and (is_text or _is_category(labels, about.variable_measure.get(name))):
                series, self._types[at] = _as_category(series, labels)
                self.remarks[at] = _AS_CATEGORY
            elif labels and (stored := polars_type(series.dtype)):
                self._types[at] = replace(stored, codes=codes)
                self.remarks[at] = _number_remark(series, labels, self._options.missing)
            self._series[at] = series

    def _read(self, **wanted: Any) -> tuple[pl.DataFrame, Any]:
        name, encoding = self._file.name, self._options.encoding
        try:
            import pyreadstat
        except ImportError:
            raise PlainfitError(
                f"Reading {name} needs pyreadstat. Install it with: pip install pyreadstat"
            ) from None
        read: Any = pyreadstat.read_dta if self._kind == "Stata" else pyreadstat.read_sav
        try:
            # Given a path, it makes system calls for every row.
            with self._file.open() as stream:
                data, about = read(stream, output_format="polars", encoding=encoding, **wanted)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            raise damaged(name, self._kind, error) from None
        return pl.DataFrame(data), about


def _may_be_text(name: str, about: Any) -> bool:
    codes = sorted(c for c in about.variable_value_labels.get(name, ()) if not isinstance(c, str))
    if about.readstat_variable_types[name] == "string":
        return True
    return bool(codes) and _is_category(codes, about.variable_measure.get(name))


def _labels(series: pl.Series, declared: Mapping[Any, str]) -> dict[Any, str]:
    """In the order of their codes. Those of Stata's .a to .z are for rows that are missing."""
    if series.dtype.is_temporal():
        return {}
    codes = [code for code in declared if isinstance(code, str) == (series.dtype == pl.String)]
    return {code: label for code in sorted(codes) if (label := tidy(declared[code]))}


def _is_category(codes: Collection[float], measure: str | None) -> bool:
    """`measure` is SPSS's. "scale" was long its default, so it does not overrule a full list."""
    if measure in ("nominal", "ordinal"):
        return True
    ordinary = _ordinary(codes)
    if len(ordinary) < 2:
        return False
    if measure == "scale":
        return ordinary[-1] - ordinary[0] < len(ordinary)
    return len(ordinary) > 2 or ordinary[1] - ordinary[0] <= _WIDEST_PAIR


def _ordinary(codes: Collection[float]) -> list[float]:
    """Special codes lie outside the others, so the 8 and 9 of grades 8 to 10 are not."""
    plain = (code for code in codes if not _SPECIAL.fullmatch(label_of(code)))
    highest = max(plain, default=-1)
    return [code for code in codes if 0 <= code <= highest]


def _as_category(series: pl.Series, labels: Mapping[Any, str]) -> tuple[pl.Series, ColumnType]:
    """A code with no label is a level under its own name."""
    held = series.drop_nulls().unique().to_list()
    texts = [label_of(code) for code in held]
    cells = series.replace_strict(held, texts, default=None, return_dtype=pl.String)
    names = dict(labels)
    for code, text in zip(held, texts, strict=True):
        if code not in labels and text in labels.values():
            names[code] = f"code {text}"
    levels = dict.fromkeys(names.get(code, label_of(code)) for code in sorted({*labels, *held}))
    codes = tuple((label_of(code), name) for code, name in names.items())
    return cells.cast(pl.Enum(texts)), ColumnType("category", tuple(levels), codes=codes)


def _number_remark(series: pl.Series, labels: Mapping[Any, str], missing: Collection[str]) -> str:
    kept = {
        label_of(code): label
        for code, label in labels.items()
        if label_of(code) not in missing and label not in missing and (series == code).any()
    }
    if not kept:
        return ""
    named = listed([f"{code} ({label!r})" for code, label in kept.items()])
    remark = f"is read as a number, with its labelled values as they stand: {named}."
    ordinary = set(map(label_of, _ordinary(labels)))
    if special := [code for code in kept if code not in ordinary]:
        option = spelled("missing", [*sorted(missing), *special])
        remark += f" To leave out those that are no measurements, read the data with {option}."
    return "{} " + remark.replace("{", "{{").replace("}", "}}")
