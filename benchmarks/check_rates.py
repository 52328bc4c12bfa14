"""How often `check()` alarms on clean data, and how often it catches what is wrong.

    python -m benchmarks.check_rates [--scale 0.1] [false-alarms] [power] [trivial] [panels]

The tests run the same simulations with fewer draws. The exit code is 1 if a target is missed.
"""

import argparse
import sys
from collections import Counter

import numpy as np

import plainfit

MOST_FALSE_ALARMS, LEAST_POWER = 0.05, 0.9
# Rows, and the draws at that size.
SIZES = {50: 500, 200: 500, 1_000: 200, 10_000: 100, 100_000: 40, 1_000_000: 20}
DESIGNS = ("1 predictor", "3 predictors", "10 correlated", "skewed", "levels, sorted", "weighted")
# Each departure, and the check that should catch it.
DEPARTURES = {
    "curve": "linearity",
    "spread": "constant_variance",
    "autocorrelation": "independence",
    "exponential": "normality",
    "outlier": "influence",
}
# Units, periods, and how else a panel differs from a balanced one in order of unit and time.
PANELS = {
    "2 periods": (200, 2, ()),
    "4 periods": (100, 4, ()),
    "long": (10, 40, ()),
    "unbalanced": (150, 6, ("unbalanced",)),
    "weighted": (150, 6, ("unbalanced", "weighted")),
    "shuffled": (50, 10, ("shuffled",)),
    "shuffled, timed": (50, 10, ("shuffled", "timed")),
    "no leverage": (5_000, 6, ("unbalanced", "weighted", "firms")),
}


def problems(model):
    return {row["check"] for row in model.check().records() if row["verdict"] == "problem"}


def clean_model(design, rows, draws):
    """A fit to data that meets every assumption."""
    count = {"1 predictor": 1, "10 correlated": 10}.get(design, 3)
    x, noise = draws.standard_normal((count, rows)), draws.standard_normal(rows)
    data, options, terms = {}, {}, [f"x{at}" for at in range(count)]
    if design == "10 correlated":
        x += draws.standard_normal(rows)
    elif design == "skewed":
        x = np.exp(x)
    elif design == "weighted":
        data["w"], options["weights"] = draws.lognormal(size=rows), "w"
        noise /= np.sqrt(data["w"])
    elif design == "levels, sorted":
        data["g"] = np.sort(draws.integers(min(rows // 5, 200), size=rows))
        noise += np.sin(data["g"])
        terms.append("C(g)")
    data |= {"y": 1 + x.sum(axis=0) + noise, **dict(zip(terms, x, strict=False))}
    return plainfit.fit(f"y ~ {' + '.join(terms)}", data, **options)


def departed_model(departure, rows, count, draws, strength=1.0):
    """Standard normal predictors and unit noise. The affected predictor may have no slope."""
    x, noise = draws.standard_normal((rows, count)), draws.standard_normal(rows)
    affected = x[:, draws.integers(count)]
    if departure == "curve":
        noise += 0.5 * strength * affected**2
    elif departure == "spread":
        noise *= np.exp(0.35 * strength * affected)
    elif departure == "autocorrelation":
        noise = np.convolve(noise, (0.4 * strength) ** np.arange(40))[:rows]
    elif departure == "exponential":
        noise = strength**0.5 * draws.exponential(size=rows) + (1 - strength) ** 0.5 * noise
    else:
        noise[draws.integers(rows)] += 6
    return plainfit.fit_arrays(x, 1 + x @ draws.choice([0, 0.2, 1, 3], count) + noise)


def panel_model(design, draws, departure=None):
    """A difference in differences, with a predictor that goes with the units' effects."""
    units, periods, traits = PANELS[design]
    shape, (unit, year) = (units, periods), np.indices((units, periods))
    effect, noise = draws.standard_normal((units, 1)), draws.standard_normal(shape)
    x = 0.5 * effect + draws.standard_normal(shape)
    treated = year >= draws.integers(1, 2 * periods, (units, 1))
    data = {"unit": unit, "year": year, "x": x, "treated": treated * 1.0}
    if departure == "curve":
        noise += 0.5 * x**2
    elif departure == "spread":
        noise *= np.exp(0.35 * x)
    elif departure == "autocorrelation":
        for at in range(1, periods):
            noise[:, at] = 0.8 * noise[:, at - 1] + 0.6 * noise[:, at]
    elif departure == "exponential":
        noise = draws.exponential(size=shape)
    options = {"time": "year", "unit": "unit"} if "timed" in traits else {}
    if "weighted" in traits:
        data["w"], options["weights"] = draws.lognormal(size=shape), "w"
        noise /= np.sqrt(data["w"])
    data |= {"y": effect + np.sin(year) + x + treated + noise}
    data["firm"] = draws.integers(units // 3, size=shape)
    rows = np.arange(noise.size)
    if "unbalanced" in traits:
        rows = rows[(draws.random(shape) < draws.uniform(0.3, 1, (units, 1))).ravel()]
    if departure == "outlier":
        data["y"].flat[draws.choice(rows)] += 20 + noise.size**0.5
    rows = draws.permutation(rows) if "shuffled" in traits else rows
    formula = "y ~ x + treated | unit + year" + " + firm" * ("firms" in traits)
    return plainfit.fit(formula, {k: v.ravel()[rows] for k, v in data.items()}, **options)


def panel_problems(design, repeats, departure=None):
    """The share of panels with the departure's problem, or with any; and the count by check."""
    draws = np.random.default_rng([4, list(PANELS).index(design)])
    found = [problems(panel_model(design, draws, departure)) for _ in range(repeats)]
    alarms = [DEPARTURES[departure] in each if departure else bool(each) for each in found]
    return sum(alarms) / repeats, Counter(name for each in found for name in each)


def false_alarms(design, rows, repeats):
    """The share of data sets with any problem, and the count by check."""
    draws = np.random.default_rng([1, DESIGNS.index(design), rows])
    found = [problems(clean_model(design, rows, draws)) for _ in range(repeats)]
    return sum(map(bool, found)) / repeats, Counter(name for each in found for name in each)


def power(departure, count, repeats):
    draws = np.random.default_rng([2, list(DEPARTURES).index(departure), count])
    models = (departed_model(departure, 200, count, draws) for _ in range(repeats))
    return sum(DEPARTURES[departure] in problems(model) for model in models) / repeats


def trivial_problems(departure, seed=0):
    """At a million rows, with a tenth of the departure, or the one row off by 6."""
    draws = np.random.default_rng([3, seed])
    return problems(departed_model(departure, 1_000_000, 3, draws, strength=0.1))


def report_false_alarms(scale, designs):
    for design in designs:
        for rows, repeats in SIZES.items():
            repeats = max(1, round(repeats * scale))
            share, by_check = false_alarms(design, rows, repeats)
            line = f"{design:15} {rows:>9,} rows {share:6.1%} of {repeats:<5} {dict(by_check)}"
            yield line, share <= MOST_FALSE_ALARMS


def report_power(scale):
    for departure in DEPARTURES:
        for count in (1, 3, 5, 10):
            share = power(departure, count, max(1, round(500 * scale)))
            yield f"{departure:15} {count:2} predictors, caught {share:6.1%}", share >= LEAST_POWER


def report_trivial(scale):
    for departure in DEPARTURES:
        found = [trivial_problems(departure, seed) for seed in range(max(1, round(5 * scale)))]
        yield f"{departure:15} trivial: {sum(map(bool, found))} of {len(found)}", not any(found)


def report_panels(scale):
    for design, (units, _, _) in PANELS.items():
        repeats = max(1, round((400 if units < 1_000 else 100) * scale))
        share, by_check = panel_problems(design, repeats)
        line = f"{design:15} clean {share:6.1%} of {repeats:<5} {dict(by_check)}"
        yield line, share <= MOST_FALSE_ALARMS
        caught = {d: panel_problems(design, max(1, repeats // 8), d)[0] for d in DEPARTURES}
        line = ", ".join(f"{departure} {share:.0%}" for departure, share in caught.items())
        # Effects leave too little of a short panel, or of one with no order, to show everything.
        is_telling = design in ("long", "shuffled, timed")
        yield f"{design:15} caught: {line}", not is_telling or min(caught.values()) >= LEAST_POWER


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.check_rates", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help="false-alarms, power, trivial or panels; all by default"
    )
    parser.add_argument("--scale", type=float, default=1, help="of the draws")
    parser.add_argument("--design", action="append", choices=DESIGNS, help="for false alarms")
    arguments = parser.parse_args()
    reports = {
        "false-alarms": report_false_alarms(arguments.scale, arguments.design or DESIGNS),
        "power": report_power(arguments.scale),
        "trivial": report_trivial(arguments.scale),
        "panels": report_panels(arguments.scale),
    }
    if unknown := set(arguments.parts) - set(reports):
        parser.error(f"no part named {unknown.pop()!r}")
    missed = False
    for part in arguments.parts or reports:
        for line, met in reports[part]:
            print(line if met else f"{line}  MISSED", flush=True)
            missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
