"""The ways in which each column may enter a formula.

A variable has a few bases, such as `area`, `clip(area, 500, 4000)` and its log. At level 0 a base
is a line, or a category's levels. At level k it is `ns(base, 2^k)`. Those knots are nested, so
each level only adds a block of columns to the one below.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import ceil, floor, log10
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import helmert

from plainfit.blocks import Block, Codes, taken
from plainfit.dates import iso_labels
from plainfit.description import oddities
from plainfit.design.shifts import LARGEST, SMALLEST
from plainfit.formula import Call, Literal, Node, columns_of, label, learning
from plainfit.formula.evaluation import Evaluation, Scope, evaluate, is_missing
from plainfit.formula.kinds import check, zone_in
from plainfit.formula.transforms.imputed import RARE_ROWS
from plainfit.lazy import lazy
from plainfit.linalg import Floats, Indices, Mask
from plainfit.linalg.splines import natural_basis, quantile_knots
from plainfit.selection.sample import Sample

HIGHEST_LEVEL = 5
# The share of rows at each end that is clipped, if some lie this far beyond the range of the rest.
_TAIL, _WILD = 0.002, 0.25
# A narrower range of ratios makes a logarithm all but a line.
_WIDE = 3
_FEWEST_ROWS, _FEW_VALUES, _MOST_LEVELS, _BINS = 5, 12, 250, 32
# So that two levels lie as far apart as a line's values do, a standard deviation either way.
_CONTRAST_SIZE = 2**0.5
_DATE_PARTS = ("month", "weekday", "hour")


@dataclass(eq=False)
class Base:
    node: Node
    values: Floats | Codes
    unguarded: Node | None = None
    """The same without a `clip` that no fitted row reaches."""
    is_risky: bool = False
    """Whether a wild value would carry it far, where another base would not be."""
    _blocks: list[Floats] = field(default_factory=list)
    _reaches: list[Floats] = field(default_factory=list)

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
        # Among so few edges, comparing with them all is faster than a search.
        passed = (self.values > edges[:, None]).view(np.uint8)
        bins: Indices = passed.sum(axis=0, dtype=np.uint8).astype(np.intp)
        return bins

    @lazy
    def bin_rows(self) -> Indices:
        return np.bincount(self.bins)

    @lazy
    def _sorted(self) -> Floats:
        return np.sort(np.asarray(self.values))

    @lazy
    def _counts(self) -> dict[int, int]:
        """The rows of each code, the commonest first."""
        counts = self.bin_rows
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return dict(zip(order.tolist(), counts[order].tolist(), strict=True))

    def _next_block(self) -> Floats:
        values, level = self.values, len(self._blocks)
        if isinstance(values, Codes):
            # Orthonormal contrasts, so that shrinking them favours no level.
            table, counts = np.zeros((self.width(0), len(values.labels))), self._counts
            contrasts = helmert(len(counts))
            centres = np.average(contrasts, axis=1, weights=list(counts.values()))
            table[:, list(counts)] = (contrasts - centres[:, None]) * _CONTRAST_SIZE
            return table.take(self.bins, axis=1)
        if not level:
            centred = values - values.mean()
            return np.atleast_2d(centred / np.sqrt(np.mean(centred**2)))
        lower, knots = np.vstack(self._blocks), self._knots[level]
        if not (new := self.width(level)):
            return lower[:0]
        columns = natural_basis(values, knots)
        columns -= columns.mean(axis=1, keepdims=True)
        columns -= (columns @ lower.T / len(values)) @ lower
        sizes, axes = np.linalg.eigh(columns @ columns.T / len(values))
        block: Floats = (axes[:, -new:] / np.sqrt(np.maximum(sizes[-new:], 1e-30))).T @ columns
        return block


# The one to try first leads.
Variable: TypeAlias = tuple[Base, ...]


class _Form(NamedTuple):
    node: Node
    unguarded: Node | None = None
    is_risky: bool = False


def variables_from(node: Node, sample: Sample, scope: Scope, is_whole: bool) -> Iterator[Variable]:
    """For one candidate: itself, and any markers or parts of a date."""
    kind, values = check(node, scope.types), evaluate(node, sample.block, scope)
    if isinstance(values, Codes):
        yield from _category(node, sample, scope)
        return
    numbers, name = np.asarray(values, dtype=np.float64), label(node)
    real = np.sort(numbers[np.isfinite(numbers)])
    if kind == "number" and oddities.is_code(name, real):
        yield from _category(call_of("C", node), sample, scope)
        return
    gaps = int(np.isnan(numbers).sum())
    every = [[_Form(call_of("missing", node))]] if _is_marked(gaps, len(numbers)) else []
    if len(real) and kind == "date":
        (middle,) = iso_labels(real[[len(real) // 2]], zone_in(node, scope.types))
        # The parts are of the filled date, since a level for the gaps in each would repeat.
        filled = call_of("fill", node, middle) if gaps else node
        every.append([_Form(filled)])
        for part in _DATE_PARTS:
            yield from _category(call_of("C", call_of(part, filled)), sample, scope)
    elif len(real):
        every += _forms(node, numbers, real, is_whole or kind == "boolean")
    for forms in every:
        found = (
            (form, np.asarray(evaluate(form.node, sample.block, scope), float)) for form in forms
        )
        if bases := tuple(
            Base(f.node, v, *f[1:]) for f, v in found if SMALLEST < np.ptp(v) < LARGEST
        ):
            yield bases


def _is_marked(rows: int, among: int) -> bool:
    return _FEWEST_ROWS <= rows <= among - _FEWEST_ROWS


def _forms(node: Node, values: Floats, real: Floats, is_whole: bool) -> Iterator[list[_Form]]:
    """Of each variable that some numbers give. `real` are the finite ones, in order."""
    for codes in oddities.placeholders_in({label(node): real}).values():
        for code in codes.low + codes.high:
            if _is_marked(int(np.count_nonzero(real == code)), len(values)):
                yield [_Form(call_of("I", call_of("==", _filled(node, values, real), code)))]
            real = real[real != code]
    plain, tail = _filled(node, values, real), max(1, int(_TAIL * len(real))) * (len(real) > 20)
    low, high = _rounded(float(real[tail]), float(real[-1 - tail]))
    reach, distinct = _WILD * (high - low), np.count_nonzero(np.diff(real)) + 1
    is_wild = bool(reach and ((values < low - reach) | (values > high + reach)).any())
    if not is_wild:
        low, high = _rounded(float(real[0]), float(real[-1]))
    clipped, is_idle = call_of("clip", plain, low, high), is_whole and not is_wild
    forms = [_Form(clipped, plain if is_idle else None)]
    if is_wild:
        forms.append(_Form(plain, is_risky=True))
    elif is_idle and distinct <= _FEW_VALUES:
        forms = [_Form(plain)]
    if distinct > 2 and 0 < _WIDE * low <= high:
        is_far_from_zero = is_idle and 20 * low > real[len(real) // 2]
        forms.append(
            _Form(call_of("log", clipped), call_of("log", plain) if is_far_from_zero else None)
        )
    elif distinct > 2 and low == 0:
        if high >= 10:
            forms.append(
                _Form(call_of("log1p", clipped), call_of("log1p", plain) if is_idle else None)
            )
        if _is_marked(zeros := int(np.count_nonzero(real == 0)), len(real)) and 20 * zeros > len(
            real
        ):
            yield [_Form(call_of("I", call_of(">", plain, 0.0)))]
    yield forms


def _filled(node: Node, values: Floats, real: Floats) -> Node:
    """With the median, to about four digits if it is a fraction."""
    if not np.isnan(values).any():
        return node
    middle = float(real[len(real) // 2])
    if not middle.is_integer() and (size := min(abs(middle), real[-1] - real[0])):
        middle = round(middle, 3 - floor(log10(size)))
    return call_of("fill", node, middle)


def _rounded(low: float, high: float) -> tuple[float, float]:
    """Outwards, to about two digits of their gap. A bound above zero stays so."""
    if not 0 < high - low < np.inf:
        return low, high
    step = floor(log10(high - low)) - 1
    low_step = min(step, floor(log10(low)) - 1) if low > 0 else step
    ends = floor(low / 10.0**low_step + 1e-9), ceil(high / 10.0**step - 1e-9)
    return float(f"{ends[0]}e{low_step}"), float(f"{ends[1]}e{step}")


def _category(node: Node, sample: Sample, scope: Scope) -> Iterator[Variable]:
    """Its gaps are a level of their own, unless another term has one for the very same rows."""
    values = Evaluation(sample.block, scope).unmarked(node)
    assert isinstance(values, Codes)
    nodes = [node]
    if (gaps := is_missing(values)).any():
        present = np.bincount(values.codes[~gaps], minlength=len(values.labels))
        labels = {text for text, rows in zip(values.labels, present, strict=True) if rows}
        fillers = ["missing"]
        while fillers[0] in labels:
            fillers[0] = f"({fillers[0]})"
        if len(labels) > 1 and _are_shared(gaps, node, sample.block):
            fillers.append(values.labels[present.argmax()])
        nodes = [call_of("fill", node, filler) for filler in fillers]
    if bases := tuple(base for each in nodes for base in _poolings(each, sample, scope)):
        yield bases


def _are_shared(gaps: Mask, node: Node, block: Block) -> bool:
    first, own = np.flatnonzero(gaps)[:1], columns_of(node)
    others = (values for name, values in block.columns.items() if name not in own)
    return any(is_missing(taken(v, first))[0] and (is_missing(v) == gaps).all() for v in others)


def _poolings(node: Node, sample: Sample, scope: Scope) -> list[Base]:
    """With the levels of a few rows pooled, and with those of a few dozen."""
    block, scale = sample.block, sample.tally.used / sample.block.rows
    values = evaluate(node, block, scope)
    assert isinstance(values, Codes)
    counts = np.sort(np.bincount(values.codes))[::-1]
    counts = counts[counts > 0]
    fewest = max(_FEWEST_ROWS, counts[_MOST_LEVELS] + 1 if len(counts) > _MOST_LEVELS else 0)
    kept = {int(np.count_nonzero(counts >= step * fewest)): step * fewest for step in (6, 1)}
    # Otherwise `impute` would pool a level that the formula does not.
    is_common = counts[-1] >= max(RARE_ROWS, fewest)
    bases = [
        Base(node, values)
        if is_common and count == len(counts)
        else _lumped(node, rows, scale, block, scope)
        for count, rows in reversed(kept.items())
        if count
    ]
    return bases if len(counts) > 1 else []


def _lumped(node: Node, rows: int, scale: float, block: Block, scope: Scope) -> Base:
    """`rows` are those of the sample, each of which stands for `scale` in the table."""
    calls = [call_of("lump", node, float(rows))]
    learnt = learning.finish(calls, learning.summarize(calls, block, scope))
    values = evaluate(calls[0], block, Scope(scope.types, learnt))
    return Base(call_of("lump", node, float(round(rows * scale))), values)


def call_of(function: str, *arguments: Node | float | str) -> Call:
    return Call(function, tuple(Literal(a) if isinstance(a, float | str) else a for a in arguments))
