"""The model along one predictor, with the others held at typical values.

For `price ~ area + pool`, the slice along `area` is the prediction at each area for a house with
the commonest `pool`. A row is adjusted to that slice by adding its own residual to it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress
from math import floor, log10

import numpy as np

from plainfit.blocks import Block, Codes, Values, positions
from plainfit.fitting.fit import Fit, result
from plainfit.formula import Call, Column, columns_of
from plainfit.formula.levels import value_of
from plainfit.integers import array_of
from plainfit.linalg import Floats
from plainfit.predict.prediction import Options, Predicted, Predictor, predictor
from plainfit.predict.profile import predictor_columns, profile
from plainfit.present.plots.sample import PlotSample
from plainfit.summaries.spreads import Spread


@dataclass(frozen=True)
class Dial:
    """A column that a prediction needs. A setting is its number, or the place of its level."""

    name: str
    typical: float
    """The mean, rounded for reading, or the commonest level."""
    spread: Spread
    is_date: bool = False
    levels: tuple[str, ...] = ()
    counts: tuple[int, ...] = ()
    numbers: tuple[float, ...] = ()
    """The value of each level, where the column holds numbers."""
    follows: bool = False
    """All its terms are redundant, so it cannot be held while the others move, or moved alone."""
    zone: str | None = None

    @property
    def varies(self) -> bool:
        if self.follows:
            return False
        return len(self.levels) > 1 if self.levels else self.spread.max > self.spread.min

    def commonest(self, most: int) -> list[int]:
        """The places of at most this many levels, in their own order."""
        return sorted(np.argsort(-np.array(self.counts), kind="stable")[:most].tolist())

    def column(self, settings: Floats) -> Values:
        if not self.levels:
            return settings
        codes = settings.astype(np.intp)
        return array_of(self.numbers)[codes] if self.numbers else Codes(codes, self.levels)

    def settings(self, block: Block) -> Floats:
        values = block.columns[self.name]
        if isinstance(values, Codes):
            places = np.append(positions(values.labels, self.levels), -1)[values.codes]
            return np.asarray(places, dtype=np.float64)
        if not self.levels:
            return np.asarray(values, dtype=np.float64)
        numbers = np.array(self.numbers, dtype=np.float64)
        # A gap that the formula fills sorts last, as its level does.
        order = np.argsort(numbers)
        middles = np.nan_to_num((numbers[order][1:] + numbers[order][:-1]) / 2, nan=np.inf)
        return order[np.searchsorted(middles, values)].astype(np.float64)


def typical_rows(fit: Fit, settings: Mapping[str, Floats]) -> Block:
    """Rows with these settings, and every other predictor at its typical value."""
    return _rows(dials(fit), settings)


def sliced(fit: Fit, settings: Mapping[str, Floats], interval: str | None) -> Predicted:
    return _predictor(fit).predicted(Options(interval), typical_rows(fit, settings))


def band(fit: Fit, settings: Mapping[str, Floats], interval: str) -> Floats:
    """The two ends of a 95% range, on the scale of the formula's left side."""
    found, response = sliced(fit, settings, interval), predictor(fit).response
    ends = np.array([found.low, found.high])
    known = ~np.isnan(ends)
    ends[known] = [response.apply(end) for end in ends[known].tolist()]
    return ends


def adjusted(fit: Fit, sample: PlotSample, free: list[Dial]) -> Floats:
    """Each row's response, had the predictors other than `free` been typical."""
    if len(free) == len(dials(fit)):
        return sample.response
    settings = {dial.name: dial.settings(sample.block) for dial in free}
    return sliced(fit, settings, None).fitted + sample.residual


def _rows(found: Mapping[str, Dial], settings: Mapping[str, Floats]) -> Block:
    rows = max(map(len, settings.values()), default=1)
    columns = {
        name: dial.column(settings.get(name, np.full(rows, dial.typical)))
        for name, dial in found.items()
    }
    return Block(rows, columns)


def _readers(fit: Fit) -> list[set[str]]:
    """For each of the model's columns, the data's columns that it is made from."""
    plan = fit.design.plan
    return [
        {name for atom, _ in column.monomial for name in columns_of(plan.atoms[atom].node)}
        | {name for factor, _ in column.cell for name in columns_of(plan.factors[factor])}
        for column in fit.design.layout.columns
    ]


def _followers(fit: Fit) -> set[str]:
    readers, offsets = _readers(fit), fit.design.plan.terms.offsets
    needed = (*compress(readers, fit.solution.kept), *map(columns_of, offsets))
    return set[str]().union(*readers).difference(*needed)


@result
def _predictor(fit: Fit) -> Predictor:
    """That of the model without its followers, whose values then make no difference."""
    if not (followers := _followers(fit)):
        return predictor(fit)
    redundant = compress(_readers(fit), ~fit.solution.kept)
    null = fit.solution.null[:, [followers.isdisjoint(names) for names in redundant]]
    other = replace(fit, solution=replace(fit.solution, null=null), data=None)
    profile.give(other, profile(fit))
    return predictor(other)


@result
def dials(fit: Fit) -> dict[str, Dial]:
    names, followers = predictor_columns(fit.design.plan), _followers(fit)
    found = {name: replace(_dial(fit, name), follows=name in followers) for name in names}
    if fit.solution.kept.all():
        return found
    # The commonest town need not lie in the commonest region: take one that does.
    for dial in sorted(found.values(), key=lambda dial: -len(dial.levels)):
        order = np.argsort(-np.array(dial.counts), kind="stable").astype(np.float64)
        rows = _rows(found, {dial.name: order})
        known = np.isfinite(_predictor(fit).predicted(Options(None), rows).fitted)
        if known.any():
            return found | {dial.name: replace(dial, typical=order[known.argmax()])}
    return found


def _dial(fit: Fit, name: str) -> Dial:
    found, design = profile(fit), fit.design
    if name in found.categories:
        # Free text has no levels, and is held at text that matches nothing.
        return _with_levels(name, found.categories[name] or {"": 0})
    spread, type_ = found.numbers[name], design.plan.types[name]
    kind = type_.kind
    if kind == "boolean" or spread.binary:
        ones = round(spread.mean * spread.count)
        no, yes = ("false", "true") if kind == "boolean" else ("0", "1")
        return _with_levels(name, {no: spread.count - ones, yes: ones}, (0.0, 1.0))
    for node, levels, counts in zip(design.plan.factors, design.levels, found.factors, strict=True):
        if isinstance(node, Call) and (node.function, node.arguments[0]) == ("C", Column(name)):
            numbers = tuple(value_of(level, type_) for level in levels)
            return _with_levels(name, dict(zip(levels, counts, strict=True)), numbers)
    typical = spread.mean
    if spread.sd > 0:
        typical = round(typical, 0 if spread.whole else 1 - floor(log10(spread.sd)))
    return Dial(
        name, min(max(typical, spread.min), spread.max), spread, kind == "date", zone=type_.zone
    )


def _with_levels(name: str, counts: Mapping[str, int], numbers: tuple[float, ...] = ()) -> Dial:
    sizes = tuple(counts.values())
    return Dial(name, sizes.index(max(sizes)), Spread(), False, tuple(counts), sizes, numbers)
