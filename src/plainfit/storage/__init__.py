"""The model file: JSON with a format version, no rows and no code.

docs/reference/model-file.md defines it.

A file that one release wrote must open in every later one. `schema` says what may change.
"""

import hashlib
import json
import os
import zlib
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec import ValidationError

from plainfit.data import as_source
from plainfit.data.base import Request
from plainfit.data.passes.dataset import Dataset
from plainfit.errors import PlainfitError
from plainfit.files import as_path, atomic_write, check_replaceable
from plainfit.fitting.fit import Fit
from plainfit.fitting.scan import Scanner
from plainfit.storage.codec import Damaged, Newer, encoded, untagged
from plainfit.storage.reading import fit_of
from plainfit.storage.writing import saved_model

FORMAT, VERSION = "plainfit model", 2
_REMEDY = "Fit the model again and save it, or restore the file from a copy."
_PEEK = 4_096
# What comes of a wrong field that is used before the schema has checked it.
_MALFORMED = LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError
# A model begins with this mark, or with "call" once an editor has sorted its keys.
_MARK = rb'"format":\s*"plainfit model",'
_OPENING = rb'\s*\{\s*(%b\s*"version"|"call":(?s:.*)%b)' % (_MARK, _MARK)


def check_model_path(path: str | os.PathLike[str]) -> None:
    check_replaceable(path, "model", _OPENING)


def save(fit: Fit, path: str | os.PathLike[str]) -> None:
    check_model_path(path)
    text = dumps(fit)
    with atomic_write(path) as file:
        file.write(text.encode("ascii"))


def load(path: str | os.PathLike[str], data: Any = None) -> Fit:
    target = as_path(path)
    try:
        with target.open("rb") as file:
            # A table of any size, given by mistake, is refused without being read.
            content = file.read(_PEEK)
            if b"{" in content:
                content += file.read()
    except OSError as error:
        raise PlainfitError(
            f"Cannot read {os.fspath(path)}: {error.strerror or error}.\n"
            "Give the path of a file that model.save, or plainfit fit --save, wrote."
        ) from None
    fit = loads(content, target.name)
    return fit if data is None else _attached(fit, data)


def _attached(fit: Fit, rows: Any) -> Fit:
    """Opened as for a fit, so that a totals row is left out again. Other rows are refused."""
    spec, types = fit.design.plan.spec, fit.design.plan.types
    # A search may have read lags that the model does not use.
    asked, series = spec.request, fit.estimator.posed(fit).request.series
    request = Request(
        tuple(types), as_labels=asked.as_labels, types=types, where=asked.where, series=series
    )

    def verified(data: Dataset) -> Fit:
        Scanner(fit.design, fit.sums, data).run(attrgetter("count"), int.__add__)
        return fit.with_data(data)

    return Dataset.open(as_source(rows), request, spec.texts).with_restarts(verified)


def dumps(fit: Fit) -> str:
    with np.errstate(all="ignore"):
        record = {"format": FORMAT, "version": VERSION, **encoded(saved_model(fit))}
    return _laid_out(record | {"sha256": checksum(record)}) + "\n"


def loads(text: str | bytes, name: str = "The saved model") -> Fit:
    record = _parsed(text, name)
    version = record.get("version")
    if type(version) is int and version > VERSION:
        raise PlainfitError(
            f"{name} is in format version {version}, and this plainfit reads up to version "
            f"{VERSION}.\nUpgrade plainfit to open it."
        )
    try:
        if type(version) is not int or version < 1:
            raise Damaged("it has no valid format version")
        if record.pop("sha256", None) != checksum(record):
            raise Damaged("its content does not match its checksum")
        del record["format"], record["version"]
        return _fit(record, version)
    except Newer as unknown:
        raise PlainfitError(
            f"{name} was written by a newer plainfit: this one does not know {unknown}.\n"
            "Upgrade plainfit to open it."
        ) from None
    except Damaged as damage:
        raise PlainfitError(f"{name} is damaged: {damage}.\n{_REMEDY}") from None


def _fit(record: dict[str, Any], version: int) -> Fit:
    try:
        with np.errstate(all="ignore"):
            if version == VERSION:
                return fit_of(untagged(record))
            from plainfit.storage.migration import fit_of_version_1

            return fit_of_version_1(record)
    except (PlainfitError, ValidationError) as refusal:
        reason = str(refusal).partition("\n")[0].rstrip(".")
        raise Damaged(f"its fields do not make a model ({reason})") from None
    except (*_MALFORMED, zlib.error) as error:
        raise Damaged("a field is missing or not what it should be") from error


def checksum(record: dict[str, Any]) -> str:
    """Of the values and not the layout, which an editor or Git may change."""
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()


def _parsed(text: str | bytes, name: str) -> dict[str, Any]:
    try:
        record = json.loads(text)
    except (ValueError, RecursionError):
        if FORMAT in repr(text[:_PEEK]):
            raise PlainfitError(f"{name} is damaged or cut short.\n{_REMEDY}") from None
        record = None
    if not (isinstance(record, dict) and record.get("format") == FORMAT):
        raise PlainfitError(
            f"{name} is not a plainfit model, or is damaged.\n"
            "Give a file that model.save, or plainfit fit --save, wrote."
        )
    return record


def _laid_out(value: Any, depth: int = 0) -> str:
    """A line for each field of each section."""
    if not (isinstance(value, dict) and value and depth < 2):
        return json.dumps(value, allow_nan=False)
    indent = "  " * depth
    lines = (f"{indent}  {json.dumps(k)}: {_laid_out(v, depth + 1)}" for k, v in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
