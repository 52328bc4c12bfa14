"""Formulas as immutable values. Two nodes are equal when they mean the same, wherever typed."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

from plainfit.lazy import lazy

if TYPE_CHECKING:
    from plainfit.formula.transforms.base import Transform


@dataclass(frozen=True)
class Place:
    """Where a node was typed."""

    text: str = ""
    start: int = 0
    end: int = 0

    @property
    def typed(self) -> str:
        return self.text[self.start : self.end]


@dataclass(frozen=True)
class Column:
    name: str
    place: Place = field(default=Place(), compare=False, repr=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class Lagged(Column):
    """`lag(x, 1)`: a column of that name, which the data works out from other rows."""

    argument: "Node"
    distance: int
    """In periods. A lead's is negative."""
    differenced: bool = False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Column) and other.name == self.name

    __hash__ = Column.__hash__


@dataclass(frozen=True)
class Literal:
    value: float | str | bool | tuple[float | str | bool, ...]
    place: Place = field(default=Place(), compare=False, repr=False)


@dataclass(frozen=True)
class Named(Literal):
    """A constant that is spelled by its name, as `pi` is."""

    name: str = ""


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

    @lazy
    def state_name(self) -> str:
        """Kept, since spelling it afresh takes a tenth of the time to predict one row."""
        from plainfit.formula.spelling import state_name

        return state_name(self)

    def option(self, name: str, default: Any = None) -> Any:
        return next((given.value for key, given in self.options if key == name), default)


class AsCategory(Call):
    """`C(b)` for a true/false `b` whose term needs a column for each value. It is spelled `b`."""


class Unfiltered(Call):
    """A learner in `where` or the weights. It learns from every row, not just those fitted."""


class Imputed(Call):
    """What `impute` puts around a column or a category. It is spelled as that alone."""

    @property
    def transform(self) -> "Transform":
        import plainfit.formula.transforms.imputed as registry

        return registry.IMPUTED[self.function]


class SumCoded(Call):
    """`C(g, Sum)`."""

    @property
    def transform(self) -> "Transform":
        import plainfit.formula.transforms.coding as coding

        return coding.SUM_CODING


Node: TypeAlias = Column | Literal | Call

# The variables that a term multiplies, in the order of their first appearance in the formula.
Term: TypeAlias = tuple[Node, ...]


@dataclass(frozen=True)
class Terms:
    """A formula multiplied out. The terms are in R's order: by degree, then as written.

    Endogenous terms come after all the others. Absorbed effects take the intercept's place.
    """

    response: Node
    intercept: bool
    terms: tuple[Term, ...]
    offsets: tuple[Node, ...] = ()
    absorbed: tuple[Term, ...] = ()
    """Each has an effect for every combination of its variables' values."""
    endogenous: int = 0
    """How many of the terms are."""
    instruments: tuple[Term, ...] = ()

    @property
    def variables(self) -> tuple[Node, ...]:
        """Those that the terms multiply, each once."""
        return variables_of(self.terms)

    @property
    def exogenous(self) -> int:
        return len(self.terms) - self.endogenous

    @property
    def has_constant(self) -> bool:
        return self.intercept or bool(self.absorbed)


def variables_of(terms: Iterable[Term]) -> tuple[Node, ...]:
    return tuple(dict.fromkeys(node for term in terms for node in term))


def walk(*nodes: Node) -> Iterator[Node]:
    """The nodes and all within them, in the order written."""
    waiting = list(reversed(nodes))
    while waiting:
        current = waiting.pop()
        yield current
        if isinstance(current, Call):
            waiting.extend(reversed(current.arguments))


def calls_in(*nodes: Node) -> Iterator[Call]:
    return (part for part in walk(*nodes) if isinstance(part, Call))


def columns_of(*nodes: Node) -> tuple[str, ...]:
    """The distinct columns that the nodes read, in the order written."""
    return tuple(dict.fromkeys(part.name for part in walk(*nodes) if isinstance(part, Column)))


def label_chain(node: Node) -> Iterator[Call]:
    """The calls that pass a category's labels on, from the outside in."""
    while isinstance(node, Call) and node.transform.passes_labels:
        yield node
        node = node.arguments[0]


def is_category(node: Node, categories: Container[str]) -> bool:
    """Whether the node gives labels, if the columns in `categories` do."""
    if isinstance(node, Column):
        return node.name in categories
    if isinstance(node, Literal):
        return isinstance(node.value, str)
    if node.transform.gives == "category":
        return True
    if node.transform.is_choice:
        return is_category(node.arguments[-1], categories)
    return node.transform.passes_labels and is_category(node.arguments[0], categories)


def row_columns(node: Node) -> set[str]:
    """The columns whose value in a row bears on the node's value there."""
    if isinstance(node, Call) and not node.transform.is_constant:
        return set().union(*map(row_columns, node.arguments))
    if isinstance(node, Lagged) and node.differenced:
        return {node.name, *row_columns(node.argument)}
    return {node.name} if isinstance(node, Column) else set()


def required_columns(*nodes: Node) -> tuple[str, ...]:
    """The columns whose missing values can make one of the nodes missing."""
    names: list[str] = []
    for node in nodes:
        if not isinstance(node, Call):
            names += columns_of(node)
        elif not (node.transform.sees_gaps or node.transform.is_constant):
            names += required_columns(*node.arguments)
    return tuple(dict.fromkeys(names))


def learners(*nodes: Node) -> tuple[Call, ...]:
    """The distinct calls within the nodes that learn from a fit's rows, in the order written."""
    return tuple(dict.fromkeys(call for call in calls_in(*nodes) if call.transform.learns(call)))


def has_several_columns(node: Node) -> bool:
    return isinstance(node, Call) and bool(node.transform.columns(node))


def without_wrapper(node: Node) -> Node:
    """The expression inside `I(..)`, or else the node itself."""
    while is_call(node, "I"):
        node = node.arguments[0]
    return node


def as_written(node: Node) -> Node:
    """Without what `impute`, or a term that needs both truth values, put around it."""
    while isinstance(node, AsCategory | Imputed) and len(node.arguments) == 1:
        node = node.arguments[0]
    return node


def unimputed(node: Node) -> Node:
    """As it would be without `impute`, for reading its form. It cannot be evaluated."""
    if not isinstance(node, Call):
        return node
    arguments = tuple(map(unimputed, node.arguments))
    is_added = isinstance(node, Imputed) and len(arguments) == 1
    return arguments[0] if is_added else replace(node, arguments=arguments)


def is_call(node: object, *functions: str) -> TypeGuard[Call]:
    return isinstance(node, Call) and node.function in functions


def constant_of(node: Node) -> Any:
    """Its value if it is a literal, and otherwise None."""
    return node.value if isinstance(node, Literal) else None
