"""A prediction's contributions, against Shapley's values worked out from `predict`."""

import io
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from matplotlib.text import Text
from pytest import approx

import plainfit
from plainfit import PlainfitError

AMES = plainfit.example("ames")
HOUSE = AMES.row(2000, named=True) | {"area": 2200, "bedrooms": 5, "quality": 8}
TYPICAL = {"area": 1500, "bedrooms": 3, "quality": 6}


def shares(model, case=HOUSE):
    table = model.breakdown(case)
    assert table["contribution"].sum() == approx(model.predict(case)["prediction"][0], rel=1e-10)
    return dict(table.select("term", "contribution").rows())


@pytest.mark.parametrize("response", ["price", "log(price)"])
def test_interactions_are_shared_as_over_every_order(response):
    model = plainfit.fit(f"{response} ~ ns(area, 3) * bedrooms * quality + I(area / quality)", AMES)
    scale = np.log if "log" in response else float

    def fitted(names):
        return scale(model.predict(TYPICAL | {n: HOUSE[n] for n in names})["prediction"][0])

    expected = dict.fromkeys(TYPICAL, 0.0)
    for order in permutations(TYPICAL):
        for at, name in enumerate(order):
            expected[name] += (fitted(order[: at + 1]) - fitted(order[:at])) / 6
    found = shares(model)
    assert found.pop("typical row") == approx(model.predict(TYPICAL)["prediction"][0])
    factor = sum(found.values()) / sum(expected.values())
    assert found == approx({name: share * factor for name, share in expected.items()})


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("price ~ 1", {}),
        ("sqrt(price) ~ poly(area, 2) * pool + C(bedrooms)", {}),
        ("price ~ neighborhood * building_type", {}),
        ("log(price) ~ 0 + quality + offset(log(area))", {"quantile": 0.8}),
        ("log(price) ~ area:C(year_sold) + bedrooms | neighborhood + year_sold", {}),
        ("price ~ bedrooms | neighborhood:year_sold | area ~ lot_area", {}),
        ("log(price) ~ .", {"impute": True}),
    ],
)
def test_it_adds_up_on_a_saved_model(formula, options, tmp_path):
    plainfit.fit(formula, AMES, **options).save(tmp_path / "m.json")
    model = plainfit.load(tmp_path / "m.json")
    for row in (5, 900, 2000):
        shares(model, AMES.row(row, named=True))
    if options.get("impute"):
        shares(model, dict.fromkeys(HOUSE) | {"neighborhood": "new"})


def test_absorbed_effects_differ_as_dummies_do():
    models = [plainfit.fit(f"price ~ area {sign} neighborhood", AMES) for sign in "|+"]
    rows = [HOUSE | {"neighborhood": name} for name in ("Edwards", "NoRidge")]
    (a, b), (c, d) = ([shares(model, row) for row in rows] for model in models)
    assert a["neighborhood"] - b["neighborhood"] == approx(c["neighborhood"] - d["neighborhood"])
    assert (a["area"], a["typical row"]) == approx((c["area"], b["typical row"]))


def test_what_cannot_move_alone_shares_a_row_whatever_the_order():
    table = AMES.with_columns(region=pl.col("neighborhood") < "M")
    case = {"area": 900, "neighborhood": "Edwards", "region": True}
    one, other = (
        shares(plainfit.fit(f"price ~ area + {terms}", table), case)
        for terms in ("C(region) + neighborhood", "I(region) + neighborhood")
    )
    assert one == approx(other) and "neighborhood and region" in one


def test_a_term_of_many_variables_is_one_row():
    table = {f"x{k}": np.random.default_rng(k).normal(size=50) for k in range(21)}
    model = plainfit.fit(f"x0 ~ I({' + '.join(list(table)[1:])})", table)
    assert len(shares(model, dict.fromkeys(table, 0.77))) == 2


def test_a_mean_and_a_refusal():
    model = plainfit.fit("log(price) ~ log(area)", AMES)
    total = model.breakdown(HOUSE, mean=True)["contribution"].sum()
    assert total == approx(model.predict(HOUSE, mean=True)["prediction"][0])
    with pytest.raises(PlainfitError, match=r"log\(area\) is undefined"):
        model.breakdown({"area": 0})


def test_the_waterfall():
    model = plainfit.fit("price ~ area + bedrooms", AMES)
    labels = {"area": ("Living area", "sq ft"), "price": ("price", "$")}
    figure = model.plot("breakdown", case=HOUSE, labels=labels)
    figure.savefig(io.BytesIO(), format="svg")
    texts = {text.get_text() for text in figure.findobj(Text)}
    assert {"Living area: 2,200 sq ft", f"${model.predict(HOUSE)[0, 0]:,.0f}"} <= texts
    widths = [bar.get_width() for bar in figure.axes[0].patches]
    assert widths == approx(model.breakdown(HOUSE)["contribution"][1:].to_list())
    with pytest.raises(PlainfitError, match="needs the case"):
        model.plot("breakdown")
