"""Work out a block's variables, and keep the rows that a fit can use."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import inf, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainfit.blocks import Block, Codes, Values, taken
from plainfit.design.absorbed import AbsorbedScope, absorbed_values, as_it_stands, levels_of
from plainfit.design.columns import Levels, Numbers
from plainfit.design.plan import MOST_COLUMNS, Plan, too_wide
from plainfit.design.tally import Fault, Tally
from plainfit.errors import PlainfitError
from plainfit.formula import Call, Column, Literal, Node, columns_of, label, learners
from plainfit.formula.evaluation import Scope, evaluate, is_missing
from plainfit.formula.spelling import spell_model, spell_term
from plainfit.lazy import lazy
from plainfit.linalg import Floats, Indices, Mask

# Above this many labels, it pays to find out which of them a block uses.
_MANY_LABELS = 64
_FEW_ROWS = 128
# With baselines, a term that crosses two categories has up to four times its columns.
_MOST_CELLS = 5 * MOST_COLUMNS


@dataclass
class Selection:
    """The variables in the rows that are used."""

    block: Block
    index: Indices | None
    """Those rows' places in the block; None for all of them."""
    atoms: Sequence[NDArray[Any]]
    factors: Sequence[Codes]
    response: NDArray[Any]
    offset: Floats | None
    weights: Floats | None
    tally: Tally
    groups: Sequence[Indices] = ()
    """Each row's level in each absorbed factor, once those are known."""

    @lazy
    def few(self) -> "Selection":
        """Enough to place a mean within a tenth of a standard deviation, and show common ties."""
        return self.thinned(_FEW_ROWS)

    @lazy
    def in_order(self) -> Floats:
        """A sorted row for each atom, and then for the response less any offset."""
        response = self.response if self.offset is None else self.response - self.offset
        values = np.array([*self.atoms, response], dtype=np.float64)
        values.sort(axis=1)
        return values

    def thinned(self, most: int) -> "Selection":
        return self.at(_spaced_pairs(self.tally.used, most))

    def at(self, rows: Indices | slice) -> "Selection":
        """Some of the rows. Only their variables are right."""
        offset = None if self.offset is None else self.offset[rows]
        weights = None if self.weights is None else self.weights[rows]
        atoms, response = [atom[rows] for atom in self.atoms], self.response[rows]
        factors = [Codes(each.codes[rows], each.labels) for each in self.factors]
        tally = Tally(len(response), len(response))
        return Selection(self.block, None, atoms, factors, response, offset, weights, tally)


@lru_cache(maxsize=16)
def _spaced_pairs(rows: int, most: int) -> Indices | slice:
    """Neighbours, since rows that are evenly spaced would never show a run of equal values."""
    if rows <= most:
        return slice(None)
    places = np.arange(most // 2 * 2)
    return places // 2 * rows // (most // 2) + places % 2


def select(plan: Plan, scope: Scope, block: Block, hopeful: bool = False) -> Selection:
    """If `hopeful`, the numbers are not searched for gaps: the caller will see them in its sums."""
    terms = plan.terms
    nodes = (terms.response, *plan.predictors)
    values = [evaluate(node, block, scope) for node in nodes]
    sieve = _Sieve(plan, scope, block)
    for node, found in zip(nodes, values, strict=True):
        if not hopeful or isinstance(found, Codes):
            sieve.inspect(node, found)
    groups = sieve.inspect_beyond_bars(plan, scope, hopeful) if plan.has_bars else []
    index = sieve.index()
    response, *rest = values if index is None else (taken(each, index) for each in values)
    assert not isinstance(response, Codes)
    numbers, offsets = rest[: len(plan.variables)], rest[len(rest) - len(terms.offsets) :]
    factors = [_in_use(each) for each in rest if isinstance(each, Codes)]
    counts = [len(factor.labels) for factor in factors]
    if factors and _is_too_wide(plan, tuple(counts)):
        counts = [len(np.unique(factor.codes)) for factor in factors]
        refuse_too_many_levels(plan, counts)
        _refuse_too_many_cells(plan, counts)

    tally = sieve.tally(block.rows if index is None else len(index))
    if index is not None and factors:
        before = [each for each in values if isinstance(each, Codes)]
        tally = replace(tally, left_out_levels=tuple(map(sieve.levels_left_out, before)))
    weights = None
    if sieve.weights is not None:
        weights = np.asarray(taken(sieve.weights, index), dtype=np.float64)
        least, logs = float(weights.min(initial=inf)), float(np.log(weights).sum())
        tally = replace(tally, least_weight=least, log_weights=logs)
    atoms = atoms_of(plan, numbers)
    groups = groups and [taken(each, index) for each in groups]
    return Selection(block, index, atoms, factors, response, total(offsets), weights, tally, groups)


def atoms_of(plan: Plan, variables: Sequence[Any]) -> Sequence[NDArray[Any]]:
    """The atoms, from the values of `plan.variables`."""
    if not plan.splits_variables:
        return variables
    by_node = dict(zip(plan.variables, variables, strict=True))
    return [by_node[a.node] if a.row is None else by_node[a.node][a.row] for a in plan.atoms]


def total(offsets: Sequence[Any]) -> Floats | None:
    return np.sum(offsets, axis=0, dtype=np.float64) if offsets else None


def rows_to_learn_from(
    plan: Plan, scope: Scope, block: Block, names: Sequence[str], is_filtered: bool = True
) -> Block:
    """The rows that the fit will use, as far as can be told before anything is learnt.

    If not `is_filtered`, they are all the rows of data. Only the named columns are kept.
    """
    if is_filtered:
        sieve = _Sieve(plan, scope, block)
        nodes = plan.terms.response, *plan.predictors, *plan.instruments, *plan.absorbed
        for part in dict.fromkeys(_known_parts(nodes)):
            sieve.inspect(part, evaluate(part, block, scope))
        index = sieve.index()
    else:
        index = np.flatnonzero(_data_rows(block)) if block.totals or block.empty else None
    if index is None:
        return block
    return Block(len(index), {name: taken(block.columns[name], index) for name in names})


def _known_parts(nodes: Sequence[Node]) -> Iterator[Node]:
    """The largest that learn nothing, and whose gaps are sure to be the nodes' own."""
    for node in nodes:
        if not (isinstance(node, Call) and learners(node)):
            yield from () if isinstance(node, Literal) else (node,)
        elif not (node.transform.sees_gaps or node.transform.is_constant):
            yield from _known_parts(node.arguments[: node.transform.needs])


def _data_rows(block: Block) -> Mask:
    rows = np.ones(block.rows, dtype=bool)
    rows[list(block.totals + block.empty)] = False
    return rows


class _Sieve:
    """Gathers the reasons to leave rows out. A row counts under the first kind that applies."""

    weights: NDArray[Any] | None = None
    filtered: Mask | None = None
    weightless: Mask | None = None
    left_out: Mask | None = None

    def __init__(self, plan: Plan, scope: Scope, block: Block) -> None:
        """It begins with the reasons that lie outside the formula."""
        self.block = block
        self.missing: dict[str, Mask] = {}
        self.faults: dict[tuple[Node, str], Mask] = {}
        if block.totals or block.empty:
            self.left_out = ~_data_rows(block)
        if plan.where is not None:
            verdicts = np.asarray(evaluate(plan.where, block, scope))
            self.filtered = filtered = verdicts == 0
            self._leave_out(filtered)
            self.inspect(plan.where, verdicts)
        if plan.weights is not None:
            self.weights = weights = np.asarray(evaluate(plan.weights, block, scope))
            if not (weights.min(initial=1) > 0 and weights.max(initial=1) < inf):
                self.weightless = weights == 0
                self.faults[plan.weights, "negative"] = weights < 0
                self._leave_out(weights <= 0)
                self.inspect(plan.weights, weights)
        for name in plan.spec.roles:
            self.inspect(Call("C", (Column(name),)), block.columns[name])

    def inspect_beyond_bars(self, plan: Plan, scope: Scope, hopeful: bool) -> list[Indices]:
        """Returns the rows' absorbed levels, if they are known. A singleton is in none."""
        values = absorbed_values(plan, scope, self.block)
        if not hopeful:
            for node in plan.instruments:
                self.inspect(node, evaluate(node, self.block, scope))
            for node, found in zip(plan.absorbed, values, strict=True):
                self.inspect(Call("C", (as_it_stands(node),)), found)
        if not isinstance(scope, AbsorbedScope):
            return []
        groups = levels_of(plan, scope.groupings, values)
        for levels in groups:
            if levels.min(initial=0) < 0:
                self._leave_out(levels < 0)
        return groups

    def inspect(self, node: Node, values: Values) -> None:
        if isinstance(values, Codes):
            if values.codes.min(initial=0) >= 0:
                return
            unusable = absent = values.codes < 0
        else:
            if values.dtype.kind != "f":
                return
            finite = np.isfinite(values)
            if np.count_nonzero(finite) == finite.size:
                return
            unusable = np.asarray(~(finite if finite.ndim == 1 else finite.all(axis=0)))
            absent = np.isnan(np.atleast_2d(values)[0])
        self._leave_out(unusable)
        for name in columns_of(node):
            gaps = absent if isinstance(node, Column) else is_missing(self.block.columns[name])
            self._count_missing(name, gaps & absent)
            unusable = unusable & ~(gaps & absent)
        if isinstance(values, Codes):
            self._count_missing(label(node), unusable)
        elif unusable.any():
            self.faults[node, "undefined"] = unusable

    def index(self) -> Indices | None:
        if self.left_out is None or not self.left_out.any():
            return None
        return np.flatnonzero(~self.left_out)

    def levels_left_out(self, category: Codes) -> frozenset[str]:
        """The levels in rows that were wanted, but could not be used."""
        assert self.left_out is not None
        lost = self.left_out if self.filtered is None else self.left_out & ~self.filtered
        codes = np.unique(category.codes[lost])[:MOST_COLUMNS]
        return frozenset(category.labels[code] for code in codes.tolist() if code >= 0)

    def tally(self, used: int) -> Tally:
        empty, notes = len(self.block.empty), self.block.notes
        rows = self.block.rows - empty
        if used == rows:
            return Tally(rows, used, notes=notes, empty=empty)
        remaining = _data_rows(self.block)
        filtered = _claim(remaining, [self.filtered])
        by_column = Counter({name: _count(gaps & remaining) for name, gaps in self.missing.items()})
        incomplete = _claim(remaining, self.missing.values())
        weightless = _claim(remaining, [self.weightless])
        faults: Mapping[tuple[Node, str], Fault] = {
            cause: Fault(_count(found), int(found.argmax()))
            for cause, where in self.faults.items()
            if (found := where & remaining).any()
        }
        return Tally(rows, used, filtered, incomplete, weightless, +by_column, faults, notes, empty)

    def _leave_out(self, rows: Mask) -> None:
        self.left_out = rows if self.left_out is None else self.left_out | rows

    def _count_missing(self, name: str, rows: Mask) -> None:
        self.missing[name] = rows | self.missing[name] if name in self.missing else rows


def _count(mask: Mask) -> int:
    return int(np.count_nonzero(mask))


def _claim(remaining: Mask, reasons: Iterable[Mask | None]) -> int:
    """Take these rows out of `remaining`, and count them."""
    before = _count(remaining)
    for rows in reasons:
        if rows is not None:
            remaining &= ~rows
    return before - _count(remaining)


def _in_use(category: Codes) -> Codes:
    """Without most unused labels, which would swell every table that the category is in."""
    if len(category.labels) <= _MANY_LABELS:
        return category
    used = np.zeros(len(category.labels), dtype=bool)
    used[category.codes[:16_384]] = True
    if not used.all():
        used[category.codes] = True
    if used.all():
        return category
    labels = tuple(category.labels[code] for code in np.flatnonzero(used).tolist())
    return Codes((used.cumsum() - 1)[category.codes], labels)


def refuse_too_many_levels(plan: Plan, counts: Sequence[int]) -> None:
    if counts and (columns := _columns(plan, counts)) > MOST_COLUMNS:
        most = max(range(len(counts)), key=counts.__getitem__)
        node = plan.factors[most]
        cause = f"{label(node)} has {counts[most]:,} levels or more"
        raise too_wide(columns, cause, _advice_to_absorb(plan, node))


@lru_cache(maxsize=64)
def _is_too_wide(plan: Plan, counts: tuple[int, ...]) -> bool:
    return _columns(plan, counts) > MOST_COLUMNS or _cells(plan, counts) > _MOST_CELLS


def _refuse_too_many_cells(plan: Plan, counts: Sequence[int]) -> None:
    """The sums have a column for each baseline too, which many-way interactions multiply."""
    if (cells := _cells(plan, counts)) > _MOST_CELLS:
        raise PlainfitError(
            f"The terms have {cells:,} combinations of levels in all, and the limit is "
            f"{_MOST_CELLS:,}.\nLeave out the highest interactions, as (a + b + c)^2 does. Or "
            'write each category of two levels as true or false: I(g == "yes").'
        )


def _cells(plan: Plan, counts: Sequence[int]) -> int:
    groups = plan.recipes.items()
    return sum(prod(counts[at] for at in each) * (len(own) + 1) for each, own in groups if each)


def _advice_to_absorb(plan: Plan, node: Node) -> str:
    terms, own = plan.terms, [term for term in plan.terms.terms if node in term]
    if own != [(node,)] or (node,) not in terms.terms[: terms.exogenous] or plan.with_instruments:
        return ""
    absorbed = (*terms.absorbed, (as_it_stands(node),))
    others = (spell_term(term) for term in terms.terms if term not in own)
    formula = spell_model(replace(terms, absorbed=absorbed), others)
    return f"Leave it out if it is an identifier. To allow for its levels, absorb them: {formula}"


def _columns(plan: Plan, counts: Sequence[int]) -> int:
    def width(v: Levels | Numbers) -> int:
        return len(v.with_columns(counts[v.factor])) if isinstance(v, Levels) else len(v.names)

    return sum(prod(map(width, coding)) for coding in plan.codings)
