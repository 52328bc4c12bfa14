"""Text and plots. Each run fits afresh, since both sides keep what they have worked out."""

import tempfile
from functools import partial
from pathlib import Path

import plainfit
from benchmarks import data
from benchmarks.contenders import call, prepared_call, r_call
from benchmarks.race import Entries, Job, Target

NAMES = data.predictors(10)
FORMULAS = [data.formula(NAMES[:count]) for count in (3, 6, 10)]
WHOLE = FORMULAS[-1]
PEERS = [Target(2, "fastest peer", ["statsmodels", "R"])]


def ours(frame, show, formulas=(WHOLE,), name="plainfit"):
    def work():
        models = [plainfit.fit(formula, frame) for formula in formulas]
        show(*models)
        return {"x1": models[-1].coef["x1"]}

    return call(name, work, dict)


def statsmodels(frame, show, formulas=(WHOLE,)):
    def prepare():
        from statsmodels.formula.api import ols

        table = data.as_pandas(frame)

        def work():
            models = [ols(formula, table).fit() for formula in formulas]
            show(*models)
            return {"x1": models[-1].params["x1"]}

        return work

    return prepared_call("statsmodels", prepare, dict)


def r(frame, show, packages=(), fitting=f"lm({WHOLE}, d)", last="m", **options):
    work = f"m <- {fitting}; {show}; coef({last})['x1']"
    return r_call("R", packages, frame, work, "result", **options)


def summary(frame):
    peers = [
        statsmodels(frame, lambda model: str(model.summary())),
        r(frame, "capture.output(summary(m))"),
    ]
    return Entries([ours(frame, str)], peers)


def table(frame):
    def side_by_side(*models):
        from statsmodels.iolib.summary2 import summary_col

        return str(summary_col(list(models)))

    fitting = f"list({', '.join(f'feols({formula}, d)' for formula in FORMULAS)})"
    peers = [
        statsmodels(frame, side_by_side, FORMULAS),
        r(frame, "capture.output(etable(m))", ["fixest"], fitting, "m[[3]]"),
    ]
    return Entries([ours(frame, plainfit.table, FORMULAS)], peers)


def prose(frame):
    """No peer writes sentences or working, so a summary is only a yardstick."""
    shows = {"explain": lambda m: str(m.explain()), "steps": lambda m: str(m.steps())}
    named = [ours(frame, show, name=f"plainfit, {name}") for name, show in shows.items()]
    return Entries(named, summary(frame).peers)


def plots(frame):
    """Residuals against the fit, and against the normal curve, as PNG files of 700 x 500."""

    def save(figure):
        with tempfile.TemporaryDirectory() as folder:
            figure.savefig(Path(folder, "plot.png"))

    def with_statsmodels(model):
        from matplotlib.figure import Figure
        from statsmodels.graphics.gofplots import qqplot

        first, second = (Figure(figsize=(7, 5)).add_subplot() for _ in range(2))
        first.plot(model.fittedvalues, model.resid, "o")
        save(first.figure)
        save(qqplot(model.resid, line="q", ax=second))

    in_r = "for (k in 1:2) { png(file, 700, 500); plot(m, which = k); dev.off() }"
    peers = [
        statsmodels(frame, with_statsmodels),
        r(frame, in_r, setup="file <- tempfile()", slow=len(frame) > 10_000),
    ]
    return Entries([ours(frame, lambda m: [save(m.plot(k)) for k in ("residuals", "qq")])], peers)


def entries(make, rows, scale):
    return make(data.table(data.scaled(rows, scale), len(NAMES)))


JOBS = [
    Job(f"{name}{size}", f"{what}, {rows:,} rows x 10", partial(entries, make, rows), targets)
    for name, make, what, targets in (
        ("summary", summary, "a fit and its printed summary", PEERS),
        ("table", table, "three fits, side by side", PEERS),
        ("prose", prose, "a fit and explain(), or steps()", ()),
        ("plots", plots, "a fit and two plots of its residuals", PEERS),
    )
    for size, rows in (("-small", 3_000), ("", 300_000))
]
