"""Wald tests of linear hypotheses, under the model's own standard errors."""

from collections.abc import Sequence
from math import isnan, nan

import numpy as np
from scipy.linalg import solve_triangular

from plainfit.errors import PlainfitError, listed
from plainfit.fitting.study import Study
from plainfit.inference.coefficients import degrees_of_freedom
from plainfit.inference.constraints import CONSTANT, equations_of
from plainfit.inference.statistics import effects
from plainfit.inference.wald import JointTest, f_test, lacks_errors, orthonormal, why_untestable

__all__ = ["JointTest", "joint_test", "overall_test"]


def joint_test(study: Study, hypotheses: Sequence[str]) -> JointTest:
    study.require_least_squares("test()")
    if not hypotheses or not all(isinstance(text, str) for text in hypotheses):
        raise PlainfitError("test() takes each hypothesis as text: test('a = b', 'c = 0').")
    fit, names = study.fit, study.fit.design.layout.names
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
    test = f_test(study, along, directions)
    if fit.solution.sse and (isnan(test.f) or lacks_errors(study, columns)):
        raise PlainfitError(why_untestable(study, columns, len(equations)))
    return test


def overall_test(study: Study) -> JointTest:
    """Of every coefficient but the intercept; NaN where the test cannot be made."""
    fit = study.fit
    first = int(fit.design.plan.terms.intercept)
    if lacks_errors(study, range(first, fit.design.layout.width)):
        return JointTest(nan, fit.solution.rank - first, degrees_of_freedom(study), nan)
    return f_test(study, effects(fit)[first:], slice(first, None))
