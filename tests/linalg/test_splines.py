import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline, CubicSpline

from plainfit.linalg.splines import b_spline_basis, natural_basis, quantile_knots


@pytest.mark.parametrize("count", [2, 3, 7, 40])
@pytest.mark.parametrize("rows", [50, 2_000])
def test_the_bases_are_the_splines_that_scipy_gives(count, rows):
    rng = np.random.default_rng(count)
    knots = 1e9 + np.cumsum(rng.lognormal(size=count))
    x = rng.uniform(knots[0], knots[-1], rows)
    through = CubicSpline(knots, natural_basis(knots, knots), axis=1, bc_type="natural")
    assert_allclose(natural_basis(x, knots), through(x), atol=1e-12)
    expected = BSpline.design_matrix(x, np.pad(knots, 3, "edge"), 3).toarray().T[1:]
    assert_allclose(b_spline_basis(x, knots), expected, atol=1e-13)


def test_a_gap_stays_a_gap():
    assert np.isnan(natural_basis(np.array([np.nan]), np.array([0.0, 1.0, 3.0]))).all()


def test_knots_are_quantiles_and_ties_are_merged():
    assert quantile_knots(np.array([1.0, 2.0, 4.0, 8.0]), 2).tolist() == [1, 3, 8]
    assert quantile_knots(np.array([0.0, 0.0, 0.0, 0.0, 5.0]), 4).tolist() == [0, 5]
    assert quantile_knots(np.array([0.0, 0.0, 1.0, 1.0]), 2).tolist() == [0, 1]
