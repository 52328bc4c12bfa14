"""Regress any columns on the factors, from the columns' sums in each level.

The largest factor is eliminated. A few other levels are solved for directly, and many by conjugate
gradients. Those converge slowly just where levels are thinly connected, as along a chain, and
there a sparse factorization is cheap, and takes over as the preconditioner.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from plainfit.lazy import lazy
from plainfit.linalg import ROUNDOFF, Floats, Indices
from plainfit.linalg.absorb.reduced import Reduced
from plainfit.linalg.absorb.tables import LevelTables, Table

MOST_DIRECT = 1_000
MOST_STEPS = 20_000
# Of a column's length. Much less would be lost in the rounding of its sums.
_TOLERANCE = 1e-13
# S is written out at once if that costs no more than this many steps, and never past the second.
_CHEAP_WRITING, _MOST_WRITING = 4, 3e8
# Products for each entry of S that a factorization may take: at once, and when all else is slow.
_CHEAP_FACTORING, _MOST_FACTORING = 1e3, 2e6
_PATIENT_STEPS = 1_000

Preconditioner: TypeAlias = Callable[[Floats], Floats]


class NotConverged(Exception):
    pass


class Effects(NamedTuple):
    """Each array has a column for each column that was regressed."""

    by_factor: list[Floats]
    explained: Floats
    """The columns' cross products, less those of what the factors leave."""
    error: Floats
    """About how long the error of each column's fitted values is."""


class Solver:
    def __init__(self, tables: LevelTables, threads: int = 1) -> None:
        self.tables = tables
        self.first, *others = sorted(range(len(tables.sizes)), key=lambda at: -tables.sizes[at])
        self.reduced = Reduced(tables, self.first, others, threads)
        self.is_direct = self.reduced.size <= MOST_DIRECT
        self._precondition: Preconditioner | None = None

    @lazy
    def whitener(self) -> Floats:
        return self.reduced.whitener()

    @lazy
    def components(self) -> dict[int, tuple[Indices, Indices]]:
        """Of the first factor with each of the others."""
        return {other: self.tables.components(self.first, other) for other in self.reduced.others}

    @lazy
    def rank(self) -> int:
        """Of all the dummies. Unless it `has_exact_rank`, this may be too many."""
        sizes, others = self.tables.sizes, self.reduced.others
        if self.is_direct:
            return sizes[self.first] + int(self.whitener.shape[1])
        repeated = {each: int(self.components[each][1].max()) + 1 for each in others}
        for a, b in combinations(others, 2):
            repeated[b] = max(repeated[b], int(self.tables.components(a, b)[1].max()) + 1)
        return sum(sizes) - sum(repeated.values())

    @property
    def has_exact_rank(self) -> bool:
        return self.is_direct or len(self.reduced.others) == 1

    def solve(self, sums: Sequence[Floats], lengths: Floats) -> Effects:
        """`sums` has a row for each level of each factor. `lengths` are those of the columns."""
        reduced, own = self.reduced, sums[self.first]
        means = own / self.tables.weights[self.first][:, None]
        explained, by_factor, error = np.dot(own.T, means), [means] * len(sums), 0 * lengths
        if reduced.size:
            right = np.concatenate([sums[each] for each in reduced.others]) - reduced.spread(means)
            if self.is_direct:
                found, left = self.whitener @ (self.whitener.T @ right), 0 * right
                reach = np.einsum("ij,ij->i", self.whitener, self.whitener) * reduced.weights
                error = ROUNDOFF * lengths * np.sqrt(reach.max())
            else:
                found, left, error = self._iterated(self.consistent(right), lengths)
            # With this last part, the products are wrong only by the square of the solve's error.
            explained += right.T @ found + found.T @ left
            means -= reduced.means(found)
            for factor, span in reduced.spans.items():
                by_factor[factor] = found[span]
        return Effects(by_factor, (explained + explained.T) / 2, error)

    def _iterated(self, right: Floats, lengths: Floats) -> tuple[Floats, Floats, Floats]:
        reduced, search = self.reduced, _Gradients(self, right, lengths)
        writing, using = reduced.writing_cost()
        if self._precondition is None:
            if writing > _CHEAP_WRITING * using:
                self._precondition = self._preconditioner(None)
                if search.run(self._precondition, MOST_STEPS, while_quick=writing < _MOST_WRITING):
                    return search.result()
            self._precondition = self._preconditioner(_CHEAP_FACTORING)
        if not search.run(self._precondition, min(_PATIENT_STEPS, MOST_STEPS)):
            if writing < _MOST_WRITING:
                self._precondition = self._preconditioner(_MOST_FACTORING)
            if not search.run(self._precondition, MOST_STEPS):
                raise NotConverged
        return search.result()

    def _preconditioner(self, most_work: float | None) -> Preconditioner:
        """Each factor's own block of S, where it can be factored with so much work."""
        reduced, factored = self.reduced, []
        # One level in each component is held in place, which makes a block invertible.
        held = np.zeros(reduced.size)
        for factor, span in reduced.spans.items():
            levels = np.unique(self.components[factor][1], return_index=True)[1]
            held[span][levels] = reduced.weights[span][levels]
            if most_work is not None:
                block = csr_array(reduced.block(factor, factor) + diags_array(held[span]))
                if _factoring_work(block) <= most_work * block.nnz:
                    factored.append((span, _factored(block, reduced.weights[span])))
        diagonal = np.maximum(reduced.diagonal(), 1e-9 * reduced.weights)[:, None]

        def precondition(left: Floats) -> Floats:
            result = left / diagonal
            for span, solve in factored:
                result[span] = solve(left[span])
            return result

        return precondition

    @lazy
    def _members(self) -> Table:
        """A row for each component of each factor: mixes of levels that S is known to ignore."""
        labels = [self.components[each][1] for each in self.reduced.others]
        starts = np.cumsum([0, *(each.max() + 1 for each in labels)])
        rows = np.concatenate([each + start for each, start in zip(labels, starts, strict=False)])
        return csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))))

    def consistent(self, left: Floats) -> Floats:
        """Without the rounding that no solution could remove, and that would lead it astray."""
        members, weights = self._members, self.reduced.weights[:, None]
        result: Floats = left - weights * (members.T @ (members @ left / (members @ weights)))
        return result


class _Gradients:
    """Conjugate gradients, for all the columns side by side."""

    def __init__(self, solver: Solver, right: Floats, lengths: Floats) -> None:
        self._solver, self._lengths = solver, lengths
        self._found, self._left = np.zeros(right.shape, order="F"), right.copy("F")
        self._weights = solver.reduced.weights[:, None]
        # The least curvature met, as a share of the weights: it says how far off a solution may be.
        self._flattest = 1.0

    def run(self, precondition: Preconditioner, steps: int, while_quick: bool = False) -> bool:
        """Whether it converged. It starts from where the last run stopped."""
        direction, before = np.zeros_like(self._left), np.ones(len(self._lengths))
        goal, misses = _TOLERANCE * self._lengths, self._misses()
        for step in range(steps):
            if not (active := misses > goal).any():
                return True
            guess = precondition(self._left) * active
            now = _dots(self._left, guess)
            direction = guess + direction * np.divide(now, before, where=active, out=0 * now)
            moved = self._solver.reduced.times(direction)
            curvature = _dots(direction, moved)
            if not (curvature[active] > 0).all():
                return False
            sizes = _dots(direction, direction * self._weights)
            self._flattest = min(self._flattest, (curvature[active] / sizes[active]).min())
            length = np.divide(now, curvature, where=active, out=0 * now)
            self._found += length * direction
            self._left -= length * moved
            if step % 4 == 3:
                self._left[:] = self._solver.consistent(self._left)
            before, earlier, misses = now, misses, self._misses()
            if while_quick and step >= 2 and (misses > earlier / 2)[active].all():
                return False
        return not (misses > goal).any()

    def result(self) -> tuple[Floats, Floats, Floats]:
        error = np.maximum(self._misses(), ROUNDOFF * self._lengths) / self._flattest**0.5
        return self._found, self._left, error

    def _misses(self) -> Floats:
        misses: Floats = np.sqrt(_dots(self._left, self._left / self._weights))
        return misses


def _dots(a: Floats, b: Floats) -> Floats:
    result: Floats = np.vecdot(a.T, b.T)
    return result


def _factoring_work(block: Table) -> float:
    """A bound, from how near to the diagonal the entries can be brought."""
    places = np.empty(block.shape[0], dtype=np.intp)
    places[reverse_cuthill_mckee(block, symmetric_mode=True)] = np.arange(len(places))
    widths = places - np.minimum.reduceat(places[block.indices], block.indptr[:-1])
    return float(np.square(widths, dtype=float).sum())


def _factored(block: Table, weights: Floats) -> Preconditioner:
    from scipy.sparse.linalg import splu

    # Weights of very different sizes can leave it singular but for this.
    block = (block + diags_array(1e-13 * weights)).tocsc()
    factors = splu(block, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    solve: Preconditioner = factors.solve
    return solve
