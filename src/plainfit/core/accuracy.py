"""A safe estimate of the error that rounding left in the coefficients and standard errors.

To first order, an error E in the Gram matrix G moves the coefficients b by `inv(G) E b`. The
errors of different entries are taken as independent, and the total is multiplied by SAFETY.
"""

from dataclasses import dataclass, replace
from math import inf, sqrt

import numpy as np

from plainfit.core import ROUNDOFF, Floats, Mask
from plainfit.core.elimination import Elimination

SAFETY = 3.0
# What the precise pass and the products made from it may be off by.
EXTENDED_ROUNDOFF = 2.0**-103


@dataclass(frozen=True)
class Texture:
    """How the values of each column bear on the rounding of long sums.

    Rounding errors of varied terms cancel. Those of a repeated term do not: 0.1 added 100,000
    times is off by 17,000 roundoffs. Short numbers, such as counts, add with no error at all.
    """

    repeats: Floats
    """The root of the chance that two rows hold the same value."""
    short: Mask

    @staticmethod
    def of(sample: Floats, rows: int) -> "Texture":
        """`sample` has a row for each column."""
        ordered = np.sort(sample, axis=1)
        position = np.arange(ordered.shape[1])
        starts = np.where(ordered != np.roll(ordered, 1, axis=1), position, 0)
        equal_pairs = (position - np.maximum.accumulate(starts, axis=1)).sum(axis=1)
        pairs = len(position) * (len(position) - 1) / 2
        chance = equal_pairs / pairs if pairs else np.ones(len(sample))
        top = np.frexp(np.abs(ordered).max(axis=1, keepdims=True))[1]
        on_grid = np.ldexp(ordered, 18 - top)
        return Texture(np.sqrt(chance + 1 / rows), (on_grid == np.rint(on_grid)).all(axis=1))

    def growth(self, lengths: Floats, shares: Floats) -> Floats:
        """Roundoffs in each cross product.

        Each column adds `lengths` terms in a row, and is confined to a share of the rows, within
        which another column may repeat itself more than it does overall.
        """
        growth: Floats = np.minimum.outer(self.repeats, self.repeats)
        confinement = 1 / np.sqrt(np.maximum(shares, ROUNDOFF))
        growth *= np.maximum.outer(confinement, confinement)
        np.minimum(growth, 1.0, out=growth)
        growth *= np.maximum.outer(lengths / 4, lengths / 4)
        growth[np.logical_and.outer(self.short, self.short)] = 0.0
        return growth


@dataclass(frozen=True)
class Noise:
    """What a Gram matrix may be off by, in units of its two columns' lengths."""

    lengths: Floats
    entries: Floats
    blur: Floats | None = None
    """The length of the error in each column, where the columns were computed from others."""
    steady_blur: Floats | None = None
    """The part of it that does not average out over the rows."""


def summed_noise(gram: Floats, growth: Floats | float, floor: Floats | float = 0.0) -> Noise:
    """For a Gram matrix that was summed, and then factored, in double precision."""
    lengths = np.sqrt(np.abs(gram.diagonal())) + (floor + 1e-150)
    entries = np.abs(gram)
    entries /= lengths
    entries /= lengths[:, None]
    entries *= (growth + (1 + len(gram) ** 0.5 / 2)) * ROUNDOFF
    entries += ROUNDOFF
    return Noise(lengths, entries)


def blurred_noise(
    gram: Floats, growth: Floats | float, basis: Floats | None, rounded: Floats, repeats: Floats
) -> Noise:
    """For columns that each carry a roundoff of the length `rounded`, then mixed by `basis`."""
    blur, steady = ROUNDOFF * rounded, ROUNDOFF * rounded * repeats
    if basis is not None:
        parts = (basis * blur[:, None]) ** 2
        blur, steady = np.sqrt(parts.sum(axis=0)), np.sqrt(repeats**2 @ parts)
    return replace(summed_noise(gram, growth, blur), blur=blur, steady_blur=steady)


def precise_noise(gram: Floats, basis: Floats, lengths: Floats) -> Noise:
    resolution = EXTENDED_ROUNDOFF**0.5 * (lengths @ np.abs(basis))
    rounded = summed_noise(gram, 0.0, resolution)
    unresolved = resolution / rounded.lengths
    return replace(rounded, entries=rounded.entries - ROUNDOFF + np.outer(unresolved, unresolved))


def errors(
    found: Elimination, noise: Noise, whitener: Floats, root: Floats, sizes: Floats
) -> tuple[Floats, Floats]:
    """Each coefficient's error, and the relative error of each standard error.

    `whitener` makes orthonormal columns out of the Gram matrix's. `root` is the same in the
    user's terms, and `sizes` are the lengths of its rows.
    """
    lengths = noise.lengths
    # How far each coefficient moves, in its own standard errors, with each normal equation.
    reach = root @ whitener.T
    reach *= lengths[:-1]
    reach /= (sizes + 1e-300)[:, None]
    reach *= reach
    shares = found.inner[:, -1] * lengths
    shares *= shares
    total = sum(shares.tolist())
    shares /= total
    pushes = (noise.entries * noise.entries) @ shares
    moves = np.sqrt(reach @ pushes[:-1]) * sqrt(total)
    worst = np.maximum.reduce(noise.entries[:-1, :-1], axis=1, initial=0.0, where=found.kept[:-1])
    sse = float(found.squares[-1]) if found.kept[-1] else inf
    spreads = reach @ worst + sqrt(2 * (shares @ pushes)) * total / sse
    if noise.blur is not None and noise.steady_blur is not None:
        in_residual = noise.blur @ np.abs(found.inner[:, -1])
        steady = np.sqrt(reach @ (noise.steady_blur / lengths)[:-1] ** 2)
        moves += in_residual + steady * sqrt(max(found.squares[-1], 0.0))
        spreads += 2 * np.sqrt(reach @ (noise.blur / lengths)[:-1] ** 2) + in_residual / sqrt(sse)
    return SAFETY * sizes * moves, SAFETY / 2 * spreads
