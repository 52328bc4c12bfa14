"""For each numeric predictor, the lowest power that the model lacks: where a bend would show.

y ~ a + b + b^2   ->   a^2 and b^3
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from plainfit.design.design import Design
from plainfit.fitting.rows import FittedRows
from plainfit.formula import Call, Node
from plainfit.linalg import Floats, Indices

# Between these, a column's fourth power neither overflows nor underflows.
_SAFE_SPREADS = (1e-30, 1e30)


@dataclass(frozen=True)
class NextPower:
    """The product of some atoms, each centred where that spans the same model, and scaled."""

    node: Node
    degree: int
    atoms: tuple[tuple[int, float, float], ...]
    """Each one's number, centre and scale."""
    dense_row: int | None = None
    """Where the matrix already holds the centred atom, if this is its square."""

    def raised(self) -> "NextPower":
        return NextPower(self.node, self.degree + 1, (*self.atoms, self.atoms[0]))

    def variable(self, rows: FittedRows, at: Indices) -> Floats:
        """What this is a power of, in some of the rows."""
        atom, centre, scale = self.atoms[0]
        return (np.asarray(rows.selection.atoms[atom][at], dtype=np.float64) - centre) / scale

    def write(self, rows: FittedRows, out: Floats) -> None:
        if self.dense_row is not None:
            np.square(rows.matrix.dense[self.dense_row], out=out)
            return
        out[:] = 1.0
        for atom, centre, scale in self.atoms:
            out *= np.subtract(rows.selection.atoms[atom], centre, dtype=np.float64) / scale


@dataclass(frozen=True, kw_only=True)
class NextWave(NextPower):
    """For a spline: a cosine that turns once more than it can, at an even pace from knot to knot.

    A power would look only at the far ends, where a natural spline is straight on purpose. The
    cosines are the Chebyshev polynomials of the first of them, which so plays the variable.
    """

    argument: Node
    knots: tuple[float, ...]

    def raised(self) -> "NextWave":
        return replace(self, degree=self.degree + 1)

    def variable(self, rows: FittedRows, at: Indices) -> Floats:
        return np.cos(self._angles(rows)[at])

    def write(self, rows: FittedRows, out: Floats) -> None:
        np.cos(self.degree * self._angles(rows), out=out)

    def _angles(self, rows: FittedRows) -> Floats:
        angles = np.linspace(0, np.pi, len(self.knots))
        return np.asarray(np.interp(rows.values(self.argument), self.knots, angles))


def write_powers(powers: Sequence[NextPower], rows: FittedRows, out: Floats) -> None:
    """Threads wait for each other between calls, so the usual case is made in one."""
    places = [power.dense_row for power in powers]
    if places and (first := places[0]) is not None:
        stop = first + len(places)
        if places == list(range(first, stop)):
            np.square(rows.matrix.dense[first:stop], out=out)
            return
    for power, row in zip(powers, out, strict=True):
        power.write(rows, row)


def next_powers(design: Design) -> tuple[NextPower, ...]:
    plan, shifts = design.plan, design.shifts
    present: dict[int, set[int]] = {}
    for _, monomial in plan.features:
        if len(monomial) == 1:
            present.setdefault(monomial[0][0], set()).add(monomial[0][1])
    dense_rows = {
        recipe.monomial: row
        for row, recipe in enumerate(plan.recipes[()], int(plan.terms.intercept))
        if recipe.shifted and design.absorption is None
    }

    def factor(atom: int) -> tuple[int, float, float]:
        centre = shifts.atoms[atom] if plan.spans_constant else 0.0
        return atom, centre, shifts.spreads[atom] or abs(shifts.atoms[atom]) or 1.0

    by_node: dict[Node, list[int]] = {}
    for atom in sorted(present):
        by_node.setdefault(plan.atoms[atom].node, []).append(atom)
    powers: list[NextPower] = []
    for node, (first, *others) in by_node.items():
        if isinstance(node, Call) and plan.atoms[first].row is not None:
            if (argument := node.transform.curve_of(node)) is None:
                continue
            if knots := tuple(node.transform.knots(design.learnt.get(node.state_name, ()))):
                powers.append(NextWave(node, len(others) + 2, (), argument=argument, knots=knots))
                continue
            # An orthogonal polynomial's first column times its last is of one degree more.
            last = others[-1] if others else first
            powers.append(NextPower(node, len(others) + 2, (factor(first), factor(last))))
            continue
        degree = next(k for k in count(1) if k not in present[first])
        ready = degree == 2 and _SAFE_SPREADS[0] < shifts.spreads[first] < _SAFE_SPREADS[1]
        row = dense_rows.get(((first, 1),)) if ready else None
        powers.append(NextPower(node, degree, (factor(first),) * degree, row))
    return tuple(powers)
