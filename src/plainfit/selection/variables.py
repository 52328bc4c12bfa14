"""The ways in which each column may enter a formula.

A variable has a few bases, such as `area`, `clip(area, 500, 4000)` and its log. At level 0 a base is
a line, or a category's levels. At level k it is `ns(base, 2^k)`. Those knots are nested, so each
level only adds a block of columns to the one below.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import ceil, floor, log10

import numpy as np
from scipy.linalg import helmert

from plainfit.blocks import Block, Codes
from plainfit.description import oddities
from plainfit.formula import Call, Column, Literal, Node, is_call, learning
from plainfit.formula.evaluation import Evaluation, Scope, evaluate, is_missing
from plainfit.formula.kinds import check
from plainfit.formula.transforms.imputed import RARE_ROWS
from plainfit.lazy import lazy
from plainfit.linalg import Floats, Indices
from plainfit.linalg.splines import natural_basis, quantile_knots
from plainfit.selection.sample import Sample

import os
from functools import cache
E = cache(lambda k, d: float(os.environ.get(k, d)))
HIGHEST_LEVEL = int(E("HL", 5))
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
    is_risky: bool = False
    """Whether a wild value would carry it far, where another base would not be."""
    _blocks: list[Floats] = field(default_factory=list)
    _reaches: list[Floats] = field(default_factory=list)

    def term(self, level: int) -> Node:
        return _call("ns", self.node, 2.0**level) if level else self.node

    def block(self, level: int) -> Floats:
        """The columns that this level adds: centred, and if numbers, of unit spread."""
        while len(self._blocks) <= level:
            self._blocks.append(block := self._next_block())
            self._reaches.append(np.maximum(block.max(axis=1), -block.min(axis=1)))
        return self._blocks[level]

    def width(self, level: int) -> int:
        if isinstance(self.values, Codes):
            return len(self._counts) - 1
        return len(self._knots[level]) - len(self._knots[level - 1]) if level else 1

    def reach(self, level: int) -> Floats:
        """How far each of its columns strays from zero."""
        self.block(level)
        return self._reaches[level]

    def can_bend(self, level: int) -> bool:
        return not level or (not isinstance(self.values, Codes) and level < len(self._knots))

    @lazy
    def _knots(self) -> list[Floats]:
        """For each level, up to the last that adds a knot and has values enough between them."""
        values = self._sorted
        distinct, knots = np.count_nonzero(np.diff(values)) + 1, [values[[0, -1]]]
        for df in 2 ** np.arange(1, HIGHEST_LEVEL + 1):
            if df / 2 >= distinct - 1 or len(values) < 8 * df:
                break
            own = quantile_knots(values, int(df))
            if len(own) > distinct or not set(knots[-1].tolist()) <= set(own.tolist()):
                break
            knots.append(own)
        while knots[1:] and len(knots[-1]) == len(knots[-2]):
            knots.pop()
        return knots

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
    def _counts(self) -> dict[int, int]:
        """The rows of each code, the commonest first."""
        counts = np.bincount(self.bins)
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return dict(zip(order.tolist(), counts[order].tolist(), strict=True))

    def _next_block(self) -> Floats:
        values, level = self.values, len(self._blocks)
        if isinstance(values, Codes):
            # Orthonormal contrasts, so that shrinking them favours no level.
            table, counts = np.zeros((self.width(0), len(values.labels))), self._counts
            contrasts = helmert(len(counts))
            centres = np.average(contrasts, axis=1, weights=list(counts.values()))
            table[:, list(counts)] = (contrasts - centres[:, None]) * E("CS", 1.4)
            return table.take(self.bins, axis=1)
        if not level:
            centred = values - values.mean()
            return (centred / np.sqrt(np.mean(centred**2)))[None]
        lower, knots = np.vstack(self._blocks), self._knots[level]
        if not (new := self.width(level)):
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
    is_values: bool = False
    """A category of the values of a number, for one such as a disk's size that takes only some."""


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
    if kind == "number" and _repeats(numbers):
        twins = _category(_call("C", node), sample, scope, (int(E("TW", 4)),))
        yield from (replace(each, is_values=True) for each in twins)
    least = sample.least.get(node.name, np.nan) if isinstance(node, Column) else np.nan
    for nodes in _forms(node, kind, numbers, least):
        bases = [Base(n, np.asarray(evaluate(n, block, scope), dtype=np.float64)) for n in nodes]
        if bases[1:] and nodes[1] == getattr(nodes[0], "arguments", [0])[0]:
            bases[1].is_risky = True
        if varying := tuple(b for b in bases if 0 < np.ptp(np.asarray(b.values)) < 1e100):
            yield Variable(varying)


def _is_code(name: str, values: Floats | Codes) -> bool:
    return not isinstance(values, Codes) and oddities.is_code(name, values[~np.isnan(values)])


def _repeats(values: Floats) -> bool:
    counts = np.unique(values[:: len(values) // 5_000 + 1], return_counts=True)[1]
    common = counts[counts >= 4 * _FEWEST_ROWS]
    return 8 < len(counts) < 100 and 2 * (common.sum() - counts.max()) > counts.sum() - counts.max()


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
    is_varied = len(np.unique(real[:: len(real) // 500 + 1])) > 2
    if not is_wild and not E("CA", 0):
        low, high = _rounded(float(real[0]), float(real[-1]))
        clipped = _call("clip", plain, low, high)
    lines = [clipped] if is_wild or len(np.unique(real)) > 12 else [plain]
    if is_wild:
        lines.append(plain)
    if is_varied:
        if 0 < _WIDE * low <= high:
            lines.append(_call("log", clipped))
        elif low == 0 and high >= 10:
            lines.append(_call("log1p", clipped))
        zeros = np.count_nonzero(real == 0)
        if low == 0 and max(_FEWEST_ROWS, len(real) / 20) <= zeros <= len(real) - _FEWEST_ROWS:
            yield [_call("I", _call(">", plain, 0.0))]
    yield lines


def _rounded(low: float, high: float) -> tuple[float, float]:
    """Outwards, to about two digits of their gap. A bound above zero stays so."""
    if not 0 < high - low < np.inf:
        return low, high
    step = floor(log10(high - low)) - 1
    low_step = min(step, floor(log10(low)) - 1) if low > 0 else step
    ends = floor(low / 10.0**low_step + 1e-9), ceil(high / 10.0**step - 1e-9)
    return float(f"{ends[0]}e{low_step}"), float(f"{ends[1]}e{step}")


def _category(
    node: Node, sample: Sample, scope: Scope, steps: Sequence[int] = (1, 6)
) -> Iterator[Variable]:
    """Its bases pool the levels that have fewer than each of `steps` times the fewest rows."""
    block, scale = sample.block, sample.tally.used / sample.block.rows
    if is_missing(values := Evaluation(block, scope).unmarked(node)).any():
        values = evaluate(node := _call("fill", node, "missing"), block, scope)
    assert isinstance(values, Codes)
    counts = np.sort(np.bincount(values.codes))[::-1]
    counts = counts[counts > 0]
    fewest = max(_FEWEST_ROWS, counts[_MOST_LEVELS] + 1 if len(counts) > _MOST_LEVELS else 0)
    kept = {int(np.count_nonzero(counts >= step * fewest)): step * fewest for step in steps[::-1]}
    # Otherwise `impute` would pool a level that the formula does not.
    is_common = counts[-1] >= max(RARE_ROWS, fewest)
    bases = [
        Base(node, values) if is_common and count == len(counts) else _lumped(node, rows, scale, block, scope)
        for count, rows in reversed(kept.items())
        if count
    ]
    if len(counts) > 1 and bases:
        yield Variable(tuple(bases))


def _lumped(node: Node, rows: int, scale: float, block: Block, scope: Scope) -> Base:
    """`rows` are those of the sample, each of which stands for `scale` in the table."""
    calls = [_call("lump", node, float(rows))]
    learnt = learning.finish(calls, learning.summarize(calls, block, scope))
    values = evaluate(calls[0], block, Scope(scope.types, learnt))
    return Base(_call("lump", node, float(round(rows * scale))), values)


def _call(function: str, *arguments: Node | float | str) -> Call:
    return Call(function, tuple(Literal(a) if isinstance(a, float | str) else a for a in arguments))
