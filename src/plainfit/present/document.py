"""Something printable: a few parts, written once and shown in a terminal, a notebook or a page.

    Document(Heading("Checks"), Paragraph("All is well."), Tabular(["a", "b"], [["x", "1.5"]]))

Every string is plain text, escaped where it is written. Only `Equation.math` is markup.
"""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Protocol

from plainfit.console import printable
from plainfit.present.escaping import (
    for_html,
    for_latex,
    for_markdown,
    for_terminal,
    lines_for_terminal,
)
from plainfit.present.grid import Tabular, wrapped, wrapped_formula

__all__ = [
    "Bullets",
    "Code",
    "Document",
    "Element",
    "Equation",
    "Heading",
    "Paragraph",
    "Tabular",
    "WrappedFormula",
]

# Long lines of prose are hard to read, however wide the terminal is.
_PROSE_WIDTH = 100

# These classes keep a notebook's MathJax from typesetting a name such as `$a_b$`.
_NO_MATH = "tex2jax_ignore mathjax_ignore"

# No colours of its own, so that it suits light and dark notebooks. Jupyter gives code no margins,
# which would join it to the paragraph after it, not to the one that brings it in.
_STYLE = """<style>
.plainfit{line-height:1.45;max-width:100%}
.plainfit>:not(.table){max-width:56em}
.plainfit .table{overflow-x:auto;margin:.8em 0}
div.plainfit table{border-collapse:collapse;margin:0;font-size:inherit;table-layout:auto;
width:max-content}
div.plainfit th,div.plainfit td{padding:.2em .7em;vertical-align:top}
div.plainfit table .words{text-align:left}
div.plainfit thead th{border-bottom:1px solid}
div.plainfit table .number{text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums}
div.plainfit table .remark{text-align:left;font-style:italic;opacity:.75}
div.plainfit td.words{max-width:34em;overflow-wrap:anywhere}
div.plainfit pre{white-space:pre-wrap;margin:.5em 0 1.4em 2em}
div.plainfit p:has(+pre){margin-bottom:0}
</style>"""


class Element(Protocol):
    def text(self, width: int) -> str: ...
    def html(self) -> str: ...
    def markdown(self) -> str: ...
    def latex(self) -> str: ...


@dataclass(frozen=True)
class Heading:
    words: str
    level: int = 1
    """1 for a document's title, 2 for a section of it."""

    def text(self, width: int) -> str:
        lines = _prose(self.words, width)
        rule = ("═" if self.level == 1 else "─") * min(max(map(len, lines)), width)
        return "\n".join([*lines, rule])

    def html(self) -> str:
        # A document is shown inside a notebook or a page, which has the larger headings.
        return f"<h{self.level + 2}>{for_html(self.words)}</h{self.level + 2}>"

    def markdown(self) -> str:
        return f"{'#' * (self.level + 2)} {for_markdown(self.words)}"

    def latex(self) -> str:
        return rf"\{'sub' * min(self.level, 2)}section*{{{for_latex(self.words)}}}"


@dataclass(frozen=True)
class Paragraph:
    words: str

    def text(self, width: int) -> str:
        return "\n".join(_prose(self.words, width))

    def html(self) -> str:
        return f"<p>{for_html(self.words)}</p>"

    def markdown(self) -> str:
        return for_markdown(self.words)

    def latex(self) -> str:
        return for_latex(self.words)


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]

    def text(self, width: int) -> str:
        return "\n".join("• " + "\n  ".join(_prose(item, width, 2)) for item in self.items)

    def html(self) -> str:
        return f"<ul>{''.join(f'<li>{for_html(item)}</li>' for item in self.items)}</ul>"

    def markdown(self) -> str:
        return "\n".join(f"- {for_markdown(item)}" for item in self.items)

    def latex(self) -> str:
        items = [rf"\item {for_latex(item)}" for item in self.items]
        return "\n".join([r"\begin{itemize}", *items, r"\end{itemize}"])


@dataclass(frozen=True)
class Code:
    """Lines to be copied as they stand, so never wrapped."""

    lines: str

    def text(self, width: int) -> str:
        return _indented(self.lines)

    def html(self) -> str:
        return f"<pre><code>{escape(lines_for_terminal(self.lines))}</code></pre>"

    def markdown(self) -> str:
        fence = max(["``", *re.findall("`+", self.lines)], key=len) + "`"
        return f"{fence}\n{lines_for_terminal(self.lines)}\n{fence}"

    def latex(self) -> str:
        return "\\\\\n".join(rf"\texttt{{{for_latex(line)}}}" for line in self.lines.split("\n"))


class WrappedFormula(Code):
    """Wrapped only where a line break leaves its meaning as it was."""

    def text(self, width: int) -> str:
        lines = wrapped_formula(printable(for_terminal(self.lines)), min(width, _PROSE_WIDTH) - 4)
        return _indented("\n".join(lines))

    def html(self) -> str:
        return Code("\n".join(wrapped_formula(self.lines, _PROSE_WIDTH - 12))).html()


@dataclass(frozen=True)
class Equation:
    plain: str
    """For a terminal or a page. It may have several lines."""
    math: str
    """LaTeX mathematics, written out unescaped: whoever builds it escapes the names in it."""

    def text(self, width: int) -> str:
        return _indented(self.plain)

    def html(self) -> str:
        return f"<pre>{escape(lines_for_terminal(self.plain))}</pre>"

    def markdown(self) -> str:
        return f"$$\n{self.math}\n$$"

    def latex(self) -> str:
        return f"\\[\n{self.math}\n\\]"


class Document:
    def __init__(self, *parts: Element) -> None:
        self.parts = parts

    def __add__(self, other: "Document") -> "Document":
        return Document(*self.parts, *other.parts)

    def text(self, width: int | None = None) -> str:
        """Wrapped to `width`: by default the terminal's."""
        width = max(width or shutil.get_terminal_size((_PROSE_WIDTH, 0)).columns, 20)
        # A heading's rule already sets it apart from what follows.
        text = "".join(
            part.text(width) + ("\n" if isinstance(part, Heading) else "\n\n")
            for part in self.parts
        )
        return printable(text.rstrip("\n"))

    def html(self) -> str:
        """A fragment, with its style."""
        body = "\n".join(part.html() for part in self.parts)
        return f'<div class="plainfit {_NO_MATH}">{_STYLE}\n{body}\n</div>'

    def markdown(self) -> str:
        return "\n\n".join(part.markdown() for part in self.parts)

    def latex(self) -> str:
        return "\n\n".join(part.latex() for part in self.parts)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str | None:
        # Notebooks prefer HTML to Markdown, but only in Markdown do all of them typeset equations.
        return None if any(isinstance(part, Equation) for part in self.parts) else self.html()

    def _repr_markdown_(self) -> str:
        return "\n\n".join(
            part.markdown()
            if isinstance(part, Equation)
            else f'<div class="{_NO_MATH}">\n\n{part.markdown()}\n\n</div>'
            for part in self.parts
        )


def _prose(words: str, width: int, indent: int = 0) -> list[str]:
    return wrapped(printable(for_terminal(words)), min(width, _PROSE_WIDTH) - indent)


def _indented(lines: str) -> str:
    return "\n".join(f"    {line}" for line in lines_for_terminal(lines).split("\n"))
