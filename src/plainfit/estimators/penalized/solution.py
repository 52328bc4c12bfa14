"""Penalized coefficients as a fit, with the digits that they have and notes on the columns."""

from collections.abc import Iterator
from dataclasses import replace
from math import sqrt

import numpy as np
from scipy.linalg.lapack import dtrtri

from plainfit.covariance.classical import classical_errors
from plainfit.estimators.least_squares import LeastSquares
from plainfit.estimators.penalized.training import Training
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.fitting.scan import Scanner
from plainfit.fitting.sums import Sums
from plainfit.linalg import Floats, Indices, kernel
from plainfit.linalg.cholesky import damped
from plainfit.linalg.cross_products import CrossProducts
from plainfit.linalg.penalized.active_set import TIED
from plainfit.linalg.solve import MOST_DIGITS, Solution, digits_within
from plainfit.notes import Note

# An SSE under this share of its parts has lost half of its digits, and is summed from the rows.
_CANCELLED = 1e-6
# What a sum of products may be off by. A level's sums are far longer than the others.
_ROUNDOFFS = 64


def penalized_fit(
    training: Training, coefficients: Floats, strength: float, l1_ratio: float
) -> tuple[Fit, int]:
    """With its effective degrees of freedom. Its estimator and errors are yet to be set."""
    design, whole, sums = training.design, training.whole, training.sums
    l1, l2, first = strength * l1_ratio, strength * (1 - l1_ratio), int(whole.shift.intercept)
    active, kept = np.flatnonzero(coefficients), coefficients != 0
    kept[:first] = True
    inner, leverage = _inverse_root(training, active, l2)
    mixes = whole.residual_mixes(coefficients)
    root, whitener = _whiteners(training, active, inner)
    solution = Solution(
        kept=kept,
        estimates=whole.estimates(coefficients),
        root=root,
        shifted=mixes[:-2],
        whitener=whitener,
        null=np.empty((len(kept), 0)),
        sse=_sse(training, mixes),
        digits=_digits(training, coefficients, inner, l1, l2),
        method="penalized",
    )
    if training.is_wide:
        sums = _thinned(sums, whole.shift.rows)
    notes = (*training.notes, *_notes(training, coefficients, l1, l2))
    errors, data = classical_errors(0.0, 0), training.data
    fit = Fit(design, sums, solution, LeastSquares(), errors, notes, data.source.name, data)
    return fit, min(first + round(leverage), sums.rows)


def _inverse_root(training: Training, active: Indices, l2: float) -> tuple[Floats, float]:
    """R, where `R @ R.T` inverts the active columns' penalized Gram matrix; and the leverages' sum.

    Where they outnumber the rows, every new row would seem far from the data by that measure. So R
    is then only a diagonal, given as a vector, with the same sum of leverages.
    """
    gram = training.whole.problem.gram
    if len(active) > training.sums.rows:
        values = gram.taken(active).spectrum()[0]
        leverage = float((values / (values + l2)).sum())
        return np.sqrt(leverage / len(active) / gram.squares()[active]), leverage
    if not len(active):
        return np.empty((0, 0)), 0.0
    inner = dtrtri(damped(gram.among(active), l2))[0]
    return inner, max(len(active) - l2 * float(np.square(inner).sum()), 0.0)


def _whiteners(training: Training, active: Indices, inner: Floats) -> tuple[Floats, Floats]:
    """As a `Solution` has them: for the user's columns, and for the shifted ones."""
    whole, shift = training.whole, training.whole.shift
    first, scales = int(shift.intercept), whole.scales[active] / sqrt(whole.weight)
    root = np.zeros((len(whole.scales), first + len(active)), order="F")
    if inner.ndim == 1:
        root[active, first + np.arange(len(active))] = inner * scales
    else:
        root[active, first:] = inner * scales[:, None]
    whitener = root.copy("F")
    whitener[shift.rows] += shift.additions[:, :-2] @ root
    for each, means in ((root, whole.means), (whitener, whole.shifted_means)) if first else ():
        each[0] = -means[1:-2] @ each[1:]
        each[0, 0] = 1 / sqrt(whole.weight)
    return root, whitener


def _sse(training: Training, mixes: Floats) -> float:
    sse = float(training.gram.quadratic(mixes))
    if sse >= _CANCELLED * (np.abs(mixes[:-1]) @ np.sqrt(training.sums.squares)) ** 2:
        return sse
    scanner = Scanner(training.design, training.sums, training.data, mixes[:-2])
    return scanner.run(_squared_residuals, float.__add__)


def _squared_residuals(rows: FittedRows) -> float:
    return float(np.dot(rows.weighted(rows.residuals), rows.residuals))


def _digits(training: Training, found: Floats, inner: Floats, l1: float, l2: float) -> float:
    """Of the standardized coefficients, against the largest of them.

    Each pull misses what the minimum needs by its fault and by the rounding of the sums. The
    inverse of the Gram matrix says how far that could move the coefficients.
    """
    problem, active = training.whole.problem, np.flatnonzero(found)
    if not len(active):
        return MOST_DIGITS
    roundoffs: float = _ROUNDOFFS
    if training.design.plan.factors:
        roundoffs += min(training.sums.rows, kernel.strip_rows(1, 1)) / 4
    faults = problem.faults(found, problem.pulls(found, l2), l1)
    # A column's spread is rounded too, and with it the penalty.
    misses = faults + problem.noise(found, roundoffs) * (1 + l2)
    if inner.ndim == 1:
        moves = float(np.linalg.norm(misses[active])) / l2
    else:
        moves = float((np.abs(inner @ inner.T) @ misses[active]).max())
    moves += float(faults.max()) * float(np.square(inner).sum())
    return digits_within(max(moves / np.abs(found).max(), 10**-MOST_DIGITS))


def _notes(training: Training, found: Floats, l1: float, l2: float) -> Iterator[Note]:
    whole, layout = training.whole, training.design.layout
    constant = whole.scales == 0
    constant[: whole.shift.intercept] = False
    if constant.any():
        yield Note(
            "A column that never varies has a coefficient of 0: {}.", layout.listed(constant)
        )
    if found.any() and not l2:
        pulls = np.abs(whole.problem.pulls(found, 0.0))
        if (tied := (found == 0) & (pulls >= l1 * (1 - 10 * TIED))).any():
            yield Note(
                "Other coefficients may fit as well, since these could take the place of columns "
                "that were kept: {}.",
                layout.listed(tied),
            )


def _thinned(sums: Sums, leaned_on: Indices) -> Sums:
    """Without the products between columns, which here outnumber the rows and would reveal them.

    Those of the columns that the shifts lean on are kept, for the spreads of the others.
    """
    width = sums.products.width
    dense = np.union1d(leaned_on, [width - 2, width - 1]).astype(np.intp)
    others = np.delete(np.arange(width), dense)
    rows = np.array([sums.products.column(at) for at in dense.tolist()])
    products = CrossProducts.of(dense, rows, np.array([others, others]), sums.squares[others])
    return replace(sums, products=products)
