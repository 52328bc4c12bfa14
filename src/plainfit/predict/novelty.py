"""How far a row's mix of values lies from the rest of the data.

Leverage measures that, but a level with m rows adds about 1 / m to it, and one rare level would
then hide every odd mix of numbers. Novelty is leverage without that part. A few outliers would hide
them too, so a new row is held against the data's tenth most novel row, not against its first.
"""

from collections.abc import Sequence

import numpy as np

from plainfit.fitting.fit import Fit
from plainfit.linalg import Floats, Indices, Mask

_MOST_OUTLIERS, _ROWS_AN_OUTLIER = 10, 300


def rarities(fit: Fit) -> dict[int, Floats]:
    """For each category that is a term by itself, one over the weight of each level."""
    found = {}
    weights = np.append(fit.sums.squares[:-1], 0.0)
    for (factors, feature), lookup in fit.design.layout.lookups.items():
        if len(factors) == 1 and not feature:
            levels = weights[lookup[:-1]]
            levels[0] = levels[0] or fit.sums.weight - levels.sum()
            found[factors[0]] = np.divide(1, levels, out=np.zeros_like(levels), where=levels > 0)
    return found


def novelty(variance: Floats, levels: Sequence[Indices], rarity: dict[int, Floats]) -> Floats:
    for factor, parts in rarity.items():
        variance = variance - parts.take(levels[factor])
    return variance


def outliers_among(rows: int) -> int:
    return min(_MOST_OUTLIERS, 1 + rows // _ROWS_AN_OUTLIER)


def largest(values: Floats, count: int) -> Floats:
    """In rising order."""
    return np.sort(np.partition(values, -count)[-count:] if len(values) > count else values)


def unseen(values: Floats, most_novel: Floats, rounding: float) -> Mask | None:
    """The rows as far out as the data's outliers, other than those outliers themselves, if any."""
    found: Mask = values > most_novel[0] + rounding
    far = found.nonzero()[0]
    if not len(far):
        return None
    found[far] = np.abs(values[far, None] - most_novel).min(axis=1) > rounding
    return found
