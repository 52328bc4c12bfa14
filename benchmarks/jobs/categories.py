"""Two categories. The peers absorb them; plainfit also reports a coefficient for every level."""

from benchmarks import data, fits
from benchmarks.race import Entries, Job, Target


def entries(scale):
    frame = data.table(data.scaled(2_000_000, scale), 5, {"town": 200, "month": 12})
    numeric = data.formula(data.predictors(5))
    absorbed = f"{numeric} | town + month"
    return Entries(
        ours=fits.from_frames(f"{numeric} + town + month", frame),
        peers=[fits.fixest(absorbed, frame), fits.pyfixest(absorbed, frame)],
    )


JOBS = [
    Job(
        "categories",
        "2,000,000 rows x 5, and categories of 200 and 12 levels",
        entries,
        [Target(6, "fixest", ["fixest"]), Target(20, "pyfixest", ["pyfixest"])],
        most_megabytes=100,
    )
]
