"""The cross products that a fit keeps, with the roles of their columns."""

from dataclasses import dataclass, replace
from math import sqrt

from plainfit.lazy import lazy
from plainfit.linalg import Floats
from plainfit.linalg.cross_products import CrossProducts


@dataclass(frozen=True, eq=False)
class Sums:
    """Weighted sums over the rows used. Vectors run over the shifted columns, then the response."""

    rows_read: int
    rows: int
    log_weights: float
    products: CrossProducts
    """Of the shifted columns, the shifted response net of any offset, and the constant."""

    @property
    def weight(self) -> float:
        return float(self.products.dense[-1, -1])

    @property
    def totals(self) -> Floats:
        return self.products.dense[-1, :-1]  # type: ignore[no-any-return]

    @property
    def with_response(self) -> Floats:
        return self.products.dense[-2, :-1]  # type: ignore[no-any-return]

    @property
    def response_size(self) -> float:
        """The root mean square of the shifted response, to judge rounding by."""
        return sqrt(self.squares[-1] / self.weight)

    @lazy
    def squares(self) -> Floats:
        return self.products.diagonal()[:-1]

    def centred(self, at: int) -> Floats:
        """One column's products with all of them, about their means. -1 is the response."""
        mean = float(self.totals[at]) / self.weight
        return self.products.column(at % len(self.totals))[:-1] - self.totals * mean

    def with_response_as(self, products: Floats) -> "Sums":
        """For a response with these products: with each column, itself and the constant."""
        dense = self.products.dense.copy()
        dense[-2], dense[:, -2] = products, products[self.products.dense_columns]
        return replace(self, products=replace(self.products, dense=dense))
