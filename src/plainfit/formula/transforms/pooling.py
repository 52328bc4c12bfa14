"""`lump`, which gives the rare levels of a category one level to share."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from plainfit.blocks import Block, Codes, Values, positions
from plainfit.formula.evaluation import Evaluation, Scope, State, in_every_row
from plainfit.formula.kinds import label_source
from plainfit.formula.levels import level_named, requested_base, rows_by_level
from plainfit.formula.nodes import Call, Node, constant_of
from plainfit.formula.spelling import label
from plainfit.formula.transforms.base import Replaced, Transform, are_numbers


class Pool(NamedTuple):
    """What is learnt. It does not name the rare labels, so it cannot tell them from unseen ones."""

    others: str
    """The level of any label that is not kept. Empty if there is none."""
    rare: float
    """How many labels were pooled."""
    kept: tuple[str, ...]
    """The commonest first."""

    @staticmethod
    def of(state: State) -> "Pool":
        return Pool(state[0], state[1], state[2:])

    @property
    def has_level(self) -> bool:
        return self.others not in ("", *self.kept)

    def without_level(self) -> "Pool":
        """The commonest level takes the pooled one's place."""
        return self._replace(others=self.kept[0]) if self.kept else self

    @property
    def state(self) -> State:
        return (self.others, self.rare, *self.kept)


class Counts(NamedTuple):
    rows: Counter[str]
    gaps: int
    baseline: str | None


class Lump(Transform):
    name, example = "lump", "lump(g, 10)"
    parameters, required = ("x", "rows"), 2
    gives = "category"
    passes_labels = takes_any_kind = hides_labels = replaces = True

    def labels(self, call: Call, evaluation: Evaluation) -> Codes:
        """Before any are pooled."""
        found = evaluation.codes(call.arguments[0])
        return Codes(in_every_row(found.codes, evaluation.block.rows), found.labels)

    def least_rows(self, call: Call, total: int) -> float:
        """That a level needs, to be kept."""
        return float(constant_of(call.arguments[1]))

    def argument(self, parameter: str, node: Node) -> Node:
        if parameter == "rows":
            self.require_whole(node, "number of rows", 1, inf)
        return super().argument(parameter, node)

    def apply(self, call: Call, evaluation: Evaluation) -> Values:
        found, pool = self.labels(call, evaluation), Pool.of(evaluation.state(call))
        if not pool.others:
            return found
        levels = tuple(dict.fromkeys((pool.others, *pool.kept)))
        codes = np.append(positions(found.labels, levels).clip(0), 0 if self.sees_gaps else -1)
        return Codes(codes[found.codes], levels)

    def learns(self, call: Call) -> bool:
        return True

    def summarize(self, call: Call, block: Block, scope: Scope) -> Counts:
        found = self.labels(call, Evaluation(block, scope))
        rows, base = rows_by_level(found), requested_base(call)
        gaps = block.rows - rows.total()
        return Counts(rows, gaps, level_named(base, call, scope.types) if base else None)

    def merge(self, a: Counts, b: Counts) -> Counts:
        return Counts(a.rows + b.rows, a.gaps + b.gaps, a.baseline)

    def finish(self, call: Call, summary: Counts) -> State:
        rows, gaps, baseline = summary
        least = self.least_rows(call, rows.total() + gaps)
        kept = [level for level, count in rows.items() if count >= least or level == baseline]
        kept.sort(key=lambda level: (-rows[level], level))
        rare = len(rows) - len(kept)
        is_needed = rare or (gaps and self.sees_gaps)
        return Pool(_names(kept)[-1] if is_needed else "", float(rare), tuple(kept)).state

    def accepts(self, call: Call, state: State) -> bool:
        texts = (*state[:1], *state[2:])
        return len(state) > 1 and are_numbers(state[1:2]) and all(type(t) is str for t in texts)

    def last_level(self, call: Call, levels: Sequence[str]) -> str | None:
        return next(reversed(_names(levels)[:-1]), None)

    def replaced(self, call: Call, evaluation: Evaluation) -> Iterator[Replaced]:
        found, pool = self.labels(call, evaluation), Pool.of(evaluation.state(call))
        if pool.others:
            is_other = positions(found.labels, (pool.others, *pool.kept)) < 0
            reason = "rare or not in the data" if pool.rare else "not in the data"
            rows, name = np.append(is_other, False)[found.codes], label(label_source(call))
            yield Replaced(rows, f"{name} is ", found, f", which is {reason}, {outcome(pool)}")


def outcome(pool: Pool) -> str:
    """The end of a note."""
    which = "" if pool.has_level else "the commonest level, "
    return f"so it counts as {which}{pool.others!r}."


def _names(taken: Container[str]) -> list[str]:
    """'other', '(other)' and so on, up to the first that is free."""
    names = ["other"]
    while names[-1] in taken:
        names.append(f"({names[-1]})")
    return names
