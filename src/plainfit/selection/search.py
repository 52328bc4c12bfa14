"""A stepwise search over curves and products, on cross products.

A model gives each of its terms a level for each variable in it:

    {(area,): (2,), (town,): (0,), (area, town): (0, 0)}   ->   ns(area, 4) + town + area:town

A product never stands without its parts, at its own levels or higher. In each round, the residuals
suggest moves, whose columns join the pool. The best move is then made, for as long as any lowers
`n log(SSE)` by more than its penalty.
"""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, count, product
from math import inf, log
from typing import NamedTuple, TypeAlias

import numpy as np

from plainfit.formula import Term
from plainfit.linalg import Floats, Indices
from plainfit.linalg.submodels import Submodel, fold_coefficients, with_columns
from plainfit.selection.pool import Pool
from plainfit.selection.variables import Base, Variable
import os
E = lambda k, d: float(os.environ.get(k, d))

Slot: TypeAlias = tuple[int, ...]
Levels: TypeAlias = tuple[int, ...]
# The product of one block from each of some bases.
Key: TypeAlias = tuple[tuple[Base, int], ...]

MOST_TERMS = 40
# What a coefficient must gain, in a term of one, two and three variables; and a new term itself.
_PER_COLUMN, _PER_TERM = (E("C1",3.0), E("C2",4.0), E("C3",5.0)), (E("T1",1.0), E("T2",6.0), E("T3",10.0))
# A term must also remove this share of the squared error, however many the rows.
_SLIGHT = E("SL",0.001)
_LATER_BASE = E("LB",2.0)
_MOST_ROUNDS, _MOST_PRODUCT_COLUMNS = 12, 64
_NEW_PRODUCTS = int(E("NP",24))
_NONE: Indices = np.empty(0, dtype=np.intp)


class Move(NamedTuple):
    slot: Slot
    levels: Levels | None
    """None to drop the term."""
    base: Base | None = None
    """For a term of one variable."""


@dataclass(frozen=True)
class Terms:
    levels: Mapping[Slot, Levels]
    bases: Sequence[Base]

    def keys(self, slot: Slot) -> Iterator[Key]:
        if (top := self.levels.get(slot)) is not None:
            for levels in product(*(range(level + 1) for level in top)):
                yield tuple((self.bases[at], level) for at, level in zip(slot, levels, strict=True))

    def term(self, slot: Slot) -> Term:
        pairs = zip(slot, self.levels[slot], strict=True)
        return tuple(self.bases[at].term(level) for at, level in pairs)

    def after(self, move: Move) -> "tuple[Terms, list[Slot]] | None":
        """With the slots that change. None if the move would leave a product without its parts."""
        slot, wanted, base = move
        levels, bases, changed = dict(self.levels), self.bases, [slot]
        is_rebased = base is not None and base is not bases[slot[0]]
        if slot in levels:
            for other, own in levels.items():
                if len(other) > len(slot) and all(at in other for at in slot):
                    if wanted is None or is_rebased:
                        return None
                    if any(own[other.index(at)] > w for at, w in zip(slot, wanted, strict=True)):
                        return None
        if wanted is None:
            return (Terms(levels, bases), changed) if levels.pop(slot, None) else None
        if base is not None and is_rebased:
            bases = [base if at == slot[0] else each for at, each in enumerate(bases)]
        elif levels.get(slot) == wanted:
            return None
        levels[slot] = wanted
        for size in range(1, len(slot)):
            for part in combinations(zip(slot, wanted, strict=True), size):
                sub, least = zip(*part, strict=True)
                if (raised := tuple(map(max, least, levels.get(sub, least)))) != levels.get(sub):
                    levels[sub] = raised
                    changed.append(sub)
        return Terms(levels, bases), changed


class Step(NamedTuple):
    terms: Terms
    columns: Indices
    slot: Slot


class Search:
    def __init__(self, variables: Sequence[Variable], pool: Pool, response: int) -> None:
        self.variables, self.pool, self.response = variables, pool, response
        self.terms = Terms({}, [each.bases[0] for each in variables])
        self.fit = Submodel(pool.gram, np.zeros(1, dtype=np.intp), response)
        self.steps = [Step(self.terms, self.fit.columns, ())]
        self.curves = False
        self._floor = 1e-13 * self.fit.sse
        self._later = {base for each in variables for base in each.bases[1:] if not getattr(base.node, "function", "").startswith("log") or E("LL", 0)}

    def run(self, most_factors: int, most_width: int) -> None:
        """With terms of up to so many variables, and a pool of up to that width."""
        for _ in range(_MOST_ROUNDS):
            before = self._misfit(self.fit.sse)
            if self.fit.sse > self._floor:
                self._descend(self._admitted(self._suggested(most_factors), most_width))
            if abs(before - self._misfit(self.fit.sse)) <= 2 * _SLIGHT * self.pool.rows * E("ST",1):
                break

    def prune(self) -> None:
        while len(self.terms.levels) > MOST_TERMS:
            drops = (self._tried(Move(slot, None)) for slot in self.terms.levels)
            self._take(max(filter(None, drops), key=lambda each: each[0])[1])

    def held_out(self) -> Floats:
        """Each row's prediction from the other folds, by the terms that were found."""
        pool, columns = self.pool, self.fit.columns
        slopes = fold_coefficients(list(pool.by_fold), columns, self.response)[0]
        pairs = zip(slopes, pool.folds, strict=True)
        return np.concatenate([pool.unweighted(columns, *pair) for pair in pairs])

    def _misfit(self, sse: float) -> float:
        return self.pool.rows * log(max(sse, self._floor, 1e-300))

    def _descend(self, moves: list[Move]) -> None:
        """Gains seldom rise as terms join, so only the leading move is worked out again."""
        tried = ((self._tried(move), at) for at, move in enumerate(moves))
        heap = [(-found[0], at) for found, at in tried if found and found[0] > 0]
        heapq.heapify(heap)
        while heap:
            at = heapq.heappop(heap)[1]
            if (found := self._tried(moves[at])) is None or found[0] <= 0:
                continue
            if heap and found[0] < -E("LZ",0.9) * heap[0][0]:
                heapq.heappush(heap, (-found[0], at))
            elif self._holds(found[1]):
                self._take(found[1])

    def _holds(self, step: Step) -> bool:
        if len(step.slot) < E("G", 9):
            return True
        pool = self.pool
        fit = Submodel(pool.gram, step.columns, self.response)
        X = pool.columns[step.columns]
        e = pool.columns[self.response] - fit.coefficients @ X
        h = np.einsum("ij,ij->j", fit._inverse @ X, X)
        new = (e / np.maximum(1 - h, 1e-6)) ** 2
        if not hasattr(self, "_loo"):
            self._loo = pool.columns[self.response] ** 2 / (1 - 1/pool.rows)**2
            self._h = np.zeros(pool.rows)
        d = self._loo - new
        t = d.sum() / max(np.sqrt(len(d)) * d.std(), 1e-300)
        z = (E("Z1", 0.25), E("Z2", 1.0), E("Z3", 1.5))[len(step.slot) - 1]
        if len(step.slot) == 1 and step.slot in self.terms.levels:
            z = E("ZS", 0.6)
        ok = t > z and not ((h > E("H", 0.6)) & (h - self._h > 0.1)).any()
        if len(step.columns) < len(self.fit.columns):
            ok = t > -E("ZD", 1.0)
        if ok:
            self._loo, self._h = new, h
        return ok

    def _take(self, step: Step) -> None:
        self.terms, self.fit = step.terms, Submodel(self.pool.gram, step.columns, self.response)
        self.steps.append(step)

    def _tried(self, move: Move) -> tuple[float, Step] | None:
        """Its gain, net of the penalty. None if it cannot be made."""
        if (found := self.terms.after(move)) is None:
            return None
        (terms, changed), pool, own = found, self.pool, self.fit.columns
        penalty, added, dropped = 0.0, [_NONE], [_NONE]
        for slot in changed:
            old, new, order = list(self.terms.keys(slot)), list(terms.keys(slot)), len(slot) - 1
            for sign, keys, others, columns in ((1, new, old, added), (-1, old, new, dropped)):
                for key in keys:
                    if key not in others:
                        if key not in pool.places:
                            return None
                        columns.append(pool.places[key])
                        penalty += sign * len(columns[-1]) * _PER_COLUMN[order]
                        penalty += sign * _SLIGHT * pool.rows * E("SB",0.3)
                if keys:
                    penalty += sign * (_PER_TERM[order] + _SLIGHT * pool.rows)
                    penalty += sign * _LATER_BASE * (not order and keys[0][0][0] in self._later)
        joining, leaving = np.concatenate(added), np.concatenate(dropped)
        width = len(own) + len(joining) - len(leaving)
        if len(joining) and (2 * width > pool.rows or len(terms.levels) > MOST_TERMS + E("EX",8)):
            return None
        places = np.flatnonzero((own == leaving[:, None]).any(axis=0)) if len(leaving) else _NONE
        left = self.fit.left_of(joining, places)
        sse, new_columns = with_columns(left, slice(-1), np.maximum(pool.gram.diagonal()[joining] * 1e2, pool.least[joining] / 1e-9))
        if len(new_columns) < len(joining):
            return None
        gain = (self._misfit(self.fit.sse) - self._misfit(sse)) * (1 - width / pool.rows) - penalty
        columns = np.append(np.delete(own, places) if len(places) else own, joining)
        return gain, Step(terms, columns, move.slot)

    def _admitted(self, moves: Iterable[Move], most_width: int) -> list[Move]:
        """Those whose columns the pool has room for, which it is then given."""
        blocks: dict[Key, Floats] = {}
        room, admitted = most_width - self.pool.width, []
        for move in dict.fromkeys(moves):
            if (found := self.terms.after(move)) is None:
                continue
            keys = [key for slot in found[1] for key in found[0].keys(slot)]
            keys = [key for key in keys if key not in self.pool.places and key not in blocks]
            if keys and room <= 0:
                continue
            size = sum(np.prod([len(base.block(level)) for base, level in key]) for key in keys)
            if size <= room:
                blocks |= {key: reduce(_crossed, (b.block(at) for b, at in key)) for key in keys}
                room -= size
                admitted.append(move)
        if blocks:
            self.pool.add(blocks)
            for key in blocks:
                sizes = reduce(np.multiply.outer, (b.reach(at) for b, at in key)).ravel()
                self.pool.least[self.pool.places[key]] = sizes**2 * (E("P1", 0.01) if len(key) == 1 else E("P2", 0.1))
        return admitted

    def _suggested(self, most_factors: int) -> Iterator[Move]:
        """The most promising first."""
        pool, levels, every = self.pool, self.terms.levels, slice(None)
        columns = np.append(self.fit.columns, self.response)
        mix = np.zeros(pool.width)
        mix[columns] = np.append(-self.fit.coefficients, 1.0)
        residuals = mix @ pool.columns[: pool.width]
        residuals /= np.sqrt(np.mean(residuals**2))
        yield from (Move(slot, None) for slot in levels)
        for slot, own in levels.items():
            for at in range(len(slot)):
                if own[at]:
                    yield Move(slot, (*own[:at], own[at] - 1, *own[at + 1 :]))
        signs = [_unevenness(each.bases[0].bins, residuals) for each in self.variables]
        for at in np.argsort(signs)[::-1].tolist():
            yield from self._alone(at, signs[at])
        if most_factors > 1:
            yield from self._products(residuals, most_factors)

    def _alone(self, at: int, sign: float) -> Iterator[Move]:
        slot, variable, base = (at,), self.variables[at], self.terms.bases[at]
        (level,) = self.terms.levels.get(slot, (-1,))
        if level >= 0 or sign > E("S0",-9):
            for other in variable.bases if level >= 0 or sign > 1 else variable.bases[:1]:
                for each in {0, max(level, 0), max(level - 1, 0)}:
                    if not each or other.can_bend(each):
                        yield Move(slot, (each,), other)
        if self.curves and sign > (E("S1",0.5) if level >= 0 else E("S2",1.5)):
            for each in range(max(level + 1, 1), max(level, 0) + 3):
                if base.can_bend(each):
                    yield Move(slot, (each,), base)

    def _products(self, residuals: Floats, most_factors: int) -> Iterator[Move]:
        levels, bases = self.terms.levels, self.terms.bases
        found: list[tuple[float, Move]] = []
        for slot, own in levels.items():
            if len(slot) > 1:
                for raised in product((0, 1), repeat=len(slot)):
                    wanted = tuple(map(sum, zip(own, raised, strict=True)))
                    if any(raised) and self._allows(slot, wanted):
                        found.append((E("RU",8), Move(slot, wanted)))
        active = [slot[0] for slot in levels if len(slot) == 1]
        others = [at for at, each in enumerate(self.variables) if at not in active]
        parts = [(at, level) for at in active for level in (0, 1) if not level or bases[at].can_bend(1)]
        parts += [(at, 0) for at in others if not self.variables[at].is_category][: max(0, 100 - len(parts))]
        some = slice(None)
        blocks = [bases[at].block(level)[:8, some] for at, level in parts]
        parts, blocks = [p for p, b in zip(parts, blocks) if len(b)], [b for b in blocks if len(b)]
        if not parts:
            return
        features = np.vstack(blocks, dtype=np.float32)
        starts = np.cumsum([0, *map(len, blocks)])[:-1]
        squares = features * features
        weighted = features * residuals[some].astype(np.float32)
        sizes = squares @ squares.T
        scores = (weighted @ features.T) ** 2 / np.maximum(sizes, 1e-6) - 2
        scores = np.add.reduceat(np.add.reduceat(scores, starts, 0), starts, 1)
        fresh = []
        for i, j in zip(*np.nonzero(np.triu(scores) > 0), strict=True):
            (a, first), (b, second) = sorted((parts[i], parts[j]))
            slot, wanted = (a, b), (first, second)
            if a != b and slot not in levels and self._allows(slot, wanted):
                lacking = (a not in active) + (b not in active)
                fresh.append((float(scores[i, j]) - 4 * lacking - 2 * (first + second), Move(slot, wanted)))
        if most_factors > 2:
            lines = [i for i, (at, level) in enumerate(parts) if not level and at in active and len(blocks[i]) == 1]
            line_of = {parts[i][0]: starts[i] for i in lines}
            pairs = [s for s in levels if len(s) == 2 and all(at in line_of for at in s)]
            if pairs:
                both = np.array([features[line_of[a]] * features[line_of[b]] for a, b in pairs])
                z = (both @ weighted[starts[lines]].T) ** 2 / np.maximum((both * both) @ squares[starts[lines]].T, 1e-6)
                for i, j in zip(*np.nonzero(z > 6), strict=True):
                    slot = tuple(sorted({*pairs[i], parts[lines[j]][0]}))
                    if len(slot) == 3 and slot not in levels:
                        fresh.append((float(z[i, j]) - 6, Move(slot, (0, 0, 0))))
        fresh.sort(key=lambda each: -each[0])
        found += fresh[:_NEW_PRODUCTS]
        found.sort(key=lambda each: -each[0])
        yield from (move for _, move in found)
        seen = [key for key in self.pool.places if len(key) == 2]
        place = {base: at for at, base in enumerate(bases)}
        for key in seen:
            if all(base in place for base, _ in key):
                slot = tuple(place[base] for base, _ in key)
                if slot not in levels:
                    yield Move(slot, tuple(level for _, level in key))

    def _allows(self, slot: Slot, levels: Levels) -> bool:
        pairs = [(self.terms.bases[at], level) for at, level in zip(slot, levels, strict=True)]
        if not all(not level or base.can_bend(level) for base, level in pairs):
            return False
        width = np.prod([len(base.block(0)) * 2**level for base, level in pairs])
        return bool(width <= min(_MOST_PRODUCT_COLUMNS, self.pool.rows / 20 + 1))


def _crossed(left: Floats, right: Floats) -> Floats:
    return (left[:, None] * right).reshape(-1, left.shape[1])


def _unevenness(bins: Indices, residuals: Floats) -> float:
    """How far the bins' mean residuals lie from zero, in standard deviations of chance."""
    counts, sums = np.bincount(bins), np.bincount(bins, residuals)
    found = -inf
    for _ in range(2):
        used = counts > 0
        freedom = max(int(used.sum()) - 1, 1)
        found = max(found, (float((sums[used] ** 2 / counts[used]).sum()) - freedom) / (2 * freedom) ** 0.5)
        # Wider bins see a gentle curve better.
        edges = np.arange(0, len(counts), len(counts) // 5 + 1)
        counts, sums = np.add.reduceat(counts, edges), np.add.reduceat(sums, edges)
    return found
