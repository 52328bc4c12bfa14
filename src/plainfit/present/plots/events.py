"""The path of an `i()` term around its reference period."""

import numpy as np

from plainfit.errors import PlainfitError, listed
from plainfit.fitting.fit import Fit
from plainfit.formula import label
from plainfit.inference.coefficients import coefficient_columns
from plainfit.inference.events import EventPath, event_paths
from plainfit.present.plots.chart import BLUE, MUTED, Chart
from plainfit.present.plots.choices import chosen, response_name


def estimated_paths(fit: Fit) -> dict[str, EventPath]:
    """Event studies come first."""
    paths = sorted(event_paths(fit.design), key=lambda path: not path.is_study)
    return {path.name: path for path in paths if fit.solution.kept[path.columns].any()}


def event(fit: Fit, chart: Chart, term: str | None = None, level: float = 0.95) -> None:
    if not (paths := estimated_paths(fit)):
        raise PlainfitError(
            "plot('event') needs an estimated i() term, and this model has none.\n"
            "Write it like y ~ i(year, treated, ref=2010) | firm + year."
        )
    path = paths[next(iter(paths)) if term is None else chosen("term", term, paths, "an i() term")]
    table, periods = coefficient_columns(fit, level), path.periods
    places = np.array([each.place for each in periods], dtype=np.float64)
    is_reference = np.array([each.column is None for each in periods])
    values = np.zeros((3, len(periods)))
    values[:, ~is_reference] = [table[name][path.columns] for name in ("estimate", "low", "high")]
    estimates, ends, x = values[0, ~is_reference], values[1:, ~is_reference], places[~is_reference]

    _describe(fit, chart, path)
    if lost := [e.label for e, value in zip(periods, values[0], strict=True) if np.isnan(value)]:
        chart.remarks.append(f"Not estimated, so held at zero: {listed(lost, most=5)}.")
    if np.isnan(ends[0, np.isfinite(estimates)]).any():
        chart.remarks.append("A point with no line has no standard error: it may be far off.")
    if term is None and (others := list(paths)[1:]):
        chart.remarks.append(f"For {listed(others, 'or', most=3)}, give it as term.")
    if path.type_.kind == "category":
        chart.columns(places.tolist(), [each.label for each in periods])
    chart.zero()
    if (pivot := path.pivot) is not None:
        chart.ax.axvline(pivot.place, color=MUTED, linewidth=0.8, linestyle=(0, (4, 3)))
    if path.is_ordered:
        chart.line(places, values[0], linewidth=1, alpha=0.35)
    chart.segments([x, x], ends, BLUE, f"{100 * level:g}% interval", linewidth=2)
    chart.marks(x, estimates, BLUE, "estimate", markeredgecolor="white", markersize=7)
    if is_reference.any():
        at = places[is_reference]
        chart.marks(at, 0 * at, BLUE, "reference", markerfacecolor="white", markersize=7)
    chart.ax.update_datalim(np.column_stack([places, np.zeros(len(places))]))


def _describe(fit: Fit, chart: Chart, path: EventPath) -> None:
    name, time, type_ = response_name(fit), label(path.time), path.type_
    by = path.name.replace(f"i({time})", "", 1).strip(":")
    chart.title = f"{name} by {time}" + (f", for {by}" if by else "")
    if path.references:
        chart.reading = f"Each point is against where {time} is {listed(path.references, 'or')}."
    if path.is_study and path.pivot is not None:
        chart.reading += " Look for a path that is flat at zero before the reference."
    if not path.is_ordered:
        chart.remarks.append(f"{time} is text, so its values are in alphabetical order.")
    chart.axes(
        time,
        f"difference in {name}" if path.references else f"coefficient, for {name}",
        dates={"x": type_.zone} if type_.kind == "date" else None,
        whole="x" * all(each.place % 1 == 0 for each in path.periods),
    )
