"""Conditions and labels on dates with zones, long integers, float32 and text with markers."""

import datetime as dt
import decimal
import pickle
from itertools import cycle
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pytest import approx

import plainfit
from plainfit import PlainfitError
from plainfit.data import base
from plainfit.data.formats import files
from plainfit.predict.prediction import PredictOptions
from plainfit.present.prediction_files import Batch

LOS_ANGELES = ZoneInfo("America/Los_Angeles")
ID = 1234567890123456783


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch, tmp_path):
    monkeypatch.setattr(base, "block_rows", lambda columns: 200)
    monkeypatch.setattr(files, "SMALL_BYTES", 0)
    monkeypatch.chdir(tmp_path)


def kept(data, where):
    """The count of the rows that meet a condition, and the sum of their y."""
    model = plainfit.fit("y ~ 1", data, where=where)
    return model.stats.n, round(model.coef["Intercept"] * model.stats.n)


def tallied(rows):
    return len(rows := list(rows)), sum(rows)


def hours(start, count, zone=LOS_ANGELES):
    first = dt.datetime(*start, tzinfo=zone).astimezone(dt.UTC)
    return [(first + dt.timedelta(hours=hour)).astimezone(zone) for hour in range(count)]


def timed(form, times):
    frame = pd.DataFrame({"t": times, "y": range(len(times))})
    if form == "csv":
        frame.to_csv("t.csv", index=False)
        return "t.csv"
    if form == "parquet":
        pq.write_table(pa.Table.from_pandas(frame), "t.parquet")
        return "t.parquet"
    if form == "lists":
        return {"t": times, "y": list(range(len(times)))}
    return {"pandas": lambda f: f, "arrow": pa.Table.from_pandas, "polars": pl.from_pandas}[form](
        frame
    )


FORMS = ["pandas", "arrow", "parquet", "csv", "lists", "polars"]


@pytest.mark.parametrize("form", FORMS)
def test_new_times_in_utc_are_the_same_moments(form):
    times = hours((2024, 3, 1), 72)
    model = plainfit.fit("y ~ t", timed("pandas", times))
    new = timed(form, [time.astimezone(dt.UTC) for time in times])
    assert model.predict(new)["prediction"].to_list() == approx(list(range(72)), abs=1e-6)


@pytest.mark.parametrize("spelling", ["%b %Y", "%Y-%m", "%m/%d/%Y", "%Y-%m-%d %H:%M"])
@pytest.mark.parametrize("where", ['d != "2021-02"', 'd not in ["2021-02-01"]'])
def test_dates_that_serve_as_labels_are_still_matched_as_dates(spelling, where):
    days = [dt.date(2021, month, 1).strftime(spelling) for month in (1, 2, 3)] * 4
    data = plainfit.read({"d": days, "y": list(range(12))}, date_order="mdy")
    for formula, cluster in [("y ~ C(d)", None), ("y ~ 1", "d")]:
        assert plainfit.fit(formula, data, where=where, cluster=cluster).stats.n == 8


def test_files_in_utc_and_in_another_zone_keep_their_moments():
    times = hours((2024, 3, 1), 6)
    timed("pandas", times).to_parquet("a.parquet")
    timed("pandas", [time.astimezone(dt.UTC) for time in times]).to_parquet("b.parquet")
    assert plainfit.read("?.parquet").table()["t"].to_list() == times * 2


def test_a_column_with_no_zone_is_in_that_of_the_column_it_meets():
    frame = timed("pandas", hours((2024, 3, 1), 72)).assign(day=dt.datetime(2024, 3, 2))
    for where in ("t >= day", "t - day >= 0", "day - 1 <= t - 1"):
        assert kept(frame, where) == tallied(range(24, 72))
    frame["day"] = frame["day"].dt.tz_localize("UTC")
    assert kept(frame, "t >= day") == tallied(range(16, 72))


@pytest.mark.parametrize("form", FORMS)
def test_a_date_is_in_the_zone_of_its_column(form):
    times = hours((2024, 3, 1), 72)
    assert kept(timed(form, times), 't >= "2024-03-02"') == tallied(range(24, 72))
    # The clocks go forward on 10 March, long after the rows that are sampled.
    times = hours((2024, 2, 1), 1_200)
    data, clocks = timed(form, times), [time.replace(tzinfo=None) for time in times]
    after = clocks.index(dt.datetime(2024, 3, 11))
    assert kept(data, 't >= "2024-03-11"') == tallied(range(after, 1_200))
    assert kept(data, 't == "2024-03-11 02:00"') == (1, after + 2)
    assert kept(data, 't in ["2024-02-02", "2024-03-11"]') == (2, 24 + after)
    assert kept(data, 't == "2024-03-11T07:00Z"') == (1, after)
    for term in ('I(t - "2024-03-11")', 'center(t, "2024-03-11")'):
        assert list(plainfit.fit(f"y ~ {term}", data).coef.values()) == approx([after, 24])


@pytest.mark.parametrize("form", FORMS[:-1])
def test_a_fixed_offset_is_a_zone(form):
    times = hours((2024, 3, 1), 72, dt.timezone(dt.timedelta(hours=5, minutes=30)))
    assert kept(timed(form, times), 't < "2024-03-02"') == tallied(range(24))


def test_times_in_several_zones_need_an_offset():
    cells = [f"2024-03-01T{hour:02}:00{('-08', '+01')[hour % 2]}:00" for hour in range(24)]
    data = {"t": cells, "y": range(24)}
    with pytest.raises(PlainfitError, match=r"(?s)names no zone.*2024-03-01 12:00:00Z"):
        kept(data, 't >= "2024-03-01 12:00"')
    later = [h for h in range(24) if h + (8, -1)[h % 2] >= 12]
    assert kept(data, 't >= "2024-03-01 12:00:00Z"') == tallied(later)


def test_a_midnight_that_the_clocks_skip_starts_its_day():
    times = hours((2018, 11, 3), 47, ZoneInfo("America/Sao_Paulo"))
    assert kept(timed("polars", times), 't >= "2018-11-04"') == tallied(range(24, 47))


def test_levels_and_new_rows_are_in_local_time():
    data = timed("polars", hours((2024, 11, 3), 4) * 2)
    model = plainfit.fit('y ~ C(t, base="2024-11-03")', data)
    names = ["2024-11-03T01:00", "2024-11-03T01:00-08:00", "2024-11-03T02:00"]
    assert list(model.coef)[1:] == [f"C(t)[{name}]" for name in names]
    assert model.predict({"t": names})["prediction"].to_list() == approx([3, 4, 5])

    model = pickle.loads(
        pickle.dumps(plainfit.fit("y ~ t", timed("pandas", hours((2024, 3, 9), 72))))
    )
    naive = dt.datetime(2024, 3, 11)
    for new in (
        "2024-03-11",
        [naive],
        pl.Series([naive]),
        pl.Series([naive.date()]),
        "2024-03-11T07:00Z",
    ):
        assert model.predict({"t": new})["prediction"][0] == approx(47)


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y%m%dT000000",
        "%Y%m%dT0000Z",
        "%m/%Y",
        "%Y-%m",
        "%Y/%m",
        "%b %Y",
        "%B %Y",
        "%b-%y",
        "%YM%m",
    ],
)
def test_months_and_compact_times_are_dates(spelling):
    months = [dt.date(2014 + k // 12, k % 12 + 1, 1) for k in range(30)]
    data = {"d": [month.strftime(spelling) for month in months], "y": range(30)}
    assert kept(data, 'd >= "2015-03-01"') == kept(data, 'd >= "2015-03"') == tallied(range(14, 30))
    slope = np.polyfit([month.toordinal() for month in months], range(30), 1)[0]
    assert plainfit.fit("y ~ d", data).coef["d"] == approx(slope)


@pytest.mark.parametrize("spelling", ["{0}/{1}", "{0}-{1}", "{1}/{0}", "{1}-{0}"])
@pytest.mark.parametrize("rows", [2, 3_000])
def test_one_month_past_april_shows_that_a_column_is_not_of_quarters(spelling, rows, tmp_path):
    months = [(2021, 1)] * rows + [(2021, 7)] + [(2022, 3)] * (2 * rows + 1)
    days = [dt.date(*month, 1).toordinal() for month in months]
    data = pl.DataFrame({"d": [spelling.format(*month) for month in months], "y": days})
    data.write_csv(tmp_path / "months.csv")
    for source in (data, tmp_path / "months.csv"):
        assert plainfit.fit("y ~ d", source).coef["d"] == approx(1)


@pytest.mark.parametrize(
    ("cells", "terms"),
    [
        (["1.2021", "2.2021", "3.2021"], ["d"]),
        (["20150105", "20150106", "20150108"], ["d"]),
        (["2009-10", "2010-11", "2012-13"], ["d[2010-11]", "d[2012-13]"]),
        (["1/2021", "1/2022", "4/2021"], ["d[1/2022]", "d[4/2021]"]),
        (["2021-1", "2021-2", "2022-1"], ["d[2021-2]", "d[2022-1]"]),
        (["4711-01", "4712-02", "4713-03"], ["d[4712-02]", "d[4713-03]"]),
    ],
)
def test_numbers_seasons_quarters_and_part_numbers_are_not_months(cells, terms):
    model = plainfit.fit("y ~ d", {"d": cells * 2, "y": [1, 2, 4, 3, 5, 7]})
    assert list(model.coef)[1:] == terms
    assert terms != ["d"] or model.predict({"d": float(cells[0])})["note"][0] is None


@pytest.mark.parametrize("date", ["2015-03-01", "2015-03", "03/2015", "1 Mar 2015"])
def test_text_is_never_ordered_against_a_date(date):
    data = {"d": ["Q1 2015", "Q2 2015", "Q1 2016"], "y": [1, 2, 4]}
    with pytest.raises(PlainfitError, match="d is text, so it cannot be ordered against the date"):
        kept(data, f'd >= "{date}"')
    assert kept(data, 'd >= "Q2"') == (1, 2)
    data["d"] = pd.Categorical(["03/2015", "04/2014", "05/2016"])
    with pytest.raises(PlainfitError, match="d is text, so it cannot be ordered against the date"):
        kept(data, f'd >= "{date}"')


def test_a_column_of_labels_is_ordered_as_dates():
    data = {"d": ["12/2020", "01/2021", "02/2021"] * 2, "y": [1, 2, 4, 3, 5, 7]}
    model = plainfit.fit("y ~ C(d)", data, where='d >= "2021-01-01"')
    assert model.coef == approx({"Intercept": 3.5, "C(d)[2021-02-01]": 2})


def with_ids(form, ids, **others):
    frame = pl.DataFrame({"id": pl.Series(ids, dtype=pl.Int128), **others})
    narrow = frame.cast({"id": pl.UInt64 if frame["id"].max() >= 2**63 else pl.Int64})
    if form in ("csv", "parquet", "ndjson", "json"):
        getattr(narrow, f"write_{form}")(f"t.{form}")
        return f"t.{form}"
    if form == "decimal":
        return {**others, "id": [None if i is None else decimal.Decimal(i) for i in ids]}
    if form == "pandas":
        return pd.DataFrame({"id": pd.array(ids, dtype=str(narrow["id"].dtype)), **others})
    forms = {"polars": narrow, "wide": frame, "lazy": narrow.lazy(), "arrow": narrow.to_arrow()}
    return forms.get(form, {"id": ids, **others})


ID_FORMS = [
    "polars",
    "wide",
    "lazy",
    "arrow",
    "pandas",
    "lists",
    "decimal",
    "csv",
    "parquet",
    "ndjson",
    "json",
]


@pytest.mark.parametrize(
    ("form", "first"),
    [*zip(ID_FORMS, cycle([ID, -ID, 2**64 - 9])), ("csv", ID), ("csv", 2**64 - 9)],
)
def test_long_integers_are_compared_exactly(form, first):
    # They come after the rows that are sampled.
    ids = [1, 2] * 400 + [first + k for k in range(6)] + [None]
    data, one = with_ids(form, ids, y=list(range(807))), first + 3
    frame = pl.DataFrame({"id": pl.Series(ids, dtype=pl.Int128), "y": range(807)})
    for where, condition in {
        f"id != {one}": pl.col("id") != one,
        f"id <= {one}": pl.col("id") <= one,
        f"id in [{one}, 2, {first}]": pl.col("id").is_between(2, 2)
        | (pl.col("id") == one)
        | (pl.col("id") == first),
        f"fill(id, {one}) == {one}": pl.col("id").fill_null(one) == one,
        f"not missing(cut(id, [{first}, {one}]))": pl.col("id").is_between(first, one, "right"),
    }.items():
        assert kept(data, where) == tallied(frame.filter(condition)["y"]), where


@pytest.mark.parametrize("form", ID_FORMS)
def test_long_integers_stay_apart_as_clusters_levels_and_kept_columns(form):
    rng = np.random.default_rng(1)
    # The first blocks have short numbers and a gap, the next none, and the last a gap again.
    groups = [None, *[0, 1] * 150, *list(range(2, 30)) * 15, None]
    ids = [g if g is None or g < 2 else ID + g for g in groups]
    columns = {"x": rng.normal(size=len(ids)).tolist(), "y": rng.normal(size=len(ids)).tolist()}
    data = with_ids(form, ids, **columns)
    expected = plainfit.fit("y ~ x", {"id": groups, **columns}, cluster="id").covariance()
    clustered = plainfit.fit("y ~ x", data, cluster="id")
    assert clustered.covariance() == approx(expected)

    levelled = plainfit.fit(f"y ~ C(id, base={ID + 2})", data)
    others = sorted(set(ids) - {None, ID + 2})
    assert list(levelled.coef)[1:] == [f"C(id)[{each}]" for each in others]
    mean = np.mean([y for y, each in zip(columns["y"], ids, strict=True) if each == ID + 7])
    for new in (ID + 7, str(ID + 7), [ID + 7, None]):
        assert levelled.predict({"id": new})["prediction"][0] == approx(mean)

    for model in (clustered, levelled, plainfit.fit("y ~ x", data)):
        Batch.of(model._fit, data, PredictOptions(), ["id"]).write("out.parquet")
        assert [cell and int(cell) for cell in pl.read_parquet("out.parquet")["id"]] == ids


def test_a_long_integer_names_its_term_and_marks_only_itself_missing():
    data = {"id": [ID, ID + 1, ID, ID + 2], "y": [1, 5, 3, 7]}
    model = pickle.loads(pickle.dumps(plainfit.fit(f"y ~ I(id == {ID})", data)))
    assert model.coef == approx({"Intercept": 6, f"I(id == {ID})": -4})
    assert model.predict({"id": ID + 1})["prediction"][0] == approx(6)
    assert kept(plainfit.read(data, missing=ID), "id > 0") == (2, 12)


@pytest.mark.parametrize("form", ["polars", "pandas", "numpy", "parquet"])
def test_a_constant_takes_the_precision_of_float32(form):
    frame = pl.DataFrame(
        {"x": pl.Series([0.1, 0.2, 0.3, 0.7, None], dtype=pl.Float32), "y": [1, 2, 4, 8, 16]}
    )
    frame.write_parquet("t.parquet")
    data = {
        "polars": frame,
        "pandas": frame.to_pandas().astype({"x": "Float32"}),
        "numpy": {column.name: column.to_numpy() for column in frame},
        "parquet": "t.parquet",
    }[form]
    x = pl.col("x")
    for where, condition in {
        "x <= 0.2": x <= 0.2,
        "0.7 <= x": x >= 0.7,
        "x == 0.3": x == 0.3,
        "x in [0.1, 0.7]": (x == 0.1) | (x == 0.7),
        "2 * x <= 0.4": 2 * x <= 0.4,
        "not missing(cut(x, [0.1, 0.3]))": (x > 0.1) & (x <= 0.3),
    }.items():
        assert kept(data, where) == tallied(frame.filter(condition)["y"]), where
    model = plainfit.fit("y ~ I(x <= 0.2)", data)
    for new in (0.2, np.float32(0.2)):
        assert model.predict({"x": new})["prediction"][0] == approx(1.5)


GAPS = {
    "g": ["a", "NA", "b", "n/a", "a", None, "b", "NA"],
    "x": [1, 2, 3, 4, 5, 6, 7, 9],
    "y": [3, 5, 4, 8, 9, 12, 11, 15],
}


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_missing_and_fill_see_the_usual_markers(dtype):
    data = pl.DataFrame(GAPS).cast({"g": dtype})
    assert kept(data, "not missing(g)") == (4, 27)
    model = plainfit.fit('y ~ fill(g, "none")', data)
    assert list(model.coef.values()) == approx([6, 1.5, 4])
    assert not any("kept as" in note for note in model.notes)
    assert model.predict({"g": "NA"})["prediction"][0] == approx(10)


@pytest.mark.parametrize(
    "asked",
    [{"cluster": "g"}, {"where": 'g != "a"'}, {"formula": 'y ~ I(g == "a")'}, {"formula": "y ~ g"}],
)
def test_every_other_use_of_a_marker_is_noted_once(asked):
    notes = plainfit.fit(**{"formula": "y ~ x", "data": GAPS, **asked}).notes
    assert sum("In g, 'NA' and 'n/a' are kept as levels" in note for note in notes) == 1


def test_invisible_differences_and_full_width_digits_are_read_through():
    data = {
        "g": ["a", "North End", "North\u00a0End", "a\0\0", "North\u202fEnd"],
        "y": ["１", "２．５", "3.5", "３", "－３"],
    }
    model = plainfit.fit('y ~ C(g, base="North\u00a0End")', data)
    assert model.coef == approx({"Intercept": 1, "C(g)[a]": 1})
    assert model.predict({"g": "North\u00a0End"})["prediction"][0] == approx(1)
    for where in ('g == "North\u00a0End"', 'g in ["North End"]', 'contains(g, "h\u00a0E")'):
        assert kept(data, where) == (3, 3)
