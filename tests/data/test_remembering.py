"""New cells are read as the fitted ones were: signs, marks, dates, missing values and codes."""

import datetime as dt
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from pytest import approx

import plainfit
from plainfit import PlainfitError, read
from plainfit.cli import main
from plainfit.data import base
from plainfit.data.formats import files

Y = [3, 5, 4, 8, 9, 12]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(cells, name="t.csv", y=Y, separator=","):
    pl.DataFrame({"x": cells, "y": y[: len(cells)]}).write_csv(name, separator=separator)
    return name


def line(x, at, y=Y):
    return approx(np.polyval(np.polyfit(x, y, 1), at))


def day(*parts):
    return dt.date(*parts).toordinal()


@pytest.fixture(params=["dict", "file", "pickle", "score", "command", "api"])
def door(request, capsys):
    """Predicts at one value of x."""

    def predict(model, cell):
        model.save("m.json")
        if request.param == "command":
            with pytest.raises(SystemExit) as ending:
                main(["predict", "m.json", f"x={cell}", "--json"])
            out, errors = capsys.readouterr()
            if ending.value.code:
                raise PlainfitError(" ".join((out + errors).split()))
            return json.loads(out)["prediction"]
        if request.param == "api":
            pytest.importorskip("flask")
            from plainfit.serve import create_app

            answer = create_app("m.json").test_client().post("/predict", json={"x": cell}).json
            if "error" in answer:
                raise PlainfitError(answer["error"])
            return answer["prediction"]
        if request.param == "score":
            return model.score(written([cell], "new.csv")).bias + Y[0]
        model = pickle.loads(pickle.dumps(model)) if request.param == "pickle" else model
        new = written([cell], "new.csv") if request.param == "file" else {"x": cell}
        return model.predict(new)["prediction"][0]

    return predict


def test_a_cell_with_another_sign_is_refused(door):
    x = [10, 12, 11, 15, 18, 20]
    plain, dollars, rates = (
        plainfit.fit("y ~ x", written([form.format(v) for v in x])) for form in ("{}", "${}", "{}%")
    )
    for model, cell in [
        (plain, "12%"),
        (plain, "$12"),
        (dollars, "€12"),
        (dollars, "12%"),
        (rates, "$12"),
    ]:
        with pytest.raises(PlainfitError, match="the model was fitted to numbers"):
            door(model, cell)
    for model, cell in [
        (dollars, "$12"),
        (dollars, "12"),
        (rates, "12%"),
        (rates, "12"),
        (rates, 12),
    ]:
        assert door(model, cell) == line(x, 12)
    with pytest.raises(PlainfitError, match="a share or a percentage"):
        door(rates, "0.12")
    assert door(rates, "0.5%") == line(x, 0.5)


def test_the_decimal_mark_is_remembered(door):
    x = [1500, 2250.5, 3000, 900, 4100, 5000]
    shown = written(["1.500", "2.250,5", "3.000", "900", "4.100", "5.000"], separator=";")
    model = plainfit.fit("y ~ x", shown)
    assert door(model, "2.500") == line(x, 2500)
    for cell in ("2,500", "2.5", 2.5):
        assert door(model, cell) == line(x, 2.5)
    pesos = read(written(["$1.500", "$2.250,5", "$3.000", "$900", "$4.100", "$5.000"]), decimal=",")
    assert door(plainfit.fit("y ~ x", pesos), "$2.500") == line(x, 2500)
    assert door(plainfit.fit("y ~ x", written([str(v) for v in x])), "2,500") == line(x, 2500)


def test_true_numbers_are_never_read_again():
    x = [1.5, 2.25, 3, 9, 4.1, 5]
    model = plainfit.fit("y ~ x", written([f"{v}%".replace(".", ",") for v in x]))
    assert model.predict({"x": 0.125})["prediction"][0] == line(x, 0.125)
    cells = [0.125, "2.500%", 2.5]
    frame, array = pd.DataFrame({"x": cells}), np.array([*cells[:2], np.float32(2.5)], object)
    for mixed in ({"x": cells}, [{"x": cell} for cell in cells], frame, {"x": array}):
        assert model.predict(mixed)["prediction"].to_list() == line(x, [0.125, 2500, 2.5])
    assert frame["x"].tolist() == cells
    declared = pd.DataFrame({"x": pd.Categorical([2.125, 3])})
    assert model.predict(declared)["prediction"].to_list() == line(x, [2.125, 3])


def test_the_order_of_dates_and_the_first_year_are_remembered(door):
    births = written(["3/25/55", "4/15/62", "5/20/75", "6/1/80", "7/2/99", "1/2/03"])
    x = [
        day(1955, 3, 25),
        day(1962, 4, 15),
        day(1975, 5, 20),
        day(1980, 6, 1),
        day(1999, 7, 2),
        day(2003, 1, 2),
    ]
    model = plainfit.fit("y ~ x", read(births, first_year=1930))
    assert door(model, "2/3/60") == line(x, day(1960, 2, 3))
    assert door(model, "25/3/60") == line(x, day(1960, 3, 25))
    model = plainfit.fit(
        "y ~ x", read(written([f"24/03/0{d}" for d in range(1, 7)]), date_order="ymd")
    )
    assert door(model, "24/03/09") == line(range(1, 7), 9)


@pytest.mark.parametrize(
    "cell", ["3/25/55", "25.3.30", "25 Mar 68", "Mar 25, 55", "Mar-55", "3/25/55 6:00 PM"]
)
def test_a_year_whose_century_is_in_doubt_is_refused(cell):
    cells = ["2001-01-01", "1990-01-01", cell]
    for options in ({}, {"stray": "missing"}):
        with pytest.raises(PlainfitError, match=r"line 4 .*first_year=1930"):
            plainfit.fit("y ~ x", read(written(cells), **options))
    for first_year, century in [(1930, 19), (1969, 20)]:
        assert read("t.csv", first_year=first_year).table()["x"][2].year // 100 == century
    assert [d.year for d in read(written(["3/25/29", "3/25/69"])).table()["x"]] == [2029, 1969]


def test_missing_codes_are_remembered_and_others_add_to_them():
    x, y = [1, 2, 3, 0, 6, -999, -4], [*Y, 7]
    written(x, y=y)
    fitted = plainfit.fit("y ~ x", read("t.csv", missing=[-999, 0, "refused"]))
    fitted.save("m.json")
    used, seen = [1, 2, 3, 6, -4], [3, 5, 4, 9, 7]
    rmse = np.sqrt(np.mean((np.polyval(np.polyfit(used, seen, 1), used) - seen) ** 2))
    for model in (fitted, plainfit.load("m.json", "t.csv")):
        assert model.score("t.csv").rmse == approx(rmse) == model.score({"x": x, "y": y}).rmse
        assert model.rows()["residual"].count() == 5
        for cell in (-999, 0, 0.0, "0", "refused"):
            assert model.predict({"x": cell})["note"][0] == "x is missing."
        with pytest.raises(PlainfitError, match="no value for x"):
            model.similar({"x": -999})
    given = fitted.predict(read(written([-999, 2, 3], "new.csv"), missing=2))["prediction"]
    assert given.to_list() == [None, None, line(used, 3, seen)]


def test_an_option_overrules_what_is_remembered():
    x = [1.5, 2, 3, 9, 4, 5]
    model = plainfit.fit("y ~ x", written(["1,5", "2", "3", "9", "4", "5"]))
    assert model.predict(read(written(["2.500"], "new.csv"), decimal="."))["prediction"][0] == line(
        x, 2.5
    )


def test_a_version_1_model_predicts_as_it_did():
    path = Path(__file__).parents[1] / "model_files" / "version_1_cells.json"
    saved = json.loads(path.read_text())
    terms, estimates = saved["design"]["terms"], saved["solution"]["estimates"]
    new = {
        "g": "NA",
        "month": "2021-03",
        "born": "3/25/55",
        "price": "€2",
        "id": 1234567890123456784,
    }
    new["x"] = np.float32(0.2)
    values = {
        "Intercept": 1,
        "month[2021-03]": 1,
        "born": day(2055, 3, 25) - day(1970, 1, 1),
        "price": 2,
    }
    values["I(id == 1.2345678901234568e+18)"] = 1
    expected = sum(values.get(term, 0) * b for term, b in zip(terms, estimates, strict=True))
    for model in (plainfit.load(path), pickle.loads(pickle.dumps(plainfit.load(path)))):
        assert list(model.coef) == terms
        assert model.predict(new)["prediction"][0] == approx(expected)


@pytest.mark.parametrize("lead", [1, 900])
@pytest.mark.parametrize("pair", [("1.1", "1.10"), ("01", "1"), ("1000", "1e3"), ("1", "1.0")])
def test_two_spellings_of_a_number_are_two_codes(pair, lead, monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 300)
    monkeypatch.setattr(files, "SMALL_BYTES", 0)
    cells = ["20000", "3000"] * lead + [*pair, "2500.50"] * 2
    means = {pair[0]: 1, pair[1]: 3, "2500.50": 4, "3000": 8, "20000": 16}
    y = [means[cell] + (-1) ** (at // 3) / 2 * (at >= 2 * lead) for at, cell in enumerate(cells)]
    y[-6:] = [means[cell] + sign for sign in (1, -1) for cell in cells[-3:]]
    model = plainfit.fit("y ~ 0 + C(x)", written(cells, y=y))
    assert list(model.coef) == [f"C(x)[{cell}]" for cell in means]
    assert list(model.coef.values()) == approx(list(means.values()))
    model = pickle.loads(pickle.dumps(model))
    assert model.predict(written(list(means), "new.csv"))["prediction"].to_list() == approx(
        list(means.values())
    )
    assert model.predict({"x": [2500.5, 3000.0]})["prediction"].to_list() == approx([4, 8])
    assert any("spelled in two ways" in note for note in model.notes)
    with pytest.raises(PlainfitError, match=rf"row 2 .*could be '{pair[0]}' or '{pair[1]}'"):
        model.predict(pd.DataFrame({"x": [3000, float(pair[0])]}))
    named = {"x": [f"code {cell}" for cell in cells], "y": y}
    expected = plainfit.fit("y ~ 1", named, cluster="x").covariance()
    assert plainfit.fit("y ~ 1", "t.csv", cluster="x").covariance() == approx(expected)


@pytest.mark.parametrize("lead", [1, 900])
@pytest.mark.parametrize("pair", [("1.1", "1.10"), ("1", "01")])
def test_a_code_in_quotes_is_matched_by_its_spelling(pair, lead, monkeypatch):
    monkeypatch.setattr(files, "SMALL_BYTES", 0)
    path = written([pair[0], "2"] * lead + [pair[1]] * 2, y=[0, 9] * lead + [2, 4])
    assert plainfit.fit("y ~ 1", path, where=f'x == "{pair[1]}"').coef["Intercept"] == approx(3)
    model = plainfit.fit("y ~ 0 + C(x)", path, where=f'x in ["{pair[1]}", "2"]')
    assert list(model.coef.values()) == approx([3, 9])


@pytest.mark.parametrize("cells", [["10", "9", "2"], ["10.0", "9.0", "2.0"], ["10", "09", "02"]])
def test_codes_with_one_spelling_each_are_numbers(cells):
    model = plainfit.fit("y ~ C(x)", written(cells * 2), where="x > 0")
    assert model.coef == approx({"Intercept": 8, "C(x)[9]": -1, "C(x)[10]": -2.5})
    assert model.predict({"x": ["9", "09", 9.0]})["prediction"].to_list() == approx([7] * 3)


REGIONS = {1: "west", 2: "east", 3: "north", 4: "nowhere"}


@pytest.fixture(params=["dta", "sav"])
def survey(request):
    pyreadstat = pytest.importorskip("pyreadstat")

    def write(x, labels, name="t"):
        path, frame = f"{name}.{request.param}", pd.DataFrame({"x": x, "y": Y[: len(x)]})
        getattr(pyreadstat, f"write_{request.param}")(
            frame, path, variable_value_labels={"x": labels} if labels else None
        )
        return path

    return write


def test_a_labelled_column_is_a_category_whatever_rows_it_has(survey):
    path = survey([1, 2, 6, 1, 2, 6], REGIONS)
    model = plainfit.fit("y ~ x", path)
    assert model.coef == approx({"Intercept": 5.5, "x[east]": 1.5, "x[6]": 2.5})
    for missing in (6, "6"):
        assert plainfit.fit("y ~ x", read(path, missing=missing)).stats.n == 4
    for missing in (2, "east"):
        assert list(plainfit.fit("y ~ x", read(path, missing=missing)).coef) == [
            "Intercept",
            "x[6]",
        ]
    coded = plainfit.fit("y ~ x", read(path, labels=False))
    assert coded.predict(path)["prediction"].to_list() == line([1, 2, 6] * 2, [1, 2, 6] * 2)

    model.save("m.json")
    assert "nowhere" not in Path("m.json").read_text()
    for each in (model, plainfit.load("m.json")):
        for new in (
            {"x": [2, 6]},
            {"x": ["east", "6"]},
            {"x": ["2.0", "6"]},
            survey([2, 6], None, "bare"),
            survey([2, 6], {1: "Westen", 2: "Osten"}, "translated"),
            survey([1, 6], {1: "east", 2: "west"}, "recoded"),
        ):
            assert each.predict(new)["prediction"].to_list() == approx([7, 8])
        assert each.predict({"x": "2"})["prediction"][0] == approx(7)


@pytest.mark.parametrize(
    "labels",
    [
        {99: "refused"},
        {-1: "skipped", 98: "unsure", 99: "refused"},
        {0: "none", 50: "most", 99: "refused"},
    ],
)
def test_labels_on_special_codes_leave_a_column_numeric(survey, labels):
    x = [20, 35, 99, 41, 50, 62]
    model = plainfit.fit("y ~ x", path := survey(x, labels))
    assert model.coef["x"] == approx(np.polyfit(x, Y, 1)[0])
    assert any("99 ('refused')" in note and "--missing 99" in note for note in model.notes)
    for missing in (99, "refused"):
        model = plainfit.fit("y ~ x", read(path, missing=missing))
        model.save("m.json")
        bare = plainfit.load("m.json").score({"x": x, "y": Y})
        assert model.stats.n == model.score(path).n == bare.n == 5
        assert not any("refused" in note for note in model.notes)
    assert list(plainfit.fit("y ~ x", survey([99, 99], labels)).coef) == ["Intercept", "x"]


def test_an_8_or_9_below_other_labelled_codes_is_not_special(survey):
    model = plainfit.fit("y ~ x", survey([8, 9, 10] * 2, {8: "eighth", 9: "ninth", 10: "tenth"}))
    assert model.coef == approx({"Intercept": 5.5, "x[ninth]": 1.5, "x[tenth]": 2.5})


@pytest.mark.parametrize("where", ["x != 2", 'x != "2"', 'x not in ["2"]'])
def test_a_condition_on_a_code_is_pointed_to_its_label(survey, where):
    path = survey([1, 2, 3] * 2, REGIONS)
    with pytest.raises(PlainfitError, match=r'"east"\. For its codes, .*labels=False'):
        plainfit.fit("y ~ 1", path, where=where)
    assert plainfit.fit("y ~ 1", path, where='x != "east"').coef["Intercept"] == approx(6.75)
    with pytest.raises(PlainfitError, match="labels=False"):
        plainfit.fit("x ~ y", path)


ROWS = [[1.0, 2.0], [2.0, 7.0], [3.0, 0.0], [4.0, 8.0], [5.0, 2.0], [6.0, 9.0]]
MATRICES = {
    "numbered": pd.DataFrame(ROWS),
    "named": pd.DataFrame(ROWS, columns=["a", "b"]),
    "polars": pl.DataFrame(ROWS, schema=["b", "c"], orient="row"),
    "arrow": pl.DataFrame(ROWS, orient="row").to_arrow(),
    "sparse": scipy.sparse.csr_matrix(ROWS),
    "coo": scipy.sparse.coo_array(np.array(ROWS)),
    "lists": ROWS,
    "list": [row[0] for row in ROWS],
    "series": pd.Series([row[0] for row in ROWS], index=list("uvwxyz")),
    "polars series": pl.Series([row[0] for row in ROWS]),
}


@pytest.mark.parametrize("names", [None, ["b", "a"]])
@pytest.mark.parametrize("form", MATRICES)
def test_a_model_of_arrays_predicts_from_what_it_was_fitted_to(form, names):
    X, width = MATRICES[form], 1 if form == "list" or "series" in form else 2
    design = np.c_[np.ones(6), np.array(ROWS)[:, :width]]
    expected = design @ np.linalg.lstsq(design, Y)[0]
    model = plainfit.fit_arrays(X, Y, names=names and names[:width])
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert each.predict(X)["prediction"].to_list() == approx(expected)
        if isinstance(X, pd.DataFrame):
            assert each.predict(X.iloc[:, ::-1])["prediction"].to_list() == approx(expected)
            assert each.predict(X.iloc[2])["prediction"].to_list() == approx(expected[2:3])
    assert model.similar(X, k=1)["row"].to_list() == [1, 2, 3, 4, 5, 6]


def test_a_frame_that_repeats_a_name_is_matched_by_position():
    X, design = pd.DataFrame(ROWS, columns=["a", "a"]), np.c_[np.ones(6), ROWS]
    predicted = plainfit.fit_arrays(X, Y, names=["p", "q"]).predict(X)["prediction"]
    assert predicted.to_list() == approx(design @ np.linalg.lstsq(design, Y)[0])


def test_a_frame_with_other_names_or_another_width_is_refused():
    model = plainfit.fit_arrays(MATRICES["named"], Y)
    with pytest.raises(PlainfitError, match="No column named 'b'"):
        model.predict(pd.DataFrame(ROWS, columns=["a", "y"]))
    for new in (scipy.sparse.eye(3), [[1, 2, 3]], pd.DataFrame([[1, 2, 3]])):
        with pytest.raises(PlainfitError, match="The model needs 2 columns"):
            model.predict(new)
