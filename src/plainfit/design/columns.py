"""Which columns a list of terms stands for, and how shifted columns relate to the user's.

A column is a product of powers of atoms, times the indicator of a cell: `I(x^2):g[b]` is atom x to
the power 2, in the cell where g is b. Its shifted form `(x - s)^2:g[b]` keeps far more digits. It
is the same model only if `x:g[b]` and `g[b]` can be made from earlier columns.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TypeAlias

# (atom, power) pairs, by atom.
Monomial: TypeAlias = tuple[tuple[int, int], ...]
# (category, level) pairs, by category. Level 0 is the baseline.
Cell: TypeAlias = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Numbers:
    """A numeric variable, with a name and a monomial for each of its columns."""

    names: tuple[str, ...]
    monomials: tuple[Monomial, ...]


@dataclass(frozen=True)
class Levels:
    """A categorical variable in one term."""

    name: str
    factor: int
    first: int
    """1 for treatment contrasts; 0 where every level needs a column."""
    is_flag: bool = False
    """A true/false variable's one contrast, which takes the variable's name."""
    every_level: bool = False
    """Whether the baseline has a column after all, if there are over two levels."""

    def with_columns(self, count: int) -> range:
        """Which of so many levels have one."""
        return range(0 if self.every_level and count > 2 else self.first, count)


Coding: TypeAlias = tuple[Numbers | Levels, ...]


@dataclass(frozen=True, slots=True)
class ModelColumn:
    name: str
    term: int
    """Its place among the codings, which begin with the intercept's if there is one."""
    monomial: Monomial
    cell: Cell


def multiplied(monomials: Sequence[Monomial]) -> Monomial:
    powers: dict[int, int] = {}
    for monomial in monomials:
        for atom, power in monomial:
            powers[atom] = powers.get(atom, 0) + power
    return tuple(sorted(powers.items()))


def columns_of_terms(
    codings: Sequence[Coding], levels: Sequence[Sequence[str]]
) -> tuple[ModelColumn, ...]:
    """As in R, a term's first variable changes fastest."""
    columns = []
    for term, coding in enumerate(codings):
        for choice in product(*(_choices(variable, levels) for variable in reversed(coding))):
            name = ":".join(name for name, _, _ in reversed(choice)) or "Intercept"
            monomial = multiplied([monomial for _, monomial, _ in choice])
            cell = tuple(sorted(pair for _, _, pairs in choice for pair in pairs))
            columns.append(ModelColumn(name, term, monomial, cell))
    return tuple(columns)


def _choices(
    variable: Numbers | Levels, levels: Sequence[Sequence[str]]
) -> list[tuple[str, Monomial, Cell]]:
    if isinstance(variable, Numbers):
        return [(*column, ()) for column in zip(variable.names, variable.monomials, strict=True)]
    name, factor = variable.name, variable.factor
    names = [name if variable.is_flag else f"{name}[{label}]" for label in levels[factor]]
    return [(names[level], (), ((factor, level),)) for level in variable.with_columns(len(names))]


def lower_monomials(monomial: Monomial, shifted: frozenset[int]) -> Iterator[Monomial]:
    """What else appears when the shifted atoms' powers are multiplied out, highest first."""
    powers = [range(power, -1, -1) if atom in shifted else (power,) for atom, power in monomial]
    for chosen in product(*powers):
        pairs = zip(monomial, chosen, strict=True)
        lower = tuple((atom, power) for (atom, _), power in pairs if power)
        if lower != monomial:
            yield lower


class ColumnSpace:
    """Writes a monomial in a cell as a sum of the model's columns, with whole-number weights."""

    def __init__(
        self, columns: Sequence[ModelColumn], level_counts: Sequence[int], absorbs: bool
    ) -> None:
        """Where effects are absorbed, so is the constant, and it takes no column."""
        self._counts, self._absorbs = level_counts, absorbs
        self._place: dict[tuple[Monomial, Cell], int] = {}
        for at, column in enumerate(columns):
            self._place.setdefault((column.monomial, column.cell), at)

    def express(self, monomial: Monomial, cell: Cell, before: int) -> dict[int, int] | None:
        """Using only columns before the given one; None if they will not do."""
        if self._absorbs and not (monomial or cell):
            return {}
        place = self._place.get((monomial, cell), before)
        if place < before:
            return {place: 1}
        for factor in range(len(self._counts)):
            if (factor, 0) in cell:
                found = self._as_baseline(monomial, cell, factor, before)
            else:
                found = self._over_all_levels(monomial, cell, factor, before)
            if found is not None:
                return found
        return None

    def _as_baseline(
        self, monomial: Monomial, cell: Cell, factor: int, before: int
    ) -> dict[int, int] | None:
        """The baseline is everything, less the other levels."""
        rest = tuple(pair for pair in cell if pair[0] != factor)
        total = self.express(monomial, rest, before)
        if total is None:
            return None
        for level in range(1, self._counts[factor]):
            other = self.express(monomial, _with(rest, factor, level), before)
            if other is None:
                return None
            for place, weight in other.items():
                total[place] = total.get(place, 0) - weight
        return total

    def _over_all_levels(
        self, monomial: Monomial, cell: Cell, factor: int, before: int
    ) -> dict[int, int] | None:
        total = {}
        for level in range(self._counts[factor]):
            place = self._place.get((monomial, _with(cell, factor, level)), before)
            if place >= before:
                return None
            total[place] = 1
        return total


def _with(cell: Cell, factor: int, level: int) -> Cell:
    return tuple(sorted((*cell, (factor, level))))
