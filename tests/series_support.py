"""Seeded panels, and lags found by looking each row up."""

import numpy as np
import polars as pl


def made_panel(seed=0, firms=7, years=40, shuffled=False):
    """Unbalanced, with skipped years and a few blank cells. `g` is text."""
    rng = np.random.default_rng(seed)
    firm, year = (each.ravel() for each in np.indices((firms, years)))
    x, z, noise = rng.normal(size=(3, len(firm)))
    y = 2 + x + 0.5 * z + noise + np.roll(noise, 1) + np.sin(year)
    x[rng.random(len(x)) < 0.03] = np.nan
    columns = {"firm": [f"f{each}" for each in firm], "year": 1980 + year, "y": y, "x": x}
    columns |= {
        "z": np.exp(z),
        "w": rng.uniform(1, 3, len(x)),
        "g": rng.choice(list("abc"), len(x)),
    }
    table = pl.DataFrame(columns, nan_to_null=True).filter(rng.random(len(x)) < 0.85)
    return table.sample(fraction=1, shuffle=True, seed=seed) if shuffled else table


def looked_up(table, values, distance, time="year", unit="firm"):
    """`values`, an expression or a name, as it was so many periods before each row."""
    keys = list(zip(table[unit], table[time], strict=True))
    known = dict(zip(keys, table.select(values).to_series(), strict=True))
    return pl.Series([known.get((firm, year - distance)) for firm, year in keys])
