"""Find the header row, and the columns that a formula names in it."""

import re
from collections.abc import Sequence

from plainfit.data.options import Options, spelled
from plainfit.data.text.labels import tidy
from plainfit.data.text.rules import NUMBER_FORMS, form_of
from plainfit.errors import PlainfitError, listed

# The header is looked for in this many rows, unless `header_row` says where it is.
HEAD_ROWS = 200


def _folded(name: str) -> str:
    return " ".join(tidy(name).casefold().split())


def positions_of(name: str, header: Sequence[str]) -> list[int]:
    """The columns of exactly this name or, failing that, of this name in any letter case."""
    if header.count(name) == 1:
        return [header.index(name)]
    wanted = tidy(name)
    exact = [position for position, held in enumerate(header) if tidy(held) == wanted]
    if exact:
        return exact
    wanted = _folded(name)
    loose = [position for position, held in enumerate(header) if _folded(held) == wanted]
    return loose if len({tidy(header[position]) for position in loose}) == 1 else []


def names_held(row: Sequence[str], names: Sequence[str]) -> int:
    cells = set(map(_folded, row))
    return sum(_folded(name) in cells for name in names)


def find_header(rows: Sequence[Sequence[str]], names: Sequence[str]) -> int:
    """The first row that holds the names, or the most of them. At least one row is filled."""
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    counts = sorted(filter(None, filled))
    usual = counts[len(counts) // 2]
    # A column of row names often has no name of its own.
    full = [i for i, n in enumerate(filled) if n and n + (not rows[i][0].strip()) >= usual]
    likely = next((i for i in full[1:20] if _opens_table(rows, filled, i)), full[0])
    # Rows with more cells than their header must be refused, not taken for the header.
    above = likely - 1
    if above >= 0 and 2 * filled[above] >= usual and looks_like_data(rows[likely]):
        likely = above
    best, most = likely, 0
    # A later table, or the same header again, must not hide the first rows that hold the names.
    earlier = [index for index in full if index < likely and names]
    for index in dict.fromkeys([*earlier, likely, *full, *range(len(rows))]):
        held = names_held(named(rows[index]), names)
        if held == len(names):
            return index
        if held > most or (held == most and index == likely):
            best, most = index, held
    return best


def _opens_table(rows: Sequence[Sequence[str]], filled: Sequence[int], index: int) -> bool:
    """Words after a gap and above numbers: a header below export details as wide as itself."""
    if filled[index - 1] or index + 1 == len(rows) or rows[index] in rows[:index]:
        return False
    words = all(form_of(cell) == "word" for cell in rows[index] if cell.strip())
    return words and any(form_of(cell) not in ("word", "missing") for cell in rows[index + 1])


def looks_like_data(row: Sequence[str]) -> bool:
    """Years and dates are common as column names, and other numbers are not."""
    return any(
        form_of(cell) in NUMBER_FORMS and not re.fullmatch("[12][0-9]{3}", cell.strip())
        for cell in row
    )


def named(row: Sequence[str]) -> tuple[str, ...]:
    """A header row's names. Blank cells at its end are no columns; others get their number."""
    names = [tidy(cell) for cell in row]
    while names and not names[-1]:
        names.pop()
    return tuple(name or f"column_{number}" for number, name in enumerate(names, 1))


def header_of(
    rows: Sequence[Sequence[str]],
    lines: Sequence[int],
    names: Sequence[str],
    options: Options,
    file: str,
) -> tuple[int, tuple[str, ...]]:
    """The header's index among rows that begin on `lines` (-1 for none), and the column names."""
    if options.header_row is None:
        index = -1 if options.names else find_header(rows, names)
    elif options.header_row in lines and named(rows[lines.index(options.header_row)]):
        index = lines.index(options.header_row)
    else:
        raise PlainfitError(
            f"{file} has no header in line {options.header_row}. Give header_row (--header-row) "
            "the number of the line that holds the column names, counting from 1."
        )
    return index, options.names or named(rows[index])


def explain_absence(name: str, header: Sequence[str], file: str) -> None:
    """Refuse in plainer words than "no such column", if the header shows a likelier cause."""
    for mark in ("\t", ";", ",", "|", " "):
        cells = [cell for held in header for cell in re.split(f"[{mark}]+", held)]
        if len(header) == 1 and len(cells) > 1 and positions_of(name, cells):
            raise PlainfitError(
                f"{file} was read as one column, {header[0][:60]!r}. If that is several, read it "
                f"with {spelled('separator', 'tab' if mark == chr(9) else mark)}."
            )
    if _is_mostly_data(header):
        raise PlainfitError(f"No column named {name!r}. {headerless(header, file)}")
    if _is_mostly_data(spaced := " ".join(header).split()):
        raise PlainfitError(
            f"No column named {name!r}. {headerless(spaced, file)} If spaces separate its cells, "
            f"also give {spelled('separator', ' ')}."
        )


def _is_mostly_data(row: Sequence[str]) -> bool:
    return looks_like_data(row) and 2 * sum(form_of(cell) == "word" for cell in row) < len(row)


def headerless(header: Sequence[str], file: str) -> str:
    return (
        f"The first row of {file} ({listed(header, most=4)}) looks like data. If there is no "
        f"header, name the columns: {spelled('names', ['y', 'x'])}."
    )
