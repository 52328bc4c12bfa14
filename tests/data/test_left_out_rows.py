"""Empty rows, stray cells, Series that disagree, and what is said of the rows that are left out."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import plainfit
from plainfit import PlainfitError
from plainfit.data import base
from plainfit.data.formats import files

X, Y = [1, 2, 3, 4, 5, 6, 7, 8], [3, 5, 4, 8, 9, 12, 11, 15]
LINE = pytest.approx([0.9285714286, 1.6547619048], abs=1e-10)  # R's


def coefficients(*arguments, **options):
    return list(plainfit.fit(*arguments, **options).coef.values())


def test_series_with_different_indexes_are_refused():
    x = pd.Series(X)
    for y in ((2 * x)[::-1], (2 * x).set_axis(range(1, 9)), (2 * x).set_axis(list("abcdefgh"))):
        with pytest.raises(PlainfitError, match="indexes of 'x' and 'y' differ: row 1 is"):
            plainfit.fit("y ~ x", {"x": x, "z": Y, "y": y})
    model = plainfit.fit("y ~ x", {"x": x[::-1], "y": pd.Series(Y)[::-1]})
    assert list(model.coef.values()) == LINE
    assert coefficients("y ~ x", {"x": x[::-1], "y": Y[::-1]}) == LINE
    with pytest.raises(PlainfitError, match="indexes"):
        model.score({"x": x, "y": x[::-1]})


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_an_empty_row_keeps_its_place_and_counts_as_nothing(tmp_path, name):
    rows = [["g", "x", "y"], *map(list, zip("aabbccab", X, Y, strict=True))]
    rows[3:3] = [["", "", ""]] * 2
    path = tmp_path / name
    if name == "t.csv":
        path.write_text("".join(",".join(map(str, row)) + "\n\n" for row in rows))
    else:
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    model = plainfit.fit("y ~ x", path)
    assert (list(model.coef.values()), model.notes) == (LINE, ())
    residuals = np.subtract(Y, np.polyval(np.polyfit(X, Y, 1), X)).tolist()
    assert model.rows()["residual"].to_list() == pytest.approx(
        [*residuals[:2], None, None, *residuals[2:]]
    )
    assert len(model.predict(path)) == 10
    assert plainfit.describe(path).select("n", "missing").unique().rows() == [(8, 0)]
    assert (model.score(path).n, model.score(path).unscored) == (8, 0)
    assert coefficients("fill(y, 0) ~ fill(x, 0)", path) == LINE
    with pytest.raises(PlainfitError, match="the first is row 6"):
        plainfit.fit("y ~ I(1 / (x - 4))", path)


def test_empty_rows_that_fill_whole_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 50)
    monkeypatch.setattr(files, "SMALL_BYTES", 0)
    lines = [f"s{x},{x},{y}\n" for x, y in zip(X, Y, strict=True)]
    path, gap = tmp_path / "t.csv", ",,\n" * 700
    path.write_text("g,x,y\n" + "".join([*lines[:4], gap, *lines[4:], ",36,67\n", gap]))
    model = plainfit.fit("y ~ x", path)
    assert list(model.coef.values()) == LINE
    assert model.notes == ("Line 710 of t.csv is a totals row, and is left out.",)
    assert len(model.rows()) == len(model.predict(path)) == 1_409
    assert model.rows()["residual"].is_not_null().arg_true().to_list() == [
        0,
        1,
        2,
        3,
        *range(704, 708),
    ]


@pytest.fixture(params=["csv", "parquet", "pandas", "dask"])
def listings(request, tmp_path, monkeypatch):
    """3,000 rows on the line y = 2x, and every twelfth of the later ones has a range for its x."""
    monkeypatch.setattr(base, "block_rows", lambda columns: 1_000)
    stray = [at >= 36 and at % 12 == 0 for at in range(3_000)]
    frame = pl.DataFrame(
        {
            "x": [f"{at} - {at + 9}" if odd else str(at) for at, odd in enumerate(stray)],
            "y": [2.0 * at for at in range(3_000)],
            "kind": ["plan" if odd else "built" for odd in stray],
        }
    )
    if request.param in ("csv", "parquet"):
        getattr(frame, f"write_{request.param}")(path := tmp_path / f"t.{request.param}")
        return path
    return frame.to_pandas() if request.param == "pandas" else dd.from_pandas(frame.to_pandas(), 3)


def test_stray_cells_are_counted_over_the_whole_table(listings):
    said = r"(?s)247 cells that are not numbers: '36 - 45' in (line 38|row 37) .*'48 - 57'.*stray="
    with pytest.raises(PlainfitError, match=said):
        plainfit.fit("y ~ x", listings)
    lenient = plainfit.read(listings, stray="missing")
    model = plainfit.fit("y ~ x", lenient)
    assert (model.stats.n, model.coef["x"]) == (2_753, pytest.approx(2))
    assert model.notes[0] == "In x, 247 cells that cannot be read as numbers count as missing."
    for job in (model.predict, model.score):
        with pytest.raises(PlainfitError, match=said):
            job(listings)
    assert model.predict(lenient)["prediction"].null_count() == 247
    assert model.score(lenient).n == 2_753


def test_rows_that_where_excludes_are_not_judged(listings, tmp_path):
    model = plainfit.fit("y ~ x", listings, where="kind == 'built'")
    assert (model.stats.n, model.coef["x"]) == (2_753, pytest.approx(2))
    assert model.score(listings, where="kind == 'built'").n == 2_753
    model.save(tmp_path / "model.json")
    assert len(plainfit.load(tmp_path / "model.json", listings).rows()) == 3_000
    with pytest.raises(PlainfitError, match="has 2 cells"):
        plainfit.fit("y ~ x", listings, where="y < 100")


@pytest.mark.parametrize("where", ["x > 2", "x == 3", "not missing(x)", "x > 0 or g == 'a'"])
def test_a_stray_cell_cannot_exclude_its_own_row(where):
    data = {"x": [*map(str, X), "nine"], "y": [*Y, 1], "g": ["b"] * 9}
    with pytest.raises(PlainfitError, match="'nine'"):
        plainfit.fit("y ~ x", data, where=where)


def test_infinity_in_an_excluded_row_is_not_judged(tmp_path):
    pl.DataFrame({"x": [*map(float, X), np.inf], "y": [*Y, 99]}).write_csv(tmp_path / "t.csv")
    assert coefficients("y ~ x", tmp_path / "t.csv", where="y < 99") == LINE


def test_every_column_with_strays_is_named_at_once():
    days = [f"2024-01-0{x}" for x in X]
    data = {"x": [*days, "soon", "2024-02-30"], "y": [*map(str, Y), "1", "ask"]}
    with pytest.raises(
        PlainfitError, match=r"(?s)'y' has 'ask'.*'x' has 2 cells that are not dates"
    ):
        plainfit.fit("y ~ x", data)
    assert coefficients("y ~ x", plainfit.read(data, stray="missing"))[1] == pytest.approx(
        1.6547619048
    )


def test_strays_in_a_column_of_true_and_false():
    model = plainfit.fit("y ~ b", {"y": [1, 2, 5, 6], "b": [False, False, True, True]})
    new = {"b": ["true", "perhaps", "no", "?!"]}
    with pytest.raises(PlainfitError, match="2 cells that are not true or false"):
        model.predict(new)
    found = model.predict(plainfit.read(new, stray="missing"))["prediction"].to_list()
    assert found == pytest.approx([5.5, None, 1.5, None])


@pytest.mark.parametrize(
    ("cells", "option"),
    [
        (["1", "2", "3", "n.d.", "1,234"], "decimal"),
        (["1/2/2024", "3/4/2024", "5/6/2024", "soon", "7/8/2024"], "date_order"),
        (["3/25/75", "3/26/75", "3/27/75", "soon", "3/28/55"], "first_year"),
        (["$1", "$2", "$3", "ask", "€4"], "one unit"),
    ],
)
def test_an_ambiguous_cell_is_never_dropped_as_stray(cells, option):
    with pytest.raises(PlainfitError, match=option):
        plainfit.fit("y ~ x", plainfit.read({"x": cells, "y": Y[:5]}, stray="missing"))


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, "enum"])
def test_nothing_of_a_row_that_was_left_out_is_saved_or_reported(tmp_path, dtype):
    good = [(str(x), y, g, 1, "in") for x, y, g in zip(X, Y, "aabbccab", strict=True)]
    left_out = [
        ("9", None, "SECRET no response", 1, "in"),
        ("9", 987_654, "SECRET weightless", 0, "in"),
        ("987654", 9, "SECRET filtered", 1, "SECRET site"),
        ("SECRET cell", 9, "SECRET stray", 1, "in"),
    ]
    frame = pl.DataFrame(good + left_out, ["x", "y", "patient", "w", "site"], orient="row")
    for name in ("patient", "site"):
        kind = pl.Enum(frame[name].unique().sort()) if dtype == "enum" else dtype
        frame = frame.cast({name: kind})
    data = plainfit.read(frame, stray="missing")
    model = plainfit.fit("y ~ x + patient", data, where="site == 'in'", weights="w")
    assert "With the rows left out, patient lost 3 levels." in model.notes
    model.save(tmp_path / "model.json")
    model.report(tmp_path / "report.html")
    for name in ("model.json", "report.html"):
        text = (tmp_path / name).read_text(encoding="utf-8")
        assert not [word for word in ("SECRET", "987654", "987,654") if word in text]


@pytest.mark.parametrize(
    ("formula", "options", "notes"),
    [
        ("y ~ x", {"cluster": "g"}, 1),
        ("y ~ x", {"where": "g != 'a'"}, 1),
        ("y ~ x + contains(g, 'a')", {}, 1),
        ("y ~ x + C(g, base='b')", {"where": "g != 'c'"}, 1),
        ("y ~ x + missing(g)", {}, 0),
        ("y ~ x", {"where": "not missing(g) and g != 'c'"}, 0),
    ],
)
def test_a_marker_kept_as_a_level_is_noted_for_every_use(formula, options, notes):
    data = {"x": X, "y": Y, "g": ["a", "a", "b", "b", "NA", "NA", "c", "b"]}
    model = plainfit.fit(formula, data, **options)
    assert sum("'NA' is kept as a level" in note for note in model.notes) == notes


def test_a_version_1_model_forgets_the_levels_of_rows_left_out(tmp_path):
    path = Path(__file__).parents[1] / "model_files" / "version_1_lost_level.json"
    assert "SECRET" in path.read_text(encoding="utf-8")
    model = plainfit.load(path)
    assert "With the rows left out, patient lost 1 level." in model.notes
    model.report(tmp_path / "report.html")
    assert "SECRET" not in (tmp_path / "report.html").read_text(encoding="utf-8")
