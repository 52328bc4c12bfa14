"""Columns as a reader knows them: by a readable name, with amounts in their units."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from math import floor, isfinite, isnan, log10
from typing import TypeAlias

import numpy as np

from plainfit.blocks import ColumnType
from plainfit.dates import iso_labels, wall_clock
from plainfit.errors import PlainfitError, suggestion
from plainfit.fitting.fit import Fit
from plainfit.formatting import ABSENT, number, with_noun
from plainfit.formula import columns_of
from plainfit.lazy import lazy
from plainfit.predict.profile import known_profile
from plainfit.summaries.spreads import Spread

# Each column's name, or its name and its unit.
GivenLabels: TypeAlias = Mapping[str, str | tuple[str, str]]
# Writes a number to so many digits.
Write: TypeAlias = Callable[[float, int], str]
_NUMBER = ColumnType("number")
# Within this many days of 1970, a date has a year of at most four digits, and of our era.
LAST_DAY = 700_000
# In a sentence, a word that follows one of these is English, even if a column has that name.
_NOT_AFTER = "".join(rf"(?<!\b{word} )" for word in ("[Aa]", "[Aa]n", "[Tt]he", "its", "each"))
_ENGLISH = frozenset({"a", "A", "F", "p", "t", "in", "is", "of", "row", "rows", "fit", "model"})
_IN_USE: ContextVar["Labels | None"] = ContextVar("labels", default=None)


class Labels:
    """`Labels(fit, {"area": ("Living area", "sq ft"), "price": ("Price", "$")})`.

    A column with no unit of its own has the sign that it was read with, such as $ or %.
    """

    def __init__(self, fit: Fit, given: GivenLabels | None = None) -> None:
        if not isinstance(given, Mapping | None):
            raise PlainfitError(
                f"labels is a {type(given).__name__}, but must be a dict.\n"
                'Write it like {"area": ("Living area", "sq ft")}.'
            )
        self._fit, self._types = fit, fit.design.plan.types
        self._absorbed = columns_of(*fit.design.plan.absorbed)
        self._given = {column: _pair(column, each) for column, each in (given or {}).items()}

    def name(self, column: str) -> str:
        return self._given.get(column, ("", ""))[0] or column

    def unit(self, column: str) -> str:
        notation = self._type(column).notation
        return self._given.get(column, ("", ""))[1] or (notation.sign if notation else "")

    def amount(self, column: str, value: float | str | None, digits: int = 4) -> str:
        """An estimate, to so many digits: '$180,000', '1,100 sq ft', '2024-03-31'."""
        if isinstance(value, str):
            return value
        if value is None or not isfinite(value):
            return ABSENT
        type_ = self._type(column)
        if type_.kind == "date" and abs(value) <= LAST_DAY:
            return day_of(value, type_.zone)
        text = self.figure(column, value, digits)
        return text.replace(",", "") if self._is_year(column) else text

    def figure(
        self, column: str, value: float, digits: int, write: Write = number, is_change: bool = False
    ) -> str:
        """With the column's unit. Money that would stop at the tenths gets its true cent."""
        if not isfinite(value):
            return write(value, digits)
        text = write(value, digits + self._lacks_cent(column, value, digits))
        return self.around(column, text, is_change)

    def value(self, column: str, value: float | str | None) -> str:
        """A row's own value, in full."""
        type_ = self._type(column)
        if value is None or isinstance(value, str):
            return value or "blank"
        if type_.kind == "boolean" and value in (0, 1):
            return "yes" if value else "no"
        if type_.kind == "date" and abs(value) <= LAST_DAY:
            return iso_labels(np.array([float(value)]), type_.zone)[0]
        if isinstance(value, int) and abs(value) >= 10**15:
            return str(value)
        return self.amount(column, value, 7 if type_.single else 12)

    def decimals(self, column: str, value: float, digits: int = 4) -> int:
        """How many `amount` gives this value, so that what stands beside it can have as many."""
        return _decimals(value, digits) + self._lacks_cent(column, value, digits)

    def _lacks_cent(self, column: str, value: float, digits: int) -> bool:
        return _decimals(value, digits) == 1 and _is_money(self.unit(column))

    def change(self, column: str, value: float, digits: int = 4, signed: bool = False) -> str:
        """A difference of two amounts: '$12,300', '+3 days'."""
        if self._type(column).kind == "date":
            text = with_noun(number(value, digits), "day")
        else:
            text = self.figure(column, value, digits, is_change=True)
        return "+" * (signed and value > 0) + text

    def title(self, column: str) -> str:
        """For an axis or a field: 'Living area (sq ft)'."""
        name, unit = self.in_terms(column), self.unit(column)
        return f"{name} ({unit})" if unit else name

    def around(self, column: str, text: str, is_change: bool = False) -> str:
        """A number that is already written, with the column's unit."""
        unit = self.unit(column)
        return with_noun(text, "point") if is_change and unit == "%" else _with_unit(text, unit)

    def in_terms(self, text: str) -> str:
        """A term, or a list of them, with readable names: 'log(Living area):Zone[A]'."""
        return self._renamed(text, self._in_terms) if self._given else text

    def in_sentences(self, text: str) -> str:
        """The same, for sentences that were written with the columns' own names."""
        return self._renamed(text, self._in_sentences) if self._given else text

    def _renamed(self, text: str, pattern: re.Pattern[str]) -> str:
        return pattern.sub(lambda found: self.name(found[2]), text)

    @lazy
    def _in_terms(self) -> re.Pattern[str]:
        return self._pattern("", frozenset())

    @lazy
    def _in_sentences(self) -> re.Pattern[str]:
        return self._pattern(_NOT_AFTER, _ENGLISH)

    def _pattern(self, guard: str, skipped: frozenset[str]) -> re.Pattern[str]:
        # Other columns and the labels match too, and stay: `area` is not found in `lot area`.
        known = {*self._types, *self._given, *map(self.name, self._given)}
        columns = sorted(known - skipped, key=len, reverse=True)
        names = "|".join(map(re.escape, columns)) or "(?!)"
        return re.compile(rf"""{guard}(?<![\w\['"])(`?)({names})\1(?![\w(])""")

    def refuse_unknown(self) -> None:
        """A slip in a column's name would otherwise go unnoticed."""
        header = () if self._fit.data is None else self._fit.data.table.header
        known = [*self._types, *header, self._fit.design.response.name]
        for column in self._given if header else ():
            if column not in known:
                raise PlainfitError(
                    f"labels names {column!r}, which is no column of {self._fit.source_name}.\n"
                    f"{suggestion(str(column), known)}".rstrip()
                )

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Within this, and in this thread alone, explanations and plots use these labels."""
        token = _IN_USE.set(self)
        try:
            yield
        finally:
            _IN_USE.reset(token)

    @property
    def names(self) -> list[str]:
        """All that may be shown for a column."""
        return [*self._types, *(part for pair in self._given.values() for part in pair)]

    def _type(self, column: str) -> ColumnType:
        return self._types.get(column, _NUMBER)

    def _is_year(self, column: str) -> bool:
        """An absorbed level may be one, and its spread is not known."""
        if column in self._absorbed:
            return True
        profile = known_profile(self._fit)
        spread = profile.numbers.get(column) if profile and not self.unit(column) else None
        return bool(spread and spread.whole and are_years(spread))


def labels_in_use() -> Labels | None:
    return _IN_USE.get()


def relabelled(term: str) -> str:
    return labels.in_terms(term) if (labels := _IN_USE.get()) else term


def titled(term: str) -> str:
    return labels.title(term) if (labels := _IN_USE.get()) else term


def in_units(
    column: str, value: float, digits: int, write: Write = number, is_change: bool = False
) -> str:
    labels = _IN_USE.get()
    return (
        labels.figure(column, value, digits, write, is_change) if labels else write(value, digits)
    )


def are_years(spread: Spread) -> bool:
    """Four-digit values that keep close together usually are."""
    return 1_000 <= spread.min <= spread.max < 2_200


def day_of(moment: float, zone: str | None) -> str:
    if isnan(moment):
        return ABSENT
    return iso_labels(np.floor(wall_clock(np.array([moment]), zone)))[0]


def _pair(column: object, given: object) -> tuple[str, str]:
    match given:
        case str(name):
            return name, ""
        case (str(name), str(unit)):
            return name, unit
    raise PlainfitError(
        f"The label of {column!r} is {given!r:.60}, but must be a name, or a name and a unit.\n"
        'Write it like "Living area" or ("Living area", "sq ft").'
    )


def _decimals(value: float, digits: int) -> int:
    return max(digits - 1 - floor(log10(abs(value) or 1.0)), 0)


def _is_money(unit: str) -> bool:
    return 0 < len(unit) <= 3 and unicodedata.category(unit[-1]) == "Sc"


def _with_unit(text: str, unit: str) -> str:
    if _is_money(unit):
        sign, size = ("-", text[1:]) if text.startswith("-") else ("", text)
        whole, _, cents = size.partition(".")
        return f"{sign}{unit}{f'{whole}.{cents}0' if len(cents) == 1 else size}"
    return text + unit if unit in ("", "%") else f"{text} {unit}"
