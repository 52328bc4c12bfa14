"""Real panels, and least squares with every dummy written out, to hold presentations against."""

import re
from pathlib import Path

import numpy as np
import polars as pl

FOLDER = Path(__file__).parent / "r"


def table(name):
    return pl.read_csv(FOLDER / f"{name}.csv", infer_schema_length=None)


def with_dummies(data, y, columns, *factors):
    """The columns' coefficients, and the residuals."""
    parts = [data.select(**{f"c{at}": c for at, c in enumerate(columns)})] if columns else []
    parts += [data[name].to_dummies() for name in factors]
    x = np.hstack([part.to_numpy().astype(float) for part in parts])
    response = data[y].to_numpy()
    found = np.linalg.lstsq(x, response)[0]
    return found[: len(columns)], response - x @ found


def words(document):
    return " ".join(str(document).split())


def number_after(start, text):
    """Negative if 'less' follows it."""
    found = re.search(rf"{re.escape(start)} ?(-?[\d,]*\.?\d+)%?( less)?", text)
    assert found, f"no number after {start!r} in {text!r}"
    return float(found[1].replace(",", "")) * (-1 if found[2] else 1)
