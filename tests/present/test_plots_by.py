"""Plots along a term, and coloured by a column that the model does not read."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import plainfit
from plainfit import PlainfitError

AMES = plainfit.example("ames")
MODEL = plainfit.fit("log(price) ~ log(area)", AMES, where="bedrooms > 0")


def points(figure):
    """Those of each colour."""
    dots = (line for line in figure.axes[0].lines if line.get_markeredgewidth() == 0)
    return [np.column_stack(line.get_data()) for line in dots]


def keys(figure):
    return [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


def test_the_fit_is_straight_along_its_own_term():
    figure = MODEL.plot("fit", x="log(area)")
    x, y = figure.axes[0].lines[0].get_data()
    assert y == approx(MODEL.coef["Intercept"] + MODEL.coef["log(area)"] * x)
    assert np.diff(x) == approx(np.diff(x).mean(), rel=0.05)
    assert (x.min(), x.max()) == approx(np.percentile(points(figure)[0][:, 0], [0, 100]))
    assert figure.axes[0].get_xlabel() == "log(area)"
    assert "not the model's" not in str(
        MODEL.plot("fit", x="log(area)", lines=[(7, 1)]).axes[0].texts[-1]
    )


@pytest.mark.parametrize("kind", ["fit", "residuals", "predicted"])
def test_each_row_keeps_its_own_colour(kind, tmp_path):
    x = np.arange(9_000.0)
    side = np.where(x % 3, "low", "high")
    table = pl.DataFrame({"x": x, "y": 100.0 * (side == "high") + np.sin(x), "side": side})
    table.write_csv(tmp_path / "rows.csv")
    figure = plainfit.fit("y ~ x", tmp_path / "rows.csv", where="x > 10").plot(kind, by="side")
    low, high = points(figure)
    assert high[:, 1].min() > low[:, 1].max() + 90
    assert [key for key in keys(figure) if key in side] == ["high", "low"]


def test_numbers_are_coloured_by_quarters_and_rare_levels_are_grey():
    assert keys(MODEL.plot("predicted", by="year_built"))[3].endswith(" to 2010")
    assert keys(MODEL.plot("predicted", by="quality > 6"))[:2] == ["False", "True"]
    assert keys(MODEL.plot("predicted", by="neighborhood"))[6] == "(others)"


def test_residuals_against_a_column_that_was_left_out():
    some = AMES[:300].with_columns(pl.col("year_built").replace(2000, None))
    model = plainfit.fit("price ~ area", some)
    figure = model.plot("residuals", x="year_built - 1900")
    wanted = np.column_stack([some["year_built"] - 1900, model.rows()["residual"]])
    assert points(figure)[0] == approx(wanted, nan_ok=True)
    assert "without it cannot be drawn" in figure.axes[0].texts[-1].get_text()


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        ("fit", {"by": "neighbourhood"}, "Did you mean 'neighborhood'"),
        ("fit", {"by": "log(qualty)"}, "Did you mean 'quality'"),
        ("fit", {"x": "(area - 2000)^2"}, "does not only rise or only fall"),
        ("fit", {"x": "area / bedrooms"}, "one numeric predictor"),
        ("fit", {"x": "scale(area)"}, "has not learnt"),
        ("residuals", {"x": "poly(area, 2)"}, "several columns"),
        ("residuals", {"x": "pool"}, "use by='pool'"),
    ],
)
def test_refusals(kind, options, words):
    with pytest.raises(PlainfitError, match=words):
        MODEL.plot(kind, **options)
