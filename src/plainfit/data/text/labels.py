"""Text as the levels of a category.

Numbers serve as labels too: codes in text, and those that a Stata or SPSS file has labelled.
"""

import datetime
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainfit.blocks import MARKERS, Codes, ColumnType, as_seen
from plainfit.errors import in_quotes, listed
from plainfit.integers import exact, number_of

_SEEN_ROWS = 2_048
_KEPT_LABELS = 50_000
_WHOLE = "(?:0|-?[1-9][0-9]{0,37})"
# Within either of these, no two spellings are one number: 1, 2.5 and 10, or 1.0, 2.5 and 10.0.
SHORTEST = rf"^(?:{_WHOLE}|(?:{_WHOLE}|-0)\.[0-9]*[1-9])$"
_POINTED = rf"^(?:{_WHOLE}\.0|(?:{_WHOLE}|-0)\.[0-9]*[1-9])$"


def tidy(text: str) -> str:
    """The one spelling of text that differs only in outer spaces, composition or line ends."""
    if text.isascii():
        return text.strip().replace("\r\n", "\n")
    text = _encodable(text).strip("\ufeff\u200b").strip()
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n")


def _encodable(text: str) -> str:
    """A lone surrogate, which Polars and terminals refuse, is spelled out as its escape."""
    return text.encode(errors="backslashreplace").decode()


def label_of(value: Any) -> str:
    """A value as a label: 4 and 4.0 are both '4', and a date is in ISO form."""
    if isinstance(value, str):
        return str.__str__(value) if value.isascii() else _encodable(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def number_text(value: float) -> str:
    """A true number among text, spelled so that its point cannot pass for a thousands mark."""
    text = label_of(value)
    return text + "0" if text[-4:-3] == "." and "e" not in text else text


def compacted(codes: NDArray[Any], used: NDArray[Any]) -> NDArray[np.int32]:
    """Renumber codes by their position in `used`, which is sorted."""
    renumbered = np.full(int(used[-1]) + 2, -1, np.int32)
    renumbered[used] = np.arange(len(used))
    return renumbered.take(codes)


def coded(text: pl.Series) -> Codes:
    """Text as codes. Common labels are found by hash, three times as fast as Polars finds them."""
    if len(text) < 4 * _SEEN_ROWS:
        return _coded_exactly(text)
    hashes, step = text.hash().to_numpy(), len(text) // _SEEN_ROWS
    seen = step * np.sort(np.unique(hashes[::step], return_index=True)[1])
    if len(seen) > 0.98 * len(hashes[::step]):
        return _coded_exactly(text)
    bits = 16
    if len(seen) > _SEEN_ROWS // 4:
        # The sample misses many labels, so take one row from every slot that is filled.
        bits = 18
        holders = np.full(1 << bits, -1, np.int32)
        holders[(hashes >> (64 - bits)).view(np.intp)] = np.arange(len(text), dtype=np.int32)
        seen = np.sort(holders[holders >= 0])
    common = text.gather(seen)
    if common.null_count():
        seen, common = seen[common.is_not_null().to_numpy()], common.drop_nulls()
    if common.is_empty():
        return _coded_exactly(text)
    known = hashes[seen]
    by_slot = np.zeros(1 << bits, np.intp)
    by_slot[known >> (64 - bits)] = np.arange(len(known))
    codes = (hashes >> (64 - bits)).view(np.intp)
    by_slot.take(codes, out=codes, mode="wrap")
    # Equal 64-bit hashes are taken for equal labels. The other rows are rare labels and nulls.
    others = np.flatnonzero(known.take(codes, mode="wrap") != hashes)
    if not len(others):
        return Codes(codes, tuple(common.to_list()))
    rest = _coded_exactly(pl.concat([common, text.gather(others)]))
    codes[others] = rest.codes[len(common) :]
    return Codes(codes, rest.labels)


def _coded_exactly(text: pl.Series) -> Codes:
    if len(text) < 4 * _SEEN_ROWS:
        cells = text.to_list()
        distinct = dict.fromkeys([None, *cells])
        position = dict(zip(distinct, range(-1, len(distinct)), strict=False))
        codes = np.fromiter(map(position.__getitem__, cells), np.int32, len(cells))
        return Codes(codes, tuple(distinct)[1:])  # type: ignore[arg-type]
    labels = text.unique(maintain_order=True).drop_nulls()
    positions = np.arange(len(labels), dtype=np.int32)
    found = text.replace_strict(labels, positions, default=-1, return_dtype=pl.Int32)
    return Codes(found.to_numpy(), tuple(labels.to_list()))


def tidied(raw: Codes, missing: Collection[str] = (), version_1: bool = False) -> Codes:
    """Merge the labels that are one level, and turn blank ones into missing rows."""
    # Every block of a declared category has the same labels. Free text is not worth keeping.
    levels_of = _kept_levels if len(raw.labels) <= _KEPT_LABELS else _levels
    levels, renumbered = levels_of(raw.labels, frozenset(missing), version_1)
    return Codes(raw.codes if renumbered is None else renumbered.take(raw.codes), levels)


def _levels(
    labels: tuple[str, ...], missing: frozenset[str], version_1: bool
) -> tuple[tuple[str, ...], NDArray[np.int32] | None]:
    text = "".join(labels)
    # Most text needs only stripping, and there may be a label for every row.
    spellings = tuple(map(str.strip if text.isascii() and "\r" not in text else tidy, labels))
    if not version_1 and ("\0" in text or as_seen(text) != text):
        spellings = tuple(tidy(as_seen(label)) for label in spellings)
        missing = frozenset(map(as_seen, missing))
    kept = set(spellings).difference(missing, [""])
    if len(kept) == len(spellings):
        return spellings, None
    levels = tuple(filter(kept.__contains__, dict.fromkeys(spellings)))
    position = {label: code for code, label in enumerate(levels)}
    return levels, np.array([*(position.get(label, -1) for label in spellings), -1], np.int32)


_kept_levels = lru_cache(maxsize=8)(_levels)


def label_notes(name: str, labels: Iterable[str]) -> list[str]:
    """Sentences on the levels of one category that may not be what the user takes them for."""
    levels = sorted(labels)
    notes = (note(name, levels) for note in (_marker_note, _twin_note, _unit_note))
    return [note for note in notes if note]


def _marker_note(name: str, levels: Sequence[str]) -> str | None:
    markers = [level for level in levels if level.casefold() in MARKERS or level.lower() == "none"]
    markers = [level for level in markers if f'"{level}")' not in name]  # as `fill` has added
    if not markers:
        return None
    kept = "is kept as a level" if len(markers) == 1 else "are kept as levels"
    return (
        f"In {name}, {in_quotes(markers)} {kept}. To leave such rows "
        f"out, read the data with missing={markers!r} (--missing)."
    )


def _twin_note(name: str, levels: Sequence[str]) -> str | None:
    alike = defaultdict(list)
    for level in levels:
        plain = " ".join(unicodedata.normalize("NFKC", level).casefold().split())
        alike[plain.removesuffix(".") or plain].append(repr(level))
    twins = [" / ".join(group) for group in alike.values() if len(group) > 1]
    if not twins:
        return None
    return (
        f"In {name}, some labels differ only by letter case, width, spacing or a final period, "
        f"and are kept as separate levels: {listed(twins, most=4)}. If they mean the same, spell "
        "them alike."
    )


def _unit_note(name: str, levels: Sequence[str]) -> str | None:
    if len(levels) < 8 or not all(re.fullmatch(r"-?\d[\d.,]* ?\D+", level) for level in levels):
        return None
    if len({level.lstrip("-0123456789., ") for level in levels}) > 1:
        return None
    return (
        f"{name} is read as a category, since its cells have a unit, as in {levels[0]!r}. Remove "
        "the unit to fit it as a number."
    )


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
