"""How often a difference in differences rejects a true null: `python -m benchmarks.panel_rates`."""

import sys
from itertools import product

import numpy as np
import polars as pl

import plainfit

FORMULA, YEARS = "y ~ d + x | state + year", 8
ERRORS = {
    "by state": {"cluster": "state"},
    "fixest's": {"cluster": "state", "kind": "HC1"},
    "by state and year": {"cluster": ["state", "year"]},
    "fixest's two-way": {"cluster": ["state", "year"], "kind": "HC1"},
}


def rates(states, treated, unequal, draws):
    """Errors are a random walk in each state, plus each row's own."""
    rng = np.random.default_rng([states, treated, unequal])
    sizes = np.ceil(rng.lognormal(1, 1, states)).astype(int) if unequal else np.ones(states, int)
    state, year = np.divmod(np.arange(states * YEARS).repeat(sizes.repeat(YEARS)), YEARS)
    design = {"state": state, "year": year, "x": rng.normal(size=len(state))}
    design["d"] = (state < treated) * (year >= YEARS // 2) * 1
    rejected = dict.fromkeys(ERRORS, 0)
    for _ in range(draws):
        walks = rng.normal(size=(states, YEARS)).cumsum(axis=1)
        y = walks[state, year] + rng.normal(size=len(state))
        model = plainfit.fit(FORMULA, pl.DataFrame(design | {"y": y}))
        for name, options in ERRORS.items():
            p_value = model.with_std_errors(**options).coefficients()["p_value"][0]
            rejected[name] += p_value is not None and p_value < 0.05
    return {name: count / draws for name, count in rejected.items()}


def main(draws=1_000):
    rows = [
        {"treated": str(each), **rates(states, states // 2 if each == "half" else each, on, draws)}
        for states, each, on in product((12, 50), (1, 2, 3, "half"), (False, True))
    ]
    print(pl.DataFrame(rows).group_by("treated", maintain_order=True).max())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
