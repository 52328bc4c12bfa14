"""One set of axes in plainfit's style. It sets nothing global, and reads no name as mathematics."""

import textwrap
from collections import Counter
from itertools import takewhile
from typing import Any, TypeAlias

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from plainfit.fitting.fit import Fit
from plainfit.formatting import display_width
from plainfit.linalg import Floats
from plainfit.present.escaping import for_terminal
from plainfit.present.labels import titled
from plainfit.present.plots.sample import PlotSample, plot_sample
from plainfit.present.plots.ticks import TickLabels, Ticks

INK, MUTED, RULE, DOT = "#1c2430", "#5b6573", "#e4e7eb", "#55677d"
BLUE, AMBER = "#1660b8", "#c9620a"
# After Okabe and Ito, whose colours stay distinct to colour-blind readers.
SERIES = (BLUE, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")

# The time zone of each axis that holds dates, under 'x' or 'y'.
Zones: TypeAlias = dict[str, str | None]

_AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
_SMALL, _LINE_HEIGHT = 9, 12.5
# The mean width of a character, in points, at the small size.
CHARACTER = 4.9
_LONGEST_LEVEL = 28


class Chart:
    def __init__(self, ax: Axes) -> None:
        self.ax = ax
        self.title = ""
        self.reading = ""
        """How to read it. It has not seen the data, so it must not read as a verdict."""
        self.remarks: list[str] = []
        self.height = 3.5
        """The inches that the axes would like."""
        self.beside = 0
        """The characters of the longest note to the right of the axes."""
        self._keys: list[tuple[Artist, str]] = []
        self._key_rows = self._longest_level = 0

    def sample(
        self, fit: Fit, along: Floats | None = None, *, ends_only: bool = False
    ) -> PlotSample:
        """The rows to draw. If they are not all the rows, the caption will say so."""
        sample = plot_sample(fit, along)
        if not sample.complete:
            added = int(sample.added.sum())
            words = f"Drawn: {len(sample.added) - added:,} random rows of {fit.sums.rows:,}"
            more = f", and {added:,} that stand out or lie at an extreme" if added else ""
            self.remarks.append(f"{words}{', and the two ends' if ends_only else more}.")
        return sample

    def axes(self, x: str, y: str, *, dates: Zones | None = None, whole: str = "") -> None:
        """`whole` names the axes that hold whole numbers: 'x', 'y' or 'xy'."""
        dates = dates or {}
        self.ax.spines[["top", "right", "left"]].set_visible(False)
        self.ax.spines["bottom"].set_color(MUTED)
        self.ax.tick_params(colors=MUTED, labelsize=_SMALL, length=3)
        self.ax.tick_params(axis="y", length=0)
        self.ax.set_axisbelow(True)
        self.ax.grid(axis="y", color=RULE, linewidth=0.7)
        room = (self.width() / CHARACTER, self.height * 72 / CHARACTER)
        both = self.ax.xaxis, self.ax.yaxis
        for letter, axis, words, most in zip("xy", both, (x, y), room, strict=True):
            name = cut(titled(words), int(most))
            axis.set_label_text(name, color=INK, size=_SMALL + 0.5, **_AS_TYPED)
            is_date, zone = letter in dates, dates.get(letter)
            axis.set_major_locator(Ticks(is_date=is_date, whole=letter in whole, zone=zone))
            axis.set_major_formatter(TickLabels(is_date=is_date, zone=zone))

    def levels(self, names: list[str], longest: int = _LONGEST_LEVEL) -> None:
        """A row for each name, from the top down."""
        shown = told_apart(names, longest)
        self.ax.set_yticks(range(len(names)), shown, color=INK, **_AS_TYPED)
        self._longest_level = max(map(display_width, shown))
        self.ax.set_ylim(len(names) - 0.4, -0.6)
        self.ax.grid(axis="x", color=RULE, linewidth=0.7)
        self.height = max(0.19 * len(names), min(1.1 + 0.35 * len(names), 3.5))

    def columns(self, places: list[float], names: list[str]) -> None:
        """Names along the bottom: all of them, or as many as there is room for."""
        shown = told_apart(names, 16)
        each = (max(map(display_width, shown)) + 2) * CHARACTER * 1.15
        step = int(len(shown) * each / self.width()) + 1
        self.ax.set_xticks(places[::step], shown[::step], **_AS_TYPED)

    def dots(self, x: ArrayLike, y: ArrayLike, colour: str = DOT, among: int = 0) -> None:
        """Smaller and fainter the more there are, counting `among` if others share the axes."""
        count = max(among, np.size(x), 1)
        size, alpha = np.interp(np.log10(count), [1, 2, 3.3], [6.5, 4.8, 3.2]), 6 * count**-0.37
        style = {"markersize": size, "markeredgewidth": 0, "alpha": min(alpha, 0.9), "zorder": 2}
        self.line(x, y, colour, marker="o", linestyle="", rasterized=count > 300, **style)

    def line(
        self, x: ArrayLike, y: ArrayLike, colour: str = BLUE, key: str = "", **style: Any
    ) -> None:
        style = {"linewidth": 2, "zorder": 3, **style}
        self.key(self.ax.plot(x, y, color=colour, **style)[0], key)

    def guide(self, x: ArrayLike, y: ArrayLike, key: str = "") -> None:
        """A line to compare with."""
        self.line(x, y, INK, key, linewidth=1, linestyle=(0, (4, 3)), zorder=2.5)

    def marks(self, x: ArrayLike, y: ArrayLike, colour: str, key: str = "", **style: Any) -> None:
        style = {"marker": "o", "markersize": 6, "zorder": 4, **style}
        self.line(x, y, colour, key, linestyle="", **style)

    def segments(
        self, x: ArrayLike, y: ArrayLike, colour: str, key: str = "", **style: Any
    ) -> None:
        """Each of x and y is the starts above the ends."""
        gaps = np.full(np.shape(x)[1], np.nan)
        xs, ys = (np.vstack([ends, gaps]).T.ravel() for ends in (x, y))
        self.line(xs, ys, colour, key, **{"linewidth": 1, "solid_capstyle": "butt", **style})

    def band(self, x: Floats, ends: Floats, colour: str, alpha: float, key: str = "") -> None:
        if np.isfinite(ends).any():
            shape = self.ax.fill_between(x, *ends, color=colour, alpha=alpha, linewidth=0, zorder=1)
            self.key(shape, key)

    def zero(self) -> None:
        self.ax.axhline(0, color=INK, linewidth=0.8, zorder=2.5)

    def note(
        self, words: str, at: tuple[float, float], offset: tuple[float, float], **style: Any
    ) -> None:
        """Words beside a point, on the side that `offset` (in points) leads to."""
        across, up = (int(np.sign(each)) + 1 for each in offset)
        sides = {"ha": ("right", "center", "left")[across], "va": ("top", "center", "bottom")[up]}
        style = {"color": INK, "size": _SMALL, "zorder": 5, **sides, **_AS_TYPED, **style}
        lines = "\n".join(cut(line, 40) for line in words.split("\n"))
        self.ax.annotate(lines, at, offset, textcoords="offset points", **style)

    def key(self, artist: Artist, words: str) -> None:
        if words:
            self._keys.append((artist, cut(words, 60)))

    def add_key(self) -> float:
        """Above the axes, where it hides no data. Returns the points of height that it takes."""
        if self._keys:
            artists, names = zip(*self._keys, strict=True)
            columns = next(n for n in range(len(names), 0, -1) if n == 1 or self._fits(names, n))
            self._key_rows = -(-len(names) // columns)
            # Matplotlib would leave out a name that begins with an underscore.
            legend = self.ax.legend(
                artists,
                ["-"] * len(names),
                loc="lower left",
                bbox_to_anchor=(0, 1),
                ncols=-(-len(names) // self._key_rows),
                frameon=False,
                fontsize=_SMALL,
                borderpad=0,
                borderaxespad=0.4,
                handlelength=1.5,
                handletextpad=0.5,
                columnspacing=1.2,
                labelspacing=0.35,
            )
            for text, name in zip(legend.get_texts(), names, strict=True):
                text.set(text=name, color=INK, **_AS_TYPED)
        return self._key_rows * _LINE_HEIGHT

    def add_caption(self) -> None:
        most = max(int(self.width() / CHARACTER), 24)
        paragraphs = filter(None, [self.reading, " ".join(self.remarks)])
        lines = [line for each in paragraphs for line in textwrap.wrap(for_terminal(each), most)]
        above = self._key_rows * _LINE_HEIGHT + 9
        style = {"color": MUTED, "size": _SMALL, "va": "bottom", "linespacing": 1.3, **_AS_TYPED}
        places: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
        self.ax.annotate("\n".join(lines), (0, 1), (0, above), **places, **style)
        title = textwrap.fill(for_terminal(self.title), int(most * 0.72))
        pad = above + len(lines) * _LINE_HEIGHT + 5
        style = {"color": INK, "size": 11.5, "weight": "bold", **_AS_TYPED}
        self.ax.set_title(title, loc="left", pad=pad, y=1, **style)

    def _fits(self, names: tuple[str, ...], columns: int) -> bool:
        parts = np.array_split(list(map(display_width, names)), columns)
        return bool(sum(part.max() * CHARACTER + 30 for part in parts) <= self.width())

    def width(self) -> float:
        """In points, less what long tick labels will take from it."""
        width = self.ax.get_position(original=True).width * self.ax.figure.bbox.width
        taken = max(self._longest_level - 10, 0) * CHARACTER
        return float(width * 72 / self.ax.figure.dpi - taken)


def cut(words: str, most: int) -> str:
    """From the middle, since names that begin alike differ at their ends."""
    words, half = for_terminal(words), max(most // 2, 8)
    if display_width(words) <= 2 * half:
        return words
    half = half * len(words) // display_width(words)
    return f"{words[: half - 1]}…{words[-half:]}"


def told_apart(names: list[str], most: int) -> list[str]:
    """Each is cut short. Those that would then read the same keep the part where they differ."""
    shown = [cut(name, most) for name in names]
    for text in [text for text, count in Counter(shown).items() if count > 1]:
        alike = {at: names[at] for at, each in enumerate(shown) if each == text}
        if len(set(alike.values())) > 1:
            first, last = min(alike.values()), max(alike.values())
            shared = first[: sum(takewhile(bool, map(str.__eq__, first, last)))]
            start = max(shared.rfind(" ") + 1, len(shared) - 4)
            for at, name in alike.items():
                shown[at] = cut(f"…{name[start:]}", most)
    return shown
