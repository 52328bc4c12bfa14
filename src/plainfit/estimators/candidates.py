"""A formula's terms as a `TermPool`, in which any subset gives the fit that its own formula would.

The sums are of shifted columns: for `x + I(x^2)`, of x - 5 and (x - 5)². Without x, that square is
not the user's, so 10 x is put back into it. `x:z` is never taken without x and z, so it keeps its
shifts, and its digits.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from scipy.linalg import solve_triangular

from plainfit.design.cells import relabelled
from plainfit.design.design import Design
from plainfit.design.imputation import added_markers, markers_by_term
from plainfit.design.plan import Plan, lies_in
from plainfit.estimators.least_squares import solution_of
from plainfit.estimators.problem import RowProblem
from plainfit.fitting.first_pass import Gathered
from plainfit.formula import Node
from plainfit.formula.kinds import check
from plainfit.linalg import Floats, Indices, Mask
from plainfit.linalg.cholesky import pivoted
from plainfit.linalg.subsets.pool import Subset, TermPool, independent

# A smaller part in a repetition among columns is rounding.
_NO_PART = 1e-10
# Cross products in doubles cannot show a smaller share of a column's squares.
_UNSEEN = 1e-13


@dataclass(frozen=True, eq=False)
class Candidates:
    design: Design
    pool: TermPool
    mixes: Floats
    """The pool's columns and then its response, as sums of the shifted ones."""
    rank: int
    """Of them all, with any intercept."""
    sse: float

    @staticmethod
    def of(design: Design, problem: RowProblem) -> "Candidates":
        plan, intercept = design.plan, int(design.plan.terms.intercept)
        is_wide = design.layout.width > problem.rows
        root = _plain_root(problem.gram, intercept) if is_wide else _exact_root(design, problem)
        needs, sse = _needs(plan), float(root[-1, -1] ** 2)
        mixes, owners = _mixes(design, needs)
        lengths = np.sqrt(problem.sums.squares[intercept:]) @ np.abs(mixes[intercept:, :-1])
        mixes[:, :-1] /= np.where(lengths > 0, lengths, np.inf)
        # Every model has the intercept, so only what it leaves is searched.
        columns = root[intercept:, intercept:] @ mixes[intercept:]
        if intercept:
            mixes[0] = -root[0, 1:] @ mixes[1:] / root[0, 0]
        useful = _useful(TermPool(columns[:, :-1], columns[:, -1], owners, needs))
        pool = TermPool(columns[:, :-1][:, useful], columns[:, -1], owners[useful], needs)
        return Candidates(design, pool, mixes[:, np.append(useful, True)], len(root) - 1, sse)

    def squared_errors(self, subsets: list[Subset], other: Gathered) -> Floats:
        """The SSE of each, in other rows."""
        design = self.design
        cells = relabelled(design.plan, other.products, other.labels, design.levels)
        gram = cells.select(design.layout.sources[:-1]).gram()
        misses = np.array([np.append(each.coefficients, -1.0) for each in subsets]) @ self.mixes.T
        squares: Floats = np.vecdot(misses @ gram, misses).clip(0.0)
        return squares

    def with_needs(self, terms: tuple[int, ...]) -> list[int]:
        """In the formula's order. A search passes over a needed term that has no column."""
        return sorted({*terms, *self.pool.needs[list(terms)].nonzero()[1].tolist()})


def _plain_root(gram: Floats, intercept: int) -> Floats:
    """For more columns than rows, where an exact fit of them all is slow and tells nothing."""
    first = gram[:intercept] / np.sqrt(gram[0, 0])
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), np.inf))
    left = (gram - first.T @ first) / lengths / lengths[:, None]
    upper, order = pivoted(left[:-1, :-1].copy(), _UNSEEN)
    root = np.zeros(((rank := len(upper)) + 1, len(gram)))
    root[:-1, order] = np.triu(upper)
    root[:-1, -1] = solve_triangular(upper[:, :rank], left[order[:rank], -1], trans="T")
    root[-1, -1] = max(left[-1, -1] - root[:, -1] @ root[:, -1], 0.0) ** 0.5
    return np.vstack([first, root * np.sqrt(gram.diagonal())])


def _exact_root(design: Design, problem: RowProblem) -> Floats:
    """A square root of the cross products, from the exact fit of all the columns."""
    solution, lengths = solution_of(design, problem), np.sqrt(problem.sums.squares[:-1])
    null = solution.null
    parts = np.abs(null) * lengths[:, None]
    noise = _NO_PART * parts.max(axis=0, initial=0.0) + problem.slack[:-1] @ np.abs(null)
    cleaned = null * (parts > noise) / null[~solution.kept].diagonal()
    return replace(solution, null=cleaned).factor().T


def _has_levels(plan: Plan, node: Node) -> bool:
    return check(node, plan.types) in ("category", "boolean")


def _needs(plan: Plan) -> Mask:
    """A term needs those within it. In `x:g + x:h`, h has a baseline only thanks to `x:g`."""
    terms = list(map(frozenset, plan.terms.terms))
    needs = np.zeros((len(terms), len(terms)), dtype=bool)
    for at, term in enumerate(terms):
        if len(term) > 1:
            needs[at, :at] = [other < term for other in terms[:at]]
            for rest in (term - {node} for node in term if _has_levels(plan, node)):
                holders = [
                    k for k, other in enumerate(plan.terms.terms[:at]) if lies_in(rest, other)
                ]
                needs[at, holders[:1]] |= rest not in terms[:at]
            needs[at] |= needs[needs[at]].any(axis=0)
    return needs


def _mixes(design: Design, needs: Mask) -> tuple[Floats, Indices]:
    """The columns to search and the response, as sums of the shifted ones; and the terms."""
    layout, intercept = design.layout, int(design.plan.terms.intercept)
    owners = np.array([column.term - intercept for column in layout.columns], dtype=np.intp)
    # The last row and column are for the response, which can count on the intercept alone.
    is_sure = np.eye(len(needs) + 1, dtype=bool)
    is_sure[:-1, :-1] |= needs
    is_sure[:, -1] = True
    unshift, mixes = design.unshift(), np.eye(layout.width + 1)
    added, rows = unshift.additions.high, unshift.rows
    owed = np.where(is_sure[np.append(owners, -1)][:, owners[rows]].T, 0.0, added)
    if owed.any():
        among = np.eye(len(rows)) + added[:, rows]
        mixes[rows] -= solve_triangular(among, owed, unit_diagonal=True)
    own = [mixes[:, layout.columns_of_term(at)] for at in range(len(needs))]
    blocks = list(_with_company(design, own))
    widths = [sum(part.shape[1] for part in block) for block in blocks]
    return np.hstack([*chain(*blocks), mixes[:, -1:]]), np.repeat(np.arange(len(blocks)), widths)


def _with_company(design: Design, own: list[Floats]) -> Iterator[list[Floats]]:
    """Each term's columns, and those that it brings to any formula that it is in."""
    plan, layout, constant = design.plan, design.layout, []
    if plan.spans_constant and not plan.terms.intercept:
        # Whichever category comes first then has a column for every level.
        constant = [np.zeros((layout.width + 1, 1))]
        for place, weight in layout.sum_for((), layout.width).items():
            constant[0][place] = weight
    added, markers = added_markers(plan), markers_by_term(plan, design.learnt)
    for term, columns, places in zip(plan.terms.terms, own, markers, strict=True):
        is_category = bool(constant) and len(term) == 1 and _has_levels(plan, term[0])
        company = [*(own[at] for at in places), *(constant if is_category else [])]
        yield [columns[:, :0]] if term in added else [columns, *company]


def _useful(pool: TermPool) -> Mask:
    """False for a column that repeats its own term and those it needs, as an empty cell does."""
    useful = np.asarray(pool.columns.any(axis=0))
    for term in np.flatnonzero(pool.needs @ pool.widths + pool.widths > 1).tolist():
        own, places = pool.places[term], pool.places_of([*np.flatnonzero(pool.needs[term]), term])
        useful[own] = np.isin(own, places[independent(pool.columns[:, places], pool.response)[0]])
    return useful
