"""The five rows nearest to a new one, on standardized columns."""

from functools import partial

import numpy as np

import plainfit
from benchmarks import data
from benchmarks.contenders import call, prepared_call
from benchmarks.race import Entries, Job, Target

K = 5
PEER = "scikit-learn NearestNeighbors"


def entries(points, scale):
    """From the table to the answer, so plainfit's time includes a fit that the peer skips."""
    names = data.predictors(10)
    frame = data.table(data.scaled(1_000_000, scale), len(names))
    new = data.table(points, len(names), part=1).select(names)

    def ours(name, table):
        def work():
            return plainfit.fit(data.formula(names), table).similar(new, K)

        return call(
            f"plainfit, {name}",
            work,
            lambda found: answer(found["row"][-K:], found["distance"][-K:]),
        )

    def scikit_learn():
        from sklearn import config_context
        from sklearn.neighbors import NearestNeighbors

        X, point = frame.select(names).to_numpy(order="c"), new.to_numpy()

        # For so few questions a tree never pays, and NumPy scales faster than StandardScaler.
        def work():
            centre = X.mean(axis=0)
            scaled = X - centre
            spread = (np.einsum("ij,ij->j", scaled, scaled) / (len(X) - 1)) ** 0.5
            scaled /= spread
            with config_context(assume_finite=True, skip_parameter_validation=True):
                search = NearestNeighbors(n_neighbors=K, algorithm="brute").fit(scaled)
                distances, rows = search.kneighbors((point - centre) / spread)
            return answer(rows[-1] + 1, distances[-1])

        return work

    return Entries(
        ours=[ours("Polars", frame), ours("pandas", data.as_pandas(frame))],
        peers=[prepared_call(PEER, scikit_learn, dict)],
    )


def answer(rows, distances):
    found = {f"row {place}": float(row) for place, row in enumerate(rows)}
    return found | {f"distance {place}": float(value) for place, value in enumerate(distances)}


JOBS = [
    Job(
        name,
        f"1,000,000 rows x 10, the 5 nearest to {points} new",
        partial(entries, points),
        [Target(2, "scikit-learn", [PEER])],
    )
    for name, points in [("similar", 1), ("similar-many", 100)]
]
