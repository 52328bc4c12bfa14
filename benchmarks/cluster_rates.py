"""How often the default clustered 5% test rejects: `python -m benchmarks.cluster_rates`.

Each design fits `y ~ treated + x` to errors that share a third of their variance within a cluster,
or none of it. `size` is the rate under a true null, and `power` under an effect of four true
standard errors. The run fails if a size is above 9%.
"""

import argparse
import itertools
import sys

import numpy as np

import plainfit

MOST_SIZE = 0.09
CLUSTERS = (5, 10, 20, 50, 500)
TREATED = (1, 2, 3, "half")
SHAPES = ("equal", "unequal", "large", "dominant")
SHARED = (0.0, 1 / 3)


def cluster_sizes(shape, clusters, rng):
    if shape == "unequal":
        return np.ceil(6 * rng.lognormal(0, 1.2, clusters)).astype(int)
    sizes = np.full(clusters, 10)
    if shape != "equal":
        # One cluster has a quarter of all the rows, or half of them.
        sizes[rng.integers(clusters)] = 10 * (clusters - 1) // (3 if shape == "large" else 1)
    return sizes


def draw(clusters, treated, shape, shared, rng):
    """A table under the null, and the true standard error of the treatment's coefficient."""
    g = np.repeat(np.arange(clusters), cluster_sizes(shape, clusters, rng))
    d = (g < (clusters // 2 if treated == "half" else treated)).astype(float)
    x = rng.normal(size=len(g)) + rng.normal(size=clusters)[g]
    y = shared**0.5 * rng.normal(size=clusters)[g] + (1 - shared) ** 0.5 * rng.normal(size=len(g))
    weights = np.linalg.pinv(np.column_stack([np.ones(len(g)), d, x]))[1]
    variance = shared * (np.bincount(g, weights) ** 2).sum() + (1 - shared) * weights @ weights
    return {"y": y, "treated": d, "x": x, "g": g}, variance**0.5


def rates(design, draws):
    """Shares of the draws: treated and x rejected, both jointly, the power, tested, and Stata's."""
    rng = np.random.default_rng(list(repr(design).encode()))
    found = []
    for _ in range(draws):
        table, error = draw(*design, rng)
        model = plainfit.fit("y ~ treated + x", table, cluster="g")
        _, treated, x = model.coefficients()["p_value"].to_numpy()
        # Adding an effect to y moves the estimate by as much, and leaves its error as it is.
        power = model.test(f"treated = {-4 * error}").p_value if treated >= 0 else np.nan
        stata = model.with_std_errors("HC1", "g").coefficients()["p_value"][1]
        tests = np.array([treated, x, model.stats.p_value, power, stata], dtype=float)
        found.append([*(tests < 0.05), treated >= 0])
    return np.mean(found, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=2_000)
    parser.add_argument("--clusters", type=int, nargs="+", default=CLUSTERS)
    options = parser.parse_args()
    print("clusters treated sizes    shared | size: treated     x  both | power tested | Stata's")
    worst = 0.0
    for design in itertools.product(options.clusters, TREATED, SHAPES, SHARED):
        treated, x, both, power, stata, tested = rates(design, options.draws)
        worst = max(worst, treated, x, both)
        print(
            "{:8} {:>7} {:8} {:6.2f}".format(*design),
            f"| {treated:13.1%} {x:5.1%} {both:5.1%} | {power:5.0%} {tested:6.0%} | {stata:7.1%}",
            flush=True,
        )
    print(f"The largest size is {worst:.1%}.")
    return int(worst > MOST_SIZE)


if __name__ == "__main__":
    sys.exit(main())
