"""The held-out error of each model that a search tried."""

import numpy as np
from matplotlib.ticker import FuncFormatter, NullFormatter

from plainfit.errors import counted
from plainfit.estimators.chosen import path_of
from plainfit.fitting.fit import Fit
from plainfit.formatting import number
from plainfit.present.plots.chart import AMBER, BLUE, Chart
from plainfit.present.plots.choices import response_name

_MOST_DOTS = 45


def path(fit: Fit, chart: Chart) -> None:
    columns = path_of(fit)
    along = "strength" if "strength" in columns else "step"
    x, rmse, error = (np.array(columns[k], float) for k in (along, "held_out_rmse", "std_error"))
    chart.title = f"Held-out error at each {along}"
    chart.reading = "Lower is better. The lowest point flatters its model: score() allows for that."
    weighted = "weighted " if fit.design.plan.spec.weights else ""
    words = "strength of the penalty" if along == "strength" else "step, from the smallest model"
    chart.axes(words, f"{weighted}RMSE in {response_name(fit)}", whole="x" * (along == "step"))
    if along == "strength" and x.min() > 0:
        chart.ax.set_xscale("log")
        chart.ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        chart.ax.xaxis.set_minor_formatter(NullFormatter())
    ends, key = np.array([rmse - error, rmse + error]), "± one standard error"
    if len(x) > _MOST_DOTS:
        chart.band(x, ends, BLUE, 0.18, key)
        chart.line(x, rmse)
    else:
        chart.segments([x, x], ends, BLUE, key, alpha=0.45, linewidth=1.5)
        chart.line(x, rmse, linewidth=1.5, marker="o", markersize=4)
    for at in np.flatnonzero(columns["chosen"]).tolist():
        key = f"chosen: {along} {number(x[at], 3)}"
        if "coefficients" in columns:
            key += f", {counted(int(columns['coefficients'][at]), 'coefficient')}"
        chart.marks([x[at]], [rmse[at]], AMBER, key, markersize=9, markeredgecolor="white")
