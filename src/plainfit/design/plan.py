"""What to compute from each block, decided from the formula and the columns' types alone."""

from collections.abc import Container, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod

from plainfit.blocks import ColumnType
from plainfit.design import imputation
from plainfit.design.columns import (
    Coding,
    ColumnSpace,
    Levels,
    ModelColumn,
    Monomial,
    Numbers,
    columns_of_terms,
    lower_monomials,
    multiplied,
)
from plainfit.design.spec import Spec
from plainfit.errors import PlainfitError
from plainfit.formula import (
    AsCategory,
    Call,
    Node,
    Term,
    Terms,
    columns_of,
    error_at,
    expand,
    is_call,
    is_category,
    label,
    learners,
    parse,
    variables_of,
    without_wrapper,
)
from plainfit.formula.evaluation import Learnt
from plainfit.formula.kinds import Types, advice_on_codes, check, check_condition
from plainfit.formula.nodes import constant_of
from plainfit.formula.spelling import spell_model, spell_term, state_name
from plainfit.lazy import lazy
from plainfit.linalg.piece import Factors

# The solve holds several square matrices of this size: 200 MB each.
MOST_COLUMNS = 5_000
HIGHEST_POWER = 30


@dataclass(frozen=True)
class Atom:
    """A column of numbers that is worked out as it stands; powers and products are not."""

    node: Node
    row: int | None = None
    """Which of the node's columns, if it gives several."""


@dataclass(frozen=True)
class Recipe:
    """A shifted feature: the product of its atoms' powers, with these atoms shifted first."""

    monomial: Monomial
    shifted: frozenset[int]
    centred: bool
    """No atom can be shifted, but the product as a whole is."""

    @property
    def degree(self) -> int:
        return sum(power for _, power in self.monomial)


@dataclass(frozen=True)
class Outline:
    """The little of what was learnt that decides which columns a model has."""

    columns: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """For each call that gives other columns than it might, as a spline with tied knots does."""
    marked: tuple[str, ...] = ()
    """The columns for which `impute` adds a marker."""


_UNLEARNT = Outline()


@dataclass(frozen=True, eq=False)
class Plan:
    spec: Spec
    types: Types
    dot: tuple[str, ...]
    """The columns that `.` may stand for."""
    booleans_as_numbers: bool
    """As models of format version 1 were fitted: `b:x` is one slope."""
    with_instruments: bool
    """Whether the instruments are among its terms, after those of the model itself."""
    outline: Outline
    terms: Terms
    where: Node | None
    weights: Node | None
    atoms: tuple[Atom, ...]
    factors: tuple[Node, ...]
    codings: tuple[Coding, ...]
    """One for each term, after an empty one for the intercept."""
    recipes: Mapping[Factors, tuple[Recipe, ...]]
    """The features of each group, other than its constant and the response."""
    features: Mapping[tuple[int, Monomial], int]
    """The number in its group of each term's monomial."""
    spans_constant: bool
    computes_features: bool
    """Whether any product, power or offset is rounded before it is summed."""
    single: tuple[bool, ...]
    """For each atom and then the response, whether it comes from float32 data."""
    variables: tuple[Node, ...]
    """The distinct nodes behind the atoms."""
    splits_variables: bool
    """Whether any of them gives several atoms."""
    learners: tuple[Call, ...]
    width: int
    """How many arrays of a block's length the features take."""

    @lazy
    def predictors(self) -> tuple[Node, ...]:
        """All that is worked out from a row but the response."""
        return (*self.variables, *self.factors, *self.terms.offsets)

    @lazy
    def weight_columns(self) -> tuple[str, ...]:
        return () if self.weights is None else columns_of(self.weights)

    @lazy
    def has_bars(self) -> bool:
        return bool(self.terms.absorbed or self.terms.instruments or self.with_instruments)

    @lazy
    def absorbed(self) -> tuple[Node, ...]:
        """The variables of the absorbed effects."""
        return variables_of(self.terms.absorbed)

    @lazy
    def instruments(self) -> tuple[Node, ...]:
        """The variables of any that are not among its terms. A row must have them too."""
        return variables_of(self.terms.instruments)

    @lazy
    def all_recipes(self) -> list[Recipe]:
        return [recipe for group in self.recipes.values() for recipe in group]

    @property
    def without_dot(self) -> str:
        """A formula for the same terms, whatever other columns the table is opened with."""
        if not parse(self.spec.formula).has_dot:
            return self.spec.formula
        return spell_model(self.terms, map(spell_term, self.terms.terms))

    def given(self, learnt: Learnt) -> "Plan":
        """The plan for the columns that the learners turn out to give."""
        columns = []
        for call in self.learners:
            own = tuple(call.transform.learnt_columns(call, learnt[name := state_name(call)]))
            if own != tuple(call.transform.columns(call)):
                columns.append((name, own))
        marked = imputation.marked(self, learnt) if self.spec.impute else ()
        if (outline := Outline(tuple(columns), marked)) == self.outline:
            return self
        flags = self.booleans_as_numbers, self.with_instruments
        return plan_for(self.spec, self.types, self.dot, *flags, outline)

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        return plan_for, (
            self.spec,
            self.types,
            self.dot,
            self.booleans_as_numbers,
            self.with_instruments,
            self.outline,
        )


def too_wide(columns: int, cause: str, advice: str = "") -> PlainfitError:
    advice = advice or "Leave out identifiers, or group rare levels together."
    return PlainfitError(
        f"The model would have at least {columns:,} coefficients, and the limit is "
        f"{MOST_COLUMNS:,}: {cause}.\n{advice}"
    )


def plan_for(
    spec: Spec,
    types: Types,
    dot: tuple[str, ...] = (),
    booleans_as_numbers: bool = False,
    with_instruments: bool = False,
    outline: Outline = _UNLEARNT,
) -> Plan:
    columns = tuple(types.items())
    return _plan_for(spec, columns, dot, booleans_as_numbers, with_instruments, outline)


@lru_cache(maxsize=64)
def _plan_for(
    spec: Spec,
    columns: tuple[tuple[str, ColumnType], ...],
    dot: tuple[str, ...],
    booleans_as_numbers: bool,
    with_instruments: bool,
    outline: Outline,
) -> Plan:
    types = dict(columns)
    categories = frozenset(name for name, type_ in types.items() if type_.kind == "category")
    model = expand(parse(spec.formula), categories, dot)
    model = imputation.imputed(model, categories) if spec.impute else model
    # Each column depends only on those before it, so the model's are the same with instruments.
    terms = replace(model, terms=model.terms + model.instruments, endogenous=0, instruments=())
    where, weights = spec.condition, spec.weights_among(types)
    _check_kinds(terms, where, weights, types)
    if not booleans_as_numbers:
        terms = _with_boolean_categories(terms, types)
    every = terms.variables
    learning = [terms.response, *every, *terms.offsets, *filter(None, [where, weights])]
    if spec.impute:
        learning.append(imputation.census(every))
        at = sum(len(term) == 1 for term in model.terms[: model.exogenous])
        model, terms = (imputation.with_markers(e, outline.marked, at) for e in (model, terms))
    if not with_instruments:
        own = len(model.terms)
        terms = replace(model, terms=terms.terms[:own], instruments=terms.terms[own:])

    nodes = terms.variables
    factors = tuple(node for node in nodes if is_category(node, categories))
    atoms: dict[Atom, int] = {}
    numbers = {
        node: _numbers(node, atoms, outline) for node in nodes if not is_category(node, categories)
    }
    codings = _codings(terms, numbers, factors, spec.every_level)
    least = sum(prod(len(v.names) for v in c if isinstance(v, Numbers)) for c in codings)
    if least > MOST_COLUMNS:
        raise too_wide(least, "the formula has too many terms")

    # Whether a shift is allowed does not depend on how many levels there are, so try with two.
    trial = columns_of_terms(codings, [("a", "b")] * len(factors))
    span = ColumnSpace(trial, [2] * len(factors), bool(terms.absorbed))
    recipes, features = _recipes(trial, span)
    own_columns = sum(column.term < len(model.terms) + model.intercept for column in trial)
    variables = tuple(dict.fromkeys(atom.node for atom in atoms))
    return Plan(
        spec=spec,
        types=types,
        dot=dot,
        booleans_as_numbers=booleans_as_numbers,
        with_instruments=with_instruments,
        outline=outline,
        terms=terms,
        where=where,
        weights=weights,
        atoms=tuple(atoms),
        factors=factors,
        codings=codings,
        recipes=recipes,
        features=features,
        spans_constant=span.express((), (), own_columns) is not None,
        computes_features=bool(terms.offsets)
        or any(recipe.degree > 1 for group in recipes.values() for recipe in group),
        single=tuple(
            any(types[name].single for name in columns_of(node))
            for node in (*(atom.node for atom in atoms), terms.response)
        ),
        variables=variables,
        splits_variables=any(atom.row is not None for atom in atoms),
        learners=learners(*learning),
        width=max(len(atoms), sum(map(len, recipes.values()))) + len(factors) + 1,
    )


def _check_kinds(terms: Terms, where: Node | None, weights: Node | None, types: Types) -> None:
    for node in (*terms.variables, *variables_of(terms.absorbed)):
        check(node, types)
    roles = [(terms.response, "The response"), *((node, "An offset") for node in terms.offsets)]
    for node, role in roles:
        if check(node, types) == "category":
            raise error_at(
                node.place,
                f"{role} must be a number, but {label(node)} holds labels.",
                f'For a yes/no outcome, compare it with a level: I({label(node)} == "yes").'
                + advice_on_codes(node, types),
            )
    check_condition(where, types)
    if weights is not None and (kind := check(weights, types)) not in ("number", "boolean"):
        raise PlainfitError(
            f"The weights must be numbers, but {label(weights)!r} is a {kind}.\n"
            "Name a numeric column."
        )
    coded = {n for n in terms.variables if isinstance(n, Call) and n.transform.codes_levels}
    for _, node in _with_every_level(terms, coded) if coded else ():
        raise error_at(
            node.place,
            "Here every level needs a column of its own, so there is nothing to code.",
            "Keep the intercept and the lower terms, or write C() with no coding.",
        )


def _numbers(node: Node, atoms: dict[Atom, int], outline: Outline) -> Numbers:
    if not (isinstance(node, Call) and (suffixes := node.transform.columns(node))):
        return Numbers((label(node),), (_monomial(node, atoms),))
    suffixes = dict(outline.columns).get(state_name(node), suffixes)
    names, rows = tuple(label(node) + suffix for suffix in suffixes), range(len(suffixes))
    if node.transform.is_powers(node):
        base = _monomial(node.arguments[0], atoms)
        return Numbers(names, tuple(multiplied([base] * (row + 1)) for row in rows))
    own = [atoms.setdefault(Atom(node, row), len(atoms)) for row in rows]
    return Numbers(names, tuple(((atom, 1),) for atom in own))


def _monomial(node: Node, atoms: dict[Atom, int]) -> Monomial:
    node = without_wrapper(node)
    if is_call(node, "*", "^"):
        left, right = node.arguments
        if node.function == "*" and columns_of(left) and columns_of(right):
            return multiplied([_monomial(left, atoms), _monomial(right, atoms)])
        exponent = constant_of(right)
        if node.function == "^" and exponent in range(1, HIGHEST_POWER + 1):
            return multiplied([_monomial(left, atoms)] * int(exponent))
    return ((atoms.setdefault(Atom(node), len(atoms)), 1),)


def _with_boolean_categories(terms: Terms, types: Types) -> Terms:
    """A true/false variable is one number, unless a term needs a column for each of its values."""
    kinds = {node: check(node, types) for node in terms.variables}
    leveled = {node for node, kind in kinds.items() if kind in ("category", "boolean")}
    changed: dict[Node, Node] = {
        node: AsCategory("C", (node,), place=node.place)
        for _, node in _with_every_level(terms, leveled)
        if kinds[node] == "boolean"
    }
    return replace(terms, terms=tuple(tuple(changed.get(n, n) for n in t) for t in terms.terms))


def _with_every_level(terms: Terms, categories: Container[Node]) -> Iterator[tuple[int, Node]]:
    """R's rule: a category gets contrasts where the term without it lies within an earlier one.

    With no intercept, the first category of all keeps every level. In a term with `i()`, only
    that can, and only if it has no reference.
    """
    owes_constant = not terms.has_constant
    for at, term in enumerate(terms.terms):
        indicators = [node for node in term if is_call(node, "i")]
        for node in [node for node in indicators if not node.options] if indicators else term:
            if node in categories:
                rest = set(term) - {node}
                if owes_constant or (
                    rest and not any(lies_in(rest, each) for each in terms.terms[:at])
                ):
                    yield at, node
                owes_constant = False


def lies_in(nodes: Set[Node], term: Term) -> bool:
    calls = [each for each in term if isinstance(each, Call)]
    return all(n in term or any(call.transform.includes(call, n) for call in calls) for n in nodes)


def _codings(
    terms: Terms, numbers: Mapping[Node, Numbers], factors: Sequence[Node], every_level: bool
) -> tuple[Coding, ...]:
    whole = set(_with_every_level(terms, set(factors)))

    def coded(at: int, node: Node) -> Numbers | Levels:
        if node in numbers:
            return numbers[node]
        contrasts = (at, node) not in whole
        is_flag = contrasts and isinstance(node, AsCategory)
        # The reference of an `i()` is part of the question, so it stays.
        has_all = every_level and not (is_call(node, "i") and node.options)
        return Levels(label(node), factors.index(node), int(contrasts), is_flag, has_all)

    codings = (tuple(coded(at, node) for node in term) for at, term in enumerate(terms.terms))
    return ((), *codings) if terms.intercept else tuple(codings)


def _recipes(
    columns: Sequence[ModelColumn], span: ColumnSpace
) -> tuple[dict[Factors, tuple[Recipe, ...]], dict[tuple[int, Monomial], int]]:
    slots: dict[tuple[int, Monomial], list[int]] = {}
    for at, column in enumerate(columns):
        slots.setdefault((column.term, column.monomial), []).append(at)
    recipes: dict[Factors, list[Recipe]] = {(): []}
    features = {}
    for (term, monomial), places in slots.items():
        group = recipes.setdefault(tuple(factor for factor, _ in columns[places[0]].cell), [])
        if monomial:
            group.append(_recipe(monomial, [(columns[at], at) for at in places], span))
        features[term, monomial] = len(group) if monomial else 0
    return {factors: tuple(group) for factors, group in recipes.items()}, features


def _recipe(
    monomial: Monomial, columns: Sequence[tuple[ModelColumn, int]], span: ColumnSpace
) -> Recipe:
    def is_there(lower: Monomial) -> bool:
        return all(span.express(lower, column.cell, at) is not None for column, at in columns)

    shifted: frozenset[int] = frozenset()
    for atom, _ in monomial:
        if all(map(is_there, lower_monomials(monomial, shifted | {atom}))):
            shifted |= {atom}
    return Recipe(monomial, shifted, centred=not shifted and is_there(()))
