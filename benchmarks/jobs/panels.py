"""Absorbed effects on panels of workers and firms, and the errors that panels call for."""

from functools import partial

import numpy as np
import polars as pl

from benchmarks import data, fits
from benchmarks.jobs.parquet import IN_PROPORTION, beside_a_tenth
from benchmarks.race import Entries, Job, Target

ROWS, YEARS, WORKERS_PER_FIRM = 1_000_000, 10, 23
MOVING, STAYING_NEAR, NEAREST = 0.03, 0.98, 30
ALL_THREE = "worker + year + firm"


def random_firms(workers, firms, draws):
    return draws.integers(firms, size=workers * YEARS)


def chain_firms(workers, firms, draws):
    """fixest's own hard case: the firms form a ring, and a worker links only neighbours."""
    return np.arange(workers * YEARS) % firms


def mover_firms(workers, firms, draws):
    """Firms of Pareto sizes, linked by the few workers who move, mostly to a firm nearby."""
    sizes = 1 + draws.pareto(1.5, firms)
    anywhere = partial(draws.choice, firms, workers, p=sizes / sizes.sum())
    steps = np.r_[-NEAREST // 2 : 0, 1 : NEAREST // 2 + 1]
    history = [anywhere()]
    for _ in range(YEARS - 1):
        near = (history[-1] + draws.choice(steps, workers)) % firms
        offer = np.where(draws.random(workers) < STAYING_NEAR, near, anywhere())
        history.append(np.where(draws.random(workers) < MOVING, offer, history[-1]))
    return np.column_stack(history).ravel()


def with_effects(frame, **codes):
    """Adds a column for each factor, whose levels each shift `y` and every predictor."""
    draws, shifts = np.random.default_rng(4), dict.fromkeys(frame.columns, 0)
    for code in codes.values():
        common = draws.standard_normal(code.max() + 1)
        for name in shifts:
            shifts[name] += (0.5 * common + 0.3 * draws.standard_normal(len(common)))[code]
    shifted = [column + column.std() * shifts[column.name] for column in frame]
    return pl.DataFrame(shifted).with_columns(**codes)


def panel(rows, firms_of, columns=2):
    workers = rows // YEARS
    worker, year = np.divmod(np.arange(workers * YEARS), YEARS)
    firm = firms_of(workers, round(workers / WORKERS_PER_FIRM), np.random.default_rng(3))
    return with_effects(data.table(len(firm), columns), worker=worker, year=2010 + year, firm=firm)


def absorbing(effects):
    return f"{data.formula(data.predictors(2))} | {effects}"


def estimates(table):
    return fits.answer(table["term"], table["estimate"])


def absorbed(name, description, effects, ratio, firms_of=random_firms):
    is_thin = firms_of is not random_firms
    # On thinly linked firms pyfixest's projections take far longer, or do not converge.
    solvers = {"pyfixest LSMR": True} if is_thin else {"pyfixest": False, "pyfixest LSMR": True}

    def entries(scale):
        frame, formula = panel(data.scaled(ROWS, scale), firms_of), absorbing(effects)
        # The peers' degrees of freedom ignore disconnected groups, so their errors differ a little.
        read = estimates if is_thin else fits.table_answer
        return Entries(
            ours=fits.from_frames(formula, frame, read=read),
            peers=[
                fits.fixest(formula, frame, slow=is_thin),
                *(fits.pyfixest(formula, frame, lsmr=on, slow=False) for on in solvers.values()),
            ],
        )

    return Job(
        f"absorbed-{name}",
        f"{ROWS:,} rows x 2, absorbing {description}",
        entries,
        [Target(ratio, "fastest peer", ["fixest", *solvers])],
        tolerance=1e-4 if is_thin else 1e-6,  # fixest stops early where it converges slowly.
    )


def movers_file(rows):
    return data.cached_file(
        f"movers-{rows}.parquet", lambda path: panel(rows, mover_firms).write_parquet(path)
    )


def from_parquet(scale):
    rows = 10 * data.scaled(ROWS, scale, least=200_000)
    return beside_a_tenth(absorbing(ALL_THREE), movers_file, rows, checks=1)


def two_way(scale):
    frame = panel(data.scaled(ROWS, scale), random_firms, 10)
    formula, clusters = data.formula(data.predictors(10)), ["worker", "firm"]
    return Entries(
        ours=fits.from_frames(formula, frame, cluster=clusters, std_errors="HC1"),
        peers=[fits.fixest(formula, frame, vcov="~worker + firm")],
    )


def driscoll_kraay(scale):
    rows, months = data.scaled(ROWS, scale), 200
    frame = with_effects(data.table(rows, 10), month=np.arange(rows) % months)
    formula = data.formula(data.predictors(10))
    return Entries(
        ours=fits.from_frames(formula, frame, std_errors="DK", time="month", lags=4),
        peers=[fits.fixest(formula, frame, vcov="DK(4) ~ month")],
    )


OVER_FIXEST = [Target(5, "fixest", ["fixest"])]
JOBS = [
    absorbed("workers", "100,000 workers", "worker", 6),
    absorbed("years", "workers and 10 years", "worker + year", 4),
    absorbed("random", "workers, years and 4,348 firms at random", ALL_THREE, 2),
    absorbed("chain", "workers, years and a chain of firms", ALL_THREE, 3, chain_firms),
    absorbed("movers", "workers, years and firms that few leave", ALL_THREE, 3, mover_firms),
    Job(
        "absorbed-parquet",
        f"{10 * ROWS:,} rows of the movers panel from Parquet, fitted and checked",
        from_parquet,
        [IN_PROPORTION],
        most_megabytes=2_000,
        tolerance=0.05,  # They are different samples of one population.
    ),
    Job("two-way", f"{ROWS:,} rows x 10, clustered by worker and by firm", two_way, OVER_FIXEST),
    Job(
        "driscoll-kraay",
        f"{ROWS:,} rows x 10 over 200 months, with Driscoll-Kraay errors",
        driscoll_kraay,
        OVER_FIXEST,
    ),
]
