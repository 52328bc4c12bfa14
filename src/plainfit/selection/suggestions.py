"""The moves worth trying next, from a quick look at the residuals. The best come first."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import combinations, product
from math import inf, prod

import numpy as np

from plainfit.linalg import Floats
from plainfit.selection.pool import Pool
from plainfit.selection.structure import Move, Structure
from plainfit.selection.variables import HIGHEST_LEVEL, Base, Variable

_NEW_PRODUCTS, _MOST_PRODUCT_COLUMNS = 24, 128
# Products are looked for among this many columns, this many of a category's, and so many rows.
_MOST_FEATURES, _MOST_OF_ONE, _MOST_ROWS = 200, 12, 10_000
# Where a finer form of a product that is in the model ranks among the new ones.
_FINER_SCORE = 8.0
_TWINS = 0.9


class Stage(IntEnum):
    """Simpler terms get the first chance to account for the response."""

    LINES, CURVES, PRODUCTS = range(3)


def suggested(
    variables: Sequence[Variable], model: Structure, pool: Pool, residuals: Floats, stage: Stage
) -> Iterator[Move]:
    residuals = residuals / np.sqrt(np.mean(residuals**2))
    for slot, own in model.levels.items():
        yield Move(slot, None)
        lowered = ((*own[:at], level - 1, *own[at + 1 :]) for at, level in enumerate(own) if level)
        yield from (Move(slot, levels) for levels in lowered)
    # With many rows, a term that is worth its cost shows more clearly.
    allowance = min(pool.rows / 10_000, 2)
    signs = [_unevenness(bases[0], residuals) - allowance for bases in variables]
    for at in np.argsort(signs)[::-1].tolist():
        yield from _alone(variables[at], at, model, signs[at], stage)
    if stage >= Stage.PRODUCTS:
        yield from _products(model, pool, residuals)


def _unevenness(base: Base, residuals: Floats) -> float:
    """How far the bins' mean residuals lie from zero, in standard deviations of chance."""
    counts, sums, found = base.bin_rows, np.bincount(base.bins, residuals), -inf
    for _ in range(2):
        freedom = max(int(np.count_nonzero(counts)) - 1, 1)
        found = max(found, (sums**2 @ (1 / np.maximum(counts, 1)) - freedom) / (2 * freedom) ** 0.5)
        # Wider bins see a gentle curve better.
        edges = np.arange(0, len(counts), len(counts) // 5 + 1)
        counts, sums = np.add.reduceat(counts, edges), np.add.reduceat(sums, edges)
    return found


def _alone(
    variable: Variable, at: int, model: Structure, sign: float, stage: Stage
) -> Iterator[Move]:
    slot, base = (at,), model.bases[at]
    (level,) = model.levels.get(slot, (-1,))
    for other in variable if level >= 0 or sign > 1 else [base]:
        for each in range(max(level - 1, 0), max(level, 0) + 1):
            if other.can_bend(each):
                yield Move(slot, (each,), other)
    if stage >= Stage.CURVES and sign > (0 if level >= 0 else 1.5):
        # Where the sign is clear, a fine curve may gain though the coarser ones do not.
        finer = range(max(level, 0) + 1, HIGHEST_LEVEL + 1)[: 2 if sign < 2 else None]
        yield from (Move(slot, (each,), base) for each in finer if base.can_bend(each))


def _products(model: Structure, pool: Pool, residuals: Floats) -> Iterator[Move]:
    found = [(_FINER_SCORE, move) for move in _finer_products(model)]
    found += _varying_slopes(model, residuals)
    fresh = sorted(_new_products(model, residuals), key=lambda each: -each[0])
    found += [each for each in fresh if _is_sound(model, each[1], pool.rows)][:_NEW_PRODUCTS]
    found.sort(key=lambda each: -each[0])
    yield from (move for _, move in found if _is_sound(model, move, pool.rows))
    # Those of earlier rounds cost no more rows.
    places = {base: at for at, base in enumerate(model.bases)}
    for key in list(pool.places):
        slot = tuple(places.get(base, -1) for base, _ in key)
        if len(slot) > 1 and -1 not in slot and slot not in model.levels:
            yield Move(slot, tuple(level for _, level in key))


def _finer_products(model: Structure) -> Iterator[Move]:
    for slot, own in model.levels.items():
        for rises in product((0, 1), repeat=len(slot)) if slot[1:] else ():
            yield Move(slot, tuple(a + b for a, b in zip(own, rises, strict=True)))


def _varying_slopes(model: Structure, residuals: Floats) -> Iterator[tuple[float, Move]]:
    """Lines whose slope changes along one of the leading curves, as finely as that curve does."""
    alone = {slot[0]: own[0] for slot, own in model.levels.items() if not slot[1:]}
    lines = [at for at in alone if model.bases[at].width(0) == 1][:8]
    for curve in [at for at, level in alone.items() if level > 1][:5]:
        bins = model.bases[curve].bins
        counts = np.maximum(model.bases[curve].bin_rows, 1)
        for line in lines:
            values = model.bases[line].block(0)[0]
            apart = values - (np.bincount(bins, values) / counts)[bins]
            squares, sums = np.bincount(bins, apart * apart), np.bincount(bins, apart * residuals)
            used = squares > 1e-6
            if line != curve and (score := np.sum(sums[used] ** 2 / squares[used] - 1.5)) > 5:
                slot, levels = zip(*sorted([(curve, alone[curve]), (line, 0)]), strict=True)
                yield score, Move(slot, tuple(map(max, levels, model.levels.get(slot, levels))))


def _new_products(model: Structure, residuals: Floats) -> Iterator[tuple[float, Move]]:
    """Each with the square of its correlation with the residuals, beyond what chance gives."""
    bases, active = model.bases, [slot[0] for slot in model.levels if not slot[1:]]
    others = [at for at in range(len(bases)) if at not in active and bases[at].width(0) == 1]
    parts = [(at, 0) for at in active] + [(at, 1) for at in active if bases[at].can_bend(1)]
    parts = [part for part in parts + [(at, 0) for at in others] if bases[part[0]].width(part[1])]
    ends = np.cumsum([min(bases[at].width(level), _MOST_OF_ONE) for at, level in parts])
    if len(parts := parts[: ends.searchsorted(_MOST_FEATURES, "right")]) < 2:
        return
    some = slice(None, None, -(-len(residuals) // _MOST_ROWS))
    blocks = [bases[at].block(level)[:_MOST_OF_ONE, some] for at, level in parts]
    features, starts = np.vstack(blocks, dtype=np.float32), np.append(0, ends[: len(parts) - 1])
    weighted, squares = features * residuals[some].astype(np.float32), features * features
    scores = (weighted @ features.T) ** 2 / np.maximum(squares @ squares.T, 1e-6) - 1.5
    scores = np.add.reduceat(np.add.reduceat(scores, starts, 0), starts, 1)
    for i, j in zip(*np.nonzero(np.triu(scores) > 0), strict=True):
        slot, levels = zip(*sorted((parts[i], parts[j])), strict=True)
        if slot[0] != slot[1] and slot not in model.levels:
            lacking = sum(at not in active for at in slot)
            yield float(scores[i, j]) - 4 * lacking - 2 * sum(levels), Move(slot, levels)
    places = zip(parts, starts.tolist(), strict=True)
    lines = {
        at: row for (at, k), row in places if not k and at in active and bases[at].width(0) == 1
    }
    if pairs := [slot for slot in model.levels if len(slot) == 2 and lines.keys() >= set(slot)]:
        both, rows = (
            np.array([features[lines[a]] * features[lines[b]] for a, b in pairs]),
            list(lines.values()),
        )
        scores = (both @ weighted[rows].T) ** 2 / np.maximum(both**2 @ squares[rows].T, 1e-6) - 6
        for i, j in zip(*np.nonzero(scores > 0), strict=True):
            slot = tuple(sorted({*pairs[i], list(lines)[j]}))
            if len(slot) == 3 and slot not in model.levels:
                yield float(scores[i, j]), Move(slot, (0, 0, 0))


def _is_sound(model: Structure, move: Move, rows: int) -> bool:
    assert move.levels is not None
    pairs = [(model.bases[at], level) for at, level in zip(move.slot, move.levels, strict=True)]
    width = prod(base.width(0) * 2**level for base, level in pairs)
    is_possible = all(base.can_bend(level) for base, level in pairs)
    if not (is_possible and width <= min(_MOST_PRODUCT_COLUMNS, rows / 10 + 1)):
        return False
    # The product of near twins is only a curve, and goes wild in a row where they part.
    lines = (base.block(0)[0, :: rows // 2_000 + 1] for base, _ in pairs if base.width(0) == 1)
    return all((a @ b) ** 2 <= _TWINS**2 * (a @ a) * (b @ b) for a, b in combinations(lines, 2))
