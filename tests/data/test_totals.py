"""Totals rows. The right fit is NumPy's, on the rows that are data."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from rational import least_squares

import plainfit
from plainfit import PlainfitError
from plainfit.data import base, table
from plainfit.data.formats import files

FORMS = ["csv", "xlsx", "parquet", "jsonl", "polars", "pandas", "lazy", "arrow", "dict", "dask"]
SHOPS = [("a", 1, 9), ("b", 2, 7.5), ("c", 4, 4), ("d", 3, 6)]


def frame_of(rows):
    return pl.DataFrame(rows, {"n": pl.String, "x": pl.Float64, "y": pl.Float64}, orient="row")


@pytest.fixture
def given(tmp_path):
    def make(rows, form="csv"):
        frame = rows if isinstance(rows, pl.DataFrame) else frame_of(rows)
        if form == "dask":
            return dd.from_pandas(frame.to_pandas(), npartitions=3)
        write = {"csv": "csv", "xlsx": "excel", "parquet": "parquet", "jsonl": "ndjson"}.get(form)
        if write:
            getattr(frame, f"write_{write}")(path := tmp_path / f"t.{form}")
            return path
        if form == "dict":
            return frame.to_dict(as_series=False)
        return {
            "polars": frame.clone,
            "pandas": frame.to_pandas,
            "lazy": frame.lazy,
            "arrow": frame.to_arrow,
        }[form]()

    return make


def assert_fits(data, rows, formula="y ~ x", **options):
    model = plainfit.fit(formula, data, **options)
    _, x, y = zip(*rows, strict=True)
    assert model.stats.n == len(rows)
    exact = least_squares([np.ones(len(x)), np.array(x, float)], np.array(y, float))[0]
    assert list(model.coef.values()) == pytest.approx(exact, rel=1e-7)
    return model


def shops(count, mean=10, seed=0):
    x, y = np.random.default_rng([count, seed]).normal(mean, size=(2, count)).round(2).tolist()
    return [(f"shop {at}", *pair) for at, pair in enumerate(zip(x, y, strict=True))]


def total(rows, label="Total", of=sum):
    return (label, *(float(of(column)) for column in list(zip(*rows, strict=True))[1:]))


@pytest.mark.parametrize("form", FORMS)
def test_a_labelled_total_is_left_out_wherever_it_stands(given, form):
    for at in (0, 2, 4):
        data = given([*SHOPS[:at], ("Total", 10, 26.5), *SHOPS[at:]], form)
        model = assert_fits(data, SHOPS)
        assert model.coef["x"] == pytest.approx(-1.65)
        assert [note.endswith("is a totals row, and is left out.") for note in model.notes] == [
            True
        ]
    assert len(model.predict(data)) == 5


@pytest.mark.parametrize("form", ["csv", "parquet", "pandas", "lazy", "dask"])
@pytest.mark.parametrize("mean", [0, 10])
def test_a_total_is_found_in_a_table_of_many_blocks(given, monkeypatch, form, mean):
    monkeypatch.setattr(base, "block_rows", lambda columns: 1_000)
    monkeypatch.setattr(files, "SMALL_BYTES", 0)
    rows = shops(3_500, mean, seed=1)
    for at, label in [(0, "Total"), (1_700, "TOTAL:"), (3_500, "All"), (3_500, None)]:
        assert_fits(given([*rows[:at], total(rows, label), *rows[at:]], form), rows)


def test_a_logarithm_does_not_hide_a_total_deep_in_a_frame():
    rows = shops(3_500)
    frame = frame_of([*rows[:900], total(rows), *rows[900:]])
    assert plainfit.fit("log(y) ~ log(x)", frame).stats.n == 3_500


@pytest.mark.parametrize("form", FORMS)
def test_an_unmarked_row_that_adds_up_by_chance_is_data(given, form):
    c, a = [0, 10, 20, 30, 40, 100], [0.002, 0.101, 0.198, 0.304, 0.399, 1.004]
    rows = list(zip("uvwxyz", c, a, strict=True))
    assert assert_fits(given(rows, form), rows).notes == ()


def test_only_the_columns_in_use_are_judged(given):
    rows = [*SHOPS, ("Total", 7, 1)]
    frame = frame_of(rows).with_columns(staff=pl.Series([10, 20, 30, 45, 105]))
    for form in ("csv", "polars"):
        assert "adds up no other rows" in assert_fits(given(frame, form), rows).notes[0]
        assert_fits(plainfit.read(given(frame, form), totals="drop"), SHOPS)
        with pytest.raises(PlainfitError, match="in staff, but not in y"):
            plainfit.fit("y ~ staff", given(frame, form))


@pytest.mark.parametrize("form", FORMS)
def test_a_row_that_partly_adds_up_is_refused_with_advice_that_works(given, form):
    rows = [*SHOPS, ("Total", 10, 5)]
    data = given(rows, form)
    with pytest.raises(
        PlainfitError,
        match=r"(?s)[56] of .* in x, but not in y.*='drop'.*='keep'"
        if form != "dask"
        else "partition 2",
    ) as refusal:
        plainfit.fit("y ~ x", data)
    assert ("--totals drop" in str(refusal.value)) == (form in FORMS[:4])
    assert_fits(plainfit.read(data, totals="drop"), SHOPS)
    assert_fits(plainfit.read(data, totals="keep"), rows)
    assert_fits(data, SHOPS, where="n != 'Total'")


def test_an_unmarked_last_row_that_sums_ten_is_refused_in_a_file_alone(given):
    rows = [*shops(10), total(shops(10), "z")]
    for form in ("csv", "xlsx", "parquet"):
        with pytest.raises(PlainfitError, match="has no label, but is the sum"):
            plainfit.fit("y ~ x", given(rows, form))
    assert_fits(plainfit.read(given(rows), totals="drop"), rows[:-1])
    assert_fits(given(rows, "polars"), rows)
    for data in (
        [*shops(9), total(shops(9), "z")],
        [*rows[:-1], (*rows[-1][:2], 3.0)],
        [(f"day {at}", 2**at, 3 * 2**at) for at in range(14)],
    ):
        assert_fits(given(data), data)


def test_blank_text_marks_only_a_last_row_that_alone_lacks_it(given):
    blank = total(SHOPS, None)
    for form in ("csv", "xlsx", "pandas"):
        assert_fits(given([*SHOPS, blank], form), SHOPS)
        for rows in ([blank, *SHOPS], [(None, 1, 9), *SHOPS[1:], blank], [*SHOPS, (None, 7, 1)]):
            assert assert_fits(given(rows, form), rows).notes == ()


EAST, WEST, NORTH = shops(3), shops(4), shops(5)
ALL = EAST + WEST + NORTH
LAYOUTS = {
    "a mean beside": [*ALL, total(ALL), total(ALL, "Average", np.mean)],
    "a mean alone": [*EAST, total(ALL, "Mean", np.mean), *WEST, *NORTH],
    "a sum and a mean in one row": [*ALL, (*total(ALL)[:2], total(ALL, of=np.mean)[2])],
    "one subtotal": [*EAST, total(EAST, "East total"), *WEST, *NORTH],
    "subtotals": [r for g in (EAST, WEST, NORTH) for r in (*g, total(g, "Subtotal"))],
    "each called Total": [r for g in (EAST, WEST, NORTH) for r in (*g, total(g))] + [total(ALL)],
    "above their groups": [total(ALL)] + [r for g in (EAST, WEST, NORTH) for r in (total(g), *g)],
    "nested": [
        *(*EAST, total(EAST, "Total East"), *WEST, total(WEST, "Total West")),
        *(total(EAST + WEST, "Total South"), *NORTH, total(NORTH, "Total North")),
        total(ALL, "Grand Total"),
    ],
    "a group of one": [ALL[0], total(ALL[:1], "Subtotal"), *ALL[1:], total(ALL[1:], "Subtotal")],
    "a cell left blank": [*ALL, ("Total", None, total(ALL)[2])],
    "rounded cells": [*ALL, ("Total", total(ALL)[1] + 0.02, round(total(ALL)[2], 1))],
    "a footnote": [*ALL, total(ALL), ("Source: a survey", None, None)],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_of_totals(given, layout):
    for form in ("csv", "pandas"):
        assert_fits(given(LAYOUTS[layout], form), ALL)


def test_subtotals_in_a_long_table(given):
    groups = [shops(30, seed=seed) for seed in range(100)]
    rows = [row for group in groups for row in group]
    below = [row for group in groups for row in (*group, total(group, "Subtotal"))]
    above = [row for group in groups for row in (total(group, "Subtotal"), *group)]
    for form in ("csv", "polars"):
        for layout in (below, above):
            assert "Left out 100 totals rows" in assert_fits(given(layout, form), rows).notes[0]


def test_a_label_that_is_an_ordinary_level_is_data(given):
    pairs = [[("F", *a[1:]), ("M", *b[1:])] for a, b in zip(WEST, NORTH, strict=False)]
    rows = [row for pair in pairs for row in (*pair, total(pair))]
    grades = [("Good", 1, 9), ("Average", 2, 7), ("Poor", 3, 2), ("Average", 2, 6)]
    for form in ("csv", "polars"):
        assert "is an ordinary level" in assert_fits(given(rows, form), rows).notes[0]
        assert assert_fits(given(grades, form), grades).notes == ()
    data = [row for pair in pairs for row in pair]
    assert_fits(given([*rows, total(data, "Grand total")]), data)
    assert_fits(plainfit.read(given(rows), totals="drop"), data)


@pytest.mark.parametrize("firm", ["Total Energies", "Total"])
def test_a_firm_named_total_is_counted_in_the_true_total(given, firm):
    rows = [*EAST, (firm, 12.5, 3.25), *WEST]
    assert_fits(given(rows), rows)
    assert_fits(given([*rows, total(rows, "Grand total")]), rows)


def test_columns_of_zeros_and_constants_show_nothing(given):
    for last, n in [(("Total", 10, 26.5), 4), (("Total", 7, 1), 5)]:
        frame = frame_of([*SHOPS, last]).with_columns(zero=0, year=2024)
        assert plainfit.fit("y ~ x + zero + year", given(frame)).stats.n == n


def test_a_lone_value_among_zeros_is_no_sum(given):
    rows = [("a", 0, 9), ("b", 1, 7.5), ("c", 0, 4), (None, 1, 6)]
    assert_fits(given(rows), rows)


def test_a_last_line_that_stops_short_of_its_name(tmp_path):
    (tmp_path / "t.csv").write_text("x,y,n\n1,9,a\n2,7.5,b\n4,4,c\n3,6,d\n10,26.5\n")
    assert_fits(tmp_path / "t.csv", SHOPS)


def test_a_label_in_a_column_of_numbers(tmp_path):
    path, body = tmp_path / "t.csv", "1,9\n2,7.5\n4,4\n3,6\n"
    for text in (f"{body}Total,26.5\n", f"Total,26.5\n{body}", f"{body}Total,\n"):
        path.write_text(f"x,y\n{text}")
        assert_fits(path, SHOPS)
    path.write_text(f"x,y\n{body}Total,2\n")
    with pytest.raises(PlainfitError, match="'Total' in line 6"):
        plainfit.fit("y ~ x", path)


def test_pandas_margins():
    long = pd.DataFrame(SHOPS, columns=["n", "x", "y"]).assign(region=[1, 1, 2, 2])
    for index in ("n", ["region", "n"]):
        for how in ("sum", "mean"):
            pivot = long.pivot_table(["x", "y"], index, aggfunc=how, margins=True)
            assert_fits(pivot, SHOPS)
    assert_fits(pivot.rename_axis([None, None]), SHOPS)


def test_each_file_of_a_glob_has_its_own_total(tmp_path):
    for at, group in enumerate((EAST, WEST, NORTH)):
        frame_of([*group, total(group, None if at else "Total")]).write_csv(tmp_path / f"{at}.csv")
    assert len(assert_fits(str(tmp_path / "*.csv"), ALL).notes) == 3
    for at, group in enumerate((EAST, WEST, [*NORTH, total(ALL)])):
        frame_of(group).write_csv(tmp_path / f"{at}.csv")
    assert_fits(str(tmp_path / "*.csv"), ALL)


def test_every_job_leaves_out_the_same_row(given, tmp_path):
    frame = frame_of([*ALL[:5], total(ALL), *ALL[5:]]).with_columns(rate=pl.int_range(13) ** 2)
    path = given(frame)
    model = assert_fits(path, ALL)
    model.save(tmp_path / "model.json")
    for each in (model, plainfit.load(tmp_path / "model.json", path)):
        assert each.rows()["residual"].is_null().arg_true().to_list() == [5]
        assert "Total" not in each.similar({"x": 100}, k=12)["n"]
    assert model.score(path).n == 12
    assert plainfit.fit("y ~ . - rate", path).stats.n == 12
    assert set(plainfit.describe(given(frame.drop("rate")))["n"]) == {12}


@pytest.mark.parametrize("form", ["csv", "parquet", "pandas", "lazy"])
@pytest.mark.parametrize("count", [300, 3_000])
def test_clean_data_is_not_searched(given, monkeypatch, form, count):
    monkeypatch.setattr(table, "verdict_on", lambda *_: pytest.fail("searched"))
    rng = np.random.default_rng(count)
    grades = rng.choice(
        ["Good", "Average", "Total" if count > 512 else "All", "Small", None], count
    ).tolist()
    rows = list(zip(grades, *rng.lognormal(size=(2, count)).tolist(), strict=True))
    assert_fits(given(rows, form), rows)


@pytest.mark.parametrize("form", FORMS[:-1])
@pytest.mark.parametrize("at", [0, 1_300])
def test_a_lone_mean_deep_in_a_long_table(given, form, at):
    rows = shops(2_600)
    mean = total(rows, "Mean", lambda values: round(np.mean(values), 4))
    assert_fits(given([*rows[:at], mean, *rows[at:]], form), rows)


@pytest.mark.parametrize("form", ["csv", "parquet", "pandas"])
@pytest.mark.parametrize("count", [20, 2_600])
@pytest.mark.parametrize("label", ["Subtotal", "East total"])
def test_a_subtotal_for_one_group_alone(given, form, count, label):
    rows, at = shops(count), count // 2
    assert_fits(given([*rows[:at], total(rows[at - 3 : at], label), *rows[at:]], form), rows)


def test_a_subtotal_in_a_frame_that_is_too_long_to_search(given):
    rows = shops(12_000)
    assert_fits(given([*rows[:6_000], total(rows[:6_000]), *rows[6_000:]], "polars"), rows)


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_a_small_subtotal_is_found_in_the_text_of_a_file(given, form):
    rows = [("large", 90.0, 70.0), *shops(900)]
    assert_fits(given([*rows[:400], total(rows[398:400], "Subtotal"), *rows[400:]], form), rows)


@pytest.mark.parametrize(("form", "formula"), [("pandas", "y ~ x"), ("dict", "y ~ x + n")])
def test_a_mean_is_found_among_the_levels_of_a_long_frame(given, form, formula):
    rows = [("ab"[at % 2], x, y) for at, (_, x, y) in enumerate(shops(12_000))]
    frame = frame_of([*rows[:7_000], total(rows, "Mean", np.mean), *rows[7_000:]])
    frame = frame.cast({"n": pl.Enum(["a", "b", "Mean"])})
    assert plainfit.fit(formula, given(frame, form)).stats.n == len(rows)


@pytest.mark.parametrize("form", ["parquet", "pandas", "polars"])
@pytest.mark.parametrize("count", [8, 900])
@pytest.mark.parametrize(("label", "of"), [("Total", sum), ("Mean", np.mean)])
def test_a_label_after_many_columns_of_text(given, form, count, label, of):
    rows = shops(count)
    frame = frame_of([*rows[:5], total(rows, label, of), *rows[5:]])
    frame = frame.select(*(pl.lit("text").alias(f"t{at}") for at in range(15)), pl.all())
    assert_fits(given(frame, form), rows)


def test_lists_of_text_are_not_searched_for_labels(given):
    frame = frame_of(SHOPS).with_columns(tags=pl.concat_list("n"), pair=pl.struct("n"))
    assert_fits(given(frame, "arrow"), SHOPS)


@pytest.mark.parametrize("at", [0, 11_000])
@pytest.mark.parametrize("remark", ["plain", "two\nlines"])
def test_a_mean_at_either_end_of_a_long_file(tmp_path, at, remark):
    rows, path = shops(11_000), tmp_path / "t.csv"
    frame = frame_of([*rows[:at], total(rows, "Mean", np.mean), *rows[at:]])
    frame.select("n", pl.lit(remark), "x", "y").write_csv(path, line_terminator="\r\n")
    assert_fits(path, rows)


@pytest.mark.parametrize("last", [None, "Total"])
def test_a_total_counts_a_real_row_that_is_marked_too(given, last):
    rows = [*shops(30), (last, 9.25, 11.5)]
    assert_fits(given([*rows[:12], total(rows), *rows[12:]]), rows)


def test_a_mean_counts_a_last_row_with_no_name(given):
    rows = [*shops(30), (None, 14.25, 15.5)]
    assert_fits(given([total(rows, "Mean", np.mean), *rows]), rows)
