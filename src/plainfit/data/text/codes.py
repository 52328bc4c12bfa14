"""Numbers that serve as labels: codes in text, and those that a Stata or SPSS file has labelled."""

import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from plainfit.blocks import Codes, ColumnType
from plainfit.data.text.labels import label_of, tidy
from plainfit.integers import exact, number_of

_WHOLE = "(?:0|-?[1-9][0-9]{0,37})"
# Within either of these, no two spellings are one number: 1, 2.5 and 10, or 1.0, 2.5 and 10.0.
SHORTEST = rf"^(?:{_WHOLE}|(?:{_WHOLE}|-0)\.[0-9]*[1-9])$"
_POINTED = rf"^(?:{_WHOLE}\.0|(?:{_WHOLE}|-0)\.[0-9]*[1-9])$"


def shared_pattern(spellings: Collection[str]) -> str:
    """One that all of these match, and that keeps spellings apart; '' if there is none."""
    fitting = (p for p in (SHORTEST, _POINTED) if all(map(re.compile(p).match, spellings)))
    return next(fitting, "")


def type_of_codes(spellings: Collection[str], long: bool) -> ColumnType:
    """Numbers, unless that would merge two codes, as it would 1.1 and 1.10."""
    is_dotted = any(text.count(".") > 1 for text in spellings)
    if is_dotted or (long and not all(map(re.compile(_WHOLE).fullmatch, spellings))):
        return ColumnType("category", notation=None)
    if shared_pattern(spellings):
        return ColumnType("number", notation=None)
    levels = tuple(sorted(spellings, key=lambda text: (float(text), text)))
    values = list(map(code_of, levels))
    if len(set(values)) == len(levels):
        return ColumnType("number", notation=None)
    # A new row's 2.5 finds the level 2.50, unless the same number has other spellings too.
    around = zip([None, *values], values, [*values[1:], None], levels, strict=False)
    codes = tuple((text if v in (before, after) else v, text) for before, v, after, text in around)
    return ColumnType("category", levels, codes=codes, notation=None)


def code_of(text: str) -> str:
    """A number in its shortest spelling. Other text stays as it is."""
    with suppress(ValueError):
        return label_of(exact(number_of(text)))
    return text


def twins_of(type_: ColumnType) -> dict[str, list[str]]:
    """The numbers that are two or more of a column's levels, with their spellings."""
    spellings = defaultdict(list)
    for code, label in type_.codes:
        if code == label:
            spellings[code_of(code)].append(code)
    return {number: each for number, each in spellings.items() if len(each) > 1}


def relabelled(
    raw: Codes, stored: ColumnType | None, wanted: ColumnType, missing: Collection[str]
) -> Codes:
    """With labels in place of codes. A label that the model knows decides, and else the code."""
    own, known = dict(stored.codes if stored else ()), dict(wanted.codes)
    labels = set(known.values())
    is_text = not own and (stored is None or stored.kind == "category")

    def label(cell: str) -> str:
        cell = tidy(cell)
        if cell in missing:
            return ""
        if is_text and cell in labels:
            return cell
        code = cell if cell in own or cell in known else code_of(cell)
        if code in missing or own.get(code) in missing:
            return ""
        return own[code] if own.get(code) in labels else known.get(code, own.get(code, cell))

    return Codes(raw.codes, tuple(map(label, raw.labels)))
