"""A table of text cells, laid out for a terminal, a page, Markdown or LaTeX.

Tabular(["term", "estimate"], [["area", "136.36"], ["rooms", "-29,149"], ["(2 more)"]])

term     estimate
─────────────────
area       136.36
rooms  -29,149
(2 more)
"""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from plainfit.console import printable
from plainfit.formatting import display_width
from plainfit.present.escaping import for_html, for_latex, for_markdown, for_terminal

GAP_ROW = "…"
"""Alone in a row, it stands for rows that are left out."""

_CLASSES = {"l": "words", "r": "number"}
_GAP = "  "
_NARROWEST_WRAPPED = 24
_NARROWEST_NAME = 12
# Where a table is continued below, a column of sentences gets at least this much room.
_SENTENCES = 40
_QUOTED = r"""`[^`]*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
# What follows a number's units digit: its fraction, exponent, per cent sign or closing bracket.
_NUMBER = re.compile(r"[(<>+-]?\d[\d,]*((?:\.\d+)?(?:e[+-]\d+)?[%)]?)")


@dataclass(frozen=True)
class Tabular:
    header: Sequence[str]
    """Empty for a table with no header."""
    rows: Sequence[Sequence[str]]
    """In a row with too few cells, the last one runs across the rest, as a remark."""
    align: str = ""
    """A letter a column: `l` for words, which wrap, or `r` for numbers, lined up on the point.

    By default the first column is words and the others are numbers.
    """
    keys: int = 1
    """How many columns name the row. They are repeated where a wide table is continued below."""

    def text(self, width: int) -> str:
        sides = self._sides()
        table = [[printable(for_terminal(c)) for c in row] for row in (self.header, *self.rows)]
        if len(sides) <= self.keys + 1 or _fitted(table, sides, width):
            return _text(table, sides, width)
        return "\n\n".join(
            _text(_part(table, part, self.keys), "".join(sides[at] for at in part), width)
            for part in _parts(table, sides, width, self.keys)
        )

    def html(self) -> str:
        sides = self._sides()
        tails = _longest_tails(self.rows, sides)
        header = "".join(
            f'<th scope="col" class="{_CLASSES[side]}">{for_html(cell)}</th>'
            for cell, side in zip(self.header, sides, strict=False)
        )
        head = f"<thead><tr>{header}</tr></thead>" if header else ""
        body = "\n".join(f"<tr>{_html_cells(row, sides, tails)}</tr>" for row in self.rows)
        return f'<div class="table"><table>{head}<tbody>\n{body}\n</tbody></table></div>'

    def markdown(self) -> str:
        sides = self._sides()
        escaped = [[for_markdown(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(width, 3) for width in _widths(escaped, sides)]
        header, *rows = (row + [""] * (len(sides) - len(row)) for row in escaped)
        rule = [
            ":".ljust(width, "-") if side == "l" else ":".rjust(width, "-")
            for width, side in zip(widths, sides, strict=True)
        ]
        return "\n".join(
            f"| {' | '.join(map(_padded, row, widths, sides))} |" for row in (header, rule, *rows)
        )

    def latex(self) -> str:
        """A `tabular` that needs no package."""
        sides = self._sides()
        head = [_latex_row(self.header, sides), r"\hline"] if self.header else []
        body = [_latex_row(row, sides) for row in self.rows]
        return "\n".join(
            [rf"\begin{{tabular}}{{{sides}}}", r"\hline", *head, *body, r"\hline", r"\end{tabular}"]
        )

    def _sides(self) -> str:
        return self.align or "l".ljust(max(map(len, (self.header, *self.rows))), "r")


def wrapped(text: str, width: int) -> list[str]:
    """Broken at spaces only, so that a name or a number can be copied whole."""
    if display_width(text) <= width:
        return [text]
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def wrapped_formula(formula: str, width: int) -> list[str]:
    """Broken before a term, or within one that is too long; never within quotes or back-ticks."""
    terms: list[list[str]] = []
    depth = 0
    for word in re.findall(rf"(?:{_QUOTED}|\S)+", formula):
        if not terms or (word == "+" and not depth):
            terms.append([])
        terms[-1].append(word)
        bare = re.sub(_QUOTED, "", word)
        depth += bare.count("(") - bare.count(")")
    lines: list[str] = []
    for words in terms:
        for piece in [term] if display_width(term := " ".join(words)) <= width else words:
            if lines and display_width(f"{lines[-1]} {piece}") <= width:
                lines[-1] += f" {piece}"
            else:
                lines.append(piece)
    return lines


def _text(table: Sequence[Sequence[str]], sides: str, width: int) -> str:
    """The first row is the header."""
    header, *plain = table
    rows: Sequence[Sequence[str]] = _on_the_point(plain, sides)
    if _total(widths := _widths([header, *rows], sides)) > width:
        rows = plain
        widths = _fitted(table, sides, width) or _narrowed(table, sides, width)
    lines = [*_lines(header, widths, sides, width), "─" * _total(widths)] if header else []
    return "\n".join(lines + [line for r in rows for line in _lines(r, widths, sides, width)])


def _fitted(rows: Sequence[Sequence[str]], sides: str, width: int) -> list[int] | None:
    """Widths that fit, if there are any. At the last, long names get a line of their own."""
    widths = _narrowed(rows, sides, width)
    excess = _total(widths) - width
    if excess <= 0:
        return widths
    if sides[0] == "l" and widths[0] - excess >= _NARROWEST_NAME:
        return [widths[0] - excess, *widths[1:]]
    return None


def _parts(rows: Sequence[Sequence[str]], sides: str, width: int, keys: int) -> list[list[int]]:
    """The columns of each part of a table that is too wide."""
    header, *body = rows
    widths = _widths([header, *_on_the_point(body, sides)], sides)
    rooms = [_NARROWEST_WRAPPED] * keys + [_SENTENCES] * (len(sides) - keys)
    needs = [min(w, rooms[at]) if sides[at] == "l" else w for at, w in enumerate(widths)]
    parts = [list(range(keys + 1))]
    for at in range(keys + 1, len(sides)):
        if _total([needs[each] for each in (*parts[-1], at)]) > width:
            parts.append(list(range(keys)))
        parts[-1].append(at)
    return parts


def _part(rows: Sequence[Sequence[str]], part: Sequence[int], keys: int) -> list[list[str]]:
    """A remark goes where it starts. Later parts leave out the rows that have nothing to add."""
    header, *body = ([row[at] for at in part if at < len(row)] for row in rows)
    if part[keys] > keys:
        body = [
            cells
            for cells, row in zip(body, rows[1:], strict=True)
            if any(cells[keys:]) or list(row) == [GAP_ROW]
        ]
    return [header, *body]


def _padded(cell: str, width: int, side: str) -> str:
    space = " " * (width - display_width(cell))
    return cell + space if side == "l" else space + cell


def _split(row: Sequence[str], sides: str) -> tuple[Sequence[str], str | None]:
    """The cells that keep to their columns, and the remark, if the row ends in one."""
    return (row[:-1], row[-1]) if 0 < len(row) < len(sides) else (row, None)


def _columns(rows: Sequence[Sequence[str]], sides: str) -> list[list[str]]:
    kept = [_split(row, sides)[0] for row in rows]
    return [[row[at] for row in kept if at < len(row)] for at in range(len(sides))]


def _widths(rows: Sequence[Sequence[str]], sides: str) -> list[int]:
    return [max(map(display_width, column), default=0) for column in _columns(rows, sides)]


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _tail(cell: str) -> str:
    found = _NUMBER.fullmatch(cell)
    return found[1] if found else ""


def _longest_tails(rows: Sequence[Sequence[str]], sides: str) -> list[int]:
    return [
        max((len(_tail(cell)) for cell in column), default=0) if side == "r" else 0
        for column, side in zip(_columns(rows, sides), sides, strict=True)
    ]


def _shortfall(cell: str, longest_tail: int) -> int:
    """The space after a number that lines its point up with the others'."""
    found = longest_tail and _NUMBER.fullmatch(cell)
    return max(longest_tail - len(found[1]), 0) if found else 0


def _on_the_point(rows: Sequence[Sequence[str]], sides: str) -> list[list[str]]:
    tails = _longest_tails(rows, sides)
    return [
        [cell + " " * _shortfall(cell, tail) for cell, tail in zip(row, tails, strict=False)]
        for row in rows
    ]


def _narrowed(rows: Sequence[Sequence[str]], sides: str, width: int) -> list[int]:
    """Column widths, the widest columns of words giving way until the table fits or none can."""
    if _total(widths := _widths(rows, sides)) <= width:
        return widths
    least = {
        at: max(
            [_NARROWEST_WRAPPED, *(display_width(word) for cell in column for word in cell.split())]
        )
        for at, column in enumerate(_columns(rows, sides))
        if sides[at] == "l"
    }
    for _ in range(_total(widths) - width):
        loose = [at for at in least if widths[at] > least[at]]
        if not loose:
            break
        widths[max(loose, key=widths.__getitem__)] -= 1
    return widths


def _lines(row: Sequence[str], widths: Sequence[int], sides: str, width: int) -> list[str]:
    cells, remark = _split(row, sides)
    pieces = list(map(wrapped, cells, widths))
    # Beside figures alone, a name that wrapped would look like two rows.
    name = pieces[0] if pieces and "l" in sides[1:] else cells[:1]
    if len(row) > 1 and max(map(display_width, name), default=0) > widths[0]:
        return [*_own_lines(row[0], width), *_lines(["", *row[1:]], widths, sides, width)]
    if remark is not None:
        room = width - _total([*widths[: len(cells)], 0])
        pieces.append(wrapped(remark, max(room, _NARROWEST_WRAPPED)))
        sides = sides[: len(cells)] + "l"
    lines = zip_longest(*pieces, fillvalue="")
    return [_GAP.join(map(_padded, line, widths, sides)).rstrip() for line in lines] or [""]


def _own_lines(name: str, width: int) -> list[str]:
    """A name that is longer than any line is broken where it must be."""
    return textwrap.wrap(name, width, break_on_hyphens=False, subsequent_indent=_GAP)


def _html_cells(row: Sequence[str], sides: str, tails: Sequence[int]) -> str:
    cells, remark = _split(row, sides)
    html = "".join(map(_html_cell, cells, sides, tails))
    if remark is None:
        return html
    return f'{html}<td class="remark" colspan="{len(sides) - len(cells)}">{for_html(remark)}</td>'


def _html_cell(cell: str, side: str, longest_tail: int) -> str:
    content = for_html(cell)
    if shortfall := _shortfall(cell, longest_tail):
        # A point is about half as wide as a digit.
        room = shortfall - 0.5 * ("." not in cell)
        content = f'<span style="margin-right:{room:g}ch">{content}</span>'
    return f'<td class="{_CLASSES[side]}">{content}</td>'


def _latex_row(row: Sequence[str], sides: str) -> str:
    cells, remark = _split(row, sides)
    written = [re.sub(r"^-(?=\d)", "$-$", for_latex(cell)) for cell in cells]
    if remark is not None:
        written.append(rf"\multicolumn{{{len(sides) - len(cells)}}}{{l}}{{{for_latex(remark)}}}")
    return " & ".join(written) + r" \\"
