"""Read a formula. After the `~`, operators combine terms, and do no arithmetic.

From loosest to tightest they are `+ -`, `* /`, `:` and `^`. A run at one level is kept flat, so
that thousands of terms make a wide tree, not a deep one:

    a + b:c - 1   ->   Sum(+ a, + Chain(b, : c), - Intercept)

Bars set off the effects to absorb, and then the instruments, as in fixest: `y ~ w | firm | x ~ z`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import accumulate, count, takewhile
from typing import TypeAlias

from plainfit.errors import PlainfitError
from plainfit.formula.lags import lags_in
from plainfit.formula.messages import error_at
from plainfit.formula.nodes import (
    Call,
    Column,
    Lagged,
    Literal,
    Node,
    Place,
    Term,
    columns_of,
    constant_of,
    is_call,
    learners,
    row_columns,
    variables_of,
    walk,
    without_wrapper,
)
from plainfit.formula.parser import Parser
from plainfit.formula.spelling import ATOM, BINDING, COMPARISON, NEGATION, binding_of
from plainfit.formula.tokens import Token, back_ticked
from plainfit.formula.transforms.base import refuse_as_operand

_AFTER_THE_BAR = (
    "After the bar, name the columns whose effects to absorb: y ~ x | firm + year, or firm:year "
    "for each pair. For instruments, write y ~ w | x ~ z."
)


@dataclass(frozen=True)
class Intercept:
    present: bool
    place: Place


@dataclass(frozen=True)
class Dot:
    place: Place


@dataclass(frozen=True)
class Power:
    """`x^2`, which stands for `I(x^2)` unless x turns out to be a category."""

    base: Node
    variable: Node
    place: Place


@dataclass(frozen=True)
class Crossing:
    """`(a + b + c)^2`."""

    base: "Part"
    degree: int
    place: Place


@dataclass(frozen=True)
class Chain:
    """Parts joined, from left to right, by `:`, `*` or `/`."""

    first: "Part"
    rest: tuple[tuple[str, "Part"], ...]
    place: Place


@dataclass(frozen=True)
class Sum:
    """Parts, each with its sign."""

    parts: tuple[tuple[str, "Part"], ...]
    place: Place


Part: TypeAlias = Node | Intercept | Dot | Power | Crossing | Chain | Sum


@dataclass(frozen=True)
class Formula:
    """A formula as written. Multiplying it out needs the table: see `expand`."""

    text: str
    response: Node = field(compare=False, repr=False)
    right: Part = field(compare=False, repr=False)
    names: tuple[str, ...] = field(compare=False, repr=False)
    """The columns named, in order, with those that are only removed."""
    as_labels: frozenset[str] = field(compare=False, repr=False)
    """The columns that appear only as `C(column)` or `i(column)`, or are only absorbed."""
    has_dot: bool = field(compare=False, repr=False)
    end_of_terms: int = field(compare=False, repr=False)
    """Where the text after the `~` stops, or reaches its first bar."""
    absorbed: tuple[Term, ...] = field(compare=False, repr=False)
    instrumented: tuple[Part, Part] | None = field(compare=False, repr=False)
    """The endogenous terms, and their instruments."""
    lags: tuple[Lagged, ...] = field(compare=False, repr=False)
    handled: frozenset[str] = field(compare=False, repr=False)
    """The columns whose gaps it looks at, by `fill` or `missing`, even in a term it removes."""


@lru_cache(maxsize=256)
def parse(text: str) -> Formula:
    """Read a formula such as `log(price) ~ area * town`."""
    parser = _FormulaParser(text)
    response = parser.response()
    right = parser.sum(is_whole=True)
    end = parser.since(parser.peek()).end
    absorbed, instrumented = parser.after_bars()
    parser.finish()
    in_effects = (
        node if is_call(node, "C") else Call("C", (node,)) for node in variables_of(absorbed)
    )
    variables = (response, *parser.variables, *in_effects)
    nodes, names = list(walk(*variables)), columns_of(*variables)
    # In the order written, a function's first argument comes right after it.
    used_otherwise = {
        node.name
        for before, node in zip([None, *nodes], nodes, strict=False)
        if isinstance(node, Column) and not is_call(before, "C", "i")
    }
    as_labels, lags = frozenset(names) - used_otherwise, lags_in(*variables)
    handled = frozenset(
        columns_of(*(c for c in nodes if isinstance(c, Call) and c.transform.sees_gaps))
    )
    return Formula(
        text,
        response,
        right,
        names,
        as_labels,
        parser.has_dot,
        end,
        absorbed,
        instrumented,
        lags,
        handled,
    )


class _FormulaParser(Parser):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.variables: list[Node] = []
        self.has_dot = self._is_instrumented = False

    def response(self) -> Node:
        first = self.peek()
        if "~" not in self.text or first.kind == "~":
            raise error_at(
                Place(self.text, first.start, len(self.text)),
                "A formula needs a response, then '~', then the predictors.",
                "Write it like price ~ area + bedrooms.",
            )
        node = self.expression()
        refuse_as_operand(node)
        if binding_of(node) != ATOM:
            node = self.combine("I", (node,), first)
        if not self.accept("~"):
            raise self.unexpected("'~'")
        if not columns_of(node):
            raise error_at(node.place, "The response names no column.", _as_a_name(first))
        return node

    def after_bars(self) -> tuple[tuple[Term, ...], tuple[Part, Part] | None]:
        absorbed: tuple[Term, ...] = ()
        has_effects = False
        while self.peek().typed == "|":
            bar = self.take()
            ahead = (self.peek(at) for at in count())
            part = list(takewhile(lambda token: token.typed not in ("|", ""), ahead))
            depths = accumulate((token.kind == "(") - (token.kind == ")") for token in part)
            tildes = [depth for token, depth in zip(part, depths, strict=True) if token.kind == "~"]
            if 0 in tildes:
                return absorbed, self._instrumented()
            if has_effects or tildes:
                raise _too_many_parts(self.at(bar))
            has_effects = True
            # As in fixest, 0 stands for none.
            if [token.typed for token in part] == ["0"]:
                self.take()
            else:
                absorbed = self._absorbed()
        return absorbed, None

    def _absorbed(self) -> tuple[Term, ...]:
        factors: dict[frozenset[Node], Term] = {}
        while not factors or self.accept("+"):
            variables = [self._effect()]
            while self.accept(":") or self.accept("^"):
                variables.append(self._effect())
            factors.setdefault(frozenset(variables), tuple(dict.fromkeys(variables)))
        if self.peek().kind == "[":
            advice = "For a slope in each group, add a term before the bar: x:C(group)."
            raise self.unexpected("'+' or ':'", advice)
        if self.peek().kind != "end" and self.peek().typed != "|":
            raise self.unexpected("'+' or ':'", _AFTER_THE_BAR)
        return tuple(factors.values())

    def _effect(self) -> Node:
        if self.peek().kind not in ("name", "quoted"):
            raise self.unexpected("a column to absorb", _AFTER_THE_BAR)
        node = self.variable()
        if learners(node) or is_call(node, "i") or not row_columns(node):
            raise error_at(node.place, "This cannot be absorbed.", _AFTER_THE_BAR)
        refuse_as_operand(node)
        return node

    def _instrumented(self) -> tuple[Part, Part]:
        self._is_instrumented = True
        endogenous = self.sum(is_whole=True)
        if not self.accept("~"):
            raise self.unexpected("'~'")
        instruments = self.sum(is_whole=True)
        if self.peek().typed == "|" or self.peek().kind == "~":
            raise _too_many_parts(self.at(self.peek()))
        return endogenous, instruments

    def sum(self, is_whole: bool = False) -> Part:
        """One that `is_whole` is in no brackets, and so may end at a bar."""
        first = self.peek()
        parts: list[tuple[str, Part]] = []
        with self.nested():
            while not parts or self.peek().kind in ("+", "-"):
                parts.append((self._sign(), self._chain(("*", "/"), self._interaction)))
        ends = ("|", "~") if self._is_instrumented else ("|",)
        if not (is_whole and self.peek().typed in ends):
            self._refuse_condition()
        if len(parts) == 1 and parts[0][0] == "+":
            return parts[0][1]
        return Sum(tuple(parts), self.since(first))

    def _sign(self) -> str:
        """Text that was pasted together may read `a + -1`, or `a + + b`."""
        sign = "+"
        while sign == "+" and self.peek().kind in ("+", "-"):
            sign = self.take().kind
        return sign

    def _interaction(self) -> Part:
        return self._chain((":",), self._power)

    def _chain(self, operators: tuple[str, ...], operand: Callable[[], Part]) -> Part:
        first = self.peek()
        head = operand()
        rest = []
        while self.peek().kind in operators:
            rest.append((self.take().kind, operand()))
        if not rest:
            return head
        for part in (head, *(part for _, part in rest)):
            if isinstance(part, Intercept):
                raise _not_a_term(part.place)
        return Chain(head, tuple(rest), self.since(first))

    def _power(self) -> Part:
        first = self.peek()
        base = self._atom()
        if not self.accept("^"):
            return base
        exponent = self.expression(NEGATION)
        if columns_of(exponent) or isinstance(base, Intercept):
            raise _not_a_term(self.since(first))
        if isinstance(base, Power):
            return self._raised(base.base, base.variable, exponent, first)
        if isinstance(base, Node):
            return self._raised(base, base, exponent, first)
        return self._crossed(base, exponent, first)

    def _raised(self, base: Node, variable: Node, exponent: Node, first: Token) -> Power:
        if exponent != Literal(1.0):
            power = self.combine("^", (without_wrapper(variable), exponent), first)
            variable = self.combine("I", (power,), first)
        return Power(base, variable, self.since(first))

    def _crossed(self, base: Part, exponent: Node, first: Token) -> Crossing:
        degree = constant_of(exponent)
        single_term = isinstance(base, Chain) and base.rest[0][0] == ":"
        if single_term or not (isinstance(degree, float) and degree.is_integer() and degree >= 1):
            raise error_at(
                self.since(first),
                "Here '^' crosses a sum of terms, up to a whole degree: (a + b + c)^2.",
                "For arithmetic, use I(): I((a + b)^0.5), I((a * b)^2).",
            )
        return Crossing(base, int(degree), self.since(first))

    def _atom(self) -> Part:
        token = self.peek()
        if self.accept("("):
            part = self.sum()
            self.close(token)
            return part
        if self.accept("."):
            if self._is_instrumented:
                message = "The dot cannot stand for endogenous terms or instruments."
                raise error_at(self.at(token), message, "Name each of them.")
            self.has_dot = True
            return Dot(self.at(token))
        if token.kind == "number":
            return self._intercept()
        if token.kind == "text":
            raise error_at(self.at(token), "Text in quotes cannot be a term.", _as_a_name(token))
        if lags := self.lags():
            self.variables += lags
            return (
                Sum(tuple(("+", lag) for lag in lags), self.since(token)) if lags[1:] else lags[0]
            )
        node = self.variable()
        if isinstance(node, Literal):
            refuse_as_operand(node)
        if not row_columns(node) and not is_call(node, "offset"):
            raise error_at(
                node.place,
                "This term is the same in every row.",
                "For a constant, write 1. An awkward name takes back-ticks: `floor area`.",
            )
        if is_call(node, "i") and len(node.arguments) == 2:
            period, by = replace(node, arguments=node.arguments[:1]), node.arguments[1]
            by = by if binding_of(by) == ATOM else Call("I", (by,), place=by.place)
            self.variables += [period, by]
            return Chain(period, ((":", by),), node.place)
        self.variables.append(node)
        return node

    def _intercept(self) -> Intercept:
        token = self.take()
        if self.peek().kind in ("name", "stray"):
            raise self.unexpected("an operator")
        if float(token.typed) not in (0, 1):
            raise _not_a_term(self.at(token), f" {_as_a_name(token)}")
        return Intercept(float(token.typed) == 1, self.at(token))

    def _refuse_condition(self) -> None:
        """Say what to write for the operators that have no meaning between terms."""
        token = self.peek()
        if token.typed == "|":
            advice = (
                "There are no random effects, such as lme4's (1 | group). For a fixed effect in "
                "each group, end the formula with it: y ~ x | group."
            )
        elif token.typed == "%in%":
            advice = "To nest b in a, write a/b. A condition goes inside I()."
        elif token.kind == "~":
            advice = "A second '~' comes only after a bar, for instruments: y ~ w | x ~ z."
        elif token.kind == "=" or (BINDING.get(token.kind) == COMPARISON and token.kind != "in"):
            advice = "As a term, a condition goes inside I(): I(x > 5). To choose rows, use where."
        elif token.kind == ",":
            advice = "Join terms with '+'."
        else:
            return
        raise self.unexpected("'+' or another operator on terms", advice)


def _too_many_parts(place: Place) -> PlainfitError:
    return error_at(
        place,
        "A formula has at most three parts: its terms, the effects to absorb, and instruments.",
        "Write y ~ w | firm + year | x ~ z, with no brackets, and leave out a part that is empty. "
        "Clusters are an option of their own: cluster.",
    )


def _not_a_term(place: Place, more_advice: str = "") -> PlainfitError:
    return error_at(
        place,
        "Operators between terms do no arithmetic: the only numbers are + 0, + 1 and - 1.",
        f"Put arithmetic inside I(), as in I(x/1000).{more_advice}",
    )


def _as_a_name(token: Token) -> str:
    return f"For a column of this name, write {back_ticked(token.content)}."
