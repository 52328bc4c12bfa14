"""What the solve needs to know about a design, and the further passes that it may ask for."""

from dataclasses import replace
from functools import partial
from math import sqrt

import numpy as np

from plainfit.data.passes.dataset import Dataset
from plainfit.design.design import Design
from plainfit.design.selection import Selection
from plainfit.design.shifts import LARGEST, SMALLEST, out_of_range, piece_of
from plainfit.design.tally import Tally
from plainfit.fitting.scan import Rows, Scanner, Sums
from plainfit.formula import label
from plainfit.lazy import lazy
from plainfit.linalg import ROUNDOFF, Floats, Mask, kernel, precise
from plainfit.linalg.accuracy import Noise, Summation, Texture
from plainfit.linalg.cross_products import Factors, Moments, Piece, Placement
from plainfit.linalg.extended import Extended
from plainfit.linalg.strips import longest_sum

# Sums this short lose too little for the values' texture to matter.
_SHORT_SUM = 16


class RowProblem:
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
        summation: Summation | float = longest / 4
        if longest > _SHORT_SUM or plan.factors:
            summation = self._summation(self._texture, longest, self._coded)
        if not plan.computes_features:
            return Noise(summation)
        return Noise.blurred(summation, 1.0, None, self._rounded, self._repeats)

    def read_again(self, basis: Floats, mixed: Mask) -> tuple[Floats, Noise]:
        layout, scanner, mixes = self._design.layout, self._scanner(), basis[:, mixed]
        moments = scanner.run(partial(_mixed_moments, mixes), Moments.merge)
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
        gram = moments.relabelled(self._design.levels).rounded().gram(placements, layout.width + 1)

        sample = _weighted(_mixed(mixes, self._sample_rows), self._sample.weights)
        fresh = Texture.of(sample, self.rows)
        texture = self._texture.taken(np.arange(len(gram)))
        texture.repeats[mixed], texture.short[mixed] = fresh.repeats, fresh.short
        longest = longest_sum(mixes.shape[1] + 1, self.rows)
        summation = self._summation(texture, longest, self._coded & ~mixed)
        swing = min(1.0, sqrt(scanner.piece_rows / self.rows))
        noise = Noise.blurred(summation, swing, basis, self._rounded, self._repeats)
        assert noise.blur is not None and noise.steady_blur is not None
        untouched = self.indicators() & ~mixed
        noise.blur[untouched] = noise.steady_blur[untouched] = 0.0
        return gram, noise

    def read_precisely(self) -> Extended:
        layout, rows = self._design.layout, precise.piece_rows(self._design.plan.width)
        moments = self._scanner().run(_precise_moments, Moments.merge, rows)
        full = moments.relabelled(self._design.levels).precise_gram(
            layout.placements, layout.width + 2
        )
        return full.apply(lambda part: part[:-1, :-1])

    def _scanner(self) -> Scanner:
        return Scanner(self._design, self.sums, self._data)

    @lazy
    def _coded(self) -> Mask:
        return np.array([*(bool(column.cell) for column in self._design.layout.columns), False])

    def _summation(self, texture: Texture, dense_length: float, coded: Mask) -> Summation:
        """A level's sums run through all its rows in a strip."""
        strip = min(self.rows, kernel.strip_rows(len(self._design.plan.recipes[()]) + 2, 1))
        shares = np.where(coded, self.cell_weights / self.sums.weight, 1.0)
        lengths = np.where(coded, strip * shares, dense_length)
        return Summation(texture, lengths, 1 / np.sqrt(shares + ROUNDOFF))

    @lazy
    def _repeats(self) -> Floats:
        """For the rounding of mixes. The intercept's share is exact until another is added."""
        repeats, plan = self._texture.repeats.copy(), self._design.plan
        if plan.terms.intercept and not plan.factors and len(repeats) > 2:
            repeats[0] = repeats[1:-1].max()
        return repeats

    @lazy
    def _rounded(self) -> Floats:
        return self._design.rounded_lengths(np.sqrt(self.sums.squares), self.cell_weights)

    @lazy
    def _sample_rows(self) -> Rows:
        return Rows(self._design, self._sample)

    @lazy
    def _texture(self) -> Texture:
        """That of each column's feature in the sample, whatever the row's level."""
        piece, layout = self._sample_rows.piece, self._design.layout
        features = np.ones((len(layout.places) + 1, piece.rows))
        which = np.zeros(layout.width + 1, dtype=np.intp)
        for at, ((factors, feature), places) in enumerate(layout.places.items(), 1):
            values, shift = piece.groups[factors][feature - 1]
            np.subtract(values, shift, out=features[at], dtype=np.float64)
            which[places[0] if len(places) == 1 else places] = at
        return Texture.of(_weighted(features, piece.weights), self.rows).taken(which)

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
    # Sorted rows give pieces whose sums are large and cancel, so add them with no rounding.
    return kernel.moments(replace(piece, groups=groups)).extended()


def _precise_moments(rows: Rows) -> Moments:
    piece: Piece = piece_of(rows.design.plan, rows.design.shifts, rows.selection, precisely=True)
    return precise.moments(piece)
