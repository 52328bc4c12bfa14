"""The moves worth trying next, from a quick look at the residuals. The most promising come first."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import product
from math import inf, prod

import numpy as np

from plainfit.linalg import Floats, Indices
from plainfit.selection.pool import Pool
from plainfit.selection.structure import Levels, Move, Slot, Structure
from plainfit.selection.variables import E, Variable

_NEW_PRODUCTS, _MOST_PRODUCT_COLUMNS = int(E("NP", 24)), int(E("PC", 64))
# Products are looked for among this many columns, and this many of a category's.
_MOST_FEATURES, _MOST_OF_ONE = 200, 12


class Stage(IntEnum):
    """Simpler terms get the first chance to account for the response."""

    LINES, CURVES, PRODUCTS, VALUES = range(4)


def suggested(
    variables: Sequence[Variable], model: Structure, pool: Pool, residuals: Floats, stage: Stage
) -> Iterator[Move]:
    residuals = residuals / np.sqrt(np.mean(residuals**2))
    for slot, own in model.levels.items():
        yield Move(slot, None)
        lowered = ((*own[:at], level - 1, *own[at + 1 :]) for at, level in enumerate(own) if level)
        yield from (Move(slot, levels) for levels in lowered)
    offered = [at for at, each in enumerate(variables) if stage == Stage.VALUES or not each.is_values]
    signs = {at: _unevenness(variables[at].bases[0].bins, residuals) for at in offered}
    for at in sorted(offered, key=lambda at: -signs[at]):
        yield from _alone(variables[at], at, model, signs[at], stage, pool.rows)
    if stage >= Stage.PRODUCTS:
        yield from _products(variables, offered, model, pool, residuals)


def _unevenness(bins: Indices, residuals: Floats) -> float:
    """How far the bins' mean residuals lie from zero, in standard deviations of chance."""
    counts, sums, found = np.bincount(bins), np.bincount(bins, residuals), -inf
    for _ in range(2):
        freedom = max(np.count_nonzero(counts) - 1, 1)
        found = max(found, (sums**2 @ (1 / np.maximum(counts, 1)) - freedom) / (2 * freedom) ** 0.5)
        # Wider bins see a gentle curve better.
        edges = np.arange(0, len(counts), len(counts) // 5 + 1)
        counts, sums = np.add.reduceat(counts, edges), np.add.reduceat(sums, edges)
    return found


def _alone(variable: Variable, at: int, model: Structure, sign: float, stage: Stage, rows: int) -> Iterator[Move]:
    slot, base = (at,), model.bases[at]
    (level,) = model.levels.get(slot, (-1,))
    if variable.is_values and level < 0 and sign < 2:
        return
    for other in variable.bases if level >= 0 or sign > 1 else [base]:
        for each in range(max(level - 1, 0), max(level, 0) + 1):
            if other.can_bend(each):
                yield Move(slot, (each,), other)
    if stage >= Stage.CURVES and sign > (E("S1", 0.0) if level >= 0 else E("S2", 1.5)):
        for each in range(max(level, 0) + 1, max(level, 0) + (3 if sign < E("S3", 2) else 6)):
            if base.can_bend(each):
                yield Move(slot, (each,), base)


def _products(
    variables: Sequence[Variable], offered: list[int], model: Structure, pool: Pool, residuals: Floats
) -> Iterator[Move]:
    found = [(8.0, move) for move in _finer_products(model)]
    fresh = sorted(_new_products(variables, offered, model, residuals), key=lambda each: -each[0])
    found += [each for each in fresh if _is_small(model, each[1], pool.rows)][:_NEW_PRODUCTS]
    found.sort(key=lambda each: -each[0])
    yield from (move for _, move in found if _is_small(model, move, pool.rows))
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


def _new_products(
    variables: Sequence[Variable], offered: list[int], model: Structure, residuals: Floats
) -> Iterator[tuple[float, Move]]:
    """Each with the square of its correlation with the residuals, beyond what chance gives."""
    bases, active = model.bases, [slot[0] for slot in model.levels if not slot[1:]]
    others = [at for at in offered if at not in active and (variables[at].is_values or bases[at].width(0) == 1)]
    parts = [(at, 0) for at in active] + [(at, 1) for at in active if bases[at].can_bend(1)]
    parts = [part for part in parts + [(at, 0) for at in others] if bases[part[0]].width(part[1])]
    ends = np.cumsum([min(bases[at].width(level), _MOST_OF_ONE) for at, level in parts])
    if len(parts := parts[: ends.searchsorted(_MOST_FEATURES, "right")]) < 2:
        return
    blocks = [bases[at].block(level)[:_MOST_OF_ONE] for at, level in parts]
    features, starts = np.vstack(blocks, dtype=np.float32), np.append(0, ends[: len(parts) - 1])
    weighted, squares = features * residuals.astype(np.float32), features * features
    scores = (weighted @ features.T) ** 2 / np.maximum(squares @ squares.T, 1e-6) - E("SS", 1.5)
    scores = np.add.reduceat(np.add.reduceat(scores, starts, 0), starts, 1)
    for i, j in zip(*np.nonzero(np.triu(scores) > 0), strict=True):
        slot, levels = zip(*sorted((parts[i], parts[j])), strict=True)
        if slot[0] != slot[1] and slot not in model.levels:
            lacking = sum(at not in active for at in slot)
            yield float(scores[i, j]) - 4 * lacking - 2 * sum(levels), Move(slot, levels)
    places = zip(parts, starts.tolist(), strict=True)
    lines = {at: row for (at, k), row in places if not k and at in active and bases[at].width(0) == 1}
    if pairs := [slot for slot in model.levels if len(slot) == 2 and lines.keys() >= set(slot)]:
        both, rows = np.array([features[lines[a]] * features[lines[b]] for a, b in pairs]), list(lines.values())
        scores = (both @ weighted[rows].T) ** 2 / np.maximum(both**2 @ squares[rows].T, 1e-6) - 6
        for i, j in zip(*np.nonzero(scores > 0), strict=True):
            slot = tuple(sorted({*pairs[i], list(lines)[j]}))
            if len(slot) == 3 and slot not in model.levels:
                yield float(scores[i, j]), Move(slot, (0, 0, 0))


def _is_small(model: Structure, move: Move, rows: int) -> bool:
    assert move.levels is not None
    pairs = [(model.bases[at], level) for at, level in zip(move.slot, move.levels, strict=True)]
    width = prod(base.width(0) * 2**level for base, level in pairs)
    is_possible = all(base.can_bend(level) for base, level in pairs)
    return is_possible and width <= min(_MOST_PRODUCT_COLUMNS, rows / 10 + 1)
