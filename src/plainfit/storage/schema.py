"""What a saved model means. Records of the product, such as `Spread`, are saved as they stand.

A new field with a default needs no new version. Any other change to these records does.
"""

from dataclasses import dataclass, fields
from typing import Any, TypeVar

from msgspec import Struct

from plainfit.blocks import ColumnType
from plainfit.design.absorbed import Absorption
from plainfit.design.cells import Labels
from plainfit.design.plan import Plan
from plainfit.design.shifts import Shifts
from plainfit.design.spec import Spec
from plainfit.fitting.standard_errors import StandardErrors
from plainfit.fitting.sums import Sums
from plainfit.formula import label
from plainfit.linalg import Floats, Indices
from plainfit.linalg.absorb.leverage import Leverage
from plainfit.linalg.cross_products import CrossProducts
from plainfit.linalg.solve import Solution
from plainfit.predict.profile import Profile

T = TypeVar("T")


class SavedDesign(Struct):
    terms: tuple[str, ...]
    atoms: tuple[str, ...]
    features: tuple[str, ...]
    """The formula must give these three again: the numbers mean nothing in any other basis."""
    columns: dict[str, ColumnType]
    dot: tuple[str, ...]
    learnt: dict[str, tuple[float | str, ...]]
    levels: Labels
    shifts: Shifts
    booleans_as_numbers: bool = False


class SavedWhitener(Struct):
    guessed_rows: Indices
    other_rows: Floats
    gaps: Indices


class Named(Struct):
    """An estimator or a covariance. The class of that name is the schema of its fields."""

    name: str
    fields: Any


@dataclass(frozen=True)
class SavedProducts(CrossProducts):
    dense: Floats
    """As `packing.mirrored` gives it."""
    values: Floats


@dataclass(frozen=True)
class SavedSums(Sums):
    products: SavedProducts


@dataclass(frozen=True)
class SavedSolution(Solution):
    whitener: SavedWhitener  # type: ignore[assignment]
    root_rows: Indices
    """Those in which `root` differs from the whitener. It holds no others."""


@dataclass(frozen=True)
class SavedErrors(StandardErrors):
    covariance: Named  # type: ignore[assignment]
    notes: tuple[str, ...] = ()  # type: ignore[assignment]


class SavedEffects(Struct):
    absorption: Absorption
    leverage: Leverage
    null: tuple[Floats, ...]


class SavedModel(Struct):
    call: Spec
    source: str
    notes: tuple[str, ...]
    design: SavedDesign
    sums: SavedSums
    solution: SavedSolution
    estimator: Named
    std_errors: SavedErrors
    profile: Profile | None
    effects: SavedEffects | None = None


def recast(record: Any, kind: type[T], **changes: object) -> T:
    """Between a record and its saved form, which share all other fields."""
    shared = {f.name for f in fields(record)} & {f.name for f in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: getattr(record, name) for name in shared} | changes)


def atom_names(plan: Plan) -> tuple[str, ...]:
    return tuple(label(a.node) + ("" if a.row is None else f"[{a.row + 1}]") for a in plan.atoms)


def feature_names(plan: Plan) -> tuple[str, ...]:
    """How each feature is shifted."""
    return tuple(
        ("centred " if recipe.centred else "")
        + " ".join(f"{'s' if a in recipe.shifted else 'a'}{a}^{n}" for a, n in recipe.monomial)
        + "".join(f" f{factor}" for factor in factors)
        for factors, recipes in plan.recipes.items()
        for recipe in recipes
    )
