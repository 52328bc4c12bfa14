"""Matplotlib figures of a fit. Each kind is a function that draws on a `Chart`."""

import inspect
from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plainfit.errors import PlainfitError, listed, suggestion
from plainfit.fitting.fit import Fit
from plainfit.present.plots import (
    breakdown,
    diagnostics,
    effect,
    events,
    fitted,
    geometry,
    losses,
    path,
    showing,
    terms,
)
from plainfit.present.plots.chart import Chart
from plainfit.present.plots.choices import chosen, movable

KINDS: dict[str, Callable[..., None]] = {
    "fit": fitted.fit,
    "effect": effect.effect,
    "residuals": diagnostics.residuals,
    "qq": diagnostics.qq,
    "distribution": losses.histogram,
    "scale": diagnostics.scale,
    "influence": diagnostics.influence,
    "order": diagnostics.order,
    "coefficients": terms.coefficients,
    "event": events.event,
    "added_variable": terms.added,
    "predicted": terms.predicted,
    "rows": geometry.rows,
    "index": geometry.index,
    "standardized": geometry.standardized,
    "loss": losses.loss,
    "projection": geometry.projection,
    "descent": losses.descent,
    "path": path.path,
    "breakdown": breakdown.breakdown,
}


class PlotFigure(Figure):
    """It needs no pyplot until it is shown, so that none is kept or displayed twice."""

    def show(self, warn: bool = True) -> None:
        """Put it in a notebook; or open a window, and in a script wait until that is closed."""
        if showing.is_inline():
            showing.show(self)
            return
        from matplotlib import pyplot

        if self.canvas.manager is None:
            adopt: Any = lambda **_: self  # noqa: E731
            pyplot.figure(FigureClass=adopt)
        pyplot.show()

    def savefig(self, *arguments: Any, **options: Any) -> None:
        showing.withhold(self)
        super().savefig(*arguments, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return showing.png(self)


def leading_kind(fit: Fit) -> str:
    """What best shows the model: the fit itself, unless it is about something else."""
    if any(path.is_study for path in events.estimated_paths(fit).values()):
        return "event"
    if fit.design.absorption is None or (fit.solution.rank and movable(fit)):
        return "fit"
    return "coefficients" if fit.solution.rank else "predicted"


def plot(fit: Fit, kind: str | None, /, *, ax: Axes | None = None, **options: Any) -> Figure:
    if kind is None:
        kind = leading_kind(fit) if options.keys() <= {"term", "level"} else "fit"
    draw = KINDS[chosen("kind", kind, KINDS)]
    known = [*list(inspect.signature(draw).parameters)[2:], "ax"]
    for name in options:
        if name not in known:
            raise PlainfitError(
                f"plot({kind!r}) has no option {name!r}. It takes {listed(known)}.\n"
                f"{suggestion(name, known)}".rstrip()
            )
    if not isinstance(ax, Axes | None):
        raise PlainfitError(
            f"ax is a {type(ax).__name__}, but must be one Matplotlib Axes.\n"
            "Make one with: figure, ax = matplotlib.pyplot.subplots()"
        )
    chart = Chart(ax or _new_axes())
    draw(fit, chart, **options)
    figure = chart.ax.figure.figure
    assert isinstance(figure, Figure)
    if ax is None:
        figure.set_figheight(chart.height + 1.5)
    chart.add_key()
    chart.add_caption()
    return figure


def _new_axes() -> Axes:
    figure = PlotFigure(figsize=(7, 5), layout="constrained", facecolor="white")
    # Nearly where the layout will put them, since the caption is wrapped to their width.
    place = figure.add_gridspec(left=0.1, right=0.98)[0]
    return figure.add_subplot(place, facecolor="white")
