"""How far a row's mix of values lies from the rest of the data.

Leverage measures that, but a level with m rows adds about 1 / m to it, and one rare level would
then hide every odd mix of numbers. Novelty is leverage without that part.
"""

from collections.abc import Sequence

import numpy as np

from plainfit.core import Floats, Indices
from plainfit.fitting.record import Fit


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
