"""Hundreds of levels take shorter routes, which must agree with plain dense algebra."""

import numpy as np
import pytest
from pytest import approx

import plainfit
from plainfit.checks.collinearity import inflations, slopes
from plainfit.fitting.hat import Split

ROWS = 2_500


@pytest.fixture(scope="module")
def data():
    draws = np.random.default_rng(0)
    g, h = np.arange(ROWS) % 230, draws.permutation(ROWS) % 210
    x = draws.normal(size=ROWS) + g / 100
    return {"x": x, "g": g, "h": h, "y": x + np.sin(g) + draws.normal(size=ROWS)}


def columns(data, term):
    if term == "x":
        return data["x"][:, None]
    codes = data[term[2]]
    return 1.0 * (codes[:, None] == np.arange(1, codes.max() + 1))


@pytest.mark.parametrize("terms", [("x", "C(g)"), ("C(g)", "x"), ("x", "C(g)", "C(h)")])
def test_sums_of_squares_and_overlap(data, terms):
    def sse(chosen):
        X = np.column_stack([np.ones(ROWS), *(columns(data, term) for term in chosen)])
        return np.linalg.lstsq(X, data["y"])[1][0]

    def log_det(chosen):
        X = np.column_stack([columns(data, term) for term in chosen])
        return np.linalg.slogdet(np.atleast_2d(np.corrcoef(X.T)))[1]

    model = plainfit.fit(f"y ~ {' + '.join(terms)}", data)
    others = [[other for other in terms if other != term] for term in terms]
    added = [sse(rest) - sse(terms) for rest in others]
    assert model.anova()["sum_sq"][:-1].to_list() == approx(added, rel=1e-9)

    found = [each.log_gvif for each in inflations(*slopes(model._fit))]
    logs = [log_det([t]) + log_det(r) - log_det(terms) for t, r in zip(terms, others, strict=True)]
    assert found == approx(logs, rel=1e-7)


def test_the_split_is_made_once_for_all_that_needs_it(data, tmp_path, monkeypatch):
    made, split = [], Split.of
    monkeypatch.setattr(Split, "of", lambda *given: made.append(given) or split(*given))
    model = plainfit.fit("y ~ x + C(g)", data)
    model.report(tmp_path / "report.html")
    model.save(tmp_path / "model.json")
    assert len(made) == 1
