"""A stepwise search over curves and products, on cross products.

Each block's coefficients are taken as draws about zero, with a variance of the block's own. So a
block that the rows show clearly keeps its size, and a faint one is shrunk. A model is judged by
how likely it makes the data, which comes to a misfit of `n log(SSE + penalty) + log det`.

In each round the residuals suggest moves, whose columns join the pool. The best is then made,
for as long as any gains more than a cost, which allows for the many that were tried.
"""

import heapq
from collections.abc import Iterable, Sequence
from math import inf, log
from typing import NamedTuple

import numpy as np

from plainfit.data.passes.progress import Progress
from plainfit.errors import counted
from plainfit.linalg import Floats, Indices
from plainfit.selection.pool import Pool, width_of
from plainfit.selection.structure import Key, Move, Slot, Structure
from plainfit.selection.submodel import Submodel
from plainfit.selection.suggestions import Stage, suggested
from plainfit.selection.variables import Variable
from plainfit.summaries.groups import sums_by_group

MOST_TERMS, _SPARE_TERMS = 40, 8
# For a term of one, two and three variables: the cost on the term, and on each of its blocks.
_TERM_COST = (-1, 5.0, 9.0)
_BLOCK_COST = (1.5, 1.0, 2.0)
# However many the rows, a term must remove this share of the SSE, and a block a third of it.
_SLIGHT = 0.0007
# An unclipped base must gain this much, and remove this share, where a column has wild values.
_RISKY_COST, _RISKY_SHARE = 8, 0.05
# Even unshrunk, no new row may get a variance from a term of over this many residual variances.
_MOST_VARIANCE = 1_000
_WILD_RESIDUAL = 3
# A block's variance is drawn towards this share of the residuals', as if by so many coefficients.
_USUAL_VARIANCE, _USUAL_WEIGHT = 0.02, 2
_MOST_ROUNDS = 10
# A move that loses this share of a term's least cost is not tried again in the same stage.
_HOPELESS = 0.8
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
    def __init__(
        self, variables: Sequence[Variable], pool: Pool, response: int, groups: Indices | None
    ) -> None:
        self.variables, self.pool, self.response = variables, pool, response
        self.structure = Structure({}, [bases[0] for bases in variables])
        self.penalties = np.zeros(1)
        """What is added to the squares of each of the model's columns."""
        self.fit = self._plain = Submodel.of(pool.gram, np.zeros(1, dtype=np.intp), response, 0.0)
        # Among more candidates than rows, some look good by chance alone.
        self._crowding = 2 * log(1 + 10 * (len(variables) / pool.rows) ** 2)
        self._groups, self._is_winsorized = groups, False
        self._actual = pool.columns[response].copy()
        self._floor = 1e-13 * pool.rows
        self._rejected: set[Move] = set()

    def run(self, stage: Stage, most_width: int, progress: Progress) -> None:
        pool = self.pool
        self._rejected.clear()
        for _ in range(_MOST_ROUNDS):
            if self.fit.sse <= self._floor:
                break
            residuals = self._winsorized(_WILD_RESIDUAL if stage > Stage.LINES else inf)
            moves = suggested(self.variables, self.structure, pool, residuals, stage)
            gain = self._descend(self._admitted(moves, most_width))
            self._retune()
            progress.tell(counted(len(self.structure.levels), "term"))
            if gain <= 3 * max(_SLIGHT * pool.rows, 1):
                break
        if self._is_winsorized:
            self._winsorized(inf)

    def _winsorized(self, bound: float) -> Floats:
        """The residuals, with the response drawn in to within so many of their usual size.

        Otherwise terms would join only to reach a few wild rows.
        """
        fitted = self.pool.mixed(self.fit.columns, self.fit.coefficients)
        residuals: Floats = self._actual - fitted
        if bound < inf:
            for _ in range(2):
                reach = bound * np.sqrt(np.mean(residuals**2))
                residuals = residuals.clip(-reach, reach)
        if bound < inf or self._is_winsorized:
            self.pool.replace(self.response, fitted + residuals)
            self.fit, self._is_winsorized = self.fit.changed(_NONE, _NONE, 0.0), bound < inf
        return residuals

    def prune(self) -> None:
        """Drop what later terms have made idle, and then the least useful of too many."""
        while drops := [
            s for slot in self.structure.levels if (s := self._tried(Move(slot, None)))
        ]:
            best = max(drops, key=lambda step: step.gain)
            if best.gain <= 0 and len(self.structure.levels) <= MOST_TERMS:
                break
            self._take(best)
        self._retune(3)

    def _admitted(self, moves: Iterable[Move], most_width: int) -> list[Move]:
        """Those whose columns the pool has room for, which it is then given."""
        new: dict[Key, None] = {}
        room, admitted = most_width - self.pool.width, []
        for move in dict.fromkeys(moves):
            if move in self._rejected or (found := self.structure.after(move)) is None:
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
        far = _HOPELESS * max(_SLIGHT * self.pool.rows, 10)
        self._rejected.update(moves[at] for gain, at in tried if gain < -far)
        while heap:
            move = moves[at := heapq.heappop(heap)[1]]
            if (step := self._tried(move)) is None or step.gain <= 0:
                continue
            if heap and step.gain < -0.9 * heap[0][0]:
                heapq.heappush(heap, (-step.gain, at))
            elif self._is_safe(step) and self._holds_between_groups(step):
                self._take(step)
                total += step.gain
            else:
                self._rejected.add(move)
        return total

    def _tried(self, move: Move) -> _Step | None:
        if (found := self.structure.after(move)) is None or not (change := self._change(*found)):
            return None
        (cost, joining, leaving), structure, rows = change, found[0], self.pool.rows
        is_full = len(structure.levels) > MOST_TERMS + _SPARE_TERMS
        if len(joining) > len(leaving) and (
            is_full or 2 * (len(self.penalties) + len(joining)) > rows
        ):
            return None
        left, penalties = self.fit.left_of(joining, leaving), np.empty(0)
        misfit = rows * log(max(left[-1, -1], self._floor))
        if len(joining):
            misfit, penalties = self._likeliest(left, self.pool.size[joining])
        if len(leaving):
            shares = self.fit.inverse[leaving[:, None], leaving] * self.penalties[leaving]
            misfit += np.linalg.slogdet(shares)[1]
        gain = rows * log(max(self.fit.sse, self._floor)) - misfit - cost
        return _Step(gain, structure, joining, leaving, penalties)

    def _change(self, after: Structure, slots: list[Slot]) -> tuple[float, Indices, Indices] | None:
        """The cost, and the columns that join and leave. None if the pool lacks some."""
        places, slight = self.pool.places, _SLIGHT * self.pool.rows
        cost, joining, leaving = 0.0, [_NONE], [_NONE]
        for slot in slots:
            old, new, order = self.structure.keys(slot), after.keys(slot), len(slot) - 1
            for sign, keys, others, columns in ((1, new, old, joining), (-1, old, new, leaving)):
                own = [key for key in keys if key not in others]
                if not all(map(places.__contains__, own)):
                    return None
                columns += map(places.__getitem__, own)
                cost += sign * len(own) * (_BLOCK_COST[order] + slight / 3)
                if keys:
                    is_risky = not order and keys[0][0][0].is_risky
                    cost += sign * (
                        _TERM_COST[order]
                        + self._crowding
                        + slight
                        + max(_RISKY_COST, _RISKY_SHARE * self.pool.rows) * is_risky
                    )
        gone = _NONE
        if leaving[1:]:
            gone = np.flatnonzero(
                (self.fit.columns == np.concatenate(leaving)[:, None]).any(axis=0)
            )
        return cost, np.concatenate(joining), gone

    def _likeliest(self, left: Floats, sizes: Floats) -> tuple[float, Floats]:
        """The misfit with some new columns, and their penalties, at the best of the variances."""
        # Not by SciPy, whose own BLAS threads would spin on the cores that NumPy's need.
        squares, axes = np.linalg.eigh(left[:-1, :-1] * sizes * sizes[:, None])
        along, sse = np.square((left[-1, :-1] * sizes) @ axes), left[-1, -1]
        grown = np.maximum(squares, 0.0) * _VARIANCES
        rest = np.maximum(sse - (_VARIANCES / (1 + grown)) @ along, self._floor)
        misfits = self.pool.rows * np.log(rest) + np.log1p(grown).sum(axis=1)
        best = misfits.argmin()
        return float(misfits[best]), 1 / (_VARIANCES[best] * sizes**2)

    def _is_safe(self, step: _Step) -> bool:
        """So that the formula is still a sound one when a user fits it by least squares."""
        if not len(step.joining):
            return True
        left, reach = (
            self._plain.left_of(step.joining, step.leaving)[:-1, :-1],
            self.pool.reach[step.joining],
        )
        least = np.maximum(reach**2 / _MOST_VARIANCE, 1e-7 * self.pool.rows)
        return bool(np.linalg.eigvalsh(left - np.diag(least))[0] > 0)

    def _holds_between_groups(self, step: _Step) -> bool:
        """Rows of a group are alike, so a term could gain just by telling the groups apart."""
        if self._groups is None or len(step.joining) <= len(step.leaving):
            return True
        pool = self.pool
        kept = self._plain.changed(_NONE, step.leaving, 0.0)
        wanted = np.append(step.joining, self.response)
        slopes = pool.gram[wanted[:, None], kept.columns] @ kept.inverse
        left = pool.columns[wanted] - slopes @ pool.columns[kept.columns]
        whitened = np.linalg.solve(np.linalg.cholesky(left[:-1] @ left[:-1].T), left[:-1])
        scores = sums_by_group(whitened, left[-1], self._groups, int(self._groups.max()) + 1)
        # By chance alone, the sum's square would be about the sum of the squares.
        wanted_ratio = min(2 + 2 / len(step.joining), np.count_nonzero(scores[:, 0]) / 2)
        return bool(np.sum(scores.sum(axis=0) ** 2) > wanted_ratio * np.sum(scores**2))

    def _take(self, step: _Step) -> None:
        _, self.structure, joining, leaving, penalties = step
        self.penalties = np.append(np.delete(self.penalties, leaving), penalties)
        self.fit = self.fit.changed(joining, leaving, penalties)
        self._plain = self._plain.changed(joining, leaving, 0.0)

    def _retune(self, rounds: int = 1) -> None:
        """MacKay's update of every block's variance, now that the others have changed."""
        pool, columns = self.pool, self.fit.columns
        blocks, usual = pool.block[columns], _USUAL_VARIANCE * pool.size[columns] ** 2
        for _ in range(rounds):
            slopes, used = self.fit.coefficients, 1 - self.penalties * self.fit.inverse.diagonal()
            sse = max(self.fit.sse - self.penalties @ slopes**2, self._floor)
            squares = np.bincount(blocks, slopes**2)[blocks] * (pool.rows - used.sum()) / sse
            counts = np.bincount(blocks, used)[blocks]
            penalties = (counts + _USUAL_WEIGHT) / (squares + _USUAL_WEIGHT * usual)
            self.penalties = penalties * (blocks > 0)
            self.fit = Submodel.of(pool.gram, columns, self.response, self.penalties)
        # Afresh, so that the rounding of updates does not build up.
        self._plain = Submodel.of(pool.gram, columns, self.response, 0.0)
