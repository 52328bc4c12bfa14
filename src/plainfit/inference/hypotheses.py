"""Wald tests of linear hypotheses, under the model's own standard errors."""

from collections.abc import Sequence
from math import isnan, nan

import numpy as np
from scipy.linalg import solve_triangular

from plainfit.errors import PlainfitError, listed
from plainfit.estimators.least_squares import effects
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.inference.constraints import CONSTANT, equations_of
from plainfit.inference.wald import JointTest, f_test, lacks_errors, why_untestable
from plainfit.linalg.subspaces import orthonormal

__all__ = ["JointTest", "joint_test", "overall_test"]


def joint_test(fit: Fit, hypotheses: Sequence[str]) -> JointTest:
    fit.estimator.require(Ability.WALD_TESTS, "test()")
    if not hypotheses or not all(isinstance(text, str) for text in hypotheses):
        raise PlainfitError("test() takes each hypothesis as text: test('a = b', 'c = 0').")
    names = fit.design.layout.names
    equations = equations_of(hypotheses, names)
    columns = sorted({at for equation in equations for at in equation} - {CONSTANT})
    if absent := [names[at] for at in columns if not fit.solution.kept[at]]:
        raise PlainfitError(
            f"There is no estimate of {listed(absent)} to test; the model's notes say why.\n"
            "Write the hypothesis with the coefficients that are estimated."
        )
    place = {column: at for at, column in enumerate([*columns, CONSTANT])}
    weights = np.zeros((len(equations), len(place)))
    for row, equation in zip(weights, equations, strict=True):
        row[[place[column] for column in equation]] = list(map(float, equation.values()))
    directions, triangle = orthonormal(weights[:, :-1] @ fit.solution.root[columns])
    along = effects(fit) @ directions + solve_triangular(triangle, weights[::-1, -1], trans="T")
    test = f_test(fit, along, directions)
    if fit.solution.sse and (isnan(test.f) or lacks_errors(fit, columns)):
        raise PlainfitError(why_untestable(fit, columns, len(equations)))
    return test


def overall_test(fit: Fit) -> JointTest:
    """Of every coefficient but the intercept; NaN where the test cannot be made."""
    first = int(fit.design.plan.terms.intercept)
    if lacks_errors(fit, range(first, fit.design.layout.width)):
        return JointTest(nan, fit.solution.rank - first, fit.errors.df, nan)
    return f_test(fit, effects(fit)[first:], slice(first, None))
