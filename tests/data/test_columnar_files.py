"""Parquet and Arrow files as pandas, Spark and others write them."""

import datetime
import gzip
import pickle

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from reading_support import Read, columns

import plainfit
from plainfit import PlainfitError
from plainfit.data.base import Request
from plainfit.data.formats import files

Y, X = [3.0, 5, 4, 8, 9, 12, 11, 15], list(range(1, 9))
SLOPE = 1.6547619048  # R's
FRAME = pd.DataFrame({"y": Y, "x": X})


def estimates(formula, data):
    return dict(plainfit.fit(formula, data).coefficients().select("term", "estimate").rows())


@pytest.fixture(params=["small.parquet", "large.parquet", "large.arrow", "small.arrows"])
def save(request, tmp_path, monkeypatch):
    if request.param.startswith("large"):
        monkeypatch.setattr(files, "SMALL_BYTES", 0)
    path = tmp_path / request.param

    def write(table):
        table = pa.table(table)
        if path.suffix == ".parquet":
            pq.write_table(table, path, row_group_size=3)
        else:
            new = pa.ipc.new_file if path.suffix == ".arrow" else pa.ipc.new_stream
            with new(path, table.schema) as writer:
                writer.write_table(table, max_chunksize=3)
        return path

    return write


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([2, 7, 1, 8, 2, 8, 1, 9]),
        pd.Index([2, 7, 1, 8, 2, 8, 1, 9], name="id"),
        pd.RangeIndex(10, 26, 2, name="id"),
        pd.MultiIndex.from_arrays([list("aabbccab"), [2, 7, 1, 8, 2, 8, 1, 9]], names=["g", "id"]),
    ],
)
def test_a_stored_index_is_used_only_by_name(save, index):
    path = save(FRAME.set_axis(index))
    found = estimates("y ~ .", path)
    assert len(found) == 2 and found["x"] == pytest.approx(SLOPE)
    assert plainfit.describe(path)["column"].to_list() == ["y", "x"]
    assert plainfit.read(path).table().columns == ["y", "x", *filter(None, index.names)]
    if "id" in index.names:
        assert columns(path, "id")["id"] == index.get_level_values("id").tolist()


@pytest.mark.parametrize("from_pandas", [True, False])
def test_a_category_keeps_its_stored_order(save, from_pandas):
    cells = ["high", "high", "high", "low", "mid", "low", "mid", "low"]
    size = pd.Categorical(cells, ["low", "mid", "high"], ordered=True)
    path = save(FRAME.assign(g=size) if from_pandas else {"y": Y, "g": pa.array(size)})
    found = estimates("y ~ g", path)
    assert list(found.values()) == pytest.approx([35 / 3, 10 - 35 / 3, 4 - 35 / 3])
    assert plainfit.read(path).table()["g"].dtype == pl.Enum(["low", "mid", "high"])


def test_the_order_holds_across_files_that_are_empty_or_begin_with_a_gap(tmp_path):
    for name, cells in (("a", []), ("b", [None, "high"]), ("c", ["low"])):
        size = pd.Categorical(cells, ["low", "mid", "high"], ordered=True)
        pd.DataFrame({"g": size}).to_parquet(tmp_path / f"{name}.parquet")
    for path in (tmp_path, tmp_path / "b.parquet"):
        assert plainfit.read(path).table()["g"].dtype == pl.Enum(["low", "mid", "high"])


def test_what_only_polars_writes(tmp_path):
    g = pl.Series(list("zzaazzaa"), dtype=pl.Categorical)
    frame = pl.DataFrame({"y": Y, "g": g})
    for each in (frame, frame.with_columns(id=pl.lit(1, pl.Int128))):
        each.write_parquet(tmp_path / "t.parquet")
        assert list(estimates("y ~ g", tmp_path / "t.parquet").values()) == pytest.approx(
            [9.5, -2.25]
        )


POINT = b"\x01\x01\x00\x00\x00" + bytes(16)


def test_an_unused_column_never_matters(save, capfd):
    geometry = pa.field("shape", pa.binary(), metadata={"ARROW:extension:name": "geoarrow.wkb"})
    table = pa.table(FRAME.assign(g=list("aabbccab"), span=pd.interval_range(0, 8), wkb=POINT))
    table = table.append_column(geometry, pa.array([POINT] * 8))
    table = table.append_column("tags", pa.array([[1]] * 8))
    table = table.append_column("wide", pa.array(X, pa.decimal256(50, 2)))
    path = save(table.drop_columns("wide") if save(table).suffix == ".arrows" else table)
    assert estimates("y ~ . - g", path)["x"] == pytest.approx(SLOPE)
    assert plainfit.read(path).table().columns == ["y", "x", "g"]
    assert plainfit.fit("y ~ x", path).similar({"x": 2}, k=1)["g"].to_list() == ["a"]
    with pytest.raises(PlainfitError, match=r"'shape' .* holds geometry"):
        plainfit.fit("y ~ shape", path)
    assert "panicked" not in capfd.readouterr().err


def test_a_type_that_polars_lacks(save):
    path = save({"y": Y, "x": X, "tags": pa.array([[1]] * 8, pa.list_view(pa.int8()))})
    assert estimates("y ~ .", path)["x"] == pytest.approx(SLOPE)


def test_a_zone_that_is_not_a_whole_hour(save, monkeypatch, capfd):
    monkeypatch.setenv("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "0")
    path = save(FRAME.assign(t=pd.date_range("1970-01-02 05:30", periods=8, tz="+05:30")))
    assert estimates("y ~ x", path)["x"] == pytest.approx(SLOPE)
    assert columns(path, "t") == {"t": X}
    assert "panicked" not in capfd.readouterr().err


def test_periods_are_their_first_moments(save):
    units = ["M", "2M", "Q", "Q-MAR", "Y", "Y-JUN", "W", "W-WED", "D", "h", "min", "s"]
    periods = {
        unit: pd.PeriodIndex(["1969-02-11", None, "2024-11-05"], freq=unit) for unit in units
    }
    found = plainfit.read(save(pd.DataFrame(periods).assign(y=1))).table()
    for unit, held in periods.items():
        first, _, last = held.to_timestamp()
        assert found[unit].cast(pl.Datetime).to_list() == [first, None, last], unit


def test_binary_text_is_text(save):
    path = save({"g": [b"a", "é".encode(), None, b"\xff"], "d": [b"1970-01-03"] * 4})
    assert plainfit.read(path).table().to_dict(as_series=False) == {
        "g": ["a", "é", None, "\\xff"],
        "d": [datetime.date(1970, 1, 3)] * 4,
    }


@pytest.mark.parametrize("suffix", ["dta", "sav", "parquet", "arrow"])
@pytest.mark.parametrize("small_bytes", [0, 10**6])
def test_any_format_may_be_gzipped(tmp_path, monkeypatch, suffix, small_bytes):
    monkeypatch.setattr(files, "SMALL_BYTES", small_bytes)
    plain = tmp_path / f"t.{suffix}"
    if suffix in ("dta", "sav"):
        getattr(pyreadstat, f"write_{suffix}")(FRAME, str(plain))
    else:
        (FRAME.to_parquet if suffix == "parquet" else FRAME.to_feather)(plain)
    (tmp_path / f"t.{suffix}.gz").write_bytes(gzip.compress(plain.read_bytes()))
    assert estimates("y ~ x", f"{plain}.gz")["x"] == pytest.approx(SLOPE)


def test_a_folder_is_its_tables_without_work_files(tmp_path):
    sales = tmp_path / "sales"
    kept = ["year=2023/a.parquet", "year=2024/_b.parquet"]
    skipped = ["_temporary/0/year=2024/c.parquet", "year=2024/.d.parquet", "year=2024/~$e.parquet"]
    for name in (*kept, *skipped, "_SUCCESS", "year=2024/_metadata"):
        (sales / name).parent.mkdir(parents=True, exist_ok=True)
        FRAME.to_parquet(sales / name)
    (sales / "README.md").write_text("Sales")
    expanded = [sales / name for name in (*kept, skipped[0], skipped[2], "_SUCCESS")]
    for path in (sales, sales / "**/*.parquet", sales / "*/*", expanded):
        assert columns(path, "year") == {"year": [2023] * 8 + [2024] * 8}
    for path in (sales / "year=2024/*.parquet", sales / "year=2024", sales / "_temporary/**/*"):
        assert columns(path, "year") == {"year": [2024] * 8}


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_folders_give_columns_in_any_format(tmp_path, name):
    for year, rows in ((2023, FRAME[:3]), (2024, FRAME[3:])):
        (folder := tmp_path / f"year={year}").mkdir()
        indexed = rows.set_index("x")
        (indexed.to_csv if name == "t.csv" else indexed.to_parquet)(folder / name)
    assert estimates("y ~ year", tmp_path)["year"] == pytest.approx(11 - 4)
    assert "year" in columns(folder / "*")
    assert "year" not in columns(folder / name)
    assert plainfit.read(folder / name).table()["year"].to_list() == [2024] * 5
    parts = plainfit.read(tmp_path).open(Request(("year",))).parts()
    assert Read(pickle.loads(pickle.dumps(parts[0]))) == {"year": [2023] * 3}


def test_a_link_in_a_folder_does_not_repeat_rows(tmp_path):
    (tmp_path / "year=2024").mkdir()
    FRAME.to_parquet(tmp_path / "year=2024/a.parquet")
    (tmp_path / "latest").symlink_to("year=2024", target_is_directory=True)
    assert columns(tmp_path, "year") == {"year": [2024] * 8}


def test_a_folder_that_is_not_one_table_is_refused(tmp_path):
    with pytest.raises(PlainfitError, match="holds no table"):
        plainfit.read(tmp_path)
    FRAME.to_parquet(tmp_path / "a.parquet")
    FRAME.to_csv(tmp_path / "a.csv")
    with pytest.raises(PlainfitError, match=r"several kinds: \*.csv and \*.parquet"):
        plainfit.read(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(PlainfitError, match="Delta table"):
        plainfit.read(tmp_path)
