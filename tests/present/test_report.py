"""The report, as a file and in headless Chromium."""

import pickle
import re

import matplotlib
import numpy as np
import polars as pl
import pytest
from browser import chromium, page  # noqa: F401

import plainfit
from plainfit import PlainfitError
from plainfit.present.report.sections import call

# The fixtures above are used by name.
# ruff: noqa: F811

FORMULA = "price ~ bedrooms + area + building_type"
THREE = {"x": [1, 2, 3], "y": [2, 4, 5]}


@pytest.fixture(scope="module")
def ames():
    return plainfit.example("ames")


@pytest.fixture(scope="module")
def houses(ames, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "houses.html"
    model = plainfit.fit(FORMULA, ames, std_errors="HC3")
    model.report(path)
    return model, path


@pytest.fixture
def shown(page, houses):
    yield opened(page, houses[1])
    assert page.errors == []


def opened(page, path):
    page.goto(path.as_uri())
    return page


def reported(page, model, folder):
    model.report(folder / "report.html")
    return opened(page, folder / "report.html")


def numbers_in(page, selector):
    text = page.inner_text(selector).replace("95%", "").replace("−", "-")
    return [float(each.replace(",", "")) for each in re.findall(r"-?\d[\d,]*(?:\.\d+)?", text)]


def exact(page, name):
    return float(page.get_attribute(f"#residuals-{name}", "data-value"))


def test_the_answer_comes_first_and_nothing_is_fetched(shown, houses):
    assert shown.locator("h2").all_inner_texts() == [
        "In short",
        "Try a case",
        "What the model says",
        "Coefficients",
        "What each term adds",
        "Checks",
        "Explore",
        "What was left out or assumed",
        "The call that made it",
    ]
    assert shown.locator("#checks .verdicts .verdict").count() == 6
    assert shown.locator(".check svg").count() == 6
    assert [url for url in shown.urls if not url.startswith("data:")] == [houses[1].as_uri()]
    policy = shown.get_attribute("meta[http-equiv=Content-Security-Policy]", "content")
    assert policy.startswith("default-src 'none'; img-src data:;")
    ids = shown.eval_on_selector_all("[id]", "all => all.map(each => each.id)")
    assert len(ids) == len(set(ids))


def test_the_call_makes_the_same_model(shown, houses, ames):
    names = {"plainfit": plainfit, "data": ames}
    exec(shown.inner_text("#call pre"), names)
    assert names["model"].coefficients().equals(houses[0].coefficients())


def test_the_call_holds_the_reading_options_and_the_solver(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text("1;2\n2;4\n3;5\n4;-999\n")
    data = plainfit.read("rows.csv", names=["x", "y"], missing=-999)
    model, names = plainfit.fit("y ~ x", data, solver="gradient"), {"plainfit": plainfit}
    exec(call(model._fit), names)
    assert names["model"].coef == pytest.approx({"Intercept": 2 / 3, "x": 1.5})
    assert names["model"].notes == model.notes


def test_the_call_says_which_files_were_read(tmp_path):
    for name in ("a.csv", "b.csv"):
        pl.DataFrame(THREE).write_csv(tmp_path / name)
    assert call(plainfit.fit("y ~ x", tmp_path / "*.csv")._fit).splitlines() == [
        "# path: a.csv and 1 more",
        'model = plainfit.fit("y ~ x", path)',
    ]


def test_a_finger_drags_a_handle_and_the_probe_but_otherwise_scrolls(shown):
    shown.set_viewport_size({"width": 375, "height": 700})
    screen = shown.context.new_cdp_session(shown)
    screen.send("Emulation.setTouchEmulationEnabled", {"enabled": True})

    def swipe(selector, right, down, at=0.5):
        shown.eval_on_selector(selector, "each => each.scrollIntoView({block: 'center'})")
        box, before = shown.locator(selector).bounding_box(), shown.evaluate("scrollY")
        x, y = box["x"] + box["width"] / 2, box["y"] + at * box["height"]
        for step in range(5):
            points = [{"x": x + right * step / 4, "y": y + down * step / 4}]
            kind = "touchMove" if step else "touchStart"
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        return shown.evaluate("scrollY") - before

    shown.focus("#probe input")
    flat, sentence = exact(shown, "sse"), shown.inner_text("#probe-sentence")
    assert swipe("#residuals .handle:last-child", 0, -60) == 0
    tilted = exact(shown, "sse")
    assert exact(shown, "least") < tilted != flat
    assert swipe("#probe-stage", 80, 0) == 0
    assert shown.inner_text("#probe-sentence") != sentence
    assert swipe("#residuals-stage", 0, 80, at=0.2) < 0
    assert exact(shown, "sse") == tilted


def test_dragging_changes_the_sse_and_never_goes_under_the_minimum(page, ames, tmp_path):
    shown = reported(page, plainfit.fit("price ~ area", ames), tmp_path)
    assert "simple fit of price on area alone" in shown.inner_text("#residuals-about")
    x, y = ames["area"].to_numpy(), ames["price"].to_numpy()
    least = np.polyfit(x, y, 1, full=True)[1][0]
    assert exact(shown, "least") == pytest.approx(least, rel=1e-12)
    assert exact(shown, "sse") == pytest.approx(y.var() * len(y), rel=1e-12)
    shown.locator("#residuals-stage").scroll_into_view_if_needed()
    box, seen = shown.locator("#residuals-stage").bounding_box(), set()
    for across, heights in ((0.9, (0.5, 0.3, 0.1)), (0.2, (0.75, 0.9)), (0.55, (0.6, 0.5))):
        shown.mouse.move(box["x"] + across * box["width"], box["y"] + 0.7 * box["height"])
        shown.mouse.down()
        for up in heights:
            shown.mouse.move(box["x"] + across * box["width"], box["y"] + up * box["height"])
            seen.add(sse := exact(shown, "sse"))
            intercept, slope = numbers_in(shown, "#residuals-line")
            # The equation is shown to four digits.
            assert sse == pytest.approx(((y - intercept - slope * x) ** 2).sum(), rel=0.005)
        shown.mouse.up()
    assert len(seen) == 7 and min(seen) > least
    shown.click("#residuals-snap")
    assert exact(shown, "sse") == exact(shown, "least")


def test_the_explorers_work_by_keyboard(shown):
    shown.focus("#residuals-predictor")
    seen = {exact(shown, "sse")}
    for _ in range(3):
        shown.keyboard.press("Tab")
        shown.keyboard.press("PageUp")
        seen.add(exact(shown, "sse"))
    assert len(seen) == 4
    shown.keyboard.press("Tab")
    shown.keyboard.press("Enter")
    assert exact(shown, "sse") == exact(shown, "least")
    for name, result in (
        ("probe", "sentence"),
        ("centering", "intercept"),
        ("constant", "squared"),
    ):
        before = shown.inner_text(f"#{name}-{result}")
        shown.press(f"#{name} [type=range]", "ArrowRight")
        assert shown.inner_text(f"#{name}-{result}") != before


def test_the_probe_equals_predict(shown, houses):
    def agrees(**changed):
        typical = {"bedrooms": 3, "area": 1500, "building_type": "1Fam"}
        *expected, note = houses[0].predict(typical | changed).row(0)
        assert numbers_in(shown, "#probe-sentence") == pytest.approx(expected, abs=0.5)
        assert shown.text_content("#probe-note") == (note or "")

    area, kind = (shown.get_by_label(name, exact=True) for name in ("area", "building_type"))
    area.focus()
    assert "334 to 5,642" in shown.inner_text("#probe-caption")
    assert shown.get_by_label("bedrooms", exact=True).input_value() == "3"
    assert kind.input_value() == "1Fam"
    for key in ("ArrowRight", "PageUp", "Home", "End"):
        shown.get_by_label("area, slider").press(key)
        agrees(area=float(area.input_value()))
    assert "above the range of the data" in shown.inner_text("#probe-note")
    shown.click("#probe-reset")
    kind.select_option("Duplex")
    agrees(building_type="Duplex")


def test_centering_moves_the_intercept_as_a_refit_does(shown, ames):
    shown.select_option("#centering-predictor", "area")
    for key in ("ArrowRight", "End", "Home"):
        shown.press("#centering-slider", key)
        centre = numbers_in(shown, "#centering-setting")[0]
        formula = f"price ~ I(area - ({centre})) + I(bedrooms - 3) + building_type"
        table = plainfit.fit(formula, ames, std_errors="HC3").coefficients()
        found = numbers_in(shown, "#centering .scores")
        assert found[:3] == pytest.approx(table["estimate", "low", "high"].row(0), abs=0.5)
        assert found[3] == pytest.approx(table["estimate"][1], abs=0.05)
    assert centre < 0


def test_it_fits_a_phone_and_prints_without_controls(shown):
    shown.set_viewport_size({"width": 340, "height": 700})
    assert shown.evaluate("document.documentElement.scrollWidth") == 340
    shown.set_viewport_size({"width": 375, "height": 700})
    hidden = "all => all.map(each => each.scrollWidth - each.clientWidth)"
    assert shown.eval_on_selector_all(".scroll", hidden) == [0, 0]
    shown.emulate_media(media="print")
    assert shown.is_visible("#checks") and not shown.is_visible("#explore")


def test_names_and_levels_show_as_typed(page, tmp_path):
    draws, names = np.random.default_rng(0), ("</script><b>", "$a_b$", "<!--価格")
    frame = {
        names[0]: draws.normal(size=40),
        "g": [*names, "_x"] * 10,
        names[1]: draws.normal(size=40),
    }
    reported(page, plainfit.fit(f"`{names[1]}` ~ `{names[0]}` + g", frame), tmp_path)
    assert page.errors == [] and page.locator("script").count() == 2
    assert page.inner_text("#formula") == "`$a_b$` ~ `</script><b>` + g"
    assert {*names, "_x"} <= set(page.locator("#answer svg text").all_text_contents())
    assert {*names[:2]} <= set(page.locator("#residuals-stage text").all_text_contents())
    assert set(page.locator("#probe option").all_inner_texts()) == {*names, "_x"}


def test_an_estimators_model_is_told_how_to_get_a_report(tmp_path):
    pytest.importorskip("sklearn")
    from plainfit.sklearn import LinearRegression

    model = LinearRegression().fit([[1], [2], [3]], THREE["y"]).model_
    with pytest.raises(PlainfitError, match=r"(?s)report\(\) needs the rows.*fit_arrays"):
        model.report(tmp_path / "report.html")


@pytest.mark.parametrize(
    ("make", "explorers", "words"),
    [
        (lambda: plainfit.fit("y ~ x", THREE), 4, "not checked"),
        (lambda: plainfit.fit("y ~ 1", THREE), 1, "no term to leave out"),
        (lambda: plainfit.fit("y ~ x", THREE, where="x < 3"), 4, "2 of the 3 rows"),
        (lambda: plainfit.fit("log(y) ~ x", THREE, quantile=0.5), 3, "gets no verdicts"),
        (lambda: plainfit.fit("y ~ x + w", THREE | {"w": [2, 4, 6]}), 4, "as redundant: w"),
        (lambda: pickle.loads(pickle.dumps(plainfit.fit("y ~ x", THREE))), 2, "holds no rows"),
    ],
)
def test_every_sort_of_model_has_a_report(page, tmp_path, make, explorers, words):
    reported(page, make(), tmp_path)
    assert page.errors == []
    assert page.locator(".explorer svg[role=img]").count() == explorers
    text = page.inner_text("body")
    assert words in text and not re.search(r"\b(nan|NaN|None|undefined|null)\b", text)


def test_ten_predictors_stay_under_2_mb(tmp_path):
    values = np.random.default_rng(0).normal(size=(100_000, 11))
    plainfit.fit_arrays(values[:, 1:], values.sum(axis=1)).report(tmp_path / "large.html")
    assert (tmp_path / "large.html").stat().st_size < 2_000_000


def test_it_holds_no_other_column_and_no_folder(tmp_path):
    folder = tmp_path / "privatefolder"
    folder.mkdir()
    frame = pl.DataFrame({**THREE, "owner": ["Secret1", "Secret2", "Secret1"], "pin": [987654] * 3})
    frame.write_csv(folder / "rows.csv")
    model = plainfit.fit("y ~ x", folder / "rows.csv", cluster="owner", where="pin > 0")
    model.report(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "rows.csv" in text and not re.search("Secret|987,?654|privatefolder", text)


def test_the_users_matplotlib_settings_neither_matter_nor_change(tmp_path):
    model = plainfit.fit("y ~ x", THREE)
    model.report(tmp_path / "usual.html")
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "red", "savefig.bbox": "tight"}):
        before = dict(dict.items(matplotlib.rcParams))
        model.report(tmp_path / "styled.html")
        assert dict(dict.items(matplotlib.rcParams)) == before
    assert (tmp_path / "usual.html").read_bytes() == (tmp_path / "styled.html").read_bytes()


def test_a_failure_leaves_the_old_file(tmp_path):
    x, path = np.array([1.0, 2.0, 3.0]), tmp_path / "report.html"
    model = plainfit.fit("y ~ x", THREE)
    model.report(path)
    old = path.read_bytes()
    for bad in (tmp_path / "absent" / "report.html", 5):
        with pytest.raises(PlainfitError, match=r"Cannot write|path of a file"):
            model.report(bad)
    changed = plainfit.fit_arrays(x[:, None], np.array([2.0, 4.0, 5.0]))
    x[0] = 9
    with pytest.raises(PlainfitError, match="has changed"):
        changed.report(path)
    assert path.read_bytes() == old
