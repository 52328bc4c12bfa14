"""What the solve needs to know about a design, and the further passes that it may ask for."""

import operator
from dataclasses import replace
from functools import partial
from math import sqrt

import numpy as np

from plainfit.blocks import Codes
from plainfit.data.passes.dataset import Dataset
from plainfit.design.cells import relabelled
from plainfit.design.design import Design
from plainfit.design.selection import Selection
from plainfit.design.shifts import LARGEST, SMALLEST, features_of, out_of_range, piece_of
from plainfit.fitting.first_pass import Gathered
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import Scanner
from plainfit.fitting.sums import Sums
from plainfit.formula import label
from plainfit.lazy import lazy
from plainfit.linalg import ROUNDOFF, Floats, Indices, Mask, kernel, precise
from plainfit.linalg.accuracy import Noise, Summation, Ties
from plainfit.linalg.cross_products import CrossProducts
from plainfit.linalg.extended import Extended
from plainfit.linalg.matrix import Matrix
from plainfit.linalg.solve import Problem
from plainfit.linalg.strips import longest_sum

# Sums this short lose too little for ties among the values to matter.
_SHORT_SUM = 16


class RowProblem(Problem):
    def __init__(self, design: Design, found: Gathered, sample: Selection, data: Dataset) -> None:
        self._design, self._sample, self._data = design, sample.few, data
        layout, tally = design.layout, found.tally
        cells = relabelled(design.plan, found.products, found.labels, design.levels)
        self.sums = sums_of(design, found._replace(labels=design.levels, products=cells))
        self.gram = self.sums.products.gram()[:-1, :-1]
        self.cell_weights = cells.dense[0].take(layout.supports[:-1])
        self.rows, self.least_weight = tally.used, tally.least_weight
        squares = self.sums.squares
        refuse_out_of_range(design, squares.tolist(), self.sums.weight)
        self.slack = design.slack(np.sqrt(squares), self.cell_weights)
        self.unshift = design.unshift()

    def indicators(self) -> Mask:
        return self._design.layout.indicators

    def dense(self) -> Mask:
        return ~self.indicators() & ~self._coded

    def most_roundoffs(self) -> float | None:
        plan, sample = self._design.plan, self._sample
        if plan.computes_features or plan.factors:
            return None
        longest = longest_sum(len(plan.recipes[()]) + 2, self.rows)
        if longest <= _SHORT_SUM:
            return longest / 4
        values = sample.in_order.ravel()
        if not np.count_nonzero(values[1:] == values[:-1]):
            return longest / 4 / sqrt(self.rows)
        ties = self._ties
        return longest / 4 * float(ties.repeats.max(initial=0.0, where=~ties.short))

    def noise(self) -> Noise:
        plan = self._design.plan
        longest = longest_sum(len(plan.recipes[()]) + 2, self.rows)
        summation: Summation | float = longest / 4
        if longest > _SHORT_SUM or plan.factors:
            summation = self._summation(self._ties, longest, self._coded)
        if not plan.computes_features:
            return Noise(summation)
        return Noise.of_computed(summation, 1.0, None, self._rounded, self._repeats)

    def read_again(self, basis: Floats, mixed: Mask) -> tuple[Floats, Noise]:
        scanner, mixes = self._scanner(), basis[:, mixed]
        # All that is neither mixed nor of a category is the intercept.
        ones = np.flatnonzero(~(mixed | self._coded)).tolist()
        function = partial(_mixed_products, mixes, np.flatnonzero(mixed), ones)
        gram = scanner.run(function, operator.add).rounded().gram()
        sample = _weighted(_mixed(mixes, self._sample_rows), self._sample.weights)
        fresh = Ties.of(sample, self.rows)
        ties = self._ties.taken(np.arange(len(gram)))
        ties.repeats[mixed], ties.short[mixed] = fresh.repeats, fresh.short
        longest = longest_sum(mixes.shape[1] + 1, self.rows)
        summation = self._summation(ties, longest, self._coded & ~mixed)
        largest_part = min(1.0, sqrt(scanner.piece_rows / self.rows))
        noise = Noise.of_computed(summation, largest_part, basis, self._rounded, self._repeats)
        assert noise.column_error is not None and noise.steady_error is not None
        untouched = self.indicators() & ~mixed
        noise.column_error[untouched] = noise.steady_error[untouched] = 0.0
        return gram, noise

    def read_precisely(self) -> Extended:
        rows = precise.piece_rows(self._design.plan.width)
        cells = self._scanner().run(_precise_products, operator.add, rows)
        gram: Extended = cells.select(self._design.layout.sources[:-1]).gram()
        return gram

    def _scanner(self) -> Scanner:
        return Scanner(self._design, self.sums, self._data)

    @lazy
    def _coded(self) -> Mask:
        return np.array([*(bool(column.cell) for column in self._design.layout.columns), False])

    def _summation(self, ties: Ties, dense_length: float, coded: Mask) -> Summation:
        """A level's sums run through all its rows in a strip."""
        strip = min(self.rows, kernel.strip_rows(len(self._design.plan.recipes[()]) + 2, 1))
        shares = np.where(coded, self.cell_weights / self.sums.weight, 1.0)
        lengths = np.where(coded, strip * shares, dense_length)
        return Summation(ties, lengths, 1 / np.sqrt(shares + ROUNDOFF))

    @lazy
    def _repeats(self) -> Floats:
        """For the rounding of mixes. The intercept's share is exact until another is added."""
        repeats, plan = self._ties.repeats.copy(), self._design.plan
        if plan.terms.intercept and not plan.factors and len(repeats) > 2:
            repeats[0] = repeats[1:-1].max()
        return repeats

    @lazy
    def _rounded(self) -> Floats:
        return self._design.rounded_lengths(np.sqrt(self.sums.squares), self.cell_weights)

    @lazy
    def _sample_rows(self) -> FittedRows:
        return FittedRows(self._design, self._sample)

    @lazy
    def _ties(self) -> Ties:
        """That of each column's feature in the sample, whatever the row's level."""
        design, layout, sample = self._design, self._design.layout, self._sample
        groups = features_of(design.plan, design.shifts, sample.atoms)
        groups[()].append((self._sample_rows.response, 0.0))
        features = np.ones((len(layout.places) + 1, sample.tally.used))
        which = np.zeros(layout.width + 1, dtype=np.intp)
        for at, ((factors, feature), places) in enumerate(layout.places.items(), 1):
            values, shift = groups[factors][feature - 1]
            np.subtract(values, shift, out=features[at], dtype=np.float64)
            which[places[0] if len(places) == 1 else places] = at
        return Ties.of(_weighted(features, sample.weights), self.rows).taken(which)


def sums_of(design: Design, found: Gathered) -> Sums:
    cells, tally = relabelled(design.plan, found.products, found.labels, design.levels), found.tally
    products = cells.select(design.layout.sources).compact()
    return Sums(tally.rows, tally.used, tally.log_weights, products)


def refuse_out_of_range(design: Design, squares: list[float], weight: float) -> None:
    if not SMALLEST < weight < LARGEST:
        raise out_of_range("the weights", "small" if weight < 1 else "large")
    names, shifts = (*design.layout.names, None), design.column_shifts.tolist()
    for name, square, shift in zip(names, squares, shifts, strict=True):
        # The shift takes all the size out of a column that never varies.
        if abs(shift) > LARGEST or (square and not SMALLEST**2 < square < LARGEST**2):
            size = "small" if 0 < square < 1 else "large"
            raise out_of_range(name or label(design.plan.terms.response), size)


def _weighted(columns: Floats, weights: Floats | None) -> Floats:
    return columns if weights is None else columns * np.sqrt(weights)


def _mixed(mixes: Floats, rows: FittedRows) -> Floats:
    """Of the mixed columns, only the last involves the response."""
    columns = rows.matrix.times(mixes[:-1])
    columns[-1] += rows.response
    return columns


def _mixed_products(
    mixes: Floats, places: Indices, ones: list[int], rows: FittedRows
) -> CrossProducts:
    matrix = Matrix(len(mixes), _mixed(mixes, rows), places, rows.matrix.coded)
    # Sorted rows give pieces whose sums are large and cancel, so add them with no rounding.
    return kernel.products_of(matrix, rows.weights, ones).compact().extended()


def _precise_products(rows: FittedRows) -> CrossProducts:
    design = rows.design
    factors = list(map(Codes, rows.levels, design.levels))
    selection = replace(rows.selection, factors=factors)
    return precise.cross_products(piece_of(design.plan, design.shifts, selection, precisely=True))
