"""Least squares for many keys at once: the first level of `solve`, with keys along the last axis.

It decides nothing that is close. A key with a column that may be redundant, a fit that may be
exact, or too few digits is not `accurate`, and is left to `solve`.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from plainfit.linalg import ROUNDOFF, Floats, Indices, Mask
from plainfit.linalg.accuracy import SAFETY
from plainfit.linalg.elimination import RESOLVED
from plainfit.linalg.keyed import KeyedProducts

# What `solve` asks of a table that is too large for more digits to be nearly free.
LEAST_DIGITS = 10
# For the shift, the weights, the centring and the merges.
_OTHER_ROUNDOFFS = 4
# Well clear of where `solve` calls a column redundant, or a coefficient zero.
_SLACK_MARGIN, _LEAST_T = 8.0, 1e-6


@dataclass(frozen=True)
class Solutions:
    """The figures of a key that is not accurate mean nothing."""

    accurate: Mask
    estimates: Floats
    std_errors: Floats
    sse: Floats
    explained: Floats
    """The model's sum of squares, beyond the intercept's."""
    digits: Floats

    def only_accurate(self) -> "Solutions":
        return Solutions(*(each[..., self.accurate] for each in vars(self).values()))


@np.errstate(all="ignore")
def solve_each(
    products: KeyedProducts, rows: Indices, intercept: bool, tolerances: Floats, steps: Floats
) -> Solutions:
    """The columns are the model's, any intercept first, and then the response.

    Each has the `tolerances` of its stored values, and took `steps` roundings to work out.
    """
    weight, means = products.weight, products.means.high
    whole = np.sqrt(products.summed + weight * means**2)
    if intercept:
        gram, lengths = products.centred.copy(), np.sqrt(products.summed)
        gram[0], gram[:, 0] = 0.0, 0.0
        gram[0, 0], lengths[0] = weight, np.sqrt(weight)
    else:
        gram, lengths = products.centred + weight * means[:, None] * means, whole
    inner, squares, along = _eliminated(gram)
    slack = _SLACK_MARGIN * (tolerances * np.maximum(steps, 1))[:, None] * whole
    floor = np.maximum(RESOLVED * _by_column(inner**2, lengths**2), _by_column(inner, slack) ** 2)

    whitener, mix, sse = inner[:-1, :-1] / np.sqrt(squares[:-1]), inner[:, -1], squares[-1]
    root, estimates, rounding = whitener.copy(), -mix[:-1], np.zeros(along.shape)
    if intercept:
        root[0] -= (means[1:-1, None] * whitener[1:]).sum(axis=0)
        estimates[0] = (means[1:] * mix[1:]).sum(axis=0)
        rounding[0] = 3 * ROUNDOFF * np.abs(means[1:] * mix[1:]).sum(axis=0)
    sizes = np.sqrt((root**2).sum(axis=1))
    std_errors = sizes * np.sqrt(sse / (rows - len(root)))

    # As `accuracy.error_bounds`, with every sum as bad as one that repeats a single value.
    reach = np.einsum("ikg,jkg->ijg", root, whitener) ** 2
    reached, total = (reach * lengths[:-1] ** 2).sum(axis=1), ((mix * lengths) ** 2).sum(axis=0)
    roundoffs = np.minimum(rows, products.longest) / 4 + _OTHER_ROUNDOFFS
    worst = SAFETY * ROUNDOFF * (roundoffs + 1.5 + sqrt(len(gram)) / 2)
    moves = np.sqrt(reached) * np.sqrt(total) * worst + rounding
    spreads = (reached / sizes**2 + sqrt(2) * total / sse) * (worst / 2)
    if steps.any():
        # As `accuracy.errors` allows for columns that were rounded before they were summed.
        column_error = SAFETY * ROUNDOFF * steps[:, None] * whole
        in_residual = (column_error * np.abs(mix)).sum(axis=0)
        in_columns = np.sqrt((reach * column_error[:-1] ** 2).sum(axis=1))
        moves += sizes * in_residual + in_columns * np.sqrt(sse)
        spreads += in_columns / sizes + in_residual / np.sqrt(sse)
    errors = np.maximum(moves / np.maximum(np.abs(estimates), std_errors), spreads)
    digits = np.floor(-10 * np.log10(errors.max(axis=0))) / 10

    accurate = (digits >= LEAST_DIGITS) & (rows > len(root)) & (squares > floor).all(axis=0)
    accurate &= (np.abs(estimates) > _LEAST_T * std_errors).all(axis=0)
    explained = (along**2 * squares[:-1])[int(intercept) :].sum(axis=0)
    return Solutions(accurate, estimates, std_errors, sse, explained, digits)


def _eliminated(gram: Floats) -> tuple[Floats, Floats, Floats]:
    """`inner` and `squares` as in an `Elimination`, and the response's slope on each residual.

    It overwrites `gram`. LAPACK would give up on all the keys if one were singular.
    """
    size = len(gram)
    inner, along = np.zeros(gram.shape), np.empty((size - 1, gram.shape[2]))
    inner[range(size), range(size)] = 1.0
    for at in range(size - 1):
        later = slice(at + 1, None)
        slopes = gram[at, later] / gram[at, at]
        gram[later, later] -= gram[at, later, None] * slopes
        inner[: at + 1, later] -= inner[: at + 1, at, None] * slopes
        along[at] = slopes[-1]
    return inner, gram.diagonal().T.copy(), along


def _by_column(mixes: Floats, sizes: Floats) -> Floats:
    """The sizes of the parts that each mix adds up."""
    result: Floats = np.einsum("ijg,ig->jg", np.abs(mixes), sizes)
    return result
