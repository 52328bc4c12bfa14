"""The way back from a transformed response to its own units.

`I(100 * log(p / (1 - p)))` is undone step by step: divide by 100, exponentiate, turn the odds into
a share. What comes back is `p`. A response is undone wholly or not at all: it is left as it is
written if it has no logarithm or square root, or if some step has no one way back, as in
`log(y^2)`. The steps end at a column, or where several columns meet, as in `log(price / area)`.
"""

from dataclasses import dataclass
from math import inf, isfinite, log
from typing import Literal, TypeAlias

import numpy as np

from plainfit.blocks import Block
from plainfit.formula import Call, Node, columns_of, is_call, label, spell, without_wrapper
from plainfit.formula.evaluation import Scope, evaluate
from plainfit.formula.kinds import text_of
from plainfit.linalg import Floats

_LOG_BASES = {"log": 1.0, "log1p": 1.0, "log2": log(2), "log10": log(10)}
# Stands in for infinity, over which infinity is undefined.
_HUGE = 1e150
_SMEAR_POINTS = 6


@dataclass(frozen=True)
class Ratio:
    """`(a * value + b) / (c * value + d)`: all arithmetic with constants has this form."""

    a: float = 1.0
    b: float = 0.0
    c: float = 0.0
    d: float = 1.0

    @property
    def slope(self) -> float:
        """Where it is not a line, only the sign has a meaning."""
        return self.a * self.d - self.b * self.c

    def apply(self, values: Floats) -> Floats:
        return (self.a * values + self.b) / (self.c * values + self.d)

    def undo(self, values: Floats) -> Floats:
        if not self.c:
            return values if (self.a, self.b) == (1.0, 0.0) else (values - self.b) / self.a
        values = values.clip(-_HUGE, _HUGE)
        # At a pole, which is only ever at the low end, this is the limit from above.
        gap = np.abs(values - self.a / self.c)
        return (self.b - self.d * values) / self.c / gap


@dataclass(frozen=True)
class Curve:
    kind: Literal["log", "log1p", "power"]
    power: float = 1.0

    @property
    def slope(self) -> float:
        return self.power

    def apply(self, values: Floats) -> Floats:
        if self.kind == "power":
            return values**self.power
        return np.log(values) if self.kind == "log" else np.log1p(values)

    def undo(self, values: Floats) -> Floats:
        if self.kind == "power":
            return np.maximum(values, 0.0) ** (1 / self.power)
        return np.exp(values) if self.kind == "log" else np.expm1(values)


_ROOT = Curve("power", 0.5)
_Part: TypeAlias = tuple[Node, Ratio]


@dataclass(frozen=True)
class Response:
    """The response as fitted is `outer(curve(inner(outcome)))`."""

    outcome: Node
    """What predictions are of."""
    curve: Curve | None = None
    outer: Ratio = Ratio()
    inner: tuple[Ratio | Curve, ...] = ()
    """From the outside in."""
    argument: Node | None = None
    """Of the curve."""

    @property
    def name(self) -> str:
        return (spell if self.curve and isinstance(self.outcome, Call) else label)(self.outcome)

    @property
    def falls(self) -> bool:
        """Whether a larger fitted value means a smaller outcome."""
        return sum(step.slope < 0 for step in self._steps) % 2 == 1

    @property
    def is_logged(self) -> bool:
        return self.curve is not None and self.curve.kind != "power"

    def relative(self, changes: Floats | float) -> Floats:
        """Changes in a logged response, as shares of what is logged."""
        return np.asarray(np.expm1(changes / self.outer.slope))

    @property
    def line(self) -> Ratio | None:
        """All that lies within the curve, if that is a line in the outcome."""
        first = self.inner[0] if len(self.inner) == 1 else None
        return first if isinstance(first, Ratio) and not first.c else None

    @property
    def _steps(self) -> tuple[Ratio | Curve, ...]:
        return () if self.curve is None else (self.outer, self.curve, *self.inner)

    def quantile(self, fitted: float | None) -> float | None:
        """The outcome's quantile that a fit of this one predicts. None stands for the mean."""
        if fitted is None:
            return None if self.curve is None else 0.5
        return 1 - fitted if self.falls else fitted

    def undo(self, fitted: Floats) -> Floats:
        for step in self._steps:
            fitted = step.undo(fitted)
        return fitted

    def apply(self, outcomes: Floats) -> Floats:
        """On the fitted scale; infinite beyond the values that the outcome can take."""
        with np.errstate(all="ignore"):
            least, most = sorted(self.undo(np.array([-inf, inf])).tolist())
            values = outcomes
            for step in reversed(self._steps):
                values = step.apply(values)
        top = -inf if self.falls else inf
        return np.where(outcomes > most, top, np.where(outcomes < least, -top, values))

    def smeared(self, residuals: Floats) -> Floats:
        """The values whose mean `mean` needs (Duan's smearing estimate, 1983)."""
        curved = residuals / self.outer.slope
        return curved**2 if self.curve == _ROOT else np.exp(curved)

    def mean(self, fitted: Floats, smear: float, points: Floats) -> Floats:
        """By `smear_points` if there are any, and otherwise by the mean of `smeared`."""
        if self.curve is None:
            return fitted
        if points.size:
            return sum((share * self.undo(fitted + at) for at, share in points), np.zeros(()))
        curved, (line, *_) = self.outer.undo(fitted), self.inner
        if self.curve == _ROOT:
            return line.undo(self.curve.undo(curved) + smear)
        return line.undo(np.exp(curved) * smear - (self.curve.kind == "log1p"))


def smear_points(residuals: Floats, weights: Floats) -> Floats:
    """A few values, each beside its share, that have the residuals' first moments.

    A mean over them stands in for one over all the rows (Gaussian quadrature, by Golub and Welsch's
    method). They are too few to give the residuals away.
    """
    count = min(max(len(residuals) // 4, 2), _SMEAR_POINTS)
    roots, scaled = np.sqrt(weights / weights.sum()), residuals / (np.abs(residuals).max() or 1.0)
    basis = np.linalg.qr(roots[:, None] * np.vander(scaled, count, increasing=True)).Q
    values, vectors = np.linalg.eigh(basis.T @ (residuals[:, None] * basis))
    return np.column_stack([values, vectors[0] ** 2])


def response_of(written: Node) -> Response:
    """The formula alone decides, so a step that learns from the rows, as `scale` does, stays."""
    node, ratio = _arithmetic(written)
    steps: list[Ratio | Curve] = []
    arguments, ends = [], np.array([-inf, inf])
    with np.errstate(all="ignore"):
        while True:
            curve = _curve(node)
            if curve is not None:
                base = _LOG_BASES.get(node.function, 1.0) if isinstance(node, Call) else 1.0
                ratio = Ratio(ratio.a / base, ratio.b, ratio.c / base, ratio.d)
            if not ratio.slope or (ratio.c and ends.min() < ratio.a / ratio.c):
                return Response(written)
            steps.append(ratio)
            ends = ratio.undo(ends)
            # Any other power is undone only where it cannot be negative.
            if curve is None or (curve.kind == "power" and curve != _ROOT and ends.min() < 0):
                break
            assert isinstance(node, Call)
            steps.append(curve)
            arguments.append(node.arguments[0])
            ends, (node, ratio) = curve.undo(ends), _arithmetic(node.arguments[0])
    if not (arguments and _is_outcome(node)):
        return Response(written)
    outer, first, *inner = steps
    assert isinstance(outer, Ratio) and isinstance(first, Curve)
    return Response(node, first, outer, tuple(inner), arguments[0])


def _is_outcome(node: Node) -> bool:
    """A column, with any gaps filled, or what it makes with another column or with a date."""
    if not isinstance(node, Call) or node.function == "fill":
        return True
    return len(columns_of(node)) > 1 or any(map(text_of, node.arguments))


def _curve(node: Node) -> Curve | None:
    if not isinstance(node, Call):
        return None
    if node.function in _LOG_BASES:
        return Curve("log1p" if node.function == "log1p" else "log")
    if node.function == "sqrt":
        return _ROOT
    power = _constant(node.arguments[1]) if node.function == "^" else None
    # An even power loses the sign.
    return Curve("power", power) if power and power % 2 else None


def _arithmetic(node: Node) -> _Part:
    """The node as a ratio of two lines in one of its parts, which may be the whole."""
    node = without_wrapper(node)
    node = node.transform.spelled_out(node) if isinstance(node, Call) else node
    if not is_call(node, "+", "-", "*", "/"):
        return node, Ratio()
    if len(node.arguments) == 1:
        part, own = _arithmetic(node.arguments[0])
        return part, Ratio(-own.a, -own.b, own.c, own.d)
    sides = [
        _arithmetic(each) if (k := _constant(each)) is None else (None, Ratio(0.0, k))
        for each in node.arguments
    ]
    parts = [part for part, _ in sides if part is not None]
    left, right = (ratio for _, ratio in sides)
    is_difference = node.function == "-" and left.a == right.a and not (left.c or right.c)
    if is_difference and len(set(parts)) == 2 and (joined := _log_of_quotient(*parts)):
        return joined, Ratio(left.a, left.b - right.b)
    found = _combined(node.function, left, right) if len(set(parts)) == 1 else None
    return (node, Ratio()) if found is None else (parts[0], found)


def _combined(operator: str, left: Ratio, right: Ratio) -> Ratio | None:
    """None if the result has a square in it."""
    p, q, r, s = ([x.a, x.b] if top else [x.c, x.d] for x in (left, right) for top in (True, False))
    if operator in "+-":
        sign = 1 if operator == "+" else -1
        above, below = np.convolve(p, s) + sign * np.convolve(r, q), np.convolve(q, s)
    else:
        r, s = (r, s) if operator == "*" else (s, r)
        above, below = np.convolve(p, r), np.convolve(q, s)
    if above[0] or below[0] or not below.any():
        return None
    # A line has the denominator 1.
    return Ratio(*(np.append(above[1:], below[1:]) / (below[1] or below[2])).tolist())


def _log_of_quotient(one: Node, other: Node) -> Node | None:
    """`log(p) - log(1 - p)` as `log(p / (1 - p))`, where both are of the same thing."""
    if not (isinstance(one, Call) and isinstance(other, Call) and one.function == other.function):
        return None
    quotient = Call("/", (one.arguments[0], other.arguments[0]))
    is_joined = one.transform.is_logarithm and _arithmetic(quotient)[0] != quotient
    return Call(one.function, (quotient,)) if is_joined else None


def _constant(node: Node) -> float | None:
    if columns_of(node):
        return None
    values = evaluate(node, Block(1, {}), Scope({}))
    return float(values[0]) if isinstance(values, np.ndarray) and isfinite(values[0]) else None
