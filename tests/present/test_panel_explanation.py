"""What `explain` says of absorbed effects, event studies and instruments."""

import numpy as np
import polars as pl
import pytest
from panel_tables import number_after, table, with_dummies, words
from scipy.stats import f as f_distribution

import plainfit

DID, DEATHS, MROZ = table("base_did"), table("Fatalities"), table("mroz").drop_nulls()
TREAT, POST, PERIOD = pl.col("treat"), pl.col("post"), pl.col("period")


def said(formula, data, **options):
    return words(plainfit.fit(formula, data, **options).explain())


def near(value):
    return pytest.approx(value, rel=6e-3)


def test_a_slope_and_the_fit_are_those_of_dummies():
    text = said("rate ~ beertax | state + year", DEATHS)
    (slope,), residuals = with_dummies(DEATHS, "rate", ["beertax"], "state", "year")
    left = with_dummies(DEATHS, "rate", [], "state", "year")[1]
    start = "Within the same state and year, each increase of 1 in beertax goes with"
    assert number_after(start, text) == near(slope)
    assert number_after("(R² =", text) == near(1 - residuals.var() / DEATHS["rate"].var(ddof=0))
    within = 1 - residuals.var() / left.var()
    assert number_after("within R² =", text) == pytest.approx(within, abs=6e-4)
    assert number_after("(RMSE) is", text) == near(residuals.std())
    assert number_after("against", text) == near(left.std())
    assert "(an effect for each state) + (an effect for each year)" in text
    assert "intercept" not in text
    assert "guessing" not in text


def test_no_sign_is_said_to_turn_from_the_within_sums():
    rng = np.random.default_rng(0)
    x, z = rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 400).T
    data = {"x": x, "z": z, "y": 3 * z - x + rng.normal(size=400), "g": np.arange(400) % 20}
    assert "With nothing held fixed" in said("y ~ x + z", data)
    assert "With nothing held fixed" not in said("y ~ x + z | g", data)


@pytest.mark.parametrize("terms", ["treat:post", "treat*post", "treat:I(period > 5)"])
@pytest.mark.parametrize("kind", [pl.Int64, pl.Boolean, pl.String])
def test_a_difference_in_differences_is_that_of_four_means(terms, kind):
    means = {(t, p): y for t, p, y in DID.group_by(TREAT, POST).agg(pl.mean("y")).iter_rows()}
    data = DID.with_columns(TREAT.cast(kind), POST.cast(kind))
    if kind == pl.String:
        data = data.with_columns(treat="t" + TREAT, post="p" + POST)
    text = said(f"y ~ {terms} | id + period", data)
    expected = means[1, 1] - means[1, 0] - means[0, 1] + means[0, 0]
    assert number_after("together go with", text) == near(expected)
    assert "This is a difference in differences." in text
    assert "tend to have" not in text


def test_the_input_that_is_not_absorbed_keeps_its_own_passage():
    text = said("y ~ treat*post | id", DID)
    (post, both), _ = with_dummies(DID, "y", [POST, TREAT * POST], "id")
    assert number_after("Where treat is 0, they tend to have", text) == near(post)
    assert number_after("together go with", text) == near(both)
    assert "rows with treat = 1 tend" not in text


def test_a_triple_difference():
    data, odd = DID.with_columns(odd=pl.col("id") % 2), pl.col("odd")
    columns = [TREAT * POST * odd, TREAT * POST, POST * odd]
    expected = with_dummies(data, "y", columns, "id", "period")[0][0]
    text = said("y ~ treat*post*odd | id + period", data)
    start = "post = 1 (against 0) and odd = 1 (against 0) together go with"
    assert number_after(f"treat = 1 (against 0), {start}", text) == near(expected)


def test_an_absorbed_predictor_gets_no_figure():
    text = said("lwage ~ union + educ | nr", table("wagepan"))
    assert "cannot tell what goes with educ alone: beside the effects of nr" in text
    assert "increase of 1 in educ" not in text


def test_an_event_study_has_one_passage_and_the_test_of_nested_fits():
    text = said("y ~ i(period, treat, ref=5) | id + period", DID)
    columns = [TREAT * PERIOD.eq(period) for period in (1, 2, 3, 4, 6, 7, 8, 9, 10)]
    path, residuals = with_dummies(DID, "y", columns, "id", "period")
    without = with_dummies(DID, "y", columns[4:], "id", "period")[1]
    df = len(DID) - 108 - 9 - 9
    f = (without @ without / (residuals @ residuals) - 1) * df / 4
    assert number_after("gives F =", text) == near(f)
    assert number_after(", p =", text) == near(f_distribution.sf(f, 4, df))
    assert number_after("1 to 4: the figures lie between", text) == near(path[:4].min())
    assert number_after("After, where period is 10:", text) == near(path[-1])
    assert text.count("here is how") == 1
    assert "tend to have" not in text


def test_a_gap_that_is_forced_to_zero_is_pointed_out():
    warning = "With no term for treat alone"
    assert warning in said("y ~ i(period, treat, ref=5) | period", DID)
    assert warning not in said("y ~ treat + i(period, treat, ref=5) | period", DID)
    assert warning not in said("y ~ i(period, treat, ref=5) | id + period", DID)


def test_movement_before_the_reference_is_pointed_out():
    data = DID.with_columns(y=pl.col("y") + 2 * TREAT * PERIOD)
    assert "already moving" in said("y ~ i(period, treat, ref=5) | id + period", data)


def test_one_treated_cluster_allows_no_test():
    formula = "Rate ~ i(Quarter_Num, California, ref=3) | State + Quarter_Num"
    text = said(formula, table("organ_donations"), cluster="State")
    assert "allow no joint test that these 2 figures are zero" in text


@pytest.mark.parametrize("refs", ["[-1, -1000]", "[-1000, -1]"])
def test_a_far_reference_does_not_part_before_from_after(refs):
    text = said(f"l_homicide ~ i(since, ref={refs}) | sid + year", table("castle"))
    assert "Before, where since is -10 to -2" in text
    assert "After, where since is 0" in text


def test_text_has_a_before_only_if_its_order_is_declared():
    names = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
    data = DID.with_columns(wave=PERIOD.replace_strict(range(1, 11), names))
    formula = 'y ~ i(wave, treat, ref="five") | id + wave'
    assert "Before" not in said(formula, data)
    assert "Before, where wave is one to four" in said(formula, data.cast({"wave": pl.Enum(names)}))


def test_a_period_that_is_not_estimated_is_named():
    treated = table("castle").filter(pl.col("since") > -1000)
    text = said("l_homicide ~ i(since, ref=-1) | sid + year", treated)
    assert "There is no estimate where since is 4" in text


def test_instruments_are_given_their_assumptions():
    text = said("lwage ~ 1 | educ ~ fatheduc", MROZ)
    moments = np.cov(MROZ.select("lwage", "educ", "fatheduc").to_numpy().T)
    r2 = moments[1, 2] ** 2 / moments[1, 1] / moments[2, 2]
    assert number_after("in educ goes with", text) == near(moments[0, 2] / moments[1, 2])
    assert number_after("the first-stage F is", text) == near(r2 / (1 - r2) * (len(MROZ) - 2))
    assert number_after("against", text) == near(MROZ["lwage"].std(ddof=0))
    assert "exclusion restriction" in text
    assert "Predictions are structural" in text
    assert "These are associations" not in text
    assert "weak" not in text


def test_weak_instruments_are_warned_of():
    assert "The instruments are weak for educ" in said("lwage ~ 1 | educ ~ age", MROZ)


@pytest.mark.parametrize(
    "terms", ["x1 + treat*post | id + period", "i(period, treat, ref=5) | id + period"]
)
def test_a_loaded_model_says_the_same(terms, tmp_path):
    model = plainfit.fit(f"y ~ {terms}", DID, cluster="id")
    model.save(tmp_path / "model.json")
    assert str(plainfit.load(tmp_path / "model.json").explain()) == str(model.explain())
