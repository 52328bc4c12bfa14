"""plot("effect"), against `predict`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import plainfit

FORMULA = "log(price) ~ ns(area, 3) * building_type + pool"


@pytest.fixture(scope="module")
def model():
    return plainfit.fit(FORMULA, plainfit.example("ames"), std_errors="HC1")


def predicted(model, level=0.95, **case):
    case = {"area": 1500, "building_type": "1Fam", "pool": "no"} | case
    rows = max(map(np.size, case.values()))
    new = {name: np.resize(values, rows).tolist() for name, values in case.items()}
    return model.predict(new, interval="confidence", level=level)[:, :3].to_numpy().T


def test_a_number_has_its_prediction_band_and_ticks(model):
    (ax,) = model.plot("effect", "area", level=0.9).axes
    curve, ticks = ax.lines
    middle, low, high = predicted(model, 0.9, area=curve.get_xdata())
    assert_allclose(curve.get_ydata(), middle)
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert_allclose([band.min(), band.max()], [low.min(), high.max()])
    assert (ticks.get_xdata().min(), ticks.get_xdata().max()) == (334, 5642)
    assert ax.get_ylabel() == "price" and ax.get_ylim()[0] > 1_000


def test_a_levels_line_is_solid_only_among_its_rows(model):
    (ax,) = model.plot("effect", "area", by="building_type").axes
    solid = [line for line in ax.lines if line.get_linestyle() == "-"]
    x, y = solid[2].get_data()
    known = np.isfinite(y)
    assert_allclose(y[known], predicted(model, area=x[known], building_type="Duplex")[0])
    assert len(solid) == 5 and 2_000 < x[known].max() < 3_000


def test_a_category_by_a_number(model):
    (ax,) = model.plot("effect", "pool", by="area").axes
    points = [line.get_xdata() for line in ax.lines if line.get_marker() == "o"]
    for found, area in zip(points, (1000, 1500, 2000), strict=True):
        assert_allclose(found, predicted(model, pool=["no", "yes"], area=area)[0])


def test_a_saved_model_and_a_chosen_one(model, tmp_path):
    model.save(tmp_path / "model.json")
    (curve,) = plainfit.load(tmp_path / "model.json").plot("effect").axes[0].lines
    assert_allclose(curve.get_ydata(), model.plot("effect", "area").axes[0].lines[0].get_ydata())
    chosen = plainfit.select("price ~ area + pool", plainfit.example("ames"))
    assert not chosen.plot("effect", "area").axes[0].collections


def test_refusals(model):
    for options, message in (
        ({"name": "aera"}, "'area'"),
        ({"name": "pool", "by": "pool"}, "both"),
    ):
        with pytest.raises(plainfit.PlainfitError, match=message):
            model.plot("effect", **options)
