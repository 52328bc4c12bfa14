"""What `fit_by` gives: a mapping of ordinary models, which predicts and prints."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plainfit
from plainfit import PlainfitError

FORMULA = "log(price) ~ area + building_type"


@pytest.fixture(scope="module")
def ames():
    return plainfit.example("ames")


@pytest.fixture(scope="module")
def models(ames):
    return plainfit.fit_by(FORMULA, ames, "year_sold")


def test_it_is_a_mapping(models):
    assert isinstance(models, plainfit.Models)
    assert list(models.keys()) == [2006, 2007, 2008, 2009, 2010]
    assert (len(models), 2007 in models, [2007] in models) == (5, True, False)
    assert models.get(1999) is None
    with pytest.raises(PlainfitError, match=r"^There is no group '2007' of year_sold.\nThe keys"):
        models["2007"]


def test_a_group_is_an_ordinary_model(models, ames, tmp_path):
    model, alone = models[2008], plainfit.fit(FORMULA, ames.filter(year_sold=2008))
    assert "622 rows of the data frame (year_sold = 2008)" in repr(model)
    assert model.check().records() == alone.check().records()
    assert str(model.explain()) == str(alone.explain())
    assert_frame_equal(model.rows(), alone.rows())
    assert_frame_equal(model.similar(ames[0]), alone.similar(ames[0]), check_dtypes=False)
    assert_frame_equal(
        model.with_std_errors(cluster="neighborhood").coefficients(),
        alone.with_std_errors(cluster="neighborhood").coefficients(),
    )
    assert model.plot().axes
    model.save(tmp_path / "model.json")
    loaded = plainfit.load(tmp_path / "model.json", ames.filter(year_sold=2008))
    assert_frame_equal(loaded.predict(ames.head()), alone.predict(ames.head()))


@pytest.mark.parametrize("options", [{}, {"interval": "confidence", "level": 0.8, "mean": True}])
def test_each_row_is_predicted_by_its_group(models, ames, options):
    new = ames.sample(60, seed=0)
    found = models.predict(new, **options)
    for year in models:
        rows = new["year_sold"] == year
        alone = plainfit.fit(FORMULA, ames.filter(year_sold=year))
        assert_frame_equal(found.filter(rows), alone.predict(new.filter(rows), **options))


def test_absorbed_effects_predict_by_group(ames):
    formula, new = "price ~ area | neighborhood", ames.filter(year_sold=2009).head(20)
    found = plainfit.fit_by(formula, ames, "year_sold").predict(pl.concat([ames.head(), new]))
    assert_frame_equal(found[5:], plainfit.fit(formula, ames.filter(year_sold=2009)).predict(new))


def test_rows_with_no_model(ames):
    models = plainfit.fit_by("price ~ area", ames, "year_sold", where="year_sold > 2006")
    found = models.predict({"year_sold": [1999, None, 2006, 2007], "area": [1500] * 4})
    assert found["prediction"].is_null().to_list() == [True, True, True, False]
    assert found["note"].to_list() == [
        "The data had no group with this year_sold, so there is no model for it.",
        "year_sold is missing, so the row is in no group.",
        "This group has no model. No rows are left to fit.",
        None,
    ]
    assert_frame_equal(models.predict({"year_sold": 2007, "area": 1500}), found[3])
    assert_frame_equal(models.predict(ames.clear()), found.clear())
    with pytest.raises(PlainfitError, match="No column named 'year_sold'"):
        models.predict({"area": 1500})


def test_changed_rows_are_refused():
    draw, rows = np.random.default_rng(0), 1_000_000
    columns = {"g": np.arange(rows) % 2, "x": draw.normal(size=rows), "y": draw.normal(size=rows)}
    models = plainfit.fit_by("y ~ x", columns, "g")
    columns["y"][0] += 1_000
    with pytest.raises(PlainfitError, match="the data has changed"):
        models[0]


def test_the_summary_stays_short_and_escapes_keys():
    draw, g = np.random.default_rng(0), np.arange(100_000) // 10
    x = np.where(g % 500, draw.normal(size=len(g)), 1.0)
    frame = pl.DataFrame({"g": g, "x": x, "y": draw.normal(size=len(g))})
    models = plainfit.fit_by("y ~ x", frame.with_columns(g=pl.format("<b>\x1b{}", "g")), "g")
    text = repr(models)
    assert len(text.splitlines()) < 35
    assert "… and 9,990 more groups" in text
    assert r"20 groups, <b>\x1b0, <b>\x1b1000, <b>\x1b1500 and 17 more: x is not" in text
    assert "\x1b" not in text
    assert "<b>" not in models._repr_html_()
