"""Numbers that are not measurements: identifiers, codes, the numbers of groups, and placeholders.

Each rule takes a column's name, and a sample of its values.

-200 -200 -200 -200 -200  |  14 15 17 17 18 ... 26      a pile, then a gap: a placeholder
1 2 3 3 4 4 4 5 5 5 5 5 5 5 5 5 5 5 5 5 5 5             a pile with no gap: a rating
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from plainfit.data.base import Source
from plainfit.errors import listed
from plainfit.formula import Column, spell, spell_number
from plainfit.linalg import Floats, Indices

# What a column is shows in the last word of its name: `order_id`, but not `order_total`.
_CODE_WORDS = {"id", "code", "zip", "zipcode", "postcode", "postal", "fips", "plz", "tract"}
_IDENTIFIER_WORDS = _CODE_WORDS | {"pid", "uid", "key", "idx", "serial"}
# These count only alone: `index`, but not `price_index`.
_IDENTIFIER_NAMES = {"index", "order", "row", "unnamed"}
_PERIOD_WORDS = {"year", "quarter", "month", "week", "day", "date", "wave", "period"}
# These count only alone: `time`, but not `reaction_time`.
_TIME_NAMES = {"time", "t", "yr", "qtr", "timestamp"}
_GROUP_WORDS = _IDENTIFIER_WORDS | {
    *("group", "cluster", "block", "batch", "plot", "site", "unit", "session"),
    *("family", "household", "person", "subject", "participant", "patient", "school", "class"),
    *("firm", "company", "store", "village", "city", "district", "county", "state", "country"),
    *_PERIOD_WORDS,
}
_NUMBER_WORDS = {"number", "num", "no", "nr"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_FEWEST_VALUES = 10
_DISTINCT_SHARE = 0.9
# A pile has this many times the rows of each of the next few values.
_PILE_HEIGHT, _NEIGHBOURS = 5, 5
_MOST_AT_AN_END = 3
# A value is remote if it lies this many times the rest's whole range away from them.
_REMOTE = 3
# A count has many zeros by nature, so these are not apart from whole numbers that start lower.
_LEAST_AFTER_ZERO = 20
# More zeros than this, for each other row, usually mean "none", as of a second floor's area.
_FEW_ZEROS = 0.1
# A price of 1 or 10 may be a token. Such numbers are too common to be read as missing everywhere.
_LARGEST_TOKEN = 10
# The nines, and the codes that surveys keep beside them: 97 and 98, -7 and -8.
_NINES, _BESIDE_NINES = re.compile(r"-?9+(\.9+)?"), re.compile(r"-?9*[78]")
# Above zero, other codes are round, repeat a digit, or fill a field of bits. 48 is a time limit.
_CODE = re.compile(r"[1-9]\d?00+|(\d)\1+\d?|255|32767|65535|2147483647|4294967295")


def is_named_as_label(name: str) -> bool:
    words = words_of(name)
    return _chief(words) in _IDENTIFIER_WORDS or bool(words and set(words) <= _IDENTIFIER_NAMES)


def is_identifier(name: str, values: Floats) -> bool:
    """Whole numbers that differ in nearly every row, under a name such as `id` or `HouseID`."""
    if not (is_named_as_label(name) and _are_whole(values)):
        return False
    return len(np.unique(values)) >= _DISTINCT_SHARE * len(values)


def is_code(name: str, values: Floats) -> bool:
    """Whole numbers that repeat, under a name such as `zip` or `store_id`."""
    if not (_chief(words_of(name)) in _CODE_WORDS and _are_whole(values)):
        return False
    return 2 < len(np.unique(values)) < _DISTINCT_SHARE * len(values)


def is_named_as_time(name: str) -> bool:
    words = words_of(name)
    return name.lower() in _TIME_NAMES or (_chief(words) in _PERIOD_WORDS and "per" not in words)


def names_groups(name: str, values: Floats, has_slope: bool) -> bool:
    """Whole numbers under a name such as `firm` or `year`, or that count up from 0 or 1."""
    if not _are_whole(values):
        return False
    if _chief(words_of(name)) in _GROUP_WORDS or name.lower() in _NUMBER_WORDS:
        return True
    return bool(not has_slope and values[0] in (0, 1) and (values[1:] >= values[:-1]).all())


def words_of(name: str) -> list[str]:
    return [word for word in map(str.lower, _WORD.findall(name)) if word not in _NUMBER_WORDS]


def _chief(words: list[str]) -> str:
    """The last word, but for `id_store` and `lines_of_code`."""
    if words[:1] == ["id"]:
        return "id"
    before = words[: words.index("of")] if "of" in words else words
    return before[-1] if before else ""


def _are_whole(values: Floats) -> bool:
    return len(values) >= _FEWEST_VALUES and bool((values == np.round(values)).all())


@dataclass(frozen=True)
class Placeholders:
    low: tuple[float, ...]
    inside: tuple[float, ...]
    high: tuple[float, ...]
    """Each in rising order."""

    @property
    def values(self) -> tuple[float, ...]:
        return self.low + self.inside + self.high

    @property
    def spelled(self) -> str:
        return listed(list(map(spell_number, self.values)), "or")

    def where(self, name: str) -> str:
        """The condition that leaves these rows out."""
        sides = ((">", self.low[-1:]), ("!=", self.inside), ("<", self.high[:1]))
        column = spell(Column(name))
        return " and ".join(f"{column} {sign} {spell_number(v)}" for sign, vs in sides for v in vs)


def placeholders_in(samples: Mapping[str, Floats]) -> dict[str, Placeholders]:
    """Of each column that has any. Ratings, counts and capped scales pile up too, but not apart."""
    found = {}
    for name, sample in samples.items():
        values = np.sort(sample)
        values = values[values.searchsorted(-np.inf, "right") : values.searchsorted(np.inf)]
        is_new = values[1:] != values[:-1]
        # Most columns of measurements end here.
        if len(values) < _FEWEST_VALUES or (
            is_new.all() and not any(map(_is_nines, values[[0, -1]]))
        ):
            continue
        edges = np.concatenate([[0], np.flatnonzero(is_new) + 1, [len(values)]])
        distinct, counts = values[edges[:-1]], edges[1:] - edges[:-1]
        low = _at_an_end(name, distinct, counts)
        distinct, counts = distinct[len(low) :], counts[len(low) :]
        high = _at_an_end(name, distinct[::-1], counts[::-1])[::-1]
        inside = _inside(distinct[: len(distinct) - len(high)], counts[: len(counts) - len(high)])
        if low or inside or high:
            found[name] = Placeholders(low, inside, high)
    return found


def row_counts(found: Mapping[str, Placeholders], columns: Mapping[str, Any]) -> Indices:
    return np.array([np.isin(columns[name], each.values).sum() for name, each in found.items()])


def missing_codes(
    found: Mapping[str, Placeholders],
    samples: Mapping[str, Floats],
    source: Source,
    names: Iterable[str],
) -> tuple[float | str, ...] | None:
    """`missing=` for these columns. It acts on all, so None if a code is real in another."""
    codes = sorted({value for name in names for value in found[name].values})
    for name, sample in samples.items():
        own = found[name].values if name in found else ()
        if np.isin([code for code in codes if code not in own], sample).any():
            return None
    if any(0 <= code <= _LARGEST_TOKEN for code in codes):
        return None
    given = sorted(source.options.missing) if hasattr(source, "options") else []
    return (*given, *(int(code) if code.is_integer() else code for code in codes))


def _is_nines(value: float) -> bool:
    # Seven digits, so that a float32's 99.9 counts.
    return _NINES.fullmatch(f"{value:.7g}" if value % 1 else f"{value:.0f}") is not None


@dataclass(frozen=True)
class _Extremes:
    """The outermost few of a column's distinct values, and the rest, in order from that end."""

    values: list[float]
    own: Indices
    """The rows that each has."""
    rest: Floats
    counts: Indices

    @property
    def gap(self) -> float:
        return abs(float(self.rest[0]) - self.values[-1])

    @property
    def varied(self) -> bool:
        return len(self.rest) >= _FEWEST_VALUES

    def span(self, count: int) -> float:
        """Of this many of the next values."""
        return abs(float(self.rest[:count][-1] - self.rest[0]))

    def is_pile(self, height: float = _PILE_HEIGHT) -> bool:
        least = max(height * self.counts[:_NEIGHBOURS].max(), _PILE_HEIGHT)
        return self.varied and bool(self.own.min() >= least)

    def is_remote(self) -> bool:
        return self.gap > _REMOTE * self.span(len(self.rest))

    def is_apart(self) -> bool:
        """By more than the next ten values span, and than half the rest's interquartile range."""
        if not (self.varied and self.gap > self.span(_FEWEST_VALUES)):
            return False
        below = self.counts.cumsum()
        lower, upper = self.rest[below.searchsorted([below[-1] / 4, below[-1] * 3 / 4])]
        return bool(self.gap > abs(upper - lower) / 2)


def _at_an_end(name: str, distinct: Floats, counts: Indices) -> tuple[float, ...]:
    near = distinct[: _MOST_AT_AN_END + 2].tolist()
    for size in range(len(near) - 2, 0, -1):
        values, last, following = near[:size], near[size - 1], near[size]
        # Whole numbers that simply go on are the usual case, and must be quick.
        goes_on = abs(following - last) <= 1 and last != -1
        if goes_on and not (last == 0 and "price" in words_of(name)):
            continue
        end = _Extremes(values, counts[:size], distinct[size:], counts[size:])
        nines = [value for value in values if _is_nines(value)]
        if nines and all(v in nines or _BESIDE_NINES.fullmatch(spell_number(v)) for v in values):
            if _are_nines_apart(end, nines):
                return tuple(values)
        elif counts[:size].min() > 1 and _are_codes_apart(name, end):
            return tuple(values)
    return ()


def _are_nines_apart(end: _Extremes, nines: list[float]) -> bool:
    several = end.own.sum() >= _PILE_HEIGHT
    if nines == [9]:
        return bool(several and end.is_remote())
    if end.values[-1] < 0 <= end.rest[0] or end.is_remote():
        return True
    # Ages that run without a break up to 90, and then 99.
    unbroken = end.varied and end.span(_FEWEST_VALUES) == _FEWEST_VALUES - 1
    after_a_run = several and unbroken and end.gap >= _NEIGHBOURS
    return bool(after_a_run or (end.own.sum() > 1 and end.is_apart()))


def _are_codes_apart(name: str, end: _Extremes) -> bool:
    last, nearest = end.values[-1], float(end.rest[0])
    if not all(value.is_integer() for value in end.values):
        return False
    if last < 0 <= nearest:
        return end.is_pile(2) or end.is_remote() or end.is_apart()
    if 0 <= last < nearest and last <= _LARGEST_TOKEN:
        if end.is_pile() and ("price" in words_of(name) or 0 < 100 * last <= nearest):
            return nearest >= _LEAST_AFTER_ZERO or end.values == [0]
        is_count = nearest < _LEAST_AFTER_ZERO and _are_whole(end.rest)
        if is_count or end.own.sum() > _FEW_ZEROS * end.counts.sum():
            return False
    elif not all(value < 0 or _CODE.fullmatch(f"{value:.0f}") for value in end.values):
        return False
    return (end.varied and end.is_remote()) or (end.is_pile() and end.is_apart())


def _inside(distinct: Floats, counts: Indices) -> tuple[float, ...]:
    """A pile of nines among the real values, where no other value is common."""
    if len(distinct) < _FEWEST_VALUES or not 0 < (at := int(counts.argmax())) < len(counts) - 1:
        return ()
    value = float(distinct[at])
    piled = counts[at] >= _PILE_HEIGHT * np.delete(counts, at).max()
    return (value,) if piled and value != 9 and _is_nines(value) else ()
