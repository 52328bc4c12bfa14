"""The sentences' numbers, against hand algebra, the coefficient table and `predict`."""

import datetime
import pickle
import re

import numpy as np
import polars as pl
import pytest
from pytest import approx

import plainfit
from plainfit.predict.grid import reference_grid
from plainfit.present.prose import explained
from plainfit.present.prose.effects import effects
from plainfit.present.prose.wording import bare_name
from plainfit.present.ranking import importance

EIGHT = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [3, 5, 4, 8, 9, 12, 11, 15], "g": list("aabbccab")}


@pytest.fixture(scope="module")
def table():
    random, n = np.random.default_rng(1), 300
    x, z = random.normal(50, 10, n), random.integers(0, 6, n)
    g, h, b = random.choice(list("abc"), n), random.choice(list("uv"), n), random.random(n) < 0.4
    return pl.DataFrame(
        {
            "y": 20 + x + 3 * z + 5 * (g == "b") + 4 * b + 8 * (x > 55) + random.normal(0, 4, n),
            "x": x,
            "z": z,
            "g": g,
            "h": h,
            "b": b,
            "e": random.uniform(1, 9, n),
            "gaps": np.where(random.random(n) < 0.2, np.nan, x),
            "income": random.lognormal(10, 0.8, n),
            "day": pl.Series(18_262 + random.integers(0, 900, n)).cast(pl.Date),
            "cell": np.char.add(g, h),
        }
    )


@pytest.fixture(scope="module")
def ames():
    return plainfit.example("ames")


def words(model):
    return " ".join(model.explain().text(100).split())


def said(text, before):
    """The change that follows these words, and the ends of its range, each with its sign."""
    amount = r"([\d.,]+)%?(?: percentage points| days)?"
    change = rf"{amount} (more|less)[^:]*?\(95% range: {amount}( less)? to {amount} (more|less)\)"
    found = re.search(re.escape(before) + " " + change, text)
    assert found, text
    value, near, far = (float(found[at].replace(",", "")) for at in (1, 3, 5))
    signs = [-1 if side == "less" else 1 for side in (found[2], found[6])]
    return [value * signs[0], *sorted([near * (-1 if found[4] else signs[1]), far * signs[1]])]


def listed(model, term):
    row = model.coefficients().filter(pl.col("term") == term)
    return np.array(row.select("estimate", "low", "high").row(0))


def test_ames_bedrooms_turn_their_sign(ames):
    text = words(plainfit.fit("price ~ bedrooms + area", ames))
    assert "predicted price = 59,496 - 29,149 × bedrooms + 136.4 × area" in text
    assert (
        "Holding area fixed, each increase of 1 in bedrooms goes with 29,100 less in price (95% "
        "range: 26,500 to 31,800 less). With nothing held fixed, it goes with 13,900 more: the "
        "sign turns mainly because bedrooms and area move together."
    ) in text
    assert text.count("the sign turns") == 1


def test_the_reason_for_a_turn_is_the_predictor_behind_it():
    noise, other, cause = np.random.default_rng(2).normal(size=(3, 500))
    x = -cause + 0.5 * np.roll(noise, 1)
    data = {"y": x + 3 * cause + 5 * other + noise, "x": x, "other": other, "cause": cause}
    text = words(plainfit.fit("y ~ x + other + cause", data))
    assert "because x and cause move in opposite directions" in text


def percents(change):
    return 100 * np.expm1(change)


@pytest.mark.parametrize(
    ("formula", "before", "term", "expected"),
    [
        ("y ~ x + g", "each increase of 10 in x goes with", "x", lambda b: 10 * b),
        ("y ~ 0 + x", "Each increase of 10 in x goes with", "x", lambda b: 10 * b),
        ("y ~ center(x, 40)", "of 10 in x goes with", "center(x, 40)", lambda b: 10 * b),
        ("y ~ I(x/1000)", "of 10 in x goes with", "I(x/1000)", lambda b: b / 100),
        ("y ~ I(x/e)", "of 10 in (x/e) goes with", "I(x/e)", lambda b: 10 * b),
        ("y ~ income", "of 10,000 in income goes with", "income", lambda b: 10_000 * b),
        ("y ~ day", "Each year later in day goes with", "day", lambda b: 365.25 * b),
        ("y ~ x + b", "rows where b is true tend to have", "b", lambda b: b),
        ("y ~ I(z > 2)", "Rows where z > 2 tend to have", "I(z > 2)", lambda b: b),
        ("y ~ x + h", "rows with h = v tend to have", "h[v]", lambda b: b),
        ("y ~ x + g", "b (100 rows):", "g[b]", lambda b: b),
        ("y ~ C(g, base='b')", "a (92 rows):", "C(g)[a]", lambda b: b),
        ("y ~ log(x)", "10% increase in x goes with", "log(x)", lambda b: b * np.log(1.1)),
        ("y ~ log2(income)", "doubling of income goes with", "log2(income)", lambda b: b),
        ("log(y) ~ z", "of 1 in z goes with", "z", percents),
        ("log10(y) ~ z", "of 1 in z goes with", "z", lambda b: 100 * (10**b - 1)),
        ("I(-100 * log(y)) ~ z", "of 1 in z goes with", "z", lambda b: percents(b / -100)),
        ("log2(y) ~ log10(x)", "in x goes with", "log10(x)", lambda b: percents(b * 0.028691)),
        ("log(y) ~ z + offset(log(e))", "of 1 in z goes with", "z", percents),
        ("y ~ z + offset(z)", "of 1 in z goes with", "z", lambda b: b + 1),
        ("sqrt(y) ~ z", "of 1 in z goes with", "z", lambda b: b),
        ("b ~ z", "of 1 in z goes with", "z", lambda b: 100 * b),
        ("y ~ x + I(x > 55)", "passes 55, there is a jump:", "I(x > 55)", lambda b: b),
        ("y ~ I(z > 2):x", "(z > 2) is true, it goes with", "I(z > 2)[True]:x", lambda b: 10 * b),
        ("y ~ x:g", "Where g is b, it goes with", "x:g[b]", lambda b: 10 * b),
    ],
)
@pytest.mark.parametrize(
    "options", [{}, {"weights": "e", "std_errors": "HC3"}, {"cluster": "cell"}]
)
def test_a_coefficient_in_the_datas_units(table, formula, before, term, expected, options):
    model = plainfit.fit(formula, table, **options)
    value, *ends = expected(listed(model, term))
    assert said(words(model), before) == approx([value, *sorted(ends)], rel=0.005)


def test_a_quantile_is_named(table):
    model = plainfit.fit("log(y) ~ z + g", table, quantile=0.9)
    text = words(model)
    assert said(text, "of 1 in z goes with") == approx(percents(listed(model, "z")), rel=0.005)
    assert "in the 0.9 quantile of y" in text and "R²" not in text
    median = words(plainfit.fit("y ~ 1", {"y": [1, 2, 3, 4, 100]}, quantile=0.5))
    assert "the median of y: 3" in median and "mean absolute error is 20.2" in median


def test_an_interactions_range_comes_from_the_covariance(table):
    model = plainfit.fit("y ~ z * x", table)
    mix = np.array([0, 1, 0, 40])
    value, error = mix @ list(model.coef.values()), (mix @ model.covariance() @ mix) ** 0.5
    expected = value + error * 1.96801 * np.array([0, -1, 1])
    assert said(words(model), "Where x is 40, it goes with") == approx(expected, rel=0.005)


def test_many_levels_keep_their_ranges_and_stay_short():
    random = np.random.default_rng(3)
    level = random.integers(70, size=2_000)
    x = random.normal(size=2_000)
    data = {"y": level + x + random.normal(0, 0.3, 2_000), "x": x, "g": [f"g{k:02}" for k in level]}
    model = plainfit.fit("y ~ x + g", data)
    top = f"g69 ({(level == 69).sum()} rows):"
    assert said(words(model), top) == approx(listed(model, "g[g69]"), rel=0.001)
    assert len(model.explain().text(100).splitlines()) < 35
    assert len(plainfit.fit("y ~ x * g", data).explain().text(100).splitlines()) < 50


FORMULAS = [
    "y ~ poly(x, 3) + g",
    "y ~ poly(x, 2, raw=True) * h",
    "sqrt(y) ~ scale(x) * z * h",
    "log1p(y) ~ sqrt(x) + exp(z) + log(e + 1):b",
    "y ~ x + e + I(x/e) + offset(log(income))",
    "y ~ 0 + g * h + day",
    "y ~ g / x",
    "y ~ x + cut(x, [0, 45, 60, 100])",
    "y ~ fill(gaps, mean(gaps)) + missing(gaps) + abs(z - 2)",
    "y ~ z:x + C(z)",
    "y ~ g + cell + x",
    "y ~ b + I(not b):x",
    "y ~ b:x",
    "y ~ x + I(x + z) + I(x / e)",
    "y ~ I(x > 45) + I(x > 55)",
    'y ~ I(g == "a") + I(g == "b"):x',
    "y ~ ns(x, 4) * z * h + lump(g, 100) + log(clip(income, 5000, 90000))",
    "y ~ bs(e, 5) + clip(x, 30, 70) * z + ns(day, 2):x + C(z) + b + income + fill(gaps, 9) + g + h",
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_every_change_is_a_difference_of_predictions(table, formula):
    model = plainfit.fit(formula, table)
    curve = {"sqrt": np.sqrt, "log1p": np.log1p}.get(formula.partition("(")[0], np.asarray)

    def fitted(case):
        row = {}
        for each in reference_grid(model._fit).inputs:
            value = case.get(each, each.typical)
            if each.kind == "date":
                value = datetime.datetime(1970, 1, 1) + datetime.timedelta(value)
            row[bare_name(each.source)] = bool(value) if each.kind == "boolean" else value
        return curve(model.predict(row)["prediction"].to_numpy())[0]

    checked = []
    for effect in effects(model._fit)[0]:
        moves = [(move, {}, move.change) for move in (*effect.moves, effect.missing) if move]
        for each in effect.moderations:
            for at, change in each.changes:
                moves.append((each.move, dict(zip(each.moderators, at, strict=True)), change))
        for move, rest, change in moves:
            start, end = (fitted({effect.input: at, **rest}) for at in (move.start, move.end))
            if not np.isnan(end - start):
                checked.append(change.value == approx(end - start, rel=1e-8))
    assert checked and all(checked)


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_loaded_model_says_the_same(table, formula, tmp_path):
    model = plainfit.fit(formula, table, weights="e", std_errors="HC1", where="x > 25")
    model.save(tmp_path / "model.json")
    text = words(model)
    assert words(plainfit.load(tmp_path / "model.json")) == text
    assert words(pickle.loads(pickle.dumps(model))) == text
    assert "only for rows where x > 25" in text
    assert not re.search(r"–|\bnan\b|\binf\b|\beffect|significan", text)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ b + I(not b):x", "b x"),
        ("y ~ I(not b)", "b"),
        ("y ~ I(x > 45) + I(x > 55)", "x"),
        ("y ~ x + I(x + z)", "x z"),
        ("y ~ e + I(x / e)", "e x"),
        ("y ~ b + I(b and x > 50)", "b x"),
        ("y ~ x + cut(x + z, [0, 50, 100])", "x z"),
        ("y ~ missing(gaps) + I(fill(gaps, 0) > 50)", "gaps"),
        ('y ~ I(g == "a") + I(g == "b")', "g"),
    ],
)
def test_sentences_vary_the_columns_that_terms_share(table, formula, names):
    passages = explained(plainfit.fit(formula, table)._fit).passages
    assert sorted(each.name for each in passages) == sorted(names.split())


def test_a_sum_of_columns_moves_with_each_of_them(table):
    text, plain = words(plainfit.fit("y ~ x + I(x + z)", table)), plainfit.fit("y ~ x + z", table)
    found = said(text, "Holding z fixed, each increase of 10 in x goes with")
    assert found == approx(10 * listed(plain, "x"), rel=0.005)


def test_a_value_that_a_term_singles_out_is_a_jump(table):
    model = plainfit.fit("y ~ z + I(z == 0) + I(z > 4)", table)
    for before, term in (("Where z is exactly 0", "I(z == 0)"), ("As z passes 4", "I(z > 4)")):
        found = said(words(model), f"{before}, there is a jump:")
        assert found == approx(listed(model, term), rel=0.005)


def test_each_side_of_a_true_or_false_column_has_its_slope(table):
    model = plainfit.fit("y ~ b:x", table)
    assert said(words(model), "Where b is false, each increase of 10 in x goes with") == approx(
        10 * listed(model, "b[False]:x"), rel=0.005
    )
    assert said(words(model), "Where b is true, it goes with") == approx(
        10 * listed(model, "b[True]:x"), rel=0.005
    )


@pytest.mark.parametrize("options", [{"cluster": "cell"}, {"quantile": 0.5}, {"std_errors": "HC3"}])
def test_only_a_figure_with_no_error_lacks_a_range(table, options):
    rows = table.with_columns(
        g=pl.when(pl.int_range(pl.len()) > 0).then("g").otherwise(pl.lit("z"))
    )
    model = plainfit.fit("y ~ x + g", rows, **options)
    text = words(model)
    assert re.search(r"z \(1 row\): [\d.]+ (more|less)\. ", text)
    assert said(text, "of 10 in x goes with") == approx(10 * listed(model, "x"), rel=0.005)
    assert "A figure with no range has no standard error" in text
    found = model.predict(rows[:1], interval="confidence").row(0, named=True)
    assert found["low"] is None and "no standard error" in found["note"]


def test_nothing_is_claimed_of_figures_that_have_no_test(ames):
    table = ames.with_columns(half=pl.col("bedrooms") > 2, many=pl.col("bedrooms") > 2)
    text = words(plainfit.fit("price ~ many + area", table, cluster="half"))
    sentence = re.search(r"rows where many is true.*?rows\.(.{20})", text)
    assert "range" not in sentence[0] and "With nothing held" not in sentence[1]


def test_dates_are_shown_in_their_own_zone():
    start = datetime.datetime(2024, 3, 1)
    hours = pl.datetime_range(start, start.replace(day=3), "1h", time_zone="Asia/Tokyo", eager=True)
    model = plainfit.fit("y ~ t", {"t": hours, "y": np.arange(49) % 7})
    assert "t runs from 2024-03-01 to 2024-03-03" in words(model)
    assert "(2024-03-01 to 2024-03-03)" in model.predict({"t": "2024-04-01"})["note"][0]


def test_a_parabola_turns_where_algebra_says():
    x = np.arange(2000, 2021.0)
    text = words(plainfit.fit("y ~ x + x^2", {"x": x, "y": 5 - (x - 2013.25) ** 2}))
    assert "y rises until x is about 2013.25, and then falls." in text
    assert "from 2004 to 2013 goes with 85.5 more in y; from there to 2016, 7.5 less." in text


def test_the_equation_has_the_digits_that_cancelling_terms_need():
    data = {"t": [2015 + x for x in EIGHT["x"]], "y": EIGHT["y"]}
    model = plainfit.fit("y ~ t + t^2 + t^3", data)
    written = explained(model._fit).equation.plain.partition("=")[2].replace(",", "")
    numbers = re.findall(r"(?:^ |[+-] )-?[\d.]+", written)
    value = np.polyval([float(each.replace(" ", "")) for each in numbers[::-1]], 2020)
    assert value == approx(model.predict({"t": 2020})["prediction"][0], abs=0.05)


def test_the_intercept_and_the_centering_that_it_suggests(ames):
    text = words(plainfit.fit("log(price) ~ log(area) + year_built + pool", ames))
    assert "where area is 1, year_built is 0 and pool is no" in text
    assert "outside the data (area runs from 334 to 5,642; year_built runs from 1872 to" in text
    first, second, value = re.search(r"With (\S+) and (.+?) in place.* at ([\d,]+)", text).groups()
    centred = plainfit.fit(f"log(price) ~ {first} + {second} + pool", ames)
    assert float(value.replace(",", "")) == approx(np.exp(centred.coef["Intercept"]), rel=0.005)
    assert "outside the data" not in words(centred)
    assert "where area is 1,500, year_built is 1970 and pool is no" in words(centred)


def test_centering_is_not_suggested_where_it_would_change_the_fit(table):
    assert "center(" not in words(plainfit.fit("y ~ x:g", table))
    assert "center(" not in words(plainfit.fit("y ~ I(x^2)", table))
    assert "best not read as a prediction" in words(plainfit.fit("y ~ poly(x, 2)", table))


def test_the_typical_miss_against_the_mean():
    text = words(plainfit.fit("y ~ x", {"x": [1, 2, 3], "y": [2, 4, 5]}))
    assert "96% of the variation in y (R² = 0.964)" in text
    assert "is 0.236, against 1.25 from guessing the mean" in text
    through_zero = words(plainfit.fit("I(y + 100) ~ 0 + x", EIGHT))
    assert "R² is 0.822, but with no intercept it is measured against guessing zero" in through_zero
    assert f"against {np.std(EIGHT['y']):.3g} from guessing the mean" in through_zero


def test_regression_to_the_mean():
    galton = plainfit.example("galton")
    r = np.corrcoef(galton["midparent"], galton["height"])[0, 1]
    text = words(plainfit.fit("height ~ midparent", galton))
    assert f"({galton['midparent'].std():.3g}) above the mean in midparent" in text
    assert f"only {r:.2f} of one ({r * galton['height'].std():.3g}) above the mean" in text
    assert "regression to the mean" not in words(plainfit.fit("height ~ midparent + sex", galton))


def test_a_range_through_zero_is_not_read_as_no_link(table):
    text = words(plainfit.fit("y ~ e", table))
    assert "The data leaves the direction open." in text
    assert "does not show that there is no link" in text


def test_redundant_terms():
    data = EIGHT | {"w": [2 * x for x in EIGHT["x"]], "c": [5] * 8}
    text = words(plainfit.fit("y ~ x + w + c", data))
    assert "Each increase of 1 in x goes with 1.65 more" in text
    assert "That includes the part of w, which moves with it." in text
    assert "already fix the value of w" in text and "nothing about c, since it never varies" in text


def test_what_the_data_cannot_tell_gets_no_number(table):
    text = words(plainfit.fit("y ~ g + cell", table))
    assert "The data cannot tell what goes with g alone" in text
    assert "bu (47 rows): the data cannot tell." in text


def test_exact_fits_have_no_ranges():
    data = EIGHT | {"z": [2, 7, 1, 8, 2, 8, 1, 9], "y": [2 * x + 1 for x in EIGHT["x"]]}
    text = words(plainfit.fit("y ~ x + z", data))
    assert "in x goes with 2 more in y." in text and "in z goes with no difference in y." in text
    assert "The fit is exact" in text and "range:" not in text
    assert "as many coefficients as rows" in words(
        plainfit.fit("y ~ x", {"x": [1, 2], "y": [1, 5]})
    )


def test_a_wide_model_explains_its_clearest_predictors():
    X = np.random.default_rng(4).normal(size=(300, 41))
    found = explained(plainfit.fit_arrays(X[:, :40], 5 * X[:, 39] + X[:, 40])._fit)
    assert len(found.passages) == 15 and found.passages[0].name == "x40"
    assert "25 others" in found.left_out


def test_names_stay_text():
    data = {"y": EIGHT["y"], "$a_b$": EIGHT["x"], "g": ["</script><b>", "\x1b[31m"] * 4}
    document = plainfit.fit("y ~ `$a_b$` + g", data).explain()
    assert "\x1b" not in document.text() and "in $a_b$ goes with" in document.text(1_000)
    assert "<b>" not in document.html() and "<b>" not in document.markdown().replace(r"\<", "")
    assert r"\mathrm{\$a\_b\$}" in document.markdown()


def test_a_square_root_is_also_given_in_the_responses_own_units():
    text = words(plainfit.fit("sqrt(y) ~ x", {"x": [1, 2, 3], "y": [4, 16, 36]}))
    assert "goes with 2 more in sqrt(y)" in text
    assert "the prediction of y is 16 where x is 2, and 36 where it is 3" in text


def test_an_intercept_just_outside_the_data_is_seen_to_be_so():
    model = plainfit.fit("y ~ log(x)", EIGHT | {"x": [1.002, *EIGHT["x"][1:]]})
    words = " ".join(str(model.explain()).split())
    assert "where x is 1:" in words and "x runs from 1.002 to 8" in words


@pytest.mark.parametrize("slope", [1 / 3, 0.7, 2 / 27])
def test_a_median_that_is_flat_in_one_group_shows_no_difference(slope):
    x, g = np.arange(63.0) + 20, np.arange(63) % 3
    y = np.where(g, 6.0, 1 + slope * x) + np.resize([0, 0, 0, 0, 0, 1.5, -2.5], 63)
    words = str(plainfit.fit("y ~ x * C(g)", {"x": x, "g": g, "y": y}, quantile=0.5).explain())
    assert "no difference" in words and not re.search(r"\de-\d", words)


@pytest.mark.parametrize(
    ("curve", "formula", "course"),
    [
        (np.sqrt, "y ~ sqrt(x)", "y rises, steeply at first and then more gently."),
        (
            lambda x: -(x**3),
            "y ~ poly(x, 3)",
            "y changes little until x is about 34, and then falls",
        ),
        (lambda x: -((x + 80) ** 3), "y ~ I((x + 80)^3)", "y falls, gently at first and then more"),
        (lambda x: x, "y ~ ns(x, 3)", "y rises at an even pace."),
        (lambda x: x + x * x / 2e3, "y ~ ns(x, 3)", "y rises at a nearly even pace."),
        (
            lambda x: x + 35 * np.minimum(x, 20),
            "y ~ x + I(x > 20):I(x - 20)",
            "y rises, steeply at",
        ),
        (
            lambda x: x + 20 * np.sin(x / 4),
            "y ~ x + sin(x / 4)",
            "rises overall, with ups and downs",
        ),
        (
            lambda x: 500 * (x > 40) - x,
            "y ~ x + I(x > 40)",
            "falls at an even pace, apart from a jump.",
        ),
        (
            lambda x: 9 * (x == 0) - x,
            "y ~ x + I(x == 0)",
            "falls at an even pace, apart from a jump.",
        ),
        (
            lambda x: (x > 9) + 2.0 * (x >= 40),
            "y ~ I(x > 9) + I(x >= 40)",
            "does not change, apart from",
        ),
        (lambda x: x // 10, "y ~ floor(x / 10)", "y rises, with jumps on the way."),
        (np.exp, "log(y) ~ ns(x, 3)", "y rises at an even pace, in percentage terms."),
        (np.exp, "I(-log(y)) ~ ns(x, 3)", "y rises at an even pace"),
        (
            lambda x: np.minimum(x, 50),
            "y ~ pmin(x, 50)",
            "until x is about 48, and then levels off.",
        ),
        (lambda x: abs(x - 30), "y ~ abs(x - 30)", "y falls until x is about 30, and then rises."),
        (
            lambda x: -np.maximum(abs(x - 50), 20),
            "y ~ pmax(abs(x - 50), 20)",
            "y rises until x is about 28, changes little until about 72, and then falls.",
        ),
        (lambda x: np.sin(x / 5), "y ~ ns(x, 20)", "y rises and falls by turns."),
    ],
)
def test_a_curve_is_told_by_its_course(curve, formula, course):
    x = np.arange(101.0)
    text = words(plainfit.fit(formula, {"x": x, "y": curve(x)}))
    assert "As x goes from 0 to 100, " in text and course in text


def test_a_turn_that_chance_could_make_is_left_open():
    x, noise = np.arange(101.0), np.random.default_rng(5).normal(size=101)
    for size, is_open in ((1, False), (3_000, True)):
        y = size * (noise - np.polyval(np.polyfit(x, noise, 2), x)) - (x - 60) ** 2 / 10
        text = words(plainfit.fit("y ~ poly(x, 2)", {"x": x, "y": y}))
        assert ("leaves open whether it does turn near 60" in text) == is_open


def test_no_smooth_course_is_claimed_of_steps(table):
    for formula in ("y ~ weekday(day)", "y ~ x + cut(x, 3)"):
        assert "with jumps on the way." in words(plainfit.fit(formula, table))


def test_a_line_that_is_clipped_far_out_is_a_line(table):
    model = plainfit.fit("y ~ clip(x, 30, 70) + log2(clip(income, 4000, 150000))", table)
    _, slope, doubling = model.coef
    text = words(model)
    assert said(text, "of 10 in x goes with") == approx(10 * listed(model, slope), rel=0.005)
    assert said(text, "of income goes with") == approx(listed(model, doubling), rel=0.005)
    assert "That holds for x from 30 to 70." in text
    assert "levels off" in words(plainfit.fit("y ~ clip(x, 0, 52)", table))


def test_a_filled_and_clipped_line_is_a_line_with_no_figure_for_its_gaps(table):
    model = plainfit.fit("y ~ clip(fill(gaps, 50), 30, 59)", table)
    text = words(model)
    assert said(text, "of 10 in gaps goes with") == approx(
        10 * listed(model, [*model.coef][1]), rel=0.005
    )
    assert "is missing" not in text


@pytest.mark.parametrize("grain", [0.5, 0.25])
def test_only_values_that_rows_can_have_are_named(table, grain):
    baths = table.with_columns(baths=(pl.col("e") / 3 / grain).round() * grain)
    model = plainfit.fit("I(y + 30 * (baths - 1.3)^2 * (1 + b)) ~ ns(baths, 3) * b", baths)
    found = re.findall(r"baths (?:is|is about|from|goes from) (\d+\.?\d*)", words(model))
    assert len(found) > 4 and all(float(value) % grain == 0 for value in found)


def test_a_slight_or_doubtful_dependence_gets_no_figures(table):
    y = (pl.col("x") - 20) ** 2 * (1 + pl.col("b") / 50)
    slight = words(plainfit.fit("y ~ ns(x, 3) * b", table.with_columns(y=y)))
    assert "The model lets it vary with b." in slight and "depends on b" not in slight
    doubtful = words(plainfit.fit("y ~ z * b * h", table))
    assert "leaves open whether it varies with" in doubtful and "depends on" not in doubtful


def test_groups_that_do_not_differ_have_the_same():
    model = plainfit.fit("y ~ g", {"g": list("aabb"), "y": [1, 3, 1, 3]})
    assert "tend to have the same y as rows with g = a" in words(model)


def test_a_spline_is_one_piece_of_the_equation(table):
    text = words(plainfit.fit("y ~ ns(log(x), 4) * g + bs(e, 4):z", table))
    assert (
        "+ (a curve in x) " in text and "+ (a curve in x for each g) + (a curve in e) × z" in text
    )


def test_a_three_way_interaction_is_one_sentence(table):
    model = plainfit.fit("I(y + 9 * z * b) ~ z * b * h", table)
    (passage,) = [each for each in explained(model._fit).passages if each.name == "z"]
    (sentence,) = passage.details
    slopes = model.effects("z", by=["b", "h"]).sort("estimate")
    assert " together: " in sentence
    for row in (slopes.row(at, named=True) for at in (0, -1)):
        figures = f"{row['estimate']:.3g} more (95% range: {row['low']:.3g} to {row['high']:.3g}"
        settings = re.search(
            re.escape(figures) + r" more\) where (\w is \w+) and (\w is \w+)", sentence
        )
        assert set(settings.groups()) == {f"b is {str(row['b']).lower()}", f"h is {row['h']}"}


def test_the_predictors_come_in_order_of_what_the_fit_loses_without_them(table):
    terms = {"e": "e", "g": "g", "z": "z + z:x", "b": "b", "x": "ns(x, 3) + z:x"}
    model = plainfit.fit("y ~ e + g + z + b + ns(x, 3) + z:x", table)
    without = {
        name: plainfit.fit(f"{model.formula} - ({own})", table).stats.sse
        for name, own in terms.items()
    }
    order = [each.name for each in explained(model._fit).passages]
    assert order == sorted(without, key=without.get, reverse=True)


def test_a_wide_model_tells_of_a_category_in_one_sentence(ames):
    model = plainfit.fit("price ~ . - neighborhood + lump(neighborhood, 10)", ames)
    (passage,) = [each for each in explained(model._fit).passages if each.name == "neighborhood"]
    assert (
        not passage.details and "Against the commonest level, NAmes (443 rows)" in passage.sentence
    )
    means = dict(model.means("neighborhood").select("contrast", "estimate").rows())
    for before, end in (("run from", min), (") to", max)):
        level = end(means, key=means.get)
        gap = said(passage.sentence, before)[0]
        assert gap == approx(means[level] - means["NAmes"], rel=0.005)
        assert f"for {level} (" in passage.sentence


def test_a_chosen_step(table):
    def stepped(formula, **step):
        model = plainfit.fit(formula, table)
        return model, " ".join(model.explain(step).text(100).split())

    model, text = stepped("y ~ income + day", income=2_500, day=14)
    for before, term, size in (
        ("of 2,500 in income", "income", 2_500),
        ("14 days later in day", "day", 14),
    ):
        assert said(text, f"{before} goes with") == approx(size * listed(model, term), rel=0.005)
    assert "of 10,000 in income" in words(model)
    for formula in ("y ~ log(x)", "y ~ ns(x, 3)"):
        model, text = stepped(formula, x=5)
        before, after = model.predict({"x": [49, 54]})["prediction"]
        assert said(text, "in x from 49 to 54 goes with")[0] == approx(after - before, rel=0.005)
    assert "increase of 5 in x" in stepped("y ~ x:b | cell", x=5)[1]
    for step, message in (
        ({"xx": 1}, "not a variable"),
        ({"x": 0}, "above zero"),
        ({"g": 1}, "levels"),
    ):
        with pytest.raises(plainfit.PlainfitError, match=message):
            stepped("y ~ x + g", **step)


@pytest.mark.parametrize(
    ("condition", "step", "change"),
    [
        ("x > 55", 10, "490 more in y, counting the jump at 55."),
        ("x >= 60", 10, "490 more in y, counting the jump at 60."),
        ("x > 60", 10, "10 less in y."),
        ("x > 50", 10, "490 more in y, counting the jump at 50."),
        ("x >= 50", 10, "10 less in y."),
        ("x == 55", 10, "10 less in y."),
        ("x == 55", 5, "495 more in y, counting the jump at 55."),
    ],
)
def test_a_figure_says_which_jumps_it_counts(condition, step, change):
    x = np.arange(101.0)
    y = 500 * eval(condition) - x
    model = plainfit.fit(f"y ~ x + I({condition})", {"x": x, "y": y})
    text = " ".join(model.explain(step={"x": step}).text(100).split())
    assert f"from 50 to {50 + step} goes with {change}" in text


def test_money_has_its_sign_and_its_true_cents():
    # Each pair of rows lies 20.07 to each side of the line 31.04 + 12.03 x.
    x, misses = np.repeat(np.arange(4), 2), np.tile([20.07, -20.07], 4)
    data = {"x": [f"{v}%" for v in x], "y": [f"${v:.2f}" for v in 31.04 + 12.03 * x + misses]}
    text = words(plainfit.fit("y ~ x", data))
    assert "increase of 1 point in x goes with $12.03 more in y" in text
    assert "where x is 0%: $31.04 (" in text
    assert "A typical miss is $20.07:" in text and "(RMSE) is $20.07," in text
    for options in ({"quantile": 0.5}, {"loss": "huber"}):
        text = words(plainfit.fit("log(y) ~ x", data, **options))
        assert "miss is $" in text and not re.search(r"\$[\d.]+ in log\(y\)", text)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ g + x + I(2 * x) + g:z + e", {}),
        ("y ~ g + z | h", {}),
        ("y ~ g | x ~ gaps", {}),
        ("y ~ g + x", {"quantile": 0.5}),
        ("y ~ g + x", {"loss": "huber"}),
    ],
)
def test_importance_is_the_wald_form_of_its_columns(table, formula, options):
    fit = plainfit.fit(formula, table.with_columns(gaps=pl.col("x") + pl.col("e")), **options)._fit
    solution = fit.solution
    for each in reference_grid(fit).inputs:
        kept = [at for at in each.columns if solution.kept[at]]
        rows, b = solution.whitener[kept], solution.shifted[kept]
        chance = len(kept) * solution.sse / fit.df_residual
        expected = b @ np.linalg.solve(rows @ rows.T, b) - chance
        assert importance(fit, each.columns) == approx(expected, rel=1e-9)
