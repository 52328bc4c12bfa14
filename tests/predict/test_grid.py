"""The typical values that explanations, plots, the report and the form share."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest
from matplotlib.text import Text

import plainfit
from plainfit.fitting.estimator import Ability, Estimator
from plainfit.predict.grid import reference_grid
from plainfit.present.labels import Labels
from plainfit.present.report.explorers import explorers
from plainfit.serve.fields import fields_of

AMES = plainfit.example("ames")[:300]


def words(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


def test_all_name_the_same_typical_value():
    model = plainfit.fit("price ~ bedrooms * lot_area", AMES)
    assert round(AMES["lot_area"].mean(), -3) == 10_000 != round(AMES["lot_area"].mean())
    assert "lot_area is 10,000" in " ".join(str(model.explain()).split())
    assert "lot_area = 10,000" in words(model.plot())
    fields = explorers(model._fit, Labels(model._fit))["probe"]["fields"]
    assert {each["name"]: each["start"] for each in fields}["lot_area"] == 10_000
    assert fields_of(model._fit)[1].default == "10000"


def test_a_variable_stands_in_for_columns_that_nothing_else_reads():
    formula = "price ~ area + I(area > 2000) + I(lot_area / quality)"
    grid = reference_grid(plainfit.fit(formula, AMES)._fit)
    assert [each.columns for each in grid.inputs] == [[1, 2], [3]]
    assert list(grid.predictors) == ["area", "lot_area", "quality"]


def test_nothing_is_held_where_a_term_is_undefined():
    data = {"x": [1, 2, 3, 4] * 2, "z": [-2, 1, -1, 2, 2, -1, 1, -2], "y": [1, 3, 2, 5, 4, 6, 9, 7]}
    assert "z = 2" in words(plainfit.fit("y ~ x + I(1 / z)", data).plot())


def test_rows_whose_gaps_are_filled_are_drawn_at_that_level():
    data = pl.DataFrame({"g": ["a", None, "b"] * 2, "y": [1, 10, 20, 2, 11, 21]})
    ax = plainfit.fit("y ~ fill(g, 'none')", data).plot().axes[0]
    names = [label.get_text() for label in ax.get_yticklabels()]
    points = next(line.get_xydata() for line in ax.lines if line.get_zorder() == 2)
    assert [names[int(row)] for row in points[:, 1]] == ["a", "none", "b"] * 2


@dataclass(frozen=True)
class Bare(Estimator):
    name, method, family, statistic = "bare", "Bare", "a bare fit", "robust mean"
    abilities = frozenset({Ability.WALD_TESTS})
    arguments = {"loss": "bare"}  # noqa: RUF012

    def fit(self, spec, data):
        raise NotImplementedError


@pytest.mark.parametrize("formula", ["price ~ 1", "log(price) ~ area * building_type + quality"])
def test_an_estimator_with_few_abilities_explains_and_plots(formula, tmp_path):
    fit = replace(plainfit.fit(formula, AMES)._fit, estimator=Bare())
    assert np.ndim(fit.errors.middle) == 0
    model = plainfit.Model(fit)
    assert "95% range" in str(model.explain()) and "R²" not in str(model.explain())
    for kind in ("fit", "residuals", "qq", "distribution", "scale", "coefficients", "predicted"):
        assert model.plot(kind).axes[0].has_data()
    model.report(tmp_path / "report.html")
