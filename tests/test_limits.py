"""Sizes past those of docs/reference/limits.md are refused before the work begins."""

import itertools

import numpy as np
import pytest

import plainfit
from plainfit import PlainfitError
from plainfit.checks.sums import influence
from plainfit.data import lagged

_random = np.random.default_rng(0)
TABLE = {name: _random.normal(size=300) for name in "yxz"} | {"t": np.arange(300)}
MODEL = plainfit.fit("y ~ x * z", TABLE)


@pytest.mark.parametrize(
    ("terms", "limit"),
    [
        ("ns(x, 200) * ns(z, 200)", "limit is 5,000"),
        ("cut(x, 1e9)", "2 to 1000"),
        ("lag(x, 0:1e9)", "5,000 terms"),
        ("lag(x, 1:2600) + lag(z, 1:2600)", "5,000 terms in all"),
        ("lag(x, 1:150):lag(z, 1:150)", "limit is 20,000"),
    ],
)
def test_formulas(terms, limit, monkeypatch):
    monkeypatch.delattr(lagged, "_worked_out")
    with pytest.raises(PlainfitError, match=limit):
        plainfit.fit(f"y ~ {terms}", TABLE, time="t")


def test_many_way_interactions_and_their_advice():
    names = "abcdefghij"
    table = TABLE | {name: _random.choice(["no", "yes"], 300) for name in names}
    with pytest.raises(PlainfitError, match="59,048 combinations of levels"):  # 3^10 - 1
        plainfit.fit("y ~ " + " * ".join(names), table)
    flags = plainfit.fit("y ~ " + " * ".join(f'I({g} == "yes")' for g in names[:4]), table)
    levels = plainfit.fit("y ~ a * b * c * d", table)
    assert list(flags.coef.values()) == pytest.approx(list(levels.coef.values()))


@pytest.mark.parametrize(
    ("call", "limit"),
    [
        (lambda: MODEL.score(folds=10**9), "2 to 1,000"),
        (lambda: plainfit.lasso("y ~ x", TABLE, strength=range(1, 10**12)), "limit is 1,000"),
        (lambda: MODEL.means("x", at={"z": itertools.count()}), "limit is 10,000"),
        (lambda: MODEL.effects("x", at={"z": range(10**12)}), "limit is 10,000"),
        (lambda: MODEL.effects("x", at={"x": range(999), "z": range(999)}), "limit is 10,000"),
        (lambda: MODEL.means("x", at={"x": range(200)}, pairs=True), "limit is 10,000"),
    ],
)
def test_arguments(call, limit):
    with pytest.raises(PlainfitError, match=limit):
        call()


def test_full_rows_that_would_not_fit_in_memory_can_be_written(monkeypatch, tmp_path):
    monkeypatch.setattr(influence, "_MOST_DFBETAS", 1_000)
    with pytest.raises(PlainfitError, match=r"1,200 dfbetas.*\n.*write_rows"):
        MODEL.rows(full=True)
    assert len(MODEL.rows()) == 300
    MODEL.write_rows(tmp_path / "rows", full=True)
