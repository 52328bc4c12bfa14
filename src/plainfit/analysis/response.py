"""The way back from a transformed response to its own units.

`I(100 * log(price + 1))` is undone step by step: divide by 100, exponentiate, subtract 1. What
comes back is `price`. A response with no logarithm or square root is left as it is written.
"""

from dataclasses import dataclass
from math import isfinite, log
from typing import Literal

import numpy as np

from plainfit.blocks import Block
from plainfit.core import Floats
from plainfit.design.expressions import Scope, evaluate
from plainfit.formula import Call, Node, columns_of, label, spell, without_wrapper

_LOG_BASES = {"log": 1.0, "log1p": 1.0, "log2": log(2), "log10": log(10)}


@dataclass(frozen=True)
class Line:
    """`slope * value + intercept`."""

    slope: float = 1.0
    intercept: float = 0.0

    def undo(self, values: Floats) -> Floats:
        if (self.slope, self.intercept) == (1.0, 0.0):
            return values
        return (values - self.intercept) / self.slope


@dataclass(frozen=True)
class Response:
    """The response as fitted is `outer(curve(inner(outcome)))`."""

    outcome: Node
    """What predictions are of."""
    curve: Literal["log", "log1p", "sqrt"] | None = None
    outer: Line = Line()
    inner: Line = Line()

    @property
    def name(self) -> str:
        return label(self.outcome) if self.curve is None else _bare(self.outcome)

    @property
    def falls(self) -> bool:
        """Whether a larger fitted value means a smaller outcome."""
        return self.outer.slope * self.inner.slope < 0

    def undo(self, fitted: Floats) -> Floats:
        if self.curve is None:
            return fitted
        curved = self.outer.undo(fitted)
        if self.curve == "sqrt":
            return self.inner.undo(np.maximum(curved, 0.0) ** 2)
        return self.inner.undo(np.exp(curved) if self.curve == "log" else np.expm1(curved))

    def apply(self, outcome: float) -> float:
        """One value on the fitted scale; infinite beyond the curve's domain."""
        inner = self.inner.slope * outcome + self.inner.intercept
        if self.curve is None:
            return inner
        with np.errstate(all="ignore"):
            curved = float(getattr(np, self.curve)(inner))
        return self.outer.slope * (-np.inf if np.isnan(curved) else curved) + self.outer.intercept

    def smeared(self, residuals: Floats) -> Floats:
        """The values whose mean `mean` needs (Duan's smearing estimate, 1983)."""
        curved = residuals / self.outer.slope
        return curved**2 if self.curve == "sqrt" else np.exp(curved)

    def mean(self, fitted: Floats, smear: float) -> Floats:
        if self.curve is None:
            return fitted
        curved = self.outer.undo(fitted)
        if self.curve == "sqrt":
            return self.inner.undo(np.maximum(curved, 0.0) ** 2 + smear)
        return self.inner.undo(np.exp(curved) * smear - (self.curve == "log1p"))


def response_of(written: Node) -> Response:
    call, outer = _peeled(written)
    if not isinstance(call, Call):
        return Response(written)
    is_root = call.function == "^" and _constant(call.arguments[1]) == 0.5
    if not (is_root or call.function == "sqrt" or call.function in _LOG_BASES):
        return Response(written)
    outcome, inner = _peeled(call.arguments[0])
    if call.function not in _LOG_BASES:
        return Response(outcome, "sqrt", outer, inner)
    outer = Line(outer.slope / _LOG_BASES[call.function], outer.intercept)
    return Response(outcome, "log1p" if call.function == "log1p" else "log", outer, inner)


def _bare(node: Node) -> str:
    return spell(node) if isinstance(node, Call) else label(node)


def _peeled(node: Node) -> tuple[Node, Line]:
    """What lies within any arithmetic with constants, and that arithmetic."""
    line = Line()
    while isinstance(node := without_wrapper(node), Call) and (step := _step(node)):
        node, own = step
        line = Line(line.slope * own.slope, line.slope * own.intercept + line.intercept)
    return node, line


def _step(call: Call) -> tuple[Node, Line] | None:
    if call.function not in ("+", "-", "*", "/"):
        return None
    if len(call.arguments) == 1:
        return call.arguments[0], Line(-1.0)
    left, right = call.arguments
    if k := _constant(right):
        lines = {"+": Line(1.0, k), "-": Line(1.0, -k), "*": Line(k), "/": Line(1 / k)}
        return left, lines[call.function]
    if (k := _constant(left)) and call.function != "/":
        return right, {"+": Line(1.0, k), "-": Line(-1.0, k), "*": Line(k)}[call.function]
    return None


def _constant(node: Node) -> float | None:
    if columns_of(node):
        return None
    values = evaluate(node, Block(1, {}), Scope({}))
    return float(values[0]) if isinstance(values, np.ndarray) and isfinite(values[0]) else None
