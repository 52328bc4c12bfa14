"""Saving, loading and pickling."""

import dataclasses
import json
import os
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import plainfit
from plainfit import PlainfitError, storage
from plainfit.files import atomic_write
from plainfit.notes import Note
from plainfit.predict.profile import profile
from plainfit.present.prose import explained
from plainfit.serve import create_app
from plainfit.storage import migration

RELEASED = Path(__file__).parents[1] / "model_files"
AMES = plainfit.example("ames")
RICH = "log(price) ~ poly(area, 2) + center(year_built) * building_type + offset(quality / 9)"

NOT_SAVED = ("data", "_own", "_shared")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def bits(value):
    """Every field, however deep, so that one which the file forgets is noticed."""
    if isinstance(value, Note):
        return str(value)
    if dataclasses.is_dataclass(value) and type(value).__name__ != "Plan":
        return {
            f.name: bits(getattr(value, f.name))
            for f in dataclasses.fields(value)
            if f.name not in NOT_SAVED
        }
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, value.flags.c_contiguous, value.tobytes()
    if isinstance(value, dict):
        return [(key, bits(item)) for key, item in value.items()]
    if isinstance(value, tuple | list):
        return [bits(item) for item in value]
    return repr(float(value)) if isinstance(value, float) else getattr(value, "terms", value)


def assert_same(model, loaded, new):
    ours, theirs = model._fit, loaded._fit
    assert bits((ours, ours.errors, profile(ours))) == bits(
        (theirs, theirs.errors, profile(theirs))
    )
    assert str(loaded) == str(model) and loaded.coefficients().equals(model.coefficients())
    for interval in ("calibrated", "confidence"):
        for rows in (new, new[:1]):
            expected = model.predict(rows, interval=interval, level=0.87)
            assert loaded.predict(rows, interval=interval, level=0.87).equals(expected)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("price ~ area + bedrooms + neighborhood", {}),
        (RICH, {"where": "price > 50000", "weights": "garage_cars", "std_errors": "HC3"}),
        ("sqrt(price) ~ . - neighborhood", {"cluster": "neighborhood"}),
        ("price ~ 0 + area + I(2 * area) + building_type:C(bedrooms)", {}),
        ("price ~ 1", {}),
        ("I(2 * area + bedrooms) ~ area + bedrooms", {}),
        ("price ~ area + building_type", {"quantile": 0.25}),
        ("price ~ area + bedrooms", {"solver": "gradient"}),
        ("price ~ area * neighborhood + building_type", {"weights": "quality"}),
        ("price ~ area + neighborhood", {"std_errors": "HC1"}),
        ("price ~ area + neighborhood", {"cluster": "year_built", "std_errors": "HC1"}),
        ("price ~ area + neighborhood", {"cluster": "neighborhood"}),
        ("price ~ area + neighborhood", {"cluster": "building_type", "std_errors": "HC2"}),
        ("price ~ area + neighborhood", {"quantile": 0.5}),
    ],
)
def test_a_loaded_model_is_the_same_to_the_bit(formula, options):
    model = plainfit.fit(formula, AMES[:2000], **options)
    model.save("model.json")
    assert_same(model, plainfit.load("model.json"), AMES)
    assert_same(model, pickle.loads(pickle.dumps(model)), AMES)
    assert str(plainfit.load("model.json").explain()) == str(model.explain())
    plainfit.load("model.json").save("again.json")
    assert Path("again.json").read_bytes() == Path("model.json").read_bytes()


def test_many_levels_take_little_room():
    random = np.random.default_rng(0)
    x, y = random.random((2, 12_000))
    table = pl.DataFrame({"x": x, "y": y, "g": random.integers(500, size=12_000)})
    model = plainfit.fit("y ~ x + I(2 * x) + C(g)", table)
    model.save("model.json")
    assert os.path.getsize("model.json") < 300_000
    assert_same(model, plainfit.load("model.json"), table)


@pytest.mark.parametrize("name", ["least_squares", "quantile", "many_levels", "no_profile"])
def test_files_of_version_1_still_open(name):
    """These files were released. They are never written again."""
    expected = json.loads((RELEASED / "expected.json").read_text())[name]
    model = plainfit.load(RELEASED / f"version_1_{name}.json")
    for interval, rows in expected["predictions"].items():
        found = model.predict(expected["new"], interval=interval).drop("note").rows()
        assert found == [approx(tuple(row), rel=1e-11) for row in rows]
    table = model.coefficients()
    for row, (term, *values) in zip(table[:5].rows(), expected["coefficients"], strict=True):
        assert row[0] == term and row[1:3] == approx(tuple(values), rel=1e-11)
    assert str(model) and str(model.explain())


@pytest.mark.parametrize("path", sorted(RELEASED.glob("version_1_*.json")), ids=lambda p: p.stem)
def test_a_version_1_model_is_saved_again_to_the_bit(path):
    old = storage.load(path)
    text = storage.dumps(old)
    new = storage.loads(text)
    assert json.loads(text)["version"] == 2 and storage.dumps(new) == text
    assert bits((old, profile.kept_by(old))) == bits((new, profile.kept_by(new)))


@pytest.mark.parametrize(
    "formula",
    [
        "price ~ 1",
        "price ~ area + I(2 * area) + neighborhood + building_type",
        "price ~ area * neighborhood + building_type:C(bedrooms)",
        "price ~ 0 + neighborhood",
    ],
)
def test_the_cross_products_that_version_1_lacks_are_rebuilt(formula):
    fit = plainfit.fit(formula, AMES, weights="quality")._fit
    sums, products = fit.sums, fit.sums.products
    old = {key: getattr(sums, key) for key in ("rows_read", "rows", "weight", "log_weights")}
    old |= {key: getattr(sums, key).tolist() for key in ("totals", "with_response", "squares")}
    rebuilt = migration._sums(old, fit.design, fit.solution).products
    lengths = np.sqrt(products.diagonal())
    assert (abs(rebuilt.gram() - products.gram()) <= 1e-12 * np.outer(lengths, lengths)).all()
    assert np.array_equal(rebuilt.dense_columns, products.dense_columns)
    assert set(map(tuple, rebuilt.pairs.T)) <= set(map(tuple, products.pairs.T))


def test_the_file_holds_no_row_no_folder_and_nothing_unused():
    owners = [f"Owner {row:04}" for row in range(len(AMES))]
    table = AMES.with_columns(owner=pl.Series(owners), firm=pl.Series(owners).cast(pl.Enum(owners)))
    for part in ("a", "b"):
        Path("private", part).mkdir(parents=True)
        table.write_parquet(Path("private", part, "sales.parquet"))
    files = str(Path("private/*/sales.parquet").absolute())
    plainfit.fit("price ~ area", files).save("plain.json")
    plainfit.fit('price ~ area + contains(owner, "7")', table, cluster="firm").save("text.json")
    plain, text = Path("plain.json").read_text(), Path("text.json").read_text()
    assert "sales.parquet" in plain and len(plain) < 16_000
    assert not any(word in plain for word in ("private", "owner", "Owner", "firm", "215000"))
    assert "Owner" not in text
    assert len(pickle.dumps(plainfit.fit("price ~ area", pl.concat([table] * 20)))) < 16_000


def test_notes_are_saved_without_the_names_of_unused_columns():
    rows = [f"{row},{row * row % 7},Name {row}" for row in range(12)]
    Path("a.csv").write_text("\n".join(["x,y,patient", *rows]))
    Path("b.csv").write_text("x,y\n1,3\n2,5\n")
    for formula, files, kept in [
        ("y ~ .", "a.csv", "The dot leaves out some columns: text that differs"),
        ("y ~ x", ["a.csv", "b.csv"], "The columns of a.csv and b.csv differ. "),
    ]:
        model = plainfit.fit(formula, files)
        model.save("model.json")
        assert "patient" in str(model) and "patient" not in Path("model.json").read_text()
        assert any(note.startswith(kept) for note in plainfit.load("model.json").notes)


def test_declared_levels_are_saved_only_where_their_order_is_compared():
    owners = [f"Owner {row}" for row in range(8)]
    table = pl.DataFrame(
        {
            "y": [3, 5, 4, 8, 9, 12, 11, 15],
            "size": pl.Series(["S", "M", "L", "XL"] * 2, dtype=pl.Enum(["S", "M", "L", "XL"])),
            "owner": pl.Series(owners, dtype=pl.Enum(owners)),
        }
    )
    plainfit.fit('y ~ I(size > "M")', table, where='not contains(owner, "9")').save("model.json")
    assert "Owner" not in Path("model.json").read_text()
    found = plainfit.load("model.json").predict({"size": ["S", "L"]})
    assert found["prediction"].to_list() == approx([29 / 4, 38 / 4])


def test_only_a_model_of_plain_numbers_may_lack_a_profile():
    record = json.loads((RELEASED / "version_1_quantile.json").read_text()) | {"profile": None}
    del record["sha256"]
    with pytest.raises(PlainfitError, match="its field profile"):
        storage.loads(json.dumps(record | {"sha256": storage.checksum(record)}))


def test_a_model_without_a_profile_explains_itself_from_its_sums():
    model = plainfit.load(RELEASED / "version_1_no_profile.json")
    whole = plainfit.fit("price ~ area + bedrooms + quality + year_built", AMES)
    ours, theirs = (explained(each._fit) for each in (model, whole))
    assert [p.sentence.replace(" in y ", " in price ") for p in ours.passages] == [
        p.sentence for p in theirs.passages
    ]
    assert "cannot say which values lie outside" in ours.cautions[-1]
    with pytest.raises(PlainfitError, match=r"no leave-one-out error.*\n.*score\(data\)"):
        model.score()
    page = create_app(RELEASED / "version_1_no_profile.json").test_client().get("/")
    assert page.status_code == 200 and "of such cases lie between" in page.text
    assert not re.search(r"\b(inf|nan)\b", page.text, re.IGNORECASE)


def test_rows_can_be_attached_again_if_they_are_the_same():
    Path("a.csv").write_text("x,y\n1,3\n2,5\n3,4\n4,8\n5,9\n6,12\nTotal,41\n")
    model = plainfit.fit("y ~ x", "a.csv")
    model.save("model.json")
    with pytest.raises(PlainfitError, match=r"plainfit\.load\(path, data\)"):
        plainfit.load("model.json").rows()
    assert plainfit.load("model.json", "a.csv").rows().equals(model.rows())
    with pytest.raises(PlainfitError, match="not those that the model was fitted to"):
        plainfit.load("model.json", {"x": [1, 2, 3, 4, 5, 6], "y": [3, 5, 4, 8, 9, 13]})
    with pytest.raises(PlainfitError, match="needs a number"):
        plainfit.load("model.json", {"x": list("abcdef"), "y": [3, 5, 4, 8, 9, 12]})


def test_layout_and_line_ends_may_change():
    record = json.loads((RELEASED / "version_1_quantile.json").read_text())
    text = json.dumps(record, indent=4, sort_keys=True).replace("\n", "\r\n")
    Path("model.json").write_text(text, encoding="utf-8-sig")
    assert (
        plainfit.load("model.json").coef == plainfit.load(RELEASED / "version_1_quantile.json").coef
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: text.replace('"sse": ', '"sse": 1'), "checksum"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "version 3.*\nUpgrade"),
        (lambda text: text.replace('"version": 1', '"version": "1"'), "format version"),
        (lambda text: "", "not a plainfit model"),
        (lambda text: "x,y\n1,2\n", "not a plainfit model"),
        (lambda text: '{"a": 1}', "not a plainfit model"),
        (lambda text: '{"a":' * 100_000, "not a plainfit model"),
    ],
)
def test_damaged_and_newer_files(change, message):
    Path("model.json").write_text(change((RELEASED / "version_1_quantile.json").read_text()))
    with pytest.raises(PlainfitError, match=message):
        plainfit.load("model.json")


def test_terms_that_the_formula_no_longer_gives_are_refused():
    record = json.loads((RELEASED / "version_1_quantile.json").read_text())
    del record["sha256"]
    record["design"]["terms"].reverse()
    with pytest.raises(PlainfitError, match="its terms are not those"):
        storage.loads(json.dumps(record | {"sha256": storage.checksum(record)}))


def test_a_failed_write_leaves_the_old_file_and_nothing_else():
    Path("kept").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write("kept") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert os.listdir() == ["kept"] and Path("kept").read_text() == "old"


def test_saving_keeps_links_and_permissions():
    shutil.copy(RELEASED / "version_1_quantile.json", "real.json")
    Path("real.json").chmod(0o600)
    Path("link.json").symlink_to("real.json")
    plainfit.fit("price ~ 1", AMES).save("link.json")
    assert Path("link.json").is_symlink() and Path("real.json").stat().st_mode & 0o777 == 0o600
    assert list(plainfit.load("real.json").coef) == ["Intercept"]


@pytest.mark.parametrize("path", ["nowhere/model.json", ".", "", None, 3])
def test_bad_paths(path):
    for use in (plainfit.fit("price ~ 1", AMES).save, plainfit.load):
        with pytest.raises(PlainfitError, match=r"Cannot (read|write)|Expected the path"):
            use(path)
