"""Tables in memory, from every library."""

import datetime
import decimal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from reading_support import Read, columns

import plainfit
from plainfit.blocks import ColumnType
from plainfit.data import array_source, as_source, base, label_notes
from plainfit.data.base import MissingColumn, Request
from plainfit.errors import PlainfitError

DATA = {
    "x": [1.5, None, 3.0, -2.0],
    "count": [1, 2, None, 7],
    "town": ["b", " a", None, "a"],
    "pool": [True, None, False, True],
    "sold": [datetime.datetime(1970, 1, 3), datetime.datetime(1969, 12, 31, 12), None, None],
}
EXPECTED = DATA | {"town": ["b", "a", None, "a"], "sold": [2, -0.5, None, None]}
KINDS = {"x": "number", "count": "number", "town": "category", "pool": "boolean", "sold": "date"}

MAKERS = {
    "dict": dict,
    "rows": lambda data: pl.DataFrame(data).to_dicts(),
    "polars": pl.DataFrame,
    "polars in pieces": lambda data: pl.concat(pl.DataFrame(data).iter_slices(3), rechunk=False),
    "polars categorical": lambda data: pl.DataFrame(data).cast({"town": pl.Categorical}),
    "polars enum": lambda data: pl.DataFrame(data).cast({"town": pl.Enum(["b", "a", " a"])}),
    "lazy": pl.LazyFrame,
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
    "arrow dictionary": lambda d: pa.table(d | {"town": pa.array(d["town"]).dictionary_encode()}),
    "pandas": pd.DataFrame,
    "pandas objects": lambda data: pd.DataFrame(data, dtype=object),
    "pandas nullable": lambda data: pd.DataFrame(data).convert_dtypes(),
    "pandas on arrow": lambda data: pd.DataFrame(data).convert_dtypes(dtype_backend="pyarrow"),
    "pandas categorical": lambda data: pd.DataFrame(data).astype({"town": "category"}),
    "dict of series": lambda data: dict(pd.DataFrame(data).items()),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
@pytest.mark.parametrize("rows", [3, 1000])
def test_every_library_gives_the_same_columns(make, rows, monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: rows)
    found = columns(make(DATA))
    assert found == EXPECTED
    assert found.kinds == KINDS
    assert len(found.blocks) == (2 if rows == 3 else 1)


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_a_long_table_has_a_short_sample(make):
    long = {name: values * 700 for name, values in DATA.items()}
    sample = as_source(make(long)).open(Request((), everything=True)).sample()
    assert 256 <= sample.rows <= 512
    assert len(sample.columns["x"]) == len(sample.columns["town"].codes) == sample.rows


def test_pandas_needs_no_pyarrow_and_other_input_imports_neither():
    script = """
import sys
sys.modules["pyarrow"] = None
from reading_support import columns
assert columns({"g": ["a", "b"]}) == {"g": ["a", "b"]} and "pandas" not in sys.modules
import pandas as pd
frame = pd.DataFrame({"g": ["a", None], "n": pd.array([1, None]), "c": pd.Categorical([4, 6])})
assert columns(frame) == {"g": ["a", None], "n": [1, None], "c": ["4", "6"]}
"""
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[1], check=True)


def test_scalars_are_one_row_or_are_repeated():
    assert columns({"x": 2, "g": "ab", "z": None}) == {"x": [2], "g": ["ab"], "z": [None]}
    assert columns({"x": [2, 5], "g": "a"}) == {"x": [2, 5], "g": ["a", "a"]}
    assert columns(pd.DataFrame({"x": [2], "g": ["a"]}).iloc[0]) == {"x": [2], "g": ["a"]}


def test_numpy_and_less_common_types():
    records = np.array([(1.5, "a", b"u"), (2, "b", b"v")], [("x", "f4"), ("g", "U1"), ("s", "S1")])
    assert columns(records) == {"x": [1.5, 2], "g": ["a", "b"], "s": ["u", "v"]}
    assert columns(records).table.types["x"].single
    assert columns({"x": np.ma.array([1, 2], mask=[0, 1])}) == {"x": [1, None]}
    odd = {"d": [decimal.Decimal("1.25")], "t": [datetime.timedelta(hours=36)]}
    for data in (odd, pl.DataFrame(odd), pd.DataFrame(odd), pa.table(odd)):
        assert columns(data) == {"d": [1.25], "t": [1.5]}
    zoned = pd.DataFrame({"t": pd.to_datetime(["1970-01-02 06:00+06:00"])})
    assert columns(zoned) == columns(pl.from_pandas(zoned)) == {"t": [1]}


def test_numbers_are_views_and_are_read_only():
    values = np.random.default_rng(0).normal(size=(100_000, 2))
    column = np.ascontiguousarray(values[:, 0])
    pieces = [pl.Series("x", column[:40_000]), pl.Series("x", column[40_000:])]
    for data in (
        pl.DataFrame({"x": column}),
        pl.concat(pieces, rechunk=False).to_frame(),
        pd.DataFrame({"x": column}, copy=False),
        pa.table({"x": column}),
    ):
        for block in columns(data, "x").blocks:
            assert np.shares_memory(block.columns["x"], column)
            assert not block.columns["x"].flags.writeable
    view = columns(array_source({"x": values[:, 1]}), "x").blocks[0].columns["x"]
    assert np.shares_memory(view, values)
    assert values.flags.writeable


def test_text_with_pandas_own_missing_value_and_no_arrow():
    text = pd.array(["a", None, "b"], dtype=pd.StringDtype("python"))
    assert columns(pd.DataFrame({"g": text}))["g"] == ["a", None, "b"]


@pytest.mark.skipif(pd.__version__.startswith("2."), reason="pandas 2 edits shared memory")
def test_later_edits_do_not_reach_the_source():
    polars, pandas = pl.DataFrame({"x": [1.0, 2.0]}), pd.DataFrame({"x": [1.0, 2.0]})
    arrays, lists = {"x": np.array([1.0, 2.0])}, {"x": [1.0, 2.0]}
    sources = [as_source(data) for data in (polars, pandas, arrays, lists)]
    polars[0, "x"] = pandas.loc[0, "x"] = arrays["x"][0] = lists["x"][0] = 9.0
    assert [columns(source)["x"] for source in sources] == [[1, 2]] * 4


def test_declared_orders_are_kept():
    order = ["low", "mid", "high"]
    pandas = pd.DataFrame({"g": pd.Categorical(["high", "low"], order, ordered=True)})
    polars = pl.DataFrame({"g": ["high", "low"]}, {"g": pl.Enum(order)})
    for data in (pandas, polars, pa.table(pandas)):
        assert columns(data).table.types["g"].levels == tuple(order)


@pytest.mark.parametrize("levels", [3, 300, 30_000])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_many_rows_of_labels_with_rare_ones_and_nulls(levels, dtype):
    drawn = np.random.default_rng(levels).integers(levels, size=40_000)
    labels = [f"a label longer than twelve bytes {code}" for code in drawn]
    labels[7], labels[39_001] = None, "rare"
    assert columns(pl.DataFrame({"g": labels}, {"g": dtype}))["g"] == labels


@pytest.mark.parametrize("repeats", [1, 2_000])
def test_odd_objects_among_labels(repeats):
    cells = ["a\ud800", "a", float("nan"), None, 1, True, 2.5] * repeats
    labels = ["a\\ud800", "a", None, None, "1", "True", "2.5"] * repeats
    for data in ({"g": cells}, pd.DataFrame({"g": cells}, dtype=object)):
        assert columns(data, "g", as_labels=frozenset("g"))["g"] == labels
    assert list(columns({"a\ud800": [1]})) == ["a\\ud800"]
    with pytest.raises(PlainfitError, match="not valid Unicode"):
        columns({"a\ud800": [1]}, "a\ud800")


def test_a_named_index_is_read_when_it_is_asked_for():
    frame = pd.DataFrame(DATA).set_index(["town", "sold"])
    assert columns(frame, "town", "sold") == {name: EXPECTED[name] for name in ("town", "sold")}
    assert list(columns(frame)) == ["x", "count", "pool"]


def test_remembered_kinds_are_applied():
    def applied(kind, values):
        return columns({"v": values}, "v", types={"v": ColumnType(kind)})["v"]

    assert applied("category", [4, 4.0, 2.5, None]) == ["4", "4", "2.5", None]
    assert applied("category", ["4", "007"]) == ["4", "007"]
    assert applied("category", [datetime.date(2020, 1, 2)]) == ["2020-01-02"]
    assert applied("number", ["2", "1,200", None, 1.125]) == [2, 1200, None, 1.125]
    assert applied("number", pd.Categorical([4, 6])) == [4, 6]
    assert applied("date", ["1970-01-03", datetime.date(1970, 1, 5), None]) == [2, 4, None]
    assert applied("boolean", ["yes", "False", 1, None]) == [1, 0, 1, None]
    for kind in ("number", "date", "boolean", "category"):
        assert applied(kind, None) == [None]
    for kind, value in [("number", "two"), ("date", 5), ("boolean", 2)]:
        with pytest.raises(PlainfitError, match=f"'{value}' in row 1 .* the model needs"):
            applied(kind, value)


def test_opening_again_and_missing_columns():
    source = as_source(pl.DataFrame({"Price": [1], "x": [2], "tags": [[1]]}))
    assert as_source(source) is source
    assert Read(source.open(Request(("price",)))) == {"price": [1]}
    assert list(Read(source.open(Request(("x",), everything=True)))) == ["Price", "x"]
    with pytest.raises(MissingColumn) as raised:
        source.open(Request(("z",)))
    assert raised.value.available == ("Price", "x", "tags")
    with pytest.raises(PlainfitError, match=r"'tags' .* holds List"):
        source.open(Request(("tags",)))


def test_an_empty_frame_has_one_empty_block():
    for data in (pl.DataFrame(DATA)[:0], pl.LazyFrame(DATA).head(0), pd.DataFrame(DATA)[:0]):
        assert [block.rows for block in columns(data).blocks] == [0]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (5, "type int"),
        (None, "type NoneType"),
        ([], "an empty list"),
        (np.ones((2, 2)), "fit_arrays"),
        ({"x": [1, 2], "y": [1]}, "one value for each row"),
        ({"x": {1: 2}}, "as a list"),
        ({"x": np.ones((2, 2))}, r"shape \(2, 2\)"),
        ({"x": [1j]}, "complex"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "columns 1 and 2"),
        (pl.LazyFrame({"x": ["a"]}).cast(pl.Int8), "could not compute"),
    ],
)
def test_what_is_not_a_table_is_refused(data, message):
    with pytest.raises(PlainfitError, match=message):
        columns(data, "x")


def test_label_notes():
    assert label_notes("town", ["Bangor", "Orono"]) == []
    (note,) = label_notes("pool", ["None", "NA", "Good"])
    assert "'NA' and 'None' are kept as levels" in note
    (note,) = label_notes("road", ["St", "St.", "st", "Ave"])
    assert "'St' / 'St.' / 'st'" in note
    (note,) = label_notes("weight", [f"{k}.5 kg" for k in range(9)])
    assert "have a unit" in note


@pytest.mark.parametrize("rows", [600, 5_000])
def test_long_ids_in_a_list_with_gaps_stay_apart(rows):
    ids = [10**18 + k % 100 if k % 501 else None for k in range(rows)]
    assert plainfit.read({"id": ids}).table()["id"].to_list() == ids
