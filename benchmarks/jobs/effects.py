"""Average slopes with their errors. Only plainfit's time includes the fit, so nothing is cached."""

from benchmarks import data
from benchmarks.contenders import prepared_call, r_call
from benchmarks.race import Entries, Job, Target

ROWS = 200_000
FORMULA = "y ~ x1 * x2 + x3 + I(x3^2) + x4 * x5"


def entries(scale):
    frame = data.table(data.scaled(ROWS, scale), 5)

    def prepare():
        import plainfit

        return lambda: plainfit.fit(FORMULA, frame).effects()

    def answer(table):
        return dict(table.select("term", "estimate").rows())

    theirs = r_call(
        "marginaleffects",
        ["marginaleffects"],
        frame,
        "avg_slopes(model)",
        "setNames(result$estimate, result$term)",
        setup=f"model <- lm({FORMULA}, d)",
    )
    return Entries(ours=[prepared_call("plainfit", prepare, answer)], peers=[theirs])


TARGET = Target(200, "marginaleffects", ["marginaleffects"])
JOBS = [Job("effects", f"{ROWS:,} rows: 5 average slopes", entries, [TARGET], tolerance=1e-5)]
