"""In a notebook, each figure that a cell draws on appears once.

It appears when it is shown, or is the cell's last value, or else when the cell ends. IPython alone
would lose a figure made in a loop, and show one of pyplot's twice if it were the last value.
"""

from functools import partial
from io import BytesIO
from typing import Any

import matplotlib
from matplotlib._pylab_helpers import Gcf
from matplotlib.figure import Figure

from plainfit import notebook

# This cell's figures, in the order drawn, and whether each is still for us to show.
_due: dict[Figure, bool] = {}
_shown: set[Figure] = set()


def is_inline() -> bool:
    """Whether figures belong in a notebook's page, rather than in a window or a widget."""
    if not hasattr(notebook.shell(), "kernel"):
        return False
    backend = matplotlib.get_backend().lower()
    return backend == "agg" or backend.endswith("inline")


def show_once(figure: Figure) -> None:
    if not is_inline():
        return
    events = notebook.shell().events
    if _end_cell not in events.callbacks["post_execute"]:
        events.register("post_execute", _end_cell)
    _due[figure] = not _is_left_to_pyplot(figure)
    _shown.discard(figure)
    # On the figure and not its class, since it may be the user's. The cell's end removes them.
    vars(figure).update(_ipython_display_=partial(_display, figure), show=partial(show, figure))


def withhold(figure: Figure) -> None:
    """A loop that saves a thousand figures does not want to see them."""
    if figure in _due:
        _due[figure] = False


def show(figure: Figure, warn: bool = True) -> None:
    if not _is_left_to_pyplot(figure):
        _publish(figure)


def png(figure: Figure) -> tuple[bytes, dict[str, int]]:
    """At twice the size that it is shown, for sharp screens."""
    image = BytesIO()
    Figure.savefig(figure, image, format="png", dpi=2 * figure.dpi)
    return image.getvalue(), {"width": round(figure.get_figwidth() * figure.dpi)}


def _is_left_to_pyplot(figure: Figure) -> bool:
    """Which shows its open figures when the cell ends."""
    return matplotlib.is_interactive() and figure.canvas.manager in Gcf.get_all_fig_managers()


def _display(figure: Figure) -> None:
    # The kernel's hook holds a message only while it writes a cell's last value.
    is_last_value = getattr(notebook.shell().displayhook, "msg", None) is not None
    if not is_last_value:
        _publish(figure)
    elif figure not in _shown:
        drawn = list(_due)
        for earlier in filter(_due.get, drawn[: drawn.index(figure)]):
            _publish(earlier)
        show(figure)


def _publish(figure: Figure) -> None:
    shell = notebook.shell()
    hook: dict[str, Any] = {}
    if "_ipython_display_" in vars(figure):
        hook["_ipython_display_"] = vars(figure).pop("_ipython_display_")
        _shown.add(figure)
    withhold(figure)
    # In the formats that the user has set, if any. The hook would lead back here.
    data, metadata = shell.display_formatter.format(figure)
    vars(figure).update(hook)
    if not any(kind.startswith("image/") for kind in data):
        data["image/png"], metadata["image/png"] = png(figure)
    shell.display_pub.publish(data, metadata)


def _end_cell() -> None:
    due = dict(_due)
    _due.clear()
    _shown.clear()
    for figure in due:
        for name in ("_ipython_display_", "show"):
            vars(figure).pop(name, None)
    for figure in filter(due.get, due):
        _publish(figure)
