"""Comparisons and logic.

A condition is 1, 0, or NaN where it is unknown, and follows R: `unknown and false` is false, and
`unknown or true` is true.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from plainfit.blocks import Codes, Kind, Values, as_seen
from plainfit.dates import is_date, moment_of
from plainfit.errors import in_quotes, suggestion
from plainfit.formula.evaluation import Evaluation, by_label, unknown_where_missing
from plainfit.formula.kinds import (
    ORDERINGS,
    Types,
    check,
    check_alike,
    declared_order,
    is_version_1,
    label_source,
    text_of,
    wrong_kind,
)
from plainfit.formula.messages import error_at
from plainfit.formula.nodes import Call, Column, Literal, Node, constant_of, without_wrapper
from plainfit.formula.spelling import spell
from plainfit.formula.transforms.base import Transform
from plainfit.linalg import Floats


@dataclass
class Logic(Transform):
    name: str
    function: Callable[..., Floats]

    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        for index, kind in enumerate(kinds):
            if kind != "boolean":
                advice = "Write each comparison in full: x == 1 or x == 2, pool != 0."
                raise wrong_kind(call, index, kind, "conditions", advice)
        return "boolean"

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        return self.function(*map(evaluation.numbers, call.arguments))


@dataclass
class Comparison(Transform):
    name: str
    function: np.ufunc

    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        subject, other = call.arguments
        if isinstance(without_wrapper(subject), Literal):
            subject, other, kinds = other, subject, kinds[::-1]
        check_alike(Call(call.function, (subject, other)), other, kinds[0], kinds[1], types)
        if kinds[0] == "category" and call.function in ORDERINGS:
            _check_order(call, subject, other, types)
        return "boolean"

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        if all(check(side, evaluation.scope.types) == "category" for side in call.arguments):
            sides = alike = _ranks(call, evaluation)
        else:
            sides = [evaluation.stored(side, call) for side in call.arguments]
            alike = evaluation.alike(call.arguments, sides)
        return unknown_where_missing(self.function(*alike), *sides)


class Membership(Transform):
    name = "in"

    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        members = call.arguments[1]
        for value in constant_of(members):
            member = Literal(value, members.place)
            check_alike(call, member, kinds[0], check(member, types), types)
        return "boolean"

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        subject, members = call.arguments[0], constant_of(call.arguments[1])
        if check(subject, evaluation.scope.types) == "category":
            category = evaluation.codes(subject)
            wanted = {evaluation.label(member, subject) for member in members}
            return by_label(category, [level in wanted for level in category.labels])
        values = np.asanyarray(evaluation.stored(subject, subject))
        constants = (evaluation.constant(member, subject) for member in members)
        numbers, *listed = evaluation.alike([subject], [values, *constants])
        if numbers.dtype.kind in "iu":
            limits = np.iinfo(numbers.dtype)
            listed = [int(m) for m in listed if limits.min <= m <= limits.max and m == int(m)]
        return unknown_where_missing(np.isin(numbers, np.array(listed, numbers.dtype)), values)


class Contains(Transform):
    name, example = "contains", 'contains(x, "text")'
    parameters, required = ("x", "text"), 2

    def argument(self, parameter: str, node: Node) -> Node:
        node = super().argument(parameter, node)
        if parameter == "text" and not isinstance(constant_of(node), str):
            raise self.misuse(node.place, "needs text in quotes")
        return node

    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        if kinds[0] != "category":
            raise wrong_kind(call, 0, kinds[0], "text", "For its digits, use C(..) on it.")
        return "boolean"

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        category = evaluation.codes(call.arguments[0])
        text = evaluation.label(text_of(call.arguments[1]), call)
        return by_label(category, [text in level for level in category.labels])


class IfElse(Transform):
    name, example = "ifelse", "ifelse(x > 0, x, 0)"
    parameters, required = ("test", "yes", "no"), 3
    needs, is_choice = 1, True

    def kind(self, call: Call, kinds: list[Kind], types: Types) -> Kind:
        if kinds[0] != "boolean":
            raise wrong_kind(call, 0, kinds[0], "a condition", "Write it in full: x != 0.")
        yes, no = kinds[1:]
        if yes != no and {yes, no} != {"number", "boolean"}:
            raise self.misuse(
                call.place, "needs two numbers, two dates or two texts to choose from"
            )
        return yes if yes == no else "number"

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        test, branches = evaluation.numbers(call.arguments[0]), call.arguments[1:]
        if check(call, evaluation.scope.types) != "category":
            yes, no = (evaluation.numbers(each, call) for each in branches)
            return unknown_where_missing(np.where(test == 1, yes, no), test)
        sides = list(map(evaluation.codes, branches))
        labels = tuple(dict.fromkeys(level for side in sides for level in side.labels))
        first, second = (side.among(labels) for side in sides)
        return Codes(np.where(test == 1, first, np.where(test == 0, second, -1)), labels)

    def derivative(self, call: Call, evaluation: Evaluation, at: int) -> Floats | float:
        test = evaluation.numbers(call.arguments[0])
        return test if at == 1 else 1 - test


OPERATORS = (
    Logic("not", lambda a: 1.0 - a),
    Logic("and", lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b)),
    Logic("or", lambda a, b: np.where((a == 1) | (b == 1), 1.0, a + b)),
    Comparison("==", np.equal),
    Comparison("!=", np.not_equal),
    Comparison("<", np.less),
    Comparison("<=", np.less_equal),
    Comparison(">", np.greater),
    Comparison(">=", np.greater_equal),
    Membership(),
)


def _check_order(call: Call, subject: Node, other: Node, types: Types) -> None:
    text, order = text_of(other), declared_order(subject, types)
    if text is None and all(_is_plain_text(side, types) for side in call.arguments):
        return
    if text is None or not (_is_plain_text(subject, types) or isinstance(subject, Column)):
        raise error_at(
            call.place,
            f"These categories cannot be compared with '{call.function}'.",
            "Use '==' or 'in [..]', or compare the numbers that they were made from.",
        )
    # pandas declares the alphabet's order unless it is given another, and only ISO dates suit that.
    is_placed = order and text in order and (moment_of(text) or list(order) != sorted(order))
    if is_date(text) and not (is_placed or is_version_1(call, types)):
        raise error_at(
            call.place,
            f"{spell(subject)} is text, so it cannot be ordered against the date {spell(other)}.",
            "Store it as dates, or spell its cells like 2024-03-01. To pick labels, use 'in [..]'.",
        )
    if order is not None and text not in order and as_seen(text) not in order:
        raise error_at(
            other.place,
            f"{text!r} has no place in the declared order of {spell(subject)}.",
            suggestion(text, order) or f"Its levels are {in_quotes(order)}.",
        )


def _is_plain_text(node: Node, types: Types) -> bool:
    """Whether a category is ordered by code point."""
    source = label_source(node)
    has_order = isinstance(source, Call) or declared_order(source, types)
    return check(source, types) == "category" and not has_order


def _ranks(call: Call, evaluation: Evaluation) -> list[Floats]:
    """Both sides of a comparison of categories, as positions in one order."""
    sides = [
        Codes(np.array(0), (evaluation.label(text, call),))
        if (text := text_of(side))
        else evaluation.codes(side)
        for side in call.arguments
    ]
    if call.function in ORDERINGS:
        order: Sequence[str] = sorted({level for side in sides for level in side.labels})
        for side in call.arguments:
            order = declared_order(side, evaluation.scope.types) or order
        absent = np.nan
    else:  # a label that the shorter side lacks is equal to none of its own
        order, absent = min((side.labels for side in sides), key=len), -1.0
    rank = {level: position for position, level in enumerate(order)}
    return [by_label(side, list(map(rank.get, side.labels, repeat(absent)))) for side in sides]
