"""What a chosen model says of itself is true."""

import re

import numpy as np
import polars as pl
import pytest

import plainfit
from plainfit import PlainfitError
from plainfit.data.formats import files
from plainfit.present.text.chosen import is_no_better

NO_BETTER = "does no better than the mean"


def table(rows, seed, size=0.0, columns=30):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(columns, rows))
    y = size * (x[0] + x[1] / 2 + x[2] / 4) + rng.normal(size=rows)
    return pl.DataFrame({f"x{at}": each for at, each in enumerate(x)} | {"y": y})


def chosen(data, formula="y ~ .", **options):
    return plainfit.select(formula, data, method="forward", criterion="aic", **options)


def report_of(model, folder):
    model.report(folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def test_the_stated_error_and_the_range_hold_on_fresh_rows():
    fresh, found = table(4_000, 99, 1.0), []
    for seed in range(12):
        model = chosen(table(150, seed, 1.0))
        true, ranges = model.score(fresh).rmse, model.predict(fresh, level=0.9)
        covered = fresh["y"].is_between(ranges["low"], ranges["high"]).mean()
        found.append([model.score().rmse / true, model.stats.rmse / true, covered])
    stated, own, covered = np.median(found, axis=0)
    assert 0.93 < stated < 1.07 and own < 0.87 and 0.85 < covered < 0.95


def test_noise_is_never_taken_for_a_signal():
    assert all(is_no_better(chosen(table(100, seed))._fit) for seed in range(15))


def test_nor_is_noise_that_groups_share():
    for seed in range(6):
        data = table(20, seed, columns=6).with_row_index("firm")[np.arange(1_000) % 20]
        assert is_no_better(chosen(data, cluster="firm")._fit)


def test_an_offset_is_not_to_the_credit_of_the_terms():
    data = table(100, 0).with_columns(y=pl.col("y") + 9 * pl.col("x0"))
    model = chosen(data, "y ~ . - x0 + offset(9 * x0)")
    assert model.score().r2 > 0.9
    assert "no better than the offset plus a constant" in " ".join(str(model).split())


def test_on_noise_it_says_so_and_tells_of_no_term(tmp_path):
    model = chosen(table(100, 0))
    assert len(model.coef) > 3
    page = report_of(model, tmp_path)
    for text in (str(model), str(model.explain()), plainfit.table(model), page):
        assert " ".join(text.split()).count(NO_BETTER) == 1 and "goes with" not in text


def test_it_leads_with_held_out_error_and_says_once_why_it_has_no_tests(tmp_path):
    model = chosen(table(200, 0, 1.0, 8))
    summary, page = str(model), report_of(model, tmp_path)
    words = " ".join(str(model.explain()).split())
    assert summary.index("Held-out RMSE") < summary.index("In its own rows")
    assert words.index("held-out R²") < words.index("goes with")
    for text in (summary, words, page):
        assert " ".join(text.split()).count("no p-values") == 1 and NO_BETTER not in text
        assert not re.search(r"95% (low|interval<|range:)|[Ss]td\. error", text)
    assert "plainfit.select(" in page and "Held-out error at each step" in page
    assert "(–)" not in plainfit.table(model, plainfit.fit("y ~ x0", table(200, 0, 1.0, 8)))


def test_it_prints_without_the_error_once_its_rows_are_gone(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "SMALL_BYTES", 0)
    table(80, 0, 1.0, 5).write_csv(path := tmp_path / "a.csv")
    model = chosen(path)
    path.unlink()
    assert "x0" in str(model) and "Held-out" not in str(model) and "x0" in str(model.explain())
    with pytest.raises(PlainfitError):
        model.path()


def test_the_checks_give_no_advice_on_standard_errors():
    rng, data = np.random.default_rng(0), table(600, 0, 1.0, 4)
    firm = np.arange(600) // 20
    noise = 2 * rng.normal(size=30)[firm] + rng.normal(size=600) * np.exp(data["x0"].to_numpy())
    data = data.with_columns(y=pl.col("y") + noise, firm=firm, x1=pl.col("x1") + firm / 5)
    model = chosen(data, "y ~ . - firm")
    plain = plainfit.fit(model.formula, data)
    assert re.search("std_errors=|cluster=", str(plain.check("firm")))
    assert not re.search("std_errors=|cluster=", text := str(model.check("firm")))
    assert 'by="firm"' in text and model.rows().equals(plain.rows())


def test_the_path_marks_the_chosen_step():
    model = chosen(table(100, 0, 1.0, 6))
    marked = model.plot("path").axes[0].lines[-1].get_xydata()
    assert (
        marked.tolist()
        == model.path().filter("chosen")["step", "held_out_rmse"].to_numpy().tolist()
    )
    with pytest.raises(PlainfitError, match="formula was given"):
        plainfit.fit("y ~ x0", table(20, 0)).plot("path")
