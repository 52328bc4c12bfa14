"""What the absorbed effects add to the variance of a row's fit, and which rows they determine."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from plainfit.lazy import lazy
from plainfit.linalg import Floats, Indices, Mask

# Every model file's schema has these records, and should not pay for SciPy's sparse matrices.
if TYPE_CHECKING:
    from plainfit.linalg.absorb.reduced import Reduced
    from plainfit.linalg.absorb.solver import Solver

# The first factor's levels times all the others'.
MOST_CELLS = 50_000_000
_UNMARKED = 1e-5


@dataclass(frozen=True, eq=False)
class Directions:
    """Orthonormal columns that span what the other factors add to the first."""

    first: int
    """-1 for none."""
    starts: tuple[int, ...]
    """Where each factor's levels start among the whitener's rows; -1 if they are not there."""
    whitener: Floats
    share_values: Floats
    share_columns: Indices
    share_ends: Indices
    """`Reduced.shares`, side by side, as compressed rows."""

    @staticmethod
    def of(reduced: "Reduced", whitener: Floats) -> "Directions":
        from scipy.sparse import csr_array, hstack

        factors, first = range(len(reduced.tables.sizes)), reduced.first
        starts = tuple(reduced.spans[f].start if f in reduced.spans else -1 for f in factors)
        shares = csr_array((0, reduced.size))
        if first is not None and reduced.others:
            shares = hstack([csr_array(reduced.shares(each)) for each in reduced.others], "csr")
        parts = shares.data, shares.indices, shares.indptr
        return Directions(-1 if first is None else first, starts, whitener, *parts)

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        return Directions, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def count(self) -> int:
        return int(self.whitener.shape[1])

    def at(self, codes: Sequence[Indices]) -> Floats:
        """A row for each direction."""
        result = sum(self.whitener[own] for own in self._places(codes))
        if self.first >= 0:
            levels, places = np.unique(codes[self.first], return_inverse=True)
            result -= (self._shares[levels] @ self.whitener)[places]
        return np.transpose(result)

    def variance(self, codes: Sequence[Indices]) -> Floats:
        """The sum of the squares of `at`, by looking up."""
        (inverse, shared, own), first = self._squares, codes[self.first]
        result, places = own[first], self._places(codes)
        for at, place in enumerate(places):
            result += inverse.diagonal()[place] - 2 * shared[first, place]
            for earlier in places[:at]:
                result += 2 * inverse[place, earlier]
        return result

    def _places(self, codes: Sequence[Indices]) -> list[Indices]:
        return [own + start for own, start in zip(codes, self.starts, strict=True) if start >= 0]

    @lazy
    def _shares(self) -> Any:
        from scipy.sparse import csr_array

        shape = len(self.share_ends) - 1, len(self.whitener)
        return csr_array((self.share_values, self.share_columns, self.share_ends), shape)

    @lazy
    def _squares(self) -> tuple[Floats, Floats, Floats]:
        inverse = self.whitener @ self.whitener.T
        shared = self._shares @ inverse
        return inverse, shared, self._shares.multiply(shared).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Leverage:
    first: int
    weights: Floats
    """Of the levels of the factor that has the most."""
    directions: Directions | None
    rest: float
    """Where there are too many directions to hold, their mean part in a row's variance."""

    @staticmethod
    def of(solver: "Solver") -> "Leverage":
        weights = solver.tables.weights[solver.first]
        if solver.reduced.size and is_affordable(solver):
            return Leverage(
                solver.first, weights, Directions.of(solver.reduced, solver.whitener), 0.0
            )
        return Leverage(solver.first, weights, None, (solver.rank - len(weights)) / weights.sum())

    def variance(self, codes: Sequence[Indices]) -> Floats:
        """Of the sum of each row's effects, over sigma squared."""
        own: Floats = 1 / self.weights[codes[self.first]]
        return own + (self.rest if self.directions is None else self.directions.variance(codes))


def is_affordable(solver: "Solver") -> bool:
    return (
        solver.is_direct and solver.tables.sizes[solver.first] * solver.reduced.size <= MOST_CELLS
    )


def null_effects(solver: "Solver") -> tuple[Floats, ...]:
    """Random effects that add up to zero in every row of the data.

    They could be added to any solution. So a new row is determined only if they cancel in it too.
    """
    reduced, sizes = solver.reduced, solver.tables.sizes
    if not reduced.size:
        return ()
    if len(sizes) == 2:
        mine, theirs = solver.components[reduced.others[0]]
        found = {solver.first: mine.astype(float), reduced.others[0]: -theirs.astype(float)}
        return (found[0], found[1]) if theirs.any() else ()
    drawn = np.random.default_rng(0).normal(size=(reduced.size, 1))
    sums = [np.zeros((size, 1)) for size in sizes]
    moved = reduced.times(drawn)
    for factor, span in reduced.spans.items():
        sums[factor] = moved[span]
    solved = solver.solve(sums, np.sqrt(reduced.weights @ drawn**2)).by_factor
    drawn -= np.concatenate([solved[each] for each in reduced.others])
    found = {factor: drawn[span, 0] for factor, span in reduced.spans.items()}
    found[solver.first] = -reduced.means(drawn)[:, 0]
    return tuple(found[factor] for factor in range(len(sizes)))


def undetermined(null: Sequence[Floats], codes: Sequence[Indices]) -> Mask:
    total = sum(effects[own] for effects, own in zip(null, codes, strict=False))
    return np.broadcast_to(np.abs(total) > _UNMARKED, len(codes[0]))
