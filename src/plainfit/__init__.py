"""Linear regression that is fast, right to the last digits, checked and explained."""

from importlib import import_module
from typing import TYPE_CHECKING

from plainfit.displayed import Displayed, Layout
from plainfit.errors import PlainfitError

if TYPE_CHECKING:
    from plainfit.api import (
        auto,
        compare,
        correlation,
        describe,
        fit,
        fit_arrays,
        fit_by,
        lasso,
        load,
        ridge,
        select,
        table,
    )
    from plainfit.data import read
    from plainfit.examples import example
    from plainfit.model import Model
    from plainfit.models import Models

__all__ = [
    "Model",
    "Models",
    "PlainfitError",
    "auto",
    "compare",
    "correlation",
    "describe",
    "example",
    "fit",
    "fit_arrays",
    "fit_by",
    "lasso",
    "load",
    "read",
    "ridge",
    "select",
    "table",
]

_HOMES = {"Model": "model", "Models": "models", "example": "examples", "read": "data"}


def _lay_out(result: Displayed) -> Layout:
    from plainfit.present.text.results import document_of

    return document_of(result)


Displayed.lay_out = _lay_out


def __getattr__(name: str) -> object:
    """Import on first use, so that `plainfit --help` does not wait for NumPy."""
    if name == "sklearn":
        return import_module("plainfit.sklearn")
    if name == "__version__":
        return import_module("importlib.metadata").version("plainfit")
    if name not in __all__:
        raise AttributeError(f"module 'plainfit' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"plainfit.{_HOMES.get(name, 'api')}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
