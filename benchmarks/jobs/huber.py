"""Huber's loss. plainfit goes on to convergence, where rlm stops at about four digits."""

from benchmarks import data, fits
from benchmarks.contenders import r_call
from benchmarks.race import Entries, Job, Target


def entries(scale):
    frame, formula = data.table(data.scaled(200_000, scale), 10), data.formula(data.predictors(10))
    rlm = r_call("MASS::rlm", ["MASS"], frame, f"rlm({formula}, d)", fits.R_ANSWER)
    return Entries(ours=fits.from_frames(formula, frame, loss="huber"), peers=[rlm])


TARGET = Target(3, "rlm", ["MASS::rlm"])
JOBS = [Job("huber", "200,000 rows x 10, Huber's loss", entries, [TARGET], tolerance=1e-3)]
