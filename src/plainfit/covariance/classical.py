"""The standard errors that come with a fit, and need no further pass."""

from dataclasses import dataclass

import numpy as np

from plainfit.fitting.fit import Fit
from plainfit.fitting.standard_errors import Covariance, StandardErrors


@dataclass(frozen=True)
class Classical(Covariance):
    name = "classical"

    def errors(self, fit: Fit) -> StandardErrors:
        return classical_errors(fit.solution.sse, fit.df_residual)


def classical_errors(sse: float, df: int) -> StandardErrors:
    return StandardErrors(_CLASSICAL, "classical", np.array(sse / df if df else np.nan), df)


_CLASSICAL = Classical()


@dataclass(frozen=True)
class Native(Covariance):
    """An estimator's own, which it works out as it fits."""

    name = "native"
    words: str

    def errors(self, fit: Fit) -> StandardErrors:
        return fit.errors

    def description(self, errors: StandardErrors) -> str:
        return self.words
