"""Arrays with about 32 digits: each number is the unevaluated sum of two doubles.

Sums and products follow Knuth and Dekker. Matrix products follow Ozaki: cut each row into slices
so short that BLAS multiplies and adds them with no rounding. With 2-digit slices, 0.123456 is
0.12 + 0.0034 + 0.000056, and any product of two slices has at most 4 digits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from plainfit.linalg import Floats, Indices


@dataclass(frozen=True, slots=True)
class Extended:
    high: Floats
    low: Floats

    @staticmethod
    def of(values: Any) -> "Extended":
        if isinstance(values, Extended):
            return values
        high = np.asarray(values, dtype=np.float64)
        return Extended(high, np.zeros(high.shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.high.shape

    def apply(self, exact: Callable[[Floats], Floats]) -> "Extended":
        """Index, rearrange or scale by powers of two: anything linear that does not round."""
        return Extended(exact(self.high), exact(self.low))

    def __add__(self, other: Any) -> "Extended":
        if not isinstance(other, Extended):
            total, error = _two_sum(self.high, other)
            return Extended(*_two_sum(total, error + self.low))
        total, error = _two_sum(self.high, other.high)
        return Extended(*_two_sum(total, error + (self.low + other.low)))

    def __neg__(self) -> "Extended":
        return self.apply(np.negative)

    def __sub__(self, other: Any) -> "Extended":
        return self.__add__(-other)

    def __mul__(self, other: Any) -> "Extended":
        other = Extended.of(other)
        product = self.high * other.high
        (a, a_rest), (b, b_rest) = _halves(self.high), _halves(other.high)
        error = ((a * b - product) + a * b_rest + a_rest * b) + a_rest * b_rest
        return Extended(*_two_sum(product, error + (self.high * other.low + self.low * other.high)))


def row_products(left: Extended, right: Extended) -> Extended:
    """`left @ right.T`, to about 2^-104 of the product of the two rows' largest entries."""
    bits = (52 - left.high.shape[1].bit_length()) // 2
    (a1, a2, a3), (_, _, a_rest) = sliced = _slices(left, bits)
    (b1, b2, b3), (b_after_1, b_after_2, b_rest) = sliced if right is left else _slices(right, bits)
    tail = a1 @ b_rest.T + a2 @ b_after_2.T + a3 @ b_after_1.T + a_rest @ right.high.T
    total = Extended(a1 @ b1.T, tail)
    # Products of equal rank lie on one grid, and the spare bit lets them add with no rounding.
    return total + (a1 @ b2.T + a2 @ b1.T) + (a1 @ b3.T + a3 @ b1.T) + a2 @ b2.T


def product(left: Extended, right: Extended, scale: Floats) -> Extended:
    """`left @ right`, where `scale` holds powers of two that bring right's rows to one size."""
    return row_products(left.apply(lambda a: a / scale), right.apply(lambda b: b.T * scale))


def sums_by_code(codes: Indices, values: Extended, size: int) -> Extended:
    # Each code gets a scale of its own, so that one's outlier costs the others no digits.
    scale = power_of_two_above(np.asarray(np.bincount(codes, np.abs(values.high), size), float))
    by_row = scale.take(codes)
    scaled = values.apply(lambda part: part / by_row)
    (first, second, _), (_, rest, _) = _slices(scaled, 52 - len(codes).bit_length())
    exact, finer, tail = (np.bincount(codes, part, size) for part in (first, second, rest))
    return (Extended.of(exact) + finer + tail).apply(lambda part: part * scale)


def power_of_two_above(values: Floats) -> Floats:
    return np.ldexp(1.0, np.frexp(values)[1])


def _slices(values: Extended, bits: int) -> tuple[list[Floats], list[Floats]]:
    """Three slices of each row, and what remains after each."""
    top = power_of_two_above(np.abs(values.high).max(axis=-1, keepdims=True, initial=0.0))
    # Adding and removing this rounds to a multiple of top / 2^bits.
    rounder = top * (0.75 * 2.0 ** (53 - bits))
    rest, low = values.high, values.low
    slices, remainders = [], []
    for step in range(3):
        piece = rest + rounder
        piece -= rounder
        rest = rest - piece
        if step == 0:
            rest, low = _two_sum(rest, low)
        slices.append(piece)
        remainders.append(rest + low)
        rounder = rounder * 2.0**-bits
    return slices, remainders


def _two_sum(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _halves(a: Floats) -> tuple[Floats, Floats]:
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high
