"""The frozen result of fitting. It holds nothing that grows with the rows."""

from dataclasses import dataclass

from plainfit.design.design import Design
from plainfit.linalg import Floats
from plainfit.linalg.solve import Solution


@dataclass(frozen=True)
class Sums:
    """Weighted sums over the rows used: of the shifted columns, then the shifted response.

    The response is net of any offset.
    """

    rows_read: int
    rows: int
    weight: float
    log_weights: float
    totals: Floats
    with_response: Floats
    squares: Floats


@dataclass(frozen=True)
class Fit:
    design: Design
    sums: Sums
    solution: Solution
    notes: tuple[str, ...]
    source_name: str
    quantile: float | None = None
    """Set where the solution minimizes absolute error, not squared error."""
    loss: float | None = None
    """A quantile fit's minimum: the weighted sum of the check loss."""
    baseline_loss: float | None = None
    """The same with the intercept alone, or with no term if the model has no intercept."""

    @property
    def df_residual(self) -> int:
        return self.sums.rows - self.solution.rank
