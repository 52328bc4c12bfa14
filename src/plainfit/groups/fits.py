"""Fit every group: from sums where least squares allows it, and else by the ordinary fit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from math import isclose
from typing import Any

import numpy as np
import polars as pl

from plainfit.covariance import with_covariance
from plainfit.data import as_source
from plainfit.data.passes.dataset import Dataset
from plainfit.design.cells import Labels
from plainfit.design.design import Design
from plainfit.design.plan import Plan, plan_for
from plainfit.design.selection import select
from plainfit.design.spec import Spec
from plainfit.design.tally import Tally
from plainfit.errors import PlainfitError, counted
from plainfit.fitting.estimator import Estimator
from plainfit.fitting.first_pass import bind
from plainfit.fitting.fit import Fit
from plainfit.fitting.notes import row_notes
from plainfit.fitting.scan import changed
from plainfit.fitting.standard_errors import Covariance
from plainfit.formula import label
from plainfit.formula.levels import order_levels
from plainfit.formula.terms import refuse_response_as_predictor
from plainfit.groups.batches import Batch, batches, levels_in_use, levels_where
from plainfit.groups.keys import By, key_names, key_text, with_keys
from plainfit.groups.rows import GroupedRows, grouped_rows
from plainfit.groups.sums import GroupSums, group_sums, no_shifts, refuse_too_many
from plainfit.lazy import lazy
from plainfit.linalg import Indices

# A look-up gathers the rows of other groups too, up to this many cells, for the next look-ups.
_HELD_CELLS = 20_000_000
# Each takes a millisecond and 6 KB, so an identifier given as `by` would seem to hang.
_MOST_ALONE = 100_000
_EMPTY = "No rows are left to fit."


@dataclass(eq=False)
class GroupFits:
    """Groups are numbered in the order of their keys. Each is in a batch, `alone` or `refused`."""

    plan: Plan
    data: Dataset
    estimator: Estimator
    covariance: Covariance
    by: By
    keys: pl.DataFrame
    shown: pl.DataFrame
    """The keys as the user has them."""
    sizes: Indices
    notes: list[str] = field(default_factory=list)
    """Those on the table as a whole."""
    batches: list[Batch] = field(default_factory=list)
    alone: dict[int, Fit] = field(default_factory=dict)
    refused: dict[int, str] = field(default_factory=dict)
    own_notes: dict[int, list[str]] = field(default_factory=dict)
    _on_demand: dict[int, Fit] = field(default_factory=dict)
    _held: tuple[GroupedRows, dict[int, int]] | None = None

    def fit_of(self, group: int) -> Fit:
        if group in self.refused:
            raise PlainfitError(f"{self.name_of(group)} has no model.\n{self.refused[group]}")
        if not self._is_ready(group):
            ahead = np.roll(np.arange(len(self.sizes)), -group)
            cells = self.sizes[ahead].cumsum() * len(self.plan.types)
            self.hold(ahead[: max(1, int(cells.searchsorted(_HELD_CELLS)))].tolist())
        if (fit := self.alone.get(group) or self._on_demand.get(group)) is None:
            assert self._held is not None
            fit = self._fitted(self._held[0], self._held[1][group], group)
            if not isclose(fit.solution.sse, self._sse[group], rel_tol=1e-8):
                raise changed(self.data.source.name)
            self._on_demand[group] = fit
        return fit

    def hold(self, groups: Sequence[int]) -> None:
        """Gather, in one pass, the rows that `fit_of` will need for these groups."""
        if not all(map(self._is_ready, groups)):
            places = {group: at for at, group in enumerate(groups)}
            self._held = grouped_rows(self.data, self.by, self.keys[list(groups)]), places

    def name_of(self, group: int) -> str:
        return f"The group {key_text(self.shown.row(group))}"

    def fit_alone(self, held: GroupedRows, groups: list[int]) -> None:
        if len(groups) > _MOST_ALONE:
            raise PlainfitError(
                f"by={list(self.by.types)} makes {len(groups):,} groups that each need a fit of "
                f"their own, and the limit is {_MOST_ALONE:,}. The median one has "
                f"{counted(int(np.median(self.sizes[groups])), 'row')}.\n"
                "Use coarser groups, or split the data and fit a part at a time."
            )
        for at, group in enumerate(groups):
            try:
                fit = self.alone[group] = self._fitted(held, at, group)
            except PlainfitError as refusal:
                # Without the lines that point into the formula.
                lines = (line for line in str(refusal).split("\n") if not line.startswith(" "))
                self.refused[group] = " ".join(lines).replace(self._source_of(group), "the group")
            else:
                refuse_too_many(len(self.alone), fit.design.layout.width + 1, self.by)

    def _fitted(self, held: GroupedRows, at: int, group: int) -> Fit:
        spec = self.plan.spec
        request = spec.request_among(self.plan.types)
        fit = self.estimator.fit(spec, held.dataset(at, request, self._source_of(group)))
        return with_covariance(fit, self.covariance) if self.covariance.arguments else fit

    def _source_of(self, group: int) -> str:
        pairs = zip(self.by.types, self.shown.row(group), strict=True)
        return f"{self.data.source.name} ({', '.join(f'{n} = {value}' for n, value in pairs)})"

    def _is_ready(self, group: int) -> bool:
        held = self._held[1] if self._held else ()
        return any(group in each for each in (self.alone, self.refused, self._on_demand, held))

    @lazy
    def _sse(self) -> Any:
        sse = np.zeros(len(self.sizes))
        for batch in self.batches:
            sse[batch.groups] = batch.solutions.sse
        return sse


def fit_groups(
    spec: Spec, estimator: Estimator, covariance: Covariance, given: Any, client: Any, by: Any
) -> GroupFits:
    names, source = key_names(by), as_source(given, client)
    schema = given.collect_schema() if isinstance(given, pl.DataFrame | pl.LazyFrame) else {}
    notes: list[str] = []
    if spec.request.everything:
        # The dot stands for the same columns in every group, and never for the keys.
        plan, _, skipped = spec.open(source).with_restarts(partial(bind, spec, beside=names))
        spec, notes = replace(spec, formula=plan.without_dot), list(map(str, skipped))
    data = with_keys(spec.open(source), names, schema)
    found = data.with_restarts(partial(_fit_groups, spec, names, estimator, covariance, schema))
    if not (found.batches or found.alone):
        raise PlainfitError(f"No group could be fitted. {found.name_of(0)}: {found.refused[0]}")
    for groups, note in _own_notes(found):
        for group in groups:
            found.own_notes.setdefault(group, []).append(note)
    found.notes[:0] = notes
    return found


def _fit_groups(
    spec: Spec,
    names: Sequence[str],
    estimator: Estimator,
    covariance: Covariance,
    schema: Mapping[str, pl.DataType],
    data: Dataset,
) -> GroupFits:
    plan, by = plan_for(spec, data.table.types), By({n: data.table.types[n] for n in names})
    refuse_response_as_predictor(plan.terms)

    def begun(keys: pl.DataFrame, sizes: Any, keyless: int) -> GroupFits:
        notes = by.keyless_notes(keyless)
        if keys.is_empty():
            raise PlainfitError(f"No rows of {data.source.name} are in a group. {' '.join(notes)}")
        shown = by.as_given(keys, schema)
        return GroupFits(plan, data, estimator, covariance, by, keys, shown, sizes, notes)

    is_plain = not (plan.learners or plan.terms.absorbed or plan.terms.endogenous)
    if (
        is_plain
        and not (estimator.arguments or covariance.arguments)
        and (summed := group_sums(plan, by, data))
    ):
        keys, sums = summed
        return _from_sums(begun(keys, sums.counts[0].astype(np.intp), sums.keyless), sums)
    held = grouped_rows(data, by)
    found = begun(held.keys, np.diff(held.edges), held.keyless)
    refuse_too_many(len(held.keys), len(plan.recipes[()]) + 2, by)
    found.fit_alone(held, list(range(len(held.keys))))
    if found.alone:
        tally = reduce(Tally.merge, map(_tally, found.alone.values()))
        found.notes += [*map(str, held.block.notes), *tally.reasons(spec.where)]
    return found


def _from_sums(found: GroupFits, sums: GroupSums) -> GroupFits:
    plan, tally = found.plan, sums.tally
    if not tally.used:
        tally.refuse_if_unusable(found.data.source.name, plan.spec.where)
    in_any = [np.asarray(used.any(axis=1)) for used in levels_in_use(plan, sums)]
    levels = levels_where(plan, sums.labels, in_any)
    found.notes += map(str, row_notes(Design(plan, {}, no_shifts(plan), levels), tally))
    found.batches += batches(plan, sums)
    is_left = (sums.counts[1] > 0) | (sums.suspects > 0)
    found.refused |= dict.fromkeys(np.flatnonzero(~is_left).tolist(), _EMPTY)
    for batch in found.batches:
        is_left[batch.groups] = False
    if left := np.flatnonzero(is_left).tolist():
        found.fit_alone(grouped_rows(found.data, found.by, found.keys[left]), left)
    return found


def _tally(fit: Fit) -> Tally:
    """The rows that a group left out, which are counted for all the groups together."""
    if fit.sums.rows == fit.sums.rows_read or fit.data is None:
        return Tally(fit.sums.rows, fit.sums.rows)
    plan, scope = fit.design.plan, fit.design.scope
    return reduce(Tally.merge, fit.data.stream(lambda block: select(plan, scope, block).tally))


def _own_notes(found: GroupFits) -> Iterator[tuple[Sequence[int], str]]:
    """Each with the groups that it is about. What is said of the whole table is not repeated."""
    for batch in found.batches:
        notes = map(str, row_notes(batch.design, Tally(0, 0)))
        yield from ((batch.groups.tolist(), note) for note in notes if note not in found.notes)
    for group, fit in found.alone.items():
        said = {*found.notes, *_tally(fit).reasons(found.plan.spec.where)}
        yield from (([group], note) for note in fit.all_notes if note not in said)
    yield from (([group], reason) for group, reason in found.refused.items())
    yield from _baseline_notes(found)


def _baseline_notes(found: GroupFits) -> Iterator[tuple[Sequence[int], str]]:
    """A term's name does not show which level it is compared with."""
    plan = found.plan
    cases: list[tuple[Sequence[int], Labels]] = [
        *((batch.groups.tolist(), batch.design.levels) for batch in found.batches if plan.factors),
        *(([group], fit.design.levels) for group, fit in found.alone.items()),
    ]
    for at, node in enumerate(plan.factors):
        usual = order_levels(node, {levels[at][0] for _, levels in cases}, plan.types)[0]
        for groups, levels in cases:
            if len(own := levels[at]) > 1 and own[0] != usual:
                note = f"The baseline of {label(node)} is {own[0]!r}, since no row has {usual!r}."
                yield groups, note
