"""Numbers that are not measurements: identifiers, codes, and placeholders such as a price of 0.

Each rule takes a column's name or a sample of its values, with the missing ones left out.
"""

import re
from dataclasses import dataclass

import numpy as np

from plainfit.core import Floats
from plainfit.formula import Column, spell, spell_number

# What a column is shows in the last word of its name: `order_id`, but not `order_total`.
_CODE_WORDS = {"id", "code", "zip", "zipcode", "postcode", "postal", "fips", "plz", "tract"}
_IDENTIFIER_WORDS = _CODE_WORDS | {"pid", "uid", "key", "idx", "serial"}
# These count only alone: `index`, but not `price_index`.
_IDENTIFIER_NAMES = {"index", "order", "row", "unnamed"}
_NUMBER_WORDS = {"number", "num", "no", "nr"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_FEWEST_VALUES = 10
_DISTINCT_SHARE = 0.9

# A spike holds this share of the rows, and each of its values is this many times as common as any
# of the next few values. Counts that fall away smoothly from zero are no spike.
_SPIKE_SHARE, _SPIKE_HEIGHT, _NEIGHBOURS = 0.05, 5, 5
_MOST_SPIKE_VALUES = 3


@dataclass(frozen=True)
class Spike:
    values: tuple[float, ...]
    """In rising order, and all at one end of the column's range."""
    share: float
    lowest: bool

    def where(self, name: str) -> str:
        """The condition that leaves these rows out."""
        sign, value = (">", self.values[-1]) if self.lowest else ("<", self.values[0])
        return f"{spell(Column(name))} {sign} {spell_number(value)}"


def is_named_as_label(name: str) -> bool:
    words = _words(name)
    return _chief(words) in _IDENTIFIER_WORDS or bool(words and set(words) <= _IDENTIFIER_NAMES)


def is_identifier(name: str, values: Floats) -> bool:
    """Whole numbers that differ in nearly every row, under a name such as `id` or `HouseID`."""
    if not (is_named_as_label(name) and _are_whole(values)):
        return False
    return len(np.unique(values)) >= _DISTINCT_SHARE * len(values)


def is_code(name: str, values: Floats) -> bool:
    """Whole numbers that repeat, under a name such as `zip` or `store_id`."""
    if not (_chief(_words(name)) in _CODE_WORDS and _are_whole(values)):
        return False
    return 2 < len(np.unique(values)) < _DISTINCT_SHARE * len(values)


def spike(values: Floats) -> Spike | None:
    """Up to three values that pile up at one end of an otherwise spread-out column."""
    distinct, counts = np.unique(values, return_counts=True)
    for lowest in (True, False):
        ends, heights = (distinct, counts) if lowest else (distinct[::-1], counts[::-1])
        for size in range(min(_MOST_SPIKE_VALUES, len(distinct) - _FEWEST_VALUES), 0, -1):
            share = float(heights[:size].sum() / len(values))
            beside = heights[size : size + _NEIGHBOURS].max()
            if share >= _SPIKE_SHARE and heights[:size].min() >= _SPIKE_HEIGHT * beside:
                return Spike(tuple(sorted(ends[:size].tolist())), share, lowest)
    return None


def may_have_spike(ties: float, values: float) -> bool:
    """A loose test, from how many of a few values repeat another."""
    return ties >= values * _SPIKE_SHARE / 2


def _words(name: str) -> list[str]:
    return [word for word in map(str.lower, _WORD.findall(name)) if word not in _NUMBER_WORDS]


def _chief(words: list[str]) -> str:
    """The last word, but for `id_store` and `lines_of_code`."""
    if words[:1] == ["id"]:
        return "id"
    before = words[: words.index("of")] if "of" in words else words
    return before[-1] if before else ""


def _are_whole(values: Floats) -> bool:
    return len(values) >= _FEWEST_VALUES and bool((values == np.round(values)).all())
