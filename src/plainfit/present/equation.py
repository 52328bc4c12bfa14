r"""The fitted equation and lines of working, written once for a terminal and for LaTeX.

    worked("b1 = [Sxy / Sxx] = [3 / 2] = 1.5")

is shown as `b1 = Sxy / Sxx = 3 / 2 = 1.5`, or `b_{1} &= \frac{S_{xy}}{S_{xx}} = ...`. Such lines
hold only our symbols and numbers. Users' names go in paragraphs and tables, which escape them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from math import ceil, floor, log10, prod

from plainfit.fitting.fit import Fit, result
from plainfit.formatting import number
from plainfit.formula import Node, columns_of, label
from plainfit.present.collapsed import is_spline
from plainfit.present.document import Equation
from plainfit.present.escaping import for_terminal

_MOST_LEVELS, _MOST_PIECES, _LINE = 4, 16, 76

# Notebooks differ on escapes within \text, so names are written in math mode.
_IN_MATH = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{} "}
    | {sign: f"{{{sign}}}" for sign in "<>=+*:,|[]"}
    | {
        "\\": r"{\backslash}",
        "~": r"{\sim}",
        "^": r"{\hat{\ }}",
        "`": r"{\grave{\ }}",
        "-": r"\text{-}",
        "'": r"\text{'}",
        '"': r"\text{''}",
    }
)
DIGITS = 6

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


def math_name(text: str) -> str:
    return rf"\mathrm{{{for_terminal(text).translate(_IN_MATH)}}}"


def math_number(text: str) -> str:
    """From a number as `formatting.number` writes it."""
    return re.sub(r"e\+?(-?)0*(\d+)", r"\\cdot 10^{\1\2}", text).replace(",", "{,}")


def equation(fit: Fit) -> Equation:
    """A spline, a category with many levels, and the terms of a very wide model, are cut short."""
    response = for_terminal(label(fit.design.plan.terms.response))
    pieces = list(_pieces(fit))
    if len(pieces) > _MOST_PIECES:
        rest = f"({len(pieces) - _MOST_PIECES + 1:,} more terms)"
        pieces[_MOST_PIECES - 1 :] = [("+", rest, math_name(rest))]
    effects = (for_terminal(f"(an effect for each {name})") for name in fit.design.absorbed_levels)
    pieces += [("+", effect, math_name(effect)) for effect in effects]
    (sign, first, first_math), *others = pieces or [("+", "0", "0")]
    sign = sign.strip("+")
    lines = [f"predicted {response} = {sign}{first}"]
    maths = [rf"\widehat{{{math_name(response)}}} &= {sign}{first_math}"]
    for sign, plain, math in others:
        if len(lines[-1]) + len(plain) + 3 > _LINE:
            lines.append("   ")
            maths.append(r"&\quad")
        lines[-1] += f" {sign} {plain}"
        maths[-1] += f" {sign} {math}"
    return _aligned(lines, maths)


def _aligned(plain: Iterable[str], maths: Iterable[str]) -> Equation:
    body = " \\\\\n".join(maths)
    return Equation("\n".join(plain), f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}")


@result
def equation_digits(fit: Fit) -> int:
    """Enough that terms which nearly cancel, as the powers of a year do, still give the fit."""
    shifts, columns = fit.design.shifts, fit.design.layout.columns
    sizes = [abs(mean) + sd for mean, sd in zip(shifts.atoms, shifts.spreads, strict=True)]
    largest = max(
        abs(value) * prod(sizes[atom] ** power for atom, power in column.monomial)
        for column, value in zip(columns, fit.solution.estimates.tolist(), strict=True)
    )
    spread = fit.sums.response_size
    return min(15, max(4, ceil(log10(largest / spread)) + 3)) if largest and spread else 4


def _pieces(fit: Fit) -> Iterator[tuple[str, str, str]]:
    """Each term's sign, text and mathematics."""
    layout, terms = fit.design.layout, fit.design.plan.terms
    kept = [at for at in range(layout.width) if fit.solution.kept[at]]
    digits = equation_digits(fit) if kept else 0
    for term, group in groupby(kept, key=lambda at: layout.columns[at].term):
        places = list(group)
        nodes = terms.terms[term - terms.intercept] if term >= terms.intercept else ()
        has_many_levels = len(places) > _MOST_LEVELS and layout.columns[places[0]].cell
        if has_many_levels or any(map(is_spline, nodes)):
            parts = [for_terminal(part) for part in _in_brief(fit, nodes)]
            yield "+", " × ".join(parts), r" \times ".join(map(math_name, parts))
            continue
        for at in places:
            value, column = float(fit.solution.estimates[at]), layout.columns[at]
            size, name = number(abs(value), digits), for_terminal(layout.names[at])
            plain, math = size, math_number(size)
            if column.monomial or column.cell:
                plain, math = f"{size} × {name}", rf"{math} \times {math_name(name)}"
            yield "-" if value < 0 else "+", plain, math
    for node in terms.offsets:
        name = for_terminal(f"offset({label(node)})")
        yield "+", name, math_name(name)


def _in_brief(fit: Fit, nodes: Sequence[Node]) -> list[str]:
    """A term in words, and the numbers that multiply it. No one can work a spline's columns."""
    factors = [node for node in nodes if node in fit.design.plan.factors]
    curved = " and ".join(columns_of(*filter(is_spline, nodes)))
    numbers = [label(node) for node in nodes if not (node in factors or is_spline(node))]
    amount = f"curve in {curved}" if curved else "slope" if numbers else "number"
    each = f" for each {' and '.join(map(label, factors))}" if factors else ""
    return [f"(a {amount}{each})", *numbers]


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
    plain = (_folded(_FRACTION.sub(r"\1 / \2", line)) for line in lines)
    return _aligned(plain, (in_math(line).replace(" = ", " &= ", 1) for line in lines))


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
