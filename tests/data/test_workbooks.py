"""Durations, hidden sheets and merged cells."""

import datetime
import gzip

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow

import plainfit
from plainfit import PlainfitError

ROWS = [["y", "x"], [1, 1], [3, 2], [4, 3], [8, 4]]


def table(path, **options):
    return plainfit.read(path, **options).table().to_dict(as_series=False)


@pytest.fixture
def book(tmp_path):
    """Writes rows to a sheet, with ranges such as A1:B1 merged."""

    def write(rows, merged=(), number_format="General"):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as workbook:
            sheet = workbook.add_worksheet("Data")
            style = workbook.add_format({"num_format": number_format})
            for cells in merged:
                sheet.merge_range(cells, "")
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row, style)
        return tmp_path / "book.xlsx"

    return write


@pytest.mark.parametrize("number_format", ["[h]:mm", "[mm]:ss", "h:mm", "mm:ss", "h:mm AM/PM"])
def test_durations_and_times_of_day_are_days(book, number_format):
    path = book([["t"], [0.25], [0], ["?"], [1], [1.5], [40.75]], number_format=number_format)
    assert table(path) == {"t": [0.25, 0, None, 1, 1.5, 40.75]}
    assert "read in days" in plainfit.fit("t ~ 1", path).notes[0]


@pytest.mark.parametrize("first", ["PT06H00M00S", "PT30H00M00S"])
def test_durations_in_an_ods_file(tmp_path, first):
    document, sheet = OpenDocumentSpreadsheet(), Table(name="Data")
    for duration in (first, "PT37H30M00S", "-PT36H00M00.0S"):
        sheet.addElement(row := TableRow())
        row.addElement(TableCell(valuetype="time", timevalue=duration))
    document.spreadsheet.addElement(sheet)
    document.save(str(tmp_path / "t.ods"))
    assert table(tmp_path / "t.ods", names="t") == {"t": [int(first[2:4]) / 24, 1.5625, -1.5]}


def test_dates_with_and_without_a_time_of_day(book):
    path = book([["t"], [43831], [43831.25]], number_format="yyyy-mm-dd hh:mm")
    assert table(path) == {"t": [datetime.datetime(2020, 1, 1, hour) for hour in (0, 6)]}


@pytest.mark.parametrize("hide", ["hide", "very_hidden"])
def test_a_hidden_sheet_is_read_only_by_name(tmp_path, hide):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as workbook:
        shown, old = workbook.add_worksheet("Shown"), workbook.add_worksheet("Old")
        for number, row in enumerate(ROWS):
            shown.write_row(number, 0, row)
            old.write_row(number, 0, [row[0], row[1], 5 - number if number else "z"])
        getattr(old, hide)()
    assert "sheet 'Shown' of book.xlsx" in str(plainfit.fit("y ~ x", path))
    with pytest.raises(PlainfitError, match=r"only the hidden sheet 'Old'.*sheet='Old'"):
        plainfit.fit("y ~ z", path)
    assert "sheet 'Old' of" in str(plainfit.fit("y ~ z", plainfit.read(path, sheet="Old")))


def test_a_model_stays_with_its_sheet(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path, engine="xlsxwriter") as writer:
        for sheet, x in (("A", "a"), ("B", "b")):
            pd.DataFrame(ROWS[1:], columns=["y", x]).to_excel(writer, sheet_name=sheet, index=False)
    data = plainfit.read(path)
    first, second = plainfit.fit("y ~ a", data), plainfit.fit("y ~ b", data)
    assert "sheet 'A'" in str(first) and "sheet 'B'" in str(second)
    with pytest.raises(PlainfitError, match="No column named 'b' in sheet 'A'"):
        first.with_std_errors(cluster="b")


@pytest.mark.parametrize("name", ["t.xlsx", "t.ods"])
@pytest.mark.parametrize(
    ("columns", "names"),
    [
        (list("abcd"), list("abcd")),
        ([list("ppqq"), list("abcd")], list("abcd")),
        ([list("pppp"), list("abcd")], list("abcd")),
        ([list("ppqq"), list("abab")], ["p_a", "p_b", "q_a", "q_b"]),
        ([list("ppqq"), [1, 2, 1, 2]], ["p_1", "p_2", "q_1", "q_2"]),
        ([list("uuuv"), list("ppqq"), list("abab")], ["u_p_a", "u_p_b", "u_q_a", "v_q_b"]),
    ],
)
def test_a_pandas_multi_index_export(tmp_path, name, columns, names):
    index = pd.MultiIndex.from_product([["n", "s"], [7, 8], ["i", "j"]], names=["g", "h", "k"])
    frame = pd.DataFrame(np.arange(32).reshape(8, 4) / 4, index, columns)
    frame.to_excel(tmp_path / name, engine="xlsxwriter" if name == "t.xlsx" else "odf")
    assert table(tmp_path / name) == frame.set_axis(names, axis=1).reset_index().to_dict("list")


def test_merged_titles_headings_and_footnotes_stay_in_their_own_cell(book):
    rows = [["Sales"], [], ["for 2024"], ["g", "y", "x"], ["a", 1, 2], [None, 3], ["b", 5, 6]]
    path = book([*rows, ["Source: us"]], ["A1:C2", "A3:C3", "A5:A6", "B6:C6", "A8:B8"])
    found = table(path)
    assert found["g"] == ["a", "a", "b", "Source: us"]
    assert (found["y"], found["x"]) == ([1, 3, 5, None], [2, 3, 6, None])


def test_a_merged_label_of_totals(book):
    rows = [["g", "x", "y"], ["a", 1, 2], ["b", 2, 3], ["c", 4, 8], ["Total", None, 13]]
    assert table(book(rows, ["A5:B5"])) == {"g": list("abc"), "x": [1, 2, 4], "y": [2, 3, 8]}


def test_a_header_of_two_tiers_under_a_title(book):
    rows = [["Sales"], ["town", "price", None, "area"], [None, "low", "high"], ["a", 1, 2, 3]]
    path = book([*rows, ["b", 4, 5, 6]], ["A1:D1", "A2:A3", "B2:C2", "D2:D3"])
    expected = {"town": ["a", "b"], "low": [1, 4], "high": [2, 5], "area": [3, 6]}
    assert table(path) == table(path, header_row=3) == expected


def test_one_name_over_two_columns_takes_no_row_of_data(book):
    path = book([["name", None, "y"], ["Al", "Bo", 1], ["Cy", "Di", 2], ["Ed", "Fa", 4]], ["A1:B1"])
    assert table(path)["y"] == [1, 2, 4]
    wide = book([["y", None, "x"], [1, None, 2], [3, None, 5]], ["A1:B1", "A2:B2", "A3:B3"])
    assert table(wide) == {"y": [1, 3], "column_2": [None, None], "x": [2, 5]}


def test_text_that_looks_like_numbers_stays_text(book):
    path = book([["y", "id"], [1, "1234567890123456781"], [2, "1234567890123456782"]])
    assert plainfit.fit("y ~ C(id)", path).coefficients()["estimate"].to_list() == pytest.approx(
        [1, 1]
    )


def test_a_gzipped_workbook(book, tmp_path):
    (tmp_path / "t.xlsx.gz").write_bytes(gzip.compress(book(ROWS).read_bytes()))
    assert table(tmp_path / "t.xlsx.gz") == {"y": [1, 3, 4, 8], "x": [1, 2, 3, 4]}
