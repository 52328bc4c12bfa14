"""Tests, means and summaries. Every contender's time includes its fits, so nothing is cached."""

from functools import partial

import plainfit
from benchmarks import data
from benchmarks.contenders import call, prepared_call, r_call
from benchmarks.race import Entries, Job, Target

MAIN = "y ~ x1 + x2 + x3 + x4 + g + h"
CROSSED = "y ~ x1 + x2 + x3 + x4 + g * h"
SUMS = 'options(contrasts = c("contr.sum", "contr.poly"))'


def by_term(column, table):
    return dict(table.select(table.columns[0], column).rows())


def compared(frame):
    return plainfit.compare(plainfit.fit(MAIN, frame), plainfit.fit(CROSSED, frame))


def mean_pairs(frame):
    return plainfit.fit(CROSSED, frame).means("g", pairs=True)


# By name: plainfit's work and answer; R's packages, work and answer.
QUESTIONS = {
    "anova": (
        lambda frame: plainfit.fit(CROSSED, frame).anova(),
        partial(by_term, "f"),
        ["car"],
        f"Anova(lm({CROSSED}, d))",
        "setNames(result$F, rownames(result))",
    ),
    "anova-3": (
        lambda frame: plainfit.fit(CROSSED, frame).anova(3),
        partial(by_term, "f"),
        ["car"],
        f"{SUMS}; Anova(lm({CROSSED}, d), type = 3)",
        "setNames(result$F, rownames(result))",
    ),
    "vif": (
        lambda frame: plainfit.fit(MAIN, frame).vif(),
        partial(by_term, "vif"),
        ["car"],
        f"vif(lm({MAIN}, d))",
        "result[, 1]",
    ),
    "means": (
        mean_pairs,
        lambda table: {"t": table["t"][-1]},
        ["emmeans"],
        f'summary(pairs(suppressMessages(emmeans(lm({CROSSED}, d), "g"))), infer = TRUE)',
        "c(t = tail(result$t.ratio, 1))",
    ),
    "compare": (
        compared,
        lambda table: {"f": table["f"][-1]},
        [],
        f"anova(lm({MAIN}, d), lm({CROSSED}, d))",
        "c(f = result$F[2])",
    ),
}


def against_r(name, rows, calls, scale):
    frame = data.table(data.scaled(rows, scale), 4, {"g": 8, "h": 3})
    work, answer, packages, *theirs = QUESTIONS[name]
    ours = call("plainfit", partial(work, frame), answer, calls=calls)
    return Entries([ours], [r_call("R", packages, frame, *theirs, calls=calls)])


def folds(rows, calls, scale):
    """Both are given the same folds, so their errors agree."""
    frame, names = data.table(data.scaled(rows, scale), 10), data.predictors(10)
    frame = frame.with_columns(fold=frame["y"].rank("ordinal") % 10)

    def ours():
        return {"rmse": plainfit.fit(data.formula(names), frame).score(folds="fold").rmse}

    def scikit_learn():
        from sklearn.linear_model import Ridge
        from sklearn.model_selection import PredefinedSplit, cross_val_score

        X, y, split = frame.select(names).to_numpy(), frame["y"], PredefinedSplit(frame["fold"])
        # Without a penalty, Ridge is scikit-learn's fastest least squares.
        scores = partial(cross_val_score, Ridge(0), scoring="neg_mean_squared_error", cv=split)
        return lambda: {"rmse": (-scores(X, y.to_numpy()).mean()) ** 0.5}

    peer = prepared_call("scikit-learn", scikit_learn, dict, calls=calls)
    return Entries([call("plainfit", ours, dict, calls=calls)], [peer])


def describe(rows, calls, scale):
    frame = data.table(data.scaled(rows, scale), 10, {"g": 50})

    def theirs(table):
        return {name: table[name][-2] for name in data.predictors(10)}

    ours = partial(plainfit.describe, frame)
    polars = partial(frame.describe, percentiles=0.5, interpolation="linear")
    return Entries(
        [call("plainfit", ours, partial(by_term, "median"), calls=calls)],
        [call("Polars", polars, theirs, calls=calls)],
    )


def both_sizes(name, what, entries, peer, large):
    return [
        Job(
            name + suffix,
            f"{rows:,} rows: {what}",
            partial(entries, rows, calls),
            [Target(2, peer, [peer])],
        )
        for suffix, rows, calls in [("-small", 500, 20), ("", large, 1)]
    ]


JOBS = [
    *both_sizes("folds", "a fit and its error in 10 folds", folds, "scikit-learn", 1_000_000),
    *both_sizes("describe", "a summary of 12 columns", describe, "Polars", 1_000_000),
    *(
        job
        for name in QUESTIONS
        for job in both_sizes(name, f"a fit and {name}", partial(against_r, name), "R", 100_000)
    ),
]
