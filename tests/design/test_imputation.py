"""`impute=True`, against the same table filled beforehand."""

import io
import re

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import plainfit
from plainfit import PlainfitError
from plainfit.data import base
from plainfit.serve.page import FormPage


def made_table(rows=600):
    rng = np.random.default_rng(5)
    x, z, w = rng.lognormal(size=rows), rng.normal(size=rows), rng.normal(size=rows)
    g, h = rng.choice(["a", "b", "c"], rows).tolist(), rng.choice(["u", "v", "v"], rows).tolist()
    g[:3] = "rare1", "rare2", "rare2"
    y = np.log(x) + z + (np.array(g) == "b") + rng.normal(size=rows)
    table = pl.DataFrame({"y": y, "x": x, "z": z, "w": w, "g": g, "h": h, "b": z + w > 0.5})
    return table.with_columns(k=rng.integers(0, 3, rows))


def without(table, every, *names):
    return table.with_columns(pl.when(pl.int_range(pl.len()) % every != 5).then(pl.col(names)))


WHOLE = made_table()
TABLE = without(without(without(WHOLE, 11, "x"), 13, "g"), 50, "y")
USED = TABLE.drop_nulls("y")
FILLED = USED.with_columns(
    pl.col("x").fill_null(pl.col("x").median()),
    pl.when(pl.col("g").is_in(["a", "b", "c"])).then("g").otherwise(pl.lit("other")),
    gap=pl.col("x").is_null(),
)


def fit(formula, table=TABLE, **options):
    return plainfit.fit(formula, table, impute=True, **options)


def estimates(model):
    return list(model.coef.values())


def test_gaps_get_the_median_and_a_marker_or_the_pooled_level():
    model = fit("y ~ log(x) + z * g")
    assert list(model.coef)[1:7] == ["log(x)", "z", "g[b]", "g[c]", "g[other]", "missing(x)"]
    expected = plainfit.fit("y ~ log(x) + z + g + gap + z:g", FILLED)
    assert_allclose(estimates(model), estimates(expected), rtol=1e-11)
    gaps = USED.null_count()
    assert model.notes == (
        "Left out 12 rows with a missing value in y.",
        f"Filled {gaps['x'][0]} missing values with the column's median, in x.",
        f"Filled {gaps['g'][0]} missing values with a pooled level, in g.",
        "Pooled 2 rare levels, in g.",
    )


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("ns(clip(x, 0, 4), 3) + cut(z, 3) + {}", {}),
        ("0 + x + {}", {"weights": "exp(w)"}),
        ("x + {} | h", {}),
        ("x + {} | z ~ b", {}),
        ("x + g + {}", {"loss": "huber"}),
    ],
)
def test_it_is_the_fit_of_the_filled_table(terms, options):
    found = fit("y ~ " + terms.replace(" + {}", ""), **options)
    expected = plainfit.fit("y ~ " + terms.format("as.numeric(gap)"), FILLED, **options)
    assert_allclose(estimates(found), estimates(expected), rtol=1e-8)


def test_with_no_gaps_nothing_changes():
    formula, table = "y ~ log(x) + scale(z) * h + C(k) + b + I(g == 'b')", WHOLE[3:]
    found, expected = fit(formula, table), plainfit.fit(formula, table)
    for text in (str, lambda model: str(model.explain()), lambda model: str(model.check())):
        assert text(found) == text(expected)


def test_blocks_and_dask_change_nothing(monkeypatch):
    formula, table = "y ~ x + w + z + g", without(TABLE, 11, "w")
    expected = fit(formula, table)
    monkeypatch.setattr(base, "block_rows", lambda columns: 70)
    for data in (table, dd.from_pandas(table.to_pandas(), npartitions=3)):
        found = fit(formula, data)
        assert found.coef == pytest.approx(expected.coef) and found.notes == expected.notes


@pytest.mark.parametrize(
    ("terms", "for_gaps"),
    [
        ("x + z + w", ["missing(x)"]),
        ("x + z + missing(z)", ["missing(z)"]),
        ("fill(x, 0) + missing(x) + z", ["missing(x)"]),
        ("fill(x, 0)", []),
        ("x - missing(x)", []),
        ("x + h + C(k)", ["h[other]"]),
        ("x + lump(h, 5) + b", ["lump(h, 5)[other]"]),
        ('x + fill(h, "zero") + C(k)', ['fill(h, "zero")[zero]']),
        ('I(h == "u") + b', ["missing(b)"]),
    ],
)
def test_columns_that_lack_the_same_rows_share_one_coefficient(terms, for_gaps, tmp_path):
    table = without(WHOLE, 11, "x", "z", "w", "h", "k", "b")
    model = fit(f"y ~ {terms}", table)
    assert [name for name in model.coef if re.search(r"missing|other]|zero]", name)] == for_gaps
    assert np.isfinite(estimates(model)).all() and model.stats.n == len(table)
    model.save(tmp_path / "model.json")
    assert plainfit.load(tmp_path / "model.json").predict(table).equals(model.predict(table))


def test_a_gap_with_no_marker_of_its_own_is_given_no_effect():
    text = str(fit("y ~ x + w", without(TABLE, 11, "w")).explain())
    assert "x is missing" in text and "w is missing" not in text


def test_new_rows_are_filled_and_noted(tmp_path):
    fit("y ~ x + ns(clip(z, -2, 2), 2) + g + h + lump(C(k), 5) + b").save(tmp_path / "model.json")
    model = plainfit.load(tmp_path / "model.json")
    assert "rare1" not in (tmp_path / "model.json").read_text()
    k = USED["k"].value_counts(sort=True)["k"][0]
    row = {"x": 1.0, "z": USED["z"].median(), "g": "other", "h": "v", "k": k, "b": False}
    expected = model.predict(row)
    assert expected["note"][0] is None
    for change, words in [
        ({"z": None}, "z is missing, so it counts as its median, "),
        ({"b": None}, "b is missing, so it counts as false."),
        ({"g": None}, "g is missing, so it counts as 'other'."),
        ({"g": "new"}, "g is 'new', which is rare or not in the data, so it counts as 'other'."),
        ({"h": None}, "h is missing, so it counts as the commonest level, 'v'."),
        ({"h": "q"}, "h is 'q', which is not in the data, so it counts as the commonest level"),
        ({"k": None}, "k is missing, so it counts as the commonest level"),
    ]:
        found = model.predict(row | change)
        assert found["note"][0].startswith(words)
        assert_allclose(found.drop("note"), expected.drop("note"), rtol=1e-12)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ ns(x, 2) * g + C(k) + C(h, Sum) + b"])
def test_it_explains_checks_plots_and_reports(formula, tmp_path):
    model = fit(formula, without(TABLE, 7, "k"))
    for text in (model.explain(), model.check()):
        assert not re.search(r"\b(nan|None|impute)\b", str(text))
    for kind in ("fit", "residuals", "standardized"):
        model.plot(kind).savefig(io.BytesIO(), format="svg")
    model.report(tmp_path / "report.html")
    assert "impute=True" in (tmp_path / "report.html").read_text(encoding="utf-8")
    page = FormPage(model._fit)
    answer = page.filled({field.key: "" for field in page.fields}).answer
    assert answer.prediction and "x is missing" in " ".join(answer.blanks)


def test_each_group_is_filled_from_its_own_rows():
    models = plainfit.fit_by("y ~ .", TABLE["y", "x", "h"], "h", impute=True)
    assert models["u"].coef == pytest.approx(fit("y ~ x", where="h == 'u'").coef)
    assert models.predict({"x": None, "h": "v"})["prediction"][0] is not None


def test_refusals():
    with pytest.raises(PlainfitError, match="impute cannot learn: x has no value"):
        fit("y ~ x", where="missing(x)")
    with pytest.raises(PlainfitError, match="must be True or False"):
        plainfit.fit("y ~ x", TABLE, impute="median")
