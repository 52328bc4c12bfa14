"""Percentiles and verdicts, against the ranges that they invert; and their sentences."""

import datetime

import numpy as np
import polars as pl
import pytest
from pytest import approx

import plainfit
from plainfit import PlainfitError
from plainfit.predict.cases import one_case
from plainfit.predict.prediction import PredictOptions
from plainfit.present.labels import Labels
from plainfit.present.text.case import case_words

AMES = plainfit.example("ames")
TERMS = "area + bedrooms + neighborhood"
HOUSE = {"area": 1100, "bedrooms": 2, "neighborhood": "Edwards"}
MODEL = plainfit.fit(f"price ~ {TERMS}", AMES)


def words(model, row, actual, labels=None):
    case = one_case(model._fit, row, PredictOptions(), actual, reasons=True)
    return case_words(model._fit, case, PredictOptions(), Labels(model._fit, labels))


@pytest.mark.parametrize("response", ["price", "log(price)", "I(-sqrt(price))"])
@pytest.mark.parametrize("rows", [12, 150, 2930])
@pytest.mark.parametrize("weights", [None, "quality"])
def test_the_ends_of_a_range_are_at_its_percentiles(response, rows, weights):
    model = plainfit.fit(f"{response} ~ area", AMES[:rows], weights=weights)
    new = pl.DataFrame({"area": np.linspace(700, 4000, 40), "quality": [3, None] * 20})
    for level in (0.8, 0.93, 0.9999):
        ends = model.predict(new, level=level)
        for end, share in (("low", 1 - level), ("high", 1 + level)):
            given = new.with_columns(end=ends[end]).filter(pl.col("end") > 0)
            # Far out, many levels share an end, and the percentile jumps there.
            below, above = (
                model.predict(given.with_columns(pl.col("end") + hair), actual="end")["percentile"]
                for hair in (-1e-3, 1e-3)
            )
            assert (below < 50 * share).all() and (above > 50 * share).all()


@pytest.mark.parametrize(
    ("response", "options"),
    [("price", {}), ("log(price)", {}), ("price", {"loss": "huber"}), ("price", {"quantile": 0.9})],
)
def test_on_held_out_rows_each_verdict_comes_as_often_as_it_says(response, options):
    fold, found = np.random.default_rng(0).permutation(len(AMES)) % 3, []
    for k in range(3):
        model = plainfit.fit(f"{response} ~ {TERMS}", AMES.filter(fold != k), **options)
        found += model.predict(AMES.filter(fold == k), actual="price")["verdict"].to_list()
    shares = [found.count(each) / len(found) for each in ("low", "typical", "high")]
    assert shares == approx([0.1, 0.8, 0.1], abs=0.03)


def test_a_value_that_many_rows_share_is_not_low():
    random = np.random.default_rng(1)
    group = random.choice(["a", "b"], 4000)
    spend = np.where(random.random(4000) < 0.4, 0.0, random.exponential(50, 4000))
    model = plainfit.fit("spend ~ 1", {"spend": spend, "group": group})
    assert model.predict({"spend": 0.0}, actual="spend")["verdict"].item() == "typical"


def test_the_table_gains_three_columns_whatever_its_range(tmp_path):
    new = pl.DataFrame([HOUSE] * 5).with_columns(asked=pl.Series([6e4, 12e4, 2e5, None, -5]))
    found = MODEL.predict(new, actual="asked")
    assert found.columns[4:] == ["actual", "percentile", "verdict"]
    assert found[:4, :4].equals(MODEL.predict(new)[:4])
    assert found["verdict"].to_list() == ["low", "typical", "high", None, "low"]
    assert "The actual price is below the range of the data" in found["note"][4]
    assert MODEL.predict(new, actual="asked", interval=None)[:, 4:].equals(found[:, 4:])
    assert MODEL.predict(HOUSE, actual=200_000).row(0) == approx(found.row(2))
    assert MODEL.predict(new[:0], actual="asked").schema == found.schema
    MODEL.write_predictions(new, tmp_path / "out", actual="asked")
    assert pl.read_parquet(tmp_path / "out" / "*").equals(found)


def test_the_responses_own_column_is_put_in_the_units_of_the_prediction():
    model = plainfit.fit("log(price / area) ~ quality", AMES)
    found = model.predict(AMES[:5], actual="price")["actual"]
    assert found.to_list() == approx((AMES["price"] / AMES["area"])[:5].to_list())


@pytest.mark.parametrize(
    ("actual", "message"),
    [("prise", "Did you mean 'price'"), ("neighborhood", "a category"), ([1], "a list")],
)
def test_refusals(actual, message):
    with pytest.raises(PlainfitError, match=message):
        MODEL.predict(AMES, actual=actual)


@pytest.mark.parametrize("quantile", [None, 0.9])
def test_the_sentences_agree_with_the_verdict(quantile):
    model = plainfit.fit(f"price ~ {TERMS}", AMES, quantile=quantile)
    for actual in range(70_000, 200_000, 5_000):
        case = one_case(model._fit, HOUSE, PredictOptions(), actual)
        assert (case.typical_low <= actual <= case.typical_high) == (case.verdict == "typical")
        said = words(model, HOUSE, actual)
        assert f"is {case.verdict} for" in said.headline
        seems_odd = case.verdict != "typical" and case.low <= actual <= case.high
        assert ("The 95% range is wider" in said.placing) == seems_odd


def test_the_value_shown_is_as_predicted_and_a_negative_one_is_not_ranked():
    shown = words(MODEL, HOUSE, None).prediction
    assert "It is as predicted." in words(MODEL, HOUSE, float(shown.replace(",", ""))).placing
    for actual in (-5, 2e6):
        said = words(MODEL, HOUSE, actual)
        assert said.verdict == "outside" and "%" not in said.placing
    # Its range reaches below zero.
    tiny = {"area": 334, "bedrooms": 6, "neighborhood": "Edwards"}
    assert MODEL.predict(tiny, actual=-5).row(0)[-2:] == (0, "low")


def test_labels_and_dollars():
    model = plainfit.fit("fee ~ size", {"fee": ["$11", "$19", "$33", "$38"], "size": [1, 2, 3, 4]})
    said = words(model, {"size": 4}, 37.5, {"size": ("Floor", "m²"), "fee": "rent"})
    assert said.predicted == "The predicted rent is $39.50."
    assert "rent of $37.50" in said.headline and "$2 below" in said.placing
    assert said.reasons[0][:2] == ("Floor", "4 m²") and said.reasons[0].change.startswith("+$")
    with pytest.raises(PlainfitError, match="a name and a unit"):
        Labels(model._fit, {"size": 3})


def test_a_date_is_early_or_late():
    days = [datetime.date(2022, 3, 1) + datetime.timedelta(x + x * x % 3) for x in range(30)]
    said = words(plainfit.fit("day ~ x", {"day": days, "x": range(30)}), {"x": 10}, 19_072)
    assert said.prediction == "2022-03-11" and "2022-03-21 is late" in said.headline
    assert "10 days after the prediction" in said.placing
