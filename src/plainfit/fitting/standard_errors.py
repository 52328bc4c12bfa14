"""A kind of covariance, as it is asked for, and the standard errors that it gives."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import fdtrc, fdtri

from plainfit.linalg import Floats, Mask
from plainfit.notes import Note

if TYPE_CHECKING:
    from plainfit.fitting.fit import Fit

# Stata's figure stays where its 5% test would reject a true null no more often than this.
_MOST_SIZE = 0.07
# A cluster that holds a share s of a contrast adds s² / (1 - s) to its `bound`.
_MOST_SWAY = 0.27
_CELLS = 1_000_000


@dataclass(frozen=True)
class SmallSample:
    """How far CR2 errors can be trusted: Satterthwaite's degrees of freedom, for any contrast.

    A contrast's estimated variance is itself uncertain. If the rows' errors were independent and
    alike, its mean would be right, and it would vary like a chi-squared on `2 mean² / variance`
    degrees of freedom (Bell and McCaffrey, 2002). For a dummy on 3 of 40 equal clusters that is
    about 2.3, not 39. Matching a Wishart matrix in the same way gives Hotelling's test of several
    contrasts (HTZ: Pustejovsky and Tipton, 2018).

    It is in the coordinates of `StandardErrors.visible`, and holds only sums over all the clusters.
    """

    middle: Floats
    """The corrected covariance: CR2, or CR3 if the errors are."""
    coefficient_df: Floats
    """For each column of the model; 0 if it has no error."""
    covariance: Floats | None
    """Among the entries of CR2's upper triangle, if there are few enough to keep it."""
    bound: Floats
    """A contrast c of length 1 has at least `1 / (c' bound c)` degrees of freedom."""
    trace_bound: Floats
    """Likewise for the sum of several contrasts' variances. It is closer where they are many."""

    def df(self, contrasts: Floats) -> Floats:
        """For each row, of length 1."""
        if self.covariance is None:
            inverse: Floats = np.vecdot(contrasts @ self.bound, contrasts)
        else:
            inverse = self._variances(contrasts, contrasts) / 2
        return 1 / np.minimum(inverse, 1.0)

    def joint_df(self, contrasts: Floats) -> float:
        """The Wishart's degrees of freedom, for orthonormal rows."""
        count = len(contrasts)
        if self.covariance is None:
            each = np.vdot(contrasts @ self.bound, contrasts)
            variance = each + min(count * each, np.vdot(contrasts @ self.trace_bound, contrasts))
        else:
            first, second = np.indices((count, count)).reshape(2, -1)
            variance = self._variances(contrasts[first], contrasts[second]).sum()
        return count * (count + 1) / float(variance) if variance else inf

    def is_swayed(self, contrasts: Floats) -> bool:
        """Whether single clusters hold two fifths of what is known of every mix of two contrasts.

        A cluster's one score measures its error along one direction, and misses it along the other.
        With more contrasts, the degrees of freedom that Hotelling's test gives up make up for that.
        """
        if len(contrasts) != 2:
            return False
        return bool(np.linalg.eigvalsh(contrasts @ self.bound @ contrasts.T)[0] > _MOST_SWAY)

    def _variances(self, left: Floats, right: Floats) -> Floats:
        """Of `left @ middle @ right`, row by row."""
        assert self.covariance is not None
        a, b = np.triu_indices(len(self.middle))
        result, step = np.empty(len(left)), _CELLS // (len(a) + 1)
        for start in range(0, len(left), step):
            rows = slice(start, start + step)
            pairs = left[rows, a] * right[rows, b] + (a != b) * left[rows, b] * right[rows, a]
            result[rows] = np.vecdot(pairs @ self.covariance, pairs)
        return result


def stata_is_sound(constraints: int | Floats, df: float | Floats, clusters: int) -> Mask:
    """Whether an F test on `clusters - 1` degrees of freedom holds its size, if it has `df`."""
    left = df - constraints + 1
    critical = fdtri(constraints, clusters - 1, 0.95)
    return np.asarray(fdtrc(constraints, left, critical * left / df) <= _MOST_SIZE)


class ErrorOptions(NamedTuple):
    """The arguments of `plainfit.fit` that bear on the standard errors."""

    std_errors: str
    clusters: tuple[str, ...] = ()
    lags: int | None = None
    time: str | None = None
    unit: str | None = None


@dataclass(frozen=True)
class Covariance(ABC):
    """Its fields are its options. They are saved as they are."""

    name: ClassVar[str]
    """As it is registered, and saved."""
    takes: ClassVar[tuple[str, ...]] = ()
    """Which of `cluster` and `lags` it has a use for. The other is refused."""

    @classmethod
    def chosen(cls, options: ErrorOptions) -> Self:
        return cls()

    @abstractmethod
    def errors(self, fit: "Fit") -> "StandardErrors":
        """Makes any pass that it needs, and chooses the degrees of freedom."""

    @property
    def arguments(self) -> Mapping[str, object]:
        """Those of `plainfit.fit` that choose it."""
        return {}

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that it needs beside the formula's."""
        return ()

    @property
    def cluster(self) -> str | None:
        """If it has clusters of just one column."""
        return None

    @property
    def clusters(self) -> tuple[str, ...]:
        return () if self.cluster is None else (self.cluster,)

    @property
    def corrects_tests(self) -> bool:
        """Whether a joint test must allow for few clusters."""
        return False

    def label(self, errors: "StandardErrors") -> str:
        """For a table's cell: 'HC3'."""
        return errors.kind

    def description(self, errors: "StandardErrors") -> str:
        """For a summary: 'robust to unequal spread (HC3)'."""
        return self.label(errors)

    @property
    def allows_for(self) -> str:
        """What follows 'The ranges allow for' in an explanation, if anything does."""
        return ""


# Staiger and Stock's (1997) rule of thumb: instruments are weak below this first-stage F.
WEAK_F = 10


@dataclass(frozen=True)
class FirstStage:
    """The test that the instruments say nothing of one endogenous column."""

    endogenous: str
    f: float
    df: int
    p_value: float


@dataclass(frozen=True)
class StandardErrors:
    covariance: Covariance
    kind: str
    """What it came to: 'classical', 'HC0' to 'HC3', 'CR2', 'CR3', or an estimator's own."""
    middle: Floats
    """The coefficients' covariance is `root @ middle @ root.T`. It may be a single number."""
    df: int
    """For tests and intervals that take no correction for few clusters."""
    clusters: int = 0
    undefined: tuple[int, ...] = ()
    """Columns that have no standard error."""
    notes: tuple[Note, ...] = ()
    digits: float = inf
    visible: Floats | None = None
    """The whitened directions that the clusters can measure, as columns; None for all."""
    small_sample: SmallSample | None = None
    joint_df: float = inf
    """Where a model is too large for `small_sample`, the degrees of freedom of its joint tests."""
    first_stages: tuple[FirstStage, ...] = ()
    """Under errors of the same kind, if the model has instruments."""

    @property
    def label(self) -> str:
        return self.covariance.label(self)

    @property
    def cluster(self) -> str | None:
        return self.covariance.cluster

    @property
    def is_classical(self) -> bool:
        return self.kind == "classical"

    @property
    def is_spherical(self) -> bool:
        """Whether every whitened direction has the same variance, which `middle` then is."""
        return not self.middle.ndim

    @property
    def corrected(self) -> bool:
        """Whether every contrast has its own degrees of freedom."""
        return self.kind in ("CR2", "CR3")

    def without(self, columns: Mask, note: Note) -> "StandardErrors":
        undefined = sorted({*self.undefined, *columns.nonzero()[0].tolist()})
        return replace(self, undefined=tuple(undefined), notes=(*self.notes, note))
