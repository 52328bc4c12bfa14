"""Plots as SVG inside the page. Their words stay text, and many points become one small image."""

import re
import threading
import warnings
from dataclasses import dataclass
from io import StringIO
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from plainfit.fitting.fit import Fit
from plainfit.formatting import display_width
from plainfit.present.labels import labels_in_use
from plainfit.present.plots import KINDS
from plainfit.present.plots.chart import CHARACTER, Chart
from plainfit.present.plots.sample import plot_sample

# In points. At this width the words are over 10 pixels high on a phone.
_WIDTH, _RIGHT, _BOTTOM, _TALLEST = 300, 12, 36, 170
_DOTS_AN_INCH = 175
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
# Several pictures share a page, where ids must be unique and a style sheet would reach everything.
_UNWANTED = re.compile(r'(?<=<g) id="[^"]*"|<style.*?</style>|(?<=>)\s+(?=<)', re.DOTALL)
_SETTINGS_LOCK = threading.Lock()


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    svg: Markup


def picture(fit: Fit, kind: str, width: int = _WIDTH, **options: Any) -> Picture:
    """The same whatever the user's own Matplotlib settings, which are put back afterwards."""
    if fit.data is not None:
        # The settings are shared by all threads, so the long read of the rows comes first.
        plot_sample(fit)
    settings: Any = {k: v for k, v in dict.items(matplotlib.rcParamsDefault) if "backend" not in k}
    settings |= {"svg.fonttype": "none", "svg.hashsalt": kind}
    with _SETTINGS_LOCK, matplotlib.rc_context(settings), warnings.catch_warnings():
        # Matplotlib only measures the words. The browser draws them, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(width / 72, 3))
        chart = Chart(figure.add_axes((0.13, 0.1, 0.85, 0.8)))
        KINDS[kind](fit, chart, **options)
        _lay_out(figure, chart, width)
        text = StringIO()
        figure.savefig(text, format="svg", dpi=_DOTS_AN_INCH, metadata=_NO_METADATA)
    svg = _UNWANTED.sub("", text.getvalue()[text.getvalue().index("<svg") :])
    title, caption = chart.title, " ".join([chart.reading, *chart.remarks]).strip()
    if labels := labels_in_use():
        title, caption = labels.in_sentences(title), labels.in_sentences(caption)
    return Picture(title, caption, Markup(svg))


def _lay_out(figure: Figure, chart: Chart, width: int) -> None:
    """From the lengths of the labels, since a layout engine would draw everything twice."""
    ax = chart.ax
    labels = ax.yaxis.get_major_formatter().format_ticks(list(ax.yaxis.get_majorticklocs()))
    left = max(map(display_width, labels), default=0) * CHARACTER * 1.15 + (
        26 if ax.get_ylabel() else 12
    )
    right = _RIGHT + chart.beside * CHARACTER * 1.15
    inner = chart.height * 72 if chart.height > 3.5 else min(chart.height * 72, _TALLEST)
    height = inner + _BOTTOM + chart.add_key() + 10
    figure.set_figheight(height / 72)
    ax.set_position((left / width, _BOTTOM / height, 1 - (left + right) / width, inner / height))
    # Given their places, the labels need not measure the ticks to find them.
    ax.xaxis.set_label_coords(0.5, -21 / inner)
    ax.yaxis.set_label_coords((13 - left) / (width - left - right), 0.5)
    ax.set_title("", y=1)
