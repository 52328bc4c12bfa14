"""Users' text stays text: one function for each place where it is written."""

import re
from html import escape

# Control characters, line separators, overrides of the reading direction, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

# Negative numbers and `<0.001` are no markup, and are left readable.
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]|$~&#]|<(?![\d.]*(?: |$))|^>|^[-+](?!\d)")
_MARKDOWN_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")

_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        # At the start of a row, these would be read as options of the line break before it.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "²": r"\textsuperscript{2}",
        "–": "--",
        "…": r"\ldots{}",
    }
)


def for_terminal(text: str) -> str:
    r"""One line, with control characters spelled out as `\n` or `\x1b`."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def lines_for_terminal(text: str) -> str:
    """The same, for text whose line breaks are meant."""
    return "\n".join(for_terminal(line) for line in text.split("\n"))


def for_html(text: str) -> str:
    return escape(for_terminal(text))


def for_markdown(text: str) -> str:
    escaped = _MARKDOWN_SIGNS.sub(r"\\\g<0>", for_terminal(text).strip())
    return _MARKDOWN_NUMBERED.sub(r"\1\\\2", escaped)


def for_latex(text: str) -> str:
    """For LaTeX's text mode."""
    return for_terminal(text).translate(_LATEX)
