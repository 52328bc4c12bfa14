"""`plainfit predict`, as a shell sees it."""

import csv
import json
import os
import shlex
import sys
from pathlib import Path

import polars as pl
import pytest
from pytest import approx

import plainfit
from plainfit.cli import main
from plainfit.data import base

DATA = pl.DataFrame(
    {
        "x": [1, 2, 3, 4, 5, 6, 7, 8],
        "y": [3, 5, 4, 8, 9, 12, 11, 15],
        "z": [2, 7, 1, 8, 2, 8, 1, 9],
        "g": list("aabbccab"),
    }
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.write_csv("a.csv")
    plainfit.fit("y ~ x + z", "a.csv").save("m.json")


@pytest.fixture
def run(capsys):
    def run(line, code=0):
        with pytest.raises(SystemExit) as ending:
            main(["predict", *shlex.split(line)])
        out, errors = capsys.readouterr()
        assert ending.value.code == code, errors
        assert not (out if code else errors)
        return " ".join((errors if code else out).split())

    return run


def test_one_case_in_words(run):
    # R's 90% prediction interval is 3.2133720512 to 6.38984708642.
    text = run("m.json z=3 x=2.5 colour=red --level 0.9 --actual 6.38984708642")
    assert "The predicted y is 4.802. 90% of such cases lie between 3.213 and 6.39." in text
    assert "1.588 above the prediction, and higher than in about 95% of such cases" in text
    assert "does not use colour" in text
    found = json.loads(run("m.json z=3 x=2,5 --decimal , --actual 3.2133720512 --json"))
    assert (found["prediction"], found["share_below"]) == approx((4.80160956881, 0.05))


@pytest.mark.parametrize("response", ["price", "log(price)", "I(-sqrt(price))"])
def test_an_actual_value_at_the_end_of_the_range(run, response):
    model = plainfit.fit(f"{response} ~ area", plainfit.example("ames"))
    model.save("m.json")
    high = model.predict({"area": 2000}, level=0.8)["high"][0]
    assert json.loads(run(f"m.json area=2000 --actual {high} --json"))["share_below"] == approx(0.9)
    least = model.predict({"area": 2000}, level=0.99)["low"][0]
    assert "lower than in over 99%" in run(f"m.json area=2000 --actual {least}")
    assert "is outside the data" in run("m.json area=2000 --actual -1000000")


def test_medians_filters_and_unseen_levels_are_said(run):
    plainfit.fit("log(y) ~ x + g", DATA, where="y < 15").save("m.json")
    text = run("m.json x=3 g=a --actual 5")
    assert "predicts a median" in text and "only inside the filter on the response: y < 15" in text
    assert "scaled to a mean" in run("m.json x=3 g=a --mean")
    text = run("m.json x=3 'g=z\x1b[2J' --actual 5")
    assert "no prediction" in text and r"'z\x1b[2J'" in text and "\x1b" not in text


def test_similar_rows(run):
    assert "Similar rows" in run("m.json x=3 z=1 --similar a.csv")
    nearest = json.loads(run("m.json x=3 z=1 --similar a.csv --json"))["similar"][0]
    assert (nearest["y"], nearest["distance"]) == (4, 0)


@pytest.mark.parametrize(("out", "read"), [("p.csv", pl.read_csv), ("p.parquet", pl.read_parquet)])
def test_a_file_streams_to_a_file(run, monkeypatch, out, read):
    monkeypatch.setattr(base, "block_rows", lambda columns: 100)
    new = pl.concat([DATA] * 100).with_columns(x=pl.when(pl.col("g") != "c").then("x"))
    new.write_csv("year=2024.csv")
    assert "Wrote 800 rows" in (text := run(f"m.json year=2024.csv --out {out} --keep g"))
    assert "no prediction: 200" in text
    assert read(out).drop("g").equals(plainfit.load("m.json").predict("year=2024.csv"))
    assert read(out)["g"].equals(new["g"])


def test_a_file_goes_to_a_pipe_as_csv_and_to_a_terminal_as_a_table(run, monkeypatch):
    assert run("m.json a.csv").startswith("prediction,low,high,note 2.2092439")
    assert json.loads(run("m.json a.csv --json"))["rows"][0]["prediction"] == approx(2.209243946)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "─ 2.209 " in run("m.json a.csv")


def test_text_stays_text_in_csv(run):
    ids = ["007", "=1+1", "@SUM(A1)", "+cmd|x", "-2+3", "-5", 'a,"b"\nc', "é"]
    table = DATA.rename({"x": "=x"}).with_columns(pl.Series("@id", ids))
    plainfit.fit("y ~ `=x`", table).save("m.json")
    table.with_columns(pl.col("=x") + 20).write_csv("new.csv")
    run("m.json new.csv --keep @id --out p.csv")
    with open("p.csv", encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header[0] == "'@id" and rows[0][-1].startswith("'=x is above")
    assert [row[0] for row in rows] == ["007", *(f"'{text}" for text in ids[1:5]), *ids[5:]]
    assert "14.17" in run("m.json =x=8")


def test_a_late_bad_row_leaves_the_old_file(run, monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 100)
    Path("new.csv").write_text("x,z\n" + "1,2\n" * 2000 + "tall,2\n")
    Path("p.csv").write_text("old")
    assert "'tall' in line 2002" in run("m.json new.csv --out p.csv", 2).replace("2,002", "2002")
    assert Path("p.csv").read_text() == "old" and len(os.listdir()) == 4
    run("m.json new.csv", 2)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("out", ["p.csv", "p.parquet"])
def test_a_full_disk(run, out):
    Path(out).symlink_to("/dev/full")
    assert "No space left" in run(f"m.json a.csv --out {out}", 2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("m.json", "The model needs x and z"),
        ("m.json x=1", "No column named 'z'"),
        ("m.json x=1 x=2", "given twice"),
        ("m.json x=1 z=2 Town", "put quotes around"),
        ("a.csv m.json", "not a plainfit model"),
        ("m.json a.csv --actual 3", "several rows"),
        ("m.json a.csv --actual 3 --out p.csv", "once for each"),
        ("m.json x=1 z=2 --actual nan", "finite"),
        ("m.json x=1 z=2 --actual 180k", "does not read as one value of y"),
        ("m.json x=1 z=2 --level 90", "between 0 and 1"),
        ("m.json a.csv --out a.csv", "being read"),
        ("m.json a.csv --out p.xlsx", ".csv or .parquet"),
        ("m.json a.csv --out no/p.csv", "Cannot write"),
        ("m.json a.csv --keep gg", "Did you mean 'g'"),
    ],
)
def test_refusals(run, line, message):
    assert message in run(line, 2)


def test_a_verdict_for_a_case_and_for_each_row_of_a_file(run, monkeypatch):
    text = run("m.json x=7 z=1 y=14 --actual y")
    assert "y of 14 is high" in text and "this case usual adds" in text and "not use" not in text
    found = json.loads(run("m.json x=7 z=1 --actual 14 --json"))
    assert sum(row["contribution"] for row in found["breakdown"]) == approx(found["prediction"])
    assert found["verdict"] == "high" and found["percentile"] > 90
    for _ in range(2):
        run("m.json a.csv --actual y --keep x --out p.csv")
    expected = plainfit.load("m.json").predict(DATA, actual="y")
    assert pl.read_csv("p.csv").drop("x", "note").equals(expected.drop("note"))
    assert "No column named 'why'" in run("m.json a.csv --actual why", 2)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "200")
    assert "actual percentile verdict note" in run("m.json a.csv --actual y")
