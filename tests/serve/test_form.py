"""The form as a seller uses it, by real key presses."""

import contextlib
import datetime
import re
import shutil
import threading
import time

import pytest
from browser import _FLAGS, _NAMES, chromium, page  # noqa: F401

import plainfit
from plainfit.serve import create_app

serving = pytest.importorskip("werkzeug.serving")

AMES = plainfit.example("ames")
MODEL = plainfit.fit("price ~ bedrooms + area + neighborhood", AMES)
HOUSE = {"bedrooms": 2, "area": 1100, "neighborhood": "Edwards"}


@pytest.fixture
def app(tmp_path):
    def app(model=MODEL):
        model.save(tmp_path / "model.json")
        return create_app(tmp_path / "model.json")

    return app


@pytest.fixture
def serve(app):
    """Each model takes the place of the last, at the same address."""
    server = serving.make_server("127.0.0.1", 0, None, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()

    def serve(model=MODEL):
        server.app = app(model)
        return f"http://127.0.0.1:{server.port}/"

    yield serve
    server.shutdown()


def enter(page, *texts):  # noqa: F811
    """From the first field on. Tab selects a field's text, so typing replaces it."""
    page.locator("#field-0").focus()
    page.keyboard.press("ControlOrMeta+a")
    for at, text in enumerate(texts):
        if at:
            page.keyboard.press("Tab")
        page.keyboard.type(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def marked(page):  # noqa: F811
    return [field.input_value() for field in page.locator("[aria-invalid]").all()]


def test_text_is_read_as_the_command_reads_it_or_else_kept_and_marked(page, serve):  # noqa: F811
    page.goto(serve())
    enter(page, "30x50", "140 m2", "Edwards", "180k")
    assert marked(page) == ["30x50", "140 m2", "180k"] and not page.locator(".prediction").count()
    enter(page, "1,5", "1100", "", "180000")
    expected = MODEL.predict(HOUSE | {"bedrooms": 1.5})[0, 0]
    assert page.inner_text(".prediction") == f"{expected:,.0f}"
    assert page.inner_text(".case") == "For bedrooms: 1.5; area: 1,100; neighborhood: Edwards"


@pytest.fixture(params=[False, True], ids=["reloaded", "cached"])
def history(request, chromium):  # noqa: F811
    """A browser, and whether it has the back/forward cache, which Playwright turns off."""
    if not request.param:
        yield chromium, False
        return
    path = next(filter(None, map(shutil.which, _NAMES)))
    off = ["--disable-back-forward-cache"]
    with chromium.browser_type.launch(
        executable_path=path, args=_FLAGS, ignore_default_args=off
    ) as browser:
        yield browser, True


def test_after_going_back_the_fields_and_the_answer_agree(history, serve):
    browser, is_cached = history
    with browser.new_context() as context:
        tab = context.new_page()
        tab.goto(serve())
        enter(tab, "2", "1100", "Edwards", "150000")
        first = tab.inner_text("#answer")
        tab.evaluate("window.kept = true")
        enter(tab, "4", "2500", "NoRidge", "300000")
        # Playwright does not follow a page that comes back from the cache, so ask Chromium itself.
        session = context.new_cdp_session(tab)
        tab.evaluate("history.back()")
        state = """document.readyState == "complete" && location.search.includes("1100") && [
            !!window.kept, document.querySelector("#answer").innerText,
            ...[...document.querySelectorAll("[id^=field]:not(div)")].map(e => e.value)]"""
        expected = [is_cached, first, "2", "1100", "Edwards", "150000"]
        for _ in range(100):
            asked = {"expression": state, "returnByValue": True}
            with contextlib.suppress(Exception):
                if (
                    found := session.send("Runtime.evaluate", asked)["result"]["value"]
                ) == expected:
                    break
            time.sleep(0.05)
        assert found == expected


def test_another_model_on_the_same_port_answers(page, serve):  # noqa: F811
    page.goto(serve())
    enter(page, "2", "1100", "Edwards", "")
    for model in (plainfit.fit(MODEL.formula, AMES, quantile=0.9), MODEL):
        serve(model)
        enter(page, "2")
        assert page.inner_text(".prediction") == f"{model.predict(HOUSE)[0, 0]:,.0f}"


def test_line_breaks_in_names_and_a_date_as_the_response(page, serve):  # noqa: F811
    days = [datetime.date(2022, 3, 1) + datetime.timedelta(x + x * x % 3) for x in range(30)]
    table = {"day": days, "floor\narea": range(30), "a\r\nb": ["x\ry", "z"] * 15}
    page.goto(serve(plainfit.fit("day ~ .", table)))
    enter(page, "13", "x", "03/15/2022")
    assert "An actual day of 2022-03-15 is typical" in page.inner_text(".verdict")


def test_a_bad_value_in_the_address_is_kept_and_marked(page, serve):  # noqa: F811
    address = serve(plainfit.fit("log(price) ~ bedrooms + log(area) + neighborhood", AMES))
    page.goto(f"{address}?x.bedrooms=2&area=1,500&x.neighborhood=edwards")
    assert marked(page) == ["1,500", "edwards"]
    assert "Write 1500" in page.inner_text("form") and "mean 'Edwards'?" in page.inner_text("form")
    enter(page, "2", "0", "Gilbert", "")
    assert marked(page) == ["0"]


def test_the_answer_never_covers_the_explanation(page, serve):  # noqa: F811
    page.set_viewport_size({"width": 1366, "height": 650})
    page.goto(serve())
    enter(page, "2", "1100", "Edwards", "180000")
    page.locator(".explanation summary").press("Enter")
    page.locator("footer").scroll_into_view_if_needed()
    answer, explanation = (page.locator(n).bounding_box() for n in ("#answer", ".explanation"))
    assert answer["y"] + answer["height"] <= explanation["y"]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_verdict_and_its_reasons_on_a_phone(page, serve, scheme):  # noqa: F811
    page.set_viewport_size({"width": 320, "height": 560})
    page.emulate_media(color_scheme=scheme)
    page.goto(serve())
    enter(page, "2", "1100", "Edwards", "160000")
    assert "160,000 is high" in page.inner_text(".verdict")
    assert 0 < page.locator(".verdict").bounding_box()["y"] < 400
    expected = MODEL.breakdown(HOUSE)["contribution"][1:]
    assert page.locator(".reasons td").all_inner_texts() == [f"{v:+,.0f}" for v in expected]
    assert page.evaluate("document.documentElement.scrollWidth") <= 320 and not page.errors
    colours = "e => [getComputedStyle(e).color, getComputedStyle(e).backgroundColor]"
    ink, paper = (int(re.findall(r"\d+", c)[1]) for c in page.locator(".verdict").evaluate(colours))
    assert (ink - paper if scheme == "dark" else paper - ink) > 150
    page.locator("#field-0").press("1")
    assert page.locator(".stale").is_visible()


def test_blanks_do_not_bury_a_warning(app):
    client = app(plainfit.fit("price ~ .", AMES, impute=True)).test_client()
    text = client.get("/?area=9000").text
    assert re.search(r'"note">area is above the range[^<]*</p>', text)
    assert text.count(" is missing, so ") == 10 and text.count("<button>") == 2


def test_a_decimal_comma_is_written_as_it_is_read(app):
    table = {"y": [1, 2, 4, 5], "x": ["1,12", "1,13", "1,12", "1,14"]}
    client = app(model := plainfit.fit("y ~ x", table)).test_client()
    assert re.search(r'value="1,1\d+"', client.get("/").text)
    assert f">{model.predict({'x': 1.125})[0, 0]:.4g}<" in client.get("/?x=1,125").text


def test_json_gives_the_verdict_when_an_actual_is_sent(app):
    client = app().test_client()
    expected = MODEL.predict(HOUSE, actual=180_000).row(0, named=True)
    assert client.post("/predict", json=HOUSE | {"actual": 180_000}).json == expected
    found = client.post("/predict?actual=asked", json=[HOUSE | {"asked": 180_000}, HOUSE]).json
    assert [row["verdict"] for row in found] == ["high", None]
    assert "no row has" in client.post("/predict?actual=asked", json=HOUSE).json["error"]
    assert "verdict" not in client.post("/predict", json=HOUSE | {"price": 1}).json


def test_what_a_penalty_dropped_is_neither_asked_for_nor_a_reason(app):
    model = plainfit.lasso("price ~ log(area) + year_sold + pool", AMES, strength=10_000)
    assert model.breakdown({"area": 900})["term"].to_list() == ["typical row", "area"]
    client = app(model).test_client()
    text = client.get("/?area=900").text
    assert 'class="reasons"' in text and "x.year_sold" not in text
    assert "cannot use this value" in client.get("/?area=0").text


def test_a_blank_that_the_formula_fills_is_told(app):
    client = app(plainfit.fit("price ~ fill(year_built, 1970) + area", AMES)).test_client()
    text = client.get("/?area=1100").text
    assert "Blanks were filled in" in text and text.count("year_built is missing, so") == 1
    assert "<bdi>year_<wbr>built</bdi>" in text
    assert "Blanks were" not in client.get("/?area=1100&year_built=1950").text


def test_a_comma_is_refused_with_what_to_type(app):
    client = app().test_client()
    assert "Write 180000, with no comma." in client.get("/?actual=$180,000").text
    assert "Write -1500, with no comma." in client.get("/?area=-1,500").text
    assert "Write 1500" not in client.get("/?area=1,500k").text
