"""The formula functions that learn, and lags. The slope of x2 is compared, as names differ."""

import numpy as np

import plainfit
from benchmarks import data, fits
from benchmarks.contenders import call
from benchmarks.race import Entries, Job, Target

ROWS = 1_000_000


def job(name, term, in_r, *, shuffled=False, more="", **options):
    def entries(scale):
        rows = np.arange(data.scaled(ROWS, scale))
        frame = data.table(len(rows), 2, {"g": 50}).with_columns(unit=rows // 10, time=rows % 10)
        frame = frame.sample(fraction=1, shuffle=shuffled, seed=1)

        def work():
            return plainfit.fit(f"y ~ x2 + {term}", frame, **options).coefficients()

        ours = call("plainfit", work, lambda table: fits.table_answer(table.filter(term="x2")))
        return Entries([ours], [fits.fixest(f"y ~ x2 {in_r}", frame, more=more)])

    description = f"{ROWS:,} {'shuffled ' * shuffled}rows, with {term}"
    return Job(name, description, entries, [Target(2, "fixest", ["fixest"])])


RARE = "as.integer(g) %in% which(tabulate(g) < 10000)"
PANEL = {"more": ", panel.id = ~unit + time", "unit": "unit", "time": "time"}
JOBS = [
    job("ns", "ns(x1, 5)", "+ splines::ns(x1, 5)"),
    job("bs", "bs(x1, 6)", "+ splines::bs(x1, 6)"),
    job("poly", "poly(x1, 3)", "+ poly(x1, 3)"),
    job("scale", "scale(x1)", "+ scale(x1)"),
    job("cut", "cut(x1, 10)", "| cut(x1, 10)"),
    job("clipped", "pmin(x1, quantile(x1, 0.99))", "+ pmin(x1, quantile(x1, 0.99))"),
    job("lump", "lump(g, 10000)", f"| ifelse({RARE}, 0L, as.integer(g))"),
    job("lag", "lag(x1)", "+ l(x1, 1)", **PANEL),
    job("lag-shuffled", "lag(x1)", "+ l(x1, 1)", shuffled=True, **PANEL),
]
