"""Read expressions: what goes inside a function, before the `~`, and in `where`.

Precedence climbing: `expression(SUM)` reads operators that bind at least as tightly as `+`, so in
`a + b * c > 1` it stops before the `>`.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache

from plainfit.errors import PlainfitError
from plainfit.formula.lags import FARTHEST, LAG_FUNCTIONS, MOST_LAGS, lagged, lags_in, misuse
from plainfit.formula.messages import error_at
from plainfit.formula.names import function_named
from plainfit.formula.nodes import (
    Call,
    Column,
    Lagged,
    Literal,
    Named,
    Node,
    Place,
    Unfiltered,
    columns_of,
    constant_of,
    learners,
)
from plainfit.formula.spelling import (
    ATOM,
    BINDING,
    COMPARISON,
    NEGATION,
    NOT,
    OR,
    POWER,
    binding_of,
)
from plainfit.formula.tokens import KEYWORDS, TRUTHS, Token, back_ticked, tokenize
from plainfit.formula.transforms import TRANSFORMS
from plainfit.formula.transforms.base import refuse_as_operand
from plainfit.integers import number_of

# Comparing, hashing and pickling nodes all recurse, and must stay within Python's stack.
MAX_DEPTH = 64

_CLOSING = {"(": ")", "[": "]"}
_WORDS = ("name", "number", "stray", "truth")
_PIS = ("np.pi", "numpy.pi", "math.pi")


@lru_cache(maxsize=256)
def parse_expression(text: str) -> Node:
    """Read one expression, such as `log(area) - 2 * x`."""
    parser = Parser(text)
    node = parser.expression()
    parser.finish()
    return node


@lru_cache(maxsize=256)
def parse_condition(text: str, of_fit: bool = False) -> Node:
    """Read the condition of a `where`. Only that of a fit may learn, as `median(x)` does."""
    node = parse_expression(text)
    refuse_as_operand(node)
    row_by_row = [call for call in learners(node) if not call.transform.is_constant]
    _refuse_learning(row_by_row, "in where, which chooses those rows")
    _refuse_learning(() if of_fit else learners(node), "in where, except that of a fit")
    if not columns_of(node):
        raise error_at(
            node.place,
            "This condition names no column.",
            "Quotes make text. An awkward name takes back-ticks: `floor area` > 100.",
        )
    return _unfiltered(node)


@lru_cache(maxsize=64)
def parse_weights(text: str) -> Node:
    node = parse_expression(text)
    refuse_as_operand(node)
    for lag in lags_in(node):
        raise error_at(lag.place, "The weights cannot use a lag.", "Add it to the table first.")
    if not columns_of(node):
        raise error_at(node.place, "The weights name no column.", "For example: 1 / variance.")
    return _unfiltered(node)


def _unfiltered(node: Node) -> Node:
    if not (isinstance(node, Call) and learners(node)):
        return node
    arguments = tuple(map(_unfiltered, node.arguments))
    if node.transform.learns(node):
        return Unfiltered(node.function, arguments, node.options, node.place)
    return replace(node, arguments=arguments)


def lag_named(name: str) -> Lagged | None:
    """The lag that a column of this name stands for, if any."""
    lag = read_lag(name)
    return lag if lag and lag.name == name else None


def column_named(name: str) -> Column:
    """For advice, in which a lag must be spelled as one."""
    return lag_named(name) or Column(name)


def read_lag(text: str) -> Lagged | None:
    """The lag that the text spells in any way, if it does."""
    if text.endswith(")") and text.partition("(")[0] in LAG_FUNCTIONS:
        with suppress(PlainfitError):
            return node if isinstance(node := parse_expression(text), Lagged) else None
    return None


class Parser:
    """A position in a text, and the grammar of expressions."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._tokens = tokenize(text)
        self._position = 0
        self._nesting = 0
        self._lags = 0
        self._table: str | None = None

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self._position + ahead, len(self._tokens) - 1)]

    def take(self) -> Token:
        token = self.peek()
        self._position += 1
        return token

    def accept(self, kind: str) -> bool:
        found = self.peek().kind == kind
        self._position += found
        return found

    def since(self, first: Token) -> Place:
        """From that token to the last one taken."""
        return Place(self.text, first.start, self._tokens[self._position - 1].end)

    def at(self, token: Token) -> Place:
        return Place(self.text, token.start, token.end)

    def close(self, opening: Token) -> None:
        closing = _CLOSING[opening.kind]
        if self.peek().kind == "end":
            raise error_at(self.at(opening), "This bracket is never closed.", f"Add a '{closing}'.")
        if not self.accept(closing):
            raise self.unexpected(f"'{closing}'")

    def finish(self) -> None:
        if self.peek().kind != "end":
            raise self.unexpected("an operator")

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._nesting += 1
        if self._nesting > MAX_DEPTH:
            raise _too_deep(self.at(self.peek()))
        yield
        self._nesting -= 1

    def expression(self, least_binding: int = OR) -> Node:
        first = self.peek()
        with self.nested():
            node = self._prefixed()
            while BINDING.get(self._next_operator(), 0) >= least_binding:
                node = self._operation(node, first)
        return node

    def variable(self) -> Node:
        """A column, or a call of a function."""
        token = self.peek()
        if token.kind not in ("name", "quoted"):
            raise self.unexpected("a column's name")
        if self.peek(1).typed == "$" and self.peek(2).kind in ("name", "quoted"):
            return self._column_of_table()
        if [self.peek(at).kind for at in range(5)] == ["name", ":", ":", "name", "("]:
            # R's splines::ns(x, 4), whose package makes no difference here.
            self._position += 3
            token = self.peek()
        if lags := self.lags():
            if lags[1:]:
                raise error_at(
                    self.since(token),
                    "Several lags cannot be part of an expression or the response.",
                    "Make them a term of their own, with any function inside: lag(log(x), 1:3).",
                )
            return lags[0]
        self.take()
        if token.kind == "quoted" or self.peek().kind != "(":
            return Column(token.content, self.at(token))
        return self._list(token) if token.typed == "c" else self._call(token)

    def _column_of_table(self) -> Column:
        """R's `houses$price`. The table is the data, whatever it is called."""
        table, _, column = self.take(), self.take(), self.take()
        if self._table not in (None, table.content):
            raise error_at(
                self.since(table),
                f"This names a second table, after {self._table}, and a fit reads only one.",
                "Join them first, and give each column a name of its own. A name with $ in it "
                "takes back-ticks.",
            )
        self._table = table.content
        return Column(column.content, self.since(table))

    def lags(self) -> tuple[Node, ...]:
        """If a call of `lag`, `lead` or `diff` comes next, a variable for each of its distances."""
        name = self.peek()
        if name.typed not in LAG_FUNCTIONS or self.peek(1).kind != "(":
            return ()
        function, opening = LAG_FUNCTIONS[self.take().typed], self.take()
        if self.peek().kind == ")":
            raise misuse(function, self.since(name), "lacks an argument")
        argument = self.expression()
        _refuse_learning(
            learners(argument), f"inside {function}(), which comes before they are chosen"
        )
        distances = self._distances(function) if self.accept(",") else [1]
        if self.peek().kind == ",":
            raise misuse(function, self.at(self.peek(1)), "has too many arguments")
        self.close(opening)
        nodes = (lagged(function, argument, each, self.since(name)) for each in distances)
        return tuple(n if binding_of(n) == ATOM else self.combine("I", (n,), name) for n in nodes)

    def _distances(self, function: str) -> Sequence[int]:
        """`2`, `0:3` or `[1, 12]`. R and dplyr call them k and n."""
        if self.peek().typed in ("k", "n") and self.peek(1).kind == "=":
            self._position += 2
        first = self.peek()
        given = constant_of(self.expression())
        values = list(given) if isinstance(given, tuple) else [given]
        if is_range := not isinstance(given, tuple) and self.accept(":"):
            values.append(constant_of(self.expression()))
        if not (values and all(isinstance(v, float) and v.is_integer() for v in values)):
            raise misuse(function, self.since(first), "needs a whole number of periods")
        wholes = [int(value) for value in values]
        if max(map(abs, wholes)) > FARTHEST:
            raise misuse(function, self.since(first), f"reaches at most {FARTHEST:,} periods")
        way = 1 if wholes[0] <= wholes[-1] else -1
        distances = range(wholes[0], wholes[-1] + way, way) if is_range else wholes
        self._lags += len(distances)
        if self._lags > MOST_LAGS:
            raise misuse(function, self.since(first), f"gives at most {MOST_LAGS:,} terms in all")
        return distances

    def combine(self, function: str, operands: tuple[Node, ...], first: Token) -> Call:
        """An operator's node, or `I`'s, over the text from `first` to here."""
        for operand in operands[:1] if function == "in" else operands:
            refuse_as_operand(operand)
        return self._within_depth(Call(function, operands, place=self.since(first)))

    def unexpected(self, wanted: str, advice: str = "") -> PlainfitError:
        """The error for the next token, which does not belong."""
        token = self.peek()
        if token.kind == "unclosed":
            advice = f"Add a {token.typed[0]}."
            return error_at(self.at(token), "This quote is never closed.", advice)
        if token.kind == "end":
            message = f"Expected {wanted}, but the text {'ends' if self._position else 'is empty'}."
            return error_at(self.at(token), message, advice)
        if words := self._run_of_words():
            name = back_ticked(words.typed)
            advice = advice or f"If this is one column's name, put it in back-ticks: {name}."
        message = f"Expected {wanted}, but found {token.typed[:40]!r}."
        return error_at(words or self.at(token), message, advice)

    def _run_of_words(self) -> Place | None:
        """The words around the next token, which may be a name such as `1st floor area`."""
        tokens, first, last = self._tokens, self._position, self._position
        if first and tokens[first - 1].typed == "in" and tokens[first].kind in _WORDS:
            first -= 1
        elif tokens[first].kind not in _WORDS and tokens[first].typed not in KEYWORDS:
            return None
        while first and tokens[first - 1].kind in _WORDS:
            first -= 1
        while tokens[last + 1].kind in _WORDS:
            last += 1
        return Place(self.text, tokens[first].start, tokens[last].end)

    def _next_operator(self) -> str:
        kind = self.peek().kind
        if kind == "not" and self.peek(1).kind == "in":
            return "in"
        return "==" if kind == "=" else kind

    def _operation(self, left: Node, first: Token) -> Node:
        operator = self._next_operator()
        binding = BINDING[operator]
        negated = self.accept("not")
        self.take()
        if operator == "in":
            right: Node = self._members()
        else:
            right = self.expression(NEGATION if binding == POWER else binding + 1)
        if binding == COMPARISON and BINDING.get(self._next_operator()) == COMPARISON:
            raise error_at(
                self.at(self.peek()),
                "Comparisons cannot be chained.",
                "Join them with 'and': 1 < x and x < 5.",
            )
        node = self.combine(operator, (left, right), first)
        return self.combine("not", (node,), first) if negated else node

    def _prefixed(self) -> Node:
        first = self.peek()
        if self.accept("not"):
            return self.combine("not", (self.expression(NOT),), first)
        if self.accept("+"):
            return self.expression(NEGATION)
        if self.accept("-"):
            operand = self.expression(NEGATION)
            if isinstance(operand, Literal) and isinstance(operand.value, float):
                return Literal(-operand.value or 0.0, self.since(first))
            return self.combine("-", (operand,), first)
        if self.accept("("):
            node = self.expression()
            self.close(first)
            return node
        if first.kind == "[":
            return self._list(first)
        if first.kind in ("number", "text", "truth"):
            return Literal(self._value(), self.at(first))
        if first.typed in _PIS:
            return Named(math.pi, self.at(self.take()), first.typed)
        if first.kind not in ("name", "quoted"):
            advice = "To negate a condition, write 'not'." if first.kind == "~" else ""
            raise self.unexpected("a column's name or a value", advice)
        return self.variable()

    def _value(self) -> float | str | bool:
        token = self.take()
        if token.kind == "text":
            return token.content
        if token.kind == "truth":
            return TRUTHS[token.typed]
        if math.isinf(number := number_of(token.typed)):
            raise error_at(self.at(token), "This number is too large.", "The limit is 1.8e308.")
        return number

    def _members(self) -> Literal:
        first = self.peek()
        if first.typed == "c" and self.peek(1).kind == "(":
            self.take()
        if self.peek().kind not in _CLOSING:
            words = self._run_of_words()
            advice = 'Write it like town in ["Bangor", "Bath"]'
            if words:
                advice += f", or a name in back-ticks: {back_ticked(words.typed)}"
            raise self.unexpected("a list", f"{advice}.")
        return self._list(first)

    def _list(self, first: Token) -> Literal:
        opening = self.take()
        items = []
        while self.peek().kind not in (_CLOSING[opening.kind], "end"):
            items.append(self._item())
            if not self.accept(","):
                break
        self.close(opening)
        return Literal(tuple(items), self.since(first))

    def _item(self) -> float | str | bool:
        if self.peek().kind in ("text", "truth"):
            return self._value()
        sign = -1.0 if self.accept("-") else 1.0
        if self.peek().typed in ("Inf", "inf"):
            self.take()
            return sign * math.inf
        if self.peek().kind != "number":
            raise self.unexpected("a value", "A list holds numbers, or text in quotes.")
        value = self._value()
        assert isinstance(value, float)
        return value if sign > 0 else -value or 0.0

    def _call(self, name: Token) -> Node:
        function = function_named(name.typed, self.at(name))
        opening = self.take()
        positional: list[Node] = []
        named: dict[str, Node] = {}
        while self.peek().kind not in (")", "end"):
            key = self.peek()
            if function != "I" and key.kind == "name" and self.peek(1).kind == "=":
                if key.typed in named:
                    raise error_at(self.at(key), f"{key.typed}= is given twice.", "Remove one.")
                self._position += 2
                named[key.typed] = self.expression()
            else:
                positional.append(self.expression())
            if not self.accept(","):
                break
        self.close(opening)
        call = _make_call(function, positional, named, self.since(name))
        node = call.transform.stored(call)
        return self._within_depth(node) if isinstance(node, Call) else node

    def _within_depth(self, call: Call) -> Call:
        if _height(call) > MAX_DEPTH:
            raise _too_deep(call.place)
        return call


def _height(node: Node) -> int:
    return 1 + max(map(_height, node.arguments), default=0) if isinstance(node, Call) else 0


def _too_deep(place: Place) -> PlainfitError:
    return error_at(
        place,
        f"This nests or chains more than {MAX_DEPTH} operations.",
        "Use 'in [..]' for many alternatives, or add the result to the table as a column.",
    )


def _make_call(
    function: str, positional: Sequence[Node], named: Mapping[str, Node], place: Place
) -> Call:
    """Match the arguments to the function's parameters, and check those that are constants."""
    transform = TRANSFORMS[function]
    parameters, defaults = transform.parameters, transform.options
    if len(positional) > len(parameters):
        raise transform.misuse(positional[len(parameters)].place, "has too many arguments")
    given = dict(zip(parameters, positional, strict=False))
    for name, value in named.items():
        if name in given or name not in (*parameters, *defaults):
            raise transform.misuse(value.place, f"cannot take {name}= here")
        given[name] = value
    if any(name not in given for name in parameters[: transform.required]):
        raise transform.misuse(place, "lacks an argument")
    arguments = tuple(transform.argument(name, given[name]) for name in parameters if name in given)
    options = [(name, transform.option(name, given[name])) for name in named if name in defaults]
    changed = tuple(pair for pair in options if pair[1].value != defaults[pair[0]])
    return Call(function, arguments, changed, place)


def _refuse_learning(calls: Sequence[Call], where: str) -> None:
    for call in calls:
        raise error_at(
            call.place,
            f"{call.function}() learns from the rows of the fit, so it cannot go {where}.",
            "Write out the number that it stands for, or add the result to the table.",
        )
