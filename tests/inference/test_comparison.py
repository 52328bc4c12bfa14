import pickle

import numpy as np
import polars as pl
import pytest

import plainfit
from plainfit import PlainfitError

SMALL = pl.DataFrame(
    {
        "x": [1.0, 2, 3, 4, 5, 6, 7, 8],
        "y": [3.0, 5, 4, 8, 9, 12, 11, 15],
        "z": [2.0, 7, 1, 8, 2, 8, 1, 9],
        "g": list("aabbccab"),
    }
)
GAPS = SMALL.with_columns(z=pl.Series([2.0, None, 1, 8, None, 8, 1, 9]))


def compared(*formulas, data=SMALL, **options):
    return plainfit.compare(*(plainfit.fit(formula, data, **options) for formula in formulas))


def test_against_the_mean_pre_is_r_squared():
    table = compared("y ~ 1", "y ~ x")
    assert " ".join(table.columns) == "formula parameters n sse df_residual df pre f p_value"
    assert table.row(0) == ("y ~ 1", 1, 8, 123.875, 7, None, None, None, None)
    assert table.row(1)[6::2] == pytest.approx((0.9284032483, 0.00011790972), rel=1e-7)


def test_against_a_constant_it_is_the_one_sample_t_test():
    table = compared("y ~ 0 + offset(100)", "y ~ 1")
    assert table["parameters"].to_list() == [0, 1]
    assert table["f"][1] == pytest.approx((100 - 8.375) ** 2 / (123.875 / 7 / 8), rel=1e-12)


def test_a_chain_takes_its_error_from_the_largest_model_as_r_does():
    # anova(lm(y ~ 1), lm(y ~ x), lm(y ~ x * g))
    table = compared("y ~ 1", "y ~ x", "y ~ x * g")
    assert table["f"][1:].to_list() == pytest.approx([105.18984896, 1.5280119424], rel=1e-9)


@pytest.mark.parametrize("augmented_data", [GAPS, GAPS.drop_nulls()])
@pytest.mark.parametrize("augmented", ["y ~ x + z", "y ~ . - g", "y ~ x + scale(z)"])
def test_models_on_different_rows_are_put_on_the_shared_ones(augmented, augmented_data):
    with pytest.warns(UserWarning, match="6 rows that they share"):
        table = plainfit.compare(
            plainfit.fit("y ~ x", GAPS), plainfit.fit(augmented, augmented_data)
        )
    assert table["n"].to_list() == [6, 6]
    assert table.row(1)[7:] == pytest.approx((9.34912, 0.055096), rel=1e-5)


def test_as_many_rows_are_not_the_same_rows():
    compact = plainfit.fit("y ~ x", SMALL, where="x > 1")
    with pytest.warns(UserWarning, match=r"\(7 and 7\).*6 rows"):
        table = plainfit.compare(compact, plainfit.fit("y ~ x + z", SMALL, where="x < 8"))
    assert table["f"][1] == pytest.approx(compared("y ~ x", "y ~ x + z", data=SMALL[1:7])["f"][1])


def test_clusters_use_the_shared_rows_too():
    with pytest.warns(UserWarning, match="6 rows"):
        table = compared("y ~ x", "y ~ x + z", data=GAPS, cluster="g", std_errors="HC1")
    # sandwich::vcovCL on the six rows, with 2 degrees of freedom.
    assert table.row(1)[7:] == pytest.approx((73.041807068, 0.01341589827), rel=1e-9)


@pytest.mark.parametrize(
    ("compact", "augmented", "hypothesis"),
    [
        ("y ~ I(x + z)", "y ~ x + z", "x = z"),
        ("y ~ g + offset(2 * x)", "y ~ x + g", "x = 2"),
        ("y ~ x + g", "y ~ g + poly(x, 2)", "poly(x, 2)[2] = 0"),
        ('y ~ I(g == "a") + x', "y ~ g + x", "g[b] = g[c]"),
        ("y ~ 0 + x", "y ~ x", "Intercept = 0"),
    ],
)
@pytest.mark.parametrize("options", [{}, {"std_errors": "HC3", "weights": "z"}])
def test_nesting_is_judged_by_the_fits_not_the_names(compact, augmented, hypothesis, options):
    expected = plainfit.fit(augmented, SMALL, **options).test(hypothesis)
    assert compared(compact, augmented, **options)["f"][1] == pytest.approx(expected.f, rel=1e-10)


def test_the_same_fit_twice_has_no_test():
    assert compared("y ~ g", "y ~ 0 + g").row(1)[5:] == (0, 0.0, None, None)


@pytest.mark.parametrize(
    ("formulas", "message"),
    [
        (("y ~ x", "y ~ z + g"), r"(?s)not nested.*plainfit\.table"),
        (("y ~ log(x)", "y ~ x + x^2"), "not nested"),
        (("y ~ 1", "y ~ 0 + x + z"), "not nested"),
        (("y ~ offset(z)", "y ~ x"), "not nested"),
        (("y ~ x", "log(y) ~ x + z"), r"(?s)responses differ.*plainfit\.table"),
        (("y ~ x + z", "y ~ x"), "wrong order"),
    ],
)
def test_models_that_are_not_nested_are_refused(formulas, message):
    with pytest.raises(PlainfitError, match=message):
        compared(*formulas)


def test_other_data_weights_or_errors_are_refused():
    compact = plainfit.fit("y ~ x", SMALL, std_errors="HC1")
    for data, options, message in (
        (SMALL.with_columns(y=pl.col("y").reverse() ** 2), {}, "not fitted to the same data"),
        (SMALL, {"weights": "z"}, "weights differ"),
        (SMALL, {"cluster": "g"}, "standard errors differ"),
    ):
        with pytest.raises(PlainfitError, match=message):
            plainfit.compare(compact, plainfit.fit("y ~ x + z", data, **options))


def test_arrays_and_saved_models_compare_from_their_moments():
    X, y = SMALL.select("x", "z").to_numpy(), SMALL["y"].to_numpy()
    models = [plainfit.fit_arrays(X[:, :1], y), plainfit.fit_arrays(X, y)]
    table = plainfit.compare(*pickle.loads(pickle.dumps(models)))
    assert table["f"][1] == pytest.approx(models[1].coefficients()["t"][2] ** 2)


def line(text, start):
    return next(row for row in text.splitlines() if row.startswith(start))


def test_the_table_gives_leave_one_out_error_in_the_responses_units():
    x, y = SMALL["x"].to_numpy(), SMALL["y"].to_numpy()
    lines = [np.polyfit(np.delete(x, i), np.log(np.delete(y, i)), 1) for i in range(8)]
    misses = y - np.exp([np.polyval(each, at) for each, at in zip(lines, x, strict=True)])
    text = plainfit.table(plainfit.fit("y ~ x", SMALL), plainfit.fit("log(y) ~ x", SMALL))
    assert line(text, "Leave-one-out RMSE").endswith(f"{np.sqrt(np.mean(misses**2)):.4g}")
    assert line(text, "x ").split()[1] == "1.655"
    assert repr(text) == text


@pytest.mark.parametrize(
    ("formula", "where", "marked"),
    [
        ("y ~ z", "x > 1", set()),
        ("y ~ 0 + z", "x > 1", {"R²"}),
        ("log(y) ~ x", "x > 1", {"R²", "AIC"}),
        ("y ~ x", "x < 8", {"R²", "AIC", "Leave"}),
    ],
)
def test_the_table_marks_figures_that_cannot_be_compared(formula, where, marked):
    first = plainfit.fit("y ~ x", SMALL, where="x > 1")
    text = plainfit.table(first, plainfit.fit(formula, SMALL, where=where))
    assert {name for name in ("R²", "AIC", "Leave") if line(text, name).endswith(" b")} == marked
    assert ("cannot be compared" in text.replace("\n ", "")) == bool(marked)


@pytest.mark.parametrize(
    ("format", "escaped"),
    [("html", "&lt;b&gt;_&amp;"), ("markdown", r"\<b>\_\&"), ("latex", r"\textgreater{}\_\&")],
)
def test_names_stay_text_in_every_format(format, escaped):
    data = SMALL.rename({"x": "<b>_&"})
    models = [plainfit.fit("y ~ `<b>_&`", data, quantile=q) for q in (None, 0.5)]
    assert escaped in plainfit.table(*models, format=format)


def test_the_table_refuses_bad_arguments():
    with pytest.raises(PlainfitError, match="at least one model"):
        plainfit.table()
    with pytest.raises(PlainfitError, match="must be 'text'"):
        plainfit.table(plainfit.fit("y ~ x", SMALL), format="csv")


def test_models_with_no_rows_in_common_are_refused():
    data = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [3, 5, 4, 8, 9, 12, 11, 15]}
    models = plainfit.fit("y ~ 1", data, where="x < 5"), plainfit.fit("y ~ x", data, where="x > 4")
    with pytest.raises(PlainfitError, match="cannot be fitted to those they share"):
        plainfit.compare(*models)
