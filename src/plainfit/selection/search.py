"""A stepwise search over curves and products, on cross products.

Each block's coefficients are taken as draws about zero, with a variance of the block's own. So a
block that the rows show clearly keeps its size, and a faint one is shrunk. A model is judged by how
likely it makes the data: twice the log of that is `-n log(SSE + penalty) - log det`, but for constants.

In each round the residuals suggest moves, whose columns join the pool. The best move is then made,
for as long as any gains more than a toll, which allows for the many that were tried.
"""

import heapq
from collections.abc import Iterable, Sequence
from math import log
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dsyev

from plainfit.linalg import Floats, Indices
from plainfit.linalg.submodels import Submodel
from plainfit.selection.pool import Pool, width_of
from plainfit.selection.structure import Key, Move, Structure
from plainfit.selection.suggestions import Stage, suggested
from plainfit.selection.variables import E, Variable

MOST_TERMS, _SPARE_TERMS = 40, 8
# For a term of one, two and three variables: the toll on the term, and on each of its blocks.
_TERM_TOLL = (E("T1", 0.5), E("T2", 5.0), E("T3", 9.0))
_BLOCK_TOLL = (E("C1", 0.5), E("C2", 1.0), E("C3", 2.0))
# However many the rows, a term must remove this share of the squared error, and a block a third of it.
_SLIGHT = E("SL", 0.001)
_RISKY_TOLL = E("LB", 2.0)
# Even unshrunk, no new row may get a variance from a term of over this many residual variances.
_MOST_VARIANCE = (E("P1", 300), E("P2", 30), E("P2", 30))
_MOST_ROUNDS = 10
# The variances that a new block may have, over the residuals'.
_VARIANCES = np.logspace(-5, 2, 15)[:, None]
_NONE: Indices = np.empty(0, dtype=np.intp)


class _Step(NamedTuple):
    gain: float
    structure: Structure
    joining: Indices
    leaving: Indices
    """Places among the model's columns."""
    penalties: Floats
    """Of those joining."""


class Search:
    def __init__(self, variables: Sequence[Variable], pool: Pool, response: int) -> None:
        self.variables, self.pool, self.response = variables, pool, response
        self.structure = Structure({}, [each.bases[0] for each in variables])
        self.penalties = np.zeros(1)
        """What is added to the squares of each of the model's columns."""
        self.fit = self._plain = Submodel(pool.gram, np.zeros(1, dtype=np.intp), response)
        self._floor = 1e-13 * pool.rows
        self._hopeless: set[Move] = set()

    def run(self, stage: Stage, most_width: int) -> None:
        pool = self.pool
        self._hopeless.clear()
        for _ in range(_MOST_ROUNDS):
            if self.fit.sse <= self._floor:
                return
            mix = np.append(-self.fit.coefficients, 1.0)
            residuals = pool.mixed(np.append(self.fit.columns, self.response), mix)
            moves = suggested(self.variables, self.structure, pool, residuals, stage)
            gain = self._descend(self._admitted(moves, most_width))
            self._retune()
            if gain <= E("ST", 3) * max(_SLIGHT * pool.rows, 1):
                return

    def prune(self) -> None:
        """Drop what later terms have made idle, and then the least useful of too many."""
        while drops := [s for slot in self.structure.levels if (s := self._tried(Move(slot, None)))]:
            best = max(drops, key=lambda step: step.gain)
            if best.gain <= 0 and len(self.structure.levels) <= MOST_TERMS:
                break
            self._take(best)
        self._retune()

    def _admitted(self, moves: Iterable[Move], most_width: int) -> list[Move]:
        """Those whose columns the pool has room for, which it is then given."""
        new: dict[Key, None] = {}
        room, admitted = most_width - self.pool.width, []
        for move in dict.fromkeys(moves):
            if move in self._hopeless or (found := self.structure.after(move)) is None:
                continue
            keys = (key for slot in found[1] for key in found[0].keys(slot))
            lacking = [key for key in keys if key not in self.pool.places and key not in new]
            if not lacking or (width := sum(map(width_of, lacking))) <= room:
                new |= dict.fromkeys(lacking)
                room -= width if lacking else 0
                admitted.append(move)
        self.pool.add(new)
        return admitted

    def _descend(self, moves: list[Move]) -> float:
        """Gains seldom rise as terms join, so only the leading move is worked out again."""
        tried = [(step.gain, at) for at, move in enumerate(moves) if (step := self._tried(move))]
        heap, total = sorted((-gain, at) for gain, at in tried if gain > 0), 0.0
        self._hopeless.update(moves[at] for gain, at in tried if gain < -E("HP", 1e9))
        while heap:
            move = moves[at := heapq.heappop(heap)[1]]
            if (step := self._tried(move)) is None or step.gain <= 0:
                continue
            if heap and step.gain < -0.9 * heap[0][0]:
                heapq.heappush(heap, (-step.gain, at))
            elif self._is_safe(step, len(move.slot)):
                self._take(step)
                total += step.gain
            else:
                self._hopeless.add(move)
        return total

    def _tried(self, move: Move) -> _Step | None:
        if (found := self.structure.after(move)) is None or not (change := self._change(*found)):
            return None
        (toll, joining, leaving), structure, rows = change, found[0], self.pool.rows
        is_full = len(structure.levels) > MOST_TERMS + _SPARE_TERMS
        if len(joining) > len(leaving) and (is_full or 2 * (len(self.penalties) + len(joining)) > rows):
            return None
        left, penalties = self.fit.left_of(joining, leaving), np.empty(0)
        misfit = rows * log(max(left[-1, -1], self._floor))
        if len(joining):
            misfit, penalties = self._likeliest(left, self.pool.size[joining])
        if len(leaving):
            shares = self.fit.inverse[leaving[:, None], leaving] * self.penalties[leaving]
            misfit += np.linalg.slogdet(shares)[1]
        gain = rows * log(max(self.fit.sse, self._floor)) - misfit - toll
        return _Step(gain, structure, joining, leaving, penalties)

    def _change(self, after: Structure, slots: list[tuple[int, ...]]) -> tuple[float, Indices, Indices] | None:
        """The toll, and the columns that join and leave. None if the pool lacks some."""
        places, slight = self.pool.places, _SLIGHT * self.pool.rows
        toll, joining, leaving = 0.0, [_NONE], [_NONE]
        for slot in slots:
            old, new, order = self.structure.keys(slot), after.keys(slot), len(slot) - 1
            for sign, keys, others, columns in ((1, new, old, joining), (-1, old, new, leaving)):
                own = [key for key in keys if key not in others]
                if not all(map(places.__contains__, own)):
                    return None
                columns += map(places.__getitem__, own)
                toll += sign * len(own) * (_BLOCK_TOLL[order] + slight / 3)
                if keys:
                    is_risky = not order and keys[0][0][0].is_risky
                    toll += sign * (_TERM_TOLL[order] + slight + max(8, 0.05 * self.pool.rows) * is_risky)
        gone = _NONE
        if leaving[1:]:
            gone = np.flatnonzero((self.fit.columns == np.concatenate(leaving)[:, None]).any(axis=0))
        return toll, np.concatenate(joining), gone

    def _likeliest(self, left: Floats, sizes: Floats) -> tuple[float, Floats]:
        """The misfit with some new columns, and their penalties, at the best of the variances."""
        squares, axes, _ = dsyev(left[:-1, :-1] * sizes * sizes[:, None])
        along, sse = np.square((left[-1, :-1] * sizes) @ axes), left[-1, -1]
        grown = np.maximum(squares, 0.0) * _VARIANCES
        rest = np.maximum(sse - (_VARIANCES / (1 + grown)) @ along, self._floor)
        misfits = self.pool.rows * np.log(rest) + np.log1p(grown).sum(axis=1)
        best = misfits.argmin()
        return float(misfits[best]), 1 / (_VARIANCES[best] * sizes**2)

    def _is_safe(self, step: _Step, order: int) -> bool:
        """So that the formula is still a sound one when a user fits it by least squares."""
        if not len(step.joining):
            return True
        left, reach = self._plain.left_of(step.joining, step.leaving)[:-1, :-1], self.pool.reach[step.joining]
        least = np.maximum(reach**2 / _MOST_VARIANCE[order - 1], 1e-7 * self.pool.rows)
        return not dpotrf(left - np.diag(least))[1]

    def _take(self, step: _Step) -> None:
        columns = np.append(np.delete(self.fit.columns, step.leaving), step.joining)
        self.structure, self._plain = step.structure, Submodel(self.pool.gram, columns, self.response)
        self._refit(columns, np.append(np.delete(self.penalties, step.leaving), step.penalties))

    def _refit(self, columns: Indices, penalties: Floats) -> None:
        self.penalties, self.fit = penalties, Submodel(self.pool.gram, columns, self.response, penalties)

    def _retune(self) -> None:
        """MacKay's update of every block's variance, now that the others have changed."""
        blocks, rows = self.pool.block[self.fit.columns], self.pool.rows
        for _ in range(2):
            slopes, used = self.fit.coefficients, 1 - self.penalties * self.fit.inverse.diagonal()
            variance = max(self.fit.sse - self.penalties @ slopes**2, self._floor) / (rows - used.sum())
            sizes = np.bincount(blocks, slopes**2)[blocks] + 1e-200
            penalties = (variance * np.bincount(blocks, used)[blocks] / sizes).clip(1e-12, 10 * rows)
            self._refit(self.fit.columns, penalties * (blocks > 0))
