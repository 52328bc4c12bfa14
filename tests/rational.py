"""Least squares in exact arithmetic: slow, obvious, and independent of plainfit."""

import math
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np


def exactly(values):
    """Doubles as an array of fractions, so that powers and products of them do not round."""
    return np.array([Fraction(value) for value in np.asarray(values).tolist()], dtype=object)


def _whole_numbers(column):
    ratios = [value.as_integer_ratio() for value in np.asarray(column).tolist()]
    scale = max(denominator for _, denominator in ratios)
    return np.array([top * (scale // bottom) for top, bottom in ratios], dtype=object), scale


def least_squares(columns, response, weights=None):
    """Estimates, standard errors and SSE. The columns must be independent."""
    scaled = [_whole_numbers(column) for column in (*columns, response)]
    weight, unit = (1, 1) if weights is None else _whole_numbers(weights)
    size = len(columns)
    table = [[None] * (size + 1) for _ in scaled]
    for i, (a, a_scale) in enumerate(scaled):
        weighted = a * weight
        for j, (b, b_scale) in enumerate(scaled[: i + 1]):
            table[i][j] = table[j][i] = Fraction(weighted @ b, a_scale * b_scale * unit)
    for k in range(size):  # The sweep operator.
        pivot, row = table[k][k], table[k][:]
        for i in range(size + 1):
            factor = table[i][k] / pivot
            table[i] = [value - factor * other for value, other in zip(table[i], row, strict=True)]
            table[i][k] = -factor
        table[k] = [value / pivot for value in row]
        table[k][k] = 1 / pivot
    sse = table[size][size]
    variance = sse / (len(response) - size)
    estimates = np.array([float(table[k][size]) for k in range(size)])
    return estimates, np.array([math.sqrt(variance * table[k][k]) for k in range(size)]), float(sse)


def robust_errors(columns, response, weights, kind, clusters=None):
    """HC0, HC2 or HC3 errors; with `clusters`, their sums, times G / (G - 1). To 150 digits."""
    with localcontext(prec=150):
        *columns, y, w = (
            np.array([Decimal(v.numerator) / v.denominator for v in exactly(values)])
            for values in (
                *columns,
                response,
                np.ones(len(response)) if weights is None else weights,
            )
        )
        matrix, size = np.column_stack(columns), len(columns)
        table = np.hstack([(matrix.T * w) @ matrix, matrix.T * w])
        for k in range(size):
            table[k] = table[k] / table[k, k]
            for other in set(range(size)) - {k}:
                table[other] = table[other] - table[other, k] * table[k]
        solver = table[:, size:]
        scores = solver * (y - matrix @ (solver @ y))
        if clusters is not None:
            sums = np.array([scores[:, clusters == g].sum(axis=1) for g in np.unique(clusters)])
            squares = (sums**2).sum(axis=0) * len(sums) / (len(sums) - 1)
        else:
            room = 1 - (matrix * solver.T).sum(axis=1)
            squares = (scores**2 / room ** {"HC0": 0, "HC2": 1, "HC3": 2}[kind]).sum(axis=1)
        return np.array([float(square.sqrt()) for square in squares])


def correct_digits(model, estimates, std_errors):
    """As `stats.digits` defines them."""
    found = model.coefficients().drop_nulls("estimate")
    sizes = np.maximum(np.abs(estimates), std_errors)
    errors = [
        *np.abs(found["estimate"].to_numpy() - estimates) / sizes,
        *np.abs(found["std_error"].to_numpy() / std_errors - 1),
    ]
    return -math.log10(max(*errors, 1e-17))
