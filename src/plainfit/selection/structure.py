"""The terms of a search, and the moves between them.

A model gives each of its terms a level for each variable in it:

    {(area,): (2,), (town,): (0,), (area, town): (0, 0)}   ->   ns(area, 4) + town + area:town

A product never stands without its parts, at its own levels or higher.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple, TypeAlias

from plainfit.formula.spelling import spell_term
from plainfit.selection.variables import Base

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
        sides = ([(self.bases[at], k) for k in range(n + 1)] for at, n in zip(slot, top, strict=True))
        return list(product(*sides))

    def spelled(self, slot: Slot) -> str:
        pairs = zip(slot, self.levels[slot], strict=True)
        return spell_term(self.bases[at].term(level) for at, level in pairs)

    def after(self, move: Move) -> "tuple[Structure, list[Slot]] | None":
        """With the slots that change. None if none do, or if a product would lose a part."""
        slot, wanted, base = move
        own, bases = self.levels.get(slot), self.bases
        is_rebased = base is not None and base is not bases[slot[0]]
        if own == wanted and not is_rebased:
            return None
        if own is not None and self._is_needed(slot, None if is_rebased else wanted):
            return None
        levels, changed = dict(self.levels), [slot]
        if wanted is None:
            del levels[slot]
            return Structure(levels, bases), changed
        if base is not None and is_rebased:
            bases = [*bases[: slot[0]], base, *bases[slot[0] + 1 :]]
        for size in range(1, len(slot)):
            for part in combinations(zip(slot, wanted, strict=True), size):
                sub, least = zip(*part, strict=True)
                if (raised := tuple(map(max, least, levels.get(sub, least)))) != levels.get(sub):
                    levels[sub] = raised
                    changed.append(sub)
        levels[slot] = wanted
        return Structure(levels, bases), changed

    def _is_needed(self, slot: Slot, kept: Levels | None) -> bool:
        """Whether a product needs more of this term than is kept."""
        for other, own in self.levels.items():
            if len(other) > len(slot) and slot[0] in other and slot[-1] in other:
                needs = (own[other.index(at)] for at in slot)
                if kept is None or any(a > b for a, b in zip(needs, kept, strict=True)):
                    return True
        return False
