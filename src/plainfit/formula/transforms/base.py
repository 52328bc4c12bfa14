"""All that the rest of the package knows about one function or operator of a formula."""

from collections.abc import Iterator, Mapping, Sequence
from math import inf, isfinite
from typing import Any, NamedTuple

from plainfit.blocks import Block, Codes, Kind, Values
from plainfit.errors import PlainfitError
from plainfit.formula.evaluation import Evaluation, Scope, State
from plainfit.formula.kinds import Types, check_numbers
from plainfit.formula.messages import error_at
from plainfit.formula.nodes import (
    Call,
    Column,
    Literal,
    Node,
    Place,
    constant_of,
    has_several_columns,
)
from plainfit.linalg import Floats, Mask
from plainfit.linalg.order import Quantiles


class Wanted(NamedTuple):
    """The quantiles of a call's first argument that it learns from, among values within bounds."""

    shares: Floats
    low: float = -inf
    high: float = inf


class Replaced(NamedTuple):
    """New rows in which one value stands in for another. Their note may quote each one's label."""

    rows: Mask
    before: str
    labels: Codes | None = None
    after: str = ""


class Transform:
    """By default, a function from one column of numbers to another, which learns nothing."""

    name: str
    example = ""
    parameters: tuple[str, ...] = ("x",)
    required = 1
    options: Mapping[str, object] = {}
    """With their defaults. An option set to its default is not stored in the call."""
    gives: Kind = "number"
    """What `kind` returns by default. One that makes labels must say so here, for `expand`."""

    takes_any_kind = False  # labels too
    is_constant = False  # the same in every row, as a mean is
    sees_gaps = False  # has a value where its argument is missing, or a marker such as NA
    needs: int | None = None  # how many of its arguments a row cannot do without, if not all
    passes_labels = False  # a category that it gives has the labels of its first argument
    hides_labels = False  # a model file must not list all that its first argument has
    keeps_levels = False  # `impute` must not pool or fill them
    codes_levels = False  # its columns of numbers stand for the `levels` of its first argument
    is_choice = False  # gives the values of its later arguments, and so their kind
    replaces = False  # has something to say in `replaced`
    is_linear = False
    is_logarithm = False
    is_spline = False  # its columns make a curve together, and mean little apart
    is_stepwise = False  # its numbers move only by jumps, so it needs no derivative
    is_binning = False  # its constants are the ends of intervals

    def argument(self, parameter: str, node: Node) -> Node:
        """An argument as it is stored. Refuses one that is wrong whatever the data."""
        refuse_as_operand(node)
        return node

    def option(self, name: str, node: Node) -> Literal:
        if isinstance(self.options[name], bool):
            if isinstance(node, Column) and node.name in ("T", "F", "true", "false"):
                return Literal(node.name in ("T", "true"), node.place)
            if not isinstance(constant_of(node), bool):
                raise self.misuse(node.place, f"needs True or False for {name}=")
        if not isinstance(node, Literal) or isinstance(node.value, tuple):
            raise self.misuse(node.place, f"needs a number, or text in quotes, for {name}=")
        return node

    def stored(self, call: Call) -> Node:
        """The call as it is kept, if it is only another spelling of something."""
        return call

    def spelled_out(self, call: Call) -> Node:
        """The same value by `log` and arithmetic, if it can be, so that a response is undone."""
        return call

    def require_whole(self, node: Node, noun: str, least: int, most: float) -> Literal:
        value = constant_of(node)
        if not (isinstance(value, float) and value.is_integer() and least <= value <= most):
            limits = f"from {least} to {most}" if most < inf else f"of {least} or more"
            raise self.misuse(node.place, f"needs a whole {noun} {limits}")
        return Literal(value, node.place)

    def misuse(self, place: Place, problem: str) -> PlainfitError:
        example = self.example or f"{self.name}(x)"
        return error_at(place, f"{self.name}() {problem}.", f"Write it like {example}.")

    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        """Of the result, from those of the arguments. Refuses a call that has no meaning."""
        if not self.takes_any_kind:
            check_numbers(call, kinds, types)
        return self.gives

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        raise NotImplementedError

    def derivative(self, call: Call, evaluation: Evaluation, at: int) -> Floats | float:
        """Of a call that gives numbers, in its argument `at`. What it learnt stays as it is.

        A step has none, and a corner has the mean of its two sides'.
        """
        raise NotImplementedError

    def learns(self, call: Call) -> bool:
        """If so, it needs the next two methods or the three after, and `apply` reads its state."""
        return False

    def quantiles(self, call: Call, types: Types) -> Wanted | None:
        return None

    def from_quantiles(self, call: Call, found: Quantiles, types: Types) -> State:
        raise NotImplementedError

    def summarize(self, call: Call, block: Block, scope: Scope) -> Any:
        """Anything that can be pickled, or None if the block has no value to learn from."""
        raise NotImplementedError

    def merge(self, a: Any, b: Any) -> Any:
        raise NotImplementedError

    def finish(self, call: Call, summary: Any) -> State:
        """The state, which model files keep."""
        raise NotImplementedError

    def stand_in(self, call: Call) -> State:
        """A state of as many numbers as the real one, unless `accepts` is the call's own."""
        raise NotImplementedError

    def accepts(self, call: Call, state: State) -> bool:
        """Whether a model file's state could be the call's."""
        return len(state) == len(self.stand_in(call)) and are_numbers(state)

    def replaced(self, call: Call, evaluation: Evaluation) -> Iterator[Replaced]:
        return iter(())

    def columns(self, call: Call) -> Sequence[str]:
        """If it gives several, what follows its label in the name of each."""
        return ()

    def learnt_columns(self, call: Call, state: State) -> Sequence[str]:
        """Those that it turns out to give."""
        return self.columns(call)

    def includes(self, call: Call, node: Node) -> bool:
        """Whether its columns span those of another variable, which then counts as present."""
        return False

    def curve_of(self, call: Call) -> Node | None:
        """The variable in which its columns draw a curve, if they do."""
        return None

    def knots(self, state: State) -> Sequence[float]:
        """Where the pieces of that curve end, if it has pieces."""
        return ()

    def is_powers(self, call: Call) -> bool:
        """Whether its columns are x, x^2 and so on, which the fit can then shift to keep digits."""
        return False

    def level_order(self, call: Call, labels: Sequence[str]) -> Sequence[str] | None:
        """For the labels that it makes, if their order is not the usual one."""
        return None

    def levels(self, state: State) -> Mapping[str, int]:
        """The rows in each, if it `codes_levels`."""
        return {}

    def last_level(self, call: Call, levels: Sequence[str]) -> str | None:
        """The one that it puts last, among labels that it passes on."""
        return None

    def baseline(self, call: Call) -> Literal | None:
        """The level that it puts first, among labels that it passes on."""
        return None

    def domain(self, call: Call) -> str | None:
        """A condition for `where` that keeps the rows in which it is defined."""
        return None

    def degree(self, call: Call, degrees: Sequence[float]) -> float:
        """As a polynomial in some variable, given its arguments' degrees. Infinite if not one."""
        return max(degrees) if self.is_linear else inf


def are_numbers(state: State) -> bool:
    return all(isinstance(each, float) and isfinite(each) for each in state)


def refuse_as_operand(node: Node) -> None:
    """Refuse what is not one value a row: a list, an offset or several columns."""
    if isinstance(constant_of(node), tuple):
        raise error_at(node.place, "A list cannot go here.", "Lists go after 'in', and in cut().")
    if isinstance(node, Call) and (node.function == "offset" or has_several_columns(node)):
        raise error_at(
            node.place,
            f"{node.function}() cannot be part of an expression or the response.",
            "Make it a term of its own, after the '~'.",
        )
