"""A progress bar for long passes, shown on a terminal or in a notebook and nowhere else."""

import sys
import threading
from time import monotonic
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

PATIENCE_SECONDS = 1.0
_REDRAW_SECONDS = 0.1

# Passes may overlap, and a terminal has one last line.
_screen = threading.Lock()


class Progress:
    def __init__(self, total: int | None, title: str = "Reading") -> None:
        """`total` counts rows, or else whatever `advance` is given as its steps."""
        self._total, self._rows, self._steps = total, 0, 0
        self._title = title
        self._start = monotonic()
        self._due = self._start + PATIENCE_SECONDS
        self._bar: Bar | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()
            _screen.release()

    def advance(self, rows: int, steps: int | None = None) -> None:
        self._rows += rows
        self._steps += rows if steps is None else steps
        if (now := monotonic()) >= self._due:
            rate = self._rows / max(now - self._start, 1e-9)
            self.tell(f"{self._rows:,} rows, {rate:,.0f} rows/s")

    def tell(self, words: str) -> None:
        if (now := monotonic()) < self._due:
            return
        self._due = now + _REDRAW_SECONDS
        if self._bar is None and _is_watched() and _screen.acquire(blocking=False):
            self._bar = _started(self._total, self._title)
        if self._bar is not None:
            task = self._bar.task_ids[0]
            self._bar.update(task, completed=self._steps, description=words, refresh=True)


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def _started(total: int | None, title: str) -> "Bar":
    from rich import progress
    from rich.console import Console

    # A notebook's plain output redraws a line as a terminal does, and needs no widgets.
    console = Console(stderr=True, force_terminal=True, force_jupyter=False)
    bar = progress.Progress(
        title,
        progress.BarColumn(30),
        progress.TaskProgressColumn(),
        "{task.description}",
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("", total=total)
    bar.start()
    return bar
