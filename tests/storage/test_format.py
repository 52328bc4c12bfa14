"""Format version 2: what is pinned, what may grow, and what is refused."""

import functools
import json
import operator
import runpy
import subprocess
import sys
import tracemalloc
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import inf, nan
from pathlib import Path

import numpy as np
import pytest
from model_file_support import opened, places
from pytest import approx
from test_model_file import bits

import plainfit
from plainfit import PlainfitError, covariance, estimators, storage
from plainfit.design.spec import Spec
from plainfit.estimators.least_squares import LeastSquares
from plainfit.fitting.standard_errors import Covariance
from plainfit.formula.transforms import TRANSFORMS
from plainfit.linalg import Floats, Indices
from plainfit.storage import codec, reading
from plainfit.storage.schema import SavedDesign

FOLDER = Path(__file__).parents[1] / "model_files"
MAKER = runpy.run_path(str(FOLDER / "make_version_2.py"))
AMES = plainfit.example("ames")


def record_of(name):
    return json.loads((FOLDER / f"version_2_{name}.json").read_text())


def test_the_fields_of_the_format_are_pinned():
    assert MAKER["field_list"]() == (FOLDER / "version_2_fields.txt").read_text(), (
        "A line that changed or went breaks saved models. For a new record, or a new field with a "
        "default, run tests/model_files/make_version_2.py."
    )


@pytest.mark.parametrize("name", MAKER["MODELS"])
def test_files_of_version_2_still_open(name):
    model = plainfit.load(FOLDER / f"version_2_{name}.json")
    expected = json.loads((FOLDER / "expected_2.json").read_text())[name]
    assert MAKER["answers"](model) == approx(expected, rel=1e-11)
    assert str(model) and str(model.explain())


def test_every_estimator_and_covariance_has_a_file_of_version_2():
    records = list(map(record_of, MAKER["MODELS"]))
    registered = {estimators.estimator_named(name).name for name in estimators._ESTIMATORS}
    assert {each["estimator"]["name"] for each in records} == registered
    saved = {each["std_errors"]["covariance"]["name"] for each in records}
    assert saved == set(covariance._COVARIANCES)


def test_a_category_of_one_level_has_no_pairs_and_still_loads():
    model = plainfit.fit("y ~ x + g", {"x": [1, 2, 3, 4], "y": [2, 1, 5, 4], "g": ["a"] * 4})
    assert str(plainfit.Model(storage.loads(storage.dumps(model._fit)))) == str(model)


def test_sorted_keys_change_nothing(tmp_path):
    model = plainfit.fit("price ~ year_built + area + neighborhood + building_type", AMES)
    text = storage.dumps(model._fit)
    (tmp_path / "model.json").write_text(json.dumps(json.loads(text), sort_keys=True))
    assert storage.dumps(storage.load(tmp_path / "model.json")) == text
    model.save(tmp_path / "model.json")


def test_msgspec_is_imported_only_to_save_or_load():
    code = (
        "import plainfit, sys\n"
        "model = plainfit.fit('y ~ x', {'x': [1, 2, 3], 'y': [2, 1, 5]})\n"
        "str(model), model.predict({'x': 4})\n"
        "assert 'msgspec' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@dataclass(frozen=True)
class Stage:
    levels: tuple[str, ...]
    effects: Floats
    rows: Indices | None = None


@dataclass(frozen=True)
class Toy(LeastSquares):
    name = "toy"
    strength: float = 0.0
    path: tuple[float, ...] = ()
    stages: tuple[Stage, ...] = ()
    by_name: Mapping[str, Stage] = field(default_factory=dict)
    rule: str | None = "min"


@dataclass(frozen=True)
class ToyErrors(Covariance):
    name = "toy"
    names: tuple[str, ...]
    lags: int | None = None

    def errors(self, fit):
        return replace(fit.errors, covariance=self, kind="toy", middle=2 * fit.errors.middle)


@pytest.fixture
def toy(monkeypatch):
    for package, table, kind in [
        (estimators, estimators._ESTIMATORS, Toy),
        (covariance, covariance._COVARIANCES, ToyErrors),
    ]:
        monkeypatch.setitem(sys.modules, f"{package.__name__}.toy", sys.modules[__name__])
        monkeypatch.setitem(table, "toy", (f"toy.{kind.__name__}", ()))
    stage = Stage(("NaN", "$float"), np.array([[nan, -0.0], [inf, 0.1]]), np.arange(3))
    by_name = {"z": stage, "$map": Stage((), np.array(1.5))}
    estimator = Toy(-0.0, (nan, -inf, 5e-324), (stage,), by_name, None)
    fit = replace(plainfit.fit("price ~ area", AMES)._fit, estimator=estimator)
    yield fit.with_errors(ToyErrors(("firm", "year"), 3).errors(fit))
    estimators.estimator_named.cache_clear()
    covariance.covariance_named.cache_clear()


def test_a_new_estimator_and_covariance_need_only_be_registered(toy):
    loaded = storage.loads(storage.dumps(toy))
    assert type(loaded.estimator) is Toy and type(loaded.errors.covariance) is ToyErrors
    middle = np.asarray(toy.errors.middle)
    assert bits(loaded) == bits(toy.with_errors(replace(toy.errors, middle=middle)))
    assert plainfit.Model(loaded).predict(AMES).equals(plainfit.Model(toy).predict(AMES))


@pytest.mark.parametrize("section", ["estimator", "covariance"])
def test_an_unknown_name_asks_for_an_upgrade(section):
    record = record_of("robust")
    (record if section == "estimator" else record["std_errors"])[section]["name"] = "later"
    record["call"]["formula"] += " | firm"
    with pytest.raises(PlainfitError, match=f"newer plainfit.* the {section} 'later'.\nUpgrade"):
        opened(record)


def test_an_unknown_field_is_never_passed_over(toy):
    record = json.loads(storage.dumps(toy))
    holders = [functools.reduce(operator.getitem, path, record) for path in [(), *places(record)]]
    holders = [each for each in holders if isinstance(each, dict)]
    assert len(holders) > 30
    for holder in holders:
        is_tagged = bool(holder.keys() & {"$map", "$float", "bits"})
        holder["later"] = 1
        with pytest.raises(PlainfitError, match="damaged" if is_tagged else "'later'.\nUpgrade"):
            opened(record)
        del holder["later"]


def test_a_field_at_its_default_is_left_out_and_comes_back():
    assert record_of("robust")["call"] == {"formula": MAKER["FORMULA"]}
    assert opened(record_of("robust")).design.plan.spec.weights is None


def test_a_learnt_state_may_hold_labels(monkeypatch):
    record = codec.untagged(record_of("robust"))
    record["design"]["learnt"]["center(area)"] = state = ["NaN", 2.5, "b"]
    saved, spec = codec.decoded(record["design"], SavedDesign), Spec(MAKER["FORMULA"])
    with pytest.raises(codec.Damaged, match="learnt"):
        reading.design_of(spec, saved)
    monkeypatch.setattr(TRANSFORMS["center"], "accepts", lambda *_: True)
    assert reading.design_of(spec, saved).learnt == {"center(area)": (*state,)}


def test_terms_that_the_formula_no_longer_gives_are_refused():
    record = record_of("quantile")
    record["design"]["terms"].reverse()
    with pytest.raises(PlainfitError, match="its terms are not those"):
        opened(record)


@pytest.mark.parametrize("shape", [[4_000, 1_000], [2, 2], [10**9, 10**9], [-1, 4]])
def test_an_array_too_large_for_its_model_is_refused_unread(shape):
    record = record_of("robust")
    record["std_errors"]["middle"] = codec.encoded(np.zeros((4_000, 1_000))) | {"shape": shape}
    tracemalloc.start()
    try:
        with pytest.raises(PlainfitError, match="damaged"):
            opened(record)
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()
