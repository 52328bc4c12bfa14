"""Least-squares lines on one variable at a time, from one pass over all the rows of a fit.

Any other line's SSE follows from the same sums, and cannot come out under the least:

    SSE(line) = sse + weight * (its height at x_mean - y_mean)² + sxx * (its slope - slope)²
"""

from dataclasses import dataclass
from functools import partial
from math import nan, sqrt
from operator import add

import numpy as np

from plainfit.design.design import Design
from plainfit.fitting.fit import Fit, shared_result
from plainfit.fitting.rows import FittedRows
from plainfit.formula import Call, Column, Node, columns_of, label
from plainfit.formula.kinds import Types
from plainfit.formula.nodes import required_columns
from plainfit.linalg import Floats
from plainfit.present.plots.sample import plot_sample

# Squares that are a smaller share of those they were found from are rounding.
_ROUNDING = 1e-26


@dataclass(frozen=True)
class SimpleFit:
    """Sums are weighted and about the means. They are NaN if x has gaps."""

    rows: int
    weight: float
    x_mean: float
    y_mean: float
    sxx: float
    slope: float
    sse: float

    @property
    def syy(self) -> float:
        return self.sse + self.slope**2 * self.sxx

    @property
    def r(self) -> float:
        return self.slope * sqrt(self.sxx / self.syy) if self.sxx > 0 and self.syy > 0 else nan

    def sse_of(self, intercept: float, slope: float) -> float:
        gap, correction = intercept + slope * self.x_mean - self.y_mean, slope - self.slope
        return self.sse + self.weight * gap * gap + self.sxx * correction * correction

    def z_scores(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        degrees = self.weight * (1 - 1 / self.rows)
        x_sd, y_sd = sqrt(self.sxx / degrees), sqrt(self.syy / degrees)
        return (x - self.x_mean) / x_sd, (y - self.y_mean) / y_sd


def numeric_variables(design: Design) -> dict[str, Node]:
    """The model's numeric variables by name: `log(area)` as it stands, but `x` for `poly(x, 2)`."""
    nodes: list[Node] = []
    for atom in design.plan.atoms:
        nodes += [atom.node] if atom.row is None else _behind(atom.node, design.plan.types)
    return {label(node): node for node in nodes}


def _behind(node: Node, types: Types) -> list[Node]:
    """The columns of a curve; or its whole argument, if they may have gaps or be text."""
    assert isinstance(node, Call)
    subject, names = node.arguments[0], columns_of(node)
    if node.transform.codes_levels:
        return []
    has_text = any(types[name].kind == "category" for name in names)
    is_plain = not has_text and set(names) == set(required_columns(subject))
    return list(map(Column, names)) if is_plain else [subject]


@shared_result
def simple_fits(fit: Fit, xs: tuple[Node, ...], y: Node) -> list[SimpleFit]:
    design, block, sums = fit.design, plot_sample(fit).block, fit.sums
    # Sums about a line through the sample lose no digits, however close the fit.
    pilots = np.array([_pilot(*(design.numbers(node, block) for node in (x, y))) for x in xs])
    totals = fit.scanner("plot()").run(partial(_sums, xs, y, pilots), add)
    found = []
    for x_origin, y_origin, slope, x, e, xx, xe, ee in np.hstack([pilots, totals]).tolist():
        x, e = x / sums.weight, e / sums.weight
        sxx, sxe, see = xx - sums.weight * x * x, xe - sums.weight * x * e, ee - sums.weight * e * e
        correction = sxe / sxx if sxx > 0 else 0.0
        sse = see - correction * sxe
        if sse < _ROUNDING * (slope + correction) ** 2 * sxx:
            sse = 0.0
        means = (x_origin + x, y_origin + slope * x + e)
        found.append(SimpleFit(sums.rows, sums.weight, *means, sxx, slope + correction, sse))
    return found


def _pilot(x: Floats, y: Floats) -> tuple[float, float, float]:
    # Measured from one of its own values, a constant's mean is exact.
    x_mean, y_mean = (float(each[0] + (each - each[0]).mean()) for each in (x, y))
    squares = float((x - x_mean) @ (x - x_mean))
    return x_mean, y_mean, float((x - x_mean) @ (y - y_mean)) / squares if squares else 0.0


def _sums(xs: tuple[Node, ...], y: Node, pilots: Floats, rows: FittedRows) -> Floats:
    result, response = np.empty((len(xs), 5)), rows.values(y)
    for out, node, (x_origin, y_origin, slope) in zip(result, xs, pilots, strict=True):
        x, e = rows.values(node) - x_origin, response - y_origin
        e -= slope * x
        wx, we = rows.weighted(x), rows.weighted(e)
        out[:] = wx.sum(), we.sum(), np.dot(wx, x), np.dot(wx, e), np.dot(we, e)
    return result
