"""Absorbed effects, as a design knows them: their levels, and each column's effects in those.

For `y ~ x | firm`, the effects of x are its means by firm. A row's columns less their effects are
its *within* columns, and least squares on those gives the slopes of the model with dummies.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from plainfit.blocks import Block, Values
from plainfit.formula import Node, Term, is_call
from plainfit.formula.evaluation import Scope, evaluate
from plainfit.formula.spelling import term_label
from plainfit.linalg import Floats, Indices
from plainfit.summaries.levels import Grouping

if TYPE_CHECKING:
    from plainfit.design.plan import Plan

# Each level has an effect for each column, and several copies of those are held.
MOST_EFFECTS = 100_000_000


@dataclass(frozen=True, eq=False)
class Absorption:
    """Its arrays run over the shifted columns, and then the shifted response."""

    groupings: tuple[Grouping, ...]
    """For each absorbed factor, the levels that are left once the singletons have gone."""
    rank: int
    """The degrees of freedom that they take."""
    effects: tuple[Floats, ...]
    """For each factor: a row for each column, and in it a value for each level."""
    products: Floats
    """The cross products before anything is absorbed. The constant comes last."""
    slack: Floats
    """A within column, or a mix of them, that is no longer than this is only rounding."""
    error: Floats
    """About how long the error of each within column is."""

    @property
    def means(self) -> Floats:
        means: Floats = self.products[-1, :-1] / self.products[-1, -1]
        return means

    def take_from(self, columns: Floats, levels: Sequence[Indices], first: int = 0) -> Floats:
        """Subtract each row's effects, in place, from some columns that start with the `first`."""
        for effects, own in zip(self.effects, levels, strict=False):
            columns -= effects[first : first + len(columns)].take(own, axis=1)
        return columns

    def narrowed(self, width: int) -> "Absorption":
        """For the first columns alone."""
        kept = np.append(np.arange(width), len(self.slack) - 1)
        both = np.append(kept, len(self.slack))
        return replace(
            self,
            effects=tuple(each[kept] for each in self.effects),
            products=self.products[np.ix_(both, both)],
            slack=self.slack[kept],
            error=self.error[kept],
        )


@dataclass(frozen=True)
class AbsorbedScope(Scope):
    """A row is used only if it lies in a level of each grouping."""

    groupings: tuple[Grouping, ...] = ()


def as_it_stands(node: Node) -> Node:
    """`C(x)` gives the same levels as x, whose values need no labels."""
    return node.arguments[0] if is_call(node, "C") else node


def factor_name(term: Term) -> str:
    return term_label(map(as_it_stands, term))


def absorbed_values(plan: "Plan", scope: Scope, block: Block) -> list[Values]:
    """For `plan.absorbed`."""
    return [evaluate(as_it_stands(node), block, scope) for node in plan.absorbed]


def levels_of(
    plan: "Plan", groupings: Sequence[Grouping], values: Sequence[Values]
) -> list[Indices]:
    """Each row's level in each factor, or -1."""
    by_node = dict(zip(plan.absorbed, values, strict=True))
    return [
        grouping.find([by_node[node] for node in term])
        for grouping, term in zip(groupings, plan.terms.absorbed, strict=True)
    ]
