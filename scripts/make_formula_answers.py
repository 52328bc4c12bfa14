"""Writes the table and the peers' answers for tests/formula/test_public_formulas.py.

Run it from the project's folder. It needs statsmodels, and R with car, emmeans and survival.
"""

import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from numpy import log  # noqa: F401  (an example imports it for its formula)

FOLDER = Path("tests/formula/public")
ROWS = 120
# What a dot stands for. With every column, .^4 would have more terms than rows.
BESIDE_A_DOT = ["y", "x1", "x2", "g1", "g2"]

IN_R = r"""
suppressMessages({ library(splines); library(car); library(emmeans); library(survival) })
invisible(Sys.setlocale("LC_COLLATE", "C"))
given <- jsonlite::fromJSON(file("stdin"))
d <- read.csv(given$table, check.names = FALSE, stringsAsFactors = TRUE)
fitted_to <- function(text) tryCatch({
  formula <- as.formula(text)
  I(as.vector(fitted(lm(formula, if ("." %in% all.vars(formula)) d[given$dot] else d))))
}, error = function(e) NA)
cat(jsonlite::toJSON(lapply(given$formulas, fitted_to), auto_unbox = TRUE, digits = I(17)))
"""


def seeded_table():
    random = np.random.default_rng(14)
    columns = {f"x{at}": random.uniform(0.5, 8, ROWS).round(2) for at in range(1, 16)}
    columns |= {f"g{at}": random.choice(list("abc"), ROWS) for at in range(1, 5)}
    columns |= {
        name: random.integers(1, 4, ROWS) for name in ("k1", "k2", "k3", "room 1", "room 2")
    }
    y = np.exp(columns["x1"] / 8 + (columns["g1"] == "b") / 2 + random.normal(1, 0.3, ROWS)).round(
        2
    )
    return pd.DataFrame({"y": y, **columns, "sale price": y, "floor area": columns["x1"]})


def in_statsmodels(formula, table):
    try:
        return smf.ols(formula, table).fit().fittedvalues
    except Exception:  # noqa: BLE001  (patsy and formulaic each have their own)
        return None


def digest(fitted):
    """Three weighted means, which all change if any one value does."""
    if fitted is None:
        return None
    waves = np.cos(np.outer([0, 1, 2.3], np.arange(len(fitted))))
    return [float(f"{each:.11g}") for each in waves @ np.asarray(fitted) / len(fitted)]


def main():
    (table := seeded_table()).to_csv(FOLDER / "table.csv", index=False)
    lines = [line.split("\t") for line in (FOLDER / "formulas.tsv").read_text().splitlines()[1:]]
    of_r = list(dict.fromkeys(formula for peer, _, formula in lines if peer == "lm"))
    given = json.dumps({"table": str(FOLDER / "table.csv"), "dot": BESIDE_A_DOT, "formulas": of_r})
    found = subprocess.check_output(["Rscript", "-e", IN_R], input=given, text=True)
    answers = {
        "lm": dict(zip(of_r, map(digest, json.loads(found)), strict=True)),
        "statsmodels": {
            f: digest(in_statsmodels(f, table)) for peer, _, f in lines if peer != "lm"
        },
    }
    (FOLDER / "answers.json").write_text(json.dumps(answers, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
