"""The whole search: the response's scale first, then its terms, and how each fares in folds."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import exp, sqrt
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from plainfit.data.passes.blas import one_blas_thread
from plainfit.data.passes.progress import Progress
from plainfit.fitting.folds import Folds, pooled_error, rows_by_fold
from plainfit.formula import Call, Column, Node, spell
from plainfit.formula.evaluation import Scope, evaluate
from plainfit.linalg import Floats, Indices
from plainfit.selection.pool import Pool
from plainfit.selection.sample import Sample
from plainfit.selection.search import Search
from plainfit.selection.suggestions import Stage
from plainfit.selection.variables import variables_from

# The pool's rows times its squared width, which is what it costs.
_MOST_WORK, _WIDTHS = 1.6e10, (900, 1_500)
# The share of the pool that each stage may fill.
_ROOM = {Stage.LINES: 0.5, Stage.CURVES: 0.7, Stage.PRODUCTS: 1.0}
# A logged model predicts medians, and its misses can be huge, so it must fit clearly better.
_LOG_MUST_GAIN = 1.15


class HeldOutPath(NamedTuple):
    """The model with none of its terms, and then with each in turn."""

    terms: list[str]
    widths: list[int]
    rmse: Floats
    std_error: Floats
    """Both in the response's own units."""


class Found(NamedTuple):
    response: Node
    formula: str
    path: HeldOutPath
    columns: Floats
    """The search's own, in the sample, times the `roots` of its weights."""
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
    is_repeat: bool,
    sample: Sample,
    scope: Scope,
    folds: Folds,
    weights: Floats | None,
    groups: Indices | None,
) -> Found:
    """If it `is_repeat`, with some rows held out, the response's scale is settled already."""
    block, nodes = sample.block, [response]
    is_number = isinstance(response, Column) and scope.types[response.name].kind == "number"
    if not is_repeat and is_number and sample.least > 0:
        nodes.append(Call("log", (response,)))
    values = np.array([evaluate(node, block, scope) for node in nodes], dtype=np.float64)
    means, spreads = values.mean(axis=1), values.std(axis=1)
    spreads[spreads == 0] = 1.0
    most = int(np.clip((_MOST_WORK / block.rows) ** 0.5, *_WIDTHS))
    pool = Pool((values - means[:, None]) / spreads[:, None], weights, most)
    # Rows that are not here may be wild, though none of these is.
    is_whole = not is_repeat and block.rows == sample.tally.used
    variables = [v for node in candidates for v in variables_from(node, sample, scope, is_whole)]
    scales = [
        _Scale(node, at > 0, means[at], spreads[at], Search(variables, pool, at + 1, groups))
        for at, node in enumerate(nodes)
    ]
    with Progress(None, "Searching") as progress:
        for stage in Stage:
            if stage == Stage.PRODUCTS:
                scales = [min(scales, key=_spread)]
            for scale in scales:
                scale.search.run(stage, int(most * _ROOM[stage]), progress)
    (scale,) = scales
    scale.search.prune()
    by_fold = [rows for rows in rows_by_fold(folds.of(block), folds.count) if len(rows)]
    return _found(scale, values[0], by_fold)


def _found(scale: _Scale, actual: Floats, by_fold: list[Indices]) -> Found:
    pool, structure = scale.search.pool, scale.search.structure
    columns, penalties, widths = _in_order(scale.search)
    pairs = zip(_held_out(scale, by_fold), by_fold, strict=True)
    squares = np.array([(fitted - actual[at]) ** 2 @ pool.roots[at] ** 2 for fitted, at in pairs]).T
    weights = np.array([np.sum(pool.roots[rows] ** 2) for rows in by_fold])
    terms = {slot: structure.spelled(slot, scale.is_log) for slot in structure.levels}
    path = HeldOutPath([*terms.values()], widths, *pooled_error(squares, weights))
    right = " + ".join(terms[slot] for slot in sorted(terms, key=len)) or "1"
    formula = f"{spell(scale.node)} ~ {right}"
    return Found(scale.node, formula, path, pool.columns[columns], pool.roots, penalties)


def _in_order(search: Search) -> tuple[Indices, Floats, list[int]]:
    """The model's columns term by term, their penalties, and how many there are up to each term."""
    structure, places = search.structure, search.pool.places
    terms = [np.concatenate([places[key] for key in structure.keys(s)]) for s in structure.levels]
    columns, penalties = np.concatenate([[0], *terms]), np.empty(search.pool.width)
    penalties[search.fit.columns] = search.penalties
    return columns, penalties[columns], list(accumulate(map(len, terms), initial=1))


def _held_out(scale: _Scale, by_fold: list[Indices]) -> Iterator[Floats]:
    """Each fold's rows as the others predict them, by the model up to each of its terms."""
    search, pool = scale.search, scale.search.pool
    columns, penalties, widths = _in_order(search)
    wanted = np.append(columns, search.response)
    whole, table = pool.gram[wanted][:, wanted], pool.columns[wanted]
    is_in = np.arange(len(columns))[:, None] < widths
    for rows in by_fold:
        own = table.take(rows, axis=1)
        others = whole - own @ own.T
        # One factor serves them all, since each model's is a corner of it.
        with one_blas_thread():
            factor = cholesky(others[:-1, :-1] + np.diag(penalties + 1e-9 * pool.rows))
            along = solve_triangular(factor, others[-1, :-1], trans="T")
            slopes = solve_triangular(factor, along[:, None] * is_in)
        fitted = slopes.T @ own[:-1]
        fitted = fitted / pool.roots[rows] * scale.spread + scale.mean
        yield np.exp(fitted.clip(max=300.0)) if scale.is_log else fitted


def _spread(scale: _Scale) -> float:
    """Of its residuals, in the response's units, as Box and Cox compare them."""
    factor = exp(scale.mean) * _LOG_MUST_GAIN if scale.is_log else 1.0
    return sqrt(max(scale.search.fit.sse, 0.0)) * scale.spread * factor
