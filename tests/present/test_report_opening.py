"""The report for a reader with no statistics: its opening, a case, labels, and other scripts."""

import html
import json
import re
import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from browser import chromium, page  # noqa: F401

import plainfit
from plainfit import PlainfitError
from plainfit.cli.report import ReportFlags
from plainfit.present.labels import Labels
from plainfit.present.plots.chart import told_apart
from plainfit.present.report import display
from plainfit.present.report.case import subject
from plainfit.present.report.explorers import explorers
from plainfit.present.report.opening import opening

# The fixtures above are used by name.
# ruff: noqa: F811

FORMULA = "price ~ bedrooms + area + neighborhood"
CASE = {"bedrooms": 2, "area": 1100, "neighborhood": "Edwards", "price": 180_000}
AMES = plainfit.example("ames")
JARGON = r"R²|RMSE|\bp [=<]|[Ll]inearity|[Nn]ormality|variance|residual|coefficient|significan"


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "house.html"
    rows = AMES.with_columns(price=pl.format("${}", "price"), owner=pl.lit("SECRET"))
    model, labels = plainfit.fit(FORMULA, rows), {"area": ("<b>Living</b> area", "sq ft")}
    model.report(path, title="12 <Elm> Street", labels=labels, case=CASE)
    return model, path


@pytest.fixture
def shown(page, house):
    page.goto(house[1].as_uri())
    yield page
    assert page.errors == []


def explorers_of(model):
    return explorers(model._fit, Labels(model._fit))


def test_it_leads_with_the_case_and_then_speaks_plainly(shown, house):
    model = house[0]
    prediction, low, high, *_ = model.predict(CASE).row(0)
    assert shown.title() == shown.inner_text("h1") == "12 <Elm> Street"
    case, short = shown.inner_text("main > :first-child"), shown.inner_text("#short")
    assert case.startswith("An actual price of $180,000 is high")
    assert f"${prediction:,.0f}. 95% of such cases lie between ${low:,.0f} and ${high:,.0f}" in case
    assert f"-${-model.breakdown(CASE)['contribution'][1]:,.0f}" in case
    assert f"${prediction:,.0f}" in shown.inner_text("#probe-sentence")
    ranked = shown.locator(".ranked b").all_inner_texts()
    assert ranked == ["neighborhood", "<b>Living</b> area", "bedrooms"]
    assert shown.inner_text("#miss b") == "$18,200"
    assert "not causes" in short and not re.search(JARGON, case + short)


def test_labels_are_used_throughout_but_for_code(shown, house):
    shown.eval_on_selector_all("code, #call, .aside", "all => all.forEach(each => each.remove())")
    text = shown.inner_text("body").replace("<b>Living</b> area", "AREA")
    assert "increase of 100 sq ft in AREA goes with $9,2" in text
    assert "AREA (sq ft)" in text and not re.search(r"\barea\b", text)
    assert "Living" not in str(house[0].explain())


def test_it_holds_no_more_of_other_rows_than_it_shows(shown, house):
    near = house[0].similar(CASE)
    cells = shown.locator("#comparables tr:not(.main) td:nth-child(2)").all_inner_texts()
    assert cells == [f"${price:,.0f}" for price in near["price"]]
    assert "for 5 real rows of the data, and nothing else" in shown.inner_text(".reveals")
    text = house[1].read_text(encoding="utf-8")
    assert not re.search("SECRET|year_built|TwnhsE|Duplex", text)
    # Points in the rows' order could be joined up, from one explorer to the next.
    data = json.loads(shown.text_content("#explorer-data"))
    lists = [view["points"][0] for view in data["residuals"] + data["centering"]]
    assert all(each == sorted(each) for each in [*lists, data["probe"]["residuals"]["places"]])


def test_menus_and_numbers_agree_after_going_back(shown):
    for name in ("residuals", "centering"):
        shown.press(f"#{name}-predictor", "ArrowDown")
    shown.get_by_label("bedrooms", exact=True).press("End")
    shown.keyboard.type(".5")
    shown.goto("about:blank")
    shown.go_back()
    for name, words in (("residuals", "line"), ("centering", "setting")):
        assert shown.input_value(f"#{name}-predictor") in shown.inner_text(f"#{name}-{words}")
    bedrooms = shown.get_by_label("bedrooms", exact=True).input_value()
    assert f"× {bedrooms}\t" in shown.inner_text("#probe-arithmetic")


def test_the_explorers_are_about_this_model(shown, house):
    model = house[0]
    least = float(shown.get_attribute("#residuals-least", "data-value"))
    assert least == pytest.approx(model.stats.rmse**2 * model.stats.n)
    shown.press("#centering-zero", "Enter")
    assert f"has {model.coef['Intercept']:,.0f}, because" in shown.inner_text("#centering-table")
    for name in ("mean", "median"):
        shown.press(f"#constant-{name}", "Enter")
        guess = getattr(AMES["price"], name)()
        misses = AMES["price"] - guess
        assert shown.inner_text("#constant-setting") == f"Guess: ${guess:,.0f}, the {name}"
        assert shown.inner_text("#constant-squared") == f"{(misses**2).sum() / 1e12:.4g} trillion"
        assert shown.inner_text("#constant-absolute") == f"{misses.abs().sum() / 1e6:.4g} million"


def test_no_line_is_offered_that_is_not_the_model_s():
    few = AMES[:200]
    for model in (
        plainfit.fit("price ~ area", few, quantile=0.5),
        plainfit.fit("price ~ area", few, loss="huber"),
        plainfit.fit("price ~ neighborhood", few),
        plainfit.ridge("price ~ area", few, strength=1),
    ):
        assert explorers_of(model)["residuals"] == []
    assert explorers_of(plainfit.fit("price ~ area", few))["centering"][0]["table"] == ""


def test_a_logged_response_misses_in_its_own_units():
    model = plainfit.fit("log(price) ~ area", AMES[:300])
    misses = (model.predict(AMES[:300])["prediction"] - AMES["price"][:300]).abs()
    assert opening(model._fit).miss == f"{round(misses.median(), -2):,.0f}"


def test_levels_that_are_noise_are_not_said_to_matter():
    draws = np.random.default_rng(1)
    for _ in range(6):
        model = plainfit.fit("y ~ C(g)", {"y": draws.normal(size=600), "g": np.arange(600) % 30})
        assert opening(model._fit).ranked[0].words.startswith("No clear link")


def test_it_is_dark_in_dark_mode_and_fits_a_phone(shown):
    shown.emulate_media(color_scheme="dark")
    shown.set_viewport_size({"width": 360, "height": 700})
    shown.wait_for_function("() => document.documentElement.scrollWidth === 360")
    style = shown.evaluate("[(s = getComputedStyle(document.body)).color, s.backgroundColor]")
    ink, paper = (sum(map(int, re.findall(r"\d+", each))) for each in style)
    assert ink > 600 and paper < 100
    levels = shown.locator("#probe-levels li > :first-child")
    assert set(levels.all_inner_texts()) == set(AMES["neighborhood"])
    assert levels.evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)")


def test_names_in_other_scripts_keep_their_places(page, tmp_path):
    wards = ["東京都千代田区丸の内一丁目", "東京都千代田区丸の内二丁目"]
    x = np.arange(40.0) % 7
    rows = {"מחיר": 100 - 10 * x + np.sin(np.arange(40)), "שטח": x, "区": wards * 20}
    plainfit.fit("מחיר ~ שטח + 区", rows).report(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    lefts = page.eval_on_selector(
        ".equation span",
        """each => [...each.childNodes].map(node => {
            const range = new Range();
            range.selectNode(node);
            return range.getBoundingClientRect().left;
        })""",
    )
    assert len(lefts) == 3 and lefts == sorted(lefts)
    assert "\u2068" not in page.inner_text("#call")
    assert "\u2068שטח\u2069" in page.inner_text("#residuals-line")
    page.focus("#probe select")
    assert set(page.locator("#probe-levels li > :first-child").all_inner_texts()) == set(wards)


def test_names_that_are_cut_short_are_told_apart():
    names = [f"I would strongly {word} with all of this" for word in ("agree", "disagree")]
    assert len(set(told_apart(names, 16))) == 2


def test_a_notebook_gets_the_page_in_a_sandbox(page, house, monkeypatch):
    shown = []
    shell = SimpleNamespace(kernel=1, display_pub=SimpleNamespace(publish=shown.append))
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    display(text := house[1].read_text(encoding="utf-8"), "house.html")
    assert text in html.unescape(shown[0]["text/html"])
    page.set_content(shown[0]["text/html"])
    frame = page.frame_locator("iframe[sandbox=allow-scripts]")
    frame.get_by_role("link", name="Try a case").click()
    assert "$121,229" in frame.locator("#probe-sentence").inner_text()
    assert page.locator("h1").count() == 0 and page.errors == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"labels": {"aera": "Area"}}, "(?s)no column of.*'area'"),
        ({"title": 5}, "must be text"),
        ({"case": {"area": 5}}, "No column named 'bedrooms'"),
        ({"case": AMES[:2]}, "one case"),
    ],
)
def test_what_is_refused_writes_nothing(house, tmp_path, options, words):
    with pytest.raises(PlainfitError, match=words):
        house[0].report(tmp_path / "report.html", **options)
    assert not list(tmp_path.iterdir())


def test_the_flags_reach_the_report(tmp_path, monkeypatch):
    from plainfit.cli.commands import build_app

    monkeypatch.chdir(tmp_path)
    AMES[:100].write_csv("a.csv")
    flags = ["--report", "r.html", "--title", "Mine", "--label", "price=Sale price ($)"]
    flags += ["--case", "area=1500", "--case", "price=9000000"]
    build_app()(["fit", "a.csv", "price ~ area", "--quick", *flags], standalone_mode=False)
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<h1>Mine</h1>" in text and "Sale price of $9,000,000 is outside the data" in text
    for given, words in (
        ({"title": "T"}, "Add --report"),
        ({"report": "r.html", "label": ["x"]}, "COLUMN=NAME"),
    ):
        with pytest.raises(PlainfitError, match=words):
            ReportFlags(**given).check()


def test_a_shrunk_line_is_not_offered_as_the_least():
    model = plainfit.auto(
        "price ~ area + neighborhood", plainfit.example("ames"), where="area < 900"
    )
    assert any("shrunk" in note for note in model.notes)
    assert explorers_of(model)["residuals"] == []


def test_a_value_outside_the_data_is_left_off_the_bar():
    fit = plainfit.fit("y ~ x", {"y": [1, 3, 2, 5, 4], "x": [1, 2, 3, 4, 5]})._fit
    gauge = subject(fit, {"x": 3, "y": 1e9}, Labels(fit)).gauge
    assert (gauge["low"], gauge["high"], gauge["own"]) == (0, 100, "")
