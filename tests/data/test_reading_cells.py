"""What text cells mean: one set of rules for files and frames, early in a column and far down."""

import csv
import datetime

import pandas as pd
import polars as pl
import pytest
from reading_support import Read, columns

from plainfit.data import as_source, base, read
from plainfit.data.base import Request, with_restarts
from plainfit.data.formats import files
from plainfit.errors import PlainfitError

FAR = 2_501


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 1_000)


def written(path, data, separator=","):
    with path.open("w", newline="", encoding="utf-8") as stream:
        rows = zip(*data.values(), strict=True)
        csv.writer(stream, delimiter=separator).writerows([data, *rows])
    return path


@pytest.fixture(params=["file", "polars", "pandas"])
def table(request, tmp_path, monkeypatch):
    """Makes a table with these cells as its column v."""
    monkeypatch.setattr(files, "SMALL_BYTES", 0)

    def make(cells):
        data = {"k": ["k"] * len(cells), "v": cells}
        if request.param == "pandas":
            return pd.DataFrame(data, dtype=object)
        return (
            pl.DataFrame(data) if request.param == "polars" else written(tmp_path / "t.csv", data)
        )

    make.place = lambda row: f"line {row + 2} " if "file" in request.param else f"row {row + 1} "
    return make


@pytest.fixture(params=[1, FAR], ids=["early", "far"])
def lead(request):
    """How many ordinary cells come first."""
    return request.param


def day(*parts):
    return (datetime.date(*parts) - datetime.date(1970, 1, 1)).days


NUMBERS = [
    {"$1,250.00": 1250, "-$3": -3, "$-4.5": -4.5, "($7.25)": -7.25},
    {"$1,200": 1200},
    {"1.234,5": 1234.5, "1.234": 1234, "-0,5": -0.5, "1,5e3": 1500},
    {"1 234,5": 1234.5, "1\u202f000": 1000, "12,5 €": 12.5},
    {"1,234,567": 1234567, "1,234": 1234, "12,34,567.5": 1234567.5, "1'000": 1000},
    {"1e-3": 0.001, "+2.5E+2": 250, ".5": 0.5, "−4": -4, " 8 ": 8, "3e-12": 3e-12},
    {"0.1234567890123456789": 0.1234567890123456789},
    dict.fromkeys(["", "NA", "N/A", "NaN", "null", "?", ".", "-", "#N/A", "#DIV/0!", " "]),
]


@pytest.mark.parametrize("odd", NUMBERS, ids=lambda odd: next(iter(odd)))
def test_numbers_as_people_write_them(table, lead, odd):
    found = columns(table(["7"] * lead + [*odd, "9"]), "v")
    assert found["v"] == [7] * lead + [*odd.values(), 9]


def test_percentages_are_points_and_say_so(table):
    found = columns(table(["12%", "0", "-1.5 %"]), "v")
    assert found["v"] == [12, 0, -1.5]
    assert "12% is 12" in found.notes


@pytest.mark.parametrize(
    ("usual", "odd", "message"),
    [
        ("7", "seven", "(?s)most of its cells are numbers.*stray='missing'.*C\\(v\\)"),
        ("7", "12 kg", "most of its cells are numbers"),
        ("7", "1,23,4", "most of its cells are numbers"),
        ("7", "1,234", "nothing shows whether the comma.*decimal=','"),
        ("7.5", "1,5", "does not fit the decimal point"),
        ("7,5", "1.5", "does not fit the decimal comma"),
        ("$7", "€5", "one unit"),
        ("7%", "0.5", "one unit"),
        ("2024-01-05", "soon", "most of its cells are dates"),
        ("2024-01-05", "2024-02-30", "most of its cells are dates"),
        ("2024-01-05", "01/02/2024", "day or the month.*date_order='dmy'"),
        ("25/01/2024", "01/25/2024", "order of the others"),
    ],
)
def test_a_cell_that_does_not_fit_is_refused_by_place(table, lead, usual, odd, message):
    with pytest.raises(PlainfitError, match=message) as raised:
        columns(table([usual] * lead + [odd, usual, usual]), "v")
    assert f"{odd!r} in {table.place(lead)}" in str(raised.value)


def test_the_whole_column_decides_its_kind(table):
    codes = ["1"] * 1_200 + ["A", "B"] * 700
    assert columns(table(codes), "v")["v"] == codes
    late = ["NA"] * FAR + ["EU"]
    assert columns(table(late), "v")["v"] == late
    assert columns(table([""] * FAR + ["2024-01-05"]), "v")["v"][-1] == day(2024, 1, 5)
    assert columns(table(["true"] * FAR + ["maybe"]), "v").kinds["v"] == "category"
    with pytest.raises(PlainfitError, match=f"'pending' in {table.place(0)}"):
        columns(table(["pending"] * 1_200 + ["5.5"] * 1_400), "v")


def test_a_late_decimal_comma_changes_the_cells_before_it(table):
    assert columns(table(["1.234"] * FAR + ["1.234,5", "7"]), "v")["v"][0] == 1234


def test_what_was_settled_is_remembered(table):
    source = as_source(table(["1"] * FAR + ["1,5"]))
    first = with_restarts(source.open(Request(("v",))), Read)
    assert Read(first.table) == Read(source.open(Request(("v",)))) == first


def test_dates_in_common_spellings(table):
    spellings = ["2024-03-05", "2024/3/5", "5 Mar 2024", "March 5th, 2024", "05-MAR-24"]
    spellings += ["05mar2024", "Tue, 5 Mar 2024", "2024-03-05T02:00:00+02:00", "2024.03.05"]
    assert columns(table(spellings), "v")["v"] == [day(2024, 3, 5)] * len(spellings)
    times = ["3/25/1970 6:00 PM", "3/25/1970 12:00 am", "1970-03-25 06:00:00.000Z"]
    assert columns(table(times), "v")["v"] == [83.75, 83, 83.25]


@pytest.mark.parametrize(("witness", "first"), [("25.1.2024", (2, 1)), ("1-25-2024", (1, 2))])
def test_one_date_settles_the_order_of_all(table, lead, witness, first):
    found = columns(table(["01/02/2024"] * lead + [witness]), "v")
    assert found["v"] == [day(2024, *first)] * lead + [day(2024, 1, 25)]


def test_labels(table):
    found = columns(table(["Café", " Cafe\u0301 ", "None", "NA", "", "  ", "x1"]), "v")
    assert found["v"] == ["Café", "Café", "None", "NA", None, None, "x1"]
    assert columns(table(["TRUE", "false", "NA"]), "v")["v"] == [1, 0, None]
    assert columns(table(["45-67-89", "88-99-77"]), "v").kinds["v"] == "category"


@pytest.mark.parametrize("odd", ["5+", "012345678901234567891"])
def test_a_column_used_as_labels_is_a_number_only_if_every_cell_is(table, lead, odd):
    request = {"as_labels": frozenset("v")}
    assert columns(table(["4"] * lead + ["NA"]), "v", **request)["v"] == [4] * lead + [None]
    assert columns(table(["4"] * lead + [odd]), "v", **request)["v"] == ["4"] * lead + [odd]


def test_a_bad_cell_in_a_column_nobody_asked_for_is_only_noted(table, lead):
    found = columns(table(["7"] * lead + ["oops", "8"]), "k", everything=True)
    assert found["v"] == [7] * lead + [None, 8]
    assert "In v, 1 cell that cannot be read" in found.notes


def test_options_settle_what_is_ambiguous(tmp_path):
    data = {"n": ["1,234", "-999", "?!"], "d": ["01/02/03"] * 3, "g": ["a", "NA", "?!"]}
    path = written(tmp_path / "t.csv", data)
    for mark, value in [(".", 1234), (",", 1.234)]:
        found = columns(read(path, decimal=mark, missing=[-999, "?!", "NA"]), "n", "g")
        assert found == {"n": [value, None, None], "g": ["a", None, None]}
    for order, date in [("dmy", (2003, 2, 1)), ("mdy", (2003, 1, 2)), ("ymd", (2001, 2, 3))]:
        found = columns(read(path, date_order=order), "d")
        assert found["d"] == [day(*date)] * 3
        assert "two-digit year" in found.notes


def test_other_columns_show_the_decimal_mark(tmp_path, lead):
    def price(cell, other, separator):
        data = {"price": ["950"] * lead + [cell, "1"], "area": [other] * (lead + 2)}
        return columns(written(tmp_path / "t.csv", data, separator), "price")["price"][-2]

    assert price("250.000", "7,5", ";") == price("250,000", "7.5", ",") == 250_000
    assert price("250.000", "7,5", "\t") == 250_000
    assert price("250.125", "7.5", ";") == price("250,125", "7,5", ";") == 250.125
    assert price("250.125", "7", ",") == price("250.125", "7", "\t") == 250.125
    for other, separator in [("7", ";"), ("7,5", ",")]:
        with pytest.raises(PlainfitError, match="nothing shows whether the point"):
            price("250.000", other, separator)
    assert columns({"price": ["250.000"], "area": ["7,5"]}, "price")["price"] == [250_000]


@pytest.mark.parametrize(("usual", "odd"), [("7.5", "inf"), ("7", "-inf"), ("$7", "Infinity")])
def test_infinity_in_a_file_is_refused_by_line(tmp_path, lead, usual, odd):
    path = written(tmp_path / "t.csv", {"v": [usual] * lead + [odd, usual]})
    with pytest.raises(PlainfitError, match=f"'{odd}' in line {lead + 2} .* infinite"):
        columns(path, "v")
    assert columns(read(path, missing=odd), "v")["v"][lead] is None


@pytest.mark.parametrize(
    "data",
    [
        {"y": [1, 2, 3], "x": [2, 4, 6]},
        {"y": [1, 2, 3, 6]},
        {"y": [1, 2, 3, 6], "x": [1, 2, 3, 4]},
        {"y": [0, 1, 0, 0, 1], "x": [1, 0, 0, 0, 1]},
        {"y": [0] * 20, "x": [0] * 20},
        {"y": [2**k for k in range(50)], "x": [3 * 2**k for k in range(50)]},
        {"y": [1] * 10 + [10], "x": list(range(11))},
        {"y": [-2, -1, 0, 1, 2, 0], "x": [2, 1, 0, -1, -2, 0]},
    ],
)
def test_an_ordinary_last_row_is_kept(data):
    assert columns(data) == data
