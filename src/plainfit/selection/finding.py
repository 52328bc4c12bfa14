"""The whole search: the response's scale first, and then its terms."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from plainfit.blocks import rows_at
from plainfit.fitting.folds import Folds
from plainfit.formula import Call, Column, Node, spell
from plainfit.formula.evaluation import Scope, evaluate
from plainfit.formula.spelling import spell_term
from plainfit.linalg import Floats
from plainfit.linalg.submodels import fold_coefficients, pooled_error
from plainfit.selection.pool import Pool
from plainfit.selection.sample import Sample
from plainfit.selection.search import Search, E
from plainfit.selection.variables import variables_from
from dataclasses import replace

# The pool's rows times its squared width, which is what it costs.
_MOST_WORK, _MOST_WIDTH = 2e10, 1_500
_FEWEST_ROWS = 10


class Found(NamedTuple):
    response: Node
    formula: str
    path: Mapping[str, tuple[float | str | bool, ...]]


def found_terms(
    response: Node,
    candidates: Sequence[Node],
    may_log: bool,
    sample: Sample,
    scope: Scope,
    folds: Folds,
    weights: str | None,
) -> Found:
    own = folds.of(sample.block)
    order = own.argsort(kind="stable")
    sample = replace(sample, block=rows_at(sample.block, order))
    block, scales = sample.block, [response]
    is_number = isinstance(response, Column) and scope.types[response.name].kind == "number"
    if may_log and is_number and sample.least[response.name] > 0:
        scales.append(Call("log", (response,)))
    values = np.array([evaluate(node, block, scope) for node in scales], dtype=np.float64)
    means, spreads = values.mean(axis=1), values.std(axis=1)
    spreads[spreads == 0] = 1.0
    variables = [each for node in candidates for each in variables_from(node, sample, scope)]
    most = min(_MOST_WIDTH, max(int((_MOST_WORK / block.rows) ** 0.5), 900))
    given = None if weights is None else np.asarray(block.columns[weights], dtype=np.float64)
    pool = Pool((values - means[:, None]) / spreads[:, None], given, own[order], most)
    searches = [Search(variables, pool, at + 1) for at in range(len(scales))]
    best = 0
    for search in searches[::-1]:
        if E("LINES", 1):
            search.run(1, int(most * 0.65))
        search.curves = True
        search.run(1, int(most * 0.65))
    if len(scales) > 1:
        def compared():
            plain, logged = (s.held_out() * spreads[at] + means[at] for at, s in enumerate(searches))
            a, b = plain - values[0], np.exp(logged) - values[0]
            w = E("MW", 0.3)
            return (1-w)*np.log(np.mean(b*b)/np.mean(a*a))/2 + w*np.log(np.mean(abs(b))/np.mean(abs(a)))
        c = compared()
        if abs(c) < E("BOTH", 0):
            for search in searches:
                search.run(3, most)
            c = compared()
        best = int(c < 0)
    search = searches[best]
    search.run(int(E("MF",3)), most)
    search.prune()
    terms = search.terms
    text = " + ".join(spell_term(terms.term(slot)) for slot in sorted(terms.levels, key=len))
    from plainfit.selection.shrinkage import penalties
    blocks = [b for slot in terms.levels for key in terms.keys(slot) if len(b := pool.places[key])]
    global LAST
    if blocks:
        LAST = block, pool.columns[np.concatenate([[0], *blocks])], penalties(pool, blocks, best + 1)
    return Found(scales[best], f"{spell(scales[best])} ~ {text or '1'}", {})
