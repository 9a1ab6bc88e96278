"""A chart as SVG, the same on every run and whatever the user's matplotlibrc says."""

import io
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from tandem.reports.output import staged

INK, PALE = "#39424e", "#eef1f4"
NARROW_IN, WIDE_IN = 4.2, 8.8  # a phone or half a page, and a whole page
_LONGEST_LABEL = 48
_LEGEND_ROW_IN, _LEGEND_KEY_IN, _LETTER_IN = 0.21, 0.6, 0.075
_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#9aa3ad",
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9.5,
    "grid.color": "#e3e7eb",
    "legend.frameon": False,
    "lines.markersize": 5,
    "svg.fonttype": "none",  # the browser sets the text, so it may be in any script
    "svg.hashsalt": "tandem",
    "text.parse_math": False,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}


class Chart(Protocol):
    """Any of `charts.py`."""

    @property
    def title(self) -> str:
        """What the chart shows. It is written beside the picture, and not in it."""

    def draw(self, figure: Figure) -> None:
        """Draws on an empty figure whose width is given, and sets its height."""


def to_svg(chart: Chart, width_in: float = NARROW_IN) -> str:
    """The chart as an SVG document."""
    text = io.StringIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # matplotlib's font only measures the text
        figure = Figure((width_in, 1), layout="constrained")
        chart.draw(figure)
        figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    document = text.getvalue()
    return re.sub(r' d="[^"<>]*"(?=[^<>]*>)', _shortened, document[document.index("<svg") :])


def write_svg(path: Path, chart: Chart, width_in: float = WIDE_IN) -> None:
    """Writes the chart alone, whole or not at all."""
    with staged(path) as file:
        file.write_text(to_svg(chart, width_in), encoding="utf-8")


def label(text: str) -> str:
    """The text on one line that fits a chart, without the characters that XML forbids."""
    shown = "".join(each if each.isprintable() else " " for each in text)
    return shown if len(shown) <= _LONGEST_LABEL else f"{shown[: _LONGEST_LABEL - 1]}…"


def add_legend(figure: Figure, keys: Sequence[tuple[Artist, str]]) -> None:
    """A legend above the axes, in as many columns as fit. The figure grows by its height."""
    if not keys:
        return
    names = [label(name) for _, name in keys]
    columns = max(1, int(figure.get_figwidth() / (_LEGEND_KEY_IN + _LETTER_IN * max(map(len, names)))))
    figure.set_figheight(figure.get_figheight() + _LEGEND_ROW_IN * -(-len(keys) // columns))
    # matplotlib would leave out a name that starts with an underscore, so the names go in afterwards.
    legend = figure.legend([key for key, _ in keys], ["-"] * len(keys), loc="outside upper left", ncols=columns)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)


def _shortened(outline: re.Match[str]) -> str:
    """A path's outline, to a tenth of a point."""
    return re.sub(r"\s*\n", " ", re.sub(r"(\.\d)\d+", r"\1", outline[0]))
