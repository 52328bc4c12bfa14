"""Files as people save them."""

import csv
import datetime
import gzip
import io
import pickle
import random
import sys

import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from reading_support import Read, columns

import plainfit
from plainfit.blocks import ColumnType
from plainfit.data import base, read
from plainfit.data.base import MissingColumn
from plainfit.data.formats import delimited, files, scans
from plainfit.errors import PlainfitError

CLEAN = "y,x,g\n3,1.5,a\n5,2,b c\n4,7,a\n"
EXPECTED = {"y": [3, 5, 4], "x": [1.5, 2, 7], "g": ["a", "b c", "a"]}


@pytest.fixture(params=["small", "large"])
def save(request, tmp_path, monkeypatch):
    """Writes a file, which is then either held in memory or streamed."""
    monkeypatch.setattr(base, "block_rows", lambda columns: 1_000)
    if request.param == "large":
        monkeypatch.setattr(files, "SMALL_BYTES", 0)

    def write(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "quotes everywhere": '"y","x","g"\n"3","1.5","a"\n"5","2","b c"\n"4","7","a"\n',
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n "),
    "spaces around quotes": 'y, "x", "g"\n3, "1.5" , "a"\n5, 2, "b c" \n4,7,a\n',
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separators": CLEAN.replace("\n", ",,,\r\n"),
    "trailing separator in rows": CLEAN.replace("a\n", "a,\n").replace("c\n", "c,\n"),
    "trailing separator in one row": CLEAN.replace("c\n", "c,\n"),
    "trailing separator in header": CLEAN.replace("g\n", "g,\n"),
    "empty rows": "\n" + CLEAN.replace("\n", '\n\n,,\n  \n"","",""\n'),
    "title": 'Sales, by "town"\nExported,2024-01-05\n\n' + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "wide details": "Exported,by,me\nRows,3,all\n\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "gzip": gzip.compress(CLEAN.encode()),
    "Unicode Text": ("\ufeff" + CLEAN.replace(",", "\t").replace("\n", "\r\n")).encode("utf-16-le"),
    "UTF-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "UTF-16 in gzip": gzip.compress(CLEAN.encode("utf-16")),
    "UTF-32": CLEAN.encode("utf-32"),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_the_same_result_as_the_clean_file(save, content):
    path = save(content, "sales [1].CSV")
    for found in (columns(path, "y", "x", "g", data_only=True), columns(path, data_only=True)):
        assert found == EXPECTED
        assert not found.notes


def test_names_in_another_case_where_only_one_fits(save):
    assert columns(save(CLEAN.upper()), "y") == {"y": [3, 5, 4]}
    assert columns(save("Ab,AB,ab\n1,2,3\n"), "AB", "ab") == {"AB": [2], "ab": [3]}
    with pytest.raises(MissingColumn):
        columns(save("Ab,AB\n1,2\n"), "ab")


def test_layout_options(save):
    aligned = save('  3   1.5\ta\n 5 2   "b c"  \n\n4 7 a')
    assert columns(read(aligned, separator=" ", names=["y", "x", "g"])) == EXPECTED
    assert columns(read(save("y,x,g\n" + CLEAN), header_row=2)) == EXPECTED
    assert columns(read(save("a,b,c" + CLEAN[5:]), header_row=1, names="y,x,g")) == EXPECTED
    path = save("y,g\n1,Café\n".encode("cp1252"))
    assert columns(read(path, encoding="cp1252"))["g"] == ["Café"]
    with pytest.raises(PlainfitError, match=r"not UTF-8 .*encoding="):
        columns(path)


@pytest.mark.parametrize("seed", range(6))
def test_any_table_that_the_csv_module_writes_is_read_back(save, seed, monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 7)
    chance = random.Random(seed)
    labels = [
        "x^" + "".join(chance.choices('ab,;"\n é', k=chance.randrange(90))) + "z" for _ in range(99)
    ]
    stream = io.StringIO()
    writer = csv.writer(stream, quoting=seed % 2, lineterminator=["\n", "\r\n", "\n"][seed % 3])
    writer.writerows([("g", "y"), *zip(labels, range(99), strict=True)])
    found = columns(read(save(stream.getvalue()), separator=","), "g", "y")
    assert found == {"g": labels, "y": list(range(99))}


@pytest.mark.parametrize("lead", [2, 3_000])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,2,a,b", "Too many cells in line {} "),
        ("1,2,a,,b", "Too many cells in line {} "),
        ("1,2,a,b\n1,2", "Too many cells in line {} "),
        ('1,2,"55 tv', "Line {} .* stray quote"),
        ('1,2,"big" tv', "Line {} .* stray quote"),
        ('1,2,"a\n1,2,"b"', "Line {} .* stray quote"),
        ("y,x,g", "'y' in line {} "),
        ("kg,cm,", "'kg' in line {} "),
    ],
)
def test_a_broken_row_is_refused_by_line(save, lead, row, message):
    text = 'title\ny,x,g\n1,2,"two\nlines"\n\n' + "1,2,a\n" * lead + row + "\n1,2,a\n"
    with pytest.raises(PlainfitError, match=message.format(lead + 6)):
        columns(save(text), "y", "x")


def test_a_cell_that_pushes_out_an_empty_one_is_refused(save):
    with pytest.raises(PlainfitError, match="Too many cells in line 3"):
        columns(save("name,y,note\na,1,\nb,7,2,\nc,3,\n"), "y")


@pytest.mark.parametrize("lead", [0, 3_000])
def test_a_quote_inside_a_cell_swallows_no_rows(save, lead):
    found = columns(save("g,y\n" + "a,1\n" * lead + '55" tv,2\n"b,\nc",3\n65" tv,4\n32",1\n'))
    assert found["g"][lead:] == ['55" tv', "b,\nc", '65" tv', '32"']
    assert found["y"][lead:] == [2, 3, 4, 1]
    assert "quote inside a cell" in found.notes


@pytest.mark.parametrize("gap", [" ", "\t"])
def test_aligned_text_with_no_header_is_told_both_options(save, gap):
    path = save("".join(f'{k * k}.0   {k}  7{k}{gap}"car {k}"\n' for k in range(1, 6)))
    with pytest.raises(PlainfitError, match=r"looks like data.*names=.*separator=' '"):
        plainfit.fit("mpg ~ size", path)
    named = plainfit.read(path, separator=" ", names=["mpg", "size", "year", "name"])
    assert plainfit.fit("mpg ~ size", named).coef["size"] == pytest.approx(6)


def test_a_byte_order_mark_may_follow_the_header(save):
    assert columns(save("y,x\n\ufeff1,2\n3,4\n"))["y"] == [1, 3]


def test_with_no_names_to_go_by_data_is_not_silently_taken_for_the_header(save):
    with pytest.raises(PlainfitError, match="Too many cells in line 2"):
        columns(save("y,x\na,3,4\nb,5,6\n"))
    assert "looks like data" in columns(save("1.5,2\n3,4\n")).notes
    assert list(columns(save("Sales\ntown,2020\na,4\n"))) == ["town", "2020"]


def test_a_repeated_header_does_not_hide_the_rows_above_it(save):
    path = save("y,x\n1,2\n3,4\n5,7\n\ny,x\n6,1\n")
    with pytest.raises(PlainfitError, match="'y' in line 6"):
        columns(path, "y", "x")
    assert columns(path)["y"] == [1, 3, 5, None, 6]


def test_new_rows_for_a_model_keep_their_places(save):
    def x(path):
        return columns(path, "x", types={"x": ColumnType("number")}, every_row=True)["x"]

    assert x(save('x\r\n\r\n1\r\n""\r\n3\r\n')) == [None, 1, None, 3]
    assert x(save("x\n1\n" + "\n" * 2_500 + "3\n")) == [1, *[None] * 2_500, 3]
    assert x(save("x,g\n1,a\n,\n\n3,b\n")) == [1, None, 3]
    assert x(workbook(save, Data=[["x"], [1], [], [3]])) == [1, None, 3]


def test_partition_folders_are_columns(save, tmp_path):
    data = {"y": [1, 2, 3], "year": [2020, 2021, 2021], "g": ["a b", None, "c/d"]}
    pd.DataFrame(data).to_parquet(tmp_path / "sales", partition_cols=["year", "g"])
    assert columns(tmp_path / "sales/year=2020/*/*.parquet") == {n: v[:1] for n, v in data.items()}
    assert columns(tmp_path / "sales/**/*.parquet") == columns(tmp_path / "sales") == data


def test_short_rows(save):
    found = columns(save("y,x\n1,2\n3\n4,5\n"))
    assert found["x"] == [2, None, 5]
    assert "fewer cells" in found.notes
    with pytest.raises(PlainfitError, match="Too few cells in line 3"):
        columns(read(save("y x z\n1 2 3\n4   6\n"), separator=" "))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "is empty"),
        ("\n ,\n", "t.csv", "is empty"),
        ("y,x\n\n", "t.csv", "a header but no rows"),
        ("y,x,y\n1,2,3\n", "t.csv", "columns 1 and 3"),
        ("y x\n1 2\n", "t.txt", "separator=' '"),
        ("1.5,2\n3,4\n", "t.csv", "no header.*names="),
        (b"y,g\n" + b"1,a\n" * 9_000 + b"1,\xe9\n", "t.csv", "not UTF-8"),
        (gzip.compress(b"y,g\n" + b"1,a\n" * 90_000)[:-30], "t.csv.gz", "gzip.*cut short"),
        (b"PAR1 and no more", "t.parquet", "Parquet.*cut short"),
        (b"ARROW1 and no more", "t.arrow", "Arrow.*cut short"),
        (b"PK\x03\x04 and no more", "t.xlsx", "workbook.*cut short"),
        (b"no more", "t.dta", "Stata.*cut short"),
        ('{"y": 1, "g": "a"}\n{"y": ', "t.jsonl", "JSON Lines.*cut short"),
        ('{"y": 1}\n{"y": NaN}\n', "t.jsonl", "bare NaN"),
        (b"PK\x03\x04", "t.zip", "Unpack"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_broken_file_is_refused(save, content, name, message):
    with pytest.raises(PlainfitError, match=message):
        columns(save(content, name), "y", everything=True)


def test_bad_paths_and_options(tmp_path):
    (tmp_path / "houses.csv").write_text(CLEAN)
    for path, message in [
        ("house.csv", "Did you mean"),
        ("*.tsv", "No file matches"),
    ]:
        with pytest.raises(PlainfitError, match=message):
            read(tmp_path / path)
    bad = {"separator": ";;", "decimal": ";", "encoding": "hex", "header_row": 0, "date_order": "x"}
    for option, value in [*bad.items(), ("header_row", 9), ("sheet", "a")]:
        with pytest.raises(PlainfitError, match=option):
            columns(read(tmp_path / "houses.csv", **{option: value}))


@pytest.mark.parametrize("name", ["t[1].parquet", "t[1].arrow", "t.arrows", "t[1].jsonl", "t.json"])
def test_typed_formats(save, name):
    data = EXPECTED | {"x": [1 / 3, 3e-12, None], "d": [datetime.date(1970, 1, 3)] * 3}
    frame, stream = pl.DataFrame(data), io.BytesIO()
    writers = {"parquet": "parquet", "arrow": "ipc", "arrows": "ipc_stream", "jsonl": "ndjson"}
    getattr(frame, "write_" + writers.get(name.split(".")[1], "json"))(stream)
    assert columns(save(stream.getvalue(), name)) == data | {"d": [2, 2, 2]}


def test_json_lines_follow_the_rules_for_cells(save):
    lines = '{"y": 1}\n' * 3_000 + '{"y": 2.5}\n{"y": "NA"}\n{}\n'
    assert columns(save(gzip.compress(lines.encode()), "t.jsonl.gz"))["y"][-3:] == [2.5, None, None]
    with pytest.raises(PlainfitError, match="'two' in row 3004"):
        columns(save(lines + '{"y": "two"}\n', "t.jsonl"), "y")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\n \n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_lines_with_any_line_ends_and_blank_lines(save, end, encoding):
    lines = [f'{{"y": {row}, "g": "é{row % 2}", "tags": [1]}}' for row in range(1_200)]
    found = columns(save(end.join(lines).encode(encoding), "t.jsonl"))
    assert found == {"y": list(range(1_200)), "g": ["é0", "é1"] * 600}
    with pytest.raises(PlainfitError, match="'two' in row 1201"):
        columns(save(end.join([*lines, '{"y": "two"}']).encode(encoding), "t.jsonl"), "y")


def test_standard_input(save, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    source = read("-")
    assert columns(source, "y")["y"] == EXPECTED["y"]
    assert columns(source) == EXPECTED


def test_several_files(save, tmp_path):
    first, _, last = (
        save("y,g\n1,a\n", "1.csv"),
        save("y,g\n", "2.csv"),
        save("G;y\nb;2\n", "3.csv"),
    )
    source = read(tmp_path / "*.csv")
    save("y,other\n3,c\n", "4.csv")
    assert columns(source) == columns([first, last]) == {"y": [1, 2], "g": ["a", "b"]}
    with pytest.raises(PlainfitError, match=r"columns differ: 1.csv has 'g', but 4.csv"):
        columns(tmp_path / "*.csv", "y", "g")
    assert "1.csv and 4.csv differ" in columns(tmp_path / "*.csv", "y").notes
    pl.DataFrame({"y": [5]}).write_parquet(tmp_path / "5.parquet")
    assert columns([tmp_path / "5.parquet", first], "y")["y"] == [5, 1]


def test_a_small_file_is_parsed_once_and_outlives_its_path(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text(CLEAN)
    source = read(path)
    first = columns(source, "y")
    path.unlink()
    assert columns(source, "y").blocks[0] is first.blocks[0]
    assert columns(source) == EXPECTED


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_parts_can_be_pickled_and_hold_the_rows_in_order(tmp_path, monkeypatch, name):
    monkeypatch.setattr(files, "SMALL_BYTES", 0)
    monkeypatch.setattr(delimited, "PART_BYTES", 3_000)
    monkeypatch.setattr(scans, "PART_CELLS", 500)
    monkeypatch.setattr(base, "block_rows", lambda columns: 100)
    frame = pl.DataFrame({"y": [*range(1_000), 499_500], "g": ["a\nb"] * 1_000 + ["Total"]})
    getattr(frame, "write_" + name[2:])(tmp_path / name)
    table = columns(tmp_path / name, "y", "g").table
    parts = [Read(pickle.loads(pickle.dumps(part))) for part in table.parts()]
    assert len(parts) > 2
    assert [y for part in parts for y in part["y"]] == [*range(1_000), None]
    assert parts[-1].notes == Read(table).notes


def workbook(save, **sheets):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return save(stream.getvalue(), "book.XLSX")


def test_a_workbook_keeps_every_digit_and_every_word(save):
    rows = [[], ["Sales"], ["y", "mixed", 2020, "g", "d", "b"]]
    rows += [[3e-12, 1 / 3, 1, 7, datetime.date(1970, 1, 3), True]]
    rows += [["?", "$1,200", 2, "NA", None, False], [0.125, 1.234, 4, "a", None, True]]
    rows += [[1, 3e-12, 5, "b", None, True]]
    assert columns(workbook(save, Data=rows), "y", "mixed", "2020", "g", "d", "b") == {
        "y": [3e-12, None, 0.125, 1],
        "mixed": [1 / 3, 1200, 1.234, 3e-12],
        "2020": [1, 2, 4, 5],
        "g": ["7", "NA", "a", "b"],
        "d": [2, None, None, None],
        "b": [1, 0, 1, 1],
    }
    typed = workbook(save, Data=[["y"], ["1.234"], ["1.234,5"], ["2,5"], [1.234]])
    assert columns(read(typed, decimal=","))["y"] == [1234, 1234.5, 2.5, 1.234]
    assert columns(workbook(save, Data=[["y", "x"], ["1.234", "2,5"]]), "y")["y"] == [1234]
    with pytest.raises(PlainfitError, match="'oops' in row 3002 "):
        columns(workbook(save, Data=[["y"], *[[1.5]] * 3_000, ["oops"]]), "y")


def test_the_sheet_is_the_one_that_holds_the_columns(save):
    path = workbook(save, About=[["Notes"]], Blank=[], A=[["y", "x"], [1, 2]], B=[["y"], [3]])
    assert columns(path, "y", "x") == {"y": [1], "x": [2]}
    assert columns(read(path, sheet="b")) == columns(read(path, sheet=4)) == {"y": [3]}
    with pytest.raises(
        PlainfitError, match=r"(?s)several sheets with 'y'.*A: y and x.*B: y.*sheet="
    ):
        columns(path, "y")
    with pytest.raises(PlainfitError, match=r"No sheet 'C'.*'About', 'Blank', 'A' and 'B'"):
        columns(read(path, sheet="C"))


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_stata_and_spss(save, suffix):
    path = save(b"", f"t.{suffix}")
    frame = pd.DataFrame({"y": [1.5, None, 9], "size": [2, 1, 2], "s": ["a", "b", ""]})
    labels = {"size": {1: "small", 2: "big"}, "y": {9: "top"}}
    getattr(pyreadstat, f"write_{suffix}")(frame, str(path), variable_value_labels=labels)
    found = columns(path)
    assert found == {"y": [1.5, None, 9], "size": ["big", "small", "big"], "s": ["a", "b", None]}
    assert found.table.types["size"].levels == ("small", "big")


def test_stata_columns_that_were_not_named_at_first_are_read_later(tmp_path):
    frame = pd.DataFrame({"y": [3.0, 5, 4], "x": [1.5, 2, 7], "g": [1.0, 2, 1]})
    labels = {"g": {1: "a", 2: "b c"}}
    pyreadstat.write_dta(frame, str(tmp_path / "t.dta"), variable_value_labels=labels)
    source = read(tmp_path / "t.dta")
    assert columns(source, "y") == {"y": EXPECTED["y"]}
    assert columns(source) == EXPECTED
