"""From a CSV file to printed coefficients, as whole processes: start-up and reading count."""

import sys

from benchmarks import data, fits
from benchmarks.contenders import process, r_preamble, rscript
from benchmarks.race import Entries, Job, Target

ROWS, COLUMNS, LEVELS = 10_000_000, 8, 50
NUMERIC = data.formula(data.predictors(COLUMNS))
FORMULA, ABSORBED = f"{NUMERIC} + g", f"{NUMERIC} | g"

# Each script prints the terms, the estimates and the standard errors.
PLAINFIT = f"""
import json, sys, plainfit
table = plainfit.fit({FORMULA!r}, sys.argv[1]).coefficients()
print(json.dumps([table[name].to_list() for name in ("term", "estimate", "std_error")]))
"""
PYFIXEST = f"""
import json, sys, pandas, pyfixest
table = pandas.read_csv(sys.argv[1], engine="pyarrow", dtype={{"g": "category"}})
model = pyfixest.feols(
    {ABSORBED!r}, table, vcov="iid", fixef_rm="none", copy_data=False, store_data=False, lean=True
)
print(json.dumps([list(model.coef().index), list(model.coef()), list(model.se())]))
"""
STATSMODELS = f"""
import json, sys, pandas
from statsmodels.formula.api import ols
result = ols({FORMULA!r}, pandas.read_csv(sys.argv[1])).fit()
print(json.dumps([list(result.params.index), list(result.params), list(result.bse)]))
"""
FIXEST = f"feols({ABSORBED}, fread(path), vcov = 'iid', fixef.rm = 'none', notes = FALSE)"
LM = f"lm({FORMULA}, read.csv(path))"


def small_file(currency=False):
    return data.csv_file(1_000, COLUMNS, LEVELS, currency=currency)


def large_file(scale, currency=False):
    return data.csv_file(data.scaled(ROWS, scale), COLUMNS, LEVELS, currency=currency)


def command(name, path, currency=False):
    def line(file):
        return [sys.executable, "-m", "plainfit", "fit", file, FORMULA, "--quick", "--json"]

    def read(result):
        rows = [(row["term"], row["estimate"], row["std_error"]) for row in result["coefficients"]]
        return fits.answer(*zip(*rows, strict=True))

    return process(name, line, path, read, warm_up=small_file(currency))


def python_script(name, code, path, **options):
    def line(file):
        return [sys.executable, "-c", code, file]

    def read(columns):
        return fits.answer(*columns)

    return process(name, line, path, read, warm_up=small_file(), **options)


def r_script(name, packages, fit, path):
    steps = [
        r_preamble(packages),
        "path <- commandArgs(TRUE)",
        f"result <- {fit}",
        f"cat(jsonlite::toJSON(as.list({fits.R_ANSWER}), auto_unbox = TRUE, digits = NA))",
    ]

    def line(file):
        return [*rscript(*packages), "-e", "; ".join(filter(None, steps)), file]

    return process(name, line, path, dict, warm_up=small_file())


def large(scale):
    path = large_file(scale)
    return Entries(
        ours=[command("plainfit command", path)],
        peers=[
            r_script("fread + fixest", ["data.table", "fixest"], FIXEST, path),
            python_script("pandas + pyfixest", PYFIXEST, path, needs=["pyfixest"], slow=True),
        ],
    )


def currency(scale):
    return Entries(
        ours=[command("plainfit, currency signs", large_file(scale, currency=True), currency=True)],
        peers=[command("plainfit, clean", large_file(scale))],
    )


def start_up(scale):
    path = small_file()
    return Entries(
        ours=[command("plainfit command", path), python_script("plainfit script", PLAINFIT, path)],
        peers=[
            python_script("statsmodels script", STATSMODELS, path, needs=["statsmodels"]),
            r_script("Rscript lm", [], LM, path),
        ],
    )


JOBS = [
    Job(
        "csv",
        "a 730 MB CSV file of 10,000,000 rows x 8, and 50 levels",
        large,
        [Target(3, "fixest", ["fread + fixest"]), Target(5, "pyfixest", ["pandas + pyfixest"])],
        most_megabytes=600,
    ),
    Job(
        "currency",
        "the 730 MB CSV file with currency signs in one column",
        currency,
        [Target(0.5, "the clean file", ["plainfit, clean"])],
        most_megabytes=600,
    ),
    Job(
        "start-up",
        "a CSV file of 1,000 rows x 8, and 50 levels",
        start_up,
        [Target(2, "statsmodels", ["statsmodels script"])],
    ),
]
