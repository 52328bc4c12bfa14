"""The served model: its JSON through Flask's test client, and its form in a real browser."""

import datetime
import http.client
import json
import re
import signal
import socket
import subprocess
import sys

import pytest
from browser import chromium, page  # noqa: F401

import plainfit
from plainfit import serve
from plainfit.cli import main

pytest.importorskip("flask")
pytest.importorskip("waitress")

TAG = '</script><b id="x">"&'
ODD = {
    "y": [3, 5, 4, 8, 9, 12, 11, 15, 14, 18, 17, 22],
    TAG: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12],
    "town": [TAG, "{{ 7 * 7 }}", "Old Town"] * 4,
    "pool": [True, False, False, True] * 3,
    "day": [datetime.date(2024, 1, 1 + day * day % 29) for day in range(12)],
    "actual": [1, None, 3, 1, 2, 5, None, 1, 2, 2, 4, 1],
}
ODD_FORMULA = f"y ~ `{TAG}` + town + pool + day + fill(actual, 0)"
HOUSE = {"bedrooms": 2, "area": 1100, "neighborhood": "Edwards"}


def saved(model, folder):
    model.save(folder / "model.json")
    return folder / "model.json"


@pytest.fixture(scope="module")
def model():
    return plainfit.fit("log(price) ~ bedrooms + area + neighborhood", plainfit.example("ames"))


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    return saved(model, tmp_path_factory.mktemp("houses"))


@pytest.fixture(scope="module")
def client(path):
    return serve.create_app(path).test_client()


def running(path):
    command = [sys.executable, "-m", "plainfit", "serve", str(path), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.send_signal(signal.SIGINT)
            try:
                server.wait(10)
            finally:
                server.kill()


@pytest.fixture(scope="module")
def address(path):
    yield from running(path)


@pytest.fixture(scope="module")
def odd_address(tmp_path_factory):
    yield from running(saved(plainfit.fit(ODD_FORMULA, ODD), tmp_path_factory.mktemp("odd")))


def test_a_lag_is_asked_for_by_its_name(tmp_path):
    model = plainfit.fit("y ~ lag(y)", ODD)
    client = serve.create_app(saved(model, tmp_path)).test_client()
    assert re.search(r"<label[^>]*><bdi>lag\(y, 1\)", client.get("/").text)
    found = client.post("/predict", json={"lag(y, 1)": 9}).json
    assert found == model.predict({"y": [9, None]}).row(1, named=True)


def test_one_row_and_many_get_the_bits_of_predict(client, model):
    assert client.post("/predict", json=HOUSE).json == model.predict(HOUSE).row(0, named=True)
    rows = [HOUSE, HOUSE | {"area": None}, HOUSE | {"neighborhood": "zz"}, HOUSE | {"area": 9e3}]
    expected = model.predict({name: [row[name] for row in rows] for name in HOUSE}).to_dicts()
    rows[0] = HOUSE | {"photos": [{"unused": 1}]}
    assert client.post("/predict", json=rows).json == expected
    assert expected[2]["prediction"] is None and "'zz'" in expected[2]["note"]
    assert client.post("/predict", json=[]).json == []


def test_options_go_in_the_address(client, model):
    found = client.post("/predict?level=0.8&interval=confidence&mean=true", json=HOUSE).json
    expected = model.predict(HOUSE, level=0.8, interval="confidence", mean=True)
    assert found == expected.row(0, named=True)
    assert client.post("/predict?interval=none", json=HOUSE).json["low"] is None


@pytest.mark.parametrize(
    ("query", "body", "message"),
    [
        ("", "", "not valid JSON"),
        ("", b"\xff{", "not valid JSON"),
        pytest.param("", "[" * 100_000, "nested too deeply", id="deep"),
        ("", '"houses.csv"', "Send one row as a JSON object"),
        ("", '["houses.csv"]', "Row 1 is not a JSON object"),
        ("", [HOUSE, {"bedroms": 2}], "Row 2 has no 'bedrooms'"),
        ("", HOUSE | {"area": "large"}, "'large'"),
        ("", HOUSE | {"area": [1, 2]}, "where one value belongs"),
        ("", HOUSE | {"neighborhood": "\ud800"}, "not valid Unicode"),
        pytest.param("", [0] * 100_001, "the limit is 100,000", id="long"),
        ("?level=95", HOUSE, "between 0 and 1"),
        ("?level=high", HOUSE, "must be a number"),
        ("?interval=wide", HOUSE, "interval is 'wide'"),
        ("?mean=2", HOUSE, "true or false"),
        ("?area=3", HOUSE, "no option named 'area'"),
    ],
)
def test_a_bad_request_is_told_why(client, query, body, message):
    body = body if isinstance(body, str | bytes) else json.dumps(body)
    response = client.post(f"/predict{query}", data=body, content_type="application/json")
    assert response.status_code == 400 and message in response.json["error"]


def test_other_refusals_are_json_too(client):
    large = client.post("/predict", data=" " * 10_000_001, content_type="application/json")
    assert large.status_code == 413 and "10,000,000 bytes" in large.json["error"]
    assert client.post("/predict", data={"area": 1}).status_code == 415
    wrong = client.get("/predict")
    assert wrong.status_code == 405 and "POST" in wrong.headers["Allow"] and wrong.json["error"]
    assert "POST /predict" in client.get("/nothing").json["error"]


def test_only_this_computers_names_are_answered(client, path):
    def status(client, host):
        return client.get("/", headers={"Host": host}).status_code

    for host in ("localhost", "LOCALHOST:8000", "127.0.0.1:1", "[::1]:8000"):
        assert status(client, host) == 200
    for host in ("example.test", "localhost.example.test", "127.0.0.1.example.test", "a@localhost"):
        assert status(client, host) == 400
    assert status(serve.create_app(path, local=False).test_client(), "example.test") == 200


def test_the_command_listens_on_loopback_and_checks_the_host(address, model):
    assert address.startswith("http://127.0.0.1:")
    connection = http.client.HTTPConnection(address.split("/")[2], timeout=10)
    headers = {"Content-Type": "application/json"}
    connection.request("POST", "/predict", json.dumps(HOUSE), headers)
    assert json.load(connection.getresponse()) == model.predict(HOUSE).row(0, named=True)
    connection.request("POST", "/predict", json.dumps(HOUSE), headers | {"Host": "example.test"})
    assert connection.getresponse().status == 400
    connection.close()


def test_the_command_refuses_clearly(path, capsys, monkeypatch):
    def refusal(*arguments):
        with pytest.raises(SystemExit) as ending:
            main(["serve", *map(str, arguments)])
        assert ending.value.code == 2
        return capsys.readouterr().err

    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen on 127.0.0.1" in refusal(path, "--port", taken.getsockname()[1])
    assert "Cannot read" in refusal(path.with_name("absent.json"), "--port", 0)
    assert "--host is empty" in refusal(path, "--host", "")
    monkeypatch.setitem(sys.modules, "waitress", None)
    assert "pip install flask waitress" in refusal(path, "--port", 0)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ 1", {}),
        ("y ~ C(actual)", {"weights": "y"}),
        ("day ~ C(pool)", {}),
        ("y ~ C(day)", {}),
        ("y ~ contains(town, 'Old') + missing(actual)", {"quantile": 0.5}),
    ],
)
def test_any_model_opens_on_a_typical_case(formula, options, tmp_path):
    app = serve.create_app(saved(plainfit.fit(formula, ODD, **options), tmp_path))
    response = app.test_client().get("/")
    assert response.status_code == 200 and 'class="prediction"' in response.text


def test_a_bad_field_is_marked_and_kept_as_text(client):
    response = client.get("/", query_string={"x.area": TAG, "x.neighborhood": "zz"})
    assert response.status_code == 400 and TAG not in response.text
    for message in ("Give a value.", "Give a number", "Choose one from the list."):
        assert message in response.text
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]


def test_the_form_by_keyboard_alone(page, address, model):  # noqa: F811
    page.goto(address)
    for keys in ("2", "1100", "Edwards", "180000"):
        page.keyboard.press("Tab")
        page.keyboard.type(keys)
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("#answer$"))
    prediction, low, high, _ = model.predict(HOUSE).row(0)
    answer = page.inner_text("#answer")
    assert page.inner_text(".prediction") == f"{prediction:,.0f}"
    assert f"95% of such cases lie between {low:,.0f} and {high:,.0f}." in answer
    assert f"It is {180_000 - prediction:,.0f} above the prediction" in answer
    assert "180,000 is high" in answer
    assert page.get_by_label("neighborhood").input_value() == "Edwards"
    assert page.errors == [] and all(url.startswith(address) for url in page.urls)


def test_on_a_phone_the_answer_and_its_note_come_into_view(page, address):  # noqa: F811
    page.set_viewport_size({"width": 320, "height": 560})
    page.goto(address)
    page.get_by_label("area").fill("9000")
    page.get_by_role("button").click()
    page.wait_for_url(re.compile("#answer$"))
    assert "area is above the range of the data" in page.inner_text(".note")
    assert 0 <= page.locator(".prediction").bounding_box()["y"] < 500
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_every_kind_of_field_and_names_that_look_like_markup(page, odd_address):  # noqa: F811
    page.goto(odd_address)
    assert page.locator("option").all_inner_texts()[:3] == [TAG, "Old Town", "{{ 7 * 7 }}"]
    page.get_by_label(TAG, exact=True).fill("2.5")
    page.get_by_label("town").select_option(TAG)
    page.get_by_label("pool").select_option("true")
    page.get_by_label("day").fill("2024-01-09")
    page.get_by_label("actual optional", exact=True).fill("")
    page.get_by_role("button").click()
    page.wait_for_url(re.compile("#answer$"))
    row = {TAG: 2.5, "town": TAG, "pool": True, "day": datetime.date(2024, 1, 9), "actual": None}
    expected = plainfit.fit(ODD_FORMULA, ODD).predict(row)["prediction"][0]
    assert float(page.inner_text(".prediction")) == pytest.approx(expected, rel=5e-4)
    assert page.locator("b, script:not([src='/static/page.js'])").count() == 0 and page.errors == []
