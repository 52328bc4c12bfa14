"""What every analysis is given: a fit, its standard errors, its rows if at hand, and a cache."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, TypeVar

from plainfit.covariance.small_sample import SmallSample
from plainfit.data.passes.dataset import Dataset
from plainfit.errors import PlainfitError
from plainfit.fitting.fit import Fit
from plainfit.fitting.scan import Scanner
from plainfit.linalg import Floats, Mask

T = TypeVar("T")

STD_ERRORS = ("classical", "HC0", "HC1", "HC2", "HC3")


@dataclass(frozen=True)
class StandardErrors:
    """Standard errors other than the classical ones."""

    kind: str
    """'HC0' to 'HC3'; 'CR2' or 'CR3' with clusters; 'nid' for a quantile fit."""
    middle: Floats
    """The covariance of the coefficients is `root @ middle @ root.T`."""
    df: int
    cluster: str | None = None
    clusters: int = 0
    undefined: tuple[int, ...] = ()
    """Columns that have no standard error."""
    notes: tuple[str, ...] = ()
    digits: float = inf
    by_default: bool = False
    """Only the cluster was asked for, and the data decided the kind."""
    visible: Floats | None = None
    """The whitened directions that the clusters can measure, as columns; None for all."""
    small_sample: SmallSample | None = None
    joint_df: float = inf
    """Where a model is too large for `small_sample`, the degrees of freedom of its joint tests."""

    @property
    def asked(self) -> tuple[str, str | None]:
        """The kind and the cluster that give these errors."""
        kind = "classical" if self.by_default else "HC2" if self.kind == "CR2" else self.kind
        return kind, self.cluster

    @property
    def corrected(self) -> bool:
        """Whether every contrast has its own degrees of freedom."""
        return self.kind in ("CR2", "CR3")

    def without(self, columns: Mask, note: str) -> "StandardErrors":
        undefined = sorted({*self.undefined, *columns.nonzero()[0].tolist()})
        return replace(self, undefined=tuple(undefined), notes=(*self.notes, note))


class Cache:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._values: dict[Hashable, Any] = {}

    def __contains__(self, key: Hashable) -> bool:
        with self._lock:
            return key in self._values

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._values:
                self._values[key] = compute()
            value: T = self._values[key]
            return value


@dataclass(frozen=True, eq=False)
class Study:
    fit: Fit
    data: Dataset | None
    errors: StandardErrors | None = None
    cache: Cache = field(default_factory=Cache)

    @property
    def notes(self) -> tuple[str, ...]:
        return self.fit.notes + (() if self.errors is None else self.errors.notes)

    @property
    def has_profile(self) -> bool:
        """False for an estimator's model, which never read its rows a second time."""
        return self.data is not None or "profile" in self.cache

    def require_least_squares(self, purpose: str) -> None:
        if self.fit.quantile is not None:
            raise PlainfitError(
                f"{purpose} rests on squared error, and this is a fit of the {self.fit.quantile:g} "
                "quantile.\nFit the same formula without quantile to use it."
            )

    def scanner(self, purpose: str) -> Scanner:
        """For a pass over the rows. `purpose` names the caller in the refusal: 'check()'."""
        if self.data is None:
            holder, advice = "a saved model", "Attach them with plainfit.load(path, data)."
            if not self.has_profile:
                holder, advice = "an estimator's model", "Fit them with plainfit.fit_arrays(X, y)."
            raise PlainfitError(
                f"{purpose} needs the rows that the model was fitted to, and {holder} holds "
                f"none.\n{advice}"
            )
        return Scanner(self.fit.design, self.fit.sums, self.data)
