"""The terms of a search, and the moves between them.

A model gives each of its terms a level for each variable in it:

    {(area,): (2,), (town,): (0,), (area, town): (0, 0)}   ->   ns(area, 4) + town + area:town

A product never stands without its parts, at its own levels or higher.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, product
from operator import gt
from typing import NamedTuple, TypeAlias

from plainfit.formula import is_call
from plainfit.formula.spelling import spell_term
from plainfit.lazy import lazy
from plainfit.selection.variables import Base, call_of

# The variables of a term, by number.
Slot: TypeAlias = tuple[int, ...]
Levels: TypeAlias = tuple[int, ...]
# A block of columns: the product of one block from each of some bases.
Key: TypeAlias = tuple[tuple[Base, int], ...]


class Move(NamedTuple):
    slot: Slot
    levels: Levels | None
    """None to drop the term."""
    base: Base | None = None
    """For a term of one variable."""


@dataclass(frozen=True)
class Structure:
    levels: Mapping[Slot, Levels]
    """In the order of joining, so that a product comes after its parts."""
    bases: Sequence[Base]
    """For each variable."""

    def keys(self, slot: Slot) -> list[Key]:
        if (top := self.levels.get(slot)) is None:
            return []
        sides = (
            [(self.bases[at], k) for k in range(n + 1)] for at, n in zip(slot, top, strict=True)
        )
        return list(product(*sides))

    def spelled(self, slot: Slot, is_logged: bool) -> str:
        """A guard stays where a far value would be multiplied, or raised to a power."""
        nodes = []
        for at, level in zip(slot, self.levels[slot], strict=True):
            base = self.bases[at]
            is_raised = is_logged and not is_call(base.node, "log", "log1p")
            is_guarded = is_raised or (at,) in self._needs
            node = base.node if is_guarded else base.unguarded or base.node
            nodes.append(call_of("ns", node, 2.0**level) if level else node)
        return spell_term(nodes)

    def after(self, move: Move) -> "tuple[Structure, list[Slot]] | None":
        """With the slots that change. None if none do, or if a product would lose a part."""
        slot, wanted, base = move
        own, bases = self.levels.get(slot), self.bases
        is_rebased = base is not None and base is not bases[slot[0]]
        if own == wanted and not is_rebased:
            return None
        needs = self._needs.get(slot)
        if needs and (wanted is None or is_rebased or any(map(gt, needs, wanted))):
            return None
        levels, changed = dict(self.levels), [slot]
        if wanted is None:
            del levels[slot]
            return Structure(levels, bases), changed
        if base is not None and is_rebased:
            bases = [*bases[: slot[0]], base, *bases[slot[0] + 1 :]]
        for part, least in _parts(slot, wanted):
            if (raised := tuple(map(max, least, levels.get(part, least)))) != levels.get(part):
                levels[part] = raised
                changed.append(part)
        levels[slot] = wanted
        return Structure(levels, bases), changed

    @lazy
    def _needs(self) -> dict[Slot, Levels]:
        """For each part of a product, the levels that it must keep."""
        needs: dict[Slot, Levels] = {}
        for slot, own in self.levels.items():
            for part, least in _parts(slot, own):
                needs[part] = tuple(map(max, least, needs.get(part, least)))
        return needs


@lru_cache(maxsize=4_096)
def _parts(slot: Slot, levels: Levels) -> list[tuple[Slot, Levels]]:
    sizes = range(1, len(slot))
    subsets = (each for size in sizes for each in combinations(range(len(slot)), size))
    return [(tuple(slot[k] for k in each), tuple(levels[k] for k in each)) for each in subsets]
