"""Numbers that are not measurements: identifiers, codes, and the numbers of groups.

Each rule takes a column's name, and a sample of its values.
"""

import re

import numpy as np

from plainfit.linalg import Floats

# What a column is shows in the last word of its name: `order_id`, but not `order_total`.
_CODE_WORDS = {"id", "code", "zip", "zipcode", "postcode", "postal", "fips", "plz", "tract"}
_IDENTIFIER_WORDS = _CODE_WORDS | {"pid", "uid", "key", "idx", "serial"}
# These count only alone: `index`, but not `price_index`.
_IDENTIFIER_NAMES = {"index", "order", "row", "unnamed"}
_GROUP_WORDS = _IDENTIFIER_WORDS | {
    *("group", "cluster", "block", "batch", "plot", "site", "unit", "session", "wave", "period"),
    *("family", "household", "person", "subject", "participant", "patient", "school", "class"),
    *("firm", "company", "store", "village", "city", "district", "county", "state", "country"),
    *("year", "quarter", "month", "week", "day", "date"),
}
_NUMBER_WORDS = {"number", "num", "no", "nr"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
FEWEST_VALUES = 10
_DISTINCT_SHARE = 0.9


def is_named_as_label(name: str) -> bool:
    words = words_of(name)
    return _chief(words) in _IDENTIFIER_WORDS or bool(words and set(words) <= _IDENTIFIER_NAMES)


def is_identifier(name: str, values: Floats) -> bool:
    """Whole numbers that differ in nearly every row, under a name such as `id` or `HouseID`."""
    if not (is_named_as_label(name) and are_whole(values)):
        return False
    return len(np.unique(values)) >= _DISTINCT_SHARE * len(values)


def is_code(name: str, values: Floats) -> bool:
    """Whole numbers that repeat, under a name such as `zip` or `store_id`."""
    if not (_chief(words_of(name)) in _CODE_WORDS and are_whole(values)):
        return False
    return 2 < len(np.unique(values)) < _DISTINCT_SHARE * len(values)


def names_groups(name: str, values: Floats, has_slope: bool) -> bool:
    """Whole numbers under a name such as `firm` or `year`, or that count up from 0 or 1."""
    if not are_whole(values):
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


def are_whole(values: Floats) -> bool:
    return len(values) >= FEWEST_VALUES and bool((values == np.round(values)).all())
