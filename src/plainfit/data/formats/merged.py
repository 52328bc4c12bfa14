"""A sheet's merged cells, whose value is stored in the top left one alone.

            [  price  ]  [  area  ]
            min    max   min    max
town  year                                 town  year  price_min  price_max  area_min  area_max
[Ely] 2020  ...                       ->   Ely   2020  ...
[   ] 2021  ...                            Ely   2021  ...
"""

import zipfile
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree

from plainfit.data.formats.header import looks_like_data, names_held

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class Merge(NamedTuple):
    rows: range
    columns: range


def ods_merges(stream: IO[bytes], sheet: str) -> Iterator[Merge]:
    """Calamine reports those of Excel's formats only."""
    content = zipfile.ZipFile(stream).read("content.xml")
    if b"-spanned=" not in content:
        return

    def count(element: ElementTree.Element, what: str) -> int:
        return max(int(element.get(f"{_TABLE}number-{what}", 1)), 1)

    tables = ElementTree.fromstring(content).iter(f"{_TABLE}table")
    table = next(each for each in tables if each.get(f"{_TABLE}name") == sheet)
    top = 0
    for row in table.iter(f"{_TABLE}table-row"):
        left = 0
        for cell in row:
            height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
            if height * width > 1:
                yield Merge(range(top, top + height), range(left, left + width))
            left += count(cell, "columns-repeated")
        top += count(row, "rows-repeated")


def spread(rows: Sequence[list[Any]], merge: Merge, sideways: bool) -> None:
    """Copy its value as far as the cells are empty: pandas overstates the spans of an ODS file."""
    top, left = merge.rows[0], merge.columns[0]
    stop = min(merge.columns.stop, len(rows[top])) if sideways else left + 1
    for at, row in enumerate(rows[top : merge.rows.stop]):
        if at and row[left] != "":
            return
        row[left] = rows[top][left]
        for column in range(left + 1, stop):
            if row[column] != "":
                break
            row[column] = row[left]


def _is_caption(rows: Sequence[list[Any]], merge: Merge) -> bool:
    """A title, a heading or a footnote: all that its row holds."""
    row = rows[merge.rows[0]]
    return len(merge.columns) > 1 and len(row) - row.count("") < 2


def fill_body(rows: Sequence[list[Any]], merges: Sequence[Merge], header: int) -> None:
    # Under one merged name, cells that are merged alike only make a column wider.
    widened = {merge.columns for merge in merges if header in merge.rows}
    for merge in merges:
        if merge.rows[0] > header and not _is_caption(rows, merge):
            spread(rows, merge, sideways=merge.columns not in widened)


def join_tiers(
    head: list[list[str]], merges: Sequence[Merge], last: int, names: Sequence[str]
) -> None:
    """Rewrite as one row each header of several tiers that begins by row `last`."""
    wide = [merge for merge in merges if len(merge.columns) > 1]
    tops = {merge.rows[0] for merge in wide}
    for top in sorted(row for row in tops if row <= last and row - 1 not in tops):
        bottom = next(row for row in range(top, len(head) + 1) if row not in tops)
        if bottom + 1 >= len(head):
            continue
        spans = [slice(m.columns[0], m.columns.stop) for m in wide if m.rows[0] == bottom - 1]
        is_split = any(sum(map(bool, head[bottom][span])) > 1 for span in spans)
        # Below the tiers, pandas leaves a row for the names of the index.
        below = head[bottom + 1]
        has_gap = not any(below[min(span.start for span in spans) :])
        if not is_split or (not has_gap and any(map(looks_like_data, head[top : bottom + 1]))):
            continue
        for merge in wide:
            if top <= merge.rows[0] < bottom:
                if _is_caption(head, merge):
                    head[merge.rows[0]] = [""] * len(below)
                spread(head, merge, sideways=True)
        joined = _joined(head[top : bottom + 1])
        unnamed = any(cell and not name for cell, name in zip(below, joined, strict=True))
        if has_gap and (unnamed or names_held(below, names) or not any(below)):
            joined = [cell or name for cell, name in zip(below, joined, strict=True)]
            bottom += 1
        head[top : bottom + 1] = [*([""] * len(joined) for _ in range(top, bottom)), joined]


def _joined(tiers: Sequence[Sequence[str]]) -> list[str]:
    """The lowest names if they all differ, and otherwise each column's names with _ between."""
    columns = [list(dict.fromkeys(filter(None, column))) for column in zip(*tiers, strict=True)]
    lowest = [column[-1] for column in columns if column]
    start = -1 if len(set(lowest)) == len(lowest) else 0
    return ["_".join(column[start:]) for column in columns]
