"""Text that standard output can encode, where that is cp1252 or ASCII and not UTF-8."""

import sys

_PLAIN = {
    **dict(zip("─═│•×÷–—−’", "-=|*x/---'", strict=True)),
    "²": "^2",
    "³": "^3",
    "…": "...",
    "√": "sqrt ",
    "Σ": "sum ",
    "ȳ": "ybar",
    "ŷ": "yhat",
    "\N{COMBINING MACRON}": "bar",
}


def printable(text: str, *, markup: bool = False) -> str:
    """A sign that would not print is spelled in ASCII, or escaped. `markup` uses `&#178;`."""
    if text.isascii():
        return text
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if markup:
        return text.encode(encoding, "xmlcharrefreplace").decode(encoding)
    for sign in _PLAIN.keys() & set(text):
        if not sign.encode(encoding, "ignore"):
            text = text.replace(sign, _PLAIN[sign])
    return text.encode(encoding, "backslashreplace").decode(encoding)
