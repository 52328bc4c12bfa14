"""A kind of covariance, as it is asked for, and the standard errors that it gives."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import TYPE_CHECKING, ClassVar, Self

from plainfit.fitting.small_sample import SmallSample
from plainfit.linalg import Floats, Mask
from plainfit.notes import Note

if TYPE_CHECKING:
    from plainfit.fitting.fit import Fit


@dataclass(frozen=True)
class Covariance(ABC):
    """Its fields are its options. They are saved as they are."""

    name: ClassVar[str]
    """As it is registered, and saved."""

    @classmethod
    def chosen(cls, std_errors: str, cluster: str | None) -> Self:
        """From these arguments of `plainfit.fit`."""
        return cls()

    @abstractmethod
    def errors(self, fit: "Fit") -> "StandardErrors":
        """Makes any pass that it needs, and chooses the degrees of freedom."""

    @property
    def arguments(self) -> Mapping[str, object]:
        """Those of `plainfit.fit` that choose it."""
        return {}

    @property
    def cluster(self) -> str | None:
        """The column that it needs beside the formula's."""
        return None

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
