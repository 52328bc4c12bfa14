r"""Working written once, for a terminal and for LaTeX.

    worked("b1 = [Sxy / Sxx] = [3 / 2] = 1.5")

is shown as `b1 = Sxy / Sxx = 3 / 2 = 1.5`, or `b_{1} &= \frac{S_{xy}}{S_{xx}} = ...`. The lines
hold only our symbols and numbers. Users' names go in paragraphs and tables, which escape them.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import floor, log10, sqrt

from plainfit.errors import counted
from plainfit.fitting.fit import Fit
from plainfit.formatting import number
from plainfit.present.document import Equation, Part, Table
from plainfit.present.equation import equation_digits, math_number
from plainfit.present.steps.workings import Workings

DIGITS = 6
_LINE = 76

_FRACTION = re.compile(r"\[([^\[\]]+?) / ([^\[\]]+)\]")
_NUMBER = re.compile(r"\d[\d,]*\d(?:\.\d+)?(?:e[+-]\d+)?|\d(?:\.\d+)?(?:e[+-]\d+)?")
_REWRITES = (
    (r"\bS(xx|xy|yy)\b", r"S_{\1}"),
    (r"\b([bx])(\d+)", r"\1_{\2}"),
    (r"\b(SS[EMT]|R?MSE|PRE|median)\b", r"\\mathrm{\1}"),
    (r"√\(([^()]*)\)", r"\\sqrt{\1}"),
    (r"√(\S+)", r"\\sqrt{\1}"),
)
_SIGNS = {
    "x̄": r"\bar{x}",
    "ȳ": r"\bar{y}",
    "ŷ": r"\hat{y}",
    "Σ": r"\sum ",
    "²": "^2",
    "×": r"\times",
    "÷": r"\div",
    "…": r"\cdots",
}

Step = tuple[str, list[Part]]


@dataclass(frozen=True)
class Sheet:
    """What every step is written from."""

    fit: Fit
    found: Workings

    @property
    def is_weighted(self) -> bool:
        return self.fit.design.plan.spec.weights is not None

    @property
    def w(self) -> str:
        """What each term of a sum is multiplied by."""
        return "w " if self.is_weighted else ""

    @property
    def count(self) -> str:
        """What a mean is divided by."""
        return "Σ w" if self.is_weighted else "n"

    def y(self, value: float) -> str:
        return beside(value, sqrt(self.found.syy / self.fit.sums.weight))

    def coefficient(self, place: int) -> str:
        value = float(self.fit.solution.estimates[self.found.columns[place]])
        return number(value, max(DIGITS, min(15, equation_digits(self.fit) + 1)))

    def table(
        self, header: Sequence[str], columns: Sequence[Sequence[str]], sums: Sequence[str]
    ) -> Table:
        """The first rows, then `sums` under the last columns."""
        first, total = self.found.first, self.fit.sums.rows
        if self.is_weighted:
            header, columns = ["w", *header], [[*map(figure, first.weights)], *columns]
        numbers = (f"{row:,}" for row in first.numbers)
        rows = [list(cells) for cells in zip(numbers, *columns, strict=True)]
        is_cut = len(rows) < total
        if is_cut:
            rows.append([f"… and {counted(total - len(rows), 'more row')}"])
        rows.append(["sum of all" if is_cut else "sum", *[""] * (len(header) - len(sums)), *sums])
        return Table(["row", *header], rows)


def figure(value: float) -> str:
    return number(float(value), DIGITS)


def beside(value: float, spread: float) -> str:
    """With the digits it takes to tell apart values that lie `spread` from each other."""
    if abs(value) < 1e-13 * spread:
        return "0"
    extra = floor(log10(abs(value) / spread)) - 1 if value and spread else 0
    return number(float(value), min(15, DIGITS + max(extra, 0)))


def factor(text: str) -> str:
    """A number that follows an operator."""
    return f"({text})" if text.startswith("-") else text


def worked(*lines: str) -> Equation:
    plain = "\n".join(_folded(_FRACTION.sub(r"\1 / \2", line)) for line in lines)
    body = " \\\\\n".join(in_math(line).replace(" = ", " &= ", 1) for line in lines)
    return Equation(plain, f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}")


def _folded(line: str) -> str:
    """A long line is broken at each equals sign after the first."""
    if len(line) <= _LINE:
        return line
    name, *sides = line.split(" = ")
    return f"{name} = " + f"\n{' ' * len(name)} = ".join(sides)


def in_math(line: str) -> str:
    line = _NUMBER.sub(lambda found: math_number(found[0]), line)
    for pattern, replacement in _REWRITES:
        line = re.sub(pattern, replacement, line)
    line = _FRACTION.sub(lambda found: rf"\frac{{{_bare(found[1])}}}{{{_bare(found[2])}}}", line)
    for sign, command in _SIGNS.items():
        line = line.replace(sign, command)
    return line


def _bare(side: str) -> str:
    """A fraction's bar makes brackets around a whole side needless."""
    return re.sub(r"^\(([^()]*)\)$", r"\1", side)
