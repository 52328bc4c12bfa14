"""Formulas as immutable values. Two nodes are equal when they mean the same, wherever typed."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from plainfit.formula.transforms.base import Transform


@dataclass(frozen=True)
class Place:
    """Where a node was typed: `text[start:end]`."""

    text: str = ""
    start: int = 0
    end: int = 0


@dataclass(frozen=True)
class Column:
    name: str
    place: Place = field(default=Place(), compare=False, repr=False)


@dataclass(frozen=True)
class Literal:
    value: float | str | bool | tuple[float | str | bool, ...]
    place: Place = field(default=Place(), compare=False, repr=False)


@dataclass(frozen=True)
class Call:
    """A function, or an operator by its sign: `+ - * / ^ < <= > >= == != and or not in`.

    `**` is stored as `^`, `factor` as `C`, and a minus sign with one argument negates.
    """

    function: str
    arguments: tuple["Node", ...]
    options: tuple[tuple[str, Literal], ...] = ()
    place: Place = field(default=Place(), compare=False, repr=False)

    @property
    def transform(self) -> "Transform":
        # Imported late, because the transforms are themselves written in terms of nodes.
        import plainfit.formula.transforms as registry

        return registry.TRANSFORMS[self.function]


class AsCategory(Call):
    """`C(b)` for a true/false `b` whose term needs a column for each value. It is spelled `b`."""


Node: TypeAlias = Column | Literal | Call

# The variables that a term multiplies, in the order of their first appearance in the formula.
Term: TypeAlias = tuple[Node, ...]


@dataclass(frozen=True)
class Terms:
    """A formula multiplied out. The terms are in R's order: by degree, then as written."""

    response: Node
    intercept: bool
    terms: tuple[Term, ...]
    offsets: tuple[Node, ...] = ()
