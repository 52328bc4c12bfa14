"""Numbers as people read them. What does not exist (NaN, None) is written as ABSENT."""

import math
import unicodedata

ABSENT = "–"

# Past these, a row of zeros is harder to read than an exponent.
_MOST_DECIMALS = 8
_LARGEST_PLAIN = 1e15
_SMALLEST_P = 0.0001
_DOUBLE_DIGITS = 15


def number(value: float | None, digits: int = 4, *, trim: bool = True) -> str:
    """`digits` significant digits, and all those before the point: '1.655', '29,149', '3.1e-12'.

    `trim` drops zeros from the end of the fraction: '1.5', not '1.500'.
    """
    if value is None or not math.isfinite(value):
        return _not_finite(value)
    text = _to_place(value, _last_place(value, digits))
    mantissa, e, exponent = text.partition("e")
    if trim and "." in mantissa:
        return mantissa.rstrip("0").rstrip(".") + e + exponent
    return text


def rounded(value: float | None, digits: int = 3) -> str:
    """For sentences: only `digits` significant digits, so 29,149 is '29,100'."""
    return number(None if value is None else float(f"{value:.{digits}g}"), digits)


def fixed(value: float | None, decimals: int = 2) -> str:
    """A set count of decimals: '-21.60'."""
    if value is None or not math.isfinite(value):
        return _not_finite(value)
    return f"{value:z,.{decimals}f}" if abs(value) < _LARGEST_PLAIN else number(value)


def share(value: float | None, decimals: int = 4) -> str:
    """A number such as R², with the decimals it takes not to round up to 1: '0.9999937'."""
    if value is not None and 0 < value < 1:
        decimals = min(max(decimals, -_last_place(1 - value, 2)), _DOUBLE_DIGITS)
    return fixed(value, decimals)


def percent(value: float | None, digits: int = 2) -> str:
    """A proportion: '93%', '0.42%', and '99.96%' where '100%' would be untrue."""
    if value is None or not math.isfinite(value):
        return _not_finite(value)
    while abs(value) < 1 and digits < _DOUBLE_DIGITS and number(100 * abs(value), digits) == "100":
        digits += 1
    return f"{number(100 * value, digits)}%"


def p_value(p: float | None) -> str:
    """For a table: '0.055', '0.00012', '<0.0001'."""
    if p is None or math.isnan(p):
        return ABSENT
    if p < _SMALLEST_P:
        return f"<{_SMALLEST_P}"
    return fixed(p, 3) if p >= 0.01 else number(p, 2, trim=False)


def p_phrase(p: float | None) -> str:
    """For a sentence: 'p = 0.055', 'p < 0.0001'."""
    text = p_value(p)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def with_error(estimate: float, std_error: float, *others: float) -> list[str]:
    """An estimate, its standard error and values like its range, all to one decimal place.

    The place shows four digits of the estimate and three of the error, so the ends of a narrow
    range never read the same.
    """
    values = (estimate, std_error, *others)
    if not (math.isfinite(estimate) and 0 < std_error < math.inf):
        return [number(value, 6) for value in values]
    size = max(abs(estimate), std_error)
    place = min(_last_place(size, 4), _last_place(std_error, 3))
    place = max(place, _last_place(size, _DOUBLE_DIGITS))
    return [_to_place(v, place) if math.isfinite(v) else _not_finite(v) for v in values]


def _not_finite(value: float | None) -> str:
    return ABSENT if value is None or math.isnan(value) else str(value)


def _last_place(value: float, digits: int) -> int:
    """The power of ten of the last of `digits` digits, once rounded: 9.9996 counts as 10.00."""
    return int(f"{value:.{digits - 1}e}".partition("e")[2]) - digits + 1


def _to_place(value: float, place: int) -> str:
    tiny = place < -_MOST_DECIMALS and 0 < abs(value) < 0.001
    if tiny or abs(value) >= _LARGEST_PLAIN:
        return f"{value:.{max(math.floor(math.log10(abs(value))) - place, 0)}e}"
    if value == 0 and place < -_MOST_DECIMALS:
        return "0"
    return f"{value:z,.{max(-place, 0)}f}"


def number_or_year(value: float, digits: int = 4) -> str:
    """Four digits get no comma: '1950', but '19,500'."""
    return number(value, digits).replace(",", "" if abs(value) < 1e4 else ",")


def with_noun(text: str, noun: str) -> str:
    """After a number that is already written: '1 day', '1.5 days'."""
    return f"{text} {noun}{'' if text in ('1', '-1') else 's'}"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def display_width(text: str) -> int:
    """Two for a Chinese or Japanese character, none for a combining accent, and one for others."""
    if text.isascii():
        return len(text)
    return sum(
        1 + (unicodedata.east_asian_width(letter) in "WF")
        for letter in text
        if not unicodedata.combining(letter)
    )


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def one_line(text: str) -> str:
    return " ".join(line.strip() for line in text.strip().splitlines())
