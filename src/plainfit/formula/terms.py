"""Multiply a formula out into terms, by R's rules.

Variables are numbered as they first appear, and a term is a set of those numbers:

    b * a - b   ->   {0}, {1}, {0, 1} without {0}   ->   a, b:a
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from plainfit.errors import in_quotes
from plainfit.formula.grammar import Chain, Crossing, Dot, Formula, Intercept, Part, Power, Sum
from plainfit.formula.messages import error_at
from plainfit.formula.nodes import (
    Call,
    Column,
    Node,
    Place,
    Term,
    Terms,
    columns_of,
    is_call,
    is_category,
    row_columns,
    variables_of,
)
from plainfit.formula.spelling import label, spell, spell_sum, spell_term

MAX_TERMS = 20_000
MAX_TERM_DEGREE = 20
# Terms made along the way, with repeats and those later removed. This bounds the time.
_MAX_STEPS = 1_000_000

# A dictionary, as a set that keeps its order.
_TermSet: TypeAlias = dict[frozenset[int], None]


@lru_cache(maxsize=256)
def expand(formula: Formula, categories: frozenset[str], dot: tuple[str, ...] = ()) -> Terms:
    """The formula's terms, given the columns that are categories and those `.` may stand for."""
    taken = set(columns_of(formula.response, *variables_of(formula.absorbed)))
    if formula.has_dot and formula.instrumented:
        beyond = _Expansion(categories, [])
        for part in formula.instrumented:
            beyond.terms_of(part)
        taken.update(columns_of(*beyond.numbers))
    expansion = _Expansion(categories, [name for name in dot if name not in taken])
    found = [expansion.terms_of(formula.right), {}, {}]
    intercept = expansion.intercept and not formula.absorbed
    if formula.instrumented:
        found[1:] = (expansion.terms_of(part, additive=False) for part in formula.instrumented)
    variables = list(expansion.numbers)
    exogenous, endogenous, instruments = (
        tuple(tuple(variables[at] for at in sorted(term)) for term in sorted(each, key=len))
        for each in found
    )
    used = frozenset().union(*(term for each in found for term in each))
    _refuse_same_label(variables[at] for at in sorted(used))
    instruments = tuple(term for term in instruments if term not in exogenous)
    terms, offsets = exogenous + endogenous, tuple(expansion.offsets)
    model = Terms(
        formula.response, intercept, terms, offsets, formula.absorbed, len(endogenous), instruments
    )
    _refuse_both_sides_of_the_bar(model)
    if formula.instrumented:
        _refuse_false_instruments(model, formula.instrumented)
    return model


class _Expansion:
    def __init__(self, categories: frozenset[str], dot: list[str]) -> None:
        self.numbers: dict[Node, int] = {}
        self.offsets: dict[Node, None] = {}
        self.intercept = True
        self._categories = categories
        self._dot = dot
        self._steps = 0

    def terms_of(self, part: Part, removing: bool = False, additive: bool = True) -> _TermSet:
        """`removing`: under an odd number of minus signs. `additive`: under nothing but plus."""
        match part:
            case Sum():
                return self._sum(part, removing, additive)
            case Chain():
                return self._chain(part, removing)
            case Crossing():
                return self._crossing(part, removing)
            case Intercept():
                self.intercept = part.present != removing
                return {}
            case Dot():
                columns = (Column(name, part.place) for name in self._dot)
                return self._gather(map(self._term, columns), part.place)
            case Power():
                self._refuse_category(part)
                return {self._term(part.variable): None}
            case Call(function="offset"):
                if not additive:
                    raise error_at(
                        part.place,
                        "An offset can only be added.",
                        "Write it like y ~ x + offset(z), or offset(-z).",
                    )
                self.offsets[part.arguments[0]] = None
                return {}
            case _:
                return {self._term(part): None}

    def _term(self, variable: Node) -> frozenset[int]:
        return frozenset([self.numbers.setdefault(variable, len(self.numbers))])

    def _sum(self, total: Sum, removing: bool, additive: bool) -> _TermSet:
        terms: _TermSet = {}
        for sign, part in total.parts:
            if sign == "+":
                self._gather(self.terms_of(part, removing, additive), total.place, terms)
            else:
                for term in self.terms_of(part, not removing, additive=False):
                    terms.pop(term, None)
        return terms

    def _chain(self, chain: Chain, removing: bool) -> _TermSet:
        left = self.terms_of(chain.first, removing, additive=False)
        for operator, part in chain.rest:
            right = self.terms_of(part, removing, additive=False)
            outer = [frozenset().union(*left)] if operator == "/" else left
            kept = {":": [], "*": [*left, *right], "/": [*left]}[operator]
            products = (a | b for a in outer for b in right)
            left = self._gather(products, chain.place, self._gather(kept, chain.place))
        return left

    def _crossing(self, crossing: Crossing, removing: bool) -> _TermSet:
        terms = base = self.terms_of(crossing.base, removing, additive=False)
        for _ in range(min(crossing.degree, len(base)) - 1):
            terms = self._gather((a | b for a in base for b in terms), crossing.place)
        return terms

    def _gather(
        self, terms: Iterable[frozenset[int]], place: Place, into: _TermSet | None = None
    ) -> _TermSet:
        """Collect distinct terms, and stop at the first that passes a limit."""
        found = {} if into is None else into
        for term in terms:
            found[term] = None
            self._steps += 1
            if len(term) > MAX_TERM_DEGREE:
                message = f"A term here multiplies more than {MAX_TERM_DEGREE} variables."
            elif len(found) > MAX_TERMS or self._steps > _MAX_STEPS:
                message = f"This multiplies out to too many terms: the limit is {MAX_TERMS:,}."
            else:
                continue
            raise error_at(place, message, "Use fewer variables or a lower degree: (a + b + c)^2.")
        return found

    def _refuse_category(self, power: Power) -> None:
        if is_category(power.base, self._categories):
            raise error_at(
                power.place,
                f"{label(power.base)!r} is a category, so it has no powers.",
                "Remove the power. To cross several terms, write (a + b)^2.",
            )


def refuse_response_as_predictor(terms: Terms) -> None:
    """`y ~ log(y)` predicts y from itself. In `I(post - pre) ~ pre`, `post` is still unknown."""
    response = row_columns(terms.response)
    for term in (
        *terms.terms,
        *terms.absorbed,
        *terms.instruments,
        *((offset,) for offset in terms.offsets),
    ):
        holders = [node for node in term if row_columns(node) & response]
        if response and response <= set().union(*map(row_columns, holders)):
            names = in_quotes(name for name in columns_of(terms.response) if name in response)
            raise error_at(
                holders[0].place,
                f"The response is also among the predictors: {spell_term(term)} is made "
                f"from {names}.",
                "Remove it from the right of the '~'.",
            )


def _refuse_both_sides_of_the_bar(model: Terms) -> None:
    """As in ivreg's `y ~ x + w | z + w`, which must not pass for effects of z and w."""

    def bare(term: Term) -> frozenset[Node]:
        return frozenset(node.arguments[0] if is_call(node, "C") else node for node in term)

    own = set(map(bare, model.terms))
    if not (shared := [term for term in model.absorbed if bare(term) in own]):
        return
    advice = "To absorb it, write it only after the bar."
    outside = [term for term in model.absorbed if term not in shared]
    inside = [term for term in model.terms if bare(term) not in set(map(bare, shared))]
    if inside and outside and not model.endogenous:
        ours = f"{spell(model.response)} ~ {spell_sum(shared)} | {spell_sum(inside)}"
        advice += f" If these are instruments, as in ivreg, write: {ours} ~ {spell_sum(outside)}"
    message = f"{spell_term(shared[0])} is on both sides of the bar."
    raise error_at(shared[0][0].place, message, advice)


def _refuse_false_instruments(model: Terms, parts: tuple[Part, Part]) -> None:
    if not (model.endogenous and model.instruments):
        raise error_at(
            parts[bool(model.endogenous)].place,
            "Instruments need an endogenous term, and a column that is not among the predictors.",
            "Write it like y ~ w | x ~ z, where z is the instrument for x.",
        )
    for suspect in model.terms[model.exogenous :]:
        columns = set().union(*map(row_columns, suspect))
        for term in (*model.terms[: model.exogenous], *model.instruments):
            if columns and columns <= set().union(*map(row_columns, term)):
                name, other = spell_term(suspect), spell_term(term)
                role = "an instrument" if term in model.instruments else "an ordinary term"
                subject = "it" if term == suspect else f"{other}, which is made from it,"
                raise error_at(
                    term[0].place if term != suspect else suspect[0].place,
                    f"{name} is endogenous, so {subject} cannot be {role}.",
                    "Write each endogenous term only before the second '~': y ~ w | x ~ z.",
                )


def _refuse_same_label(variables: Iterable[Node]) -> None:
    seen: dict[str, Node] = {}
    for variable in variables:
        earlier = seen.setdefault(label(variable), variable)
        if earlier is not variable:
            raise error_at(
                variable.place,
                f"{spell(earlier)} and {spell(variable)} would give coefficients the same name.",
                "Write it the same way each time, or rename the column.",
            )
