"""The figures and identities that introductory lectures on regression work out."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import plainfit
from plainfit.cli import main


@pytest.fixture(scope="module")
def ames():
    return plainfit.example("ames")


def row(model, at):
    return model.coefficients().row(at, named=True)


def test_three_points_worked_by_hand():
    model = plainfit.fit("y ~ x", {"x": [1, 2, 3], "y": [2, 4, 5]})
    assert dict(model.coef) == approx({"Intercept": 2 / 3, "x": 1.5}, rel=1e-13)
    assert (model.stats.mse, model.stats.r2) == approx((1 / 18, 27 / 28), rel=1e-13)
    assert model.predict({"x": 4}, interval=None)["prediction"][0] == approx(20 / 3, rel=1e-13)
    sxx = model.stats.sigma**2 / model.covariance()[1, 1]
    assert (sxx, model.coef["x"] * sxx) == approx((2, 3), rel=1e-13)


def test_children_regress_to_the_mean():
    families = plainfit.example("galton_families")
    model = plainfit.fit("adjusted_height ~ midparent", families)
    assert model.stats.n == 934
    assert model.coef["midparent"] == approx(0.712584992, abs=1e-9)
    assert model.stats.r2**0.5 == approx(0.497012253, abs=1e-9)


def test_galtons_adjustments_are_written_in_the_formula():
    formula = 'height * ifelse(sex == "female", 1.08, 1) ~ I((father + 1.08 * mother) / 2)'
    model = plainfit.fit(formula, plainfit.example("galton_families"))
    assert row(model, 1)["estimate"] == approx(0.712584992, abs=1e-9)


def test_columns_may_be_named_with_their_table(ames):
    model = plainfit.fit("housing$price ~ I(housing$bedrooms - mean(housing$bedrooms))", ames)
    assert list(model.coef.values()) == approx([ames["price"].mean(), 13889.49527])


def test_the_slope_between_z_scores_is_the_correlation():
    families = plainfit.example("galton_families")
    model = plainfit.fit("scale(adjusted_height) ~ scale(midparent)", families)
    assert list(model.coef.values()) == approx([0, 0.497012253], abs=1e-9)


def test_parents_heights_beat_guessing_the_mean():
    galton = plainfit.example("galton")
    line, mean = plainfit.fit("height ~ midparent", galton), plainfit.fit("height ~ 1", galton)
    assert line.stats.n == 898
    assert list(line.coef.values()) == approx([66.765946254, 1.656486441], abs=1e-9)
    assert (line.stats.rmse, mean.stats.rmse) == approx((3.387092717, 3.580922971), abs=1e-9)
    assert dict(mean.coef) == approx({"Intercept": 66.760690423}, abs=1e-9)


def test_the_mean_of_two_z_scores_is_no_z_score():
    galton = plainfit.example("galton")
    assert galton["midparent"].std() == approx(0.701971, abs=1e-6)
    model = plainfit.fit("height ~ scale(midparent)", galton)
    assert model.coef["scale(midparent)"] == approx(1.162806, abs=1e-6)


def test_the_sign_of_bedrooms_turns_when_area_is_held_fixed(ames):
    assert plainfit.fit("price ~ bedrooms", ames).coef["bedrooms"] == approx(13889.49527, abs=1e-5)
    both = plainfit.fit("price ~ bedrooms + area", ames).coef
    assert (both["bedrooms"], both["area"]) == approx((-29149.10966, 136.360903), abs=1e-5)


def test_pre_is_r2_and_gives_f_and_back(ames):
    compact = plainfit.fit("price ~ 1", ames).stats
    model = plainfit.fit("price ~ bathrooms", ames)
    pre = 1 - model.stats.sse / compact.sse
    f, df = model.stats.f, model.stats.n - 2
    assert pre == approx(model.stats.r2, rel=1e-12)
    assert f == approx(pre / ((1 - pre) / df), rel=1e-12)
    assert pre == approx(f / (f + df), rel=1e-12)
    assert f == approx(row(model, 1)["t"] ** 2, rel=1e-12)


@pytest.mark.parametrize("centre", [2, 5, -10, None])
def test_centering_moves_the_intercept_and_its_interval_but_never_the_slope(ames, centre):
    plain = plainfit.fit("price ~ bedrooms", ames)
    term = "center(bedrooms)" if centre is None else f"center(bedrooms, {centre})"
    centered = plainfit.fit(f"price ~ {term}", ames)
    assert centered.coefficients().row(1)[1:] == approx(plain.coefficients().row(1)[1:], rel=1e-11)

    x, y = ames["bedrooms"].to_numpy(), ames["price"].to_numpy()
    distance = 0 if centre is None else centre - x.mean()
    std_error = plain.stats.sigma * np.sqrt(1 / len(x) + distance**2 / (len(x) * x.var()))
    intercept = row(centered, 0)
    assert intercept["estimate"] == approx(y.mean() + distance * plain.coef["bedrooms"], rel=1e-12)
    # R: qt(0.975, 2928)
    assert intercept["high"] - intercept["low"] == approx(2 * 1.960774516 * std_error, rel=1e-8)


def test_a_yes_no_predictor_gives_the_two_means(ames):
    means = dict(ames.group_by("pool").agg(pl.col("price").mean()).rows())
    expected = {"Intercept": means["no"], "pool[yes]": means["yes"] - means["no"]}
    assert dict(plainfit.fit("price ~ pool", ames).coef) == approx(expected, rel=1e-12)


def test_residuals_are_orthogonal_to_the_columns_and_split_the_squares(ames):
    model = plainfit.fit("price ~ bedrooms + area", ames)
    y = ames["price"].to_numpy()
    fitted = model.predict(ames, interval=None)["prediction"].to_numpy()
    residuals = y - fitted
    for column in (np.ones(len(y)), ames["bedrooms"].to_numpy(), ames["area"].to_numpy()):
        assert abs(column @ residuals) < 1e-12 * np.linalg.norm(column) * np.linalg.norm(residuals)
    assert y.var() == approx(fitted.var() + model.stats.mse, rel=1e-12)
    assert model.stats.r2 == approx(np.corrcoef(y, fitted)[0, 1] ** 2, rel=1e-12)


def test_listings_in_vancouver(reference_data):
    listings = reference_data / "houses" / "airbnb-vancouver-2015.csv"
    everything = plainfit.fit("price ~ bedrooms", listings)
    assert everything.stats.n == 4718
    assert list(everything.coef.values()) == approx([38.99887761, 70.0740053], rel=1e-9)
    usual = plainfit.fit("price ~ bedrooms", listings, where="price >= 10 and price <= 500")
    assert usual.stats.n == 4664
    assert list(usual.coef.values()) == approx([50.2890475, 56.41538825], rel=1e-9)
    assert usual.stats.r2 == approx(0.3036272341, rel=1e-9)


def test_the_inner_product_and_a_prediction_are_worked_out():
    text = str(plainfit.fit("y ~ x", {"x": [1, 2, 3], "y": [2, 4, 5]}).steps(new={"x": 4}))
    assert "Σ xy - n x̄ ȳ = 25 - 22 = 3" in text
    assert "ŷ = 0.666667 + 1.5 × 4 = 6.66667" in text
    assert "x is above the range of the data (1 to 3)" in text


def test_the_difference_of_two_listings_and_its_length():
    listings = {
        "beds": [1, 2, 3, 2, 1],
        "baths": [1, 1, 2, 2, 1],
        "price": [100, 150, 250, 200, 120],
    }
    model = plainfit.fit("price ~ beds + baths", listings)
    found = model.similar({"beds": 1, "baths": 1}, scale=False)
    assert found["row"].to_list() == [1, 5, 2, 4, 3]
    assert found.row(-1)[1:4] == approx((5**0.5, 2, 1))
    assert found.columns[1:4] == ["distance", "difference[beds]", "difference[baths]"]
    caption = " ".join(model.plot("rows", scale=False).axes[0].texts[-1].get_text().split())
    assert "differs by (2, 1), a distance of 2.24" in caption


def test_the_mean_and_the_median_each_win_by_their_own_loss():
    prices = {"price": [100, 150, 250, 200, 120]}
    assert plainfit.fit("price ~ 1", prices).coef["Intercept"] == approx(164)
    assert plainfit.fit("price ~ 1", prices, quantile=0.5).coef["Intercept"] == approx(150)
    guess = plainfit.fit("price ~ 0 + offset(150)", prices)
    assert guess.stats.sse - plainfit.fit("price ~ 1", prices).stats.sse == approx(5 * 14**2)


def test_heights_are_predicted_from_a_series():
    galton = plainfit.example("galton")
    model, frame = plainfit.fit("height ~ midparent", galton), galton.to_pandas()
    labelled = frame["midparent"].rename(index="child {}".format)
    for series in (frame["midparent"], labelled, galton["midparent"]):
        errors = galton["height"] - model.predict(series)["prediction"]
        assert (errors.mean(), (errors**2).mean() ** 0.5) == approx((0, 3.387092717), abs=1e-9)
    assert len(model.predict(frame.iloc[3])) == 1
    assert plainfit.describe(frame["height"])["mean"].item() == approx(66.760690423)
    with pytest.raises(plainfit.PlainfitError, match="No column named 'midparent'"):
        model.predict(frame["father"])
    with pytest.raises(plainfit.PlainfitError, match="has no name"):
        model.predict(frame["midparent"].rename(None))


def test_models_centred_at_several_values_share_their_slope_in_a_table(ames, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    terms = ["bedrooms", "center(bedrooms)", "center(bedrooms, 2)", "I(bedrooms + 10)"]
    table = plainfit.table(*(plainfit.fit(f"price ~ {t}", ames) for t in terms), intervals=True)
    lines = [" ".join(line.split()) for line in table.splitlines()]
    assert "Centre of bedrooms 0 its mean 2 -10" in lines
    at = lines.index("Intercept 141,152 180,796 168,931 2,257")
    assert lines[at + 1].endswith("(177,932 to 183,660) (164,814 to 173,047) (-42,322 to 46,836)")
    assert lines[at + 2 : at + 4] == [
        "bedrooms" + " 13,889" * 4,
        " ".join(["(10,429 to 17,350)"] * 4),
    ]
    assert {"SSE" + " 18,305,394,574,675" * 4, "F" + " 61.92" * 4} <= set(lines)


def test_a_fan_of_residuals_is_put_down_to_unequal_spread(ames):
    verdicts = dict(plainfit.fit("price ~ area", ames).check().table()["check", "verdict"].rows())
    assert verdicts["constant_variance"] == "problem"


def test_the_listings_are_described_as_they_are_fitted(reference_data):
    listings = reference_data / "houses" / "airbnb-vancouver-2015.csv"
    table = plainfit.describe(listings, "price", where="price >= 10 and price <= 500")
    assert table.filter(column="bedrooms").select("n", "pre").row(0) == approx((4664, 0.3036272341))


def test_the_command_does_the_same(tmp_path, capsys):
    def shown(*arguments):
        with pytest.raises(SystemExit, match="0"):
            main(list(map(str, arguments)))
        return capsys.readouterr().out

    path, saved = tmp_path / "three.csv", tmp_path / "model.json"
    path.write_text("x,y\n1,2\n2,4\n3,5\n")
    assert "1.5 × 4 = 6.66667" in shown("steps", path, "y ~ x", "--new", "x=4")
    assert "(-2.168 to 5.168)" in shown("compare", path, "y ~ 1", "y ~ x", "--table", "--intervals")
    assert "2 rows" in shown("describe", path, "--response", "log(y)", "--where", "x > 1")
    shown("fit", path, "y ~ I(x / 2)", "--quick", "--save", saved)
    assert "own units" in shown("predict", saved, "x=4", "--similar", path, "--no-scale")


def test_an_unknown_example_is_refused_with_the_nearest():
    with pytest.raises(plainfit.PlainfitError, match="Did you mean 'ames'"):
        plainfit.example("Ames")
