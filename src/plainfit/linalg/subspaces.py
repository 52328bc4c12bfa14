"""Orthonormal directions."""

import numpy as np

from plainfit.linalg import Floats


def orthonormal(rows: Floats) -> tuple[Floats, Floats]:
    """Q and R with `rows[::-1].T = Q @ R`.

    Taken from the last row and the last direction back, rows of a triangular matrix keep their
    zeros, and so their digits.
    """
    q, r = np.linalg.qr(rows[::-1, ::-1].T)
    return np.ascontiguousarray(q[::-1]), r


def complement(directions: Floats) -> Floats:
    """Orthonormal directions that complete independent ones to the whole space."""
    result: Floats = np.linalg.qr(directions, mode="complete").Q[:, directions.shape[1] :]
    return result
