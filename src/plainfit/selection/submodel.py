"""Least squares on some columns of a Gram matrix, for a search to compare. It reads no rows.

The columns must be independent, and should be centred and of like size. Any penalties add to their
squares, and count in `sse`.
"""

import numpy as np

from plainfit.linalg import Floats, Indices


class Submodel:
    def __init__(self, gram: Floats, columns: Indices, response: int, inverse: Floats) -> None:
        self.gram, self.columns, self.response, self.inverse = gram, columns, response, inverse
        with_response = gram[response].take(columns)
        self.coefficients: Floats = inverse @ with_response
        self.sse = float(gram[response, response] - self.coefficients @ with_response)

    @staticmethod
    def of(gram: Floats, columns: Indices, response: int, penalties: Floats | float) -> "Submodel":
        return Submodel(gram, columns, response, _inverse(gram[columns][:, columns], penalties))

    def left_of(self, others: Indices, leaving: Indices) -> Floats:
        """The Gram matrix of what it leaves of other columns, and last of the response.

        `leaving` are the places, among its own columns, of any to do without.
        """
        wanted = np.append(others, self.response)
        rows = self.gram.take(wanted, 0)
        shared = rows.take(self.columns, 1)
        slopes = shared @ self.inverse
        left: Floats = rows.take(wanted, 1) - slopes @ shared.T
        if len(leaving):
            freed = slopes.take(leaving, 1)
            left += freed @ np.linalg.solve(self.inverse[leaving[:, None], leaving], freed.T)
        return left

    def changed(self, joining: Indices, leaving: Indices, penalties: Floats | float) -> "Submodel":
        """The inverse is updated, at a cost of only its size. `penalties` are of those joining."""
        inverse, columns = self.inverse, np.delete(self.columns, leaving)
        if len(leaving):
            kept, rows = np.delete(np.arange(len(inverse)), leaving), inverse[leaving]
            inverse = (inverse - rows.T @ np.linalg.solve(rows[:, leaving], rows))[kept][:, kept]
        if len(joining):
            shared = self.gram[joining][:, columns]
            slopes = shared @ inverse
            corner = _inverse(self.gram[joining][:, joining] - slopes @ shared.T, penalties)
            side = -corner @ slopes
            inverse = np.block([[inverse - slopes.T @ side, side.T], [side, corner]])
        return Submodel(self.gram, np.append(columns, joining), self.response, inverse)


def _inverse(gram: Floats, penalties: Floats | float) -> Floats:
    inverse = np.linalg.inv(gram + np.eye(len(gram)) * penalties)
    return np.asarray(inverse + inverse.T, dtype=np.float64) / 2
