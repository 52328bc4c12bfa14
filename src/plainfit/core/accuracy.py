"""A safe estimate of the error that rounding left in the coefficients and standard errors.

To first order, an error E in the Gram matrix G moves the coefficients b by `inv(G) E b`. The
errors of different entries are taken as independent, and the total is multiplied by SAFETY.
"""

from dataclasses import dataclass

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

    def growth(self, lengths: Floats) -> Floats:
        """Roundoffs in each cross product, given how many terms each column adds in a row."""
        growth: Floats = np.minimum.outer(self.repeats, self.repeats)
        growth *= np.maximum.outer(lengths / 4, lengths / 4)
        growth[np.logical_and.outer(self.short, self.short)] = 0.0
        return growth


@dataclass(frozen=True)
class Noise:
    """What a Gram matrix may be off by, in units of its two columns' lengths."""

    entries: Floats
    blur: Floats | None = None
    """The length of the error in each column, where the columns were computed from others."""
    steady_blur: Floats | None = None
    """The part of it that does not average out over the rows."""


def summed_noise(gram: Floats, growth: Floats | float) -> Floats:
    """For a Gram matrix that was summed, and then factored, in double precision."""
    noise = np.abs(_correlations(gram))
    noise *= (growth + 1 + len(gram) ** 0.5 / 2) * ROUNDOFF
    noise += ROUNDOFF
    return noise


def recomputed_noise(
    gram: Floats, growth: Floats | float, basis: Floats, lengths: Floats, repeats: Floats
) -> Noise:
    """For columns that were first mixed by `basis`, from columns of the given lengths."""
    parts = (basis * lengths[:, None]) ** 2
    blur, steady = np.sqrt(parts.sum(axis=0)), np.sqrt(repeats**2 @ parts)
    return Noise(summed_noise(gram, growth), ROUNDOFF * blur, ROUNDOFF * steady)


def precise_noise(gram: Floats, basis: Floats, lengths: Floats) -> Noise:
    cancellation = (lengths @ np.abs(basis)) / _lengths(gram)
    rounded = np.abs(_correlations(gram)) * ((1 + len(gram) ** 0.5 / 2) * ROUNDOFF)
    return Noise(rounded + EXTENDED_ROUNDOFF * np.outer(cancellation, cancellation))


def errors(
    found: Elimination, noise: Noise, whitener: Floats, root: Floats
) -> tuple[Floats, Floats]:
    """Each coefficient's error, and the relative error of each standard error.

    `whitener` makes orthonormal columns out of the Gram matrix's; `root` is the same in the
    user's terms.
    """
    lengths = _lengths(found.gram)
    sizes = np.sqrt(np.vecdot(root, root))
    # How far each coefficient moves, in its own standard errors, with each normal equation.
    reach = root @ whitener.T
    reach *= lengths[:-1]
    reach /= np.maximum(sizes, np.finfo(float).tiny)[:, None]
    reach *= reach
    shares = (found.inner[:, -1] * lengths) ** 2
    total = shares.sum()
    shares /= total
    pushes = noise.entries**2 @ shares
    moves = np.sqrt(reach @ pushes[:-1] * total)
    spreads = reach @ noise.entries.diagonal()[:-1]
    sse = found.squares[-1] if found.kept[-1] else np.inf
    spreads += (2 * shares @ pushes) ** 0.5 * total / sse
    if noise.blur is not None and noise.steady_blur is not None:
        in_residual = noise.blur @ np.abs(found.inner[:, -1])
        steady = np.sqrt(reach @ (noise.steady_blur / lengths)[:-1] ** 2)
        moves += in_residual + steady * max(found.squares[-1], 0.0) ** 0.5
        spreads += 2 * np.sqrt(reach @ (noise.blur / lengths)[:-1] ** 2) + in_residual / sse**0.5
    return SAFETY * sizes * moves, SAFETY / 2 * spreads


def _lengths(gram: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.abs(gram.diagonal()))
    return np.maximum(lengths, 1e-150)


def _correlations(gram: Floats) -> Floats:
    lengths = _lengths(gram)
    correlations: Floats = gram / lengths
    correlations /= lengths[:, None]
    return correlations
