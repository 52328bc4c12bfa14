"""Writes any version 2 fixture that is missing, and the list of the format's fields.

A fixture that a release wrote is never written again.
"""

import json
from pathlib import Path

import msgspec
from msgspec import inspect

import plainfit
from plainfit import covariance, estimators
from plainfit.storage.schema import SavedModel

FOLDER = Path(__file__).parent
FORMULA = "log(price) ~ center(area) + building_type"
MODELS = {
    "squared": {"weights": "quality", "where": "price > 50000"},
    "gradient": {"solver": "gradient"},
    "quantile": {"quantile": 0.25},
    "huber": {"loss": "huber"},
    "robust": {"std_errors": "HC3"},
    "clustered": {"cluster": "year_built", "std_errors": "HC1"},
    "corrected": {"cluster": "neighborhood"},
    "multiway": {"cluster": ["year_built", "neighborhood"]},
    "bootstrap": {"std_errors": "bootstrap"},
    "newey_west": {"std_errors": "HAC"},
    "driscoll_kraay": {"std_errors": "DK", "time": "year_built"},
    "imputed": {
        "impute": True,
        "bars": " + ns(quality, 3) + lump(neighborhood, 20) + C(bathrooms, Sum)",
        "where": "area < max(area)",
    },
    "absorbed": {"bars": " | neighborhood + quality:bedrooms"},
    "instrumented": {"bars": " | neighborhood | quality ~ year_built", "std_errors": "HC1"},
    "lasso": {"function": "lasso", "bars": " + bedrooms + quality", "rule": "1se"},
    "ridge": {"function": "ridge", "weights": "quality", "strength": [0.01, 0.1, 1]},
    "elastic_net": {"function": "lasso", "l1_ratio": 0.5, "strength": 0.05},
    "auto": {"function": "auto", "bars": " + quality + neighborhood"},
    "select": {"function": "select", "bars": " + bedrooms + quality + year_built"},
}


def answers(model):
    new = plainfit.example("ames")[:3]
    kinds = ["calibrated"] if model._fit.estimator.is_chosen else ["calibrated", "confidence"]
    ranges = (model.predict(new, interval=kind) for kind in kinds)
    tables = model.coefficients().drop("term"), *(each.drop("note") for each in ranges)
    return [value for table in tables for row in table.rows() for value in row if value is not None]


def field_list():
    """A line for each field that a file can hold: its type, and any default."""
    lines = set()

    def spelled(kind):
        if isinstance(kind, inspect.StructType | inspect.DataclassType | inspect.NamedTupleType):
            by_place = isinstance(kind, inspect.NamedTupleType)
            for at, field in enumerate(kind.fields):
                name = f"{kind.cls.__name__}{f'[{at}]' if by_place else ''}.{field.name}"
                default = "" if field.default is msgspec.NODEFAULT else f" = {field.default!r}"
                lines.add(f"{name}: {spelled(field.type)}{default}\n")
            return kind.cls.__name__
        if isinstance(kind, inspect.CustomType):
            return "array"
        if isinstance(kind, inspect.LiteralType):
            return " | ".join(map(repr, sorted(kind.values)))
        if isinstance(kind, inspect.UnionType):
            return " | ".join(map(spelled, kind.types))
        parts = [getattr(kind, part, None) for part in ("key_type", "value_type", "item_type")]
        inner = ", ".join(map(spelled, filter(None, [*parts, *getattr(kind, "item_types", ())])))
        return type(kind).__name__.removesuffix("Type").lower() + (inner and f"[{inner}]")

    spelled(inspect.type_info(SavedModel))
    named = [*map(estimators.estimator_named, estimators._ESTIMATORS)]
    for kind in [*named, *map(covariance.covariance_named, covariance._COVARIANCES)]:
        lines.add(f"{spelled(inspect.type_info(kind))} is named {kind.name!r}\n")
    return "".join(sorted(lines))


if __name__ == "__main__":
    (FOLDER / "version_2_fields.txt").write_text(field_list())
    kept = FOLDER / "expected_2.json"
    expected = json.loads(kept.read_text()) if kept.exists() else {}
    for name, options in MODELS.items():
        if not (path := FOLDER / f"version_2_{name}.json").exists():
            model = getattr(plainfit, options.pop("function", "fit"))(
                FORMULA + options.pop("bars", ""), plainfit.example("ames")[:400], **options
            )
            model.save(path)
            expected[name] = answers(model)
    kept.write_text(json.dumps(expected) + "\n")
