"""Charts for reports. Each says what it shows, and draws itself on a figure that `svg.py` gives it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from tandem.core.frame import Array
from tandem.reports.svg import INK, PALE, add_legend, label

# Okabe and Ito's colours, less their yellow, which is faint on white. Markers and dashes differ too, for grey print.
_COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#000000", "#777777"),
    *("#882255", "#999933", "#332288"),
)
_MARKERS = "os^DvPX*<>h"
_DASHES = ("-", "--", "-.", ":")
_HATCHES = ("", "///", "...", "xxx", "\\\\\\")
_MOST_MARKERS = 25  # on one line
_BAR_IN, _LANE_IN = 0.22, 0.24


@dataclass(frozen=True)
class Axis:
    """A quantity with its unit. A limit that is None follows the data."""

    name: str
    log: bool = False
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Series:
    """Values of one thing. NaN leaves a gap. Series of one `look` are alike in every chart; the default is by place."""

    name: str
    values: Sequence[float]
    at: Sequence[float] = ()  # on the x axis of `Lines`
    margins: Sequence[float] | None = None  # half the width of each value's 95% interval
    joined: bool = True
    look: int | None = None


@dataclass(frozen=True)
class Lines:
    """Lines or points, with their intervals. `levels` are named values of y, each ruled across the chart."""

    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    levels: Mapping[str, float] = field(default_factory=dict)

    def draw(self, figure: Figure) -> None:
        """A long line has a band for its intervals, and no markers."""
        figure.set_figheight(3.0)
        axes = figure.subplots()
        keys: list[tuple[Artist, str]] = []
        for look, each in _with_looks(self.series):
            colour, is_long = _COLOURS[look % len(_COLOURS)], each.joined and len(each.at) > _MOST_MARKERS
            marker = "" if is_long else _MARKERS[look % len(_MARKERS)]
            dashes = _DASHES[look % len(_DASHES)] if each.joined else ""
            [line] = axes.plot(each.at, each.values, color=colour, marker=marker, linestyle=dashes)
            line.set_zorder(line.get_zorder() + (not keys))  # the first is never hidden
            keys.append((line, each.name))
            if each.margins is not None and is_long:
                low, high = np.subtract(each.values, each.margins), np.add(each.values, each.margins)
                axes.fill_between(each.at, low, high, color=colour, alpha=0.2, linewidth=0)
            elif each.margins is not None:
                axes.errorbar(each.at, each.values, each.margins, fmt="none", color=colour, linewidth=1, capsize=2)
        for number, (name, level) in enumerate(self.levels.items()):
            keys.append((axes.axhline(level, color=INK, linewidth=1, linestyle=_DASHES[~number % len(_DASHES)]), name))
        axes.margins(y=0.08)
        _scale(axes, "x", self.x)
        _scale(axes, "y", self.y)
        add_legend(figure, keys)


@dataclass(frozen=True)
class Bars:
    """For each name a level bar from each series, with its value written beside it by the format `written`."""

    title: str
    axis: Axis
    names: Sequence[str]
    series: Sequence[Series]
    written: str = "{:.3g}"
    marked: Collection[str] = ()  # if there are any, the other names' bars are paler

    def draw(self, figure: Figure) -> None:
        """The figure grows with the number of bars."""
        count = len(self.series)
        figure.set_figheight(0.7 + _BAR_IN * len(self.names) * (count + 0.4))
        axes = figure.subplots()
        keys: list[tuple[Artist, str]] = []
        for number, (look, each) in enumerate(_with_looks(self.series)):
            places = np.arange(len(self.names)) + (number - (count - 1) / 2) * 0.75 / count
            colour, hatch = _COLOURS[look % len(_COLOURS)], _HATCHES[number % len(_HATCHES)]
            bars = axes.barh(
                places, each.values, 0.75 / count, xerr=each.margins, color=colour, hatch=hatch, edgecolor="white"
            )
            axes.bar_label(
                bars, [self.written.format(value) * (not np.isnan(value)) for value in each.values], padding=3
            )
            for name, bar in zip(self.names, bars.patches, strict=True):
                bar.set_alpha(0.4 if self.marked and name not in self.marked else 1)
            keys.append((Patch(facecolor=colour, hatch=hatch, edgecolor="white"), each.name))
        axes.set_yticks(range(len(self.names)), [label(name) for name in self.names])
        axes.invert_yaxis()
        axes.yaxis.grid(visible=False)
        axes.margins(x=0.18, y=0.02)
        _scale(axes, "x", self.axis)
        if count > 1:
            add_legend(figure, keys)


@dataclass(frozen=True)
class Timeline:
    """Quantities over time, and under them a lane for each state, filled by its share of each span from 0 to 1."""

    title: str
    edges_s: Sequence[float]  # one more than there are spans
    y: Axis
    series: Sequence[Series]  # the first is drawn as an area
    lanes: Mapping[str, Sequence[float]]

    def draw(self, figure: Figure) -> None:
        """The figure grows with the number of lanes."""
        heights_in = [1.7, _LANE_IN * max(1, len(self.lanes))]
        figure.set_figheight(0.6 + sum(heights_in))
        top, bottom = figure.subplots(2, sharex=True, height_ratios=heights_in)
        keys: list[tuple[Artist, str]] = []
        for number, (look, each) in enumerate(_with_looks(self.series)):
            colour = _COLOURS[look % len(_COLOURS)]
            steps = top.stairs(*self._runs(each.values), color=colour, fill=not number, alpha=1 if number else 0.4)
            keys.append((steps, each.name))
        for number, shares in enumerate(self.lanes.values()):
            floor = -number - 0.4
            bottom.axhspan(floor, floor + 0.8, color=PALE, linewidth=0)
            bottom.stairs(*self._runs(floor + 0.8 * np.asarray(shares)), baseline=floor, fill=True, color=INK)
        bottom.set_yticks(-np.arange(len(self.lanes)), [label(name) for name in self.lanes])
        bottom.grid(visible=False)
        _scale(top, "y", self.y)
        _scale(bottom, "x", Axis("seconds", low=self.edges_s[0], high=self.edges_s[-1]))
        add_legend(figure, keys)

    def _runs(self, values: Sequence[float] | Array) -> tuple[Array, Array]:
        """Values and edges with equal neighbours joined, for a smaller file."""
        starts = np.flatnonzero(np.diff(values, prepend=np.nan))
        return np.take(values, starts), np.take(self.edges_s, [*starts, -1])


def _with_looks(series: Sequence[Series]) -> list[tuple[int, Series]]:
    return [(number if each.look is None else each.look, each) for number, each in enumerate(series)]


def _scale(axes: Axes, which: str, scale: Axis) -> None:
    axis = axes.xaxis if which == "x" else axes.yaxis
    if scale.log:
        axes.set(**{f"{which}scale": "log"})
        low, high = axis.get_view_interval()
        axis.set_major_locator(
            ticker.LogLocator(subs=(1,) if high > 300 * low else (1, 3) if high > 30 * low else (1, 2, 5))
        )
        axis.set_minor_locator(ticker.NullLocator())
    axes.set(**{f"{which}label": label(scale.name), f"{which}lim": (scale.low, scale.high)})
    axis.set_major_formatter(lambda value, _: f"{round(value, 10) + 0:,.10g}")
