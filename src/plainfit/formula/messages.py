"""Errors that point at a place in a formula.

No column named 'bedroms' in houses.csv.
    price ~ bedroms + area
            ^^^^^^^
Did you mean 'bedrooms'?
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence

from plainfit.errors import PlainfitError, in_quotes, suggestion
from plainfit.formula.nodes import Place
from plainfit.formula.tokens import back_ticked, is_plain, tokenize

_WINDOW = 72


def error_at(place: Place, message: str, advice: str = "") -> PlainfitError:
    """The message, the text with carets under the place, and the advice."""
    lines = [_printable(message), *_pointer(place), _printable(advice)]
    return PlainfitError("\n".join(line for line in lines if line))


def missing_column(
    name: str, available: Collection[str], source_name: str, texts: Sequence[str]
) -> PlainfitError:
    """The error for a column that one of `texts` names and the table lacks."""
    message = f"No column named {name!r} in {source_name}."
    advice = suggestion(name, available)
    fallback = f"Its columns are {in_quotes(available)}." if available else ""
    for text in texts:
        tokens = tokenize(text)
        named = (at for at, token in enumerate(tokens) if token.kind in ("name", "quoted"))
        uses = (at for at in named if tokens[at].content == name and tokens[at + 1].kind != "(")
        if (index := next(uses, None)) is None:
            continue
        token = tokens[index]
        for stretch in _unquoted_names(text, available):
            if stretch.start <= token.start < stretch.end:
                return _needs_back_ticks(stretch)
        if name in ("true", "false"):
            advice = f"For the yes/no value, write {name.title()}."
        elif name == "pi":
            advice = "Outside sin() and cos(), write the number as np.pi."
        elif tokens[index - 1].kind in ("==", "!=", "="):
            advice = f'{advice} If it is a value, put it in quotes: "{name}".'.lstrip()
        return error_at(Place(text, token.start, token.end), message, advice or fallback)
    if len(parts := re.split(r" *[,+^:] *", name.lstrip("~ "))) > 1 and {*parts} <= {*available}:
        advice = (
            f"Name each column by itself: cluster and by take a list, {parts}, and their flags "
            "may be repeated. To cluster by each combination, add a column that joins them."
        )
    return error_at(Place(), message, advice or fallback)


def refuse_unquoted(text: str, available: Iterable[str]) -> None:
    """Refuse `x-z` where a column has just that name: it would be read as x without z."""
    for stretch in _unquoted_names(text, available):
        raise _needs_back_ticks(stretch)


def _unquoted_names(text: str, available: Iterable[str]) -> Iterator[Place]:
    """Runs of two or more whole tokens that spell a column's name, longest name first."""
    awkward = [n for n in available if not n.isidentifier() and n in text and not is_plain(n)]
    if not awkward:
        return
    tokens = tokenize(text)[:-1]
    token_end = {token.start: token.end for token in tokens}
    ends = set(token_end.values())
    for name in sorted(awkward, key=len, reverse=True):
        start = text.find(name)
        while start >= 0:
            end = start + len(name)
            if token_end.get(start, end) < end and end in ends:
                yield Place(text, start, end)
            start = text.find(name, start + 1)


def _needs_back_ticks(place: Place) -> PlainfitError:
    name = place.typed
    return error_at(
        place,
        f"{name!r} is a column's name, but without back-ticks it is not read as one.",
        f"Write it as {back_ticked(name)}. If you do not mean that column, change the spacing.",
    )


def _pointer(place: Place) -> list[str]:
    text = place.text
    if not text.strip():
        return []
    first = max(0, min(place.start - _WINDOW // 3, len(text) - _WINDOW))
    last = first + _WINDOW
    before = _printable(("... " if first else "") + text[first : place.start])
    marked = _printable(text[place.start : min(place.end, last)])
    after = _printable(text[place.end : last] + (" ..." if last < len(text) else ""))
    carets = " " * _width(before) + "^" * max(1, _width(marked))
    return [f"    {before}{marked}{after}".rstrip(), f"    {carets}"]


def _printable(text: str) -> str:
    """One line, with nothing in it that a terminal would obey."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


def _width(text: str) -> int:
    """Terminal cells: none for an accent, two for a Chinese character."""
    spacing = (c for c in text if unicodedata.category(c) != "Mn")
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)
