"""`read(...).table()`, and reading options for tables in memory."""

import datetime

import dask.dataframe as dd
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plainfit
from plainfit import PlainfitError
from plainfit.data import base
from plainfit.data.formats import files

MESSY = """Sales by shop

Shop;Staff;Revenue;Opened;Own
North;3;1.250,50 €;25/03/2020;true
;;;;
South;5;2.010,00 €;01/04/2021;false
East;?;700,00 €;;true
West;8;3.400,25 €;02/01/2019;
Total;16;7.360,75 €;;
"""
CLEAN = pl.DataFrame(
    {
        "Shop": ["North", "South", "East", "West"],
        "Staff": [3, 5, None, 8],
        "Revenue": [1250.5, 2010, 700, 3400.25],
        "Opened": pl.Series(["2020-03-25", "2021-04-01", None, "2019-01-02"]).str.to_date(),
        "Own": [True, False, True, None],
    }
)


@pytest.mark.parametrize("small_bytes", [0, 1_000])
def test_the_table_is_the_clean_one_and_fits_alike(tmp_path, monkeypatch, small_bytes):
    monkeypatch.setattr(files, "SMALL_BYTES", small_bytes)
    path = tmp_path / "sales.csv"
    path.write_text(MESSY, encoding="utf-8")
    table = plainfit.read(path).table()
    assert_frame_equal(table, CLEAN)
    ours, theirs = (plainfit.fit("Revenue ~ Staff", data) for data in (table, path))
    assert_frame_equal(ours.coefficients(), theirs.coefficients())


def test_a_column_has_one_type_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 100)
    path = tmp_path / "t.csv"
    path.write_text("n,x,t\n" + "1,2,2020-01-02\n" * 2_000 + ",2.5,2020-01-02 06:30\n")
    table = plainfit.read(path).table()
    assert table.dtypes == [pl.Int64, pl.Float64, pl.Datetime("us")]
    assert table.row(-1) == (None, 2.5, datetime.datetime(2020, 1, 2, 6, 30))


def test_declared_levels_single_precision_and_a_named_index_are_kept():
    size = pd.Categorical(["big", "small"], ["small", "medium", "big"])
    frame = pd.DataFrame({"size": size, "x": pd.array([0.1, 2], "float32"), "tags": [[1], [2]]})
    table = plainfit.read(frame.set_index(pd.Index([7, 4], name="id"))).table()
    levels = pl.Enum(["small", "medium", "big"])
    assert table.schema == {"size": levels, "x": pl.Float32, "id": pl.Int64}


def test_stray_cells_and_repeated_names_are_not_lost_in_silence(tmp_path):
    with pytest.raises(PlainfitError, match="'call'"):
        plainfit.read({"x": ["1", "2", "call"]}).table()
    kept = plainfit.read({"x": ["1", "2", "call"]}, stray="missing").table()
    assert kept["x"].to_list() == [1, 2, None]
    (tmp_path / "t.csv").write_text("a,b,a\n1,2,3\n")
    with pytest.raises(PlainfitError, match="Duplicate"):
        plainfit.read(tmp_path / "t.csv").table()


def test_long_identifiers_and_zones_are_exact(monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 2)
    ids = [7, None, 2**62 + 1, 2**62 + 2, None, 2**62 + 3]
    times = pl.Series([datetime.datetime(2024, 3, 1)] * 6).dt.replace_time_zone("Asia/Tokyo")
    frame = pl.DataFrame({"y": [1, 2, 4, 7, 8, 3], "id": ids, "t": times})
    assert_frame_equal(plainfit.read(frame).table(), frame)
    nearest = plainfit.fit("y ~ C(id)", frame).similar({"id": 2**62 + 2}, k=2)
    assert nearest.select("id", "distance").rows() == [(2**62 + 2, 0), (7, 1)]


def dask_frame(columns):
    return dd.from_pandas(pd.DataFrame(columns), npartitions=2)


@pytest.mark.parametrize("make", [dict, pl.DataFrame, pl.LazyFrame, pd.DataFrame, dask_frame])
def test_a_table_in_memory_takes_reading_options(make):
    data = make({"y": ["1.000", "3.000", "9.000", "7.000"], "x": [0, 1, -999, 3]})
    given = plainfit.read(data, decimal=",", missing=-999)
    assert given.table().rows() == [(1000, 0), (3000, 1), (9000, None), (7000, 3)]
    assert plainfit.fit("y ~ x", given).coefficients()["estimate"][1] == pytest.approx(2000)
    for option in ({"sheet": 1}, {"separator": ";"}, {"encoding": "cp1252"}, {"labels": False}):
        with pytest.raises(PlainfitError, match=f"{next(iter(option))} does not apply"):
            plainfit.read(data, **option)


def test_a_table_of_over_a_thousand_columns():
    columns = {f"x{at}": [at + 0.5, 0.0] for at in range(1_001)}
    assert plainfit.read(columns).table().to_dict(as_series=False) == columns
