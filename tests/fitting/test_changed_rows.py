"""Once a model's rows have changed or gone, only what needs them refuses."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import plainfit
from plainfit import PlainfitError
from plainfit.data.formats import files


def test_arrays_that_were_changed_in_place(tmp_path):
    draws = np.random.default_rng(0)
    X = draws.normal(5, 1, size=(20_000, 2))
    y = X @ [2, -1] + draws.normal(size=len(X))
    best = np.linalg.lstsq(np.column_stack([np.ones(len(X)), X]), y)[0]
    model = plainfit.fit_arrays(X, y)
    X *= 2

    for interval in (None, "confidence", "prediction"):
        found = model.predict(X[:3], interval=interval)
        assert found["prediction"].to_numpy() == approx(best[0] + X[:3] @ best[1:])
        assert "Not checked against the range" in found["note"][0]
    words = " ".join(str(model.explain()).split())
    assert f"each increase of 1 in x1 goes with {best[1]:.4g}" in words
    assert "rows have changed or gone" in words
    assert "20,000" in str(model) + plainfit.table(model)

    with pytest.raises(PlainfitError, match=r"(?s)has changed.*interval=None"):
        model.predict(X[:3])
    for needs_rows in (model.check, model.rows, model.score, lambda: model.save(tmp_path / "m")):
        with pytest.raises(PlainfitError, match="has changed"):
            needs_rows()

    X /= 2
    assert model.predict(X[:3]).equals(plainfit.fit_arrays(X, y).predict(X[:3]))


@pytest.mark.parametrize("fate", ["rewritten", "gone"])
@pytest.mark.parametrize(
    "formula",
    [
        "price ~ area + bedrooms + neighborhood",
        "price ~ area * building_type",
        "log(price) ~ log(area) + I(year_built > 2000)",
        "price ~ center(area) + offset(lot_area)",
    ],
)
def test_a_file_that_is_not_held(formula, fate, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "SMALL_BYTES", 0)
    ames, path = plainfit.example("ames"), tmp_path / "houses.csv"
    ames.write_csv(path)
    model, intact = plainfit.fit(formula, path), plainfit.fit(formula, ames)
    path.unlink()
    if fate == "rewritten":
        ames.with_columns(pl.col("area") * 3).write_csv(path)

    found, expected = (each.predict(ames[:5], interval=None) for each in (model, intact))
    assert found["prediction"].to_list() == approx(expected["prediction"].to_list())
    mine, theirs = model.explain().parts, intact.explain().parts
    on_area = next(part for part in theirs if "in area goes" in getattr(part, "words", ""))
    assert mine[:2] == theirs[:2] and on_area in mine
    if formula.startswith("log"):
        with pytest.raises(PlainfitError, match="has changed"):
            model.predict(ames[:5], interval=None, mean=True)
