"""Saved models with a wrong field or two, under a checksum that is right."""

import functools
import itertools
import json
import operator
import zlib
from contextlib import suppress
from math import inf, nan
from pathlib import Path

import numpy as np
import pytest
from fuzz_support import fuzz, or_refusal, words
from hypothesis import strategies as st
from model_file_support import opened, places
from numpy.typing import NDArray

import plainfit
from plainfit import PlainfitError, storage
from plainfit.storage import codec

FOLDER = Path(__file__).parents[1] / "model_files"
FILES = sorted(FOLDER.glob("version_*.json"))
AMES = plainfit.example("ames")[:3]
NUMBERS = [0, -1, 1, 2, 10**9, 2**63, 10**400, 0.0, -1.5, 1e-320, 1e308, -1e308, nan, inf]
TEXTS = ["", "x", "{0}", "\ud800", "price ~ 1", "area", "number", "category", "date", "lasso"]
OTHERS = [None, "x", -1, True, [], [[]], {}, {"$map": []}, np.ones((2, 3)), np.ones(0)]


def near(value):
    """Values of its own type, which the schema lets through."""
    if isinstance(value, dict) and (array := unpacked(value)) is not None:
        with np.errstate(all="ignore"):
            full = [np.full(array.shape, e).astype(array.dtype) for e in (0, -1, 1e9, 1e308, nan)]
        return [*full, array[1:], array[::-1], array.T, array.ravel(), array[None]]
    if isinstance(value, list):
        return [value[1:], value[:-1], value[::-1], value * 2, value[:1] * len(value), []]
    if isinstance(value, bool):
        return [not value]
    return TEXTS if isinstance(value, str) else NUMBERS


def unpacked(value):
    with suppress(ValueError, OverflowError, zlib.error):
        return np.atleast_1d(codec.decoded(value, NDArray))


def holder_of(record, route):
    return functools.reduce(operator.getitem, route, record)


@functools.cache
def new_rows(path):
    """Ames, or a plain value for each column of a model of other data."""
    types = storage.load(path).design.plan.types
    plain = {"number": 1.0, "category": "a", "boolean": True, "date": "2024-01-01"}
    return AMES if types.keys() <= {*AMES.columns} else {n: plain[t.kind] for n, t in types.items()}


def is_used(record, path):
    if fit := or_refusal(opened, record):
        model = plainfit.Model(fit)
        or_refusal(model.predict, new_rows(path))
        for use in (model.__repr__, model.coefficients, model.score, model.path):
            str(or_refusal(use))
    return bool(fit)


# A false number of the right kind may overflow, and no check can tell it from a true one.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
@fuzz(8, data=st.data())
def test_wrong_fields_are_refused_or_harmless(path, data):
    record = json.loads(path.read_text())
    is_tagged = record["version"] > 1
    for _ in range(data.draw(st.integers(1, 2))):
        # A section first, or the small ones would seldom be drawn.
        name = data.draw(st.sampled_from([key for key in record if any(places(record[key]))]))
        *route, key = data.draw(st.sampled_from([(name,), *places(record[name], (name,))]))
        holder, how = holder_of(record, route), data.draw(words("near  near  near  other  gone"))
        if how == "gone":
            del holder[key]
            continue
        wrong = data.draw(st.sampled_from(OTHERS if how == "other" else near(holder[key])))
        if isinstance(wrong, np.ndarray) or (is_tagged and isinstance(wrong, float)):
            wrong = codec.encoded(wrong)
        holder[key] = json.loads(json.dumps(wrong))
    is_used(record, path)


@pytest.mark.parametrize("name", ["1_least_squares", "2_corrected"])
def test_most_fields_of_the_wrong_kind_are_refused(name):
    record = json.loads((path := FOLDER / f"version_{name}.json").read_text())
    every, refused = list(places(record)), 0
    wrongs = [None, "x", -1, [], 1e308, codec.encoded(np.ones((2, 3))), {"$float": "nan"}]
    for (*route, key), wrong in zip(every, itertools.cycle(wrongs)):
        holder = holder_of(record, route)
        right, holder[key] = holder[key], wrong
        refused += not is_used(record, path)
        holder[key] = right
    assert refused > 0.75 * len(every)


@pytest.mark.parametrize(
    ("name", "place", "wrong"),
    [
        ("2_auto", ("estimator", "fields", "path", "$map"), []),
        ("2_auto", ("estimator", "fields", "shrinkage"), [0.5]),
        ("2_lasso", ("estimator", "fields", "path", "$map", 0, 0), "x"),
        ("2_lasso", ("estimator", "fields", "path", "$map", 4, 1), [True]),
        ("2_select", ("estimator", "fields", "path", "$map", 0, 1, 0), "x"),
        ("2_imputed", ("estimator", "name"), "lasso"),
        ("1_least_squares", ("design", "learnt", 0, "state", 0), -1),
    ],
)
def test_fields_that_do_not_suit_the_fit_are_refused(name, place, wrong):
    record = json.loads((FOLDER / f"version_{name}.json").read_text())
    holder_of(record, place[:-1])[place[-1]] = wrong
    with pytest.raises(PlainfitError, match=r"its field (estimator|learnt)"):
        opened(record)


@pytest.mark.parametrize(
    ("name", "place", "wrong"),
    [
        ("clustered", ("solution", "shifted"), np.full(6, 1e308)),
        ("multiway", ("std_errors", "small_sample", "bound"), np.zeros((6, 6))),
    ],
)
def test_extreme_fields_still_print(name, place, wrong):
    record = json.loads((path := FOLDER / f"version_2_{name}.json").read_text())
    holder_of(record, place[:-1])[place[-1]] = codec.encoded(wrong)
    assert is_used(record, path)
