"""A figure that needs no pyplot until it is shown, so that none is kept or displayed twice."""

from io import BytesIO
from typing import Any

from matplotlib.figure import Figure


class PlotFigure(Figure):
    def show(self, warn: bool = True) -> None:
        """Open it in a window, and in a script wait until that is closed."""
        from matplotlib import pyplot

        if self.canvas.manager is None:
            adopt: Any = lambda **_: self  # noqa: E731
            pyplot.figure(FigureClass=adopt)
        pyplot.show()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        image = BytesIO()
        self.savefig(image, format="png", dpi=2 * self.dpi)
        return image.getvalue(), {"width": round(self.get_figwidth() * self.dpi)}
