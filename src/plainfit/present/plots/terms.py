"""What the terms add: each coefficient, one column on its own, and all of them together."""

from collections.abc import Sequence

import numpy as np

from plainfit.errors import PlainfitError, require_switch
from plainfit.estimators.chosen import naive
from plainfit.fitting.estimator import Ability
from plainfit.fitting.fit import Fit
from plainfit.formatting import number, share
from plainfit.inference.coefficients import coefficient_columns, statistics
from plainfit.inference.coefficients import standardized as in_deviations
from plainfit.present.plots.chart import BLUE, INK, Chart
from plainfit.present.plots.choices import chosen, response_dates, response_name
from plainfit.present.plots.colours import dots_by
from plainfit.present.plots.ticks import signed
from plainfit.present.prose.wording import effects_in_words
from plainfit.present.text.chosen import no_tests, stated_score, verdict

_MOST_TERMS = 40


def coefficients(
    fit: Fit,
    chart: Chart,
    terms: str | Sequence[str] | None = None,
    standardized: bool = False,
    level: float = 0.95,
) -> None:
    table = coefficient_columns(fit, level)
    name = response_name(fit)
    units = f"change in {name} for one unit of the term"
    if require_switch("standardized", standardized):
        table = {column.name: column.to_numpy() for column in in_deviations(fit, level)}
        units = f"standard deviations of {name}, for one of the term"
    names, estimates = list(table["term"]), table["estimate"]
    at = _chosen_terms(fit, chart, table, terms)
    rows = np.arange(len(at))
    chart.title = f"Coefficients, with {100 * level:g}% intervals"
    chart.reading = "If an interval crosses zero, that sign is in doubt."
    if fit.estimator.is_chosen:
        chart.title, chart.reading = "Coefficients", verdict(fit) or no_tests(fit)
    if len(at) > 1 and not standardized:
        chart.reading += " Each term has its own units, so length is not importance."
    if np.isnan(table["low"][at]).any() and not fit.estimator.is_chosen:
        chart.remarks.append("A point with no line has no standard error: it may be far off.")
    chart.axes(name if [names[each] for each in at] == ["Intercept"] else units, "")
    chart.ax.axvline(0, color=INK, linewidth=0.8)
    chart.segments([table["low"][at], table["high"][at]], [rows, rows], BLUE, linewidth=2)
    chart.marks(estimates[at], rows, BLUE, markeredgecolor="white", markersize=7)
    for row, each in enumerate(at):
        words = signed(number(estimates[each]))
        chart.note(words, (1, row), (6, 0), xycoords=("axes fraction", "data"))
        chart.beside = max(chart.beside, len(words))
    chart.levels([names[each] for each in at])


def _chosen_terms(
    fit: Fit, chart: Chart, table: dict[str, np.ndarray], terms: str | Sequence[str] | None
) -> list[int]:
    names = list(table["term"])
    known = {names[at]: at for at in np.flatnonzero(np.isfinite(table["estimate"])).tolist()}
    if terms is not None:
        wanted = terms if isinstance(terms, list | tuple) and terms else [terms]
        return [known[chosen("terms", each, known, "an estimated term")] for each in wanted]
    if fit.design.plan.terms.intercept and len(known) > 1:
        known.pop("Intercept", None)
    if not known:
        raise PlainfitError("There is no such coefficient to draw. Add a term to the formula.")
    at = np.array(list(known.values()))
    if len(at) > _MOST_TERMS and fit.estimator.is_chosen:
        chart.remarks.append(f"The {_MOST_TERMS} largest of {len(at):,} coefficients.")
        at = np.sort(at[np.argsort(-np.abs(table["estimate"][at]))[:_MOST_TERMS]])
    elif len(at) > _MOST_TERMS:
        chart.remarks.append(f"The {_MOST_TERMS} of {len(at):,} terms with the largest t.")
        at = np.sort(at[np.argsort(-np.nan_to_num(np.abs(table["t"][at])))[:_MOST_TERMS]])
    return list(at)


def added(fit: Fit, chart: Chart, term: str | None = None) -> None:
    fit = naive(fit)
    fit.estimator.require(Ability.SUMS_OF_SQUARES, "plot('added_variable')")
    kept = np.flatnonzero(fit.solution.kept)[int(fit.design.plan.terms.intercept) :]
    known = {fit.design.layout.names[at]: at for at in kept.tolist()}
    if not known:
        raise PlainfitError(
            "plot('added_variable') needs a predictor, and this model has none.\n"
            "Add one to the formula."
        )
    term = next(iter(known)) if term is None else chosen("term", term, known, "an estimated term")
    root, slope = fit.solution.root[known[term]], fit.solution.estimates[known[term]]
    # Times a row, this gives the column's residual on all the other columns (Frisch and Waugh).
    net_of_others = fit.solution.whitener @ root / (root @ root)
    sample = chart.sample(fit, net_of_others)
    x = fit.rows_in(sample.block).matrix.times(net_of_others)
    y, ends = slope * x + sample.residual, np.array([x.min(), x.max()])
    chart.title = f"What {term} adds to the other terms"
    chart.reading = (
        "Both axes show what the other terms leave unexplained. The slope is the coefficient; "
        "see whether a few rows set it."
    )
    if fit.design.absorption is not None:
        chart.remarks.append(f"Both are also net of {effects_in_words(fit)}.")
    chart.axes(f"{term}, net of the others", f"{response_name(fit)}, net of the others")
    chart.zero()
    chart.dots(x, y)
    chart.line(ends, slope * ends, key=f"slope {signed(number(slope))}")


def predicted(fit: Fit, chart: Chart, by: str | None = None) -> None:
    sample, name = chart.sample(fit), response_name(fit)
    stats = statistics(fit)
    chart.title = f"Actual {name} against predicted"
    chart.reading = "A perfect fit would put every row on the line."
    if fit.estimator.is_chosen:
        held = stated_score(fit)
        chart.reading += " These rows chose the model, so they flatter it."
        chart.reading += f" Held-out R² is {share(held.r2, 2)}." if held else ""
    elif stats.df_model and np.isfinite(stats.r2):
        chart.reading += f" R² is {share(stats.r2, 2)}."
    if fit.design.absorption is not None:
        chart.remarks.append(f"The predictions include {effects_in_words(fit)}.")
    if fit.design.plan.terms.instruments:
        chart.remarks.append("A fit with instruments does not seek the closest predictions.")
    chart.axes(f"predicted {name}", f"actual {name}", dates=response_dates(fit, "xy"))
    dots_by(fit, chart, sample.fitted, sample.response, by)
    spanned = sample.fitted if np.ptp(sample.fitted) else np.append(sample.response, sample.fitted)
    ends = [spanned.min(), spanned.max()]
    chart.line(ends, ends, key="actual = predicted", linewidth=1.5)
