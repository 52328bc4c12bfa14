"""What a user asks to fit: the formula, and the columns that have other roles."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from plainfit.blocks import Block, ColumnType
from plainfit.data.base import Condition, MissingColumn, Request, Series, Source
from plainfit.data.passes.dataset import Dataset
from plainfit.errors import PlainfitError, require_text, suggestion
from plainfit.formula import (
    Column,
    Lagged,
    Node,
    columns_of,
    error_at,
    learners,
    parse,
    parse_condition,
    parse_expression,
    refuse_unquoted,
)
from plainfit.formula.evaluation import Scope, evaluate
from plainfit.formula.kinds import compared_with_dates, matched_with_codes
from plainfit.formula.lags import lags_in, sources_of
from plainfit.formula.parser import parse_weights
from plainfit.formula.terms import expand
from plainfit.formula.tokens import back_ticked
from plainfit.linalg import Mask

# Weights with no sign in them can only be a name.
_WORDS = re.compile(r"[\w. ]*")


@dataclass(frozen=True)
class Spec:
    formula: str
    where: str | None = None
    weights: str | None = None
    cluster: str | tuple[str, ...] | None = None
    time: str | None = None
    unit: str | None = None
    impute: bool = False
    every_level: bool = False
    """Whether a baseline has a column too, as a penalty needs. Two levels still share one."""

    def __post_init__(self) -> None:
        if not isinstance(self.formula, str):
            raise PlainfitError(
                f"The formula must be text, such as 'y ~ x', not a {type(self.formula).__name__}.\n"
                "The formula comes first, and then the data."
            )
        require_text("where", self.where, "a condition such as 'x > 0'")
        require_text("weights", self.weights, "a column's name, or an expression")
        if not isinstance(self.impute, bool):
            raise PlainfitError(f"impute is {self.impute!r}, but must be True or False.")
        for role in ("time", "unit"):
            require_text(role, getattr(self, role))

    @property
    def clusters(self) -> tuple[str, ...]:
        return cluster_names(self.cluster)

    @property
    def roles(self) -> tuple[str, ...]:
        """The columns that place a row among the others. One that lacks any is left out."""
        return (*self.clusters, *(name for name in (self.time, self.unit) if name is not None))

    @property
    def texts(self) -> list[str]:
        """What the user typed, for an error to point into."""
        return [self.formula, self.where] if self.where else [self.formula]

    @property
    def condition(self) -> Node | None:
        return parse_condition(self.where, of_fit=True) if self.where else None

    @property
    def lagged(self) -> tuple[Lagged, ...]:
        """The columns that `lag`, `lead` and `diff` stand for."""
        return lags_in(*parse(self.formula).lags, *filter(None, [self.condition]))

    @property
    def request(self) -> Request:
        """The columns to read, if the weights are a column's name."""
        return _request(self, () if self.weights is None else (self.weights,))

    def request_among(self, names: Collection[str]) -> Request:
        """For a table with these columns."""
        weights = self.weights_among(names)
        return _request(self, () if weights is None else columns_of(weights))

    def weights_among(self, names: Collection[str]) -> Node | None:
        """Text that is a column's name means that column, even if it reads as an expression."""
        if self.weights is None:
            return None
        if self.weights not in names and not _WORDS.fullmatch(self.weights):
            try:
                return parse_weights(self.weights)
            except PlainfitError:
                if not suggestion(self.weights, names):
                    raise
        return Column(self.weights)

    def open(self, source: Source) -> Dataset:
        request, texts = self.request, self.texts
        if self.weights is not None and not _WORDS.fullmatch(self.weights):
            try:
                Dataset.of(source, Request((self.weights,)))
            except MissingColumn as absent:
                request, texts = self.request_among(absent.available), [*texts, self.weights]
        data = Dataset.open(source, request, texts)
        for text in self.texts:
            refuse_unquoted(text, data.table.header)
        for lag in self.lagged if data.request.series else ():
            if lag.name in data.table.header:
                raise error_at(
                    lag.place,
                    f"{source.name} has a column named {lag.name!r} already.",
                    f"To use it, write {back_ticked(lag.name)}. Otherwise, rename it.",
                )
        return data


def cluster_names(cluster: object) -> tuple[str, ...]:
    """From a name, several, or None."""
    if cluster is None:
        return ()
    names: Any = cluster if isinstance(cluster, list | tuple) else [cluster]
    for name in names:
        require_text("cluster", 0 if name is None else name, "a column's name, or a list of them")
    return tuple(dict.fromkeys(names))


@lru_cache(maxsize=64)
def _request(spec: Spec, weights: tuple[str, ...]) -> Request:
    parsed = parse(spec.formula)
    names, labels, codes = list(parsed.names), set(parsed.as_labels), set()
    labels.update(name for name in spec.roles if name not in parsed.names)
    if condition := spec.condition:
        names += columns_of(condition)
        codes = matched_with_codes(condition)
        labels |= codes.difference(parsed.names)
        labels -= compared_with_dates(condition)
    sources = sources_of(*spec.lagged)
    if sources and not parsed.has_dot:
        # Too many terms are refused now, since opening the table works out and holds every lag.
        expand(parsed, frozenset())
    request = Request(
        tuple(dict.fromkeys([*names, *sources, *weights, *spec.roles])),
        as_labels=frozenset(labels.difference([*weights, spec.time, *sources])),
        from_every_cell=frozenset(codes),
        where=conditions(spec.where),
        finds_outliers=not parsed.absorbed,
        series=Series(spec.time, spec.unit) if sources else None,
    )
    # Totals wait until it is known which columns the dot stands for.
    return replace(request, everything=True, in_use=frozenset()) if parsed.has_dot else request


def conditions(where: str | None) -> tuple[Condition, ...]:
    """For a Request. One that has yet to learn cannot tell which rows it leaves out."""
    return (_Where(where),) if where and not learners(parse_expression(where)) else ()


@dataclass(frozen=True)
class _Where:
    text: str

    def __call__(self, block: Block, types: Mapping[str, ColumnType], unread: str | None) -> Mask:
        node, scope = parse_condition(self.text), Scope(types)
        if not set(columns_of(node)) <= block.columns.keys():
            return np.zeros(block.rows, dtype=bool)
        verdicts = np.asarray(evaluate(node, block, scope))
        excluded: Mask = verdicts != 1
        if unread in columns_of(node):
            # The row is excluded only if no value in that cell would let it in.
            for value in (-np.inf, np.inf):
                supposed = Block(block.rows, {**block.columns, unread: np.full(block.rows, value)})
                others = np.asarray(evaluate(node, supposed, scope))
                excluded &= (others != 1) & ((verdicts == 0) | np.isnan(others))
        return excluded
