"""The whole search: the response's scale first, then its terms, and how each fares in folds."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, solve_triangular

from plainfit.data.passes.progress import Progress
from plainfit.fitting.folds import Folds, rows_by_fold
from plainfit.formula import Call, Column, Node, columns_of, spell
from plainfit.formula.evaluation import Scope, evaluate
from plainfit.linalg import Floats, Indices
from plainfit.linalg.submodels import pooled_error
from plainfit.selection.pool import Pool
from plainfit.selection.sample import Sample
from plainfit.selection.search import Search
from plainfit.selection.suggestions import Stage
from plainfit.selection.variables import E, variables_from

# The pool's rows times its squared width, which is what it costs.
_MOST_WORK, _WIDTHS = 2e10, (900, 1_500)
# The share of the pool that each stage may fill.
_ROOM = {Stage.LINES: 0.5, Stage.CURVES: 0.7, Stage.PRODUCTS: 0.9, Stage.VALUES: 1.0}


class Path(NamedTuple):
    """The model with none of its terms, and then with each in turn."""

    terms: list[str]
    widths: list[int]
    rmse: Floats
    std_error: Floats
    """Both in the response's own units."""


class Found(NamedTuple):
    response: Node
    formula: str
    path: Path
    size: int
    """How many of the path's terms are kept."""
    columns: Floats
    """Theirs in the sample, times the `roots` of its weights."""
    roots: Floats
    penalties: Floats


class _Scale(NamedTuple):
    node: Node
    is_log: bool
    mean: float
    spread: float
    search: Search


def found_terms(
    response: Node,
    candidates: Sequence[Node],
    may_log: bool,
    sample: Sample,
    scope: Scope,
    folds: Folds,
    weights: Floats | None,
) -> Found:
    block, nodes = sample.block, [response]
    is_number = isinstance(response, Column) and scope.types[response.name].kind == "number"
    if may_log and is_number and sample.least[columns_of(response)[0]] > 0:
        nodes.append(Call("log", (response,)))
    values = np.array([evaluate(node, block, scope) for node in nodes], dtype=np.float64)
    means, spreads = values.mean(axis=1), values.std(axis=1)
    spreads[spreads == 0] = 1.0
    most = int(np.clip((_MOST_WORK / block.rows) ** 0.5, *_WIDTHS))
    pool = Pool((values - means[:, None]) / spreads[:, None], weights, most)
    variables = [each for node in candidates for each in variables_from(node, sample, scope)]
    scales = [
        _Scale(node, at > 0, means[at], spreads[at], Search(variables, pool, at + 1))
        for at, node in enumerate(nodes)
    ]
    by_fold = [rows for rows in rows_by_fold(folds.of(block), folds.count) if len(rows)]
    # Repeated values could only stand for the groups that are held out.
    for stage in list(Stage)[: -1 if folds.column or not E("CN", 1) else None]:
        if stage == Stage.PRODUCTS and scales[1:]:
            scales = [min(scales, key=lambda each: _badness(each, by_fold, values[0]))]
        for scale in scales[::-1]:
            scale.search.run(stage, int(most * _ROOM[stage]))
    (scale,) = scales
    scale.search.prune()
    structure, (columns, penalties, widths) = scale.search.structure, _in_order(scale.search)
    misses = _held_out(scale, by_fold, widths) - values[0]
    squares = np.array([np.square(misses[:, rows]) @ pool.roots[rows] ** 2 for rows in by_fold]).T
    mean, error = pooled_error(squares, np.array([np.sum(pool.roots[rows] ** 2) for rows in by_fold]))
    path = Path(list(map(structure.spelled, structure.levels)), widths, np.sqrt(mean), error / np.sqrt(4 * mean + 1e-300))
    size = int(mean.argmin()) if folds.column else len(path.terms)
    terms = sorted(zip(map(len, structure.levels), range(size), path.terms, strict=False))
    formula = f"{spell(scale.node)} ~ {' + '.join(term for *_, term in terms) or '1'}"
    own = slice(widths[size])
    return Found(scale.node, formula, path, size, pool.columns[columns[own]], pool.roots, penalties[own])


def _in_order(search: Search) -> tuple[Indices, Floats, list[int]]:
    """The model's columns term by term, their penalties, and how many there are up to each term."""
    structure, places = search.structure, search.pool.places
    terms = [np.concatenate([places[key] for key in structure.keys(s)]) for s in structure.levels]
    columns, penalties = np.concatenate([[0], *terms]), np.empty(search.pool.width)
    penalties[search.fit.columns] = search.penalties
    return columns, penalties[columns], list(accumulate(map(len, terms), initial=1))


def _held_out(scale: _Scale, by_fold: list[Indices], widths: list[int]) -> Floats:
    """For the model's first columns, so many at a time: each row as the other folds predict it."""
    search, pool = scale.search, scale.search.pool
    columns, penalties, _ = _in_order(search)
    wanted = np.append(columns, search.response)
    whole, fitted = pool.gram[wanted[:, None], wanted], np.zeros((len(widths), pool.rows))
    is_in = np.arange(len(columns))[:, None] < widths
    table = pool.columns[wanted]
    for rows in by_fold if by_fold[1:] else ():
        own = table.take(rows, axis=1)
        others = whole - own @ own.T
        # One factor serves them all, since each model's is a corner of it.
        factor = cho_factor(others[:-1, :-1] + np.diag(penalties + 1e-9 * pool.rows))[0]
        along = solve_triangular(factor, others[-1, :-1], trans="T")
        fitted[:, rows] = solve_triangular(factor, along[:, None] * is_in).T @ own[:-1]
    fitted = fitted / pool.roots * scale.spread + scale.mean
    return np.exp(fitted.clip(max=300.0)) if scale.is_log else fitted


def _badness(scale: _Scale, by_fold: list[Indices], actual: Floats) -> float:
    """Mostly the RMSE. The mean miss steadies it, where a few large values would decide."""
    misses = (_held_out(scale, by_fold, [len(scale.search.penalties)])[0] - actual) * scale.search.pool.roots
    return float(np.mean(misses**2) ** ((1 - E("MW", 0.3)) / 2) * np.mean(np.abs(misses)) ** E("MW", 0.3))
