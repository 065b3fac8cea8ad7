"""What all pictures share: axes, colours, units, and labels that stay text. No global setting is changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, dates, ticker
from matplotlib.axes import Axes
from matplotlib.patches import Patch
lazy import matplotlib.pyplot as plt  # lazily: the report must not start a window system

from ..data.columns import as_text

BLUE, ORANGE, INK, GREY, PALE = "#1f66ad", "#d9640d", "#22282f", "#7d8791", "#dfe3e8"
PALETTE = (BLUE, ORANGE, "#13917a", "#a4459f", "#b8960c", "#54aee0", "#c2364b", "#5c6672")
FUTURE = "#f8f2e6"
Z95 = 1.959964


def axes(ax: Axes | None, size: tuple[float, float] = (7.0, 4.0), grid: str | None = "y") -> Axes:
    """The given axes or new ones, in the house style."""
    if ax is None:
        ax = plt.subplots(figsize=size, layout="constrained")[1]
    for side, spine in ax.spines.items():
        spine.set(visible=side == "bottom", color=GREY)
    ax.tick_params(length=0, labelsize=9, labelcolor=INK)
    ax.set_axisbelow(True)
    if grid:
        ax.grid(axis=grid, color=PALE, linewidth=0.6)  # type: ignore[arg-type]
    return ax


def shortened(value: Any, width: int) -> str:
    """One printable line. A closing number stays, as codes often differ only there."""
    line = "".join(letter if letter.isprintable() else " " for letter in as_text(value))
    if len(line) <= width:
        return line
    tail = line[-(width // 3) :] if line[-1].isdigit() else ""
    return f"{line[: width - 1 - len(tail)]}…{tail}"


def text(value: Any, width: int = 24) -> str:
    """A user's label as matplotlib shows it literally: two dollar signs would start a formula."""
    return shortened(value, width).replace("$", r"\$")


def number(value: float, digits: int = 3) -> str:
    """Significant digits, without an exponent at everyday sizes."""
    if np.isnan(value):
        return ""
    is_large = 10**digits <= abs(value) + 0.5 < 1e12
    return (f"{value:,.0f}" if is_large else f"{value + 0.0:.{digits}g}").replace("-", "−")


def label(ax: Axes, title: str = "", x: str = "", y: str = "") -> None:
    # A title with its own height spares matplotlib a costly search for one.
    ax.set_title(title, loc="left", fontsize=10.5, fontweight="bold", color=INK, y=1.0, pad=8)
    ax.set_xlabel(x, fontsize=9, color=INK)
    ax.set_ylabel(y, fontsize=9, color=INK)


def legend(ax: Axes, entries: Sequence[tuple[Any, str]]) -> None:
    """Under the axes and their labels, where it hides nothing."""
    if not entries:
        return
    handles, names = zip(*entries, strict=True)
    widths, room = np.array([4.5 * len(name) + 30 for name in names]), 1.07 * width_in_points(ax)
    fitting = [n for n in range(1, len(names) + 1) if sum(map(max, np.array_split(widths, n))) <= room]
    n_lines = -(-len(names) // max(fitting, default=1))
    n_columns = min(n for n in fitting or [1] if n * n_lines >= len(names))
    slanted = [len(one.get_text()) for one in ax.get_xticklabels() if one.get_rotation()]
    has_dates = isinstance(ax.xaxis.get_major_formatter(), dates.ConciseDateFormatter)  # their year gets a line
    drop = 22 + 13 * bool(ax.get_xlabel() or has_dates) + 3.1 * max(slanted, default=0)
    ax.legend(handles, names, loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=drop / 8.5, ncols=n_columns,
              frameon=False, fontsize=8.5, handlelength=1.6, columnspacing=1.2, borderpad=0)  # fmt: skip


def width_in_points(ax: Axes) -> float:
    return ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi * 72


def colours(count: int, ordered: bool) -> list[Any]:
    if ordered and count > 2:
        return list(colormaps["viridis"](np.linspace(0.05, 0.85, count)))
    return [PALETTE[i % len(PALETTE)] for i in range(count)]


def name_ticks(ax: Axes, positions: Any, labels: Sequence[Any]) -> None:
    """Labels along the x axis, slanted if they would collide."""
    names = [text(one, 22) for one in labels]
    crowded = len(names) * (max(map(len, names), default=0) + 1) * 5.2 > width_in_points(ax)
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor", "fontsize": 8}
    ax.set_xticks(positions, names, **(slant if crowded else {}))


def time_ticks(ax: Axes, times: Any) -> None:
    times = pd.Index(times)
    if len(times) <= 3:
        ax.set_xticks(times, [moment(time, span(times[0], times[-1]) or 100.0) for time in times])
    elif isinstance(times, pd.DatetimeIndex):
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        ax.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=bool(np.ptp(times) >= 4), steps=[1, 2, 5, 10]))
        ax.xaxis.set_major_formatter(lambda value, _: f"{value:.10g}")


def moment(time: Any, span: float) -> str:
    """A time, as exactly as suits a range of `span` days or units."""
    if isinstance(time, pd.Timestamp):
        return time.strftime("%Y-%m-%d" if span > 3 else "%Y-%m-%d %H:%M" if span > 0.05 else "%Y-%m-%d %H:%M:%S")
    return as_text(round(float(time), max(2 - int(np.floor(np.log10(span or 1.0))), 0)))


def shade_future(ax: Axes, start: Any, stop: Any) -> tuple[Patch, str]:
    """Returns the legend's entry."""
    return ax.axvspan(start, stop, color=FUTURE, linewidth=0, zorder=0), "extrapolated"


class _RatioLocator(ticker.Locator):
    """Round factors on a logarithmic axis, however narrow its range."""

    def __call__(self) -> Any:
        low, high = self.axis.get_view_interval()  # type: ignore[union-attr]
        if high / low < 3:
            ticks = np.asarray(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high))
            return ticks[ticks > 0]
        decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high))
        for steps in ([1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3], [1]):
            ticks = np.outer(decades, steps).ravel()
            ticks = ticks[(low <= ticks) & (ticks <= high)]
            if len(ticks) <= 7:
                break
        return ticks[:: len(ticks) // 8 + 1]


@dataclass(frozen=True)
class Unit:
    """How link-scale values are shown: as multipliers of the mean or the odds, or as amounts added."""

    link: str

    @property
    def multiplies(self) -> bool:
        return self.link != "identity"

    @property
    def name(self) -> str:
        return {"identity": "added to the prediction", "log": "factor", "logit": "factor on the odds"}[self.link]

    def shown(self, score: Any) -> Any:
        return np.exp(np.clip(score, -200, 200)) if self.multiplies else score

    def tick(self, value: float, _: Any = None) -> str:
        """A shown value as text."""
        if self.multiplies:
            return f"×{number(value, 4)}"
        return "+" * bool(value > 0) + number(float(f"{value:.12f}") or value * (abs(value) > 1e-15), 4)

    def spell(self, score: float) -> str:
        """A link-scale value as text."""
        if not self.multiplies:
            return "+" * bool(score > 0) + number(score)
        factor = self.shown(score)
        return f"×{factor:.3f}" if 0.01 <= factor < 10 else f"×{number(factor)}"

    def spell_size(self, deviation: float) -> str:
        """A link-scale standard deviation as text."""
        if not self.multiplies or np.isnan(deviation):
            return "±" * bool(deviation > 0) + number(deviation, 2)
        return f"{number(100 * np.expm1(min(deviation, 20)), 2)}%" if deviation >= 1e-5 else "0%"

    def scale(self, ax: Axes, scores: Any, along: str = "y", neutral: bool = True, foot: float = 0.0) -> None:
        """Fit an axis to these link-scale values, leaving the share `foot` free below them."""
        values = np.asarray(scores, dtype=float).ravel()
        values = np.append(values[np.isfinite(values)], [0.0] * neutral)
        low, high = values.min(), values.max()
        room = high - low if high - low > 1e-9 * max(abs(high), self.multiplies) else 0.2 * (abs(high) or 1.0)
        room = max(room, 0.02 * self.multiplies)
        axis = ax.yaxis if along == "y" else ax.xaxis
        if self.multiplies:
            ax.set(**{f"{along}scale": "log"})
            axis.set_minor_locator(ticker.NullLocator())
        axis.set_major_locator(_RatioLocator() if self.multiplies else ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(self.tick if neutral else lambda value, _: number(value, 5))
        middle = (low + high) / 2
        ax.set(**{f"{along}lim": self.shown(middle + room * np.array([-0.57 - foot, 0.57]))})
        if neutral:
            (ax.axhline if along == "y" else ax.axvline)(self.shown(0.0), color=GREY, linewidth=0.8, zorder=1)


def whiskers(ax: Axes, x: Any, low: Any, high: Any, colour: Any, alpha: float = 0.5) -> Any:
    """Vertical error bars as one line with gaps, which is far smaller and quicker than a line for each."""
    heights = np.column_stack([low, high, np.full(len(low), np.nan)]).ravel()
    return ax.plot(pd.Index(x).repeat(3), heights, color=colour, alpha=alpha, linewidth=0.8)[0]


def tidy_colourbar(bar: Any, name: str) -> None:
    bar.outline.set_visible(False)
    bar.ax.tick_params(length=0, labelsize=8.5, labelcolor=INK)
    bar.set_label(name, fontsize=9, color=INK)


def bars(
    ax: Axes, names: Sequence[Any], lengths: Any, notes: Sequence[str], colour: Any = BLUE, left: Any = 0.0
) -> Any:
    """Horizontal bars from the top down, each with its name before it and a note after it."""
    y = np.arange(len(names))
    drawn = ax.barh(y, lengths, 0.66, left, color=colour, zorder=2)
    for row, end, note in zip(y, np.maximum(left, left + np.asarray(lengths)), notes, strict=True):
        ax.annotate(note, (end, row), (4, 0), textcoords="offset points", va="center", fontsize=8.5, color=INK)
    ax.set_yticks(y, [text(name, 32) for name in names])
    ax.set_ylim(max(len(names), 3) - 0.4, -0.6)
    return drawn


def hide_lengths(ax: Axes, lengths: np.ndarray) -> None:
    """For bars whose notes say how long they are."""
    ax.set(xticks=[], xlim=(0, 1.18 * (lengths.max(initial=0.0) or 1.0)))
    ax.spines["bottom"].set_visible(False)


def span(start: Any, end: Any) -> float:
    """In days, or in a numeric time's own unit."""
    return (end - start) / pd.Timedelta(days=1) if isinstance(start, pd.Timestamp) else end - start


def middles(periods: pd.DataFrame) -> pd.Series:
    return periods["start"] + (periods["end"] - periods["start"]) / 2
