"""Wald tests of linear hypotheses, which are read as exact equations among the coefficients.

    "2*area - town[Bangor] = 1"   ->   {1: 2, 4: -1, CONSTANT: -1}, which sums to zero

A coefficient's name may hold any sign, so names are matched against the model's, longest first.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from math import isnan
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import solve_triangular

from plainfit.covariance.contrasts import orthonormal
from plainfit.covariance.f_tests import JointTest, f_test
from plainfit.errors import PlainfitError, in_quotes, listed, suggestion
from plainfit.estimators.least_squares import effects
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.formula import Place, error_at
from plainfit.inference.wald import lacks_errors, why_untestable

# The weight of each coefficient, by its column.
Constraint: TypeAlias = dict[int, Fraction]
CONSTANT = 1 << 30

_EXAMPLE = "Write hypotheses like 'a = 0', 'a = b' or '2*a + b = 1'."
_DEEPEST = 50
_LARGEST = 1e150
_NUMBER = re.compile(r"(\d{1,99}\.?\d{0,99}|\.\d{1,99})([eE][+-]?\d{1,3})?(?![\d.])")
_SIGN = re.compile(r"==?|[-+*/(),]")
_UNKNOWN = re.compile(r"`[^`]*`?|(?:[\w.:]|\[[^\]]*\]|\([^()]*\))+|.", re.DOTALL)
_GOES_ON = re.compile(r"[\w.:\[(]")


def joint_test(fit: Fit, hypotheses: Sequence[str]) -> JointTest:
    fit.estimator.require(Ability.WALD_TESTS, "test()")
    if not hypotheses or not all(isinstance(text, str) for text in hypotheses):
        raise PlainfitError("test() takes each hypothesis as text: test('a = b', 'c = 0').")
    names = fit.design.layout.names
    equations = _equations_of(hypotheses, names)
    columns = sorted({at for equation in equations for at in equation} - {CONSTANT})
    if absent := [names[at] for at in columns if not fit.solution.kept[at]]:
        raise PlainfitError(
            f"There is no estimate of {listed(absent)} to test; the model's notes say why.\n"
            "Write the hypothesis with the coefficients that are estimated."
        )
    place = {column: at for at, column in enumerate([*columns, CONSTANT])}
    weights = np.zeros((len(equations), len(place)))
    for row, equation in zip(weights, equations, strict=True):
        row[[place[column] for column in equation]] = list(map(float, equation.values()))
    directions, triangle = orthonormal(weights[:, :-1] @ fit.solution.root[columns])
    along = effects(fit) @ directions + solve_triangular(triangle, weights[::-1, -1], trans="T")
    test = f_test(fit, along, directions)
    if fit.solution.sse and (isnan(test.f) or lacks_errors(fit, columns)):
        raise PlainfitError(why_untestable(fit, columns, len(equations)))
    return test


class _Token(NamedTuple):
    sign: str
    """Empty for a coefficient or a number."""
    value: Constraint
    place: Place


def _equations_of(hypotheses: Sequence[str], names: Sequence[str]) -> list[Constraint]:
    """Independent equations that say the same, each starting at a later column than the last."""
    parsers = _parsers(hypotheses, names)
    return _checked(_independent(each for parser in parsers for each in parser.equations()))


def combinations_of(texts: Sequence[str], names: Sequence[str]) -> list[Constraint]:
    """One for each text, which is one side of an equation."""
    return _checked([parser.combination() for parser in _parsers(texts, names)])


def _parsers(texts: Sequence[str], names: Sequence[str]) -> Iterator["_Parser"]:
    columns = {name: at for at, name in enumerate(names)}
    spellings = {f"`{name}`": at for name, at in columns.items()} | columns
    lengths = sorted(set(map(len, spellings)), reverse=True)
    return (_Parser(list(_tokens(text, spellings, lengths, names))) for text in texts)


def _checked(equations: list[Constraint]) -> list[Constraint]:
    if any(not 1 / _LARGEST < abs(weight) < _LARGEST for e in equations for weight in e.values()):
        raise PlainfitError("The numbers in the hypotheses are too extreme. Change their units.")
    return equations


def _independent(equations: Iterable[Constraint]) -> list[Constraint]:
    by_first: dict[int, Constraint] = {}
    for equation in equations:
        while equation:
            if (first := min(equation)) == CONSTANT:
                raise PlainfitError("The hypotheses contradict each other. Leave one of them out.")
            # The newer one stays, or a = b, a = c, a = d, ... would each pass through all before.
            earlier, by_first[first] = by_first.get(first), _sum({}, equation, 1 / equation[first])
            equation = _sum(earlier, by_first[first], -1) if earlier else {}
    return [by_first[first] for first in sorted(by_first)]


def _sum(left: Constraint, right: Constraint, times: Fraction | int) -> Constraint:
    sums = {at: left.get(at, 0) + times * right.get(at, Fraction()) for at in left | right}
    return {at: weight for at, weight in sums.items() if weight}


def _tokens(
    text: str, spellings: Mapping[str, int], lengths: Sequence[int], names: Sequence[str]
) -> Iterator[_Token]:
    start = 0
    while (start := len(text) - len(text[start:].lstrip())) < len(text):
        ends = (start + length for length in lengths if start + length <= len(text))
        named = (e for e in ends if text[start:e] in spellings and not _GOES_ON.match(text, e))
        end, sign, value = next(named, start), "", {}
        if (number := _NUMBER.match(text, start)) and number.end() >= end:
            end, value = number.end(), {CONSTANT: Fraction(number[0])}
        elif end > start:
            value = {spellings[text[start:end]]: Fraction(1)}
        elif found := _SIGN.match(text, start):
            end, sign = found.end(), found[0][0]
        else:
            raise _unknown(text, start, names)
        yield _Token(sign, value, Place(text, start, end))
        start = end
    yield _Token("end", {}, Place(text, start, start))


def _unknown(text: str, start: int, names: Sequence[str]) -> PlainfitError:
    found = _UNKNOWN.match(text, start)
    assert found is not None
    name, place = found[0].strip("`"), Place(text, start, found.end())
    if not any(map(str.isalnum, name)):
        return error_at(place, "A hypothesis is a linear equation in the coefficients.", _EXAMPLE)
    advice = suggestion(name, names) or f"The coefficients are {in_quotes(names)}."
    if levels := [repr(other) for other in names if other.startswith(f"{name}[")]:
        advice = f"Name its coefficients, {listed(levels)}, or test the whole term with anova()."
    elif (part := re.fullmatch(r"(.+\[)([^][]*)\]", name)) and any(
        other.startswith(part[1]) for other in names
    ):
        advice = f"If {part[2]!r} is the baseline, write 0 in its place. {advice}"
    return error_at(place, f"The model has no coefficient named {name!r}.", advice)


class _Parser:
    def __init__(self, tokens: list[_Token]) -> None:
        self._waiting = tokens[::-1]

    def equations(self) -> Iterator[Constraint]:
        """`a = b = c` is two equations, and `a` alone is `a = 0`."""
        while True:
            first = self._waiting[-1].place
            sides = [self._sum(0)]
            while self._take("="):
                sides.append(self._sum(0))
            for left, right in pairwise(sides if len(sides) > 1 else [*sides, {}]):
                equation = _sum(left, right, -1)
                if equation.keys() <= {CONSTANT}:
                    raise error_at(
                        Place(first.text, first.start, self._waiting[-1].place.start),
                        "This says nothing about any coefficient.",
                        f"{_EXAMPLE} Put a name that is a number in back-ticks.",
                    )
                yield equation
            if self._take("end"):
                return
            if not self._take(","):
                raise self._expected("a sign such as + or =")

    def combination(self) -> Constraint:
        text, total = self._waiting[-1].place.text, self._sum(0)
        if (following := self._waiting[-1]).sign != "end":
            advice = "Write each like 'a + 2*b', as an argument of its own. test() takes equations."
            raise error_at(following.place, "Expected one sum of coefficients.", advice)
        if total.keys() <= {CONSTANT}:
            advice = "Write it like 'a + 2*b'. Put a name that is a number in back-ticks."
            raise error_at(Place(text, 0, len(text)), "This has no coefficient in it.", advice)
        return total

    def _sum(self, depth: int) -> Constraint:
        total = self._product(depth)
        while token := self._take("+", "-"):
            total = _sum(total, self._product(depth), 1 if token.sign == "+" else -1)
        return total

    def _product(self, depth: int) -> Constraint:
        result = self._factor(depth)
        while token := self._take("*", "/"):
            other = self._factor(depth)
            if token.sign == "*" and result.keys() <= {CONSTANT}:
                result, other = other, result
            number = other.get(CONSTANT, Fraction())
            if other.keys() - {CONSTANT}:
                advice = "Write a / b = 2 as a = 2*b."
                raise error_at(token.place, "This is not linear in the coefficients.", advice)
            if token.sign == "/" and not number:
                raise error_at(token.place, "This divides by zero.")
            result = _sum({}, result, number if token.sign == "*" else 1 / number)
        return result

    def _factor(self, depth: int) -> Constraint:
        if depth > _DEEPEST:
            raise self._expected("fewer brackets and signs")
        if token := self._take("+", "-"):
            return _sum({}, self._factor(depth + 1), 1 if token.sign == "+" else -1)
        if token := self._take(""):
            return token.value
        if not self._take("("):
            raise self._expected("a coefficient or a number")
        inner = self._sum(depth + 1)
        if not self._take(")"):
            raise self._expected("a closing bracket")
        return inner

    def _take(self, *signs: str) -> _Token | None:
        return self._waiting.pop() if self._waiting[-1].sign in signs else None

    def _expected(self, what: str) -> PlainfitError:
        return error_at(self._waiting[-1].place, f"Expected {what} in the hypothesis.", _EXAMPLE)
