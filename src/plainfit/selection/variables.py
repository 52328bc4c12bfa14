"""The ways in which each column may enter a formula.

A variable has a few bases, such as `area`, `clip(area, 500, 4000)` and its log. At level 0 a base is
a line, or a category's levels. At level k it is `ns(base, 2^k)`. Those knots are nested, so each
level only adds a block of columns to the one below.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import ceil, floor, log10

import numpy as np

from plainfit.blocks import Block, Codes
from plainfit.description import oddities
from plainfit.formula import Call, Column, Literal, Node, learning
from plainfit.formula.evaluation import Scope, evaluate, is_missing
from plainfit.formula.kinds import check
from plainfit.lazy import lazy
from plainfit.linalg import Floats, Indices
from plainfit.linalg.splines import natural_basis, quantile_knots
from plainfit.selection.sample import Sample

HIGHEST_LEVEL = 4
# The share of rows at each end that is clipped, if some lie this far beyond the range of the rest.
_TAIL, _WILD = 0.002, 0.25
# A narrower range of ratios makes a logarithm all but a line.
_WIDE = 3
_FEWEST_ROWS, _MOST_LEVELS, _BINS = 5, 250, 32
_DATE_PARTS = ("month", "weekday", "hour")


@dataclass(eq=False)
class Base:
    node: Node
    values: Floats | Codes
    _blocks: list[Floats] = field(default_factory=list)

    def term(self, level: int) -> Node:
        return _call("ns", self.node, 2.0**level) if level else self.node

    def block(self, level: int) -> Floats:
        """The columns that this level adds: centred, and if numbers, of unit spread."""
        while len(self._blocks) <= level:
            self._blocks.append(self._next_block())
        return self._blocks[level]

    def reach(self, level: int) -> Floats:
        """How far each of its columns strays from zero."""
        block = self.block(level)
        return np.maximum(block.max(axis=1), -block.min(axis=1))

    def can_bend(self, level: int) -> bool:
        return level <= self._highest

    @lazy
    def _highest(self) -> int:
        """The last level that adds a knot, with values enough between them."""
        highest, lower = 0, np.empty(0)
        for level in range(0 if isinstance(self.values, Codes) else HIGHEST_LEVEL + 1):
            if 2 ** (level - 1) >= self._distinct - 1 or len(self.values) < 8 * 2**level:
                break
            knots = self._knots(level)
            if len(knots) > self._distinct or not set(lower.tolist()) <= set(knots.tolist()):
                break
            highest, lower = level if len(knots) > len(lower) else highest, knots
        return highest

    @lazy
    def bins(self) -> Indices:
        """For a quick look at how the residuals vary with it."""
        if isinstance(self.values, Codes):
            return self.values.codes.astype(np.intp)
        edges = np.unique(self._sorted[np.arange(_BINS) * len(self._sorted) // _BINS])
        return edges.searchsorted(self.values)

    @lazy
    def _sorted(self) -> Floats:
        return np.sort(np.asarray(self.values))

    @lazy
    def _distinct(self) -> int:
        return int(np.count_nonzero(np.diff(self._sorted))) + 1

    def _knots(self, level: int) -> Floats:
        return quantile_knots(self._sorted, 2**level)

    def _next_block(self) -> Floats:
        values, level = self.values, len(self._blocks)
        if isinstance(values, Codes):
            counts = np.bincount(values.codes)
            others = np.argsort(-counts, kind="stable")[1 : np.count_nonzero(counts)]
            return (values.codes == others[:, None]) - (counts[others] / counts.sum())[:, None]
        if not level:
            centred = values - values.mean()
            return (centred / np.sqrt(np.mean(centred**2)))[None]
        lower, knots = np.vstack(self._blocks), self._knots(level)
        if not (new := len(knots) - 1 - len(lower)):
            return lower[:0]
        columns = natural_basis(values, knots)
        columns -= columns.mean(axis=1, keepdims=True)
        columns -= (columns @ lower.T / len(values)) @ lower
        sizes, axes = np.linalg.eigh(columns @ columns.T / len(values))
        block: Floats = (axes[:, -new:] / np.sqrt(np.maximum(sizes[-new:], 1e-30))).T @ columns
        return block


@dataclass(frozen=True, eq=False)
class Variable:
    bases: tuple[Base, ...]
    """The safest first. A later one must fit clearly better."""

    @property
    def is_category(self) -> bool:
        return isinstance(self.bases[0].values, Codes)


def variables_from(node: Node, sample: Sample, scope: Scope) -> Iterator[Variable]:
    """For one candidate: itself, and any markers or parts of a date."""
    kind, block = check(node, scope.types), sample.block
    values = evaluate(node, block, scope)
    is_code = isinstance(node, Column) and kind == "number" and _is_code(node.name, values)
    if kind == "category" or is_code:
        yield from _category(_call("C", node) if is_code else node, sample, scope)
        return
    if kind == "date":
        for part in _DATE_PARTS:
            yield from _category(_call("C", _call(part, node)), sample, scope)
    numbers = np.asarray(values, dtype=np.float64)
    least = sample.least.get(node.name, np.nan) if isinstance(node, Column) else np.nan
    for nodes in _forms(node, kind, numbers, least):
        bases = (Base(n, np.asarray(evaluate(n, block, scope), dtype=np.float64)) for n in nodes)
        if varying := tuple(b for b in bases if 0 < np.ptp(np.asarray(b.values)) < 1e100):
            yield Variable(varying)


def _is_code(name: str, values: Floats | Codes) -> bool:
    return not isinstance(values, Codes) and oddities.is_code(name, values[~np.isnan(values)])


def _forms(node: Node, kind: str, values: Floats, least: float) -> Iterator[list[Node]]:
    """The bases of each variable that a column of numbers gives."""
    real, gaps = np.sort(values[np.isfinite(values)]), int(np.isnan(values).sum())
    if _FEWEST_ROWS <= gaps <= len(values) - _FEWEST_ROWS:
        yield [_call("missing", node)]
    if not len(real):
        return
    plain = node
    if kind == "date":
        yield [_call("fill", node, _call("median", node)) if gaps else node]
        return
    codes = oddities.placeholders_in({getattr(node, "name", ""): real}).values()
    for code in (code for each in codes for code in each.low + each.high):
        if np.count_nonzero(real == code) >= _FEWEST_ROWS:
            yield [_call("I", _call("==", node, code))]
        real = real[real != code]
    if gaps:
        plain = _call("fill", node, float(real[len(real) // 2]))
    tail = max(1, int(_TAIL * len(real))) * (len(real) > 20)
    low, high = _rounded(float(real[tail]), float(real[-1 - tail]))
    reach, clipped = _WILD * (high - low), _call("clip", plain, low, high)
    is_wild = low < high and ((values < low - reach) | (values > high + reach)).any()
    import os
    if os.environ.get("CA") and low < high and len(np.unique(real)) > 12:
        is_wild = True
    lines = [clipped, plain] if is_wild else [plain]
    if len(np.unique(real[:: len(real) // 500 + 1])) > 2:
        if 0 < _WIDE * low <= high:
            lines.append(_call("log", plain if least > 0 and not is_wild else clipped))
        elif low == 0 and high >= 10:
            lines.append(_call("log1p", plain if least >= 0 and not is_wild else clipped))
        zeros = np.count_nonzero(real == 0)
        if low == 0 and max(_FEWEST_ROWS, len(real) / 20) <= zeros <= len(real) - _FEWEST_ROWS:
            yield [_call("I", _call(">", plain, 0.0))]
    if os.environ.get("CN") and 6 < len(np.unique(real)) < min(100, len(real) / 30):
        pass
    yield lines


def _rounded(low: float, high: float) -> tuple[float, float]:
    """Outwards, to about two digits of their gap. A bound above zero stays so."""
    if not 0 < high - low < np.inf:
        return low, high
    step = floor(log10(high - low)) - 1
    low_step = min(step, floor(log10(low)) - 1) if low > 0 else step
    ends = floor(low / 10.0**low_step + 1e-9), ceil(high / 10.0**step - 1e-9)
    return float(f"{ends[0]}e{low_step}"), float(f"{ends[1]}e{step}")


def _category(node: Node, sample: Sample, scope: Scope) -> Iterator[Variable]:
    block, scale = sample.block, sample.tally.used / sample.block.rows
    if is_missing(values := evaluate(node, block, scope)).any():
        values = evaluate(node := _call("fill", node, "missing"), block, scope)
    assert isinstance(values, Codes)
    counts = np.sort(np.bincount(values.codes))[::-1]
    counts = counts[counts > 0]
    fewest = max(_FEWEST_ROWS, counts[_MOST_LEVELS] + 1 if len(counts) > _MOST_LEVELS else 0)
    bases = {}
    for rows in (2 * fewest, 6 * fewest, 20 * fewest, fewest):
        if kept := int(np.count_nonzero(counts >= rows)):
            bases.setdefault(kept, rows)
    lumped = [
        Base(node, values) if kept == len(counts) else _lumped(node, rows, scale, block, scope)
        for kept, rows in bases.items()
    ]
    if len(counts) > 1 and lumped:
        yield Variable(tuple(lumped))


def _lumped(node: Node, rows: int, scale: float, block: Block, scope: Scope) -> Base:
    """`rows` are those of the sample, each of which stands for `scale` in the table."""
    calls = [_call("lump", node, float(rows))]
    learnt = learning.finish(calls, learning.summarize(calls, block, scope))
    values = evaluate(calls[0], block, Scope(scope.types, learnt))
    return Base(_call("lump", node, float(round(rows * scale))), values)


def _call(function: str, *arguments: Node | float | str) -> Call:
    return Call(function, tuple(Literal(a) if isinstance(a, float | str) else a for a in arguments))
