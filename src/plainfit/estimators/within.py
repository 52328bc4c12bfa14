"""The within cross products, read again where the effects explain nearly all of a column."""

import operator
from dataclasses import replace
from functools import partial
from math import sqrt
from typing import NamedTuple

import numpy as np

from plainfit.blocks import Block
from plainfit.data.passes.dataset import Dataset
from plainfit.data.passes.loop import Pass
from plainfit.design.absorbed import Absorption, factor_name
from plainfit.design.design import Design
from plainfit.design.selection import select
from plainfit.design.shifts import refuse_tiny_values
from plainfit.errors import PlainfitError, listed
from plainfit.estimators.least_squares import digits_of
from plainfit.estimators.problem import refuse_out_of_range
from plainfit.estimators.survey import Survey
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import Scanner, changed, rows_in_cache
from plainfit.fitting.sums import Sums
from plainfit.linalg import ROUNDOFF, Floats, Mask, kernel, precise
from plainfit.linalg.absorb import solver
from plainfit.linalg.accuracy import SAFETY, Noise, Ties
from plainfit.linalg.cross_products import CrossProducts
from plainfit.linalg.extended import Extended
from plainfit.linalg.piece import Piece
from plainfit.linalg.solve import Problem, Solution, row_lengths, solve
from plainfit.linalg.strips import longest_sum
from plainfit.summaries.levels import LevelSums

# A column that keeps less than this share of its squares has lost too many digits.
_CANCELLED = 1e-4
_MOST_READINGS = 4
# With several factors, a mix of columns that keeps less than this share of its length is absorbed.
_UNSOLVED, _ERROR_MARGIN = 1e-11, 30


class _Read(NamedTuple):
    rows: int
    log_weights: float
    products: Floats
    """Of the constant, the columns and the response."""
    sums: list[LevelSums]

    def merge(self, later: "_Read") -> "_Read":
        sums = list(map(LevelSums.merge, self.sums, later.sums))
        return _Read(*map(operator.add, self[:3], later[:3]), sums)  # type: ignore[call-arg]


class WithinProblem(Problem):
    def __init__(self, survey: Survey, data: Dataset) -> None:
        self._survey, self._data, design = survey, data, survey.design
        self.rows, self.least_weight = survey.rows - survey.solver.rank, survey.tally.least_weight
        self.unshift, none = design.unshift(), np.empty(0)
        absorption = Absorption(survey.groupings, survey.solver.rank, (), none, none, none)
        for reading in range(_MOST_READINGS):
            read = self._read(replace(design, absorption=absorption))
            if not reading:
                overall = np.roll(read.products, -1, axis=(0, 1))
                refuse_out_of_range(design, overall.diagonal()[:-1].tolist(), overall[-1, -1])
                if not overall.diagonal().all():
                    refuse_tiny_values(design.plan, design.shifts, survey.sample)
                absorption = replace(absorption, products=overall)
            self._lengths = np.sqrt(read.products.diagonal()[1:])
            absorption, gram = self._absorbed(absorption, read)
            # Once the effects are taken out, what they still explain is small, and nothing cancels.
            gone = (gram.diagonal() if reading else self._lengths**2) <= absorption.slack**2
            if ((gram.diagonal() > _CANCELLED * self._lengths**2) | gone).all():
                break
        else:
            raise self._unsolved()
        gram[gone], gram[:, gone] = 0.0, 0.0
        self.design = replace(design, absorption=absorption)
        self.gram, self.slack, self._absorption = gram, absorption.slack, absorption
        whole = np.pad(gram, (0, 1))
        whole[-1, -1] = read.products[0, 0]
        products = CrossProducts.of(np.arange(len(whole)), whole)
        self.sums = Sums(survey.tally.rows, survey.rows, read.log_weights, products)

    def solution(self) -> Solution:
        """With no more digits than the within columns themselves allow."""
        found = solve(self)
        sizes, coefficients = row_lengths(found.root), np.abs(np.append(found.shifted, 1.0))
        reach = np.abs(found.root @ found.whitener.T)
        rounded, error = self._rounded(self._absorption), self._absorption.error
        moves = sizes * (rounded @ coefficients) + reach @ rounded[:-1] * sqrt(found.sse)
        moves += reach @ error[:-1] * (error @ coefficients)
        variances = sizes**2 * found.sse / max(self.rows - found.rank, 1)
        digits = digits_of(SAFETY * moves, found.estimates, variances)
        if found.sse:
            # The errors move with the residuals' length, and with each column's own part.
            spreads = rounded @ coefficients / sqrt(found.sse) + reach @ rounded[:-1] / (
                sizes + 1e-300
            )
            digits = min(digits, digits_of(SAFETY * spreads, 0 * sizes + 1, 0 * sizes))
        return replace(found, digits=min(found.digits, digits))

    def noise(self) -> Noise:
        """A level's sums run through all its rows in a piece, and are taken from the squares."""
        weights = self._survey.solver.tables.weights
        share = max(each.max() for each in weights) / self.sums.weight
        in_level = min(share * self.sums.rows, self._scanner().piece_rows)
        sample = FittedRows(self._survey.design, self._survey.sample.few)
        ties = Ties.of(_columns(sample, weighted=True), self.sums.rows)
        longest = max(in_level, longest_sum(len(self.gram) + 1, self.sums.rows))
        roundoffs = 2 + sqrt(longest) / 2 + longest / 4 * ties.repeats * ~ties.short
        return Noise(0.0, resolution=np.sqrt(ROUNDOFF * roundoffs) * self._lengths)

    def read_again(self, basis: Floats, mixed: Mask) -> tuple[Floats, Noise]:
        gram = self._scanner().run(partial(_mixed_products, basis), operator.add).rounded().gram()
        roundoffs = longest_sum(len(basis) + 1, self.sums.rows) / 4
        lengths = np.sqrt(self.gram.diagonal())
        return gram[1:, 1:], Noise.of_computed(roundoffs, 1.0, basis, lengths, np.ones(len(basis)))

    def read_precisely(self) -> Extended:
        rows = precise.piece_rows(len(self.gram))
        gram: Extended = self._scanner().run(_precise_products, operator.add, rows).gram()
        return gram.apply(lambda part: part[1:, 1:])

    def _scanner(self) -> Scanner:
        return Scanner(self.design, self.sums, self._data)

    def _read(self, design: Design) -> _Read:
        is_clean = self._survey.rows == self._survey.tally.rows
        most_rows = 2 * rows_in_cache(design)
        read = self._data.run(Pass(partial(_of_block, design, is_clean), _Read.merge, most_rows))
        if read.rows != self._survey.rows:
            raise changed(self._data.source.name)
        return read

    def _absorbed(self, before: Absorption, read: _Read) -> tuple[Absorption, Floats]:
        """With the effects that are still left in the columns, and the within cross products."""
        try:
            found = self._survey.solver.solve([each.total() for each in read.sums], self._lengths)
        except solver.NotConverged:
            raise self._unsolved() from None
        effects = [np.ascontiguousarray(each.T) for each in found.by_factor]
        for total, earlier in zip(effects, before.effects, strict=False):
            total += earlier
        after = replace(before, effects=tuple(effects))
        rounded, weight = self._rounded(after), read.products[0, 0]
        raw = np.sqrt(after.products.diagonal()[:-1])
        slack = self._survey.design.slack(raw, np.full(len(raw), weight)) + 4 * rounded
        if len(effects) > 1:
            slack += _UNSOLVED * self._lengths + _ERROR_MARGIN * found.error
        after = replace(after, slack=slack, error=rounded + found.error)
        return after, read.products[1:, 1:] - found.explained

    def _rounded(self, absorption: Absorption) -> Floats:
        """The length of what each within column loses as it is shifted, and its effects taken."""
        design, weights = self._survey.design, self._survey.solver.tables.weights
        raw = np.sqrt(absorption.products.diagonal()[:-1])
        lengths = design.rounded_lengths(raw, np.full(len(raw), absorption.products[-1, -1]))
        for effects, own in zip(absorption.effects, weights, strict=True):
            lengths += np.sqrt(np.einsum("ij,ij,j->i", effects, effects, own))
        return ROUNDOFF * lengths

    def _unsolved(self) -> PlainfitError:
        names = listed(list(map(factor_name, self._survey.design.plan.terms.absorbed)))
        return PlainfitError(
            f"The effects of {names} did not converge, so there is no fit to give.\nTheir levels "
            "are joined too thinly, or the weights differ too much. "
            "Absorb fewer or coarser factors."
        )


def _columns(rows: FittedRows, weighted: bool = False) -> Floats:
    """The model's, and then the response."""
    columns = np.vstack([rows.matrix.written_out(), rows.response])
    if weighted and rows.weights is not None:
        columns *= np.sqrt(rows.weights)
    return columns


def _products(columns: Floats, rows: FittedRows) -> CrossProducts:
    return kernel.cross_products(Piece(rows.count, columns, rows.weights, len(columns) + 1))


@np.errstate(all="ignore")
def _of_block(design: Design, is_clean: bool, block: Block) -> _Read:
    rows = FittedRows(design, select(design.plan, design.scope, block, hopeful=is_clean))
    assert design.absorption is not None
    columns, sizes = _columns(rows), map(len, design.absorption.groupings)
    products, weighted = _products(columns, rows).gram(), rows.weighted(columns)
    sums = [
        LevelSums.of(*pair, weighted) for pair in zip(sizes, rows.selection.groups, strict=True)
    ]
    return _Read(rows.count, rows.selection.tally.log_weights, products, sums)


def _mixed_products(basis: Floats, rows: FittedRows) -> CrossProducts:
    return _products(np.dot(basis.T, _columns(rows)), rows).extended()


def _precise_products(rows: FittedRows) -> CrossProducts:
    features = [(column, 0.0) for column in _columns(rows)]
    return precise.cross_products(Piece(rows.count, features, rows.weights, len(features) + 1))
