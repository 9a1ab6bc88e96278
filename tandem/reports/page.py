"""A report as one HTML file, which needs no network and no script. Every string is shown as the text that it is."""

import base64
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import jinja2

import tandem
from tandem.core.frame import Image
from tandem.reports.output import staged
from tandem.reports.svg import NARROW_IN, WIDE_IN, Chart, to_svg

_JPEG_QUALITY = 72


@dataclass(frozen=True)
class Finding:
    """What a reader in a hurry should take away. `is_good` colours its edge, and None leaves that grey."""

    headline: str
    sentences: Sequence[str] = ()
    is_good: bool | None = None


@dataclass(frozen=True)
class Figures:
    """A few large numbers, each as (what it is, the number, what it compares with)."""

    figures: Sequence[tuple[str, str, str]]


@dataclass(frozen=True)
class Facts:
    """Pairs of a subject and what there is to say about it."""

    facts: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Table:
    """The first row is the heading, and the first column names each row. Rows are `marked` by their names."""

    rows: Sequence[Sequence[str]]
    note: str = ""
    marked: Collection[str] = ()
    is_prose: bool = False  # its cells are phrases, which wrap and line up on the left


@dataclass(frozen=True)
class Plot:
    """A chart under its title. Two that follow each other stand side by side, unless they are `wide`."""

    chart: Chart
    note: str = ""
    wide: bool = False


@dataclass(frozen=True)
class Pictures:
    """Pictures in a row, each with its caption. They are stored at the size that they have."""

    pictures: Sequence[tuple[Image, str]]
    title: str = ""


Block = str | Finding | Figures | Facts | Table | Plot | Pictures  # a string is a paragraph


@dataclass(frozen=True)
class Section:
    """Blocks under a heading, which may be empty."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """A whole report."""

    title: str
    subtitle: str
    sections: Sequence[Section]


def to_html(page: Page) -> str:
    """The page, with its charts and pictures inside it."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        kind=lambda block: type(block).__name__,
        narrow=lambda chart: _data_url("svg+xml", to_svg(chart, NARROW_IN).encode()),
        wide=lambda chart: _data_url("svg+xml", to_svg(chart, WIDE_IN).encode()),
        jpeg=lambda image: _data_url(
            "jpeg", cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()
        ),
    )
    return environment.get_template("page.html.j2").render(page=page, version=tandem.__version__)


def write_page(path: Path, page: Page) -> None:
    """Writes the page, whole or not at all."""
    with staged(path) as file:
        file.write_text(to_html(page), encoding="utf-8", errors="replace")  # a file's name needn't be Unicode


def _data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
