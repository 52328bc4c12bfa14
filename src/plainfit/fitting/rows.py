"""The rows of one block as a fit sees them. Nothing else need know the shifted basis."""

from dataclasses import dataclass

import numpy as np

from plainfit.blocks import Block, Values, taken
from plainfit.design.design import Design
from plainfit.design.selection import Selection
from plainfit.design.shifts import features_of
from plainfit.errors import PlainfitError
from plainfit.fitting.hat import Hat, is_full
from plainfit.formula import Node
from plainfit.formula.evaluation import is_missing
from plainfit.lazy import lazy
from plainfit.linalg import Floats, Indices
from plainfit.linalg.matrix import Matrix
from plainfit.summaries.sampling import Sampler


@dataclass(frozen=True)
class FittedRows:
    """Those that the fit uses. Arrays are worked out once, so a caller must not write in them."""

    design: Design
    selection: Selection
    coefficients: Floats | None = None
    """Of the shifted columns. None while they are still being found."""
    hat: Hat | None = None
    """Given only to passes that need leverage."""
    of_response: bool = True
    """False where some columns are regressed on the others, as in a first stage."""

    @property
    def block(self) -> Block:
        return self.selection.block

    @property
    def count(self) -> int:
        return self.selection.tally.used

    @property
    def index(self) -> Indices:
        """Their places in the block."""
        return np.arange(self.count) if self.selection.index is None else self.selection.index

    @property
    def weights(self) -> Floats | None:
        return self.selection.weights

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(self.count) if self.weights is None else self.weights

    def places(self, at: Indices) -> Indices:
        """Where some of them lie among the input rows, from 0. The pass must be ordered."""
        assert self.block.start is not None
        return self.block.start + (at if self.selection.index is None else self.selection.index[at])

    def drawn(self, sampler: Sampler) -> Indices:
        return sampler.drawn(self.block, self.selection.index)

    def column(self, name: str) -> Values:
        return taken(self.block.columns[name], self.selection.index)

    def grouping(self, name: str, role: str = "cluster") -> Values:
        """A cluster, time or unit. One that was named only after the fit may have gaps."""
        values = self.column(name)
        if name not in self.design.plan.spec.roles and is_missing(values).any():
            raise PlainfitError(
                f"{name} is missing in some of the rows that the model was fitted to, so they "
                f"belong to no {role}.\nFit again with {role}={name!r}, which leaves them out of "
                "the coefficients and the standard errors alike."
            )
        return values

    def values(self, node: Node) -> Floats:
        return taken(self.design.numbers(node, self.block), self.selection.index)

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    @lazy
    def levels(self) -> list[Indices]:
        """Each category's place in the design's levels."""
        return self.design.level_numbers(self.selection.factors)

    @lazy
    def matrix(self) -> Matrix:
        """Less any absorbed effects."""
        features = features_of(self.design.plan, self.design.shifts, self.selection.atoms)
        matrix = self.design.matrix(features, self.levels, self.count)
        if (absorption := self.design.absorption) is None:
            return matrix
        return Matrix.of(absorption.take_from(matrix.written_out(), self.selection.groups))

    @property
    def net_response(self) -> Floats:
        """Less any offset."""
        response, offset = np.asarray(self.selection.response, np.float64), self.selection.offset
        return response if offset is None else response - offset

    @lazy
    def response(self) -> Floats:
        """Less the shift too, and any absorbed effects."""
        response = self.net_response - self.design.shifts.response
        if (absorption := self.design.absorption) is not None:
            absorption.take_from(response[None], self.selection.groups, self.design.layout.width)
        return response

    @lazy
    def shifted_fit(self) -> Floats:
        assert self.coefficients is not None
        return self.matrix.times(self.coefficients)

    @lazy
    def fitted(self) -> Floats:
        """On the scale of the formula's left side."""
        if self.design.absorption is not None:
            return np.asarray(self.selection.response - self.residuals)
        fitted, offset = self.shifted_fit + self.design.shifts.response, self.selection.offset
        return fitted if offset is None else fitted + offset

    @lazy
    def residuals(self) -> Floats:
        """In the response's units: not multiplied by the weights."""
        return self.response - self.shifted_fit if self.of_response else -self.shifted_fit

    @lazy
    def variance(self) -> Floats:
        """Of each fitted value, over sigma squared. Absorbed effects have no part in it."""
        assert self.hat is not None
        return self.hat.variance(self.matrix)

    @lazy
    def leverage(self) -> Floats:
        """The diagonal of the hat matrix. Where it is 1 but for rounding, it is exactly 1."""
        assert self.hat is not None
        # With instruments, a row's response does not pull its fit towards it.
        variance = np.zeros(self.count) if self.design.plan.terms.instruments else self.variance
        if self.hat.effects is not None:
            variance = variance + self.hat.effects.variance(self.selection.groups)
        leverage = self.weighted(variance)
        full = is_full(leverage)
        return np.where(full, 1.0, leverage) if full.any() else leverage

    def whitened(self) -> Floats:
        """A new array of the columns times the hat's whitener. It gives the leverage for free."""
        assert self.hat is not None
        whitened = self.matrix.times(self.hat.whitener)
        vars(self)["variance"] = self.hat.variance(self.matrix, whitened)
        return whitened

    def scores(self, kind: str = "HC0") -> Floats:
        """What multiplies each row's columns in a sandwich. HC2 and HC3 skip leverage 1."""
        residuals = self.residuals
        if kind in ("HC2", "HC3"):
            room = np.where(self.leverage == 1, np.inf, 1.0 - self.leverage)
            residuals = residuals / (np.sqrt(room) if kind == "HC2" else room)
        return self.weighted(residuals)
