"""The waterfall from a typical row's prediction to one case's."""

from typing import Any

import numpy as np

from plainfit.errors import PlainfitError
from plainfit.fitting.fit import Fit
from plainfit.predict import cases
from plainfit.present.labels import GivenLabels, Labels
from plainfit.present.plots.chart import AMBER, BLUE, CHARACTER, INK, MUTED, Chart, cut
from plainfit.present.plots.choices import date_axes
from plainfit.present.text.case import main_reasons

_MOST_BARS, _LONGEST_NAME, _LONGEST_VALUE = 12, 26, 18


def breakdown(
    fit: Fit, chart: Chart, case: Any = None, labels: Labels | GivenLabels | None = None
) -> None:
    if case is None:
        raise PlainfitError(
            "plot('breakdown') needs the case to break down.\n"
            "Give its values as a dict: plot('breakdown', case={...})."
        )
    labels = labels if isinstance(labels, Labels) else Labels(fit, labels)
    found, response = cases.breakdown(fit, case), fit.design.response
    reasons = main_reasons(fit, found, labels, _MOST_BARS)
    name, unit = labels.name(response.name), labels.unit(response.name)
    chart.title = f"What makes this case's predicted {name}"
    chart.reading = "Each bar is what one difference from the usual values adds, or takes away."
    dates = date_axes(fit, x=response.outcome)
    chart.axes(f"predicted {name}{f' ({unit})' * bool(unit)}", "", dates=dates)
    names = [
        f"{cut(each.name, _LONGEST_NAME)}: {cut(each.value, _LONGEST_VALUE)}".removesuffix(": ")
        for each in reasons
    ]
    chart.levels(["with the usual values", *names, "this case"], _LONGEST_NAME + _LONGEST_VALUE + 2)
    chart.height = 0.9 + 0.28 * len(reasons)
    chart.ax.grid(axis="y", visible=False)

    ends = found.typical + np.cumsum([0.0, *(each.size for each in reasons)])
    rows = np.arange(len(ends))
    chart.segments([ends, ends], [rows, rows + 1], MUTED, linewidth=0.8, zorder=2)
    notes = [(0, ends[0], labels.amount(response.name, found.typical))]
    for row, each in enumerate(reasons, 1):
        colour = BLUE if each.size > 0 else AMBER
        chart.ax.barh(row, each.size, 0.62, ends[row - 1], color=colour, zorder=3)
        notes.append((row, ends[row - 1 : row + 1].max(), each.change))
    notes.append((len(ends), ends[-1], labels.amount(response.name, found.prediction)))
    chart.marks(ends[[0, -1]], [0, len(ends)], INK, markersize=7)
    for row, at, words in notes:
        chart.note(words, (at, row), (7, 0), weight="normal" if row % len(ends) else "bold")
    # The figures stand to the right of their bars, and need room there.
    span = float(np.ptp(ends)) or abs(found.typical) or 1.0
    room = min((max(len(words) for *_, words in notes) + 3) * 1.2 * CHARACTER / chart.width(), 0.5)
    chart.ax.set_xlim(ends.min() - 0.04 * span, ends.max() + span * room / (1 - room))
