"""The model along one predictor, with the others held at typical values.

For `price ~ area + pool`, the slice along `area` is the prediction at each area for a house with
the commonest `pool`. A row is adjusted to that slice by adding its own residual to it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import floor, log10

import numpy as np

from plainfit.analysis.prediction import Options, Predicted, predictor
from plainfit.analysis.profile import predictor_columns, profile
from plainfit.analysis.sample import PlotSample
from plainfit.analysis.spreads import Spread
from plainfit.analysis.study import Study
from plainfit.blocks import Block, Codes, Values
from plainfit.core import Floats
from plainfit.core.moments import positions
from plainfit.design.dates import days_of
from plainfit.formula import Call, Column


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

    @property
    def varies(self) -> bool:
        return len(self.levels) > 1 if self.levels else self.spread.max > self.spread.min

    def commonest(self, most: int) -> list[int]:
        """The places of at most this many levels, in their own order."""
        return sorted(np.argsort(-np.array(self.counts), kind="stable")[:most].tolist())

    def column(self, settings: Floats) -> Values:
        if not self.levels:
            return settings
        codes = settings.astype(np.intp)
        return np.array(self.numbers)[codes] if self.numbers else Codes(codes, self.levels)

    def settings(self, block: Block) -> Floats:
        values = block.columns[self.name]
        if isinstance(values, Codes):
            places = np.append(positions(values.labels, self.levels), -1)[values.codes]
            return np.asarray(places, dtype=np.float64)
        if not self.levels:
            return np.asarray(values, dtype=np.float64)
        order = np.argsort(self.numbers)
        ordered = np.array(self.numbers)[order]
        return order[np.searchsorted((ordered[1:] + ordered[:-1]) / 2, values)].astype(np.float64)


def dials(study: Study) -> dict[str, Dial]:
    names = predictor_columns(study.fit.design.plan)
    return study.cache.get("dials", lambda: {name: _dial(study, name) for name in names})


def typical_rows(study: Study, settings: Mapping[str, Floats]) -> Block:
    """Rows with these settings, and every other predictor at its typical value."""
    rows = max(map(len, settings.values()), default=1)
    columns = {
        name: dial.column(settings.get(name, np.full(rows, dial.typical)))
        for name, dial in dials(study).items()
    }
    return Block(rows, columns)


def sliced(study: Study, settings: Mapping[str, Floats], interval: str | None) -> Predicted:
    return predictor(study).predicted(Options(interval), typical_rows(study, settings))


def band(study: Study, settings: Mapping[str, Floats], interval: str) -> Floats:
    """The two ends of a 95% range, on the scale of the formula's left side."""
    found, response = sliced(study, settings, interval), predictor(study).response
    ends = np.array([found.low, found.high])
    return np.where(np.isnan(ends), np.nan, np.vectorize(response.apply, otypes=[float])(ends))


def adjusted(study: Study, sample: PlotSample, free: list[Dial]) -> Floats:
    """Each row's response, had the predictors other than `free` been typical."""
    if len(free) == len(dials(study)):
        return sample.response
    settings = {dial.name: dial.settings(sample.block) for dial in free}
    return sliced(study, settings, None).fitted + sample.residual


def _dial(study: Study, name: str) -> Dial:
    found, design = profile(study), study.fit.design
    if name in found.categories:
        # Free text has no levels, and is held at text that matches nothing.
        return _with_levels(name, found.categories[name] or {"": 0})
    spread, kind = found.numbers[name], design.plan.types[name].kind
    if kind == "boolean" or spread.binary:
        ones = round(spread.mean * spread.count)
        no, yes = ("false", "true") if kind == "boolean" else ("0", "1")
        return _with_levels(name, {no: spread.count - ones, yes: ones}, (0.0, 1.0))
    for node, levels, counts in zip(design.plan.factors, design.levels, found.factors, strict=True):
        if isinstance(node, Call) and (node.function, node.arguments[0]) == ("C", Column(name)):
            numbers = tuple((days_of(v) or 0.0) if kind == "date" else float(v) for v in levels)
            return _with_levels(name, dict(zip(levels, counts, strict=True)), numbers)
    typical = spread.mean
    if spread.sd > 0:
        typical = round(typical, 0 if spread.whole else 1 - floor(log10(spread.sd)))
    return Dial(name, min(max(typical, spread.min), spread.max), spread, kind == "date")


def _with_levels(name: str, counts: Mapping[str, int], numbers: tuple[float, ...] = ()) -> Dial:
    sizes = tuple(counts.values())
    return Dial(name, sizes.index(max(sizes)), Spread(), False, tuple(counts), sizes, numbers)
