"""What the solve needs to know about a design, and the further passes that it may ask for."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from plainfit.core import Floats, Mask, kernel, precise
from plainfit.core.accuracy import Noise, Texture, blurred_noise, summed_noise
from plainfit.core.extended import Extended
from plainfit.core.moments import Factors, Moments, Piece, Placement
from plainfit.core.strips import longest_sum
from plainfit.design.design import Design
from plainfit.design.selection import Selection
from plainfit.design.shifts import LARGEST, SMALLEST, out_of_range, piece_of
from plainfit.design.tally import Tally
from plainfit.fitting.record import Sums
from plainfit.fitting.scan import Rows, Scanner
from plainfit.formula import label
from plainfit.passes.dataset import Dataset

# Sums this short lose too little for the values' texture to matter.
_SHORT_SUM = 16


class LeastSquares:
    """The `Problem` of core.solve."""

    def __init__(
        self, design: Design, tally: Tally, moments: Moments, sample: Selection, data: Dataset
    ) -> None:
        self._design, self._sample, self._data = design, sample, data
        layout = design.layout
        moments = moments.relabelled(design.levels)
        full = moments.gram(layout.placements, layout.width + 2)
        self.gram = full[:-1, :-1]
        self.cell_weights = moments.cell_weights(layout.placements, layout.width + 2)[:-1]
        self.rows, self.least_weight = tally.used, tally.least_weight
        squares = self.gram.diagonal().copy()
        self._refuse_out_of_range(squares.tolist(), float(full[-1, -1]))
        self.sums = Sums(
            rows_read=tally.rows,
            rows=tally.used,
            weight=float(full[-1, -1]),
            log_weights=tally.log_weights,
            totals=full[-1, :-1].copy(),
            with_response=self.gram[-1].copy(),
            squares=squares,
        )
        self.slack = design.slack(np.sqrt(squares), self.cell_weights)
        self.unshift = design.unshift()

    def indicators(self) -> Mask:
        return self._design.layout.indicators

    def dense(self) -> Mask:
        return ~self.indicators() & ~self._coded

    def noise(self) -> Noise:
        plan = self._design.plan
        longest = longest_sum(len(plan.recipes[()]) + 2, self.rows)
        growth: Floats | float = longest / 4
        if longest > _SHORT_SUM or plan.factors:
            growth = self._growth(self._texture, longest, self._coded)
        if not plan.computes_features:
            return summed_noise(self.gram, growth)
        return blurred_noise(self.gram, growth, None, self._rounded, self._texture.repeats)

    def read_again(self, basis: Floats, mixed: Mask) -> tuple[Floats, Noise]:
        layout = self._design.layout
        mixes = basis[:, mixed]
        moments = self._scanner().run(partial(_mixed_moments, mixes), Moments.merge)
        # The mixed columns are now the dense features; what else is dense is the intercept.
        dense = np.flatnonzero(mixed | ~self._coded)
        features = (mixed.cumsum() * mixed)[dense]
        no_levels = np.empty((0, len(dense)), dtype=np.intp)
        placements: dict[Factors, Placement] = {(): Placement(dense, features, no_levels)}
        for factors, placed in list(layout.placements.items())[1:]:
            same = ~mixed[placed.columns]
            placements[factors] = Placement(
                placed.columns[same], placed.features[same], placed.levels[:, same]
            )
        gram = moments.relabelled(self._design.levels).gram(placements, layout.width + 1)

        sample = self._sample_columns.copy()
        sample[mixed] = _weighted(_mixed(mixes, self._sample_rows), self._sample.weights)
        longest = longest_sum(mixes.shape[1] + 1, self.rows)
        growth = self._growth(Texture.of(sample, self.rows), longest, self._coded & ~mixed)
        return gram, blurred_noise(gram, growth, basis, self._rounded, self._texture.repeats)

    def read_precisely(self) -> Extended:
        layout, rows = self._design.layout, precise.piece_rows(self._design.plan.width)
        moments = self._scanner().run(_precise_moments, Moments.merge, rows)
        full = moments.relabelled(self._design.levels).precise_gram(
            layout.placements, layout.width + 2
        )
        return full.apply(lambda part: part[:-1, :-1])

    def _scanner(self) -> Scanner:
        return Scanner(self._design, self.sums, self._data)

    @cached_property
    def _coded(self) -> Mask:
        return np.array([*(bool(column.cell) for column in self._design.layout.columns), False])

    def _growth(self, texture: Texture, dense_length: float, coded: Mask) -> Floats:
        """A level's sums run through all its rows in a strip."""
        strip = min(self.rows, kernel.strip_rows(len(self._design.plan.recipes[()]) + 2, 1))
        shares = np.where(coded, self.cell_weights / self.sums.weight, 1.0)
        return texture.growth(np.where(coded, strip * shares, dense_length), shares)

    @cached_property
    def _rounded(self) -> Floats:
        return self._design.rounded_lengths(np.sqrt(self.sums.squares), self.cell_weights)

    @cached_property
    def _sample_rows(self) -> Rows:
        return Rows(self._design, self._sample)

    @cached_property
    def _sample_columns(self) -> Floats:
        """Each column's feature in the sample, whatever the row's level."""
        piece, layout = self._sample_rows.piece, self._design.layout
        columns = np.ones((layout.width + 1, piece.rows))
        for (factors, feature), places in layout.places.items():
            values, shift = piece.groups[factors][feature - 1]
            columns[places] = np.subtract(values, shift, dtype=np.float64)
        return _weighted(columns, piece.weights)

    @cached_property
    def _texture(self) -> Texture:
        return Texture.of(self._sample_columns, self.rows)

    def _refuse_out_of_range(self, squares: list[float], weight: float) -> None:
        plan = self._design.plan
        names = (*self._design.layout.names, None)
        if not SMALLEST < weight < LARGEST:
            raise out_of_range("the weights", "small" if weight < 1 else "large")
        for name, square in zip(names, squares, strict=True):
            if square and not SMALLEST**2 < square < LARGEST**2:
                size = "small" if square < 1 else "large"
                raise out_of_range(name or label(plan.terms.response), size)


def _weighted(columns: Floats, weights: Floats | None) -> Floats:
    return columns if weights is None else columns * np.sqrt(weights)


def _mixed(mixes: Floats, rows: Rows) -> Floats:
    """Of the mixed columns, only the last involves the response."""
    columns = rows.matrix.times(mixes[:-1])
    columns[-1] += rows.response
    return columns


def _mixed_moments(mixes: Floats, rows: Rows) -> Moments:
    piece = rows.piece
    groups = {**piece.groups, (): [(column, 0.0) for column in _mixed(mixes, rows)]}
    return kernel.moments(replace(piece, groups=groups))


def _precise_moments(rows: Rows) -> Moments:
    piece: Piece = piece_of(rows.design.plan, rows.design.shifts, rows.selection, precisely=True)
    return precise.moments(piece)
