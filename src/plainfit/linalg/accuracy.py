"""A safe estimate of the error that rounding left in the coefficients and standard errors.

To first order, an error E in the Gram matrix G moves the coefficients b by `inv(G) E b`. The
errors of different entries are taken as independent, and the total is multiplied by SAFETY.
"""

from dataclasses import dataclass
from math import inf, sqrt

import numpy as np

from plainfit.linalg import ROUNDOFF, Floats, Indices, Mask
from plainfit.linalg.elimination import Elimination

SAFETY = 3.0
# What the precise pass and the products made from it may be off by.
EXTENDED_ROUNDOFF = 2.0**-103
# Past this many columns, sums over `inv(G)` are estimated from random probes of it.
_WIDE, _PROBES, _PROBE_SAFETY = 200, 64, 1.5
_CACHED_CELLS = 32_768


@dataclass(frozen=True)
class Ties:
    """How the values of each column bear on the rounding of long sums.

    Rounding errors of varied terms cancel. Those of a repeated term do not: 0.1 added 100,000
    times is off by 17,000 roundoffs. Short numbers, such as counts, add with no error at all.
    """

    repeats: Floats
    """The root of the chance that two rows hold the same value."""
    short: Mask

    @staticmethod
    def of(sample: Floats, rows: int) -> "Ties":
        """`sample` has a row for each column."""
        ordered, count = np.sort(sample, axis=1), sample.shape[1]
        chance = np.full(len(sample), 0.0 if count > 1 else 1.0)
        changes = ordered[:, 1:] != ordered[:, :-1]
        if len(tied := np.flatnonzero(~changes.all(axis=1))):
            position = np.arange(1, count)
            run_starts = np.maximum.accumulate(changes[tied] * position, axis=1)
            chance[tied] = (position - run_starts).sum(axis=1) / (count * (count - 1) / 2)
        top = np.frexp(np.maximum(-ordered[:, :1], ordered[:, -1:]))[1]
        ordered *= np.ldexp(1.0, 18 - np.maximum(top, -900))
        return Ties(np.sqrt(chance + 1 / rows), (ordered == np.rint(ordered)).all(axis=1))

    def taken(self, columns: Indices) -> "Ties":
        return Ties(self.repeats[columns], self.short[columns])


@dataclass(frozen=True)
class Summation:
    """How the cross products were added up."""

    ties: Ties
    lengths: Floats
    """How many terms each column adds one after another."""
    confinement: Floats
    """One over the root of its share of the rows, within which others may repeat themselves."""

    def roundoffs(self, rows: slice) -> Floats:
        short = self.ties.short
        # Among many levels, nearly every entry is a count.
        if len(short) > _WIDE and short[rows].all():
            result = np.zeros((len(short[rows]), len(short)))
            result[:, ~short] = self._among(rows, np.flatnonzero(~short))
            return result
        result = self._among(rows, slice(None))
        result[short[rows, None] & short] = 0.0
        return result

    def _among(self, rows: slice, columns: slice | Indices) -> Floats:
        repeats, confinement = self.ties.repeats, self.confinement
        result: Floats = np.minimum(repeats[rows, None], repeats[columns])
        result *= np.maximum(confinement[rows, None], confinement[columns])
        np.minimum(result, 1.0, out=result)
        result *= np.maximum(self.lengths[rows, None] / 4, self.lengths[columns] / 4)
        return result


@dataclass(frozen=True)
class Noise:
    """What a Gram matrix that is factored in double precision may be off by."""

    summation: Summation | float
    """Or the roundoffs in every sum."""
    largest_part: float = 1.0
    """How large the parts of a sum may have been, as a share of the most that it could be."""
    column_error: Floats | None = None
    """The length of the error in each column, where columns were worked out from others."""
    steady_error: Floats | None = None
    """The part of it that does not average out over the rows."""
    resolution: Floats | None = None
    """Products of these are the errors of a precise Gram matrix."""

    @staticmethod
    def of_computed(
        summation: Summation | float,
        largest_part: float,
        basis: Floats | None,
        rounded: Floats,
        repeats: Floats,
    ) -> "Noise":
        """For columns that each carry a roundoff of the length `rounded`, mixed by `basis`."""
        column_error, steady = ROUNDOFF * rounded, ROUNDOFF * rounded * repeats
        if basis is not None:
            parts = (basis * column_error[:, None]) ** 2
            column_error, steady = np.sqrt(parts.sum(axis=0)), np.sqrt(repeats**2 @ parts)
        return Noise(summation, largest_part, column_error, steady)

    @staticmethod
    def precise(basis: Floats, lengths: Floats) -> "Noise":
        return Noise(0.0, 0.0, resolution=EXTENDED_ROUNDOFF**0.5 * (lengths @ np.abs(basis)))

    def lengths(self, gram: Floats) -> Floats:
        """The columns' lengths, as far as they can be told from zero."""
        least = self.resolution if self.column_error is None else self.column_error
        lengths: Floats = np.sqrt(np.abs(gram.diagonal())) + 1e-150
        return lengths if least is None else lengths + least

    def entries(self, gram: Floats, lengths: Floats, rows: slice) -> Floats:
        """Roundoffs in these rows of the matrix, in units of the two columns' lengths."""
        summation = self.summation
        summed = summation if isinstance(summation, float) else summation.roundoffs(rows)
        # Factoring adds a term for each earlier column.
        factored: Floats | float = 1 + sqrt(len(gram)) / 2
        if len(gram) > 16:
            by_place = 1 + np.sqrt(np.arange(len(gram))) / 2
            factored = np.minimum(by_place[rows, None], by_place)
        result = np.abs(gram[rows])
        result *= 1 / lengths
        result *= 1 / lengths[rows, None]
        result *= factored + summed
        result += (
            0.5 if self.largest_part == 1 else 0.5 * np.minimum(self.largest_part + summed, 1.0)
        )
        if self.resolution is not None:
            unresolved = self.resolution / lengths
            result += unresolved[rows, None] * (unresolved / ROUNDOFF)
        return result


def error_bounds(
    found: Elimination, roundoffs: float, whitener: Floats, root: Floats, sizes: Floats
) -> tuple[Floats, Floats]:
    """No less than `errors`, and quicker, if no plain sum is off by more than these roundoffs."""
    lengths = np.sqrt(found.gram.diagonal())
    parts, reach = found.inner[:, -1] * lengths, np.dot(root, whitener.T * lengths[:-1])
    total, reached = float(np.dot(parts, parts)), np.vecdot(reach, reach)
    worst = SAFETY * ROUNDOFF * (roundoffs + 1.5 + sqrt(len(lengths)) / 2)
    spreads = reached / (sizes * sizes + 1e-300) + sqrt(2) * total / float(found.squares[-1])
    return np.sqrt(reached) * (worst * sqrt(total)), spreads * (worst / 2)


def errors(
    found: Elimination, noise: Noise, whitener: Floats, root: Floats, sizes: Floats
) -> tuple[Floats, Floats]:
    """Each coefficient's error, and the relative error of each standard error.

    `whitener` makes orthonormal columns out of the Gram matrix's. `root` is the same in the
    user's terms, and `sizes` are the lengths of its rows.
    """
    lengths = noise.lengths(found.gram)
    shares = found.inner[:, -1] * lengths
    shares *= shares
    total = sum(shares.tolist())
    shares /= total
    # For each equation: its error's variance, its worst entry, and its column's two errors.
    loads = np.zeros((2 if noise.column_error is None else 4, len(lengths)))
    counted = found.kept.copy()
    counted[-1] = False
    step = -(-_CACHED_CELLS // len(lengths))
    for start in range(0, len(lengths), step):
        rows = slice(start, start + step)
        entries = noise.entries(found.gram, lengths, rows)
        np.maximum.reduce(entries, axis=1, initial=0.0, where=counted, out=loads[1, rows])
        entries *= entries
        loads[0, rows] = entries @ shares
    if noise.column_error is not None and noise.steady_error is not None:
        # A few large rows can keep an error from averaging out, so mostly take it halfway.
        column_error = np.sqrt(noise.column_error) * np.sqrt(noise.steady_error)
        loads[2], loads[3] = (column_error / lengths) ** 2, (noise.steady_error / lengths) ** 2

    reached = _reached(loads[:, :-1], lengths[:-1], whitener, root, sizes)
    sse = float(found.squares[-1]) if found.kept[-1] else inf
    moves = np.sqrt(reached[0]) * (ROUNDOFF * sqrt(total))
    spreads = ROUNDOFF * (reached[1] + sqrt(2 * (shares @ loads[0])) * total / sse)
    if noise.column_error is not None:
        in_residual = column_error @ np.abs(found.inner[:, -1])
        moves += in_residual + np.sqrt(reached[3] * max(found.squares[-1], 0.0))
        spreads += 2 * np.sqrt(reached[2]) + in_residual / sqrt(sse)
    return SAFETY * sizes * moves, SAFETY / 2 * spreads


def _reached(
    loads: Floats, lengths: Floats, whitener: Floats, root: Floats, sizes: Floats
) -> Floats:
    """Each load, summed with the square of how far its equation moves each coefficient."""
    units = (sizes + 1e-300)[:, None]
    if len(lengths) <= _WIDE:
        reach = root @ whitener.T
        reach *= lengths
        reach /= units
        reach *= reach
        return loads @ reach.T
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(lengths), 1, _PROBES))
    pushes = (np.sqrt(loads) * lengths).T[:, :, None] * probes
    moved = root @ (whitener.T @ pushes.reshape(len(lengths), -1)) / units
    result: Floats = _PROBE_SAFETY * (moved**2).reshape(len(lengths), -1, _PROBES).mean(axis=2).T
    return result
