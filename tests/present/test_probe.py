"""The report's Probe against `predict`, by real key presses."""

import datetime
import sys

import numpy as np
import polars as pl
import pytest
from browser import chromium, page  # noqa: F401

import plainfit
from plainfit.predict.grid import reference_grid
from plainfit.present.report import pictures
from plainfit.present.report.sections import sections

# The fixtures above are used by name.
# ruff: noqa: F811

DAY = datetime.date(2021, 1, 1)


@pytest.fixture(scope="module")
def rows():
    draws, n = np.random.default_rng(0), 400
    x, z, g = draws.uniform(0.5, 12, n), draws.normal(5, 2, n), draws.choice(list("abc"), n)
    y = np.exp(3 + np.sin(x) / 3 + z * (g == "b") / 20 + draws.standard_t(4, n) / 9)
    return pl.DataFrame(
        {
            "y": y,
            "x": x,
            "z": z,
            "rooms": draws.integers(1, 7, n),
            "gappy": pl.Series(np.where(draws.random(n) < 0.2, np.nan, z * x), nan_to_null=True),
            "g": ["rare", "rarer", *g[2:]],
            "many": [f"level {at}" for at in draws.integers(0, 40, n)],
            "flag": x > z,
            "day": [DAY + datetime.timedelta(int(days)) for days in draws.integers(0, 700, n)],
        }
    )


@pytest.fixture
def probe(page, tmp_path, monkeypatch):
    """Opens a model's report. The plots take most of the time, and are not looked at here."""
    blank = pictures.Picture("", "", "")
    monkeypatch.setattr(sys.modules[sections.__module__], "picture", lambda *_, **__: blank)

    def opened(model, **options):
        model.report(tmp_path / "report.html", **options)
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield opened
    assert page.errors == []


def enter(page, **values):
    for name, value in values.items():
        field = page.locator("#probe").get_by_label(name, exact=True)
        if name in ("g", "many", "flag"):
            field.select_option(str(value).lower())
        else:
            field.press("ControlOrMeta+a")
            page.keyboard.type(str(value)) if value is not None else page.keyboard.press("Delete")


def answer(page):
    return page.eval_on_selector(
        "#probe-sentence", "({dataset: d}) => [d.prediction, d.low, d.high].map(Number)"
    )


def agrees(page, model, case):
    *expected, _ = model.predict(case).row(0)
    expected = [np.nan if each is None else each for each in expected]
    assert answer(page) == pytest.approx(expected, rel=1e-7, nan_ok=True)


CASES = [
    {"x": 3, "z": 6, "rooms": 2, "gappy": None, "g": "c", "day": "2022-02-28", "flag": True}
    | {"many": "level 7"},
    {"x": 14.7, "z": -1, "rooms": 3.5, "gappy": 0, "g": "b"},
]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("log(y) ~ ns(clip(x, 1, 9), 16):lump(g, 5) + log(rooms) * z + flag + many", {}),
        ("y ~ bs(log(x), 6) + I(x > 3) + gappy * g + I(rooms == 2) + cut(z, 3)", {"impute": True}),
        ("sqrt(y) ~ day + C(weekday(day)) + month(day) + floor(x) + poly(z, 3)", {"weights": "x"}),
        ("y ~ log(x / rooms) + x + I(flag and z > 5) + offset(z) + I(x^2)", {"quantile": 0.5}),
        ("log(y) ~ ns(x, 4) + ns(x, 2):g + fill(gappy, 9) + missing(gappy)", {"weights": "rooms"}),
    ],
)
def test_it_equals_predict(probe, rows, formula, options):
    model = plainfit.fit(formula, rows, **options)
    page, case = probe(model), {}
    offered = page.locator("#probe .field label").all_text_contents()
    assert set(offered) == set(reference_grid(model._fit).predictors)
    for changes in CASES:
        enter(page, **{name: value for name, value in changes.items() if name in offered})
        case |= {name: value for name, value in changes.items() if name in offered}
        agrees(page, model, case)


def test_it_equals_predict_for_a_model_that_was_found(probe, rows):
    model = plainfit.auto("y", rows)
    case = rows.drop("y").row(5, named=True)
    page = probe(model, case=case)
    agrees(page, model, case)
    enter(page, x=7.125)
    agrees(page, model, case | {"x": 7.125})


def test_a_case_needs_no_column_that_the_penalty_left_out(probe, rows):
    model = plainfit.lasso("log(y) ~ z * g + x + rooms", rows, strength=0.03)
    case = {"z": 4, "g": "b", "x": 2}
    assert not model.coef["rooms"]
    agrees(probe(model, case=case), model, case)


def test_it_starts_at_the_case_s_absorbed_effects(probe, rows):
    model, case = plainfit.fit("y ~ x + z | many", rows), {"x": 2, "z": 3, "many": "level 3"}
    page = probe(model, case=case)
    enter(page, x=4.5)
    agrees(page, model, case | {"x": 4.5})


def test_values_slide_in_fractions_and_stay(probe, rows):
    model = plainfit.fit("y ~ rooms + x + g", rows)
    page = probe(model, labels={"y": ("Rent", "$")})
    enter(page, x=2.5, g="c", rooms=3)
    page.keyboard.press("Tab")
    for _ in range(5):
        page.keyboard.press("ArrowRight")
    rooms = page.get_by_label("rooms", exact=True)
    assert rooms.input_value() == "3.5"
    agrees(page, model, {"x": 2.5, "g": "c", "rooms": 3.5})
    slope = model.coef["rooms"]
    remark = page.inner_text(f"#{rooms.get_attribute('aria-describedby')}")
    assert remark.startswith(f"1 more {'adds' if slope > 0 else 'takes away'} ${abs(slope):.3g}")
    cells = page.locator("#probe-arithmetic td:last-child").all_inner_texts()
    *parts, total = (float(cell.replace("−", "-")) for cell in cells)
    assert (
        sum(parts) == pytest.approx(total, abs=0.002) == pytest.approx(answer(page)[0], abs=0.003)
    )
    assert f"{abs(slope):.6g} × 3.5" in page.inner_text("#probe-arithmetic")


def test_what_is_no_plain_number_is_refused_and_kept(probe, rows):
    model = plainfit.fit("y ~ log(x) + day", rows)
    page = probe(model)
    for name, text in (("x", "180k"), ("x", "1,5"), ("x", "30x50"), ("day", "2021-02-30")):
        enter(page, **{name: text})
        field = page.get_by_label(name, exact=True)
        assert (field.input_value(), field.get_attribute("aria-invalid")) == (text, "true")
        assert "no prediction" in page.inner_text("#probe-sentence")
        page.click("#probe-reset")
    for text, note in (("0", "no value"), (None, "Give a value for x."), ("1,000,000", "too far")):
        enter(page, x=text)
        assert note in page.inner_text("#probe-note") and np.isnan(answer(page)).all()


def test_what_it_cannot_vary_it_holds_and_says_so(probe, rows):
    model = plainfit.fit("y ~ pmax(x, z) + rooms", rows)
    case = {"x": 2.0, "z": 7.5, "rooms": 2}
    page = probe(model, case=case)
    assert "cannot vary z, held as in the case" in page.inner_text("#probe")
    enter(page, x=9)
    agrees(page, model, case | {"x": 9})


def test_it_has_no_answer_where_predict_has_none(probe, rows):
    model = plainfit.fit("y ~ g * flag", rows.filter(~pl.col("flag") | (pl.col("g") != "a")))
    page = probe(model)
    for flag in (False, True):
        enter(page, g="a", flag=flag)
        agrees(page, model, {"g": "a", "flag": flag})
    assert "The data cannot tell" in page.inner_text("#probe-note")


def test_it_has_the_true_cents_and_adds_nothing_to_a_blank(probe):
    table = {"y": [168.78, 170.78, 172.78, 168.78], "x": [0, 1, 2, None]}
    model = plainfit.fit("y ~ fill(x, 0)", table)
    page = probe(model, labels={"y": ("y", "$")}, case={"x": 1})
    assert page.evaluate("inUnits(['$', ''], 168.78, 4)") == "$168.78"
    assert page.inner_text("#probe-field-0-remark") == "1 more adds $2."
    enter(page, x=None)
    assert page.inner_text("#probe-field-0-remark") == ""


@pytest.mark.parametrize("kind", ["lasso", "huber"])
def test_it_equals_predict_and_the_breakdown_for_other_losses(probe, rows, kind):
    formula, case = "y ~ z * g + rooms + day", {"z": 6, "g": "b", "rooms": 3.5, "day": "2022-02-28"}
    if kind == "lasso":
        model = plainfit.lasso(formula, rows, rule="1se")
        assert model.coefficients().filter(term="day")["estimate"].item() == 0
        del case["day"]
    else:
        model = plainfit.fit(formula, rows, loss="huber")
    page = probe(model, case=case)
    enter(page, z=7)
    agrees(page, model, case := case | {"z": 7})
    assert model.breakdown(case)["contribution"].sum() == pytest.approx(answer(page)[0])
